//! Proves that one integer is at most another, by a short search through difference constraints.
//!
//! Each step replaces the lower value by an upper bound of it, or the higher one by a lower bound. Bounds come from the
//! comparisons that were seen to hold, and from the operation that computes a value. All sums are exact, never wrapping.
//! This is what removes a bounds check that earlier ones imply.

use graver_ir::{Flags, Function, IntPred, Module, Op, Value};

use super::facts::{RangeFacts, Relation};
use super::is_tracked;

/// How many steps one question may take.
const FUEL: u32 = 12;

pub(super) struct Prover<'a> {
    f: &'a Function,
    module: &'a Module,
    facts: &'a RangeFacts,
    /// How all values are read.
    is_signed: bool,
    fuel: u32,
}

/// A value that is at least `gap` above another.
#[derive(Clone, Copy)]
struct UpperBound {
    value: Value,
    gap: i128,
    /// It may be poison although the other is not, so nothing follows from its own bounds.
    may_be_poison: bool,
}

/// Whether the search can get any further from a value with this operation.
#[inline]
pub(super) fn has_bounding_operands(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Sub | UMin | UMax | SMin | SMax | ZExt | SExt | And | LShr | Shl | UDiv | URem | USubSat)
}

impl<'a> Prover<'a> {
    pub fn new(f: &'a Function, module: &'a Module, facts: &'a RangeFacts, is_signed: bool) -> Prover<'a> {
        Prover { f, module, facts, is_signed, fuel: FUEL }
    }

    /// Whether `low + gap <= high`.
    pub fn proves(&mut self, low: Value, gap: i128, high: Value) -> bool {
        self.fuel = FUEL;
        self.at_most(low, gap, high)
    }

    /// Whether the sum of two values that are not constants can't wrap, because one is at most `n - other`.
    pub fn is_sum_bounded(&self, sum: Value) -> bool {
        self.bound_of_sum(sum).is_some()
    }

    /// `base` and `offset`, if `value` is exactly `base + offset`.
    pub fn exact_offset(&self, value: Value) -> Option<(Value, i128)> {
        let f = self.f;
        let (Op::Add, &[base, constant]) = (f.op(value), f.operands(value)) else { return None };
        let offset = i128::from(f.const_signed(constant)?);
        if f.flags(value).contains(self.no_wrap()) {
            return Some((base, self.limits(constant).0));
        }
        let (least, greatest) = self.limits(base);
        let bits = f.ty(value).bits();
        let bottom = if self.is_signed { -(1 << (bits - 1)) } else { 0 };
        (least + offset >= bottom && greatest + offset < bottom + (1 << bits)).then_some((base, offset))
    }

    fn no_wrap(&self) -> Flags {
        if self.is_signed { Flags::NSW } else { Flags::NUW }
    }

    /// The least and the greatest number that a value can be.
    fn limits(&self, value: Value) -> (i128, i128) {
        let interval = self.facts.interval(self.f, self.module, value);
        if self.is_signed {
            let (least, greatest) = interval.signed();
            (least.into(), greatest.into())
        } else {
            let (least, greatest) = interval.unsigned();
            (least.into(), greatest.into())
        }
    }

    fn is_non_negative(&self, value: Value) -> bool {
        self.facts.interval(self.f, self.module, value).is_non_negative()
    }

    fn at_most(&mut self, low: Value, gap: i128, high: Value) -> bool {
        if low == high {
            return gap <= 0;
        }
        let (least_low, greatest_low) = self.limits(low);
        let (least_high, greatest_high) = self.limits(high);
        if greatest_low + gap <= least_high {
            return true;
        }
        if least_low + gap > greatest_high || self.fuel == 0 {
            return false;
        }
        self.fuel -= 1;
        self.upper_bounds(low).any(|bound| bound.value == high && gap <= bound.gap)
            || self.through_high_operands(low, gap, high)
            || self.through_low_operands(low, gap, high)
            || self.through_relations(low, gap, high)
    }

    /// What the recorded comparisons say is above a value.
    fn upper_bounds(&self, value: Value) -> impl Iterator<Item = UpperBound> + use<'a> {
        let Prover { f, module, facts, is_signed, .. } = *self;
        let is_non_negative = move |value| facts.interval(f, module, value).is_non_negative();
        facts.relations_of(value).filter_map(move |&Relation { pred, right, gap, may_be_poison, .. }| {
            let is_strict = match pred.to_unsigned() {
                IntPred::Ult => true,
                IntPred::Ule | IntPred::Eq => false,
                _ => return None,
            };
            let is_read_alike = pred == IntPred::Eq || pred.is_signed() == is_signed;
            if !(is_read_alike || is_non_negative(value) && is_non_negative(right)) {
                return None;
            }
            let differs = facts.relations_of(value).any(|other| other.pred == IntPred::Ne && other.right == right);
            let gap = (i128::from(gap) + i128::from(is_strict)).max(differs.into());
            Some(UpperBound { value: right, gap, may_be_poison: may_be_poison && !differs })
        })
    }

