//! Proves that an induction variable, plus a constant, stays below a length.
//!
//! Every quantity is read as a signed value plus a constant, with no wrapping. Two of them are compared by their
//! constants, by signs, or by one of the branches that lead to the loop.

use graver_ir::analysis::LoopShape;
use graver_ir::values::is_non_negative;
use graver_ir::{Block, Flags, Function, IntPred, Module, Op, Value};
use smallvec::SmallVec;

use super::RangeCheck;
use crate::analysis::scalar_evolution::{Comparison, LoopBounds};

/// How many branches before the loop are looked at.
const MAX_BRANCHES: usize = 8;
/// How far a sign is traced.
const SIGN_DEPTH: u32 = 6;

/// A signed value, if any, plus a constant, in exact arithmetic.
#[derive(Clone, Copy)]
struct ExactSum {
    term: Option<Value>,
    offset: i128,
}

impl ExactSum {
    const ZERO: ExactSum = ExactSum { term: None, offset: 0 };

    fn plus(self, offset: i64) -> ExactSum {
        ExactSum { offset: self.offset + i128::from(offset), ..self }
    }
}

struct Prover<'a> {
    f: &'a Function,
    module: &'a Module,
    /// The first of each pair is at most the second.
    facts: SmallVec<[(ExactSum, ExactSum); MAX_BRANCHES]>,
}

/// Whether the check passes in every iteration. If it does, the induction variable has no signed overflow either.
pub(super) fn is_proved(f: &Function, module: &Module, shape: &LoopShape, check: RangeCheck) -> bool {
    let LoopBounds { variable, lead, slack, .. } = check.bounds;
    let offset = match added(f, check.index) {
        _ if check.index == variable.phi => 0,
        Some((base, offset)) if base == variable.phi => offset,
        _ => return false,
    };
    if check.pred != IntPred::Ult {
        return false;
    }
    let mut prover = Prover { f, module, facts: SmallVec::new() };
    prover.learn_from_branches_to(shape.preheader);
    let first = prover.sum(shape.start_of(f, variable.phi));
    let limit = prover.sum(check.bounds.limit);
    let length = prover.sum(check.length);
    let rises = variable.step > 0;
    let farthest = limit.plus(slack);
    let (least, greatest) = if rises { (first, farthest) } else { (farthest, first) };

    let beyond = farthest.plus(variable.step);
    let beyond_fits = if rises {
        prover.at_most(beyond, limit) || prover.at_most(beyond, length)
    } else {
        prover.at_most(ExactSum::ZERO.plus(i32::MIN.into()), beyond)
    };
    let never_wraps = beyond_fits || f.flags(variable.next).contains(Flags::NSW);
    // An unsigned exit test agrees with the signed reading if both its sides are non-negative.
    let least_tested = if rises { least } else { least.plus(lead) };
    let exit_test_is_signed = !check.bounds.pred.is_unsigned()
        || prover.at_most(ExactSum::ZERO, least_tested)
            && (prover.at_most(ExactSum::ZERO, limit) || prover.at_most(least, limit));
    never_wraps
        && exit_test_is_signed
        && prover.at_most(least, greatest)
        && prover.at_most(ExactSum::ZERO, least.plus(offset))
        && prover.at_most(greatest.plus(offset), length.plus(-1))
}

/// A value as another plus a constant, which may wrap.
fn added(f: &Function, value: Value) -> Option<(Value, i64)> {
    let (Op::Add, &[term, offset]) = (f.op(value), f.operands(value)) else { return None };
    Some((term, f.const_signed(offset)?))
}

impl Prover<'_> {
    fn sum(&self, value: Value) -> ExactSum {
        let is_exact = |&(term, offset): &(Value, i64)| {
            self.f.flags(value).contains(Flags::NSW) || offset <= 0 && self.is_non_negative(term)
        };
        match self.f.const_signed(value) {
            Some(constant) => ExactSum::ZERO.plus(constant),
            None => {
                let (term, offset) = added(self.f, value).filter(is_exact).unwrap_or((value, 0));
                ExactSum { term: Some(term), offset: offset.into() }
            }
        }
    }

    fn learn_from_branches_to(&mut self, mut block: Block) {
        use IntPred::*;
        for _ in 0..MAX_BRANCHES {
            let &[entry] = self.f.preds(block) else { return };
            block = entry.block;
            let Some(comparison) = Comparison::on_edge(self.f, entry) else { continue };
            let Comparison { pred, left: a, right: b } = comparison.ascending();

            let fact = match pred {
                Ult | Ule if !self.is_non_negative(b) => continue,
                Slt | Ult => (self.sum(a).plus(1), self.sum(b)),
                Sle | Ule => (self.sum(a), self.sum(b)),
                Ne if self.f.is_zero(b) && self.is_non_negative(a) => (ExactSum::ZERO.plus(1), self.sum(a)),
                _ => continue,
            };
            self.facts.push(fact);
        }
    }

    fn at_most(&self, low: ExactSum, high: ExactSum) -> bool {
        let is_above_constant = |term: Value| low.term.is_none() && self.is_non_negative(term);
        let follows_from = |(a, b): &(ExactSum, ExactSum)| {
            a.term == low.term && b.term == high.term && low.offset - high.offset <= a.offset - b.offset
        };
        low.offset <= high.offset && (low.term == high.term || high.term.is_some_and(is_above_constant))
            || self.facts.iter().any(follows_from)
    }

    fn is_non_negative(&self, value: Value) -> bool {
        is_non_negative(self.f, self.module, value, SIGN_DEPTH)
    }
}
