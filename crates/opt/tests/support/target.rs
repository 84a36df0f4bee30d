//! A target with about the costs of x86-64 with SSE4.2.

use graver_ir::{CostKind, CpuId, Op, OpCosts, Props, TargetCosts, Type};

pub struct Target;

fn vector_instructions(op: Op, lane: Type) -> Option<u32> {
    use Op::*;
    Some(match (op, lane.bits()) {
        (UDiv | SDiv | URem | SRem | FRem | Ctlz | Cttz | Ctpop | BitReverse | Fshl | Fshr, _) => return None,
        (UMulHigh | SMulHigh, 8 | 64) | (SiToFp | UiToFp | FpToSi | FpToUi, 64) => return None,
        _ if op.has(Props::LIBM) => return None,
        (Mul, 64) => 8,
        (Mul, 8) => 6,
        (UMulHigh | SMulHigh, 32) => 5,
        (AShr, 8 | 64) | (SMin | SMax | UMin | UMax | Abs, 64) => 4,
        (Shl | LShr, 8) | (ICmp | Trunc | FMulAdd, _) => 2,
        _ => 1,
    })
}

impl TargetCosts for Target {
    fn cost(&self, cpu: Option<CpuId>, op: Op, ty: Type, kind: CostKind) -> Option<u32> {
        if !ty.is_vector() {
            return Some(OpCosts::typical(op).on_scalar(ty, kind));
        }
        Some(OpCosts::on_vector(op, ty, kind, vector_instructions(op, ty.element())?, self.vector_bits(cpu)))
    }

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

    fn has_indexed_offsets(&self) -> bool {
        true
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

    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool {
        callee.is_none() || caller == callee
    }
}
