//! What a front end asks for one loop, as with `#pragma omp simd` or `#pragma unroll`.
//!
//! The hints are the second operand of an [`Op::LoopHints`] node in the loop, so they follow it through rotation,
//! inlining and cloning. The first operand ties them to their loop: it is a phi of the header that is true in the first
//! iteration only. If the loop ceases to be one, that phi folds, and an enclosing loop can't take the hints for its own.

use crate::analysis::LoopShape;
use crate::{Function, Op, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct LoopHints {
    pub flags: LoopFlags,
    /// Each of these is zero if it is left to the optimizer.
    pub vector_lanes: u16,
    pub interleave_count: u16,
    pub unroll_count: u16,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
    pub struct LoopFlags: u16 {
        /// Vectorize even where the cost model advises against it.
        const VECTORIZE = 1 << 0;
        const NO_VECTORIZE = 1 << 1;
        /// No iteration depends on another through memory.
        const PARALLEL = 1 << 2;
        /// Unroll in full if the trip count is known, and otherwise in part.
        const UNROLL = 1 << 3;
        const UNROLL_FULL = 1 << 4;
        const NO_UNROLL = 1 << 5;
        const NO_RUNTIME_UNROLL = 1 << 6;
    }
}

impl LoopHints {
    pub fn to_bits(self) -> u64 {
        let fields = [self.unroll_count, self.interleave_count, self.vector_lanes, self.flags.bits()];
        fields.into_iter().fold(0, |bits, field| bits << u16::BITS | u64::from(field))
    }

    fn from_bits(bits: u64) -> LoopHints {
        let field = |index: u32| (bits >> (index * u16::BITS)) as u16;
        let flags = LoopFlags::from_bits_truncate(field(0));
        LoopHints { flags, vector_lanes: field(1), interleave_count: field(2), unroll_count: field(3) }
    }

    #[inline]
    pub fn has(self, flags: LoopFlags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn forces_vectors(self) -> bool {
        self.has(LoopFlags::VECTORIZE) || self.vector_lanes > 1
    }

    pub fn forces_unrolling(self) -> bool {
        self.has(LoopFlags::UNROLL | LoopFlags::UNROLL_FULL) || self.unroll_count > 1
    }
}

impl LoopShape<'_> {
    /// The node that holds this loop's hints.
    fn hints_node(&self, f: &Function) -> Option<Value> {
        let anchors = f.phis(self.header).filter(|&phi| f.ty(phi) == Type::I1 && f.is_zero(self.next_of(f, phi)));
        anchors.flat_map(|phi| f.users(phi)).find(|&user| f.op(user) == Op::LoopHints && self.contains(f.block(user)))
    }

    /// For a pass that has done what they ask, or after which they would be wrong.
    pub fn drop_hints(&self, f: &mut Function) {
        if let Some(node) = self.hints_node(f) {
            let anchor = f.operand(node, 0);
            f.remove(node);
            if f.is_unused(anchor) {
                f.remove(anchor);
            }
        }
    }

    pub fn hints(&self, f: &Function) -> LoopHints {
        let bits = self.hints_node(f).and_then(|node| f.const_bits(f.operand(node, 1)));
        bits.map_or_else(LoopHints::default, LoopHints::from_bits)
    }
}
