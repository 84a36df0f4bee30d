//! What the vectorizer is told of vector instructions: the lengths of the sequences that selection makes.

use graver_ir::{Op, Type};

use crate::Features;

/// AVX alone has no wide integers, and 512 bits slow some processors' clocks.
pub fn preferred_bits(features: Features) -> u32 {
    if features.contains(Features::AVX2) { 256 } else { 128 }
}

pub fn of(features: Features, op: Op, lane: Type) -> Option<u32> {
    use Op::*;
    let has = |feature| features.contains(feature);
    let one_with = |feature, otherwise| if has(feature) { 1 } else { otherwise };
    Some(match (op, lane.bits()) {
        (Add | Sub | And | Or | Xor | FAdd | FSub | FMul | FNeg | FAbs | FCmp | FpExt | FpTrunc | ZExt, _) => 1,
        (FDiv | Sqrt, _) => 4,
        (FMulAdd, _) => one_with(Features::FMA, 2),
        (Fma, _) if has(Features::FMA) => 1,
        (Floor | Ceil | RoundToZero | RoundEven | Rint | NearbyInt, _) if has(Features::SSE4_1) => 1,
        (SiToFp | FpToSi, 32) => 1,
        (SiToFp | UiToFp, 8 | 16) => 3,
        (SiToFp | FpToSi | UiToFp | FpToUi, 32 | 64) if has(Features::AVX512DQ | Features::AVX512VL) => 1,

        (Mul, 8) => 6,
        (Mul | UMulHigh | SMulHigh, 16) => 1,
        (UMulHigh, 32) => 5,
        (SMulHigh, 32) if has(Features::SSE4_1) => 5,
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
        (ICmp, 64) if !has(Features::SSE4_2) => 8,
        (ICmp, _) => 2,
        (Select, _) => one_with(Features::SSE4_1, 3),

        (SExt, _) => one_with(Features::SSE4_1, 2),
        (Trunc, _) => 2,
        (Shuffle | Bswap, 8 | 16) => one_with(Features::SSSE3, 3),
        (Bswap, _) => one_with(Features::SSSE3, 5),
        (Shuffle, _) => 1,
        _ => return None,
    })
}
