//! Facts about a function's control flow. Each analysis keeps its buffers from one computation to the next.

mod dominators;
mod frequency;
mod loops;
mod order;
mod semi_nca;
mod shape;

pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use loops::{Loop, Loops};
pub use order::BlockOrder;
pub use shape::LoopShape;

use crate::Function;

/// The analyses of one function, each computed on request and again only after its control flow has changed.
///
/// Ask first with a `need_` method, then borrow: that way several can be held at once. Borrowing checks that the
/// analysis is fresh. A pass that keeps one while it changes the control flow, or takes it from
/// [`Analyses::snapshot`], must know what still holds.
#[derive(Default)]
pub struct Analyses {
    order: BlockOrder,
    dominators: Dominators,
    loops: Loops,
    frequencies: Frequencies,
    /// How far the analyses were computed for `version` of the control flow.
    computed: Computed,
    version: u32,
}

/// Each analysis builds on those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Computed {
    #[default]
    Nothing,
    Order,
    Dominators,
    Loops,
    Frequencies,
}

/// The analyses as they were last computed, whatever has happened to the control flow since.
#[derive(Clone, Copy)]
pub struct Snapshot<'a>(&'a Analyses);

impl<'a> Snapshot<'a> {
    #[inline]
    #[track_caller]
    pub fn order(self) -> &'a BlockOrder {
        self.0.expect_computed(Computed::Order);
        &self.0.order
    }

    #[inline]
    #[track_caller]
    pub fn dominators(self) -> &'a Dominators {
        self.0.expect_computed(Computed::Dominators);
        &self.0.dominators
    }

    #[inline]
    #[track_caller]
    pub fn loops(self) -> &'a Loops {
        self.0.expect_computed(Computed::Loops);
        &self.0.loops
    }

    #[inline]
    #[track_caller]
    pub fn frequencies(self) -> &'a Frequencies {
        self.0.expect_computed(Computed::Frequencies);
        &self.0.frequencies
    }
}

impl Analyses {
    /// Call this on turning to another function.
    pub fn forget(&mut self) {
        self.computed = Computed::Nothing;
    }

    /// Returns whether any block was removed. The order is fresh afterwards.
    pub fn remove_unreachable_blocks(&mut self, f: &mut Function) -> bool {
        self.need_order(f);
        if self.order.blocks().len() < f.live_block_count() {
            for block in f.all_blocks() {
                if !self.order.is_reachable(block) && !f.is_block_removed(block) {
                    f.remove_block(block);
                }
            }
        }
        let has_changed = self.version != f.cfg_version();
        if has_changed {
            self.computed = Computed::Order;
            self.version = f.cfg_version();
        }
        has_changed
    }

    /// For a pass that has changed the control flow, and goes on with what was found before.
    #[inline]
    pub fn snapshot(&self) -> Snapshot<'_> {
        Snapshot(self)
    }

    #[inline]
    #[track_caller]
    fn expect_computed(&self, analysis: Computed) {
        debug_assert!(self.computed >= analysis, "the analysis was not asked for");
    }

    #[inline]
    #[track_caller]
    fn expect_fresh(&self, f: &Function, analysis: Computed) {
        self.expect_computed(analysis);
        debug_assert!(self.version == f.cfg_version(), "the control flow has changed since the analysis");
    }

    #[inline]
    #[track_caller]
    pub fn order(&self, f: &Function) -> &BlockOrder {
        self.expect_fresh(f, Computed::Order);
        &self.order
    }

    #[inline]
    #[track_caller]
    pub fn dominators(&self, f: &Function) -> &Dominators {
        self.expect_fresh(f, Computed::Dominators);
        &self.dominators
    }

    #[inline]
    #[track_caller]
    pub fn loops(&self, f: &Function) -> &Loops {
        self.expect_fresh(f, Computed::Loops);
        &self.loops
    }

    #[inline]
    #[track_caller]
    pub fn frequencies(&self, f: &Function) -> &Frequencies {
        self.expect_fresh(f, Computed::Frequencies);
        &self.frequencies
    }

    /// Whether the caller must compute the analysis, which from now on counts as computed.
    fn start_computing(&mut self, f: &Function, analysis: Computed) -> bool {
        if self.version != f.cfg_version() {
            self.computed = Computed::Nothing;
            self.version = f.cfg_version();
        }
        let is_stale = self.computed < analysis;
        self.computed = self.computed.max(analysis);
        is_stale
    }

    pub fn need_order(&mut self, f: &Function) {
        if self.start_computing(f, Computed::Order) {
            self.order.compute(f);
        }
    }

    /// Includes the order.
    pub fn need_dominators(&mut self, f: &Function) {
        self.need_order(f);
        if self.start_computing(f, Computed::Dominators) {
            self.dominators.compute(f, &self.order);
        }
    }

    /// Includes the dominators.
    pub fn need_loops(&mut self, f: &Function) {
        self.need_dominators(f);
        if self.start_computing(f, Computed::Loops) {
            self.loops.compute(f, &self.order, &self.dominators);
        }
    }

    /// Includes the loops.
    pub fn need_frequencies(&mut self, f: &Function) {
        self.need_loops(f);
        if self.start_computing(f, Computed::Frequencies) {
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
