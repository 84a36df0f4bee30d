//! The worklist algorithm: tries the rules on every instruction until none applies.
//!
//! One sweep in reverse postorder meets each operand before its user, so most nodes are visited once. A rewrite queues
//! the nodes that it made, and those neighbours that the sweep has already passed.
//!
//! The rules move towards the canonical forms and never back, but stopping doesn't rest on that: a run may make only
//! [`FUEL_PER_NODE`] rewrites for each node that it started with. A debug build treats running out as a cycle of rules.

use graver_ir::analysis::refill;
use graver_ir::values::KnownBitsCache;
use graver_ir::{Block, EntityRef, Flags, Function, Op, Props, Type, Value};

use super::witness::Witness;
use super::{Phase, rules};
use crate::Context;

const FUEL_PER_NODE: usize = 32;
/// How many operands of wide phis a run may compute anew.
const MAX_WIDE_PHI_WORK: usize = 1 << 15;

/// The instruction that a rule is asked about.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub value: Value,
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    /// The first operand.
    pub a: Value,
    /// The second operand, or the first again if there is only one.
    pub b: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum VisitState {
    /// The sweep has yet to come to it.
    Ahead,
    Queued,
    Settled,
}

/// What is kept from one function to the next.
#[derive(Default)]
pub(super) struct CombinerBuffers {
    blocks: Vec<Block>,
    is_new: Vec<bool>,
    nodes: Vec<Value>,
    worklist: Worklist,
    cache: KnownBitsCache,
    assumptions: Vec<Value>,
}

#[derive(Default)]
struct Worklist {
    states: Vec<VisitState>,
    queue: Vec<Value>,
}

impl Worklist {
    #[inline]
    fn push(&mut self, node: Value) {
        if std::mem::replace(&mut self.states[node.index()], VisitState::Queued) != VisitState::Queued {
            self.queue.push(node);
        }
    }

    #[inline]
    fn revisit(&mut self, node: Value) {
        if self.states.get(node.index()) == Some(&VisitState::Settled) {
            self.push(node);
        }
    }
}

/// All that a rule may use. A rule returns the value that replaces its node, or the node itself if it changed that in
/// place. A rule that returns nothing has built no instruction.
pub(super) struct Combiner<'a, 'cx> {
    pub f: &'a mut Function,
    pub cx: &'a mut Context<'cx>,
    pub phase: Phase,
    /// New instructions go in front of this one.
    pub anchor: Value,
    pub cache: &'a mut KnownBitsCache,
    /// The last few `Assume`s that the sweep has met.
    pub assumptions: &'a mut Vec<Value>,
    pub witness: Option<Box<Witness<'cx>>>,
    /// What is left of [`MAX_WIDE_PHI_WORK`].
    pub wide_phi_work: usize,
    worklist: &'a mut Worklist,
    fuel: usize,
    has_dominators: bool,
}

pub(super) fn run(f: &mut Function, cx: &mut Context, phase: Phase, only_new: bool, buffers: &mut CombinerBuffers) {
    let CombinerBuffers { blocks, is_new, nodes, worklist, cache, assumptions } = buffers;
    cx.analyses.need_order(f);
    blocks.clear();
    blocks.extend_from_slice(cx.analyses.order(f).blocks());
    if only_new {
        // Most blocks are as the last run left them.
        refill(is_new, f.block_count(), false);
        let new = f.values().skip(*cx.combined_values).filter(|&value| f.op(value) != Op::Removed);
        for block in new.filter_map(|value| f.defining_block(value)) {
            is_new[block.index()] = true;
        }
        blocks.retain(|block| is_new[block.index()]);
    }
    refill(&mut worklist.states, f.value_count(), VisitState::Ahead);
    if only_new {
        worklist.states.fill(VisitState::Settled);
        for node in blocks.iter().flat_map(|&block| f.nodes(block)) {
            worklist.states[node.index()] = VisitState::Ahead;
        }
    }
    cache.reset(f);
    assumptions.clear();
    let anchor = f.terminator(Function::ENTRY);
    let fuel = FUEL_PER_NODE * f.value_count();
    let witness = cx.rewrites.watcher().map(Witness::new);
    let mut combiner = Combiner {
        f,
        cx,
        phase,
        anchor,
        cache,
        assumptions,
        witness,
        wide_phi_work: MAX_WIDE_PHI_WORK,
        worklist,
        fuel,
        has_dominators: false,
    };
    for &block in blocks.iter() {
        nodes.clear();
        nodes.extend(combiner.f.nodes(block));
        for &node in nodes.iter() {
            let mut next = Some(node);
            while let Some(node) = next {
                combiner.visit(node);
                next = combiner.worklist.queue.pop();
            }
        }
    }
    *cx.combined_values = f.value_count();
}

