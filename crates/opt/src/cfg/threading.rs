//! Jump threading: when an edge into a short block decides the branch that ends it, the edge gets a copy of the block
//! that jumps straight on.
//!
//! An edge decides a branch through the values that it gives the block's phis, and through the branches that lead up
//! to it. The head of a cycle is never copied, so loops keep their one entry.

use graver_ir::analysis::budget;
use graver_ir::{Block, Edge, Function, Module, Op, SecondaryMap, Value};

use super::CycleHeads;
use crate::duplicate::{Duplicator, can_duplicate};
use crate::ranges::{RangeFacts, is_tracked};
use crate::{Context, Pass};

/// How many instructions are copied, besides those that only the branch needs.
const MAX_COPIED: usize = 5;
const MAX_LENGTH: usize = 16;
/// How far the condition's operands are followed.
const MAX_DEPTH: u32 = 4;
/// How many branches before an edge are consulted.
const MAX_BRANCHES: usize = 4;
/// The work allowed for each value of the function.
const WORK_PER_VALUE: usize = 40;

#[derive(Default)]
pub(super) struct ThreadJumps {
    heads: CycleHeads,
    facts: RangeFacts,
    duplicator: Duplicator,
    /// What the condition is computed from, operands first.
    inputs: Vec<Value>,
    /// The successor that each deciding edge leads to.
    decided: Vec<(usize, Edge)>,
    edges: Vec<Edge>,
    work: usize,
    /// With a profile, each block's frequency from before any edge was threaded, less what has gone round it since.
    flows: SecondaryMap<Block, f32>,
}

impl Pass for ThreadJumps {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        cx.analyses.need_order(f);
        self.heads.compute(f, cx.analyses.order(f));
        self.facts.reset();
        self.work = 0;
        self.measure_flows(f, cx);
        let limit = self.duplicator.ssa.work() + budget(WORK_PER_VALUE, f.value_count() + 100);
        for index in 1..cx.analyses.order(f).blocks().len() {
            // The order from before any edge was threaded.
            let block = cx.analyses.snapshot().order().blocks()[index];
            if f.preds(block).is_empty() {
                f.remove_block(block);
            } else if self.is_candidate(f, block) {
                self.decide_edges(f, cx.module, block);
                self.thread(f, cx, block, limit);
            }
            if self.work + self.duplicator.ssa.work() > limit {
                break;
            }
        }
    }
}

impl ThreadJumps {
    fn measure_flows(&mut self, f: &Function, cx: &mut Context) {
        self.flows.clear();
        if f.entry_count.is_some() {
            cx.analyses.need_frequencies(f);
            for &block in cx.analyses.order(f).blocks() {
                self.flows[block] = cx.analyses.frequencies(f).of(block);
            }
        }
    }

    fn is_candidate(&mut self, f: &Function, block: Block) -> bool {
        let terminator = f.terminator(block);
        if f.preds(block).len() < 2
            || !matches!(f.op(terminator), Op::Branch | Op::Switch)
            || self.heads.contains(block)
        {
            return false;
        }
        self.inputs.clear();
        if !self.list_inputs(f, block, f.operand(terminator, 0), 0) {
            return false;
        }
        let most = if f.optimizes_for_size() { 1 } else { MAX_COPIED };
        let mut copied = 0;
        for (length, node) in f.nodes_reversed(block).skip(1).take_while(|&node| f.op(node) != Op::Phi).enumerate() {
            let is_free = matches!(f.op(node), Op::LifetimeStart | Op::LifetimeEnd | Op::Trunc)
                || f.has_one_use(node) && self.inputs.contains(&node);
            copied += if f.op(node).is_call() { 3 } else { usize::from(!is_free) };
            if copied > most || length == MAX_LENGTH || !can_duplicate(f, node) {
                return false;
            }
        }
        true
    }

