//! Live-range splitting and spill placement: decides, piece by piece, where a web that won no whole register is kept.
//!
//! Its live range is cut at use positions and block boundaries into *pieces*, and *links* say how often the value
//! flows from one to the next. Every link whose ends differ costs a move, so this is a minimum cut. It is approximated
//! twice by joining pieces along the hottest links first: once to choose between register and memory, and once to
//! choose registers. Last, the stores go either after the definitions or where the value leaves its registers,
//! whichever runs less often.
//!
//! A loop without a use is one piece. A *sparse* web, with a long range and few uses, would have many pieces and little
//! to gain, so it is cut only near its uses and is in memory elsewhere.
//!
//! Only registers that are free are taken. An operand whose piece ends up in memory gets a register for just that
//! instruction; there is one, since the web held it until a moment ago.

use graver_ir::EntityRef;
use graver_ir::analysis::budget;

use super::liveness::NONE;
use super::moves::{MovePoint, Moves};
use super::position::{self, before, early, inst_at, only};
use super::webs::Votes;
use super::weighted::WeightedIndex;
use super::{AllocationContext, UsePosition, UsePositionKind};
use crate::{Constraint, MachineBody, OperandRole, Reg, RegSet, Span, VReg, ValueLocation};

/// All webs together may have this many pieces for each instruction.
const PIECES_PER_INST: usize = 60;
/// Searching this many positions for a free register takes as long as one more piece.
const POSITIONS_PER_PIECE: usize = 128;
/// What a register saves an operand, in moves. An operand that needs one saves a reload and the way back to memory.
const GAIN: f32 = 1.55;
/// A move on a critical edge costs a jump too.
const CRITICAL_COST: f32 = 1.5;
/// Touching the frame before the prologue forfeits the early exit.
const FRAMELESS_COST: f32 = 8.0;
/// What a register saves a phi on an edge whose argument is another web, in moves.
const PHI_GAIN: f32 = 0.5;
/// Stores after the definitions are fewer, so they are chosen unless later ones cost less than this share of theirs.
const LATE_STORE_SHARE: f32 = 0.8;
/// A web is sparse if this many instructions run while it is live for each reload that a register could save.
const SPARSE_WORK_PER_RELOAD: f32 = 50.0;
/// A sparse web may have a register this many blocks before and after a use.
const NEAR_BLOCKS: u32 = 4;
/// The data flow of `trace_stores` gives up after this many sweeps.
const MAX_SWEEPS: usize = 8;

#[derive(Clone, Copy)]
struct RangePiece {
    span: Span,
    /// For the leader of a group, the registers that suit all of it.
    free: RegSet,
    /// What its operands gain from a register.
    gain: f32,
    /// For the leader of a group, what all of it gains from being in a register.
    balance: f32,
    /// Its parent in the union-find forest of groups.
    leader: u32,
    reg: Option<Reg>,
    /// It lies between operands, and will surely be in memory.
    is_idle: bool,
    /// It is to be kept in a register.
    is_kept: bool,
    /// The register may hold a newer value than the spill slot.
    is_dirty: bool,
    /// The value may flow from here to a piece that is in the spill slot.
    reaches_slot: bool,
}

impl RangePiece {
    #[inline]
    fn new(number: u32, span: Span, free: RegSet) -> RangePiece {
        RangePiece {
            span,
            free,
            gain: 0.0,
            balance: 0.0,
            leader: number,
            reg: None,
            is_idle: false,
            is_kept: false,
            is_dirty: false,
            reaches_slot: false,
        }
    }
}

#[derive(Clone, Copy)]
struct PieceLink {
    from: u32,
    to: u32,
    weight: f32,
    point: MovePoint,
}

/// A block that the web is live into.
#[derive(Clone, Copy)]
struct LiveIn {
    block: u32,
    first_piece: u32,
    /// The parameter that defines the web there, or `NONE`.
    phi: u32,
}

/// An operand that must be in a fixed register, which its group of pieces therefore prefers.
struct FixedHint {
    leader: usize,
    reg: Reg,
    weight: f32,
}

/// Where a piece gets a new value.
#[derive(Clone, Copy)]
struct PieceDefinition {
    piece: u32,
    /// A result, or the argument of a phi.
    operand: u32,
    weight: f32,
    /// Where it can be stored.
    point: MovePoint,
}

