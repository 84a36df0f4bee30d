//! Proves that a counter, plus a constant, stays below a length.
//!
//! Every quantity is read as a signed value plus a constant, with no wrapping. Two of them are compared by their
//! constants, by signs, or by one of the branches that lead to the loop.

use graver_ir::{Block, Flags, Function, IntPred, Module, Op, Value};
use smallvec::SmallVec;

use super::counter::{Counter, relation};
use crate::loops::shape::Shape;

/// How many branches before the loop are looked at.
const MAX_BRANCHES: usize = 8;
/// How far a sign is traced.
const MAX_DEPTH: u32 = 4;

#[derive(Clone, Copy)]
struct Sum {
    term: Option<Value>,
    offset: i128,
}

impl Sum {
    const ZERO: Sum = Sum { term: None, offset: 0 };

    fn plus(self, offset: i64) -> Sum {
        Sum { offset: self.offset + i128::from(offset), ..self }
    }
}

struct Prover<'a> {
    f: &'a Function,
    module: &'a Module,
    /// The first of each pair is at most the second.
    facts: SmallVec<[(Sum, Sum); MAX_BRANCHES]>,
}

/// Whether `index pred length` holds in every iteration. If it does, the counter doesn't wrap either.
pub(super) fn is_proved(
    f: &Function,
    module: &Module,
    shape: &Shape,
    counter: Counter,
    (pred, index, length): (IntPred, Value, Value),
) -> bool {
    use IntPred::*;
    let Counter { phi, step, .. } = counter;
    let Some(shift) = (if index == phi { Some(0) } else { added(f, index).filter(|it| it.0 == phi).map(|it| it.1) })
    else {
        return false;
    };
    let mut p = Prover { f, module, facts: SmallVec::new() };
    p.learn(shape.preheader);
    let [first, limit, length] = [shape.start_of(f, phi), counter.limit, length].map(|value| p.sum(value));
    let farthest = limit.plus(counter.slack());
    let (least, greatest) = if step > 0 { (first, farthest) } else { (farthest, first) };

    let beyond = farthest.plus(step);
    let is_unsigned = matches!(counter.pred, Ult | Ule | Ugt | Uge);
    let never_wraps = f.flags(shape.next_of(f, phi)).contains(Flags::NSW)
        || match step > 0 {
            true => p.at_most(beyond, limit) || p.at_most(beyond, length),
            false => p.at_most(Sum::ZERO.plus(i32::MIN.into()), beyond),
        };
    let least_tested = if step > 0 { least } else { least.plus(counter.lead) };
    pred == Ult
        && never_wraps
        && (!is_unsigned
            || p.at_most(Sum::ZERO, least_tested) && (p.at_most(Sum::ZERO, limit) || p.at_most(least, limit)))
        && p.at_most(least, greatest)
        && p.at_most(Sum::ZERO, least.plus(shift))
        && p.at_most(greatest.plus(shift), length.plus(-1))
}

/// A value as another plus a constant, which may wrap.
fn added(f: &Function, value: Value) -> Option<(Value, i64)> {
    let (Op::Add, &[term, offset]) = (f.op(value), f.operands(value)) else { return None };
    Some((term, f.const_signed(offset)?))
}

impl Prover<'_> {
    fn sum(&self, value: Value) -> Sum {
        let is_exact = |&(term, offset): &(Value, i64)| {
            self.f.flags(value).contains(Flags::NSW) || offset <= 0 && self.is_non_negative(term, MAX_DEPTH)
        };
        match self.f.const_signed(value) {
            Some(constant) => Sum::ZERO.plus(constant),
            None => {
                let (term, offset) = added(self.f, value).filter(is_exact).unwrap_or((value, 0));
                Sum { term: Some(term), offset: offset.into() }
            }
        }
    }

    fn learn(&mut self, mut block: Block) {
        use IntPred::*;
        for _ in 0..MAX_BRANCHES {
            let &[entry] = self.f.preds(block) else { return };
            block = entry.block;
            let branch = Some(self.f.terminator(block)).filter(|&it| self.f.op(it) == Op::Branch);
            let Some((pred, a, b)) = branch.and_then(|it| relation(self.f, it, entry.succ_index as usize)) else {
                continue;
            };
            let (pred, a, b) =
                if matches!(pred, Sgt | Sge | Ugt | Uge) { (pred.swapped(), b, a) } else { (pred, a, b) };
            let is_natural = |value| self.is_non_negative(value, MAX_DEPTH);
            let fact = match pred {
                Ult | Ule if !is_natural(b) => continue,
                Slt | Ult => (self.sum(a).plus(1), self.sum(b)),
                Sle | Ule => (self.sum(a), self.sum(b)),
                Ne if self.f.is_zero(b) && is_natural(a) => (Sum::ZERO.plus(1), self.sum(a)),
                _ => continue,
            };
            self.facts.push(fact);
        }
    }

    fn at_most(&self, low: Sum, high: Sum) -> bool {
        let is_rising = |term: Value| low.term.is_none() && self.is_non_negative(term, MAX_DEPTH);
        let follows_from = |(a, b): &(Sum, Sum)| {
            (a.term, b.term) == (low.term, high.term) && low.offset - high.offset <= a.offset - b.offset
        };
        low.offset <= high.offset && (low.term == high.term || high.term.is_some_and(is_rising))
            || self.facts.iter().any(follows_from)
    }

    fn is_non_negative(&self, value: Value, depth: u32) -> bool {
        let f = self.f;
        let holds = |&operand: &Value| depth > 0 && self.is_non_negative(operand, depth - 1);
        let never_wraps = |sum: Value| f.flags(sum).contains(Flags::NSW);
        match f.op(value) {
            Op::Const => f.const_signed(value).is_some_and(|constant| constant >= 0),
            Op::Load => f.mem(value).range().map(|id| self.module.ranges[id]).is_some_and(|range| {
                range.bits == f.ty(value).bits() && range.start < range.end && range.end <= 1 << (range.bits - 1)
            }),
            Op::ZExt => true,
            Op::LShr => f.const_bits(f.operand(value, 1)).is_some_and(|count| count > 0),
            Op::And | Op::SMax => f.operands(value).iter().any(holds),
            Op::Add => never_wraps(value) && f.operands(value).iter().all(holds),
            // The counter of an outer loop.
            Op::Phi if f.operands(value).len() == 2 => f.operands(value).iter().all(|operand| {
                added(f, *operand).is_some_and(|(term, step)| term == value && step >= 0 && never_wraps(*operand))
                    || holds(operand)
            }),
            _ => false,
        }
    }
}
