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

    /// Whether one instruction can load, or store, neighbouring values of these types. If any can, two `i64` can.
    fn can_pair(&self, _low: Type, _high: Type) -> bool {
        false
    }

    /// How many general registers can hold values.
    fn integer_registers(&self) -> u32;

    /// The width of the vectors that loops should use. Zero if they should use none.
    fn vector_bits(&self, _cpu: Option<CpuId>) -> u32 {
        0
    }

    /// The cost, in simple instructions, of `op` on one register of `lane`s; `None` if it takes them one by one.
    ///
    /// A shift has one count for all lanes. For a conversion between integers and floats, `lane` is the integer.
    fn vector_cost(&self, _cpu: Option<CpuId>, _op: Op, _lane: Type) -> Option<u32> {
        None
    }

    /// Whether code for `caller` may use every instruction that code for `callee` may.
    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool;
}
