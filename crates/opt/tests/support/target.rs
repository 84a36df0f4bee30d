//! A target with x86-64's costs.

use graver_ir::{CpuId, Op, TargetCosts, Type};

pub struct Target;

impl TargetCosts for Target {
    fn is_legal_type(&self, ty: Type) -> bool {
        if ty.is_vector() { ty.total_bits() == 128 && ty.bits() >= 8 } else { matches!(ty.bits(), 8 | 16 | 32 | 64) }
    }

    fn immediate_cost(&self, _: Op, _: usize, ty: Type, value: i64) -> u32 {
        if ty.bits() <= 32 || i32::try_from(value).is_ok() { 0 } else { 2 }
    }

    fn is_cheap_offset(&self, offset: i64) -> bool {
        i32::try_from(offset).is_ok()
    }

    fn is_free_scale(&self, scale: u64, _: Type) -> bool {
        matches!(scale, 1 | 2 | 4 | 8)
    }

    fn can_pair(&self, low: Type, high: Type) -> bool {
        low.store_size() >= 4 && low.store_size() == high.store_size() && low.is_float() == high.is_float()
    }

    fn integer_registers(&self) -> u32 {
        15
    }

    fn vector_bits(&self, _: Option<CpuId>) -> u32 {
        128
    }

    fn vector_cost(&self, _: Option<CpuId>, _: Op, _: Type) -> Option<u32> {
        Some(1)
    }

    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool {
        callee.is_none() || caller == callee
    }
}