    /// Returns whether an edge could say anything about `value`.
    fn list_inputs(&mut self, f: &Function, block: Block, value: Value, depth: u32) -> bool {
        if f.is_constant(value) || !is_tracked(f.ty(value)) {
            return false;
        }
        let is_inside = f.defining_block(value) == Some(block);
        // What only this condition uses was not tested before.
        let mut is_open = if is_inside { f.op(value) == Op::Phi } else { !f.has_one_use(value) };
        if f.op(value).is_pure() && depth < MAX_DEPTH {
            for &operand in f.operands(value) {
                is_open |= self.list_inputs(f, block, operand, depth + 1);
            }
        }
        self.inputs.push(value);
        is_open
    }

    fn decide_edges(&mut self, f: &Function, module: &Module, block: Block) {
        self.decided.clear();
        for (index, &edge) in f.preds(block).iter().enumerate().filter(|&(_, &edge)| f.can_redirect(edge)) {
            let mark = self.facts.mark();
            // A head may have lost its other entries. What lies behind it speaks of the previous iteration.
            let earlier = |edge: &Edge| match *f.preds(edge.block) {
                [only] if !self.heads.contains(edge.block) => Some(only),
                _ => None,
            };
            for edge in std::iter::successors(Some(edge), earlier).take(MAX_BRANCHES) {
                self.facts.assume_edge(f, module, edge);
            }
            for &value in &self.inputs {
                let is_own_phi = f.op(value) == Op::Phi && f.block(value) == block;
                let source = if is_own_phi { f.operand(value, index) } else { value };
                if f.op(source).is_pure() {
                    self.facts.narrow(f, module, source, self.facts.compute(f, module, source));
                }
                if is_own_phi {
                    self.facts.narrow(f, module, value, self.facts.interval(f, module, source));
                }
            }
            self.decided.extend(self.facts.known_exit(f, module, block).map(|exit| (exit, edge)));
            self.facts.roll_back(mark);
            self.work += 1 + f.succs(block).len() / 8;
        }
    }

    fn thread(&mut self, f: &mut Function, cx: &mut Context, block: Block, limit: usize) {
        self.decided.sort_unstable_by_key(|&(exit, edge)| (exit, edge.block, edge.succ_index));
        for group in self.decided.chunk_by(|(first, _), (second, _)| first == second) {
            if self.work + self.duplicator.ssa.work() > limit || !cx.rewrites.allow() {
                return;
            }
            let (exit, _) = group[0];
            let condition = f.operand(f.terminator(block), 0);
            if group.len() == f.preds(block).len() {
                f.keep_only_edge(Edge::new(block, exit));
                return f.remove_if_dead(condition);
            }
            self.edges.clear();
            self.edges.extend(group.iter().map(|&(_, edge)| edge));
            let diverted = divert_flow(f, &mut self.flows, &self.edges, Edge::new(block, exit));
            let copy = self.duplicator.duplicate(f, block, &self.edges, Some(exit));
            if let Some(flow) = diverted {
                self.flows[copy] = flow;
            }
            let mut cursor = f.last_node(copy);
            while let Some(node) = cursor {
                cursor = f.prev(node);
                self.work += 1;
                if f.is_dead(node) {
                    f.remove(node);
                }
            }
        }
    }
}

/// Takes what comes over `edges` out of the measured weight of `exit`, and returns it.
fn divert_flow(f: &mut Function, flows: &mut SecondaryMap<Block, f32>, edges: &[Edge], exit: Edge) -> Option<f32> {
    /// Rounding must not make a path look unused.
    const LEAST_REMAINDER: f32 = 1.0 / 256.0;
    let block = exit.block;
    f.weighted_share(exit).filter(|_| flows[block] > 0.0)?;
    let flow_of =
        |edge: Edge| flows[edge.block] * f.weighted_share(edge).unwrap_or(1.0 / f.succs(edge.block).len() as f32);
    let diverted: f32 = edges.iter().map(|&edge| flow_of(edge)).sum();
    let mut remaining: Vec<f32> = (0..f.succs(block).len()).map(|index| flow_of(Edge::new(block, index))).collect();
    let own = &mut remaining[exit.succ_index as usize];
    *own = (*own - diverted).max(*own * LEAST_REMAINDER);
    flows[block] = remaining.iter().sum();
    f.set_flows(block, &remaining);
    Some(diverted)
}
