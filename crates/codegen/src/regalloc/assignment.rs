//! Priority-based assignment with eviction. An *assignment* asks for one register for the part of a web's live range
//! that lies in a window, and holds it once it is granted.
//!
//! Each web starts with one assignment for its whole live range. If no register is free, it evicts assignments of lower
//! spill weight. If it can't, it breaks up: into an assignment for each inner region where the web is used often, and
//! one that nothing can evict for each remaining operand that needs a register. So the outcome is always a valid
//! allocation, which splitting then improves.
//!
//! Most webs are one short range for which a register is free. Those get no assignment until something must be evicted.

use std::collections::BinaryHeap;

use graver_ir::EntityRef;
use graver_ir::analysis::{budget, refill};

use super::liveness::{NONE, clipped};
use super::position::{self, PER_INST};
use super::weighted::WeightedIndex;
use super::{AllocationContext, OutOfRegisters};
use crate::{Reg, RegSet, Span, VReg};

/// Added to an assignment's length, so that among short assignments frequency decides.
const LENGTH_BIAS: f32 = 25.0 * PER_INST as f32;
const MAX_EVICTIONS: u8 = 3;
/// An assignment evicts at most this many others.
const MAX_VICTIMS: u32 = 12;
/// An assignment is long if it covers more positions than this.
const LONG: usize = 2048;
/// Long assignments may together ask for the whole function this many times. Later ones break up.
const LONG_ASKS: usize = 400;
/// Saving and restoring a register, relative to one reload.
const SAVE_COST: f32 = 1.2;
/// Rematerializing a value, relative to one reload.
const REMAT_COST: f32 = 0.5;

const EVERYWHERE: Span = Span { start: 0, end: u32::MAX };

#[derive(Clone, Copy)]
struct Assignment {
    web: VReg,
    window: Span,
    /// `NONE` for the assignment of one operand.
    region: u32,
    /// The spill cost: what is lost without a register.
    cost: f32,
    /// The spill weight: the cost for each position held.
    weight: f32,
    length: u32,
    reg: Option<Reg>,
    evictions: u8,
    /// The web's assignment before this one.
    previous: u32,
}

impl Assignment {
    #[inline]
    fn is_for_operand(&self) -> bool {
        self.region == NONE
    }
}

/// When a local assignment is made. A constant is never coalesced, so it waits to see where its user is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    Hinted,
    HintedConstant,
    Unhinted,
}

#[derive(Default)]
pub(super) struct Assigner {
    assignments: Vec<Assignment>,
    last_assignments: Vec<u32>,
    /// For each register and position, the assignment that holds it. Meaningless where it is free or fixed.
    owners: Vec<Vec<u32>>,
    /// Heaviest first.
    queue: BinaryHeap<WeightedIndex>,
    operand_assignments: Vec<u32>,
    /// The webs that lie in one block and cross no call.
    locals: Vec<(Turn, VReg)>,
    /// Those of them that hold a register without an assignment.
    unrecorded: Vec<VReg>,
    /// How many more positions long assignments may ask for.
    budget: usize,
}

impl Assigner {
    pub fn run(&mut self, cx: &mut AllocationContext) -> Result<(), OutOfRegisters> {
        self.assignments.clear();
        self.locals.clear();
        self.unrecorded.clear();
        self.queue.clear();
        self.operand_assignments.clear();
        self.owners.resize(64, Vec::new());
        self.budget = budget(LONG_ASKS * PER_INST as usize, cx.body.insts.len());
        refill(&mut self.last_assignments, cx.body.vregs.len(), NONE);
        // A register is numbered when it is first used, and selection runs backwards.
        for (web, data) in cx.body.vregs.iter().rev() {
            let live = &cx.liveness.live_ranges[web.index()];
            if live.ranges.is_empty() {
                continue;
            }
            let is_local = !live.leaves_block && cx.liveness.calls_over(live.ranges[0]) == 0.0;
            let must_spill = live.is_unknown || live.visits_memory || cx.registers.of(data.class).is_empty();
            if is_local && !must_spill {
                let turn = match (cx.webs.has_hints(web), data.remat) {
                    (true, None) => Turn::Hinted,
                    (true, Some(_)) => Turn::HintedConstant,
                    (false, _) => Turn::Unhinted,
                };
                self.locals.push((turn, web));
                continue;
            }
            let assignment = self.add_whole(cx, web);
            if must_spill {
                self.break_up(cx, assignment);
            } else if let Some(reg) = incoming_register(cx, &self.assignments[assignment as usize]) {
                self.grant(cx, assignment, reg);
            } else {
                self.enqueue(assignment);
            }
        }
        // Global live ranges go first, or local ones would leave no register free throughout.
        self.drain_queue(cx);
        for turn in [Turn::Hinted, Turn::HintedConstant, Turn::Unhinted] {
            for index in 0..self.locals.len() {
                let (own_turn, web) = self.locals[index];
                if own_turn == turn && !self.take_free_register(cx, web) {
                    let assignment = self.add_whole(cx, web);
                    self.assign_or_break_up(cx, assignment);
                }
            }
        }
        self.drain_queue(cx);
        while let Some(assignment) = self.operand_assignments.pop() {
            if !self.try_assign(cx, assignment) {
                return Err(OutOfRegisters {
                    inst: position::inst_at(self.assignments[assignment as usize].window.start),
                });
            }
            self.drain_queue(cx);
        }
        Ok(())
    }

