//! Takes checks out of loops.
//!
//! A *check* is a branch that runs in every iteration, and whose one side never goes on. If a checkpoint stands before
//! the loop, with no effect in between, a guard there can answer for the check: for an invariant one as it is, and for
//! one on a counter, by testing the counter's first and last values. The guard may fail where the check never would
//! have, so the runtime must then compile the method without the checkpoint.
//!
//! One walk moves invariant nodes and checks in their order, since each check is what makes the next load safe.

use graver_ir::analysis::Analyses;
use graver_ir::{Block, Builder, Flags, FnAttrs, Function, IntPred, Module, Op, Role, Type, Value};
use smallvec::SmallVec;

use super::shape::{Shape, prepare_loops};
use crate::managed::branch_to_exit;
use crate::memory::alias::{Access, AccessKind, AliasCache, Aliases};
use crate::{Context, Pass, Rewrites};

/// The search for a checkpoint passes at most this many nodes.
const MAX_DISTANCE: usize = 256;
const MAX_WRITERS: usize = 128;
const MAX_LOOP_BLOCKS: usize = 512;
/// An index may be this many sums away from its counter.
const MAX_SUMS: usize = 3;

#[derive(Default)]
pub(crate) struct HoistChecks {
    aliases: AliasCache,
    /// Copies of checkpoints, each with the condition that it is to guard.
    guards: Vec<(Value, Value)>,
}

impl Pass for HoistChecks {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.is_managed() {
            return;
        }
        if prepare_loops(f, cx) {
            let mut aliases = Aliases::new(cx.module, &mut self.aliases);
            let loops = &cx.analyses.loops;
            for id in loops.iter().filter(|&id| loops.blocks(id).len() <= MAX_LOOP_BLOCKS) {
                let Some(shape) = Shape::of(f, loops, id) else { continue };
                let (checkpoint, counter) = (find_checkpoint(cx.module, f, shape.preheader), None);
                let mut walk =
                    Walk { shape, checkpoint, counter, guards: &mut self.guards, rewrites: &mut cx.rewrites };
                walk.run(f, &mut aliases, cx.analyses);
            }
        }
        for (guard, condition) in self.guards.drain(..) {
            branch_to_exit(f, guard, condition, 0);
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
    let earlier = |&node: &Value| f.prev(node).or_else(|| Some(f.terminator(f.single_pred(f.block(node))?)));
    let mut nodes = std::iter::successors(Some(f.terminator(preheader)), earlier).take(MAX_DISTANCE);
    let stop = nodes.find(|&node| f.has_effect(node) && !matches!(f.op(node), Op::Jump | Op::Branch))?;
    (module.role(f, stop) == Some(Role::Checkpoint)).then_some(stop)
}

/// Whether a block ends by deoptimizing or throwing.
fn is_failure(f: &Function, block: Block) -> bool {
    let end = f.terminator(block);
    f.op(end) == Op::Unreachable || f.op(end) == Op::Invoke && f.call_site(end).attrs.contains(FnAttrs::NO_RETURN)
}

/// The comparison that holds on one side of a branch.
fn relation(f: &Function, branch: Value, side: usize) -> Option<(IntPred, Value, Value)> {
    let test = f.operand(branch, 0);
    let (Op::ICmp, &[left, right]) = (f.op(test), f.operands(test)) else { return None };
    let pred = if side == 0 { f.int_pred(test) } else { f.int_pred(test).inverse() };
    f.ty(left).is_scalar_int().then_some((pred, left, right))
}

/// The same, with the invariant operand on the right.
fn bound(f: &Function, shape: &Shape, branch: Value, side: usize) -> Option<(IntPred, Value, Value)> {
    let (pred, left, right) = relation(f, branch, side)?;
    let ways = [(pred, left, right), (pred.swapped(), right, left)];
    ways.into_iter().find(|way| shape.is_invariant(f, way.2))
}

/// A phi that moves by `step`. The loop goes on while `phi + lead`, which is the phi or its next value, is `pred` `limit`.
#[derive(Clone, Copy)]
struct Counter {
    phi: Value,
    step: i64,
    lead: i64,
    pred: IntPred,
    limit: Value,
}

impl Counter {
    fn of(f: &Function, shape: &Shape) -> Option<Counter> {
        use IntPred::*;
        let side = 1 - shape.latch_exit(f)?.succ_index as usize;
        let (pred, tested, limit) = bound(f, shape, f.terminator(shape.latch), side)?;
        let phi = f.phis(shape.header).find(|&phi| tested == phi || tested == shape.next_of(f, phi))?;
        let next = shape.next_of(f, phi);
        let (Op::Add, &[base, step]) = (f.op(next), f.operands(next)) else { return None };
        let step = f.const_signed(step).filter(|step| base == phi && step.unsigned_abs() < 1 << 30)?;
        let ends = match pred {
            Slt | Sle | Ult | Ule => step > 0,
            Sgt | Sge | Ugt | Uge => step < 0,
            Ne => step.abs() == 1,
            Eq => false,
        };
        (ends && matches!(f.ty(phi), Type::I32 | Type::I64)).then_some(Counter {
            phi,
            step,
            lead: if tested == next { step } else { 0 },
            pred,
            limit,
        })
    }

