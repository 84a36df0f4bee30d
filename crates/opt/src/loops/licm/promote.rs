//! Scalar promotion: keeps in a register a location that a loop writes through one invariant address and no other.
//!
//! Its loads give way to one in the preheader. Its stores give way to one on each exit, unless something in the loop
//! may read the location. Where that store might write memory that the program would have left alone, a flag says
//! whether to make it. That is done only in a loop whose stores all have invariant addresses, for the vectorizer.
//!
//! A store may give memory a new type, so alias tags can't reorder two stores. The stores stay in the loop if another
//! one, of whatever type, may write the location last.

use graver_ir::analysis::{Dominators, Snapshot};
use graver_ir::{Block, Edge, Flags, Function, MemOperand, Op, Type, Value};
use smallvec::SmallVec;

use super::survey::LoopSurvey;
use crate::Rewrites;
use crate::analysis::address::constant_step;
use crate::memory::alias::{Access, AccessKind, Aliases, Location};
use crate::ssa::SsaUpdater;

const MAX_ACCESSES: usize = 256;
const MAX_BLOCKS: usize = 256;
const MAX_EXITS: usize = 8;
/// How many times the accesses must run for each entry into the loop.
const MIN_RUNS: f32 = 2.0;

#[derive(Default)]
pub(super) struct ScalarPromoter {
    ssa: SsaUpdater,
}

struct PromotedLocation {
    location: Location,
    ty: Type,
    /// The address is this value, which is computed outside the loop, plus an offset.
    base: Value,
    offset: i64,
    operand: MemOperand,
    /// A load runs before any of the stores, so the memory has their type on entry.
    is_read_first: bool,
    /// The loads and stores, block by block, in order.
    members: SmallVec<[Value; 8]>,
    can_sink_stores: bool,
    /// An exit may store only if the loop would have.
    needs_flag: bool,
    /// An exit may store what the preheader loaded, although the loop would not have stored at all.
    writes_back: bool,
}

impl ScalarPromoter {
    pub fn run(
        &mut self,
        f: &mut Function,
        aliases: &mut Aliases,
        analyses: Snapshot,
        survey: &mut LoopSurvey,
        rewrites: &mut Rewrites,
    ) {
        let loops = analyses.loops();
        let frequencies = analyses.frequencies();
        if survey.accesses.len() > MAX_ACCESSES || loops.blocks(survey.id).len() > MAX_BLOCKS {
            return;
        }
        let mut tried: SmallVec<[Value; 16]> = SmallVec::new();
        // Last first: a store that has sunk no longer holds back an earlier one, which then goes in front of it.
        for index in (0..survey.writers.len()).rev() {
            let store = survey.accesses[survey.writers[index]];
            if store.kind != AccessKind::Store || tried.contains(&store.node) {
                continue;
            }
            let Some(mut candidate) = promotable_location(f, aliases, analyses, survey, store.node) else { continue };
            tried.extend_from_slice(&candidate.members);
            let exits: SmallVec<[Edge; 4]> = loops.exit_edges(f, survey.id).take(MAX_EXITS + 1).collect();
            candidate.can_sink_stores &= exits.len() <= MAX_EXITS && exits.iter().all(|&edge| f.can_redirect(edge));
            candidate.can_sink_stores =
                candidate.can_sink_stores && writes_last(f, aliases, analyses.dominators(), survey, &candidate, &exits);
            let removed = candidate.members.iter().filter(|&&node| candidate.can_sink_stores || f.op(node) == Op::Load);
            let saving: f32 = removed.map(|&node| frequencies.of(f.block(node))).sum();
            let is_affordable = survey.has_register(candidate.ty) || candidate.can_sink_stores && survey.is_hot(saving);
            if saving >= MIN_RUNS * frequencies.of(survey.preheader) && is_affordable && rewrites.allow() {
                survey.take_register(candidate.ty);
                self.promote(f, survey, &candidate, &exits);
            }
        }
    }

    /// For each exit, whether one of the stores has run.
    fn has_stored_at(
        &mut self,
        f: &mut Function,
        survey: &LoopSurvey,
        members: &[Value],
        exits: &[Edge],
    ) -> Vec<Value> {
        let [no, yes] = [0, 1].map(|bit| f.constant(Type::I1, bit));
        self.ssa.reset(Type::I1);
        self.ssa.define(survey.preheader, no);
        for &store in members.iter().filter(|&&node| f.op(node) == Op::Store) {
            self.ssa.define(f.block(store), yes);
        }
        let mut flags = Vec::new();
        for exit in exits {
            flags.push(self.ssa.value_at_end(f, exit.block));
        }
        flags
    }

