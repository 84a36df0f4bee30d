//! The register allocator.
//!
//! 1. [`liveness`] finds each value's ranges, and [`webs`] merges the values that copies would join.
//! 2. [`claims`] gives whole registers to the webs that gain most, and just enough to the others.
//! 3. [`split`] takes each of those others in turn, and keeps it in the registers that are left wherever that pays.
//! 4. [`moves`] orders the copies, spills and reloads that this implies.
//!
//! Each step has a work limit, past which values simply stay in memory. [`checker`] proves the result independently.

pub(crate) mod checker;
mod claims;
mod liveness;
mod moves;
mod occupancy;
mod position;
mod split;
#[cfg(test)]
mod tests;
mod webs;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use graver_ir::analysis::refill;
use graver_ir::{Align, EntityRef, PrimaryMap};

use self::claims::Claims;
use self::liveness::{FOLDED_COST, Liveness, NONE};
use self::moves::Moves;
use self::occupancy::Occupancy;
use self::split::Splitter;
use self::webs::Webs;
use crate::{Body, Class, Constraint, Location, Purpose, Reg, RegSet, Registers, Remat, Slot, SlotData, Span, VReg};

/// A copy. One end at least is a register.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    pub class: Class,
    pub width: u8,
}

#[derive(Default)]
pub struct Allocation {
    /// For each operand.
    pub locations: Vec<Location>,
    /// The callee-saved registers that the code overwrites.
    pub saved: RegSet,
    /// For each null check that may be left out, the registers that hold a value where its null side starts.
    pub(crate) busy_at_checks: Vec<RegSet>,
    moves: Vec<Move>,
    /// Where the moves of each instruction start, then those of each edge.
    move_starts: Vec<u32>,
    inst_count: u32,
}

impl Allocation {
    #[inline]
    pub fn moves_before(&self, inst: u32) -> &[Move] {
        &self.moves[self.move_starts[inst as usize] as usize..self.move_starts[inst as usize + 1] as usize]
    }

    #[inline]
    pub fn moves_on(&self, edge: u32) -> &[Move] {
        self.moves_before(self.inst_count + edge)
    }
}

/// An instruction needs more registers than there are.
#[derive(Debug)]
pub(crate) struct OutOfRegisters {
    pub inst: u32,
}

/// An operand of a web that is split.
#[derive(Clone, Copy)]
struct Touch {
    span: Span,
    operand: u32,
    block: u32,
    /// What it loses if the value is in memory.
    cost: f32,
    needs_register: bool,
    kind: TouchKind,
}

/// In the order in which those at one position happen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TouchKind {
    Param,
    Def,
    Use,
    Argument,
}

#[derive(Default)]
pub(crate) struct Allocator {
    liveness: Liveness,
    webs: Webs,
    busy: Occupancy,
    claims: Claims,
    splitter: Splitter,
    moves: Moves,
    touches: Vec<Touch>,
    touch_spans: Vec<Span>,
    split_webs: Vec<VReg>,
    homes: Vec<Location>,
}

/// What the steps share.
struct Context<'a> {
    body: &'a Body,
    registers: &'a Registers,
    optimize: bool,
    liveness: &'a Liveness,
    webs: &'a mut Webs,
    busy: &'a mut Occupancy,
    /// The registers whose use costs nothing more: the caller-saved ones, and those that are saved already.
    paid_for: RegSet,
    prologue_frequency: f32,
    touches: &'a mut Vec<Touch>,
    /// Each split web's part of `touches`, in which they are sorted.
    touch_spans: &'a mut Vec<Span>,
    split_webs: &'a mut Vec<VReg>,
}

