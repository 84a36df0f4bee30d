//! Floating point. Without a flag's licence a result stays the same bit for bit, but for which NaN it is.

use graver_ir::{Flags, FloatPred, FnAttrs, Kind, NodeData, Op, Props, Type, Value, low_mask};
use smallvec::SmallVec;

use super::engine::{Combiner, Node};
use super::patterns::require;

impl Combiner<'_, '_> {
    /// The value of a `float` or `double` constant. It is only compared; the evaluator does all arithmetic.
    pub fn float(&self, value: Value) -> Option<f64> {
        match self.ty(value).kind() {
            Kind::Float => Some(f32::from_bits(self.imm(value)? as u32).into()),
            Kind::Double => Some(f64::from_bits(self.imm(value)?)),
            _ => None,
        }
    }

    fn is_float(&self, value: Value, number: f64) -> bool {
        self.float(value).is_some_and(|found| found.to_bits() == number.to_bits())
    }

    pub fn float_negation(&mut self, value: Value) -> Value {
        self.unary(Op::FNeg, value).unwrap_or_else(|| self.apply(Op::FNeg, Flags::NONE, &[value]))
    }

    /// The value in the narrower type `to`, if it is at hand and exact.
    fn exactly_as(&mut self, value: Value, to: Type) -> Option<Value> {
        if self.op(value) != Op::Const {
            return self.unary(Op::FpExt, value).filter(|&x| self.ty(x) == to);
        }
        let narrow = self.evaluate(NodeData::new(Op::FpTrunc, to), &[value])?;
        (self.evaluate(NodeData::new(Op::FpExt, self.ty(value)), &[narrow])? == value).then_some(narrow)
    }

    /// The integer that `value` was converted from without rounding, and whether it has a sign.
    fn exact_integer(&mut self, value: Value) -> Option<(Value, bool)> {
        let is_signed = self.op(value) == Op::SiToFp;
        let x = self.unary(if is_signed { Op::SiToFp } else { Op::UiToFp }, value)?;
        let spare = if is_signed { self.known_bits(x).sign_bits } else { self.known_bits(x).leading_zeros() };
        (self.bits(x) - spare <= self.ty(value).precision()).then_some((x, is_signed))
    }

    /// Whether the processor may take a denormal operand or result of `op` for zero. Moves of bits never do.
    pub fn may_flush_denormals(&self, op: Op) -> bool {
        use Op::*;
        let moves_bits = matches!(
            op,
            FNeg | FAbs | CopySign | IsFpClass | Bitcast | Select | Freeze | ExtractElement | InsertElement | Shuffle
        );
        self.f.attrs.contains(FnAttrs::MAY_FLUSH_DENORMALS) && !moves_bits
    }

    /// Whether any lane of a constant is a denormal number. Wider types than `double` are never flushed.
    pub fn has_denormal(&self, constant: Value) -> bool {
        let ty = self.ty(constant);
        let is_denormal = |bits: u64| {
            let magnitude = bits & low_mask(ty.bits() - 1);
            magnitude != 0 && magnitude >> (ty.precision() - 1) == 0
        };
        let lanes = if self.op(constant) == Op::ConstVector { self.f.operands(constant) } else { &[constant] };
        ty.is_float() && lanes.iter().any(|&lane| self.f.const_bits(lane).is_some_and(is_denormal))
    }

    /// Whether the function leaves the rounding mode and the exception flags alone.
    pub fn has_default_environment(&self) -> bool {
        !self.f.attrs.contains(FnAttrs::STRICT_FP)
    }
}

/// `x + -0.0`, `x * 1.0` and `x / 1.0` => `x`; and `x + 0.0` too, unless `x` may be a negative zero that matters.
pub(super) fn neutral_float(c: &mut Combiner, n: &Node) -> Option<Value> {
    let ignores_sign = n.has(Flags::NSZ) || matches!(c.op(n.a), Op::SiToFp | Op::UiToFp | Op::FAbs);
    let is_neutral = match n.op {
        Op::FAdd => c.is_float(n.b, -0.0) || ignores_sign && c.is_float(n.b, 0.0),
        _ => c.is_float(n.b, 1.0),
    };
    is_neutral.then_some(n.a)
}

/// With `nnan`: `x - x` => 0.0, and with `nsz` too, `x * 0.0` => 0.0.
pub(super) fn vanishing_float(c: &mut Combiner, n: &Node) -> Option<Value> {
    let vanishes = if n.op == Op::FSub { n.a == n.b } else { n.has(Flags::NSZ) && c.float(n.b) == Some(0.0) };
    (vanishes && n.has(Flags::NNAN)).then(|| c.constant(n.ty, 0))
}