#[derive(Default)]
pub(super) struct RangeSplitter {
    pieces: Vec<RangePiece>,
    /// Those that carry the value.
    links: Vec<PieceLink>,
    /// From an instruction's input to its result: no value flows, but one register saves a copy.
    ties: Vec<PieceLink>,
    definitions: Vec<PieceDefinition>,
    /// For each use position, its piece.
    pieces_of_uses: Vec<u32>,
    /// The pieces in which a collector may change the value.
    updated: Vec<u32>,
    entries: Vec<LiveIn>,
    /// The last piece of each block that the web is live in.
    exits: Vec<u32>,
    /// The links between pieces that may both get a register, hottest first.
    hottest: Vec<WeightedIndex>,
    conflicts: Vec<u32>,
    budget: usize,
}

impl RangeSplitter {
    pub fn begin(&mut self, body: &MachineBody) {
        self.exits.resize(body.blocks.len(), 0);
        self.budget = budget(PIECES_PER_INST, body.insts.len());
    }

    pub fn split(
        &mut self,
        cx: &mut AllocationContext,
        web: VReg,
        spill_location: ValueLocation,
        at: &mut [ValueLocation],
        moves: &mut Moves,
    ) {
        let usable = cx.registers_for(web) & cx.paid_for;
        self.pieces.clear();
        self.pieces_of_uses.clear();
        if cx.optimize && self.budget > 0 && !usable.is_empty() && !cx.liveness.live_ranges[web.index()].is_unknown {
            self.cut_into_pieces(cx, web, usable);
            self.link_blocks(cx, web);
            let length: usize = cx.ranges(web).iter().map(|span| span.len()).sum();
            let work = self.pieces.len().max(self.entries.len()) + self.links.len() + length / POSITIONS_PER_PIECE;
            self.budget = self.budget.saturating_sub(work);
            self.choose_kept_pieces();
            if self.pieces.iter().any(|piece| piece.is_kept) {
                self.choose_registers(cx, web);
                self.keep_fresh_results(cx, web, usable);
                self.add_moves(cx, web, spill_location, moves);
            }
        }
        self.place_operands(cx, web, spill_location, usable, at, moves);
    }

    fn cut_into_pieces(&mut self, cx: &AllocationContext, web: VReg, usable: RegSet) {
        self.links.clear();
        self.ties.clear();
        self.definitions.clear();
        self.updated.clear();
        self.entries.clear();
        let mut uses = &cx.uses[cx.use_spans[web.index()].range()];
        let is_sparse = is_sparse(cx, web);
        // The blocks before this one follow closely on a use, or must do without the frame.
        let mut near_end = cx.body.frameless_blocks;
        for range in cx.ranges(web) {
            let mut start = range.start;
            while start < range.end {
                let block = cx.liveness.block_at(start);
                let next_use = uses.first().map_or(NONE, |usage| usage.block);
                let unused_loop = loop_headed_by(cx.body, block).filter(|blocks| blocks.end <= next_use);
                let blocks = unused_loop.unwrap_or(only(block));
                let whole = position::of_blocks(cx.body, blocks);
                let span = Span { start, end: range.end.min(whole.end) };
                let is_far = is_sparse && block >= near_end && blocks.end + NEAR_BLOCKS <= next_use;
                if is_far {
                    self.pass_through(block, span, RegSet::EMPTY);
                } else if unused_loop.is_some() {
                    self.pass_through(block, span, usable - cx.busy.over(span));
                } else {
                    let (here, rest) = uses.split_at(uses.iter().take_while(|t| t.span.start < span.end).count());
                    if start == whole.start {
                        let phi = here.first().filter(|usage| usage.kind == UsePositionKind::Param);
                        let phi = phi.map_or(NONE, |usage| usage.operand);
                        self.entries.push(LiveIn { block, first_piece: self.pieces.len() as u32, phi });
                    }
                    if !here.is_empty() {
                        near_end = near_end.max(blocks.end + NEAR_BLOCKS);
                    }
                    self.cut_block(cx, web, usable, block, span, here);
                    uses = rest;
                }
                self.exits[blocks.range()].fill(self.pieces.len() as u32 - 1);
                start = span.end;
            }
        }
    }

