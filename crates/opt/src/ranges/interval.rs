//! A set of consecutive integers on the circle of one width, so that it serves signed and unsigned numbers alike.

use graver_ir::{IntPred, low_mask, sign_extend};

/// The numbers from `start` to `start + span`, wrapping around. Never empty, and at most 64 bits wide.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Interval {
    start: u64,
    span: u64,
    bits: u32,
}

impl Interval {
    #[inline]
    pub fn full(bits: u32) -> Interval {
        Interval { start: 0, span: low_mask(bits), bits }
    }

    #[inline]
    pub fn only(value: u64, bits: u32) -> Interval {
        Interval { start: value & low_mask(bits), span: 0, bits }
    }

    #[inline]
    pub fn nonzero(bits: u32) -> Interval {
        Interval::between(1, u64::MAX, bits)
    }

    /// From `first` up to and including `last`.
    #[inline]
    pub fn between(first: u64, last: u64, bits: u32) -> Interval {
        Interval { start: first & low_mask(bits), span: last.wrapping_sub(first) & low_mask(bits), bits }
    }

    /// What the integers from `least` to `greatest` become when cut to `bits`.
    #[inline]
    pub fn wrapping(least: i128, greatest: i128, bits: u32) -> Interval {
        match greatest.checked_sub(least) {
            Some(span) if span < low_mask(bits).into() => Interval::between(least as u64, greatest as u64, bits),
            _ => Interval::full(bits),
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.bits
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

    pub fn includes(self, other: Interval) -> bool {
        self.is_full() || self.distance_to(other.start).checked_add(other.span).is_some_and(|end| end <= self.span)
    }

    /// Integers that stand for the first and the last member.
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
        let sign = 1 << (self.bits - 1);
        let (least, greatest) = Interval { start: self.start ^ sign, ..self }.unsigned();
        (sign_extend(least ^ sign, self.bits), sign_extend(greatest ^ sign, self.bits))
    }

    #[inline]
    pub fn is_nonnegative(self) -> bool {
        self.unsigned().1 >> (self.bits - 1) == 0
    }

    /// Holds all that the two have in common; `None` if that is nothing.
    #[inline]
    pub fn intersect(self, other: Interval) -> Option<Interval> {
        let from_start_of = |inner: Interval, outer: Interval| Interval {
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

    #[inline]
    pub fn union(self, other: Interval) -> Interval {
        let extended = |first: Interval, second: Interval| {
            let reach = first.distance_to(second.start).saturating_add(second.span);
            Interval { span: reach.max(first.span).min(low_mask(first.bits)), ..first }
        };
        let one = extended(self, other);
        let another = extended(other, self);
        if another.span < one.span { another } else { one }
    }

    /// The numbers `x` for which `x pred y` holds for some member `y`.
    #[inline]
    pub fn satisfying(self, pred: IntPred) -> Option<Interval> {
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
        Some(Interval::between(first, last, self.bits))
    }

    /// The outcome of `self pred other`, if it is the same for all members.
    #[inline]
    pub fn compare(self, pred: IntPred, other: Interval) -> Option<bool> {
        let may_hold = |pred| other.satisfying(pred).and_then(|allowed| self.intersect(allowed)).is_some();
        if !may_hold(pred) { Some(false) } else { (!may_hold(pred.inverse())).then_some(true) }
    }
}

#[cfg(test)]
impl Interval {
    /// Every interval of a small width.
    pub fn all(bits: u32) -> impl Iterator<Item = Interval> + Clone {
        (0..1 << bits).flat_map(move |start| (0..1 << bits).map(move |span| Interval { start, span, bits }))
    }

    pub fn members(self) -> impl Iterator<Item = u64> + Clone {
        (0..=self.span).map(move |step| self.start.wrapping_add(step) & low_mask(self.bits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_operations_lose_no_member() {
        for (a, b) in Interval::all(3).flat_map(|a| Interval::all(3).map(move |b| (a, b))) {
            assert!(a.members().chain(b.members()).all(|x| a.union(b).contains(x)), "{a:?} {b:?}");
            assert_eq!(a.includes(b), b.members().all(|x| a.contains(x)), "{a:?} {b:?}");
            let mut common = a.members().filter(|&x| b.contains(x)).peekable();
            assert_eq!(a.intersect(b).is_some(), common.peek().is_some(), "{a:?} {b:?}");
            assert!(common.all(|x| a.intersect(b).unwrap().contains(x)), "{a:?} {b:?}");
        }
    }

    #[test]
    fn comparisons_are_decided_exactly() {
        for (a, b) in Interval::all(3).flat_map(|a| Interval::all(3).map(move |b| (a, b))) {
            for pred in IntPred::ALL {
                let mut outcomes = a.members().flat_map(|x| b.members().map(move |y| pred.holds(x, y, 3)));
                let first = outcomes.next().unwrap();
                let expected = outcomes.all(|outcome| outcome == first).then_some(first);
                assert_eq!(a.compare(pred, b), expected, "{a:?} {pred:?} {b:?}");
            }
        }
    }

    #[test]
    fn the_widest_intervals_do_not_overflow() {
        let negative = Interval::between(1 << 63, u64::MAX, 64);
        let positive = Interval::between(1, u64::MAX >> 1, 64);
        assert_eq!(negative.signed(), (i64::MIN, -1));
        assert_eq!(negative.union(positive), Interval::nonzero(64));
        assert!(Interval::nonzero(64).union(Interval::only(0, 64)).is_full());
        assert_eq!(negative.compare(IntPred::Slt, positive), Some(true));
        assert_eq!(Interval::full(64).compare(IntPred::Ugt, Interval::only(u64::MAX, 64)), Some(false));
    }
}
