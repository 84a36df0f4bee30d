//! Shifts.

use graver_ir::{Flags, Op, Type, Value, low_mask};

use super::engine::{Combiner, Node};
use super::patterns::require;

/// A shift by the width or more => poison.
#[inline]
pub(super) fn shift_too_far(c: &mut Combiner, n: &Node) -> Option<Value> {
    (c.op(n.b) == Op::Const && c.amount(n.b).is_none()).then(|| c.f.poison(n.ty))
}

/// `(x << j) << k` => `x << (j + k)`, and the same to the right.
pub(super) fn merge_shifts(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, first) = c.shift(n.op, n.a)?;
    let second = c.amount(n.b)?;
    Some(match n.op {
        _ if first + second < n.bits() => c.make_with(n.op, n.flags & c.f.flags(n.a), x, first + second),
        Op::AShr => c.make(Op::AShr, x, n.bits() - 1),
        _ => c.constant(n.ty, 0),
    })
}

/// `(x << j) >> k` and `(x >> j) << k` => one shift, if the first lost nothing.
pub(super) fn undo_lossless_shift(c: &mut Combiner, n: &Node) -> Option<Value> {
    let inner = c.op(n.a);
    require(if n.op == Op::Shl { matches!(inner, Op::LShr | Op::AShr) } else { inner == Op::Shl })?;
    let [x, amount] = c.f.args(n.a);
    let promise = match n.op {
        Op::Shl => Flags::EXACT,
        Op::LShr => Flags::NUW,
        _ => Flags::NSW,
    };
    if amount == n.b && c.has(n.a, promise) {
        return Some(x);
    }
    let first = c.amount(amount)?;
    let second = c.amount(n.b)?;
    let known = c.known_bits(x);
    let spare = match n.op {
        Op::Shl => known.trailing_zeros(),
        Op::LShr => known.leading_zeros(),
        _ => known.sign_bits - 1,
    };
    require(c.has(n.a, promise) || first <= spare)?;
    Some(if first > second { c.make_with(inner, promise, x, first - second) } else { c.make(n.op, x, second - first) })
}

/// `(x << k) >>u k` and `(x >> k) << k` => a mask.
pub(super) fn shift_pair_to_mask(c: &mut Combiner, n: &Node) -> Option<Value> {
    let inner = c.op(n.a);
    require(if n.op == Op::Shl { matches!(inner, Op::LShr | Op::AShr) } else { inner == Op::Shl })?;
    let (x, first) = c.shift(inner, n.a)?;
    let second = c.amount(n.b)?;
    require(first == second || c.has_one_use(n.a) && n.bits() <= 32)?;
    let ones = c.constant(n.ty, -1);
    let mask = c.make(n.op, ones, second);
    let moved = if first > second { c.make(inner, x, first - second) } else { c.make(n.op, x, second - first) };
    Some(c.make(Op::And, moved, mask))
}

/// `x >>s y` => `x >>u y`, if `x` is not negative.
pub(super) fn shift_of_non_negative(c: &mut Combiner, n: &Node) -> Option<Value> {
    c.is_non_negative(n.a).then(|| c.make_with(Op::LShr, n.flags, n.a, n.b))
}

/// `x >>s y` => `x`, if all its bits are the same.
pub(super) fn shift_of_sign(c: &mut Combiner, n: &Node) -> Option<Value> {
    (c.known_bits(n.a).sign_bits == n.bits()).then_some(n.a)
}

/// `(x op C) >> k` => `(x >> k) op (C >> k)`, and the same to the left. Bitwise constants move outwards.
pub(super) fn shift_through_mask(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    require(matches!(op, Op::And | Op::Or | Op::Xor) && c.has_one_use(n.a) && c.is_number(n.b))?;
    let (x, constant) = c.with_number(op, n.a).filter(|&(_, constant)| !c.is_all_ones(constant))?;
    // A masked index is better left as it is, since an address can scale it; unless the shift meets another.
    require(n.op != Op::Shl || op != Op::And || matches!(c.op(x), Op::Shl | Op::LShr | Op::AShr) && c.has_one_use(x))?;
    require(n.op != Op::Shl || n.bits() <= 32 || op != Op::And)?;
    let moved = c.make(n.op, x, n.b);
    let constant = c.make(n.op, constant, n.b);
    Some(c.make(op, moved, constant))
}

/// `(C << x) << k` => `(C << k) << x`, and the same to the right.
pub(super) fn shift_constant_first(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (constant, x) = c.binary(n.op, n.a).filter(|&(constant, _)| c.is_number(constant) && c.is_number(n.b))?;
    let moved = c.make(n.op, constant, n.b);
    Some(c.make(n.op, moved, x))
}

/// `(ext x << k) >>s k` => `sext x`, if `k` is the number of bits that the extension added.
pub(super) fn shift_pair_to_extension(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (wide, by) = c.shift(Op::Shl, n.a).filter(|&(_, by)| Some(by) == c.amount(n.b))?;
    let narrow = n.ty.with_element(Type::int(n.bits() - by));
    let is_extension = c.extension(wide).is_some_and(|(_, x)| c.ty(x) == narrow);
    require(is_extension || matches!(narrow.bits(), 8 | 16 | 32) && c.has_one_use(n.a) && !n.ty.is_vector())?;
    let low = c.cast(Op::Trunc, wide, narrow);
    Some(c.cast(Op::SExt, low, n.ty))
}

/// `trunc (x >>u j) >>u k` => `trunc (x >>u (j + k))`, masked.
pub(super) fn merge_shifts_across_truncation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let wide = c.unary(Op::Trunc, n.a)?;
    let second = c.amount(n.b)?;
    let (x, first) = c.shift(Op::LShr, wide)?;
    require(c.has_one_use(n.a) && c.has_one_use(wide) && first + second < c.bits(x) && n.bits() <= 64)?;
    let moved = c.make(Op::LShr, x, first + second);
    let low = c.cast(Op::Trunc, moved, n.ty);
    Some(c.make(Op::And, low, low_mask(n.bits() - second)))
}
