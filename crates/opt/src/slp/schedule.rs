//! The order of the nodes in the blocks that SLP has looked at, and of their accesses to memory.
//!
//! A block is numbered once. New nodes go into the *slots* in front of its original ones. A node that has died is
//! *retired*: it loses its operands at once, but keeps its place until the pass ends, so that every slot stays.

use std::ops::Range;

use graver_ir::analysis::refill;
use graver_ir::{Block, EntityRef, EntitySet, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::is_plain_access;
use crate::analysis::address::Address;
use crate::memory::alias::{Access, AccessKind, Aliases};

/// A longer region is cut, which bounds every search.
const MAX_ACCESSES: usize = 384;

/// The place just in front of an original node.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Slot {
    pub block: Block,
    /// Rises through the block.
    pub index: u32,
}

impl Slot {
    /// When an access that has been moved here runs: before the slot's own node.
    pub fn time(self) -> u32 {
        2 * self.index
    }
}

/// A scalar access, which may be a lane of a vector's by now.
#[derive(Clone, Copy)]
pub(super) struct TimedAccess {
    pub access: Access,
    pub time: u32,
}

impl TimedAccess {
    /// Whether it is still its own node.
    pub fn is_scalar(&self) -> bool {
        self.time % 2 == 1
    }
}

/// The accesses of a part of a block that, once begun, runs to its end.
#[derive(Default)]
pub(super) struct Region {
    pub accesses: Vec<TimedAccess>,
    has_chains: bool,
}

/// A load's place among those of neighbouring memory, as indices for [`Schedule::chained`].
#[derive(Clone)]
pub(super) struct ChainLink {
    pub index: usize,
    pub chain: Range<usize>,
}

#[derive(Default)]
pub(super) struct Schedule {
    order: Vec<Value>,
    /// For each value of a numbered block, the first slot that can use it.
    ready: Vec<u32>,
    original_values: usize,
    numbered: EntitySet<Block>,
    listed: EntitySet<Block>,
    pub regions: Vec<Region>,
    region_of: FxHashMap<Value, usize>,
    pub chained: Vec<Value>,
    links: FxHashMap<Value, ChainLink>,
    /// The scalars that are also lanes of a vector in their block.
    pub vectors: FxHashMap<Value, (Value, u32)>,
    is_retired: EntitySet<Value>,
    retired: Vec<Value>,
    /// Values that lost a use.
    released: Vec<Value>,
}

impl Schedule {
    pub fn reset(&mut self, f: &Function) {
        let order = std::mem::take(&mut self.order);
        let ready = std::mem::take(&mut self.ready);
        *self = Schedule { order, ready, original_values: f.value_count(), ..Schedule::default() };
        self.order.clear();
        refill(&mut self.ready, f.value_count(), 0);
    }

    fn number(&mut self, f: &Function, block: Block) {
        if !self.numbered.insert(block) {
            return;
        }
        for node in f.nodes(block) {
            if !matches!(f.op(node), Op::Phi | Op::LandingPad) {
                self.order.push(node);
            }
            self.ready[node.index()] = self.order.len() as u32;
        }
    }

    pub fn is_original(&self, value: Value) -> bool {
        value.index() < self.original_values
    }

    /// The first slot that can use a value, unless it is there from the start.
    pub fn after(&mut self, f: &Function, value: Value) -> Option<Slot> {
        let block = f.defining_block(value)?;
        self.number(f, block);
        Some(Slot { block, index: self.ready[f.definer(value).index()] })
    }

    /// For a phi, the first slot of its block.
    pub fn before(&mut self, f: &Function, node: Value) -> Slot {
        debug_assert!(self.is_original(node));
        let next = self.after(f, node).expect("an instruction");
        Slot { index: next.index - u32::from(f.op(node) != Op::Phi), ..next }
    }

    pub fn end_of(&mut self, f: &Function, block: Block) -> Slot {
        self.before(f, f.terminator(block))
    }