    /// Frees every register that `web` holds.
    pub fn release_web(&mut self, cx: &mut AllocationContext, web: VReg) {
        let mut assignment = self.last_assignments[web.index()];
        while assignment != NONE {
            self.release(cx, assignment);
            assignment = self.assignments[assignment as usize].previous;
        }
    }

    /// Gives a web of one short range a register that costs nothing, if there is one.
    #[inline]
    fn take_free_register(&mut self, cx: &mut AllocationContext, web: VReg) -> bool {
        let &[span] = cx.ranges(web) else { return false };
        if span.len() > LONG || !cx.liveness.preserved_operands_in(web, span).is_empty() {
            return false;
        }
        let free = (cx.registers_for(web) & cx.paid_for) - cx.busy.over(span);
        let Some(reg) = cx.choose(web, free) else { return false };
        cx.busy.take(reg.into(), span);
        cx.webs.regs[web.index()] = Some(reg);
        self.unrecorded.push(web);
        true
    }

    /// Makes the assignments that [`Assigner::take_free_register`] has left out.
    fn record_holders(&mut self, cx: &mut AllocationContext) {
        while let Some(web) = self.unrecorded.pop() {
            let assignment = self.add_whole(cx, web);
            self.grant(cx, assignment, cx.webs.regs[web.index()].expect("it has taken one"));
        }
    }

    #[inline]
    fn add_whole(&mut self, cx: &AllocationContext, web: VReg) -> u32 {
        self.add(cx, web, EVERYWHERE, 0, cx.liveness.live_ranges[web.index()].cost)
    }

    #[inline]
    fn add(&mut self, cx: &AllocationContext, web: VReg, window: Span, region: u32, mut cost: f32) -> u32 {
        if cx.body.vregs[web].remat.is_some() {
            cost *= REMAT_COST;
        }
        let mut length = 0;
        let mut weight = f32::INFINITY;
        if region != NONE {
            length = clipped(cx.ranges(web), window).map(Span::len).sum::<usize>() as u32;
            weight = cost / (LENGTH_BIAS + length as f32);
        }
        let number = self.assignments.len() as u32;
        let previous = std::mem::replace(&mut self.last_assignments[web.index()], number);
        self.assignments.push(Assignment {
            web,
            window,
            region,
            cost,
            weight,
            length,
            reg: None,
            evictions: 0,
            previous,
        });
        number
    }

    fn enqueue(&mut self, assignment: u32) {
        self.queue.push(WeightedIndex::lightest_first(self.assignments[assignment as usize].weight, assignment));
    }

    fn drain_queue(&mut self, cx: &mut AllocationContext) {
        while let Some(key) = self.queue.pop() {
            self.assign_or_break_up(cx, key.index());
        }
    }

    #[inline]
    fn assign_or_break_up(&mut self, cx: &mut AllocationContext, assignment: u32) {
        let Assignment { evictions, length, .. } = self.assignments[assignment as usize];
        let is_long = length as usize > LONG;
        if is_long {
            self.budget = self.budget.saturating_sub(length as usize);
        }
        let may_try = evictions <= MAX_EVICTIONS && !(is_long && self.budget == 0);
        if !may_try || !self.try_assign(cx, assignment) {
            self.break_up(cx, assignment);
        }
    }

    #[inline]
    fn try_assign(&mut self, cx: &mut AllocationContext, number: u32) -> bool {
        let assignment = self.assignments[number as usize];
        let Some(reg) = self.find_register(cx, &assignment) else { return false };
        self.grant(cx, number, reg);
        true
    }

