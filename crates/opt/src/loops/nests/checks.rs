//! Computes polynomials, and checks requirements on them, in front of a nest.

use graver_ir::{Builder, IntPred, Op, Type, Value};
use smallvec::SmallVec;

use super::control::LastIteration;
use super::forms::Parameter;
use crate::analysis::dependence::{Polynomial, Requirement, Side};
use crate::duplicate::Cloner;

/// The unknowns of a nest's polynomials, as `i64`s.
pub(super) struct Unknowns {
    parameters: Vec<Value>,
    /// The number of each loop's last iteration.
    pub lasts: SmallVec<[Value; 4]>,
}

impl Unknowns {
    /// `cloner` has the invariants that the trace computes.
    pub fn emit(b: &mut Builder, cloner: &Cloner, parameters: &[Parameter], lasts: &[LastIteration]) -> Unknowns {
        let mut unknowns = Unknowns { parameters: Vec::new(), lasts: SmallVec::new() };
        for &parameter in parameters {
            let value = match parameter {
                Parameter::Value(value) => cloner.value(value),
                Parameter::Symbol(symbol) => b.f.symbol(symbol, 0),
            };
            let op = if b.f.ty(value).is_ptr() { Op::PtrToInt } else { Op::SExt };
            unknowns.parameters.push(if b.f.ty(value) == Type::I64 { value } else { b.cast(op, value, Type::I64) });
        }
        for LastIteration { dividend, divisor } in lasts {
            let dividend = unknowns.evaluate(b, dividend);
            unknowns.lasts.push(if *divisor == 1 { dividend } else { b.binary_imm(Op::UDiv, dividend, *divisor) });
        }
        unknowns
    }

    /// Of a polynomial without iteration numbers.
    pub fn evaluate(&self, b: &mut Builder, polynomial: &Polynomial) -> Value {
        let mut sum = None;
        for (monomial, factor) in polynomial.terms() {
            let mut product = (factor != 1).then(|| b.f.signed_constant(Type::I64, factor));
            for variable in monomial.variables() {
                let parameter = self.parameters[variable.parameter_number().expect("an invariant")];
                product = Some(product.map_or(parameter, |product| b.binary(Op::Mul, parameter, product)));
            }
            let term = product.unwrap_or_else(|| b.f.constant(Type::I64, 1));
            sum = Some(sum.map_or(term, |sum| b.binary(Op::Add, sum, term)));
        }
        sum.unwrap_or_else(|| b.f.constant(Type::I64, 0))
    }

    /// The result is right if each stride has its likely sign, and no stride or trip count is beyond its limit.
    pub fn check(&self, b: &mut Builder, requirement: &Requirement) -> Value {
        let start = self.evaluate(b, &requirement.form.start().offset(-requirement.least));
        let mut lowest = start;
        let mut highest = start;
        for (iteration, stride) in requirement.form.strides() {
            let step = self.evaluate(b, &stride);
            let span = b.binary(Op::Mul, self.lasts[iteration.level().expect("an iteration number")], step);
            let end = if stride.likely_sign() > 0 { &mut highest } else { &mut lowest };
            *end = b.binary(Op::Add, *end, span);
        }
        let width = requirement.greatest - requirement.least;
        match requirement.side {
            Side::Within => {
                let ends = [lowest, highest].map(|end| b.icmp_imm(IntPred::Ule, end, width));
                b.op(Op::And, &ends)
            }
            Side::Outside => {
                let span = b.binary(Op::Sub, highest, lowest);
                let reach = b.binary_imm(Op::Add, span, width);
                b.icmp(IntPred::Ugt, highest, reach)
            }
        }
    }
}
