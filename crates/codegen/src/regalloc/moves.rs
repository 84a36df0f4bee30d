//! Collects the moves that an allocation needs, and turns each place's parallel moves into a sequence.

use std::iter::repeat;

use graver_ir::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::position::{self, PER_INST, before, early, inst_at, late};
use super::{Allocation, Context, Move, spill_slot};
use crate::{Body, Class, Constraint, Location, RegSet, Remat, Slot, SlotData, Span, Traits, VReg};

/// Where moves run: on the way into a position or, numbered after those, on an edge. The moves of a *late* position
/// run last before its instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u32);

impl Place {
    const NOWHERE: Place = Place(u32::MAX);

    #[inline]
    pub fn at(position: u32) -> Place {
        Place(position)
    }

    #[inline]
    pub fn on_edge(body: &Body, edge: u32) -> Place {
        Place(before(body.insts.len() as u32 + edge))
    }

    fn edge(self, body: &Body) -> Option<u32> {
        inst_at(self.0).checked_sub(body.insts.len() as u32)
    }
}

#[derive(Default)]
pub(super) struct Moves {
    pending: Vec<(Place, Move)>,
    /// Stores of an operand, whose location is not known yet.
    stores: Vec<(Place, u32, Location, VReg)>,
    /// The instructions that have moves before them.
    has_moves: Vec<bool>,
    sequencer: Sequencer,
}

impl Moves {
    pub fn clear(&mut self, body: &Body) {
        self.pending.clear();
        self.stores.clear();
        graver_ir::analysis::refill(&mut self.has_moves, body.insts.len() + body.edges.len(), false);
    }

    #[inline]
    pub fn add(&mut self, cx: &Context, place: Place, from: Location, to: Location, web: VReg) {
        let is_undefined = matches!(from, Location::Remat(v) if cx.body.vregs[v].remat == Some(Remat::Undefined));
        if from != to && !is_undefined {
            let copy = Move { from, to, class: cx.body.vregs[web].class, width: cx.webs.widths[web.index()] };
            self.pending.push((place, copy));
            self.has_moves[inst_at(place.0) as usize] = true;
        }
    }

    pub fn add_store(&mut self, place: Place, operand: u32, home: Location, web: VReg) {
        self.stores.push((place, operand, home, web));
    }

    pub fn finish(&mut self, cx: &mut Context, slots: &mut PrimaryMap<Slot, SlotData>, out: &mut Allocation) {
        let body = cx.body;
        for &(inst, index) in &cx.liveness.fixed_operands {
            let operand = body.operands[index as usize];
            let Constraint::Fixed(reg) = operand.constraint else { unreachable!("only fixed operands are listed") };
            let fixed = Location::Reg(reg);
            let web = cx.webs.of(operand.vreg);
            let value = std::mem::replace(&mut out.locations[index as usize], fixed);
            match operand.is_def() {
                true => self.add(cx, Place::at(before(inst + 1)), fixed, value, web),
                false => self.add(cx, Place::at(early(inst)), value, fixed, web),
            }
        }
        while let Some((place, operand, home, web)) = self.stores.pop() {
            self.add_between_webs(cx, place, out.locations[operand as usize], operand, home, web);
        }
        for (number, edge) in (0..).zip(&body.edges) {
            for (arg, param) in edge.args.range().zip(body.block(edge.to).params.range()) {
                let web = cx.webs.of(body.operands[param].vreg);
                if cx.webs.of(body.operands[arg].vreg) != web {
                    let place = Place::on_edge(body, number);
                    self.add_between_webs(cx, place, out.locations[arg], arg as u32, out.locations[param], web);
                }
            }
        }
        self.pending.sort_by_key(|(place, _)| *place);
        if cx.optimize && self.sink_common_reloads(cx.body) {
            self.pending.retain(|(place, _)| *place != Place::NOWHERE);
            self.pending.sort_by_key(|(place, _)| *place);
        }
        if cx.optimize {
            self.drop_round_trips();
        }
        if cx.optimize && self.hoist_from_edges(cx) {
            self.pending.sort_by_key(|(place, _)| *place);
        }

        out.inst_count = body.insts.len() as u32;
        out.moves.clear();
        out.move_starts.clear();
        (self.sequencer.spare_slots, self.sequencer.widest) = Default::default();
        for group in self.pending.chunk_by(|a, b| a.0 == b.0) {
            let place = group[0].0;
            out.move_starts.resize(inst_at(place.0) as usize + 1, out.moves.len() as u32);
            match group {
                [(_, copy)] if copy.from.as_reg().or(copy.to.as_reg()).is_some() => out.moves.push(*copy),
                _ => self.sequencer.run(cx, free_at(cx, place), group, slots, &mut out.moves),
            }
        }
        out.move_starts.resize(body.insts.len() + body.edges.len() + 1, out.moves.len() as u32);
    }

