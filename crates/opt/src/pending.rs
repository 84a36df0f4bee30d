//! What the passes have left for one another to do in the current function.
//!
//! A pass keeps only buffers from one run to the next. All that a later step needs to know of an earlier one is here.

use crate::interprocedural::CallWorklist;

/// One bit for each pass, by its place in the table of passes.
pub(crate) type PassSet = u128;

const MAX_PASSES: usize = PassSet::BITS as usize;

#[derive(Default)]
pub(crate) struct PendingWork {
    pub log: ChangeLog,
    pub calls: CallWorklist,
    /// The values from this number on are new to the combiner.
    pub combined_values: usize,
}

impl PendingWork {
    /// Forgets all, for another function.
    pub fn clear(&mut self) {
        self.log = ChangeLog::default();
        self.calls.clear();
        self.combined_values = 0;
    }
}

/// Counts the runs of passes on one function, from 1. The pipeline has a few hundred at most.
type Time = u16;

/// For each pass, when something last happened, or zero.
type Times = [Time; MAX_PASSES];

/// Which passes have changed the function since each pass last ran.
pub(crate) struct ChangeLog {
    now: Time,
    /// The passes that have changed the function at all.
    changed: PassSet,
    runs: Times,
    changes: Times,
    /// Only the runs that rewrote a good share of the function.
    large_changes: Times,
}

impl Default for ChangeLog {
    fn default() -> ChangeLog {
        let never = [0; MAX_PASSES];
        ChangeLog { now: 0, changed: 0, runs: never, changes: never, large_changes: never }
    }
}

impl ChangeLog {
    pub fn record_run(&mut self, pass: usize) {
        self.now += 1;
        self.runs[pass] = self.now;
    }

    /// For the pass whose run was recorded last.
    pub fn record_change(&mut self, pass: usize, is_large: bool) {
        self.changed |= 1 << pass;
        self.changes[pass] = self.now;
        if is_large {
            self.large_changes[pass] = self.now;
        }
    }

    /// Whether any of `changers` has changed the function since `pass` last ran.
    #[inline]
    pub fn has_unseen_change(&self, pass: usize, changers: PassSet) -> bool {
        members(self.changed & changers).any(|changer| self.changes[changer] > self.runs[pass])
    }

    #[inline]
    pub fn has_unseen_large_change(&self, pass: usize, changers: PassSet) -> bool {
        members(self.changed & changers).any(|changer| self.large_changes[changer] > self.runs[pass])
    }
}

fn members(mut set: PassSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if set == 0 {
            return None;
        }
        let first = set.trailing_zeros() as usize;
        set &= set - 1;
        Some(first)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pass_has_a_bit() {
        assert!(crate::passes().count() <= MAX_PASSES);
    }

    #[test]
    fn a_change_is_pending_for_each_pass_until_it_runs() {
        let [inline, gvn, sroa] = [0, 1, 63];
        let mut log = ChangeLog::default();
        assert!(!log.has_unseen_change(gvn, PassSet::MAX));
        log.record_run(inline);
        log.record_change(inline, true);
        assert!(log.has_unseen_change(gvn, 1 << inline));
        assert!(log.has_unseen_large_change(gvn, 1 << inline));
        assert!(!log.has_unseen_change(gvn, 1 << sroa));
        assert!(!log.has_unseen_change(inline, 1 << inline));
        log.record_run(gvn);
        assert!(!log.has_unseen_change(gvn, 1 << inline));
        assert!(log.has_unseen_change(sroa, 1 << inline));
        log.record_run(inline);
        log.record_change(inline, false);
        assert!(log.has_unseen_change(gvn, 1 << inline));
        assert!(!log.has_unseen_large_change(gvn, 1 << inline));
    }
}
