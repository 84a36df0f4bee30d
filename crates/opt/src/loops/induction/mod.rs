//! Induction variables: the values that change by a constant in each iteration of a loop.

mod linear;
mod trips;

use graver_ir::{Builder, Function, Op, Type, Value, sign_extend};
use smallvec::SmallVec;

pub(super) use self::linear::Linear;
pub(super) use self::trips::Trips;
use super::shape::Shape;

/// How many of a header's phis are looked at.
const MAX_PHIS: usize = 32;

/// A header phi that grows by a constant.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub phi: Value,
    pub next: Value,
    pub step: i64,
}

/// A value that is `start + step * i` in iteration `i`, counted from zero. The start is invariant.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Evolution {
    pub start: Linear,
    pub step: i64,
}

impl Evolution {
    /// Computes the value in an iteration, whose number is an `i64`.
    pub fn emit_at(&self, b: &mut Builder, iteration: Value, ty: Type) -> Value {
        self.start.clone().plus(&Linear::of(b.f, iteration, |_| false), self.step).emit(b, ty)
    }
}

/// An integer of at most 32 bits that is extended to index memory, and may wrap.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct NarrowIndex {
    /// In 64 bits, which agree with the extension as long as they fit the narrow type.
    pub evolution: Evolution,
    pub bits: u32,
    pub is_signed: bool,
}

pub(super) struct Induction<'a> {
    pub shape: Shape<'a>,
    pub counters: SmallVec<[Counter; 4]>,
}

/// Whether sums of this type can be a [`Linear`]. A managed pointer must not be taken apart.
fn is_countable(ty: Type) -> bool {
    ty == Type::PTR || ty.is_scalar_int() && ty.bits() <= 64
}

impl<'a> Induction<'a> {
    pub fn of(f: &Function, shape: Shape<'a>) -> Induction<'a> {
        let mut induction = Induction { shape, counters: SmallVec::new() };
        for phi in f.phis(shape.header).take(MAX_PHIS).filter(|&phi| is_countable(f.ty(phi))) {
            let next = shape.next_of(f, phi);
            let sum = induction.linear(f, next);
            let step = sign_extend(sum.constant as u64, f.ty(phi).bits());
            if sum.terms[..] == [(phi, 1)] && step != 0 {
                induction.counters.push(Counter { phi, next, step });
            }
        }
        induction
    }

    pub fn counter(&self, phi: Value) -> Option<&Counter> {
        self.counters.iter().find(|counter| counter.phi == phi)
    }

    /// The value as a sum of invariants, phis, and whatever else the loop computes that is no sum.
    pub fn linear(&self, f: &Function, value: Value) -> Linear {
        Linear::of(f, value, |node| !self.shape.is_invariant(f, node))
    }

    pub fn evolution(&self, f: &Function, value: Value) -> Option<Evolution> {
        let sum = is_countable(f.ty(value)).then(|| self.linear(f, value))?;
        self.evolution_of_sum(f, &sum, f.ty(value))
    }

    /// The evolution that an address has if the one extended index in it doesn't wrap.
    pub fn evolution_unless_wrapping(&self, f: &Function, address: Value) -> Option<(Evolution, NarrowIndex)> {
        let mut sum = (f.ty(address) == Type::PTR).then(|| self.linear(f, address))?;
        let is_index = |term: Value| matches!(f.op(term), Op::ZExt | Op::SExt) && !self.shape.is_invariant(f, term);
        let (extension, scale) = sum.terms.iter().copied().find(|&(term, _)| is_index(term))?;
        let narrow = Some(f.operand(extension, 0)).filter(|&narrow| (8..=32).contains(&f.ty(narrow).bits()))?;
        let evolution = self.evolution(f, narrow)?;
        sum.add_term(extension, scale.wrapping_neg());
        let rest = self.evolution_of_sum(f, &sum, Type::PTR)?;
        let step = rest.step.wrapping_add(evolution.step.wrapping_mul(scale));
        let whole = Evolution { start: rest.start.plus(&evolution.start, scale), step };
        Some((whole, NarrowIndex { evolution, bits: f.ty(narrow).bits(), is_signed: f.op(extension) == Op::SExt }))
    }

    fn evolution_of_sum(&self, f: &Function, sum: &Linear, ty: Type) -> Option<Evolution> {
        let mut start = Linear::default().offset(sum.constant);
        let mut step = 0i64;
        for &(term, factor) in &sum.terms {
            if self.shape.is_invariant(f, term) {
                start.add_term(term, factor);
            } else {
                step = step.wrapping_add(self.counter(term)?.step.wrapping_mul(factor));
                start = start.plus(&self.linear(f, self.shape.start_of(f, term)), factor);
            }
        }
        Some(Evolution { start, step: sign_extend(step as u64, ty.bits()) })
    }
}
