//! What was proved, and what was not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::Verdict;

#[derive(Default)]
pub struct Report {
    pub proved: u64,
    /// How many cases of a subject, such as a rule, are unproved for each reason.
    pub unproved: BTreeMap<(String, String), u64>,
    /// Each subject's refuted cases.
    pub refuted: BTreeMap<String, Vec<String>>,
    subjects: BTreeSet<String>,
    seen: BTreeSet<(String, u64)>,
}

impl Report {
    /// Cases of a subject that have the same digest count once.
    pub fn record(&mut self, subject: &str, digest: u64, verdict: Verdict) {
        if self.seen.insert((subject.into(), digest)) {
            self.count(subject, verdict);
        }
    }

    pub fn count(&mut self, subject: &str, verdict: Verdict) {
        if !self.subjects.contains(subject) {
            self.subjects.insert(subject.into());
        }
        match verdict {
            Verdict::Proved => self.proved += 1,
            Verdict::Unproved(reason) => *self.unproved.entry((subject.into(), reason)).or_default() += 1,
            Verdict::Refuted(case) => self.refuted.entry(subject.into()).or_default().push(case),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.proved > 0 && self.unproved.is_empty() && self.refuted.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CASES_SHOWN: usize = 3;
        let unproved: u64 = self.unproved.values().sum();
        let refuted: usize = self.refuted.values().map(Vec::len).sum();
        let subjects = self.subjects.len();
        write!(out, "{} proved, {unproved} unproved, {refuted} refuted, of {subjects} subjects", self.proved)?;
        for ((subject, reason), count) in &self.unproved {
            write!(out, "\n  unproved: {subject} ({count}): {reason}")?;
        }
        for (subject, cases) in &self.refuted {
            for case in cases.iter().take(CASES_SHOWN) {
                write!(out, "\n  REFUTED: {subject} ({}): {case}", cases.len())?;
            }
        }
        Ok(())
    }
}
