//! The steps for what a loop carries: its phis in the vector loop, and the scalar values that they come to.

use graver_ir::{Flags, FloatPred, IntPred, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::super::Candidate;
use super::super::obstacle::Obstacle;
use super::super::recurrences::{Extremum, Kind, Recurrence};
use super::{LoopPlan, Planned, Planner};
use crate::analysis::scalar_evolution::{AddRec, Linear};
use crate::analysis::terms::identity;
use crate::vector_plan::{StepId, StepKind};

impl Planner<'_> {
    /// The scalar that a recurrence starts from.
    fn start(&mut self, number: usize) -> StepId {
        let phi = self.candidate.recurrences.list[number].phi;
        match self.f.op(phi) {
            Op::Load => self.load_once(self.candidate.accesses.of_node(phi)),
            _ => self.out.plan.start_of(phi, self.f.ty(phi)),
        }
    }

    /// The vector that stands for a recurrence in the body.
    pub(super) fn recurrence(&mut self, number: usize) -> Planned {
        let Recurrence { phi, next, kind } = self.candidate.recurrences.list[number];
        let lanes = self.out.lanes;
        let ty = self.f.ty(phi);
        let start = self.start(number);
        let neutral = if let Kind::Reduction(op) = kind { identity(op, ty) } else { None };
        let first = match neutral {
            Some(bits) => self.plan().constant(ty.vector(lanes), bits),
            None if kind == Kind::Stepping => self.first_steps(phi, next, start)?,
            // The others don't mind meeting a value again.
            _ => self.plan().splat(start, lanes),
        };
        let carried = self.plan().carried(first);
        self.carried[number] = Some(carried);
        if kind != Kind::Previous {
            return Ok(carried);
        }
        let current = self.vector(next).map_err(|obstacle| match obstacle {
            Obstacle::Dependence => Obstacle::Recurrence,
            other => other,
        })?;
        self.plan().close(carried, current);
        Ok(self.delay(carried, current, 1))
    }

    /// A recurrence's step times each of `counts`, which are integers as wide as it is.
    fn steps(&mut self, phi: Value, next: Value, counts: StepId) -> Planned {
        let f = self.f;
        let ty = f.ty(phi);
        let step = self.vector(f.operand(next, usize::from(f.operand(next, 0) == phi)))?;
        if ty.is_int() {
            return Ok(self.plan().binary(Op::Mul, counts, step));
        }
        let counts = self.plan().widen(NodeData::new(Op::SiToFp, ty), &[counts]);
        Ok(self.plan().binary(Op::FMul, counts, step))
    }

    /// The integers that count the steps of a recurrence of this type.
    fn count_type(&self, ty: Type) -> Type {
        if ty.is_int() { ty } else { Type::I32 }.vector(self.out.lanes)
    }

    fn first_steps(&mut self, phi: Value, next: Value, start: StepId) -> Planned {
        let (op, lanes) = (self.f.op(next), self.out.lanes);
        let ty = self.count_type(self.f.ty(phi));
        let lane_step = if self.is_descending { -1 } else { 1 };
        let first_count = self.lane_of(0).into();
        let counts = self.plan().series(ty, first_count, lane_step);
        let offsets = self.steps(phi, next, counts)?;
        let starts = self.plan().splat(start, lanes);
        Ok(self.plan().binary(op, starts, offsets))
    }

    /// Completes a recurrence, and gives its value for the first iteration that the vector loop leaves.
    pub(super) fn result(&mut self, number: usize) -> Planned {
        if let Some(result) = self.results[number] {
            return Ok(result);
        }
        let f = self.f;
        let Recurrence { phi, next, kind } = self.candidate.recurrences.list[number];
        let user = std::mem::replace(&mut self.out.plan.origin, phi);
        let result = match kind {
            Kind::Induction => {
                let add_rec = self.add_rec(phi).expect("an induction variable");
                self.evaluate(add_rec, f.ty(phi), self.done, 0)
            }
            Kind::Stepping => {
                let carried = self.vector(phi)?;
                let ty = self.count_type(f.ty(phi));
                let lanes = self.out.plan.constant(ty, self.out.lanes.into());
                let stride = self.steps(phi, next, lanes)?;
                self.increments.push((carried, NodeData::new(f.op(next), f.ty(phi)), stride));
                let lanes = self.plan().resumed(carried);
                let lane = self.lane_of(0);
                self.plan().extract(lanes, lane)
            }
            Kind::Previous if self.candidate.body.position(next).is_none() && self.candidate.exits.early.is_empty() => {
                self.out.plan.input(f, next)
            }
            Kind::Previous => {
                self.vector(phi)?;
                let lanes = match self.carried[number] {
                    Some(carried) => self.plan().resumed(carried),
                    None => {
                        let current = self.vector(next)?;
                        self.plan().last(current)
                    }
                };
                let lane = self.lane_of(self.out.lanes - 1);
                self.plan().extract(lanes, lane)
            }
            Kind::Reduction(op) => self.reduce(number, op)?,
            Kind::Ordered => self.accumulate_in_order(number)?,
            Kind::LastTaken => self.last_taken(number)?,
            Kind::Extremum(extremum) => self.extremum(number, extremum)?,
            Kind::Companion(leader) => {
                self.result(leader)?;
                self.results[number].expect("it was found with its extremum")
            }
        };
        self.out.plan.origin = user;
        self.results[number] = Some(result);
        Ok(result)
    }

    /// Carries a recurrence in each lane as the scalar loop does, and gives the lanes after the loop.
    fn partial_results(&mut self, number: usize) -> Planned {
        let Recurrence { phi, next, .. } = self.candidate.recurrences.list[number];
        let carried = self.vector(phi)?;
        let next = self.vector(next)?;
        self.plan().close(carried, next);
        Ok(self.plan().resumed(carried))
    }

    fn reduce(&mut self, number: usize, op: Op) -> Planned {
        let lanes = self.partial_results(number)?;
        let reduction = op.reduction().expect("the operation of a reduction");
        if identity(op, self.out.plan.ty(lanes).element()).is_none() {
            let flags = if matches!(op, Op::MinNum | Op::MaxNum) { Flags::NNAN } else { Flags::NONE };
            // A conditional step may never run, and then promises nothing of the start.
            let Recurrence { phi, next, .. } = self.candidate.recurrences.list[number];
            if !self.f.flags(next).contains(flags) {
                self.require_number_at_start(phi)?;
            }
            return Ok(self.plan().reduce(reduction, flags, &[lanes]));
        }
        let start = self.start(number);
        if matches!(op, Op::FAdd | Op::FMul) {
            return Ok(self.plan().reduce(reduction, Flags::REASSOC, &[start, lanes]));
        }
        let combined = self.plan().reduce(reduction, Flags::NONE, &[lanes]);
        Ok(self.plan().binary(op, combined, start))
    }

    fn require_number_at_start(&mut self, phi: Value) -> Planned<()> {
        // The checks come before the load that gives a place in memory its start.
        if self.f.op(phi) != Op::Phi {
            return Err(Obstacle::Recurrence);
        }
        if !self.out.numbers.contains(&phi) {
            self.out.numbers.push(phi);
        }
        Ok(())
    }

    /// Whether a `minnum` or a `maxnum` is part of a reduction that may meet NaNs.
    pub(super) fn skips_nans(&self, node: Value) -> bool {
        let Candidate { body, recurrences, .. } = self.candidate;
        !self.f.flags(node).contains(Flags::NNAN) && recurrences.reduction_of(body, node).is_some()
    }

    /// A comparison and a blend, which keep a partial result that is a number one.
    pub(super) fn gather_extremum(&mut self, node: Value) -> Planned {
        let f = self.f;
        let Candidate { body, recurrences, .. } = self.candidate;
        let number = recurrences.reduction_of(body, node).expect("part of a reduction");
        self.require_number_at_start(recurrences.list[number].phi)?;
        let [left, right] = f.args(node);
        let (partial, new) = if recurrences.depends_on(body, left, number) { (left, right) } else { (right, left) };
        let [partial, new] = [self.vector(partial)?, self.vector(new)?];
        let pred = if f.op(node) == Op::MinNum { FloatPred::Olt } else { FloatPred::Ogt };
        let wins = self.plan().widen(NodeData::fcmp(pred, f.ty(node)), &[new, partial]);
        Ok(self.plan().blend(wins, new, partial))
    }

    /// The flags that a reduction's operation must not keep once it also runs in the lanes that `choice` leaves alone.
    pub(super) fn flags_lost_by_masking(&self, number: usize, choice: Value) -> Flags {
        let f = self.f;
        let phi = self.candidate.recurrences.list[number].phi;
        let start = if f.op(phi) == Op::Phi { f.const_bits(self.candidate.body.shape.start_of(f, phi)) } else { None };
        // A sum that gathers nothing must stay -0.0.
        let may_be_negative_zero = start.is_none() || start == identity(Op::FAdd, f.ty(phi));
        let minds_sign = may_be_negative_zero && !f.flags(choice).contains(Flags::NSZ);
        Flags::NNAN | Flags::NINF | if minds_sign { Flags::NSZ } else { Flags::NONE }
    }

    /// `mask ? sum + x : sum` as `sum + (mask ? x : 0)`, which keeps the blend off the chain that the loop waits for.
    pub(super) fn mask_contribution(
        &mut self,
        mask: StepId,
        if_on: StepId,
        if_off: StepId,
        lost: Flags,
    ) -> Option<StepId> {
        for (updated, kept) in [(if_on, if_off), (if_off, if_on)] {
            let step = &self.out.plan[updated];
            let (&StepKind::Widen(data), &[left, right]) = (&step.kind, &step.inputs[..]) else { continue };
            let contribution = match data.op {
                _ if left == kept => right,
                Op::Sub | Op::FSub => continue,
                _ if right == kept => left,
                _ => continue,
            };
            let flags = data.flags - lost;
            let bits = match data.op {
                Op::Sub | Op::FSub | Op::Or | Op::UMax => 0,
                Op::FAdd if flags.contains(Flags::NSZ) => 0,
                op => identity(op, data.ty.element())?,
            };
            let plan = self.plan();
            let nothing = plan.constant(data.ty, bits);
            let [on, off] = if updated == if_on { [contribution, nothing] } else { [nothing, contribution] };
            let masked = plan.blend(mask, on, off);
            return Some(plan.widen(data.with_flags(flags), &[kept, masked]));
        }
        None
    }

    /// Runs the recurrence's own operations on scalars, and only what it gathers on vectors.
    fn accumulate_in_order(&mut self, number: usize) -> Planned {
        let f = self.f;
        let (body, recurrences) = (&self.candidate.body, &self.candidate.recurrences);
        let Recurrence { phi, next, .. } = recurrences.list[number];
        let is_link =
            |&&node: &&Value| node != phi && f.ty(node) != Type::VOID && recurrences.depends_on(body, node, number);
        let start = self.start(number);
        let carried = self.plan().carried(start);
        let mut current = carried;
        for iteration in 0..self.out.lanes {
            let mut scalars: SmallVec<[(Value, StepId); 4]> = SmallVec::from_elem((phi, current), 1);
            for &link in body.nodes.iter().filter(is_link) {
                let mut operands: SmallVec<[StepId; 3]> = SmallVec::new();
                for &operand in f.operands(link) {
                    operands.push(match scalars.iter().find(|known| known.0 == operand) {
                        Some(&(_, scalar)) => scalar,
                        None => {
                            let vector = self.vector(operand)?;
                            let lane = self.lane_of(iteration);
                            self.plan().extract(vector, lane)
                        }
                    });
                }
                let scalar = self.plan().widen(f.data(link), &operands);
                scalars.push((link, scalar));
                current = if link == next { scalar } else { current };
            }
        }
        self.plan().close(carried, current);
        Ok(self.plan().resumed(carried))
    }

    /// The lanes in which `value`, a choice on the way to a recurrence's next value, is not the recurrence as it was.
    fn takes(&mut self, number: usize, value: Value, known: &mut SmallVec<[(Value, StepId); 4]>) -> Planned {
        let recurrences = &self.candidate.recurrences;
        let is_kept = value == recurrences.list[number].phi;
        if is_kept || !recurrences.depends_on(&self.candidate.body, value, number) {
            return Ok(self.constant_mask(!is_kept));
        }
        if let Some(&(_, mask)) = known.iter().find(|known| known.0 == value) {
            return Ok(mask);
        }
        let mask = self.choose(value, |planner, choice| planner.takes(number, choice, known))?;
        known.push((value, mask));
        Ok(mask)
    }

    /// The one value that a recurrence ever takes, if there is only one.
    fn sole_taken(&self, number: usize) -> Option<Value> {
        let (body, recurrences) = (&self.candidate.body, &self.candidate.recurrences);
        let Recurrence { phi, next, kind } = recurrences.list[number];
        let is_own = |node: Value| match kind {
            Kind::LastTaken => recurrences.depends_on(body, node, number),
            _ => node == phi || node == next,
        };
        let choices = body.nodes.iter().filter(|&&node| is_own(node)).filter_map(|&node| body.choices(self.f, node));
        let mut taken = choices.flatten().copied().filter(|&choice| !is_own(choice));
        let first = taken.next()?;
        taken.all(|other| other == first).then_some(first)
    }

    fn last_taken(&mut self, number: usize) -> Planned {
        let next = self.candidate.recurrences.list[number].next;
        let takes = self.takes(number, next, &mut SmallVec::new())?;
        // A later choice may hide a poisonous one, which must not spoil the other lanes.
        let takes = self.plan().freeze_mask(takes);
        if let Some(value) = self.sole_taken(number).filter(|&value| self.candidate.body.position(value).is_none()) {
            let start = self.start(number);
            let plan = &mut self.out.plan;
            // A phi of integers keeps the mask as wide as it comes.
            let ty = Type::int(plan.held_type(takes).bits()).vector(self.out.lanes);
            let takes = plan.resize(Op::SExt, takes, ty.element());
            let none = plan.constant(ty, 0);
            let taken = plan.carried(none);
            let next = plan.binary(Op::Or, taken, takes);
            plan.close(taken, next);
            let lanes = plan.resumed(taken);
            let lanes = plan.widen(NodeData::icmp(IntPred::Slt, ty), &[lanes, none]);
            let any = plan.reduce(Op::ReduceOr, Flags::NONE, &[lanes]);
            let value = plan.input(self.f, value);
            return Ok(plan.blend(any, value, start));
        }
        let times = self.times_of(takes)?;
        let latest = self.plan().reduce(Op::ReduceUMax, Flags::NONE, &[times]);
        self.taken_at(number, times, latest)
    }

    /// After the loop, for each lane, one more than the last iteration in which it was on in `mask`; zero if it never was.
    fn times_of(&mut self, mask: StepId) -> Planned {
        let is_wide = self.out.plan.held_type(mask).bits() == 64;
        let ty = if is_wide { Type::I64 } else { Type::I32 };
        let time = AddRec::new(Linear::default().offset(1), 1);
        if !is_wide {
            self.assume_fits(&time, i32::BITS - 1, false);
        }
        // In the loop all lanes get the time of the vector's first iteration, so one register holds that.
        let lanes = self.out.lanes;
        let part = lanes.min(self.model.vector_bits() / ty.bits());
        let first_time = self.evaluate(&time, ty, self.first, 0);
        let lane_step = if self.is_descending { -1 } else { 1 };
        let first_lane = self.lane_of(0).into();
        let plan = &mut self.out.plan;
        let first_times = plan.splat(first_time, part);
        let clock = plan.carried(first_times);
        let tick = plan.constant(ty.vector(part), lanes.into());
        self.increments.push((clock, NodeData::new(Op::Add, ty), tick));
        let now = plan.shuffle(&[clock], (0..lanes).map(|lane| lane % part));
        let never = plan.constant(ty.vector(lanes), 0);
        let times = plan.carried(never);
        let next = plan.blend(mask, now, times);
        plan.close(times, next);

        let times = plan.resumed(times);
        let is_never = plan.widen(NodeData::icmp(IntPred::Eq, ty), &[times, never]);
        let iterations = plan.series(ty.vector(lanes), first_lane, lane_step);
        let exact = plan.binary(Op::Add, times, iterations);
        Ok(plan.blend(is_never, never, exact))
    }

    /// The value that a recurrence took at `time`, which is one of `times`.
    fn taken_at(&mut self, number: usize, times: StepId, time: StepId) -> Planned {
        let ty = self.f.ty(self.candidate.recurrences.list[number].phi);
        let time_ty = self.out.plan.ty(time);
        if let Some(add_rec) = self.sole_taken(number).and_then(|value| self.add_rec(value)) {
            let iteration = self.plan().resize(Op::ZExt, time, Type::I64);
            let taken = self.evaluate(add_rec, ty, iteration, -1);
            let start = self.start(number);
            let plan = self.plan();
            let never = plan.constant(time_ty, 0);
            let is_untouched = plan.widen(NodeData::icmp(IntPred::Eq, time_ty), &[time, never]);
            return Ok(plan.blend(is_untouched, start, taken));
        }
        if ty.is_ptr() {
            return Err(Obstacle::Type);
        }
        let values = self.partial_results(number)?;
        Ok(self.lane_at(values, times, time))
    }

    /// The lane of `values` whose time is `time`. If there are several, they are all the same.
    fn lane_at(&mut self, values: StepId, times: StepId, time: StepId) -> StepId {
        let LoopPlan { plan, lanes, .. } = &mut self.out;
        let ty = plan.ty(values).element();
        let wanted = plan.splat(time, *lanes);
        let is_wanted = plan.widen(NodeData::icmp(IntPred::Eq, plan.ty(time)), &[times, wanted]);
        let bits = plan.reinterpret(values, Type::int(ty.bits()));
        let zeros = plan.constant(plan.ty(bits), 0);
        let only = plan.blend(is_wanted, bits, zeros);
        let found = plan.reduce(Op::ReduceOr, Flags::NONE, &[only]);
        plan.reinterpret(found, ty)
    }

    /// Each lane finds its own extremum. Among the lanes that have the best, the times decide.
    fn extremum(&mut self, number: usize, extremum: Extremum) -> Planned {
        let recurrences = &self.candidate.recurrences;
        let values = self.partial_results(number)?;
        let found = self.condition(extremum.compare, extremum.found_if)?;
        let times = self.times_of(found)?;
        let LoopPlan { plan, lanes, .. } = &mut self.out;
        let ty = plan.ty(values);
        let best = plan.reduce(extremum.op.reduction().expect("a minimum or a maximum"), Flags::NONE, &[values]);
        let bests = plan.splat(best, *lanes);
        // If the first value is NaN, that stays in all lanes.
        let equal = if ty.is_int() { NodeData::icmp(IntPred::Eq, ty) } else { NodeData::fcmp(FloatPred::Ueq, ty) };
        let is_best = plan.widen(equal, &[values, bests]);
        let (reduction, losing) = if extremum.takes_ties { (Op::ReduceUMax, 0) } else { (Op::ReduceUMin, u64::MAX) };
        let losing = plan.constant(plan.ty(times), losing);
        let contenders = plan.blend(is_best, times, losing);
        let time = plan.reduce(reduction, Flags::NONE, &[contenders]);
        for companion in (0..recurrences.list.len()).filter(|&it| recurrences.list[it].kind == Kind::Companion(number))
        {
            self.results[companion] = Some(self.taken_at(companion, times, time)?);
        }
        // Zeros of both signs are equal.
        Ok(if ty.is_int() { best } else { self.lane_at(values, times, time) })
    }
}
