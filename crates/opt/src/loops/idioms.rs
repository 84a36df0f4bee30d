//! Replaces what a counted loop does by something that does it at once.
//!
//! A store that walks through memory becomes a fill or a copy in the preheader. A loop that has no effect left goes;
//! the final values of its counters follow from the trip count.

use graver_ir::{Edge, FnAttrs, Function, MemOperand, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::induction::{Evolution, Induction, Trips};
use super::shape::{Shape, prepare_loops, remove_dead_nodes};
use crate::edit::redirect_like;
use crate::memory::alias::{Access, AccessKind, AliasCache, Aliases};
use crate::{Context, Pass, Rewrites};

const MAX_ACCESSES: usize = 16;

#[derive(Default)]
pub(crate) struct Idioms {
    aliases: AliasCache,
}

impl Pass for Idioms {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let loops = &cx.analyses.loops;
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        // The library's own functions may be written as such loops.
        let may_call_library = !f.attrs.contains(FnAttrs::NO_LIBRARY)
            && !matches!(&*cx.module.symbols[cx.symbol].name, b"memset" | b"memcpy" | b"memmove");
        for id in loops.iter() {
            let Some(shape) = Shape::of_innermost(f, loops, id).filter(|shape| shape.runs_to_latch(f)) else {
                continue;
            };
            let induction = Induction::of(f, shape);
            let trips = Trips::of(f, &induction).filter(|trips| trips.is_computable(f, &induction));
            if let Some(trips) = trips.as_ref().filter(|_| may_call_library && shape.header == shape.latch) {
                replace_stores(f, &mut aliases, &induction, trips, &mut cx.rewrites);
            }
            delete_if_idle(f, &induction, trips.as_ref(), &mut cx.rewrites);
        }
    }
}

/// Where the bytes that a store writes come from.
enum Source {
    /// An invariant `i8`.
    Byte(Value),
    /// A load that keeps step with the store, and the operation that does the same.
    Load(Value, Evolution, Op),
}

fn replace_stores(
    f: &mut Function,
    aliases: &mut Aliases,
    induction: &Induction,
    trips: &Trips,
    rewrites: &mut Rewrites,
) {
    let block = induction.shape.header;
    // Even a call that touches no memory may cut the loop short.
    if f.nodes(block).any(|node| f.may_not_continue(node)) {
        return;
    }
    let accesses: SmallVec<[Access; 4]> =
        f.nodes(block).filter_map(|node| aliases.access(f, node)).take(MAX_ACCESSES + 1).collect();
    if accesses.len() > MAX_ACCESSES || accesses.iter().any(|a| !matches!(a.kind, AccessKind::Load | AccessKind::Store))
    {
        return;
    }
    let mut has_changed = false;
    for store in accesses.iter().filter(|access| access.kind == AccessKind::Store) {
        let [address, value] = f.args(store.node);
        let ty = f.ty(value);
        let size = store.location.size;
        let is_plain = ty.address_space() == 0 && u64::from(ty.total_bits()) == 8 * size;
        let Some(target) = induction.evolution(f, address).filter(|e| is_plain && e.step.unsigned_abs() == size) else {
            continue;
        };
        let load = accesses.iter().find(|access| access.node == value);
        let source = match load {
            Some(load) => copied_source(f, aliases, induction, load, store, &target),
            None => repeated_byte(f, &induction.shape, value).map(Source::Byte),
        };
        let mut others = accesses.iter().filter(|other| other.node != store.node && other.node != value);
        let is_undisturbed = others.all(|other| {
            !aliases.may_ever_overlap(&other.location, &store.location)
                && !load.is_some_and(|load| other.writes && aliases.may_ever_overlap(&other.location, &load.location))
        });
        if let Some(source) = source.filter(|_| is_undisturbed && rewrites.allow()) {
            emit_block_operation(f, &induction.shape, trips, store.node, &target, source);
            f.remove(store.node);
            has_changed = true;
        }
    }
    if has_changed {
        remove_dead_nodes(f, block, rewrites);
    }
}

fn repeated_byte(f: &mut Function, shape: &Shape, value: Value) -> Option<Value> {
    if f.ty(value) == Type::I8 {
        return shape.is_invariant(f, value).then_some(value);
    }
    let bits = f.const_bits(value).filter(|_| f.ty(value).bits().is_multiple_of(8))?;
    let repeated = ((bits & 0xff) * (u64::MAX / 0xff)) & graver_ir::low_mask(f.ty(value).bits());
    (bits == repeated).then(|| f.constant(Type::I8, bits))
}

fn copied_source(
    f: &Function,
    aliases: &mut Aliases,
    induction: &Induction,
    load: &Access,
    store: &Access,
    target: &Evolution,
) -> Option<Source> {
    let origin = induction.evolution(f, f.operand(load.node, 0)).filter(|origin| origin.step == target.step)?;
    if !aliases.may_ever_overlap(&load.location, &store.location) {
        return Some(Source::Load(load.node, origin, Op::MemCopy));
    }
    let lead = origin.start.clone().plus(&target.start, -1).as_constant()?;
    let reads_ahead = lead.signum() == target.step.signum() && f.has_one_use(load.node);
    reads_ahead.then_some(Source::Load(load.node, origin, Op::MemMove))
}

fn emit_block_operation(
    f: &mut Function,
    shape: &Shape,
    trips: &Trips,
    store: Value,
    target: &Evolution,
    source: Source,
) {
    let mut b = shape.in_preheader(f);
    let last = trips.emit_last_iteration(&mut b);
    let lowest = if target.step > 0 { b.f.constant(Type::I64, 0) } else { last };
    let count = b.binary_imm(Op::Add, last, 1);
    let bytes = b.binary_imm(Op::Mul, count, target.step.abs());
    let destination = target.emit_at(&mut b, lowest, Type::PTR);
    let operand = MemOperand::aligned(b.f.mem(store).align());
    let (op, operand, source) = match source {
        Source::Byte(byte) => (Op::MemSet, operand, byte),
        Source::Load(load, origin, op) => {
            (op, operand.with_source_align(b.f.mem(load).align()), origin.emit_at(&mut b, lowest, Type::PTR))
        }
    };
    b.node(NodeData::memory(op, Type::VOID, operand), &[destination, source, bytes]);
}

fn delete_if_idle(f: &mut Function, induction: &Induction, trips: Option<&Trips>, rewrites: &mut Rewrites) {
    let shape = &induction.shape;
    let Some(exit) = shape.latch_exit(f) else { return };
    let is_finite = trips.is_some() || f.attrs.contains(FnAttrs::MUST_PROGRESS);
    if !is_finite || shape.own_nodes(f).any(|node| f.has_effect(node) && !matches!(f.op(node), Op::Jump | Op::Branch)) {
        return;
    }
    let results = shape.own_nodes(f).flat_map(|node| f.results(node)).filter(|&value| shape.is_used_outside(f, value));
    let finals = results.map(|value| Some((value, trips?, induction.evolution(f, value)?)));
    let Some(finals) = finals.collect::<Option<SmallVec<[_; 2]>>>().filter(|_| rewrites.allow()) else { return };
    for (value, trips, evolution) in finals {
        let mut b = shape.in_preheader(f);
        let last = trips.emit_last_iteration(&mut b);
        let ty = b.f.ty(value);
        let result = evolution.emit_at(&mut b, last, ty);
        f.replace_uses(value, result);
    }
    redirect_like(f, Edge::new(shape.preheader, 0), exit, |_, value| value);
    shape.own_blocks().iter().for_each(|&block| f.remove_block(block));
}