impl Combiner<'_, '_> {
    #[inline]
    fn visit(&mut self, value: Value) {
        self.worklist.states[value.index()] = VisitState::Settled;
        let op = self.f.op(value);
        if op == Op::Removed || self.cx.rewrites.is_exhausted() {
            return;
        }
        if self.f.is_dead(value) {
            self.cx.rewrites.record("combine/unused");
            if let Some(witness) = &mut self.witness {
                witness.note_change();
            }
            return self.remove(value);
        }
        if rules::may_apply_to(op) {
            self.rewrite(value, op);
        }
    }

    #[inline]
    fn rewrite(&mut self, value: Value, op: Op) {
        let (a, b) = match *self.f.operands(value) {
            [] => return,
            [a] => (a, a),
            [a, b, ..] => (a, b),
        };
        if self.fuel == 0 {
            return;
        }
        let node = Node { value, op, flags: self.f.flags(value), ty: self.f.ty(value), a, b };
        let first_new = self.f.value_count();
        self.anchor = value;
        self.cache.forget(value);
        if let Some(witness) = &mut self.witness {
            witness.turn_to_node(self.f);
        }
        match rules::apply(self, &node) {
            Some((replacement, rule)) => self.commit(value, replacement, rule, first_new),
            None => debug_assert!(self.made_since(first_new).next().is_none(), "a rule for {op:?} left instructions"),
        }
    }

    fn made_since(&self, first: usize) -> impl Iterator<Item = Value> {
        (first..self.f.value_count()).map(Value::new).filter(|&value| !self.f.is_constant(value))
    }

    fn commit(&mut self, node: Value, replacement: Value, rule: &'static str, first_new: usize) {
        self.cx.rewrites.record(rule);
        if let Some(witness) = &mut self.witness {
            witness.report(rule, self.cx.module, self.f, node, replacement);
        }
        self.fuel -= 1;
        debug_assert!(self.fuel > 0, "`{rule}` is part of a cycle");
        self.worklist.states.resize(self.f.value_count(), VisitState::Settled);
        self.revisit_users(node);
        if replacement == node {
            self.worklist.push(node);
        } else {
            debug_assert_eq!(self.f.ty(node), self.f.ty(replacement), "`{rule}` changed a type");
            self.f.replace_uses(node, replacement);
        }
        // Last in, first out: new operands are visited before their users.
        for made in (first_new..self.f.value_count()).rev().map(Value::new) {
            if !self.f.op(made).has(Props::CONSTANT.union(Props::FLOATING)) {
                self.worklist.push(made);
            }
        }
        if replacement != node {
            self.remove(node);
        }
    }

    fn revisit_users(&mut self, value: Value) {
        for user in self.f.users(value) {
            self.worklist.revisit(user);
        }
    }

    /// Removes an instruction whose results are unused.
    pub fn remove(&mut self, node: Value) {
        self.f.salvage(node);
        for index in (0..self.f.operands(node).len()).rev() {
            let operand = self.f.operand(node, index);
            self.f.truncate_operands(node, index);
            self.note_lost_use(operand);
        }
        self.f.remove(node);
    }

    /// A value without uses can go, and the last user of a value may now absorb it.
    #[inline]
    fn note_lost_use(&mut self, value: Value) {
        match self.f.first_use(value) {
            None if self.f.defining_block(value).is_some() => self.worklist.revisit(self.f.definer(value)),
            Some(slot) if self.f.next_use(slot).is_none() => self.worklist.revisit(self.f.user(slot)),
            _ => {}
        }
    }

    /// Changes an operand in place. The instruction's results must stay what they were.
    pub fn set_operand(&mut self, node: Value, index: usize, operand: Value) -> Value {
        let old = self.f.operand(node, index);
        self.f.set_operand(node, index, operand);
        self.note_lost_use(old);
        node
    }

    /// Gives the users of any result a replacement, for a rule that rewrites more than its own first result.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        if let Some(witness) = &mut self.witness {
            witness.replaced.push((old, new));
        }
        self.revisit_users(old);
        self.f.replace_uses(old, new);
        self.note_lost_use(old);
    }

    /// What a rule returns to have its instruction, which has no results, removed.
    pub fn delete(&mut self) -> Value {
        self.remove(self.anchor);
        self.anchor
    }

    pub fn dominates(&mut self, above: Block, below: Block) -> bool {
        // Exchanging successors makes the analyses look stale, but leaves the dominators as they are.
        if !std::mem::replace(&mut self.has_dominators, true) {
            self.cx.analyses.need_dominators(self.f);
        }
        self.cx.analyses.snapshot().dominators().dominates(above, below)
    }
}
