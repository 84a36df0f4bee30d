//! The instructions of calls, tail calls, returns and unwinding.

use graver_codegen::{
    Area, CallLowering, CallPlan, Convention, Conventions, Extension, InstTraits, MachineOperand, OperandList, Reg,
    RegSet, RelocTarget, Remat, Selection, VReg, VariadicStyle,
};
use graver_ir::{CallConv, FnAttrs, ParamAttrs, ParamFlags, RuntimeFn, Type, Value};

use super::Lowering;
use super::casts::extension;
use super::operands::{Rm, stored_bits};
use crate::Features;
use crate::inst::{Inst, MemBase, SegmentRegister};
use crate::opcodes::{LEA, UD2};
use crate::registers::{ALL, GENERAL, R10, R11, RAX, RBP, RCX, RDI, RSI};

const REP: u8 = 0xf3;
const MOVSB: u8 = 0xa4;

/// A larger argument is copied by `rep movsb`.
const MAX_UNROLLED_COPY: u32 = 256;
/// A small argument has mostly just been written field by field, and a load that spans two such stores stalls.
const MAX_WORDWISE_COPY: u32 = 32;

fn memory((area, offset): (Area, u32)) -> Rm {
    match area {
        Area::Outgoing => Rm::fixed(MemBase::Outgoing, offset as i32),
        Area::Incoming => Rm::fixed(MemBase::Incoming, offset as i32),
        Area::Slot(slot) => Rm::fixed(MemBase::Slot(slot), offset as i32),
    }
}

impl<'a> CallLowering<'a> for Lowering<'_, 'a, '_> {
    #[inline]
    fn selection(&mut self) -> &mut Selection<'a> {
        self.s
    }

    #[inline]
    fn conventions(&self) -> &'static Conventions {
        self.backend.target.conventions
    }

    fn extend(&mut self, value: Value, kind: Extension) -> VReg {
        let ty = self.f.ty(value);
        if kind == Extension::Sign {
            let wide = self.s.temp(Type::I32);
            self.sign_extend_into(wide, value, 32);
            wide
        } else if !self.is_zero_from(value, stored_bits(ty)) {
            let rm = self.narrow_rm(value);
            self.compute(extension(ty.bits(), 32, false), Type::I32, rm)
        } else {
            self.s.consumed(value)
        }
    }

    /// Only the low bit of an `i1` that isn't extended counts.
    fn arrives_unclean(ty: Type, attrs: ParamAttrs) -> bool {
        ty == Type::I1 && !attrs.flags.contains(ParamFlags::ZERO_EXT)
    }

    fn clean(&mut self, dst: VReg, arrived: VReg) {
        self.low_bit(dst, arrived);
    }

    fn store_to(&mut self, to: (Area, u32), value: Value) {
        self.store_value(memory(to), value);
    }

    fn store_register(&mut self, to: (Area, u32), source: VReg, ty: Type) {
        self.store_operand(memory(to), MachineOperand::reg(source), ty);
    }

    fn copy_argument(&mut self, source: Value, offset: u32, bytes: u32) {
        let to = Rm::fixed(MemBase::Outgoing, offset as i32);
        if bytes > MAX_UNROLLED_COPY {
            let copy: &[u8] = match SegmentRegister::of(self.f.ty(source)) {
                None => &[REP, MOVSB],
                Some(SegmentRegister::Ss) => &[REP, SegmentRegister::Ss as u8, MOVSB],
                Some(SegmentRegister::Fs) => &[REP, SegmentRegister::Fs as u8, MOVSB],
                Some(SegmentRegister::Gs) => &[REP, SegmentRegister::Gs as u8, MOVSB],
            };
            let destination = self.compute(LEA.sized(64), Type::PTR, to);
            let source = self.s.floating(source);
            let count = self.s.with_remat(Remat::Bits(bytes.into()), Type::I64);
            let operands = [(destination, RDI), (source, RSI), (count, RCX)]
                .map(|(vreg, reg)| MachineOperand::reg(vreg).fixed(reg));
            return self.push(Inst::Bytes(copy), InstTraits::empty(), RegSet::of(&[RDI, RSI, RCX]), &operands);
        }
        let from = self.address(source);
        let mut done = 0;
        let pieces: &[Type] = if bytes <= MAX_WORDWISE_COPY || !self.has_vector_registers() {
            &[Type::I64, Type::I32, Type::I16, Type::I8]
        } else {
            &[Type::F128, Type::I64, Type::I32, Type::I16, Type::I8]
        };
        for &ty in pieces {
            while bytes - done >= ty.store_size() {
                let piece = self.s.temp(ty);
                self.load_into(piece, ty, from.plus(done as i32));
                self.store_operand(to.plus(done as i32), MachineOperand::reg(piece), ty);
                done += ty.store_size();
            }
        }
    }

    fn bits_of(&mut self, value: Value) -> VReg {
        let bits = self.s.temp(Type::I64);
        let source = MachineOperand::reg(self.s.reg(value));
        self.plain(Inst::FromVector { is_wide: true }, &[MachineOperand::def(bits), source]);
        bits
    }

    fn has_vector_registers(&self) -> bool {
        self.has(Features::SSE2)
    }

    /// It holds the number of vector registers that have arguments.
    fn hidden_argument(convention: &Convention) -> Option<Reg> {
        (convention.variadic == VariadicStyle::SaveArea).then_some(RAX)
    }

    fn send_special(&mut self, value: Value) {
        self.push_x87(value);
    }

    fn receive_special(&mut self, dst: VReg) {
        self.pop_x87(dst);
    }

    fn push_call(&mut self, plan: &CallPlan, mut operands: OperandList) {
        self.pass_vector_count(plan, &mut operands);
        let target = plan.target;
        let passes_wide_vectors = self.passes_wide_vectors(&operands);
        let is_untracked = self.is_untracked(plan.call);
        let pointer = self.f.operand(plan.call, 0);
        let callee = match target {
            Some(_) => None,
            // A folded load might need a segment prefix, and `notrack` takes the place of that.
            None if is_untracked => Some(Rm::from(self.s.any(pointer))),
            None => Some(self.rm(pointer)),
        };
        if let Some(rm) = &callee {
            operands.extend_from_slice(rm.operands());
        }
        let mem = callee.and_then(|rm| rm.mem);
        let inst = Inst::Call { target, mem, is_untracked, popped: plan.popped, passes_wide_vectors };
        let mut preserved = plan.preserved;
        if self.f.call_site(plan.call).conv == CallConv::PreserveMost && !plan.results.is_empty() {
            // A call into a managed runtime doesn't know the type of its result, and writes both registers for one.
            preserved = preserved - RAX;
        }
        if !(preserved - GENERAL).is_empty() && self.has_wide_values() {
            // Only their low 16 bytes are sure to survive.
            preserved &= GENERAL;
        }
        self.backend.has_argument_in_rbp |= plan.convention.general_args.contains(&RBP);
        self.push(inst, self.s.call_traits(plan.call), ALL - preserved, &operands);
    }

    /// Moving them takes `r10`, and a callee that is a pointer then takes `r11`.
    fn can_move_arguments(&self, plan: &CallPlan) -> bool {
        let taken = plan.argument_registers() | self.backend.callee_saved;
        !(taken.contains(R10) || taken.contains(R11) && plan.target.is_none())
    }

    fn push_tail_call(&mut self, plan: &CallPlan, mut operands: OperandList) {
        self.pass_vector_count(plan, &mut operands);
        let target = plan.target;
        let passes_wide_vectors = self.passes_wide_vectors(&operands);
        if target.is_none() {
            let reg = if plan.argument_registers().contains(R11) { R10 } else { R11 };
            operands.push(MachineOperand::reg(self.s.floating(self.f.operand(plan.call, 0))).fixed(reg));
        }
        let stack_bytes = plan.moved_bytes();
        let popped = plan.popped;
        let moves_stack = stack_bytes > 0 || popped != self.backend.popped_bytes;
        self.backend.frame.has_hidden_calls |= moves_stack;
        let traits = if moves_stack { InstTraits::USES_FRAME } else { InstTraits::RETURN };
        let inst = Inst::TailCall {
            target,
            is_untracked: self.is_untracked(plan.call),
            stack_bytes,
            popped,
            passes_wide_vectors,
        };
        self.push(inst, traits, RegSet::EMPTY, &operands);
    }

    fn push_return(&mut self, operands: &[MachineOperand]) {
        let passes_wide_vectors = self.passes_wide_vectors(operands);
        self.push(Inst::Return { passes_wide_vectors }, InstTraits::RETURN, RegSet::EMPTY, operands);
    }

    fn check_canary(&mut self) {
        self.select_canary_check();
    }
}

