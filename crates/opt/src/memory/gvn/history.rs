//! Memory dependence: each block's accesses in order, which the search for a load's value reads backwards.

use std::hash::BuildHasher;
use std::ops::Range;

use graver_ir::analysis::refill;
use graver_ir::{Block, EntityRef, Function, MemOperand, Op, Type, Value};
use rustc_hash::FxBuildHasher;

use super::forwarding::AvailableValue;
use crate::memory::alias::{Access, AccessKind, Aliases, Location, Object};

pub(super) enum Dependence {
    Found(AvailableValue),
    /// The bytes may have been changed, or the search ran out of steps.
    Clobbered,
    Transparent,
}

/// What is looked for, and how many more steps the search may take.
pub(super) struct LoadQuery {
    pub ty: Type,
    pub operand: MemOperand,
    pub steps: usize,
    /// The search has passed a lifetime marker that may be the object's. The bytes are then undefined, so any value
    /// will do for a load, but memory need not hold it.
    pub may_be_stale: bool,
    /// The start of a scope has stopped the search, which might get further without the load's scopes.
    pub was_restarted: bool,
}

impl LoadQuery {
    pub fn new(f: &Function, access: Value, steps: usize) -> LoadQuery {
        LoadQuery {
            ty: f.accessed_type(access),
            operand: f.mem(access),
            steps,
            may_be_stale: false,
            was_restarted: false,
        }
    }
}

struct PastAccess {
    /// The `node` of a load that was replaced is its replacement.
    access: Access,
    /// The operand that such a load had, unless the replacement is a load too.
    replaced: Option<MemOperand>,
}

impl PastAccess {
    /// A replacement may be poison wherever the replaced load was, and can't be made to promise less as a load can.
    #[inline]
    fn can_serve(&self, f: &Function, query: &LoadQuery) -> bool {
        self.replaced
            .is_none_or(|operand| f.ty(self.access.node) == query.ty && operand.is_as_defined_as(query.operand))
    }
}

#[derive(Clone, Default)]
enum Listing {
    #[default]
    Missing,
    /// A part of `ahead`: the block was met over a back edge, before the walk had finished it.
    Ahead(Range<u32>),
    Done(Range<u32>),
}

#[derive(Default)]
pub(super) struct History {
    done: Vec<PastAccess>,
    ahead: Vec<PastAccess>,
    blocks: Vec<Listing>,
    current_start: usize,
    /// A Bloom filter of the bytes met so far. Most loads are the first of their address, and need no search.
    met: Vec<u64>,
}

impl History {
    pub fn reset(&mut self, f: &Function) {
        self.done.clear();
        self.ahead.clear();
        self.current_start = 0;
        refill(&mut self.blocks, f.block_count(), Listing::Missing);
        refill(&mut self.met, (f.value_count() / 4).next_power_of_two(), 0);
    }

    #[inline]
    pub fn push(&mut self, access: Access) {
        self.push_entry(PastAccess { access, replaced: None });
    }

    /// For a load with `operand` that gave way to `access.node`.
    #[inline]
    pub fn push_replaced(&mut self, f: &Function, access: Access, operand: MemOperand) {
        self.push_entry(PastAccess { access, replaced: (f.op(access.node) != Op::Load).then_some(operand) });
    }

    #[inline]
    fn push_entry(&mut self, entry: PastAccess) {
        let access = &entry.access;
        if matches!(access.kind, AccessKind::Load | AccessKind::Store | AccessKind::Fill | AccessKind::Copy) {
            let (word, first) = self.filter_place(&access.location);
            let count = access.location.size.div_ceil(4).min(64) as u32;
            self.met[word] |= graver_ir::low_mask(count).rotate_left(first);
        }
        self.done.push(entry);
    }

    #[inline]
    pub fn may_have_met(&self, location: &Location) -> bool {
        let (word, bit) = self.filter_place(location);
        self.met[word] >> bit & 1 != 0
    }

    /// One bit stands for four bytes.
    #[inline]
    fn filter_place(&self, location: &Location) -> (usize, u32) {
        let hash = FxBuildHasher.hash_one((location.address.base, location.address.terms[0].index));
        (hash as usize & (self.met.len() - 1), location.address.offset.div_euclid(4) as u32 % u64::BITS)
    }

    pub fn finish_block(&mut self, block: Block) {
        self.blocks[block.index()] = Listing::Done(self.current_start as u32..self.done.len() as u32);
        self.current_start = self.done.len();
    }

    /// Searches back from the walk's position to the start of its block.
    #[inline]
    pub fn search_current(
        &self,
        f: &Function,
        aliases: &mut Aliases,
        at: &Location,
        query: &mut LoadQuery,
    ) -> Dependence {
        search(&self.done[self.current_start..], f, aliases, at, query)
    }

    /// Searches a whole block from its end.
    #[inline]
    pub fn search_block(
        &mut self,
        f: &Function,
        aliases: &mut Aliases,
        block: Block,
        at: &Location,
        query: &mut LoadQuery,
    ) -> Dependence {
        if block.index() >= self.blocks.len() {
            self.blocks.resize(f.block_count(), Listing::Missing);
        }
        let (list, range) = match self.blocks[block.index()].clone() {
            Listing::Done(range) => (&self.done, range),
            Listing::Ahead(range) => (&self.ahead, range),
            Listing::Missing => {
                let start = self.ahead.len() as u32;
                let accesses = f.nodes(block).filter_map(|node| aliases.access(f, node));
                self.ahead.extend(accesses.map(|access| PastAccess { access, replaced: None }));
                self.blocks[block.index()] = Listing::Ahead(start..self.ahead.len() as u32);
                (&self.ahead, start..self.ahead.len() as u32)
            }
        };
        search(&list[range.start as usize..range.end as usize], f, aliases, at, query)
    }
}

#[inline]
fn search(
    entries: &[PastAccess],
    f: &Function,
    aliases: &mut Aliases,
    at: &Location,
    query: &mut LoadQuery,
) -> Dependence {
    for entry in entries.iter().rev() {
        let access = &entry.access;
        if query.steps == 0 {
            return Dependence::Clobbered;
        }
        query.steps -= 1;
        if let Some(offset) = access.location.offset_of(at) {
            if f.op(access.node) == Op::Removed || !entry.can_serve(f, query) {
                continue;
            }
            let source = AvailableValue { kind: access.kind, value: held_value(f, access), offset };
            if source.can_materialize(aliases.module, f, query.ty) {
                return Dependence::Found(source);
            }
        } else if access.kind == AccessKind::Discard && at.object == Object::Shared {
            query.may_be_stale |= access.location.object.may_be(at.object);
            continue;
        }
        if aliases.may_change(f, access, at) {
            query.was_restarted |= access.kind == AccessKind::Restart;
            return Dependence::Clobbered;
        }
    }
    Dependence::Transparent
}

fn held_value(f: &Function, access: &Access) -> Value {
    if access.kind == AccessKind::Store { f.operand(access.node, 1) } else { access.node }
}
