//! If-conversion: runs both arms of a branch when they are short and harmless, and selects between their results.

use graver_ir::{Block, CostKind, Edge, Flags, Function, Kind, Op, Type, Value};

use super::common_code;
use super::simplify::BlockWorklist;
use crate::Context;
use crate::analysis::cost::CostModel;

/// The sum of the latencies of both arms and of the selects.
const BUDGET: u32 = 6;
/// Where other edges enter the join too, a branch is saved but no blocks merge.
const SHARED_JOIN_BUDGET: u32 = 3;
/// More than any budget.
const PROHIBITIVE: u32 = 100;
/// A branch that goes one way this many times as often as the other is predicted well.
const PREDICTABLE: u32 = 50;
/// One that a profile saw go each way at least this share of the time is likely to be mispredicted.
const BALANCED_SHARE: u32 = 8;
const BALANCED_BUDGET_FACTOR: u32 = 2;
const MAX_PHIS: usize = 32;

/// One of the two ways from the branch to the join.
#[derive(Clone, Copy)]
struct BranchPath {
    arm: Option<Block>,
    /// The edge that enters the join.
    last: Edge,
}

fn way(f: &Function, edge: Edge) -> BranchPath {
    let next = f.succ(edge).block;
    let is_arm = f.preds(next).len() == 1 && f.op(f.terminator(next)) == Op::Jump && f.label(next).is_none();
    if is_arm { BranchPath { arm: Some(next), last: Edge::new(next, 0) } } else { BranchPath { arm: None, last: edge } }
}

/// Returns whether `head` lost its branch. Without `may_hide_tags`, it keeps one that jump threading may need.
pub(super) fn convert(
    f: &mut Function,
    cx: &mut Context,
    work: &mut BlockWorklist,
    head: Block,
    may_hide_tags: bool,
) -> bool {
    let branch = f.terminator(head);
    if f.op(branch) != Op::Branch {
        return false;
    }
    let ways = [0, 1].map(|index| way(f, Edge::new(head, index)));
    let [first, second] = ways.map(|way| f.succ(way.last));
    let join = first.block;
    let condition = f.operand(branch, 0);
    if join != second.block || !(may_hide_tags || merges_only_numbers(f, join)) {
        return false;
    }
    let loads = if is_balanced(f, head) { common_code::final_loads(f, join) } else { None };
    if !is_worthwhile(f, cx, head, ways, loads) || !cx.rewrites.allow() {
        return false;
    }
    if let Some(loads) = loads {
        common_code::sink_pair(f, loads, Some(0), join);
    }
    for arm in ways.iter().filter_map(|way| way.arm) {
        while let Some(node) = f.first_node(arm).filter(|&node| f.op(node) != Op::Jump) {
            if f.op(node) == Op::Assume {
                f.remove(node);
            } else {
                f.speculate(branch, node);
            }
        }
        f.forget_assignments(&[arm], arm);
    }
    let mut cursor = f.first_node(join);
    while let Some(phi) = cursor.filter(|&node| f.op(node) == Op::Phi) {
        let [if_true, if_false] = [first, second].map(|succ| f.operand(phi, succ.pred_index as usize));
        if if_true != if_false {
            let select = f.before(branch).select(condition, if_true, if_false);
            f.set_flags(select, f.flags(phi) & Flags::FAST);
            [first, second].iter().for_each(|succ| f.set_operand(phi, succ.pred_index as usize, select));
        }
        cursor = f.next(phi);
    }
    f.keep_only_edge(Edge::new(head, usize::from(ways[1].arm.is_none())));
    f.remove_if_dead(condition);
    if let Some(arm) = ways.iter().filter_map(|way| way.arm).find(|&arm| f.preds(arm).is_empty()) {
        f.remove_block(arm);
    }
    work.push(join);
    work.push(head);
    true
}

