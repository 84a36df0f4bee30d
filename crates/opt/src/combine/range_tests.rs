//! Comparisons with a constant, read and written as tests of whether a value lies in a range.

use graver_ir::values::IntRange;
use graver_ir::{IntPred, Op, Value};

use super::engine::Combiner;
use super::patterns::require;

impl Combiner<'_, '_> {
    /// The value that a condition compares with a constant, less any constant offset, and where the condition holds.
    pub fn range_test(&self, condition: Value) -> Option<(Value, IntRange)> {
        let (pred, x, bound) = self.comparison(condition)?;
        require(self.ty(x).is_int())?;
        let range = IntRange::of_comparison(pred, self.imm(bound)?, self.bits(x))?;
        match self.with_imm(Op::Add, x) {
            Some((base, offset)) => Some((base, range.minus(offset))),
            None => Some((x, range)),
        }
    }

    /// Builds the test of whether `x` lies in `range`. `None` is the empty range.
    pub fn build_range_test(&mut self, x: Value, range: Option<IntRange>) -> Value {
        let Some(range) = range else { return self.icmp(IntPred::Ult, x, 0u64) };
        if let Some((pred, bound)) = range.as_comparison() {
            return self.icmp(pred, x, bound);
        }
        let from_first = self.make(Op::Add, x, range.first().wrapping_neg());
        self.icmp(IntPred::Ult, from_first, range.span() + 1)
    }
}