    /// Makes one piece of a block, or of the loop that it heads, which has no use of the web.
    fn pass_through(&mut self, block: u32, span: Span, free: RegSet) {
        let is_idle = free.is_empty();
        // Idle pieces get no register, so neighbours may as well be one.
        if !(is_idle && self.pieces.last().is_some_and(|last| last.is_idle)) {
            let number = self.pieces.len() as u32;
            self.pieces.push(RangePiece { is_idle, ..RangePiece::new(number, span, free) });
        }
        self.entries.push(LiveIn { block, first_piece: self.pieces.len() as u32 - 1, phi: NONE });
    }

    fn cut_block(
        &mut self,
        cx: &AllocationContext,
        web: VReg,
        usable: RegSet,
        block: u32,
        span: Span,
        uses: &[UsePosition],
    ) {
        let data = cx.body.block(block);
        let first = self.pieces.len();
        let whole = position::of_insts(data.insts);
        let is_frameless = block < cx.body.frameless_blocks;
        let has_remat = cx.body.vregs[web].remat.is_some();
        let add = |this: &mut RangeSplitter, span: Span, free: RegSet, is_defined: bool| {
            let to = this.pieces.len() as u32;
            if to as usize > first {
                let link = PieceLink { from: to - 1, to, weight: data.frequency, point: MovePoint::at(span.start) };
                if is_defined { this.ties.push(link) } else { this.links.push(link) }
            }
            let gain = if is_frameless && !has_remat { FRAMELESS_COST * data.frequency } else { 0.0 };
            this.pieces.push(RangePiece { gain, ..RangePiece::new(to, span, free) });
        };
        let add_span = |this: &mut RangeSplitter, span: Span| add(this, span, usable - cx.busy.over(span), false);
        // Where no register lasts, the ends of a block are pieces of their own: one move there serves several edges.
        let add_gap = |this: &mut RangeSplitter, mut gap: Span| {
            let free = usable - cx.busy.over(gap);
            if !free.is_empty() {
                return add(this, gap, free, false);
            }
            if gap.start == whole.start && data.preds.len() > 1 && gap.len() > 1 {
                add_span(this, only(gap.start));
                gap.start += 1;
            }
            let branch = early(cx.body.branch_start(block));
            let has_exit = gap.end == whole.end && data.succs.len() > 1 && gap.start < branch;
            add(this, Span { end: if has_exit { branch } else { gap.end }, ..gap }, RegSet::EMPTY, false);
            this.pieces.last_mut().expect("it was just added").is_idle = true;
            if has_exit {
                add_span(this, Span { start: branch, ..gap });
            }
        };

        let mut covered = span.start;
        for (index, usage) in uses.iter().enumerate() {
            let start = usage.span.start;
            if usage.kind == UsePositionKind::Argument {
                if covered < span.end {
                    add_gap(self, Span { start: covered, end: span.end });
                    covered = span.end;
                }
            } else if start >= covered {
                if start > covered {
                    add_gap(self, Span { start: covered, end: start });
                }
                // No move can come between an instruction's reading and its writing.
                let next_def = match uses[index + 1..].iter().find(|next| next.span.start > start) {
                    Some(next) if next.kind == UsePositionKind::Def => next.span.start,
                    _ => span.end,
                };
                let is_reading = start == early(inst_at(start));
                covered = (start + 1 + u32::from(is_reading)).min(next_def);
                let own = Span { start, end: covered };
                add(self, own, usable - cx.busy.over(own), usage.kind == UsePositionKind::Def);
            }
            let piece = self.pieces.len() as u32 - 1;
            self.pieces_of_uses.push(piece);
            let operand = cx.body.operands[usage.operand as usize];
            if operand.constraint == Constraint::Memory {
                self.pieces[piece as usize].free = RegSet::EMPTY;
            } else if operand.role == OperandRole::Updated {
                self.updated.push(piece);
            }
            let mut gain = GAIN * usage.cost;
            if usage.kind == UsePositionKind::Def && has_remat {
                gain = -data.frequency;
            } else if usage.kind == UsePositionKind::Def {
                let weight = data.frequency * if is_frameless { FRAMELESS_COST } else { 1.0 };
                let point = MovePoint::at(start.next_multiple_of(position::PER_INST));
                self.definitions.push(PieceDefinition { piece, operand: usage.operand, weight, point });
            }
            self.pieces[piece as usize].gain += gain;
        }
        if covered < span.end {
            add_gap(self, Span { start: covered, end: span.end });
        }
    }

