//! Scalar floating point.

use graver_codegen::Remat;
use graver_ir::{Flags, Op, Type, Value};

use super::{Lowering, ZERO};
use crate::opcodes::*;

/// The instruction for an operation that takes just one.
pub fn opcode(op: Op) -> Option<u32> {
    Some(match op {
        Op::FAdd => FADD,
        Op::FSub => FSUB,
        Op::FMul => FMUL,
        Op::FDiv => FDIV,
        Op::FNeg => FNEG,
        Op::FAbs => FABS,
        Op::Sqrt => FSQRT,
        Op::MinNum => FMINNM,
        Op::MaxNum => FMAXNM,
        Op::Minimum => FMIN,
        Op::Maximum => FMAX,
        Op::Floor => FRINTM,
        Op::Ceil => FRINTP,
        Op::RoundToZero => FRINTZ,
        Op::Round => FRINTA,
        Op::RoundEven => FRINTN,
        Op::Rint => FRINTX,
        Op::NearbyInt => FRINTI,
        _ => return None,
    })
}

impl Lowering<'_, '_> {
    pub fn float(&mut self, node: Value) {
        let f = self.f;
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let Some(&input) = f.operands(node).first() else { return self.s.refuse_node() };
        let word = match op {
            Op::Fma | Op::FMulAdd => return self.fuse(node, FMADD, f.args(node)),
            Op::FAdd | Op::FSub if let Some((word, operands)) = self.contracted(node) => {
                return self.fuse(node, word, operands);
            }
            Op::CopySign => return self.copy_sign(node),
            Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat | Op::RoundToInt | Op::RintToInt => {
                return self.float_to_integer(node);
            }
            // The field for the result's precision lies seven bits below that for the source's.
            Op::FpExt | Op::FpTrunc => FCVT | precision(f.ty(input)) | precision(ty) >> 7,
            Op::SiToFp => SCVTF | precision(ty) | size(f.ty(input).bits()),
            Op::UiToFp => UCVTF | precision(ty) | size(f.ty(input).bits()),
            _ if let Some(word) = opcode(op) => word | precision(ty),
            _ => return self.s.refuse_node(),
        };
        self.define_plainly(node, word);
    }

    /// A sum with a product, where both permit one rounding: the instruction, the factors and the addend.
    pub fn contracted(&self, node: Value) -> Option<(u32, [Value; 3])> {
        let f = self.f;
        let [a, b] = self.f.args(node);
        let is_sub = self.f.op(node) == Op::FSub;
        let may_fuse = |value: Value| {
            self.s.is_sole(value, Op::FMul) && (f.flags(value) & f.flags(node)).contains(Flags::CONTRACT)
        };
        let (product, addend, signs) = if may_fuse(b) {
            (b, a, NEGATES_PRODUCT)
        } else if may_fuse(a) {
            (a, b, NEGATES_BOTH | NEGATES_PRODUCT)
        } else {
            return None;
        };
        Some((FMADD | if is_sub { signs } else { 0 }, [f.operand(product, 0), f.operand(product, 1), addend]))
    }

    fn fuse(&mut self, node: Value, mut word: u32, operands: [Value; 3]) {
        let negations = [NEGATES_PRODUCT, NEGATES_PRODUCT, NEGATES_BOTH | NEGATES_PRODUCT];
        let mut sources = [ZERO; 3];
        for (index, mut operand) in operands.into_iter().enumerate() {
            if self.f.op(operand) == Op::FNeg {
                word ^= negations[index];
                operand = self.f.operand(operand, 0);
            }
            sources[index] = self.reg(operand);
        }
        self.define(node, word | precision(self.f.ty(node)), &sources);
    }

    pub fn copy_sign(&mut self, node: Value) {
        let [magnitude, sign] = self.f.args(node);
        let ty = self.f.ty(node);
        let mask = self.s.make(Remat::Bits(if ty.bits() == 32 { 1 << 63 | 1 << 31 } else { 1 << 63 }), ty);
        let dst = self.s.def(node);
        let magnitude = self.s.consumed(magnitude);
        let sign = self.s.reg(sign);
        self.emit_in_place(BIT | Q, dst, magnitude, &[sign, mask]);
    }

    /// These instructions saturate, and round in any direction.
    fn float_to_integer(&mut self, node: Value) {
        let f = self.f;
        let op = self.f.op(node);
        let input = self.f.operand(node, 0);
        let ty: Type = f.ty(input);
        let (word, value) = match f.op(input) {
            _ if op == Op::RoundToInt => (FCVTAS, input),
            Op::Floor => (FCVTMS, f.operand(input, 0)),
            Op::Ceil => (FCVTPS, f.operand(input, 0)),
            Op::Round => (FCVTAS, f.operand(input, 0)),
            _ => (FCVTZS, input),
        };
        let source = match op {
            Op::RintToInt if value == input => {
                let source = self.reg(input);
                Some(self.compute(FRINTX | precision(ty), ty, &[source]))
            }
            _ => self.reg(value),
        };
        let unsigned = if matches!(op, Op::FpToUi | Op::FpToUiSat) { FCVTZU ^ FCVTZS } else { 0 };
        self.define(node, word | unsigned | precision(ty) | size(f.ty(node).bits()), &[source]);
    }
}
