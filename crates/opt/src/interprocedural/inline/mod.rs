//! Inlines calls of functions that are already optimized.
//!
//! All calls that are due are judged first, against one estimate of the block frequencies, and only then replaced. A
//! call that stays is kept in the function's [`CallWorklist`], as are those that come with an inlined body. A later
//! run, after the function has been simplified, judges a call if it is new, has become direct, or has gained a known
//! argument. All runs on a function share one limit on its growth.

mod attributes;
mod estimate;
mod legality;
mod policy;
mod refusal;
mod splice;
mod unwinding;
mod worklist;

use graver_ir::{Function, Op, SymbolId, Value};

use self::estimate::{Estimator, count_known_arguments};
pub(crate) use self::splice::Splicer;
pub(super) use self::unwinding::stops_everything;
pub(crate) use self::worklist::CallWorklist;
use self::worklist::{CallState, PendingCall};
use super::summary::Summary;
use crate::{Context, Level, Pass, Program, Stage, Topic};

/// A caller may gain this many instructions, and this many more for each value that it has.
const FREE_TOTAL_GROWTH: usize = 4000;
const TOTAL_GROWTH_PER_VALUE: usize = 2;
const O3_TOTAL_GROWTH_SCALE: usize = 3;
/// Only what doesn't make it longer goes into a function of this many values.
const MAX_CALLER_VALUES: usize = 40_000;
/// The limit of `alwaysinline`, without which a chain of such functions could double at each link.
pub(super) const MAX_FORCED_VALUES: usize = 200_000;
/// How often one run goes on to the calls that only the caller's processor features allow it to inline.
const MAX_FEATURE_ROUNDS: usize = 4;

#[derive(Default)]
pub(super) struct Inline {
    sites: Vec<InlineSite>,
    estimator: Estimator,
    splicer: Splicer,
}

/// A call that is worth inlining.
struct InlineSite {
    /// Its place in the worklist.
    index: usize,
    callee: SymbolId,
    merit: policy::Merit,
}

/// A call, and what it calls.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    call: Value,
    symbol: SymbolId,
    body: &'a Function,
    summary: &'a Summary,
    was_indirect: bool,
    /// No other function holds a copy of the call.
    is_unique: bool,
}

impl Pass for Inline {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let Some(program) = cx.program.filter(|program| program.has_dependencies(cx.symbol)) else { return };
        if !cx.pending_calls.is_seeded() {
            let scale = if cx.level == Level::O3 { O3_TOTAL_GROWTH_SCALE } else { 1 };
            let room = scale * (FREE_TOTAL_GROWTH + TOTAL_GROWTH_PER_VALUE * f.value_count());
            cx.pending_calls.seed(f, room);
        }
        let mut first = 0;
        for _ in 0..MAX_FEATURE_ROUNDS {
            self.judge_pending_calls(f, cx, program, first);
            first = cx.pending_calls.calls.len();
            self.keep_affordable(f, cx.pending_calls);
            if !self.inline_sites(f, cx, program) {
                break;
            }
            // Frequencies are asked for again, and a callee that never returns leaves blocks behind.
            cx.analyses.remove_unreachable_blocks(f);
        }
    }
}

impl Inline {
    /// Lists the calls that are worth inlining, of those from place `first` on.
    fn judge_pending_calls(&mut self, f: &Function, cx: &mut Context, program: &Program, first: usize) {
        // At -O1 a second look is only for callbacks, which gain the most.
        let is_only_for_indirect = cx.stage == Stage::Revisit && cx.level < Level::O2 && !f.is_managed();
        for index in first..cx.pending_calls.calls.len() {
            let PendingCall { call, state, is_unique } = cx.pending_calls.calls[index];
            if is_only_for_indirect && state != CallState::Indirect || !matches!(f.op(call), Op::Call | Op::Invoke) {
                continue;
            }
            let Some(symbol) = f.callee(call) else {
                cx.pending_calls.calls[index].state = CallState::Indirect;
                continue;
            };
            if !state.is_due(f, call) {
                continue;
            }
            let was_indirect = state == CallState::Indirect;
            let verdict = cx.pending_calls.optimized(program, cx.symbol, symbol).ok_or(refusal::Refusal::NoBody);
            let verdict = verdict.and_then(|(body, summary)| {
                let candidate = Candidate { call, symbol, body, summary, was_indirect, is_unique };
                policy::judge(f, cx, program, &mut self.estimator, candidate)
            });
            match verdict {
                Ok(merit) => self.sites.push(InlineSite { index, callee: symbol, merit }),
                Err(reason) => cx.pending_calls.refuse(f, index, reason),
            }
        }
    }

