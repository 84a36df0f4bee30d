//! Conversions between integers and pointers, and arithmetic that can be done in a narrower type.

use std::ops::Range;

use graver_ir::{Flags, IntPred, NodeData, Op, Type, Value, low_mask};

use super::engine::{Combiner, Node};
use super::patterns::{is_usual_width, require};

const MAX_DEPTH: u32 = 5;

/// `ext (ext x)` and `trunc (trunc x)` => one cast, and `trunc (ext x)` => at most one.
#[inline]
pub(super) fn merge_resizes(c: &mut Combiner, n: &Node) -> Option<Value> {
    let inner = c.op(n.a);
    require(match n.op {
        Op::Trunc => matches!(inner, Op::Trunc | Op::ZExt | Op::SExt),
        _ => inner == n.op || inner == Op::ZExt,
    })?;
    let x = c.f.operand(n.a, 0);
    Some(if inner == Op::ZExt && c.bits(x) < n.bits() {
        c.build(NodeData::new(inner, n.ty).with_flags(c.f.flags(n.a)), &[x])
    } else {
        c.resize(inner, x, n.ty)
    })
}

/// `ext (trunc x)` => `x`, resized, if the extension puts back what the truncation took.
pub(super) fn undo_truncation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let x = c.unary(Op::Trunc, n.a)?;
    let lost = c.bits(x) - c.bits(n.a);
    let known = c.known_bits(x);
    let is_lossless = match n.op {
        Op::ZExt => c.has(n.a, Flags::NUW) || known.leading_zeros() >= lost,
        _ => c.has(n.a, Flags::NSW) || known.sign_bits > lost,
    };
    is_lossless.then(|| c.resize(n.op, x, n.ty))
}

/// `zext (trunc x)` => `x & mask`, and `zext (trunc x & C)` => `x & C`, where `x` is at least as wide as the result.
pub(super) fn extension_to_mask(c: &mut Combiner, n: &Node) -> Option<Value> {
    let masked = if c.has_one_use(n.a) { c.with_number(Op::And, n.a) } else { None };
    let x = c.unary(Op::Trunc, masked.map_or(n.a, |(low, _)| low)).filter(|&x| c.bits(x) >= n.bits())?;
    // Where the narrow type has registers, a plain extension is one move and needs no constant.
    require(masked.is_some() || !matches!(c.bits(n.a), 32 | 64))?;
    let mask = masked.map_or_else(|| c.constant(c.ty(n.a), -1), |(_, mask)| mask);
    let x = c.resize(Op::ZExt, x, n.ty);
    let mask = c.cast(Op::ZExt, mask, n.ty);
    Some(c.make(Op::And, x, mask))
}

/// `sext x` => `zext nneg x`, if `x` is not negative.
pub(super) fn extend_non_negative(c: &mut Combiner, n: &Node) -> Option<Value> {
    c.is_non_negative(n.a).then(|| c.build(NodeData::new(Op::ZExt, n.ty).with_flags(Flags::NNEG), &[n.a]))
}

/// `zext (x < 0)` => `x >>u (bits - 1)`, `sext` likewise, and `zext (x != 0)` => a shift if `x` has one bit.
pub(super) fn extend_bit_test(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (pred, x, zero) = c.comparison(n.a)?;
    require(c.is_zero(zero) && c.ty(x).is_int() && c.has_one_use(n.a))?;
    let bit = match (pred, n.op) {
        (IntPred::Slt, _) => c.make(if n.op == Op::ZExt { Op::LShr } else { Op::AShr }, x, c.bits(x) - 1),
        (IntPred::Ne, Op::ZExt) => {
            let possible = Some(c.known_bits(x).possible()).filter(|possible| possible.is_power_of_two())?;
            c.make_with(Op::LShr, Flags::EXACT, x, possible.ilog2())
        }
        _ => return None,
    };
    Some(c.resize(n.op, bit, n.ty))
}

/// `trunc x to i1` => `(x & 1) != 0`, so that every condition is a comparison.
pub(super) fn truncate_to_test(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.ty == Type::I1)?;
    let bit = if n.has(Flags::NUW) { n.a } else { c.make(Op::And, n.a, 1) };
    Some(c.icmp(IntPred::Ne, bit, 0))
}

/// `trunc (x >> bits - 1)` to a vector of `i1`s => `x < 0`, which is how a mask of the lanes' signs is taken.
pub(super) fn truncate_to_sign(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.bits() == 1)?;
    let (x, by) = c.shift(Op::LShr, n.a).or_else(|| c.shift(Op::AShr, n.a))?;
    (by == c.bits(x) - 1).then(|| c.icmp(IntPred::Slt, x, 0))
}

