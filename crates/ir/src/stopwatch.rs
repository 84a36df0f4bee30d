//! Where the compiler's time goes.

use std::time::{Duration, Instant};

/// One thread's time, by the name of the step. Free when switched off, as it is by default.
#[derive(Clone, Default, Debug)]
pub struct Stopwatch {
    last_lap: Option<Instant>,
    totals: Vec<(&'static str, Duration)>,
}

impl Stopwatch {
    pub fn new(is_on: bool) -> Stopwatch {
        Stopwatch { last_lap: is_on.then(Instant::now), totals: Vec::new() }
    }

    /// Charges the time since the last lap to nobody.
    #[inline]
    pub fn restart(&mut self) {
        self.last_lap = self.last_lap.map(|_| Instant::now());
    }

    /// Charges the time since the last lap to `step`.
    #[inline]
    pub fn lap(&mut self, step: &'static str) {
        if let Some(start) = self.last_lap {
            let now = Instant::now();
            self.last_lap = Some(now);
            self.charge(step, now - start);
        }
    }

    pub fn charge(&mut self, step: &'static str, time: Duration) {
        match self.totals.iter_mut().find(|(name, _)| *name == step) {
            Some((_, total)) => *total += time,
            None => self.totals.push((step, time)),
        }
    }

    /// In the order in which the steps first ran.
    pub fn totals(&self) -> &[(&'static str, Duration)] {
        &self.totals
    }
}
