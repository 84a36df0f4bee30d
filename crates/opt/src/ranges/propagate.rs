//! Conditional constant and range propagation: the work of SCCP and of correlated value propagation, without iterating.
//!
//! One walk down the dominator tree computes each integer's range and narrows it by the branches on the way. An edge
//! that can't be taken gives nothing to the phis behind it. A loop's phis are described by induction. What has only one
//! possible value becomes a constant, a switch loses its impossible cases, a check for overflow that can't fail goes,
//! and other operations become simpler or get flags.
//!
//! Leaves branches on constants for `simplify-cfg`.

use graver_ir::analysis::{Dominators, refill};
use graver_ir::values::IntRange;
use graver_ir::{Block, Edge, EntityRef, Flags, FnAttrs, Function, Module, NodeData, Op, Props, Type, Value};

use super::facts::Checkpoint;
use super::induction::Header;
use super::simplify::{Simpler, Site};
use super::{RangeFacts, is_tracked};
use crate::edit::remove_case;
use crate::{Context, Pass, Rewrites};

#[derive(Default)]
pub(crate) struct Propagate {
    facts: RangeFacts,
    /// The state before each block on the path from the root.
    scopes: Vec<Checkpoint>,
    is_reached: Vec<bool>,
    /// Each switch whose operand is not wholly unknown.
    switches: Vec<(Block, IntRange)>,
    /// Values that lost a use.
    released: Vec<Value>,
}

impl Pass for Propagate {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        cx.analyses.need_dominators(f);
        let module = cx.module;
        let dominators = cx.analyses.dominators(f);
        self.facts.reset();
        self.scopes.clear();
        refill(&mut self.is_reached, f.block_count(), false);
        self.is_reached[Function::ENTRY.index()] = true;
        for &block in dominators.preorder() {
            if let Some(mark) = self.scopes.drain(dominators.depth(block) as usize..).next() {
                self.facts.roll_back(mark);
            }
            self.scopes.push(self.facts.mark());
            if self.enter(f, module, dominators, block) {
                self.visit_nodes(f, module, &mut cx.rewrites, block);
                self.leave(f, module, dominators, block);
            }
        }
        for (block, interval) in self.switches.drain(..) {
            prune_switch(f, &mut cx.rewrites, block, interval);
        }
        for value in self.released.drain(..) {
            f.remove_if_dead(value);
        }
    }
}

impl Propagate {
    /// Returns whether the block can be reached.
    fn enter(&mut self, f: &Function, module: &Module, dominators: &Dominators, block: Block) -> bool {
        if let [edge] = *f.preds(block) {
            self.facts.assume_edge(f, module, edge);
            return self.is_reached[block.index()];
        }
        let is_later = |edge: &Edge| dominators.place(edge.block) >= dominators.place(block);
        if !f.preds(block).iter().any(is_later) {
            return self.is_reached[block.index()];
        }
        let is_natural_loop =
            f.preds(block).iter().all(|edge| !is_later(edge) || dominators.dominates(block, edge.block));
        if is_natural_loop {
            Header { f, module, dominators, block }.describe_phis(&mut self.facts);
        } else {
            for phi in f.phis(block).filter(|&phi| is_tracked(f.ty(phi))) {
                self.facts.define(phi, IntRange::full(f.ty(phi).bits()));
            }
        }
        self.is_reached[block.index()] || !is_natural_loop
    }

    fn visit_nodes(&mut self, f: &mut Function, module: &Module, rewrites: &mut Rewrites, block: Block) {
        let mut cursor = f.first_node(block);
        while let Some(node) = cursor {
            cursor = f.next(node);
            let op = f.op(node);
            if op != Op::Phi && f.operands(node).iter().any(|&operand| self.facts.constant(operand).is_some()) {
                self.substitute_constants(f, rewrites, node);
            }
            match op {
                Op::Assume => self.facts.assume(f, module, f.operand(node, 0), true),
                Op::Load | Op::Store => self.note_access(f, module, node),
                // No one will ask about an address that is only accessed.
                Op::PtrAdd
                    if f.has_one_use(node) && f.users(node).all(|user| matches!(f.op(user), Op::Load | Op::Store)) => {}
                _ if op.has(Props::OVERFLOWS) && is_tracked(f.ty(node)) => self.visit_check(f, module, rewrites, node),
                _ if op.is_pure() && is_tracked(f.ty(node)) => {
                    self.visit_pure_node(f, module, rewrites, node);
                }
                _ => {}
            }
        }
    }

    #[inline]
    fn visit_pure_node(&mut self, f: &mut Function, module: &Module, rewrites: &mut Rewrites, node: Value) {
        let interval = self.facts.compute(f, module, node);
        if let Some(bits) = interval.constant().filter(|&bits| can_stand_for(f, bits, node)) {
            if rewrites.allow() {
                let constant = f.constant(f.ty(node), bits);
                f.replace_uses(node, constant);
                self.released.push(node);
            }
            return;
        }
        if !interval.is_full() {
            self.facts.define(node, interval);
        }
        match (Site { f, module, facts: &self.facts, node }).simpler() {
            Some(Simpler::Operand(index)) if rewrites.allow() => {
                f.replace_uses(node, f.operand(node, index));
                self.released.push(node);
            }
            Some(Simpler::Operation(data)) if rewrites.allow() => f.set_data(node, data),
            _ => {}
        }
    }