    /// Computes, in twice the width, the phi's first value and the last that it can reach. Adds to `conditions` what
    /// makes that right: above all, that the phi doesn't wrap.
    fn extremes(self, b: &mut Builder, start: Value, conditions: &mut Conditions) -> [Value; 2] {
        use IntPred::*;
        let Counter { step, lead, pred, .. } = self;
        let (ty, sign) = (b.f.ty(self.phi), step.signum());
        let [first, limit] = [start, self.limit].map(|value| b.cast(Op::SExt, value, Type::int(2 * ty.bits())));
        // How far the phi may go and still pass the test, and then one step more.
        let slack = step - lead - if matches!(pred, Sle | Ule | Sge | Uge) { 0 } else { sign };
        let farthest = b.binary_imm(Op::Add, limit, slack);
        let distance = if step > 0 { b.binary(Op::Sub, farthest, first) } else { b.binary(Op::Sub, first, farthest) };
        if pred == Ne {
            conditions.push(b.icmp_imm(Sge, distance, 0));
        }
        let distance = b.binary_imm(Op::SMax, distance, 0);
        let trips = b.binary_imm(Op::UDiv, distance, step.abs());
        let travelled = b.binary_imm(Op::Mul, trips, step);
        let last = b.binary(Op::Add, first, travelled);
        let beyond = b.binary_imm(Op::Add, last, step);
        let narrow = b.cast(Op::Trunc, beyond, ty);
        let widened = b.cast(Op::SExt, narrow, b.f.ty(beyond));
        conditions.push(b.icmp(Eq, widened, beyond));
        if matches!(pred, Ult | Ule | Ugt | Uge) {
            let tested_last = b.binary_imm(Op::Add, last, lead);
            conditions.extend([first, limit, tested_last].map(|value| b.icmp_imm(Sge, value, 0)));
        }
        [first, last]
    }
}

type Conditions = SmallVec<[Value; 8]>;

struct Walk<'a, 'r> {
    shape: Shape<'a>,
    checkpoint: Option<Value>,
    /// The counter's extremes, once a guard needs them.
    counter: Option<[Value; 2]>,
    guards: &'a mut Vec<(Value, Value)>,
    rewrites: &'a mut Rewrites<'r>,
}

impl Walk<'_, '_> {
    fn run(&mut self, f: &mut Function, aliases: &mut Aliases, analyses: &Analyses) {
        let (shape, module) = (self.shape, aliases.module);
        let blocks = shape.loops.blocks(shape.id);
        let accesses = blocks.iter().flat_map(|&block| f.nodes(block)).filter_map(|node| aliases.access(f, node));
        let writers: Vec<Access> = accesses.filter(|access| access.writes).take(MAX_WRITERS + 1).collect();
        let mut ordered = blocks.to_vec();
        ordered.sort_unstable_by_key(|&block| analyses.order.position(block));
        // Whether all that has been passed so far is sure to go on.
        let mut is_sure = true;
        for block in ordered {
            let is_on_spine =
                shape.loops.innermost(block) == Some(shape.id) && analyses.dominators.dominates(block, shape.latch);
            let mut cursor = f.first_node(block);
            while let Some(node) = cursor {
                cursor = f.next(node);
                if is_on_spine
                    && self.checkpoint.is_some()
                    && f.operands(node).iter().all(|&operand| shape.is_invariant(f, operand))
                    && (f.is_speculatable(node) || is_sure && is_steady(f, aliases, &writers, node))
                    && self.rewrites.allow()
                {
                    f.move_before(f.terminator(shape.preheader), node);
                }
                // That these went on proves nothing about any address.
                let is_idle = matches!(
                    module.role(f, node),
                    Some(Role::Allocate | Role::Poll | Role::Barrier | Role::OldBarrier | Role::Checkpoint)
                );
                is_sure &= is_idle || !f.may_not_continue(node);
            }
            let is_settled = is_on_spine && self.settle_check(f, block);
            let goes_on = |succ: &graver_ir::Succ| {
                shape.contains(succ.block) && analyses.order.position(succ.block) > analyses.order.position(block)
            };
            is_sure &= is_settled || f.succs(block).iter().all(goes_on);
        }
    }

