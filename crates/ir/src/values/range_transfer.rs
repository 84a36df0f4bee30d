//! The range of an operation's result, from those of its operands. A result that is poison may lie outside it.

use super::IntRange;
use crate::{Flags, Op, low_mask};

/// An interval of unbounded integers.
#[derive(Clone, Copy)]
struct Bounds {
    min: i128,
    max: i128,
}

impl Bounds {
    #[inline]
    fn new(min: impl Into<i128>, max: impl Into<i128>) -> Bounds {
        Bounds { min: min.into(), max: max.into() }
    }

    #[inline]
    fn unsigned(range: IntRange) -> Bounds {
        let (min, max) = range.unsigned();
        Bounds::new(min, max)
    }

    #[inline]
    fn signed(range: IntRange) -> Bounds {
        let (min, max) = range.signed();
        Bounds::new(min, max)
    }

    #[inline]
    fn unrolled(range: IntRange) -> Bounds {
        let (min, max) = range.unrolled();
        Bounds::new(min, max)
    }

    #[inline]
    fn wrapped(self, bits: u32) -> IntRange {
        IntRange::wrapping(self.min, self.max, bits)
    }

    #[inline]
    fn clamped(self, limits: Bounds) -> Bounds {
        Bounds::new(self.min.clamp(limits.min, limits.max), self.max.clamp(limits.min, limits.max))
    }

    /// `None` if it is too large for an `i128`.
    fn product(self, other: Bounds) -> Option<Bounds> {
        let corners = [
            self.min.checked_mul(other.min)?,
            self.min.checked_mul(other.max)?,
            self.max.checked_mul(other.min)?,
            self.max.checked_mul(other.max)?,
        ];
        Some(Bounds::new(corners.into_iter().min()?, corners.into_iter().max()?))
    }
}

impl IntRange {
    /// `bits` is the width of the result.
    pub fn of_unary(op: Op, flags: Flags, operand: IntRange, bits: u32) -> IntRange {
        let bounds = match op {
            Op::Trunc => Bounds::unrolled(operand),
            Op::ZExt if flags.contains(Flags::NNEG) => Bounds::signed(operand).clamped(Bounds::new(0, i64::MAX)),
            Op::ZExt => Bounds::unsigned(operand),
            Op::SExt => Bounds::signed(operand),
            Op::Ctlz | Op::Cttz if flags.contains(Flags::EDGE_POISON) => Bounds::new(0, bits - 1),
            Op::Ctlz | Op::Cttz | Op::Ctpop => Bounds::new(0, bits),
            Op::Abs => {
                let Bounds { min, max } = Bounds::signed(operand);
                let mut magnitude = min.abs().max(max.abs());
                if flags.contains(Flags::EDGE_POISON) {
                    magnitude = magnitude.min(low_mask(bits - 1).into());
                }
                Bounds::new(0, magnitude)
            }
            _ => return IntRange::full(bits),
        };
        bounds.wrapped(bits)
    }

    /// Whether the sum, difference or product of any two members fits in the type.
    #[inline]
    pub fn never_overflows(self, op: Op, is_signed: bool, other: IntRange) -> bool {
        let read = if is_signed { Bounds::signed } else { Bounds::unsigned };
        let a = read(self);
        let b = read(other);
        let exact = match op {
            Op::Add => Some(Bounds::new(a.min + b.min, a.max + b.max)),
            Op::Sub => Some(Bounds::new(a.min - b.max, a.max - b.min)),
            Op::Mul => a.product(b),
            _ => None,
        };
        let limits = read(IntRange::full(self.bits()));
        exact.is_some_and(|exact| limits.min <= exact.min && exact.max <= limits.max)
    }

