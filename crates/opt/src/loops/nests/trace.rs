//! The one path that some loops take if each of them is entered and none is left early, as a flat list of steps.
//!
//! A branch that guards a loop or leaves one is not on the path: its outcome is an *assumption*. A simple `if` is.

use std::ops::Range;

use graver_ir::analysis::{BlockOrder, Loop, LoopShape, Loops};
use graver_ir::{Block, Edge, Function, Op, Value};
use smallvec::{SmallVec, smallvec};

use super::obstacle::Obstacle;
use crate::analysis::dependence::MAX_LOOPS;
use crate::edit::has_many_phis;

const MAX_STEPS: usize = 300;
const MAX_BLOCKS: usize = 48;
/// How many blocks may lie between a guard and its loop.
const MAX_GUARD_DISTANCE: u32 = 4;

#[derive(Clone, Copy)]
pub(super) enum Step {
    Node(Value),
    /// A phi, and its operand on this path.
    Copy {
        phi: Value,
        source: Value,
    },
    /// The start and the end of the loop with this level.
    Enter(usize),
    Leave(usize),
    /// The steps up to `Else` run if this branch's condition holds, and those from there to `Join` if it doesn't.
    Fork(Value),
    Else,
    /// Where the two arms meet, and the place of each among the predecessors.
    Join(Block, [usize; 2]),
}

/// A loop's start or end, or a *run*: the steps between two of those.
pub(super) enum Piece {
    Enter(usize),
    Run(Range<usize>),
    Leave(usize),
}

#[derive(Clone)]
pub(super) struct TracedLoop<'a> {
    pub shape: LoopShape<'a>,
    /// The level of the loop around it. A loop without one is a *root*.
    pub parent: Option<usize>,
    /// From its `Enter` to just before its `Leave`.
    pub steps: Range<usize>,
    pub exit: Edge,
}

#[derive(Clone, Default)]
pub(super) struct Trace<'a> {
    pub steps: Vec<Step>,
    /// By level, which is the order in which they start.
    pub loops: Vec<TracedLoop<'a>>,
    /// Conditions of branches, each with its outcome.
    pub assumptions: Vec<(Value, bool)>,
    /// The `ScopeStart`s, which are not among the steps.
    pub markers: Vec<Value>,
    blocks: usize,
}

impl<'a> Trace<'a> {
    pub fn of_loop(f: &Function, loops: &'a Loops, id: Loop) -> Result<Trace<'a>, Obstacle> {
        let mut trace = Trace::default();
        trace.add_loop(f, loops, id, None)?;
        Ok(trace)
    }

    /// Goes on to the end of the next loop, which must be a sibling of the last.
    pub fn add_neighbour(&mut self, f: &Function, order: &BlockOrder) -> Result<(), Obstacle> {
        let &TracedLoop { shape, exit: mut edge, .. } = self.last_root();
        let loops = shape.loops;
        let around = loops.parent(shape.id);
        loop {
            let block = f.succ(edge).block;
            // A cycle with several entries is no loop, but would define values of the trace a second time.
            if order.position(block) <= order.position(edge.block) {
                return Err(Obstacle::Branches);
            }
            if let Some(id) = loops.headed_by(block).filter(|&id| loops.parent(id) == around) {
                return self.add_loop(f, loops, id, None).map(drop);
            }
            if loops.innermost(block) != around || loops.headed_by(block).is_some() {
                return Err(Obstacle::Branches);
            }
            self.add_copies(f, edge);
            self.add_nodes(f, block)?;
            edge = self.only_way_on(f, loops, block).ok_or(Obstacle::Branches)?;
        }
    }

    pub fn last_root(&self) -> &TracedLoop<'a> {
        self.loops.iter().rfind(|traced| traced.parent.is_none()).expect("a trace has a loop")
    }

