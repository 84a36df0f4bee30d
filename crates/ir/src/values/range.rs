//! Integer ranges, or wrapped intervals: consecutive integers on the circle of one width.
//!
//! One range serves signed and unsigned numbers alike. An operation whose result may be empty returns an `Option`.

use super::sign_bit;
use crate::{IntPred, low_mask, sign_extend};

/// The numbers from `start` to `start + span`, wrapping around. Never empty, and at most 64 bits wide.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct IntRange {
    start: u64,
    span: u64,
    bits: u32,
}

impl IntRange {
    #[inline]
    pub fn full(bits: u32) -> IntRange {
        IntRange { start: 0, span: low_mask(bits), bits }
    }

    #[inline]
    pub fn only(value: u64, bits: u32) -> IntRange {
        IntRange { start: value & low_mask(bits), span: 0, bits }
    }

    #[inline]
    pub fn nonzero(bits: u32) -> IntRange {
        IntRange::between(1, u64::MAX, bits)
    }

    /// From `first` up to and including `last`.
    #[inline]
    pub fn between(first: u64, last: u64, bits: u32) -> IntRange {
        IntRange { start: first & low_mask(bits), span: last.wrapping_sub(first) & low_mask(bits), bits }
    }

    /// From `start` up to but without `end`, as `!range` writes it. `None` if the two are equal, or too wide.
    #[inline]
    pub fn half_open(start: u64, end: u64, bits: u32) -> Option<IntRange> {
        let is_proper = bits <= 64 && (start ^ end) & low_mask(bits) != 0;
        is_proper.then(|| IntRange::between(start, end.wrapping_sub(1), bits))
    }

    /// Exactly the `x` for which `x pred bound` holds.
    #[inline]
    pub fn of_comparison(pred: IntPred, bound: u64, bits: u32) -> Option<IntRange> {
        IntRange::only(bound, bits).satisfying(pred)
    }

