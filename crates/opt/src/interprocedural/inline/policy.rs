//! Whether a call is worth inlining: how many instructions it may add, given where it is and what it calls.

use graver_ir::{FnAttrs, Function, SizeGoal, Temperature};

use super::estimate::{Estimator, Leniency, is_stack_address};
use super::refusal::Refusal;
use super::{Candidate, attributes, legality};
use crate::analysis::cost::call_size;
use crate::interprocedural::summary::{COLD_FREQUENCY, QUICK_TIME, Summary, Traits};
use crate::{Context, Level, Program};

/// The most instructions that a call may add to its caller.
struct Limits {
    plain: f32,
    /// If the source says `inline`, or the call was indirect.
    hinted: f32,
    in_loop: f32,
    /// Those three shrink where the call's overhead matters less, but to no less than these shares.
    plain_share: f32,
    hinted_share: f32,
    /// For a call that only the estimate of frequencies makes rare. A long chain of tests for errors does that.
    rare: u32,
    /// For a rare or cold call that is its callee's only one.
    rare_move: u32,
    /// The bytes of stack memory that a callee may bring to a function that may be recursive.
    recursive_stack: u64,
}

const O2_LIMITS: Limits = Limits {
    plain: 30.0,
    hinted: 60.0,
    in_loop: 60.0,
    plain_share: 0.0,
    hinted_share: 0.5,
    rare: 0,
    rare_move: 40,
    recursive_stack: 512,
};

const O1_LIMITS: Limits = Limits { plain: 8.0, hinted: 30.0, in_loop: 30.0, hinted_share: 0.25, ..O2_LIMITS };

const O3_LIMITS: Limits = Limits {
    plain: 50.0,
    hinted: 80.0,
    in_loop: 110.0,
    plain_share: 0.4,
    hinted_share: 1.0,
    rare: 20,
    rare_move: 150,
    recursive_stack: 1024,
};

impl Limits {
    fn of(level: Level) -> &'static Limits {
        match level {
            Level::O0 | Level::Og | Level::O1 => &O1_LIMITS,
            Level::O2 => &O2_LIMITS,
            Level::O3 => &O3_LIMITS,
        }
    }
}

/// The limit for a call that the profile found hot.
const HOT_GROWTH: u32 = 500;

/// A call's overhead matters less if the callee is slower than [`QUICK_TIME`], down to this share.
const MIN_CALLEE_SHARE: f32 = 0.25;
/// It also does if the caller has more values than this.
const SMALL_CALLER_VALUES: f32 = 100.0;
/// Added, even where the call is cold, if it may be all that keeps a variable of the caller in memory.
const FREED_SLOT_GROWTH: u32 = 12;
/// A function that is this small, and has several callers, stays small so that they can inline it.
const WRAPPER_VALUES: usize = 60;

/// Block frequencies, where the entry's is 1.
const CONDITIONAL_FREQUENCY: f32 = 0.7;
const LOOP_FREQUENCY: f32 = 2.0;

/// How much stack memory a callee may bring to a function that is not recursive.
const MAX_STACK: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Merit {
    /// The instructions that inlining adds.
    pub growth: u32,
    /// Where not all calls fit, those with the highest go first. Infinite for one that always fits.
    pub priority: f32,
}

/// Where in its function a call is.
#[derive(Clone, Copy)]
struct Place {
    frequency: f32,
    is_in_loop: bool,
    /// The profile says so.
    is_hot: bool,
    /// The profile never saw it run. Without one: it leads to a panic, or to a function that is marked cold.
    is_cold: bool,
    /// It is cold, or its frequency is as low.
    is_rare: bool,
}