    /// Copies an operand to another web, which may be wider than its source's memory.
    fn add_between_webs(&mut self, cx: &Context, place: Place, from: Location, source: u32, to: Location, web: VReg) {
        let source = cx.webs.of(cx.body.operands[source as usize].vreg);
        let is_narrower = cx.webs.widths[source.index()] < cx.webs.widths[web.index()];
        self.add(cx, place, from, to, if is_narrower { source } else { web });
    }

    /// A value that has just been copied out of a register needn't be copied back in for the next instruction.
    fn drop_round_trips(&mut self) {
        let mut earlier = 0..0;
        let mut start = 0;
        while let Some(&(place, _)) = self.pending.get(start) {
            let end = start + self.pending[start..].iter().take_while(|other| other.0 == place).count();
            let (done, rest) = self.pending.split_at_mut(start);
            let outs = &done[earlier];
            if place.0 == early(inst_at(place.0)) && outs.len() <= FEW_MOVES {
                for (place, back) in rest[..end - start].iter_mut().filter(|(_, back)| back.to.as_reg().is_some()) {
                    let is_outward = |(at, out): &(Place, Move)| {
                        at.0 == place.0 - 1 && (out.from, out.to) == (back.to, back.from) && out.width >= back.width
                    };
                    if outs.iter().any(is_outward) && outs.iter().all(|(_, out)| out.to != back.to) {
                        *place = Place::NOWHERE;
                    }
                }
            }
            earlier = start..end;
            start = end;
        }
        self.pending.retain(|(place, _)| *place != Place::NOWHERE);
    }

    /// A reload on every edge into a block runs once, at its start.
    fn sink_common_reloads(&mut self, body: &Body) -> bool {
        let mut sunk = SmallVec::<[(usize, Place); 16]>::new();
        for (number, block) in (0..).zip(&body.blocks).filter(|(_, block)| block.preds.len() > 1) {
            let places = body.preds_of(number).iter().map(|&edge| Place::on_edge(body, edge));
            if !places.clone().all(|place| self.has_moves[inst_at(place.0) as usize])
                || body.insts[block.insts.start as usize].traits.contains(Traits::ARRIVAL)
            {
                continue;
            }
            let group = |place| {
                let start = self.pending.partition_point(|other| other.0 < place);
                (start..).zip(&self.pending[start..]).take_while(move |(_, other)| other.0 == place)
            };
            if places.clone().any(|place| group(place).nth(FEW_MOVES).is_some()) {
                continue;
            }
            for (_, &(_, reload)) in places.clone().take(1).flat_map(group) {
                let find = |place| {
                    let is_same =
                        |copy: Move| (copy.from, copy.to, copy.width) == (reload.from, reload.to, reload.width);
                    let is_overwritten = group(place).any(|(_, other)| other.1.to == reload.from);
                    group(place).find(|(_, other)| !is_overwritten && is_same(other.1)).map(|(index, _)| index)
                };
                // A constant may be a phi's argument, which must be in place when the edge is crossed.
                let is_reload = match reload.from {
                    Location::Remat(_) => block.params.is_empty(),
                    from => from.as_reg().is_none(),
                };
                if is_reload && reload.to.as_reg().is_some() && places.clone().all(|place| find(place).is_some()) {
                    let destinations = [Place::at(before(block.insts.start))].into_iter().chain(repeat(Place::NOWHERE));
                    sunk.extend(places.clone().filter_map(find).zip(destinations));
                }
            }
        }
        sunk.iter().for_each(|&(index, place)| self.pending[index].0 = place);
        !sunk.is_empty()
    }

    /// Runs a critical edge's few moves before its branch where that harms nothing, which saves a block and a jump.
    fn hoist_from_edges(&mut self, cx: &mut Context) -> bool {
        let body = cx.body;
        let mut has_changed = false;
        let first = self.pending.partition_point(|(place, _)| place.edge(body).is_none());
        for group in self.pending[first..].chunk_by_mut(|a, b| a.0 == b.0) {
            let edge = body.edge(group[0].0.edge(body).expect("an edge"));
            let block = body.block(edge.from);
            let terminator = body.terminator(edge.from);
            let is_worth_it = 3.0 * edge.frequency >= (block.frequency - edge.frequency) * group.len() as f32;
            let is_branch = block.succs.len() == 2 && terminator.traits.contains(Traits::READS_FLAGS);
            if !is_worth_it || !is_branch || !body.is_critical(edge) || edge.from < body.frameless_blocks {
                continue;
            }
            let compare = body.branch_start(edge.from);
            let span = Span { start: early(compare), end: position::of_insts(block.insts).end };
            let is_settled = !self.has_moves[compare as usize + 1]
                && !body.operands[body.insts[compare as usize].operands.range()].iter().any(|op| op.is_def());
            let busy = cx.busy.over(span);
            let is_harmless = |copy: &Move| {
                copy.to.as_reg().is_some_and(|reg| !busy.contains(reg))
                    && (is_settled || matches!(copy.from, Location::Remat(_)))
            };
            if group.iter().all(|(_, copy)| is_harmless(copy)) {
                for (place, copy) in group {
                    *place = Place::at(late(compare));
                    cx.busy.take(copy.to.as_reg().expect("a register").into(), span);
                }
                has_changed = true;
            }
        }
        has_changed
    }
}

