//! Fixed-point and carry-less arithmetic, in ordinary operations on integers.

use graver_ir::{Builder, IntPred, Op, Type, Value};

use crate::import::{BodyImporter, KnownIntrinsic, Result};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct FixedPoint {
    divides: bool,
    is_signed: bool,
    saturates: bool,
}

const SIGNED_PRODUCT: FixedPoint = FixedPoint { divides: false, is_signed: true, saturates: false };
const UNSIGNED_PRODUCT: FixedPoint = FixedPoint { is_signed: false, ..SIGNED_PRODUCT };
const SIGNED_QUOTIENT: FixedPoint = FixedPoint { divides: true, ..SIGNED_PRODUCT };
const UNSIGNED_QUOTIENT: FixedPoint = FixedPoint { divides: true, ..UNSIGNED_PRODUCT };

pub const NAMES: &[(&str, KnownIntrinsic)] = &[
    ("clmul", KnownIntrinsic::CarrylessProduct),
    ("sdiv.fix", KnownIntrinsic::FixedPoint(SIGNED_QUOTIENT)),
    ("sdiv.fix.sat", KnownIntrinsic::FixedPoint(FixedPoint { saturates: true, ..SIGNED_QUOTIENT })),
    ("smul.fix", KnownIntrinsic::FixedPoint(SIGNED_PRODUCT)),
    ("smul.fix.sat", KnownIntrinsic::FixedPoint(FixedPoint { saturates: true, ..SIGNED_PRODUCT })),
    ("udiv.fix", KnownIntrinsic::FixedPoint(UNSIGNED_QUOTIENT)),
    ("udiv.fix.sat", KnownIntrinsic::FixedPoint(FixedPoint { saturates: true, ..UNSIGNED_QUOTIENT })),
    ("umul.fix", KnownIntrinsic::FixedPoint(UNSIGNED_PRODUCT)),
    ("umul.fix.sat", KnownIntrinsic::FixedPoint(FixedPoint { saturates: true, ..UNSIGNED_PRODUCT })),
];

impl BodyImporter<'_> {
    /// Computes in twice the width, where nothing overflows, and rounds down as LLVM does.
    pub(super) fn fixed_point(&mut self, kind: FixedPoint, operands: [Value; 2], scale: Value) -> Result<Value> {
        let ty = self.integer_type(operands)?;
        let bits = ty.bits();
        let value_bits = bits - u32::from(kind.is_signed);
        let scale = self.immediate(scale)?;
        if scale > value_bits.into() || value_bits == 0 {
            return Err(self.error(format!("a fixed-point number of `{ty}` can't have a scale of {scale}")));
        }
        if 2 * bits > Type::MAX_INT_BITS {
            return Err(self.unsupported(format!("fixed-point arithmetic on `{ty}`")));
        }
        let wide = ty.with_element(Type::int(2 * bits));
        let (extend, shift_right) = if kind.is_signed { (Op::SExt, Op::AShr) } else { (Op::ZExt, Op::LShr) };
        let b = &mut self.build();
        let [left, right] = operands.map(|operand| b.cast(extend, operand, wide));
        let mut result = if kind.divides {
            let dividend = b.binary_imm(Op::Shl, left, scale as i64);
            if kind.is_signed { divide_down(b, dividend, right) } else { b.binary(Op::UDiv, dividend, right) }
        } else {
            let product = b.binary(Op::Mul, left, right);
            b.binary_imm(shift_right, product, scale as i64)
        };
        if kind.saturates {
            let ones = b.f.signed_constant(wide, -1);
            let greatest = b.binary_imm(Op::LShr, ones, (2 * bits - value_bits).into());
            result = b.binary(if kind.is_signed { Op::SMin } else { Op::UMin }, result, greatest);
            if kind.is_signed {
                let least = b.binary(Op::Xor, greatest, ones);
                result = b.binary(Op::SMax, result, least);
            }
        }
        Ok(b.cast(Op::Trunc, result, ty))
    }

    /// Takes the same time for any operands, since cryptography is what uses it.
    pub(super) fn carryless_product(&mut self, [left, right]: [Value; 2]) -> Result<Value> {
        let ty = self.integer_type([left, right])?;
        let one = self.f.constant(ty, 1);
        let mut sum = self.f.constant(ty, 0);
        let mut b = self.build();
        for position in 0..ty.bits() {
            let mask = b.binary_imm(Op::Shl, one, position.into());
            let bit = b.binary(Op::And, right, mask);
            let term = b.binary(Op::Mul, left, bit);
            sum = b.binary(Op::Xor, sum, term);
        }
        Ok(sum)
    }

    fn integer_type(&self, [left, right]: [Value; 2]) -> Result<Type> {
        let ty = self.f.ty(left);
        if ty.is_int() && self.f.ty(right) == ty { Ok(ty) } else { Err(self.wrong_signature()) }
    }
}

fn divide_down(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let quotient = b.binary(Op::SDiv, dividend, divisor);
    let product = b.binary(Op::Mul, quotient, divisor);
    let is_inexact = b.icmp(IntPred::Ne, product, dividend);
    let signs = b.binary(Op::Xor, dividend, divisor);
    let is_negative = b.icmp_imm(IntPred::Slt, signs, 0);
    let was_rounded_up = b.binary(Op::And, is_inexact, is_negative);
    let correction = b.cast(Op::SExt, was_rounded_up, b.f.ty(quotient));
    b.binary(Op::Add, quotient, correction)
}
