//! The patterns of AArch64.
//!
//! A value narrower than its register has arbitrary bits above it, and so has an `i1`; `casts` knows when those bits
//! are zero after all. Only a carry outlives its node in the flags: a comparison is redone wherever a branch or a
//! choice needs it.

mod arithmetic;
mod atomics;
mod bits;
mod calls;
mod casts;
mod choices;
mod conditions;
mod entry;
pub mod floats;
mod memory;
mod operands;
pub mod vector;

use graver_codegen::{CallLowering, InstTraits, MachineOperand, RegSet, Selection, Selector, VReg};
use graver_ir::{Diagnostic, Function, Op, Type, Value};

use self::memory::LastStore;
use self::vector::TargetIntrinsics;
use crate::backend::{A64Backend, Current};
use crate::inst::{Inst, RegFields};
use crate::opcodes::{DEBUG_TRAP, DMB_ISHST, TRAP, ZERO_FIELD};
use crate::registers::x;

/// An input of an instruction. `None` is the zero register.
pub type SourceReg = Option<VReg>;
pub const ZERO: SourceReg = None;

pub struct Lowering<'s, 'a> {
    pub s: &'s mut Selection<'a>,
    pub f: &'a Function,
    insts: &'s mut Vec<Inst>,
    pub own: &'s mut Current,
    conventions: &'static graver_codegen::Conventions,
    tls: graver_platform::TlsScheme,
    intrinsics: &'s TargetIntrinsics,
    last_store: Option<LastStore>,
}

impl A64Backend<'_> {
    #[inline]
    fn lowering<'s, 'a>(&'s mut self, s: &'s mut Selection<'a>) -> Lowering<'s, 'a> {
        Lowering {
            tls: self.target.platform.tls,
            f: s.f,
            s,
            insts: &mut self.insts,
            own: &mut self.own,
            conventions: self.target.conventions,
            intrinsics: &self.target.abilities.intrinsics,
            last_store: None,
        }
    }
}

impl Selector for A64Backend<'_> {
    const THREAD_REGISTER: graver_codegen::Reg = x(28);

    fn can_make_vector(pattern: u64) -> bool {
        crate::encode::copies::can_make_vector(pattern)
    }

    fn entry(&mut self, s: &mut Selection) -> Result<(), Diagnostic> {
        let mut lowering = self.lowering(s);
        lowering.entry();
        lowering.select_canary_store();
        Ok(())
    }

    #[inline]
    fn node(&mut self, s: &mut Selection, node: Value) -> Result<(), Diagnostic> {
        self.lowering(s).node(node)
    }

    fn invoke_results(&mut self, s: &mut Selection, invoke: Value) -> Result<(), Diagnostic> {
        self.lowering(s).invoke_results(invoke);
        Ok(())
    }
}

/// The size of the instructions that compute values of this type.
#[inline]
pub fn working_bits(ty: Type) -> u32 {
    ty.bits().max(32)
}

impl Lowering<'_, '_> {
    #[inline]
    pub fn push(&mut self, inst: Inst, traits: InstTraits, clobbers: RegSet, operands: &[MachineOperand]) {
        self.s.push(self.insts.len() as u32, traits, clobbers, operands);
        self.insts.push(inst);
    }

    /// An instruction that has no traits and clobbers nothing.
    #[inline]
    pub fn plain(&mut self, inst: Inst, operands: &[MachineOperand]) {
        self.push(inst, InstTraits::empty(), RegSet::EMPTY, operands);
    }

    /// Gives the latest instruction more traits.
    #[inline]
    fn mark(&mut self, traits: InstTraits) {
        self.s.body.insts.last_mut().expect("an instruction").traits |= traits;
    }

    /// An instruction whose sources go in `rn`, `rm` and `ra`. Without `dst`, the opcode itself fills `rd`.
    #[inline]
    pub fn emit(&mut self, mut word: u32, dst: impl Into<Option<VReg>>, sources: &[SourceReg]) {
        let dst = dst.into();
        let mut fields = RegFields::default();
        let mut count = usize::from(dst.is_some());
        self.s.push(
            self.insts.len() as u32,
            InstTraits::empty(),
            RegSet::EMPTY,
            dst.map(MachineOperand::def).as_slice(),
        );
        for (source, position) in sources.iter().zip(RegFields::SOURCES) {
            match *source {
                ZERO => word |= ZERO_FIELD << position,
                Some(vreg) => {
                    self.s.extend_last(&[MachineOperand::reg(vreg)]);
                    fields.set(count, position);
                    count += 1;
                }
            }
        }
        self.insts.push(Inst::Word(word, fields));
    }

