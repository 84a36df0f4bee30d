//! Counts a suite's verdicts, shows progress, and keeps the cases that didn't pass.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::Result;
use xtask::cache;

use super::Suite;
use super::case::{Case, Verdict};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

pub struct Tally {
    suite: Suite,
    passed: AtomicU64,
    unfit: AtomicU64,
    refused: AtomicU64,
    pub failed: AtomicU64,
    /// How often each message was given.
    refusals: Mutex<BTreeMap<String, u64>>,
    last_shown: Mutex<Instant>,
}

impl Tally {
    pub fn new(suite: Suite) -> Tally {
        let [passed, unfit, refused, failed] = Default::default();
        Tally {
            suite,
            passed,
            unfit,
            refused,
            failed,
            refusals: Mutex::default(),
            last_shown: Mutex::new(Instant::now()),
        }
    }

    /// How many cases were fit.
    pub fn judged(&self) -> u64 {
        [&self.passed, &self.refused, &self.failed].iter().map(|count| count.load(Relaxed)).sum()
    }

    pub fn list_refusals(&self) {
        for (message, count) in self.refusals.lock().expect("a worker doesn't panic").iter() {
            println!("{count:6}  {message}");
        }
    }

    pub fn record(&self, number: u64, verdict: &Verdict, case: &Case) -> Result<()> {
        let count = match verdict {
            Verdict::Passed => &self.passed,
            Verdict::Unfit => &self.unfit,
            Verdict::Refused(_) => &self.refused,
            Verdict::Failed(_) => &self.failed,
        };
        count.fetch_add(1, Relaxed);
        if let Verdict::Refused(message) = verdict {
            *self.refusals.lock().expect("a worker doesn't panic").entry(message.clone()).or_default() += 1;
        }
        if let Verdict::Refused(complaint) | Verdict::Failed(complaint) = verdict {
            let kept = cache().join(format!("{:?}-{number}.ll", self.suite).to_lowercase());
            fs::create_dir_all(cache()).and_then(|()| fs::copy(case.input(), &kept))?;
            eprintln!("{}: {complaint}", kept.display());
        }
        let mut last_shown = self.last_shown.lock().expect("a worker doesn't panic");
        if last_shown.elapsed() >= PROGRESS_INTERVAL {
            *last_shown = Instant::now();
            eprintln!("{self}");
        }
        Ok(())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [passed, unfit, refused, failed] =
            [&self.passed, &self.unfit, &self.refused, &self.failed].map(|count| count.load(Relaxed));
        write!(out, "{:?}: {passed} passed, {unfit} unfit, {refused} refused, {failed} failed", self.suite)
    }
}
