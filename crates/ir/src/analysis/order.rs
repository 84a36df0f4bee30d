//! The reachable blocks in reverse postorder, where a block follows all that dominate it.

use cranelift_entity::EntityRef;

use super::refill;
use crate::{Block, Edge, Function};

const UNREACHED: u32 = u32::MAX;
/// The positions of blocks during the search.
const OPEN: u32 = 0;
const CLOSED: u32 = 1;

#[derive(Default)]
pub struct BlockOrder {
    blocks: Vec<Block>,
    positions: Vec<u32>,
    back_edges: Vec<Edge>,
    stack: Vec<Visit>,
}

/// A block whose successors are being searched.
#[derive(Clone, Copy)]
struct Visit {
    block: Block,

    /// How many of its successors are still to be tried.
    remaining: u32,
}

impl BlockOrder {
    pub fn compute(&mut self, f: &Function) {
        self.blocks.clear();
        self.back_edges.clear();
        refill(&mut self.positions, f.block_count(), UNREACHED);
        self.positions[Function::ENTRY.index()] = OPEN;
        let mut block = Function::ENTRY;
        let mut succs = f.succs(Function::ENTRY);
        loop {
            // Last successor first, so that the first comes first in the reversed order.
            while let [rest @ .., succ] = succs {
                succs = rest;
                match self.positions[succ.block.index()] {
                    UNREACHED => {
                        self.stack.push(Visit { block, remaining: rest.len() as u32 });
                        self.positions[succ.block.index()] = OPEN;
                        block = succ.block;
                        succs = f.succs(succ.block);
                    }
                    OPEN => self.back_edges.push(Edge::new(block, rest.len())),
                    _ => {}
                }
            }
            self.positions[block.index()] = CLOSED;
            self.blocks.push(block);
            let Some(parent) = self.stack.pop() else { break };
            block = parent.block;
            succs = &f.succs(parent.block)[..parent.remaining as usize];
        }
        self.blocks.reverse();
        for (position, block) in self.blocks.iter().enumerate() {
            self.positions[block.index()] = position as u32;
        }
    }

    #[inline]
    pub fn has_cycle(&self) -> bool {
        !self.back_edges.is_empty()
    }

    /// The edges that don't lead to a later block. Every cycle has one.
    #[inline]
    pub fn back_edges(&self) -> &[Edge] {
        &self.back_edges
    }

    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Every block: the reachable ones in order, and then the others as they came in the input.
    pub fn with_unreachable(&self, f: &Function) -> Vec<Block> {
        let mut all = self.blocks.clone();
        all.extend(f.blocks().filter(|&block| !self.is_reachable(block)));
        all[self.blocks.len()..]
            .sort_by_key(|&block| f.last_node(block).and_then(|node| f.locations.position(f.loc(node)).offset()));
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
