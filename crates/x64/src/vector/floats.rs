//! Floating-point arithmetic on vectors, and conversions.

use graver_ir::{Flags, Kind, Op, Type, Value};

use super::integers::LaneSizes;
use super::pattern::{Pick, ShuffleMask};
use super::plan::{InstructionPlan, StepInput, by_lane, by_small_lane, lane_size, register_size};
use super::table::VectorOpcode::{self, *};
use crate::opcodes::{CURRENT_MODE, rounding_mode};

/// The choice for a pair of integer lanes, from those for 1 and 2, 1 and 4, 1 and 8, 2 and 4, 2 and 8, 4 and 8 bytes.
pub(super) fn by_pair(narrow: usize, wide: usize, choices: [VectorOpcode; 6]) -> Option<VectorOpcode> {
    [(1, 2), (1, 4), (1, 8), (2, 4), (2, 8), (4, 8)]
        .iter()
        .position(|&pair| pair == (narrow, wide))
        .map(|at| choices[at])
}

impl InstructionPlan<'_> {
    pub fn float(&mut self, node: Value) -> Option<StepInput> {
        let op = self.f.op(node);
        let lanes = LaneSizes::of(self.f.ty(node));
        let operands = self.f.operands(node);
        let LaneSizes { size, lane } = lanes;
        let a = self.input(operands[0]);
        let b = self.input(operands[operands.len() - 1]);
        let opcodes = match op {
            Op::FAdd => [Addps, Addpd],
            Op::FSub => [Subps, Subpd],
            Op::FMul => [Mulps, Mulpd],
            Op::FDiv => [Divps, Divpd],
            Op::Sqrt => [Sqrtps, Sqrtpd],
            Op::MinNum if self.f.flags(node).contains(Flags::NNAN) => [Minps, Minpd],
            Op::MaxNum if self.f.flags(node).contains(Flags::NNAN) => [Maxps, Maxpd],
            Op::FNeg | Op::FAbs => {
                let (mask, opcode) = if op == Op::FNeg { (lanes.sign(), Xorps) } else { (lanes.sign() - 1, Andps) };
                let mask = self.splat(size, lane, mask);
                return self.op(opcode, size, &[a, mask]);
            }
            Op::Fma | Op::FMulAdd => return self.fused(self.f.args(node), false, false),
            _ => return self.round(lanes, a, rounding_mode(op)?),
        };
        self.op(by_lane(lane, &opcodes)?, size, &[a, b][..operands.len()])
    }

    fn round(&mut self, LaneSizes { size, lane }: LaneSizes, value: StepInput, mode: u8) -> Option<StepInput> {
        let opcodes = if size == 64 { [Vrndscaleps, Vrndscalepd] } else { [Roundps, Roundpd] };
        self.op_imm(by_lane(lane, &opcodes)?, size, &[value], mode)
    }

    /// A product of the first two operands plus the third, either of which may be subtracted instead.
    pub fn fused(
        &mut self,
        operands: [Value; 3],
        subtracts_product: bool,
        subtracts_addend: bool,
    ) -> Option<StepInput> {
        let f = self.f;
        let LaneSizes { size, lane } = LaneSizes::of(f.ty(operands[0]));
        let [negates_a, negates_b, negates_addend] = operands.map(|operand| f.op(operand) == Op::FNeg);
        let inputs =
            operands.map(|operand| self.input(if f.op(operand) == Op::FNeg { f.operand(operand, 0) } else { operand }));
        let opcodes = match (negates_a ^ negates_b ^ subtracts_product, negates_addend ^ subtracts_addend) {
            (false, false) => [Vfmadd231ps, Vfmadd231pd],
            (false, true) => [Vfmsub231ps, Vfmsub231pd],
            (true, false) => [Vfnmadd231ps, Vfnmadd231pd],
            (true, true) => [Vfnmsub231ps, Vfnmsub231pd],
        };
        self.op(by_lane(lane, &opcodes)?, size, &inputs)
    }

    pub fn conversion(&mut self, node: Value) -> Option<StepInput> {
        use Kind::{Double, Float, Half};
        let value = self.f.operand(node, 0);
        let to = self.f.ty(node);
        let from = self.f.ty(value);
        let (float, integer) = if from.is_float() { (from, to) } else { (to, from) };
        let by_types = |choices: [VectorOpcode; 4]| match (float.kind(), integer.bits()) {
            (Float, 32) => Some(choices[0]),
            (Double, 32) => Some(choices[1]),
            (Float, 64) => Some(choices[2]),
            (Double, 64) => Some(choices[3]),
            _ => None,
        };
        let opcode = match (self.f.op(node), from.kind(), to.kind()) {
            (Op::UiToFp, ..) if !self.f.flags(node).contains(Flags::NNEG) => {
                by_types([Vcvtudq2ps, Vcvtudq2pd, Vcvtuqq2ps, Vcvtuqq2pd])?
            }
            (Op::SiToFp | Op::UiToFp, ..) => by_types([Cvtdq2ps, Cvtdq2pd, Vcvtqq2ps, Vcvtqq2pd])?,
            (Op::FpToSi, ..) => by_types([Cvttps2dq, Cvttpd2dq, Vcvttps2qq, Vcvttpd2qq])?,
            (Op::FpToUi, ..) => by_types([Vcvttps2udq, Vcvttpd2udq, Vcvttps2uqq, Vcvttpd2uqq])?,
            (Op::FpExt, Float, Double) => Cvtps2pd,
            (Op::FpExt, Half, Float) => Vcvtph2ps,
            (Op::FpTrunc, Double, Float) => Cvtpd2ps,
            (Op::FpTrunc, Float, Half) => Vcvtps2ph,
            _ => return None,
        };
        self.op_imm(opcode, register_size(from).max(register_size(to)), &[self.input(value)], CURRENT_MODE)
    }

    pub fn truncation(&mut self, node: Value) -> Option<StepInput> {
        let value = self.f.operand(node, 0);
        let to = self.f.ty(node);
        let LaneSizes { size, lane } = LaneSizes::of(self.f.ty(value));
        let input = self.input(value);
        let opcode = by_pair(lane_size(to), lane, [Vpmovwb, Vpmovdb, Vpmovqb, Vpmovdw, Vpmovqw, Vpmovqd])?;
        let packed = (size == 16 && lane >= 4 && to.bits() == 8).then(|| {
            let low_byte = self.splat(size, lane, 0xff);
            let cleared = self.op(Pand, size, &[input, low_byte])?;
            (0..lane.ilog2()).try_fold(cleared, |wider, _| self.op(Packuswb, size, &[wider, wider]))
        });
        let choices = [self.move_bytes(node), self.op(opcode, size, &[input]), packed.flatten()];
        self.cheapest(choices)
    }

    /// The instruction that packs two registers as a `TruncSat` or a `TruncSatUnsigned` does one.
    pub fn pack_opcode(&self, node: Value) -> Option<VectorOpcode> {
        let op = self.f.op(node);
        let opcodes = if op == Op::TruncSat { [Packsswb, Packssdw] } else { [Packuswb, Packusdw] };
        let halves = matches!(op, Op::TruncSat | Op::TruncSatUnsigned)
            && self.f.ty(self.f.operand(node, 0)).bits() == 2 * self.f.ty(node).bits();
        halves.then(|| by_small_lane(lane_size(self.f.ty(node)), &opcodes)).flatten()
    }

    pub fn saturation(&mut self, node: Value) -> Option<StepInput> {
        let opcode = self.pack_opcode(node)?;
        let wide = self.f.operand(node, 0);
        let input = self.input(wide);
        let size = register_size(self.f.ty(wide));
        if size == 32 {
            let high = self.op_imm(Vextractf128, size, &[input], 1)?;
            return self.op(opcode, 16, &[input, high]);
        }
        let packed = self.op(opcode, size, &[input, input])?;
        self.permute(packed, register_size(self.f.ty(node)), 8, |at| {
            if 16 * at < size { Pick::from(0, 2 * at) } else { Pick::Any }
        })
    }

    pub fn sign_extension(&mut self, value: Value, to: Type) -> Option<StepInput> {
        let LaneSizes { size, lane } = LaneSizes::of(to);
        let narrow = lane_size(self.f.ty(value));
        let opcode = by_pair(narrow, lane, [Pmovsxbw, Pmovsxbd, Pmovsxbq, Pmovsxwd, Pmovsxwq, Pmovsxdq])?;
        if size > 16 || self.has(opcode, size) {
            return self.op(opcode, size, &[self.input(value)]);
        }
        // Each lane goes to the top of its place, and is shifted down. SSE2 can't do that with 64 bits.
        let step = lane.min(4);
        let pick = |at: usize| match (at % step + narrow).checked_sub(step) {
            Some(byte) if at / step < to.lanes() as usize => Pick::from(0, at / step * narrow + byte),
            _ => Pick::Any,
        };
        let mut extended = self.shuffle_values([value; 2], ShuffleMask::new(size, pick), false)?;
        if step > narrow {
            extended = self.shift_by(Op::AShr, LaneSizes { size, lane: step }, extended, 8 * (step - narrow) as u32)?;
        }
        if lane == 8 {
            let signs = self.op(Pcmpgtd, size, &[StepInput::Zeros, extended])?;
            extended = self.op(Punpckldq, size, &[extended, signs])?;
        }
        Some(extended)
    }
}
