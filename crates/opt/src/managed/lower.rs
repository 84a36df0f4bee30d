//! Brings managed code into the form that the other passes expect.
//!
//! - A guard becomes a branch to an *exit*: a call of the runtime that, for now, neither returns nor unwinds. So it is
//!   cold, and stays an exit of the whole frame when its function is inlined.
//! - Calls of operations get the attributes that their roles imply, and an allocation its publication barrier.
//! - Casts of managed pointers are pinned.
//! - Variables leave the stack even without optimization, since a stack map lists only values.

use graver_ir::{
    CallSite, Edge, Flags, FnAttrs, Function, NodeData, Op, ParamAttrs, ParamFlags, Role, RuntimeFn, Type, Value,
};
use smallvec::SmallVec;

use super::after_return;
use crate::edit::cut_block_at;
use crate::sroa::ScalarReplacement;
use crate::{Context, Level, Pass};

/// The odds against a guard's failing.
const PASSING_WEIGHT: u32 = 1 << 20;

#[derive(Default)]
pub(super) struct LowerGuards {
    nodes: Vec<Value>,
    promotion: ScalarReplacement,
}

impl Pass for LowerGuards {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.is_managed() {
            return;
        }
        cx.rewrites.force();
        if cx.level < Level::O1 || f.attrs.contains(FnAttrs::OPT_NONE) {
            self.promotion.run(f, cx);
        }
        // Last to first, so that splitting a block moves little.
        self.nodes.extend(f.blocks().flat_map(|block| f.nodes_reversed(block)));
        for node in self.nodes.drain(..) {
            match (f.op(node), cx.module.role(f, node)) {
                (Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast, _) => pin_cast(f, node),
                (Op::PtrMask, _) if f.ty(node).is_managed() => mask_by_offset(f, node),
                (_, Some(Role::Guard)) => {
                    let condition = if cx.module.managed.fails_guards { f.boolean(false) } else { f.operand(node, 1) };
                    branch_to_exit(f, node, condition, 1);
                }
                (_, Some(Role::Deoptimize)) => {
                    let exit = exit_like(f, node, 0);
                    f.insert_before(node, exit);
                    cut_block_at(f, node);
                }
                (_, Some(role)) => apply_role(f, node, role),
                (_, None) => {}
            }
        }
    }
}

/// An exit with the state of `model` and all but the first `skipped` of its arguments, in no block yet.
fn exit_like(f: &mut Function, model: Value, skipped: usize) -> Value {
    let attrs = FnAttrs::NO_RETURN | FnAttrs::NO_UNWIND | FnAttrs::COLD | FnAttrs::NO_TAIL;
    let CallSite { conv, state, .. } = f.call_site(model).clone();
    let args: SmallVec<[ParamAttrs; 4]> = f.listed_arg_attrs(model).iter().skip(skipped).copied().collect();
    let data = f.call_data(Op::Call, CallSite { conv, attrs, state, ..CallSite::default() }, &args);
    let mut operands = SmallVec::<[Value; 16]>::from_elem(f.runtime(RuntimeFn::DEOPTIMIZE), 1);
    operands.extend_from_slice(&f.operands(model)[1 + skipped..]);
    f.create(data, &operands, f.loc(model))
}

/// Replaces `guard` by a branch that leaves through an exit like it unless `condition` holds.
pub(crate) fn branch_to_exit(f: &mut Function, guard: Value, condition: Value, skipped: usize) {
    let block = f.block(guard);
    let loc = f.loc(guard);
    let flags = f.flags(guard) & Flags::IMPLICIT;
    let passed = f.split_block(guard);
    let failed = f.add_block();
    let exit = exit_like(f, guard, skipped);
    f.remove(guard);
    f.append(failed, exit);
    f.at_end(failed, loc).terminate(Op::Unreachable, &[], &[]);
    let branch = f.at_end(block, loc).branch(condition, passed, failed);
    f.set_flags(branch, flags);
    f.set_weight(Edge::new(block, 0), PASSING_WEIGHT);
    f.set_weight(Edge::new(block, 1), 1);
}

fn apply_role(f: &mut Function, call: Value, role: Role) {
    let silent = FnAttrs::NO_WRITE | FnAttrs::NO_UNWIND | FnAttrs::ARG_MEMORY_ONLY | FnAttrs::GC_LEAF;
    f.call_site_mut(call).attrs |= match role {
        Role::Pure => silent | FnAttrs::NO_READ | FnAttrs::WILL_RETURN,
        Role::Checkpoint => silent,
        Role::Allocate | Role::Poll | Role::Barrier | Role::OldBarrier => FnAttrs::ARG_MEMORY_ONLY,
        Role::Opaque | Role::Once | Role::Guard | Role::Deoptimize => return,
    };
    let mut args: SmallVec<[ParamAttrs; 4]> = (0..f.call_args(call).len()).map(|i| f.arg_attrs(call, i)).collect();
    for (attrs, _) in args.iter_mut().zip(f.call_args(call)).filter(|(_, arg)| f.ty(**arg).is_ptr()) {
        attrs.flags |= ParamFlags::READ_ONLY;
    }
    f.set_arg_attrs(call, &args);
    if role == Role::Allocate {
        f.call_site_mut(call).result_attrs.flags |= ParamFlags::NO_ALIAS | ParamFlags::NON_NULL;
        f.before(after_return(f, call)).node(NodeData::new(Op::Publish, Type::VOID), &[call]);
    }
}

fn pin_cast(f: &mut Function, cast: Value) {
    let source = f.operand(cast, 0);
    let to = f.ty(cast);
    let from = f.ty(source);
    if !from.is_managed() && !to.is_managed() {
        return;
    }
    // The bits of a constant are no object's address, and stay as they are.
    let is_fixed = f.op(source) == Op::Const;
    let mut b = f.before(cast);
    let op = if from.is_managed() && !is_fixed { Op::RefToInt } else { Op::PtrToInt };
    let bits = if from.is_ptr() { b.cast(op, source, from.with_element(Type::I64)) } else { source };
    let op = if to.is_managed() && !is_fixed { Op::IntToRef } else { Op::IntToPtr };
    let result = if to.is_ptr() { b.cast(op, bits, to) } else { bits };
    f.replace(cast, result);
}

/// As a sum, the result is seen to be derived from the operand.
fn mask_by_offset(f: &mut Function, node: Value) {
    let [pointer, mask] = f.args(node);
    let mut b = f.before(node);
    let bits = b.cast(Op::RefToInt, pointer, b.f.ty(mask));
    let masked = b.binary(Op::And, bits, mask);
    let offset = b.binary(Op::Sub, masked, bits);
    let sum = b.ptr_add(pointer, offset, 1, Flags::NONE);
    f.replace(node, sum);
}
