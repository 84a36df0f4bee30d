//! Turns allocated instructions into words.

pub mod copies;
pub mod exclusive;
pub mod exits;
pub mod frame;
pub mod words;

use graver_codegen::{
    Emission, Encoder, FrameAddress, Move, NullCheckProbe, Reg, RegSet, Remat, ValueLocation, registers_to_zero,
};
use graver_ir::{Align, Diagnostic, FnAttrs};
use graver_platform::TlsScheme;
use smallvec::SmallVec;

use self::words::WordWriter;
use crate::backend::A64Backend;
use crate::inst::{Inst, MemBase, RegFields};
use crate::opcodes::{
    B, BTI_C, BTI_J, LoadStore, NOP, XPACLRI, inverse_branch, is_integer_arithmetic, is_wide_multiply_add,
};
use crate::registers::{GENERAL, LR, SCRATCH, SPARE, dwarf_number, number};

const LOOP_ALIGN: Align = Align::new(16);

impl Encoder for A64Backend<'_> {
    const JUMP: u32 = B;
    const FUNCTION_ALIGN: Align = Align::new(4);
    const INSTRUCTION_ALIGN: Align = Align::new(4);
    const TRACKS_JUMP_TABLES: bool = true;
    const MAX_CODE_BYTES: usize = 1 << 27;

    fn plan_frame(&mut self, e: &mut Emission) -> Result<bool, Diagnostic> {
        let general = (GENERAL | SCRATCH | SPARE) - self.target.reserved - self.own.features.reserved;
        let all = general | self.own.vector_registers();
        self.own.frame.zeroed = registers_to_zero(e, self.own.attrs, self.convention, all, general);
        // Any instruction may have used these two.
        if self.own.attrs & (FnAttrs::ZERO_REGISTERS | FnAttrs::ZERO_ONLY_ARGUMENTS) == FnAttrs::ZERO_REGISTERS {
            self.own.frame.zeroed |= RegSet::of(&[SCRATCH, SPARE]);
        }
        self.own.finish_frame(e, self.convention)
    }

    fn slot_address(&self, offset: u32) -> FrameAddress {
        let (base, start) = self.own.frame.slots();
        FrameAddress { register: Some(dwarf_number(base)), offset: start + offset as i32 }
    }

    fn start(&mut self, e: &mut Emission) {
        let has_signed = self.own.frame.sign_at_entry(e);
        if self.marks_branch_targets() && !has_signed {
            e.asm.word(BTI_C);
        }
    }

    fn marks_branch_targets(&self) -> bool {
        self.own.attrs.contains(FnAttrs::MARK_BRANCH_TARGETS)
    }

    fn mark_branch_target(&mut self, e: &mut Emission) {
        e.asm.word(BTI_J);
    }

    fn prologue(&mut self, e: &mut Emission) {
        self.own.enter_frame(e.asm);
    }

    #[inline]
    fn enter(&mut self, e: &mut Emission, is_hot_loop: bool) {
        if is_hot_loop {
            e.asm.align(LOOP_ALIGN, 4);
        }
        self.own.frame.describe(e.asm, e.is_framed);
    }

    #[inline]
    fn copy(&mut self, e: &mut Emission, copy: Move, _keeps_flags: bool) {
        self.own.encode_move(e, copy);
    }

    #[inline]
    fn inst(&mut self, e: &mut Emission, inst: &graver_codegen::MachineInst, at: &[ValueLocation]) {
        let own = &mut self.own;
        match self.insts[inst.payload as usize] {
            Inst::Word(word, fields) => {
                let word = word | fill(fields, at);
                // The erratum strikes only directly after an access of memory.
                if own.features.avoids_erratum_835769 && is_wide_multiply_add(word) {
                    e.asm.word(NOP);
                }
                e.asm.word(word);
            }
            Inst::InPlace(word, fields) => {
                e.asm.copy(reg(at[0]), reg(at[1]));
                e.asm.word(word | number(reg(at[0])) << fields.position(0) | fill(fields.rest(), &at[2..]));
            }
            Inst::Access { access, zeros, values, is_pair, base, offset } => {
                let (sources, base_operand) = at.split_at(at.len() - usize::from(base == MemBase::Reg));
                let values = u32::from(zeros) | fill(values, sources);
                match (base_operand, is_pair) {
                    (&[base], false) => e.asm.access(access, values, reg(base), offset),
                    (&[base], true) => e.asm.pair(access, values, reg(base), offset),
                    (_, false) => own.access_fixed(e, access, values, base, offset),
                    (_, true) => {
                        let (base, start) = own.locate(e, base);
                        e.asm.pair(access, values, base, start + offset);
                    }
                }
            }
            Inst::Stepping(word) => {
                let base = reg(at[0]);
                let old = reg(at[at.len() - 1]);
                e.asm.copy(base, old);
                e.asm.word(word | number(base) << RegFields::RN | fill(RegFields::default(), &at[1..at.len() - 1]));
            }
            Inst::WithList { word, fields, named, is_in_place, rest } => {
                let mut named: SmallVec<[ValueLocation; 4]> = at[..named.into()].into();
                if is_in_place {
                    e.asm.copy(reg(at[0]), reg(at[1]));
                    named[1] = at[0];
                }
                e.asm.word(word | fill(fields, &named));
                rest.iter().for_each(|&word| e.asm.word(word));
            }
            Inst::Asm(number) => own.statements[number as usize].encode(e, inst.loc, at),
            Inst::Copy => e.asm.copy(reg(at[0]), reg(at[1])),
            Inst::SelectByBranch(cond) => {
                let [dst, if_true, if_false] = regs(at);
                let done = e.asm.new_label();
                let [kept, other] = if dst == if_false { [if_false, if_true] } else { [if_true, if_false] };
                e.asm.copy(dst, kept);
                e.asm.branch_if(cond.inverse_if(dst == if_false), done);
                e.asm.copy(dst, other);
                e.asm.bind(done);
            }
            Inst::Branch(branch) => {
                let branch = branch | fill(RegFields::default(), at);
                let [if_true, if_false] = e.successors();
                let is_inverted = e.is_next(if_true);
                let [taken, other] = if is_inverted { [if_false, if_true] } else { [if_true, if_false] };
                e.asm.branch(if is_inverted { inverse_branch(branch) } else { branch }, taken);
                e.go_on_to(other);
            }
            Inst::Call { target, popped } => exits::call(e, target, popped, at),
            Inst::TailCall { target, stack_bytes, popped } => own.tail_call(e, target, stack_bytes, popped, at),
            Inst::Return => own.ret(e, at),
            Inst::ReadModifyWrite { bits, operand } => {
                exclusive::read_modify_write(e.asm, bits.into(), operand, regs(at))
            }
            Inst::CompareExchange { bits, operand } => {
                exclusive::compare_exchange(e.asm, bits.into(), operand, regs(at))
            }
            Inst::CompareExchangePair(operand) => exclusive::compare_exchange_pair(e.asm, operand, regs(at)),
            Inst::GrowStack(align) => own.grow_stack(e, align, reg(at[0]), reg(at[1])),
            Inst::ThreadLocal(symbol, _) if self.target.platform.tls == TlsScheme::Thunks => {
                copies::call_tls_thunk(e.asm, symbol);
            }
            Inst::ThreadLocal(symbol, model) => {
                copies::thread_local(e.asm, symbol, model, own.features.thread_pointer(), reg(at[0]))
            }
            Inst::CopyArgument { offset, bytes } => exits::copy_argument(e.asm, offset, bytes, regs(at)),
            Inst::StripReturnAddress => {
                e.asm.copy(LR, reg(at[1]));
                e.asm.word(XPACLRI);
                e.asm.copy(reg(at[0]), LR);
            }
            Inst::StoreCanary(slot) => own.encode_canary_store(e, self.target.guard, slot),
            Inst::CheckCanary(slot) => own.encode_canary_check(e, self.target.guard, slot),
        }
    }

    fn nop(&mut self, e: &mut Emission) {
        e.asm.word(NOP);
    }

    fn dwarf_register(&self, reg: Reg) -> u16 {
        dwarf_number(reg)
    }

    fn frame_address(&self, e: &Emission, location: ValueLocation) -> (Reg, i32) {
        let (base, offset) = match location {
            ValueLocation::Slot(slot) => (MemBase::Slot(slot), 0),
            ValueLocation::Remat(vreg) if let Some(Remat::Argument(offset)) = e.body.vregs[vreg].remat => {
                (MemBase::Incoming, offset)
            }
            _ => unreachable!("not in the frame"),
        };
        let (reg, start) = self.own.locate(e, base);
        (reg, start + offset as i32)
    }

    fn frame_bytes(&self) -> u32 {
        self.own.frame.bytes()
    }

    fn has_fixed_frame(&self) -> bool {
        self.own.frame.is_fixed()
    }

    fn probe(&self, inst: &graver_codegen::MachineInst, at: &[ValueLocation]) -> NullCheckProbe {
        match self.insts[inst.payload as usize] {
            Inst::Access { access, base: MemBase::Reg, is_pair, offset, .. } if access != LoadStore::PREFETCH => {
                let single_word = if is_pair { access.pair_at(offset) } else { access.at(offset) };
                if single_word.is_some() {
                    NullCheckProbe::Access { base: at.len() - 1, offset }
                } else {
                    NullCheckProbe::Other
                }
            }
            Inst::Word(word, _) | Inst::InPlace(word, _) if is_integer_arithmetic(word) => NullCheckProbe::Harmless,
            Inst::Copy => NullCheckProbe::Harmless,
            _ => NullCheckProbe::Other,
        }
    }
}

#[inline]
pub fn reg(location: ValueLocation) -> Reg {
    location.as_reg().expect("the operand asked for a register")
}

fn regs<const N: usize>(at: &[ValueLocation]) -> [Reg; N] {
    std::array::from_fn(|index| reg(at[index]))
}

#[inline]
fn fill(fields: RegFields, at: &[ValueLocation]) -> u32 {
    at.iter().enumerate().fold(0, |word, (index, &location)| word | number(reg(location)) << fields.position(index))
}
