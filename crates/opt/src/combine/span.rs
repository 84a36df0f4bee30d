//! The sets of integers that one comparison can test for: runs of consecutive numbers that may wrap around.

use graver_ir::{IntPred, Op, Value, ValueRange, low_mask};

use super::engine::Combiner;
use super::patterns::sign_bit;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Span {
    first: u64,
    /// From 0 to `2^bits`.
    count: u128,
    bits: u32,
}

impl Span {
    /// The `x` for which `x pred bound` holds.
    pub fn satisfying(pred: IntPred, bound: u64, bits: u32) -> Span {
        let least = if pred.is_signed() { sign_bit(bits) } else { 0 };
        let below = u128::from(bound.wrapping_sub(least) & low_mask(bits));
        match pred.to_unsigned() {
            IntPred::Eq => Span { first: bound, count: 1, bits },
            IntPred::Ult => Span { first: least, count: below, bits },
            IntPred::Ule => Span { first: least, count: below + 1, bits },
            _ => Span::satisfying(pred.inverse(), bound, bits).complement(),
        }
    }

    /// The numbers from `least` to `greatest`, both in the range of one reading of the type; none if they cross.
    pub fn between(least: i128, greatest: i128, bits: u32) -> Span {
        Span { first: least as u64 & low_mask(bits), count: (greatest - least + 1).max(0) as u128, bits }
    }

    fn all(self) -> u128 {
        1 << self.bits
    }

    fn end(self) -> u64 {
        self.first.wrapping_add(self.count as u64) & low_mask(self.bits)
    }

    pub fn complement(self) -> Span {
        Span { first: self.end(), count: self.all() - self.count, ..self }
    }

    pub fn moved_down(self, by: u64) -> Span {
        Span { first: self.first.wrapping_sub(by) & low_mask(self.bits), ..self }
    }

    /// `None` if it is empty or full.
    pub fn as_range(self) -> Option<ValueRange> {
        (self.first != self.end()).then(|| ValueRange { bits: self.bits, start: self.first, end: self.end() })
    }

    pub fn only_member(self) -> Option<u64> {
        (self.count == 1).then_some(self.first)
    }

    pub fn includes(self, other: Span) -> bool {
        other.count == 0 || self.count == self.all() || self.distance_to(other) + other.count <= self.count
    }

    fn distance_to(self, other: Span) -> u128 {
        (other.first.wrapping_sub(self.first) & low_mask(self.bits)).into()
    }

    /// The union, unless it has two gaps.
    pub fn union(self, other: Span) -> Option<Span> {
        let extend = |head: Span, tail: Span| {
            let reach = (head.distance_to(tail) + tail.count).clamp(head.count, head.all());
            if tail.count == 0 {
                Some(head)
            } else {
                (head.distance_to(tail) <= head.count).then_some(Span { count: reach, ..head })
            }
        };
        extend(self, other).or_else(|| extend(other, self))
    }

    /// One comparison that tests for the span, if there is one.
    pub fn as_comparison(self) -> Option<(IntPred, u64)> {
        let sign = sign_bit(self.bits);
        let before = self.first.wrapping_sub(1) & low_mask(self.bits);
        Some(match (self.first, self.end()) {
            _ if self.count == 0 => (IntPred::Ult, 0),
            _ if self.count == self.all() => (IntPred::Uge, 0),
            (first, _) if self.count == 1 => (IntPred::Eq, first),
            (_, end) if self.count == self.all() - 1 => (IntPred::Ne, end),
            (first, end) if first == sign => (IntPred::Slt, end),
            (_, end) if end == sign => (IntPred::Sgt, before),
            (0, end) => (IntPred::Ult, end),
            (_, 0) => (IntPred::Ugt, before),
            _ => return None,
        })
    }
}

impl Combiner<'_, '_> {
    /// The value that a condition compares with a constant, less any constant offset, and where the condition holds.
    pub fn span_test(&self, condition: Value) -> Option<(Value, Span)> {
        let (pred, x, bound) = self.comparison(condition).filter(|&(_, x, _)| self.ty(x).is_int())?;
        let span = Span::satisfying(pred, self.imm(bound)?, self.bits(x));
        Some(self.with_imm(Op::Add, x).map_or((x, span), |(x, offset)| (x, span.moved_down(offset))))
    }

    pub fn is_in_span(&mut self, x: Value, span: Span) -> Value {
        if let Some((pred, bound)) = span.as_comparison() {
            return self.icmp(pred, x, bound);
        }
        let from_first = self.make(Op::Add, x, span.first.wrapping_neg());
        self.icmp(IntPred::Ult, from_first, span.count as u64)
    }
}
