//! How often a loop runs, going by one test, as a rule that in its latch. Other exits may end it sooner.

use graver_ir::{Builder, Edge, Flags, Function, IntPred, Op, Type, Value, low_mask};

use super::{Induction, Linear};

/// The loop goes on while `first + step * i` stands in `pred` to `bound`.
pub(crate) struct Trips {
    pub exit: Edge,
    pub compare: Value,
    /// The operand of `compare` that changes.
    pub tested: Value,
    first: Linear,
    step: i64,
    pred: IntPred,
    bound: Linear,
    /// The integer type that the count fits.
    pub ty: Type,
}

impl Trips {
    pub fn of(f: &Function, induction: &Induction) -> Option<Trips> {
        let exit = induction.shape.latch_exit(f)?;
        Trips::of_test(f, induction, exit, f.operand(f.terminator(exit.block), 0))
    }

    /// `compare` is the condition of the branch that `exit` belongs to, or a part of it that is enough to leave.
    pub fn of_test(f: &Function, induction: &Induction, exit: Edge, compare: Value) -> Option<Trips> {
        if f.op(compare) != Op::ICmp {
            return None;
        }
        let mut pred = if exit.succ_index == 0 { f.int_pred(compare).inverse() } else { f.int_pred(compare) };
        let [mut tested, other] = f.args(compare);
        let mut moving = induction.evolution(f, tested)?;
        let mut fixed = induction.evolution(f, other)?;
        if moving.step == 0 {
            (moving, fixed, tested, pred) = (fixed, moving, other, pred.swapped());
        }
        let ty = Type::int(f.ty(tested).bits());
        (moving.step != 0 && fixed.step == 0).then_some(Trips {
            exit,
            compare,
            tested,
            first: moving.start,
            step: moving.step,
            pred,
            bound: fixed.start,
            ty,
        })
    }

    /// How many times the body runs, if that is a constant of at most `limit`.
    pub fn constant(&self, limit: u64) -> Option<u64> {
        let bits = self.ty.bits();
        let mask = low_mask(self.ty.bits());
        let (first, bound) = match self.pred.is_equality() {
            true => (0, self.bound.clone().plus(&self.first, -1).as_constant()?),
            false => (self.first.as_constant()?, self.bound.as_constant()?),
        };
        let value_in = |iteration: u64| first.wrapping_add(self.step.wrapping_mul(iteration as i64)) as u64 & mask;
        (0..limit)
            .find(|&iteration| !self.pred.holds(value_in(iteration), bound as u64 & mask, bits))
            .map(|last| last + 1)
    }

    fn is_inclusive(&self) -> bool {
        matches!(self.pred, IntPred::Ule | IntPred::Uge | IntPred::Sle | IntPred::Sge)
    }

    /// Whether the tested value moves towards the bound.
    pub fn approaches(&self) -> bool {
        match self.pred {
            IntPred::Eq => false,
            IntPred::Ne => true,
            pred => pred.accepts(0.cmp(&self.step)),
        }
    }

    /// Whether [`Trips::emit_last_iteration`] is exact. The loop then ends.
    pub fn is_computable(&self, f: &Function, induction: &Induction) -> bool {
        let size = self.step.unsigned_abs();
        if !self.approaches() || !size.is_power_of_two() {
            return false;
        }
        let cannot_miss = match (self.pred, self.bound.as_constant()) {
            (IntPred::Ne, _) => {
                let span = self.bound.clone().plus(&self.first, -1);
                span.terms.iter().map(|term| term.1).chain([span.constant]).all(|part| part as u64 & (size - 1) == 0)
            }
            (_, Some(bound)) => self.stays_in_range_past(bound),
            _ => size == 1 && !self.is_inclusive(),
        };
        // A counter that misses the bound wraps in the end, which is undefined unless the loop is left in another way.
        cannot_miss || self.may_not_wrap(f, induction) && induction.shape.runs_to_latch(f)
    }

    fn stays_in_range_past(&self, bound: i64) -> bool {
        let bits = self.ty.bits();
        let least = if self.pred.is_signed() { -(1i128 << (bits - 1)) } else { 0 };
        let above_least = (i128::from(bound) - least) & i128::from(low_mask(bits));
        (0..1 << bits).contains(&(above_least + i128::from(self.step)))
    }

    fn may_not_wrap(&self, f: &Function, induction: &Induction) -> bool {
        induction.counters.iter().any(|counter| {
            let flags = f.flags(counter.next);
            let is_flagged = match f.op(counter.next) {
                Op::PtrAdd => flags.contains(Flags::NSW) && !self.pred.is_signed(),
                Op::Add if self.pred == IntPred::Ne => flags.intersects(Flags::WRAP),
                Op::Add if self.pred.is_signed() => flags.contains(Flags::NSW),
                Op::Add => flags.contains(Flags::NUW) && self.step > 0,
                _ => false,
            };
            is_flagged
                && [counter.phi, counter.next].contains(&self.tested)
                && f.operand(counter.next, 0) == counter.phi
        })
    }

    /// Computes, as an `i64`, in how many iterations the test passes: if the count is computable, the number of the last.
    ///
    /// Otherwise, provided that the tested value approaches the bound, it passes at least so often, since whatever wraps
    /// here makes the result smaller.
    pub fn emit_last_iteration(&self, b: &mut Builder) -> Value {
        let direction = self.step.signum();
        let size = self.step.unsigned_abs();
        let mut end = self.bound.clone().offset(if self.is_inclusive() { direction } else { 0 });
        if self.pred != IntPred::Ne {
            let furthest = match (self.pred.is_signed(), direction > 0) {
                (true, true) => Op::SMax,
                (true, false) => Op::SMin,
                (false, true) => Op::UMax,
                (false, false) => Op::UMin,
            };
            let operands = [end.emit(b, self.ty), self.first.emit(b, self.ty)];
            let clamped = b.op(furthest, &operands);
            end = Linear::of(b.f, clamped, |_| false).offset(self.step - direction);
        }
        let mut count = Linear::default().plus(&end, direction).plus(&self.first, -direction).emit(b, self.ty);
        if size > 1 {
            let (op, by) = if size.is_power_of_two() { (Op::LShr, size.ilog2().into()) } else { (Op::UDiv, size) };
            count = b.binary_imm(op, count, by as i64);
        }
        b.resize(Op::ZExt, count, Type::I64)
    }
}
