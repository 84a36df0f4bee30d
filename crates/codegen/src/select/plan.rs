//! Lays down the blocks, edges and regions of the machine code before any instruction is selected.
//!
//! Blocks come in reverse postorder, with each loop gathered into one run. If the function can return early without
//! calling anything, the blocks that do so come first and run without a frame (shrink-wrapping).

use graver_ir::analysis::{Analyses, refill};
use graver_ir::{Block, Edge, EntityRef, FnAttrs, Function, Op, Value};

use crate::{AllocationRegion, MachineBlock, MachineBody, MachineEdge, Span};

const NONE: u32 = u32::MAX;
/// Loops that are nested deeper than this share their parent's region.
const MAX_REGION_DEPTH: u32 = 8;
/// Each edge into the framed part has its own copy of the prologue.
const MAX_PROLOGUES: usize = 4;
/// Shrink-wrapping must spare at least this share of the calls their prologue.
const MIN_EARLY_EXITS: f32 = 0.1;

#[derive(Default)]
pub(crate) struct BlockPlan {
    pub order: Vec<Block>,
    /// Each block's place in `order`.
    pub numbers: Vec<u32>,
    /// For each machine edge, the first of the IR's edges that it stands for.
    pub succ_indices: Vec<u32>,
    /// For each machine block, the latest edge into it.
    last_edges: Vec<u32>,
    /// For each loop, where its next block goes.
    loops: Vec<Insertion>,
}

/// The next free place in a run of blocks, and the region of that run.
#[derive(Clone, Copy)]
struct Insertion {
    next: u32,
    region: u32,
}

impl BlockPlan {
    pub fn build(
        &mut self,
        f: &Function,
        analyses: &Analyses,
        optimize: bool,
        may_shrink_wrap: bool,
        body: &mut MachineBody,
    ) {
        let blocks = analyses.order(f).blocks();
        refill(&mut self.numbers, f.block_count(), NONE);
        body.blocks.resize(blocks.len(), MachineBlock { frequency: 1.0, ..MachineBlock::default() });
        body.regions.push(AllocationRegion {
            blocks: Span::new(0, blocks.len()),
            parent: 0,
            is_loop: false,
            entries: 1.0,
        });
        self.order.clear();
        if optimize {
            if may_shrink_wrap {
                self.place_frameless(f, analyses, body);
            }
            self.place_by_loops(f, analyses, body);
        } else {
            self.order.extend_from_slice(blocks);
            for (number, block) in (0..).zip(blocks) {
                self.numbers[block.index()] = number;
            }
        }
        self.add_edges(f, analyses, optimize, body);
        body.link_preds();
        if f.optimizes_for_size() {
            flatten_frequencies(body);
        }
    }

    fn place_frameless(&mut self, f: &Function, analyses: &Analyses, body: &mut MachineBody) {
        let mut early_exits = 0.0;
        for &block in analyses.order(f).blocks() {
            let follows_frameless = f.preds(block).iter().all(|pred| self.numbers[pred.block.index()] != NONE);
            if follows_frameless && !f.nodes(block).any(|node| needs_frame(f, node)) {
                self.numbers[block.index()] = self.order.len() as u32;
                self.order.push(block);
                if f.op(f.terminator(block)) == Op::Return {
                    early_exits += analyses.frequencies(f).of(block);
                }
            } else if self.order.is_empty() {
                return;
            }
        }
        let succs = self.order.iter().flat_map(|&block| f.succs(block));
        let prologues = succs.filter(|succ| self.numbers[succ.block.index()] == NONE).count();
        let most_prologues = if f.optimizes_for_size() { 1 } else { MAX_PROLOGUES };
        if early_exits < MIN_EARLY_EXITS || !(1..=most_prologues).contains(&prologues) {
            for block in self.order.drain(..) {
                self.numbers[block.index()] = NONE;
            }
            return;
        }
        body.frameless_blocks = self.order.len() as u32;
        let blocks = Span::new(self.order.len(), body.blocks.len());
        body.regions.push(AllocationRegion {
            blocks,
            parent: 0,
            is_loop: false,
            entries: (1.0 - early_exits).max(0.001),
        });
    }