impl Allocator {
    /// Adds the spill slots to `body`.
    pub fn run(
        &mut self,
        body: &mut Body,
        registers: &Registers,
        optimize: bool,
        out: &mut Allocation,
    ) -> Result<(), OutOfRegisters> {
        self.liveness.compute(body);
        let mut prologue_frequency = 1.0;
        if body.frameless_blocks > 0 {
            let frameless = position::of_blocks(body, Span { start: 0, end: body.frameless_blocks });
            self.liveness.fixed.take(registers.callee_saved, frameless);
            prologue_frequency = body.regions[1].entries;
        }
        self.webs.build(body, &mut self.liveness, optimize && !body.calls_setjmp);
        self.busy.copy_from(&self.liveness.fixed);
        self.touches.clear();
        self.split_webs.clear();
        refill(&mut self.touch_spans, body.vregs.len(), Span::default());

        let mut slots = std::mem::take(&mut body.slots);
        let mut cx = Context {
            body,
            registers,
            optimize,
            liveness: &self.liveness,
            webs: &mut self.webs,
            busy: &mut self.busy,
            paid_for: RegSet(u64::MAX) - (registers.callee_saved - self.liveness.fixed_regs),
            prologue_frequency,
            touches: &mut self.touches,
            touch_spans: &mut self.touch_spans,
            split_webs: &mut self.split_webs,
        };
        self.claims.run(&mut cx)?;
        out.saved = cx.paid_for & registers.callee_saved;

        out.locations.clear();
        out.locations.extend(body.operands.iter().map(|operand| {
            let web = cx.webs.of(operand.vreg);
            cx.webs.regs[web.index()].map_or_else(|| unassigned(body, web), Location::Reg)
        }));
        let first_spill = slots.len();
        cx.assign_homes(&mut slots, &mut self.homes);
        self.moves.clear(body);
        self.splitter.begin(body);
        let cost = |web: &VReg| cx.liveness.lives[web.index()].cost;
        cx.split_webs.sort_unstable_by(|a, b| cost(b).total_cmp(&cost(a)).then(a.cmp(b)));
        for index in 0..cx.split_webs.len() {
            let web = cx.split_webs[index];
            self.claims.release_web(&mut cx, web);
            self.splitter.split(&mut cx, web, self.homes[web.index()], &mut out.locations, &mut self.moves);
        }
        self.moves.finish(&mut cx, &mut slots, out);
        let busy = |edge| cx.busy.at(position::of_block(body, body.edge(edge).to).start);
        out.busy_at_checks.clear();
        out.busy_at_checks.extend(body.managed.null_checks.iter().map(|check| busy(check.null_edge(body))));
        drop_unused_spills(&mut slots, first_spill, out);
        body.slots = slots;
        Ok(())
    }
}

