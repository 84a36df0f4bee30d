//! What `--stats` prints.

use std::fmt;
use std::time::Duration;

use graver::managed::Counts;

use super::flow::CompilationSummary;

#[derive(Default)]
pub struct Statistics {
    compilations: usize,
    time: Duration,
    inlined_calls: usize,
    checks_removed: usize,
    checks_made_implicit: usize,
    barriers_merged: usize,
    pub(super) deoptimizations: usize,
    pub(super) inlined_frames: usize,
    pub(super) invalidated_frames: usize,
    pub(super) rebuilt_objects: usize,
}

impl Statistics {
    /// Compares what graver was given with what it left.
    pub(super) fn add(&mut self, given: &CompilationSummary, left: Counts, time: Duration) {
        self.compilations += 1;
        self.time += time;
        self.inlined_calls += given.inlined_calls;
        self.checks_removed += given.exits.saturating_sub(left.exits);
        self.checks_made_implicit += left.implicit_null_checks;
        self.barriers_merged += given.barriers.saturating_sub(left.publication_barriers);
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [
            ("compilations", self.compilations),
            ("milliseconds compiling", self.time.as_millis() as usize),
            ("calls inlined", self.inlined_calls),
            ("checks removed", self.checks_removed),
            ("checks made implicit", self.checks_made_implicit),
            ("barriers merged", self.barriers_merged),
            ("deoptimizations", self.deoptimizations),
            ("inlined frames rebuilt", self.inlined_frames),
            ("objects rebuilt", self.rebuilt_objects),
            ("frames invalidated", self.invalidated_frames),
        ];
        rows.iter().try_for_each(|(name, count)| writeln!(out, "{name}: {count}"))
    }
}
