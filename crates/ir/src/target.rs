//! All that the optimizer may know of a target.

use crate::{CpuId, Op, Type};

pub trait TargetCosts: Sync {
    /// Whether values of this type live in one register.
    fn is_legal_type(&self, ty: Type) -> bool;

    /// The cost of `value` as operand `position` of an `op` on `ty`, in simple instructions: 0 if it folds into the
    /// instruction, 1 if it takes one cheap move. Above 1 it is worth sharing.
    fn immediate_cost(&self, op: Op, position: usize, ty: Type, value: i64) -> u32;

    /// Whether one instruction can add `offset` to a register, and an access can add it to its address.
    fn is_cheap_offset(&self, offset: i64) -> bool;

    /// Whether an access of `accessed` can multiply its index by `scale` for free.
    fn is_free_scale(&self, scale: u64, accessed: Type) -> bool;

    /// How many general registers can hold values.
    fn integer_registers(&self) -> u32;

    /// Whether code for `caller` may use every instruction that code for `callee` may.
    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool;
}
