//! The dominator tree. Numbering it in preorder makes "dominates" a range test.
//!
//! One sweep over the forward edges gives the tree of a reducible graph: a block's parent is the nearest common
//! dominator of its predecessors. Where that is wrong or slow, [`SemiNca`] takes over.

use cranelift_entity::{EntityRef, packed_option::PackedOption};

use super::semi_nca::SemiNca;
use super::{BlockOrder, refill};
use crate::{Block, Function};

/// How many steps up the tree the sweep may take, for each block.
const STEPS_PER_BLOCK: usize = 16;

#[derive(Clone, Copy, Default)]
struct DomTreeNode {
    parent: PackedOption<Block>,
    /// The block's place in `preorder`. It dominates the `size` blocks from there on; an unreachable one, none.
    place: u32,
    size: u32,
    depth: u32,
}

#[derive(Default)]
pub struct Dominators {
    tree: Vec<DomTreeNode>,
    preorder: Vec<Block>,
    /// By position in the order, the position of the parent.
    parents: Vec<u32>,
    /// By position in the order, the size of the subtree and later the next free place in it.
    counts: Vec<u32>,
    semi_nca: SemiNca,
}

impl Dominators {
    pub fn compute(&mut self, f: &Function, order: &BlockOrder) {
        refill(&mut self.parents, order.blocks().len(), 0);
        if self.sweep(f, order).is_some() {
            self.build_tree(f, order);
            if order.back_edges().iter().all(|&edge| self.dominates(f.succ(edge).block, edge.block)) {
                return;
            }
        }
        for (block, parent) in self.semi_nca.idoms(f) {
            self.parents[order.position(block) as usize] = order.position(parent);
        }
        self.build_tree(f, order);
    }

    /// Finds the parents as if there were no back edges. `None` if that takes too long.
    fn sweep(&mut self, f: &Function, order: &BlockOrder) -> Option<()> {
        let mut steps = STEPS_PER_BLOCK * order.blocks().len();
        for (position, &block) in (0..).zip(order.blocks()).skip(1) {
            let mut earlier =
                f.preds(block).iter().map(|pred| order.position(pred.block)).filter(|&pred| pred < position);
            let mut common = earlier.next()?;
            for mut other in earlier {
                while other != common {
                    steps = steps.checked_sub(1)?;
                    let later = common.max(other);
                    common = common.min(other);
                    other = self.parents[later as usize];
                }
            }
            self.parents[position as usize] = common;
        }
        Some(())
    }

    fn build_tree(&mut self, f: &Function, order: &BlockOrder) {
        let blocks = order.blocks();
        refill(&mut self.counts, blocks.len(), 1);
        refill(&mut self.tree, f.block_count(), DomTreeNode::default());
        refill(&mut self.preorder, blocks.len(), Function::ENTRY);
        let counts = &mut self.counts[..];
        let tree = &mut self.tree[..];
        for (position, &parent) in self.parents.iter().enumerate().skip(1).rev() {
            counts[parent as usize] += counts[position];
        }
        tree[Function::ENTRY.index()].size = counts[0];
        counts[0] = 1;
        for (position, (&block, &parent)) in blocks.iter().zip(&self.parents).enumerate().skip(1) {
            let above = blocks[parent as usize];
            let place = counts[parent as usize];
            let size = counts[position];
            counts[position] = place + 1;
            counts[parent as usize] += size;
            tree[block.index()] =
                DomTreeNode { parent: above.into(), place, size, depth: tree[above.index()].depth + 1 };
            self.preorder[place as usize] = block;
        }
    }

    /// `None` for the entry and for unreachable blocks.
    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.tree[block.index()].parent.expand()
    }

    /// A reachable block dominates itself. An unreachable one dominates nothing, and only the entry dominates it.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let above = &self.tree[above.index()];
        self.tree[below.index()].place.wrapping_sub(above.place) < above.size
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.tree[block.index()].depth
    }

    /// The tree in preorder. Siblings are in reverse postorder, so a block of a reducible graph comes after the
    /// sources of all its forward edges.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// Where a reachable block is in [`Dominators::preorder`].
    #[inline]
    pub fn place(&self, block: Block) -> u32 {
        self.tree[block.index()].place
    }

    /// The blocks that `block` dominates, itself first.
    #[inline]
    pub fn subtree(&self, block: Block) -> &[Block] {
        let node = &self.tree[block.index()];
        &self.preorder[node.place as usize..][..node.size as usize]
    }

    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let mut rest = self.subtree(block).get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let &child = rest.first()?;
            rest = &rest[self.tree[child.index()].size as usize..];
            Some(child)
        })
    }

    /// The nearest block that dominates two reachable ones. It climbs from `first`.
    pub fn common(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self.tree[first.index()].parent.unwrap();
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FnAttrs, Signature};

    /// Whether `target` can be reached without passing `avoided`.
    fn reaches(f: &Function, avoided: Block, target: Block) -> bool {
        let mut pending = vec![Function::ENTRY];
        let mut seen = vec![avoided];
        while let Some(block) = pending.pop() {
            if !seen.contains(&block) {
                seen.push(block);
                pending.extend(f.succs(block).iter().map(|succ| succ.block));
            }
        }
        seen[1..].contains(&target)
    }

    #[test]
    fn every_graph_of_five_blocks_gets_its_tree() {
        let mut order = BlockOrder::default();
        let mut dominators = Dominators::default();
        let pairs: Vec<(usize, usize)> =
            (0..5).flat_map(|from| (1..5).map(move |to| (from, to))).filter(|(from, to)| from != to).collect();
        for edges in 0..1u32 << pairs.len() {
            let mut f = Function::new(&Signature::default(), FnAttrs::empty());
            for _ in 1..5 {
                f.add_block();
            }
            for (_, &(from, to)) in pairs.iter().enumerate().filter(|(bit, _)| edges >> bit & 1 != 0) {
                f.add_edge(Block::new(from), Block::new(to));
            }
            order.compute(&f);
            dominators.compute(&f, &order);
            for (&above, &below) in
                order.blocks().iter().flat_map(|above| order.blocks().iter().map(move |below| (above, below)))
            {
                assert_eq!(dominators.dominates(above, below), !reaches(&f, above, below), "graph {edges:#x}");
            }
        }
    }
}
