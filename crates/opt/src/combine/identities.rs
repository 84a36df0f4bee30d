//! Rules whose result already exists. They may inspect opaque constants, and are safe after legalization.

use graver_ir::{Op, Value};

use super::engine::{Combiner, Node};
use super::patterns::{other_than, require};

/// `x + 0`, `x * 1`, `x & -1` and the like => `x`.
#[inline]
pub(super) fn neutral_operand(c: &mut Combiner, n: &Node) -> Option<Value> {
    let is_neutral = match n.op {
        Op::Mul | Op::UDiv | Op::SDiv => c.is_one(n.b),
        Op::And | Op::UMin | Op::PtrMask => c.is_all_ones(n.b),
        _ => c.is_zero(n.b),
    };
    is_neutral.then_some(n.a)
}

/// `x * 0`, `x & 0`, `x | -1` and the like => the constant.
#[inline]
pub(super) fn absorbing_operand(c: &mut Combiner, n: &Node) -> Option<Value> {
    let absorbs = if matches!(n.op, Op::Or | Op::UMax | Op::UAddSat) { c.is_all_ones(n.b) } else { c.is_zero(n.b) };
    absorbs.then(|| c.inspect(n.b))
}

/// A shift or a division of 0 => 0, and `-1 >>s x` => -1.
#[inline]
pub(super) fn fixed_point(c: &mut Combiner, n: &Node) -> Option<Value> {
    (c.is_zero(n.a) || n.op == Op::AShr && c.is_all_ones(n.a)).then(|| c.inspect(n.a))
}

/// `x - x` => 0, `x & x` => `x`, `x / x` => 1.
#[inline]
pub(super) fn same_operands(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.a == n.b)?;
    Some(match n.op {
        Op::And | Op::Or | Op::SMin | Op::SMax | Op::UMin | Op::UMax => n.a,
        Op::UDiv | Op::SDiv => c.constant(n.ty, 1),
        _ => c.constant(n.ty, 0),
    })
}

/// `(x - y) + y`, `(x + y) - y`, `y - (y - x)` and `(x ^ y) ^ y` => `x`.
#[inline]
pub(super) fn cancel_inverse(c: &mut Combiner, n: &Node) -> Option<Value> {
    match n.op {
        Op::Add => n.either_way(|a, b| c.binary(Op::Sub, a).filter(|&(_, y)| y == b).map(|(x, _)| x)),
        Op::Xor => n.either_way(|a, b| other_than(b, c.binary(Op::Xor, a)?)),
        _ => c
            .binary(Op::Add, n.a)
            .and_then(|sum| other_than(n.b, sum))
            .or_else(|| c.binary(Op::Sub, n.b).filter(|&(y, _)| y == n.a).map(|(_, x)| x)),
    }
}

/// `x & (x | y)` => `x` and `x & (x & y)` => `x & y`; the same for `|`, and for minimum and maximum.
pub(super) fn absorb_repeated(c: &mut Combiner, n: &Node) -> Option<Value> {
    let dual = match n.op {
        Op::And => Op::Or,
        Op::Or => Op::And,
        Op::SMin => Op::SMax,
        Op::SMax => Op::SMin,
        Op::UMin => Op::UMax,
        _ => Op::UMin,
    };
    n.either_way(|x, inner| {
        require(c.op(inner) == dual || c.op(inner) == n.op)?;
        other_than(x, c.f.args::<2>(inner).into())?;
        Some(if c.op(inner) == dual { x } else { inner })
    })
}

/// `x & ~x` => 0; `x | ~x`, `x ^ ~x` and `x + ~x` => -1.
pub(super) fn with_own_complement(c: &mut Combiner, n: &Node) -> Option<Value> {
    n.either_way(|x, other| require(c.inverted(other) == Some(x)))?;
    Some(c.constant(n.ty, if n.op == Op::And { 0 } else { -1 }))
}

/// `x & y` or `x | y` => `x`, if `y` can change none of its bits.
pub(super) fn redundant_mask(c: &mut Combiner, n: &Node) -> Option<Value> {
    n.either_way(|x, y| {
        let kept = c.known_bits(x);
        let mask = c.known_bits(y);
        let changed = if n.op == Op::And { kept.possible() & !mask.ones } else { mask.possible() & !kept.ones };
        (changed == 0).then_some(x)
    })
}