    fn promote(&mut self, f: &mut Function, survey: &LoopSurvey, candidate: &PromotedLocation, exits: &[Edge]) {
        let PromotedLocation { ty, base, offset, operand, ref members, can_sink_stores, needs_flag, .. } = *candidate;
        let storing_exits = if can_sink_stores { exits } else { &[] };
        let flags = needs_flag.then(|| self.has_stored_at(f, survey, members, storing_exits));
        let mut b = f.before(f.terminator(survey.preheader));
        let address = b.offset(base, offset, Flags::NONE);
        let typed = if candidate.is_read_first { operand } else { operand.with_alias_tag(None) };
        // A poison byte must not spoil the others that are written back with it.
        let may_spread_poison = can_sink_stores && candidate.writes_back && ty.bits() > 8;
        let initial = b.load(ty, address, typed.with_bytewise(typed.is_bytewise() || may_spread_poison));
        self.ssa.reset(ty);
        self.ssa.define(survey.preheader, initial);
        for &store in members.iter().filter(|&&node| f.op(node) == Op::Store) {
            self.ssa.define(f.block(store), f.operand(store, 1));
        }
        for (index, &exit) in storing_exits.iter().enumerate() {
            let value = self.ssa.value_at_end(f, exit.block);
            let target = f.succ(exit).block;
            let block = match &flags {
                Some(flags) => add_conditional_block(f, exit, flags[index]),
                None if f.single_pred(target).is_some() => target,
                None => f.split_edge(exit),
            };
            f.before(f.first_ordinary_node(block)).store(address, value, operand.with_bytewise(false));
        }

        // What is stored may itself be one of the loads, so none is replaced until all their values are known.
        let mut replacements: SmallVec<[(Value, Value); 8]> = SmallVec::new();
        for run in members.chunk_by(|&a, &b| f.block(a) == f.block(b)).collect::<SmallVec<[_; 8]>>() {
            let mut held = None;
            for &node in run {
                if f.op(node) == Op::Store {
                    held = Some(f.operand(node, 1));
                } else {
                    let value = match held {
                        Some(stored) => stored,
                        None => self.ssa.value_at_start(f, f.block(node)),
                    };
                    replacements.push((node, value));
                }
            }
        }
        while let Some((load, value)) = replacements.pop() {
            f.replace(load, value);
            for (_, replacement) in &mut replacements {
                if *replacement == load {
                    *replacement = value;
                }
            }
        }
        for &node in members {
            if can_sink_stores && f.op(node) == Op::Store {
                f.remove(node);
            }
        }
        // Without a type it would hinder promotion in the outer loop.
        if f.is_dead(initial) {
            f.remove(initial);
        }
    }
}

/// Gives an edge a block that runs only if `condition` holds.
fn add_conditional_block(f: &mut Function, edge: Edge, condition: Value) -> Block {
    let head = f.split_edge(edge);
    let loc = f.loc(f.terminator(head));
    let join = f.split_block(f.terminator(head));
    let arm = f.add_block();
    f.at_end(head, loc).branch(condition, arm, join);
    f.at_end(arm, loc).jump(join);
    arm
}

/// Whether, on the way to each exit, one of the candidate's stores follows every other write that may reach its bytes.
fn writes_last(
    f: &Function,
    aliases: &mut Aliases,
    dominators: &Dominators,
    survey: &LoopSurvey,
    candidate: &PromotedLocation,
    exits: &[Edge],
) -> bool {
    let is_remaining = |index: &usize| f.op(survey.accesses[*index].node) != Op::Removed;
    let is_member = |index: &usize| candidate.members.contains(&survey.accesses[*index].node);
    let writers = survey.writers.iter().copied().filter(is_remaining);
    let block_of = |index: usize| f.block(survey.accesses[index].node);
    let dominates = |first: usize, second: usize| {
        if block_of(first) == block_of(second) {
            first < second
        } else {
            dominators.dominates(block_of(first), block_of(second))
        }
    };
    for other in writers.clone().filter(|index| !is_member(index)) {
        if !aliases.may_overwrite(f, &survey.accesses[other], &candidate.location) {
            continue;
        }
        // A store that dominates the exit but not the other write lies on every path from that write to the exit.
        let is_overwritten = |exit: &Edge| {
            let mut stores = writers.clone().filter(is_member);
            stores.any(|store| dominators.dominates(block_of(store), exit.block) && !dominates(store, other))
        };
        if !exits.iter().all(is_overwritten) {
            return false;
        }
    }
    true
}