impl Lowering<'_, '_, '_> {
    /// Whether a call through a pointer may land on a function without a mark.
    fn is_untracked(&self, call: Value) -> bool {
        self.backend.attrs.contains(FnAttrs::MARK_BRANCH_TARGETS)
            && self.f.call_site(call).attrs.contains(FnAttrs::NO_BRANCH_TRACKING)
    }

    fn pass_vector_count(&mut self, plan: &CallPlan, operands: &mut OperandList) {
        if self.f.call_site(plan.call).fixed_args.is_some()
            && !plan.forwards_unnamed(self.f)
            && let Some(reg) = Self::hidden_argument(plan.convention)
        {
            let count = self.s.with_remat(Remat::Bits(plan.arguments.vector_count.into()), Type::I32);
            operands.push(MachineOperand::reg(count).fixed(reg));
        }
    }

    fn has_wide_values(&mut self) -> bool {
        let f = self.f;
        let search = || f.may_have_vectors() && f.values().any(|value| f.ty(value).total_bits() > 128);
        *self.backend.has_wide_values.get_or_insert_with(search)
    }

    fn passes_wide_vectors(&self, operands: &[MachineOperand]) -> bool {
        operands.iter().any(|operand| !operand.is_def() && self.s.body.vregs[operand.vreg].width > 16)
    }

    /// For a call that the IR doesn't show.
    pub fn leave_shadow_space(&mut self) {
        self.s.body.outgoing_bytes = self.s.body.outgoing_bytes.max(self.conventions().c.shadow_bytes);
    }

    pub fn resume(&mut self, node: Value) {
        self.select_canary_check();
        let target = RuntimeFn::named("_Unwind_Resume").map(RelocTarget::Runtime);
        let first_argument = self.conventions().c.general_args[0];
        let exception = MachineOperand::reg(self.s.floating(self.f.operand(node, 0))).fixed(first_argument);
        self.leave_shadow_space();
        let call = Inst::Call { target, mem: None, is_untracked: false, popped: 0, passes_wide_vectors: false };
        self.push(call, InstTraits::CALL, ALL - self.backend.target.conventions.c.callee_saved, &[exception]);
        self.plain(Inst::Bytes(UD2), &[]);
    }
}
