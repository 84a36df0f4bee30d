//! Assignment by priority. A *claim* asks for one register for the part of a web that lies in a window.
//!
//! Each web first claims its whole life. A claim that finds no free register evicts lighter ones. If it can't, it
//! breaks up: into a claim for each inner region where the web is busy, and a claim that nothing can evict for each
//! remaining operand that needs a register. So the outcome is always a valid allocation, which splitting then improves.

use std::collections::BinaryHeap;

use graver_ir::EntityRef;
use graver_ir::analysis::{budget, refill};

use super::liveness::{NONE, clipped};
use super::position::{self, PER_INST};
use super::{Context, OutOfRegisters};
use crate::{Reg, RegSet, Span, VReg};

/// Added to a claim's length, so that among short claims frequency decides.
const LENGTH_BIAS: f32 = 25.0 * PER_INST as f32;
const MAX_EVICTIONS: u8 = 3;
/// A claim evicts at most this many others.
const MAX_VICTIMS: u32 = 12;
/// Claims longer than this many positions may together ask for the whole function `LONG_ASKS` times. Later ones break up.
const LONG: usize = 2048;
const LONG_ASKS: usize = 400;
/// Saving and restoring a register, relative to one reload.
const SAVE_COST: f32 = 1.2;
/// Making a value from its rematerialization, relative to one reload.
const REMAT_COST: f32 = 0.5;

#[derive(Clone, Copy)]
struct Claim {
    web: VReg,
    window: Span,
    /// `NONE` for the claim of one operand.
    region: u32,
    /// What is lost without a register.
    cost: f32,
    /// The cost for each position held.
    weight: f32,
    length: u32,
    reg: Option<Reg>,
    evictions: u8,
    /// The web's claim before this one.
    previous: u32,
}

#[derive(Default)]
pub(super) struct Claims {
    claims: Vec<Claim>,
    last_claims: Vec<u32>,
    /// For each register and position, the claim that holds it. Meaningless where it is free or fixed.
    owners: Vec<Vec<u32>>,
    /// Heaviest first.
    queue: BinaryHeap<u64>,
    operand_claims: Vec<u32>,
    locals: Vec<u32>,
    /// How many more positions long claims may ask for.
    budget: usize,
}

impl Claims {
    pub fn run(&mut self, cx: &mut Context) -> Result<(), OutOfRegisters> {
        self.claims.clear();
        self.locals.clear();
        self.queue.clear();
        self.operand_claims.clear();
        self.owners.resize(64, Vec::new());
        self.budget = budget(LONG_ASKS * PER_INST as usize, cx.body.insts.len());
        refill(&mut self.last_claims, cx.body.vregs.len(), NONE);
        let everywhere = Span { start: 0, end: u32::MAX };
        // A register is numbered when it is first used, and selection runs backwards.
        for (web, data) in cx.body.vregs.iter().rev() {
            let life = &cx.liveness.lives[web.index()];
            if life.ranges.is_empty() {
                continue;
            }
            let is_local = !life.leaves_block && cx.liveness.calls_over(life.ranges[0]) == 0.0;
            let is_hopeless = life.is_unknown || life.visits_memory || cx.registers.of(data.class).is_empty();
            let claim = self.add(cx, web, everywhere, 0, life.cost);
            match (is_hopeless, is_local) {
                (true, _) => self.break_up(cx, claim),
                (false, true) => self.locals.push(claim),
                (false, false) if self.grant_wish(cx, claim) => {}
                (false, false) => self.enqueue(claim),
            }
        }
        // Long lives go first, or short ones would leave no register whole.
        self.drain_queue(cx);
        for is_hinted in [true, false] {
            for index in 0..self.locals.len() {
                let claim = self.locals[index];
                if cx.webs.has_hints(self.claims[claim as usize].web) == is_hinted {
                    self.settle(cx, claim);
                }
            }
        }
        self.drain_queue(cx);
        while let Some(claim) = self.operand_claims.pop() {
            if !self.try_place(cx, claim) {
                return Err(OutOfRegisters { inst: position::inst_at(self.claims[claim as usize].window.start) });
            }
            self.drain_queue(cx);
        }
        Ok(())
    }

    /// Frees every register that `web` holds.
    pub fn release_web(&mut self, cx: &mut Context, web: VReg) {
        let mut claim = self.last_claims[web.index()];
        while claim != NONE {
            self.release(cx, claim);
            claim = self.claims[claim as usize].previous;
        }
    }