impl Context<'_> {
    #[inline]
    fn ranges(&self, web: VReg) -> &[Span] {
        &self.liveness.lives[web.index()].ranges
    }

    #[inline]
    fn registers_for(&self, web: VReg) -> RegSet {
        self.registers.for_width(self.body.vregs[web].class, self.webs.widths[web.index()])
    }

    /// The best of the `free` registers for `web`.
    #[inline]
    fn choose(&self, web: VReg, free: RegSet) -> Option<Reg> {
        let own = || self.webs.regs[web.index()].filter(|&reg| free.contains(reg));
        self.webs.hinted(web, free).or_else(own).or((free - self.registers.callee_saved).first()).or(free.first())
    }

    /// Marks `web` as split, and returns those of its touches that lie in `window`.
    fn touches_in(&mut self, web: VReg, window: Span) -> Span {
        if self.touch_spans[web.index()].is_empty() {
            self.split_webs.push(web);
            self.list_touches(web);
        }
        let all = self.touch_spans[web.index()];
        let place = |limit| self.touches[all.range()].partition_point(|touch| touch.span.start < limit) as u32;
        Span { start: all.start + place(window.start), end: all.start + place(window.end) }
    }

    fn list_touches(&mut self, web: VReg) {
        let body = self.body;
        let first = self.touches.len();
        let is_unreadable = body.vregs[web].remat.is_some_and(|remat| !Remat::is_memory(remat));
        for index in self.webs.members(web).flat_map(|member| self.liveness.operands_of(member)) {
            let operand = body.operands[index as usize];
            let site = self.liveness.sites[index as usize];
            let block = self.liveness.block_at(site.span.start);
            let data = body.block(block);
            let (kind, frequency) = match operand.is_def() {
                true if data.params.range().contains(&(index as usize)) => (TouchKind::Param, 0.0),
                true => (TouchKind::Def, data.frequency),
                false if site.edge == NONE => (TouchKind::Use, data.frequency),
                false => {
                    let edge = body.edge(site.edge);
                    let param = body.operands[(body.block(edge.to).params.start + index - edge.args.start) as usize];
                    (TouchKind::Argument, if self.webs.of(param.vreg) == web { 0.0 } else { edge.frequency })
                }
            };
            let needs_register = match operand.constraint {
                Constraint::Reg => true,
                Constraint::Any => is_unreadable && kind == TouchKind::Use,
                Constraint::Fixed(_) | Constraint::Memory => false,
            };
            let frequency = if operand.constraint == Constraint::Memory { 0.0 } else { frequency };
            let cost = frequency * if needs_register { 1.0 } else { FOLDED_COST };
            self.touches.push(Touch { span: site.span, operand: index, block, cost, needs_register, kind });
        }
        self.touches[first..].sort_unstable_by_key(|touch| (touch.span.start, touch.kind, Reverse(touch.span.end)));
        self.touch_spans[web.index()] = Span::new(first, self.touches.len());
    }

    /// Says where each split web is while it is in no register. Webs that follow one another share a slot.
    fn assign_homes(&mut self, slots: &mut PrimaryMap<Slot, SlotData>, homes: &mut Vec<Location>) {
        homes.resize(self.body.vregs.len(), Location::Reg(Reg(0)));
        let lives = &self.liveness.lives;
        self.split_webs.sort_unstable_by_key(|web| (lives[web.index()].ranges[0].start, *web));
        let mut by_width: [BinaryHeap<Reverse<(u32, Slot)>>; 8] = Default::default();
        for &web in self.split_webs.iter() {
            if self.body.vregs[web].remat.is_some() {
                homes[web.index()] = Location::Remat(web);
                continue;
            }
            let life = &lives[web.index()];
            let width = self.webs.widths[web.index()];
            let may_share = !life.is_unknown && !self.body.calls_setjmp;
            let ending = &mut by_width[width.next_power_of_two().ilog2() as usize];
            let slot = match ending.peek() {
                Some(&Reverse((end, slot))) if may_share && end <= life.ranges[0].start => {
                    ending.pop();
                    slot
                }
                _ => slots.push(spill_slot(width)),
            };
            if may_share {
                ending.push(Reverse((life.ranges[life.ranges.len() - 1].end, slot)));
            }
            homes[web.index()] = Location::Slot(slot);
        }
    }
}

#[inline]
fn unassigned(body: &Body, web: VReg) -> Location {
    if let Some(Remat::Pinned(reg)) = body.vregs[web].remat { Location::Reg(reg) } else { Location::Remat(web) }
}

fn spill_slot(width: u8) -> SlotData {
    let size = u64::from(width.next_power_of_two());
    SlotData { size, align: Align::new(size.min(16)), purpose: Purpose::Spill }
}

/// A web may have stayed in registers after all. Its slot then takes no room.
fn drop_unused_spills(slots: &mut PrimaryMap<Slot, SlotData>, first_spill: usize, out: &Allocation) {
    if slots.len() == first_spill {
        return;
    }
    let mut is_used = vec![false; slots.len()];
    for location in out.locations.iter().copied().chain(out.moves.iter().flat_map(|copy| [copy.from, copy.to])) {
        if let Location::Slot(slot) = location {
            is_used[slot.index()] = true;
        }
    }
    for (_, data) in slots.iter_mut().skip(first_spill).filter(|(slot, _)| !is_used[slot.index()]) {
        data.size = 0;
        data.align = Align::BYTE;
    }
}
