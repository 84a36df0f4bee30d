//! Conversions between `half` and `float`, for a platform without library functions for them.
//!
//! Neither computes with a denormal `float`, so they are right even if the processor flushes those to zero.

use graver_ir::{IntPred, Op, Type, Value};

use crate::rewriter::Rewriter;

/// How many more bits of fraction a `float` has.
const EXTRA_BITS: u32 = 13;
/// The difference between the biases of the exponents, in a `float`'s bits.
const REBIAS: u32 = (127 - 15) << 23;

const HALF_SIGN: u32 = 0x8000;
const HALF_INFINITY: u32 = 0x7c00;
const HALF_QUIET_NAN: u32 = 0x7e00;
const HALF_LEAST_NORMAL: u32 = 0x0400;
const FLOAT_INFINITY: u32 = 0x7f80_0000;
const FLOAT_QUIET_BIT: u32 = 0x0040_0000;

impl Rewriter<'_> {
    pub(super) fn half_to_float(&mut self, half: Value) -> Value {
        let bits = self.as_integer(half);
        let bits = self.cast(Op::ZExt, bits, Type::I32);
        let magnitude = self.and(bits, HALF_SIGN - 1);
        let shifted = self.shl(magnitude, EXTRA_BITS);

        let normal = self.add(shifted, REBIAS);
        let units = self.cast(Op::SiToFp, magnitude, Type::F32);
        let unit = self.power_of_two(Type::F32, -24);
        let denormal = self.op(Op::FMul, &[units, unit]);
        let denormal = self.as_integer(denormal);
        let nan = self.or(shifted, FLOAT_INFINITY | FLOAT_QUIET_BIT);

        let is_denormal = self.icmp(IntPred::Ult, magnitude, HALF_LEAST_NORMAL);
        let is_infinite = self.icmp(IntPred::Eq, magnitude, HALF_INFINITY);
        let is_nan = self.icmp(IntPred::Ugt, magnitude, HALF_INFINITY);
        let result = self.select(is_denormal, denormal, normal);
        let result = self.select(is_infinite, FLOAT_INFINITY, result);
        let result = self.select(is_nan, nan, result);

        let sign = self.and(bits, HALF_SIGN);
        let sign = self.shl(sign, 16);
        let signed = self.or(result, sign);
        self.reinterpret(signed, Type::F32)
    }

    pub(super) fn round_to_half(&mut self, value: Value) -> Value {
        let (_, bits) = self.round_to_odd_float(value);
        let magnitude = self.and(bits, i32::MAX);
        let shifted = self.lshr(magnitude, EXTRA_BITS);

        // Ties go to the even neighbour.
        let is_odd = self.and(shifted, 1);
        let bias = self.add(is_odd, (1u32 << (EXTRA_BITS - 1)) - 1);
        let biased = self.add(magnitude, bias);
        let rebiased = self.sub(biased, REBIAS);
        let normal = self.lshr(rebiased, EXTRA_BITS);
        let normal = self.binary(Op::UMin, normal, HALF_INFINITY);

        // The last place of 0.5 is worth as much as a denormal `half`'s, so adding it rounds.
        let float = self.reinterpret(magnitude, Type::F32);
        let one_half = self.power_of_two(Type::F32, -1);
        let sum = self.op(Op::FAdd, &[float, one_half]);
        let sum = self.as_integer(sum);
        let denormal = self.and(sum, HALF_SIGN - 1);

        let payload = self.and(shifted, HALF_LEAST_NORMAL - 1);
        let nan = self.or(payload, HALF_QUIET_NAN);

        let is_denormal = self.icmp(IntPred::Ult, magnitude, REBIAS + (HALF_LEAST_NORMAL << EXTRA_BITS));
        let is_nan = self.icmp(IntPred::Ugt, magnitude, FLOAT_INFINITY);
        let result = self.select(is_denormal, denormal, normal);
        let result = self.select(is_nan, nan, result);

        let upper = self.lshr(bits, 16);
        let sign = self.and(upper, HALF_SIGN);
        let signed = self.or(result, sign);
        let narrow = self.cast(Op::Trunc, signed, Type::I16);
        self.reinterpret(narrow, Type::F16)
    }
}
