//! How many lanes a loop gets, if any, and whether a second vector loop does what the first leaves.
//!
//! A plan is made and costed for each length, from one register up, for as long as that gains. Vectors of several
//! registers unroll the loop, and give a reduction that many accumulators.

use graver_ir::{CostKind, Function, LoopFlags, Op, Type, Value};
use smallvec::SmallVec;

use super::obstacle::Obstacle;
use super::planner::{self, LoopPlan};
use super::recurrences::Kind;
use super::{Candidate, MIN_TRIPS};
use crate::analysis::cost::{CostModel, ISSUE_WIDTH};
use crate::vector_plan::StepKind;

/// Stepping the index, and testing it.
const LOOP_COST: u32 = 2;
/// Testing whether to enter a vector loop, and whether anything is left after it.
const ENTRY_COST: u32 = 2;
/// What a branch on data is expected to lose to mispredictions, unless its weights say that it is predictable.
const MISPREDICTION_COST: f32 = 2.0;
const PREDICTABLE_SHARE: f32 = 0.98;
/// The vector form must save a fifth, as the estimates are rough.
const MAX_COST_SHARE: f32 = 0.8;
/// Vectors of twice the length must save this much again, to be worth their code.
const MAX_DOUBLED_SHARE: f32 = 0.96;
/// A mean hides the long runs, so this is less than vectors need.
const MIN_MEASURED_TRIPS: f32 = 3.0;
const MAX_REGISTERS: u32 = 4;
const MAX_LANES: u32 = 128;
const MAX_EPILOGUE_LANES: u32 = 8;
/// A loop that may be left early must have room for this many vectors.
const MIN_SPECULATED_VECTORS: u64 = 4;

pub(super) struct VectorLoop {
    pub plan: LoopPlan,
    /// With fewer iterations, the way in and out costs more than the vectors save.
    pub min_trips: u32,
}

/// The main loop, and perhaps its epilogue.
pub(super) type Choice = SmallVec<[VectorLoop; 2]>;

struct Costed {
    plan: LoopPlan,
    body: f32,
    /// Of the way in and out.
    overhead: f32,
}

struct Chooser<'a> {
    f: &'a Function,
    model: CostModel<'a>,
    candidate: &'a Candidate<'a>,
    /// Of an iteration of the scalar loop.
    scalar: f32,
    known_count: Option<u64>,
}

/// `mean_trips` is what a profile says.
pub(super) fn choose(
    f: &Function,
    model: CostModel,
    candidate: &Candidate,
    mean_trips: Option<f32>,
) -> Result<Choice, Obstacle> {
    let hints = candidate.hints;
    let is_forced = hints.forces_vectors();
    if !is_forced && mean_trips.is_some_and(|trips| trips < MIN_MEASURED_TRIPS) {
        return Err(Obstacle::FewIterations);
    }
    let throughput = scalar_throughput(f, model, candidate);
    let scalar = throughput.max((ISSUE_WIDTH * scalar_latency(f, model, candidate, |_| true)) as f32);
    let in_order = (ISSUE_WIDTH * scalar_latency(f, model, candidate, |kind| kind == Kind::Ordered)) as f32;
    if in_order > MAX_COST_SHARE * scalar && !is_forced {
        return Err(Obstacle::FloatOrder);
    }
    let chooser = Chooser { f, model, candidate, scalar, known_count: candidate.exits.known_count() };
    let main = chooser.main_loop()?;
    let checks = (candidate.exits.counting_cost() + candidate.check_cost()) as f32;
    let min_trips = chooser.min_trips(&main, checks);
    if !is_forced {
        if chooser.per_iteration(&main) > MAX_COST_SHARE * scalar {
            return Err(if in_order > 0.0 { Obstacle::FloatOrder } else { Obstacle::Unprofitable });
        }
        if chooser.known_count.is_some_and(|count| count < min_trips.into()) {
            return Err(Obstacle::FewIterations);
        }
    }
    let epilogue = chooser.epilogue(&main);
    let mut choice = Choice::new();
    choice.push(VectorLoop { min_trips: if is_forced { main.plan.lanes } else { min_trips }, plan: main.plan });
    choice.extend(epilogue.map(|it| VectorLoop { min_trips: chooser.min_trips(&it, 0.0), plan: it.plan }));
    Ok(choice)
}

