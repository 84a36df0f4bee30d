//! Block placement: orders the code so that the likely paths fall through (Pettis and Hansen's greedy chains).
//!
//! What is ordered are *pieces*, named by their labels: the blocks, then one for each edge that needs code of its own.
//! A block that would only jump gets no piece; its predecessors go straight on.
//!
//! With a profile, the pieces that never ran come last, where they can be split off (machine function splitting).

use graver_ir::analysis::refill;
use graver_ir::{SizeGoal, never_ran};

use crate::{Allocation, CodegenOptions, InstTraits, Label, MachineBody, ValueLocation};

const NONE: u32 = u32::MAX;
/// A branch that is taken less often than this leads to cold code.
const UNLIKELY: f32 = 0.06;
/// Falling through in place of a jump saves an instruction too.
const JUMP_BONUS: f32 = 1.05;
/// Priorities that differ only in this many low bits differ by rounding alone. The source order decides between them.
const ROUNDING_BITS: u32 = 12;
/// A loop is aligned if it goes round this many times as often as the padding is crossed.
const MIN_TRIPS: f32 = 3.0;
/// Fewer instructions are not worth an entry in the unwind table, and long branches.
const MIN_SPLIT_INSTS: usize = 16;

#[derive(Clone, Copy)]
struct Transfer {
    from: u32,
    to: u32,
    frequency: f32,
    /// Zero if falling through is not wanted.
    priority: f32,
}

#[derive(Clone, Copy)]
struct LayoutPiece {
    next: u32,
    has_previous: bool,
    /// For either end of a chain, the other.
    other_end: u32,
    position: u32,
    /// How often control falls into it, and how often it comes back to it from further on.
    fallen_into: f32,
    looped_to: f32,
}

/// Pieces that fall into one another. Chains are laid out in the order of these fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FallThroughChain {
    never_ran: bool,
    is_cold: bool,
    source_position: u32,
    head: u32,
}

#[derive(Default)]
pub(crate) struct BlockLayout {
    pub order: Vec<Label>,
    /// The position in that order from which the pieces are split off.
    pub cold_start: Option<usize>,
    /// Where each edge leads.
    targets: Vec<u32>,
    /// Where to go for each block.
    forwards: Vec<u32>,
    is_cold: Vec<bool>,
    never_ran: Vec<bool>,
    pieces: Vec<LayoutPiece>,
    links: Vec<Transfer>,
    /// The links that should fall through, as a rank and an index.
    candidates: Vec<(u32, u32)>,
    chains: Vec<FallThroughChain>,
}

impl BlockLayout {
    #[inline]
    pub fn target(&self, edge: u32) -> Label {
        Label(self.targets[edge as usize])
    }

    /// Where a jump to a block leads.
    pub fn block_target(&self, block: u32) -> Label {
        Label(self.forwards[block as usize])
    }

    pub fn is_hot_loop(&self, label: Label) -> bool {
        self.pieces.get(label.0 as usize).is_some_and(|piece| piece.looped_to > MIN_TRIPS * piece.fallen_into.max(0.5))
    }

    /// The prologue runs on the edges out of the first `frameless` blocks.
    pub fn compute(&mut self, body: &MachineBody, allocation: &Allocation, frameless: u32, options: &CodegenOptions) {
        let has_code = |number: u32| {
            let edge = body.edge(number);
            let has_prologue = edge.from < frameless && edge.to >= frameless;
            !allocation.moves_on(number).is_empty() || has_prologue
        };
        self.forward_empty_blocks(body, allocation, has_code);
        self.link_pieces(body, has_code);
        self.pieces.clear();
        self.cold_start = None;
        if options.optimize && self.order.len() > 1 {
            self.mark_pieces_that_never_ran(body);
            self.form_chains(body);
            self.mark_cold_pieces(body);
            self.order_chains();
            if options.splits_functions && body.entry_count.is_some() {
                self.cold_start = self.choose_split(body);
            }
        }
    }

