//! Inlines calls of functions that are already optimized.
//!
//! All of a function's calls are judged first, against one estimate of its block frequencies, and only then replaced.
//! The calls that come with an inlined body were judged in their own function and are left alone, so the work is
//! linear in the size of the result, which has a limit.
//!
//! The calls that were indirect stay in the function's worklist for the next run, by when some have become direct.

mod attributes;
mod estimate;
mod splice;
mod unwinding;

use graver_ir::{BundleKind, FnAttrs, Function, Op, SymbolId, Value};

use self::estimate::{Estimator, is_stack_address};
pub(crate) use self::splice::Splicer;
use super::program::personality;
use super::summary::{QUICK_TIME, Summary, Traits};
use crate::analysis::cost::call_size;
use crate::edit::call_fits;
use crate::{Context, Level, Pass, Program};

/// The most instructions that a call may add to its caller: ordinarily, if the source says `inline`, and in a loop.
const GROWTH: f32 = 30.0;
const HINTED_GROWTH: f32 = 60.0;
const LOOP_GROWTH: f32 = 60.0;
/// Those limits shrink where the call's overhead matters less: if the callee is slower than [`QUICK_TIME`], and if
/// the caller has more values than this.
const SMALL_CALLER_VALUES: f32 = 100.0;
const MIN_SHARE: f32 = 0.25;
/// Added, even where the call is cold, if it may be all that keeps a variable of the caller in memory.
const FREED_SLOT_GROWTH: u32 = 12;
/// A longer function stays out of its one caller if the call is cold.
const MAX_COLD_MOVE: u32 = 40;
/// A function that is this small, and has several callers, stays small so that they can inline it.
const WRAPPER_VALUES: usize = 60;

/// Block frequencies, where the entry's is 1.
const COLD_FREQUENCY: f32 = 0.002;
const CONDITIONAL_FREQUENCY: f32 = 0.7;
const LOOP_FREQUENCY: f32 = 2.0;

/// A caller may gain this many instructions, and this many more for each value that it has.
const FREE_TOTAL_GROWTH: usize = 4000;
const TOTAL_GROWTH_PER_VALUE: usize = 2;
/// Only what doesn't make it longer goes into a function of this many values.
const MAX_CALLER_VALUES: usize = 40_000;
/// The limit of `alwaysinline`, without which a chain of such functions could double at each link.
pub(super) const MAX_FORCED_VALUES: usize = 200_000;
/// How much stack memory a callee may bring to a function that may be recursive, and to any other.
const MAX_RECURSIVE_STACK: u64 = 512;
const MAX_STACK: u64 = 1 << 16;

#[derive(Default)]
pub(super) struct Inline {
    sites: Vec<InlineSite>,
    estimator: Estimator,
    splicer: Splicer,
}

struct InlineSite {
    call: Value,
    callee: SymbolId,
    /// The instructions that it adds.
    growth: u32,
    /// Where not all fit, those with the highest go first.
    priority: f32,
}

/// A call, and what it calls.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    call: Value,
    symbol: SymbolId,
    body: &'a Function,
    summary: &'a Summary,
}

impl Pass for Inline {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let Some(program) = cx.program.filter(|program| program.has_dependencies(cx.symbol)) else { return };
        self.judge_pending_calls(f, cx, program);
        if self.sites.is_empty() {
            return;
        }
        self.keep_affordable(f);
        let finished = |site: &InlineSite| program.finished(cx.symbol, site.callee).expect("it was judged");
        if self.sites.iter().map(|site| finished(site).0.value_count()).sum::<usize>() <= MAX_FORCED_VALUES {
            f.reserve_for(self.sites.iter().map(|site| finished(site).0));
        }
        for site in self.sites.drain(..) {
            let (body, summary) = finished(&site);
            if (f.value_count() + summary.size as usize <= MAX_FORCED_VALUES || site.growth == 0) && cx.rewrites.allow()
            {
                self.splicer.inline(cx.module, f, site.call, body, summary);
                cx.pending_calls
                    .calls
                    .extend(summary.indirect_calls.iter().rev().filter_map(|&call| self.splicer.copy_of(call)));
            }
        }
    }
}

