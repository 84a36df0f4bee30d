//! Why a loop is not vectorized.

use std::fmt;

use graver_ir::Op;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Obstacle {
    Disabled,
    OptimizedForSize,
    StrictFloats,
    NoVectors,
    ControlFlow,
    TooLarge,
    Call,
    /// An operation that has no vector form, or none on this target.
    Operation(Op),
    Type,
    OrderedAccess,
    Uncountable,
    EarlyExit,
    ConditionalInvariantAccess,
    Recurrence,
    FloatOrder,
    Dependence,
    UnknownDependence,
    TooManyChecks,
    FewIterations,
    Unprofitable,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Obstacle::Disabled => "a hint forbids it",
            Obstacle::OptimizedForSize => "the function is optimized for size",
            Obstacle::StrictFloats => "the function is `strictfp`",
            Obstacle::NoVectors => "the target has no vectors",
            Obstacle::ControlFlow => "its control flow is irregular",
            Obstacle::TooLarge => "its body is too large",
            Obstacle::Call => "it contains a call",
            Obstacle::Operation(op) => return write!(out, "`{}` has no vector form here", op.name()),
            Obstacle::Type => "it computes on a type that no vector holds",
            Obstacle::OrderedAccess => "it has a volatile or atomic access",
            Obstacle::Uncountable => "its iterations can't be counted",
            Obstacle::EarlyExit => "it may be left early, and reading ahead of that might fault",
            Obstacle::ConditionalInvariantAccess => "it accesses one place in some iterations only",
            Obstacle::Recurrence => "a value depends on the previous iteration's, and is no reduction",
            Obstacle::FloatOrder => "reordering its floating-point operations needs `reassoc`, as from -ffast-math",
            Obstacle::Dependence => "an iteration depends on a recent one through memory",
            Obstacle::UnknownDependence => "an access with a computed address may overlap another",
            Obstacle::TooManyChecks => "too many of its arrays may overlap",
            Obstacle::FewIterations => "it has too few iterations",
            Obstacle::Unprofitable => "vectors would be no faster",
        })
    }
}