/// Whether a join of two edges chooses among computed integers alone. A constant, a truth value or a pointer may be the
/// tag that a later branch tests.
fn merges_only_numbers(f: &Function, join: Block) -> bool {
    let is_number = |phi: Value| {
        let is_computed = |&operand: &Value| !f.is_constant(operand);
        f.ty(phi).is_scalar_int() && f.ty(phi) != Type::I1 && f.operands(phi).iter().all(is_computed)
    };
    f.preds(join).len() == 2 && f.has_phis(join) && f.phis(join).take(MAX_PHIS + 1).all(is_number)
}

fn is_balanced(f: &Function, head: Block) -> bool {
    let [taken, other] = [0, 1].map(|index| f.succs(head)[index].weight);
    f.entry_count.is_some() && taken.min(other) > (taken / BALANCED_SHARE + other / BALANCED_SHARE)
}

/// `loads` end the arms, and will be one load from the address that is selected.
fn is_worthwhile(f: &Function, cx: &Context, head: Block, ways: [BranchPath; 2], loads: Option<[Value; 2]>) -> bool {
    let costs = cx.costs();
    let join = f.succ(ways[0].last).block;
    let mut budget = if f.preds(join).len() == 2 { BUDGET } else { SHARED_JOIN_BUDGET };
    if is_balanced(f, head) {
        budget *= BALANCED_BUDGET_FACTOR;
    }
    let mut cost = 0;
    for node in ways.iter().filter_map(|way| way.arm).flat_map(|arm| f.nodes(arm).take(2 * BUDGET as usize)) {
        let is_free = matches!(f.op(node), Op::Jump | Op::Assume) || loads.is_some_and(|it| it.contains(&node));
        cost += if is_free { 0 } else { speculation_cost(f, costs, node) };
        if cost > budget {
            return false;
        }
    }
    let is_long = |arm: Block| f.nodes(arm).nth(2 * BUDGET as usize).is_some();
    if ways.iter().filter_map(|way| way.arm).any(is_long) || f.phis(join).nth(MAX_PHIS).is_some() {
        return false;
    }
    let condition = f.operand(f.terminator(head), 0);
    let mut selects = 0;
    for phi in f.phis(join) {
        let [if_true, if_false] = ways.map(|way| f.operand(phi, f.succ(way.last).pred_index as usize));
        if if_true != if_false {
            // A select's price includes its comparison, which the second can overlap with the first.
            cost += select_cost(f, costs, condition, f.ty(phi)).saturating_sub(u32::from(selects == 1));
            selects += 1;
        }
    }
    let [taken, other] = [0, 1].map(|index| f.succs(head)[index].weight);
    let is_predictable = taken.max(other) / PREDICTABLE > taken.min(other);
    cost <= if is_predictable { 1 } else { budget }
}

fn speculation_cost(f: &Function, costs: CostModel, node: Value) -> u32 {
    let is_wide = f.ty(node).total_bits() > 64 && !f.ty(node).is_vector();
    // The answers to these depend on where they are asked.
    let is_question = matches!(f.op(node), Op::Expect | Op::IsConstant | Op::ObjectSize);
    if is_wide || is_question || !f.is_speculatable(node) {
        return PROHIBITIVE;
    }
    // An offset is free only in an access, and an arm has none.
    let least = u32::from(f.op(node) == Op::PtrAdd);
    costs.of_node(f, node, CostKind::Latency).max(least)
}

fn select_cost(f: &Function, costs: CostModel, condition: Value, ty: Type) -> u32 {
    let op = match ty.kind() {
        _ if ty.is_vector() => return PROHIBITIVE,
        // A select of booleans usually folds to logic.
        Kind::Int if ty == Type::I1 => Op::And,
        Kind::Int | Kind::Ptr if ty.bits() <= 64 => Op::Select,
        // Floats are selected without a branch only by a mask from a comparison of their own kind.
        Kind::Float | Kind::Double if f.op(condition) == Op::FCmp && f.ty(f.operand(condition, 0)) == ty => Op::Select,
        _ => return PROHIBITIVE,
    };
    costs.of_op(op, ty, CostKind::Latency).expect("every scalar has a cost")
}
