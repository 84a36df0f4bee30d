//! Redundant load elimination, with partial redundancy elimination (PRE) of loads.
//!
//! The search goes back through the blocks until each path meets an access that covers the load's bytes. An address
//! that depends on a phi is rewritten for each predecessor (phi translation). If just one edge into a join lacks the
//! value, and the load is guaranteed to execute after that join, the load moves onto that edge: that is PRE. No path
//! then loads more often than before.

use graver_ir::analysis::{BlockOrder, refill};
use graver_ir::{Block, Edge, EntityRef, Function, Op, Value};

use super::constants;
use super::forwarding::AvailableValue;
use super::history::{Dependence, History, LoadQuery};
use crate::Rewrites;
use crate::analysis::address::{Address, Base, Term};
use crate::edit::{sole_phi_value, value_on_entry};
use crate::memory::alias::{Access, Aliases, Location};
use crate::ssa::SsaUpdater;

/// How many accesses and blocks one search may look at.
const MAX_STEPS: usize = 200;
/// A phi at a wider join, such as an interpreter's dispatch, costs more moves than it saves loads.
const MAX_PREDS: usize = 12;
/// How far below a join a load that moves above it may be, and how deep the computation of its address.
const MAX_MOVE_DISTANCE: usize = 64;
const MAX_ADDRESS_DEPTH: u32 = 4;

/// A block whose end the search has reached.
struct VisitedBlock {
    block: Block,
    /// An index into [`Loads::locations`].
    location: usize,
    source: Option<AvailableValue>,
}

#[derive(Default)]
pub(super) struct Loads {
    history: History,
    visits: Vec<VisitedBlock>,
    /// The load's own location, and then what phi translation has made of it. Most blocks share one.
    locations: Vec<Location>,
    /// For each block, where it is in `visits` if it is there at all.
    visit_places: Vec<u32>,
    is_in_loop_header: bool,
    ssa: SsaUpdater,
}

impl Loads {
    pub fn reset(&mut self, f: &Function) {
        self.history.reset(f);
        refill(&mut self.visit_places, f.block_count(), 0);
    }

    #[inline]
    pub fn enter(&mut self, f: &Function, order: &BlockOrder, block: Block) {
        self.is_in_loop_header = is_loop_header(f, order, block);
    }

    #[inline]
    pub fn leave(&mut self, block: Block) {
        self.history.finish_block(block);
    }

    #[inline]
    pub fn record(&mut self, access: Access) {
        self.history.push(access);
    }

    /// Removes a store of what was loaded from the same place, if it is still there.
    #[inline]
    pub fn store(&mut self, f: &mut Function, aliases: &mut Aliases, access: Access, rewrites: &mut Rewrites) {
        let [address, value] = f.args(access.node);
        // A store with another tag than the load's gives the memory a new type.
        let keeps_type = || access.location.tag.expand().is_none_or(|tag| f.mem(value).alias_tag() == Some(tag));
        if f.op(value) == Op::Load && f.operand(value, 0) == address && keeps_type() {
            let mut query = LoadQuery::new(f, value, MAX_STEPS);
            // A store of any type may have come between: this one would give the memory its own type back.
            let untyped = access.location.untyped();
            let outcome = self.history.search_current(f, aliases, &untyped, &mut query);
            if matches!(outcome, Dependence::Found(source) if source.value == value)
                && !query.may_be_stale
                && rewrites.allow()
            {
                return f.remove(access.node);
            }
        }
        self.history.push(access);
    }

    #[inline]
    pub fn load(
        &mut self,
        f: &mut Function,
        aliases: &mut Aliases,
        order: &BlockOrder,
        mut access: Access,
        rewrites: &mut Rewrites,
    ) {
        let load = access.node;
        let block = f.block(access.node);
        if access.location.is_constant
            && let Some(value) = constants::read(aliases.module, f, &access.location.address, f.ty(load))
            && rewrites.allow()
        {
            return f.replace(load, value);
        }
        let may_be_known = self.is_in_loop_header
            || self.history.may_have_met(&access.location)
            || access.location.address.inputs().any(|input| f.op(input) == Op::Phi && f.block(input) == block);
        let first_new = f.value_count();
        let mut query = LoadQuery::new(f, load, MAX_STEPS);
        let mut found =
            if may_be_known { self.find_value(f, aliases, order, &access, &mut query, rewrites) } else { None };
        if query.was_restarted && found.is_none() {
            query = LoadQuery::new(f, load, MAX_STEPS);
            let unscoped = Access { location: access.location.unscoped(), ..access };
            found = self.find_value(f, aliases, order, &unscoped, &mut query, rewrites);
        }
        let Some(value) = found else { return self.history.push(access) };
        f.replace(load, value);
        access.node = value;
        // Only a phi made for this load can have taken the load as an operand and merge nothing else.
        if value.index() >= first_new
            && f.op(value) == Op::Phi
            && let Some(sole) = sole_phi_value(f, value).filter(|&sole| sole != value)
        {
            f.replace(value, sole);
            access.node = sole;
        }
        if !query.may_be_stale {
            self.history.push_replaced(f, access, query.operand);
        }
    }

