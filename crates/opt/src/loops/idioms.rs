//! Loop idiom recognition and loop deletion.
//!
//! A store that walks through memory becomes a fill or a copy in the preheader. A loop that has no effect left goes;
//! the final values of its add recurrences follow from the trip count.

use graver_ir::analysis::LoopShape;
use graver_ir::{Edge, FnAttrs, Function, MemOperand, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::prepare::{prepare_loops, remove_dead_nodes};
use crate::analysis::scalar_evolution::{AddRec, ExitTest, ScalarEvolution};
use crate::edit::redirect_like;
use crate::memory::alias::{Access, AccessKind, AliasCache, Aliases};
use crate::{Context, Pass, Rewrites};

const MAX_ACCESSES: usize = 16;

#[derive(Default)]
pub(crate) struct LoopIdioms {
    aliases: AliasCache,
}

impl Pass for LoopIdioms {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let loops = cx.analyses.loops(f);
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        // The library's own functions may be written as such loops.
        let may_call_library = !f.attrs.contains(FnAttrs::NO_LIBRARY)
            && !matches!(&*cx.module.symbols[cx.symbol].name, b"memset" | b"memcpy" | b"memmove");
        for id in loops.iter() {
            let Some(shape) = LoopShape::of_innermost(f, loops, id).filter(|shape| shape.runs_to_latch(f)) else {
                continue;
            };
            let evolution = ScalarEvolution::of(f, shape);
            let exit_test =
                ExitTest::of_latch(f, &evolution).filter(|exit_test| exit_test.is_computable(f, &evolution));
            if may_call_library
                && shape.header == shape.latch
                && let Some(exit_test) = &exit_test
            {
                replace_stores(f, &mut aliases, &evolution, exit_test, &mut cx.rewrites);
            }
            delete_if_dead(f, &evolution, exit_test.as_ref(), &mut cx.rewrites);
        }
    }
}

/// Where the bytes that a store writes come from.
enum StoredBytes {
    /// An invariant `i8`.
    Byte(Value),
    /// A load that keeps step with the store, and the operation that does the same.
    Load(Value, AddRec, Op),
}

fn replace_stores(
    f: &mut Function,
    aliases: &mut Aliases,
    evolution: &ScalarEvolution,
    exit_test: &ExitTest,
    rewrites: &mut Rewrites,
) {
    let block = evolution.shape.header;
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
        let Some(target) = evolution.add_rec(f, address) else { continue };
        if !is_plain || target.step.unsigned_abs() != size {
            continue;
        }
        let load = accesses.iter().find(|access| access.node == value);
        let source = match load {
            Some(load) => copied_source(f, evolution, load, store, &target),
            None => repeated_byte(f, &evolution.shape, value).map(StoredBytes::Byte),
        };
        let mut others = accesses.iter().filter(|other| other.node != store.node && other.node != value);
        let is_undisturbed = others.all(|other| {
            !may_touch_same_object(other, store)
                && !load.is_some_and(|load| other.writes && aliases.may_ever_overlap(&other.location, &load.location))
        });
        if let Some(source) = source
            && is_undisturbed
            && rewrites.allow()
        {
            emit_block_operation(f, &evolution.shape, exit_test, store.node, &target, source);
            f.remove(store.node);
            has_changed = true;
        }
    }
    if has_changed {
        remove_dead_nodes(f, block, rewrites);
    }
}

/// Alias tags can't let a store move up past another access, since the store may give the memory a new type.
fn may_touch_same_object(access: &Access, store: &Access) -> bool {
    access.location.object.may_be(store.location.object)
}

fn repeated_byte(f: &mut Function, shape: &LoopShape, value: Value) -> Option<Value> {
    if f.ty(value) == Type::I8 {
        return shape.is_invariant(f, value).then_some(value);
    }
    let width = f.ty(value).bits();
    let bits = f.const_bits(value)?;
    let repeated = u64::from_le_bytes([bits as u8; 8]) & graver_ir::low_mask(width);
    if width.is_multiple_of(8) && bits == repeated { Some(f.constant(Type::I8, bits)) } else { None }
}

fn copied_source(
    f: &Function,
    evolution: &ScalarEvolution,
    load: &Access,
    store: &Access,
    target: &AddRec,
) -> Option<StoredBytes> {
    let origin = evolution.add_rec(f, f.operand(load.node, 0)).filter(|origin| origin.step == target.step)?;
    if !may_touch_same_object(load, store) {
        return Some(StoredBytes::Load(load.node, origin, Op::MemCopy));
    }
    let lead = origin.start.clone().plus(&target.start, -1).as_constant()?;
    let reads_ahead = lead.signum() == target.step.signum() && f.has_one_use(load.node);
    reads_ahead.then_some(StoredBytes::Load(load.node, origin, Op::MemMove))
}

fn emit_block_operation(
    f: &mut Function,
    shape: &LoopShape,
    exit_test: &ExitTest,
    store: Value,
    target: &AddRec,
    source: StoredBytes,
) {
    let mut b = shape.in_preheader(f);
    let last = exit_test.emit_backedge_count(&mut b);
    let lowest = if target.step > 0 { b.f.constant(Type::I64, 0) } else { last };
    let count = b.binary_imm(Op::Add, last, 1);
    let bytes = b.binary_imm(Op::Mul, count, target.step.abs());
    let destination = target.emit_at(&mut b, lowest, Type::PTR);
    let operand = MemOperand::aligned(b.f.mem(store).align());
    let (op, operand, source) = match source {
        StoredBytes::Byte(byte) => (Op::MemSet, operand, byte),
        StoredBytes::Load(load, origin, op) => {
            (op, operand.with_source_align(b.f.mem(load).align()), origin.emit_at(&mut b, lowest, Type::PTR))
        }
    };
    b.node(NodeData::memory(op, Type::VOID, operand), &[destination, source, bytes]);
}

fn delete_if_dead(
    f: &mut Function,
    evolution: &ScalarEvolution,
    exit_test: Option<&ExitTest>,
    rewrites: &mut Rewrites,
) {
    let shape = &evolution.shape;
    let Some(exit) = shape.latch_exit(f) else { return };
    let is_finite = exit_test.is_some() || f.attrs.contains(FnAttrs::MUST_PROGRESS);
    if !is_finite
        || shape
            .own_nodes(f)
            .any(|node| f.has_effect(node) && !matches!(f.op(node), Op::Jump | Op::Branch | Op::LoopHints))
    {
        return;
    }
    let results = shape.own_nodes(f).flat_map(|node| f.results(node)).filter(|&value| shape.is_used_outside(f, value));
    let finals = results.map(|value| Some((value, exit_test?, evolution.add_rec(f, value)?)));
    let Some(finals) = finals.collect::<Option<SmallVec<[_; 2]>>>() else { return };
    if !rewrites.allow() {
        return;
    }
    for (value, exit_test, add_rec) in finals {
        let mut b = shape.in_preheader(f);
        let last = exit_test.emit_backedge_count(&mut b);
        let ty = b.f.ty(value);
        let result = add_rec.emit_at(&mut b, last, ty);
        f.replace_uses(value, result);
    }
    redirect_like(f, Edge::new(shape.preheader, 0), exit, |_, value| value);
    for &block in shape.own_blocks() {
        f.remove_block(block);
    }
}
