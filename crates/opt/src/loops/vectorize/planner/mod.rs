//! Makes the plan of a vector loop with a given number of lanes.
//!
//! Steps are made on demand, each after what it needs: its operands, its mask, and the accesses that it depends on. So
//! statements change places where that helps. If something turns out to need itself, the vectors are too long.

mod indices;
mod masks;
mod memory;
mod recurrences;

use graver_ir::{Function, NodeData, Op, Props, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::obstacle::Obstacle;
use super::widths::is_resize;
use super::{Candidate, is_element_type};
use crate::analysis::cost::CostModel;
use crate::analysis::scalar_evolution::{AddRec, Assumptions, Linear};
use crate::lanes::is_lanewise;
use crate::vector_plan::{Plan, Region, StepId};

type Planned<T = StepId> = Result<T, Obstacle>;

/// A vector loop, and what it hands on.
pub(super) struct LoopPlan {
    pub plan: Plan,
    pub lanes: u32,
    /// For each phi of the header, its value in the first iteration that is left.
    pub resumed: SmallVec<[(Value, StepId); 4]>,
    /// For each value that is used after a counted loop, what it was last.
    pub escaping: SmallVec<[(Value, StepId); 2]>,
    /// It reads up to what the next iteration reads, so there must be one.
    pub leaves_iteration: bool,
    /// That the indices which it holds in 32 bits fit them.
    pub assumptions: Assumptions,
    /// These phis of the header must not start as NaN.
    pub numbers: SmallVec<[Value; 1]>,
    /// It computes an address for each lane.
    pub is_irregular: bool,
    /// What an iteration loses to loads that wait for stores which they overlap in part.
    pub stall_cost: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Waiting,
    Begun,
    Done,
}

struct Planner<'a> {
    f: &'a Function,
    model: CostModel<'a>,
    candidate: &'a Candidate<'a>,
    out: LoopPlan,
    /// The first iteration is in the last lane, which saves a loop that walks downwards from reversing its vectors.
    is_descending: bool,
    /// The early exits are not yet passed, so some lanes may be of iterations that never run.
    is_speculating: bool,
    /// How many iterations are done on entry, at the top of the body, and on exit.
    first: StepId,
    index: StepId,
    done: StepId,
    /// For each node of the body, its vector in the lanes that it is computed in.
    vectors: Vec<Option<StepId>>,
    nodes: Vec<Progress>,
    groups: Vec<Progress>,
    /// See [`Planner::reach`].
    masks: FxHashMap<(usize, usize), StepId>,
    /// For each recurrence, its phi in the vector loop, and then its value after that loop.
    carried: SmallVec<[Option<StepId>; 4]>,
    results: SmallVec<[Option<StepId>; 4]>,
    /// The phis that hold what a group stored an iteration earlier.
    forwarded: SmallVec<[(StepId, usize); 1]>,
    /// The phis that an operation with this second operand moves on. That comes last, so that they keep their registers.
    increments: SmallVec<[(StepId, NodeData, StepId); 2]>,
}

pub(super) fn plan(f: &Function, model: CostModel, candidate: &Candidate, lanes: u32) -> Planned<LoopPlan> {
    let mut plan = Plan::new(f.terminator(candidate.body.shape.latch));
    let [first, index, done] = [Region::Entry, Region::Body, Region::Exit].map(|region| plan.iterations(region));
    let direction: i64 = candidate.accesses.list.iter().filter_map(|access| access.step()).map(i64::signum).sum();
    let recurrence_count = candidate.recurrences.list.len();
    let mut planner = Planner {
        f,
        model,
        candidate,
        out: LoopPlan {
            plan,
            lanes,
            resumed: SmallVec::new(),
            escaping: SmallVec::new(),
            leaves_iteration: false,
            assumptions: Assumptions::new(),
            numbers: SmallVec::new(),
            is_irregular: false,
            stall_cost: 0,
        },
        is_descending: direction < 0,
        is_speculating: true,
        first,
        index,
        done,
        vectors: vec![None; candidate.body.nodes.len()],
        nodes: vec![Progress::Waiting; candidate.body.nodes.len()],
        groups: vec![Progress::Waiting; candidate.accesses.groups.len()],
        masks: FxHashMap::default(),
        carried: SmallVec::from_elem(None, recurrence_count),
        results: SmallVec::from_elem(None, recurrence_count),
        forwarded: SmallVec::new(),
        increments: SmallVec::new(),
    };
    planner.plan_early_exits()?;
    planner.is_speculating = false;
    planner.plan_stores()?;
    planner.plan_results()?;
    planner.close_forwarded()?;
    for (carried, operation, stride) in planner.increments {
        let next = planner.out.plan.widen(operation, &[carried, stride]);
        planner.out.plan.close(carried, next);
    }
    Ok(planner.out)
}

