//! Which operations and types a function may hold, so that a pass with nothing to do needs no walk to find that out.

use super::{Function, NodeData};
use crate::Op;

const WORD_BITS: usize = u64::BITS as usize;

/// All that a function has ever had. Removing a node takes nothing away; compaction starts anew.
#[derive(Clone, Copy, Default, Debug)]
pub(super) struct Census {
    ops: [u64; Op::ALL.len().div_ceil(WORD_BITS)],
    has_vectors: bool,
}

impl Census {
    #[inline(always)]
    pub fn add(&mut self, data: NodeData) {
        let number = data.op as usize;
        self.ops[number / WORD_BITS] |= 1 << (number % WORD_BITS);
        self.has_vectors |= data.ty.is_vector();
    }
}

impl Function {
    /// False only if no node has this operation.
    #[inline]
    pub fn may_have(&self, op: Op) -> bool {
        let number = op as usize;
        self.census.ops[number / WORD_BITS] >> (number % WORD_BITS) & 1 != 0
    }

    #[inline]
    pub fn may_have_any(&self, ops: &[Op]) -> bool {
        ops.iter().any(|&op| self.may_have(op))
    }

    /// Whether a node has one of these operations now.
    #[inline]
    pub fn has_any(&self, ops: &[Op]) -> bool {
        self.may_have_any(ops) && self.nodes.iter().any(|node| ops.contains(&node.op))
    }

    /// False only if no value is a vector.
    #[inline]
    pub fn may_have_vectors(&self) -> bool {
        self.census.has_vectors
    }
}
