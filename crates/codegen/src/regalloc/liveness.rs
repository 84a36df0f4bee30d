//! Live ranges, from SSA form: one walk over the code, then for each value that leaves its block, a walk back from its
//! uses to its definition. A value that is used in a loop and defined before it is live in all of it, so the walk crosses
//! such a loop in one step.

use graver_ir::EntityRef;
use graver_ir::analysis::{budget, refill};
use smallvec::SmallVec;

use super::occupancy::Occupancy;
use super::position::{self, before, late, only};
use crate::{Constraint, InstTraits, MachineBody, MachineOperand, OperandRole, Reg, RegSet, Span, Tie, VReg};

pub(super) const NONE: u32 = u32::MAX;

/// The cost of folding a reload into an instruction as a memory operand, relative to a separate reload.
pub(super) const FOLDED_COST: f32 = 0.6;
/// What avoiding a copy is worth, relative to how often it would run. On a critical edge it would cost a jump too.
const WEAK_TIE_WEIGHT: f32 = 0.1;
const EDGE_WEIGHT: f32 = 1.5;
const CRITICAL_EDGE_WEIGHT: f32 = 3.0;
/// The walks may visit this many blocks for each instruction. The values that remain then live in memory.
const BLOCKS_PER_INST: usize = 200;

/// Sorted and disjoint.
pub(super) type Ranges = SmallVec<[Span; 2]>;

#[derive(Clone)]
pub(super) struct LiveRange {
    /// Empty if no instruction defines the value: it is then rematerialized at each use.
    pub ranges: Ranges,
    /// The spill cost: what it would cost to keep the value in memory.
    pub cost: f32,
    /// The last of a list of its operands.
    pub last_operand: u32,
    pub def_block: u32,
    pub leaves_block: bool,
    /// Its ranges were too costly to find, and are not to be trusted.
    pub is_unknown: bool,
    /// One of its operands must be in memory.
    pub visits_memory: bool,
}

/// An operand's place in the code and in its value's list.
#[derive(Clone, Copy, Default)]
pub(super) struct OperandSite {
    pub span: Span,
    pub previous: u32,
    /// For an edge's argument, the edge; else `NONE`.
    pub edge: u32,
}

/// Two values that are copy-related, and so should share a register.
#[derive(Clone, Copy)]
pub(super) struct Affinity {
    pub values: [VReg; 2],
    pub weight: f32,
    pub may_merge: bool,
}

/// An instruction reads a value in a fixed register and leaves it there, and the value lives on. So that register may
/// hold the value throughout, though it is reserved in `span`.
#[derive(Clone, Copy)]
pub(super) struct PreservedOperand {
    /// The value or, once they are built, its web.
    pub vreg: VReg,
    pub reg: Reg,
    pub span: Span,
}

#[derive(Default)]
pub(super) struct Liveness {
    pub live_ranges: Vec<LiveRange>,
    pub sites: Vec<OperandSite>,
    pub affinities: Vec<Affinity>,
    /// The operands that have a fixed register, each with its instruction.
    pub fixed_operands: Vec<(u32, u32)>,
    /// By web and position, once the webs are built.
    pub preserved_operands: Vec<PreservedOperand>,
    /// The registers that instructions name or clobber.
    pub fixed: Occupancy,
    pub fixed_regs: RegSet,
    pub inst_blocks: Vec<u32>,
    /// For each instruction, the summed frequency of the calls before it.
    calls_before: Vec<f64>,
    /// For each block, how many instructions are expected to run in the blocks before it.
    work_before: Vec<f64>,
    /// For the value in hand, where its range in each block, or in the loop that starts there, ends; zero if it has none.
    range_ends: Vec<u32>,
    /// For the value in hand, a bit for each block in which it is live.
    live_blocks: Vec<u64>,
    pending: Vec<u32>,
}

impl Liveness {
    pub fn compute(&mut self, body: &MachineBody) {
        let unseen = LiveRange {
            ranges: Ranges::new(),
            cost: 0.0,
            last_operand: NONE,
            def_block: NONE,
            leaves_block: false,
            is_unknown: false,
            visits_memory: false,
        };
        refill(&mut self.live_ranges, body.vregs.len(), unseen);
        self.sites.resize(body.operands.len(), OperandSite::default());
        self.affinities.clear();
        self.fixed_operands.clear();
        self.fixed.reset(before(body.insts.len() as u32) as usize);
        self.fixed_regs = RegSet::EMPTY;
        self.inst_blocks.clear();
        refill(&mut self.calls_before, 1, 0.0);
        refill(&mut self.work_before, 1, 0.0);
        for block in 0..body.blocks.len() as u32 {
            self.scan_block(body, block);
        }

        refill(&mut self.range_ends, body.blocks.len(), 0);
        refill(&mut self.live_blocks, body.blocks.len().div_ceil(64), 0);
        let mut budget = budget(BLOCKS_PER_INST, body.insts.len());
        for vreg in 0..self.live_ranges.len() {
            if self.live_ranges[vreg].leaves_block {
                if budget == 0 {
                    self.live_ranges[vreg].is_unknown = true;
                } else {
                    let work = self.extend_across_blocks(body, vreg);
                    budget = budget.saturating_sub(work);
                }
            }
        }
        self.find_preserved_operands(body);
    }

