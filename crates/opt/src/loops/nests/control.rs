//! The trip counts of a trace's loops, and what it takes for its assumptions to hold in every iteration.

use graver_ir::{Function, IntPred, Value, low_mask};
use smallvec::{SmallVec, smallvec};

use super::forms::{Form, Forms};
use super::obstacle::Obstacle;
use super::trace::{Trace, TracedLoop};
use crate::analysis::dependence::{HUGE, LastIterations, MAX_ITERATION, MAX_STRIDE, Polynomial, Requirements, Side};
use crate::analysis::scalar_evolution::{Comparison, conjuncts};

/// How many comparisons the condition of one branch may consist of.
const MAX_PARTS: usize = 8;

/// The number of a loop's last iteration: `dividend / divisor`, rounded down.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct LastIteration {
    pub dividend: Polynomial,
    pub divisor: i64,
}

pub(super) struct Control {
    /// By level.
    pub lasts: Vec<LastIteration>,
    pub known_lasts: LastIterations,
    /// Invariant conditions, each with the outcome that it must have.
    pub conditions: Vec<(Value, bool)>,
    pub requirements: Requirements,
}

/// A comparison of two forms, with the lesser on the left.
struct AffineTest {
    comparison: Comparison,
    sides: [Form; 2],
}

impl AffineTest {
    fn of(f: &Function, forms: &mut Forms, condition: Value, outcome: bool) -> Option<AffineTest> {
        let comparison = Comparison::of(f, condition, outcome).filter(|it| it.pred != IntPred::Eq)?.ascending();
        Some(AffineTest { comparison, sides: [forms.form(f, comparison.left)?, forms.form(f, comparison.right)?] })
    }

    /// An ordered comparison holds while this is positive.
    fn slack(&self) -> Polynomial {
        let is_inclusive = matches!(self.comparison.pred, IntPred::Ule | IntPred::Sle);
        self.sides[1].polynomial.clone().plus(&self.sides[0].polynomial, -1).offset(is_inclusive.into())
    }

    fn require_no_wrap(&self, f: &Function, forms: &Forms, requirements: &mut Requirements) -> Result<(), Obstacle> {
        let Comparison { pred, left, .. } = self.comparison;
        self.sides.iter().try_for_each(|side| forms.rely_on_number(side, f.ty(left), pred.is_signed(), requirements))
    }
}

impl Control {
    pub fn of(f: &Function, trace: &Trace, forms: &mut Forms) -> Result<Control, Obstacle> {
        let mut tests = Vec::new();
        let mut lasts = Vec::new();
        let mut known_lasts = LastIterations::default();
        for (level, traced) in trace.loops.iter().enumerate() {
            let test = latch_test(f, forms, traced).ok_or(Obstacle::Uncounted)?;
            let last = last_iteration(&test, trace.iteration_level(level))?;
            let known = last.dividend.as_constant().map(|dividend| dividend / last.divisor);
            known_lasts[level] = known.filter(|known| (0..=MAX_ITERATION).contains(known));
            tests.push(test);
            lasts.push(last);
        }
        let mut requirements = Requirements::new(known_lasts);
        for (test, last) in tests.iter().zip(&lasts) {
            let greatest = if test.comparison.pred == IntPred::Ne {
                test.sides.iter().try_for_each(|side| forms.rely_on(side, &mut requirements))?;
                // The two sides must not meet earlier by wrapping.
                let stride = test.slack().strides()[0].1.constant_term().unsigned_abs();
                (low_mask(f.ty(test.comparison.left).bits()) / stride).min(MAX_ITERATION as u64) as i64
            } else {
                test.require_no_wrap(f, forms, &mut requirements)?;
                MAX_ITERATION
            };
            requirements.require(&last.dividend, Side::Within, 0, greatest)?;
        }
        for step in forms.carried.iter().flatten().filter_map(|carried| carried.step.as_ref()) {
            forms.rely_on(step, &mut requirements)?;
        }
        let mut control = Control { lasts, known_lasts, conditions: Vec::new(), requirements };
        for &(condition, outcome) in &trace.assumptions {
            control.assume(f, forms, condition, outcome)?;
        }
        Ok(control)
    }

    fn assume(&mut self, f: &Function, forms: &mut Forms, root: Value, outcome: bool) -> Result<(), Obstacle> {
        let mut pending: SmallVec<[Value; 4]> = smallvec![root];
        for _ in 0..2 * MAX_PARTS {
            let Some(condition) = pending.pop() else { return Ok(()) };
            match conjuncts(f, condition, outcome) {
                _ if forms.is_invariant(condition) => self.conditions.push((condition, outcome)),
                Some(both) => pending.extend(both),
                None => {
                    let test = AffineTest::of(f, forms, condition, outcome).ok_or(Obstacle::EarlyExit)?;
                    test.require_no_wrap(f, forms, &mut self.requirements)?;
                    let mut slack = test.slack();
                    // An index that must differ from a length is expected to stay below it.
                    if test.comparison.pred == IntPred::Ne && forms.is_invariant(test.comparison.left) {
                        slack = slack.scaled(-1);
                    }
                    self.requirements.require(&slack, Side::Within, 1, HUGE)?;
                }
            }
        }
        Err(Obstacle::EarlyExit)
    }
}

fn latch_test(f: &Function, forms: &mut Forms, traced: &TracedLoop) -> Option<AffineTest> {
    AffineTest::of(f, forms, f.operand(f.terminator(traced.shape.latch), 0), traced.exit.succ_index != 0)
}

fn last_iteration(test: &AffineTest, level: usize) -> Result<LastIteration, Obstacle> {
    let slack = test.slack();
    let strides = slack.strides();
    let step = match &strides[..] {
        [(iteration, stride)] if iteration.level() == Some(level) => stride.as_constant(),
        [_, _, ..] => return Err(Obstacle::NotRectangular),
        _ => None,
    };
    let divisor = -step.filter(|step| step.unsigned_abs() <= MAX_STRIDE as u64).ok_or(Obstacle::Uncounted)?;
    if test.comparison.pred == IntPred::Ne {
        let dividend = slack.start().divided_exactly(divisor).ok_or(Obstacle::Uncounted)?;
        Ok(LastIteration { dividend, divisor: 1 })
    } else if divisor > 0 {
        Ok(LastIteration { dividend: slack.start().offset(divisor - 1), divisor })
    } else {
        Err(Obstacle::Uncounted)
    }
}
