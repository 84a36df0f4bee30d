//! The passes for managed code. Each returns at once from a function that has none.
//!
//! `lower-guards` runs first and turns checks into plain branches, which the ordinary passes know how to remove. The
//! embedder's operations stay calls until `expand-operations`.

mod barriers;
mod boxes;
mod expand;
mod fold;
mod lower;
mod null_checks;
mod objects;
mod sharing;
mod states;

use graver_ir::{Function, Op, Value};

pub(crate) use self::lower::branch_to_exit;
pub(crate) use self::states::inherit_state;
use crate::PassInfo;
use crate::edit::stop_unwinding;

pub(crate) const PASSES: &[PassInfo] = &[
    PassInfo::new::<lower::LowerGuards>("lower-guards", "Turn guards into branches, and mark what operations may do"),
    PassInfo::module("collect-operations", "Set the bodies of operations aside for expansion", expand::collect),
    PassInfo::new::<fold::FoldOperations>("fold-operations", "Remove operations that cancel, repeat or aren't needed"),
    PassInfo::new::<objects::ScalarizeObjects>(
        "scalarize-objects",
        "Replace objects that don't escape by their fields",
    ),
    PassInfo::new::<barriers::MergeBarriers>("merge-barriers", "Leave as few publication barriers as will do"),
    PassInfo::new::<expand::ExpandOperations>("expand-operations", "Replace operations by the embedder's code"),
    PassInfo::new::<null_checks::ImplicitNullChecks>("implicit-null-checks", "Let an access stand in for a null check"),
];

/// Removes a call whose results are unused, even one that could unwind to a handler.
fn remove_call(f: &mut Function, call: Value) {
    let block = f.block(call);
    let loc = f.loc(call);
    let is_invoke = f.op(call) == Op::Invoke;
    f.remove(call);
    if is_invoke {
        stop_unwinding(f, block, loc);
    }
}

/// Whether two calls of one operation say the same of their arguments and results, so that one can stand for the other.
fn promise_the_same(f: &Function, first: Value, second: Value) -> bool {
    f.flags(first) == f.flags(second)
        && f.call_site(first).result_attrs == f.call_site(second).result_attrs
        && f.listed_arg_attrs(first) == f.listed_arg_attrs(second)
}

/// The first node that runs once a call has returned.
fn after_return(f: &Function, call: Value) -> Value {
    f.next(call).unwrap_or_else(|| f.first_ordinary_node(f.succs(f.block(call))[0].block))
}
