//! Addition, subtraction and multiplication.

use graver_ir::{Flags, Op, Value};

use super::Phase;
use super::engine::{Combiner, Node};
use super::patterns::{either_way, other_than, require, sign_bit};

/// On `i1`, `+` and `-` are `^`, and `*` is `&`.
#[inline]
pub(super) fn boolean_arithmetic(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.bits() == 1)?;
    Some(c.make(if n.op == Op::Mul { Op::And } else { Op::Xor }, n.a, n.b))
}

/// `(x op C) op D` => `x op (C op D)`, for an associative operation.
#[inline]
pub(super) fn merge_constants(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, inner) = c.with_number(n.op, n.a)?;
    require(c.is_number(n.b))?;
    let mut flags = n.flags & c.f.flags(n.a);
    if flags.contains(Flags::NSW) && !c.never_overflows(n.op, true, inner, n.b) {
        flags -= Flags::NSW;
    }
    let merged = c.make(n.op, inner, n.b);
    Some(c.make_with(n.op, flags, x, merged))
}

/// `(x op C) op (y op D)` and `((x op C) op y) op D` => `(x op y) op (C op D)`.
pub(super) fn gather_constants(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.op(n.a) == n.op && c.has_one_use(n.a))?;
    let term = |value: Value| {
        require(c.has_one_use(value))?;
        c.with_number(n.op, value)
    };
    let ((x, first), (y, second)) = if c.is_number(n.b) {
        either_way(c.binary(n.op, n.a)?, |inner, y| Some((term(inner)?, (y, n.b))))?
    } else {
        (term(n.a)?, term(n.b)?)
    };
    let variable = c.make(n.op, x, y);
    let fixed = c.make(n.op, first, second);
    Some(c.make(n.op, variable, fixed))
}

/// `x - C` => `x + -C`.
#[inline]
pub(super) fn subtract_constant(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_number(n.b))?;
    let has_negation = c.imm(n.b).is_some_and(|constant| constant != sign_bit(n.bits()));
    let negated = c.negate(n.b);
    Some(c.make_with(Op::Add, if has_negation { n.flags & Flags::NSW } else { Flags::NONE }, n.a, negated))
}

/// `C - x`, with `~x` read as `-1 - x`.
fn subtracted_from_constant(c: &mut Combiner, value: Value) -> Option<(Value, Value)> {
    match c.op(value) {
        Op::Sub => c.binary(Op::Sub, value).filter(|&(constant, _)| c.is_number(constant)),
        _ => c.inverted(value).map(|x| (c.constant(c.ty(x), -1), x)),
    }
}

/// `(C - x) + D` => `(C + D) - x`.
pub(super) fn add_to_difference(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_number(n.b))?;
    let (constant, x) = subtracted_from_constant(c, n.a)?;
    let sum = c.make(Op::Add, constant, n.b);
    Some(c.make(Op::Sub, sum, x))
}

/// `D - (x + C)` => `(D - C) - x`, `D - (C - x)` => `x + (D - C)`, and `-1 - x` => `~x`.
pub(super) fn subtract_from_constant(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_number(n.a))?;
    if let Some((x, constant)) = c.with_number(Op::Add, n.b) {
        let rest = c.make(Op::Sub, n.a, constant);
        return Some(c.make(Op::Sub, rest, x));
    }
    if let Some((constant, x)) = subtracted_from_constant(c, n.b) {
        let rest = c.make(Op::Sub, n.a, constant);
        return Some(c.make(Op::Add, x, rest));
    }
    c.is_all_ones(n.a).then(|| c.not(n.b))
}

/// `x + -y` => `x - y`, and `x - -y` => `x + y`.
pub(super) fn add_negation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let attempt = |x: Value, negation: Value| Some((x, c.negated(negation)?, c.f.flags(negation)));
    let (x, y, flags) = if n.op == Op::Add { n.either_way(attempt) } else { attempt(n.a, n.b) }?;
    Some(c.make_with(if n.op == Op::Add { Op::Sub } else { Op::Add }, n.flags & flags & Flags::NSW, x, y))
}

/// `-(x - y)` => `y - x`, `-(x * C)` => `x * -C`; negation turns one extension of a bit into the other.
pub(super) fn push_negation(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_zero(n.a))?;
    if let Some((op, bit)) = c.extended_bool(n.b) {
        return Some(c.cast(if op == Op::ZExt { Op::SExt } else { Op::ZExt }, bit, n.ty));
    }
    require(c.has_one_use(n.b))?;
    if let Some((x, y)) = c.binary(Op::Sub, n.b) {
        return Some(c.make_with(Op::Sub, n.flags & c.f.flags(n.b) & Flags::NSW, y, x));
    }
    if let Some((x, factor)) = c.with_number(Op::Mul, n.b) {
        let negated = c.negate(factor);
        return Some(c.make(Op::Mul, x, negated));
    }
    let (op, other) = if c.op(n.b) == Op::LShr { (Op::LShr, Op::AShr) } else { (Op::AShr, Op::LShr) };
    let (x, by) = c.shift(op, n.b).filter(|&(_, by)| by == n.bits() - 1)?;
    Some(c.make(other, x, by))
}

