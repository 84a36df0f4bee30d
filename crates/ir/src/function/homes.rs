//! How a node knows its parent block, so that splitting and merging blocks takes time only for the shorter part.
//!
//! All nodes of a block hold one [`NodeHome`]. Nearly always that is the block's own number, which costs nothing to look
//! up. A long run of nodes that moves to another block gets an entry in a table instead. From then on the run moves by
//! a change of that entry, and only the shorter part is relabelled. So a node is relabelled O(log n) times.

use super::{Block, Function, Value};

/// A run of at most this many nodes is simply relabelled.
const SHORT_RUN: usize = 64;

/// A block, an entry of the table of indirect homes, or nothing.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct NodeHome(u32);

impl NodeHome {
    pub const NONE: NodeHome = NodeHome(u32::MAX);
    const FIRST_INDIRECT: u32 = 1 << 31;

    #[inline]
    fn direct(block: Block) -> NodeHome {
        NodeHome(block.0)
    }

    #[inline]
    fn table_index(self) -> Option<usize> {
        self.0.checked_sub(NodeHome::FIRST_INDIRECT).map(|index| index as usize)
    }
}

impl Function {
    /// `None` for a node in no block.
    #[inline]
    pub(super) fn block_at(&self, home: NodeHome) -> Option<Block> {
        match home.table_index() {
            None => Some(Block(home.0)),
            Some(index) => self.indirect_homes.get(index).copied(),
        }
    }

    /// The home of a node that joins `block` next to `neighbour`, or else alone.
    #[inline]
    pub(super) fn home_beside(&self, neighbour: Option<Value>, block: Block) -> NodeHome {
        neighbour.map_or(NodeHome::direct(block), |node| self.node(node).home)
    }

    /// Gives the nodes of `to` and of `from` their homes, after `first` and all behind it went from the one to the end
    /// of the other. Either `to` had no nodes before, or `from` has none now.
    pub(super) fn rehome(&mut self, first: Value, from: Block, to: Block) {
        let old_home = self.node(first).home;
        // The nodes that did not move, nearest first.
        let nearest_unmoved = self.prev(first).or(self.last_node(from));
        if !self.is_longer_run(first, nearest_unmoved) {
            let home = self.home_beside(self.prev(first), to);
            return self.relabel(Some(first), Function::next, home);
        }
        let home = match old_home.table_index() {
            Some(index) => {
                self.indirect_homes[index] = to;
                old_home
            }
            None => {
                let home = NodeHome(NodeHome::FIRST_INDIRECT + self.indirect_homes.len() as u32);
                self.indirect_homes.push(to);
                self.relabel(Some(first), Function::next, home);
                home
            }
        };
        let is_merge = self.prev(first).is_some();
        self.relabel(nearest_unmoved, Function::prev, if is_merge { home } else { NodeHome::direct(from) });
    }

    /// Whether the run that starts at `first` is long, and longer than the one that ends at `other_last`.
    fn is_longer_run(&self, first: Value, other_last: Option<Value>) -> bool {
        let mut run = std::iter::successors(Some(first), |&node| self.next(node)).skip(SHORT_RUN);
        let mut other = std::iter::successors(other_last, |&node| self.prev(node));
        run.any(|_| other.next().is_none())
    }

    #[inline]
    fn relabel(&mut self, mut cursor: Option<Value>, step: impl Fn(&Function, Value) -> Option<Value>, home: NodeHome) {
        while let Some(node) = cursor {
            self.node_mut(node).home = home;
            cursor = step(self, node);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FnAttrs, Loc, NodeData, Op, Signature, Type};

    fn assert_homes(f: &Function) {
        for block in f.blocks() {
            assert!(f.nodes(block).all(|node| f.block(node) == block), "{block}");
        }
    }

    #[test]
    fn nodes_know_their_blocks_after_splits_and_merges() {
        const NODES: usize = 1000;
        for stride in [1, 7, 333, NODES - 1] {
            let mut f = Function::new(&Signature::default(), FnAttrs::empty());
            let trap = NodeData::new(Op::DebugTrap, Type::VOID);
            let nodes: Vec<Value> =
                (0..NODES).map(|_| f.at_end(Function::ENTRY, Loc::UNKNOWN).node(trap, &[])).collect();
            f.at_end(Function::ENTRY, Loc::UNKNOWN).terminate(Op::Unreachable, &[], &[]);
            let cuts: Vec<Value> = (1..40).map(|step| nodes[step * stride % NODES]).collect();
            for &cut in &cuts {
                let head = f.block(cut);
                let tail = f.split_block(cut);
                f.at_end(head, Loc::UNKNOWN).jump(tail);
                f.before(cut).node(trap, &[]);
                assert_eq!(f.block(cut), tail);
                assert_homes(&f);
            }
            for &cut in cuts.iter().rev() {
                let head = f.single_pred(f.block(cut)).unwrap();
                f.merge_successor(head);
                assert_homes(&f);
            }
            assert!(nodes.iter().all(|&node| f.block(node) == Function::ENTRY));
        }
    }
}
