//! And, or and exclusive or.

use graver_ir::{Flags, Op, Value};

use super::engine::{Combiner, Node};
use super::patterns::{either_way, other_than, require};

fn dual(op: Op) -> Op {
    if op == Op::And { Op::Or } else { Op::And }
}

impl Combiner<'_, '_> {
    /// Whether the complement of a value takes no more instructions than the value.
    pub fn is_free_to_invert(&self, value: Value) -> bool {
        let is_own_comparison = matches!(self.op(value), Op::ICmp | Op::FCmp) && self.has_one_use(value);
        is_own_comparison || self.is_number(value) || self.inverted(value).is_some()
    }

    /// The complement, without an `xor` if it can be had.
    pub fn invert(&mut self, value: Value) -> Value {
        match self.op(value) {
            Op::ICmp => {
                let [a, b] = self.f.args(value);
                self.icmp(self.f.int_pred(value).inverse(), a, b)
            }
            Op::FCmp => {
                let [a, b] = self.f.args(value);
                self.fcmp(self.f.float_pred(value).inverse(), self.f.flags(value), a, b)
            }
            _ => self.not(value),
        }
    }
}

/// `~(a < b)` => `a >= b`, and the other operations that can absorb a complement.
pub(super) fn push_complement(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_all_ones(n.b) && c.has_one_use(n.a))?;
    let op = c.op(n.a);
    match op {
        Op::ICmp | Op::FCmp => Some(c.invert(n.a)),
        Op::And | Op::Or => {
            let [x, y] = c.f.args(n.a);
            require(c.is_free_to_invert(x) && c.is_free_to_invert(y))?;
            let x = c.invert(x);
            let y = c.invert(y);
            Some(c.make(dual(op), x, y))
        }
        Op::Select => {
            let [condition, x, y] = c.f.args(n.a);
            require(c.is_free_to_invert(x) && c.is_free_to_invert(y))?;
            let x = c.invert(x);
            let y = c.invert(y);
            Some(c.select(condition, x, y))
        }
        Op::Add => {
            let (x, offset) = c.with_number(Op::Add, n.a)?;
            let complement = c.not(offset);
            Some(c.make(Op::Sub, complement, x))
        }
        Op::Sub => {
            let (constant, x) = c.binary(Op::Sub, n.a).filter(|&(constant, _)| c.is_number(constant))?;
            let complement = c.not(constant);
            Some(c.make(Op::Add, x, complement))
        }
        _ => None,
    }
}

/// `~x & ~y` => `~(x | y)`, `~x | ~y` => `~(x & y)`, and `~x ^ ~y` => `x ^ y`.
pub(super) fn de_morgan(c: &mut Combiner, n: &Node) -> Option<Value> {
    let x = c.inverted(n.a)?;
    let y = c.inverted(n.b)?;
    if n.op == Op::Xor {
        return Some(c.make(Op::Xor, x, y));
    }
    require(c.has_one_use(n.a) && c.has_one_use(n.b))?;
    let inner = c.make(dual(n.op), x, y);
    Some(c.not(inner))
}

/// `(x | C) & D` => `(x & D) | (C & D)`, and the same for `^`, where that narrows `C`. Masks go inside.
pub(super) fn mask_before_setting(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    let mask = c.imm(n.b)?;
    require(matches!(op, Op::Or | Op::Xor))?;
    let (x, bits) = c.with_imm(op, n.a)?;
    require(c.has_one_use(n.a) && bits != n.mask())?;
    let masked = c.make(Op::And, x, if op == Op::Or { mask & !bits } else { mask });
    Some(c.make(op, masked, bits & mask))
}

/// `(x & y) | (x & z)` => `x & (y | z)`, and the other ways in which the three distribute.
pub(super) fn factor_mask(c: &mut Combiner, n: &Node) -> Option<Value> {
    let inner = if n.op == Op::And { Op::Or } else { Op::And };
    let first = c.binary(inner, n.a)?;
    let second = c.binary(inner, n.b)?;
    let (x, y, z) = either_way(first, |x, y| Some((x, y, other_than(x, second)?)))?;
    require(c.has_one_use(n.a) && c.has_one_use(n.b) || c.is_number(y) && c.is_number(z))?;
    let joined = c.make(n.op, y, z);
    Some(c.make(inner, joined, x))
}

/// `(x & C) | (y & D)` => `(x | y) & (C | D)`, if neither has bits where only the other's mask does.
pub(super) fn join_masks(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, first) = c.with_imm(Op::And, n.a)?;
    let (y, second) = c.with_imm(Op::And, n.b)?;
    require(c.has_one_use(n.a) || c.has_one_use(n.b))?;
    require(c.known_bits(x).possible() & second & !first == 0 && c.known_bits(y).possible() & first & !second == 0)?;
    let joined = c.make(Op::Or, x, y);
    Some(c.make(Op::And, joined, first | second))
}

// Truth tables over `x` and `y`: bit `2x + y` is the result for those inputs.
const FALSE: u8 = 0b0000;
const TRUE: u8 = 0b1111;
const X: u8 = 0b1100;
const Y: u8 = 0b1010;
const X_AND_Y: u8 = X & Y;
const X_OR_Y: u8 = X | Y;
const X_XOR_Y: u8 = X ^ Y;
const ONLY_X: u8 = X & !Y;
const ONLY_Y: u8 = Y & !X;
const MAX_TRUTH_TABLE_DEPTH: u32 = 3;

