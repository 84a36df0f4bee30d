//! All that the optimizer may know of a target.

use crate::{CpuId, Op, Props, Type};

/// What a cost measures. In each, an addition of two registers costs 1.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum CostKind {
    /// The number of instructions.
    Size,
    /// The cycles from the operands to the result.
    Latency,
    /// Reciprocal throughput: the time that it takes up among independent work.
    Throughput,
}

/// A row of a target's cost table.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct OpCosts {
    size: u16,
    latency: u16,
    throughput: u16,
}

impl OpCosts {
    pub const fn new(size: u16, latency: u16, throughput: u16) -> OpCosts {
        OpCosts { size, latency, throughput }
    }

    /// The costs on one register of a typical out-of-order processor. A target lists only where it differs.
    #[inline]
    pub fn typical(op: Op) -> OpCosts {
        use Op::*;
        match op {
            Trunc | Freeze | PtrToInt | IntToPtr => OpCosts::new(0, 0, 0),
            Bitcast => OpCosts::new(0, 1, 1),
            Add | Sub | And | Or | Xor | Shl | LShr | AShr | ICmp | ZExt | SExt | PtrAdd => OpCosts::new(1, 1, 1),
            Bswap | FNeg | FAbs | Store | Branch => OpCosts::new(1, 1, 1),
            Select | Fshl | Fshr | Ctlz | Cttz | FCmp => OpCosts::new(1, 2, 1),
            // A comparison and a conditional move. The limits on inlining and unrolling are set for a size of one.
            SMin | SMax | UMin | UMax | Abs => OpCosts::new(1, 2, 2),
            Mul | FAdd | FSub | FMul | FpExt | FpTrunc => OpCosts::new(1, 3, 1),
            Load => OpCosts::new(1, 4, 1),
            Fma | FMulAdd | UMulHigh | SMulHigh | SiToFp | UiToFp | FpToSi | FpToUi => OpCosts::new(1, 5, 1),
            UDiv | SDiv | URem | SRem | FDiv | Sqrt => OpCosts::new(1, 14, 4),
            _ if op == FRem || op.has(Props::LIBM) => OpCosts::new(4, 40, 20),
            // Rare operations, many of which become a short sequence. None should run needlessly.
            _ => OpCosts::new(1, 8, 1),
        }
    }

    /// The cost on a scalar of type `ty`. An integer that is wider than a register takes one step for each word.
    #[inline]
    pub fn on_scalar(self, ty: Type, kind: CostKind) -> u32 {
        let cost = u32::from(match kind {
            CostKind::Size => self.size,
            CostKind::Latency => self.latency,
            CostKind::Throughput => self.throughput,
        });
        if ty.is_int() && ty.bits() > 64 { cost * ty.bits().div_ceil(64) } else { cost }
    }

    /// The cost of `op` on a vector of type `ty`, each register of which takes a sequence of `instructions`.
    pub fn on_vector(op: Op, ty: Type, kind: CostKind, instructions: u32, register_bits: u32) -> u32 {
        let scalar = OpCosts::typical(op);
        let registers = ty.total_bits().div_ceil(register_bits);
        match kind {
            CostKind::Latency => instructions.max(scalar.latency.into()),
            // The divider is not pipelined.
            CostKind::Throughput if matches!(op, Op::FDiv | Op::Sqrt) => registers * u32::from(scalar.throughput),
            CostKind::Size | CostKind::Throughput => registers * instructions,
        }
    }
}

/// How one register of a shuffle's result is made.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ShuffleKind {
    Broadcast,
    Reverse,
    /// Neighbouring lanes of two registers that are laid end to end.
    Splice,
    /// Each lane stays in its place, and comes from one of two registers.
    Blend,
    /// Any lanes of one register, or of two.
    Permute,
    PermuteTwo,
    /// Lanes of this many vectors by turns.
    Interleave(u32),
    /// Lanes that are this far apart.
    Deinterleave(u32),
}

pub trait TargetCosts: Sync {
    /// What `op` costs on a whole value of type `ty`, however many registers that takes. `None` only for a vector
    /// whose lanes the target would take one by one.
    ///
    /// A vector shift has one count for all lanes. For a comparison, `ty` is that of the operands. For a conversion
    /// between integers and floats it is the integer's, and for any other conversion the wider type. An
    /// insertion or an extraction is of one lane of a register, on average.
    fn cost(&self, cpu: Option<CpuId>, op: Op, ty: Type, kind: CostKind) -> Option<u32>;

    /// The instructions that make one register of type `ty`.
    fn shuffle_cost(&self, _cpu: Option<CpuId>, kind: ShuffleKind, _ty: Type) -> u32 {
        match kind {
            ShuffleKind::Interleave(factor) | ShuffleKind::Deinterleave(factor) => factor - 1,
            _ => 1,
        }
    }

    /// The instructions that shift each lane of one register by a count of its own, if there are any.
    fn varying_shift_cost(&self, _cpu: Option<CpuId>, _op: Op, _lane: Type) -> Option<u32> {
        None
    }

    /// Whether values of this type live in one register.
    fn is_legal_type(&self, ty: Type) -> bool;

    /// The cost of `value` as operand `position` of an `op` on `ty`, in simple instructions: 0 if it folds into the
    /// instruction, 1 if it takes one cheap move. Above 1 it is worth sharing.
    fn immediate_cost(&self, op: Op, position: usize, ty: Type, value: i64) -> u32;

    /// Whether one instruction can add `offset` to a register, and an access can add it to its address.
    fn is_cheap_offset(&self, offset: i64) -> bool;

    /// Whether an access of `accessed` can multiply its index by `scale` for free.
    fn is_free_scale(&self, scale: u64, accessed: Type) -> bool;

    /// Whether an access can add both an index and a constant to its base for free.
    fn has_indexed_offsets(&self) -> bool {
        false
    }

    /// Whether one instruction can load, or store, neighbouring values of these types. If any can, two `i64` can.
    fn can_pair(&self, _low: Type, _high: Type) -> bool {
        false
    }

    /// How many general registers can hold values.
    fn integer_registers(&self) -> u32;

    fn vector_registers(&self, _cpu: Option<CpuId>) -> u32 {
        16
    }

    /// The width of the vectors that loops should use. Zero if they should use none.
    fn vector_bits(&self, _cpu: Option<CpuId>) -> u32 {
        0
    }

    /// Whether code for `caller` may use every instruction that code for `callee` may.
    fn has_features_of(&self, caller: Option<CpuId>, callee: Option<CpuId>) -> bool;
}
