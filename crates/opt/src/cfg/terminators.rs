//! Replaces a terminator by a simpler one when some of its edges can't be taken or make no difference.

use graver_ir::{Block, Edge, FnAttrs, Function, IntPred, NodeData, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::simplify::BlockWorklist;
use crate::edit::{cut_block_at, extend_phis, remove_case, stop_unwinding, switch_exit};
use crate::{Context, Pass};

/// A switch with at most this many cases is a few comparisons, so its last case may as well be its default.
const FEW_CASES: usize = 3;

/// Folds the branches that the last run of the combiner made constant. Programs count on the calls in the dead arms to
/// go: their callees may not exist, or may be marked as errors.
#[derive(Default)]
pub(super) struct ConstantBranches;

impl Pass for ConstantBranches {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        for block in f.all_blocks() {
            let Some(last) = f.last_node(block).filter(|&last| matches!(f.op(last), Op::Branch | Op::Switch)) else {
                continue;
            };
            let tested = f.operand(last, 0);
            if f.op(tested) == Op::Const && cx.rewrites.allow() {
                let exit = match f.op(last) {
                    Op::Branch => usize::from(f.is_zero(tested)),
                    _ => switch_exit(f, last, tested),
                };
                f.keep_only_edge(Edge::new(block, exit));
            }
        }
    }
}

/// Returns whether it changed anything.
#[inline]
pub(super) fn fold(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, block: Block) -> bool {
    let terminator = f.terminator(block);
    match f.op(terminator) {
        Op::Jump if is_never_taken(f, block) && cx.rewrites.allow() => {
            work.push_succs(f, block);
            cut_block_at(f, terminator);
            true
        }
        Op::Branch => branch_exit(f, block).is_some_and(|exit| keep_exit(f, cx, work, Edge::new(block, exit))),
        Op::Switch => fold_switch(f, cx, work, block),
        Op::IndirectBranch => {
            let label = f.as_symbol(f.operand(terminator, 0)).filter(|&(_, offset)| offset == 0);
            let exit = label.and_then(|(label, _)| f.succs(block).iter().position(|s| f.label(s.block) == Some(label)));
            exit.is_some_and(|exit| keep_exit(f, cx, work, Edge::new(block, exit)))
        }
        Op::Invoke => fold_invoke(f, cx, work, block),
        Op::Unreachable => {
            trim_dead_end(f, cx, work, block);
            false
        }
        _ => false,
    }
}

/// Whether entering the block is undefined behaviour.
#[inline]
fn is_dead_end(f: &Function, block: Block) -> bool {
    f.first_node(block).is_some_and(|node| f.op(node) == Op::Unreachable)
}

/// For a block that ends in a jump.
#[inline]
fn is_never_taken(f: &Function, block: Block) -> bool {
    is_dead_end(f, f.succs(block)[0].block) || f.prev(f.terminator(block)).is_some_and(|node| f.op(node) == Op::Trap)
}

fn keep_exit(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, edge: Edge) -> bool {
    if !cx.rewrites.allow() {
        return false;
    }
    let tested = f.operand(f.terminator(edge.block), 0);
    work.push_succs(f, edge.block);
    f.keep_only_edge(edge);
    f.remove_if_dead(tested);
    true
}

#[inline]
fn branch_exit(f: &Function, block: Block) -> Option<usize> {
    let condition = f.operand(f.terminator(block), 0);
    let succs = f.succs(block);
    if let Some(truth) = f.const_bits(condition) {
        return Some(usize::from(truth == 0));
    }
    if succs[0].block == succs[1].block || f.is_undef_or_poison(condition) {
        return Some(1);
    }
    if let [edge] = *f.preds(block)
        && f.op(f.terminator(edge.block)) == Op::Branch
        && f.operand(f.terminator(edge.block), 0) == condition
    {
        return Some(edge.succ_index as usize);
    }
    (0..2).find(|exit| is_dead_end(f, succs[1 - exit].block))
}

fn fold_switch(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, block: Block) -> bool {
    let switch = f.terminator(block);
    let tested = f.operand(switch, 0);
    if matches!(f.op(tested), Op::Const | Op::Undef | Op::Poison) {
        let exit = switch_exit(f, switch, tested);
        return keep_exit(f, cx, work, Edge::new(block, exit));
    }
    if switch_on_choice(f, cx, work, block) {
        return true;
    }
    let default = f.succs(block)[0].block;
    for index in (1..f.succs(block).len()).rev() {
        let target = f.succs(block)[index].block;
        if (target == default || is_dead_end(f, target)) && cx.rewrites.allow() {
            let weight = f.succs(block)[0].weight.saturating_add(f.succs(block)[index].weight);
            f.set_weight(Edge::new(block, 0), weight);
            remove_case(f, block, index);
            work.push(target);
        }
    }
    let cases = f.succs(block).len() - 1;
    let succs = f.succs(block);
    if cases == 0 {
        return keep_exit(f, cx, work, Edge::new(block, 0));
    }
    let has_one_target = succs[1..].iter().all(|succ| succ.block == succs[1].block);
    if is_dead_end(f, default) && (has_one_target || cases <= FEW_CASES) && cx.rewrites.allow() {
        f.swap_succs(block, 0, cases);
        remove_case(f, block, cases);
        work.push(default);
        return true;
    }
    has_one_target && switch_to_branch(f, cx, block)
}