    /// A register that is free for `assignment`, if need be after evictions.
    #[inline]
    fn find_register(&mut self, cx: &mut AllocationContext, assignment: &Assignment) -> Option<Reg> {
        let free = free_for(cx, assignment) | preserving_register(cx, assignment);
        if let Some(reg) = cx.choose(assignment.web, free & cx.paid_for) {
            return Some(reg);
        }
        if let Some(unsaved) = cx.choose(assignment.web, free)
            && is_worth_saving(cx, assignment)
        {
            return Some(unsaved);
        }
        if let Some(reg) = self.evict_for(cx, assignment) {
            return Some(reg);
        }
        if assignment.is_for_operand() { free.first() } else { None }
    }

    #[inline]
    fn grant(&mut self, cx: &mut AllocationContext, number: u32, reg: Reg) {
        let assignment = self.assignments[number as usize];
        let owners = &mut self.owners[usize::from(reg.0)];
        for span in spans(&assignment, cx.liveness) {
            cx.busy.take(reg.into(), span);
            if owners.len() < span.end as usize {
                owners.resize(position::before(cx.body.insts.len() as u32) as usize, 0);
            }
            owners[span.range()].fill(number);
        }
        cx.paid_for |= reg;
        cx.webs.regs[assignment.web.index()] = Some(reg);
        self.assignments[number as usize].reg = Some(reg);
    }

    fn release(&mut self, cx: &mut AllocationContext, number: u32) {
        let assignment = &mut self.assignments[number as usize];
        if let Some(reg) = assignment.reg.take() {
            for span in spans(assignment, cx.liveness) {
                cx.busy.release(reg, span);
            }
            for operand in cx.liveness.preserved_operands_in(assignment.web, assignment.window) {
                cx.busy.take(operand.reg.into(), operand.span);
            }
        }
    }

    /// Clears the register whose holders are lightest, if they are lighter than `assignment`.
    fn evict_for(&mut self, cx: &mut AllocationContext, assignment: &Assignment) -> Option<Reg> {
        let mut candidates = cx.registers_for(assignment.web) & cx.paid_for;
        for span in spans(assignment, cx.liveness) {
            candidates = candidates - cx.liveness.fixed.over(span);
        }
        if !candidates.is_empty() {
            self.record_holders(cx);
        }
        let mut best = None;
        let mut limit = assignment.weight;
        for reg in candidates.iter() {
            if let Some(heaviest) = self.heaviest_holder(cx, assignment, reg, limit) {
                best = Some(reg);
                limit = heaviest;
            }
        }
        let reg = best?;
        let mut rest = assignment.window;
        while let Some(position) = first_conflict(cx, &Assignment { window: rest, ..*assignment }, reg) {
            let victim = self.owners[usize::from(reg.0)][position as usize];
            self.release(cx, victim);
            self.assignments[victim as usize].evictions += 1;
            self.enqueue(victim);
            rest.start = position;
        }
        Some(reg)
    }

    /// The greatest weight among the assignments that keep `reg` from `assignment`, if they are few and all under
    /// `limit`.
    fn heaviest_holder(&self, cx: &AllocationContext, assignment: &Assignment, reg: Reg, limit: f32) -> Option<f32> {
        let mut heaviest = 0.0f32;
        let mut count = 0;
        let mut last = NONE;
        for mut span in spans(assignment, cx.liveness) {
            while let Some(position) = cx.busy.find(reg, span) {
                let number = self.owners[usize::from(reg.0)][position as usize];
                let holder = &self.assignments[number as usize];
                if number != last {
                    count += 1;
                    last = number;
                }
                if holder.weight >= limit || count > MAX_VICTIMS {
                    return None;
                }
                heaviest = heaviest.max(holder.weight);
                let held = Assignment { window: Span { start: position, ..holder.window }, ..*holder };
                span.start = spans(&held, cx.liveness).next().expect("the holder is live there").end;
            }
        }
        Some(heaviest)
    }