    fn place_by_loops(&mut self, f: &Function, analyses: &Analyses, body: &mut MachineBody) {
        let order = analyses.order(f);
        let loops = analyses.loops(f);
        let frequencies = analyses.frequencies(f);
        let mut outside = Insertion { next: self.order.len() as u32, region: body.regions.len() as u32 - 1 };
        self.order.resize(body.blocks.len(), Function::ENTRY);
        refill(&mut self.loops, loops.iter().len(), outside);
        for &block in order.blocks() {
            if let Some(id) = loops.headed_by(block) {
                let around = loops.parent(id).map_or(&mut outside, |parent| &mut self.loops[parent.index()]);
                let Insertion { next: start, mut region } = *around;
                around.next += loops.blocks(id).len() as u32;
                if loops.depth(block) <= MAX_REGION_DEPTH {
                    let entering = f.preds(block).iter().filter(|pred| order.is_reachable(pred.block));
                    let entering = entering.filter(|pred| !loops.contains(id, pred.block));
                    let entries = entering.map(|&pred| frequencies.of_edge(pred)).sum();
                    let blocks = Span { start, end: around.next };
                    body.regions.push(AllocationRegion { blocks, parent: region, is_loop: true, entries });
                    region = body.regions.len() as u32 - 1;
                }
                self.loops[id.index()] = Insertion { next: start, region };
            }
            let number = &mut self.numbers[block.index()];
            if *number == NONE {
                let Insertion { next, region } =
                    loops.innermost(block).map_or(&mut outside, |id| &mut self.loops[id.index()]);
                *number = *next;
                *next += 1;
                self.order[*number as usize] = block;
                body.blocks[*number as usize].region = *region;
            }
            body.blocks[*number as usize].frequency = frequencies.of(block);
        }
    }

    fn add_edges(&mut self, f: &Function, analyses: &Analyses, optimize: bool, body: &mut MachineBody) {
        self.succ_indices.clear();
        refill(&mut self.last_edges, self.order.len(), NONE);
        for (from, &block) in (0..).zip(&self.order) {
            let first = body.edges.len();
            let merges_parallel_edges = matches!(f.op(f.terminator(block)), Op::Switch | Op::IndirectBranch);
            for (index, succ) in f.succs(block).iter().enumerate() {
                let to = self.numbers[succ.block.index()];
                let frequency = if optimize { analyses.frequencies(f).of_edge(Edge::new(block, index)) } else { 1.0 };
                let last = &mut self.last_edges[to as usize];
                match body.edges.get_mut(*last as usize).filter(|edge| merges_parallel_edges && edge.from == from) {
                    Some(edge) => edge.frequency += frequency,
                    None => {
                        *last = body.edges.len() as u32;
                        body.edges.push(MachineEdge { from, to, args: Span::default(), frequency });
                        self.succ_indices.push(index as u32);
                    }
                }
            }
            let data = &mut body.blocks[from as usize];
            data.succs = Span::new(first, body.edges.len());
            data.label = f.label(block);
        }
    }

    /// The machine edge for each successor of a block whose parallel edges were merged.
    pub fn edges_of(&mut self, f: &Function, body: &MachineBody, block: Block) -> Vec<u32> {
        for edge in body.block(self.numbers[block.index()]).succs.range() {
            self.last_edges[body.edges[edge].to as usize] = edge as u32;
        }
        f.succs(block).iter().map(|succ| self.last_edges[self.numbers[succ.block.index()] as usize]).collect()
    }
}

/// A guess: if a frameless block turns out to touch the frame, the prologue moves back to the entry.
pub(super) fn needs_frame(f: &Function, node: Value) -> bool {
    match f.op(node) {
        Op::Call => !f.call_site(node).attrs.intersects(FnAttrs::TAIL | FnAttrs::MUST_TAIL) || !is_returned(f, node),
        Op::Invoke | Op::Asm | Op::IndirectBranch | Op::Resume | Op::ThreadLocalAddress => true,
        Op::LifetimeStart | Op::LifetimeEnd | Op::PtrAdd => false,
        _ => f.operands(node).iter().any(|&operand| is_in_frame(f, operand)),
    }
}

fn is_in_frame(f: &Function, address: Value) -> bool {
    f.op(address) == Op::Alloca || f.op(address) == Op::PtrAdd && f.op(f.operand(address, 0)) == Op::Alloca
}

/// Whether all that follows a call is the return of its results, or of nothing.
pub fn is_returned(f: &Function, call: Value) -> bool {
    let mut after = std::iter::successors(f.next(call), |&node| f.next(node));
    after.find(|&node| f.op(node) != Op::LifetimeEnd).is_some_and(|next| {
        let values = f.operands(next);
        f.op(next) == Op::Return && (values.is_empty() || values.iter().copied().eq(f.results(call)))
    })
}

/// A spill or a jump takes the same room wherever it is, so small code cares little how often each runs.
fn flatten_frequencies(body: &mut MachineBody) {
    let flatten = |frequency: &mut f32| *frequency = frequency.sqrt().sqrt();
    body.blocks.iter_mut().for_each(|block| flatten(&mut block.frequency));
    body.edges.iter_mut().for_each(|edge| flatten(&mut edge.frequency));
    body.regions.iter_mut().for_each(|region| flatten(&mut region.entries));
}