impl Chooser<'_> {
    fn costed(&self, lanes: u32) -> Result<Costed, Obstacle> {
        let plan = planner::plan(self.f, self.model, self.candidate, lanes)?;
        let pricer = plan.plan.pricer(self.model);
        let cost = pricer.cost().map_err(|step| match plan.plan[step].kind {
            StepKind::Widen(data) => Obstacle::Operation(data.op),
            _ => Obstacle::Type,
        })?;
        let throughput = LOOP_COST + cost.body + pricer.spill_cost() + plan.stall_cost;
        let body = throughput.max(ISSUE_WIDTH * pricer.recurrence_latency());
        Ok(Costed { body: body as f32, overhead: (ENTRY_COST + cost.entry + cost.exit) as f32, plan })
    }

    /// The cost for each scalar iteration. If the count is known, that of the iterations left over is included.
    fn per_iteration(&self, costed: &Costed) -> f32 {
        let lanes = u64::from(costed.plan.lanes);
        let Some(count) = self.known_count else { return costed.body / lanes as f32 };
        let vectors = count.saturating_sub(costed.plan.leaves_iteration.into()) / lanes;
        let left = count - vectors * lanes;
        // An epilogue does most of a long remainder.
        let remainder = left.min(left / 4 + 3) as f32 * self.scalar;
        (vectors as f32 * costed.body + remainder + costed.overhead) / count as f32
    }

    fn min_trips(&self, costed: &Costed, checks: f32) -> u32 {
        let lanes = costed.plan.lanes;
        let saving = (lanes as f32 * self.scalar - costed.body).max(1.0);
        lanes * ((costed.overhead + checks) / saving).ceil() as u32
    }

    fn main_loop(&self) -> Result<Costed, Obstacle> {
        let Candidate { accesses, recurrences, exits, hints, .. } = self.candidate;
        let carried = recurrences.list.iter().filter(|it| it.kind != Kind::Induction).map(|it| self.f.ty(it.phi));
        let types = accesses.list.iter().map(|access| access.ty).chain(carried).filter(|&ty| ty != Type::I1);
        let widest = types.clone().map(Type::bits).max().ok_or(Obstacle::Unprofitable)?;
        let narrowest = types.map(Type::bits).min().unwrap_or(widest);
        let per_register = |bits: u32| (self.model.vector_bits() / bits).max(2);
        let mut first = per_register(widest);
        let mut last = (MAX_REGISTERS * first).max(per_register(narrowest));
        let interleave_count =
            if hints.has(LoopFlags::NO_UNROLL) { hints.interleave_count.max(1) } else { hints.interleave_count };
        if hints.vector_lanes > 1 || interleave_count > 0 {
            let lanes = if hints.vector_lanes > 1 { hints.vector_lanes.into() } else { first };
            first = (lanes * u32::from(interleave_count.max(1))).min(MAX_LANES).next_power_of_two();
            last = if interleave_count > 0 { first } else { last.max(first) };
        }
        let vectors = if exits.early.is_empty() { 1 } else { MIN_SPECULATED_VECTORS };
        let most = self.known_count.map_or(u64::MAX, |count| count / vectors).min(MAX_LANES.into()) as u32;
        if most < 2 || self.known_count.is_some_and(|count| count < MIN_TRIPS) {
            return Err(Obstacle::FewIterations);
        }
        let mut lanes = first.min(1 << most.ilog2());
        let mut best = loop {
            match self.costed(lanes) {
                Err(Obstacle::Dependence) if lanes > 2 => lanes /= 2,
                outcome => break outcome?,
            }
        };
        // Addresses for more lanes would only crowd the scalar registers.
        let is_limited = lanes < first || best.plan.is_irregular;
        while !is_limited && 2 * lanes <= last.min(most) && self.per_iteration(&best) < 2.0 * self.scalar {
            lanes *= 2;
            match self.costed(lanes) {
                Ok(longer) if self.per_iteration(&longer) < MAX_DOUBLED_SHARE * self.per_iteration(&best) => {
                    best = longer
                }
                Ok(_) if lanes < per_register(narrowest) => {}
                _ => break,
            }
        }
        Ok(best)
    }

    fn epilogue(&self, main: &Costed) -> Option<Costed> {
        let main_lanes = main.plan.lanes;
        if main_lanes < 16 || !self.candidate.exits.early.is_empty() || self.f.optimizes_for_size() {
            return None;
        }
        let is_exact = self.candidate.exits.counted.is_some() && !main.plan.leaves_iteration;
        let known_left = self.known_count.filter(|_| is_exact).map(|count| (count % u64::from(main_lanes)) as u32);
        // Near the square root, the two loops that follow the main one take as long as each other.
        let lanes = MAX_EPILOGUE_LANES.min(1 << main_lanes.ilog2().div_ceil(2));
        let left = known_left.unwrap_or(main_lanes / 2);
        let epilogue = self.costed(lanes).ok().filter(|_| left >= lanes)?;
        if epilogue.plan.assumptions != main.plan.assumptions || epilogue.plan.numbers != main.plan.numbers {
            return None;
        }
        let saving = (left / lanes) as f32 * (lanes as f32 * self.scalar - epilogue.body);
        (saving > 1.5 * epilogue.overhead).then_some(epilogue)
    }
}

