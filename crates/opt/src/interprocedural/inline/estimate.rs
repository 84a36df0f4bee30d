//! How long a callee would be at one call, once the code that the arguments decide has folded away, and what else
//! the arguments would gain there.
//!
//! Cold code, such as a panic or the growth of a buffer, ends up out of the way. It has an allowance of its own.

use graver_ir::analysis::refill;
use graver_ir::values::IntRange;
use graver_ir::{Block, CostKind, EntityRef, Function, Module, Op, Value};

use super::Candidate;
use crate::analysis::address::strip_constant_offsets;
use crate::analysis::cost::{CALL_SIZE, CostModel};
use crate::interprocedural::summary::BlockTraits;
use crate::ranges::{RangeFacts, is_tracked};

/// How many times the limit the cold code may come to.
const COLD_ALLOWANCE: u32 = 2;
/// The gain from turning an indirect call into a direct one: anywhere, and in a loop.
const DIRECT_CALL_BONUS: u32 = 4 * CALL_SIZE;
const LOOP_CALL_BONUS: u32 = 120;
/// The gain from a loop whose bound becomes a constant that is small enough for unrolling.
const KNOWN_TRIPS_BONUS: u32 = 30;
const MAX_KNOWN_BOUND: u64 = 32;
const MAX_BONUS: u32 = 300;

/// What the arguments show of a value of the callee, besides its range.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Unknown,
    /// It points into a stack slot of the caller, which may then leave memory.
    Slot,
    /// It is the address of a function or of a constant, or was loaded from a constant.
    Fixed,
    /// It is a small constant, or a pointer plus one, so it may be the bound of a short loop.
    Bound,
}

/// What may take a callee above its limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leniency {
    None,
    Gains,
    GainsAndColdCode,
}

#[derive(Default)]
pub(super) struct Estimator {
    facts: RangeFacts,
    is_passed: Vec<bool>,
    is_reached: Vec<bool>,
    origins: Vec<Origin>,
}

#[derive(Default)]
struct Estimate {
    hot_size: u32,
    cold_size: u32,
    bonus: u32,
}

impl Estimator {
    /// A quick test that [`Estimator::size_at`] could succeed.
    pub fn may_fit(f: &Function, Candidate { call, summary, .. }: Candidate, limit: u32) -> bool {
        let may_shorten = |(index, &arg): (usize, &Value)| is_known(f, arg) && summary.examines(index);
        summary.size - summary.cold_size <= limit
            || summary.is_estimated && f.call_args(call).iter().enumerate().any(may_shorten)
    }

    /// `None` if it is too long for `limit`.
    pub fn size_at(
        &mut self,
        module: &Module,
        costs: CostModel,
        f: &Function,
        candidate: Candidate,
        limit: u32,
        leniency: Leniency,
    ) -> Option<u32> {
        let summary = candidate.summary;
        if summary.size <= limit {
            return Some(summary.size);
        }
        if !Estimator::may_fit(f, candidate, limit) {
            return None;
        }
        self.bind_arguments(module, f, candidate);
        let may_gain =
            leniency != Leniency::None && summary.may_gain_from_constants && self.has_constant_argument(candidate);
        let most_hot = if may_gain { limit + MAX_BONUS } else { limit };
        let Estimate { hot_size, cold_size, bonus } = self.walk(module, costs, candidate, most_hot)?;
        let size = hot_size + cold_size;
        let fits = match leniency {
            Leniency::None => size <= limit,
            Leniency::Gains => size <= limit + bonus,
            Leniency::GainsAndColdCode => hot_size <= limit + bonus && cold_size <= COLD_ALLOWANCE * (limit + bonus),
        };
        fits.then_some(size)
    }

    fn bind_arguments(&mut self, module: &Module, f: &Function, Candidate { call, body, .. }: Candidate) {
        self.facts.reset();
        refill(&mut self.origins, body.value_count(), Origin::Unknown);
        for (&param, &arg) in body.params().iter().zip(f.call_args(call)).filter(|(_, arg)| is_tracked(f.ty(**arg))) {
            let interval = RangeFacts::default().interval(f, module, arg);
            self.facts.define(param, interval);
            self.origins[param.index()] = match f.as_symbol(arg).map(|(symbol, _)| &module.symbols[symbol]) {
                Some(symbol) if symbol.as_function().is_some() || symbol.constant_data().is_some() => Origin::Fixed,
                _ if is_stack_address(f, arg) => Origin::Slot,
                _ => origin_of_number(interval),
            };
        }
    }

    fn has_constant_argument(&self, Candidate { body, .. }: Candidate) -> bool {
        let is_fixed = |param: Value| self.origins[param.index()] == Origin::Fixed;
        let is_number = |param: Value| self.facts.recorded(param).and_then(IntRange::constant).is_some();
        body.params().iter().any(|&param| is_fixed(param) || is_number(param))
    }