    /// For an operation whose operands and result have one type.
    pub fn of_binary(op: Op, flags: Flags, left: IntRange, right: IntRange) -> IntRange {
        let bits = left.bits();
        match op {
            Op::Add => arithmetic(flags, left, right, |a, b| Some(Bounds::new(a.min + b.min, a.max + b.max))),
            Op::Sub => arithmetic(flags, left, right, |a, b| Some(Bounds::new(a.min - b.max, a.max - b.min))),
            Op::Mul => {
                let range = arithmetic(flags, left, right, Bounds::product);
                // A small negative factor is huge unless it is read as signed.
                match Bounds::signed(left).product(Bounds::signed(right)) {
                    Some(signed) => range.intersect(signed.wrapped(bits)).unwrap_or(range),
                    None => range,
                }
            }
            Op::Shl if let Some(amount) = shift_amount(right) => {
                let factor = 1i128 << amount;
                arithmetic(flags, left, right, |a, _| a.product(Bounds::new(factor, factor)))
            }
            Op::And if let (Some(a), Some(b)) = (left.constant(), right.constant()) => IntRange::only(a & b, bits),
            Op::Or if let (Some(a), Some(b)) = (left.constant(), right.constant()) => IntRange::only(a | b, bits),
            Op::Xor if let (Some(a), Some(b)) = (left.constant(), right.constant()) => IntRange::only(a ^ b, bits),
            Op::AShr | Op::SDiv | Op::SRem | Op::SMin | Op::SMax => signed_operation(op, left, right),
            _ => unsigned_operation(op, left, right),
        }
    }
}

fn shift_amount(amount: IntRange) -> Option<u64> {
    amount.constant().filter(|&constant| constant < amount.bits().into())
}

#[inline]
fn unsigned_operation(op: Op, left: IntRange, right: IntRange) -> IntRange {
    let a = Bounds::unsigned(left);
    let b = Bounds::unsigned(right);
    let all_bits_of_either = || low_mask(i128::BITS - (a.max | b.max).leading_zeros());
    let bounds = match op {
        Op::And => Bounds::new(0, a.max.min(b.max)),
        Op::Or => Bounds::new(a.min.max(b.min), all_bits_of_either()),
        Op::Xor => Bounds::new(0, all_bits_of_either()),
        Op::LShr => Bounds::new(a.min >> b.max.min(64), a.max >> b.min.min(64)),
        Op::UDiv => Bounds::new(a.min / b.max.max(1), a.max / b.min.max(1)),
        Op::URem => Bounds::new(0, a.max.min(b.max.max(1) - 1)),
        Op::USubSat => Bounds::new((a.min - b.max).max(0), (a.max - b.min).max(0)),
        Op::UMin => Bounds::new(a.min.min(b.min), a.max.min(b.max)),
        Op::UMax => Bounds::new(a.min.max(b.min), a.max.max(b.max)),
        _ => return IntRange::full(left.bits()),
    };
    bounds.wrapped(left.bits())
}

#[inline]
fn signed_operation(op: Op, left: IntRange, right: IntRange) -> IntRange {
    let a = Bounds::signed(left);
    let b = Bounds::signed(right);
    let bounds = match op {
        Op::AShr if let Some(amount) = shift_amount(right) => Bounds::new(a.min >> amount, a.max >> amount),
        Op::AShr => Bounds::new(a.min.min(0), a.max.max(0)),
        Op::SDiv if b.min > 0 => Bounds::new((a.min / b.min).min(0), (a.max / b.min).max(0)),
        Op::SRem if b.min > 0 => Bounds::new(a.min.clamp(1 - b.max, 0), a.max.clamp(0, b.max - 1)),
        Op::SMin => Bounds::new(a.min.min(b.min), a.max.min(b.max)),
        Op::SMax => Bounds::new(a.min.max(b.min), a.max.max(b.max)),
        _ => return IntRange::full(left.bits()),
    };
    bounds.wrapped(left.bits())
}

/// `exact` is the operation on unbounded integers. A flag rules out the results that would wrap.
#[inline]
fn arithmetic(
    flags: Flags,
    left: IntRange,
    right: IntRange,
    exact: impl Fn(Bounds, Bounds) -> Option<Bounds>,
) -> IntRange {
    let bits = left.bits();
    let full = IntRange::full(bits);
    let mut result = exact(Bounds::unrolled(left), Bounds::unrolled(right)).map_or(full, |bounds| bounds.wrapped(bits));
    let mut exclude_wrapping = |read: fn(IntRange) -> Bounds| {
        if let Some(bounds) = exact(read(left), read(right)) {
            result = result.intersect(bounds.clamped(read(full)).wrapped(bits)).unwrap_or(result);
        }
    };
    if flags.contains(Flags::NSW) {
        exclude_wrapping(Bounds::signed);
    }
    if flags.contains(Flags::NUW) {
        exclude_wrapping(Bounds::unsigned);
    }
    result
}