    fn find_value(
        &mut self,
        f: &mut Function,
        aliases: &mut Aliases,
        order: &BlockOrder,
        access: &Access,
        query: &mut LoadQuery,
        rewrites: &mut Rewrites,
    ) -> Option<Value> {
        let load = access.node;
        let location = &access.location;
        let mut outcome = self.history.search_current(f, aliases, location, query);
        let mut join = f.block(load);
        // Whether every path from `join` runs the load.
        let mut is_anticipated = true;
        loop {
            match outcome {
                Dependence::Found(source) if rewrites.allow() => {
                    return Some(source.materialize(aliases.module, f, load, load));
                }
                Dependence::Found(_) | Dependence::Clobbered => return None,
                Dependence::Transparent => {}
            }
            let Some(pred) = f.single_pred(join) else { break };
            query.steps = query.steps.checked_sub(1)?;
            if location.address.has_input_in(f, join) {
                return None;
            }
            is_anticipated &= f.succs(pred).len() == 1;
            outcome = self.history.search_block(f, aliases, pred, location, query);
            join = pred;
        }
        if !(2..=MAX_PREDS).contains(&f.preds(join).len()) {
            return None;
        }

        // A load must not rise above the start of its object's life.
        is_anticipated &= !query.may_be_stale;
        self.visits.clear();
        self.locations.clear();
        self.locations.push(*location);
        let is_computed_in_join = location.address.has_input_in(f, join);
        let mut unavailable = None;
        for (index, &edge) in f.preds(join).iter().enumerate() {
            let first = self.visits.len();
            let location = if is_computed_in_join { self.translate(f, aliases, 0, join, index)? } else { 0 };
            if self.search_from(f, aliases, edge.block, location, query).is_none() {
                self.visits.truncate(first);
                if !is_anticipated || unavailable.is_some() {
                    return None;
                }
                unavailable = Some(edge);
            }
        }
        if unavailable
            .is_some_and(|edge| self.visit(edge.block).is_some() || !can_insert_on_edge(f, order, load, join, edge))
        {
            return None;
        }
        if !rewrites.allow() {
            return None;
        }
        Some(self.merge_sources(f, aliases, order, load, join, unavailable))
    }

    fn visit(&self, block: Block) -> Option<&VisitedBlock> {
        self.visits.get(*self.visit_places.get(block.index())? as usize).filter(|visit| visit.block == block)
    }

    /// Adds to `locations` what [`phi_translate`] makes of one of them.
    fn translate(
        &mut self,
        f: &Function,
        aliases: &mut Aliases,
        at: usize,
        block: Block,
        index: usize,
    ) -> Option<usize> {
        let translated = phi_translate(f, aliases, &self.locations[at], block, index)?;
        self.locations.push(translated);
        Some(self.locations.len() - 1)
    }

    /// `None` if the block was reached before with another address.
    #[inline]
    fn reach(&mut self, block: Block, location: usize) -> Option<()> {
        if let Some(&VisitedBlock { location: earlier, .. }) = self.visit(block) {
            return (earlier == location || self.locations[earlier].is_same(&self.locations[location])).then_some(());
        }
        if block.index() >= self.visit_places.len() {
            self.visit_places.resize(block.index() + 1, 0);
        }
        self.visit_places[block.index()] = self.visits.len() as u32;
        self.visits.push(VisitedBlock { block, location, source: None });
        Some(())
    }

    /// Succeeds if every path to the end of `start` has a source.
    fn search_from(
        &mut self,
        f: &Function,
        aliases: &mut Aliases,
        start: Block,
        location: usize,
        query: &mut LoadQuery,
    ) -> Option<()> {
        let mut next = self.visits.len();
        self.reach(start, location)?;
        while let Some(&VisitedBlock { block, location, .. }) = self.visits.get(next) {
            query.steps = query.steps.checked_sub(2)?;
            match self.history.search_block(f, aliases, block, &self.locations[location], query) {
                Dependence::Found(source) => self.visits[next].source = Some(source),
                Dependence::Transparent if (1..=MAX_PREDS).contains(&f.preds(block).len()) => {
                    let is_computed_here = self.locations[location].address.has_input_in(f, block);
                    for (index, pred) in f.preds(block).iter().enumerate() {
                        let there = if is_computed_here {
                            self.translate(f, aliases, location, block, index)?
                        } else {
                            location
                        };
                        self.reach(pred.block, there)?;
                    }
                }
                Dependence::Transparent | Dependence::Clobbered => return None,
            }
            next += 1;
        }
        Some(())
    }