impl Inline {
    /// Lists the direct calls that are worth inlining. The indirect ones stay pending.
    fn judge_pending_calls(&mut self, f: &Function, cx: &mut Context, program: &Program) {
        let is_call = |&node: &Value| matches!(f.op(node), Op::Call | Op::Invoke);
        let mut calls = std::mem::take(&mut cx.pending_calls.calls);
        let was_indirect = cx.pending_calls.is_seeded;
        if !cx.pending_calls.is_seeded {
            for block in f.blocks() {
                calls.extend(f.nodes_reversed(block).filter(is_call));
            }
            cx.pending_calls.is_seeded = true;
        }
        calls.retain(|&call| {
            if !is_call(&call) {
                return false;
            }
            let Some(symbol) = f.callee(call) else { return true };
            if let Some((body, summary)) = program.finished(cx.symbol, symbol) {
                let site = self.judge(f, cx, program, Candidate { call, symbol, body, summary }, was_indirect);
                self.sites.extend(site);
            }
            false
        });
        cx.pending_calls.calls = calls;
    }

    fn judge(
        &mut self,
        f: &Function,
        cx: &mut Context,
        program: &Program,
        candidate: Candidate,
        was_indirect: bool,
    ) -> Option<InlineSite> {
        let Candidate { call, symbol, body, summary } = candidate;
        let attrs = f.call_site(call).attrs | body.attrs;
        let saved = call_size(f, call);
        let site = |growth, priority| Some(InlineSite { call, callee: symbol, growth, priority });
        if attrs.contains(FnAttrs::NO_INLINE) || !is_legal(f, cx, candidate) {
            return None;
        }
        if f.op(call) == Op::Invoke && summary.traits.contains(Traits::HAS_CALLS) && unwinding::has_wide_pad(f, call) {
            return None;
        }
        if attrs.contains(FnAttrs::ALWAYS_INLINE) && program.can_force(cx.symbol, body) {
            return site(summary.size.saturating_sub(saved), f32::INFINITY);
        }
        if cx.level == Level::O0 || !costs_only_size(f, cx, program, candidate) {
            return None;
        }
        if summary.size <= saved {
            return site(0, f32::INFINITY);
        }
        let is_movable = program.is_movable(symbol);
        let is_hinted = attrs.contains(FnAttrs::INLINE_HINT) || was_indirect;
        if !is_movable && !Estimator::may_fit(f, candidate, LOOP_GROWTH as u32 + FREED_SLOT_GROWTH + saved) {
            return None;
        }
        cx.analyses.need_frequencies(f);
        let frequency = cx.analyses.frequencies(f).of(f.block(call));
        let is_in_loop = cx.analyses.loops(f).innermost(f.block(call)).is_some();
        let is_cold = frequency < COLD_FREQUENCY || cx.analyses.frequencies(f).is_cold(f.block(call));
        let is_wrapper = f.value_count() <= WRAPPER_VALUES && program.references(cx.symbol).calls > 1;
        let is_slow_path = is_wrapper && frequency < CONDITIONAL_FREQUENCY;
        if is_movable && !is_slow_path && (!is_cold || summary.size <= MAX_COLD_MOVE) {
            return site(summary.size - saved, frequency);
        }
        let most = if is_cold || f.attrs.contains(FnAttrs::OPT_SIZE) {
            0.0
        } else if frequency >= LOOP_FREQUENCY {
            LOOP_GROWTH
        } else if is_hinted {
            HINTED_GROWTH
        } else {
            GROWTH
        };
        let share_of_callee = (QUICK_TIME / summary.time).clamp(MIN_SHARE, 1.0);
        let share_of_caller = if is_in_loop { 1.0 } else { frequency * SMALL_CALLER_VALUES / f.value_count() as f32 };
        let share_of_caller = share_of_caller.clamp(if is_hinted { MIN_SHARE } else { 0.0 }, 1.0);
        let share_of_level = if cx.level == Level::O1 { 0.5 } else { 1.0 };
        let allowed = (most * share_of_callee * share_of_caller * share_of_level) as u32;
        let frees_slot = |(index, &arg)| summary.only_accesses(index) && is_stack_address(f, arg);
        let allowed =
            allowed + if f.call_args(call).iter().enumerate().any(frees_slot) { FREED_SLOT_GROWTH } else { 0 };
        let growth =
            self.estimator.size_at(cx.module, cx.costs(), f, candidate, allowed + saved)?.saturating_sub(saved);
        site(growth, frequency / (growth + 1) as f32)
    }

