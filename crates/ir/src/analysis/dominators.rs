//! The dominator tree, by the Semi-NCA algorithm. Numbering it in preorder makes "dominates" a range test.

use cranelift_entity::{EntityRef, packed_option::PackedOption};

use super::{BlockOrder, refill};
use crate::{Block, Function};

#[derive(Clone, Copy, Default)]
struct TreeNode {
    parent: PackedOption<Block>,
    /// The block's place in `preorder`. It dominates the `size` blocks from there on; an unreachable one, none.
    place: u32,
    size: u32,
    depth: u32,
}

/// A block during construction. Blocks are named here by their place in the depth-first search.
#[derive(Clone, Copy)]
struct Vertex {
    ancestor: u32,
    semi: u32,
    /// The least `semi` on the compressed path to `ancestor`.
    least: u32,
    idom: u32,
}

#[derive(Default)]
pub struct Dominators {
    tree: Vec<TreeNode>,
    preorder: Vec<Block>,
    vertices: Vec<Vertex>,
    numbers: Vec<u32>,
    path: Vec<u32>,
}

impl Dominators {
    pub fn compute(&mut self, f: &Function, order: &BlockOrder) {
        self.find_idoms(f, order);
        refill(&mut self.tree, f.block_count(), TreeNode::default());
        for (number, &(block, _)) in order.search_tree.iter().enumerate().skip(1).rev() {
            let parent = order.search_tree[self.vertices[number].idom as usize].0;
            let node = &mut self.tree[block.index()];
            (node.parent, node.size) = (parent.into(), node.size + 1);
            self.tree[parent.index()].size += node.size;
        }
        self.tree[Function::ENTRY.index()].size += 1;

        // Children take their places in reverse postorder; `numbers` holds each block's next free place.
        refill(&mut self.preorder, order.blocks().len(), Function::ENTRY);
        self.numbers[Function::ENTRY.index()] = 1;
        for &block in &order.blocks()[1..] {
            let parent = self.tree[block.index()].parent.unwrap().index();
            let (place, depth) = (self.numbers[parent], self.tree[parent].depth + 1);
            let node = &mut self.tree[block.index()];
            (node.place, node.depth) = (place, depth);
            self.numbers[parent] += node.size;
            self.numbers[block.index()] = place + 1;
            self.preorder[place as usize] = block;
        }
    }

    fn find_idoms(&mut self, f: &Function, order: &BlockOrder) {
        refill(&mut self.numbers, f.block_count(), u32::MAX);
        self.vertices.clear();
        for (number, &(block, parent)) in (0..).zip(&order.search_tree) {
            self.numbers[block.index()] = number;
            self.vertices.push(Vertex { ancestor: parent, semi: number, least: number, idom: parent });
        }
        for number in (1..self.vertices.len()).rev() {
            let mut semi = self.vertices[number].idom;
            for pred in f.preds(order.search_tree[number].0) {
                let pred = self.numbers[pred.block.index()];
                if pred != u32::MAX {
                    semi = semi.min(self.least_semi(pred, number as u32));
                }
            }
            let vertex = &mut self.vertices[number];
            (vertex.semi, vertex.least) = (semi, semi);
        }
        for number in 1..self.vertices.len() {
            let Vertex { mut idom, semi, .. } = self.vertices[number];
            while idom > semi {
                idom = self.vertices[idom as usize].idom;
            }
            self.vertices[number].idom = idom;
        }
    }

    /// The least semidominator on the way up from `start` through the vertices numbered above `current`.
    #[inline]
    fn least_semi(&mut self, start: u32, current: u32) -> u32 {
        if start <= current {
            return start;
        }
        let mut top = start;
        while self.vertices[top as usize].ancestor > current {
            self.path.push(top);
            top = self.vertices[top as usize].ancestor;
        }
        let Vertex { ancestor, mut least, .. } = self.vertices[top as usize];
        while let Some(below) = self.path.pop() {
            let vertex = &mut self.vertices[below as usize];
            least = least.min(vertex.least);
            (vertex.ancestor, vertex.least) = (ancestor, least);
        }
        least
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
