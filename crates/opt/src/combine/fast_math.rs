//! What the fast-math flags allow with divisions and with the mathematical library: the identities of real numbers.
//!
//! A rule that takes in an operand needs the licence of both nodes. It never makes a call more, or a dearer one.

use graver_ir::{Flags, FnAttrs, NodeData, Op, Type, Value};

use super::engine::{Combiner, Node};
use super::patterns::require;

/// The greatest exponent that becomes multiplications.
const MAX_EXPONENT: f64 = 32.0;
/// How far apart two nodes may be that come to share their work.
const MAX_DISTANCE: usize = 64;

const REAL: Flags = Flags::REASSOC.union(Flags::AFN).union(Flags::NNAN).union(Flags::NINF).union(Flags::NSZ);

impl Combiner<'_, '_> {
    /// The operand of `value`, if that is an `op` that dies with its user and has all of `flags`.
    fn sole(&self, op: Op, flags: Flags, value: Value) -> Option<Value> {
        self.unary(op, value).filter(|_| self.has_one_use(value) && self.has(value, flags))
    }

    /// `base` to the power `exponent`, which is not zero, by the squarings that the runtime's `powi` does.
    fn multiply_out(&mut self, flags: Flags, mut base: Value, mut exponent: u32) -> Value {
        while exponent.is_multiple_of(2) {
            base = self.apply(Op::FMul, flags, &[base, base]);
            exponent /= 2;
        }
        let mut power = base;
        for bit in 1..=exponent.ilog2() {
            base = self.apply(Op::FMul, flags, &[base, base]);
            if exponent >> bit & 1 != 0 {
                power = self.apply(Op::FMul, flags, &[power, base]);
            }
        }
        power
    }

    /// The nearest of the nodes before `node` in its block for which `is_wanted` holds.
    fn nearby(&self, node: Value, is_wanted: impl Fn(Value) -> bool) -> Option<Value> {
        std::iter::successors(self.f.prev(node), |&other| self.f.prev(other))
            .take(MAX_DISTANCE)
            .find(|&other| is_wanted(other))
    }
}

fn inverse(op: Op) -> Option<Op> {
    let pairs = [(Op::Exp, Op::Log), (Op::Exp2, Op::Log2), (Op::Exp10, Op::Log10)];
    pairs
        .into_iter()
        .flat_map(|(exp, log)| [(exp, log), (log, exp)])
        .find(|&(own, _)| own == op)
        .map(|(_, other)| other)
}

fn is_exponential(op: Op) -> bool {
    matches!(op, Op::Exp | Op::Exp2 | Op::Exp10)
}

/// `powi x, C` and, with `afn`, `pow x, C` => products, square roots and a division, for `C` in quarters.
pub(super) fn expand_power(c: &mut Combiner, n: &Node) -> Option<Value> {
    let exponent = if n.op == Op::Pow { c.float(n.b)? } else { c.signed_imm(n.b)? as f64 };
    let magnitude = exponent.abs();
    require(magnitude <= MAX_EXPONENT && (4.0 * magnitude).fract() == 0.0)?;
    require(n.op == Op::PowInt || n.has(Flags::AFN) || exponent == 0.0)?;
    // A root differs from a power at negative zero and at negative infinity.
    require(magnitude.fract() == 0.0 || n.has(Flags::NSZ | Flags::NINF))?;
    require(!c.f.optimizes_for_size() || magnitude <= 4.0)?;
    let one = c.f.float_constant(n.ty, 1.0)?;
    // A denominator may be infinite where the power is zero.
    let flags = if exponent < 0.0 { n.flags - Flags::NINF } else { n.flags };
    let mut power = (magnitude >= 1.0).then(|| c.multiply_out(flags, n.a, magnitude as u32));
    let mut root = n.a;
    let mut rest = magnitude.fract();
    while rest != 0.0 {
        root = c.apply(Op::Sqrt, flags, &[root]);
        if rest >= 0.5 {
            power = Some(power.map_or(root, |power| c.apply(Op::FMul, flags, &[power, root])));
        }
        rest = (2.0 * rest).fract();
    }
    let power = power.unwrap_or(one);
    Some(if exponent < 0.0 { c.apply(Op::FDiv, flags, &[one, power]) } else { power })
}

