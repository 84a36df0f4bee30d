//! Conditions on a polynomial that hold in all iterations of a nest, and that a few instructions before it can check.
//!
//! An affine function is least and greatest at corners of the iteration space. The limits on strides and on trip counts
//! keep the distance between those two values exact, although the values themselves may wrap.

use super::{MAX_LOOPS, Polynomial};

/// The greatest number of an iteration, and the greatest stride.
pub const MAX_ITERATION: i64 = (1 << 28) - 1;
pub const MAX_STRIDE: i64 = (1 << 31) - 1;
/// Stands for a bound that is infinite.
pub const HUGE: i64 = 1 << 61;

/// For each loop, the number of its last iteration, if that is a constant.
pub type LastIterations = [Option<i64>; MAX_LOOPS];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Side {
    Within,
    Outside,
}

/// `form` is always within, or always outside, the range from `least` to `greatest`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Requirement {
    /// Without a constant term.
    pub form: Polynomial,
    pub side: Side,
    pub least: i64,
    pub greatest: i64,
}

/// A requirement that is known to fail, or that can't be checked.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Unmet;

/// What is left to be checked at run time. It includes that each stride has its likely sign, and is not too great.
#[derive(Clone, Default, Debug)]
pub struct Requirements {
    list: Vec<Requirement>,
    lasts: LastIterations,
}

impl Requirements {
    pub fn new(lasts: LastIterations) -> Requirements {
        Requirements { list: Vec::new(), lasts }
    }

    pub fn list(&self) -> &[Requirement] {
        &self.list
    }

    /// The bounds are at most [`HUGE`] in magnitude. After an error, some parts of the requirement may have been added.
    pub fn require(&mut self, form: &Polynomial, side: Side, least: i64, greatest: i64) -> Result<(), Unmet> {
        let constant = form.constant_term();
        if constant.unsigned_abs() > HUGE.unsigned_abs() {
            return Err(Unmet);
        }
        for (_, stride) in form.strides() {
            self.require(&stride.scaled(stride.likely_sign()), Side::Within, 0, MAX_STRIDE)?;
        }
        let form = form.clone().offset(-constant);
        let requirement = Requirement { form, side, least: least - constant, greatest: greatest - constant };
        match requirement.outcome(&self.lasts) {
            Some(true) => Ok(()),
            Some(false) => Err(Unmet),
            None => self.add(requirement),
        }
    }

    pub fn extend(&mut self, other: &Requirements) -> Result<(), Unmet> {
        other.list.iter().try_for_each(|requirement| self.add(requirement.clone()))
    }

    /// Requirements on one form become one.
    fn add(&mut self, new: Requirement) -> Result<(), Unmet> {
        /// Ranges to keep out of are joined only if little lies between them.
        const MAX_GAP: u64 = 256;
        let can_join = |old: &&mut Requirement| {
            old.form == new.form
                && old.side == new.side
                && (new.side == Side::Within || old.least.abs_diff(new.least) <= MAX_GAP)
        };
        match self.list.iter_mut().find(can_join) {
            Some(old) if new.side == Side::Within => {
                old.least = old.least.max(new.least);
                old.greatest = old.greatest.min(new.greatest);
                if old.least > old.greatest {
                    return Err(Unmet);
                }
            }
            Some(old) => {
                old.least = old.least.min(new.least);
                old.greatest = old.greatest.max(new.greatest);
            }
            None => self.list.push(new),
        }
        Ok(())
    }
}

impl Requirement {
    /// Whether it holds, if that is known now. A loop that runs only once counts as not worth a check.
    fn outcome(&self, lasts: &LastIterations) -> Option<bool> {
        if self.form.parameters().next().is_some() {
            let starts_at_zero = self.form.start().as_constant().is_some();
            return (starts_at_zero && !self.admits(0, 0)).then_some(false);
        }
        let holds_up_to = |unknown_last: i64| {
            let mut lowest = 0;
            let mut highest = 0;
            for (iteration, stride) in self.form.strides() {
                let last = iteration.level().and_then(|level| lasts[level]).unwrap_or(unknown_last);
                let span = stride.constant_term() * last;
                lowest += span.min(0);
                highest += span.max(0);
            }
            self.admits(lowest, highest)
        };
        if holds_up_to(MAX_ITERATION) { Some(true) } else { (!holds_up_to(1)).then_some(false) }
    }

    /// Whether it holds of all numbers from `lowest` to `highest`.
    pub(super) fn admits(&self, lowest: i64, highest: i64) -> bool {
        match self.side {
            Side::Within => self.least <= lowest && highest <= self.greatest,
            Side::Outside => highest < self.least || self.greatest < lowest,
        }
    }
}
