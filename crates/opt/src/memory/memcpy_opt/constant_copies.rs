//! A stack slot that only ever holds a copy of constant memory gives way to that memory.

use std::ops::ControlFlow;

use graver_ir::{Flags, Function, Op, Value};
use smallvec::SmallVec;

use crate::Rewrites;
use crate::analysis::address::Base;
use crate::analysis::pointer::{PointerWalker, UseKind};
use crate::memory::alias::{Aliases, ESCAPE_LIMITS};

/// Returns whether `copy`, with the slot that it fills, is gone.
pub(super) fn read_in_place(
    f: &mut Function,
    aliases: &mut Aliases,
    walker: &mut PointerWalker,
    copy: Value,
    rewrites: &mut Rewrites,
) -> bool {
    let [slot, origin] = f.args(copy);
    let source = aliases.source(f, copy);
    if f.op(slot) != Op::Alloca || !source.is_constant {
        return false;
    }
    let shape = f.stack_shape(slot);
    let is_alike = source.size == shape.size && f.mem(copy).source_align() >= shape.align && f.ty(origin) == f.ty(slot);
    if !is_alike || !aliases.is_always_readable(f, &source) {
        return false;
    }

    // Once this function is inlined, the caller may write a parameter's memory, and with other types.
    let is_param = matches!(source.address.base, Base::Value(_));
    let mut doomed = SmallVec::<[Value; 8]>::new();
    let walk = walker.for_each_use(f, slot, ESCAPE_LIMITS, |used| {
        let user = used.user;
        match used.kind {
            _ if used.observes_address(f) => return ControlFlow::Break(()),
            UseKind::Offset | UseKind::Merge | UseKind::Inspect => {}
            // The callee may be inlined too.
            UseKind::Borrow { may_write: false } if !is_param || aliases.module.alias_tags.tags.is_empty() => {}
            UseKind::Read if !is_param || f.mem(user).alias_tag().is_none() => {}
            UseKind::Lifetime if f.operand(user, 0) == slot => doomed.push(user),
            UseKind::Write if f.op(user) == f.op(copy) && f.operands(user) == f.operands(copy) => doomed.push(user),
            _ => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    });
    if walk.is_break() || !rewrites.allow() {
        return false;
    }
    for node in doomed {
        f.remove(node);
    }
    let base = match source.address.base {
        Base::Symbol(symbol) => f.symbol(symbol, 0),
        Base::Value(param) => param,
    };
    let address = f.before(slot).offset(base, source.address.offset, Flags::ADDRESS);
    f.replace(slot, address);
    true
}