impl<'a> Planner<'a> {
    fn plan(&mut self) -> &mut Plan {
        &mut self.out.plan
    }

    /// The lane of one of a vector's iterations, which are counted from zero.
    fn lane_of(&self, iteration: u32) -> u32 {
        if self.is_descending { self.out.lanes - 1 - iteration } else { iteration }
    }

    fn add_rec(&self, value: Value) -> Option<&'a AddRec> {
        self.candidate.add_recs[self.candidate.body.position(value)?].as_ref()
    }

    fn plan_results(&mut self) -> Planned<()> {
        let f = self.f;
        let Candidate { body, exits, recurrences, .. } = self.candidate;
        for (number, recurrence) in recurrences.list.iter().enumerate().filter(|(_, it)| f.op(it.phi) == Op::Phi) {
            let result = self.result(number)?;
            self.plan().keep(result);
            self.out.resumed.push((recurrence.phi, result));
        }
        for &node in body.nodes.iter().filter(|&&node| exits.counted.is_some() && body.shape.is_used_outside(f, node)) {
            let last = self.last_value(node)?;
            self.plan().keep(last);
            self.out.escaping.push((node, last));
        }
        // A place in memory may have been read although its last value is known in another way.
        for number in 0..recurrences.list.len() {
            if self.carried[number].is_some() {
                self.result(number)?;
            }
        }
        Ok(())
    }

    /// What a value was in the last iteration that the vector loop did.
    fn last_value(&mut self, value: Value) -> Planned {
        let f = self.f;
        let Some(position) = self.candidate.body.position(value) else { return Ok(self.out.plan.input(f, value)) };
        if let Some(number) = self.candidate.recurrences.list.iter().position(|recurrence| recurrence.next == value) {
            return self.result(number);
        }
        if let Some(add_rec) = &self.candidate.add_recs[position] {
            return Ok(self.evaluate(add_rec, f.ty(value), self.done, -1));
        }
        let vector = self.vector(value)?;
        let held = self.plan().last(vector);
        let lane = self.lane_of(self.out.lanes - 1);
        Ok(self.plan().extract(held, lane))
    }

    /// The scalar value of a recurrence in iteration `iteration + ahead`.
    fn evaluate(&mut self, add_rec: &AddRec, ty: Type, iteration: StepId, ahead: i64) -> StepId {
        let plan = self.plan();
        let offset = add_rec.start.constant.wrapping_add(add_rec.step.wrapping_mul(ahead));
        let base = plan.sum(Linear { constant: 0, ..add_rec.start.clone() }, ty);
        if ty.is_ptr() {
            return plan.address(base, Some((iteration, add_rec.step)), offset);
        }
        let iteration = plan.resize(Op::ZExt, iteration, ty);
        let [step, offset] = [add_rec.step, offset].map(|number| plan.constant(ty, number as u64));
        let travelled = plan.binary(Op::Mul, iteration, step);
        let moved = plan.binary(Op::Add, base, travelled);
        plan.binary(Op::Add, moved, offset)
    }

    fn vector(&mut self, value: Value) -> Planned {
        self.vector_in(value, self.f.ty(value))
    }

    /// The vector of a value, in lanes of type `lane`.
    fn vector_in(&mut self, value: Value, lane: Type) -> Planned {
        let f = self.f;
        if !is_element_type(lane) && lane != Type::I1 {
            return Err(Obstacle::Type);
        }
        let Some(position) = self.candidate.body.position(value) else {
            return Ok(self.invariant(value, Op::SExt, lane));
        };
        if self.vectors[position].is_none() {
            if std::mem::replace(&mut self.nodes[position], Progress::Begun) == Progress::Begun {
                return Err(Obstacle::Dependence);
            }
            let user = std::mem::replace(&mut self.out.plan.origin, value);
            self.vectors[position] = Some(self.widen(value, position)?);
            self.out.plan.origin = user;
        }
        let own = self.vectors[position].expect("it was widened");
        let extension = self.candidate.widths.extension(position);
        Ok(if f.ty(value).is_int() { self.plan().resize(extension, own, lane) } else { own })
    }

    fn invariant(&mut self, value: Value, extension: Op, lane: Type) -> StepId {
        let LoopPlan { plan, lanes, .. } = &mut self.out;
        let scalar = plan.input(self.f, value);
        let scalar = plan.resize(extension, scalar, lane);
        plan.splat(scalar, *lanes)
    }

    fn widen(&mut self, node: Value, position: usize) -> Planned {
        let f = self.f;
        let Candidate { body, accesses, recurrences, widths, add_recs, .. } = self.candidate;
        let op = f.op(node);
        if let Some(add_rec) = add_recs[position].as_ref().filter(|_| super::is_own_induction(f, node)) {
            return Ok(self.induction(add_rec, f.ty(node)));
        }
        if let Some(number) = recurrences.number_of(node) {
            if let Some(reloaded) = self.reload(node) {
                return Ok(reloaded);
            }
            return self.recurrence(number);
        }
        if let Some(narrow) = self.on_narrow_index(node) {
            return Ok(narrow);
        }
        let lane = widths.lane(f, position);
        match op {
            Op::Load => {
                self.run_group(accesses.of_node(node).group)?;
                Ok(self.vectors[position].expect("its group has run"))
            }
            Op::Phi | Op::Select => self.choose(node, |planner, choice| planner.vector_in(choice, lane)),
            // Only here may an invariant get wider lanes than its type, and the node says how to fill them.
            _ if is_resize(f, node) && body.position(f.operand(node, 0)).is_none() => {
                Ok(self.invariant(f.operand(node, 0), op, lane))
            }
            Op::MinNum | Op::MaxNum if self.skips_nans(node) => self.gather_extremum(node),
            _ if op.has(Props::LIBM) || !f.is_speculatable(node) || !is_lanewise(f, node) => {
                Err(Obstacle::Operation(op))
            }
            _ => {
                let mut operands: SmallVec<[StepId; 3]> = SmallVec::new();
                for &operand in f.operands(node) {
                    operands.push(self.vector_in(operand, widths.operand_lane(f, position, operand))?);
                }
                Ok(widths.operation(f, body, position).map_or(operands[0], |data| self.plan().widen(data, &operands)))
            }
        }
    }

    /// A value in one of a vector's iterations. What makes an address is computed as a scalar where that is cheap.
    fn scalar(&mut self, value: Value, iteration: u32) -> Planned {
        let f = self.f;
        let Candidate { body, accesses, add_recs, .. } = self.candidate;
        let Some(position) = body.position(value) else { return Ok(self.out.plan.input(f, value)) };
        if let Some(add_rec) = &add_recs[position] {
            return Ok(self.evaluate(add_rec, f.ty(value), self.index, iteration.into()));
        }
        match f.op(value) {
            _ if self.is_cheap_as_scalar(value) => {
                let operands = f.operands(value).iter().map(|&operand| self.scalar(operand, iteration));
                let operands: SmallVec<[StepId; 2]> = operands.collect::<Planned<_>>()?;
                return Ok(self.plan().widen(f.data(value), &operands));
            }
            Op::Load => {
                if let Some(loaded) = self.load_again(accesses.of_node(value), iteration) {
                    return Ok(loaded);
                }
            }
            _ => {}
        }
        let vector = self.vector(value)?;
        let lane = self.lane_of(iteration);
        Ok(self.plan().extract(vector, lane))
    }

    /// Whether a part of an address is better computed for each lane than taken out of a vector.
    fn is_cheap_as_scalar(&self, value: Value) -> bool {
        let f = self.f;
        let is_invariant = |value: Value| self.candidate.body.position(value).is_none();
        let is_at_hand = |value: Value| {
            self.add_rec(value).is_some() || matches!(f.op(value), Op::Load | Op::ZExt | Op::SExt | Op::Mul)
        };
        match (f.op(value), f.operands(value)) {
            (Op::PtrAdd | Op::ZExt | Op::SExt, _) => true,
            (Op::Add | Op::Mul | Op::Shl, &[left, right]) => {
                is_invariant(right) && is_at_hand(left) || is_invariant(left) && is_at_hand(right)
            }
            (Op::LShr | Op::AShr | Op::And, &[left, right]) => f.is_constant(right) && self.add_rec(left).is_some(),
            _ => false,
        }
    }
}
