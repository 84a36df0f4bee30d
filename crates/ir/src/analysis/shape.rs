//! A loop in simplified form, which the loop passes expect, and the names of its parts.

use super::{Loop, Loops};
use crate::{Block, Builder, Edge, Function, Op, Value};

/// A loop with a preheader and one back edge.
#[derive(Clone, Copy)]
pub struct LoopShape<'a> {
    pub loops: &'a Loops,
    pub id: Loop,
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
}

impl<'a> LoopShape<'a> {
    pub fn of(f: &Function, loops: &'a Loops, id: Loop) -> Option<LoopShape<'a>> {
        let header = loops.header(id);
        let [first, second] = f.preds(header) else { return None };
        let preheader = loops.preheader(f, id)?;
        let latch = if first.block == preheader { second.block } else { first.block };
        Some(LoopShape { loops, id, preheader, header, latch })
    }

    /// As [`LoopShape::of`], for a loop that holds no other.
    pub fn of_innermost(f: &Function, loops: &'a Loops, id: Loop) -> Option<LoopShape<'a>> {
        if loops.is_innermost(id) { LoopShape::of(f, loops, id) } else { None }
    }

    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.loops.contains(self.id, block)
    }

    /// Whether the value is computed outside the loop.
    #[inline]
    pub fn is_invariant(&self, f: &Function, value: Value) -> bool {
        !f.defining_block(value).is_some_and(|block| self.contains(block))
    }

    pub fn is_used_outside(&self, f: &Function, value: Value) -> bool {
        f.users(value).any(|user| !self.contains(f.block(user)))
    }

    /// The blocks that are in no inner loop, in reverse postorder.
    #[inline]
    pub fn own_blocks(&self) -> &'a [Block] {
        self.loops.own_blocks(self.id)
    }

    #[inline]
    pub fn own_nodes(&self, f: &'a Function) -> impl Iterator<Item = Value> + use<'a> {
        self.own_blocks().iter().flat_map(|&block| f.nodes(block))
    }

    /// Which operand of a header phi comes from the preheader.
    #[inline]
    pub fn entry_index(&self, f: &Function) -> usize {
        f.succs(self.preheader)[0].pred_index as usize
    }

    /// What a header phi is in the first iteration.
    #[inline]
    pub fn start_of(&self, f: &Function, phi: Value) -> Value {
        f.operand(phi, self.entry_index(f))
    }

    /// What a header phi will be in the next iteration.
    #[inline]
    pub fn next_of(&self, f: &Function, phi: Value) -> Value {
        f.operand(phi, 1 - self.entry_index(f))
    }

    /// Gives a header phi both its operands.
    pub fn set_phi(&self, f: &mut Function, phi: Value, start: Value, next: Value) {
        f.set_operands(phi, &if self.entry_index(f) == 0 { [start, next] } else { [next, start] });
    }

    pub fn in_preheader<'f>(&self, f: &'f mut Function) -> Builder<'f> {
        f.before(f.terminator(self.preheader))
    }

    /// The edge from the latch to the header.
    #[inline]
    pub fn back_edge(&self, f: &Function) -> Edge {
        f.preds(self.header)[1 - self.entry_index(f)]
    }

    /// The edge by which the latch's branch leaves the loop.
    pub fn latch_exit(&self, f: &Function) -> Option<Edge> {
        let index = f.succs(self.latch).iter().position(|succ| !self.contains(succ.block))?;
        (f.op(f.terminator(self.latch)) == Op::Branch).then(|| Edge::new(self.latch, index))
    }

    /// Whether every iteration that starts reaches the latch.
    pub fn runs_to_latch(&self, f: &Function) -> bool {
        const MAX_BLOCKS: usize = 32;
        let blocks = self.own_blocks();
        let goes_on = |(position, &block): (usize, &Block)| {
            block == self.latch || f.succs(block).iter().all(|succ| blocks[position + 1..].contains(&succ.block))
        };

        self.loops.is_innermost(self.id)
            && blocks.len() <= MAX_BLOCKS
            && blocks.iter().enumerate().all(goes_on)
            && !blocks.iter().flat_map(|&block| f.nodes(block)).any(|node| f.may_not_continue(node))
    }
}