    fn keep_affordable(&mut self, f: &Function) {
        let limit = FREE_TOTAL_GROWTH + TOTAL_GROWTH_PER_VALUE * f.value_count();
        let mut room = limit.min(MAX_CALLER_VALUES.saturating_sub(f.value_count()));
        if self.sites.iter().map(|site| site.growth as usize).sum::<usize>() <= room {
            return;
        }
        let mut ranking: Vec<usize> = (0..self.sites.len()).collect();
        ranking.sort_by(|&a, &b| self.sites[b].priority.total_cmp(&self.sites[a].priority));
        for index in ranking {
            let site = &mut self.sites[index];
            match room.checked_sub(site.growth as usize) {
                Some(left) => room = left,
                None if site.priority.is_finite() => site.priority = -1.0,
                None => {}
            }
        }
        self.sites.retain(|site| site.priority >= 0.0);
    }
}

/// Whether the body would mean the same in place of the call.
fn is_legal(f: &Function, cx: &Context, candidate: Candidate) -> bool {
    let Candidate { call, symbol, body, summary } = candidate;
    let own_cpu = cx.module.cpu_of(cx.symbol);
    let its_cpu = cx.module.cpu_of(symbol);
    let has = |traits| summary.traits.intersects(traits);
    !(has(Traits::NEVER_INLINE)
        || cx.module.symbols[symbol].linkage.is_interposable()
        || f.call_site(call).attrs.contains(FnAttrs::MUST_TAIL)
        || body.attrs.intersects(FnAttrs::RETURNS_TWICE | FnAttrs::REALIGN_STACK)
        || body.signature.conv.guarantees_tail_calls() && has(Traits::HAS_CALLS)
        || own_cpu != its_cpu && (has(Traits::PASSES_WIDE_VECTORS) || !cx.target.has_features_of(own_cpu, its_cpu))
        || has(Traits::HAS_LANDING_PAD) && personality(cx.module, cx.symbol) != personality(cx.module, symbol)
        || has(Traits::HAS_FILTER) && f.op(call) == Op::Invoke)
        && call_fits(f, call, &body.signature)
        && (!has(Traits::HAS_ALLOCAS | Traits::GROWS_STACK)
            || attributes::probes_as_closely(cx.module, cx.symbol, symbol))
        && keeps_managed_meaning(f, cx, candidate)
}

/// Operations are expanded later, stack maps are per function, and a state needs its caller's.
fn keeps_managed_meaning(f: &Function, cx: &Context, Candidate { call, body, summary, .. }: Candidate) -> bool {
    let own_state = f.call_site(call).bundles().first().map(|bundle| bundle.kind);
    let can_extend = |traits, kind| !summary.traits.contains(traits) || own_state == Some(kind);
    cx.module.operation(f, call).is_none()
        && f.attrs.contains(body.attrs & FnAttrs::COLLECTED)
        && !body.attrs.contains(FnAttrs::SETS_THREAD)
        && !(f.attrs.intersects(FnAttrs::COLLECTED) && summary.traits.contains(Traits::COPIES_WORDS))
        && can_extend(Traits::HAS_FRAMES, BundleKind::Frame)
        && can_extend(Traits::HAS_LLVM_STATES, BundleKind::Deopt)
}

/// Whether inlining would cost the caller nothing but size.
fn costs_only_size(f: &Function, cx: &Context, program: &Program, candidate: Candidate) -> bool {
    let Candidate { body, summary, .. } = candidate;
    let max_stack = if program.may_recurse(cx.symbol) { MAX_RECURSIVE_STACK } else { MAX_STACK };
    !(f.attrs | body.attrs).contains(FnAttrs::OPT_NONE)
        && attributes::are_compatible(f.attrs, body.attrs)
        && !summary.traits.intersects(Traits::GROWS_STACK | Traits::CALLS_ITSELF)
        && summary.stack_bytes <= max_stack
}
