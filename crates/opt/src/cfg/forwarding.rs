//! Sends the edges into a block that only jumps straight to its successor.

use graver_ir::{Block, Edge, Function, Op};

use super::CycleHeads;
use super::simplify::BlockWorklist;
use crate::Context;
use crate::edit::{redirect_like, value_on_entry};

/// Moving more edges than this, or searching more for a parallel one, could take quadratic time.
const MAX_EDGES: usize = 32;

/// `block` ends in a jump.
pub(super) fn bypass(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, heads: &CycleHeads, block: Block) {
    let jump = f.terminator(block);
    if f.prev(jump).is_some_and(|node| f.op(node) != Op::Phi) || !is_worth_bypassing(f, heads, block) {
        return;
    }
    let exit = Edge::new(block, 0);
    for index in (0..f.preds(block).len()).rev() {
        let edge = f.preds(block)[index];
        let is_movable = matches!(f.op(f.terminator(edge.block)), Op::Jump | Op::Branch | Op::Switch);
        if !is_movable || !suits_parallel_edges(f, edge, exit) || !cx.rewrites.allow() {
            continue;
        }
        // The phis here lose this edge's operands when it moves, so read them first.
        let target = f.succ(exit);
        let operands = f.phis(target.block).map(|phi| f.operand(phi, target.pred_index as usize));
        let operands: smallvec::SmallVec<[_; 8]> = operands.map(|old| value_on_entry(f, old, block, index)).collect();
        let mut operands = operands.into_iter();
        redirect_like(f, edge, exit, |_, _| operands.next().expect("one for each phi"));
        if f.succs(edge.block).len() <= MAX_EDGES {
            work.push(edge.block);
        }
    }
    if f.preds(block).is_empty() {
        f.remove_block(block);
    }
}

fn is_worth_bypassing(f: &Function, heads: &CycleHeads, block: Block) -> bool {
    let target = f.succs(block)[0].block;
    let preds = f.preds(block).len();
    if block == Function::ENTRY || target == block || f.label(block).is_some() {
        return false;
    }
    let has_one_source = f.preds(block).iter().all(|pred| pred.block == f.preds(block)[0].block);
    if has_one_source && !f.has_phis(block) {
        return preds == 1 || preds <= MAX_EDGES * MAX_EDGES && !f.has_phis(target);
    }
    // Loops keep their own header, and their one way in and one way round.
    if preds > MAX_EDGES || heads.contains(block) || heads.contains(target) {
        return false;
    }
    if !f.has_phis(block) {
        // Each edge would need its own copy of the moves that the phis stand for.
        return !f.has_phis(target);
    }
    let feeds_target = |slot| {
        let user = f.user(slot);
        f.op(user) == Op::Phi && f.block(user) == target && f.use_block(slot) == block
    };
    f.phis(block).all(|phi| f.uses(phi).all(feeds_target))
}

/// Whether the phis behind `exit` would take the same values over `edge` as over any edge that its block has there.
fn suits_parallel_edges(f: &Function, edge: Edge, exit: Edge) -> bool {
    let target = f.succ(exit);
    let entry = f.succ(edge).pred_index as usize;
    if !f.has_phis(target.block) {
        return true;
    }
    let succs = f.succs(edge.block);
    let preds = f.preds(target.block);
    let parallel = if succs.len() <= MAX_EDGES {
        succs.iter().find(|succ| succ.block == target.block).map(|succ| succ.pred_index as usize)
    } else if preds.len() <= MAX_EDGES {
        preds.iter().position(|pred| pred.block == edge.block)
    } else {
        return false;
    };
    parallel.is_none_or(|parallel| {
        f.phis(target.block).all(|phi| {
            f.operand(phi, parallel) == value_on_entry(f, f.operand(phi, target.pred_index as usize), exit.block, entry)
        })
    })
}
