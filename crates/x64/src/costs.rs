//! What the optimizer is told of x86-64's costs.

use graver_codegen::TargetMachine;
use graver_ir::{CostKind, CpuId, Op, OpCosts, ShuffleKind, TargetCosts, Type};

use crate::{Features, X64};

impl TargetCosts for X64 {
    fn cost(&self, cpu: Option<CpuId>, op: Op, ty: Type, kind: CostKind) -> Option<u32> {
        if !ty.is_vector() {
            return Some(self.scalar_costs(cpu, op).on_scalar(ty, kind));
        }
        if !self.features_of(cpu).contains(Features::SSE2) {
            return None;
        }
        let instructions = vector_instructions(self.features_of(cpu), op, ty.element())?;
        Some(OpCosts::on_vector(op, ty, kind, instructions, self.vector_bits(cpu)))
    }

    fn shuffle_cost(&self, cpu: Option<CpuId>, kind: ShuffleKind, ty: Type) -> u32 {
        shuffle_instructions(self.features_of(cpu), kind, ty)
    }

    fn varying_shift_cost(&self, cpu: Option<CpuId>, op: Op, lane: Type) -> Option<u32> {
        let features = self.features_of(cpu);
        match (op, lane.bits()) {
            (_, 16 | 64) if features.contains(Features::AVX512BW | Features::AVX512VL) => Some(1),
            (Op::AShr, 64) if features.contains(Features::AVX2) => Some(4),
            (_, 32 | 64) if features.contains(Features::AVX2) => Some(1),
            _ => None,
        }
    }

    fn is_legal_type(&self, ty: Type) -> bool {
        self.legality(None).is_legal_type(ty)
    }

    fn immediate_cost(&self, op: Op, _position: usize, ty: Type, value: i64) -> u32 {
        let is_mask = op == Op::And && u32::try_from(value).is_ok();
        if ty.bits() <= 32 || i32::try_from(value).is_ok() || is_mask {
            0
        } else if u32::try_from(value).is_ok() {
            1
        } else {
            2
        }
    }

    fn is_cheap_offset(&self, offset: i64) -> bool {
        i32::try_from(offset).is_ok()
    }

    fn is_free_scale(&self, scale: u64, _accessed: Type) -> bool {
        matches!(scale, 1 | 2 | 4 | 8)
    }

    fn has_indexed_offsets(&self) -> bool {
        true
    }

    fn integer_registers(&self) -> u32 {
        15
    }

    /// AVX alone has no wide integers, and 512 bits slow some processors' clocks.
    fn vector_bits(&self, cpu: Option<CpuId>) -> u32 {
        if self.features_of(cpu).contains(Features::AVX2) { 256 } else { 128 }
    }

    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool {
        let keeps_x87 = self.allows_x87(caller) || !self.allows_x87(callee);
        keeps_x87 && self.features_of(caller).contains(self.features_of(callee))
    }
}

impl X64 {
    #[inline]
    fn scalar_costs(&self, cpu: Option<CpuId>, op: Op) -> OpCosts {
        match op {
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => OpCosts::new(1, 18, 4),
            Op::FMulAdd if !self.features_of(cpu).contains(Features::FMA) => OpCosts::new(2, 6, 2),
            Op::UiToFp | Op::FpToUi => OpCosts::new(1, 8, 1),
            Op::Ctpop if !self.features_of(cpu).contains(Features::POPCNT) => OpCosts::new(14, 12, 14),
            _ => OpCosts::typical(op),
        }
    }
}