pub(super) fn judge(
    f: &Function,
    cx: &mut Context,
    program: &Program,
    estimator: &mut Estimator,
    candidate: Candidate,
) -> Result<Merit, Refusal> {
    let Candidate { call, symbol, body, summary, .. } = candidate;
    let attrs = f.call_site(call).attrs | body.attrs;
    let saved = call_size(f, call);
    Refusal::NoInline.when(attrs.contains(FnAttrs::NO_INLINE))?;
    legality::check(f, cx, candidate)?;
    if attrs.contains(FnAttrs::ALWAYS_INLINE) && program.can_force(cx.symbol, body) {
        return Ok(Merit { growth: summary.size.saturating_sub(saved), priority: f32::INFINITY });
    }
    check_costs_only_size(f, cx, program, candidate)?;
    if summary.size <= saved {
        return Ok(Merit { growth: 0, priority: f32::INFINITY });
    }

    let limits = Limits::of(cx.level);
    let is_movable = candidate.is_unique && program.is_movable(symbol);
    let most_growth = if f.entry_count.is_some() { HOT_GROWTH } else { limits.in_loop as u32 };
    let greatest = most_growth + FREED_SLOT_GROWTH + saved;
    if !is_movable && !Estimator::may_fit(f, candidate, greatest) {
        return Err(Refusal::TooLarge { size: summary.size, limit: greatest });
    }
    let place = place_of(f, cx, candidate);
    if is_movable && should_move(f, cx, program, candidate, place) {
        return Ok(Merit { growth: summary.size - saved, priority: place.frequency });
    }

    let is_hinted = attrs.contains(FnAttrs::INLINE_HINT) || candidate.was_indirect;
    let mut limit = saved;
    let mut leniency = Leniency::None;
    if !place.is_rare && !f.optimizes_for_size() {
        limit += allowed_growth(f, limits, summary, is_hinted, place);
        let is_wanted = is_hinted || place.is_hot || cx.level == Level::O3;
        leniency = if is_wanted { Leniency::GainsAndColdCode } else { Leniency::Gains };
    } else if !place.is_cold && !f.optimizes_for_size() {
        limit += limits.rare;
    }
    let frees_slot = |(index, &arg)| summary.only_accesses(index) && is_stack_address(f, arg);
    if f.size_goal() < SizeGoal::Smallest && f.call_args(call).iter().enumerate().any(frees_slot) {
        limit += FREED_SLOT_GROWTH;
    }
    let Some(size) = estimator.size_at(cx.module, cx.costs(), f, candidate, limit, leniency) else {
        return Err(if place.is_rare { Refusal::Cold } else { Refusal::TooLarge { size: summary.size, limit } });
    };
    let growth = size.saturating_sub(saved);
    Ok(Merit { growth, priority: place.frequency / (growth + 1) as f32 })
}

fn check_costs_only_size(f: &Function, cx: &Context, program: &Program, candidate: Candidate) -> Result<(), Refusal> {
    let Candidate { body, summary, .. } = candidate;
    let max_stack = if program.may_recurse(cx.symbol) { Limits::of(cx.level).recursive_stack } else { MAX_STACK };
    Refusal::NotOptimizing.when(cx.level < Level::O1 || (f.attrs | body.attrs).contains(FnAttrs::OPT_NONE))?;
    Refusal::Attributes.unless(attributes::are_compatible(f.attrs, body.attrs))?;
    Refusal::Recursive.when(summary.traits.contains(Traits::CALLS_ITSELF))?;
    Refusal::StackSize.when(summary.traits.contains(Traits::GROWS_STACK) || summary.stack_bytes > max_stack)
}

fn place_of(f: &Function, cx: &mut Context, candidate: Candidate) -> Place {
    let block = f.block(candidate.call);
    cx.analyses.need_frequencies(f);
    let frequencies = cx.analyses.frequencies(f);
    let frequency = frequencies.of(block);
    let is_in_loop = cx.analyses.loops(f).innermost(block).is_some();
    let measured = f.count_at(frequency).map(|count| cx.module.temperature(count));
    let is_hot = measured == Some(Temperature::Hot);
    let is_cold = measured.map_or(frequencies.is_cold(block), |measured| measured == Temperature::Cold);
    Place { frequency, is_in_loop, is_hot, is_cold, is_rare: is_cold || frequency < COLD_FREQUENCY && !is_hot }
}

/// Whether a function should move to its only call.
fn should_move(f: &Function, cx: &Context, program: &Program, candidate: Candidate, place: Place) -> bool {
    let is_wrapper = f.value_count() <= WRAPPER_VALUES && program.references(cx.symbol).calls > 1;
    let is_slow_path = is_wrapper && place.frequency < CONDITIONAL_FREQUENCY;
    !is_slow_path && (!place.is_rare || candidate.summary.size <= Limits::of(cx.level).rare_move)
}

fn allowed_growth(f: &Function, limits: &Limits, summary: &Summary, is_hinted: bool, place: Place) -> u32 {
    if place.is_hot {
        return HOT_GROWTH;
    }
    let most = if place.frequency >= LOOP_FREQUENCY {
        limits.in_loop
    } else if is_hinted {
        limits.hinted
    } else {
        limits.plain
    };
    let callee_share = (QUICK_TIME / summary.time).clamp(MIN_CALLEE_SHARE, 1.0);
    let caller_share = match place.is_in_loop {
        true => 1.0,
        false => (place.frequency * SMALL_CALLER_VALUES / f.value_count() as f32).min(1.0),
    };
    let least_share = if is_hinted { limits.hinted_share } else { limits.plain_share };
    (most * (callee_share * caller_share).max(least_share)) as u32
}
