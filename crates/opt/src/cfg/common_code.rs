//! Hoists the code that both arms of a branch start with, and sinks the code that both end with into their join.

use graver_ir::{Block, Edge, Function, Op, Props, Value};

use super::simplify::BlockWorklist;
use crate::Context;
use crate::edit::gather_edges;

/// Arms of at most this many nodes are searched for an address that both compute.
const MAX_SHORT_ARM: usize = 8;
const MAX_PHIS: usize = 16;

/// Whether two instructions do the same to their operands, hints aside.
fn is_same_operation(f: &Function, a: Value, b: Value) -> bool {
    let first = f.data(a);
    let second = f.data(b);
    if first.op != second.op || first.ty != second.ty || f.result_count(a) > 1 {
        return false;
    }
    match first.op {
        Op::Load | Op::Store => f.mem(a).is_simple() && f.mem(b).is_simple(),
        Op::LifetimeStart | Op::LifetimeEnd => true,
        op => op.is_pure() && first.payload == second.payload,
    }
}

/// Returns whether it moved anything.
pub(super) fn hoist(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, head: Block) -> bool {
    let branch = f.terminator(head);
    let &[first, second] = f.succs(head) else { return false };
    let arms = [first.block, second.block];
    if f.op(branch) != Op::Branch || arms.iter().any(|&arm| f.preds(arm).len() != 1) {
        return false;
    }
    let before = cx.rewrites.count();
    while let [Some(a), Some(b)] = arms.map(|arm| f.first_node(arm))
        && is_same_operation(f, a, b)
        && f.operands(a) == f.operands(b)
        && cx.rewrites.allow()
    {
        f.move_before(branch, a);
        f.merge_into(a, b);
        work.push_succs(f, head);
    }
    if arms.iter().all(|&arm| last_store(f, arm).is_some()) {
        while let Some((a, b)) = common_address_part(f, arms)
            && cx.rewrites.allow()
        {
            f.move_before(branch, a);
            f.merge_into(a, b);
            work.push_succs(f, head);
        }
    }
    cx.rewrites.count() > before
}

/// The store that a short arm ends with.
fn last_store(f: &Function, arm: Block) -> Option<Value> {
    let store = f.prev(f.terminator(arm)).filter(|&node| f.op(node) == Op::Store)?;
    (f.op(f.terminator(arm)) == Op::Jump && f.nodes(arm).nth(MAX_SHORT_ARM).is_none()).then_some(store)
}

/// A step towards an address that both arms take, so that their stores can be seen to be to one place.
fn common_address_part(f: &Function, arms: [Block; 2]) -> Option<(Value, Value)> {
    let mut parts = f.nodes(arms[0]).filter(|&a| matches!(f.op(a), Op::PtrAdd | Op::SExt | Op::ZExt));
    parts.find_map(|a| {
        Some((a, f.nodes(arms[1]).find(|&b| is_same_operation(f, a, b) && f.operands(a) == f.operands(b))?))
    })
}

/// Gives the two arms of `head` a join of their own, if others enter theirs and they do nothing but store to one place.
fn separate_diamond(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, head: Block) {
    let &[first, second] = f.succs(head) else { return };
    let arms = [first.block, second.block];
    let Some(a) = last_store(f, arms[0]) else { return };
    let Some(b) = last_store(f, arms[1]) else { return };
    let join = f.succs(arms[0])[0].block;
    let is_bare =
        |arm: Block| f.preds(arm).len() == 1 && f.succs(arm)[0].block == join && f.nodes(arm).nth(3).is_none();
    let is_possible = f.op(f.terminator(head)) == Op::Branch
        && f.preds(join).len() > 2
        && arms.into_iter().all(is_bare)
        && !f.has_phis(join);
    if is_possible && is_same_operation(f, a, b) && sinkable_difference(f, a, b, join).is_some() && cx.rewrites.allow()
    {
        gather_edges(f, join, &arms.map(|arm| Edge::new(arm, 0)));
        work.push_succs(f, arms[0]);
    }
}

/// Sinks the stores to one address that end `arm` and its sibling, and the operations that feed one phi from both.
/// At most one operand may differ, so no step makes the code longer. Returns whether it moved anything.
pub(super) fn sink(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, arm: Block) -> bool {
    if let Some(head) = f.single_pred(arm) {
        separate_diamond(f, cx, work, head);
    }
    let Some((arms, join)) = diamond_of(f, arm) else { return false };
    let before = cx.rewrites.count();
    while let [Some(a), Some(b)] = arms.map(|arm| f.prev(f.terminator(arm)))
        && is_same_operation(f, a, b)
        && let Some(differing) = sinkable_difference(f, a, b, join)
        && cx.rewrites.allow()
    {
        sink_pair(f, [a, b], differing, join);
        arms.iter().for_each(|&arm| work.push(arm));
    }
    cx.rewrites.count() > before
}

