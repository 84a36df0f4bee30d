//! The register allocator: priority-based assignment with eviction, then live-range splitting.
//!
//! 1. [`liveness`] computes each value's live range, and [`webs`] coalesces copy-related values into webs.
//! 2. [`assignment`] gives a register to each of the webs that gain most, for its whole live range. The others get just
//!    enough for their instructions to run.
//! 3. [`split`] splits the live range of each of those others, and keeps it in the remaining registers where that pays.
//!    Elsewhere it is in its spill slot, or is rematerialized.
//! 4. [`moves`] places the copies, spills and reloads that this implies, and resolves parallel moves.
//!
//! Each step has a work limit, past which values simply stay in memory. [`checker`] proves the result independently.
//!
//! Code that is not optimized goes to the [`local`] allocator first.

mod assignment;
pub(crate) mod checker;
mod liveness;
mod local;
mod moves;
mod occupancy;
mod position;
mod sequencer;
mod spill_slots;
mod split;
#[cfg(test)]
mod tests;
mod webs;
mod weighted;

use std::cmp::Reverse;

use graver_ir::EntityRef;
use graver_ir::analysis::refill;

use self::assignment::Assigner;
use self::liveness::{FOLDED_COST, Liveness, NONE};
use self::local::LocalAllocator;
use self::moves::Moves;
use self::occupancy::Occupancy;
use self::split::RangeSplitter;
use self::webs::Webs;
use crate::{Class, Constraint, MachineBody, Reg, RegSet, Registers, Remat, Span, VReg, ValueLocation};

/// A copy, spill, reload or rematerialization. At least one end is a register.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: ValueLocation,
    pub to: ValueLocation,
    pub class: Class,
    pub width: u8,
}

#[derive(Default)]
pub struct Allocation {
    /// For each operand.
    pub locations: Vec<ValueLocation>,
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

    pub(crate) fn all_moves(&self) -> &[Move] {
        &self.moves
    }
}

/// An instruction needs more registers than there are.
#[derive(Debug)]
pub(crate) struct OutOfRegisters {
    pub inst: u32,
}

/// A use or definition of a web that is split.
#[derive(Clone, Copy)]
struct UsePosition {
    span: Span,
    operand: u32,
    block: u32,
    /// The spill cost: what the operand loses if the value is in memory.
    cost: f32,
    needs_register: bool,
    kind: UsePositionKind,
}

/// Use positions that coincide take effect in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum UsePositionKind {
    /// A block's parameter: the result of a phi.
    Param,
    Def,
    Use,
    /// An edge's argument: an input of a phi.
    Argument,
}

#[derive(Default)]
pub(crate) struct Allocator {
    local: LocalAllocator,
    liveness: Liveness,
    webs: Webs,
    busy: Occupancy,
    assigner: Assigner,
    splitter: RangeSplitter,
    moves: Moves,
    uses: Vec<UsePosition>,
    use_spans: Vec<Span>,
    split_webs: Vec<VReg>,
    spill_locations: Vec<ValueLocation>,
}

/// What the steps share.
struct AllocationContext<'a> {
    body: &'a MachineBody,
    registers: &'a Registers,
    optimize: bool,
    liveness: &'a Liveness,
    webs: &'a mut Webs,
    busy: &'a mut Occupancy,
    /// The registers whose use costs nothing more: the caller-saved ones, and those that are saved already.
    paid_for: RegSet,
    prologue_frequency: f32,
    uses: &'a mut Vec<UsePosition>,
    /// Each split web's part of `uses`, which is sorted by position.
    use_spans: &'a mut Vec<Span>,
    split_webs: &'a mut Vec<VReg>,
}

impl Allocator {
    /// Adds the spill slots to `body`.
    pub fn run(
        &mut self,
        body: &mut MachineBody,
        registers: &Registers,
        optimize: bool,
        out: &mut Allocation,
    ) -> Result<(), OutOfRegisters> {
        // The tables of managed code need live ranges.
        let is_managed = body.has_safepoints() || !body.managed.null_checks.is_empty();
        // The local allocator spills even where registers are left, and a naked function has no frame for that.
        if !optimize && !is_managed && !body.is_naked && self.local.run(body, registers, out).is_some() {
            return Ok(());
        }
        self.run_globally(body, registers, optimize, out)
    }