    /// An instruction whose result starts as `old`.
    pub fn emit_in_place(&mut self, word: u32, dst: VReg, old: VReg, sources: &[VReg]) {
        let inst = Inst::InPlace(word, RegFields::of(&[RegFields::RD, RegFields::RN, RegFields::RM]));
        self.plain(inst, &[MachineOperand::def(dst), MachineOperand::reg(old).tied(graver_codegen::Tie::Strong)]);
        for &source in sources {
            self.s.extend_last(&[MachineOperand::reg(source).late()]);
        }
    }

    /// Gives a node its result.
    #[inline]
    pub fn define(&mut self, node: Value, word: u32, sources: &[SourceReg]) {
        let dst = self.s.def(node);
        self.emit(word, dst, sources);
    }

    /// Gives a node its result, from its operands as they are.
    pub fn define_plainly(&mut self, node: Value, word: u32) {
        let mut sources = [ZERO; 3];
        let operands = self.f.operands(node);
        for (source, &operand) in sources.iter_mut().zip(operands) {
            *source = self.source(operand);
        }
        self.define(node, word, &sources[..operands.len()]);
    }

    /// Computes into a new register.
    #[inline]
    pub fn compute(&mut self, word: u32, ty: Type, sources: &[SourceReg]) -> VReg {
        let dst = self.s.temp(ty);
        self.emit(word, dst, sources);
        dst
    }

    fn node(&mut self, node: Value) -> Result<(), Diagnostic> {
        match self.f.op(node) {
            Op::Load => self.load(node),
            _ if vector::owns(self.f, node) => self.vector(node),
            Op::Store => self.store(node),
            Op::LoadPair => self.load_pair(node),
            Op::StorePair => self.store_pair(node),
            Op::PtrAdd => self.pointer_sum(node),
            Op::Add | Op::Sub => self.sum(node),
            Op::Mul => self.multiply(node),
            Op::And => self.and(node),
            Op::Or => self.or(node),
            Op::Xor => self.logical(node),
            Op::Shl | Op::LShr | Op::AShr => self.shift(node),
            Op::Fshl | Op::Fshr => self.funnel_shift(node),
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.divide(node),
            Op::UMulHigh | Op::SMulHigh => self.multiply_high(node),
            Op::UAddCarry | Op::USubBorrow => self.step_with_carry(node),
            Op::UAddOverflow | Op::SAddOverflow | Op::USubOverflow | Op::SSubOverflow => self.overflow_value(node),
            Op::UMulOverflow | Op::SMulOverflow => self.overflow_value(node),
            Op::UAddSat | Op::USubSat => self.saturate(node),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => self.extreme(node),
            Op::Abs => self.absolute(node),
            Op::Ctlz | Op::Cttz | Op::Ctpop | Op::Bswap | Op::BitReverse => self.rearrange_bits(node),
            Op::Opaque => self.opaque(node),
            Op::ICmp | Op::FCmp => self.comparison_value(node),
            Op::Select => self.select(node),
            Op::ZExt | Op::SExt => self.extension(node),
            Op::Trunc | Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast => self.s.alias(node, self.f.operand(node, 0)),
            Op::Bitcast => self.bitcast(node),
            Op::Freeze => self.freeze(node),

            Op::Branch => self.branch(node),
            Op::Switch => self.jump_table(node),
            Op::IndirectBranch => self.computed_goto(node),
            Op::Call | Op::Invoke => {
                if self.s.only_unwinds(node) {
                    self.select_canary_check();
                }
                return self.call(node);
            }
            Op::Return => return self.ret(node),
            Op::LandingPad => return self.s.landing_pad([x(0), x(1)]),
            Op::EhTypeId => return self.s.type_id(),
            Op::Asm => return self.inline_asm(node),
            Op::Intrinsic => self.intrinsic(node),
            Op::Resume => self.resume(node),
            Op::Unreachable | Op::Trap => self.emit(TRAP, None, &[]),
            Op::DebugTrap => self.emit(DEBUG_TRAP, None, &[]),

            Op::AtomicRmw => self.read_modify_write(node),
            Op::CmpXchg => self.compare_exchange(node),
            Op::CmpXchgPair => self.compare_exchange_pair(node),
            Op::Fence => self.fence(node),
            Op::Publish => self.emit(DMB_ISHST, None, &[]),
            Op::Prefetch => self.prefetch(node),
            Op::ThreadLocalAddress => return self.thread_local(node),
            Op::DynAlloca | Op::StackSave | Op::StackRestore => self.move_stack(node),
            Op::FrameAddress | Op::ReturnAddress => self.frame_address(node),
            Op::CallFrameAddress => self.s.call_frame_address(node),
            Op::ThreadPointer => self.define(node, self.own.features.thread_pointer().read(), &[]),
            Op::VaStart => self.start_varargs(node),
            Op::VaArg => self.next_vararg(node),
            _ => self.float(node),
        }
        Ok(())
    }
}