    fn link_blocks(&mut self, cx: &AllocationContext, web: VReg) {
        let body = cx.body;
        for &LiveIn { block, first_piece: to, phi } in &self.entries {
            for &number in body.preds_of(block) {
                let edge = body.edge(number);
                let point = MovePoint::on_edge(body, number);
                let from = self.exits[edge.from as usize];
                let operand = (phi != NONE).then(|| edge.args.start + phi - body.block(block).params.start);
                match operand.filter(|&operand| cx.webs.of(body.operands[operand as usize].vreg) != web) {
                    Some(operand) => {
                        self.pieces[to as usize].gain += PHI_GAIN * edge.frequency;
                        self.definitions.push(PieceDefinition { piece: to, operand, weight: edge.frequency, point });
                    }
                    None if from == to || self.pieces[to as usize].is_idle && self.pieces[from as usize].is_idle => {}
                    None => {
                        let weight = edge.frequency * if body.is_critical(edge) { CRITICAL_COST } else { 1.0 };
                        self.links.push(PieceLink { from, to, weight, point });
                    }
                }
            }
        }
    }

    #[inline]
    fn leader(&mut self, mut piece: u32) -> usize {
        while self.pieces[piece as usize].leader != piece {
            let above = self.pieces[self.pieces[piece as usize].leader as usize].leader;
            self.pieces[piece as usize].leader = above;
            piece = above;
        }
        piece as usize
    }

    #[inline]
    fn ends(&mut self, link: PieceLink) -> [usize; 2] {
        [self.leader(link.from), self.leader(link.to)]
    }

    #[inline]
    fn join(&mut self, [a, b]: [usize; 2]) {
        let leader = a.min(b);
        let other = a.max(b);
        self.pieces[leader].balance += self.pieces[other].balance;
        self.pieces[other].leader = leader as u32;
    }

    fn choose_kept_pieces(&mut self) {
        for piece in &mut self.pieces {
            piece.balance = piece.gain;
        }
        let mut hottest = std::mem::take(&mut self.hottest);
        hottest.clear();
        for (index, link) in (0u32..).zip(&self.links) {
            let ends = [link.from, link.to].map(|piece| piece as usize);
            if ends.iter().any(|&piece| self.pieces[piece].free.is_empty()) {
                for &piece in ends.iter() {
                    self.pieces[piece].balance -= link.weight;
                }
            } else {
                hottest.push(WeightedIndex::heaviest_first(link.weight, index));
            }
        }
        hottest.sort_unstable();

        // Among links of one binary magnitude, groups that agree join first, so that each side knows its full strength
        // before a boundary is drawn.
        for band in hottest.chunk_by(|a, b| a.has_same_exponent(*b)) {
            self.conflicts.clear();
            for &key in band {
                let [a, b] = self.ends(self.links[key.index() as usize]);
                if self.pieces[a].balance * self.pieces[b].balance < 0.0 {
                    self.conflicts.push(key.index());
                } else if a != b {
                    self.join([a, b]);
                }
            }
            for index in 0..self.conflicts.len() {
                let link = self.links[self.conflicts[index] as usize];
                let ends = self.ends(link);
                let [a, b] = ends.map(|piece| self.pieces[piece].balance);
                if a * b < 0.0 && a.abs().min(b.abs()) > link.weight {
                    self.pieces[ends[0]].balance -= link.weight.copysign(a);
                    self.pieces[ends[1]].balance -= link.weight.copysign(b);
                } else if ends[0] != ends[1] {
                    self.join(ends);
                }
            }
        }
        self.hottest = hottest;
        for piece in 0..self.pieces.len() {
            let leader = self.leader(piece as u32);
            self.pieces[piece].is_kept = self.pieces[leader].balance > 0.0 && !self.pieces[piece].free.is_empty();
        }
    }