/// `x - C` => `x + -C`, `x - -y` => `x + y`, and `-0.0 - x` => `-x`.
pub(super) fn subtraction_to_addition(c: &mut Combiner, n: &Node) -> Option<Value> {
    if c.is_float(n.a, -0.0) || c.is_float(n.a, 0.0) && n.has(Flags::NSZ) {
        return Some(c.apply(Op::FNeg, n.flags, &[n.b]));
    }
    require(c.is_number(n.b) || c.op(n.b) == Op::FNeg)?;
    let negated = c.float_negation(n.b);
    Some(c.apply(Op::FAdd, n.flags, &[n.a, negated]))
}

/// `x + -y` => `x - y`.
pub(super) fn add_float_negation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, y) = n.either_way(|x, negation| Some((x, c.unary(Op::FNeg, negation)?)))?;
    Some(c.apply(Op::FSub, n.flags, &[x, y]))
}

/// `-x * -y` => `x * y`, `-x * C` => `x * -C` and `x * -1.0` => `-x`; the same for `/`.
pub(super) fn cancel_signs(c: &mut Combiner, n: &Node) -> Option<Value> {
    if c.is_float(n.b, -1.0) {
        return Some(c.apply(Op::FNeg, n.flags, &[n.a]));
    }
    require([n.a, n.b].into_iter().all(|operand| c.op(operand) == Op::FNeg || c.op(operand) == Op::Const))?;
    require(c.op(n.a) == Op::FNeg || c.op(n.b) == Op::FNeg)?;
    let operands = [n.a, n.b].map(|operand| c.float_negation(operand));
    Some(c.apply(n.op, n.flags, &operands))
}

/// `-(-x)` => `x`, `-(x * C)` => `x * -C`, and with `nsz`, `-(x - y)` => `y - x`.
pub(super) fn push_float_negation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    let flags = c.f.flags(n.a);
    if op == Op::FNeg {
        return Some(c.f.operand(n.a, 0));
    }
    let (x, y) = c.binary(op, n.a)?;
    require(c.has_one_use(n.a))?;
    let operands = match op {
        Op::FMul | Op::FDiv if c.is_number(y) => [x, c.float_negation(y)],
        Op::FSub if (n.flags | flags).contains(Flags::NSZ) => [y, x],
        _ => return None,
    };
    Some(c.apply(op, flags, &operands))
}

/// `x / C` => `x * (1 / C)`, if that is exact or `arcp` allows it.
pub(super) fn multiply_by_reciprocal(c: &mut Combiner, n: &Node) -> Option<Value> {
    let fraction = c.float(n.b)?.to_bits() & low_mask(f64::MANTISSA_DIGITS - 1);
    let is_power_of_two = fraction == 0;
    let one = c.constant(n.ty, if n.bits() == 32 { 1f32.to_bits().into() } else { 1f64.to_bits() });
    let reciprocal = c.evaluate(NodeData::new(Op::FDiv, n.ty), &[one, n.b])?;
    let least = if n.bits() == 32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let is_normal = |value: Value| c.float(value).is_some_and(|number| number.is_finite() && number.abs() >= least);
    require((is_power_of_two || n.has(Flags::ARCP)) && is_normal(n.b) && is_normal(reciprocal))?;
    Some(c.apply(Op::FMul, n.flags, &[n.a, reciprocal]))
}

/// With `reassoc` and `nsz`: `(x op C) op D` => `x op (C op D)`.
pub(super) fn merge_float_constants(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, first) = c.with_number(n.op, n.a)?;
    let flags = n.flags & c.f.flags(n.a);
    require(flags.contains(Flags::REASSOC | Flags::NSZ))?;
    let merged = c.evaluate(NodeData::new(n.op, n.ty), &[first, n.b])?;
    require(c.float(merged).is_some_and(f64::is_normal))?;
    Some(c.apply(n.op, flags, &[x, merged]))
}

/// `x * 2.0` => `x + x`, which needs no constant.
pub(super) fn double_float(c: &mut Combiner, n: &Node) -> Option<Value> {
    c.is_float(n.b, 2.0).then(|| c.apply(Op::FAdd, n.flags, &[n.a, n.a]))
}

/// `fma x, 1.0, z` => `x + z`; and `fmuladd C, D, z` => `z + C * D`, since it need not be fused.
pub(super) fn unfuse_product(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_float(n.b, 1.0) || c.is_float(n.b, -1.0) || n.op == Op::FMulAdd && c.is_number(n.a))?;
    let product = c.apply(Op::FMul, n.flags, &[n.a, n.b]);
    Some(c.apply(Op::FAdd, n.flags, &[product, c.f.operand(n.value, 2)]))
}

/// `fabs` and `copysign` ignore whatever only set their operand's sign; `copysign x, C` => `±fabs x`.
pub(super) fn overwrite_sign(c: &mut Combiner, n: &Node) -> Option<Value> {
    if matches!(c.op(n.a), Op::FNeg | Op::FAbs | Op::CopySign) {
        return Some(c.set_operand(n.value, 0, c.f.operand(n.a, 0)));
    }
    require(n.op == Op::CopySign)?;
    let sign = c.imm(n.b)? >> (n.bits() - 1);
    let magnitude = c.apply(Op::FAbs, Flags::NONE, &[n.a]);
    Some(if sign == 0 { magnitude } else { c.float_negation(magnitude) })
}

