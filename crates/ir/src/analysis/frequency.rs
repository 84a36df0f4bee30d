//! Block frequencies and branch probabilities: how often each block runs for one call of its function. This is the one
//! estimate behind inlining, spilling and layout.
//!
//! Edge probabilities come from branch weights where there are any, else from cold calls, loop exits and the kind of
//! comparison. Then, innermost loop first, one unit of flow enters each header and spreads along the edges; what comes
//! back gives the trip count, and the loop becomes a single step, with exits, of the region around it.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::{BlockOrder, Loop, Loops, refill};
use crate::{Block, Edge, FloatPred, FnAttrs, Function, IntPred, Op, Succ, Value};

/// The guessed weights of edges, beside 1 for an ordinary one.
const COLD: f32 = 1.0 / 2000.0;
const LOOP_EXIT: f32 = 1.0 / 15.0;
const UNLIKELY_COMPARISON: f32 = 0.6;
const MAX_TRIPS: f32 = 1024.0;
const MAX_MEASURED_TRIPS: f32 = 1e9;
/// Frequencies stay in this range, so that their sums and products are finite and never zero.
const MIN_FREQUENCY: f32 = 1e-9;
const MAX_FREQUENCY: f32 = 1e12;
/// Below this depth, an exit from several loops at once is not carried outwards, which would take quadratic time.
const MAX_CARRIED_DEPTH: u32 = 24;

/// A loop as one step of the region around it.
struct LoopSummary {
    trips: f32,
    /// Its part of [`Frequencies::exits`].
    exits: Range<usize>,
}

#[derive(Clone, Copy)]
struct LoopExit {
    target: Block,
    /// The share of the loop's entries that leave for the target.
    share: f32,
}

#[derive(Default)]
pub struct Frequencies {
    blocks: Vec<f32>,
    first_edge: Vec<u32>,
    probabilities: Vec<f32>,
    is_cold: Vec<bool>,
    summaries: Vec<LoopSummary>,
    exits: Vec<LoopExit>,
    /// Every block, and every header once more, sorted by the region in which it is a step.
    steps: Vec<Block>,
    region_ends: Vec<usize>,
}

impl Frequencies {
    /// The entry's is 1.
    #[inline]
    pub fn of(&self, block: Block) -> f32 {
        self.blocks[block.index()]
    }

    #[inline]
    pub fn probability(&self, edge: Edge) -> f32 {
        self.probabilities[(self.first_edge[edge.block.index()] + edge.succ_index) as usize]
    }

    #[inline]
    pub fn of_edge(&self, edge: Edge) -> f32 {
        self.of(edge.block) * self.probability(edge)
    }

    /// Whether every path from the block meets a cold call or can't return.
    #[inline]
    pub fn is_cold(&self, block: Block) -> bool {
        self.is_cold[block.index()]
    }

    pub fn compute(&mut self, f: &Function, order: &BlockOrder, loops: &Loops) {
        refill(&mut self.is_cold, f.block_count(), false);
        refill(&mut self.first_edge, f.block_count(), 0);
        self.probabilities.clear();
        // Nothing follows a call that doesn't return, so only `cold` can stand in the middle of a block.
        let has_cold_calls = f.may_have_call_with(FnAttrs::COLD);
        for &block in order.blocks().iter().rev() {
            let succs = f.succs(block);
            self.is_cold[block.index()] = !succs.is_empty() && succs.iter().all(|succ| self.is_cold(succ.block))
                || is_cold_node(f, f.terminator(block))
                || has_cold_calls && f.nodes(block).any(|node| is_cold_node(f, node));
            self.estimate_edges(f, loops, block);
        }
        if loops.is_empty() { self.spread_without_loops(f, order) } else { self.spread(f, order, loops) }
    }

    fn spread_without_loops(&mut self, f: &Function, order: &BlockOrder) {
        refill(&mut self.blocks, f.block_count(), 0.0);
        self.blocks[Function::ENTRY.index()] = 1.0;
        for &block in order.blocks() {
            let flow = self.of(block);
            self.blocks[block.index()] = flow.clamp(MIN_FREQUENCY, MAX_FREQUENCY);
            for (succ, probability) in
                f.succs(block).iter().zip(&self.probabilities[self.first_edge[block.index()] as usize..])
            {
                self.blocks[succ.block.index()] += flow * probability;
            }
        }
    }

    fn estimate_edges(&mut self, f: &Function, loops: &Loops, block: Block) {
        let first = self.probabilities.len();
        let succs = f.succs(block);
        self.first_edge[block.index()] = first as u32;
        let home = loops.innermost(block);
        let guess = |index: usize, succ: &Succ, unlikely: Option<usize>| {
            if f.is_unwind_edge(Edge::new(block, index)) || self.is_cold[succ.block.index()] {
                COLD
            } else if home.is_some_and(|home| !loops.contains(home, succ.block)) {
                LOOP_EXIT
            } else if unlikely == Some(index) {
                UNLIKELY_COMPARISON
            } else {
                1.0
            }
        };
        match succs {
            [] => return,
            [_] => return self.probabilities.push(1.0),
            [a, b] if a.weight | b.weight == 0 => {
                let unlikely = unlikely_successor(f, f.terminator(block));
                let a = guess(0, a, unlikely);
                let b = guess(1, b, unlikely);
                return self.probabilities.extend_from_slice(&[a / (a + b), b / (a + b)]);
            }
            _ if succs.iter().any(|succ| succ.weight != 0) => {
                self.probabilities.extend(succs.iter().map(|succ| succ.weight.max(1) as f32))
            }
            _ => self.probabilities.extend(succs.iter().enumerate().map(|(index, succ)| guess(index, succ, None))),
        }
        let total: f32 = self.probabilities[first..].iter().sum();
        for weight in &mut self.probabilities[first..] {
            *weight /= total;
        }
    }