    /// Returns whether the block ended in a check that is now known to pass.
    fn settle_check(&mut self, f: &mut Function, block: Block) -> bool {
        let (shape, branch) = (self.shape, f.terminator(block));
        let (Op::Branch, [first, second]) = (f.op(branch), f.succs(block)) else { return false };
        let side = match [first, second].map(|succ| is_failure(f, succ.block)) {
            [false, true] if shape.contains(first.block) => 0,
            [true, false] if shape.contains(second.block) => 1,
            _ => return false,
        };
        let (test, counter) = (f.operand(branch, 0), Counter::of(f, &shape));
        let range = counter.zip(bound(f, &shape, branch, side)).filter(|(counter, (pred, index, _))| {
            block != shape.latch
                && !matches!(pred, IntPred::Eq | IntPred::Ne)
                && follows(f, &shape, *index, counter.phi)
        });
        let is_proved = range.is_some_and(|(counter, range)| is_proved(f, &shape, counter, range));
        let can_guard = self.checkpoint.is_some() && (range.is_some() || shape.is_invariant(f, test));
        if !(is_proved || can_guard) || !self.rewrites.allow() {
            return false;
        }
        match range {
            Some((counter, range)) => {
                if !is_proved {
                    self.guard_range(f, counter, range);
                }
                let next = shape.next_of(f, counter.phi);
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
    fn guard_range(&mut self, f: &mut Function, counter: Counter, (pred, index, limit): (IntPred, Value, Value)) {
        let (shape, ty, mut conditions) = (self.shape, f.ty(index), Conditions::new());
        let start = shape.start_of(f, counter.phi);
        let mut b = shape.in_preheader(f);
        for extreme in *self.counter.get_or_insert_with(|| counter.extremes(&mut b, start, &mut conditions)) {
            let wide = evaluate(&mut b, &shape, index, extreme);
            let greatest = b.f.constant(b.f.ty(wide), graver_ir::low_mask(ty.bits() - 1));
            let narrow = b.cast(Op::Trunc, wide, ty);
            conditions.extend([b.icmp(IntPred::Ule, wide, greatest), b.icmp(pred, narrow, limit)]);
        }
        if f.op(index) != Op::Phi && f.operands(index).contains(&counter.phi) {
            f.set_flags(index, f.flags(index) | Flags::NSW);
        }
        self.guard(f, &conditions);
    }

    fn guard(&mut self, f: &mut Function, conditions: &[Value]) {
        let guard = f.duplicate(self.checkpoint.expect("only a loop with a checkpoint gets guards"));
        let mut b = self.shape.in_preheader(f);
        let all = conditions[1..].iter().fold(conditions[0], |all, &next| b.binary(Op::And, all, next));
        // The loop might never have branched on it.
        let frozen = b.op(Op::Freeze, &[all]);
        self.guards
            .push((b.place(guard), if conditions.len() == 1 && is_never_poison(b.f, all) { all } else { frozen }));
    }
}

/// A comparison that stays as it is can settle later ones.
fn is_never_poison(f: &Function, condition: Value) -> bool {
    let test = if f.op(condition) == Op::Xor { f.operand(condition, 0) } else { condition };
    f.op(test) == Op::ICmp && f.ty(f.operand(test, 0)).is_managed() && f.flags(test).is_empty()
}

/// Whether a node with invariant operands gives the same in every iteration.
fn is_steady(f: &Function, aliases: &mut Aliases, writers: &[Access], node: Value) -> bool {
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
fn varying_term(f: &Function, shape: &Shape, sum: Value) -> Option<Value> {
    let (Op::Add | Op::Sub, &[left, right]) = (f.op(sum), f.operands(sum)) else { return None };
    let [is_left_fixed, is_right_fixed] = [left, right].map(|term| shape.is_invariant(f, term));
    (is_left_fixed != is_right_fixed).then_some(if is_left_fixed { right } else { left })
}

/// Whether `index` is plus or minus `phi`, plus something invariant.
fn follows(f: &Function, shape: &Shape, index: Value, phi: Value) -> bool {
    std::iter::successors(Some(index), |&sum| varying_term(f, shape, sum)).take(MAX_SUMS + 1).any(|term| term == phi)
}

/// Such an index where its phi is `at`, in the type of that.
fn evaluate(b: &mut Builder, shape: &Shape, index: Value, at: Value) -> Value {
    let Some(varying) = varying_term(b.f, shape, index) else { return at };
    let terms = b.f.args::<2>(index).map(|term| match term == varying {
        true => evaluate(b, shape, term, at),
        false => b.cast(Op::SExt, term, b.f.ty(at)),
    });
    b.op(b.f.op(index), &terms)
}

/// `for (i = c; i < n; i++)` needs no check that `i` is in `0..n`, if `c` is not negative.
fn is_proved(f: &Function, shape: &Shape, counter: Counter, range: (IntPred, Value, Value)) -> bool {
    let Counter { phi, step, lead, pred, limit } = counter;
    let start = shape.start_of(f, phi);
    let is_tested_on_entry = || {
        let &[entry] = f.preds(shape.preheader) else { return false };
        let branch = f.terminator(entry.block);
        let test = (f.op(branch) == Op::Branch).then(|| relation(f, branch, entry.succ_index as usize)).flatten();
        test == Some((IntPred::Slt, start, limit)) || test == Some((IntPred::Sgt, limit, start))
    };
    range == (IntPred::Ult, phi, limit)
        && (step, lead, pred) == (1, 1, IntPred::Slt)
        && f.const_signed(start).is_some_and(|start| start >= 0)
        && is_tested_on_entry()
}
