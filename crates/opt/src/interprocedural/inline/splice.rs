//! Replaces one call by a copy of its callee's body.

use graver_ir::{
    Align, Block, Copier, EntityRef, FnAttrs, Function, MemOperand, Module, NodeData, Op, ParamFlags, StackShape, Type,
    Value,
};
use smallvec::SmallVec;

use super::{attributes, unwinding};
use crate::edit::stop_unwinding;
use crate::interprocedural::{Summary, Traits};
use crate::memory::alias::scopes::ScopeInliner;

#[derive(Default)]
pub(crate) struct Splicer {
    copier: Copier,
    scopes: ScopeInliner,
    args: Vec<Value>,
    /// What runs where the callee returned: ends of lifetimes, and the restoring of the stack.
    epilogue: Vec<(Op, Value)>,
    returns: Vec<Block>,
}

impl Splicer {
    pub fn inline(&mut self, module: &Module, f: &mut Function, call: Value, callee: &Function, summary: &Summary) {
        f.attrs = attributes::merge(f.attrs, callee.attrs, summary.traits.contains(Traits::HAS_CYCLE));
        self.epilogue.clear();
        self.pass_arguments(f, call, callee);
        if summary.traits.contains(Traits::GROWS_STACK) {
            let saved = f.before(call).node(NodeData::new(Op::StackSave, Type::PTR), &[]);
            self.epilogue.push((Op::StackRestore, saved));
        }
        self.scopes.prepare(module, f, call, callee, summary.traits.contains(Traits::HAS_CYCLE));
        let first_value = f.value_count();
        let is_straight = callee.op(callee.terminator(Function::ENTRY)) == Op::Return;
        if is_straight && f.op(call) == Op::Call {
            let results = self.copier.copy_straight(callee, f, call, &self.args);
            for (old, &new) in f.results(call).zip(results) {
                f.replace_uses(old, new);
            }
            f.note_inlined(first_value, callee, f.loc(call));
        } else {
            self.splice_blocks(f, call, callee, summary);
        }
        self.scopes.annotate(f, callee, |node| self.copier.value(node));
        self.move_allocas(f, first_value, summary);
        for &(op, operand) in &self.epilogue {
            f.before(call).node(NodeData::new(op, Type::VOID), &[operand]);
        }
        let leaf = f.call_site(call).attrs & FnAttrs::GC_LEAF;
        if f.has_state(call) {
            for node in (first_value..f.value_count()).map(Value::new) {
                if f.has_state(node) {
                    crate::managed::inherit_state(f, call, node);
                }
            }
        }
        f.remove(call);
        if summary.traits.contains(Traits::HAS_CALLS) {
            for node in (first_value..f.value_count()).map(Value::new) {
                if matches!(f.op(node), Op::Call | Op::Invoke) {
                    // A tail call keeps off the callee's frame, but not off ours.
                    let site = f.call_site_mut(node);
                    site.attrs = site.attrs.difference(FnAttrs::TAIL) | leaf;
                }
            }
        }
    }

    /// What the last splice made of a node of the callee.
    pub fn copy_of(&self, node: Value) -> Option<Value> {
        self.copier.value(node)
    }

    fn pass_arguments(&mut self, f: &mut Function, call: Value, callee: &Function) {
        self.args.clear();
        for (index, param) in callee.signature.params.iter().enumerate() {
            let mut arg = f.call_args(call)[index];
            if param.attrs.flags.contains(ParamFlags::BY_VALUE) {
                let align = param.attrs.align.max(Align::new(8));
                let copy = f.add_alloca(StackShape::new(param.attrs.bytes.into(), align), f.loc(call));
                let bytes = f.constant(Type::I64, param.attrs.bytes.into());
                let mut b = f.before(call);
                b.node(NodeData::new(Op::LifetimeStart, Type::VOID), &[copy]);
                b.node(NodeData::memory(Op::MemCopy, Type::VOID, MemOperand::aligned(align)), &[copy, arg, bytes]);
                self.epilogue.push((Op::LifetimeEnd, copy));
                arg = copy;
            }
            self.args.push(arg);
        }
    }

    /// Moves the copied allocas to the entry. Each lives only as long as the call did, so that it can share a slot.
    fn move_allocas(&mut self, f: &mut Function, first_value: usize, summary: &Summary) {
        if !summary.traits.contains(Traits::HAS_ALLOCAS) {
            return;
        }
        for node in (first_value..f.value_count()).map(Value::new) {
            if f.op(node) != Op::Alloca {
                continue;
            }
            if !f.users(node).any(|user| f.op(user) == Op::LifetimeStart) {
                f.before(node).node(NodeData::new(Op::LifetimeStart, Type::VOID), &[node]);
                self.epilogue.push((Op::LifetimeEnd, node));
            }
            f.unlink(node);
            f.prepend(Function::ENTRY, node);
        }
    }

    /// Leaves the call, now without users, where the callee returns to.
    fn splice_blocks(&mut self, f: &mut Function, call: Value, callee: &Function, summary: &Summary) {
        let head = f.block(call);
        let loc = f.loc(call);
        let tail = f.split_block(call);
        let entry = f.add_block();
        f.at_end(head, loc).jump(entry);
        let first_value = f.value_count();
        self.copier.copy_body(callee, &summary.blocks, f, entry, &self.args);
        f.note_inlined(first_value, callee, loc);
        let blocks = (entry.index()..f.block_count()).map(Block::new);
        self.returns.clear();
        self.returns.extend(blocks.clone().filter(|&block| f.op(f.terminator(block)) == Op::Return));
        for (index, old) in f.results(call).enumerate() {
            let values: SmallVec<[Value; 4]> =
                self.returns.iter().map(|&block| f.operand(f.terminator(block), index)).collect();
            let new = match values[..] {
                [] => f.poison(f.ty(old)),
                [only] => only,
                _ => f.add_phi(tail, f.ty(old), &values),
            };
            f.replace_uses(old, new);
        }
        for &block in &self.returns {
            let loc = f.loc(f.terminator(block));
            f.remove(f.terminator(block));
            f.at_end(block, loc).jump(tail);
        }
        if f.op(call) == Op::Invoke {
            unwinding::redirect(f, call, blocks);
            stop_unwinding(f, tail, loc);
        }
    }
}