    fn spread(&mut self, f: &Function, order: &BlockOrder, loops: &Loops) {
        // A counting sort. The whole function is the last region.
        let region_key = |region: Option<Loop>| region.map_or(loops.iter().len(), Loop::index);
        let regions_of = |block| {
            let outer = loops.headed_by(block).map(|id| loops.parent(id));
            std::iter::once(loops.innermost(block)).chain(outer).map(region_key)
        };
        let mut steps = std::mem::take(&mut self.steps);
        let mut ends = std::mem::take(&mut self.region_ends);
        refill(&mut ends, loops.iter().len() + 1, 0);
        for id in loops.iter() {
            ends[id.index()] += loops.own_blocks(id).len();
            ends[region_key(loops.parent(id))] += 1;
        }
        // Each count becomes its region's start, and then, as the region fills, its end.
        let mut total = 0;
        for end in &mut ends {
            let count = *end;
            *end = total;
            total += count;
        }
        refill(&mut steps, order.blocks().len() + loops.iter().len(), Function::ENTRY);
        for &block in order.blocks() {
            for region in regions_of(block) {
                steps[ends[region]] = block;
                ends[region] += 1;
            }
        }

        // Until the last step, `blocks` holds flow relative to the region's header; a header's, in the outer region.
        refill(&mut self.blocks, f.block_count(), 0.0);
        self.blocks[Function::ENTRY.index()] = 1.0;
        self.summaries.clear();
        self.exits.clear();
        let mut start = 0;
        for &end in &ends {
            self.spread_in_region(f, loops, &steps[start..end]);
            start = end;
        }
        self.steps = steps;
        self.region_ends = ends;

        for &block in order.blocks() {
            let (region, trips) = match loops.headed_by(block) {
                Some(id) => (loops.parent(id), self.summaries[id.index()].trips),
                None => (loops.innermost(block), 1.0),
            };
            let base = region.map_or(1.0, |id| self.of(loops.header(id)));
            self.blocks[block.index()] = (self.of(block) * trips * base).clamp(MIN_FREQUENCY, MAX_FREQUENCY);
        }
    }

    fn spread_in_region(&mut self, f: &Function, loops: &Loops, steps: &[Block]) {
        let start = steps[0];
        let region = loops.headed_by(start);
        let first_exit = self.exits.len();
        for &block in steps {
            let flow = if block == start { 1.0 } else { self.of(block) };
            if block != start
                && let Some(inner) = loops.headed_by(block)
            {
                for index in self.summaries[inner.index()].exits.clone() {
                    let LoopExit { target, share } = self.exits[index];
                    if loops.depth(start) <= MAX_CARRIED_DEPTH || loops.innermost(target) == region {
                        self.send(loops, region, target, flow * share);
                    }
                }
            } else {
                for (index, succ) in f.succs(block).iter().enumerate() {
                    self.send(loops, region, succ.block, flow * self.probability(Edge::new(block, index)));
                }
            }
        }
        if region.is_some() {
            let leaving = self.exits[first_exit..].iter().map(|exit| exit.share).sum::<f32>().max(f32::MIN_POSITIVE);
            for exit in &mut self.exits[first_exit..] {
                exit.share /= leaving;
            }
            let most_trips = if f.entry_count.is_some() { MAX_MEASURED_TRIPS } else { MAX_TRIPS };
            let trips = leaving.recip().clamp(1.0, most_trips);
            self.summaries.push(LoopSummary { trips, exits: first_exit..self.exits.len() });
        }
    }

    #[inline]
    fn send(&mut self, loops: &Loops, region: Option<Loop>, target: Block, flow: f32) {
        match region {
            Some(id) if loops.header(id) == target => {}
            Some(id) if !loops.contains(id, target) => self.exits.push(LoopExit { target, share: flow }),
            _ => self.blocks[target.index()] += flow,
        }
    }
}

#[inline]
fn is_cold_node(f: &Function, node: Value) -> bool {
    match f.op(node) {
        Op::Unreachable | Op::Resume => true,
        Op::Call | Op::Invoke => f.call_site(node).attrs.intersects(FnAttrs::COLD | FnAttrs::NO_RETURN),
        _ => false,
    }
}

/// Pointers are seldom equal, and numbers seldom zero, negative or NaN.
fn unlikely_successor(f: &Function, terminator: Value) -> Option<usize> {
    let condition = (f.op(terminator) == Op::Branch).then(|| f.operand(terminator, 0))?;
    let is_likely = match f.op(condition) {
        Op::ICmp => {
            let [left, right] = f.args(condition);
            let is_bit_test =
                f.op(left) == Op::And && f.const_bits(f.operand(left, 1)).is_some_and(u64::is_power_of_two);
            let is_special = f.ty(left).is_ptr() || matches!(f.const_signed(right), Some(0 | -1)) && !is_bit_test;
            match f.int_pred(condition) {
                IntPred::Eq | IntPred::Slt | IntPred::Sle if is_special => false,
                IntPred::Ne | IntPred::Sgt | IntPred::Sge if is_special => true,
                _ => return None,
            }
        }
        Op::FCmp => match f.float_pred(condition) {
            FloatPred::Oeq | FloatPred::Uno => false,
            FloatPred::Une | FloatPred::Ord => true,
            _ => return None,
        },
        _ => return None,
    };
    Some(usize::from(is_likely))
}
