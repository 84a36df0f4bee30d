//! The loop vectorizer: runs several iterations of an innermost loop at once, one in each lane of a vector.
//!
//! It works in three parts, and only the last changes the function.
//!
//! 1. Analysis finds whether the loop is a [`Candidate`]. Its tests come cheapest first.
//! 2. The [`planner`] turns the candidate into a plan for some number of lanes, and [`choice`] keeps the best.
//! 3. The vector loop goes in front of the original, which does the iterations left over, or all of them if they are
//!    few or a check fails. [`super::main_loop`] joins the two.
//!
//! Floating-point results stay the same unless fast-math flags say otherwise. A lane that is off reads only what is
//! known to be readable, and writes nothing.

mod accesses;
mod body;
mod choice;
mod dependences;
mod emit;
mod exits;
mod obstacle;
mod planner;
mod recurrences;
mod widths;

use graver_ir::analysis::LoopShape;
use graver_ir::{FnAttrs, Function, LoopFlags, LoopHints, Op, Type, Value};

use self::accesses::Accesses;
use self::body::LoopBody;
use self::choice::Choice;
use self::dependences::{DependenceFinder, Dependences};
use self::exits::LoopExits;
use self::obstacle::Obstacle;
use self::recurrences::Recurrences;
use self::widths::Widths;
use super::measured::MeasuredTrips;
use super::prepare::prepare_loops;
use crate::analysis::cost::CostModel;
use crate::analysis::scalar_evolution::{AddRec, Assumptions, ScalarEvolution};
use crate::lanes::is_lane_type;
use crate::memory::alias::{AliasCache, Aliases};
use crate::{Context, Pass, Topic};

/// No vector loop is worth fewer iterations.
const MIN_TRIPS: u64 = 4;
/// Checking one assumption, in simple instructions.
const ASSUMPTION_COST: u32 = 4;
const MAX_ASSUMPTIONS: usize = 12;

#[derive(Default)]
pub(crate) struct Vectorize {
    aliases: AliasCache,
}

/// A loop that may be vectorized, with all that is known of it.
struct Candidate<'a> {
    body: LoopBody<'a>,
    hints: LoopHints,
    assumptions: Assumptions,
    exits: LoopExits,
    accesses: Accesses,
    recurrences: Recurrences,
    dependences: Dependences,
    /// For each node of the body.
    add_recs: Vec<Option<AddRec>>,
    widths: Widths,
}

impl Pass for Vectorize {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let model = cx.costs();
        let measured = MeasuredTrips::of(f, cx.module, cx.analyses);
        let loops = cx.analyses.loops(f);
        for id in loops.iter().filter(|&id| loops.is_innermost(id)) {
            let place = f.terminator(loops.header(id));
            // Anew for each loop, since the checks in front of the last one let addresses escape.
            let mut aliases = Aliases::new(cx.module, &mut self.aliases);
            let shape = LoopShape::of(f, loops, id).ok_or(Obstacle::ControlFlow);
            let candidate = shape.and_then(|shape| Candidate::of(f, model, &mut aliases, shape));
            let mean_trips = measured.mean(loops.header(id));
            match candidate.and_then(|candidate| Ok((choice::choose(f, model, &candidate, mean_trips)?, candidate))) {
                Ok((choice, candidate)) if cx.rewrites.allow() => {
                    cx.remarks.done(Topic::Vectorize, f, place, || describe(&choice));
                    emit::vectorize(f, &candidate, &choice);
                }
                Ok(_) => {}
                Err(obstacle) => {
                    cx.remarks.missed(Topic::Vectorize, f, place, || format!("loop not vectorized: {obstacle}"))
                }
            }
        }
    }
}

fn describe(choice: &Choice) -> String {
    let lanes = choice[0].plan.lanes;
    match choice.get(1) {
        Some(epilogue) => format!("loop vectorized: {lanes} iterations at a time, then {}", epilogue.plan.lanes),
        None => format!("loop vectorized: {lanes} iterations at a time"),
    }
}

impl<'a> Candidate<'a> {
    fn of(f: &Function, model: CostModel, aliases: &mut Aliases, shape: LoopShape<'a>) -> Result<Self, Obstacle> {
        let hints = shape.hints(f);
        check_wanted(f, model, hints)?;
        body::check_nodes(f, &shape)?;
        let mut evolution = ScalarEvolution::of(f, shape);
        if evolution.variables.is_empty() && f.phis(shape.header).all(|phi| evolution.invariant_step(f, phi).is_none())
        {
            return Err(Obstacle::Uncountable);
        }
        let body = LoopBody::of(f, shape)?;
        let mut assumptions = Assumptions::new();
        let mut accesses = Accesses::of(f, &body, &mut evolution, &mut assumptions)?;
        if assumptions.len() > MAX_ASSUMPTIONS {
            return Err(Obstacle::TooManyChecks);
        }
        let mut exits = LoopExits::of(f, &evolution)?;
        accesses.form_groups(f, aliases, &body, &mut exits)?;
        if !exits.is_bounded() {
            return Err(Obstacle::Uncountable);
        }
        if !exits.early.is_empty() && !accesses.list.iter().any(|access| access.is_confined) {
            return Err(Obstacle::EarlyExit);
        }
        let recurrences = Recurrences::of(f, &body, &evolution, &accesses, &exits)?;
        let known_count = exits.known_count();
        let is_parallel = hints.has(LoopFlags::PARALLEL);
        let dependences =
            DependenceFinder { f, aliases, body: &body, accesses: &accesses, known_count, is_parallel }.find()?;
        let add_rec = |&node: &Value| evolution.add_rec(f, node).filter(|it| it.step != 0);
        let add_recs: Vec<_> = body.nodes.iter().map(add_rec).collect();
        let widths = Widths::of(f, &body, &add_recs);
        Ok(Candidate { body, hints, assumptions, exits, accesses, recurrences, dependences, add_recs, widths })
    }

    /// In simple instructions.
    fn check_cost(&self) -> u32 {
        self.dependences.check_cost() + ASSUMPTION_COST * self.assumptions.len() as u32
    }
}

fn check_wanted(f: &Function, model: CostModel, hints: LoopHints) -> Result<(), Obstacle> {
    if hints.has(LoopFlags::NO_VECTORIZE) {
        Err(Obstacle::Disabled)
    } else if model.vector_bits() == 0 {
        Err(Obstacle::NoVectors)
    } else if f.attrs.contains(FnAttrs::STRICT_FP) {
        Err(Obstacle::StrictFloats)
    } else if f.optimizes_for_size() && !hints.forces_vectors() {
        Err(Obstacle::OptimizedForSize)
    } else {
        Ok(())
    }
}

/// Whether a vector loop can hold values of this type in lanes. A managed pointer can't be one.
fn is_element_type(ty: Type) -> bool {
    is_lane_type(ty) || ty == Type::PTR
}

/// Whether a node that is an add recurrence is cheaper as an induction variable of its own than computed from another.
fn is_own_induction(f: &Function, node: Value) -> bool {
    matches!(f.op(node), Op::Phi | Op::Trunc | Op::Mul | Op::Shl | Op::PtrAdd)
}
