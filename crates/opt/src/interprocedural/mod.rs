//! What looks at more than one function.

mod arguments;
mod call_graph;
mod effects;
mod inline;
mod liveness;
mod merge;
mod program;
mod summary;
mod variables;

pub(crate) use inline::{CallWorklist, Splicer};
pub(crate) use liveness::for_each_static_reference;
pub use program::Program;
pub(crate) use summary::{Summary, Traits};

use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[
    PassInfo::module("dead-symbols", "Remove the functions and variables that nothing refers to", liveness::run),
    PassInfo::module("merge-functions", "Keep one of a linked module's identical functions", merge::run),
    PassInfo::module("constant-arguments", "Replace a parameter by the constant that all calls pass", arguments::run),
    PassInfo::module(
        "global-opt",
        "Make constants of variables that are never written; drop unread ones",
        variables::run,
    ),
    PassInfo::new::<inline::Inline>(
        "inline",
        "Replace calls by the bodies of small functions, or of those called once",
    ),
    PassInfo::new::<effects::AnnotateCalls>("infer-attributes", "Tell each call what its callee was found not to do"),
];