/// Makes branches of a switch on a select of two constants, or on a three-way comparison.
fn switch_on_choice(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, block: Block) -> bool {
    let switch = f.terminator(block);
    let tested = f.operand(switch, 0);
    let is_choice = match f.op(tested) {
        Op::Select => f.operands(tested)[1..].iter().all(|&arm| f.op(arm) == Op::Const),
        op => matches!(op, Op::SCmp | Op::UCmp),
    };
    if !is_choice || !cx.rewrites.allow() {
        return false;
    }
    // Each condition with the operand that it selects, and the operand if none holds.
    let (tests, otherwise): (SmallVec<[(Value, Value); 2]>, Value) = if f.op(tested) == Op::Select {
        let [condition, if_true, if_false] = f.args(tested);
        (smallvec![(condition, if_true)], if_false)
    } else {
        let [left, right] = f.args(tested);
        let [less, equal, greater] = [-1, 0, 1].map(|order| f.signed_constant(f.ty(tested), order));
        let pred = if f.op(tested) == Op::SCmp { IntPred::Slt } else { IntPred::Ult };
        let is_less = f.before(switch).icmp(pred, left, right);
        let is_equal = f.before(switch).icmp(IntPred::Eq, left, right);
        (smallvec![(is_less, less), (is_equal, equal)], greater)
    };
    let loc = f.loc(switch);
    work.push_succs(f, block);
    let old = f.split_block(switch);
    let leave_for = |f: &mut Function, from: Block, operand: Value| {
        let exit = switch_exit(f, switch, operand);
        let target = f.succs(old)[exit];
        f.at_end(from, loc).jump(target.block);
        extend_phis(f, target.block, target.pred_index as usize, |_, value| value);
    };
    let mut current = block;
    for (condition, operand) in tests {
        let taken = f.add_block();
        let rest = f.add_block();
        f.at_end(current, loc).branch(condition, taken, rest);
        leave_for(f, taken, operand);
        work.push(taken);
        work.push(rest);
        current = rest;
    }
    leave_for(f, current, otherwise);
    f.remove_block(old);
    f.remove_if_dead(tested);
    true
}

/// Makes one comparison of a switch whose cases all go one way, if they are consecutive.
fn switch_to_branch(f: &mut Function, cx: &mut Context, block: Block) -> bool {
    let switch = f.terminator(block);
    let (&tested, cases) = f.operands(switch).split_first().expect("a switch has an operand");
    let count = cases.len();
    let first_case = cases[0];
    let numbers = || cases.iter().filter_map(|&case| f.const_signed(case));
    let least = numbers().min().filter(|&least| numbers().all(|case| case.abs_diff(least) < count as u64));
    let covers_all = count as u64 > graver_ir::low_mask(f.ty(tested).bits());
    if count > 1 && (least.is_none() || covers_all) || !cx.rewrites.allow() {
        return false;
    }
    let mut b = f.before(switch);
    let condition = match least {
        Some(least) if count > 1 => {
            let offset = b.binary_imm(Op::Add, tested, least.wrapping_neg());
            b.icmp_imm(IntPred::Ult, offset, count as i64)
        }
        _ => b.icmp(IntPred::Eq, tested, first_case),
    };
    let weight = f.succs(block)[1..].iter().fold(0, |sum: u32, succ| sum.saturating_add(succ.weight));
    (2..=count).rev().for_each(|index| f.remove_edge(Edge::new(block, index)));
    f.set_weight(Edge::new(block, 1), weight);
    f.swap_succs(block, 0, 1);
    f.set_operands(switch, &[condition]);
    f.set_data(switch, NodeData::new(Op::Branch, Type::VOID));
    true
}

/// Makes a call of an invoke that can't unwind, or whose landing pad only passes the exception on.
fn fold_invoke(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, block: Block) -> bool {
    let invoke = f.terminator(block);
    let needs_pad =
        !f.call_site(invoke).attrs.contains(FnAttrs::NO_UNWIND) && !only_resumes(f, f.succs(block)[1].block);
    if needs_pad || !cx.rewrites.allow() {
        return false;
    }
    work.push_succs(f, block);
    f.set_data(invoke, NodeData { op: Op::Call, ..f.data(invoke) });
    stop_unwinding(f, block, f.loc(invoke));
    true
}

fn only_resumes(f: &Function, block: Block) -> bool {
    const MAX_NODES: usize = 16;
    let mut nodes = f.nodes(block).take(MAX_NODES).filter(|&node| f.op(node) != Op::LifetimeEnd);
    let (Some(pad), Some(last)) = (nodes.next(), nodes.next()) else { return false };
    if f.op(pad) != Op::LandingPad || !f.operands(pad).is_empty() || f.landing_clauses(pad).has_filter {
        return false;
    }
    let resumes = |node: Value, map: &dyn Fn(Value) -> Value| {
        f.op(node) == Op::Resume && f.operands(node).iter().map(|&operand| map(operand)).eq(f.results(pad))
    };
    if f.op(last) != Op::Jump {
        return resumes(last, &|value| value);
    }
    let next = f.succs(block)[0];
    let rest = f.nodes(next.block).take(MAX_NODES).find(|&node| !matches!(f.op(node), Op::Phi | Op::LifetimeEnd));
    let on_entry = |value| crate::edit::value_on_entry(f, value, next.block, next.pred_index as usize);
    rest.is_some_and(|node| resumes(node, &on_entry))
}

/// Removes the instructions that surely run into an `Unreachable`.
fn trim_dead_end(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, block: Block) {
    let end = f.terminator(block);
    let before = cx.rewrites.count();
    while let Some(node) = f.prev(end)
        && f.op(node) != Op::LandingPad
        && !f.may_not_continue(node)
        && cx.rewrites.allow()
    {
        f.remove_with_poison(node);
    }
    if cx.rewrites.count() > before && is_dead_end(f, block) {
        f.preds(block).iter().for_each(|pred| work.push(pred.block));
    }
}
