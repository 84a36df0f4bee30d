//! The reachable blocks in reverse postorder, where a block follows all that dominate it.

use cranelift_entity::EntityRef;

use super::refill;
use crate::{Block, Function};

const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub struct BlockOrder {
    blocks: Vec<Block>,
    positions: Vec<u32>,
    /// The search's preorder: each block, and the place here of its parent.
    pub(super) search_tree: Vec<(Block, u32)>,
    stack: Vec<Visit>,
}

/// A block whose successors are being searched.
#[derive(Clone, Copy)]
struct Visit {
    block: Block,
    /// In `search_tree`.
    place: u32,
    /// How many of its successors are still to be tried.
    remaining: u32,
}

impl BlockOrder {
    pub fn compute(&mut self, f: &Function) {
        self.blocks.clear();
        self.search_tree.clear();
        refill(&mut self.positions, f.block_count(), UNREACHED);
        let mut current = self.open(f, Function::ENTRY, 0);
        loop {
            // Last successor first, so that the first comes first in the reversed order.
            let succs = &f.succs(current.block)[..current.remaining as usize];
            if let Some(index) = succs.iter().rposition(|succ| self.positions[succ.block.index()] == UNREACHED) {
                self.stack.push(Visit { remaining: index as u32, ..current });
                current = self.open(f, succs[index].block, current.place);
            } else {
                self.blocks.push(current.block);
                let Some(parent) = self.stack.pop() else { break };
                current = parent;
            }
        }
        self.blocks.reverse();
        for (position, block) in self.blocks.iter().enumerate() {
            self.positions[block.index()] = position as u32;
        }
    }

    #[inline]
    fn open(&mut self, f: &Function, block: Block, parent: u32) -> Visit {
        self.positions[block.index()] = 0;
        self.search_tree.push((block, parent));
        Visit { block, place: self.search_tree.len() as u32 - 1, remaining: f.succs(block).len() as u32 }
    }

    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Every block: the reachable ones in order, and then the others as they came in the input.
    pub fn with_unreachable(&self, f: &Function) -> Vec<Block> {
        let mut all = self.blocks.clone();
        all.extend(f.blocks().filter(|&block| !self.is_reachable(block)));
        all[self.blocks.len()..].sort_by_key(|&block| f.last_node(block).and_then(|node| f.loc(node).offset()));
        all
    }

    /// Where the block is in the order; `u32::MAX` if it is unreachable or newer than the analysis.
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions.get(block.index()).copied().unwrap_or(UNREACHED)
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != UNREACHED
    }
}
