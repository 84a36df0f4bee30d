//! Unrolls, in full, a small loop that runs a constant number of times.
//!
//! All iterations but the last are peeled off, and the last loses its back edge. The counters then fold to constants.

use graver_ir::analysis::budget;
use graver_ir::{Edge, FnAttrs, Function, Op, Value};
use smallvec::SmallVec;

use super::copier::{LoopCopier, can_copy};
use super::induction::{Induction, Trips};
use super::shape::{Shape, exit_edges, prepare_loops};
use crate::{Context, Pass};

const MAX_TRIPS: u64 = 32;
/// How many instructions the copies may come to once the counters have folded.
const MAX_SIZE: u64 = 128;
const CALL_SIZE: u64 = 24;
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
        for _ in 0..MAX_ROUNDS {
            if !prepare_loops(f, cx) {
                return;
            }
            let loops = &cx.analyses.loops;
            let mut is_any_uncovered = false;
            for id in loops.iter() {
                let Some(shape) = Shape::of_innermost(f, loops, id) else { continue };
                let induction = Induction::of(f, shape);
                let Some(trips) = Trips::of(f, &induction) else { continue };
                let Some(count) = trips.constant(MAX_TRIPS) else { continue };
                let limit = if f.attrs.contains(FnAttrs::OPT_SIZE) { 0 } else { MAX_SIZE };
                let is_small = count == 1 || count * folded_size(f, &induction) <= limit && can_copy(f, &shape);
                if is_small && self.copier.ssa.work() <= work_limit && cx.rewrites.allow() {
                    self.unroll(f, &shape, trips.exit, count);
                    is_any_uncovered |= loops.parent(id).is_some();
                }
            }
            if !is_any_uncovered {
                return;
            }
        }
    }
}

impl Unroll {
    fn unroll(&mut self, f: &mut Function, shape: &Shape, exit: Edge, count: u64) {
        let has_other_exits = exit_edges(f, shape.loops, shape.id).any(|edge| edge != exit);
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

/// The size of one iteration, without what depends only on counters that start at a constant.
fn folded_size(f: &Function, induction: &Induction) -> u64 {
    let counters = induction.counters.iter().map(|counter| counter.phi);
    let mut known: SmallVec<[Value; 16]> =
        counters.filter(|&phi| f.is_constant(induction.shape.start_of(f, phi))).collect();
    let mut size = 0;
    for node in induction.shape.own_nodes(f) {
        let is_known = |operand: &Value| f.is_constant(*operand) || known.contains(operand);
        match f.op(node) {
            _ if size > MAX_SIZE || known.len() as u64 > MAX_SIZE => return MAX_SIZE + 1,
            Op::Phi => {}
            op if (op.is_pure() || op.is_terminator()) && f.operands(node).iter().all(is_known) => known.push(node),
            Op::PtrAdd if is_known(&f.operand(node, 1)) => {}
            Op::Call | Op::MemCopy | Op::MemMove | Op::MemSet => size += CALL_SIZE,
            _ => size += 1,
        }
    }
    size
}