/// `zext (x op y)` => `zext x op zext y`, for a bitwise operation or a shift at a width that no machine has.
pub(super) fn widen_odd_arithmetic(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    require(is_usual_width(n.ty) && !is_usual_width(c.ty(n.a)) && c.has_one_use(n.a))?;
    let is_shift = matches!(op, Op::Shl | Op::LShr) && c.shift(op, n.a).is_some();
    require(is_shift || matches!(op, Op::And | Op::Or | Op::Xor))?;
    let [x, y] = c.f.args(n.a).map(|operand| c.cast(Op::ZExt, operand, n.ty));
    let wide = c.make_with(op, c.f.flags(n.a) - Flags::WRAP, x, y);
    Some(if op == Op::Shl { c.make(Op::And, wide, low_mask(c.bits(n.a))) } else { wide })
}

/// `trunc (f (ext x) (ext y))` => `f x y`, for any tree `f` whose low bits follow from its operands' low bits.
pub(super) fn narrow_arithmetic(c: &mut Combiner, n: &Node) -> Option<Value> {
    c.pays_to_narrow(n.a, n.ty).then(|| c.narrowed(n.a, n.ty, MAX_DEPTH))
}

/// How a tree's casts change when it is computed in a narrower type.
#[derive(Default)]
struct CastCount {
    saved: u32,
    added: u32,
}

impl Combiner<'_, '_> {
    /// Whether the tree under `value` sheds a cast if computed as `to`, and needs at most one in place of the root's.
    fn pays_to_narrow(&mut self, value: Value, to: Type) -> bool {
        if !self.is_good_width(self.ty(value), to) || self.narrowable_operands(value, to).is_none() {
            return false;
        }
        let mut casts = CastCount::default();
        self.count_casts(value, to, MAX_DEPTH, &mut casts);
        casts.saved > 0 && casts.added <= 1
    }

    /// Which operands to narrow, if `value` is a node that dies with its user and can be computed as `to`.
    fn narrowable_operands(&mut self, value: Value, to: Type) -> Option<Range<usize>> {
        require(self.has_one_use(value))?;
        let op = self.op(value);
        let lost = self.bits(value) - to.bits();
        let (operands, is_signed) = match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => return Some(0..2),
            Op::Select => return Some(1..3),
            Op::Shl | Op::LShr | Op::AShr => {
                let (_, by) = self.shift(op, value)?;
                require(by < to.bits())?;
                if op == Op::Shl {
                    return Some(0..2);
                }
                (0..1, op == Op::AShr)
            }
            Op::UMin | Op::UMax | Op::SMin | Op::SMax => (0..2, matches!(op, Op::SMin | Op::SMax)),
            _ => return None,
        };
        let fits = |index: usize| {
            let known = self.known_bits(self.f.operand(value, index));
            if is_signed { known.sign_bits > lost } else { known.leading_zeros() >= lost }
        };
        operands.into_iter().all(fits).then_some(0..2)
    }

    fn count_casts(&mut self, value: Value, to: Type, depth: u32, casts: &mut CastCount) {
        if depth > 0
            && let Some(operands) = self.narrowable_operands(value, to)
        {
            for index in operands {
                self.count_casts(self.f.operand(value, index), to, depth - 1, casts);
            }
            return;
        }
        match self.op(value) {
            Op::ZExt | Op::SExt if self.ty(self.f.operand(value, 0)) == to => casts.saved += 1,
            Op::ZExt | Op::SExt | Op::Trunc if self.has_one_use(value) => {
                casts.saved += u32::from(self.op(value) != Op::Trunc);
            }
            _ => casts.added += u32::from(!self.is_number(value)),
        }
    }

    fn narrowed(&mut self, value: Value, to: Type, depth: u32) -> Value {
        let op = self.op(value);
        if depth > 0
            && let Some(operands) = self.narrowable_operands(value, to)
        {
            let a = self.narrowed(self.f.operand(value, operands.start), to, depth - 1);
            let b = self.narrowed(self.f.operand(value, operands.start + 1), to, depth - 1);
            return if op == Op::Select { self.select(self.f.operand(value, 0), a, b) } else { self.make(op, a, b) };
        }
        match op {
            Op::ZExt | Op::SExt | Op::Trunc => self.resize(op, self.f.operand(value, 0), to),
            _ => self.cast(Op::Trunc, value, to),
        }
    }
}

/// `inttoptr (ptrtoint p)` => `p`, the other way round, and a chain of bitcasts => at most one.
pub(super) fn cancel_casts(c: &mut Combiner, n: &Node) -> Option<Value> {
    if c.ty(n.a) == n.ty {
        return Some(n.a);
    }
    let inverse = match n.op {
        Op::IntToPtr => Op::PtrToInt,
        Op::PtrToInt => Op::IntToPtr,
        op => op,
    };
    let x = c.unary(inverse, n.a)?;
    // A collector may move what a pointer of another address space points to.
    require(c.ty(x).address_space() == 0 && c.ty(n.a).address_space() == 0)?;
    if c.ty(x) == n.ty { Some(x) } else { (n.op == Op::Bitcast).then(|| c.cast(Op::Bitcast, x, n.ty)) }
}
