//! What a plan costs on the target, in the unit of [`CostKind::Throughput`].

use graver_ir::{CostKind, Flags, NodeData, Op, OpCosts, Props, ShuffleKind, Type};

use super::shuffles::{classify, repeats};
use super::{Plan, Region, Step, StepId, StepKind};
use crate::analysis::cost::CostModel;

/// A masked access that the target lacks tests each lane, and branches on it.
const LANE_BRANCH_COST: u32 = 3;
/// A value that the registers can't hold is stored and loaded again.
const SPILL_COST: u32 = 2;
/// Many processors take this many cycles for even the simplest operation on vectors.
const MIN_VECTOR_LATENCY: u32 = 2;

#[derive(Clone, Copy, Default, Debug)]
pub(crate) struct PlanCost {
    pub entry: u32,
    pub body: u32,
    pub exit: u32,
}

/// Whether `members` vectors of type `ty`, whose lanes lie `factor` elements apart, are cheaper to shuffle out of loads
/// of everything than to load lane by lane.
pub(crate) fn prefers_windows(model: CostModel, ty: Type, factor: u32, members: u32) -> bool {
    let registers = ty.total_bits().div_ceil(model.vector_bits());
    let part = ty.element().vector(ty.lanes() / registers);
    let shuffled = registers * (factor + members * model.of_shuffle(ShuffleKind::Deinterleave(factor), part));
    let insertion = model.of_op(Op::InsertElement, part, CostKind::Throughput);
    insertion.is_none_or(|insertion| shuffled <= members * (ty.lanes() * (1 + insertion) - registers))
}

/// Prices the steps of one plan.
pub(crate) struct Pricer<'a> {
    plan: &'a Plan,
    model: CostModel<'a>,
    register_bits: u32,
    live: Vec<StepId>,
}

impl Plan {
    pub fn pricer<'a>(&'a self, model: CostModel<'a>) -> Pricer<'a> {
        Pricer { plan: self, model, register_bits: model.vector_bits(), live: self.live_steps() }
    }

    /// The cost of one step, without its inputs.
    pub fn step_cost(&self, model: CostModel, id: StepId) -> Option<u32> {
        Pricer { plan: self, model, register_bits: model.vector_bits(), live: Vec::new() }.of_step(id)
    }

    /// The type in which a step's result is held. A mask is as wide as what was compared.
    pub fn held_type(&self, mut id: StepId) -> Type {
        let ty = self.ty(id);
        while self.ty(id).bits() == 1 && self.ty(id).is_vector() {
            // A constant or a splat takes whatever width is asked of it.
            match self[id].inputs.iter().find(|&&input| input < id && !self.is_uniform(input)) {
                Some(&input) if self.ty(input).is_vector() => id = input,
                _ => return ty.with_element(Type::I8),
            }
        }
        ty.with_element(self.ty(id).element())
    }
}