    /// Runs, which may be empty, take turns with the other pieces.
    pub fn pieces(&self) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut run_start = None;
        for (position, step) in self.steps.iter().enumerate() {
            let piece = match *step {
                Step::Enter(level) => Piece::Enter(level),
                Step::Leave(level) => Piece::Leave(level),
                _ => continue,
            };
            pieces.extend(run_start.map(|start| Piece::Run(start..position)));
            pieces.push(piece);
            run_start = Some(position + 1);
        }
        pieces
    }

    /// The level of the innermost loop that holds a step.
    pub fn level_at(&self, position: usize) -> Option<usize> {
        self.loops.iter().rposition(|traced| traced.steps.contains(&position))
    }

    /// The level whose iteration number a loop has. Neighbouring roots only ever run side by side, and share one.
    pub fn iteration_level(&self, level: usize) -> usize {
        if self.loops[level].parent.is_some() { level } else { 0 }
    }

    pub fn is_innermost(&self, level: usize) -> bool {
        self.loops.iter().all(|traced| traced.parent != Some(level))
    }

    /// The instructions among some steps.
    pub fn nodes(&self, range: Range<usize>) -> impl Iterator<Item = Value> {
        self.steps[range].iter().filter_map(|step| if let Step::Node(node) = *step { Some(node) } else { None })
    }

    pub fn has_branches(&self, range: Range<usize>) -> bool {
        self.steps[range].iter().any(|step| matches!(step, Step::Fork(_)))
    }

    /// The values that a step defines.
    pub fn results(&self, f: &Function, step: Step) -> SmallVec<[Value; 4]> {
        match step {
            Step::Node(node) | Step::Copy { phi: node, .. } => f.results(node).collect(),
            Step::Enter(level) => f.phis(self.loops[level].shape.header).collect(),
            Step::Join(block, _) => f.phis(block).collect(),
            Step::Leave(_) | Step::Fork(_) | Step::Else => SmallVec::new(),
        }
    }

    /// The values that a step reads. A loop's phis read their first values at its start, and their next at its end.
    /// The end also reads the condition of the latch.
    pub fn operands(&self, f: &Function, step: Step) -> SmallVec<[Value; 4]> {
        let of_phis = |level: usize, operand: fn(&LoopShape<'a>, &Function, Value) -> Value| {
            let shape = &self.loops[level].shape;
            f.phis(shape.header).map(|phi| operand(shape, f, phi)).collect()
        };
        match step {
            Step::Node(node) | Step::Fork(node) => f.operands(node).into(),
            Step::Copy { source, .. } => smallvec![source],
            Step::Enter(level) => of_phis(level, LoopShape::start_of),
            Step::Leave(level) => {
                let mut operands: SmallVec<[Value; 4]> = of_phis(level, LoopShape::next_of);
                operands.push(f.operand(f.terminator(self.loops[level].shape.latch), 0));
                operands
            }
            Step::Join(block, _) => f.phis(block).flat_map(|phi| f.operands(phi)).copied().collect(),
            Step::Else => SmallVec::new(),
        }
    }

    /// Gives the loop's exit. Recurses at most [`MAX_LOOPS`] deep.
    fn add_loop(&mut self, f: &Function, loops: &'a Loops, id: Loop, parent: Option<usize>) -> Result<Edge, Obstacle> {
        let level = self.loops.len();
        let shape = LoopShape::of(f, loops, id).ok_or(Obstacle::Branches)?;
        let exit = shape.latch_exit(f).ok_or(Obstacle::Uncounted)?;
        if level == MAX_LOOPS || has_many_phis(f, shape.header) {
            return Err(Obstacle::TooLarge);
        }
        self.loops.push(TracedLoop { shape, parent, steps: self.steps.len()..self.steps.len(), exit });
        self.steps.push(Step::Enter(level));
        let mut block = shape.header;
        loop {
            self.add_nodes(f, block)?;
            if block == shape.latch {
                break;
            }
            let Some(mut edge) = self.only_way_on(f, loops, block) else {
                block = self.add_choice(f, block)?;
                continue;
            };
            block = f.succ(edge).block;
            if let Some(inner) = loops.headed_by(block).filter(|&inner| loops.parent(inner) == Some(id)) {
                edge = self.add_loop(f, loops, inner, Some(level))?;
                block = f.succ(edge).block;
            }
            if loops.innermost(block) != Some(id) || block == shape.header {
                return Err(Obstacle::Branches);
            }
            self.add_copies(f, edge);
        }
        self.loops[level].steps.end = self.steps.len();
        self.steps.push(Step::Leave(level));
        Ok(exit)
    }

    fn add_copies(&mut self, f: &Function, edge: Edge) {
        let succ = f.succ(edge);
        let copy = |phi| Step::Copy { phi, source: f.operand(phi, succ.pred_index as usize) };
        self.steps.extend(f.phis(succ.block).map(copy));
    }

    fn add_nodes(&mut self, f: &Function, block: Block) -> Result<(), Obstacle> {
        self.blocks += 1;
        for node in f.nodes(block) {
            match f.op(node) {
                _ if self.steps.len() > MAX_STEPS || self.blocks > MAX_BLOCKS => return Err(Obstacle::TooLarge),
                Op::Phi | Op::Jump | Op::Branch | Op::Assume => {}
                Op::ScopeStart => self.markers.push(node),
                Op::Load | Op::Store if f.mem(node).is_simple() => self.steps.push(Step::Node(node)),
                op if op.is_call() => return Err(Obstacle::Call),
                op if op.is_pure() => self.steps.push(Step::Node(node)),
                _ if node == f.terminator(block) => return Err(Obstacle::Branches),
                _ => return Err(Obstacle::Effect),
            }
        }
        Ok(())
    }

    /// The edge that stays in the block's loop, or else the one that leads into another loop.
    fn only_way_on(&mut self, f: &Function, loops: &Loops, block: Block) -> Option<Edge> {
        let &[first, second] = f.succs(block) else { return Some(Edge::new(block, 0)) };
        let stays = |succ| loops.innermost(block).is_none_or(|id| loops.contains(id, succ));
        let mut is_wanted = [stays(first.block), stays(second.block)];
        if is_wanted == [true, true] {
            is_wanted = [first, second].map(|succ| leads_into_loop(f, loops, succ.block, MAX_GUARD_DISTANCE));
        }
        if is_wanted[0] == is_wanted[1] {
            return None;
        }
        self.assumptions.push((f.operand(f.terminator(block), 0), is_wanted[0]));
        Some(Edge::new(block, usize::from(is_wanted[1])))
    }

    /// Adds a branch whose arms have at most one block each, and gives the block where they meet.
    fn add_choice(&mut self, f: &Function, block: Block) -> Result<Block, Obstacle> {
        let mut arrivals = [Edge::new(block, 0), Edge::new(block, 1)];
        for (arrival, start) in arrivals.iter_mut().zip([Step::Fork(f.terminator(block)), Step::Else]) {
            self.steps.push(start);
            let arm = f.succ(*arrival).block;
            if f.single_pred(arm).is_some() && f.op(f.terminator(arm)) == Op::Jump {
                self.add_copies(f, *arrival);
                self.add_nodes(f, arm)?;
                *arrival = Edge::new(arm, 0);
            }
        }
        let arrivals = arrivals.map(|edge| f.succ(edge));
        let join = arrivals[0].block;
        if arrivals[1].block != join || f.preds(join).len() != 2 {
            return Err(Obstacle::Branches);
        }
        self.steps.push(Step::Join(join, arrivals.map(|succ| succ.pred_index as usize)));
        Ok(join)
    }
}

/// Whether a preheader is at most `distance` blocks on, with no join on the way.
fn leads_into_loop(f: &Function, loops: &Loops, block: Block, distance: u32) -> bool {
    let leads_on = |succ: Block| match loops.headed_by(succ) {
        Some(id) => !loops.contains(id, block),
        None => distance > 0 && leads_into_loop(f, loops, succ, distance - 1),
    };
    f.single_pred(block).is_some() && f.succs(block).iter().take(2).any(|succ| leads_on(succ.block))
}
