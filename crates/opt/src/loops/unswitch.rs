//! Loop unswitching: makes two loops of a small one that branches on an invariant, one for each outcome, and chooses
//! in front of them.

use graver_ir::analysis::{Dominators, LoopShape, budget};
use graver_ir::{Block, Edge, FnAttrs, Function, NodeData, Op, Type, Value};

use super::copier::{LoopCopier, can_copy};
use super::prepare::prepare_loops;
use crate::{Context, Pass};

const MAX_NODES: usize = 48;
/// The work that repairing SSA form may take, for each value of the function.
const WORK_PER_VALUE: usize = 32;

#[derive(Default)]
pub(crate) struct Unswitch {
    copier: LoopCopier,
}

impl Pass for Unswitch {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if f.attrs.contains(FnAttrs::OPT_SIZE) || !prepare_loops(f, cx) {
            return;
        }
        let work_limit = self.copier.ssa.work() + budget(WORK_PER_VALUE, f.value_count());
        let loops = cx.analyses.loops(f);
        let dominators = cx.analyses.dominators(f);
        for id in loops.iter() {
            // Beside a call, one branch that always goes the same way costs nothing.
            let is_small_without_calls = |shape: &LoopShape| {
                shape.own_nodes(f).enumerate().all(|(count, node)| count < MAX_NODES && !f.op(node).is_call())
            };
            if let Some(shape) = LoopShape::of_innermost(f, loops, id).filter(is_small_without_calls)
                && let Some(block) = invariant_branch(f, &shape, dominators)
                && can_copy(f, &shape)
                && self.copier.ssa.work() <= work_limit
                && cx.rewrites.allow()
            {
                self.unswitch(f, &shape, block);
            }
        }
    }
}

/// A block that each iteration runs, and whose branch always takes the same one of two ways through the loop.
fn invariant_branch(f: &Function, shape: &LoopShape, dominators: &Dominators) -> Option<Block> {
    let is_invariant = |condition: Value| match f.op(condition) {
        Op::ICmp | Op::FCmp => f.operands(condition).iter().all(|&operand| shape.is_invariant(f, operand)),
        op => !op.is_constant() && shape.is_invariant(f, condition),
    };
    shape.own_blocks().iter().copied().find(|&block| {
        f.op(f.terminator(block)) == Op::Branch
            && is_invariant(f.operand(f.terminator(block), 0))
            && f.succs(block).iter().all(|succ| shape.contains(succ.block))
            && dominators.dominates(block, shape.latch)
    })
}

impl Unswitch {
    fn unswitch(&mut self, f: &mut Function, shape: &LoopShape, block: Block) {
        let condition = f.operand(f.terminator(block), 0);
        let jump = f.terminator(shape.preheader);
        if !shape.is_invariant(f, condition) {
            f.speculate(jump, condition);
        }
        // The loop may be left before it branches on poison.
        let frozen = shape.in_preheader(f).op(Op::Freeze, &[condition]);
        self.copier.begin(f, shape);
        self.copier.add_version(f, shape);
        f.set_data(jump, NodeData::new(Op::Branch, Type::VOID));
        f.set_operands(jump, &[frozen]);
        self.copier.finish(f, shape);
        for (exit, version) in [block, self.copier.block(block)].into_iter().enumerate() {
            f.set_weight(Edge::new(shape.preheader, exit), f.succs(version)[exit].weight);
            f.keep_only_edge(Edge::new(version, exit));
        }
    }
}
