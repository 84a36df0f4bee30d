//! Polynomials in 64-bit wrapping arithmetic, over the iteration numbers of a nest and its invariants.
//!
//! Each is *affine* in the iteration numbers: `start + stride0 * i0 + stride1 * i1 + ...`. Unlike the step of an add
//! recurrence, a stride is a polynomial itself, such as `4 * rows * columns`.

use smallvec::{SmallVec, smallvec};

use super::MAX_LOOPS;

const MAX_DEGREE: usize = 4;
/// Of a product.
const MAX_TERMS: usize = 16;

/// An unknown. Iteration numbers come before parameters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Variable(u8);

impl Variable {
    const FIRST_PARAMETER: u8 = 2 * MAX_LOOPS as u8;
    /// Fills up a monomial.
    const NONE: Variable = Variable(u8::MAX);

    /// The number of an iteration of the loop at `level`, counted from zero.
    pub fn iteration(level: usize) -> Variable {
        Variable(level as u8)
    }

    /// The number of another iteration of the same loop.
    pub(super) fn other_iteration(level: usize) -> Variable {
        Variable((MAX_LOOPS + level) as u8)
    }

    /// An invariant, by its number. `None` if there are too many.
    pub fn parameter(number: usize) -> Option<Variable> {
        let variable = Variable(u8::try_from(number).ok()?.checked_add(Variable::FIRST_PARAMETER)?);
        (variable != Variable::NONE).then_some(variable)
    }

    /// The loop whose iterations it numbers.
    pub fn level(self) -> Option<usize> {
        (self.0 < Variable::FIRST_PARAMETER).then_some(usize::from(self.0) % MAX_LOOPS)
    }

    pub fn parameter_number(self) -> Option<usize> {
        self.0.checked_sub(Variable::FIRST_PARAMETER).map(usize::from)
    }
}

/// A product of variables, in rising order. Only the first may be an iteration number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Monomial([Variable; MAX_DEGREE]);

impl Monomial {
    const ONE: Monomial = Monomial([Variable::NONE; MAX_DEGREE]);

    fn of(variable: Variable) -> Monomial {
        let mut monomial = Monomial::ONE;
        monomial.0[0] = variable;
        monomial
    }

    pub fn variables(self) -> impl Iterator<Item = Variable> {
        self.0.into_iter().take_while(|&variable| variable != Variable::NONE)
    }

    fn degree(self) -> usize {
        self.variables().count()
    }

    fn iteration(self) -> Option<Variable> {
        self.0[0].level().map(|_| self.0[0])
    }

    fn times(mut self, other: Monomial) -> Option<Monomial> {
        let degree = self.degree();
        if degree + other.degree() > MAX_DEGREE || self.iteration().is_some() && other.iteration().is_some() {
            return None;
        }
        self.0[degree..].copy_from_slice(&other.0[..MAX_DEGREE - degree]);
        self.0.sort_unstable();
        Some(self)
    }

    fn divided_by(mut self, divisor: Monomial) -> Option<Monomial> {
        for variable in divisor.variables() {
            *self.0.iter_mut().find(|own| **own == variable)? = Variable::NONE;
        }
        self.0.sort_unstable();
        Some(self)
    }
}

#[derive(Clone, PartialEq, Eq, Default, Debug)]
pub struct Polynomial {
    /// By rising monomial, and none with a factor of zero.
    terms: SmallVec<[(Monomial, i64); 4]>,
}

impl From<i64> for Polynomial {
    fn from(constant: i64) -> Polynomial {
        Polynomial::default().offset(constant)
    }
}

impl From<Variable> for Polynomial {
    fn from(variable: Variable) -> Polynomial {
        Polynomial { terms: smallvec![(Monomial::of(variable), 1)] }
    }
}

impl FromIterator<(Monomial, i64)> for Polynomial {
    fn from_iter<I: IntoIterator<Item = (Monomial, i64)>>(terms: I) -> Polynomial {
        let mut sum = Polynomial::default();
        for (monomial, factor) in terms {
            sum.add_term(monomial, factor);
        }
        sum
    }
}

impl Polynomial {
    /// The constant term comes last.
    pub fn terms(&self) -> impl Iterator<Item = (Monomial, i64)> {
        self.terms.iter().copied()
    }

    fn add_term(&mut self, monomial: Monomial, factor: i64) {
        match self.terms.binary_search_by_key(&monomial, |term| term.0) {
            Ok(index) => self.terms[index].1 = self.terms[index].1.wrapping_add(factor),
            Err(index) => self.terms.insert(index, (monomial, factor)),
        }
        self.terms.retain(|term| term.1 != 0);
    }

