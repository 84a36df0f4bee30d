//! Dependence analysis: in which iterations of a rectangular nest can two accesses touch a common byte?
//!
//! Addresses are [`Polynomial`]s, so flat arrays and arrays of arrays look alike. The test reads the difference of two
//! addresses as a number in a mixed radix, greatest stride first (delinearization): if all that the lesser strides add
//! stays below the greatest, the multiple of the greatest must be zero. That gives a distance in one loop, and leaves a
//! smaller problem. The condition is a [`Requirement`], which is decided now or is checked at run time.
//!
//! Nothing here relies on no-wrap flags, or on a subscript staying within its declared bounds.

mod polynomial;
mod requirement;
#[cfg(test)]
mod tests;

pub use self::polynomial::{Polynomial, Variable};
pub use self::requirement::{HUGE, LastIterations, MAX_ITERATION, MAX_STRIDE, Requirement, Requirements, Side, Unmet};

/// How many loops a nest may have, its outermost included. A *level* is the number of one.
pub const MAX_LOOPS: usize = 4;

/// For each level, the iteration of the second access less that of the first, if it is known.
pub type Distances = [Option<i64>; MAX_LOOPS];

/// The bytes that an access touches in each iteration.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Footprint {
    pub address: Polynomial,
    pub size: i64,
}

/// What is true of two accesses if some requirements hold.
#[derive(Clone, Debug)]
pub struct Finding {
    pub requirements: Requirements,
    /// Whenever they touch a common byte. `None` if they never do.
    pub distances: Option<Distances>,
}

/// The second address less the first, with iteration numbers of its own for each.
fn difference(first: &Footprint, second: &Footprint) -> Polynomial {
    second.address.in_other_iterations().plus(&first.address, -1)
}

/// What it takes for the whole ranges of two accesses to be apart.
pub fn separation(first: &Footprint, second: &Footprint, lasts: LastIterations) -> Result<Requirements, Unmet> {
    let mut requirements = Requirements::new(lasts);
    requirements.require(&difference(first, second), Side::Outside, 1 - second.size, first.size - 1)?;
    Ok(requirements)
}

/// At least one finding. Each requires more than the one before it, and tells at least as much.
pub fn analyze(first: &Footprint, second: &Footprint, lasts: LastIterations) -> Vec<Finding> {
    let mut rest = difference(first, second);
    let mut finding = Finding { requirements: Requirements::new(lasts), distances: Some([None; MAX_LOOPS]) };
    let mut findings = Vec::new();
    let mut pinned = Vec::new();
    loop {
        if rest.as_constant().is_some_and(|offset| offset <= -second.size || offset >= first.size) {
            finding.distances = None;
        }
        findings.push(finding.clone());
        let Some(distances) = finding.distances else { return findings };
        let Some(digit) = Digit::leading(&rest) else { return findings };
        if digit.require_no_carry([first.size, second.size], &mut finding.requirements).is_err() {
            return findings;
        }
        finding.distances = digit.solve(distances, &mut pinned);
        rest = digit.rest;
    }
}

/// A difference of addresses as `radix * (offset + the iteration numbers, each with its sign) + rest`.
struct Digit {
    radix: Polynomial,
    offset: Polynomial,
    iterations: Vec<(Variable, i64)>,
    rest: Polynomial,
}

impl Digit {
    /// The one whose radix is the greatest stride.
    fn leading(difference: &Polynomial) -> Option<Digit> {
        let strides = difference.strides();
        let (_, greatest) = strides.iter().max_by_key(|(_, stride)| stride.rank())?;
        let radix = greatest.scaled(greatest.likely_sign());
        if radix.likely_sign() != 1 {
            return None;
        }
        let offset = difference.start().quotient(&radix);
        let mut rest = difference.clone().plus(&offset.times(&radix)?, -1);
        let mut iterations = Vec::new();
        for (iteration, stride) in &strides {
            if stride.scaled(stride.likely_sign()) == radix {
                iterations.push((*iteration, stride.likely_sign()));
                rest = rest.without(*iteration);
            }
        }
        Some(Digit { radix, offset, iterations, rest })
    }

    /// After this, accesses of these sizes can overlap only if the digit is zero.
    fn require_no_carry(&self, sizes: [i64; 2], requirements: &mut Requirements) -> Result<(), Unmet> {
        // These two keep the product from wrapping.
        requirements.require(&self.radix, Side::Within, 1, MAX_STRIDE)?;
        requirements.require(&self.offset, Side::Within, -MAX_ITERATION, MAX_ITERATION)?;
        requirements.require(&self.radix.clone().plus(&self.rest, 1), Side::Within, sizes[0], HUGE)?;
        requirements.require(&self.radix.clone().plus(&self.rest, -1), Side::Within, sizes[1], HUGE)
    }

    /// Adds what follows if the digit is zero. `None` if it can't be. `pinned` has the iteration numbers that can take
    /// only one value.
    fn solve(&self, mut distances: Distances, pinned: &mut Vec<(Variable, i64)>) -> Option<Distances> {
        let Some(offset) = self.offset.as_constant() else { return Some(distances) };
        if self.iterations.iter().all(|&(_, sign)| sign == offset.signum()) {
            return None;
        }
        if let [(iteration, sign)] = self.iterations[..] {
            pinned.push((iteration, -offset * sign));
        }
        let value_of = |iteration| pinned.iter().find(|pin| pin.0 == iteration).map(|pin| pin.1);
        for (level, distance) in distances.iter_mut().enumerate() {
            if let Some(first) = value_of(Variable::iteration(level))
                && let Some(second) = value_of(Variable::other_iteration(level))
            {
                *distance = Some(second - first);
            }
        }
        if let [(first, first_sign), (second, sign)] = self.iterations[..]
            && let Some(level) = first.level()
            && second == Variable::other_iteration(level)
            && first_sign == -sign
        {
            distances[level] = Some(-offset * sign);
        }
        Some(distances)
    }
}