    fn choose_registers(&mut self, cx: &mut AllocationContext, web: VReg) {
        for (number, piece) in (0..).zip(&mut self.pieces) {
            piece.leader = number;
            piece.balance = piece.gain;
        }
        for index in 0..self.ties.len() + self.hottest.len() {
            let link = match index.checked_sub(self.ties.len()) {
                None => self.ties[index],
                Some(index) => self.links[self.hottest[index].index() as usize],
            };
            if self.pieces[link.from as usize].is_kept && self.pieces[link.to as usize].is_kept {
                let [a, b] = self.ends(link);
                let free = self.pieces[a].free & self.pieces[b].free;
                if a != b && !free.is_empty() {
                    self.join([a, b]);
                    self.pieces[a.min(b)].free = free;
                }
            }
        }
        for index in 0..self.links.len() {
            let link = self.links[index];
            if self.pieces[link.from as usize].is_kept != self.pieces[link.to as usize].is_kept {
                for &leader in self.ends(link).iter() {
                    self.pieces[leader].balance -= link.weight;
                }
            }
        }

        // Each group's fixed operands, by leader.
        let mut hints = smallvec::SmallVec::<[FixedHint; 8]>::new();
        for (index, usage) in cx.uses[cx.use_spans[web.index()].range()].iter().enumerate() {
            let piece = self.pieces_of_uses[index];
            if let Constraint::Fixed(reg) = cx.body.operands[usage.operand as usize].constraint
                && self.pieces[piece as usize].is_kept
            {
                hints.push(FixedHint { leader: self.leader(piece), reg, weight: usage.cost });
            }
        }
        hints.sort_by_key(|hint| hint.leader);
        let mut hints = hints.into_iter().peekable();
        for index in 0..self.pieces.len() {
            let RangePiece { span, free, balance, is_kept, .. } = self.pieces[index];
            if !is_kept {
                continue;
            }
            let leader = self.leader(index as u32);
            let reg = if leader == index {
                let mut votes = Votes::default();
                while let Some(FixedHint { reg, weight, .. }) = hints.next_if(|hint| hint.leader == index) {
                    if free.contains(reg) {
                        votes.add(reg, weight);
                    }
                }
                if balance > 0.0 { votes.winner().or_else(|| cx.choose(web, free)) } else { None }
            } else {
                self.pieces[leader].reg
            };
            self.pieces[index].reg = reg;
            if let Some(reg) = reg {
                cx.busy.take(reg.into(), span);
            }
        }
    }

    /// A result that is in a register right after its instruction must not get there through the spill slot: the store
    /// and the reload would be one parallel move, and the reload would see the old value.
    fn keep_fresh_results(&mut self, cx: &mut AllocationContext, web: VReg, usable: RegSet) {
        for (usage, &piece) in cx.use_spans[web.index()].range().zip(&self.pieces_of_uses) {
            let UsePosition { kind, needs_register, .. } = cx.uses[usage];
            let piece = piece as usize;
            if kind != UsePositionKind::Def || !needs_register || self.pieces[piece].reg.is_some() {
                continue;
            }
            let span = self.pieces[piece].span;
            let next = self.pieces.get(piece + 1).filter(|next| next.span.start == span.end);
            if let Some(wanted) = next.and_then(|next| next.reg) {
                let free = usable - cx.busy.over(span);
                let reg = if free.contains(wanted) { Some(wanted) } else { cx.choose(web, free) };
                let reg = reg.expect("the web's own assignment has just been released");
                cx.busy.take(reg.into(), span);
                self.pieces[piece].reg = Some(reg);
            }
        }
    }

    /// Spreads `is_dirty` forwards and `reaches_slot` backwards, through the pieces that are in registers.
    fn trace_stores(&mut self) {
        let RangeSplitter { pieces, links, definitions, updated, .. } = self;
        // Those within blocks and those between them are each in order, so this sort is one merge.
        links.sort_by_key(|link| link.to);
        for piece in definitions.iter().map(|definition| definition.piece).chain(updated.iter().copied()) {
            let piece = &mut pieces[piece as usize];
            piece.is_dirty = piece.reg.is_some();
        }
        for piece in pieces.iter_mut() {
            piece.reaches_slot = piece.reg.is_none();
        }
        for _ in 0..MAX_SWEEPS {
            let mut has_changed = false;
            for link in links.iter() {
                let is_dirty = pieces[link.from as usize].is_dirty;
                let to = &mut pieces[link.to as usize];
                if is_dirty && to.reg.is_some() && !to.is_dirty {
                    to.is_dirty = true;
                    has_changed = true;
                }
            }
            for link in links.iter().rev() {
                if pieces[link.to as usize].reaches_slot && !pieces[link.from as usize].reaches_slot {
                    pieces[link.from as usize].reaches_slot = true;
                    has_changed = true;
                }
            }
            if !has_changed {
                return;
            }
        }
        // No fixed point was reached, so assume the worst.
        for piece in pieces {
            piece.is_dirty = piece.reg.is_some();
            piece.reaches_slot = true;
        }
    }

