//! How long a callee would be at one call, once the code that the arguments decide has folded away.

use graver_ir::analysis::refill;
use graver_ir::values::IntRange;
use graver_ir::{CostKind, EntityRef, Function, Module, Op, Value};

use super::Candidate;
use crate::analysis::address::strip_constant_offsets;
use crate::analysis::cost::{CALL_SIZE, CostModel};
use crate::ranges::{RangeFacts, is_tracked};

/// A longer callee is not examined at each call: it would be copied whole before it shrank.
const MAX_ESTIMATED_SIZE: u32 = 400;
/// The gain from turning an indirect call into a direct one.
const DIRECT_CALL_BONUS: u32 = 4 * CALL_SIZE;

#[derive(Default)]
pub(super) struct Estimator {
    facts: RangeFacts,
    is_passed: Vec<bool>,
    is_reached: Vec<bool>,
    /// The values that point into a stack slot of the caller, which may then leave memory.
    is_local: Vec<bool>,
}

impl Estimator {
    /// A quick test that [`Estimator::size_at`] could succeed.
    pub fn may_fit(f: &Function, Candidate { call, summary, .. }: Candidate, limit: u32) -> bool {
        let is_telling = |&arg: &_| f.is_constant(arg) || is_stack_address(f, arg);
        summary.size <= limit || summary.size <= MAX_ESTIMATED_SIZE && f.call_args(call).iter().any(is_telling)
    }

    /// `None` if it is above `limit`.
    pub fn size_at(
        &mut self,
        module: &Module,
        costs: CostModel,
        f: &Function,
        candidate: Candidate,
        limit: u32,
    ) -> Option<u32> {
        if candidate.summary.size <= limit {
            return Some(candidate.summary.size);
        }
        if !Estimator::may_fit(f, candidate, limit) {
            return None;
        }
        let bonus = self.bind_arguments(module, f, candidate);
        self.walk(module, costs, candidate, limit + bonus).map(|size| size.min(limit))
    }

    /// Returns the gain that the walk won't see.
    fn bind_arguments(&mut self, module: &Module, f: &Function, Candidate { call, body, .. }: Candidate) -> u32 {
        self.facts.reset();
        refill(&mut self.is_local, body.value_count(), false);
        let mut bonus = 0;
        for (&param, &arg) in body.params().iter().zip(f.call_args(call)).filter(|(_, arg)| is_tracked(f.ty(**arg))) {
            self.facts.define(param, RangeFacts::default().interval(f, module, arg));
            self.is_local[param.index()] = is_stack_address(f, arg);
            let calls_it = |user| body.op(user).is_call() && body.operand(user, 0) == param;
            if f.op(arg) == Op::Symbol && body.users(param).any(calls_it) {
                bonus += DIRECT_CALL_BONUS;
            }
        }
        bonus
    }

    fn walk(
        &mut self,
        module: &Module,
        costs: CostModel,
        Candidate { body, summary, .. }: Candidate,
        limit: u32,
    ) -> Option<u32> {
        refill(&mut self.is_passed, body.block_count(), false);
        refill(&mut self.is_reached, body.block_count(), false);
        self.is_reached[Function::ENTRY.index()] = true;
        let mut size = 0;
        for &block in &summary.blocks {
            self.is_passed[block.index()] = true;
            if !self.is_reached[block.index()] {
                continue;
            }
            let is_cycle_head =
                body.preds(block).iter().any(|pred| pred.block == block || !self.is_passed[pred.block.index()]);
            let mut exit = None;
            for node in body.nodes(block) {
                let op = body.op(node);
                let is_free = match op {
                    Op::Load | Op::Store => self.is_local[body.operand(node, 0).index()],
                    Op::PtrAdd if body.is_constant(body.operand(node, 1)) => {
                        self.is_local[node.index()] = self.is_local[body.operand(node, 0).index()];
                        true
                    }
                    Op::Branch | Op::Switch => {
                        exit = self.facts.known_exit(body, module, block);
                        exit.is_some()
                    }
                    Op::Phi if is_tracked(body.ty(node)) && !is_cycle_head => {
                        let incoming = body.preds(block).iter().zip(body.operands(node));
                        let live = incoming.filter(|(pred, _)| self.is_reached[pred.block.index()]);
                        let interval = live.map(|(_, &value)| self.facts.interval(body, module, value));
                        self.facts.define(node, interval.reduce(IntRange::union)?);
                        true
                    }
                    _ if op.is_pure() && is_tracked(body.ty(node)) => {
                        let interval = self.facts.compute(body, module, node);
                        self.facts.define(node, interval);
                        interval.constant().is_some()
                    }
                    _ => false,
                };
                size += if is_free { 0 } else { costs.of_node(body, node, CostKind::Size) };
                if size > limit {
                    return None;
                }
            }
            for (index, succ) in body.succs(block).iter().enumerate() {
                self.is_reached[succ.block.index()] |= exit.is_none_or(|exit| exit == index);
            }
        }
        Some(size)
    }
}

/// Whether a value is a fixed place in a stack slot.
#[inline]
pub(super) fn is_stack_address(f: &Function, value: Value) -> bool {
    let (base, _) = strip_constant_offsets(f, value);
    f.op(base) == Op::Alloca
}