    fn merge_sources(
        &mut self,
        f: &mut Function,
        aliases: &Aliases,
        order: &BlockOrder,
        load: Value,
        join: Block,
        unavailable: Option<Edge>,
    ) -> Value {
        // The load itself, met over a back edge, only passes on what the other sources gave it.
        let is_other = |source: &AvailableValue| source.value != load || source.offset != 0;
        let mut sources = self.visits.iter().filter_map(|visit| visit.source).filter(is_other);
        if let (None, Some(first)) = (unavailable, sources.next())
            && sources.all(|source| source == first)
        {
            return first.materialize(aliases.module, f, load, load);
        }
        self.ssa.reset(f.ty(load));
        for visit in &self.visits {
            if let Some(source) = visit.source {
                self.ssa.define(visit.block, source.materialize(aliases.module, f, load, f.terminator(visit.block)));
            }
        }
        if let Some(edge) = unavailable {
            let index = f.succ(edge).pred_index as usize;
            let block = if f.succs(edge.block).len() == 1 { edge.block } else { f.split_edge(edge) };
            let copy = copy_above(f, order, load, join, index, f.terminator(block));
            f.clear_scopes(copy);
            self.ssa.define(block, copy);
        }
        self.ssa.value_at_start(f, join)
    }
}

/// The same bytes, as predecessor `index` of `block` names them. `None` if the block computes the address.
#[inline]
fn phi_translate(f: &Function, aliases: &mut Aliases, at: &Location, block: Block, index: usize) -> Option<Location> {
    let is_local = |input: Value| f.defining_block(input) == Some(block);
    if at.address.inputs().any(|input| is_local(input) && f.op(input) != Op::Phi) {
        return None;
    }
    let mut address: Address = at.address;
    for (slot, term) in at.address.terms.into_iter().enumerate() {
        if let Some(phi) = term.index.expand().filter(|&input| is_local(input)) {
            address.set_index(f, slot, Term { index: f.operand(phi, index).into(), ..term });
        }
    }
    address.fold_constant_terms(f);
    if let Base::Value(phi) = address.base
        && is_local(phi)
    {
        address.rebase(f, f.operand(phi, index));
    }
    Some(Location { tag: at.tag, scopes: at.scopes, ..aliases.location_at(f, address, at.size) })
}

fn is_back_edge(order: &BlockOrder, from: Block, to: Block) -> bool {
    order.is_reachable(from) && order.position(from) >= order.position(to)
}

fn is_loop_header(f: &Function, order: &BlockOrder, block: Block) -> bool {
    (2..=MAX_PREDS).contains(&f.preds(block).len())
        && f.preds(block).iter().any(|e| is_back_edge(order, e.block, block))
}

/// Whether a value that dominates a load below `join` is computed in that block or after it.
fn is_below(f: &Function, order: &BlockOrder, value: Value, join: Block) -> bool {
    f.defining_block(value).is_some_and(|block| order.position(block) >= order.position(join))
}

fn can_insert_on_edge(f: &Function, order: &BlockOrder, load: Value, join: Block, edge: Edge) -> bool {
    fn can_copy(f: &Function, order: &BlockOrder, value: Value, join: Block, depth: u32) -> bool {
        !is_below(f, order, value, join)
            || f.op(value) == Op::Phi && f.block(value) == join
            || depth < MAX_ADDRESS_DEPTH
                && f.is_speculatable(value)
                && f.operands(value).iter().all(|&operand| can_copy(f, order, operand, join, depth + 1))
    }
    let mut between = f.nodes_leading_to(load).enumerate();
    // An extra block is worth its jump only on the way into a loop.
    let has_room = match f.op(f.terminator(edge.block)) {
        Op::Jump => true,
        Op::Branch | Op::Switch => is_loop_header(f, order, join),
        _ => false,
    };
    has_room
        && !is_back_edge(order, edge.block, join)
        && between.all(|(distance, node)| distance < MAX_MOVE_DISTANCE && !f.may_not_continue(node))
        && can_copy(f, order, f.operand(load, 0), join, 0)
}

/// Computes in front of `anchor` what `value` will be after entering `join` from its predecessor `index`.
fn copy_above(f: &mut Function, order: &BlockOrder, value: Value, join: Block, index: usize, anchor: Value) -> Value {
    if f.op(value) == Op::Phi || !is_below(f, order, value, join) {
        return value_on_entry(f, value, join, index);
    }
    let copy = f.duplicate(value);
    for position in 0..f.operands(copy).len() {
        let operand = copy_above(f, order, f.operand(copy, position), join, index, anchor);
        f.set_operand(copy, position, operand);
    }
    f.insert_before(anchor, copy);
    copy
}