/// Rounding what is already whole => nothing.
pub(super) fn round_whole_number(c: &mut Combiner, n: &Node) -> Option<Value> {
    (c.op(n.a).has(Props::ROUNDS) || matches!(c.op(n.a), Op::SiToFp | Op::UiToFp)).then_some(n.a)
}

/// `pow x, 1` => `x` and `pow x, 2` => `x * x`.
pub(super) fn small_power(c: &mut Combiner, n: &Node) -> Option<Value> {
    let exponent = if n.op == Op::Pow { c.float(n.b)? } else { c.signed_imm(n.b)? as f64 };
    match exponent {
        1.0 => Some(n.a),
        2.0 => Some(c.apply(Op::FMul, n.flags, &[n.a, n.a])),
        _ => None,
    }
}

/// A conversion of an exact conversion => at most one.
pub(super) fn merge_conversions(c: &mut Combiner, n: &Node) -> Option<Value> {
    if let Some((x, is_signed)) = c.exact_integer(n.a) {
        return Some(match n.op {
            Op::FpToSi | Op::FpToUi => c.resize(if is_signed { Op::SExt } else { Op::ZExt }, x, n.ty),
            _ => c.cast(c.op(n.a), x, n.ty),
        });
    }
    let x = c.unary(Op::FpExt, n.a).filter(|&x| c.bits(x) >= 32)?;
    if c.ty(x) == n.ty {
        return Some(x);
    }
    Some(c.cast(if n.op == Op::FpTrunc && c.bits(x) < n.bits() { Op::FpExt } else { n.op }, x, n.ty))
}

/// `sitofp (sext x)` => `sitofp x`, from 32 bits up; and `uitofp x` => `sitofp x`, the cheaper, if `x` has no sign.
pub(super) fn convert_narrower_integer(c: &mut Combiner, n: &Node) -> Option<Value> {
    let x = match n.op {
        Op::SiToFp => c.sign_extended(n.a).filter(|&x| c.bits(x) >= 32)?,
        _ if n.has(Flags::NNEG) || c.is_non_negative(n.a) => n.a,
        _ => return None,
    };
    Some(c.cast(Op::SiToFp, x, n.ty))
}

/// `fptrunc (fpext x op fpext y)` => `x op y`. Rounding twice is harmless with over twice the precision.
pub(super) fn narrow_float_arithmetic(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    let is_basic = matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Sqrt | Op::FNeg | Op::FAbs);
    require((is_basic || op.has(Props::ROUNDS)) && c.has_one_use(n.a) && n.bits() >= 32)?;
    require(c.ty(n.a).precision() >= 2 * n.ty.precision() + 2)?;
    let operands = (0..c.f.operands(n.a).len()).map(|index| c.exactly_as(c.f.operand(n.a, index), n.ty));
    let operands: SmallVec<[Value; 2]> = operands.collect::<Option<_>>()?;
    // The narrow result may overflow where the wide one didn't.
    Some(c.apply(op, c.f.flags(n.a) - Flags::NINF, &operands))
}

/// `x == x`, `x < NaN`, `ord x, C` and the like => a constant, or a plain test for NaN.
pub(super) fn compare_for_nan(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = c.f.float_pred(n.value);
    let if_unordered = pred.accepts(None);
    let constant = c.float(n.b);
    if matches!(pred, FloatPred::False | FloatPred::True) || constant.is_some_and(f64::is_nan) {
        return Some(c.truth(n.ty, if_unordered));
    }
    require(n.a == n.b || matches!(pred, FloatPred::Ord | FloatPred::Uno) && constant.is_some())?;
    let if_ordered = pred.accepts(Some(std::cmp::Ordering::Equal));
    if if_ordered == if_unordered || n.has(Flags::NNAN) || matches!(c.op(n.a), Op::SiToFp | Op::UiToFp) {
        return Some(c.truth(n.ty, if_ordered));
    }
    let test = if if_ordered { FloatPred::Ord } else { FloatPred::Uno };
    ((test, n.a) != (pred, n.b)).then(|| c.fcmp(test, Flags::NONE, n.a, n.a))
}

/// `fpext x < fpext y` => `x < y`, and `-x < -y` => `y < x`; either side may be a constant.
pub(super) fn compare_float_sources(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = c.f.float_pred(n.value);
    if let Some(x) = c.unary(Op::FNeg, n.a)
        && (c.op(n.b) == Op::FNeg || c.is_number(n.b))
    {
        let y = c.float_negation(n.b);
        return Some(c.fcmp(pred.swapped(), n.flags, x, y));
    }
    let x = c.unary(Op::FpExt, n.a).filter(|&x| c.bits(x) >= 32)?;
    let y = c.exactly_as(n.b, c.ty(x))?;
    Some(c.fcmp(pred, n.flags, x, y))
}
