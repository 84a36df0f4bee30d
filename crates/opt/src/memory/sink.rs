//! Code sinking: moves an instruction down the dominator tree towards its uses, to a block that runs less often.
//!
//! Blocks and their nodes are taken last to first, so a whole expression follows its root. Nothing enters a loop, and
//! a load crosses neither a join nor a write.
//!
//! Keeps the CFG.

use graver_ir::analysis::{Analyses, refill};
use graver_ir::{Block, EntityRef, Function, Op, Value};

use crate::edit::has_many_phis;
use crate::{Context, Pass};

/// How many levels of the dominator tree an instruction may descend.
const MAX_DEPTH: u32 = 24;
/// The share of its runs that a move may leave at most; a smaller gain isn't worth the operands' longer lives.
const MAX_FREQUENCY_RATIO: f32 = 0.9;

#[derive(Default)]
pub(crate) struct Sink {
    /// Whether each block that is done may write memory.
    writes: Vec<bool>,
}

impl Pass for Sink {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        cx.analyses.need_frequencies(f);
        let analyses = &*cx.analyses;
        refill(&mut self.writes, f.block_count(), false);
        for &block in analyses.order(f).blocks().iter().rev() {
            let mut cursor = f.last_node(block);
            while let Some(node) = cursor {
                cursor = f.prev(node);
                let op = f.op(node);
                self.writes[block.index()] |= f.may_clobber(node);
                let can_move = match op {
                    Op::Load => !self.writes[block.index()],
                    // Each run of a freeze may choose anew, and an opaque constant is where it was put on purpose.
                    Op::Freeze | Op::Opaque => false,
                    _ => op.is_pure(),
                };
                if can_move
                    && let Some(lowest) = dominator_of_uses(f, analyses, node)
                    && let Some(target) = self.coldest_block(f, analyses, node, lowest)
                    && !has_many_phis(f, target)
                    && cx.rewrites.allow()
                {
                    f.move_before(f.first_ordinary_node(target), node);
                }
            }
        }
    }
}

impl Sink {
    /// The best block for `node` among those between its own and `lowest`.
    fn coldest_block(&self, f: &Function, analyses: &Analyses, node: Value, lowest: Block) -> Option<Block> {
        let dominators = analyses.dominators(f);
        let loops = analyses.loops(f);
        let frequencies = analyses.frequencies(f);
        let own_block = f.block(node);
        let is_load = f.op(node) == Op::Load;
        let mut best: Option<Block> = None;
        let mut block = lowest;
        while block != own_block {
            if is_load && self.writes[block.index()] {
                best = None;
            }
            let is_in_new_loop = loops.innermost(block).is_some_and(|id| !loops.contains(id, own_block));
            let bound = best.map_or(frequencies.of(own_block), |best| frequencies.of(best)) * MAX_FREQUENCY_RATIO;
            if !is_in_new_loop && frequencies.of(block) < bound {
                best = Some(block);
            }
            if is_load && f.single_pred(block).is_none() {
                best = None;
            }
            block = dominators.idom(block)?;
        }
        best
    }
}

/// The nearest block that dominates all uses, if it is a little below the node's own.
#[inline]
fn dominator_of_uses(f: &Function, analyses: &Analyses, node: Value) -> Option<Block> {
    let dominators = analyses.dominators(f);
    let own_block = f.block(node);
    let mut common = None;
    for slot in f.results(node).flat_map(|result| f.uses(result)) {
        let block = f.use_block(slot);
        if block == own_block || dominators.depth(block) > dominators.depth(own_block) + MAX_DEPTH {
            return None;
        }
        common = Some(common.map_or(block, |common| dominators.common(common, block)));
    }
    common.filter(|&common| common != own_block)
}