/// With `afn`: `pow 2^k, y` => `exp2 (k * y)` and `pow x, (sitofp n)` => `powi x, n`. With `reassoc` too,
/// `pow (exp x), y` => `exp (x * y)`.
pub(super) fn cheaper_power(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.has(Flags::AFN) && !c.f.attrs.contains(FnAttrs::NO_LIBRARY))?;
    if let Some(base) = c.float(n.a).filter(|base| base.is_normal() && *base > 0.0 && *base != 1.0) {
        let bits = base.to_bits();
        let fraction_bits = f64::MANTISSA_DIGITS - 1;
        require(bits.trailing_zeros() >= fraction_bits)?;
        let log2 = (bits >> fraction_bits) as i32 - (f64::MAX_EXP - 1);
        let factor = c.f.float_constant(n.ty, log2.into())?;
        // The product may be infinite where the power is zero.
        let flags = n.flags - Flags::NINF;
        let product = c.apply(Op::FMul, flags, &[n.b, factor]);
        return Some(c.apply(Op::Exp2, flags, &[product]));
    }
    if let Some(count) = c.unary(Op::SiToFp, n.b).filter(|&count| c.ty(count) == Type::I32) {
        return Some(c.apply(Op::PowInt, n.flags, &[n.a, count]));
    }
    let op = c.op(n.a);
    require(is_exponential(op) && n.has(REAL))?;
    let x = c.sole(op, REAL, n.a)?;
    let product = c.apply(Op::FMul, n.flags, &[x, n.b]);
    Some(c.apply(op, n.flags, &[product]))
}

/// `log (exp x)` and `exp (log x)` => `x`; `log (pow x, y)` => `y * log x`; `log (sqrt x)` => `0.5 * log x`.
pub(super) fn undo_exponential(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.has(REAL) && c.has(n.a, REAL))?;
    if let Some(x) = c.unary(inverse(n.op)?, n.a) {
        return Some(x);
    }
    require(!is_exponential(n.op) && c.has_one_use(n.a))?;
    let (x, factor) = match c.op(n.a) {
        Op::Sqrt => (c.f.operand(n.a, 0), c.f.float_constant(n.ty, 0.5)?),
        // An even power hides the sign.
        Op::Pow => (c.apply(Op::FAbs, n.flags, &[c.f.operand(n.a, 0)]), c.f.operand(n.a, 1)),
        _ => return None,
    };
    let logarithm = c.apply(n.op, n.flags, &[x]);
    Some(c.apply(Op::FMul, n.flags, &[logarithm, factor]))
}

/// `sqrt (x * x)` => `fabs x`.
pub(super) fn root_of_square(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, y) = c.binary(Op::FMul, n.a)?;
    (x == y && n.has(REAL) && c.has(n.a, REAL)).then(|| c.apply(Op::FAbs, n.flags, &[x]))
}

/// `sqrt x * sqrt x` => `x`, `sqrt x * sqrt y` => `sqrt (x * y)`, `exp x * exp y` => `exp (x + y)`, and their quotients.
pub(super) fn merge_library_calls(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    require((op == Op::Sqrt || is_exponential(op)) && op == c.op(n.b) && n.has(REAL))?;
    if n.a == n.b {
        return (op == Op::Sqrt && n.op == Op::FMul).then(|| c.f.operand(n.a, 0));
    }
    let operands = [c.sole(op, REAL, n.a)?, c.sole(op, REAL, n.b)?];
    let inner = match (op, n.op) {
        (Op::Sqrt, outer) => outer,
        (_, Op::FMul) => Op::FAdd,
        _ => Op::FSub,
    };
    let argument = c.apply(inner, n.flags, &operands);
    Some(c.apply(op, n.flags, &[argument]))
}

/// `x / sqrt x` => `sqrt x`, `sin x / cos x` => `tan x`, `x / exp y` => `x * exp -y`, and so for `pow`.
pub(super) fn divide_by_library_call(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.has(REAL | Flags::ARCP))?;
    let op = c.op(n.b);
    if c.unary(Op::Sqrt, n.b) == Some(n.a) {
        return Some(n.b);
    }
    require(matches!(op, Op::Cos | Op::Pow) || is_exponential(op))?;
    let x = c.sole(op, REAL, n.b)?;
    let reciprocal = match op {
        Op::Cos => {
            require(c.sole(Op::Sin, REAL, n.a) == Some(x) && !c.f.attrs.contains(FnAttrs::NO_LIBRARY))?;
            return Some(c.apply(Op::Tan, n.flags, &[x]));
        }
        Op::Pow => {
            let exponent = c.float_negation(c.f.operand(n.b, 1));
            c.apply(op, n.flags, &[x, exponent])
        }
        _ => {
            let exponent = c.float_negation(x);
            c.apply(op, n.flags, &[exponent])
        }
    };
    Some(c.apply(Op::FMul, n.flags, &[n.a, reciprocal]))
}

