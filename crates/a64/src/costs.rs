//! What the optimizer is told of AArch64's costs.

use graver_ir::{CostKind, CpuId, Op, OpCosts, ShuffleKind, TargetCosts, Type, low_mask};

use crate::legality::{can_pair, is_legal_type};
use crate::registers::GENERAL;
use crate::select::vector;
use crate::{A64, immediates};

impl TargetCosts for A64 {
    fn cost(&self, cpu: Option<CpuId>, op: Op, ty: Type, kind: CostKind) -> Option<u32> {
        if !ty.is_vector() {
            return Some(scalar_costs(op).on_scalar(ty, kind));
        }
        if self.features_of(cpu).is_integer_only {
            return None;
        }
        let instructions = vector_instructions(op, ty.element())?;
        Some(OpCosts::on_vector(op, ty, kind, instructions, self.vector_bits(cpu)))
    }

    fn shuffle_cost(&self, _: Option<CpuId>, kind: ShuffleKind, ty: Type) -> u32 {
        use ShuffleKind::*;
        match kind {
            Broadcast | Splice | Permute | Blend => 1,
            Reverse | PermuteTwo if ty.bits() == 64 => 1,
            Reverse | PermuteTwo => 2,
            Interleave(factor) if factor.is_power_of_two() => factor.ilog2(),
            Deinterleave(2) => 1,
            Interleave(factor) | Deinterleave(factor) => 2 * factor.min(ty.lanes()) - 2,
        }
    }

    /// A shift to the right is one to the left by the negated count.
    fn varying_shift_cost(&self, _: Option<CpuId>, op: Op, _: Type) -> Option<u32> {
        Some(if op == Op::Shl { 1 } else { 2 })
    }

    fn is_legal_type(&self, ty: Type) -> bool {
        is_legal_type(ty)
    }

    fn immediate_cost(&self, op: Op, position: usize, ty: Type, value: i64) -> u32 {
        let bits = value as u64 & low_mask(ty.bits());
        let folds = match op {
            Op::Add | Op::Sub | Op::ICmp | Op::PtrAdd => position == 1 && self.is_cheap_offset(value),
            Op::And | Op::Or | Op::Xor => value == -1 || immediates::logical(bits, ty.bits().clamp(32, 64)).is_some(),
            Op::Shl | Op::LShr | Op::AShr => position == 1,
            Op::Select => value.unsigned_abs() == 1,
            _ => false,
        };
        if folds || value == 0 { 0 } else { immediates::integer(bits).len() as u32 }
    }

    fn is_cheap_offset(&self, offset: i64) -> bool {
        offset.unsigned_abs() < 0x1000
    }

    fn is_free_scale(&self, scale: u64, accessed: Type) -> bool {
        scale == 1 || scale == accessed.store_size().into()
    }

    fn can_pair(&self, low: Type, high: Type) -> bool {
        can_pair(low, high)
    }

    fn integer_registers(&self) -> u32 {
        GENERAL.len() - 1
    }

    fn vector_registers(&self, _: Option<CpuId>) -> u32 {
        32
    }

    fn vector_bits(&self, _: Option<CpuId>) -> u32 {
        128
    }

    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool {
        let [caller, callee] = [caller, callee].map(|cpu| self.features_of(cpu));
        caller.union(callee) == caller && caller.is_integer_only == callee.is_integer_only
    }
}

#[inline]
fn scalar_costs(op: Op) -> OpCosts {
    match op {
        // A division, and then a multiplication that subtracts.
        Op::URem | Op::SRem => OpCosts::new(2, 16, 4),
        Op::Ctlz | Op::BitReverse => OpCosts::new(1, 1, 1),
        Op::Cttz => OpCosts::new(2, 2, 2),
        Op::Mul => OpCosts::new(1, 2, 1),
        _ => OpCosts::typical(op),
    }
}

/// The length of the sequence that instruction selection makes for one register of `lane`s.
fn vector_instructions(op: Op, lane: Type) -> Option<u32> {
    match op {
        Op::ICmp | Op::FCmp | Op::Select | Op::ZExt | Op::SExt | Op::Trunc | Op::FpExt | Op::FpTrunc => Some(1),
        Op::SiToFp | Op::UiToFp | Op::FpToSi | Op::FpToUi | Op::Shuffle | Op::Load | Op::Store => Some(1),
        Op::FpToSiSat | Op::FpToUiSat if lane.bits() >= 32 => Some(1),
        Op::InsertElement | Op::ExtractElement => Some(if lane.is_float() { 1 } else { 2 }),
        _ => vector::cost(op, lane),
    }
}
