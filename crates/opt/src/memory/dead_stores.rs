//! Dead store elimination: removes stores, fills and copies whose bytes are overwritten or discarded before anything
//! can read them.
//!
//! One backward walk carries a short list of the locations that are dead. A block starts from what all its successors
//! agree on. Nothing is carried over a back edge, so no address is computed anew between a store and what kills it.
//!
//! Keeps the CFG.

use std::ops::Range;

use graver_ir::analysis::refill;
use graver_ir::{Block, EntityRef, Function, Op};

use super::alias::{Access, AccessKind, AliasCache, Aliases, Location, UNKNOWN_SIZE};
use crate::{Context, Pass};

const MAX_TRACKED: usize = 16;

#[derive(Clone, Copy)]
struct DeadLocation {
    location: Location,
    /// The location is all of its object, so any offset into that is dead.
    is_whole: bool,
}

impl DeadLocation {
    /// What lies before the bytes that are read stays dead.
    #[inline]
    fn stop_before(&mut self, read: &Location) {
        if let Some(size @ 1..) = self.location.offset_of(read) {
            *self = DeadLocation { location: Location { size, ..self.location }, is_whole: false };
        }
    }

    #[inline]
    fn covers(&self, other: &Location) -> bool {
        // Reads were told apart from this location by its type, which says nothing about a store of another type.
        let is_typed_alike = self.location.tag.is_none() || self.location.tag == other.tag;
        self.is_whole && self.location.object == other.object
            || is_typed_alike && self.location.offset_of(other).is_some()
    }
}

#[derive(Default)]
pub(crate) struct DeadStores {
    aliases: AliasCache,
    tracker: DeadSet,
}

#[derive(Default)]
struct DeadSet {
    dead: Vec<DeadLocation>,
    /// What is dead at the start of each block that is done, as a part of `listed`.
    at_start: Vec<Range<u32>>,
    listed: Vec<DeadLocation>,
}

impl Pass for DeadStores {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        cx.analyses.need_order(f);
        let mut aliases = Aliases::new(cx.module, &mut self.aliases);
        let tracker = &mut self.tracker;
        refill(&mut tracker.at_start, f.block_count(), 0..0);
        tracker.listed.clear();
        let mut orphans = Vec::new();
        for &block in cx.analyses.order(f).blocks().iter().rev() {
            tracker.enter(f, &mut aliases, block);
            let mut cursor = f.last_node(block);
            while let Some(node) = cursor {
                cursor = f.prev(node);
                if tracker.dead.is_empty() && matches!(f.op(node), Op::Load | Op::Call) {
                    continue;
                }
                if f.may_not_continue(node) {
                    tracker.dead.retain(|dead| aliases.dies_on_leaving(f, dead.location.object));
                    tracker.forget_scopes();
                }
                let Some(access) = aliases.access(f, node) else { continue };
                if tracker.is_dead(&access) && cx.rewrites.allow() {
                    orphans.extend_from_slice(f.operands(node));
                    f.remove(node);
                } else {
                    tracker.step_over(f, &mut aliases, &access);
                }
            }
            tracker.leave(block);
        }
        orphans.into_iter().for_each(|value| f.remove_if_dead(value));
    }
}

impl DeadSet {
    fn listed_for(&self, block: Block) -> Range<usize> {
        let range = &self.at_start[block.index()];
        range.start as usize..range.end as usize
    }

    fn enter(&mut self, f: &Function, aliases: &mut Aliases, block: Block) {
        self.dead.clear();
        if let [first, others @ ..] = f.succs(block) {
            self.dead.extend_from_slice(&self.listed[self.listed_for(first.block)]);
            for other in others {
                let theirs = &self.listed[self.listed_for(other.block)];
                self.dead.retain(|dead| theirs.iter().any(|their| their.covers(&dead.location)));
                self.forget_scopes();
            }
        } else if matches!(f.op(f.terminator(block)), Op::Return | Op::Resume | Op::Unreachable) {
            for alloca in f.nodes(Function::ENTRY).take(MAX_TRACKED / 2).filter(|&node| f.op(node) == Op::Alloca) {
                let location = aliases.location(f, alloca, f.stack_shape(alloca).size);
                self.dead.push(DeadLocation { location, is_whole: true });
            }
        }
    }

    /// A store promises nothing of the paths on which it doesn't run.
    fn forget_scopes(&mut self) {
        self.dead.iter_mut().for_each(|dead| dead.location = dead.location.unscoped());
    }

    fn leave(&mut self, block: Block) {
        let start = self.listed.len() as u32;
        self.listed.extend_from_slice(&self.dead);
        self.at_start[block.index()] = start..self.listed.len() as u32;
    }

    #[inline]
    fn is_dead(&self, access: &Access) -> bool {
        matches!(access.kind, AccessKind::Store | AccessKind::Fill | AccessKind::Copy)
            && self.dead.iter().any(|dead| dead.covers(&access.location))
    }

    /// Goes from what is dead after an access to what is dead before it.
    #[inline]
    fn step_over(&mut self, f: &Function, aliases: &mut Aliases, access: &Access) {
        let overwrites = matches!(access.kind, AccessKind::Store | AccessKind::Fill | AccessKind::Copy);
        let is_whole = access.kind == AccessKind::Discard;
        if is_whole {
            self.dead.retain(|dead| dead.location.object != access.location.object);
        }
        if is_whole || overwrites && access.location.size != UNKNOWN_SIZE {
            if self.dead.len() == MAX_TRACKED {
                // An object, or much of one, covers more than a run of stores does.
                let extent = |&index: &usize| (self.dead[index].is_whole, self.dead[index].location.size);
                self.dead.remove((0..=MAX_TRACKED / 2).min_by_key(extent).unwrap_or(0));
            }
            self.dead.push(DeadLocation { location: access.location, is_whole });
        }
        if access.kind == AccessKind::Load {
            self.dead.iter_mut().for_each(|dead| dead.stop_before(&access.location));
        }
        if !matches!(access.kind, AccessKind::Store | AccessKind::Fill | AccessKind::Discard) {
            self.dead.retain(|dead| !aliases.may_observe(f, access, &dead.location));
        }
    }
}
