//! Move resolution: collects the moves that an allocation needs, drops or relocates some to make them cheaper, and
//! hands those of each point to the [`Sequencer`] as one parallel move.

use std::iter::repeat;

use graver_ir::{EntityRef, PrimaryMap};
use smallvec::SmallVec;

use super::position::{self, before, early, inst_at, late};
use super::sequencer::{FEW_MOVES, Scratch, Sequencer};
use super::{Allocation, AllocationContext, Move};
use crate::{Constraint, FrameSlot, FrameSlotData, InstTraits, MachineBody, RegSet, Remat, Span, VReg, ValueLocation};

/// Where moves run: on the way into a position or, numbered after those, on an edge. The moves of a *late* position
/// run last before its instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MovePoint {
    position: u32,
}

impl MovePoint {
    const NOWHERE: MovePoint = MovePoint { position: u32::MAX };

    #[inline]
    pub fn at(position: u32) -> MovePoint {
        MovePoint { position }
    }

    #[inline]
    pub fn on_edge(body: &MachineBody, edge: u32) -> MovePoint {
        MovePoint { position: before(body.insts.len() as u32 + edge) }
    }

    /// Numbers the instructions, and then the edges.
    #[inline]
    fn inst_or_edge(self) -> usize {
        inst_at(self.position) as usize
    }

    fn edge(self, body: &MachineBody) -> Option<u32> {
        inst_at(self.position).checked_sub(body.insts.len() as u32)
    }
}

/// A store of an operand whose location is not known yet.
struct PendingStore {
    point: MovePoint,
    operand: u32,
    spill_location: ValueLocation,
    web: VReg,
}

#[derive(Default)]
pub(super) struct Moves {
    pending: Vec<(MovePoint, Move)>,
    stores: Vec<PendingStore>,
    /// The instructions that have moves before them.
    has_moves: Vec<bool>,
    sequencer: Sequencer,
}

impl Moves {
    pub fn clear(&mut self, body: &MachineBody) {
        self.pending.clear();
        self.stores.clear();
        graver_ir::analysis::refill(&mut self.has_moves, body.insts.len() + body.edges.len(), false);
    }

    #[inline]
    pub fn add(&mut self, cx: &AllocationContext, point: MovePoint, from: ValueLocation, to: ValueLocation, web: VReg) {
        let is_undefined = matches!(from, ValueLocation::Remat(v) if cx.body.vregs[v].remat == Some(Remat::Undefined));
        if from != to && !is_undefined {
            let copy = Move { from, to, class: cx.body.vregs[web].class, width: cx.webs.widths[web.index()] };
            self.pending.push((point, copy));
            self.has_moves[point.inst_or_edge()] = true;
        }
    }

    pub fn add_store(&mut self, point: MovePoint, operand: u32, spill_location: ValueLocation, web: VReg) {
        self.stores.push(PendingStore { point, operand, spill_location, web });
    }

    pub fn finish(
        &mut self,
        cx: &mut AllocationContext,
        slots: &mut PrimaryMap<FrameSlot, FrameSlotData>,
        out: &mut Allocation,
    ) {
        let body = cx.body;
        for &(inst, index) in &cx.liveness.fixed_operands {
            let operand = body.operands[index as usize];
            let Constraint::Fixed(reg) = operand.constraint else { unreachable!("only fixed operands are listed") };
            let fixed = ValueLocation::Reg(reg);
            let web = cx.webs.of(operand.vreg);
            let value = std::mem::replace(&mut out.locations[index as usize], fixed);
            if operand.is_def() {
                self.add(cx, MovePoint::at(before(inst + 1)), fixed, value, web);
            } else {
                self.add(cx, MovePoint::at(early(inst)), value, fixed, web);
            }
        }
        while let Some(PendingStore { point, operand, spill_location, web }) = self.stores.pop() {
            self.add_between_webs(cx, point, out.locations[operand as usize], operand, spill_location, web);
        }
        for (number, edge) in (0..).zip(&body.edges) {
            for (arg, param) in edge.args.range().zip(body.block(edge.to).params.range()) {
                let web = cx.webs.of(body.operands[param].vreg);
                if cx.webs.of(body.operands[arg].vreg) != web {
                    let point = MovePoint::on_edge(body, number);
                    self.add_between_webs(cx, point, out.locations[arg], arg as u32, out.locations[param], web);
                }
            }
        }
        self.sort_pending();
        if cx.optimize {
            self.improve(cx);
        }

        out.inst_count = body.insts.len() as u32;
        out.moves.clear();
        out.move_starts.clear();
        self.sequencer.begin_function();
        for group in self.pending.chunk_by(|(a, _), (b, _)| a == b) {
            let (point, _) = group[0];
            out.move_starts.resize(point.inst_or_edge() + 1, out.moves.len() as u32);
            match group {
                [(_, copy)] if copy.from.as_reg().or(copy.to.as_reg()).is_some() => out.moves.push(*copy),
                _ => {
                    let free = free_at(cx, point);
                    let scratch = Scratch { body, registers: cx.registers, paid_for: cx.paid_for, free };
                    self.sequencer.run(scratch, group.iter().map(|&(_, copy)| copy), slots, &mut out.moves);
                }
            }
        }
        out.move_starts.resize(body.insts.len() + body.edges.len() + 1, out.moves.len() as u32);
        out.saved |= self.sequencer.newly_saved;
    }

    fn sort_pending(&mut self) {
        self.pending.sort_by_key(|(point, _)| *point);
    }

    fn improve(&mut self, cx: &mut AllocationContext) {
        if self.sink_common_reloads(cx.body) {
            self.pending.retain(|(point, _)| *point != MovePoint::NOWHERE);
            self.sort_pending();
        }
        self.drop_round_trips();
        if self.hoist_from_edges(cx) {
            self.sort_pending();
        }
    }

