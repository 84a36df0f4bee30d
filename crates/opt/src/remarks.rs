//! Remarks: what a pass did at a place in the source, or the one reason why it did not.
//!
//! A message is made only if the user asked for its kind. One thread at a time works on a function, so sorting by
//! function gives the same order for any number of threads.

use std::sync::{Mutex, PoisonError};

use graver_ir::debug::SourcePlace;
use graver_ir::{Function, Loc, SymbolId, Value};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Topic {
    Inline,
    Vectorize,
    Slp,
    Nests,
}

impl Topic {
    pub const ALL: [Topic; 4] = [Topic::Inline, Topic::Vectorize, Topic::Slp, Topic::Nests];

    pub fn name(self) -> &'static str {
        match self {
            Topic::Inline => "inline",
            Topic::Vectorize => "vectorize",
            Topic::Slp => "slp",
            Topic::Nests => "nests",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Outcome {
    Done,
    Missed,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Remark {
    pub topic: Topic,
    pub outcome: Outcome,
    pub function: SymbolId,
    /// Where in the input.
    pub position: Loc,
    /// Where in the source program, if there is debug information.
    pub place: Option<SourcePlace>,
    pub message: String,
}

/// The kinds of remark that are wanted, and those that all threads have made so far.
#[derive(Default)]
pub struct RemarkLog {
    wanted: Vec<(Topic, Outcome)>,
    remarks: Mutex<Vec<Remark>>,
}

impl RemarkLog {
    /// `None` if nothing is wanted.
    pub fn new(wanted: impl IntoIterator<Item = (Topic, Outcome)>) -> Option<RemarkLog> {
        let wanted: Vec<_> = wanted.into_iter().collect();
        (!wanted.is_empty()).then(|| RemarkLog { wanted, remarks: Mutex::default() })
    }

    /// By function, and by place within each. What was said twice of one place, as of copies of a loop, comes once.
    pub fn take(&self) -> Vec<Remark> {
        let mut remarks = std::mem::take(&mut *self.remarks.lock().unwrap_or_else(PoisonError::into_inner));
        remarks.sort_by_key(|remark| {
            let place = remark.place.map(|place| (place.file.as_u32(), place.line, place.column));
            (remark.function, place, remark.position.offset())
        });
        remarks.dedup();
        remarks
    }
}

/// Where the passes on one function report.
#[derive(Clone, Copy)]
pub struct Remarks<'a> {
    log: Option<&'a RemarkLog>,
    function: SymbolId,
}

impl<'a> Remarks<'a> {
    pub fn new(log: Option<&'a RemarkLog>, function: SymbolId) -> Remarks<'a> {
        Remarks { log, function }
    }

    /// For a pass that must do extra work to find what to say. The code that it makes must not depend on the answer.
    #[inline]
    pub fn wants(self, topic: Topic, outcome: Outcome) -> bool {
        self.log.is_some_and(|log| log.wanted.contains(&(topic, outcome)))
    }

    /// Says what is done at `node`, which for a loop is the branch of its latch.
    #[inline]
    pub fn done<M: Into<String>>(self, topic: Topic, f: &Function, node: Value, message: impl FnOnce() -> M) {
        if self.wants(topic, Outcome::Done) {
            self.add(topic, Outcome::Done, f, node, message().into());
        }
    }

    /// Says what is not done at `node`, and why, as in `loop not vectorized: it holds a call`.
    #[inline]
    pub fn missed<M: Into<String>>(self, topic: Topic, f: &Function, node: Value, message: impl FnOnce() -> M) {
        if self.wants(topic, Outcome::Missed) {
            self.add(topic, Outcome::Missed, f, node, message().into());
        }
    }

    #[cold]
    fn add(self, topic: Topic, outcome: Outcome, f: &Function, node: Value, message: String) {
        let Some(log) = self.log else { return };
        let position = f.locations.position(f.loc(node));
        let place = f.locations.place(f.loc(node)).filter(|place| place.line != 0);
        let remark = Remark { topic, outcome, function: self.function, position, place, message };
        log.remarks.lock().unwrap_or_else(PoisonError::into_inner).push(remark);
    }
}