/// The registers that hold nothing on either side of a place.
fn free_at(cx: &Context, place: Place) -> RegSet {
    let [from, to] = match place.edge(cx.body).map(|edge| cx.body.edge(edge)) {
        Some(edge) => [position::of_block(cx.body, edge.from).end - 1, position::of_block(cx.body, edge.to).start],
        None => [place.0 - 1, place.0 - u32::from(place.0 % PER_INST == 2)],
    };
    cx.paid_for - cx.busy.at(from) - cx.busy.at(to)
}

#[derive(Default)]
struct Sequencer {
    moves: Vec<Move>,
    /// For each move, the move that overwrites its source.
    overwriters: Vec<Option<usize>>,
    /// For each move, how many others have yet to read its destination; `DONE` once it has run.
    readers: Vec<u32>,
    by_destination: FxHashMap<Location, usize>,
    /// One to break a cycle, one to free a register.
    spare_slots: [Option<Slot>; 2],
    /// For each class, how much of a register may be in use.
    widest: [Option<u8>; 4],
}

const DONE: u32 = u32::MAX;
/// Up to this many moves, searching them beats hashing.
const FEW_MOVES: usize = 16;

impl Sequencer {
    fn run(
        &mut self,
        cx: &Context,
        free: RegSet,
        group: &[(Place, Move)],
        slots: &mut PrimaryMap<Slot, SlotData>,
        out: &mut Vec<Move>,
    ) {
        self.moves.clear();
        self.moves.extend(group.iter().map(|(_, copy)| *copy));
        self.overwriters.clear();
        if group.len() <= FEW_MOVES {
            let overwriter = |copy: &Move| self.moves.iter().position(|other| other.to == copy.from);
            self.overwriters.extend(self.moves.iter().map(overwriter));
        } else {
            self.by_destination.clear();
            self.by_destination.extend(self.moves.iter().map(|copy| copy.to).zip(0..));
            self.overwriters.extend(self.moves.iter().map(|copy| self.by_destination.get(&copy.from).copied()));
        }
        graver_ir::analysis::refill(&mut self.readers, group.len(), 0);
        self.overwriters.iter().flatten().for_each(|&index| self.readers[index] += 1);

        for index in 0..group.len() {
            self.run_chain(cx, free, Some(index), slots, out);
        }
        // Only cycles are left. Setting one source aside opens a cycle into a chain.
        for index in 0..group.len() {
            if self.readers[index] != DONE {
                let copy = self.moves[index];
                let reg = (free & cx.registers.of(copy.class)).first();
                let aside = reg.map_or_else(|| self.spare_slot(0, slots), Location::Reg);
                self.emit(cx, free, Move { to: aside, ..copy }, slots, out);
                self.moves[index].from = aside;
                let next = self.overwriters[index].take().expect("a cycle");
                self.readers[next] -= 1;
                self.run_chain(cx, reg.map_or(free, |reg| free - reg), Some(next), slots, out);
            }
        }
    }

    fn run_chain(
        &mut self,
        cx: &Context,
        free: RegSet,
        mut next: Option<usize>,
        slots: &mut PrimaryMap<Slot, SlotData>,
        out: &mut Vec<Move>,
    ) {
        while let Some(index) = next.filter(|&index| self.readers[index] == 0) {
            self.emit(cx, free, self.moves[index], slots, out);
            self.readers[index] = DONE;
            next = self.overwriters[index];
            next.inspect(|&next| self.readers[next] -= 1);
        }
    }

    fn emit(
        &mut self,
        cx: &Context,
        free: RegSet,
        copy: Move,
        slots: &mut PrimaryMap<Slot, SlotData>,
        out: &mut Vec<Move>,
    ) {
        if copy.from.as_reg().or(copy.to.as_reg()).is_some() {
            return out.push(copy);
        }
        let class = if copy.class == Class::Memory { Class::Vector } else { copy.class };
        let usable = cx.registers.of(class) & cx.paid_for;
        let through = Location::Reg((usable & free).first().or(usable.first()).expect("a class has a register"));
        let legs = [Move { to: through, class, ..copy }, Move { from: through, class, ..copy }];
        if (usable & free).is_empty() {
            let widths = cx.body.vregs.values().filter(|data| data.class == class).map(|data| data.width);
            let width = *self.widest[class as usize].get_or_insert_with(|| widths.max().unwrap_or(copy.width));
            let save = Move { from: through, to: self.spare_slot(1, slots), class, width };
            out.extend([save, legs[0], legs[1], Move { from: save.to, to: through, ..save }]);
        } else {
            out.extend(legs);
        }
    }

    fn spare_slot(&mut self, index: usize, slots: &mut PrimaryMap<Slot, SlotData>) -> Location {
        Location::Slot(*self.spare_slots[index].get_or_insert_with(|| slots.push(spill_slot(64))))
    }
}
