//! Memcpy optimization: simplifies `MemCopy`, `MemMove` and `MemSet`.
//!
//! One that fits a register becomes a load and a store, which the other passes understand. A copy out of a temporary
//! looks back for what filled the temporary, and goes to the origin instead; `dead-stores` then removes the detour.
//! [`calls`] and [`constant_copies`] remove other temporaries.
//!
//! Keeps the CFG.

mod calls;
mod constant_copies;

use graver_ir::{Flags, FnAttrs, Function, MemOperand, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::alias::{Access, AccessKind, AliasCache, Aliases, Location, UNKNOWN_SIZE};
use crate::analysis::pointer::PointerWalker;
use crate::bits::repeat_byte;
use crate::{Context, Pass, Rewrites};

/// How many nodes a copy looks back over.
const MAX_DISTANCE: usize = 64;

#[derive(Default)]
pub(crate) struct MemcpyOpt {
    aliases: AliasCache,
    walker: PointerWalker,
}

impl Pass for MemcpyOpt {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        for node in f.values() {
            if !matches!(f.op(node), Op::MemCopy | Op::MemMove | Op::MemSet) || !f.mem(node).is_simple() {
                continue;
            }
            let [destination, source, count] = f.args(node);
            if f.is_zero(count) || destination == source {
                if cx.rewrites.allow() {
                    f.remove(node);
                }
            } else if let Some(bytes @ (1 | 2 | 4 | 8)) = f.const_bits(count)
                && !f.may_copy_references(node)
            {
                use_register(f, node, Type::int(8 * bytes as u32), &mut cx.rewrites);
            } else if f.op(node) == Op::MemSet {
                continue;
            } else if constant_copies::read_in_place(f, &mut aliases, &mut self.walker, node, &mut cx.rewrites) {
                // What pointed into the slot now points into another object.
                aliases = Aliases::new(cx.module, &mut self.aliases);
            } else if calls::read_in_place(f, &mut aliases, node, &mut cx.rewrites) {
                continue;
            } else if !f.attrs.contains(FnAttrs::NO_LIBRARY) {
                // This may turn one of the three library functions into another.
                simplify_copy(f, &mut aliases, node, &mut cx.rewrites);
            }
        }
    }
}

fn use_register(f: &mut Function, node: Value, ty: Type, rewrites: &mut Rewrites) {
    let [destination, source, _] = f.args(node);
    let operand = f.mem(node);
    let fill_byte = if f.op(node) == Op::MemSet { f.const_bits(source) } else { None };
    if f.op(node) == Op::MemSet && fill_byte.is_none() || !rewrites.allow() {
        return;
    }
    let value = match fill_byte {
        Some(byte) => repeat_byte(f, byte, ty),
        None => f.before(node).load(ty, source, MemOperand::aligned(operand.source_align()).with_bytewise(true)),
    };
    f.before(node).store(destination, value, MemOperand::aligned(operand.align()));
    f.remove(node);
}

fn simplify_copy(f: &mut Function, aliases: &mut Aliases, copy: Value, rewrites: &mut Rewrites) {
    let source = aliases.source(f, copy);
    let destination = aliases.location(f, f.operand(copy, 0), source.size);
    if f.op(copy) == Op::MemMove && are_apart(aliases, &source, &destination) && rewrites.allow() {
        f.set_data(copy, NodeData { op: Op::MemCopy, ..f.data(copy) });
    }
    if source.size == UNKNOWN_SIZE || !source.object.is_on_stack(f) {
        return;
    }
    let mut between = SmallVec::<[Access; 8]>::new();
    let Some(writer) = last_writer(f, aliases, copy, &source, &mut between) else { return };
    match (writer.kind, writer.location.offset_of(&source)) {
        (AccessKind::Discard, Some(_)) if rewrites.allow() => f.remove(copy),
        (AccessKind::Fill, Some(_)) if rewrites.allow() => {
            f.set_data(copy, NodeData::memory(Op::MemSet, Type::VOID, MemOperand::aligned(f.mem(copy).align())));
            f.set_operand(copy, 1, f.operand(writer.node, 1));
        }
        (AccessKind::Copy, Some(offset)) => {
            let origin = aliases.source(f, writer.node);
            if f.op(writer.node) == Op::MemMove && aliases.may_change(f, &writer, &origin) {
                return;
            }
            // A move in Rust ends the origin's life. That can wait until after this copy.
            let changes_origin = |access: &Access| aliases.may_change(f, access, &origin);
            let end = match obstacle_among(f, &between, Op::LifetimeEnd, &origin, changes_origin) {
                Obstacle::None => None,
                Obstacle::Marker(end) if f.block(end) == f.block(copy) => Some(end),
                Obstacle::Marker(_) | Obstacle::Other => return,
            };
            let op = if are_apart(aliases, &origin, &destination) { Op::MemCopy } else { Op::MemMove };
            // Addresses in different spaces don't tell in which direction to move.
            let is_ordered = op == Op::MemCopy || f.ty(f.operand(writer.node, 1)) == f.ty(f.operand(copy, 0));
            if is_ordered && rewrites.allow() {
                read_from_origin(f, copy, op, writer.node, offset);
                if let Some(end) = end {
                    f.move_before(f.next(copy).expect("a terminator"), end);
                }
            }
        }
        (AccessKind::Call, _) => calls::write_in_place(f, aliases, copy, &writer, &destination, &between, rewrites),
        _ => {}
    }
}

fn are_apart(aliases: &mut Aliases, source: &Location, destination: &Location) -> bool {
    source.is_constant || !aliases.may_overlap(source, destination)
}

/// The nearest earlier access that may change `location`. Those after it go into `between`.
fn last_writer(
    f: &Function,
    aliases: &mut Aliases,
    from: Value,
    location: &Location,
    between: &mut SmallVec<[Access; 8]>,
) -> Option<Access> {
    for node in f.nodes_leading_to(from).take(MAX_DISTANCE) {
        match aliases.access(f, node) {
            Some(access) if aliases.may_change(f, &access, location) => return Some(access),
            access => between.extend(access),
        }
    }
    None
}

fn read_from_origin(f: &mut Function, copy: Value, op: Op, earlier: Value, offset: u64) {
    let origin = f.operand(earlier, 1);
    let align = f.mem(earlier).source_align().at_offset(offset);
    let origin = f.before(copy).offset(origin, offset as i64, Flags::NONE);
    f.set_data(copy, NodeData::memory(op, Type::VOID, f.mem(copy).with_source_align(align).with_scopes(None)));
    f.set_operand(copy, 1, origin);
}

/// What stands in the way of moving an access across some others.
enum Obstacle {
    None,
    /// Only this marker of the accessed slot's lifetime, which may move along.
    Marker(Value),
    Other,
}

/// `marker` is the kind of marker that may move.
fn obstacle_among(
    f: &Function,
    accesses: &[Access],
    marker: Op,
    location: &Location,
    mut conflicts: impl FnMut(&Access) -> bool,
) -> Obstacle {
    let mut obstacles = accesses.iter().filter(|access| conflicts(access)).map(|access| access.node);
    let Some(first) = obstacles.next() else { return Obstacle::None };
    let is_own_marker = f.op(first) == marker && location.object.root() == Some(f.operand(first, 0));
    if is_own_marker && obstacles.next().is_none() { Obstacle::Marker(first) } else { Obstacle::Other }
}