/// `(x + y) - (x + z)` => `y - z`, and the other sums and differences in which a term cancels.
pub(super) fn cancel_common_term(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (left, right) = if n.op == Op::Add {
        let first = c.binary(Op::Sub, n.a)?;
        let second = c.binary(Op::Sub, n.b)?;
        let chained = |(x, y): (Value, Value), (z, w): (Value, Value)| (y == z).then_some((x, w));
        chained(first, second).or_else(|| chained(second, first))?
    } else {
        match (c.op(n.a), c.op(n.b)) {
            (Op::Add, Op::Add) => {
                let other = c.binary(Op::Add, n.b)?;
                either_way(c.binary(Op::Add, n.a)?, |x, y| Some((y, other_than(x, other)?)))?
            }
            (Op::Sub, Op::Sub) => {
                let [x, y] = c.f.args(n.a);
                let [z, w] = c.f.args(n.b);
                if x == z {
                    (w, y)
                } else {
                    require(y == w)?;
                    (x, z)
                }
            }
            (Op::Xor, Op::Xor) => (c.inverted(n.b)?, c.inverted(n.a)?),
            _ => return None,
        }
    };
    Some(c.make(Op::Sub, left, right))
}

/// `x - (x + y)` and `(x - y) - x` => `-y`.
pub(super) fn leave_negation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let from_sum = c.binary(Op::Add, n.b).and_then(|sum| other_than(n.a, sum));
    let y = from_sum.or_else(|| c.binary(Op::Sub, n.a).filter(|&(x, _)| x == n.b).map(|(_, y)| y))?;
    Some(c.negate(y))
}

/// `(x + C) - (y + D)` => `(x - y) + (C - D)`.
pub(super) fn difference_of_offsets(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, first) = c.with_number(Op::Add, n.a)?;
    let (y, second) = c.with_number(Op::Add, n.b)?;
    require(c.has_one_use(n.a) && c.has_one_use(n.b))?;
    let variable = c.make(Op::Sub, x, y);
    let fixed = c.make(Op::Sub, first, second);
    Some(c.make(Op::Add, variable, fixed))
}

/// `x - (x & y)` => `x & ~y` for a constant `y`; `(x | y) - (x & y)` => `x ^ y`; `(x | y) + (x & y)` => `x + y`.
pub(super) fn arithmetic_of_masks(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, y) = c.binary(Op::And, n.b)?;
    if n.op == Op::Sub && n.a == x && c.is_number(y) {
        let rest = c.not(y);
        return Some(c.make(Op::And, x, rest));
    }
    require(other_than(x, c.binary(Op::Or, n.a)?) == Some(y))?;
    Some(c.make(if n.op == Op::Sub { Op::Xor } else { Op::Add }, x, y))
}

/// `x + x` => `x << 1`.
#[inline]
pub(super) fn double(c: &mut Combiner, n: &Node) -> Option<Value> {
    (n.a == n.b).then(|| c.make_with(Op::Shl, n.flags, n.a, 1))
}

/// `x * C`, however it is written.
pub(super) fn as_multiple(c: &Combiner, value: Value) -> Option<(Value, u64)> {
    match c.op(value) {
        Op::Shl if c.bits(value) <= 64 => c.shift(Op::Shl, value).map(|(x, by)| (x, 1 << by)),
        _ => c.with_imm(Op::Mul, value),
    }
}

/// `x * C ± x * D` => `x * (C ± D)`.
pub(super) fn add_multiples(c: &mut Combiner, n: &Node) -> Option<Value> {
    let multiple = |value: Value| if c.has_one_use(value) { as_multiple(c, value) } else { None };
    let (x, left, right) = match (multiple(n.a), multiple(n.b)) {
        (Some((x, left)), Some((y, right))) if x == y => (x, left, right),
        (Some((x, left)), _) if x == n.b => (x, left, 1),
        (_, Some((x, right))) if x == n.a => (x, 1, right),
        _ => return None,
    };
    let factor = if n.op == Op::Add { left.wrapping_add(right) } else { left.wrapping_sub(right) };
    Some(c.make(Op::Mul, x, factor))
}

/// `x * y ± x * z` => `x * (y ± z)`.
pub(super) fn factor_product(c: &mut Combiner, n: &Node) -> Option<Value> {
    let first = c.binary(Op::Mul, n.a)?;
    let second = c.binary(Op::Mul, n.b)?;
    require(c.has_one_use(n.a) && c.has_one_use(n.b))?;
    let (x, y, z) = either_way(first, |x, y| Some((x, y, other_than(x, second)?)))?;
    let sum = c.make(n.op, y, z);
    Some(c.make(Op::Mul, sum, x))
}

/// `zext b + -1` => `sext !b`, and `sext b + 1` => `zext !b`.
pub(super) fn offset_boolean(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (op, bit) = c.extended_bool(n.a)?;
    let cancels_true = if op == Op::ZExt { c.is_all_ones(n.b) } else { c.is_one(n.b) };
    require(c.has_one_use(n.a) && cancels_true)?;
    let opposite = c.not(bit);
    Some(c.cast(if op == Op::ZExt { Op::SExt } else { Op::ZExt }, opposite, n.ty))
}

