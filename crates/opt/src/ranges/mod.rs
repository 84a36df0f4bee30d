//! The ranges in which integers lie at a point of a function, and the pass that makes use of them.

mod facts;
mod propagate;

pub(crate) use facts::{Facts, is_tracked};
pub(crate) use graver_ir::values::IntRange as Interval;
pub(crate) use propagate::Propagate;

pub(crate) mod transfer {
    use graver_ir::{Flags, Op};

    use super::Interval;

    pub fn unary(op: Op, flags: Flags, operand: Interval, bits: u32) -> Interval {
        Interval::of_unary(op, flags, operand, bits)
    }

    pub fn binary(op: Op, flags: Flags, left: Interval, right: Interval) -> Interval {
        Interval::of_binary(op, flags, left, right)
    }
}
