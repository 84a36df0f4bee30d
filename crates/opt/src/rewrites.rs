//! Every rewrite is counted. The count tells the pipeline whether a pass changed anything, and a limit on it bisects a
//! miscompilation to one rewrite.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use graver_ir::SymbolId;

use crate::RewriteWatcher;

/// Stops optimizing after a number of rewrites. Which rewrites those are is reproducible only on one thread.
pub struct RewriteLimit {
    remaining: AtomicU64,
    last: Mutex<Option<(&'static str, SymbolId)>>,
    watcher: Option<Box<RewriteWatcher>>,
}

impl RewriteLimit {
    pub fn new(limit: u64) -> RewriteLimit {
        RewriteLimit { remaining: AtomicU64::new(limit), last: Mutex::new(None), watcher: None }
    }

    /// Stops nothing, but shows each of the combiner's rewrites to `watcher`.
    pub fn watched_by(watcher: Box<RewriteWatcher>) -> RewriteLimit {
        RewriteLimit { watcher: Some(watcher), ..RewriteLimit::new(u64::MAX) }
    }

    /// The pass that made the last rewrite (`pass/rule` if it has named rules), and the symbol that it rewrote.
    pub fn last(&self) -> Option<(&'static str, SymbolId)> {
        *self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many more rewrites would have been allowed.
    pub fn remaining(&self) -> u64 {
        self.remaining.load(Ordering::Relaxed)
    }

    #[cold]
    fn take(&self, pass: &'static str, symbol: SymbolId) -> bool {
        let take_one = |remaining: u64| remaining.checked_sub(1);
        let is_allowed = self.remaining.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one).is_ok();
        if is_allowed {
            *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Some((pass, symbol));
        }
        is_allowed
    }
}

/// The rewrites of one run of one pass.
pub struct Rewrites<'a> {
    limit: Option<&'a RewriteLimit>,
    pass: &'static str,
    symbol: SymbolId,
    count: u64,
}

impl<'a> Rewrites<'a> {
    pub fn new(limit: Option<&'a RewriteLimit>, pass: &'static str, symbol: SymbolId) -> Rewrites<'a> {
        Rewrites { limit, pass, symbol, count: 0 }
    }

    /// Ask just before each rewrite, and leave it undone if the answer is no.
    #[inline]
    #[must_use]
    pub fn allow(&mut self) -> bool {
        let is_allowed = self.limit.is_none_or(|limit| limit.take(self.pass, self.symbol));
        self.count += u64::from(is_allowed);
        is_allowed
    }

    /// Counts a rewrite that no limit may prevent, since the code can't be compiled without it.
    pub fn force(&mut self) {
        self.count += 1;
    }

    /// As [`Rewrites::allow`], for a pass over the whole module.
    #[must_use]
    pub fn allow_in(&mut self, symbol: SymbolId) -> bool {
        self.symbol = symbol;
        self.allow()
    }

    /// Whether [`Rewrites::allow`] would say no, for a pass that learns only by rewriting whether it can.
    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.limit.is_some_and(|limit| limit.remaining() == 0)
    }

    /// Counts a rewrite that was made while the limit was not exhausted. `rule` is its name, as `pass/rule`.
    #[inline]
    pub fn record(&mut self, rule: &'static str) {
        self.count += 1;
        if let Some(limit) = self.limit {
            limit.take(rule, self.symbol);
        }
    }

    pub(crate) fn watcher(&self) -> Option<&'a RewriteWatcher> {
        self.limit?.watcher.as_deref()
    }

    pub fn count(&self) -> u64 {
        self.count
    }
}