/// `ext (x + C) + D` => `ext x + (C + D)`, if the inner sum doesn't wrap.
pub(super) fn add_across_extension(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_number(n.b) && c.extension(n.a).is_some() && c.has_one_use(n.a))?;
    let (op, x, offset) = extended_offset(c, n.a)?;
    let wide = c.cast(op, x, n.ty);
    let offset = c.cast(op, offset, n.ty);
    let total = c.make(Op::Add, offset, n.b);
    Some(c.make(Op::Add, wide, total))
}

/// `ext`, `x` and `C`, if `value` is `ext (x + C)` and equals `ext x + ext C`.
pub(super) fn extended_offset(c: &mut Combiner, value: Value) -> Option<(Op, Value, Value)> {
    let (op, sum) = c.extension(value)?;
    let (x, offset) = c.with_number(Op::Add, sum)?;
    if op == Op::ZExt && c.never_wraps(sum, Flags::NUW) {
        return Some((Op::ZExt, x, offset));
    }
    (c.sign_extended(value).is_some() && c.never_wraps(sum, Flags::NSW)).then_some((Op::SExt, x, offset))
}

/// `x * 2^k` => `x << k`, `x * -1` => `-x`, and `x * -2^k` => `-(x << k)`.
pub(super) fn multiply_by_power_of_two(c: &mut Combiner, n: &Node) -> Option<Value> {
    if let Some(by) = c.log2(n.b) {
        return Some(c.make_with(Op::Shl, if by == n.bits() - 1 { n.flags - Flags::NSW } else { n.flags }, n.a, by));
    }
    if c.is_all_ones(n.b) {
        let zero = c.constant(n.ty, 0);
        return Some(c.make_with(Op::Sub, n.flags & Flags::NSW, zero, n.a));
    }
    let magnitude = c.signed_imm(n.b)?.checked_neg().filter(|&magnitude| magnitude > 0)? as u64;
    require(magnitude.is_power_of_two())?;
    let shifted = c.make(Op::Shl, n.a, magnitude.ilog2());
    Some(c.negate(shifted))
}

/// `(x << k) * C` => `x * (C << k)`, and `(x * C) << k` likewise; `-x * C` => `x * -C`.
pub(super) fn merge_factors(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (_, outer) = as_multiple(c, n.value)?;
    if n.op == Op::Mul
        && let Some(x) = c.negated(n.a)
    {
        return Some(c.make(Op::Mul, x, outer.wrapping_neg()));
    }
    let (x, inner) = as_multiple(c, n.a)?;
    require(c.op(n.a) != n.op && (n.op == Op::Mul || c.has_one_use(n.a)))?;
    let is_small = inner.checked_mul(outer).is_some_and(|product| product < sign_bit(n.bits()));
    let flags = if is_small { n.flags & c.f.flags(n.a) } else { Flags::NONE };
    Some(c.make_with(Op::Mul, flags, x, inner.wrapping_mul(outer)))
}

/// `x * (1 << y)` => `x << y`, and `-x * -y` => `x * y`.
pub(super) fn simplify_factors(c: &mut Combiner, n: &Node) -> Option<Value> {
    if let (Some(x), Some(y)) = (c.negated(n.a), c.negated(n.b)) {
        return Some(c.make(Op::Mul, x, y));
    }
    let (x, by) = n.either_way(|x, power| {
        let (one, by) = c.binary(Op::Shl, power)?;
        c.is_one(one).then_some((x, by))
    })?;
    Some(c.make_with(Op::Shl, n.flags & Flags::NUW, x, by))
}

/// `(x + C) * D` => `x * D + C * D`, and the same for `<<`. Offsets move outwards, where they merge.
pub(super) fn distribute_over_offset(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, offset) = c.with_number(Op::Add, n.a)?;
    require(c.is_number(n.b) && c.has_one_use(n.a))?;
    // Loop passes need to know that an index doesn't wrap, and the new nodes couldn't say so.
    require(!(n.has(Flags::NSW) && c.has(n.a, Flags::NSW)) || c.phase != Phase::Canonical)?;
    let flags = n.flags & c.f.flags(n.a) & Flags::NUW;
    let scaled = c.make_with(n.op, flags, x, n.b);
    let offset = c.make(n.op, offset, n.b);
    Some(c.make_with(Op::Add, flags, scaled, offset))
}

/// `x * zext b` => `select b, x, 0`.
pub(super) fn multiply_by_boolean(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, bit) = n.either_way(|x, factor| Some((x, c.unary(Op::ZExt, factor).filter(|&bit| c.bits(bit) == 1)?)))?;
    Some(c.select(bit, x, 0))
}

/// `(x /exact y) * y` => `x`.
pub(super) fn undo_exact_division(c: &mut Combiner, n: &Node) -> Option<Value> {
    n.either_way(|quotient, y| {
        require(matches!(c.op(quotient), Op::UDiv | Op::SDiv) && c.has(quotient, Flags::EXACT))?;
        let [x, divisor] = c.f.args(quotient);
        (divisor == y).then_some(x)
    })
}