    fn add_moves(&mut self, cx: &AllocationContext, web: VReg, spill_location: ValueLocation, moves: &mut Moves) {
        if matches!(spill_location, ValueLocation::Slot(_)) {
            self.trace_stores();
        }
        let piece = |number: u32| &self.pieces[number as usize];
        let leaves_dirty = |link: &&PieceLink| piece(link.from).is_dirty && piece(link.to).reg.is_none();
        let must_store = |def: &&PieceDefinition| piece(def.piece).reg.is_some() && piece(def.piece).reaches_slot;
        let late_cost: f32 = self.links.iter().filter(leaves_dirty).map(|link| link.weight).sum();
        let early_cost: f32 = self.definitions.iter().filter(must_store).map(|def| def.weight).sum();
        let outdates_slot = |&number: &u32| piece(number).reg.is_some() && piece(number).reaches_slot;
        let stores_late = late_cost < LATE_STORE_SHARE * early_cost || self.updated.iter().any(outdates_slot);
        for link in &self.links {
            let [from, to] = [link.from, link.to].map(|end| piece(end).reg.map_or(spill_location, ValueLocation::Reg));
            if from != to && (to != spill_location || stores_late && leaves_dirty(&link)) {
                moves.add(cx, link.point, from, to, web);
            }
        }
        if !stores_late {
            for definition in self.definitions.iter().filter(must_store) {
                moves.add_store(definition.point, definition.operand, spill_location, web);
            }
        }
    }

    fn place_operands(
        &mut self,
        cx: &mut AllocationContext,
        web: VReg,
        spill_location: ValueLocation,
        usable: RegSet,
        locations: &mut [ValueLocation],
        moves: &mut Moves,
    ) {
        let location_of = |piece: &RangePiece| piece.reg.map_or(spill_location, ValueLocation::Reg);
        let mut borrowed: Option<(Span, Reg)> = None;
        for (index, number) in cx.use_spans[web.index()].range().enumerate() {
            let UsePosition { span, operand, needs_register, kind, .. } = cx.uses[number];
            let piece = self.pieces_of_uses.get(index).map(|&piece| piece as usize);
            let mut location = piece.map_or(spill_location, |piece| location_of(&self.pieces[piece]));
            if needs_register && location == spill_location {
                let reg = match borrowed {
                    Some((held, reg)) if held.start == span.start => reg,
                    _ => {
                        let source = match piece {
                            Some(piece) if kind == UsePositionKind::Use => location_of(&self.pieces[piece - 1]),
                            _ => spill_location,
                        };
                        let free = usable - cx.busy.over(span);
                        let neighbour = source.as_reg().or(borrowed.map(|(_, reg)| reg));
                        let reg = neighbour.filter(|&reg| free.contains(reg)).or_else(|| cx.choose(web, free));
                        let reg = reg.expect("the web's own assignment has just been released");
                        cx.busy.take(reg.into(), span);
                        let inst = inst_at(span.start);
                        match kind {
                            UsePositionKind::Use => {
                                moves.add(cx, MovePoint::at(early(inst)), source, ValueLocation::Reg(reg), web)
                            }
                            _ => moves.add(
                                cx,
                                MovePoint::at(before(inst + 1)),
                                ValueLocation::Reg(reg),
                                spill_location,
                                web,
                            ),
                        }
                        borrowed = Some((span, reg));
                        reg
                    }
                };
                location = ValueLocation::Reg(reg);
            }
            locations[operand as usize] = location;
        }
    }
}

fn is_sparse(cx: &AllocationContext, web: VReg) -> bool {
    let work: f32 = cx.ranges(web).iter().map(|&range| cx.liveness.work_within(range)).sum();
    work > SPARSE_WORK_PER_RELOAD * cx.liveness.live_ranges[web.index()].cost
}

/// The blocks of the loop.
#[inline]
fn loop_headed_by(body: &MachineBody, block: u32) -> Option<Span> {
    let region = &body.regions[body.block(block).region as usize];
    (region.is_loop && region.blocks.start == block).then_some(region.blocks)
}
