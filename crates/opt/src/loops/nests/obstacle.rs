//! Why loops are left as they are.

use crate::analysis::dependence::Unmet;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Obstacle {
    TooLarge,
    Call,
    Effect,
    Branches,
    Uncounted,
    NotRectangular,
    EarlyExit,
    UnknownAddress,
    Dependence,
    Recurrence,
    Imperfect,
    NoVectorForm,
    Unchecked,
    DifferentCounts,
    NeedsResult,
    Unprofitable,
}

impl Obstacle {
    pub fn reason(self) -> &'static str {
        match self {
            Obstacle::TooLarge => "it is too large or too deep",
            Obstacle::Call => "it holds a call",
            Obstacle::Effect => "it holds a hint, or an effect other than a plain load or store",
            Obstacle::Branches => "its branches are too involved",
            Obstacle::Uncounted => "a trip count is unknown",
            Obstacle::NotRectangular => "an inner trip count changes from one iteration to the next",
            Obstacle::EarlyExit => "it may be left early",
            Obstacle::UnknownAddress => "an address that matters is not affine in the indices",
            Obstacle::Dependence => "a dependence through memory forbids the new order",
            Obstacle::Recurrence => "an iteration of the outer loop needs a result of the one before",
            Obstacle::Imperfect => "there is work between its loops",
            Obstacle::NoVectorForm => "an operation or an access has no good vector form",
            Obstacle::Unchecked => "the checks at run time would be too many, or would fail",
            Obstacle::DifferentCounts => "their trip counts may differ",
            Obstacle::NeedsResult => "the second needs a result of the first",
            Obstacle::Unprofitable => "it would not be faster",
        }
    }
}

impl From<Unmet> for Obstacle {
    fn from(_: Unmet) -> Obstacle {
        Obstacle::Unchecked
    }
}