    /// Some count as having run for the tables' sake. The distance between two labels must be known, and an exception
    /// table has one base for all its landing pads.
    fn mark_pieces_that_never_ran(&mut self, body: &MachineBody) {
        refill(&mut self.never_ran, body.blocks.len() + body.edges.len(), false);
        let Some(calls) = body.entry_count.filter(|&calls| calls > 0) else { return };
        for (number, block) in body.blocks.iter().enumerate().skip(1) {
            self.never_ran[number] = never_ran(calls as f32 * block.frequency) && block.label.is_none();
        }
        for (number, edge) in body.edges.iter().enumerate() {
            let is_labelled = body.block(edge.to).label.is_some();
            self.never_ran[body.blocks.len() + number] = never_ran(calls as f32 * edge.frequency) && !is_labelled;
        }
        let invokes = (0..body.blocks.len() as u32).filter(|&block| body.is_invoke(block));
        let pads = invokes.map(|block| self.targets[body.block(block).succs.start as usize + 1] as usize);
        if !pads.clone().all(|pad| self.never_ran[pad]) {
            pads.for_each(|pad| self.never_ran[pad] = false);
        }
    }

    /// Tail merging, the tables of managed code and inline assembly all take the code to be in one piece.
    fn choose_split(&self, body: &MachineBody) -> Option<usize> {
        let is_managed = body.has_safepoints() || !body.managed.null_checks.is_empty();
        if body.size_goal > SizeGoal::Speed || is_managed || body.has_assembly {
            return None;
        }
        let start = self.order.iter().position(|label| self.never_ran[label.0 as usize])?;
        let blocks = self.order[start..].iter().filter_map(|label| body.blocks.get(label.0 as usize));
        let insts_before_terminators: usize = blocks.map(|block| block.insts.len() - 1).sum();
        (insts_before_terminators >= MIN_SPLIT_INSTS).then_some(start)
    }

    fn forward_empty_blocks(&mut self, body: &MachineBody, allocation: &Allocation, has_code: impl Fn(u32) -> bool) {
        let blocks = body.blocks.len() as u32;
        self.forwards.clear();
        self.forwards.extend(0..blocks);
        // Backwards, so that a chain of forward jumps is crossed at once. A target that stands earlier is taken as it
        // is.
        let mut is_kept = vec![false; blocks as usize];
        for (number, block) in body.blocks.iter().enumerate().skip(1).rev() {
            let emits_nothing = |inst: u32| {
                let data = &body.insts[inst as usize];
                let is_rematerialized_later =
                    || matches!(allocation.locations[data.operands.start as usize], ValueLocation::Remat(_));
                allocation.moves_before(inst).is_empty()
                    && (data.traits.contains(InstTraits::JUMP)
                        || data.traits.contains(InstTraits::MATERIALIZE) && is_rematerialized_later())
            };
            if (block.insts.start..block.insts.end).all(emits_nothing)
                && block.label.is_none()
                && !is_kept[number]
                && !has_code(block.succs.start)
            {
                let target = self.forwards[body.edge(block.succs.start).to as usize];
                self.forwards[number] = target;
                is_kept[target as usize] = true;
            }
        }
    }

    /// Lists the pieces in source order, and the links between them.
    fn link_pieces(&mut self, body: &MachineBody, has_code: impl Fn(u32) -> bool) {
        let blocks = body.blocks.len() as u32;
        self.order.clear();
        self.targets.clear();
        self.links.clear();
        for (from, block) in (0..).zip(&body.blocks) {
            let traits = body.terminator(from).traits;
            let is_present = self.forwards[from as usize] == from;
            if is_present {
                self.order.push(Label(from));
            }
            for number in block.succs.start..block.succs.end {
                let edge = body.edge(number);
                let mut to = self.forwards[edge.to as usize];
                let frequency = edge.frequency;
                let is_backward = to <= from;
                let mut priority = match block.succs.len() {
                    _ if traits.contains(InstTraits::JUMP) => frequency * JUMP_BONUS,
                    2 if traits.intersects(InstTraits::READS_FLAGS | InstTraits::TESTS_REGISTER) && !is_backward => {
                        frequency
                    }
                    2 if traits.contains(InstTraits::CALL) && number == block.succs.start => frequency * JUMP_BONUS,
                    _ if traits.contains(InstTraits::ASM_EXITS) && number == block.succs.start => {
                        frequency * JUMP_BONUS
                    }
                    _ => 0.0,
                };
                if !traits.contains(InstTraits::JUMP) && has_code(number) {
                    let own = blocks + number;
                    self.order.push(Label(own));
                    self.links.push(Transfer { from: own, to, frequency, priority: frequency * JUMP_BONUS });
                    to = own;
                    priority = if is_backward { 0.0 } else { priority };
                }
                self.targets.push(to);
                if is_present {
                    self.links.push(Transfer { from, to, frequency, priority });
                }
            }
        }
    }