/// Sinks the arithmetic that `arm` and its sibling both do for one phi, wherever in them it stands. What is left of the
/// arms may then be short enough for selects. Returns whether it moved anything.
pub(super) fn sink_through_phis(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, arm: Block) -> bool {
    let Some((arms, join)) = diamond_of(f, arm) else { return false };
    let sinkable = |f: &Function, phi: Value| {
        let [a, b] = f.args(phi);
        let is_in_arms = [a, b].map(|node| f.defining_block(node)) == arms.map(Some);
        if !f.op(a).has(Props::BINARY) || !is_in_arms || !is_same_operation(f, a, b) || !f.is_speculatable(a) {
            return None;
        }
        Some(([a, b], sinkable_difference(f, a, b, join)?))
    };
    let before = cx.rewrites.count();
    while let Some((pair, differing)) = { f.phis(join).take(MAX_PHIS).find_map(|phi| sinkable(f, phi)) }
        && cx.rewrites.allow()
    {
        sink_pair(f, pair, differing, join);
        arms.iter().for_each(|&arm| work.push(arm));
    }
    cx.rewrites.count() > before
}

/// The two arms, in the order of the join's edges, and the join, if `arm` has a sibling that alone shares its join.
fn diamond_of(f: &Function, arm: Block) -> Option<([Block; 2], Block)> {
    let join = f.succs(arm)[0].block;
    let &[first, second] = f.preds(join) else { return None };
    let arms = [first.block, second.block];
    let is_arm = |other| f.op(f.terminator(other)) == Op::Jump && f.single_pred(other) == f.single_pred(arm);
    arms.into_iter().all(is_arm).then_some((arms, join))
}

/// The loads that end the two arms that alone enter `join`, if they only meet in a phi there.
pub(super) fn final_loads(f: &Function, join: Block) -> Option<[Value; 2]> {
    let arm = f.preds(join)[0].block;
    let (arms, _) = (f.op(f.terminator(arm)) == Op::Jump).then(|| diamond_of(f, arm))??;
    let [a, b] = [f.prev(f.terminator(arms[0]))?, f.prev(f.terminator(arms[1]))?];
    let are_loads = f.op(a) == Op::Load && is_same_operation(f, a, b) && f.ty(f.operand(a, 0)) == f.ty(f.operand(b, 0));
    (are_loads && meet_in_a_phi(f, a, b, join) && !f.is_managed()).then_some([a, b])
}

fn meet_in_a_phi(f: &Function, a: Value, b: Value, join: Block) -> bool {
    f.has_one_use(a)
        && f.has_one_use(b)
        && f.users(a).all(|phi| f.op(phi) == Op::Phi && f.block(phi) == join && f.operands(phi) == [a, b])
}

pub(super) fn sink_pair(f: &mut Function, [a, b]: [Value; 2], differing: Option<usize>, join: Block) {
    if let Some(index) = differing {
        let operands = [f.operand(a, index), f.operand(b, index)];
        let phi = f.add_phi(join, f.ty(operands[0]), &operands);
        f.set_operand(a, index, phi);
    }
    if let Some(phi) = f.first_use(a).map(|slot| f.user(slot)) {
        f.replace(phi, a);
    }
    f.move_before(f.first_ordinary_node(join), a);
    f.merge_into(a, b);
}

/// The operand, if any, in which two instructions differ; `None` if they can't be sunk as one.
fn sinkable_difference(f: &Function, a: Value, b: Value, join: Block) -> Option<Option<usize>> {
    if !meet_in_a_phi(f, a, b, join) && f.result_count(a) > 0 || f.phis(join).nth(MAX_PHIS).is_some() {
        return None;
    }
    let mut differing = (0..f.operands(a).len()).filter(|&index| f.operand(a, index) != f.operand(b, index));
    let Some(index) = differing.next() else { return Some(None) };
    let left = f.operand(a, index);
    let right = f.operand(b, index);
    // An address or a constant operand is worth more where it can be seen.
    let may_differ = match f.op(a) {
        Op::Store => index == 1,
        op if op.has(Props::BINARY) && !op.has(Props::TRAPS) || matches!(op, Op::Trunc | Op::ZExt | Op::SExt) => {
            !f.is_constant(left) && !f.is_constant(right)
        }
        _ => false,
    };
    (may_differ && f.ty(left) == f.ty(right) && differing.next().is_none()).then_some(Some(index))
}