    fn keep_affordable(&mut self, f: &Function, pending: &mut CallWorklist) {
        let mut room = pending.room.min(MAX_CALLER_VALUES.saturating_sub(f.value_count()));
        let growth: usize = self.sites.iter().map(|site| site.merit.growth as usize).sum();
        if growth <= room {
            pending.room = room - growth;
            return;
        }
        self.sites.sort_by(|a, b| b.merit.priority.total_cmp(&a.merit.priority));
        self.sites.retain(|site| {
            let left = room.checked_sub(site.merit.growth as usize);
            room = left.unwrap_or(room);
            let is_kept = left.is_some() || site.merit.priority.is_infinite();
            if !is_kept {
                pending.refuse(f, site.index, refusal::Refusal::CallerTooLarge);
            }
            is_kept
        });
        // Splitting a block costs least from its last call to its first, which is the worklist's order.
        self.sites.sort_unstable_by_key(|site| site.index);
        pending.room = room;
    }

    /// Returns whether calls came from a function with fewer processor features. Those may be judged at once.
    fn inline_sites(&mut self, f: &mut Function, cx: &mut Context, program: &Program) -> bool {
        if self.sites.is_empty() {
            return false;
        }
        let judged = |site: &InlineSite| program.optimized(site.callee).expect("it was judged");
        if self.sites.iter().map(|site| judged(site).0.value_count()).sum::<usize>() <= MAX_FORCED_VALUES {
            f.reserve_for(self.sites.iter().map(|site| judged(site).0));
        }
        let mut has_gained_features = false;
        for site in self.sites.drain(..) {
            let (body, summary) = judged(&site);
            let PendingCall { call, is_unique, .. } = cx.pending_calls.calls[site.index];
            if f.value_count() + summary.size as usize > MAX_FORCED_VALUES && site.merit.growth > 0 {
                cx.pending_calls.refuse(f, site.index, refusal::Refusal::CallerTooLarge);
                continue;
            }
            if !cx.rewrites.allow() {
                continue;
            }
            let name = &cx.module.symbols[site.callee].name;
            cx.remarks.done(Topic::Inline, f, call, || format!("`{}` inlined", String::from_utf8_lossy(name)));
            self.splicer.inline(cx.module, f, call, body, summary);
            let has_other_features = cx.module.cpu_of(site.callee) != cx.module.cpu_of(cx.symbol);
            let is_unique = is_unique && program.is_movable(site.callee);
            cx.pending_calls.inherit(&summary.known_functions);
            for &original in summary.open_calls.iter().rev() {
                let state = match body.callee(original) {
                    None => CallState::Indirect,
                    Some(callee) if cx.pending_calls.optimized(program, cx.symbol, callee).is_none() => continue,
                    Some(callee) if summary.known_functions.binary_search(&callee).is_err() => CallState::New,
                    // Only the highest level spends time on what a hotter place alone would allow.
                    Some(_) if has_other_features || cx.level == Level::O3 => CallState::New,
                    Some(_) => CallState::Inherited { known_arguments: count_known_arguments(body, original) },
                };
                let call = self.splicer.copy_of(original).expect("every call was copied");
                cx.pending_calls.calls.push(PendingCall { call, state, is_unique });
            }
            has_gained_features |= has_other_features && !summary.known_functions.is_empty();
        }
        has_gained_features
    }
}