/// The time that an iteration of the scalar loop takes if nothing waits for the previous one.
fn scalar_throughput(f: &Function, model: CostModel, candidate: &Candidate) -> f32 {
    let body = &candidate.body;
    let blocks = body.shape.own_blocks();
    let mut shares: SmallVec<[f32; 4]> = SmallVec::from_elem(0.0, blocks.len());
    shares[0] = 1.0;
    let mut cost = LOOP_COST as f32 + candidate.exits.test_count() as f32 - 1.0;
    for (number, &block) in blocks.iter().enumerate() {
        let is_work = |&node: &Value| {
            let is_counting = body.position(node).is_some_and(|position| candidate.add_recs[position].is_some());
            let only_branches = f.users(node).all(|user| f.op(user) == Op::Branch) && f.op(node) == Op::ICmp;
            !is_counting && !only_branches && !f.op(node).is_terminator() && f.op(node) != Op::PtrAdd
        };
        let work: u32 = f.nodes(block).filter(is_work).map(|node| model.of_node(f, node, CostKind::Throughput)).sum();
        cost += shares[number] * work as f32;
        let succs = f.succs(block).iter().filter(|succ| body.shape.contains(succ.block) && block != body.shape.latch);
        let total: f32 = succs.clone().map(|succ| succ.weight.max(1) as f32).sum();
        let mut likeliest = 0f32;
        for succ in succs {
            let probability = succ.weight.max(1) as f32 / total;
            shares[body.number(succ.block)] += shares[number] * probability;
            likeliest = likeliest.max(probability);
        }
        if body.forks(number) {
            let is_invariant = body.position(f.operand(f.terminator(block), 0)).is_none();
            let is_predictable = is_invariant || likeliest > PREDICTABLE_SHARE;
            cost += shares[number] * (1.0 + if is_predictable { 0.0 } else { MISPREDICTION_COST });
        }
    }
    cost
}

/// The cycles of the longest chain by which one of some recurrences depends on itself.
fn scalar_latency(f: &Function, model: CostModel, candidate: &Candidate, is_wanted: impl Fn(Kind) -> bool) -> u32 {
    let Candidate { body, recurrences, .. } = candidate;
    let mut longest = 0;
    let accumulates =
        |kind: Kind| matches!(kind, Kind::Reduction(_) | Kind::Ordered | Kind::Extremum(_) | Kind::Stepping);
    for (number, recurrence) in
        recurrences.list.iter().enumerate().filter(|(_, it)| accumulates(it.kind) && is_wanted(it.kind))
    {
        let mut ready = vec![0; body.nodes.len()];
        let time_of = |ready: &[u32], value: Value| body.position(value).map_or(0, |position| ready[position]);
        for (position, &node) in body.nodes.iter().enumerate() {
            if node != recurrence.phi && recurrences.depends_on(body, node, number) {
                let start = f.operands(node).iter().map(|&operand| time_of(&ready, operand)).max().unwrap_or(0);
                ready[position] = start + model.of_node(f, node, CostKind::Latency);
            }
        }
        longest = longest.max(time_of(&ready, recurrence.next));
    }
    longest
}
