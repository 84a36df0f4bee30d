//! CFG simplification, with local rules, each of which removes a block, an edge or an instruction.
//!
//! Blocks are visited in reverse postorder, so a chain merges into its first block and each instruction moves once. A
//! rule puts the blocks that it touched back on the list. A block goes as soon as it has no predecessor; a cycle that
//! was cut off lingers until the round ends, so no rule may count on definitions dominating uses to end a search.

use graver_ir::analysis::refill;
use graver_ir::{Block, EntityRef, Function, Op};

use super::{CycleHeads, chains, common_code, forwarding, selects, terminators};
use crate::edit::remove_trivial_phis;
use crate::{Context, Pass, Stage};

/// Another round follows only if one cut off a cycle.
const MAX_ROUNDS: usize = 3;
/// A visit looks at each case of a switch, and each case may ask for one. So a wider block is visited again only last.
const MAX_PROMPT_SUCCS: usize = 64;

/// With `FLATTEN`, also applies the rules that hide branches from jump threading.
#[derive(Default)]
pub(super) struct SimplifyCfg<const FLATTEN: bool> {
    work: BlockWorklist,
    heads: CycleHeads,
}

#[derive(Default)]
pub(super) struct BlockWorklist {
    pending: Vec<Block>,
    /// How many of `pending`, at its start, have had no visit in this round.
    unvisited: usize,
    /// Wide blocks that wait until nothing else is pending.
    postponed: Vec<Block>,
    is_pending: Vec<bool>,
}

impl BlockWorklist {
    fn start_round(&mut self, f: &Function, blocks: &[Block]) {
        refill(&mut self.is_pending, f.block_count(), true);
        self.pending.extend(blocks.iter().rev());
        self.unvisited = self.pending.len();
    }

    #[inline]
    fn pop(&mut self, f: &Function) -> Option<Block> {
        let block = loop {
            let Some(block) = self.pending.pop() else { break self.postponed.pop()? };
            let is_first_visit = self.pending.len() < self.unvisited;
            self.unvisited -= usize::from(is_first_visit);
            if is_first_visit || f.succs(block).len() <= MAX_PROMPT_SUCCS {
                break block;
            }
            self.postponed.push(block);
        };
        self.is_pending[block.index()] = false;
        Some(block)
    }

    #[inline]
    pub fn push(&mut self, block: Block) {
        if block.index() >= self.is_pending.len() {
            self.is_pending.resize(block.index() + 1, false);
        }
        if !self.is_pending[block.index()] {
            self.is_pending[block.index()] = true;
            self.pending.push(block);
        }
    }

    pub fn push_succs(&mut self, f: &Function, block: Block) {
        f.succs(block).iter().for_each(|succ| self.push(succ.block));
    }
}

impl<const FLATTEN: bool> Pass for SimplifyCfg<FLATTEN> {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        for _ in 0..MAX_ROUNDS {
            cx.analyses.need_order(f);
            self.heads.compute(f, cx.analyses.order(f));
            self.work.start_round(f, cx.analyses.order(f).blocks());
            let version = f.cfg_version();
            while let Some(block) = self.work.pop(f) {
                if !f.is_block_removed(block) {
                    self.visit(f, cx, block);
                }
            }
            if version == f.cfg_version() || !cx.analyses.remove_unreachable_blocks(f) {
                break;
            }
        }
    }
}

impl<const FLATTEN: bool> SimplifyCfg<FLATTEN> {
    fn visit(&mut self, f: &mut Function, cx: &mut Context, block: Block) {
        let work = &mut self.work;
        if block != Function::ENTRY && f.preds(block).iter().all(|pred| pred.block == block) {
            work.push_succs(f, block);
            return f.remove_block(block);
        }
        remove_trivial_phis(f, block, || cx.rewrites.allow());
        while terminators::fold(f, cx, work, block)
            || merge_successor(f, cx, block)
            || FLATTEN
                && (common_code::hoist(f, cx, work, block)
                    || chains::form_switch(f, cx, work, block)
                    || chains::join_range_tests(f, cx, work, block))
        {}
        if f.op(f.terminator(block)) != Op::Jump {
            return;
        }
        if let Some(pred) = f.single_pred(block) {
            if f.op(f.terminator(pred)) == Op::Jump && f.label(block).is_none() {
                return work.push(pred);
            }
            if FLATTEN && (common_code::hoist(f, cx, work, pred) || common_code::sink(f, cx, work, block))
                || common_code::sink_through_phis(f, cx, work, block)
                || selects::convert(f, cx, work, pred, FLATTEN)
            {
                return;
            }
        }
        // The loop passes that follow would only put a preheader back.
        let target = f.succs(block)[0].block;
        let order = cx.analyses.snapshot().order();
        let keeps_preheaders = FLATTEN || cx.stage == Stage::Finish;
        let is_preheader =
            keeps_preheaders && self.heads.contains(target) && order.position(block) < order.position(target);
        if !is_preheader {
            forwarding::bypass(f, cx, work, &self.heads, block);
        }
    }
}

fn merge_successor(f: &mut Function, cx: &mut Context, block: Block) -> bool {
    let &[next] = f.succs(block) else { return false };
    let is_own = next.block != block && f.preds(next.block).len() == 1 && f.label(next.block).is_none();
    if !is_own || f.op(f.terminator(block)) != Op::Jump || !cx.rewrites.allow() {
        return false;
    }
    remove_trivial_phis(f, next.block, || true);
    f.merge_successor(block);
    true
}
