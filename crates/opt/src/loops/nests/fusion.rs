//! Loop fusion: neighbouring loops with one trip count, which walk through the same memory, become one.
//!
//! Each cache line is then fetched once, and a value that one loop stores reaches the next in a register. Loops that
//! the vectorizer takes are never fused with loops that it doesn't.

use graver_ir::analysis::{BlockOrder, Loop, Loops};
use graver_ir::{EntityRef, Function, Type, Value};
use rustc_hash::FxHashMap;

use super::accesses::{Access, Proof};
use super::cost::{Estimator, are_near};
use super::nest::Nest;
use super::obstacle::Obstacle;
use super::trace::{Piece, Step, Trace};
use super::version::{Threshold, Version};
use crate::analysis::cost::CostModel;
use crate::duplicate::Cloner;
use crate::loops::prepare::prepare_loops;
use crate::memory::alias::{AliasCache, Aliases};
use crate::ssa::SsaUpdater;
use crate::{Context, Pass, Topic};

const THRESHOLD: Threshold = Threshold { root_trips: 32, total_trips: 32 };
/// More would run out of registers, and of streams that a prefetcher can follow.
const MAX_STREAMS: usize = 8;
const MAX_RECURRENCES: usize = 6;

#[derive(Default)]
pub(crate) struct FuseLoops {
    aliases: AliasCache,
    cloner: Cloner,
    ssa: SsaUpdater,
}

impl Pass for FuseLoops {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if f.optimizes_for_size() || !prepare_loops(f, cx) {
            return;
        }
        let work_limit = self.ssa.work() + super::ssa_budget(f);
        let costs = cx.costs();
        let order = cx.analyses.order(f);
        let loops = cx.analyses.loops(f);
        let mut is_fused = vec![false; loops.iter().len()];
        // Loops with greater numbers come earlier.
        for id in loops.iter().rev().filter(|&id| loops.is_innermost(id)) {
            if is_fused[id.index()] || self.ssa.work() > work_limit {
                continue;
            }
            let mut aliases = Aliases::new(cx.module, &mut self.aliases);
            let (nest, proof) = match longest_run(f, costs, order, loops, id, &is_fused, &mut aliases) {
                Some(Ok(found)) => found,
                Some(Err((anchor, obstacle))) => {
                    let message = || format!("loop not fused with the next: {}", obstacle.reason());
                    cx.remarks.missed(Topic::Nests, f, anchor, message);
                    continue;
                }
                None => continue,
            };
            if cx.rewrites.allow() {
                cx.remarks.done(Topic::Nests, f, nest.anchor(f), || format!("{} loops fused", nest.trace.loops.len()));
                nest.trace.loops.iter().for_each(|traced| is_fused[traced.shape.id.index()] = true);
                let version = Version::begin(f, &nest, &proof, THRESHOLD, &mut self.cloner);
                emit(f, version, &mut self.cloner, &mut self.ssa);
            }
        }
    }
}

/// As many loops from `first` on as can be fused, or the first one's branch and what keeps it from the second. `None`
/// if it has no neighbour to speak of.
fn longest_run<'a>(
    f: &Function,
    costs: CostModel,
    order: &BlockOrder,
    loops: &'a Loops,
    first: Loop,
    is_fused: &[bool],
    aliases: &mut Aliases,
) -> Option<Result<(Nest<'a>, Proof), (Value, Obstacle)>> {
    let mut trace = Trace::of_loop(f, loops, first).ok()?;
    let anchor = f.terminator(trace.loops[0].shape.latch);
    let mut found = None;
    while trace.add_neighbour(f, order).is_ok() {
        let next = trace.last_root().shape.id;
        if !loops.is_innermost(next) || is_fused[next.index()] {
            break;
        }
        let nest = Nest::of(f, trace.clone(), aliases);
        match nest.and_then(|nest| Ok((prove(Estimator { f, costs, nest: &nest })?, nest))) {
            Ok((proof, nest)) => found = Some(Ok((nest, proof))),
            Err(obstacle) => return found.or(Some(Err((anchor, obstacle)))),
        }
    }
    found
}

fn prove(estimator: Estimator) -> Result<Proof, Obstacle> {
    let Estimator { f, nest, .. } = estimator;
    if nest.control.lasts.iter().any(|last| *last != nest.control.lasts[0]) {
        return Err(Obstacle::DifferentCounts);
    }
    check_independence(f, nest)?;
    let level_of = |access: &Access| nest.trace.level_at(access.position);
    let proof = nest.accesses.prove(&nest.control, |[first, second], distances| {
        // A later iteration would be right as well, but a load of what was just stored, shifted, is slow.
        level_of(first) == level_of(second) || distances[0] == Some(0)
    })?;
    if is_profitable(estimator) { Ok(proof) } else { Err(Obstacle::Unprofitable) }
}

/// No loop may use a value of another, and what lies between them must be able to wait for all.
fn check_independence(f: &Function, nest: &Nest) -> Result<(), Obstacle> {
    let trace = &nest.trace;
    let mut homes = FxHashMap::default();
    for (position, &step) in trace.steps.iter().enumerate() {
        let level = if let Step::Leave(level) = step { Some(level) } else { trace.level_at(position) };
        let is_foreign = |operand: &Value| !nest.forms.is_invariant(*operand) && homes.get(operand) != Some(&level);
        match step {
            Step::Node(node) if level.is_none() && !f.op(node).is_pure() => return Err(Obstacle::Imperfect),
            _ if level.is_some() && trace.operands(f, step).iter().any(is_foreign) => {
                return Err(Obstacle::NeedsResult);
            }
            _ => homes.extend(trace.results(f, step).into_iter().map(|result| (result, level))),
        }
    }
    Ok(())
}

fn is_profitable(estimator: Estimator) -> bool {
    let nest = estimator.nest;
    let levels = 0..nest.trace.loops.len();
    let list = &nest.accesses.list;
    let moving = || list.iter().filter(|access| access.constant_stride(0) != Some(0));
    let earlier = |access: &Access, position: usize| moving().any(|it| it.position < position && are_near(it, access));
    let last = &nest.trace.last_root().steps;
    let shares_memory = moving().any(|access| last.contains(&access.position) && earlier(access, last.start));
    let streams = moving().filter(|access| !earlier(access, access.position)).count();
    let recurrences = levels.clone().flat_map(|level| nest.recurrences(level)).count();
    shares_memory
        && streams <= MAX_STREAMS
        && recurrences <= MAX_RECURRENCES
        && THRESHOLD.may_be_met(nest)
        && levels.into_iter().all(|level| estimator.lanes(level, level) == estimator.lanes(0, 0))
}

fn emit(f: &mut Function, version: Version, cloner: &mut Cloner, ssa: &mut SsaUpdater) {
    let trace = &version.nest.trace;
    let zero = f.constant(Type::I64, 0);
    let count = version.trip_count(f, 0);
    let open = version.open_loop(f, zero);
    for (level, traced) in trace.loops.iter().enumerate() {
        version.set_iteration(f, cloner, level, open.index, |_| true);
        version.open_recurrences(f, cloner, level, &open);
        version.copy_run(f, cloner, traced.steps.start + 1..traced.steps.end, |_| true);
    }
    version.close_loop(f, &open, 0, 1, count);
    for level in 0..trace.loops.len() {
        version.close_recurrences(f, cloner, cloner, level);
    }
    for pair in trace.pieces().windows(2) {
        if let [Piece::Leave(_), Piece::Run(between)] = pair {
            version.copy_run(f, cloner, between.clone(), |_| true);
        }
    }
    version.leave(f, cloner, ssa);
}