/// A value that bitwise operations make from two others.
struct BitwiseFunction {
    table: u8,
    /// How many of those operations would die with the value's user.
    dying: u32,
}

fn bitwise_function(c: &Combiner, value: Value, x: Value, y: Value, depth: u32) -> Option<BitwiseFunction> {
    let leaf = |table| Some(BitwiseFunction { table, dying: 0 });
    match value {
        _ if value == x => return leaf(X),
        _ if value == y => return leaf(Y),
        _ if c.is_all_ones(value) => return leaf(TRUE),
        _ => require(depth > 0 && matches!(c.op(value), Op::And | Op::Or | Op::Xor))?,
    }
    let left = bitwise_function(c, c.f.operand(value, 0), x, y, depth - 1)?;
    let right = bitwise_function(c, c.f.operand(value, 1), x, y, depth - 1)?;
    let table = match c.op(value) {
        Op::And => left.table & right.table,
        Op::Or => left.table | right.table,
        _ => left.table ^ right.table,
    };
    let dies = c.has_one_use(value) || value == c.anchor;
    Some(BitwiseFunction { table, dying: if dies { 1 + left.dying + right.dying } else { 0 } })
}

/// Any bitwise function of two values => its shortest form: `(x | y) & ~(x & y)` => `x ^ y`.
pub(super) fn function_of_two(c: &mut Combiner, n: &Node) -> Option<Value> {
    let bare = |value: Value| c.inverted(value).unwrap_or(value);
    let (x, y, BitwiseFunction { table, dying }) = n.either_way(|inner, _| {
        require(matches!(c.op(bare(inner)), Op::And | Op::Or | Op::Xor))?;
        let [x, y] = c.f.args(bare(inner)).map(bare);
        Some((x, y, bitwise_function(c, n.value, x, y, MAX_TRUTH_TABLE_DEPTH)?))
    })?;
    // Each function, or its complement, is false where both inputs are.
    let is_inverted = table & !X_OR_Y != 0;
    let base = if is_inverted { table ^ TRUE } else { table };
    let cost = match base {
        FALSE => 0,
        X | Y => u32::from(is_inverted),
        ONLY_X | ONLY_Y => 2,
        _ => 1 + u32::from(is_inverted),
    };
    require(cost < dying || cost == 1 && !is_inverted)?;
    let result = match base {
        FALSE => c.constant(n.ty, 0),
        X => x,
        Y => y,
        X_AND_Y => c.make(Op::And, x, y),
        X_OR_Y => c.make(Op::Or, x, y),
        X_XOR_Y => c.make(Op::Xor, x, y),
        _ => {
            let (kept, flipped) = if (base == ONLY_X) != is_inverted { (x, y) } else { (y, x) };
            let flipped = c.not(flipped);
            return Some(c.make(if is_inverted { Op::Or } else { Op::And }, kept, flipped));
        }
    };
    Some(if is_inverted { c.not(result) } else { result })
}

/// `f x op f y` => `f (x op y)`, where `f` only moves bits: an extension, a shift or a reversal.
pub(super) fn hoist_common_move(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    require(op == c.op(n.b))?;
    let is_shift = matches!(op, Op::Shl | Op::LShr | Op::AShr);
    require(is_shift || matches!(op, Op::ZExt | Op::SExt | Op::Bswap | Op::BitReverse))?;
    let x = c.f.operand(n.a, 0);
    let y = c.f.operand(n.b, 0);
    require(c.ty(x) == c.ty(y) && c.has_one_use(n.a) && c.has_one_use(n.b) && c.is_good_width(n.ty, c.ty(x)))?;
    require(!is_shift || c.f.operand(n.a, 1) == c.f.operand(n.b, 1))?;
    let joined = c.make(n.op, x, y);
    Some(if is_shift { c.make(op, joined, c.f.operand(n.a, 1)) } else { c.cast(op, joined, n.ty) })
}

/// `zext b ^ 1` => `zext !b`, and `~sext b` => `sext !b`.
pub(super) fn invert_extended_boolean(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (op, bit) = c.extended_bool(n.a)?;
    let is_extended_true = if op == Op::ZExt { c.is_one(n.b) } else { c.is_all_ones(n.b) };
    require(c.has_one_use(n.a) && is_extended_true)?;
    let opposite = c.not(bit);
    Some(c.cast(op, opposite, n.ty))
}

/// `sext b & C` => `select b, C, 0`.
pub(super) fn mask_extended_boolean(c: &mut Combiner, n: &Node) -> Option<Value> {
    let bit = c.unary(Op::SExt, n.a).filter(|&bit| c.bits(bit) == 1 && c.is_number(n.b) && !n.ty.is_vector())?;
    Some(c.select(bit, n.b, 0))
}

/// `x ^ y` => `x | y`, if they share no bit.
pub(super) fn disjoint_xor(c: &mut Combiner, n: &Node) -> Option<Value> {
    c.are_disjoint(n.a, n.b).then(|| c.make_with(Op::Or, Flags::DISJOINT, n.a, n.b))
}
