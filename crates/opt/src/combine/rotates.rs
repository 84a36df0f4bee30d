//! Rotations, which are funnel shifts of a value with itself.

use graver_ir::{Flags, Op, Value};

use super::engine::{Combiner, Node};
use super::patterns::{either_way, require};

/// An amount without the extension that gave it the shifted value's type.
fn bare_amount(c: &Combiner, amount: Value, bits: u32) -> Value {
    c.unary(Op::ZExt, amount).filter(|&narrow| c.bits(narrow) > bits.ilog2() + 1).unwrap_or(amount)
}

/// `y`, of `y & (bits - 1)`.
fn masked_amount(c: &Combiner, amount: Value, bits: u32) -> Option<Value> {
    let (y, mask) = c.with_imm(Op::And, bare_amount(c, amount, bits))?;
    (bits.is_power_of_two() && mask == u64::from(bits - 1)).then_some(y)
}

/// Whether `rest` is `bits - amount`, wherever both are valid amounts.
fn is_rest_of_width(c: &Combiner, amount: Value, rest: Value, n: &Node) -> bool {
    let bits = n.bits();
    if let (Some(amount), Some(rest)) = (c.amount(amount), c.amount(rest)) {
        return amount + rest == bits;
    }
    let same = |y: Value| y == bare_amount(c, amount, bits);
    let subtracted = |value: Value| c.binary(Op::Sub, value).and_then(|(from, y)| Some((c.small(from)?, y)));
    if let Some((from, y)) = subtracted(bare_amount(c, rest, bits)) {
        return from == u64::from(bits) && same(y);
    }
    // Masked amounts are both 0 at once, and then only `|` gives `x`.
    let Some((from, y)) = masked_amount(c, rest, bits).and_then(subtracted) else { return false };
    n.op == Op::Or && from % u64::from(bits) == 0 && (same(y) || masked_amount(c, amount, bits) == Some(y))
}

/// `x << k | x >> (bits - k)` => a rotation; also with `+` or `^`, and with masked amounts.
pub(super) fn shifts_to_rotation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let ((x, left), (y, right)) = n.either_way(|a, b| Some((c.binary(Op::Shl, a)?, c.binary(Op::LShr, b)?)))?;
    require(x == y && (c.has_one_use(n.a) || c.has_one_use(n.b)))?;
    let (op, amount) = either_way((left, right), |amount, rest| {
        is_rest_of_width(c, amount, rest, n).then_some((if amount == left { Op::Fshl } else { Op::Fshr }, amount))
    })?;
    Some(c.apply(op, Flags::NONE, &[x, x, amount]))
}

/// A funnel shift by a constant => one to the left by less than the width or, if half of it is zero, a plain shift.
pub(super) fn funnel_by_constant(c: &mut Combiner, n: &Node) -> Option<Value> {
    let given = c.small(c.f.operand(n.value, 2))?;
    let by = (given % u64::from(n.bits())) as u32;
    let left = if n.op == Op::Fshl { by } else { n.bits() - by };
    Some(match by {
        0 if n.op == Op::Fshl => n.a,
        0 => n.b,
        _ if c.is_zero(n.b) => c.make(Op::Shl, n.a, left),
        _ if c.is_zero(n.a) => c.make(Op::LShr, n.b, n.bits() - left),
        _ if n.op == Op::Fshl && given == by.into() => return None,
        _ => {
            let amount = c.constant(n.ty, left);
            c.apply(Op::Fshl, Flags::NONE, &[n.a, n.b, amount])
        }
    })
}

/// A funnel shift looks only at the low bits of its amount.
pub(super) fn demand_amount(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.bits().is_power_of_two() && n.bits() <= 64)?;
    let simpler = c.simpler_in(c.f.operand(n.value, 2), (n.bits() - 1).into(), 2)?;
    Some(c.set_operand(n.value, 2, simpler))
}

/// `bswap (bswap x)` => `x`, and the same for bits.
pub(super) fn reverse_twice(c: &mut Combiner, n: &Node) -> Option<Value> {
    c.unary(n.op, n.a)
}