/// `(x / y) / z` => `x / (y * z)` and `x / (y / z)` => `(x * z) / y`.
pub(super) fn merge_float_divisions(c: &mut Combiner, n: &Node) -> Option<Value> {
    let licence = Flags::REASSOC | Flags::ARCP;
    require(n.has(licence))?;
    let quotient = |c: &Combiner, value: Value| c.sole(Op::FDiv, licence, value).and(c.binary(Op::FDiv, value));
    let operands = match (quotient(c, n.a), quotient(c, n.b)) {
        (Some((x, y)), _) => [x, c.apply(Op::FMul, n.flags, &[y, n.b])],
        (_, Some((y, z))) => [c.apply(Op::FMul, n.flags, &[n.a, z]), y],
        _ => return None,
    };
    Some(c.apply(Op::FDiv, n.flags, &operands))
}

/// `x * z + y * z` => `(x + y) * z`, and `x / z + y / z` => `(x + y) / z`; the same for `-`.
pub(super) fn factor_float(c: &mut Combiner, n: &Node) -> Option<Value> {
    let licence = Flags::REASSOC | Flags::NSZ;
    let op = c.op(n.a);
    require(matches!(op, Op::FMul | Op::FDiv) && n.has(licence))?;
    c.sole(op, licence, n.a).and(c.sole(op, licence, n.b))?;
    let [a, b] = c.f.args(n.a);
    let [d, e] = c.f.args(n.b);
    let orders = [(a, b, d, e), (a, b, e, d), (b, a, d, e), (b, a, e, d)];
    let mut orders = orders.into_iter().take(if op == Op::FMul { 4 } else { 1 });
    let (x, z, y, _) = orders.find(|&(_, first, _, second)| first == second)?;
    let sum = c.apply(n.op, n.flags, &[x, y]);
    Some(c.apply(op, n.flags, &[sum, z]))
}

/// With `arcp`, divisions by one value => products with its reciprocal.
pub(super) fn share_reciprocal(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.has(Flags::ARCP) && !c.op(n.b).is_constant() && !c.has_one_use(n.b))?;
    let one = c.f.float_constant(n.ty, 1.0).filter(|&one| one != n.a)?;
    let divides_alike =
        |other: Value| c.op(other) == Op::FDiv && c.f.operand(other, 1) == n.b && c.has(other, Flags::ARCP);
    let earlier = c.nearby(n.value, divides_alike)?;
    let mut reciprocal = earlier;
    let dividend = c.f.operand(earlier, 0);
    // The reciprocal may be infinite where the quotients are not.
    let flags = (n.flags & c.f.flags(earlier)) - Flags::NINF;
    if dividend != one {
        let product = c.in_front_of(earlier, |c| {
            reciprocal = c.apply(Op::FDiv, flags, &[one, n.b]);
            c.apply(Op::FMul, flags, &[dividend, reciprocal])
        });
        c.replace_uses(earlier, product);
        c.remove(earlier);
    }
    // The earlier division may have been this one's dividend.
    Some(c.apply(Op::FMul, flags, &[c.f.operand(n.value, 0), reciprocal]))
}

/// `cos -x` and `cos (fabs x)` => `cos x`, and so for `cosh`.
pub(super) fn even_function(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(matches!(c.op(n.a), Op::FNeg | Op::FAbs | Op::CopySign) && n.has(Flags::AFN))?;
    Some(c.set_operand(n.value, 0, c.f.operand(n.a, 0)))
}

/// With `afn`: `fptrunc (f (fpext x))` => `f x`, for a function of the library.
pub(super) fn narrow_library_call(c: &mut Combiner, n: &Node) -> Option<Value> {
    use Op::*;
    let op = c.op(n.a);
    require(matches!(op, Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Exp | Exp2 | Log | Log2 | Log10))?;
    require(n.ty.element() == Type::F32 && !c.f.attrs.contains(FnAttrs::NO_LIBRARY))?;
    let x = c.unary(FpExt, c.sole(op, Flags::AFN, n.a)?).filter(|&x| c.ty(x) == n.ty)?;
    Some(c.apply(op, c.f.flags(n.a) - Flags::NINF, &[x]))
}

/// With `afn`: `sin x` and `cos x` => one `sincos x`.
pub(super) fn join_sine_and_cosine(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.has(Flags::AFN) && matches!(n.ty, Type::F32 | Type::F64) && !c.f.attrs.contains(FnAttrs::NO_LIBRARY))?;
    let sibling = if n.op == Op::Sin { Op::Cos } else { Op::Sin };
    let earlier = c.nearby(n.value, |other| c.unary(sibling, other) == Some(n.a) && c.has(other, Flags::AFN))?;
    let data = NodeData::new(Op::SinCos, n.ty).with_flags(n.flags & c.f.flags(earlier));
    let sine = c.f.before(earlier).node_with_results(data, &[n.a], &[n.ty; 2]);
    let cosine = c.f.result(sine, 1);
    let (own, other) = if n.op == Op::Sin { (sine, cosine) } else { (cosine, sine) };
    c.replace_uses(earlier, other);
    c.remove(earlier);
    Some(own)
}
