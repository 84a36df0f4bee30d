//! Scalar evolution: how the integers and pointers of a loop change from one iteration to the next.
//!
//! An *induction variable* is a header phi that grows by a constant. A sum of multiples of induction variables and
//! invariants is an *add recurrence*, `start + step * i`. A comparison of one with an invariant gives a trip count.
//!
//! Recurrences are exact in wrapping arithmetic. What is known beyond that, in no-wrap flags, all comes from
//! [`loop_increment`]. That builds on [`graver_ir::values::Increment`], which needs no loop forest, and also serves
//! known bits and range propagation.
//!
//! More values have a recurrence under [`Assumption`]s, which a pass can check in front of the loop.
//!
//! Only the induction variables are stored. Everything else is worked out on request, within a fixed number of steps.

mod assumptions;
mod bounds;
mod comparison;
mod exit_test;
mod linear;
mod no_wrap;
#[cfg(test)]
mod tests;

use graver_ir::analysis::LoopShape;
use graver_ir::{Builder, Flags, Function, Type, Value, sign_extend};
use smallvec::SmallVec;

pub use self::assumptions::{Assumption, Assumptions};
pub use self::bounds::{Conditions, LoopBounds};
pub use self::comparison::{Comparison, conjuncts};
pub use self::exit_test::ExitTest;
pub use self::linear::{Linear, LinearTerm};
pub use self::no_wrap::{loop_increment, rises_from_non_negative};

/// How many of a header's phis are looked at.
const MAX_PHIS: usize = 32;

/// A header phi that grows by a constant other than zero.
#[derive(Clone, Copy)]
pub struct InductionVariable {
    pub phi: Value,
    /// The phi's value in the next iteration.
    pub next: Value,
    pub step: i64,
}

/// An add recurrence: a value that is `start + step * i` in iteration `i`, counted from zero. The start is invariant.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct AddRec {
    pub start: Linear,
    pub step: i64,
    /// With `NSW`, the value is poison once it has stepped past either end of the signed range. With `NUW`, the same
    /// holds for the unsigned range. The step counts as signed in both cases.
    pub no_wrap: Flags,
}

impl AddRec {
    /// A recurrence that may wrap.
    pub fn new(start: Linear, step: i64) -> AddRec {
        AddRec { start, step, no_wrap: Flags::NONE }
    }

    /// Computes the value in an iteration, whose number is an `i64`.
    pub fn emit_at(&self, b: &mut Builder, iteration: Value, ty: Type) -> Value {
        let iteration = Linear::of(b.f, iteration, |_| false);
        self.start.clone().plus(&iteration, self.step).emit(b, ty)
    }
}

/// The scalar evolution of one loop.
pub struct ScalarEvolution<'a> {
    pub shape: LoopShape<'a>,
    pub variables: SmallVec<[InductionVariable; 4]>,
}

/// Whether sums of this type can be a [`Linear`]. A managed pointer must not be taken apart, and an `i1` is a
/// condition.
fn is_countable(ty: Type) -> bool {
    ty == Type::PTR || ty.is_scalar_int() && (2..=64).contains(&ty.bits())
}

impl<'a> ScalarEvolution<'a> {
    pub fn of(f: &Function, shape: LoopShape<'a>) -> ScalarEvolution<'a> {
        let mut evolution = ScalarEvolution { shape, variables: SmallVec::new() };
        for phi in f.phis(shape.header).take(MAX_PHIS).filter(|&phi| is_countable(f.ty(phi))) {
            let next = shape.next_of(f, phi);
            let sum = evolution.linear(f, next);
            let step = sign_extend(sum.constant as u64, f.ty(phi).bits());
            if sum.terms[..] == [LinearTerm { value: phi, factor: 1 }] && step != 0 {
                evolution.variables.push(InductionVariable { phi, next, step });
            }
        }
        evolution
    }

    pub fn variable(&self, phi: Value) -> Option<&InductionVariable> {
        self.variables.iter().find(|variable| variable.phi == phi)
    }

    /// The induction variable whose phi or next value this is.
    pub fn variable_with(&self, value: Value) -> Option<&InductionVariable> {
        self.variables.iter().find(|variable| value == variable.phi || value == variable.next)
    }

    /// Whether the value is an induction variable, before or after its step.
    pub fn is_variable(&self, value: Value) -> bool {
        self.variable_with(value).is_some()
    }

    /// The value as a sum of invariants, phis, and whatever else the loop computes that is no sum.
    pub fn linear(&self, f: &Function, value: Value) -> Linear {
        Linear::of(f, value, |node| !self.shape.is_invariant(f, node))
    }

    pub fn add_rec(&self, f: &Function, value: Value) -> Option<AddRec> {
        if !is_countable(f.ty(value)) {
            return None;
        }
        let mut add_rec = self.substitute_variables(f, &self.linear(f, value), f.ty(value))?;
        if let Some(variable) = self.variable_with(value) {
            add_rec.no_wrap = variable.no_wrap(f, &self.shape);
        }
        Some(add_rec)
    }

    /// `None` unless each term is an invariant or an induction variable.
    fn substitute_variables(&self, f: &Function, sum: &Linear, ty: Type) -> Option<AddRec> {
        let mut start = Linear::default().offset(sum.constant);
        let mut step = 0i64;
        for &LinearTerm { value, factor } in &sum.terms {
            if self.shape.is_invariant(f, value) {
                start.add_term(value, factor);
            } else {
                step = step.wrapping_add(self.variable(value)?.step.wrapping_mul(factor));
                start = start.plus(&self.linear(f, self.shape.start_of(f, value)), factor);
            }
        }
        Some(AddRec::new(start, sign_extend(step as u64, ty.bits())))
    }
}
