//! Facts about a function's control flow. Each analysis keeps its buffers from one computation to the next.

mod dominators;
mod frequency;
mod loops;
mod order;
mod semi_nca;

pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use loops::{Loop, Loops};
pub use order::BlockOrder;

use crate::Function;

/// The analyses of one function, each computed on request and again only after its control flow has changed.
///
/// Ask first with a `need_` method, then borrow: that way several can be held at once. Borrowing checks that the
/// analysis is fresh. A pass that keeps one while it changes the control flow must know what still holds.
#[derive(Default)]
pub struct Analyses {
    pub order: BlockOrder,
    pub dominators: Dominators,
    pub loops: Loops,
    pub frequencies: Frequencies,
    /// How many of the four, in that order, hold for `version`.
    valid: u8,
    version: u32,
}

impl Analyses {
    /// Call this on turning to another function.
    pub fn forget(&mut self) {
        self.valid = 0;
    }

    /// Returns whether there were any. The order is fresh afterwards.
    pub fn remove_unreachable_blocks(&mut self, f: &mut Function) -> bool {
        self.need_order(f);
        if self.order.blocks().len() < f.block_count() {
            for block in f.all_blocks() {
                if !self.order.is_reachable(block) && !f.is_block_removed(block) {
                    f.remove_block(block);
                }
            }
        }
        let has_changed = self.version != f.cfg_version();
        if has_changed {
            self.valid = 1;
            self.version = f.cfg_version();
        }
        has_changed
    }

    #[inline]
    #[track_caller]
    fn expect_fresh(&self, f: &Function, rank: u8) {
        debug_assert!(self.valid >= rank, "the analysis was not asked for");
        debug_assert!(self.version == f.cfg_version(), "the control flow has changed since the analysis");
    }

    #[inline]
    #[track_caller]
    pub fn order(&self, f: &Function) -> &BlockOrder {
        self.expect_fresh(f, 1);
        &self.order
    }

    #[inline]
    #[track_caller]
    pub fn dominators(&self, f: &Function) -> &Dominators {
        self.expect_fresh(f, 2);
        &self.dominators
    }

    #[inline]
    #[track_caller]
    pub fn loops(&self, f: &Function) -> &Loops {
        self.expect_fresh(f, 3);
        &self.loops
    }

    #[inline]
    #[track_caller]
    pub fn frequencies(&self, f: &Function) -> &Frequencies {
        self.expect_fresh(f, 4);
        &self.frequencies
    }

    /// Whether the analysis of this rank must be computed; it then counts as valid.
    fn is_stale(&mut self, f: &Function, rank: u8) -> bool {
        if self.version != f.cfg_version() {
            self.valid = 0;
            self.version = f.cfg_version();
        }
        let is_stale = self.valid < rank;
        self.valid = self.valid.max(rank);
        is_stale
    }

    pub fn need_order(&mut self, f: &Function) {
        if self.is_stale(f, 1) {
            self.order.compute(f);
        }
    }

    /// Includes the order.
    pub fn need_dominators(&mut self, f: &Function) {
        self.need_order(f);
        if self.is_stale(f, 2) {
            self.dominators.compute(f, &self.order);
        }
    }

    /// Includes the dominators.
    pub fn need_loops(&mut self, f: &Function) {
        self.need_dominators(f);
        if self.is_stale(f, 3) {
            self.loops.compute(f, &self.order, &self.dominators);
        }
    }

    /// Includes the loops.
    pub fn need_frequencies(&mut self, f: &Function) {
        self.need_loops(f);
        if self.is_stale(f, 4) {
            self.frequencies.compute(f, &self.order, &self.loops);
        }
    }
}

/// Empties `table` and fills it with `len` copies of `value`, keeping its memory.
#[inline]
pub fn refill<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
    table.clear();
    table.resize(len, value);
}

/// The work that a search may do in a function of this size.
///
/// In a huge function each step misses the cache, so its instructions beyond the first thousands earn less.
#[inline]
pub fn budget(per_instruction: usize, instructions: usize) -> usize {
    const AT_FULL_RATE: usize = 20_000;
    per_instruction * (instructions.min(AT_FULL_RATE) + instructions.saturating_sub(AT_FULL_RATE) / 4)
}
