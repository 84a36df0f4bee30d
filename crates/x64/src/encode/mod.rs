//! Turns allocated instructions into bytes.

pub mod bytes;
mod copies;
pub mod exits;
pub mod frame;
mod zeroing;

use graver_codegen::{Emission, Encoder, FrameAddress, Move, NullCheckProbe, Reg, RelocTarget, Remat, ValueLocation};
use graver_ir::{Align, Diagnostic, FnAttrs};
use graver_platform::RelocKind;

use self::bytes::{ALWAYS, RegField, ResolvedRm, legacy, vex, with_register};
use crate::Features;
use crate::backend::X64Backend;
use crate::inst::{Condition, Inst, Mem, MemBase, OperandForm};
use crate::opcodes::*;
use crate::registers::{RAX, RBP, RDX, RSP, xmm};

const LOOP_ALIGN: Align = Align::new(16);
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
/// These extend the dividend from `rax` into `rdx`.
const CDQ: &[u8] = &[0x99];
const CQO: &[u8] = &[0x48, 0x99];
const XOR_EDX_EDX: &[u8] = &[0x31, 0xd2];
/// Plus a register.
const BSWAP: &[u8] = &[0x0f, 0xc8];
const NOP: u8 = 0x90;

impl Encoder for X64Backend<'_> {
    const JUMP: u32 = ALWAYS;
    const FUNCTION_ALIGN: Align = Align::new(16);
    const INSTRUCTION_ALIGN: Align = Align::BYTE;
    /// A table is read-only and its index is checked, so its jump is `notrack`, as with LLVM and GCC.
    const TRACKS_JUMP_TABLES: bool = false;

    fn plan_frame(&mut self, e: &mut Emission) -> Result<bool, Diagnostic> {
        self.finish_frame(e)
    }

    fn slot_address(&self, offset: u32) -> FrameAddress {
        let (base, offset) = self.frame.slot_address(offset as i32);
        FrameAddress { register: Some(crate::registers::dwarf_number(base)), offset }
    }

    fn start(&mut self, e: &mut Emission) {
        if self.marks_branch_targets() && !self.attrs.contains(FnAttrs::NO_BRANCH_TRACKING) {
            self.mark_branch_target(e);
        }
    }

    fn marks_branch_targets(&self) -> bool {
        self.attrs.contains(FnAttrs::MARK_BRANCH_TARGETS)
    }

    fn mark_branch_target(&mut self, e: &mut Emission) {
        e.asm.bytes.extend_from_slice(&ENDBR64);
    }

    fn prologue(&mut self, e: &mut Emission) {
        self.enter_frame(e);
    }

    #[inline]
    fn enter(&mut self, e: &mut Emission, is_hot_loop: bool) {
        if is_hot_loop {
            e.asm.align(LOOP_ALIGN, 15);
        }
        self.frame.describe(e);
    }

    #[inline]
    fn copy(&mut self, e: &mut Emission, copy: Move, keeps_flags: bool) {
        self.encode_move(e, copy, keeps_flags);
    }

    fn inst(&mut self, e: &mut Emission, inst: &graver_codegen::MachineInst, at: &[ValueLocation]) {
        match self.insts[inst.payload as usize] {
            Inst::Encoded { form, opcode, immediate, mem } => self.encode(e, form, opcode, immediate, mem, at),
            Inst::Vector(instruction) => self.encode_vector(e, instruction, at),
            Inst::Asm(number) => self.encode_statement(e, inst, number, at),
            Inst::Bytes(bytes) => e.asm.bytes.extend_from_slice(bytes),
            Inst::BytesWithImmediate { bytes, start, immediate } => {
                let field = e.asm.bytes.len() + usize::from(start);
                e.asm.bytes.extend_from_slice(bytes);
                for (byte, bits) in e.asm.bytes[field..].iter_mut().zip(immediate.to_le_bytes()) {
                    *byte |= bits;
                }
            }
            Inst::Add { is_wide } => self.add(e, operand_bits(is_wide), at),
            Inst::AddImmediate { is_wide, value } => self.add_immediate(e, operand_bits(is_wide), value, at),
            Inst::Bswap { is_wide } => {
                self.bring(e, reg(at[0]), at[1], LOAD.sized(operand_bits(is_wide)));
                with_register(e.asm, is_wide, BSWAP, reg(at[0]));
            }
            Inst::Divide { is_signed, is_wide, tries_narrow: false, mem } => {
                self.divide(e, is_signed, is_wide, self.rm(e, mem, at));
            }
            Inst::Divide { is_signed, mem, .. } => self.divide_narrow_if_possible(e, is_signed, self.rm(e, mem, at)),
            Inst::CompareWithZero { bits } => match at[0] {
                ValueLocation::Reg(value) => self.put(e, TEST.sized(bits.into()), value, ResolvedRm::Reg(value)),
                _ => {
                    let (opcode, zero) = Alu::Cmp.with_immediate(bits.into(), 0);
                    self.encode(e, OperandForm::Rm, opcode, zero, None, at);
                }
            },
            Inst::FromVector { is_wide } => {
                self.put(e, MOVD_FROM_VECTOR.sized(operand_bits(is_wide)), reg(at[1]), ResolvedRm::Reg(reg(at[0])));
            }
            Inst::Copy => self.copy_operand(e, inst, at[1], at[0]),
            Inst::SelectByBranch(cc) => {
                let [dst, if_true, if_false] = [at[0], at[1], at[2]];
                let is_inverted = dst == if_false;
                let cc = if is_inverted { cc.inverse() } else { cc };
                let [kept, other] = if is_inverted { [if_false, if_true] } else { [if_true, if_false] };
                let done = e.asm.new_label();
                self.copy_operand(e, inst, kept, dst);
                e.asm.branch(cc.0.into(), done);
                self.copy_operand(e, inst, other, dst);
                e.asm.bind(done);
            }
            Inst::Branch(condition) => branch(e, condition),
            Inst::Call { target, mem, is_untracked, popped, passes_wide_vectors } => {
                self.leave_wide_state(e, passes_wide_vectors);
                match target {
                    Some(target) => exits::call_directly(e, target),
                    None => exits::indirect(e, CALL, self.rm(e, mem, at), is_untracked),
                }
                if popped > 0 {
                    self.put(e, LEA.sized(64), RSP, ResolvedRm::at(RSP, -(popped as i32)));
                }
            }
            Inst::TailCall { target, is_untracked, stack_bytes, popped, passes_wide_vectors } => {
                self.leave_wide_state(e, passes_wide_vectors);
                self.leave_for_tail_call(e, stack_bytes, popped);
                // The prefix REX.W tells Windows' unwinder that the jump ends an epilogue.
                let jump = if self.has_windows_frame() { JUMP.with(OpcodeFlags::W) } else { JUMP };
                match target {
                    Some(target) => exits::jump_directly(e, target),
                    None => exits::indirect(e, jump, ResolvedRm::Reg(reg(at[at.len() - 1])), is_untracked),
                }
            }
            Inst::UntrackedJump => exits::indirect(e, JUMP, self.place(e, at[0]), true),
            Inst::Return { passes_wide_vectors } => {
                self.leave_wide_state(e, passes_wide_vectors);
                self.ret(e, at);
            }
            Inst::GrowStack(align) => self.grow_stack(e, align, reg(at[0]), reg(at[1])),
            Inst::ReadRegister(source) => self.put(e, LOAD.sized(64), reg(at[0]), ResolvedRm::Reg(source)),
            Inst::RestoreStack => self.put(e, LOAD.sized(64), RSP, self.place(e, at[0])),
            Inst::ThreadLocal(symbol, model) => self.thread_local(e, symbol, model, reg(at[0])),
            Inst::StoreCanary(slot) => self.encode_canary_store(e, slot, reg(at[0])),
            Inst::CheckCanary(slot) => self.encode_canary_check(e, slot, reg(at[0])),
        }
    }

    /// Windows asks no personality about a frame whose return address is the start of an epilogue.
    fn end_invoke(&mut self, e: &mut Emission) {
        if self.has_windows_frame() {
            self.nop(e);
        }
    }

    fn nop(&mut self, e: &mut Emission) {
        e.asm.bytes.push(NOP);
    }

    fn dwarf_register(&self, reg: Reg) -> u16 {
        crate::registers::dwarf_number(reg)
    }

    fn frame_address(&self, e: &Emission, location: ValueLocation) -> (Reg, i32) {
        let ResolvedRm::Memory { base: Some(base), offset, .. } = self.place(e, location) else {
            unreachable!("memory")
        };
        (base, offset)
    }

    fn frame_bytes(&self) -> u32 {
        self.frame.bytes()
    }

    fn has_fixed_frame(&self) -> bool {
        self.frame.is_fixed(self.attrs)
    }

    fn probe(&self, inst: &graver_codegen::MachineInst, at: &[ValueLocation]) -> NullCheckProbe {
        match self.insts[inst.payload as usize] {
            Inst::Add { .. } | Inst::AddImmediate { .. } | Inst::Copy => NullCheckProbe::Harmless,
            Inst::Encoded { mem: None, .. } => NullCheckProbe::Harmless,
            Inst::Encoded { opcode, .. } if [LEA.sized(32), LEA.sized(64)].contains(&opcode) => {
                NullCheckProbe::Harmless
            }
            Inst::Encoded {
                form,
                opcode,
                mem: Some(Mem { base: MemBase::Reg, shift: None, offset, segment: None }),
                ..
            } if matches!(form, OperandForm::RegRm | OperandForm::Rm)
                || form == OperandForm::Binary && (at[0] == at[1] || self.uses_vex(opcode)) =>
            {
                NullCheckProbe::Access { base: at.len() - 1, offset }
            }
            _ => NullCheckProbe::Other,
        }
    }
}

