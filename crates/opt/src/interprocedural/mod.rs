//! What looks at more than one function.

mod call_graph;
mod liveness;
mod program;

pub use program::Program;

use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] =
    &[PassInfo::module("dead-symbols", "Remove the functions and variables that nothing refers to", liveness::run)];