    #[inline]
    fn add(&mut self, cx: &Context, web: VReg, window: Span, region: u32, mut cost: f32) -> u32 {
        if cx.body.vregs[web].remat.is_some() {
            cost *= REMAT_COST;
        }
        let length =
            if region == NONE { 0 } else { clipped(cx.ranges(web), window).map(Span::len).sum::<usize>() as u32 };
        let weight = if region == NONE { f32::INFINITY } else { cost / (LENGTH_BIAS + length as f32) };
        let number = self.claims.len() as u32;
        let previous = std::mem::replace(&mut self.last_claims[web.index()], number);
        self.claims.push(Claim { web, window, region, cost, weight, length, reg: None, evictions: 0, previous });
        number
    }

    fn enqueue(&mut self, claim: u32) {
        self.queue.push(u64::from(self.claims[claim as usize].weight.to_bits()) << 32 | u64::from(claim));
    }

    fn drain_queue(&mut self, cx: &mut Context) {
        while let Some(key) = self.queue.pop() {
            self.settle(cx, key as u32);
        }
    }

    #[inline]
    fn settle(&mut self, cx: &mut Context, claim: u32) {
        let Claim { evictions, length, .. } = self.claims[claim as usize];
        let is_long = length as usize > LONG;
        if is_long {
            self.budget = self.budget.saturating_sub(length as usize);
        }
        if evictions > MAX_EVICTIONS || is_long && self.budget == 0 || !self.try_place(cx, claim) {
            self.break_up(cx, claim);
        }
    }

    /// Lets a parameter stay where it arrives, before a web that doesn't care takes that register.
    fn grant_wish(&mut self, cx: &mut Context, number: u32) -> bool {
        let claim = self.claims[number as usize];
        let is_parameter = cx.ranges(claim.web)[0].start == position::before(1);
        let wish = is_parameter.then(|| cx.webs.hinted(claim.web, free_for(cx, &claim) & cx.paid_for)).flatten();
        wish.inspect(|&reg| self.grant(cx, number, reg)).is_some()
    }

    #[inline]
    fn try_place(&mut self, cx: &mut Context, number: u32) -> bool {
        let claim = self.claims[number as usize];
        let free = free_for(cx, &claim);
        let reg = cx.choose(claim.web, free & cx.paid_for).or_else(|| {
            let unsaved = cx.choose(claim.web, free).filter(|_| is_worth_saving(cx, &claim));
            unsaved.or_else(|| self.evict_for(cx, &claim)).or_else(|| free.first().filter(|_| claim.region == NONE))
        });
        reg.inspect(|&reg| self.grant(cx, number, reg)).is_some()
    }

    #[inline]
    fn grant(&mut self, cx: &mut Context, number: u32, reg: Reg) {
        let claim = self.claims[number as usize];
        let owners = &mut self.owners[usize::from(reg.0)];
        for span in spans(&claim, cx.liveness) {
            cx.busy.take(reg.into(), span);
            if owners.len() < span.end as usize {
                owners.resize(position::before(cx.body.insts.len() as u32) as usize, 0);
            }
            owners[span.range()].fill(number);
        }
        cx.paid_for |= reg;
        cx.webs.regs[claim.web.index()] = Some(reg);
        self.claims[number as usize].reg = Some(reg);
    }

    fn release(&mut self, cx: &mut Context, number: u32) {
        let claim = &mut self.claims[number as usize];
        if let Some(reg) = claim.reg.take() {
            spans(claim, cx.liveness).for_each(|span| cx.busy.release(reg, span));
        }
    }

    /// Clears the register whose holders are lightest, if they are lighter than `claim`.
    fn evict_for(&mut self, cx: &mut Context, claim: &Claim) -> Option<Reg> {
        let mut candidates = cx.registers_for(claim.web) & cx.paid_for;
        for span in spans(claim, cx.liveness) {
            candidates = candidates - cx.liveness.fixed.over(span);
        }
        let mut best = None;
        let mut limit = claim.weight;
        for reg in candidates.iter() {
            if let Some(heaviest) = self.heaviest_holder(cx, claim, reg, limit) {
                best = Some(reg);
                limit = heaviest;
            }
        }
        let reg = best?;
        let mut rest = claim.window;
        while let Some(position) = first_conflict(cx, &Claim { window: rest, ..*claim }, reg) {
            let victim = self.owners[usize::from(reg.0)][position as usize];
            self.release(cx, victim);
            self.claims[victim as usize].evictions += 1;
            self.enqueue(victim);
            rest.start = position;
        }
        Some(reg)
    }

