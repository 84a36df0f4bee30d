//! Loop predication: takes checks out of loops.
//!
//! A *check* is a branch that runs in every iteration, and whose one side never goes on. If a checkpoint stands before
//! the loop, with no effect in between, a guard there can answer for the check: for an invariant one as it is, and for
//! one on an induction variable, by testing its first and last values. The guard may fail where the check never would
//! have, so the runtime must then compile the method without the checkpoint.
//!
//! One walk moves invariant nodes and checks in their order, since each check is what makes the next load safe.

mod proof;

use graver_ir::analysis::{Analyses, LoopShape};
use graver_ir::{Block, Builder, Edge, Flags, FnAttrs, Function, IntPred, Module, Op, Role, Type, Value};
use rustc_hash::FxHashMap;

use self::proof::is_proved;
use super::prepare::prepare_loops;
use crate::analysis::scalar_evolution::{Comparison, Conditions, LoopBounds, ScalarEvolution};
use crate::managed::branch_to_exit;
use crate::memory::alias::{Access, AccessKind, AliasCache, Aliases};
use crate::{Context, Pass, Rewrites};

/// The search for a checkpoint passes at most this many nodes.
const MAX_DISTANCE: usize = 256;
const MAX_WRITERS: usize = 128;
const MAX_LOOP_BLOCKS: usize = 512;
/// An index may be this many sums away from its induction variable.
const MAX_SUMS: usize = 3;

#[derive(Default)]
pub(crate) struct LoopPredication {
    aliases: AliasCache,
    guards: PendingGuards,
}

/// The copies of checkpoints that become guards at the end of the pass, when the control flow may change.
#[derive(Default)]
struct PendingGuards {
    /// In the order in which they were made.
    nodes: Vec<Value>,
    /// A guard that has given way to another has none.
    conditions: FxHashMap<Value, Value>,
}

impl Pass for LoopPredication {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.is_managed() {
            return;
        }
        if prepare_loops(f, cx) {
            let mut aliases = Aliases::new(cx.module, &mut self.aliases);
            let loops = cx.analyses.loops(f);
            for id in loops.iter().filter(|&id| loops.blocks(id).len() <= MAX_LOOP_BLOCKS) {
                let Some(shape) = LoopShape::of(f, loops, id) else { continue };
                let checkpoint = find_checkpoint(cx.module, f, shape.preheader);

                let mut predicator = Predicator {
                    shape,
                    checkpoint,
                    extremes: None,
                    can_join: false,
                    guards: &mut self.guards,
                    rewrites: &mut cx.rewrites,
                };
                predicator.run(f, &mut aliases, cx.analyses);
            }
        }
        for node in self.guards.nodes.drain(..) {
            if let Some(condition) = self.guards.conditions.remove(&node) {
                branch_to_exit(f, node, condition, 0);
            }
        }
        // They have served, and would keep their states' values alive.
        for node in f.values() {
            if cx.module.role(f, node) == Some(Role::Checkpoint) && cx.rewrites.allow() {
                f.remove(node);
            }
        }
    }
}

fn find_checkpoint(module: &Module, f: &Function, preheader: Block) -> Option<Value> {
    let mut nodes = f.nodes_leading_to(f.terminator(preheader)).take(MAX_DISTANCE);
    let stop =
        nodes.find(|&node| f.has_effect(node) && !matches!(f.op(node), Op::Jump | Op::Branch | Op::LoopHints))?;
    (module.role(f, stop) == Some(Role::Checkpoint)).then_some(stop)
}

/// Whether a block ends by deoptimizing or throwing.
fn is_failure(f: &Function, block: Block) -> bool {
    let end = f.terminator(block);
    f.op(end) == Op::Unreachable || f.op(end) == Op::Invoke && f.call_site(end).attrs.contains(FnAttrs::NO_RETURN)
}

/// A check that passes if `index pred length`, where the index moves with the induction variable that ends the loop.
#[derive(Clone, Copy)]
struct RangeCheck {
    bounds: LoopBounds,
    index: Value,
    pred: IntPred,
    /// An invariant.
    length: Value,
}

impl RangeCheck {
    /// The check that passes along `edge`.
    fn on_edge(f: &Function, shape: &LoopShape, edge: Edge) -> Option<RangeCheck> {
        let mut comparison = Comparison::on_edge(f, edge)?;
        if !shape.is_invariant(f, comparison.right) {
            comparison = comparison.swapped();
        }
        let Comparison { pred, left: index, right: length } = comparison;
        if pred.is_equality() || !shape.is_invariant(f, length) || !matches!(f.ty(index), Type::I32 | Type::I64) {
            return None;
        }
        // Asked anew for each check, since the loop's limit may only just have moved out.
        let bounds = LoopBounds::of(f, &ScalarEvolution::of(f, *shape))?;
        is_affine_in(f, shape, index, bounds.variable.phi).then_some(RangeCheck { bounds, index, pred, length })
    }
}

