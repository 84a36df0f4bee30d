//! Which variables must move from the stack to the frame.
//!
//! To move one needlessly is not always harmless: the ramp's result, and the exception on its way out, are read after
//! the frame has been freed.

use std::ops::ControlFlow;

use graver_ir::{Block, EntitySet, Function, Op, Value};
use rustc_hash::FxHashSet;

use super::nodes_with;
use super::parts::Part;
use crate::analysis::pointer::{PointerUse, PointerWalker, UseKind, UseLimits};

/// How many nodes and edges the search from the start of a lifetime for a suspension may pass.
const MAX_STEPS: usize = 2000;

/// `f` is the whole coroutine, `later` are its resume and destroy functions, and `saved` the values that they reload.
pub(super) fn in_frame(f: &Function, later: &[Part], saved: &EntitySet<Value>) -> Vec<Value> {
    let after_end = blocks_after_end(f);
    let mut walker = PointerWalker::default();
    let mut uses = Vec::new();
    let mut variables = nodes_with(f, Op::Alloca);
    variables.retain(|&variable| {
        uses.clear();
        _ = walker.for_each_use(f, variable, UseLimits::WITHOUT_MERGES, |used| {
            uses.push(used);
            ControlFlow::Continue(())
        });
        must_move(f, variable, &uses, later, saved, &after_end)
    });
    variables
}

/// The variables whose lifetimes may have begun before a later part is entered.
pub(super) fn alive_at_suspensions(f: &Function) -> Vec<Value> {
    let mut variables = nodes_with(f, Op::Alloca);
    variables.retain(|&variable| may_be_alive_at_suspension(f, variable));
    variables
}

fn must_move(
    f: &Function,
    variable: Value,
    uses: &[PointerUse],
    later: &[Part],
    saved: &EntitySet<Value>,
    after_end: &EntitySet<Block>,
) -> bool {
    if uses.iter().any(|used| f.op(used.user) == Op::CoroLocal) {
        return false;
    }
    if uses.iter().any(|used| used.kind == UseKind::Offset && saved.contains(used.user)) {
        return true;
    }
    let escapes = uses.iter().any(|used| matches!(used.kind, UseKind::Escape | UseKind::UnfollowedMerge));
    if !escapes {
        return later.iter().any(|part| is_read_before_written(part, variable, uses));
    }
    // Before `!coro.outside.frame`, only this told the ramp's result from other variables.
    let accesses = || uses.iter().filter(|used| used.kind != UseKind::Lifetime).map(|used| used.user);
    let is_result = accesses().any(|user| after_end.contains(f.block(user)))
        && !accesses().any(|user| later.iter().any(|part| part.holds(user)));
    !is_result && may_be_alive_at_suspension(f, variable)
}

/// The blocks in which only the ramp goes on, once the coroutine has been suspended or has ended.
fn blocks_after_end(f: &Function) -> EntitySet<Block> {
    let ends = nodes_with(f, Op::CoroEnd).into_iter().filter(|&end| f.is_zero(f.operand(end, 0)));
    let mut pending: Vec<Block> = ends.map(|end| f.block(end)).collect();
    let mut blocks = EntitySet::new();
    while let Some(block) = pending.pop() {
        if blocks.insert(block) {
            pending.extend(f.succs(block).iter().map(|succ| succ.block));
        }
    }
    blocks
}

/// Whether some path leads from the part's entry to a read, and past nothing that gives the variable new contents.
fn is_read_before_written(part: &Part, variable: Value, uses: &[PointerUse]) -> bool {
    let f = &part.f;
    let overwrites = |node: Value| match f.op(node) {
        Op::LifetimeStart => f.operand(node, 0) == variable,
        Op::Store if f.operand(node, 0) == variable => {
            u64::from(f.accessed_type(node).store_size()) >= f.stack_shape(variable).size
        }
        _ => false,
    };
    let may_read = |used: &&PointerUse| !matches!(used.kind, UseKind::Write | UseKind::Offset | UseKind::Lifetime);
    let mut pending: Vec<Value> = uses.iter().filter(may_read).map(|used| used.user).collect();
    pending.retain(|&read| part.holds(read));
    let mut entered = FxHashSet::default();
    while let Some(last) = pending.pop() {
        if std::iter::successors(Some(last), |&node| f.prev(node)).any(overwrites) {
            continue;
        }
        for pred in f.preds(f.block(last)) {
            if pred.block == Function::ENTRY {
                return true;
            }
            if part.is_reachable(pred.block) && entered.insert(pred.block) {
                pending.push(f.terminator(pred.block));
            }
        }
    }
    false
}

/// False only if every path from the start of the variable's lifetime to a suspension leads past its end.
fn may_be_alive_at_suspension(f: &Function, variable: Value) -> bool {
    let mut pending: Vec<Value> = f.users(variable).filter(|&user| f.op(user) == Op::LifetimeStart).collect();
    if pending.is_empty() {
        return true;
    }
    let mut entered = FxHashSet::default();
    let mut steps = 0;
    while let Some(node) = pending.pop() {
        steps += 1;
        if f.op(node) == Op::CoroSuspend || steps > MAX_STEPS {
            return true;
        }
        if f.op(node) == Op::LifetimeEnd && f.operand(node, 0) == variable {
            continue;
        }
        if let Some(next) = f.next(node) {
            pending.push(next);
            continue;
        }
        for succ in f.succs(f.block(node)) {
            steps += 1;
            if entered.insert(succ.block) {
                pending.extend(f.first_node(succ.block));
            }
        }
    }
    false
}