/// The location that `store` writes, if it can be promoted.
fn promotable_location(
    f: &Function,
    aliases: &mut Aliases,
    analyses: Snapshot,
    survey: &LoopSurvey,
    store: Value,
) -> Option<PromotedLocation> {
    let is_outside = |value| survey.is_outside(f, analyses.loops(), value);
    let mut base = f.operand(store, 0);
    let mut offset = 0;
    if !is_outside(base) {
        offset = constant_step(f, base)?;
        base = f.operand(base, 0);
    }
    if !is_outside(base) {
        return None;
    }
    let ty = f.ty(f.operand(store, 1));
    let mut location = aliases.access(f, store)?.location;
    let is_remaining = |access: &&Access| f.op(access.node) != Op::Removed && !is_outside(access.node);
    let is_member = move |access: &&Access| {
        matches!(access.kind, AccessKind::Load | AccessKind::Store)
            && access.location.is_same(&location)
            && f.op(access.node) != Op::Removed
            && f.accessed_type(access.node) == ty
    };
    // Most stores fail here, often at the first call. Further down the location can only lose its type and scopes.
    let mut other_writers = survey.writers.iter().map(|&index| &survey.accesses[index]).filter(|it| !is_member(it));
    if other_writers.any(|other| is_remaining(&other) && aliases.may_change(f, other, &location)) {
        return None;
    }
    let remaining = survey.accesses.iter().filter(is_remaining);
    let members: SmallVec<[Value; 8]> = remaining.clone().filter(is_member).map(|access| access.node).collect();
    if !members.contains(&store) {
        return None;
    }
    let shares_scopes = members.iter().all(|&node| f.mem(node).scopes() == location.scopes.expand());
    if !shares_scopes || aliases.mentions(&location, survey.restarted_scopes) {
        location = location.unscoped();
    }
    let tag = f.mem(store).alias_tag().filter(|&tag| members.iter().all(|&node| f.mem(node).alias_tag() == Some(tag)));
    let typed = Location { tag: tag.into(), ..location };
    let mut is_observed = false;
    let mut others = remaining.filter(|access| !is_member(access));
    for other in others.clone() {
        if aliases.may_change(f, other, &typed) {
            return None;
        }
        is_observed = is_observed || aliases.may_observe(f, other, &typed);
    }

    let is_readable = aliases.is_always_readable(f, &location);
    let guaranteed = || members.iter().copied().filter(|&node| survey.is_guaranteed_to_execute(node));
    // Only an access that is guaranteed to execute vouches for its alignment.
    let align = guaranteed().map(|node| f.mem(node).align()).max().or(is_readable.then(Default::default))?;
    let always_stores = guaranteed().any(|node| f.op(node) == Op::Store);
    // Without a flag, the exits store even if no store of the loop ran, and so may claim no type or scopes.
    let plain = location.unscoped().untyped();
    let has_claims = tag.is_some() || location.scopes.is_some();
    // To load and store an `i3` changes the other five bits of its byte.
    let has_padding = !ty.total_bits().is_multiple_of(8);
    // No marker of the object is in the loop, since that would change it.
    let needs_flag = !always_stores
        && (has_padding
            || has_claims && others.any(|other| aliases.may_interfere(f, other, &plain))
            || !aliases.can_store_at(f, &plain, f.terminator(survey.preheader)));
    let is_invariant_store = |node: Value| f.op(node) == Op::Store && is_outside(f.operand(node, 0));
    let mut writers = survey.writers.iter().map(|&index| survey.accesses[index].node);
    let is_worth_flag = needs_flag
        && analyses.loops().is_innermost(survey.id)
        && writers.all(|node| f.op(node) == Op::Removed || is_invariant_store(node));
    let can_sink_stores = !is_observed
        && (!survey.may_stop || aliases.dies_on_leaving(f, location.object))
        && (!needs_flag || is_worth_flag);
    let (tag, scopes) = if always_stores { (tag, location.scopes.expand()) } else { (None, None) };
    let location = if always_stores || needs_flag { location } else { location.unscoped() };
    // The first member is also the first of its own block.
    let first = members[0];
    let is_read_first = f.op(first) == Op::Load
        && survey.is_guaranteed_to_execute(first)
        && members.iter().all(|&node| analyses.dominators().dominates(f.block(first), f.block(node)));
    Some(PromotedLocation {
        location,
        ty,
        base,
        offset,
        operand: f.joint_operand(members.iter().copied(), align).with_alias_tag(tag).with_scopes(scopes),
        is_read_first,
        members,
        can_sink_stores,
        needs_flag,
        writes_back: !always_stores && !needs_flag,
    })
}