    /// What the integers from `least` to `greatest` become when cut to `bits`.
    #[inline]
    pub fn wrapping(least: i128, greatest: i128, bits: u32) -> IntRange {
        match greatest.checked_sub(least) {
            Some(span) if span < low_mask(bits).into() => IntRange::between(least as u64, greatest as u64, bits),
            _ => IntRange::full(bits),
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.bits
    }

    #[inline]
    pub fn first(self) -> u64 {
        self.start
    }

    #[inline]
    pub fn last(self) -> u64 {
        self.start.wrapping_add(self.span) & low_mask(self.bits)
    }

    /// The number after the last member.
    #[inline]
    pub fn end(self) -> u64 {
        self.last().wrapping_add(1) & low_mask(self.bits)
    }

    /// One less than the number of members.
    #[inline]
    pub fn span(self) -> u64 {
        self.span
    }

    #[inline]
    pub fn is_full(self) -> bool {
        self.span == low_mask(self.bits)
    }

    #[inline]
    pub fn constant(self) -> Option<u64> {
        (self.span == 0).then_some(self.start)
    }

    #[inline]
    fn distance_to(self, value: u64) -> u64 {
        value.wrapping_sub(self.start) & low_mask(self.bits)
    }

    #[inline]
    pub fn contains(self, value: u64) -> bool {
        self.distance_to(value) <= self.span
    }

    #[inline]
    pub fn includes(self, other: IntRange) -> bool {
        self.is_full() || self.distance_to(other.start).checked_add(other.span).is_some_and(|end| end <= self.span)
    }

    /// The first and the last member as unbounded integers, the last counted on past any wrap.
    #[inline]
    pub fn unrolled(self) -> (i128, i128) {
        (self.start.into(), i128::from(self.start) + i128::from(self.span))
    }

    /// The least and the greatest member.
    #[inline]
    pub fn unsigned(self) -> (u64, u64) {
        let mask = low_mask(self.bits);
        if self.span <= mask - self.start { (self.start, self.start + self.span) } else { (0, mask) }
    }

    #[inline]
    pub fn signed(self) -> (i64, i64) {
        let sign = sign_bit(self.bits);
        let (least, greatest) = IntRange { start: self.start ^ sign, ..self }.unsigned();
        (sign_extend(least ^ sign, self.bits), sign_extend(greatest ^ sign, self.bits))
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.unsigned().1 >> (self.bits - 1) == 0
    }

    /// Holds all that the two have in common; `None` if that is nothing.
    #[inline]
    pub fn intersect(self, other: IntRange) -> Option<IntRange> {
        let from_start_of = |inner: IntRange, outer: IntRange| IntRange {
            span: inner.span.min(outer.span - outer.distance_to(inner.start)),
            ..inner
        };
        match (self.contains(other.start), other.contains(self.start)) {
            (true, true) => Some(if other.span < self.span { other } else { self }),
            (true, false) => Some(from_start_of(other, self)),
            (false, true) => Some(from_start_of(self, other)),
            (false, false) => None,
        }
    }

    /// All numbers that are not members.
    #[inline]
    pub fn complement(self) -> Option<IntRange> {
        IntRange::half_open(self.end(), self.start, self.bits)
    }

    /// Each member less `amount`.
    #[inline]
    pub fn minus(self, amount: u64) -> IntRange {
        IntRange { start: self.start.wrapping_sub(amount) & low_mask(self.bits), ..self }
    }

    /// The members of both and no others, unless that leaves two gaps.
    pub fn exact_union(self, other: IntRange) -> Option<IntRange> {
        let touches = |head: IntRange, tail: IntRange| head.contains(tail.start) || head.end() == tail.start;
        (touches(self, other) || touches(other, self)).then(|| self.union(other))
    }

    /// The smallest range that includes both.
    #[inline]
    pub fn union(self, other: IntRange) -> IntRange {
        let extended = |first: IntRange, second: IntRange| {
            let reach = first.distance_to(second.start).saturating_add(second.span);
            IntRange { span: reach.max(first.span).min(low_mask(first.bits)), ..first }
        };
        let one = extended(self, other);
        let another = extended(other, self);
        if another.span < one.span { another } else { one }
    }

    /// The numbers `x` for which `x pred y` holds for some member `y`.
    #[inline]
    pub fn satisfying(self, pred: IntPred) -> Option<IntRange> {
        let (bottom, (least, greatest)) = if pred.is_signed() {
            let (least, greatest) = self.signed();
            (u64::MAX << (self.bits - 1), (least as u64, greatest as u64))
        } else {
            (0, self.unsigned())
        };
        let top = bottom.wrapping_sub(1) & low_mask(self.bits);
        let (first, last) = match pred {
            IntPred::Eq => return Some(self),
            IntPred::Ne if self.span == 0 => (self.start.wrapping_add(1), self.start.wrapping_sub(1)),
            IntPred::Ne => (0, top),
            IntPred::Ult | IntPred::Slt if greatest == bottom => return None,
            IntPred::Ult | IntPred::Slt => (bottom, greatest.wrapping_sub(1)),
            IntPred::Ule | IntPred::Sle => (bottom, greatest),
            IntPred::Ugt | IntPred::Sgt if least == top => return None,
            IntPred::Ugt | IntPred::Sgt => (least.wrapping_add(1), top),
            IntPred::Uge | IntPred::Sge => (least, top),
        };
        Some(IntRange::between(first, last, self.bits))
    }

    /// The predicate and the bound of one comparison that holds for exactly the members, if there is one.
    #[inline]
    pub fn as_comparison(self) -> Option<(IntPred, u64)> {
        let Some(outside) = self.complement() else { return Some((IntPred::Uge, 0)) };
        let least_signed = sign_bit(self.bits);
        match (self.start, self.end()) {
            (start, _) if self.span == 0 => Some((IntPred::Eq, start)),
            (_, end) if outside.span == 0 => Some((IntPred::Ne, end)),
            (start, end) if start == least_signed => Some((IntPred::Slt, end)),
            (_, end) if end == least_signed => Some((IntPred::Sgt, outside.last())),
            (0, end) => Some((IntPred::Ult, end)),
            (_, 0) => Some((IntPred::Ugt, outside.last())),
            _ => None,
        }
    }

    /// The outcome of `self pred other`, if it is the same for all members.
    #[inline]
    pub fn compare(self, pred: IntPred, other: IntRange) -> Option<bool> {
        let may_hold = |pred| other.satisfying(pred).and_then(|allowed| self.intersect(allowed)).is_some();
        if !may_hold(pred) {
            Some(false)
        } else if !may_hold(pred.inverse()) {
            Some(true)
        } else {
            None
        }
    }
}
