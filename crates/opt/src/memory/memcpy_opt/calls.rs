//! Removes the temporaries through which a call gives its result, or takes an argument.

use graver_ir::{FnAttrs, Function, Module, Op, ParamFlags, Use, Value};
use smallvec::SmallVec;

use super::{MAX_DISTANCE, Obstacle, obstacle_among};
use crate::Rewrites;
use crate::analysis::address::constant_step;
use crate::memory::alias::{Access, Aliases, Location, Object};

/// Call slot optimization: a call that fills a temporary, only to have it copied, is given the copy's destination.
pub(super) fn write_in_place(
    f: &mut Function,
    aliases: &mut Aliases,
    copy: Value,
    call: &Access,
    destination: &Location,
    between: &[Access],
    rewrites: &mut Rewrites,
) {
    let [target, temporary] = f.args(copy);
    if f.op(call.node) != Op::Call
        || f.block(call.node) != f.block(copy)
        || awaits_inlining(f, aliases.module, call.node)
    {
        return;
    }
    // A result is all that the callee leaves there: it can't count on what an earlier call left.
    let is_result = |&slot: &Use| f.user(slot) == call.node && flags_at(f, slot).contains(ParamFlags::STRUCT_RETURN);
    let Some(result) = only_other_use(f, temporary, copy).filter(is_result) else { return };
    let shape = f.stack_shape(temporary);
    let is_alike = matches!(destination.object, Object::Private(_))
        && matches!(aliases.location(f, temporary, shape.size).object, Object::Private(_))
        && f.ty(target) == f.ty(temporary)
        && destination.size == shape.size
        && f.mem(copy).align() >= shape.align
        && aliases.is_always_readable(f, destination);
    if !is_alike || aliases.may_interfere(f, call, destination) {
        return;
    }

    // The start of the destination's life, and the address of a field, can move in front of the call.
    let start = match obstacle_among(f, between, Op::LifetimeStart, destination, |access| {
        aliases.may_interfere(f, access, destination)
    }) {
        Obstacle::None => None,
        Obstacle::Marker(start) => Some(start),
        Obstacle::Other => return,
    };
    let since_call = || f.nodes_leading_to(copy).take_while(|&node| node != call.node);
    let is_late = |value: Value| since_call().any(|node| node == value);
    let is_target_late = is_late(target);
    if is_target_late && (constant_step(f, target).is_none() || is_late(f.operand(target, 0))) {
        return;
    }
    let may_skip_copy = since_call().chain([call.node]).any(|node| f.may_not_continue(node));
    let may_write_early = !may_skip_copy
        || aliases.dies_on_leaving(f, destination.object)
            && (start.is_some() || aliases.can_store_at(f, destination, call.node));
    if !may_write_early || !rewrites.allow() {
        return;
    }
    if let Some(start) = start {
        f.move_before(call.node, start);
    }
    if is_target_late {
        f.move_before(call.node, target);
    }
    redirect(f, aliases.module, result, target);
    f.call_site_mut(call.node).attrs -= FnAttrs::TAIL;
    f.remove(copy);
}

/// A call that only reads a temporary is given what that was copied from. Returns whether `copy` is gone.
pub(super) fn read_in_place(f: &mut Function, aliases: &mut Aliases, copy: Value, rewrites: &mut Rewrites) -> bool {
    let [temporary, origin] = f.args(copy);
    let Some(argument) = only_other_use(f, temporary, copy) else { return false };
    let call = f.user(argument);
    if !matches!(f.op(call), Op::Call | Op::Invoke) || f.has_state(call) || awaits_inlining(f, aliases.module, call) {
        return false;
    }
    let flags = flags_at(f, argument);
    let is_only_read = flags.contains(ParamFlags::NO_CAPTURE | ParamFlags::READ_ONLY)
        && !flags.intersects(ParamFlags::WRITABLE | ParamFlags::BY_VALUE);
    let shape = f.stack_shape(temporary);
    let source = aliases.source(f, copy);
    let is_alike = source.size == shape.size && f.mem(copy).source_align() >= shape.align;
    if !is_only_read || !is_alike || f.ty(origin) != f.ty(temporary) || f.may_copy_references(copy) {
        return false;
    }
    // The callee's accesses are not in the copy's scopes.
    let source = Location { scopes: None.into(), ..source };
    let Some(distance) = f.nodes_leading_to(call).take(MAX_DISTANCE).position(|node| node == copy) else {
        return false;
    };
    let between = f.nodes_leading_to(call).take(distance).chain([call]);
    let between: SmallVec<[Access; 8]> = between.filter_map(|node| aliases.access(f, node)).collect();
    let end =
        match obstacle_among(f, &between, Op::LifetimeEnd, &source, |access| aliases.may_overwrite(f, access, &source))
        {
            Obstacle::None => None,
            Obstacle::Marker(end) if f.op(call) == Op::Call && f.block(end) == f.block(call) => Some(end),
            Obstacle::Marker(_) | Obstacle::Other => return false,
        };
    if !rewrites.allow() {
        return false;
    }
    if let Some(end) = end {
        f.move_before(f.next(call).expect("a terminator"), end);
    }
    redirect(f, aliases.module, argument, origin);
    f.remove(copy);
    true
}

/// Whether the source demands inlining, which [`redirect`] might forbid.
fn awaits_inlining(f: &Function, module: &Module, call: Value) -> bool {
    let declaration = f.callee(call).and_then(|callee| module.symbols[callee].as_function());
    let attrs = f.call_site(call).attrs | declaration.map_or(FnAttrs::empty(), |function| function.attrs);
    attrs.contains(FnAttrs::ALWAYS_INLINE)
}

/// Gives a call the other side of a copy in place of its temporary.
fn redirect(f: &mut Function, module: &Module, argument: Use, pointer: Value) {
    let call = f.user(argument);
    f.set_use(argument, pointer);
    f.clear_scopes(call);
    // The two sides may differ in type. Once inlined, the callee's tags would set its accesses apart from ours.
    if !module.alias_tags.tags.is_empty() {
        f.call_site_mut(call).attrs |= FnAttrs::NO_INLINE;
    }
}

/// If `temporary` is a stack slot, its one use besides `copy` and the markers of its lifetime.
fn only_other_use(f: &Function, temporary: Value, copy: Value) -> Option<Use> {
    if f.op(temporary) != Op::Alloca || f.uses(temporary).nth(MAX_DISTANCE).is_some() {
        return None;
    }
    let is_other = |user: Value| user != copy && !matches!(f.op(user), Op::LifetimeStart | Op::LifetimeEnd);
    let mut uses = f.uses(temporary).filter(|&slot| is_other(f.user(slot)));
    uses.next().filter(|_| uses.next().is_none())
}

/// What a call promises of one of its operands.
fn flags_at(f: &Function, slot: Use) -> ParamFlags {
    match f.operand_index(slot).checked_sub(1) {
        Some(index) => f.arg_attrs(f.user(slot), index).flags,
        None => ParamFlags::empty(),
    }
}
