//! The induction variable that ends a loop, and the first and last values that it takes.

use graver_ir::values::Increment;
use graver_ir::{Builder, Function, IntPred, Op, Type, Value};
use smallvec::SmallVec;

use super::{ExitTest, InductionVariable, ScalarEvolution};

/// Small enough that a few steps added to a value of twice the width don't wrap.
const MAX_STRIDE: u64 = 1 << 30;

/// Values of type `i1` that must all be true.
pub type Conditions = SmallVec<[Value; 8]>;

/// The loop goes on while `variable.phi + lead`, which is the phi or its next value, is `pred` `limit`.
#[derive(Clone, Copy)]
pub struct LoopBounds {
    /// Its next value is an `Add` of the phi and the step.
    pub variable: InductionVariable,
    pub lead: i64,
    pub pred: IntPred,
    /// An invariant.
    pub limit: Value,
    /// How far from the limit the phi can get: as far as still passes the test, and then one step more.
    pub slack: i64,
}

impl LoopBounds {
    pub fn of(f: &Function, evolution: &ScalarEvolution) -> Option<LoopBounds> {
        let test = ExitTest::of_latch(f, evolution)?;
        let pred = test.stays_if.pred;
        let limit = test.stays_if.right;
        let variable = *evolution.variable_with(test.stays_if.left)?;
        let increment = Increment::of(f, variable.phi, variable.next)?;
        let step = variable.step;
        let may_skip_limit = pred == IntPred::Ne && step.unsigned_abs() != 1;
        if increment.is_subtracted
            || !f.is_constant(increment.step)
            || step.unsigned_abs() >= MAX_STRIDE
            || !test.approaches_bound()
            || may_skip_limit
            || !evolution.shape.is_invariant(f, limit)
        {
            return None;
        }
        let lead = if test.stays_if.left == variable.next { step } else { 0 };
        let last_to_pass = if test.is_inclusive() { 0 } else { -step.signum() };
        Some(LoopBounds { variable, lead, pred, limit, slack: last_to_pass - lead + step })
    }

    /// Computes, in twice the width, the phi's first value and the last that it can reach. Adds to `conditions` what
    /// makes that right: above all, that the increment has no signed overflow.
    pub fn emit_extremes(self, b: &mut Builder, start: Value, conditions: &mut Conditions) -> [Value; 2] {
        let step = self.variable.step;
        let ty = b.f.ty(self.variable.phi);
        let wide = Type::int(2 * ty.bits());
        let first = b.cast(Op::SExt, start, wide);
        let limit = b.cast(Op::SExt, self.limit, wide);
        let farthest = b.binary_imm(Op::Add, limit, self.slack);
        let distance = if step > 0 { b.binary(Op::Sub, farthest, first) } else { b.binary(Op::Sub, first, farthest) };
        if self.pred == IntPred::Ne {
            conditions.push(b.icmp_imm(IntPred::Sge, distance, 0));
        }
        let distance = b.binary_imm(Op::SMax, distance, 0);
        let steps = b.binary_imm(Op::UDiv, distance, step.abs());
        let travelled = b.binary_imm(Op::Mul, steps, step);
        let last = b.binary(Op::Add, first, travelled);

        let beyond = b.binary_imm(Op::Add, last, step);
        let truncated = b.cast(Op::Trunc, beyond, ty);
        let extended = b.cast(Op::SExt, truncated, wide);
        conditions.push(b.icmp(IntPred::Eq, extended, beyond));
        // All of this is signed arithmetic, which agrees with an unsigned test on non-negative values only.
        if self.pred.is_unsigned() {
            let tested_last = b.binary_imm(Op::Add, last, self.lead);
            for value in [first, limit, tested_last] {
                conditions.push(b.icmp_imm(IntPred::Sge, value, 0));
            }
        }
        [first, last]
    }
}
