//! The steps for loads and stores.

use graver_ir::{MemOperand, Op, Type, Value};
use smallvec::SmallVec;

use super::super::Candidate;
use super::super::accesses::{Access, Pattern};
use super::super::dependences::Dependence;
use super::super::obstacle::Obstacle;
use super::{Planned, Planner, Progress};
use crate::analysis::scalar_evolution::AddRec;
use crate::vector_plan::{StepId, prefers_windows};

/// A load that overlaps a recent store in part waits until that is in the cache.
const STALL_COST: u32 = 24;
/// After this many more stores of a register, it is.
const RECENT_STORES: u64 = 12;
/// How many phis may lie between a load and the value that is loaded again.
const MAX_RELOADED_DISTANCE: usize = 8;
/// How far in front of the loop the loads of their first values are looked for.
const MAX_LOOK_BACK: usize = 32;

type Steps = SmallVec<[StepId; 8]>;

impl Planner<'_> {
    pub(super) fn plan_stores(&mut self) -> Planned<()> {
        let accesses = &self.candidate.accesses;
        let leaders = (0..accesses.list.len()).filter(|&index| accesses.leader(accesses.list[index].group) == index);
        let stores = leaders.map(|index| &accesses.list[index]).filter(|access| access.is_store);
        let (invariant, moving): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) = stores.partition(|it| it.step() == Some(0));
        moving.iter().chain(&invariant).try_for_each(|store| self.run_group(store.group))
    }

    /// Adds the steps of a group, after those of the groups that it depends on.
    pub(super) fn run_group(&mut self, group: usize) -> Planned<()> {
        match self.groups[group] {
            Progress::Done => return Ok(()),
            Progress::Begun => return Err(Obstacle::Dependence),
            Progress::Waiting => self.groups[group] = Progress::Begun,
        }
        let accesses = &self.candidate.accesses;
        let leader = &accesses.list[accesses.leader(group)];
        let is_safe = |member: &Access| member.is_confined || member.step() == Some(0) && member.block == 0;
        let runs_ahead = self.is_speculating || leader.step() == Some(0) && !self.candidate.exits.early.is_empty();
        if runs_ahead && (leader.is_store || !accesses.members(group).all(is_safe)) {
            return Err(Obstacle::EarlyExit);
        }
        let user = std::mem::replace(&mut self.out.plan.origin, leader.node);
        if let Some(dependence) = self.forwarding_into(group) {
            self.forward(dependence)?;
        } else if leader.is_store {
            self.store(group)?;
        } else {
            self.load(group)?;
        }
        self.out.plan.origin = user;
        self.groups[group] = Progress::Done;
        Ok(())
    }

    fn run_predecessors(&mut self, group: usize) -> Planned<()> {
        let accesses = &self.candidate.accesses;
        let lanes = u64::from(self.out.lanes);
        for dependence in self.candidate.dependences.list.iter().filter(|dependence| dependence.to == group) {
            let [from, to] = [dependence.from, group].map(|group| &accesses.list[accesses.leader(group)]);
            if dependence.distance < lanes && from.step() != Some(0) {
                self.run_group(dependence.from)?;
            }
            let per_register = lanes.min((self.model.vector_bits() / from.ty.bits()).into());
            let is_recent = dependence.distance < RECENT_STORES * per_register;
            if from.is_store && !to.is_store && is_recent && !dependence.distance.is_multiple_of(per_register) {
                self.out.stall_cost += STALL_COST * lanes.div_ceil(per_register) as u32;
            }
        }
        Ok(())
    }

    /// The lanes that run any member of a group, unless that doesn't matter.
    fn group_mask(&mut self, group: usize) -> Planned<Option<StepId>> {
        let accesses = &self.candidate.accesses;
        if !accesses.groups[group].is_masked {
            return Ok(None);
        }
        let mut mask = self.constant_mask(false);
        for member in accesses.members(group) {
            let running = self.reach(0, member.block)?;
            mask = self.plan().binary(Op::Or, running, mask);
        }
        Ok(Some(mask))
    }

    fn operand(&self, group: usize) -> MemOperand {
        self.candidate.accesses.operand(self.f, &self.candidate.body, group)
    }

    fn address_of(access: &Access) -> &AddRec {
        &access.stream.as_ref().expect("a regular address").address
    }

    /// The address of an access in one of a vector's iterations.
    fn address_in(&mut self, access: &Access, iteration: u32) -> Planned {
        let pointer = self.f.operand(access.node, 0);
        self.out.is_irregular |= access.stream.is_none();
        match &access.stream {
            Some(stream) => Ok(self.evaluate(&stream.address, self.f.ty(pointer), self.index, iteration.into())),
            None => self.scalar(pointer, iteration),
        }
    }

    /// Exchanges the order of a dense access's elements in memory for that of the lanes, or the other way round.
    fn orient(&mut self, access: &Access, vector: StepId) -> StepId {
        let moves_down = Self::address_of(access).step < 0;
        if moves_down == self.is_descending { vector } else { self.plan().reverse(vector) }
    }

    /// The place of a member in its group's window. A gap is at the end that later iterations follow.
    fn slot(&self, member: &Access, factor: u32) -> u32 {
        let others = self.candidate.accesses.members(member.group);
        let distances = others.filter_map(|other| member.distance_from(other)).map(|bytes| bytes / member.size());
        let slot = if Self::address_of(member).step > 0 {
            distances.max()
        } else {
            distances.min().map(|below| below + i64::from(factor) - 1)
        };
        slot.expect("it is a member") as u32
    }

    /// The lowest address of the windows of a vector's iterations, the first of which is `iteration`.
    fn window(&mut self, member: &Access, factor: u32, iteration: StepId) -> StepId {
        let address = Self::address_of(member);
        let start = address.start.clone().offset(-i64::from(self.slot(member, factor)) * member.size());
        let ahead = if address.step < 0 { self.out.lanes - 1 } else { 0 };
        let ty = self.f.ty(self.f.operand(member.node, 0));
        self.evaluate(&AddRec::new(start, address.step), ty, iteration, ahead.into())
    }

    fn set_loaded(&mut self, load: &Access, vector: StepId) {
        self.vectors[self.candidate.body.position(load.node).expect("a node of the loop")] = Some(vector);
    }

    /// Loads from an invariant address in front of the loop.
    pub(super) fn load_once(&mut self, load: &Access) -> StepId {
        let ty = self.f.ty(self.f.operand(load.node, 0));
        let address = self.evaluate(Self::address_of(load), ty, self.first, 0);
        let operand = self.operand(load.group);
        self.plan().load_on_entry(load.ty, address, operand)
    }

    fn load(&mut self, group: usize) -> Planned<()> {
        let accesses = &self.candidate.accesses;
        let leader = &accesses.list[accesses.leader(group)];
        let lanes = self.out.lanes;
        let operand = self.operand(group);
        let mask = self.group_mask(group)?;
        self.run_predecessors(group)?;
        match (accesses.groups[group].pattern, mask) {
            (Pattern::Invariant, _) => {
                let loaded = self.load_once(leader);
                let vector = self.plan().splat(loaded, lanes);
                accesses.members(group).for_each(|member| self.set_loaded(member, vector));
            }
            (Pattern::Dense(factor), _) if factor == 1 || mask.is_none() && self.should_load_windows(group, factor) => {
                let address = self.window(leader, factor, self.index);
                let mask = mask.map(|mask| self.orient(leader, mask));
                let windows = self.plan().load(leader.ty.vector(factor * lanes), address, mask, operand);
                self.out.leaves_iteration |= self.has_gap(group, factor);
                for member in accesses.members(group) {
                    let slot = self.slot(member, factor);
                    let elements = self.plan().deinterleave(windows, factor, slot);
                    let vector = self.orient(member, elements);
                    self.set_loaded(member, vector);
                }
            }
            (_, Some(mask)) => {
                let addresses = self.vector(self.f.operand(leader.node, 0))?;
                let vector = self.plan().load(leader.ty.vector(lanes), addresses, Some(mask), operand);
                self.set_loaded(leader, vector);
            }
            (_, None) => {
                for member in accesses.members(group) {
                    let vector = self.load_each_lane(member, operand)?;
                    self.set_loaded(member, vector);
                }
            }
        }
        Ok(())
    }

    /// Fills one register after the other, so that few scalars are held at a time.
    fn load_each_lane(&mut self, load: &Access, operand: MemOperand) -> Planned {
        let lanes = self.out.lanes;
        let per_register = lanes.min(self.model.vector_bits() / load.ty.bits());
        let mut registers = Steps::new();
        for first in (0..lanes).step_by(per_register as usize) {
            let mut scalars = Steps::new();
            for lane in first..first + per_register {
                let address = self.address_in(load, self.lane_of(lane))?;
                scalars.push(self.plan().load(load.ty, address, None, operand));
            }
            registers.push(self.plan().build(&scalars));
        }
        Ok(self.plan().concatenate(&registers))
    }

    /// Whether a window reaches past the last element that its iteration reads.
    fn has_gap(&self, group: usize, factor: u32) -> bool {
        let accesses = &self.candidate.accesses;
        let is_last =
            |member: &Access| self.slot(member, factor) == if member.step() > Some(0) { factor - 1 } else { 0 };
        !accesses.members(group).any(is_last)
    }

    /// Whether to load whole windows and shuffle them, and not each lane by itself.
    fn should_load_windows(&self, group: usize, factor: u32) -> bool {
        let accesses = &self.candidate.accesses;
        if self.has_gap(group, factor) && !self.candidate.exits.early.is_empty() {
            return false;
        }
        let ty = accesses.list[accesses.leader(group)].ty.vector(self.out.lanes);
        let members = accesses.groups[group].members.len() as u32;
        prefers_windows(self.model, ty, factor, members)
    }

    /// Loads one lane of a vector for itself, if no store has anything to do with it.
    pub(super) fn load_again(&mut self, load: &Access, iteration: u32) -> Option<StepId> {
        let group = &self.candidate.accesses.groups[load.group];
        let is_free = |dependence: &Dependence| dependence.from == load.group && dependence.distance == 0;
        let is_plain =
            !group.is_masked && !self.is_speculating && matches!(group.pattern, Pattern::Dense(_) | Pattern::Sparse);
        let mut dependences = self.candidate.dependences.involve(load.group);
        if !is_plain || !dependences.all(|it| is_free(it) && self.groups[it.to] != Progress::Done) {
            return None;
        }
        let ty = self.f.ty(self.f.operand(load.node, 0));
        let address = self.evaluate(Self::address_of(load), ty, self.index, iteration.into());
        let operand = self.operand(load.group);
        Some(self.plan().load(load.ty, address, None, operand))
    }

    /// A phi that holds what a load gave some iterations earlier, as `gvn` makes them. To load that again is cheaper
    /// than to shift the lanes of two vectors.
    pub(super) fn reload(&mut self, phi: Value) -> Option<StepId> {
        let f = self.f;
        let Candidate { body, accesses, dependences, recurrences, exits, .. } = self.candidate;
        let mut chain: SmallVec<[Value; 4]> = SmallVec::new();
        let mut source = phi;
        while f.op(source) == Op::Phi && chain.len() < MAX_RELOADED_DISTANCE {
            chain.push(source);
            source = recurrences.list[recurrences.number_of(source)?].next;
        }
        let load = accesses.list.iter().find(|access| access.node == source && !chain.is_empty())?;
        let group = &accesses.groups[load.group];
        let is_alone = !dependences.shares_object[load.group];
        if group.pattern != Pattern::Dense(1) || group.is_masked || !exits.early.is_empty() || !is_alone {
            return None;
        }
        let address = Self::address_of(load);
        let behind = |iterations: usize| address.start.clone().offset(-address.step * iterations as i64);
        let starts_in_memory = |(distance, &phi): (usize, &Value)| {
            let start = body.shape.start_of(f, phi);
            let is_current = || {
                let since = f.nodes_leading_to(f.terminator(body.shape.preheader)).take(MAX_LOOK_BACK);
                since.take_while(|&node| !f.may_clobber(node)).any(|node| node == start)
            };
            f.op(start) == Op::Load
                && is_current()
                && accesses.is_at(f, f.operand(start, 0), load, -address.step * distance as i64)
        };
        if !(1..).zip(chain.iter().rev()).all(starts_in_memory) {
            return None;
        }
        let ahead = if address.step < 0 { self.out.lanes - 1 } else { 0 };
        let pointer =
            self.evaluate(&AddRec::new(behind(chain.len()), address.step), Type::PTR, self.index, ahead.into());
        let ty = load.ty.vector(self.out.lanes);
        let operand = self.operand(load.group).speculated();
        let elements = self.plan().load(ty, pointer, None, operand);
        Some(self.orient(load, elements))
    }

    /// What the members of a group that lie in the place of `like` leave there.
    fn stored(&mut self, like: &Access) -> Planned {
        let is_in_place = |member: &&Access| member.node == like.node || member.distance_from(like) == Some(0);
        let members = self.candidate.accesses.members(like.group).filter(is_in_place);
        let mut stored = None;
        for member in members {
            let value = self.vector(self.f.operand(member.node, 1))?;
            stored = Some(match stored {
                None => value,
                Some(earlier) => {
                    let running = self.reach(0, member.block)?;
                    self.plan().blend(running, value, earlier)
                }
            });
        }
        Ok(stored.expect("it is a member"))
    }

    fn store(&mut self, group: usize) -> Planned<()> {
        let accesses = &self.candidate.accesses;
        let leader = &accesses.list[accesses.leader(group)];
        let pointer = self.f.operand(leader.node, 0);
        let operand = self.operand(group);
        let mask = self.group_mask(group)?;
        match (accesses.groups[group].pattern, mask) {
            (Pattern::Invariant, _) => {
                let address = self.evaluate(Self::address_of(leader), self.f.ty(pointer), self.first, 0);
                let value = self.last_value(self.f.operand(leader.node, 1))?;
                self.plan().store_on_exit(address, value, operand);
            }
            (Pattern::Dense(factor), _) => {
                let mut slots = Steps::new();
                for slot in 0..factor {
                    let member = accesses.members(group).find(|member| self.slot(member, factor) == slot);
                    let stored = self.stored(member.expect("the window is full"))?;
                    slots.push(self.orient(leader, stored));
                }
                self.run_predecessors(group)?;
                let windows = self.plan().interleave(&slots);
                let mask = mask.map(|mask| self.orient(leader, mask));
                let address = self.window(leader, factor, self.index);
                self.plan().store(address, windows, mask, operand);
            }
            (_, Some(mask)) => {
                // The leader's own pointer may be poison in a lane that runs only another member.
                let addresses = match accesses.groups[group].members.len() {
                    1 => self.vector(pointer)?,
                    _ => self.induction(Self::address_of(leader), Type::PTR),
                };
                let operands = [addresses, self.stored(leader)?, mask];
                self.run_predecessors(group)?;
                // A scatter writes its lanes in order.
                let in_order = |vector| if self.is_descending { self.out.plan.reverse(vector) } else { vector };
                let [addresses, value, mask] = operands.map(in_order);
                self.plan().store(addresses, value, Some(mask), operand);
            }
            (_, None) => {
                let stored = self.stored(leader)?;
                // All addresses come first, since one may be loaded from what a store changes.
                let addresses = (0..self.out.lanes).map(|iteration| self.address_in(leader, iteration));
                let addresses: Steps = addresses.collect::<Planned<_>>()?;
                self.run_predecessors(group)?;
                for (iteration, address) in (0..).zip(addresses) {
                    let lane = self.lane_of(iteration);
                    let value = self.plan().extract(stored, lane);
                    self.plan().store(address, value, None, operand);
                }
            }
        }
        Ok(())
    }

    /// The dependence by which a group loads nothing but what the last vector and this one store.
    fn forwarding_into(&self, group: usize) -> Option<Dependence> {
        let accesses = &self.candidate.accesses;
        let mut dependences = self.candidate.dependences.involve(group);
        let dependence = *dependences.next().filter(|it| it.to == group && dependences.next().is_none())?;
        let [store, load] = [dependence.from, group].map(|group| &accesses.list[accesses.leader(group)]);
        let is_plain =
            |group: usize| accesses.groups[group].pattern == Pattern::Dense(1) && !accesses.groups[group].is_masked;
        let is_forwardable = !load.is_store
            && load.ty == store.ty
            && is_plain(dependence.from)
            && is_plain(group)
            && self.candidate.exits.early.is_empty()
            && (1..=self.out.lanes.into()).contains(&dependence.distance)
            && store.distance_from(load) == Some(dependence.distance as i64 * load.step()?);
        is_forwardable.then_some(dependence)
    }

    /// Keeps what is stored in a register until it is loaded.
    fn forward(&mut self, dependence: Dependence) -> Planned<()> {
        let accesses = &self.candidate.accesses;
        let [store, load] = [dependence.from, dependence.to].map(|group| &accesses.list[accesses.leader(group)]);
        let lanes = self.out.lanes;
        let distance = dependence.distance as u32;
        let address = self.window(load, 1, self.first);
        let operand = self.operand(dependence.to);
        let elements = self.plan().load_on_entry(load.ty.vector(lanes), address, operand);
        // What the first iterations load stands for the last stores of a vector before the first.
        let initial = self.orient(load, elements);
        let before_first = self.delay(initial, initial, lanes - distance);
        let previous = self.plan().carried(before_first);
        self.forwarded.push((previous, dependence.from));
        let current = if distance < lanes { self.stored(store)? } else { previous };
        let vector = self.delay(previous, current, distance);
        accesses.members(dependence.to).for_each(|member| self.set_loaded(member, vector));
        Ok(())
    }

    pub(super) fn close_forwarded(&mut self) -> Planned<()> {
        let accesses = &self.candidate.accesses;
        while let Some((previous, group)) = self.forwarded.pop() {
            let stored = self.stored(&accesses.list[accesses.leader(group)])?;
            self.plan().close(previous, stored);
        }
        Ok(())
    }

    /// For each lane, what it held `distance` iterations earlier, given this vector and the one before it.
    pub(super) fn delay(&mut self, previous: StepId, current: StepId, distance: u32) -> StepId {
        let lanes = self.out.lanes;
        if self.is_descending {
            self.plan().splice(current, previous, distance)
        } else {
            self.plan().splice(previous, current, lanes - distance)
        }
    }
}