    pub fn anchor(&self, slot: Slot) -> Value {
        self.order[slot.index as usize]
    }

    /// Records that all values which are not known yet were made in `slot`.
    pub fn note_new_values(&mut self, f: &Function, slot: Slot) {
        self.ready.resize(f.value_count(), slot.index);
    }

    /// The number of the region of a load or a store.
    pub fn region(&mut self, f: &Function, aliases: &mut Aliases, access: Value) -> Option<usize> {
        let block = f.block(access);
        if self.listed.insert(block) {
            self.list_accesses(f, aliases, block);
        }
        self.region_of.get(&access).copied()
    }

    fn list_accesses(&mut self, f: &Function, aliases: &mut Aliases, block: Block) {
        self.number(f, block);
        let mut region = Region::default();
        for node in f.nodes(block) {
            let is_boundary = ends_region(f, node);
            if !region.accesses.is_empty() && (is_boundary || region.accesses.len() == MAX_ACCESSES) {
                self.regions.push(std::mem::take(&mut region));
            }
            if !is_boundary && let Some(access) = aliases.access(f, node) {
                region.accesses.push(TimedAccess { access, time: 2 * self.ready[node.index()] - 1 });
                self.region_of.insert(node, self.regions.len());
            }
        }
    }

    pub fn link(&mut self, f: &Function, aliases: &mut Aliases, load: Value) -> Option<ChainLink> {
        let region = self.region(f, aliases, load)?;
        if !std::mem::replace(&mut self.regions[region].has_chains, true) {
            self.chain_loads(f, region);
        }
        self.links.get(&load).cloned()
    }

    fn chain_loads(&mut self, f: &Function, region: usize) {
        let accesses = self.regions[region].accesses.iter().map(|timed| &timed.access);
        let loads = accesses.filter(|access| access.kind == AccessKind::Load && is_plain_access(f, access.node));
        let mut loads: Vec<_> = loads.map(|load| (load.location.address, f.ty(load.node), load.node)).collect();
        for chain in chains(&mut loads) {
            let range = self.chained.len()..self.chained.len() + chain.len();
            for &(_, _, load) in chain {
                self.links.insert(load, ChainLink { index: self.chained.len(), chain: range.clone() });
                self.chained.push(load);
            }
        }
    }

    pub fn is_retired(&self, node: Value) -> bool {
        self.is_retired.contains(node)
    }

    pub fn retire(&mut self, f: &mut Function, node: Value) {
        self.released.extend_from_slice(f.operands(node));
        f.truncate_operands(node, 0);
        self.is_retired.insert(node);
        self.retired.push(node);
    }

    pub fn drop_retired_accesses(&mut self, region: usize) {
        self.regions[region]
            .accesses
            .retain(|timed| !timed.is_scalar() || !self.is_retired.contains(timed.access.node));
    }

    pub fn remove_retired(&mut self, f: &mut Function) {
        for node in self.retired.drain(..) {
            f.remove(node);
        }
        for value in self.released.drain(..) {
            if f.op(value) != Op::Removed {
                f.remove_if_dead(value);
            }
        }
    }
}

/// Whether no access may be moved across a node. A call is such a node also because it spills every vector.
#[inline]
pub(super) fn ends_region(f: &Function, node: Value) -> bool {
    let op = f.op(node);
    op.is_terminator() || op.is_call() || f.may_not_continue(node)
}

/// Sorts accesses, and gives the runs of one type that follow each other in memory, by rising address.
pub(super) fn chains(accesses: &mut [(Address, Type, Value)]) -> impl Iterator<Item = &[(Address, Type, Value)]> {
    accesses.sort_by_key(|(address, ..)| {
        (address.base, address.terms.map(|term| (term.index.expand(), term.scale)), address.offset)
    });
    let runs = accesses.chunk_by(|(first, ty, _), (second, other, _)| {
        ty == other && second.distance_from(first) == Some(ty.store_size().into())
    });
    runs.filter(|run| run.len() > 1)
}