    fn break_up(&mut self, cx: &mut AllocationContext, number: u32) {
        let Assignment { web, window, region, .. } = self.assignments[number as usize];
        let uses = cx.uses_in(web, window);
        let has_inner_assignments = cx.optimize && !cx.liveness.live_ranges[web.index()].is_unknown;
        let mut next = uses.start;
        while next < uses.end {
            let rest = &cx.uses[next as usize..uses.end as usize];
            let mut count = 1;
            if has_inner_assignments && let Some(inner) = inner_region(cx, region, rest[0].block) {
                let data = cx.body.regions[inner as usize];
                let window = position::of_blocks(cx.body, data.blocks);
                count = rest.partition_point(|usage| usage.span.start < window.end);
                let cost: f32 = rest[..count].iter().map(|usage| usage.cost).sum();
                if !data.is_loop || cost > data.entries {
                    let assignment = self.add(cx, web, window, inner, cost);
                    self.enqueue(assignment);
                    next += count as u32;
                    continue;
                }
            }
            for usage in rest[..count].iter().filter(|usage| usage.needs_register) {
                // An instruction that reads the value twice needs one register, for the longer of the two times.
                match self.operand_assignments.last().map(|&last| &mut self.assignments[last as usize]) {
                    Some(last) if last.web == web && last.window.start == usage.span.start => {
                        last.window.end = last.window.end.max(usage.span.end);
                    }
                    _ => {
                        let assignment = self.add(cx, web, usage.span, NONE, usage.cost);
                        self.operand_assignments.push(assignment);
                    }
                }
            }
            next += count as u32;
        }
    }
}

#[inline]
fn spans<'a>(assignment: &Assignment, liveness: &'a super::Liveness) -> impl Iterator<Item = Span> + use<'a> {
    clipped(
        if assignment.is_for_operand() { &[EVERYWHERE] } else { &liveness.live_ranges[assignment.web.index()].ranges },
        assignment.window,
    )
}

#[inline]
fn free_for(cx: &AllocationContext, assignment: &Assignment) -> RegSet {
    let mut free = cx.registers_for(assignment.web);
    for span in spans(assignment, cx.liveness) {
        free = free - cx.busy.over(span);
        if free.is_empty() {
            break;
        }
    }
    free
}

/// The register, if any, that is kept from `assignment` only by the web's own preserved operands.
#[inline]
fn preserving_register(cx: &AllocationContext, assignment: &Assignment) -> RegSet {
    if assignment.is_for_operand() || cx.liveness.preserved_operands.is_empty() {
        return RegSet::EMPTY;
    }
    let operands = cx.liveness.preserved_operands_in(assignment.web, assignment.window);
    let Some(first) = operands.first() else { return RegSet::EMPTY };
    let mut rest = assignment.window;
    let mut own = operands.iter().filter(|operand| operand.reg == first.reg);
    while let Some(position) = first_conflict(cx, &Assignment { window: rest, ..*assignment }, first.reg) {
        match own.next() {
            Some(operand) if operand.span.start == position => rest.start = operand.span.end,
            _ => return RegSet::EMPTY,
        }
    }
    cx.registers_for(assignment.web) & first.reg.into()
}

/// Where a parameter arrives, if it can stay there. It gets that register before a web that would take any.
fn incoming_register(cx: &AllocationContext, assignment: &Assignment) -> Option<Reg> {
    let is_parameter = cx.ranges(assignment.web)[0].start == position::before(1);
    if !is_parameter {
        return None;
    }
    cx.webs.hinted(assignment.web, free_for(cx, assignment) & cx.paid_for)
}

fn first_conflict(cx: &AllocationContext, assignment: &Assignment, reg: Reg) -> Option<u32> {
    spans(assignment, cx.liveness).find_map(|span| cx.busy.find(reg, span))
}

/// Whether an assignment gains more from one more callee-saved register than the prologue and the epilogue lose.
fn is_worth_saving(cx: &AllocationContext, assignment: &Assignment) -> bool {
    let calls: f32 = spans(assignment, cx.liveness).map(|span| cx.liveness.calls_over(span)).sum();
    let gain = if calls > 0.0 { assignment.cost.min(2.0 * calls) } else { assignment.cost };
    let has_alternative = !(cx.registers_for(assignment.web) & cx.paid_for).is_empty();
    !has_alternative || assignment.is_for_operand() || gain > SAVE_COST * cx.prologue_frequency
}

/// The region just inside `outer` that holds `block`.
fn inner_region(cx: &AllocationContext, outer: u32, block: u32) -> Option<u32> {
    let mut region = cx.body.block(block).region;
    while region != outer {
        let parent = cx.body.regions[region as usize].parent;
        if parent == outer {
            return Some(region);
        }
        region = parent;
    }
    None
}
