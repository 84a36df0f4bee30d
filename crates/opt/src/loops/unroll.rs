//! Unrolls, in full, a small loop that runs a constant number of times.
//!
//! All iterations but the last are peeled off, and the last loses its back edge. The induction variables then fold
//! to constants.

use graver_ir::analysis::{LoopShape, budget};
use graver_ir::{CostKind, Edge, Function, LoopFlags, LoopHints, Op, Value};
use smallvec::SmallVec;

use super::copier::{LoopCopier, MAX_ASKED_NODES, can_copy};
use super::measured::MeasuredTrips;
use super::prepare::prepare_loops;
use crate::analysis::cost::CostModel;
use crate::analysis::scalar_evolution::{ExitTest, ScalarEvolution};
use crate::{Context, Pass};

const MAX_TRIPS: u64 = 32;
/// How many instructions the copies may come to once the induction variables have folded.
const MAX_SIZE: u64 = 128;
/// The same, for a loop that a profile found hot.
const MAX_HOT_SIZE: u64 = 400;
/// Added to the size of a call, beside which the loop's own overhead hardly matters.
const CALL_PENALTY: u64 = 18;
/// A loop whose inner loops are gone is considered in the next round.
const MAX_ROUNDS: usize = 2;
/// The work that repairing SSA form may take, for each value of the function.
const WORK_PER_VALUE: usize = 32;

#[derive(Default)]
pub(crate) struct Unroll {
    copier: LoopCopier,
}

impl Pass for Unroll {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let work_limit = self.copier.ssa.work() + budget(WORK_PER_VALUE, f.value_count());
        let costs = cx.costs();
        for _ in 0..MAX_ROUNDS {
            if !prepare_loops(f, cx) {
                return;
            }
            let measured = MeasuredTrips::of(f, cx.module, cx.analyses);
            let loops = cx.analyses.loops(f);
            let mut may_have_new_innermost = false;
            for id in loops.iter() {
                let Some(shape) = LoopShape::of_innermost(f, loops, id) else { continue };
                let evolution = ScalarEvolution::of(f, shape);
                let Some(exit_test) = ExitTest::of_latch(f, &evolution) else { continue };
                let hints = shape.hints(f);
                let asked = asked_trips(f, &shape, hints);
                let Some(count) = exit_test.constant_trip_count(MAX_TRIPS.max(asked)) else { continue };
                if count > 1 && (hints.has(LoopFlags::NO_UNROLL) || hints.forces_vectors() && count > asked) {
                    continue;
                }
                let limit = if f.optimizes_for_size() || measured.never_ran(shape.header) {
                    0
                } else if measured.is_hot(shape.header) {
                    MAX_HOT_SIZE
                } else {
                    MAX_SIZE
                };
                let is_small = count == 1
                    || (count <= asked || count * folded_size(f, costs, &evolution) <= limit) && can_copy(f, &shape);
                if is_small && self.copier.ssa.work() <= work_limit && cx.rewrites.allow() {
                    self.unroll(f, &shape, exit_test.exit, count);
                    may_have_new_innermost |= loops.parent(id).is_some();
                }
            }
            if !may_have_new_innermost {
                return;
            }
        }
    }
}

impl Unroll {
    fn unroll(&mut self, f: &mut Function, shape: &LoopShape, exit: Edge, count: u64) {
        let has_other_exits = shape.loops.exit_edges(f, shape.id).any(|edge| edge != exit);
        shape.drop_hints(f);
        self.copier.begin(f, shape);
        let mut entry = Edge::new(shape.preheader, 0);
        for _ in 1..count {
            let onward = self.copier.peel(f, shape, entry);
            f.keep_only_edge(onward);
            entry = Edge::new(onward.block, 0);
        }
        f.keep_only_edge(exit);
        if has_other_exits {
            self.copier.finish(f, shape);
        }
    }
}

/// Up to how many iterations the loop's hints ask for it to be unrolled in full.
fn asked_trips(f: &Function, shape: &LoopShape, hints: LoopHints) -> u64 {
    if !hints.forces_unrolling() {
        return 0;
    }
    let room = (MAX_ASKED_NODES / shape.own_nodes(f).count()) as u64;
    if hints.unroll_count > 1 { room.min(hints.unroll_count.into()) } else { room }
}

/// The size of one iteration, without what depends only on induction variables that start at a constant.
fn folded_size(f: &Function, costs: CostModel, evolution: &ScalarEvolution) -> u64 {
    let variables = evolution.variables.iter().map(|variable| variable.phi);
    let mut known: SmallVec<[Value; 16]> =
        variables.filter(|&phi| f.is_constant(evolution.shape.start_of(f, phi))).collect();
    let size_of = |node| u64::from(costs.of_node(f, node, CostKind::Size));
    let mut size = 0;
    for node in evolution.shape.own_nodes(f) {
        let is_known = |operand: &Value| f.is_constant(*operand) || known.contains(operand);
        match f.op(node) {
            _ if size > MAX_SIZE || known.len() as u64 > MAX_SIZE => return MAX_HOT_SIZE + 1,
            Op::Phi => {}
            op if (op.is_pure() || op.is_terminator()) && f.operands(node).iter().all(is_known) => known.push(node),
            Op::PtrAdd if is_known(&f.operand(node, 1)) => {}
            Op::Call | Op::MemCopy | Op::MemMove | Op::MemSet => size += size_of(node) + CALL_PENALTY,
            _ => size += size_of(node),
        }
    }
    size
}