    /// Copies an operand to another web, which may be wider than its source's memory.
    fn add_between_webs(
        &mut self,
        cx: &AllocationContext,
        point: MovePoint,
        from: ValueLocation,
        source: u32,
        to: ValueLocation,
        web: VReg,
    ) {
        let source = cx.webs.of(cx.body.operands[source as usize].vreg);
        let is_narrower = cx.webs.widths[source.index()] < cx.webs.widths[web.index()];
        self.add(cx, point, from, to, if is_narrower { source } else { web });
    }

    /// A value that has just been copied out of a register needn't be copied back in for the next instruction.
    fn drop_round_trips(&mut self) {
        let mut earlier = 0..0;
        let mut start = 0;
        while let Some(&(point, _)) = self.pending.get(start) {
            let end = start + self.pending[start..].iter().take_while(|&&(other, _)| other == point).count();
            let (done, rest) = self.pending.split_at_mut(start);
            let outs = &done[earlier];
            if point.position == early(inst_at(point.position)) && outs.len() <= FEW_MOVES {
                for (point, back) in rest[..end - start].iter_mut().filter(|(_, back)| back.to.as_reg().is_some()) {
                    let is_outward = |(at, out): &(MovePoint, Move)| {
                        at.position == point.position - 1
                            && (out.from, out.to) == (back.to, back.from)
                            && out.width >= back.width
                    };
                    if outs.iter().any(is_outward) && outs.iter().all(|(_, out)| out.to != back.to) {
                        *point = MovePoint::NOWHERE;
                    }
                }
            }
            earlier = start..end;
            start = end;
        }
        self.pending.retain(|(point, _)| *point != MovePoint::NOWHERE);
    }

    /// A reload on every edge into a block runs once, at its start.
    fn sink_common_reloads(&mut self, body: &MachineBody) -> bool {
        let mut sunk = SmallVec::<[(usize, MovePoint); 16]>::new();
        for (number, block) in (0..).zip(&body.blocks).filter(|(_, block)| block.preds.len() > 1) {
            let points = body.preds_of(number).iter().map(|&edge| MovePoint::on_edge(body, edge));
            if !points.clone().all(|point| self.has_moves[point.inst_or_edge()])
                || body.insts[block.insts.start as usize].traits.contains(InstTraits::ARRIVAL)
            {
                continue;
            }
            let group = |point| {
                let start = self.pending.partition_point(|&(other, _)| other < point);
                (start..).zip(&self.pending[start..]).take_while(move |&(_, &(other, _))| other == point)
            };
            if points.clone().any(|point| group(point).nth(FEW_MOVES).is_some()) {
                continue;
            }
            for (_, &(_, reload)) in points.clone().take(1).flat_map(group) {
                let find = |point| {
                    let is_same =
                        |copy: Move| (copy.from, copy.to, copy.width) == (reload.from, reload.to, reload.width);
                    let is_overwritten = group(point).any(|(_, (_, other))| other.to == reload.from);
                    group(point).find(|(_, (_, other))| !is_overwritten && is_same(*other)).map(|(index, _)| index)
                };
                // A constant may be a phi's argument, which must be in place when the edge is crossed.
                let is_reload = match reload.from {
                    ValueLocation::Remat(_) => block.params.is_empty(),
                    from => from.as_reg().is_none(),
                };
                if is_reload && reload.to.as_reg().is_some() && points.clone().all(|point| find(point).is_some()) {
                    let destinations =
                        [MovePoint::at(before(block.insts.start))].into_iter().chain(repeat(MovePoint::NOWHERE));
                    sunk.extend(points.clone().filter_map(find).zip(destinations));
                }
            }
        }
        for &(index, point) in sunk.iter() {
            self.pending[index].0 = point;
        }
        !sunk.is_empty()
    }

    /// Runs a critical edge's few moves before its branch where that harms nothing, which saves a block and a jump.
    fn hoist_from_edges(&mut self, cx: &mut AllocationContext) -> bool {
        let body = cx.body;
        let mut has_changed = false;
        let first = self.pending.partition_point(|(point, _)| point.edge(body).is_none());
        for group in self.pending[first..].chunk_by_mut(|(a, _), (b, _)| a == b) {
            let (point, _) = group[0];
            let edge = body.edge(point.edge(body).expect("an edge"));
            let block = body.block(edge.from);
            let terminator = body.terminator(edge.from);
            let is_worth_it = 3.0 * edge.frequency >= (block.frequency - edge.frequency) * group.len() as f32;
            let is_branch = block.succs.len() == 2 && terminator.traits.contains(InstTraits::READS_FLAGS);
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
                    && (is_settled || matches!(copy.from, ValueLocation::Remat(_)))
            };
            if group.iter().all(|(_, copy)| is_harmless(copy)) {
                for (point, copy) in group {
                    *point = MovePoint::at(late(compare));
                    cx.busy.take(copy.to.as_reg().expect("a register").into(), span);
                }
                has_changed = true;
            }
        }
        has_changed
    }
}

/// The registers that hold nothing on either side of a point.
fn free_at(cx: &AllocationContext, point: MovePoint) -> RegSet {
    let [from, to] = match point.edge(cx.body).map(|edge| cx.body.edge(edge)) {
        Some(edge) => [position::of_block(cx.body, edge.from).end - 1, position::of_block(cx.body, edge.to).start],
        None if point.position == late(inst_at(point.position)) => [point.position - 1; 2],
        None => [point.position - 1, point.position],
    };
    cx.paid_for - cx.busy.at(from) - cx.busy.at(to)
}
