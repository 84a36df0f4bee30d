//! A `float` or a `double` that is returned in an x87 register. Converting would quiet a signalling NaN, and a return
//! must keep every bit, so a NaN is moved field by field.

use graver_ir::{FloatPred, Op, Type, Value};

use super::format::FloatFormat;
use crate::build::integer_like;
use crate::rewriter::Rewriter;

const SIGNIFICAND_BITS: u32 = 64;

impl Rewriter<'_> {
    pub fn carry_in_x87(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let wide = integer_like(Type::F80);
        let bits = self.as_integer(value);
        let bits = self.cast(Op::ZExt, bits, wide);
        // The exponent's bits are all ones, so it does no harm that some of them move with the fraction.
        let fraction = self.shl(bits, SIGNIFICAND_BITS - ty.precision());
        let sign = self.and(bits, FloatFormat::of(ty).sign());
        let sign = self.shl(sign, wide.bits() - ty.bits());
        let nan = self.or(fraction, sign);
        let nan = self.or(nan, FloatFormat::of(Type::F80).infinity());
        self.convert_unless_nan(Op::FpExt, value, nan, Type::F80)
    }

    pub fn take_from_x87(&mut self, value: Value, ty: Type) -> Value {
        let bits = self.as_integer(value);
        let fraction = self.lshr(bits, SIGNIFICAND_BITS - ty.precision());
        let fraction = self.and(fraction, FloatFormat::of(ty).sign() - 1);
        let sign = self.lshr(bits, Type::F80.bits() - ty.bits());
        let sign = self.and(sign, FloatFormat::of(ty).sign());
        let nan = self.or(fraction, sign);
        let nan = self.cast(Op::Trunc, nan, integer_like(ty));
        self.convert_unless_nan(Op::FpTrunc, value, nan, ty)
    }

    fn convert_unless_nan(&mut self, op: Op, value: Value, nan_bits: Value, to: Type) -> Value {
        let nan = self.reinterpret(nan_bits, to);
        let number = self.cast(op, value, to);
        let is_nan = self.fcmp(FloatPred::Uno, value, value);
        self.select(is_nan, nan, number)
    }
}