/// The length of the sequence that instruction selection makes for one register of `lane`s.
fn vector_instructions(features: Features, op: Op, lane: Type) -> Option<u32> {
    use Op::*;
    let has = |feature| features.contains(feature);
    let one_with = |feature, otherwise| if has(feature) { 1 } else { otherwise };
    Some(match (op, lane.bits()) {
        (Add | Sub | And | Or | Xor | FAdd | FSub | FMul | FNeg | FAbs | FCmp | FpExt | FpTrunc | ZExt, _) => 1,
        (FDiv | Sqrt | Load | Store, _) => 1,
        (FMulAdd, _) => one_with(Features::FMA, 2),
        (Fma, _) if has(Features::FMA) => 1,
        (Floor | Ceil | RoundToZero | RoundEven | Rint | NearbyInt, _) if has(Features::SSE4_1) => 1,
        (SiToFp | FpToSi, 32) => 1,
        (SiToFp | UiToFp, 8 | 16) => 3,
        (SiToFp | FpToSi | UiToFp | FpToUi, 32 | 64) if has(Features::AVX512DQ | Features::AVX512VL) => 1,

        (Mul, 8) => 6,
        (Mul | UMulHigh | SMulHigh, 16) => 1,
        (UMulHigh, 32) => 5,
        (SMulHigh, 32) => 4 + one_with(Features::SSE4_1, 4),
        (Mul, 32) => one_with(Features::SSE4_1, 4),
        (Mul, _) => 8,
        (Shl | LShr, 8) => 2,
        (AShr, 8 | 64) => 4,
        (Shl | LShr | AShr, _) => 1,
        (UAddSat | SAddSat | USubSat | SSubSat, 8 | 16) => 1,
        (UAddSat | USubSat, 32) => 1 + one_with(Features::SSE4_1, 4),
        (UMin | UMax, 8) | (SMin | SMax, 16) => 1,
        (UMin | UMax, 16) => one_with(Features::SSE4_1, 2),
        (SMin | SMax, 8 | 32) => one_with(Features::SSE4_1, 4),
        (UMin | UMax, 32) => one_with(Features::SSE4_1, 6),
        (Abs, 8 | 16 | 32) => one_with(Features::SSSE3, 3),
        (SMin | SMax | UMin | UMax | Abs, 64) if has(Features::AVX512VL) => 1,
        (SMin | SMax | UMin | UMax, 64) if has(Features::SSE4_2) => 4,
        (Abs, 64) => 4,
        (SAddSat | SSubSat, 32) => 10,
        (Ctpop, _) if has(Features::SSSE3) => 6 + lane.bits().ilog2() - 3,
        (Ctpop, 64) => 12,
        (Ctpop, _) => 16,
        (CopySign, _) => 3,
        (MinNum | MaxNum, _) => 2 + one_with(Features::SSE4_1, 3),
        (Minimum | Maximum, _) => 6 + 2 * one_with(Features::SSE4_1, 4),
        (Round, _) if has(Features::SSE4_1) => 4,
        (UiToFp | FpToUi, 32) => 7,
        (FpToSiSat | FpToUiSat, 32) => 8 + 2 * one_with(Features::SSE4_1, 4),
        (ICmp, 64) if !has(Features::SSE4_2) => 8,
        (ICmp, _) => 2,
        (Select, _) => one_with(Features::SSE4_1, 3),

        (SExt, _) => one_with(Features::SSE4_1, 2),
        (Trunc, _) => 2,
        (Shuffle | Bswap, 8 | 16) => one_with(Features::SSSE3, 3),
        (Bswap, _) => one_with(Features::SSSE3, 5),
        (Shuffle, _) => 1,
        (InsertElement | ExtractElement, _) if lane.is_float() => 1,
        (InsertElement | ExtractElement, 8) if !has(Features::SSE4_1) => 4,
        (InsertElement | ExtractElement, _) => 2,

        (MaskedLoad | MaskedStore, _) if has(Features::AVX512BW | Features::AVX512VL) => 1,
        (Gather, 32 | 64) if has(Features::AVX2) => 640 / lane.bits(),
        (MaskedLoad, 32 | 64) if has(Features::AVX) => 2,
        // Some processors take far longer over this than others.
        (MaskedStore, 32 | 64) if has(Features::AVX) => 6,
        _ => return None,
    })
}

fn shuffle_instructions(features: Features, kind: ShuffleKind, ty: Type) -> u32 {
    use ShuffleKind::*;
    let has = |feature| features.contains(feature);
    let bits = ty.bits();
    // Most instructions keep each lane in its row of 16 bytes, and another moves the rows.
    let crossing = u32::from(ty.total_bits() > 128);
    match kind {
        Broadcast if bits >= 32 || has(Features::SSSE3) => 1,
        Broadcast => 3,
        Blend if bits == 64 || has(Features::SSE4_1) => 1,
        Splice if bits == 64 || has(Features::SSSE3) => 1 + crossing,
        Blend | Splice => 3,
        Reverse | Permute if bits >= 32 => 1,
        Reverse if has(Features::SSSE3) => 1 + crossing,
        Reverse => 48 / bits,
        Permute if has(Features::SSSE3) => 1 + 2 * crossing,
        Permute => 80 / bits,
        PermuteTwo if bits >= 32 => 64 / bits + crossing,
        PermuteTwo if has(Features::SSSE3) => 3 + 3 * crossing,
        PermuteTwo => 160 / bits,
        Interleave(factor) if factor.is_power_of_two() => factor.ilog2() * (1 + crossing),
        Deinterleave(2) if bits >= 32 => 1 + crossing,
        Deinterleave(factor @ (2 | 4)) if bits < 32 => (factor - 1) * (3 + crossing),
        Interleave(factor) | Deinterleave(factor) => {
            let sources = factor.min(ty.lanes());
            match bits {
                32 if factor > 4 && !has(Features::SSE4_1) => 2 * (sources - 1),
                32.. => (sources - 1) * (1 + crossing),
                _ if has(Features::SSSE3) => 2 * sources - 1 + crossing * sources,
                _ => (sources - 1) * 160 / bits,
            }
        }
    }
}
