//! The form that the loop passes expect, and the names of its parts.

use graver_ir::analysis::{Loop, Loops};
use graver_ir::{Block, Builder, Edge, Function, Op, Value};
use smallvec::SmallVec;

use crate::edit::gather_edges;
use crate::{Context, Rewrites};

/// Gives a preheader to each loop that can have one, and leaves the loop analysis fresh. Returns whether there are
/// loops at all.
pub(super) fn prepare_loops(f: &mut Function, cx: &mut Context) -> bool {
    cx.analyses.need_order(f);
    if !cx.analyses.order.has_cycle() {
        return false;
    }
    cx.analyses.need_loops(f);
    let loops = &cx.analyses.loops;
    for id in loops.iter() {
        if preheader(f, loops, id).is_none() {
            let entries: SmallVec<[Edge; 4]> = entry_edges(f, loops, id).collect();
            if entries.iter().all(|&edge| f.can_redirect(edge)) && cx.rewrites.allow() {
                gather_edges(f, loops.header(id), &entries);
            }
        }
    }
    cx.analyses.need_loops(f);
    !cx.analyses.loops.is_empty()
}

pub(super) fn entry_edges<'a>(f: &'a Function, loops: &'a Loops, id: Loop) -> impl Iterator<Item = Edge> + 'a {
    f.preds(loops.header(id)).iter().copied().filter(move |edge| !loops.contains(id, edge.block))
}

pub(super) fn exit_edges<'a>(f: &'a Function, loops: &'a Loops, id: Loop) -> impl Iterator<Item = Edge> + 'a {
    let edges = loops.blocks(id).iter().flat_map(|&block| (0..f.succs(block).len()).map(move |i| Edge::new(block, i)));
    edges.filter(move |&edge| !loops.contains(id, f.succ(edge).block))
}

/// The one block that enters the loop, if that is all it does.
pub(super) fn preheader(f: &Function, loops: &Loops, id: Loop) -> Option<Block> {
    let mut entries = entry_edges(f, loops, id);
    let block = entries.next()?.block;
    (entries.next().is_none() && f.op(f.terminator(block)) == Op::Jump).then_some(block)
}

/// Clears away what a rewrite left unused, so that the next pass sees the loop's true size and uses.
pub(super) fn remove_dead_nodes(f: &mut Function, block: Block, rewrites: &mut Rewrites) {
    let mut cursor = f.last_node(block);
    while let Some(node) = cursor {
        cursor = f.prev(node);
        if f.is_dead(node) && rewrites.allow() {
            f.remove(node);
        }
    }
}

/// Weights the latch of a loop that only does the iterations that a faster one leaves over.
pub(super) fn expect_few_trips(f: &mut Function, shape: &Shape) {
    for index in 0..f.succs(shape.latch).len() {
        let stays = f.succs(shape.latch)[index].block == shape.header;
        f.set_weight(Edge::new(shape.latch, index), if stays { 2 } else { 1 });
    }
}

/// A loop with a preheader and one back edge.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    pub loops: &'a Loops,
    pub id: Loop,
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
}

impl<'a> Shape<'a> {
    pub fn of(f: &Function, loops: &'a Loops, id: Loop) -> Option<Shape<'a>> {
        let header = loops.header(id);
        let [first, second] = f.preds(header) else { return None };
        let preheader = preheader(f, loops, id)?;
        let latch = if first.block == preheader { second.block } else { first.block };
        Some(Shape { loops, id, preheader, header, latch })
    }

    /// As [`Shape::of`], for a loop that holds no other.
    pub fn of_innermost(f: &Function, loops: &'a Loops, id: Loop) -> Option<Shape<'a>> {
        loops.is_innermost(id).then(|| Shape::of(f, loops, id)).flatten()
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
    pub fn own_blocks(&self) -> &'a [Block] {
        self.loops.own_blocks(self.id)
    }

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

    /// The edge by which the latch's branch leaves the loop.
    pub fn latch_exit(&self, f: &Function) -> Option<Edge> {
        let index = f.succs(self.latch).iter().position(|succ| !self.contains(succ.block))?;
        (f.op(f.terminator(self.latch)) == Op::Branch).then(|| Edge::new(self.latch, index))
    }

    /// Whether every iteration that starts reaches the latch.
    pub fn runs_to_latch(&self, f: &Function) -> bool {
        let blocks = self.own_blocks();
        let goes_on = |(place, &block): (usize, &Block)| {
            block == self.latch || f.succs(block).iter().all(|succ| blocks[place + 1..].contains(&succ.block))
        };
        const MAX_BLOCKS: usize = 32;
        self.loops.is_innermost(self.id)
            && blocks.len() <= MAX_BLOCKS
            && blocks.iter().enumerate().all(goes_on)
            && !blocks.iter().flat_map(|&block| f.nodes(block)).any(|node| f.may_not_continue(node))
    }
}