struct Predicator<'a, 'r> {
    shape: LoopShape<'a>,
    checkpoint: Option<Value>,
    /// The first and last values of the induction variable that ends the loop, once a guard needs them.
    extremes: Option<[Value; 2]>,
    /// Whether nothing relies on the latest guard yet, so that the next can take its place.
    can_join: bool,
    guards: &'a mut PendingGuards,
    rewrites: &'a mut Rewrites<'r>,
}

impl Predicator<'_, '_> {
    fn run(&mut self, f: &mut Function, aliases: &mut Aliases, analyses: &Analyses) {
        let shape = self.shape;
        let module = aliases.module;
        let blocks = shape.loops.blocks(shape.id);
        let accesses = blocks.iter().flat_map(|&block| f.nodes(block)).filter_map(|node| aliases.access(f, node));
        let writers: Vec<Access> = accesses.filter(|access| access.writes).take(MAX_WRITERS + 1).collect();
        let order = analyses.order(f);
        let dominators = analyses.dominators(f);
        let mut ordered = blocks.to_vec();
        ordered.sort_unstable_by_key(|&block| order.position(block));
        // Whether the next node is guaranteed to execute once the guards have passed.
        let mut is_guaranteed = true;
        for block in ordered {
            let runs_every_iteration =
                shape.loops.innermost(block) == Some(shape.id) && dominators.dominates(block, shape.latch);
            let mut cursor = f.first_node(block);
            while let Some(node) = cursor {
                cursor = f.next(node);
                if module.role(f, node) == Some(Role::Checkpoint) {
                    is_guaranteed &= self.settle_inner_guard(f, node, runs_every_iteration);
                    continue;
                }
                if runs_every_iteration
                    && self.checkpoint.is_some()
                    && f.operands(node).iter().all(|&operand| shape.is_invariant(f, operand))
                    && (f.is_speculatable(node) || is_guaranteed && is_invariant_result(f, aliases, &writers, node))
                    && self.rewrites.allow()
                {
                    self.can_join &= f.is_speculatable(node);
                    f.move_before(f.terminator(shape.preheader), node);
                }
                // That these went on proves nothing about any address.
                let is_idle = matches!(
                    module.role(f, node),
                    Some(Role::Allocate | Role::Poll | Role::Barrier | Role::OldBarrier)
                );
                is_guaranteed &= is_idle || !f.may_not_continue(node);
            }
            let is_settled = runs_every_iteration && self.settle_check(f, module, block);
            let goes_on = |succ: &graver_ir::Succ| {
                shape.contains(succ.block) && order.position(succ.block) > order.position(block)
            };
            is_guaranteed &= is_settled || f.succs(block).iter().all(goes_on);
        }
    }

    /// The guard of an inner loop still looks like a checkpoint. Returns whether `node` is none, or has moved out.
    fn settle_inner_guard(&mut self, f: &mut Function, node: Value, runs_every_iteration: bool) -> bool {
        let Some(&condition) = self.guards.conditions.get(&node) else { return true };
        let moves = runs_every_iteration
            && self.checkpoint.is_some()
            && self.shape.is_invariant(f, condition)
            && self.rewrites.allow();
        if moves {
            self.guards.conditions.remove(&node);
            f.remove(node);
            self.guard(f, &[condition]);
        }
        moves
    }

    /// Returns whether the block ended in a check that is now known to pass.
    fn settle_check(&mut self, f: &mut Function, module: &Module, block: Block) -> bool {
        let shape = self.shape;
        let branch = f.terminator(block);
        let (Op::Branch, [first, second]) = (f.op(branch), f.succs(block)) else { return false };
        let side = match [first, second].map(|succ| is_failure(f, succ.block)) {
            [false, true] if shape.contains(first.block) => 0,
            [true, false] if shape.contains(second.block) => 1,
            _ => return false,
        };
        let test = f.operand(branch, 0);
        let range = if block == shape.latch { None } else { RangeCheck::on_edge(f, &shape, Edge::new(block, side)) };
        let is_proved = range.is_some_and(|check| is_proved(f, module, &shape, check));
        let can_guard = self.checkpoint.is_some() && (range.is_some() || shape.is_invariant(f, test));
        if !(is_proved || can_guard) || !self.rewrites.allow() {
            return false;
        }
        match range {
            Some(check) => {
                if !is_proved {
                    self.guard_range(f, check);
                }
                let next = check.bounds.variable.next;
                f.set_flags(next, f.flags(next) | Flags::NSW);
            }
            None => {
                let passes = if side == 0 { test } else { shape.in_preheader(f).binary_imm(Op::Xor, test, -1) };
                self.guard(f, &[passes]);
            }
        }
        let outcome = f.boolean(side == 0);
        f.set_operand(branch, 0, outcome);
        true
    }