impl Pricer<'_> {
    /// The cost of the live steps, or the first of them that the target would have to do lane by lane.
    pub fn cost(&self) -> Result<PlanCost, StepId> {
        let mut cost = PlanCost::default();
        for &id in &self.live {
            let total = match self.plan[id].region {
                Region::Entry => &mut cost.entry,
                Region::Body => &mut cost.body,
                Region::Exit => &mut cost.exit,
            };
            *total += self.of_step(id).ok_or(id)?;
        }
        Ok(cost)
    }

    /// The cycles of the longest chain from a phi of the loop back to itself.
    pub fn recurrence_latency(&self) -> u32 {
        let plan = self.plan;
        let mut longest = 0;
        let mut ready: Vec<Option<u32>> = Vec::new();
        for &phi in self.live.iter().filter(|&&id| plan[id].kind == StepKind::Carried) {
            let next = plan[phi].inputs[1];
            ready.clear();
            ready.resize(plan.steps.len(), None);
            ready[phi.index()] = Some(0);
            for &id in self.live.iter().filter(|&&id| phi < id && id <= next && plan[id].kind != StepKind::Carried) {
                let start = plan[id].inputs.iter().filter_map(|input| ready[input.index()]).max();
                ready[id.index()] = start.map(|start| start + self.latency(&plan[id]));
            }
            longest = longest.max(ready[next.index()].unwrap_or(0));
        }
        longest
    }

    fn latency(&self, step: &Step) -> u32 {
        let of_op = |op: Op| OpCosts::typical(op).on_scalar(Type::I32, CostKind::Latency);
        let latency = match step.kind {
            StepKind::Widen(data) => of_op(data.op),
            StepKind::Access(..) => of_op(Op::Load),
            _ => of_op(Op::Select),
        };
        if step.ty.is_vector() { latency.max(MIN_VECTOR_LATENCY) } else { latency }
    }

    /// What an iteration of the body pays for holding more vectors than there are registers.
    pub fn spill_cost(&self) -> u32 {
        let plan = self.plan;
        let body = || self.live.iter().copied().filter(|&id| plan[id].region == Region::Body);
        let mut last_use = vec![None; plan.steps.len()];
        for id in body() {
            match plan[id].kind {
                // The next value takes the phi's register.
                StepKind::Carried => last_use[plan[id].inputs[1].index()] = Some(u32::MAX),
                _ => plan[id]
                    .inputs
                    .iter()
                    .for_each(|input| last_use[input.index()] = last_use[input.index()].max(Some(id.0))),
            }
        }
        let size = |id: StepId| match &plan[id].kind {
            _ if !plan.ty(id).is_vector() => 0,
            StepKind::Shuffle(indices) if repeats(indices, self.part(plan.held_type(id)).lanes()) => 1,
            _ => self.registers(plan.held_type(id)),
        };
        let is_phi = |id: &StepId| plan[*id].kind == StepKind::Carried;
        let mut held: u32 = body().filter(is_phi).map(size).sum();
        let mut peak = held;
        for id in body().filter(|id| !is_phi(id)) {
            for &input in &plan[id].inputs {
                if plan[input].region == Region::Body && last_use[input.index()] == Some(id.0) {
                    last_use[input.index()] = None;
                    held -= size(input);
                }
            }
            held += size(id);
            peak = peak.max(held);
        }
        let is_invariant = |id: &StepId| plan[*id].region == Region::Entry && last_use[id.index()].is_some();
        let invariant_size = |id: StepId| if plan.is_uniform(id) { size(id).min(1) } else { size(id) };
        let invariants: u32 = self.live.iter().copied().filter(is_invariant).map(invariant_size).sum();
        // One is kept for the temporaries of longer sequences. An invariant is never stored again.
        let available = self.model.vector_registers() - 1;
        SPILL_COST * peak.saturating_sub(available) + invariants.saturating_sub(available.saturating_sub(peak))
    }

    fn registers(&self, ty: Type) -> u32 {
        ty.total_bits().div_ceil(self.register_bits)
    }

    /// As much of a vector as fits one register.
    fn part(&self, ty: Type) -> Type {
        ty.element().vector(ty.lanes().min(self.register_bits / ty.bits()))
    }

    fn of_op(&self, op: Op, ty: Type) -> Option<u32> {
        self.model.of_op(op, ty, CostKind::Throughput)
    }

    fn of_shuffles(&self, kind: ShuffleKind, ty: Type) -> u32 {
        self.registers(ty) * self.model.of_shuffle(kind, self.part(ty))
    }

    fn of_step(&self, id: StepId) -> Option<u32> {
        let plan = self.plan;
        let step = &plan[id];
        let ty = if step.ty == Type::VOID { step.ty } else { plan.held_type(id) };
        let inputs = &step.inputs[..];
        Some(match step.kind {
            StepKind::Input(_) | StepKind::Iterations | StepKind::Start(_) => 0,
            StepKind::Carried | StepKind::Resumed | StepKind::Last => 0,
            StepKind::Address { .. } => u32::from(ty.is_vector()) * 2 * self.registers(ty),
            StepKind::Sum(ref sum) => sum.terms.len() as u32 - 1,
            StepKind::Constant(bits) => u32::from(bits != 0 && ty.is_vector()),
            StepKind::Series { .. } => self.registers(ty),
            StepKind::ExitIf => 1,
            StepKind::Splat => u32::from(!ty.is_float()) + self.model.of_shuffle(ShuffleKind::Broadcast, self.part(ty)),
            StepKind::Build => self.of_build(ty, inputs)?,
            StepKind::Extract(lane) => {
                let part = self.part(plan.held_type(inputs[0]));
                let is_in_place = ty.is_float() && lane.is_multiple_of(part.lanes());
                if is_in_place { 0 } else { self.of_op(Op::ExtractElement, part)? }
            }
            StepKind::Widen(data) if !ty.is_vector() => self.of_op(data.op, ty)?,
            // Without NaNs, every target has one instruction.
            StepKind::Widen(NodeData { op: Op::MinNum | Op::MaxNum, flags, .. }) if flags.contains(Flags::NNAN) => {
                self.registers(ty)
            }
            StepKind::Widen(data) => self.of_operation(data.op, ty, inputs)?,
            StepKind::Blend if !ty.is_vector() => self.of_op(Op::Select, ty)?,
            StepKind::Blend => {
                let has_zeros = inputs[1..].iter().any(|&input| plan.constant_bits(input) == Some(0));
                let op = if has_zeros { Op::And } else { Op::Select };
                self.of_op(op, ty)? + self.of_masks(inputs, ty)?
            }
            StepKind::Shuffle(ref indices) => {
                let source = self.part(plan.held_type(inputs[0]));
                let parts = indices.chunks(self.part(ty).lanes() as usize).map(|part| classify(part, source.lanes()));
                parts.map(|(kind, count)| count * self.model.of_shuffle(kind, source)).sum()
            }
            StepKind::Interleave => self.of_shuffles(ShuffleKind::Interleave(inputs.len() as u32), ty),
            StepKind::Deinterleave { .. } => {
                self.of_shuffles(ShuffleKind::Deinterleave(plan.ty(inputs[0]).lanes() / ty.lanes()), ty)
            }
            StepKind::Reduce(op, flags) => {
                let vector = inputs[inputs.len() - 1];
                let is_ordered = inputs.len() > 1 && !flags.contains(Flags::REASSOC);
                self.of_reduction(op, vector, is_ordered)
            }
            StepKind::Access(op, _) => self.of_access(op, step)?,
        })
    }

    fn of_build(&self, ty: Type, scalars: &[StepId]) -> Option<u32> {
        let plan = self.plan;
        let inserted = scalars.iter().filter(|&&scalar| plan.constant_bits(scalar).is_none()).count() as u32;
        let constants = if inserted < ty.lanes() { self.registers(ty) } else { 0 };
        // The first float of a register is in place.
        let in_place = if ty.is_float() && constants == 0 { self.registers(ty) } else { 0 };
        Some(constants + (inserted - in_place) * self.of_op(Op::InsertElement, self.part(ty))?)
    }

    /// Lanes double or halve in each step.
    fn of_resize(&self, extension: Op, from: Type, to: Type) -> Option<u32> {
        let narrow = from.bits().min(to.bits());
        let wide = from.bits().max(to.bits());
        let op = if from.bits() < to.bits() { extension } else { Op::Trunc };
        (narrow.ilog2() + 1..=wide.ilog2()).map(|log2| self.of_op(op, to.with_element(Type::int(1 << log2)))).sum()
    }

    /// Gives those of `inputs` that are masks the width of `ty`.
    fn of_masks(&self, inputs: &[StepId], ty: Type) -> Option<u32> {
        let plan = self.plan;
        let is_mask = |&&input: &&StepId| plan.ty(input) == ty.with_element(Type::I1) && !plan.is_uniform(input);
        inputs.iter().filter(is_mask).map(|&mask| self.of_resize(Op::SExt, plan.held_type(mask), ty)).sum()
    }

    fn of_operation(&self, op: Op, ty: Type, inputs: &[StepId]) -> Option<u32> {
        use Op::*;
        let plan = self.plan;
        let from = plan.held_type(inputs[0]);
        let takes_mask = plan.ty(inputs[0]).bits() == 1;
        let as_integers = |ty: Type| ty.with_element(Type::int(ty.bits()));
        match op {
            And | Or | Xor if takes_mask => Some(self.registers(ty) + self.of_masks(inputs, ty)?),
            ZExt | SExt if takes_mask => Some(u32::from(op == ZExt) * self.registers(ty) + self.of_masks(inputs, ty)?),
            Freeze | PtrToInt | IntToPtr => Some(0),
            Bitcast if !takes_mask => Some(0),
            _ if takes_mask => None,
            Trunc if ty == from => Some(self.of_op(And, ty)? + self.of_op(ICmp, ty)?),
            Trunc | ZExt | SExt => self.of_resize(op, from, ty),
            ICmp | FCmp | FpTrunc => self.of_op(op, from),
            SiToFp | UiToFp => {
                let converted = if from.bits() < ty.bits() { from.with_element(Type::I32) } else { from };
                let op = if from.bits() < converted.bits() { SiToFp } else { op };
                let each = self.of_op(op, self.part(converted))?;
                Some(self.of_resize(SExt, from, converted)? + each * self.registers(from).max(self.registers(ty)))
            }
            FpToSi | FpToUi | FpToSiSat | FpToUiSat => {
                let converted = if ty.bits() < 32 { ty.with_element(Type::I32) } else { ty };
                let op = if ty.bits() < converted.bits() && op == FpToUi { FpToSi } else { op };
                let each = self.of_op(op, self.part(converted))?;
                Some(self.of_resize(SExt, converted, ty)? + each * self.registers(from).max(self.registers(ty)))
            }
            Shl | LShr | AShr if !plan.is_uniform(inputs[1]) => self.model.of_varying_shift(op, ty),
            Fshl | Fshr => {
                plan.constant_bits(inputs[2])?;
                Some(self.of_op(Shl, ty)? + self.of_op(LShr, ty)? + self.of_op(Or, ty)?)
            }
            Mul if plan.constant_bits(inputs[1]).is_some_and(u64::is_power_of_two) => self.of_op(Shl, ty),
            Mul if ty.bits() == 64 && inputs.iter().all(|&input| self.extends_halves(input)) => {
                self.of_op(Mul, ty).map(|_| 2 * self.registers(ty))
            }
            SCmp | UCmp => {
                Some(2 * self.of_op(ICmp, from)? + self.of_op(Sub, ty)? + 2 * self.of_resize(SExt, from, ty)?)
            }
            UDiv | SDiv | URem | SRem => self.of_division(op, ty, plan.constant_bits(inputs[1])?),
            PtrAdd => Some(2 * self.of_op(Add, as_integers(ty))?),
            _ if op.has(Props::LIBM) || inputs.iter().any(|&input| plan.ty(input) != from) => None,
            _ => self.of_op(op, ty),
        }
    }

    /// Whether a step extends lanes of at most 32 bits with zeros. Two such have a product of one instruction.
    fn extends_halves(&self, id: StepId) -> bool {
        let step = &self.plan[id];
        matches!(step.kind, StepKind::Widen(data) if data.op == Op::ZExt) && self.plan.ty(step.inputs[0]).bits() <= 32
    }

    /// By a constant, which becomes shifts and multiplications.
    fn of_division(&self, op: Op, ty: Type, divisor: u64) -> Option<u32> {
        let shifts = 2 * (self.of_op(Op::AShr, ty)? + self.of_op(Op::Add, ty)?);
        if divisor.is_power_of_two() {
            return Some(shifts);
        }
        let high = if matches!(op, Op::SDiv | Op::SRem) { Op::SMulHigh } else { Op::UMulHigh };
        let product = if matches!(op, Op::URem | Op::SRem) { self.of_op(Op::Mul, ty)? } else { 0 };
        Some(shifts + self.of_op(high, ty)? + product)
    }

    fn of_reduction(&self, op: Op, vector: StepId, is_ordered: bool) -> u32 {
        let ty = self.plan.held_type(vector);
        let part = self.part(ty);
        if self.plan.ty(vector).bits() == 1 {
            return self.registers(ty) + 1;
        }
        let combiner = op.reduction_step().expect("a reduction");
        match self.of_op(combiner, part) {
            Some(each) if !is_ordered => {
                each * (self.registers(ty) - 1) + (each + 1) * part.lanes().ilog2() + u32::from(ty.is_int())
            }
            _ => 2 * ty.lanes() - self.registers(ty),
        }
    }

    fn of_access(&self, op: Op, step: &Step) -> Option<u32> {
        let ty = if step.ty == Type::VOID { self.plan.ty(step.inputs[1]) } else { step.ty };
        if matches!(op, Op::Load | Op::Store) {
            return self.of_op(op, ty);
        }
        if let Some(cost) = self.of_op(op, ty) {
            return Some(cost + self.of_masks(&step.inputs, ty)?);
        }
        let transfer = if step.ty == Type::VOID { Op::ExtractElement } else { Op::InsertElement };
        let address = if matches!(op, Op::Gather | Op::Scatter) { 2 } else { 0 };
        Some(ty.lanes() * (LANE_BRANCH_COST + address + 1 + self.of_op(transfer, self.part(ty))?))
    }
}
