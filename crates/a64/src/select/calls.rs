//! The instructions of calls, tail calls, returns and unwinding.

use graver_codegen::{
    Area, CallLowering, CallPlan, Convention, Conventions, Extension, InstTraits, MachineOperand, OperandList, Reg,
    RegSet, RelocTarget, Selection, VReg,
};
use graver_ir::{ParamAttrs, Type, Value};

use super::Lowering;
use super::memory::BaseOffset;
use crate::encode::exits::{CARRIER, runtime};
use crate::inst::{Inst, MemBase};
use crate::opcodes::{LoadStore, TRAP};
use crate::registers::{ALL, x};

/// A larger argument is copied by a loop.
const MAX_UNROLLED_COPY: u32 = 256;
/// A tail call reaches so many bytes of arguments with the offset of a store: it has no register to spare.
const MAX_MOVED_ARGUMENTS: u32 = 1 << 15;

fn place((area, offset): (Area, u32)) -> BaseOffset {
    match area {
        Area::Outgoing => BaseOffset::fixed(MemBase::Outgoing, offset as i32),
        Area::Incoming => BaseOffset::fixed(MemBase::Incoming, offset as i32),
        Area::Slot(slot) => BaseOffset::fixed(MemBase::Slot(slot), offset as i32),
    }
}

impl<'a> CallLowering<'a> for Lowering<'_, 'a> {
    #[inline]
    fn selection(&mut self) -> &mut Selection<'a> {
        self.s
    }

    #[inline]
    fn conventions(&self) -> &'static Conventions {
        self.conventions
    }

    fn extend(&mut self, value: Value, extension: Extension) -> VReg {
        self.widen(value, 32, extension == Extension::Sign)
    }

    fn arrives_unclean(_: Type, _: ParamAttrs) -> bool {
        false
    }

    fn store_to(&mut self, to: (Area, u32), value: Value) {
        let (access, source) = self.storing(value);
        self.store_at(access, source, place(to));
    }

    fn store_register(&mut self, to: (Area, u32), source: VReg, ty: Type) {
        self.store_at(LoadStore::store(ty), Some(source), place(to));
    }

    fn copy_argument(&mut self, source: Value, offset: u32, bytes: u32) {
        let to = BaseOffset::fixed(MemBase::Outgoing, offset as i32);
        let pieces =
            &[Type::F128, Type::I64, Type::I32, Type::I16, Type::I8][usize::from(!self.has_vector_registers())..];
        let mut done = 0;
        if bytes > MAX_UNROLLED_COPY {
            done = bytes & !15;
            let from = MachineOperand::reg(self.s.reg(source));
            let carrier = MachineOperand::early_def(self.s.temp(pieces[0]));
            self.push(
                Inst::CopyArgument { offset, bytes: done },
                InstTraits::USES_FRAME,
                RegSet::EMPTY,
                &[carrier, from],
            );
        }
        let from = self.place(source, None);
        for &ty in pieces {
            while bytes - done >= ty.store_size() {
                let piece = self.s.temp(ty);
                self.access(LoadStore::load(ty), &[Some(MachineOperand::def(piece))], from.plus(done as i32));
                self.store_at(LoadStore::store(ty), Some(piece), to.plus(done as i32));
                done += ty.store_size();
            }
        }
    }

    fn has_vector_registers(&self) -> bool {
        !self.own.features.is_integer_only
    }

    fn hidden_argument(convention: &Convention) -> Option<Reg> {
        convention.result_address
    }

    fn push_call(&mut self, plan: &CallPlan, mut operands: OperandList) {
        self.pass_callee(plan, &mut operands);
        let inst = Inst::Call { target: plan.target, popped: plan.popped };
        self.push(inst, self.s.call_traits(plan.call), ALL - plan.preserved, &operands);
    }

    fn can_move_arguments(&self, plan: &CallPlan) -> bool {
        let has_carrier = self.has_vector_registers() && !self.own.callee_saved.contains(CARRIER);
        has_carrier && plan.arguments.stack_bytes <= MAX_MOVED_ARGUMENTS
    }

    fn push_tail_call(&mut self, plan: &CallPlan, mut operands: OperandList) {
        self.pass_callee(plan, &mut operands);
        let stack_bytes = plan.arguments.stack_bytes;
        let popped = plan.popped;
        let moves_stack = stack_bytes > 0 || popped != self.own.popped_bytes;
        if moves_stack && self.own.popped_bytes > MAX_MOVED_ARGUMENTS {
            self.s.refuse("a tail call from a function with more than 32 KiB of arguments");
        }
        let traits = if moves_stack { InstTraits::USES_FRAME } else { InstTraits::RETURN };
        self.push(Inst::TailCall { target: plan.target, stack_bytes, popped }, traits, RegSet::EMPTY, &operands);
    }

    fn push_return(&mut self, operands: &[MachineOperand]) {
        self.push(Inst::Return, InstTraits::RETURN, RegSet::EMPTY, operands);
    }

    fn check_canary(&mut self) {
        self.select_canary_check();
    }
}

impl Lowering<'_, '_> {
    fn pass_callee(&mut self, plan: &CallPlan, operands: &mut OperandList) {
        if plan.target.is_none() {
            operands.push(MachineOperand::reg(self.s.reg(self.f.operand(plan.call, 0))));
        }
    }

    pub fn resume(&mut self, node: Value) {
        self.select_canary_check();
        let exception = MachineOperand::reg(self.s.floating(self.f.operand(node, 0))).fixed(x(0));
        let call = Inst::Call { target: Some(RelocTarget::Runtime(runtime("_Unwind_Resume"))), popped: 0 };
        self.push(call, InstTraits::CALL, ALL - self.conventions.c.callee_saved, &[exception]);
        self.emit(TRAP, None, &[]);
    }
}
