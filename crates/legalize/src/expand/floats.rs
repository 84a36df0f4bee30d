//! Floating-point operations in terms of basic arithmetic, comparison and operations on their bits.

use graver_ir::{Flags, FloatPred, IntPred, Kind, NodeData, Op, Type, Value};

use super::format::{FloatFormat, is_storage_only};
use crate::rewriter::{Replacements, Rewriter, Values, one};

/// The bit of `is.fpclass` for each class, by rising magnitude: zero, subnormal, normal, infinite, and the two NaNs.
const POSITIVE_CLASSES: [u32; 6] = [6, 7, 8, 9, 0, 1];
const NEGATIVE_CLASSES: [u32; 6] = [5, 4, 3, 2, 0, 1];

impl Rewriter<'_> {
    pub(super) fn expand_float(&mut self, node: Value) -> Replacements {
        use Op::*;
        let op = self.f.op(node);
        let flags = self.f.flags(node);
        let a = self.f.operand(node, 0);
        let b = *self.f.operands(node).last()?;
        let ty = self.ty(a);
        one(match op {
            FNeg | FAbs | CopySign => self.change_sign(op, a, b),
            IsFpClass => self.test_class(a, self.const_word(b)?),
            FMulAdd => {
                let is_negated = self.f.op(a) == FNeg;
                let factors = [if is_negated { self.f.operand(a, 0) } else { a }, self.f.operand(node, 1)];
                let product = self.node(NodeData::new(FMul, ty).with_flags(flags), &factors);
                self.node(NodeData::new(if is_negated { FSub } else { FAdd }, ty).with_flags(flags), &[b, product])
            }
            Fma if ty.kind() == Kind::BFloat => self.fuse_bfloats(self.f.args(node)),
            _ if is_storage_only(ty) => return self.compute_in_wider_format(node),
            Canonicalize => {
                let unit = self.power_of_two(ty, 0);
                self.op(FMul, &[a, unit])
            }
            FCmp => self.expand_comparison(self.f.float_pred(node), a, b)?,
            MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => self.float_extremum(op, flags, a, b),
            Round if ty.is_vector() || self.has_instruction(RoundToZero, a) => self.round_half_away(a),
            Floor | Ceil | RoundToZero | RoundEven | Rint | NearbyInt if ty.is_vector() => self.round_by_adding(op, a),
            RoundEven if !self.legality.platform().has_runtime_function("roundeven") => self.round_by_adding(op, a),
            PowInt if !ty.is_vector() && !self.legality.platform().has_runtime_function("__powidf2") => {
                let exponent = self.cast(SiToFp, b, ty);
                self.op(Pow, &[a, exponent])
            }
            _ => return None,
        })
    }

    fn has_instruction(&mut self, op: Op, operand: Value) -> bool {
        let trial = self.op(op, &[operand]);
        self.state.settled.insert(trial);
        self.legality.can_select(self.f, trial)
    }

    pub(super) fn power_of_two(&mut self, ty: Type, exponent: i32) -> Value {
        self.constant(ty, FloatFormat::of(ty).power_of_two(exponent))
    }

    fn change_sign(&mut self, op: Op, value: Value, signed: Value) -> Value {
        let ty = self.ty(value);
        let sign = FloatFormat::of(ty).sign();
        let bits = self.as_integer(value);
        let mut changed = if op == Op::FNeg { self.xor(bits, sign) } else { self.and(bits, sign - 1) };
        if op == Op::CopySign {
            let signed = self.as_integer(signed);
            let sign = self.and(signed, sign);
            changed = self.or(changed, sign);
        }
        self.reinterpret(changed, ty)
    }

    /// Each class is a range of bit patterns, and neighbouring ranges are tested as one.
    fn test_class(&mut self, value: Value, classes: u64) -> Value {
        let ty = self.ty(value);
        let format = FloatFormat::of(ty);
        let mut bits = self.as_integer(value);
        let infinity = format.infinity();
        let sign = format.sign();
        let starts = [0, 1, format.exponent_unit(), infinity, infinity + 1, infinity | format.quiet_bit()];
        let [positive, negative] =
            [POSITIVE_CLASSES, NEGATIVE_CLASSES].map(|order| order.map(|bit| classes >> bit & 1 != 0));
        let mut ranges: Vec<(u128, bool)> = starts.into_iter().zip(positive).collect();
        if positive == negative {
            bits = self.and(bits, sign - 1);
        } else {
            ranges.extend(starts.into_iter().map(|start| sign | start).zip(negative));
        }
        ranges.dedup_by_key(|&mut (_, is_wanted)| is_wanted);
        let mut holds = self.constant(ty.with_element(Type::I1), 0);
        for (index, &(start, _)) in ranges.iter().enumerate().filter(|&(_, &(_, is_wanted))| is_wanted) {
            let is_within = match ranges.get(index + 1) {
                None => self.icmp(IntPred::Uge, bits, start),
                Some(&(end, _)) if end == start + 1 => self.icmp(IntPred::Eq, bits, start),
                Some(&(end, _)) => {
                    let offset = self.sub(bits, start);
                    self.icmp(IntPred::Ult, offset, end - start)
                }
            };
            holds = self.or(holds, is_within);
        }
        holds
    }

    /// `float` has more than twice the precision, so rounding twice gives the same as rounding once.
    fn compute_in_wider_format(&mut self, node: Value) -> Replacements {
        let data = self.f.data(node);
        let format = if matches!(data.op, Op::Fma | Op::Ldexp) { Type::F64 } else { Type::F32 };
        let widened = |ty: Type| if ty.is_float() { ty.with_element(format) } else { ty };
        let operands = Values::from(self.f.operands(node));
        let operands: Values = operands.into_iter().map(|x| self.cast(Op::FpExt, x, widened(self.ty(x)))).collect();
        let types: Vec<Type> = self.f.results(node).map(|result| widened(self.ty(result))).collect();
        let wide = self.plain().node_with_results(data, &operands, &types);
        let results = self.f.results(wide).zip(self.f.results(node));
        Some(results.map(|(wide, narrow)| self.cast(Op::FpTrunc, wide, self.ty(narrow))).collect())
    }

    /// The product is exact as a `double`, but the sum may not be. It is rounded to odd, which a second rounding can't
    /// take for a tie.
    fn fuse_bfloats(&mut self, operands: [Value; 3]) -> Value {
        let ty = self.ty(operands[0]);
        let wide = ty.with_element(Type::F64);
        let [a, b, addend] = operands.map(|operand| self.cast(Op::FpExt, operand, wide));
        let product = self.op(Op::FMul, &[a, b]);
        let sum = self.op(Op::FAdd, &[product, addend]);

        // Knuth's two-sum gives the exact error, or a NaN if the sum is not finite.
        let kept_addend = self.op(Op::FSub, &[sum, product]);
        let kept_product = self.op(Op::FSub, &[sum, kept_addend]);
        let lost_addend = self.op(Op::FSub, &[addend, kept_addend]);
        let lost_product = self.op(Op::FSub, &[product, kept_product]);
        let error = self.op(Op::FAdd, &[lost_product, lost_addend]);

        let bits = self.as_integer(sum);
        let error_bits = self.as_integer(error);
        let signs = self.xor(bits, error_bits);
        let went_up = self.lshr(signs, 63);
        let truncated = self.sub(bits, went_up);
        let odd = self.or(truncated, 1);
        let odd = self.reinterpret(odd, wide);
        let zero = self.constant(wide, 0);
        let is_inexact = self.fcmp(FloatPred::One, error, zero);
        let rounded = self.select(is_inexact, odd, sum);
        self.cast(Op::FpTrunc, rounded, ty)
    }

    fn expand_comparison(&mut self, pred: FloatPred, a: Value, b: Value) -> Option<Value> {
        let (first, second) = match pred {
            FloatPred::False | FloatPred::True => {
                return Some(self.f.constant(self.ty(a).with_element(Type::I1), (pred == FloatPred::True).into()));
            }
            FloatPred::One => (FloatPred::Olt, FloatPred::Ogt),
            FloatPred::Ueq => (FloatPred::Uno, FloatPred::Oeq),
            _ => return None,
        };
        let first = self.fcmp(first, a, b);
        let second = self.fcmp(second, a, b);
        Some(self.or(first, second))
    }

    fn float_extremum(&mut self, op: Op, flags: Flags, a: Value, b: Value) -> Value {
        let is_least = matches!(op, Op::MinNum | Op::Minimum | Op::MinimumNum);
        let has_nans = !flags.contains(Flags::NNAN);
        if matches!(op, Op::MinimumNum | Op::MaximumNum) {
            let operands = [(a, b), (b, a)].map(|(value, other)| self.replace_nan(value, other, value));
            return self.op(if is_least { Op::Minimum } else { Op::Maximum }, &operands);
        }
        // Where `a` is a number, it is the right result for a NaN too.
        let is_loose = matches!(op, Op::MinNum | Op::MaxNum);
        let (a, b) = if is_loose && has_nans && self.is_number(b) { (b, a) } else { (a, b) };
        let takes_b = self.fcmp(if is_least { FloatPred::Olt } else { FloatPred::Ogt }, b, a);
        let mut result = self.select(takes_b, b, a);
        if is_loose {
            return if has_nans && !self.is_number(a) { self.replace_nan(a, b, result) } else { result };
        }
        if !flags.contains(Flags::NSZ) {
            // Equal numbers differ at most in the sign of zero.
            let [a_bits, b_bits] = [a, b].map(|value| self.as_integer(value));
            let merged = self.binary(if is_least { Op::Or } else { Op::And }, a_bits, b_bits);
            let merged = self.reinterpret(merged, self.ty(a));
            let is_tie = self.fcmp(FloatPred::Oeq, a, b);
            result = self.select(is_tie, merged, result);
        }
        if has_nans {
            let is_unordered = self.fcmp(FloatPred::Uno, a, b);
            let nan = self.op(Op::FAdd, &[a, b]);
            result = self.select(is_unordered, nan, result);
        }
        result
    }

    /// Whether a float is a constant other than NaN.
    fn is_number(&self, value: Value) -> bool {
        let ty = self.ty(value);
        let format = FloatFormat::of(ty);
        let is_ordered = |bits: u64| u128::from(bits) & (format.sign() - 1) <= format.infinity();
        ty.bits() <= u64::BITS && self.f.const_bits(value).is_some_and(is_ordered)
    }

    pub(super) fn replace_nan(&mut self, tested: Value, if_nan: Value, otherwise: Value) -> Value {
        let is_nan = self.fcmp(FloatPred::Uno, tested, tested);
        self.select(is_nan, if_nan, otherwise)
    }

    /// Adds the number just below one half, which carries exactly when the fraction is a half or more.
    fn round_half_away(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let format = FloatFormat::of(ty);
        let nearly_half = self.constant(ty, format.power_of_two(-2) | (2 * format.quiet_bit() - 1));
        let nudge = self.op(Op::CopySign, &[nearly_half, value]);
        let sum = self.op(Op::FAdd, &[value, nudge]);
        self.op(Op::RoundToZero, &[sum])
    }

    /// A sum with a large enough power of two has no room for a fraction.
    fn round_by_adding(&mut self, op: Op, value: Value) -> Value {
        let ty = self.ty(value);
        let large = self.power_of_two(ty, FloatFormat::of(ty).precision as i32 - 1);
        let unit = self.power_of_two(ty, 0);
        let magnitude = self.op(Op::FAbs, &[value]);
        let sum = self.op(Op::FAdd, &[magnitude, large]);
        let mut rounded = self.op(Op::FSub, &[sum, large]);
        if matches!(op, Op::Floor | Op::Ceil) {
            rounded = self.op(Op::CopySign, &[rounded, value]);
        }
        let correction = match op {
            Op::Floor => Some((FloatPred::Ogt, value, Op::FSub)),
            Op::Ceil => Some((FloatPred::Olt, value, Op::FAdd)),
            Op::RoundToZero => Some((FloatPred::Ogt, magnitude, Op::FSub)),
            _ => None,
        };
        if let Some((overshoots, exact, step)) = correction {
            let is_off = self.fcmp(overshoots, rounded, exact);
            let corrected = self.op(step, &[rounded, unit]);
            rounded = self.select(is_off, corrected, rounded);
        }
        let rounded = self.op(Op::CopySign, &[rounded, value]);
        let is_whole = self.fcmp(FloatPred::Oge, magnitude, large);
        self.select(is_whole, value, rounded)
    }
}
