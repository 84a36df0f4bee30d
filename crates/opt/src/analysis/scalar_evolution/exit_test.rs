//! Trip counts: how often a loop runs, going by one test, usually that in its latch. Other exits may end it sooner.

use graver_ir::{Block, Builder, Edge, Flags, Function, IntPred, Op, Type, Value, low_mask, sign_extend};

use super::{AddRec, Comparison, Linear, LinearTerm, ScalarEvolution};

/// How many blocks in front of the preheader a guard is looked for.
const MAX_GUARD_DISTANCE: usize = 4;

/// A comparison of an add recurrence with an invariant bound, by which a loop is left.
pub struct ExitTest {
    pub exit: Edge,
    /// The `ICmp` node.
    pub compare: Value,
    /// The loop goes on while this holds. The operand that changes is on the left.
    pub stays_if: Comparison,
    /// The left operand, and the right one.
    tested: AddRec,
    bound: Linear,
    preheader: Block,
    /// The integer type that the count fits.
    pub ty: Type,
}

impl ExitTest {
    pub fn of_latch(f: &Function, evolution: &ScalarEvolution) -> Option<ExitTest> {
        let exit = evolution.shape.latch_exit(f)?;
        ExitTest::of(f, evolution, exit, f.operand(f.terminator(exit.block), 0))
    }

    /// `compare` is the condition of the branch that `exit` belongs to, or a part of it that is enough to leave.
    pub fn of(f: &Function, evolution: &ScalarEvolution, exit: Edge, compare: Value) -> Option<ExitTest> {
        let comparison = Comparison::of(f, compare, exit.succ_index != 0)?;
        let left = evolution.add_rec(f, comparison.left)?;
        let right = evolution.add_rec(f, comparison.right)?;
        let ty = Type::int(f.ty(comparison.left).bits());
        let preheader = evolution.shape.preheader;
        match (left.step, right.step) {
            (0, 0) => None,
            (_, 0) => {
                Some(ExitTest { exit, compare, stays_if: comparison, tested: left, bound: right.start, preheader, ty })
            }
            (0, _) => Some(ExitTest {
                exit,
                compare,
                stays_if: comparison.swapped(),
                tested: right,
                bound: left.start,
                preheader,
                ty,
            }),
            _ => None,
        }
    }

    /// How many times the body runs, if that is a constant of at most `limit`.
    pub fn constant_trip_count(&self, limit: u64) -> Option<u64> {
        let pred = self.stays_if.pred;
        let bits = self.ty.bits();
        let mask = low_mask(bits);
        // For equality only the distance matters, and that may be a constant where neither end is.
        let (first, bound) = if pred.is_equality() {
            (0, self.distance().as_constant()?)
        } else {
            (self.tested.start.as_constant()?, self.bound.as_constant()?)
        };
        let value_in = |iteration: u64| first.wrapping_add(self.tested.step.wrapping_mul(iteration as i64)) as u64;
        let last = (0..limit).find(|&iteration| !pred.holds(value_in(iteration) & mask, bound as u64 & mask, bits))?;
        Some(last + 1)
    }

    /// What [`ExitTest::emit_backedge_count`] gives at most, if that is a constant.
    pub fn constant_backedge_count(&self) -> Option<u64> {
        let bits = self.ty.bits();
        let direction = self.tested.step.signum();
        let stride = self.tested.step.unsigned_abs();
        if self.stays_if.pred == IntPred::Ne {
            return Some((self.distance().as_constant()?.wrapping_mul(direction) as u64 & low_mask(bits)) / stride);
        }
        let number = |sum: &Linear| {
            let value = sum.as_constant()? as u64 & low_mask(bits);
            Some(if self.stays_if.pred.is_signed() { i128::from(sign_extend(value, bits)) } else { value.into() })
        };
        let span = (number(&self.bound)? - number(&self.tested.start)?) * i128::from(direction);
        let span = (span + i128::from(self.is_inclusive())).max(0) as u128;
        u64::try_from(span.div_ceil(stride.into())).ok().filter(|_| self.approaches_bound())
    }

    /// From the first value that is tested to the bound.
    fn distance(&self) -> Linear {
        self.bound.clone().plus(&self.tested.start, -1)
    }

    /// Whether the bound itself passes the test.
    pub(super) fn is_inclusive(&self) -> bool {
        matches!(self.stays_if.pred, IntPred::Ule | IntPred::Uge | IntPred::Sle | IntPred::Sge)
    }

    /// Whether the tested value moves towards the bound.
    pub fn approaches_bound(&self) -> bool {
        match self.stays_if.pred {
            IntPred::Eq => false,
            IntPred::Ne => true,
            pred => pred.accepts(0.cmp(&self.tested.step)),
        }
    }

