//! The patterns of x86-64.
//!
//! A value narrower than its register has arbitrary bits above it, so narrow arithmetic is done in 32 bits; `casts`
//! knows when those bits are zero after all. An `i1` is 0 or 1 in the low byte. Only a carry outlives its node in the flags:
//! a comparison is redone wherever a branch or a choice needs it.

mod arithmetic;
mod bits;
mod calls;
mod casts;
mod conditions;
mod entry;
mod floats;
mod memory;
mod operands;
mod stack;
mod wide_atomics;
mod x87;

use graver_codegen::{CallLowering, Class, InstTraits, MachineOperand, RegSet, Selection, Selector, representation};
use graver_ir::{Diagnostic, Function, Op, Type, Value};

pub use self::operands::Rm;
use crate::Features;
use crate::backend::X64Backend;
use crate::inst::Inst;
use crate::opcodes::{Alu, INT3, NOT, UD2};
use crate::registers::{RAX, RDX};

pub struct Lowering<'s, 'a, 't> {
    pub s: &'s mut Selection<'a>,
    pub f: &'a Function,
    pub backend: &'s mut X64Backend<'t>,
}

impl Selector for X64Backend<'_> {
    const THREAD_REGISTER: graver_codegen::Reg = crate::registers::R15;

    fn entry(&mut self, s: &mut Selection) -> Result<(), Diagnostic> {
        let mut lowering = Lowering { f: s.f, s, backend: self };
        lowering.refuse_forbidden_x87()?;
        lowering.entry()?;
        lowering.select_canary_store();
        Ok(())
    }

    #[inline]
    fn node(&mut self, s: &mut Selection, node: Value) -> Result<(), Diagnostic> {
        Lowering { f: s.f, s, backend: self }.node(node)
    }

    fn invoke_results(&mut self, s: &mut Selection, invoke: Value) -> Result<(), Diagnostic> {
        Lowering { f: s.f, s, backend: self }.invoke_results(invoke);
        Ok(())
    }
}

impl Lowering<'_, '_, '_> {
    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.backend.features.contains(features)
    }

    #[inline]
    pub fn push(&mut self, inst: Inst, traits: InstTraits, clobbers: RegSet, operands: &[MachineOperand]) {
        self.s.push(self.backend.insts.len() as u32, traits, clobbers, operands);
        self.backend.insts.push(inst);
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

    fn node(&mut self, node: Value) -> Result<(), Diagnostic> {
        let f = self.f;
        let op = self.f.op(node);
        let ty = f.ty(node);
        match op {
            _ if crate::vector::owns(f, node) => return self.vector(node),
            Op::Load | Op::Store if wide_atomics::is_wide_atomic(f, node) => self.wide_atomic_access(node),
            Op::Load => self.load(node),
            Op::Store => self.store(node),
            Op::PtrAdd => self.pointer_sum(node),
            Op::Add => self.add(node),
            Op::Sub => self.subtract(node),
            Op::Mul => self.multiply(node),
            Op::And => self.and(node),
            Op::Or => self.or(node),
            Op::Xor => self.xor(node),
            Op::Shl | Op::LShr | Op::AShr => self.shift(node),
            Op::Fshl | Op::Fshr => self.funnel_shift(node),
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.divide(node),
            Op::UMulHigh | Op::SMulHigh => self.multiply_wide(node, None),
            Op::UAddOverflow | Op::SAddOverflow | Op::USubOverflow | Op::SSubOverflow => self.overflow_value(node),
            Op::UMulOverflow | Op::SMulOverflow | Op::UAddCarry | Op::USubBorrow => self.overflow_value(node),
            Op::UAddSat | Op::USubSat => self.saturate(node),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => self.extreme(node),
            Op::Abs => self.absolute(node),
            Op::Ctlz | Op::Cttz | Op::Ctpop => self.count_bits(node),
            Op::Bswap => self.swap_bytes(node),
            Op::Opaque => self.opaque(node),
            Op::ICmp | Op::FCmp => self.comparison_value(node),
            Op::Select if representation(ty).class == Class::General => self.select_integer(node),
            Op::Select if ty == Type::F80 => self.select_x87(node),
            Op::Select => self.select_float(node),
            Op::Trunc => self.truncate(node),
            Op::ZExt => self.zero_extend(node),
            Op::SExt => self.sign_extend(node),
            Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast => self.s.alias(node, f.operand(node, 0)),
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
            Op::Asm => return self.inline_asm(node),
            Op::Return => return self.ret(node),
            Op::LandingPad => return self.s.landing_pad([RAX, RDX]),
            Op::EhTypeId => return self.s.type_id(),
            Op::Resume => self.resume(node),
            Op::Trap if self.f.next(node).is_some_and(|next| self.f.op(next) == Op::Unreachable) => {}
            Op::Unreachable | Op::Trap => self.plain(Inst::Bytes(UD2), &[]),
            Op::DebugTrap => self.plain(Inst::Bytes(INT3), &[]),

            Op::AtomicRmw => self.read_modify_write(node),
            Op::CmpXchg => self.compare_exchange(node),
            Op::CmpXchgPair => self.compare_exchange_pair(node),
            Op::Fence => self.fence(node),
            // Stores become visible in their order.
            Op::Publish => {}
            Op::Prefetch => self.prefetch(node),
            Op::ThreadLocalAddress => return self.thread_local(node),
            Op::DynAlloca | Op::StackSave | Op::StackRestore => self.move_stack(node),
            Op::FrameAddress | Op::ReturnAddress => self.frame_address(node),
            Op::CallFrameAddress => self.s.call_frame_address(node),
            Op::ThreadPointer => self.thread_pointer(node),
            Op::VaStart => self.start_varargs(node),
            Op::VaArg => self.next_vararg(node),
            _ if ty == Type::F80 || f.operands(node).first().is_some_and(|&input| f.ty(input) == Type::F80) => {
                self.x87(node)
            }
            _ => return self.float(node),
        }
        Ok(())
    }

    fn xor(&mut self, node: Value) {
        match self.f.const_signed(self.f.operand(node, 1)) {
            Some(-1) if self.f.ty(node) != Type::I1 => self.unary(node, NOT, self.f.operand(node, 0)),
            _ => self.alu(node, Alu::Xor),
        }
    }
}
