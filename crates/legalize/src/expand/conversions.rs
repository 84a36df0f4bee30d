//! Conversions, in terms of those between `float` or `double` and signed `i32` or `i64`. None rounds twice.

use graver_ir::{FloatPred, IntPred, Kind, NodeData, Op, Type, Value};

use super::format::{FloatFormat, is_storage_only, mode};
use crate::build::{extension, integer_like};
use crate::rewriter::Rewriter;

/// How many leading bits of a very wide integer are converted. They fit a signed `i128` and exceed any precision.
const KEPT_BITS: u32 = 126;

impl Rewriter<'_> {
    pub(super) fn expand_conversion(&mut self, node: Value) -> Option<Value> {
        let op = self.f.op(node);
        let value = self.f.operand(node, 0);
        let to = self.ty(node);
        let from = self.ty(value);
        let single = from.with_element(Type::F32);
        if is_storage_only(from) && to != single {
            let extended = self.cast(Op::FpExt, value, single);
            return Some(self.cast(op, extended, to));
        }
        match op {
            Op::FpToSi | Op::FpToUi => self.float_to_integer(value, to, op == Op::FpToSi),
            Op::SiToFp | Op::UiToFp => self.integer_to_float(value, to, op == Op::SiToFp),
            Op::FpToSiSat | Op::FpToUiSat => Some(self.saturating_conversion(value, to, op == Op::FpToSiSat)),
            Op::FpExt if from.kind() == Kind::BFloat => {
                let bits = self.as_integer(value);
                let bits = self.cast(Op::ZExt, bits, integer_like(to));
                let bits = self.shl(bits, 16);
                Some(self.reinterpret(bits, to))
            }
            Op::FpTrunc if to.kind() == Kind::BFloat => Some(self.round_to_bfloat(value, to)),
            _ if to.is_vector() => None,
            _ => {
                let verb = if op == Op::FpExt { "extend" } else { "trunc" };
                let converted = self.call_runtime(&format!("__{verb}{}{}2", mode(from), mode(to)), &[value], to);
                match (converted, from, to) {
                    (None, Type::F16, _) => Some(self.half_to_float(value)),
                    (None, Type::F32 | Type::F64 | Type::F80, Type::F16) => Some(self.round_to_half(value)),
                    _ => converted,
                }
            }
        }
    }

    fn float_to_integer(&mut self, value: Value, to: Type, is_signed: bool) -> Option<Value> {
        let from = self.ty(value);
        let bits = to.bits();
        let (op, through) = match bits {
            ..32 => (Op::FpToSi, Type::I32),
            32 if to.is_vector() && !is_signed => return Some(self.float_to_unsigned(value, to)),
            32 if to.is_vector() => return None,
            _ if to.is_vector() => return None,
            32..64 => (Op::FpToSi, Type::I64),
            64 if from != Type::F128 && !is_signed => return Some(self.float_to_unsigned(value, to)),
            64 if from != Type::F128 => return None,
            64 | 128 => {
                let name = format!("__fix{}{}{}", if is_signed { "" } else { "uns" }, mode(from), mode(to));
                return self.call_runtime(&name, &[value], to);
            }
            65..128 => (Op::FpToSi, Type::I128),
            _ => return Some(self.float_to_huge(value, to)),
        };
        let converted = self.cast(op, value, to.with_element(through));
        Some(self.cast(Op::Trunc, converted, to))
    }

    /// The upper half of the range is moved into the lower.
    fn float_to_unsigned(&mut self, value: Value, to: Type) -> Value {
        let middle = self.power_of_two(self.ty(value), to.bits() as i32 - 1);
        let top = self.single_bit(to, to.bits() - 1);
        let lowered = self.op(Op::FSub, &[value, middle]);
        let [small, lowered] = [value, lowered].map(|float| self.cast(Op::FpToSi, float, to));
        let large = self.xor(lowered, top);
        let is_large = self.fcmp(FloatPred::Oge, value, middle);
        self.select(is_large, large, small)
    }

    /// Scales the number down until it fits an `i128`, and the integer back up.
    fn float_to_huge(&mut self, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        let parts = self.plain().node_with_results(NodeData::new(Op::Frexp, from), &[value], &[from, Type::I32]);
        let excess = self.sub(self.f.result(parts, 1), KEPT_BITS);
        let excess = self.binary(Op::SMax, excess, 0);
        let down = self.negate(excess);
        let scaled = self.op(Op::Ldexp, &[value, down]);
        let leading = self.cast(Op::FpToSi, scaled, Type::I128);
        let leading = self.cast(Op::SExt, leading, to);
        let up = self.cast(Op::ZExt, excess, to);
        self.shl(leading, up)
    }

    fn integer_to_float(&mut self, value: Value, to: Type, is_signed: bool) -> Option<Value> {
        let from = self.ty(value);
        let op = if is_signed { Op::SiToFp } else { Op::UiToFp };
        if is_storage_only(to) {
            // An integer that `float` rounds is infinite as a `half` anyway.
            let is_exact = |ty: &Type| to.kind() == Kind::Half || from.bits() <= FloatFormat::of(*ty).precision;
            let (value, through) = match [Type::F32, Type::F64].into_iter().find(is_exact) {
                Some(through) => (value, through),
                None => (self.round_to_odd_integer(value, Type::F64.precision(), is_signed), Type::F64),
            };
            let converted = self.cast(op, value, to.with_element(through));
            return Some(self.cast(Op::FpTrunc, converted, to));
        }
        let through = match from.bits() {
            ..32 => Type::I32,
            32 if to.is_vector() && !is_signed => return Some(self.halves_to_float(value, to)),
            32 if to.is_vector() => return None,
            _ if to.is_vector() => return None,
            32..64 => Type::I64,
            64 if to != Type::F128 && !is_signed => return Some(self.unsigned_to_float(value, to)),
            64 if to != Type::F128 => return None,
            64 | 128 => {
                let name = format!("__float{}{}{}", if is_signed { "" } else { "un" }, mode(from), mode(to));
                return self.call_runtime(&name, &[value], to);
            }
            65..128 => Type::I128,
            _ => return Some(self.huge_to_float(value, to, is_signed)),
        };
        let extended = self.cast(extension(is_signed), value, from.with_element(through));
        Some(self.cast(Op::SiToFp, extended, to))
    }

    /// Keeps an integer's `precision` leading bits, and sets the lowest of them if any that are cleared were set.
    fn round_to_odd_integer(&mut self, value: Value, precision: u32, is_signed: bool) -> Value {
        let ty = self.ty(value);
        let magnitude = if is_signed { self.op(Op::Abs, &[value]) } else { value };
        let zeros = self.op(Op::Ctlz, &[magnitude]);
        let most = self.constant(ty, ty.bits() - precision);
        let excess = self.binary(Op::USubSat, most, zeros);
        let ones = self.constant(ty, -1);
        let kept_mask = self.shl(ones, excess);
        let lost_mask = self.not(kept_mask);
        let lost = self.and(value, lost_mask);
        // This carries into the lowest kept bit unless nothing is lost.
        let carried = self.add(lost, lost_mask);
        let odd = self.or(value, carried);
        self.and(odd, kept_mask)
    }

    /// Each half of a 32-bit integer converts exactly.
    fn halves_to_float(&mut self, value: Value, to: Type) -> Value {
        let halves = [self.lshr(value, 16), self.and(value, 0xffff)];
        let [high, low] = halves.map(|half| self.cast(Op::SiToFp, half, to));
        let scale = self.power_of_two(to, 16);
        let high = self.op(Op::FMul, &[high, scale]);
        self.op(Op::FAdd, &[high, low])
    }

    fn unsigned_to_float(&mut self, value: Value, to: Type) -> Value {
        let is_large = self.icmp(IntPred::Slt, value, 0);
        if FloatFormat::of(to).precision >= 64 {
            let signed = self.cast(Op::SiToFp, value, to);
            let wrap = self.power_of_two(to, 64);
            let large = self.op(Op::FAdd, &[signed, wrap]);
            return self.select(is_large, large, signed);
        }
        // A large number is halved, with the lost bit kept in the lowest so that it still breaks a tie.
        let halved = self.lshr(value, 1);
        let lost = self.and(value, 1);
        let halved = self.or(halved, lost);
        let signed = self.select(is_large, halved, value);
        let converted = self.cast(Op::SiToFp, signed, to);
        // Doubling in the exponent's bits needs no choice between floats, which may cost a branch.
        let bits = self.as_integer(converted);
        let top = self.lshr(value, 63);
        let top = self.cast(Op::Trunc, top, integer_like(to));
        let step = self.shl(top, FloatFormat::of(to).precision - 1);
        let bits = self.add(bits, step);
        self.reinterpret(bits, to)
    }

    /// Converts the leading bits, the lowest of which says whether any others were set.
    fn huge_to_float(&mut self, value: Value, to: Type, is_signed: bool) -> Value {
        let from = self.ty(value);
        let magnitude = if is_signed { self.op(Op::Abs, &[value]) } else { value };
        let zeros = self.op(Op::Ctlz, &[magnitude]);
        let most = self.constant(Type::I32, from.bits() - KEPT_BITS);
        let zeros = self.cast(Op::Trunc, zeros, Type::I32);
        let excess = self.binary(Op::USubSat, most, zeros);
        let shift = self.cast(Op::ZExt, excess, from);
        let leading = self.lshr(magnitude, shift);
        let restored = self.shl(leading, shift);
        let is_inexact = self.icmp(IntPred::Ne, restored, magnitude);
        let leading = self.cast(Op::Trunc, leading, Type::I128);
        let sticky = self.cast(Op::ZExt, is_inexact, Type::I128);
        let mut leading = self.or(leading, sticky);
        if is_signed {
            let is_negative = self.icmp(IntPred::Slt, value, 0);
            let negated = self.negate(leading);
            leading = self.select(is_negative, negated, leading);
        }
        let converted = self.cast(Op::SiToFp, leading, to);
        self.op(Op::Ldexp, &[converted, excess])
    }

    /// The bounds are powers of two, which any format holds exactly or as infinity.
    fn saturating_conversion(&mut self, value: Value, to: Type, is_signed: bool) -> Value {
        let from = self.ty(value);
        let bits = to.bits() - u32::from(is_signed);
        let format = FloatFormat::of(from);
        let zero = self.constant(to, 0);
        let limit = format.power_of_two(bits as i32);
        let upper = self.constant(from, limit);
        let lower = self.constant(from, if is_signed { limit | format.sign() } else { 0 });
        let greatest = self.low_ones(to, bits);
        let least = if is_signed { self.single_bit(to, bits) } else { zero };
        let converted = self.cast(if is_signed { Op::FpToSi } else { Op::FpToUi }, value, to);
        let is_above = self.fcmp(FloatPred::Oge, value, upper);
        let is_below = self.fcmp(FloatPred::Ule, value, lower);
        let converted = self.select(is_above, greatest, converted);
        let converted = self.select(is_below, least, converted);
        if is_signed { self.replace_nan(value, zero, converted) } else { converted }
    }

    /// A `bfloat` is the upper half of a `float`.
    fn round_to_bfloat(&mut self, value: Value, to: Type) -> Value {
        let (single, bits) = self.round_to_odd_float(value);
        let upper = self.lshr(bits, 16);
        let is_odd = self.and(upper, 1);
        let bias = self.add(is_odd, 0x7fff);
        let biased = self.add(bits, bias);
        let rounded = self.lshr(biased, 16);
        let quiet = self.or(upper, FloatFormat::of(to).quiet_bit());
        let bits = self.replace_nan(single, quiet, rounded);
        let bits = self.cast(Op::Trunc, bits, integer_like(to));
        self.reinterpret(bits, to)
    }

    /// The nearest `float`, and the bits of the one that is rounded to odd. They keep what a second rounding needs.
    pub(super) fn round_to_odd_float(&mut self, value: Value) -> (Value, Value) {
        let from = self.ty(value);
        let single = self.cast(Op::FpTrunc, value, from.with_element(Type::F32));
        let bits = self.as_integer(single);
        if single == value {
            return (single, bits);
        }
        let rounded = self.cast(Op::FpExt, single, from);
        let [rounded, exact] = [rounded, value].map(|float| self.op(Op::FAbs, &[float]));
        let [went_up, is_inexact] = [FloatPred::Ogt, FloatPred::One].map(|pred| {
            let holds = self.fcmp(pred, rounded, exact);
            self.cast(Op::ZExt, holds, self.ty(bits))
        });
        let truncated = self.sub(bits, went_up);
        (single, self.or(truncated, is_inexact))
    }
}