    /// Whether the loop steps by one, and is entered only if the value before the first passes a test like this one.
    /// The first is then not past the bound. That is what rotation leaves of a `for` loop.
    fn is_guarded(&self, f: &Function) -> bool {
        if self.tested.step.unsigned_abs() != 1 || self.is_inclusive() {
            return false;
        }
        let pred = self.stays_if.pred;
        let before = self.tested.start.clone().offset(-self.tested.step);
        let extension = if pred.is_signed() { Op::SExt } else { Op::ZExt };
        let is_same = |sum: &Linear, value: Value| match sum.terms[..] {
            [] if pred.is_signed() => f.const_signed(value) == Some(sum.constant),
            [] => f.const_bits(value) == Some(sum.constant as u64),
            [LinearTerm { value: term, factor: 1 }] if sum.constant == 0 && f.ty(term).bits() == self.ty.bits() => {
                term == value || f.op(term) == extension && f.operand(term, 0) == value
            }
            _ => false,
        };
        let implies = |fact: Comparison| {
            let is_above_zero = (fact.pred, pred) == (IntPred::Ne, IntPred::Ult) && f.is_zero(fact.left);
            (fact.pred == pred || is_above_zero)
                && f.ty(fact.left).bits() <= self.ty.bits()
                && is_same(&before, fact.left)
                && is_same(&self.bound, fact.right)
        };
        let only_edge = |block: Block| if let [edge] = *f.preds(block) { Some(edge) } else { None };
        let edges = std::iter::successors(only_edge(self.preheader), |edge| only_edge(edge.block));
        let mut facts = edges.take(MAX_GUARD_DISTANCE).filter_map(|edge| Comparison::on_edge(f, edge));
        facts.any(|fact| implies(fact) || implies(fact.swapped()))
    }

    /// Whether the tested value falls away from an unsigned upper bound, as in a bounds check of a downward loop.
    fn falls_to_zero(&self) -> bool {
        matches!(self.stays_if.pred, IntPred::Ult | IntPred::Ule) && self.tested.step < 0
    }

    /// Whether the test passes at least as often as [`ExitTest::emit_backedge_count`] says.
    pub fn has_least_count(&self) -> bool {
        self.approaches_bound() || self.falls_to_zero()
    }

    /// Whether [`ExitTest::emit_backedge_count`] is exact. The loop then ends.
    pub fn is_computable(&self, f: &Function, evolution: &ScalarEvolution) -> bool {
        let stride = self.tested.step.unsigned_abs();
        if !self.approaches_bound() || !stride.is_power_of_two() {
            return false;
        }
        let cannot_miss = match (self.stays_if.pred, self.bound.as_constant()) {
            (IntPred::Ne, _) => {
                let distance = self.distance();
                let is_whole_strides = |number: i64| (number as u64).is_multiple_of(stride);
                is_whole_strides(distance.constant) && distance.terms.iter().all(|term| is_whole_strides(term.factor))
            }
            (_, Some(bound)) => self.stays_in_range_past(bound),
            _ => stride == 1 && !self.is_inclusive(),
        };
        // A value that misses the bound wraps in the end, which is undefined unless the loop is left in another way.
        cannot_miss || self.is_wrapping_undefined() && evolution.shape.runs_to_latch(f)
    }

    /// Whether one step from the bound doesn't wrap.
    fn stays_in_range_past(&self, bound: i64) -> bool {
        let bits = self.ty.bits();
        let least = if self.stays_if.pred.is_signed() { -(1i128 << (bits - 1)) } else { 0 };
        let above_least = (i128::from(bound) - least) & i128::from(low_mask(bits));
        (0..1 << bits).contains(&(above_least + i128::from(self.tested.step)))
    }

    fn is_wrapping_undefined(&self) -> bool {
        let sufficient = match self.stays_if.pred {
            IntPred::Ne => Flags::WRAP,
            pred if pred.is_signed() => Flags::NSW,
            _ => Flags::NUW,
        };
        self.tested.no_wrap.intersects(sufficient)
    }

    /// Computes the backedge-taken count, as an `i64`: in how many iterations the test passes. That is also the number
    /// of the last iteration, counted from zero.
    ///
    /// If the count is not computable, but [`ExitTest::has_least_count`], the test passes at least so often, since
    /// whatever wraps here makes the result smaller.
    pub fn emit_backedge_count(&self, b: &mut Builder) -> Value {
        let direction = self.tested.step.signum();
        let stride = self.tested.step.unsigned_abs();
        if self.falls_to_zero() {
            let [first, bound] = [&self.tested.start, &self.bound].map(|sum| sum.emit(b, self.ty));
            let steps = b.binary_imm(Op::UDiv, first, stride as i64);
            let count = b.binary_imm(Op::Add, steps, 1);
            let passes = b.icmp(self.stays_if.pred, first, bound);
            let zero = b.f.constant(self.ty, 0);
            let count = b.select(passes, count, zero);
            return b.resize(Op::ZExt, count, Type::I64);
        }
        let mut end = self.bound.clone().offset(if self.is_inclusive() { direction } else { 0 });
        if self.stays_if.pred != IntPred::Ne && !self.is_guarded(b.f) {
            let furthest = match (self.stays_if.pred.is_signed(), direction > 0) {
                (true, true) => Op::SMax,
                (true, false) => Op::SMin,
                (false, true) => Op::UMax,
                (false, false) => Op::UMin,
            };
            let operands = [end.emit(b, self.ty), self.tested.start.emit(b, self.ty)];
            let clamped = b.op(furthest, &operands);
            end = Linear::of(b.f, clamped, |_| false).offset(self.tested.step - direction);
        }
        let mut count = Linear::default().plus(&end, direction).plus(&self.tested.start, -direction).emit(b, self.ty);
        if stride > 1 {
            count = if stride.is_power_of_two() {
                b.binary_imm(Op::LShr, count, stride.ilog2().into())
            } else {
                b.binary_imm(Op::UDiv, count, stride as i64)
            };
        }
        b.resize(Op::ZExt, count, Type::I64)
    }
}