#[inline]
pub fn reg(location: ValueLocation) -> Reg {
    location.as_reg().expect("the operand asked for a register")
}

#[inline]
fn operand_bits(is_wide: bool) -> u32 {
    if is_wide { 64 } else { 32 }
}

fn branch(e: &mut Emission, mut condition: Condition) {
    let [mut taken, mut other] = e.successors();
    if e.branches_to_second() {
        condition = condition.inverse();
        std::mem::swap(&mut taken, &mut other);
    }
    let (cc, on_parity) = match condition {
        Condition::Is(cc) => (cc, None),
        Condition::OrderedAndEqual => (CondCode::EQUAL, Some(other)),
        Condition::UnorderedOrUnequal => (CondCode::NOT_EQUAL, Some(taken)),
    };
    if let Some(target) = on_parity {
        e.asm.branch(CondCode::PARITY.0.into(), target);
    }
    e.asm.branch(cc.0.into(), taken);
    e.go_on_to(other);
}

impl X64Backend<'_> {
    #[inline]
    fn uses_vex(&self, opcode: Opcode) -> bool {
        opcode.has(OpcodeFlags::VEX) || opcode.has(OpcodeFlags::SSE) && self.features.contains(Features::AVX)
    }

    /// An instruction with `reg` and `rm` alone.
    #[inline]
    pub fn put(&self, e: &mut Emission, opcode: Opcode, reg: Reg, rm: ResolvedRm) {
        self.put_all(e, opcode, RegField::Reg(reg), None, rm, Immediate::None);
    }

    /// `second` counts only with VEX.
    #[inline]
    fn put_all(
        &self,
        e: &mut Emission,
        opcode: Opcode,
        field: RegField,
        second: Option<Reg>,
        rm: ResolvedRm,
        immediate: Immediate,
    ) {
        if self.uses_vex(opcode) {
            vex(e.asm, opcode, field, second, rm, immediate)
        } else {
            legacy(e.asm, opcode, field, rm, immediate)
        }
    }

    #[inline]
    pub fn place(&self, e: &Emission, location: ValueLocation) -> ResolvedRm {
        match location {
            ValueLocation::Reg(reg) => ResolvedRm::Reg(reg),
            ValueLocation::Slot(slot) => self.frame_place(e, MemBase::Slot(slot), 0),
            ValueLocation::Remat(vreg) => match e.body.vregs[vreg].remat {
                Some(Remat::Literal(offset)) => self.frame_place(e, MemBase::Literals, offset as i32),
                Some(Remat::Argument(offset)) => self.frame_place(e, MemBase::Incoming, offset as i32),
                _ => unreachable!("the allocator leaves only memory to be read in place"),
            },
        }
    }

    /// An address without registers of its own.
    #[inline]
    fn frame_place(&self, e: &Emission, base: MemBase, offset: i32) -> ResolvedRm {
        let relative = |target| ResolvedRm::Relative { kind: RelocKind::RELATIVE_32, target, offset };
        match base {
            MemBase::None | MemBase::Reg => ResolvedRm::Memory { base: None, index: None, offset, segment: None },
            MemBase::Slot(slot) => self.frame.slot(e.slots.offset(slot) as i32 + offset),
            MemBase::Outgoing => ResolvedRm::at(RSP, offset),
            MemBase::Incoming => self.frame.incoming(e.is_framed, offset),
            MemBase::Symbol(symbol) => relative(RelocTarget::Symbol(symbol)),
            MemBase::Literals => relative(RelocTarget::Constants),
        }
    }

    /// The `rm` operand at the end of `at`.
    #[inline]
    pub fn rm(&self, e: &Emission, mem: Option<Mem>, at: &[ValueLocation]) -> ResolvedRm {
        let Some(mem) = mem else { return self.place(e, at[at.len() - 1]) };
        let mut place = self.frame_place(e, mem.base, mem.offset);
        if let ResolvedRm::Memory { base, index, segment, .. } = &mut place {
            *segment = mem.segment;
            *index = mem.shift.map(|shift| (reg(at[at.len() - 1]), shift));
            if mem.base == MemBase::Reg {
                *base = Some(reg(at[at.len() - mem.registers()]));
            }
        }
        place
    }

    /// Puts the first source of `opcode` in the register that it will overwrite.
    #[inline]
    fn bring(&self, e: &mut Emission, dst: Reg, source: ValueLocation, opcode: Opcode) {
        if source != ValueLocation::Reg(dst) {
            self.bring_from(e, dst, self.place(e, source), opcode);
        }
    }

    #[inline]
    fn bring_from(&self, e: &mut Emission, dst: Reg, source: ResolvedRm, opcode: Opcode) {
        let load = match source {
            ResolvedRm::Memory { .. } | ResolvedRm::Relative { .. } if opcode.has(OpcodeFlags::BYTE_RM) => MOVZX_BYTE,
            ResolvedRm::Memory { .. } | ResolvedRm::Relative { .. } if opcode.has(OpcodeFlags::WORD) => MOVZX_WORD,
            _ if dst < xmm(0) => LOAD.with(opcode.bits & OpcodeFlags::W),
            ResolvedRm::Reg(_) => MOVAPS.with(opcode.bits & OpcodeFlags::LONG),
            _ if matches!(opcode.prefix, Prefix::XF2 | Prefix::XF3) => Opcode { prefix: opcode.prefix, ..MOVUPS },
            _ => MOVUPS,
        };
        self.put(e, load, dst, source);
    }

    fn encode(
        &self,
        e: &mut Emission,
        form: OperandForm,
        opcode: Opcode,
        immediate: Immediate,
        mem: Option<Mem>,
        at: &[ValueLocation],
    ) {
        let first = || reg(at[0]);
        let (opcode, field, second, rm) = match form {
            OperandForm::RegRm => (opcode, RegField::Reg(first()), None, self.rm(e, mem, at)),
            OperandForm::Rm => (opcode, RegField::Digit, None, self.rm(e, mem, at)),
            OperandForm::Binary | OperandForm::VexShift if self.uses_vex(opcode) => {
                (opcode, RegField::Reg(first()), Some(reg(at[1])), self.rm(e, mem, at))
            }
            OperandForm::Binary | OperandForm::VexShift | OperandForm::Cmov | OperandForm::Exchange => {
                let dst = first();
                let mut rm = self.rm(e, mem, at);
                let mut opcode = opcode;
                if at[1] != at[0] && rm.mentions(dst) {
                    // Copying the first source would destroy the second, so the two change places.
                    debug_assert!(form == OperandForm::Cmov || opcode.has(OpcodeFlags::COMMUTES));
                    if rm != ResolvedRm::Reg(dst) {
                        self.bring_from(e, dst, rm, opcode);
                    }
                    rm = self.place(e, at[1]);
                    if form == OperandForm::Cmov {
                        // The low bit inverts the condition.
                        opcode.byte ^= 1;
                    }
                } else {
                    self.bring(e, dst, at[1], opcode);
                }
                (opcode, RegField::Reg(dst), None, rm)
            }
            OperandForm::Unary | OperandForm::UnaryWithReg => {
                self.bring(e, first(), at[1], opcode);
                let field = if form == OperandForm::Unary { RegField::Digit } else { RegField::Reg(reg(at[2])) };
                (opcode, field, None, ResolvedRm::Reg(first()))
            }
            OperandForm::Merging => {
                let dst = first();
                let rm = self.rm(e, mem, at);
                if !rm.mentions(dst) {
                    self.put_all(e, XORPS, RegField::Reg(dst), Some(dst), ResolvedRm::Reg(dst), Immediate::None);
                }
                (opcode, RegField::Reg(dst), Some(dst), rm)
            }
            OperandForm::Fused => {
                // The 132 and 213 forms overwrite a factor. Their opcodes lie this far below that of the 231 form.
                const TO_132: u8 = 0x20;
                const TO_213: u8 = 0x10;
                let dst = first();
                let [addend, factor] = [reg(at[1]), reg(at[2])];
                let rm = self.rm(e, mem, at);
                let other_form = |distance: u8| Opcode { byte: opcode.byte - distance, ..opcode };
                if dst != addend && dst == factor {
                    (other_form(TO_132), RegField::Reg(dst), Some(addend), rm)
                } else if dst != addend && rm == ResolvedRm::Reg(dst) {
                    (other_form(TO_213), RegField::Reg(dst), Some(factor), ResolvedRm::Reg(addend))
                } else {
                    self.bring(e, dst, at[1], opcode);
                    (opcode, RegField::Reg(dst), Some(factor), rm)
                }
            }
            OperandForm::VexUnary => (opcode, RegField::Digit, Some(first()), self.rm(e, mem, at)),
        };
        self.put_all(e, opcode, field, second, rm, immediate);
    }

    /// The dividend is in `rax`.
    fn divide(&self, e: &mut Emission, is_signed: bool, is_wide: bool, divisor: ResolvedRm) {
        e.asm.bytes.extend_from_slice(match (is_signed, is_wide) {
            (false, _) => XOR_EDX_EDX,
            (true, false) => CDQ,
            (true, true) => CQO,
        });
        let opcode = if is_signed { IDIV } else { DIV }.sized(operand_bits(is_wide));
        self.put_all(e, opcode, RegField::Digit, None, divisor, Immediate::None);
    }

    fn divide_narrow_if_possible(&self, e: &mut Emission, is_signed: bool, divisor: ResolvedRm) {
        let wide = e.asm.new_label();
        let done = e.asm.new_label();
        self.put(e, LOAD.sized(64), RDX, ResolvedRm::Reg(RAX));
        self.put(e, Alu::Or.to_reg().sized(64), RDX, divisor);
        self.put_all(e, SHIFT.digit(SHR).sized(64), RegField::Digit, None, ResolvedRm::Reg(RDX), Immediate::Byte(32));
        e.asm.branch(CondCode::NOT_EQUAL.0.into(), wide);
        self.divide(e, false, false, divisor);
        e.asm.branch(ALWAYS, done);
        e.asm.bind(wide);
        self.divide(e, is_signed, true, divisor);
        e.asm.bind(done);
    }

    fn add(&self, e: &mut Emission, bits: u32, at: &[ValueLocation]) {
        match *at {
            [ValueLocation::Reg(dst), ValueLocation::Reg(a), ValueLocation::Reg(b)] if dst != a && dst != b => {
                // `rbp` and `r13` need a displacement as a base.
                let [base, index] = if a.0 & 7 == RBP.0 { [b, a] } else { [a, b] };
                let sum = ResolvedRm::Memory { base: Some(base), index: Some((index, 0)), offset: 0, segment: None };
                self.put(e, LEA.sized(bits), dst, sum);
            }
            _ => self.encode(e, OperandForm::Binary, Alu::Add.to_reg().sized(bits), Immediate::None, None, at),
        }
    }

    fn add_immediate(&self, e: &mut Emission, bits: u32, value: i32, at: &[ValueLocation]) {
        match *at {
            [ValueLocation::Reg(dst), ValueLocation::Reg(a)] if dst != a => {
                self.put(e, LEA.sized(bits), dst, ResolvedRm::at(a, value))
            }
            _ => {
                let (opcode, immediate) = match value {
                    1 | -1 => (INC.digit(u8::from(value < 0)).sized(bits), Immediate::None),
                    _ => Alu::Add.with_immediate(bits, value),
                };
                self.encode(e, OperandForm::Unary, opcode, immediate, None, at);
            }
        }
    }

    fn copy_operand(
        &self,
        e: &mut Emission,
        inst: &graver_codegen::MachineInst,
        from: ValueLocation,
        to: ValueLocation,
    ) {
        let data = e.body.vregs[e.body.operands[inst.operands.start as usize].vreg];
        if from != to {
            self.encode_move(e, Move { from, to, class: data.class, width: data.width }, true);
        }
    }
}
