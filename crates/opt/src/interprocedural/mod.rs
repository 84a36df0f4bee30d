//! What looks at more than one function.

mod call_graph;
mod effects;
mod inline;
mod liveness;
mod program;
mod summary;

pub use program::Program;
pub(crate) use summary::{Summary, Traits};

use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[
    PassInfo::module("dead-symbols", "Remove the functions and variables that nothing refers to", liveness::run),
    PassInfo::new::<inline::Inline>(
        "inline",
        "Replace calls by the bodies of small functions, or of those called once",
    ),
    PassInfo::new::<effects::AnnotateCalls>("annotate-calls", "Tell each call what its callee was found not to do"),
];