    /// `self + other * by`.
    #[must_use]
    pub fn plus(mut self, other: &Polynomial, by: i64) -> Polynomial {
        for (monomial, factor) in other.terms() {
            self.add_term(monomial, factor.wrapping_mul(by));
        }
        self
    }

    #[must_use]
    pub fn offset(mut self, by: i64) -> Polynomial {
        self.add_term(Monomial::ONE, by);
        self
    }

    #[must_use]
    pub fn scaled(&self, by: i64) -> Polynomial {
        Polynomial::default().plus(self, by)
    }

    /// `None` if the product is not affine, or is too large.
    pub fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        if self.terms.len() * other.terms.len() > MAX_TERMS {
            return None;
        }
        let pairs = self.terms().flat_map(|left| other.terms().map(move |right| (left, right)));
        pairs.map(|(left, right)| Some((left.0.times(right.0)?, left.1.wrapping_mul(right.1)))).collect()
    }

    pub fn divided_exactly(&self, divisor: i64) -> Option<Polynomial> {
        self.terms().map(|(monomial, factor)| Some((monomial, exact_quotient(factor, divisor)?))).collect()
    }

    /// A `q` for which `self - q * divisor` is small. The divisor's leading factor must be positive.
    pub(super) fn quotient(&self, divisor: &Polynomial) -> Polynomial {
        let (lead, by) = divisor.leading_term();
        let divide = |(monomial, factor): (Monomial, i64)| {
            let nearest = || factor.saturating_add(by / 2).div_euclid(by);
            let factor = if monomial == Monomial::ONE { nearest() } else { exact_quotient(factor, by)? };
            Some((monomial.divided_by(lead)?, factor))
        };
        self.terms().filter_map(divide).collect()
    }

    fn leading_term(&self) -> (Monomial, i64) {
        self.terms().max_by_key(|(monomial, _)| monomial.degree()).unwrap_or((Monomial::ONE, 0))
    }

    /// The sign that it has if its parameters are large and positive, as lengths are.
    pub fn likely_sign(&self) -> i64 {
        self.leading_term().1.signum()
    }

    /// Orders polynomials by their likely magnitude.
    pub(super) fn rank(&self) -> (usize, u64) {
        let (monomial, factor) = self.leading_term();
        (monomial.degree(), factor.unsigned_abs())
    }

    pub fn constant_term(&self) -> i64 {
        self.terms.last().filter(|term| term.0 == Monomial::ONE).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms().all(|term| term.0 == Monomial::ONE).then(|| self.constant_term())
    }

    /// The numbers of its parameters, with repetitions.
    pub fn parameters(&self) -> impl Iterator<Item = usize> {
        self.terms().flat_map(|term| term.0.variables()).filter_map(Variable::parameter_number)
    }

    /// Its value when all iteration numbers are zero.
    pub fn start(&self) -> Polynomial {
        self.terms().filter(|term| term.0.iteration().is_none()).collect()
    }

    /// What it grows by with an iteration number.
    pub fn stride(&self, iteration: Variable) -> Polynomial {
        let divisor = Monomial::of(iteration);
        self.terms().filter_map(|(monomial, factor)| Some((monomial.divided_by(divisor)?, factor))).collect()
    }

    /// The iteration numbers in it, each with its stride.
    pub fn strides(&self) -> SmallVec<[(Variable, Polynomial); 2]> {
        let mut iterations: SmallVec<[Variable; 4]> = self.terms().filter_map(|term| term.0.iteration()).collect();
        iterations.dedup();
        iterations.into_iter().map(|iteration| (iteration, self.stride(iteration))).collect()
    }

    /// Its value when one iteration number is zero.
    pub(super) fn without(&self, iteration: Variable) -> Polynomial {
        self.terms().filter(|term| term.0.iteration() != Some(iteration)).collect()
    }

    /// The same in the variables [`Variable::other_iteration`].
    pub(super) fn in_other_iterations(&self) -> Polynomial {
        let rename = |(mut monomial, factor): (Monomial, i64)| {
            if let Some(level) = monomial.0[0].level() {
                monomial.0[0] = Variable::other_iteration(level);
            }
            (monomial, factor)
        };
        self.terms().map(rename).collect()
    }
}

fn exact_quotient(dividend: i64, divisor: i64) -> Option<i64> {
    (dividend.checked_rem(divisor)? == 0).then(|| dividend / divisor)
}