    /// The greatest weight among the claims that keep `reg` from `claim`, if they are few and all under `limit`.
    fn heaviest_holder(&self, cx: &Context, claim: &Claim, reg: Reg, limit: f32) -> Option<f32> {
        let mut heaviest = 0.0f32;
        let mut count = 0;
        let mut last = NONE;
        for mut span in spans(claim, cx.liveness) {
            while let Some(position) = cx.busy.find(reg, span) {
                let number = self.owners[usize::from(reg.0)][position as usize];
                let holder = &self.claims[number as usize];
                count += u32::from(std::mem::replace(&mut last, number) != number);
                if holder.weight >= limit || count > MAX_VICTIMS {
                    return None;
                }
                heaviest = heaviest.max(holder.weight);
                let held = Claim { window: Span { start: position, ..holder.window }, ..*holder };
                span.start = spans(&held, cx.liveness).next().expect("the holder is live there").end;
            }
        }
        Some(heaviest)
    }

    fn break_up(&mut self, cx: &mut Context, number: u32) {
        let Claim { web, window, region, .. } = self.claims[number as usize];
        let touches = cx.touches_in(web, window);
        let has_inner_claims = cx.optimize && !cx.liveness.lives[web.index()].is_unknown;
        let mut next = touches.start;
        while next < touches.end {
            let rest = &cx.touches[next as usize..touches.end as usize];
            let mut count = 1;
            if let Some(inner) = inner_region(cx, region, rest[0].block).filter(|_| has_inner_claims) {
                let data = cx.body.regions[inner as usize];
                let window = position::of_blocks(cx.body, data.blocks);
                count = rest.partition_point(|touch| touch.span.start < window.end);
                let cost: f32 = rest[..count].iter().map(|touch| touch.cost).sum();
                if !data.is_loop || cost > data.entries {
                    let claim = self.add(cx, web, window, inner, cost);
                    self.enqueue(claim);
                    next += count as u32;
                    continue;
                }
            }
            for touch in rest[..count].iter().filter(|touch| touch.needs_register) {
                // An instruction that reads the value twice needs one register, for the longer of the two times.
                match self.operand_claims.last().map(|&last| &mut self.claims[last as usize]) {
                    Some(last) if last.web == web && last.window.start == touch.span.start => {
                        last.window.end = last.window.end.max(touch.span.end);
                    }
                    _ => {
                        let claim = self.add(cx, web, touch.span, NONE, touch.cost);
                        self.operand_claims.push(claim);
                    }
                }
            }
            next += count as u32;
        }
    }
}

#[inline]
fn spans<'a>(claim: &Claim, liveness: &'a super::Liveness) -> impl Iterator<Item = Span> + use<'a> {
    const EVERYWHERE: &[Span] = &[Span { start: 0, end: u32::MAX }];
    clipped(if claim.region == NONE { EVERYWHERE } else { &liveness.lives[claim.web.index()].ranges }, claim.window)
}

#[inline]
fn free_for(cx: &Context, claim: &Claim) -> RegSet {
    let mut free = cx.registers_for(claim.web);
    for span in spans(claim, cx.liveness) {
        free = free - cx.busy.over(span);
        if free.is_empty() {
            break;
        }
    }
    free
}

fn first_conflict(cx: &Context, claim: &Claim, reg: Reg) -> Option<u32> {
    spans(claim, cx.liveness).find_map(|span| cx.busy.find(reg, span))
}

/// Whether a claim gains more from one more callee-saved register than the prologue and the epilogue lose.
fn is_worth_saving(cx: &Context, claim: &Claim) -> bool {
    let calls: f32 = spans(claim, cx.liveness).map(|span| cx.liveness.calls_over(span)).sum();
    let gain = if calls > 0.0 { claim.cost.min(2.0 * calls) } else { claim.cost };
    let is_crowded = (cx.registers_for(claim.web) & cx.paid_for) != RegSet::EMPTY;
    !is_crowded || claim.region == NONE || gain > SAVE_COST * cx.prologue_frequency
}

/// The region just inside `outer` that holds `block`.
fn inner_region(cx: &Context, outer: u32, block: u32) -> Option<u32> {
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