    fn find_preserved_operands(&mut self, body: &MachineBody) {
        self.preserved_operands.clear();
        for &(inst, index) in &self.fixed_operands {
            let MachineOperand { vreg, role, constraint, .. } = body.operands[index as usize];
            let (OperandRole::LateUse, Constraint::Fixed(reg)) = (role, constraint) else { continue };
            let span = position::of_register(inst, role);
            let ranges = &self.live_ranges[vreg.index()].ranges;
            let lives_on = !ranges.is_empty() && clipped(ranges, span).next() == Some(span);
            if lives_on && !body.insts[inst as usize].clobbers.contains(reg) {
                self.preserved_operands.push(PreservedOperand { vreg, reg, span });
            }
        }
    }

    /// Those of `web` that lie in `window`.
    #[inline]
    pub fn preserved_operands_in(&self, web: VReg, window: Span) -> &[PreservedOperand] {
        let all = &self.preserved_operands;
        let index_of = |position| all.partition_point(|it| (it.vreg, it.span.start) < (web, position));
        &all[index_of(window.start)..index_of(window.end)]
    }

    #[inline]
    pub fn block_at(&self, position: u32) -> u32 {
        self.inst_blocks[position::inst_at(position) as usize]
    }

    /// How often a value that is live in `span` must survive a call there.
    #[inline]
    pub fn calls_over(&self, span: Span) -> f32 {
        let [first, end] = [span.start, span.end].map(|position| position::inst_at(position) as usize);
        (self.calls_before[end] - self.calls_before[first]) as f32
    }

    /// How many instructions are expected to run in the blocks between the first and the last of `span`.
    pub fn work_within(&self, span: Span) -> f32 {
        let [first, last] = [span.start, span.end - 1].map(|position| self.block_at(position) as usize);
        (self.work_before[last] - self.work_before[last.min(first + 1)]) as f32
    }

