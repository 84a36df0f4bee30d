//! Loop unswitching: makes two loops of a small one that depends on an invariant condition, one for each outcome, and
//! chooses in front of them.
//!
//! The condition may be that of a branch. Or it may decide whether an index moves at all, by a select or as a factor,
//! which is how array languages broadcast an operand. In each version the address is then regular.

use graver_ir::analysis::{Dominators, LoopShape, budget};
use graver_ir::{Edge, Function, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::copier::{LoopCopier, can_copy};
use super::measured::MeasuredTrips;
use super::prepare::prepare_loops;
use crate::{Context, Pass};

const MAX_NODES: usize = 48;
/// Each round may double a loop. Only the first takes branches.
const MAX_ROUNDS: usize = 3;
/// How many nodes may lie between an index and its address.
const MAX_INDEX_DEPTH: u32 = 4;
/// The work that repairing SSA form may take, for each value of the function.
const WORK_PER_VALUE: usize = 32;

#[derive(Default)]
pub(crate) struct Unswitch {
    copier: LoopCopier,
}

impl Pass for Unswitch {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let work_limit = self.copier.ssa.work() + budget(WORK_PER_VALUE, f.value_count());
        for round in 0..MAX_ROUNDS {
            if f.optimizes_for_size() || !prepare_loops(f, cx) {
                return;
            }
            let measured = MeasuredTrips::of(f, cx.module, cx.analyses);
            let loops = cx.analyses.loops(f);
            let dominators = cx.analyses.dominators(f);
            let mut has_more_indices = false;
            for id in loops.iter().filter(|&id| !measured.never_ran(loops.header(id))) {
                // Beside a call, one branch that always goes the same way costs nothing.
                let is_small_without_calls = |shape: &LoopShape| {
                    shape.own_nodes(f).enumerate().all(|(count, node)| count < MAX_NODES && !f.op(node).is_call())
                };
                let Some(shape) = LoopShape::of_innermost(f, loops, id).filter(is_small_without_calls) else {
                    continue;
                };
                let of_index = shape.own_nodes(f).find_map(|node| index_condition(f, &shape, node));
                if let Some(condition) =
                    of_index.or_else(|| branch_condition(f, &shape, dominators).filter(|_| round == 0))
                    && can_copy(f, &shape)
                    && self.copier.ssa.work() <= work_limit
                    && cx.rewrites.allow()
                {
                    self.unswitch(f, &shape, condition);
                    has_more_indices |= of_index.is_some();
                }
            }
            if !has_more_indices {
                return;
            }
            cx.analyses.remove_unreachable_blocks(f);
        }
    }
}

/// Whether a condition is invariant, or can be computed in the preheader.
fn is_invariant(f: &Function, shape: &LoopShape, condition: Value) -> bool {
    match f.op(condition) {
        Op::ICmp | Op::FCmp => f.operands(condition).iter().all(|&operand| shape.is_invariant(f, operand)),
        op => !op.is_constant() && shape.is_invariant(f, condition),
    }
}

/// That of a branch which each iteration runs, and which always takes the same one of two ways through the loop.
fn branch_condition(f: &Function, shape: &LoopShape, dominators: &Dominators) -> Option<Value> {
    shape.own_blocks().iter().find_map(|&block| {
        let branch = f.terminator(block);
        let is_wanted = f.op(branch) == Op::Branch
            && is_invariant(f, shape, f.operand(branch, 0))
            && f.succs(block).iter().all(|succ| shape.contains(succ.block))
            && dominators.dominates(block, shape.latch);
        is_wanted.then(|| f.operand(branch, 0))
    })
}

/// The condition by which a node gives one operand or another, or one operand or zero. `None` stands for zero.
fn as_choice(f: &Function, node: Value) -> Option<(Value, [Option<Value>; 2])> {
    let (extension, left, right) = match (f.op(node), f.operands(node)) {
        (Op::Select, &[condition, if_true, if_false]) => return Some((condition, [Some(if_true), Some(if_false)])),
        (Op::Mul, &[left, right]) => (Op::ZExt, left, right),
        (Op::And, &[left, right]) => (Op::SExt, left, right),
        _ => return None,
    };
    let is_flag = |factor: Value| f.op(factor) == extension && f.ty(f.operand(factor, 0)) == Type::I1;
    let (flag, other) = [(left, right), (right, left)].into_iter().find(|&(factor, _)| is_flag(factor))?;
    Some((f.operand(flag, 0), [Some(other), None]))
}

/// The invariant condition of a choice that is part of an address.
fn index_condition(f: &Function, shape: &LoopShape, node: Value) -> Option<Value> {
    let (condition, _) = as_choice(f, node)?;
    let is_wanted = f.ty(condition) == Type::I1 && is_invariant(f, shape, condition);
    (is_wanted && leads_to_access(f, shape, node, MAX_INDEX_DEPTH)).then_some(condition)
}

fn leads_to_access(f: &Function, shape: &LoopShape, value: Value, depth: u32) -> bool {
    f.users(value).take(MAX_NODES).filter(|&user| !shape.is_invariant(f, user)).any(|user| match f.op(user) {
        Op::Load | Op::Store => f.operand(user, 0) == value,
        Op::PtrAdd | Op::Add | Op::Mul | Op::Shl | Op::SExt | Op::ZExt => {
            depth > 0 && leads_to_access(f, shape, user, depth - 1)
        }
        _ => false,
    })
}

impl Unswitch {
    fn unswitch(&mut self, f: &mut Function, shape: &LoopShape, condition: Value) {
        let jump = f.terminator(shape.preheader);
        if !shape.is_invariant(f, condition) {
            f.speculate(jump, condition);
        }
        let is_decided = |&node: &Value| match f.op(node) {
            Op::Branch => {
                f.operand(node, 0) == condition && f.succs(f.block(node)).iter().all(|succ| shape.contains(succ.block))
            }
            _ => as_choice(f, node).is_some_and(|choice| choice.0 == condition),
        };
        let originals: SmallVec<[Value; 4]> = shape.own_nodes(f).filter(is_decided).collect();
        // The loop may be left before it branches on poison.
        let frozen = shape.in_preheader(f).op(Op::Freeze, &[condition]);
        self.copier.begin(f, shape);
        self.copier.add_version(f, shape);
        f.set_data(jump, NodeData::new(Op::Branch, Type::VOID));
        f.set_operands(jump, &[frozen]);
        self.copier.finish(f, shape);
        let copy_of = |&node: &Value| match f.op(node) {
            Op::Branch => f.terminator(self.copier.block(f.block(node))),
            _ => self.copier.value(node),
        };
        let copies: SmallVec<[Value; 4]> = originals.iter().map(copy_of).collect();
        for (outcome, version) in [originals, copies].into_iter().enumerate() {
            for node in version {
                // An earlier replacement may have changed what a product looks like.
                if let Some((_, choices)) = as_choice(f, node).filter(|choice| choice.0 == condition) {
                    let chosen = choices[outcome].unwrap_or_else(|| f.constant(f.ty(node), 0));
                    f.replace(node, chosen);
                } else if f.op(node) == Op::Branch {
                    let taken = Edge::new(f.block(node), outcome);
                    f.set_weight(Edge::new(shape.preheader, outcome), f.succ(taken).weight);
                    f.keep_only_edge(taken);
                }
            }
        }
    }
}