    fn form_chains(&mut self, body: &MachineBody) {
        let alone = |other_end| LayoutPiece {
            next: NONE,
            has_previous: false,
            other_end,
            position: 0,
            fallen_into: 0.0,
            looped_to: 0.0,
        };
        self.pieces.extend((0..(body.blocks.len() + body.edges.len()) as u32).map(alone));
        self.candidates.clear();
        for (index, link) in (0u32..).zip(&self.links).filter(|(_, link)| link.priority > 0.0) {
            // Positive floats are ordered as their bits are, so the highest priority gets the lowest rank.
            let rank = !link.priority.to_bits() >> ROUNDING_BITS;
            self.candidates.push((rank, index));
        }
        self.candidates.sort_unstable_by_key(|&(rank, index)| u64::from(rank) << u32::BITS | u64::from(index));
        for &(_, index) in &self.candidates {
            let Transfer { from, to, .. } = self.links[index as usize];
            let tail = self.pieces[from as usize];
            let head = self.pieces[to as usize];
            let is_in_one_part = self.never_ran[from as usize] == self.never_ran[to as usize];
            if tail.next == NONE && !head.has_previous && tail.other_end != to && is_in_one_part {
                self.pieces[from as usize].next = to;
                self.pieces[to as usize].has_previous = true;
                self.pieces[tail.other_end as usize].other_end = head.other_end;
                self.pieces[head.other_end as usize].other_end = tail.other_end;
            }
        }
    }

    /// A piece is cold if only unlikely branches lead to it.
    fn mark_cold_pieces(&mut self, body: &MachineBody) {
        let blocks = body.blocks.len();
        refill(&mut self.is_cold, self.pieces.len(), true);
        self.is_cold[0] = false;
        for (from, block) in body.blocks.iter().enumerate() {
            for number in block.succs.range() {
                let edge = body.edges[number];
                let leaves_loop =
                    body.block(edge.to).region != block.region && body.regions[block.region as usize].is_loop;
                let usual = if leaves_loop { body.regions[block.region as usize].entries } else { block.frequency };
                let is_likely = block.succs.len() != 2 || edge.frequency >= UNLIKELY * usual.min(block.frequency);
                if !self.is_cold[from] && is_likely {
                    self.is_cold[edge.to as usize] = false;
                    self.is_cold[blocks + number] = false;
                }
            }
        }
    }

    /// Chains keep the order of their first pieces, but the cold ones go last.
    fn order_chains(&mut self) {
        self.chains.clear();
        for (source_position, &Label(head)) in (0..).zip(&self.order) {
            if self.pieces[head as usize].has_previous {
                continue;
            }
            let mut first_hot = head;
            while first_hot != NONE && self.is_cold[first_hot as usize] {
                first_hot = self.pieces[first_hot as usize].next;
            }
            let never_ran = self.never_ran[head as usize];
            let is_cold = first_hot == NONE;
            self.chains.push(FallThroughChain { never_ran, is_cold, source_position, head });
        }
        self.chains.sort_unstable();
        self.order.clear();
        for chain in &self.chains {
            let mut piece = chain.head;
            while piece != NONE {
                self.pieces[piece as usize].position = self.order.len() as u32;
                self.order.push(Label(piece));
                piece = self.pieces[piece as usize].next;
            }
        }
        for link in &self.links {
            let from = self.pieces[link.from as usize].position;
            let to = &mut self.pieces[link.to as usize];
            if from + 1 == to.position {
                to.fallen_into += link.frequency;
            } else if from >= to.position {
                to.looped_to += link.frequency;
            }
        }
    }
}