    /// The operands that name `vreg`, last first.
    pub fn operands_of(&self, vreg: VReg) -> impl Iterator<Item = u32> + '_ {
        let known = |operand: u32| (operand != NONE).then_some(operand);
        let last = known(self.live_ranges[vreg.index()].last_operand);
        std::iter::successors(last, move |&operand| known(self.sites[operand as usize].previous))
    }

    fn scan_block(&mut self, body: &MachineBody, block: u32) {
        let data = body.block(block);
        for index in data.params.range() {
            self.record(body.operands[index], index, block, only(before(data.insts.start)), NONE, 0.0);
        }
        self.work_before.push(self.work_before[block as usize] + f64::from(data.frequency) * data.insts.len() as f64);
        let mut calls = self.calls_before[data.insts.start as usize];
        for (number, inst) in (data.insts.start..).zip(&body.insts[data.insts.range()]) {
            self.inst_blocks.push(block);
            if inst.traits.contains(InstTraits::CALL) {
                calls += f64::from(data.frequency);
            }
            self.calls_before.push(calls);
            if !inst.clobbers.is_empty() {
                self.reserve(inst.clobbers, only(late(number)));
            }
            for index in inst.operands.range() {
                let operand = body.operands[index];
                let cost = data.frequency * if operand.constraint == Constraint::Reg { 1.0 } else { FOLDED_COST };
                self.record(operand, index, block, position::of_value(number, operand), NONE, cost);
                if let Constraint::Fixed(reg) = operand.constraint {
                    let span = position::of_register(number, operand.role);
                    let start = if inst.traits.contains(InstTraits::ARRIVAL) { before(number) } else { span.start };
                    self.reserve(reg.into(), Span { start, ..span });
                    self.fixed_operands.push((number, index as u32));
                } else if operand.constraint == Constraint::Memory {
                    self.live_ranges[operand.vreg.index()].visits_memory = true;
                } else if operand.tie != Tie::None {
                    let values = [body.operands[inst.operands.start as usize].vreg, operand.vreg];
                    let may_merge = operand.tie == Tie::Strong;
                    let weight = data.frequency * if may_merge { 1.0 } else { WEAK_TIE_WEIGHT };
                    self.affinities.push(Affinity { values, weight, may_merge });
                }
            }
        }
        for (number, edge) in (data.succs.start..).zip(&body.edges[data.succs.range()]) {
            let weight = edge.frequency * if body.is_critical(edge) { CRITICAL_EDGE_WEIGHT } else { EDGE_WEIGHT };
            for (index, param) in edge.args.range().zip(body.block(edge.to).params.range()) {
                let operand = body.operands[index];
                self.record(operand, index, block, only(late(data.insts.end - 1)), number, 0.0);
                let values = [body.operands[param].vreg, operand.vreg];
                if values[0] != values[1] {
                    self.affinities.push(Affinity { values, weight, may_merge: true });
                }
            }
        }
    }

    #[inline]
    fn reserve(&mut self, regs: RegSet, span: Span) {
        self.fixed.take(regs, span);
        self.fixed_regs |= regs;
    }

    #[inline]
    fn record(&mut self, operand: MachineOperand, index: usize, block: u32, span: Span, edge: u32, cost: f32) {
        let live = &mut self.live_ranges[operand.vreg.index()];
        self.sites[index] = OperandSite { span, previous: live.last_operand, edge };
        live.last_operand = index as u32;
        live.cost += cost;
        if operand.is_def() {
            debug_assert!(live.ranges.is_empty(), "{} is defined twice", operand.vreg);
            live.def_block = block;
            live.ranges.push(span);
        } else if live.def_block == block {
            live.ranges[0].end = live.ranges[0].end.max(span.end);
        } else {
            live.leaves_block = live.def_block != NONE;
        }
    }

    /// Returns the work done.
    fn extend_across_blocks(&mut self, body: &MachineBody, vreg: usize) -> usize {
        let LiveRange { def_block, last_operand: mut operand, .. } = self.live_ranges[vreg];
        let def = self.live_ranges[vreg].ranges.pop().expect("a definition");
        self.range_ends[def_block as usize] = def.end;
        self.live_blocks[def_block as usize / 64] |= 1 << (def_block % 64);
        let mut last_block = def_block;
        let mut work = 0;
        let mut reach = |this: &mut Liveness, block: u32, end: u32| {
            let (block, end) = match outermost_loop_after(body, block, def_block) {
                Some(blocks) => (blocks.start, position::of_blocks(body, blocks).end),
                None => (block, end),
            };
            let known = &mut this.range_ends[block as usize];
            if *known == 0 {
                this.pending.push(block);
                this.live_blocks[block as usize / 64] |= 1 << (block % 64);
                last_block = last_block.max(block);
            }
            *known = end.max(*known);
        };
        while operand != NONE {
            let OperandSite { span, previous, .. } = self.sites[operand as usize];
            reach(self, self.block_at(span.start), span.end);
            operand = previous;
        }
        while let Some(block) = self.pending.pop() {
            work += body.block(block).preds.len();
            for &edge in body.preds_of(block) {
                let pred = body.edge(edge).from;
                reach(self, pred, position::of_block(body, pred).end);
            }
        }

        let ranges = &mut self.live_ranges[vreg].ranges;
        for word in def_block as usize / 64..=last_block as usize / 64 {
            let mut bits = std::mem::take(&mut self.live_blocks[word]);
            while bits != 0 {
                let block = word as u32 * 64 + bits.trailing_zeros();
                bits &= bits - 1;
                let start = if block == def_block { def.start } else { position::of_block(body, block).start };
                append(ranges, Span { start, end: std::mem::take(&mut self.range_ends[block as usize]) });
            }
        }
        work + (last_block - def_block) as usize / 64
    }
}

/// The blocks of the outermost loop that holds `block` and starts after `def_block`, which dominates `block`.
#[inline]
fn outermost_loop_after(body: &MachineBody, block: u32, def_block: u32) -> Option<Span> {
    let mut outermost = None;
    let mut region = &body.regions[body.block(block).region as usize];
    while region.is_loop && region.blocks.start > def_block {
        outermost = Some(region.blocks);
        region = &body.regions[region.parent as usize];
    }
    outermost
}

/// Adds a range that lies after all the others.
#[inline]
pub(super) fn append(ranges: &mut Ranges, span: Span) {
    match ranges.last_mut() {
        Some(last) if last.end == span.start => last.end = span.end,
        _ => ranges.push(span),
    }
}

/// The parts of `ranges` that lie in `window`.
#[inline]
pub(super) fn clipped(ranges: &[Span], window: Span) -> impl Iterator<Item = Span> + Clone + '_ {
    let first = if ranges[0].end > window.start { 0 } else { ranges.partition_point(|span| span.end <= window.start) };
    let overlapping = ranges[first..].iter().take_while(move |span| span.start < window.end);
    overlapping.map(move |span| Span { start: span.start.max(window.start), end: span.end.min(window.end) })
}
