//! Profile-guided optimization: counting how a program runs, and bringing the counts back.
//!
//! Both happen to bodies as they were read, so a profile doesn't depend on the level or on any pass. [`Instrumenter`]
//! counts the edges outside a spanning tree, and [`annotate`] finds the others by conservation of flow. What it leaves
//! in the graph is what LLVM's `!prof` metadata leaves: an entry count, branch weights and the targets of calls.
//!
//! Counts only steer heuristics. No pass takes them for facts, so no profile can make code wrong.

mod annotate;
mod file;
mod flow_graph;
mod instrument;
mod promotion;

use graver_ir::{FnAttrs, Function, Module, SymbolId};

pub use self::annotate::{Match, annotate};
pub use self::file::{Profile, ProfileError, section};
pub use self::instrument::{Instrumenter, Runtime};
use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[PassInfo::module(
    "promote-calls",
    "Test an indirect call for the targets that its profile names, and call those directly",
    promotion::run,
)];

/// A counter in a coroutine could stand between a symmetric transfer and its return. An operation's body is only a
/// template.
fn is_profiled(module: &Module, symbol: SymbolId, f: &Function) -> bool {
    let is_operation = module.symbols[symbol].as_function().is_some_and(|function| function.operation.is_some());
    !is_operation && !f.attrs.intersects(FnAttrs::NO_PROFILE | FnAttrs::NAKED | FnAttrs::COROUTINE)
}
