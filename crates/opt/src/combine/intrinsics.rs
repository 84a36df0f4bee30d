//! Minimum and maximum, magnitude, bit counts, and arithmetic that saturates or reports overflow.

use graver_ir::{Flags, IntPred, Op, Value};

use super::engine::{Combiner, Node};
use super::patterns::require;

/// `min x y` => `x`, if the known bits say that it is never the greater.
pub(super) fn extremum_known(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.bits() <= 64)?;
    let is_signed = matches!(n.op, Op::SMin | Op::SMax);
    let (low, high) = n.either_way(|x, y| {
        let (_, greatest_x) = c.known_bits(x).bounds(is_signed);
        let (least_y, _) = c.known_bits(y).bounds(is_signed);
        (greatest_x <= least_y).then_some((x, y))
    })?;
    Some(if matches!(n.op, Op::SMin | Op::UMin) { low } else { high })
}

/// `abs x` => `x`, if it is not negative; `abs (abs x)` => `abs x`; and `abs (-x)` => `abs x`.
pub(super) fn simplify_magnitude(c: &mut Combiner, n: &Node) -> Option<Value> {
    if c.op(n.a) == Op::Abs || c.is_non_negative(n.a) {
        return Some(n.a);
    }
    Some(c.set_operand(n.value, 0, c.negated(n.a)?))
}

/// A count of leading or trailing zeros need not provide for a zero that can't occur.
pub(super) fn count_non_zero(c: &mut Combiner, n: &Node) -> Option<Value> {
    (!n.has(Flags::EDGE_POISON) && c.is_non_zero(n.a)).then(|| c.apply(n.op, Flags::EDGE_POISON, &[n.a]))
}

/// `ctpop x == 1` => `x ^ (x - 1) >u x - 1`, and `ctpop x <u 2` => `x & (x - 1) == 0`: few targets count faster.
pub(super) fn test_for_one_bit(c: &mut Combiner, n: &Node) -> Option<Value> {
    let x = c.unary(Op::Ctpop, n.a)?;
    require(c.has_one_use(n.a))?;
    let (op, pred) = match (c.f.int_pred(n.value), c.imm(n.b)?) {
        (IntPred::Eq, 1) => (Op::Xor, IntPred::Ugt),
        (IntPred::Ne, 1) => (Op::Xor, IntPred::Ule),
        (IntPred::Ult, 2) => (Op::And, IntPred::Eq),
        (IntPred::Ugt, 1) => (Op::And, IntPred::Ne),
        _ => return None,
    };
    let below = c.make(Op::Add, x, -1);
    let mixed = c.make(op, x, below);
    Some(if op == Op::Xor { c.icmp(pred, mixed, below) } else { c.icmp(pred, mixed, 0) })
}

/// Checked or saturating arithmetic => plain, if it can't overflow or nothing asks whether it did.
pub(super) fn needless_overflow_check(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (op, is_signed) = n.op.plain_arithmetic();
    let flag = c.f.results(n.value).nth(1);
    if !c.never_overflows(op, is_signed, n.a, n.b) {
        require(!c.f.has_uses(flag?))?;
        return Some(c.make(op, n.a, n.b));
    }
    if let Some(flag) = flag {
        let no = c.truth(c.ty(flag), false);
        c.replace_uses(flag, no);
    }
    Some(c.make_with(op, if is_signed { Flags::NSW } else { Flags::NUW }, n.a, n.b))
}

/// The borrow of `x - y` => `x <u y`, if the difference is unused.
pub(super) fn borrow_to_comparison(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.op == Op::USubOverflow && !c.f.has_uses(n.value))?;
    let borrows = c.icmp(IntPred::Ult, n.a, n.b);
    c.replace_uses(c.f.result(n.value, 1), borrows);
    Some(c.f.poison(n.ty))
}
