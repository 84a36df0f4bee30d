//! What the passes have left for one another to do in the current function.
//!
//! A pass keeps only buffers from one run to the next. All that a later step needs to know of an earlier one is here.

use crate::interprocedural::CallWorklist;

/// One bit for each pass, by its place in the table of passes.
pub(crate) type PassSet = u128;

const MAX_PASSES: usize = PassSet::BITS as usize;

#[derive(Default)]
pub(crate) struct PendingWork {
    pub changes: ChangeLog,
    /// Only the runs that rewrote a good share of the function.
    pub large_changes: ChangeLog,
    pub calls: CallWorklist,
    /// The values from this number on are new to the combiner.
    pub combined_values: usize,
}

impl PendingWork {
    /// Forgets all, for another function.
    pub fn clear(&mut self) {
        self.changes.clear();
        self.large_changes.clear();
        self.calls.clear();
        self.combined_values = 0;
    }

    pub fn record_run(&mut self, pass: usize) {
        self.changes.record_run(pass);
        self.large_changes.record_run(pass);
    }

    pub fn record_change(&mut self, pass: usize, is_large: bool) {
        self.changes.record_change(pass);
        if is_large {
            self.large_changes.record_change(pass);
        }
    }
}

/// Which passes have changed the function since each pass last ran.
pub(crate) struct ChangeLog {
    /// The passes that have changed the function at all.
    changed: PassSet,
    /// For each of those, the passes that have run since its last change.
    seen_by: [PassSet; MAX_PASSES],
}

impl Default for ChangeLog {
    fn default() -> ChangeLog {
        ChangeLog { changed: 0, seen_by: [0; MAX_PASSES] }
    }
}

impl ChangeLog {
    fn clear(&mut self) {
        self.changed = 0;
    }

    fn record_run(&mut self, pass: usize) {
        for changer in members(self.changed) {
            self.seen_by[changer] |= 1 << pass;
        }
    }

    /// A pass has seen its own changes.
    fn record_change(&mut self, pass: usize) {
        self.changed |= 1 << pass;
        self.seen_by[pass] = 1 << pass;
    }

    /// Whether any of `changers` has changed the function since `pass` last ran.
    pub fn has_unseen_change(&self, pass: usize, changers: PassSet) -> bool {
        members(self.changed & changers).any(|changer| self.seen_by[changer] & 1 << pass == 0)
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
        log.record_change(inline);
        assert!(log.has_unseen_change(gvn, 1 << inline));
        assert!(!log.has_unseen_change(gvn, 1 << sroa));
        assert!(!log.has_unseen_change(inline, 1 << inline));
        log.record_run(gvn);
        assert!(!log.has_unseen_change(gvn, 1 << inline));
        assert!(log.has_unseen_change(sroa, 1 << inline));
        log.record_change(inline);
        assert!(log.has_unseen_change(gvn, 1 << inline));
        log.clear();
        assert!(!log.has_unseen_change(gvn, PassSet::MAX));
    }
}
