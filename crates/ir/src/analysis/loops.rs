//! The forest of natural loops. A cycle with several entries is not a loop here.
//!
//! Headers are visited innermost first. A walk back from a header's latches collects the blocks that have no loop yet,
//! and crosses a finished loop in one step, so the whole takes near-linear time at any depth.

use cranelift_entity::{EntityRef, entity_impl, packed_option::PackedOption};

use super::{BlockOrder, Dominators, refill};
use crate::{Block, Edge, Function, Op};

/// An inner loop has a lower number than the loops around it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

struct LoopData {
    header: Block,
    parent: PackedOption<Loop>,
    /// While building, a shortcut towards the outermost loop found so far.
    outermost: Loop,
    depth: u32,
    /// The loop's blocks are `size` from `start` in `Loops::blocks`; the first `own` are in no inner loop.
    start: u32,
    size: u32,
    own: u32,
}

#[derive(Default)]
pub struct Loops {
    loops: Vec<LoopData>,
    innermost: Vec<PackedOption<Loop>>,
    blocks: Vec<Block>,
    pending: Vec<Block>,
    cursors: Vec<u32>,
    /// The positions of the headers.
    headers: Vec<u32>,
}

impl Loops {
    pub fn compute(&mut self, f: &Function, order: &BlockOrder, dominators: &Dominators) {
        self.loops.clear();
        refill(&mut self.innermost, f.block_count(), None.into());
        if !order.has_cycle() {
            return;
        }
        let mut headers = std::mem::take(&mut self.headers);
        headers.extend(order.back_edges().iter().map(|&edge| order.position(f.succ(edge).block)));
        headers.sort_unstable();
        headers.dedup();
        for header in headers.drain(..).rev().map(|position| order.blocks()[position as usize]) {
            let latches = f.preds(header).iter().map(|pred| pred.block);
            self.pending.extend(latches.filter(|&latch| dominators.dominates(header, latch)));
            if !self.pending.is_empty() {
                self.discover_loop(f, order, header);
            }
        }
        self.headers = headers;
        self.list_blocks(order);
    }

    fn discover_loop(&mut self, f: &Function, order: &BlockOrder, header: Block) {
        let id = Loop::new(self.loops.len());
        self.loops.push(LoopData { header, parent: None.into(), outermost: id, depth: 1, start: 0, size: 1, own: 1 });
        self.innermost[header.index()] = id.into();
        while let Some(mut block) = self.pending.pop() {
            if let Some(inner) = self.innermost(block) {
                let inner = self.find_outermost(inner);
                if inner == id {
                    continue;
                }
                let data = &mut self.loops[inner.index()];
                data.parent = id.into();
                data.outermost = id;
                block = data.header;
                self.loops[id.index()].size += data.size;
            } else {
                self.innermost[block.index()] = id.into();
                self.loops[id.index()].size += 1;
                self.loops[id.index()].own += 1;
            }
            self.pending.extend(f.preds(block).iter().map(|pred| pred.block).filter(|&b| order.is_reachable(b)));
        }
    }

    fn find_outermost(&mut self, mut id: Loop) -> Loop {
        while self.loops[id.index()].outermost != id {
            let above = self.loops[self.loops[id.index()].outermost.index()].outermost;
            self.loops[id.index()].outermost = above;
            id = above;
        }
        id
    }

    fn list_blocks(&mut self, order: &BlockOrder) {
        refill(&mut self.cursors, self.loops.len(), 0);
        let mut total = 0;
        for index in (0..self.loops.len()).rev() {
            let (cursor, depth) = match self.loops[index].parent.expand() {
                Some(parent) => (&mut self.cursors[parent.index()], self.loops[parent.index()].depth + 1),
                None => (&mut total, 1),
            };
            let data = &mut self.loops[index];
            data.start = *cursor;
            data.depth = depth;
            *cursor += data.size;
            self.cursors[index] = data.start + data.own;
        }
        refill(&mut self.blocks, total as usize, Function::ENTRY);
        for (cursor, data) in self.cursors.iter_mut().zip(&self.loops) {
            *cursor = data.start;
        }
        for &block in order.blocks() {
            if let Some(id) = self.innermost(block) {
                self.blocks[self.cursors[id.index()] as usize] = block;
                self.cursors[id.index()] += 1;
            }
        }
    }

    /// All loops, inner before outer.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        (0..self.loops.len() as u32).map(Loop)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// `None` too for a block that is newer than the analysis.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block.index()).and_then(|id| id.expand())
    }

    #[inline]
    pub fn header(&self, id: Loop) -> Block {
        self.loops[id.index()].header
    }

    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.header(id) == block)
    }

    #[inline]
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id.index()].parent.expand()
    }

    /// How many loops hold the block.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id.index()].depth)
    }

    /// A loop encloses itself.
    #[inline]
    pub fn encloses(&self, outer: Loop, inner: Loop) -> bool {
        let outer = &self.loops[outer.index()];
        self.loops[inner.index()].start.wrapping_sub(outer.start) < outer.size
    }

    #[inline]
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        self.innermost(block).is_some_and(|inner| self.encloses(id, inner))
    }

    /// The loop's own blocks, then those of its inner loops.
    #[inline]
    pub fn blocks(&self, id: Loop) -> &[Block] {
        let data = &self.loops[id.index()];
        &self.blocks[data.start as usize..][..data.size as usize]
    }

    /// The blocks that are in no inner loop, in reverse postorder, so the header first.
    #[inline]
    pub fn own_blocks(&self, id: Loop) -> &[Block] {
        &self.blocks(id)[..self.loops[id.index()].own as usize]
    }

    #[inline]
    pub fn is_innermost(&self, id: Loop) -> bool {
        self.loops[id.index()].own == self.loops[id.index()].size
    }

    /// The edges from outside the loop to its header.
    #[inline]
    pub fn entry_edges<'a>(&'a self, f: &'a Function, id: Loop) -> impl Iterator<Item = Edge> + 'a {
        f.preds(self.header(id)).iter().copied().filter(move |edge| !self.contains(id, edge.block))
    }

    /// The edges that leave the loop, also from its inner loops.
    pub fn exit_edges<'a>(&'a self, f: &'a Function, id: Loop) -> impl Iterator<Item = Edge> + 'a {
        let edges_from = |&block: &Block| (0..f.succs(block).len()).map(move |index| Edge::new(block, index));
        self.blocks(id).iter().flat_map(edges_from).filter(move |&edge| !self.contains(id, f.succ(edge).block))
    }

    /// The one block that enters the loop, if that is all it does.
    #[inline]
    pub fn preheader(&self, f: &Function, id: Loop) -> Option<Block> {
        let mut entries = self.entry_edges(f, id);
        let block = entries.next()?.block;
        (entries.next().is_none() && f.op(f.terminator(block)) == Op::Jump).then_some(block)
    }
}
