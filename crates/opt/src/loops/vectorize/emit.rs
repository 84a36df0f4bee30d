//! Builds the vector loops of a choice, and the ways into and out of them.

use graver_ir::analysis::LoopShape;
use graver_ir::{Block, Builder, Edge, FloatPred, Function, IntPred, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::Candidate;
use super::choice::{Choice, VectorLoop};
use super::dependences::Hazard;
use super::exits::FrozenTerms;
use super::planner::LoopPlan;
use crate::analysis::scalar_evolution::Assumption;
use crate::loops::main_loop::{IterationSplit, MainLoop};
use crate::vector_plan::{Emitted, Region, StepId, StepKind};

/// The weights of the edges from a check, which is expected to pass.
const FAILURE_WEIGHT: u32 = 1;
const SUCCESS_WEIGHT: u32 = 15;

/// Ends a block, once there is a scalar loop to go to if `failure` holds. Otherwise it goes on to `onward`.
struct Gate {
    block: Block,
    failure: Value,
    onward: Block,
}

pub(super) fn vectorize(f: &mut Function, candidate: &Candidate, choice: &Choice) {
    let mut shape = candidate.body.shape;
    let starts: SmallVec<[Value; 4]> = f.phis(shape.header).map(|phi| shape.start_of(f, phi)).collect();
    let frozen = candidate.exits.freeze_confined_terms(&mut shape.in_preheader(f));
    let (count, trip_count) = candidate.exits.emit_count(&mut shape.in_preheader(f), &frozen);
    let least_count =
        |vector_loop: &VectorLoop| i64::from(vector_loop.min_trips) + i64::from(vector_loop.plan.leaves_iteration);

    // A loop that is too short for any vector loop pays for no check.
    let mut gates: SmallVec<[Gate; 4]> = SmallVec::new();
    let shortest = choice.iter().map(least_count).min().expect("a main loop");
    let mut failure = shape.in_preheader(f).icmp_imm(IntPred::Ult, count, shortest);
    for check in Check::all(f, candidate, choice) {
        gates.push(Gate::close(f, &mut shape, failure));
        failure = check.emit(&mut shape.in_preheader(f), choice[0].plan.lanes, count);
    }
    if choice.len() > 1 {
        gates.push(Gate::close(f, &mut shape, failure));
    }

    let mut first = f.constant(Type::I64, 0);
    for (position, vector_loop) in choice.iter().enumerate() {
        let plan = &vector_loop.plan;
        let mut b = shape.in_preheader(f);
        if choice.len() > 1 {
            let left = if position == 0 { count } else { b.binary(Op::Sub, count, first) };
            failure = b.icmp_imm(IntPred::Ult, left, least_count(vector_loop));
        }
        let split = IterationSplit {
            first,
            count: if plan.leaves_iteration { b.binary_imm(Op::Add, count, -1) } else { count },
            factor: plan.lanes,
            must_bypass: failure,
            exit: candidate.exits.counted.zip(trip_count).filter(|_| !plan.leaves_iteration),
        };
        let mut main = MainLoop::build(f, &shape, split);
        // The epilogue also does a count that is too low for the main loop.
        let most = if position == 0 { candidate.exits.known_count() } else { Some(choice[0].min_trips.into()) };
        if let Some(most) = most {
            main.expect_at_most(f, most / u64::from(plan.lanes));
        }
        shape = main.remainder;
        let emitted = emit_steps(f, plan, &mut main, first, &frozen);
        connect(f, plan, &main, &emitted);
        if position + 1 < choice.len() {
            let operands = [first, main.done];
            let counter = f.phis(shape.preheader).find(|&phi| f.operands(phi) == operands);
            first = counter.unwrap_or_else(|| f.add_phi(shape.preheader, Type::I64, &operands));
        }
    }
    open_gates(f, &shape, &gates, &starts);
    shape.drop_hints(f);
}

impl Gate {
    fn close(f: &mut Function, shape: &mut LoopShape, failure: Value) -> Gate {
        let block = shape.preheader;
        shape.preheader = f.split_block(f.terminator(block));
        Gate { block, failure, onward: shape.preheader }
    }
}

/// Leads the gates to the scalar loop, whose phis then have their original `starts`.
fn open_gates(f: &mut Function, shape: &LoopShape, gates: &[Gate], starts: &[Value]) {
    if gates.is_empty() {
        return;
    }
    let loc = f.loc(f.terminator(shape.preheader));
    let bypass = f.add_block();
    for gate in gates {
        f.at_end(gate.block, loc).branch(gate.failure, bypass, gate.onward);
        f.set_weight(Edge::new(gate.block, 0), FAILURE_WEIGHT);
        f.set_weight(Edge::new(gate.block, 1), SUCCESS_WEIGHT);
    }
    f.at_end(bypass, loc).jump(shape.preheader);
    let resumed: SmallVec<[Value; 4]> = f.phis(shape.header).map(|phi| shape.start_of(f, phi)).collect();
    for (&phi, &start) in resumed.iter().zip(starts) {
        f.push_operand(phi, start);
    }
}

/// Something that the vector loops rely on.
enum Check<'a> {
    Assumption(&'a Assumption),
    Hazard(&'a Hazard),
    /// A float is not NaN.
    Number(Value),
}

impl<'a> Check<'a> {
    fn all(f: &Function, candidate: &'a Candidate, choice: &'a Choice) -> Vec<Check<'a>> {
        // An epilogue relies on the same as its main loop.
        let plan = &choice[0].plan;
        let assumptions = candidate.assumptions.iter().chain(&plan.assumptions).map(Check::Assumption);
        let hazards = candidate.dependences.hazards.iter().map(Check::Hazard);
        let numbers = plan.numbers.iter().map(|&phi| Check::Number(candidate.body.shape.start_of(f, phi)));
        assumptions.chain(hazards).chain(numbers).collect()
    }

    /// Computes whether it fails.
    fn emit(&self, b: &mut Builder, lanes: u32, count: Value) -> Value {
        let last_iteration = b.binary_imm(Op::Add, count, -1);
        let failure = match self {
            Check::Assumption(assumption) => assumption.emit_failure(b, last_iteration),
            Check::Hazard(hazard) => hazard.emit(b, lanes, last_iteration),
            &Check::Number(value) => b.node(NodeData::fcmp(FloatPred::Uno, b.f.ty(value)), &[value, value]),
        };
        // An address that the loop never comes to use may be poison.
        b.op(Op::Freeze, &[failure])
    }
}

fn emit_steps(
    f: &mut Function,
    loop_plan: &LoopPlan,
    main: &mut MainLoop,
    first: Value,
    frozen: &FrozenTerms,
) -> Emitted {
    let plan = &loop_plan.plan;
    let mut emitted = plan.nothing_emitted();
    let live = plan.live_steps();
    let in_region = |region: Region| live.iter().copied().filter(move |&id| plan[id].region == region);
    let is_carried = |id: &StepId| plan[*id].kind == StepKind::Carried;
    let shape: LoopShape = main.remainder;

    for id in in_region(Region::Entry) {
        match plan[id].kind {
            StepKind::Iterations => emitted.set(id, first),
            StepKind::Start(phi) => emitted.set(id, shape.start_of(f, phi)),
            StepKind::Sum(ref sum) => {
                let anchor = f.terminator(main.entry);
                let mut b = Builder { loc: f.loc(plan[id].origin), ..f.before(anchor) };
                emitted.set(id, frozen.substitute(sum).emit(&mut b, plan.ty(id)));
            }
            _ => plan.emit_step(f, f.terminator(main.entry), id, &mut emitted),
        }
    }
    for id in in_region(Region::Body) {
        match plan[id].kind {
            StepKind::Iterations => emitted.set(id, main.index),
            StepKind::Carried => emitted.set(id, f.add_phi(main.body, plan.ty(id), &[emitted[plan[id].inputs[0]]])),
            StepKind::ExitIf => main.leave_if(f, emitted[plan[id].inputs[0]]),
            _ => plan.emit_step(f, main.next_index, id, &mut emitted),
        }
    }
    for id in in_region(Region::Body).filter(is_carried) {
        f.push_operand(emitted[id], emitted[plan[id].inputs[1]]);
    }
    for id in in_region(Region::Exit) {
        match (&plan[id].kind, &plan[id].inputs[..]) {
            (StepKind::Iterations, _) => emitted.set(id, main.done),
            (StepKind::Resumed, &[carried]) => {
                emitted.set(id, main.on_exit(f, emitted[carried], emitted[plan[carried].inputs[1]]))
            }
            (StepKind::Last, &[vector]) => emitted.set(id, emitted[vector]),
            _ => plan.emit_step(f, f.terminator(main.middle), id, &mut emitted),
        }
    }
    emitted
}

/// Hands a vector loop's results to the scalar loop, and to what follows that.
fn connect(f: &mut Function, plan: &LoopPlan, main: &MainLoop, emitted: &Emitted) {
    for &(phi, result) in &plan.resumed {
        main.resume_with(f, phi, emitted[result]);
    }
    let Some(exit) = main.exit else { return };
    for &(scalar, last) in &plan.escaping {
        let is_outside = |&slot: &_| !main.remainder.contains(f.block(f.user(slot)));
        let uses: SmallVec<[_; 4]> = f.uses(scalar).filter(is_outside).collect();
        let merged = f.add_phi(exit, f.ty(scalar), &[scalar, emitted[last]]);
        for slot in uses {
            f.set_use(slot, merged);
        }
    }
}