    /// Between two values that are not negative, an index that only grows or only falls meets any bound that both meet.
    fn guard_range(&mut self, f: &mut Function, check: RangeCheck) {
        let RangeCheck { bounds, index, pred, length } = check;
        let shape = self.shape;
        let ty = f.ty(index);
        let mut conditions = Conditions::new();
        let start = shape.start_of(f, bounds.variable.phi);
        let mut b = shape.in_preheader(f);
        let extremes = match self.extremes {
            Some(known) => known,
            None => bounds.emit_extremes(&mut b, start, &mut conditions),
        };
        self.extremes = Some(extremes);
        for extreme in extremes {
            let wide = evaluate(&mut b, &shape, index, extreme);
            let greatest = b.f.constant(b.f.ty(wide), graver_ir::low_mask(ty.bits() - 1));
            let narrow = b.cast(Op::Trunc, wide, ty);
            conditions.extend([b.icmp(IntPred::Ule, wide, greatest), b.icmp(pred, narrow, length)]);
        }
        if f.op(index) != Op::Phi && f.operands(index).contains(&bounds.variable.phi) {
            f.set_flags(index, f.flags(index) | Flags::NSW);
        }
        self.guard(f, &conditions);
    }

    fn guard(&mut self, f: &mut Function, conditions: &[Value]) {
        let checkpoint = self.checkpoint.expect("only a loop with a checkpoint gets guards");
        let mut b = self.shape.in_preheader(f);
        let mut all = conditions[0];
        for &condition in &conditions[1..] {
            all = b.binary(Op::And, all, condition);
        }
        // The loop might never have branched on it.
        if conditions.len() > 1 || !is_never_poison(b.f, all) {
            all = b.op(Op::Freeze, &[all]);
        }
        if self.can_join
            && let Some(earlier) = self.guards.nodes.pop()
            && let Some(condition) = self.guards.conditions.remove(&earlier)
        {
            b.f.remove(earlier);
            all = b.binary(Op::And, condition, all);
        }
        let guard = b.f.duplicate(checkpoint);
        let node = b.place(guard);
        self.guards.nodes.push(node);
        self.guards.conditions.insert(node, all);
        self.can_join = true;
    }
}

/// Recognizes comparisons of managed references. Left unfrozen, they can decide later checks of the same reference.
fn is_never_poison(f: &Function, condition: Value) -> bool {
    let test = if f.op(condition) == Op::Xor { f.operand(condition, 0) } else { condition };
    f.op(test) == Op::ICmp && f.ty(f.operand(test, 0)).is_managed() && f.flags(test).is_empty()
}

/// Whether a node with invariant operands gives the same in every iteration.
fn is_invariant_result(f: &Function, aliases: &mut Aliases, writers: &[Access], node: Value) -> bool {
    match f.op(node) {
        Op::Load => aliases.access(f, node).filter(|access| access.kind == AccessKind::Load).is_some_and(|access| {
            access.location.is_constant
                || writers.len() <= MAX_WRITERS && !writers.iter().any(|it| aliases.may_change(f, it, &access.location))
        }),
        Op::Call => aliases.module.role(f, node) == Some(Role::Pure),
        op => op.is_pure(),
    }
}

/// The operand of a sum or a difference that is not invariant, if there is just one.
fn varying_term(f: &Function, shape: &LoopShape, sum: Value) -> Option<Value> {
    let (Op::Add | Op::Sub, &[left, right]) = (f.op(sum), f.operands(sum)) else { return None };
    let [is_left_fixed, is_right_fixed] = [left, right].map(|term| shape.is_invariant(f, term));
    (is_left_fixed != is_right_fixed).then_some(if is_left_fixed { right } else { left })
}

/// Whether `index` is plus or minus `phi`, plus something invariant.
fn is_affine_in(f: &Function, shape: &LoopShape, index: Value, phi: Value) -> bool {
    std::iter::successors(Some(index), |&sum| varying_term(f, shape, sum)).take(MAX_SUMS + 1).any(|term| term == phi)
}

/// Computes the value of such an index when its phi is `at`, in the wider type of `at`.
fn evaluate(b: &mut Builder, shape: &LoopShape, index: Value, at: Value) -> Value {
    let Some(varying) = varying_term(b.f, shape, index) else { return at };
    let mut terms: [Value; 2] = b.f.args(index);
    for term in &mut terms {
        *term = if *term == varying { evaluate(b, shape, *term, at) } else { b.cast(Op::SExt, *term, b.f.ty(at)) };
    }
    b.op(b.f.op(index), &terms)
}