    fn through_relations(&mut self, low: Value, gap: i128, high: Value) -> bool {
        for bound in self.upper_bounds(low).filter(|bound| !bound.may_be_poison) {
            if self.at_most(bound.value, gap - bound.gap, high) {
                return true;
            }
        }
        false
    }

    /// The operand of an extension, if it is the same number.
    fn extended(&self, value: Value) -> Option<Value> {
        let op = self.f.op(value);
        if !matches!(op, Op::ZExt | Op::SExt) {
            return None;
        }
        let source = self.f.operand(value, 0);
        ((op == Op::SExt) == self.is_signed || self.is_non_negative(source)).then_some(source)
    }

    fn through_low_operands(&mut self, low: Value, gap: i128, high: Value) -> bool {
        let f = self.f;
        if let Some(source) = self.extended(low) {
            return self.at_most(source, gap, high);
        }
        if let Some((base, offset)) = self.exact_offset(low) {
            return self.at_most(base, gap + offset, high);
        }
        let &[a, b] = f.operands(low) else { return false };
        if !has_bounding_operands(f.op(low)) || !is_tracked(f.ty(a)) {
            return false;
        }
        match (f.op(low), self.is_signed) {
            (Op::Sub, _) if f.flags(low).contains(self.no_wrap()) => self.at_most(a, gap - self.limits(b).0, high),
            (Op::UMin | Op::And, false) | (Op::SMin, true) => self.at_most(a, gap, high) || self.at_most(b, gap, high),
            (Op::UMax, false) | (Op::SMax, true) => self.at_most(a, gap, high) && self.at_most(b, gap, high),
            (Op::LShr | Op::UDiv | Op::USubSat, false) => self.at_most(a, gap, high),
            (Op::URem, false) => self.at_most(b, gap - 1, high),
            (Op::Add | Op::Shl, false) => {
                let bound = if f.op(low) == Op::Add { self.bound_of_sum(low) } else { self.bound_of_multiple(low) };
                match bound {
                    Some(bound) => self.at_most(bound.value, gap - bound.gap, high),
                    // If an unsigned sum wraps, it only gets smaller.
                    None => f.op(low) == Op::Add && self.at_most(a, gap + self.limits(b).1, high),
                }
            }
            _ => false,
        }
    }

    /// `x + y <= n`, if `y <= n - x`.
    fn bound_of_sum(&self, sum: Value) -> Option<UpperBound> {
        let f = self.f;
        let [a, b] = f.args(sum);
        [(a, b), (b, a)].into_iter().find_map(|(x, y)| {
            self.upper_bounds(y).find_map(|bound| {
                let rest = bound.value;
                let is_rest = f.op(rest) == Op::Sub && f.flags(rest).contains(Flags::NUW) && f.operand(rest, 1) == x;
                (is_rest && !bound.may_be_poison).then(|| UpperBound { value: f.operand(rest, 0), ..bound })
            })
        })
    }

    /// `x << k <= n`, if `x <= n >> k`.
    fn bound_of_multiple(&self, multiple: Value) -> Option<UpperBound> {
        let f = self.f;
        let [x, amount] = f.args(multiple);
        let shift = f.const_bits(amount).filter(|&shift| shift < 32)?;
        let is_quotient = |value| f.op(value) == Op::LShr && f.operand(value, 1) == amount;
        let bound = self.upper_bounds(x).find(|bound| is_quotient(bound.value) && !bound.may_be_poison)?;
        Some(UpperBound { value: f.operand(bound.value, 0), gap: bound.gap << shift, ..bound })
    }

    fn through_high_operands(&mut self, low: Value, gap: i128, high: Value) -> bool {
        let f = self.f;
        if let Some(source) = self.extended(high) {
            return self.at_most(low, gap, source);
        }
        if let Some((base, offset)) = self.exact_offset(high) {
            return self.at_most(low, gap - offset, base);
        }
        let &[a, b] = f.operands(high) else { return false };
        let is_exact = f.flags(high).contains(self.no_wrap());
        match (f.op(high), self.is_signed) {
            (Op::Add, _) if is_exact => {
                self.at_most(low, gap - self.limits(b).0, a) || self.at_most(low, gap - self.limits(a).0, b)
            }
            (Op::Sub, _) if is_exact => self.at_most(b, gap + self.limits(low).1, a),
            (Op::UMax, false) | (Op::SMax, true) => self.at_most(low, gap, a) || self.at_most(low, gap, b),
            (Op::UMin, false) | (Op::SMin, true) => self.at_most(low, gap, a) && self.at_most(low, gap, b),
            _ => false,
        }
    }
}
