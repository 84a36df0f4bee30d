//! Store-to-load forwarding across iterations: what a loop stores, and loads again an iteration or a few later, stays
//! in registers. The loop then no longer waits for memory on the chain from one iteration to the next.
//!
//! The first iterations' values are loaded in the preheader. They lie between what the first iteration loads and what
//! it stores, so that is safe.
//!
//! Keeps the CFG, but for preheaders.

use graver_ir::analysis::{Dominators, LoopShape};
use graver_ir::{Function, Op, Type, Value};
use smallvec::SmallVec;

use super::prepare::prepare_loops;
use crate::analysis::scalar_evolution::{AddRec, ScalarEvolution};
use crate::memory::alias::{AliasCache, Aliases};
use crate::{Context, Pass};

const MAX_NODES: usize = 128;
/// Each iteration of distance takes a register and a move. Further apart, the store has time to reach the load.
const MAX_DISTANCE: i64 = 3;
/// For all loads of a loop.
const MAX_REGISTERS: i64 = 6;

#[derive(Default)]
pub(crate) struct ForwardStores {
    aliases: AliasCache,
}

struct Access {
    node: Value,
    address: Option<AddRec>,
}

impl Pass for ForwardStores {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let loops = cx.analyses.loops(f);
        let dominators = cx.analyses.dominators(f);
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        for id in loops.iter() {
            let Some(shape) = LoopShape::of_innermost(f, loops, id) else { continue };
            let Some(nodes) = plain_accesses(f, &shape).filter(|_| shape.runs_to_latch(f)) else { continue };
            let evolution = ScalarEvolution::of(f, shape);
            let access = |&node: &Value| Access { node, address: evolution.add_rec(f, f.operand(node, 0)) };
            let accesses: SmallVec<[Access; 8]> = nodes.iter().map(access).collect();
            let mut registers = 0;
            for load in accesses.iter().filter(|access| access.address.is_some()) {
                if f.op(load.node) == Op::Load
                    && let Some((store, distance)) = source(f, &mut aliases, &shape, dominators, &accesses, load)
                    && registers + distance <= MAX_REGISTERS
                    && cx.rewrites.allow()
                {
                    registers += distance;
                    forward(f, &shape, load, store, distance);
                }
            }
        }
    }
}

/// The loads and stores of a small loop that has both, and changes memory in no other way.
fn plain_accesses(f: &Function, shape: &LoopShape) -> Option<SmallVec<[Value; 8]>> {
    let mut accesses = SmallVec::<[Value; 8]>::new();
    for (count, node) in shape.own_nodes(f).enumerate() {
        if matches!(f.op(node), Op::Load | Op::Store) && f.mem(node).is_simple() {
            accesses.push(node);
        } else if count >= MAX_NODES || f.may_clobber(node) {
            return None;
        }
    }
    let has = |op: Op| accesses.iter().any(|&node| f.op(node) == op);
    (accesses.len() <= MAX_NODES && has(Op::Load) && has(Op::Store)).then_some(accesses)
}

/// The store whose value a load reads, and how many iterations later. No other store may touch what the load does.
fn source(
    f: &Function,
    aliases: &mut Aliases,
    shape: &LoopShape,
    dominators: &Dominators,
    accesses: &[Access],
    load: &Access,
) -> Option<(Value, i64)> {
    let address = load.address.as_ref()?;
    let ty = f.ty(load.node);
    let size = i64::from(ty.store_size());
    let step = address.step.checked_abs().filter(|&step| step >= size && !ty.is_vector())?;
    // How many bytes a store is ahead of the load, in the direction of the loop.
    let lead = |store: &Access| {
        let other =
            store.address.as_ref().filter(|it| it.step == address.step && it.start.terms == address.start.terms)?;
        Some(other.start.constant.wrapping_sub(address.start.constant).wrapping_mul(address.step.signum()))
    };
    let stores = accesses.iter().filter(|access| f.op(access.node) == Op::Store);
    let (store, bytes) = stores.clone().find_map(|store| {
        let bytes = lead(store).filter(|bytes| bytes % step == 0 && (1..=MAX_DISTANCE).contains(&(bytes / step)))?;
        (f.accessed_type(store.node) == ty).then_some((store.node, bytes))
    })?;
    let always_runs = |node: Value| dominators.dominates(f.block(node), shape.latch);
    let location = aliases.access(f, load.node)?.location;
    let is_harmless = |other: &Access| match lead(other)
        .filter(|_| i64::from(f.accessed_type(other.node).store_size()) == size)
    {
        Some(lead) => (size..=step - size).contains(&lead.rem_euclid(step)) || lead <= -size || lead >= bytes + size,
        None => aliases.access(f, other.node).is_some_and(|it| !aliases.may_ever_overlap(&it.location, &location)),
    };
    let is_plain = ty.address_space() == 0 && !f.mem(load.node).is_bytewise();
    let is_undisturbed = stores.filter(|other| other.node != store).all(is_harmless);
    (is_plain && is_undisturbed && always_runs(load.node) && always_runs(store)).then_some((store, bytes / step))
}

/// Puts a chain of `distance` phis between the stored value and the users of the load.
fn forward(f: &mut Function, shape: &LoopShape, load: &Access, store: Value, distance: i64) {
    let address = load.address.as_ref().expect("the load moves with the store");
    let ty = f.ty(load.node);
    let mut later = f.operand(store, 1);
    for iteration in (0..distance).rev() {
        let offset = address.step * iteration;
        let operand = f.mem(load.node).speculated().without_value_facts();
        let mut b = shape.in_preheader(f);
        let pointer = address.start.clone().offset(offset).emit(&mut b, Type::PTR);
        let first = b.load(ty, pointer, operand);
        let phi = f.add_phi(shape.header, ty, &[]);
        shape.set_phi(f, phi, first, later);
        later = phi;
    }
    let pointer = f.operand(load.node, 0);
    f.replace(load.node, later);
    f.remove_if_dead(pointer);
}