    /// `None` as soon as the code that is not cold is longer than `most_hot`.
    fn walk(&mut self, module: &Module, costs: CostModel, candidate: Candidate, most_hot: u32) -> Option<Estimate> {
        let Candidate { body, summary, .. } = candidate;
        refill(&mut self.is_passed, body.block_count(), false);
        refill(&mut self.is_reached, body.block_count(), false);
        self.is_reached[Function::ENTRY.index()] = true;
        let mut estimate = Estimate::default();
        for (index, &block) in summary.blocks.iter().enumerate() {
            if self.is_reached[block.index()] {
                let traits = summary.block_traits(index);
                let mut size = 0;
                for node in body.nodes(block) {
                    if !self.folds(module, body, block, node) {
                        size += costs.of_node(body, node, CostKind::Size);
                        estimate.bonus += self.bonus_of(body, node, traits);
                    }
                }
                match traits.contains(BlockTraits::COLD) {
                    true => estimate.cold_size += size,
                    false => estimate.hot_size += size,
                }
                if estimate.hot_size > most_hot {
                    return None;
                }
                let exit = self.facts.known_exit(body, module, block);
                for (index, succ) in body.succs(block).iter().enumerate() {
                    self.is_reached[succ.block.index()] |= exit.is_none_or(|exit| exit == index);
                }
            }
            self.is_passed[block.index()] = true;
        }
        Some(estimate)
    }

    /// Records what is known of the node's result, and returns whether the node would cost nothing.
    #[inline]
    fn folds(&mut self, module: &Module, body: &Function, block: Block, node: Value) -> bool {
        let origin_of = |index| self.origins[body.operand(node, index).index()];
        let (origin, folds) = match body.op(node) {
            Op::Load if origin_of(0) == Origin::Fixed => (Origin::Fixed, true),
            Op::Load | Op::Store => return origin_of(0) == Origin::Slot,
            Op::PtrAdd if body.is_constant(body.operand(node, 1)) => (origin_of(0), true),
            Op::PtrAdd if origin_of(1) == Origin::Bound => (Origin::Bound, true),
            Op::Branch | Op::Switch => return self.facts.known_exit(body, module, block).is_some(),
            Op::Phi if is_tracked(body.ty(node)) => {
                let Some(interval) = self.merged_interval(module, body, block, node) else { return true };
                self.facts.define(node, interval);
                (origin_of_number(interval), true)
            }
            op if op.is_pure() && is_tracked(body.ty(node)) => {
                let interval = self.facts.compute(body, module, node);
                self.facts.define(node, interval);
                (origin_of_number(interval), interval.constant().is_some())
            }
            _ => return false,
        };
        self.origins[node.index()] = origin;
        folds
    }

    /// `None` at the head of a cycle.
    fn merged_interval(&self, module: &Module, body: &Function, block: Block, phi: Value) -> Option<IntRange> {
        if body.preds(block).iter().any(|pred| !self.is_passed[pred.block.index()]) {
            return None;
        }
        let incoming = body.preds(block).iter().zip(body.operands(phi));
        let live = incoming.filter(|(pred, _)| self.is_reached[pred.block.index()]);
        live.map(|(_, &value)| self.facts.interval(body, module, value)).reduce(IntRange::union)
    }

    #[inline]
    fn bonus_of(&self, body: &Function, node: Value, traits: BlockTraits) -> u32 {
        let origin_of = |value: Value| self.origins[value.index()];
        match body.op(node) {
            _ if traits.contains(BlockTraits::COLD) => 0,
            Op::Call | Op::Invoke if origin_of(body.operand(node, 0)) == Origin::Fixed => {
                if traits.contains(BlockTraits::IN_LOOP) { LOOP_CALL_BONUS } else { DIRECT_CALL_BONUS }
            }
            Op::Branch if traits.contains(BlockTraits::EXITS_LOOP) => {
                let condition = body.operand(node, 0);
                let has_bound = body.op(condition) == Op::ICmp
                    && body.operands(condition).iter().any(|&side| origin_of(side) == Origin::Bound);
                if has_bound { KNOWN_TRIPS_BONUS } else { 0 }
            }
            _ => 0,
        }
    }
}

fn origin_of_number(interval: IntRange) -> Origin {
    let is_bound = interval.constant().is_some_and(|number| (1..=MAX_KNOWN_BOUND).contains(&number));
    if is_bound { Origin::Bound } else { Origin::Unknown }
}

/// How many arguments of a call could make its callee shorter.
pub(super) fn count_known_arguments(f: &Function, call: Value) -> u32 {
    f.call_args(call).iter().filter(|&&arg| is_known(f, arg)).count() as u32
}

#[inline]
fn is_known(f: &Function, arg: Value) -> bool {
    f.is_constant(arg) || is_stack_address(f, arg)
}

/// Whether a value is a fixed place in a stack slot.
#[inline]
pub(super) fn is_stack_address(f: &Function, value: Value) -> bool {
    let (base, _) = strip_constant_offsets(f, value);
    f.op(base) == Op::Alloca
}