    /// Makes plain arithmetic of an operation that reports an overflow, if there can be none.
    fn visit_check(&mut self, f: &mut Function, module: &Module, rewrites: &mut Rewrites, node: Value) {
        let (op, is_signed) = f.op(node).plain_arithmetic();
        let flags = Site { f, module, facts: &self.facts, node }.no_wrap_flags(op, Flags::NONE);
        if flags.contains(if is_signed { Flags::NSW } else { Flags::NUW }) && rewrites.allow() {
            let operands = f.args::<2>(node);
            let data = NodeData::new(op, f.ty(node)).with_flags(flags);
            let plain = f.before(node).node(data, &operands);
            let no = f.constant(Type::I1, 0);
            f.replace_uses(f.result(node, 1), no);
            f.replace_uses(node, plain);
            self.released.push(node);
            self.visit_pure_node(f, module, rewrites, plain);
        }
    }

    fn substitute_constants(&mut self, f: &mut Function, rewrites: &mut Rewrites, node: Value) {
        for index in 0..f.operands(node).len() {
            let operand = f.operand(node, index);
            if let Some(bits) = self.facts.constant(operand)
                && !f.is_constant(operand)
                && can_stand_for(f, bits, operand)
                && rewrites.allow()
            {
                let constant = f.constant(f.ty(operand), bits);
                f.set_operand(node, index, constant);
                self.released.push(operand);
            }
        }
    }

    /// A pointer that was accessed is not null.
    #[inline]
    fn note_access(&mut self, f: &Function, module: &Module, node: Value) {
        let mut base = f.operand(node, 0);
        if f.op(base) == Op::PtrAdd && f.flags(base).contains(Flags::INBOUNDS) {
            base = f.operand(base, 0);
        }
        let may_be_null = f.mem(node).is_volatile() || f.attrs.contains(FnAttrs::NULL_IS_VALID);
        let is_worth_noting = !f.has_one_use(base) && self.facts.recorded(base).is_none();
        if is_worth_noting && f.ty(base) == Type::PTR && !may_be_null && !f.is_constant(base) {
            self.facts.narrow(f, module, base, IntRange::nonzero(64));
        }
    }

    /// Marks the successors that can be reached, and adds this block's share to their phis.
    fn leave(&mut self, f: &Function, module: &Module, dominators: &Dominators, block: Block) {
        let terminator = f.terminator(block);
        if f.op(terminator) == Op::Switch && is_tracked(f.ty(f.operand(terminator, 0))) {
            self.switches.push((block, self.facts.interval(f, module, f.operand(terminator, 0))));
        }
        let only_exit = self.facts.known_exit(f, module, block);
        for (index, succ) in f.succs(block).iter().enumerate() {
            if only_exit.is_some_and(|exit| exit != index) || dominators.place(succ.block) <= dominators.place(block) {
                continue;
            }
            self.is_reached[succ.block.index()] = true;
            if f.has_phis(succ.block) {
                let mark = self.facts.mark();
                if f.succs(block).len() > 1 {
                    self.facts.assume_edge(f, module, Edge::new(block, index));
                }
                for phi in f.phis(succ.block).filter(|&phi| is_tracked(f.ty(phi))) {
                    let incoming = self.facts.interval(f, module, f.operand(phi, succ.pred_index as usize));
                    self.facts.define(phi, self.facts.recorded(phi).map_or(incoming, |old| old.union(incoming)));
                }
                self.facts.roll_back(mark);
            }
        }
    }
}

/// Whether a constant may replace a value that equals it. An address other than null would lose the pointer's object.
#[inline]
fn can_stand_for(f: &Function, bits: u64, value: Value) -> bool {
    bits == 0 || !f.ty(value).is_ptr()
}

/// Removes the cases outside `interval`, and the default if the others cover it.
fn prune_switch(f: &mut Function, rewrites: &mut Rewrites, block: Block, interval: IntRange) {
    let switch = f.terminator(block);
    for index in (1..f.operands(switch).len()).rev() {
        if f.const_bits(f.operand(switch, index)).is_some_and(|case| !interval.contains(case)) && rewrites.allow() {
            remove_case(f, block, index);
        }
    }
    let is_covered = (f.operands(switch).len() as u64 - 1) > interval.span();
    let has_default = f.first_node(f.succs(block)[0].block).is_some_and(|node| f.op(node) != Op::Unreachable);
    if is_covered && has_default && rewrites.allow() {
        let nowhere = f.add_block();
        f.at_end(nowhere, f.loc(switch)).terminate(Op::Unreachable, &[], &[]);
        f.redirect_edge(Edge::new(block, 0), nowhere);
    }
}