    fn run_globally(
        &mut self,
        body: &mut MachineBody,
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
        self.uses.clear();
        self.split_webs.clear();
        refill(&mut self.use_spans, body.vregs.len(), Span::default());

        let mut slots = std::mem::take(&mut body.slots);
        let mut cx = AllocationContext {
            body,
            registers,
            optimize,
            liveness: &self.liveness,
            webs: &mut self.webs,
            busy: &mut self.busy,
            paid_for: RegSet(u64::MAX) - (registers.callee_saved - self.liveness.fixed_regs),
            prologue_frequency,
            uses: &mut self.uses,
            use_spans: &mut self.use_spans,
            split_webs: &mut self.split_webs,
        };
        self.assigner.run(&mut cx)?;
        out.saved = cx.paid_for & registers.callee_saved;

        out.locations.clear();
        out.locations.extend(body.operands.iter().map(|operand| {
            let web = cx.webs.of(operand.vreg);
            cx.webs.regs[web.index()].map_or_else(|| unassigned(body, web), ValueLocation::Reg)
        }));
        let first_spill = slots.len();
        spill_slots::assign(&mut cx, &mut slots, &mut self.spill_locations);
        self.moves.clear(body);
        self.splitter.begin(body);
        let cost = |web: &VReg| cx.liveness.live_ranges[web.index()].cost;
        cx.split_webs.sort_unstable_by(|a, b| cost(b).total_cmp(&cost(a)).then(a.cmp(b)));
        for index in 0..cx.split_webs.len() {
            let web = cx.split_webs[index];
            self.assigner.release_web(&mut cx, web);
            self.splitter.split(&mut cx, web, self.spill_locations[web.index()], &mut out.locations, &mut self.moves);
        }
        self.moves.finish(&mut cx, &mut slots, out);
        let busy = |edge| cx.busy.at(position::of_block(body, body.edge(edge).to).start);
        out.busy_at_checks.clear();
        out.busy_at_checks.extend(body.managed.null_checks.iter().map(|check| busy(check.null_edge(body))));
        spill_slots::drop_unused(&mut slots, first_spill, out);
        body.slots = slots;
        Ok(())
    }
}

impl AllocationContext<'_> {
    #[inline]
    fn ranges(&self, web: VReg) -> &[Span] {
        &self.liveness.live_ranges[web.index()].ranges
    }

    #[inline]
    fn registers_for(&self, web: VReg) -> RegSet {
        let all = self.registers.for_width(self.body.vregs[web].class, self.webs.widths[web.index()]);
        if self.webs.is_restricted.get(web.index()) == Some(&true) { all - self.registers.extended } else { all }
    }

    /// The best of the `free` registers for `web`.
    #[inline]
    fn choose(&self, web: VReg, free: RegSet) -> Option<Reg> {
        if let Some(hinted) = self.webs.hinted(web, free) {
            return Some(hinted);
        }
        if let Some(previous) = self.webs.regs[web.index()]
            && free.contains(previous)
        {
            return Some(previous);
        }
        // A long-lived value leaves the other registers to those that are restricted.
        if let Some(extended) = (free & self.registers.extended).first()
            && self.liveness.live_ranges[web.index()].leaves_block
        {
            return Some(extended);
        }
        let caller_saved = free - self.registers.callee_saved;
        caller_saved.first().or(free.first())
    }

    /// Marks `web` as split, and returns those of its use positions that lie in `window`.
    fn uses_in(&mut self, web: VReg, window: Span) -> Span {
        if self.use_spans[web.index()].is_empty() {
            self.split_webs.push(web);
            self.list_uses(web);
        }
        let all = self.use_spans[web.index()];
        let index_of = |limit| self.uses[all.range()].partition_point(|usage| usage.span.start < limit) as u32;
        Span { start: all.start + index_of(window.start), end: all.start + index_of(window.end) }
    }

    fn list_uses(&mut self, web: VReg) {
        let body = self.body;
        let first = self.uses.len();
        // An instruction can't take such a value as a memory operand.
        let must_rematerialize = body.vregs[web].remat.is_some_and(|remat| !remat.is_memory());
        for index in self.webs.members(web).flat_map(|member| self.liveness.operands_of(member)) {
            let operand = body.operands[index as usize];
            let site = self.liveness.sites[index as usize];
            let block = self.liveness.block_at(site.span.start);
            let data = body.block(block);
            let (kind, frequency) = if operand.is_def() {
                if data.params.range().contains(&(index as usize)) {
                    (UsePositionKind::Param, 0.0)
                } else {
                    (UsePositionKind::Def, data.frequency)
                }
            } else if site.edge == NONE {
                (UsePositionKind::Use, data.frequency)
            } else {
                let edge = body.edge(site.edge);
                let param = body.operands[(body.block(edge.to).params.start + index - edge.args.start) as usize];
                let is_coalesced = self.webs.of(param.vreg) == web;
                (UsePositionKind::Argument, if is_coalesced { 0.0 } else { edge.frequency })
            };
            let needs_register = match operand.constraint {
                Constraint::Reg => true,
                Constraint::Any => must_rematerialize && kind == UsePositionKind::Use,
                Constraint::Fixed(_) | Constraint::Memory => false,
            };
            let frequency = if operand.constraint == Constraint::Memory { 0.0 } else { frequency };
            let cost = frequency * if needs_register { 1.0 } else { FOLDED_COST };
            self.uses.push(UsePosition { span: site.span, operand: index, block, cost, needs_register, kind });
        }
        self.uses[first..].sort_unstable_by_key(|usage| (usage.span.start, usage.kind, Reverse(usage.span.end)));
        self.use_spans[web.index()] = Span::new(first, self.uses.len());
    }
}

#[inline]
fn unassigned(body: &MachineBody, web: VReg) -> ValueLocation {
    if let Some(Remat::Pinned(reg)) = body.vregs[web].remat {
        ValueLocation::Reg(reg)
    } else {
        ValueLocation::Remat(web)
    }
}
