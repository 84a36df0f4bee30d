//! The steps that shape a vector loop.

use graver_ir::{MemOperand, Op, Type, Value};

use super::{Plan, Region, StepId, StepKind};

impl Plan {
    pub fn iterations(&mut self, region: Region) -> StepId {
        self.push(region, StepKind::Iterations, Type::I64, &[])
    }

    pub fn start_of(&mut self, phi: Value, ty: Type) -> StepId {
        self.pure(StepKind::Start(phi), ty, &[])
    }

    /// A phi of the vector loop, which [`Plan::close`] must complete.
    pub fn carried(&mut self, start: StepId) -> StepId {
        self.push(Region::Body, StepKind::Carried, self.ty(start), &[start])
    }

    pub fn close(&mut self, carried: StepId, next: StepId) {
        self.steps[carried.index()].inputs.push(next);
    }

    pub fn resumed(&mut self, carried: StepId) -> StepId {
        self.push(Region::Exit, StepKind::Resumed, self.ty(carried), &[carried])
    }

    pub fn last(&mut self, id: StepId) -> StepId {
        self.push(Region::Exit, StepKind::Last, self.ty(id), &[id])
    }

    pub fn exit_if(&mut self, condition: StepId) {
        self.push(Region::Body, StepKind::ExitIf, Type::VOID, &[condition]);
    }

    pub fn load_on_entry(&mut self, ty: Type, address: StepId, operand: MemOperand) -> StepId {
        self.push(Region::Entry, StepKind::Access(Op::Load, operand), ty, &[address])
    }

    pub fn store_on_exit(&mut self, address: StepId, value: StepId, operand: MemOperand) {
        self.push(Region::Exit, StepKind::Access(Op::Store, operand), Type::VOID, &[address, value]);
    }
}
