//! The body of a loop as a graph without cycles: which blocks run when, and the order of its nodes.

use graver_ir::analysis::LoopShape;
use graver_ir::{Block, Edge, Function, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::obstacle::Obstacle;

/// This also bounds the depth of every recursion over the body.
const MAX_NODES: usize = 256;
const MAX_BLOCKS: usize = BlockSet::BITS as usize;
const MAX_SUCCESSORS: usize = 9;

/// A bit for each block, by its number: its place in reverse postorder. The header is first and the latch last.
pub(super) type BlockSet = u32;

#[derive(Clone, Copy)]
struct BlockFacts {
    /// Each of these sets leaves out the back edge and the exits. All but the first hold the block itself.
    successors: BlockSet,
    reaches: BlockSet,
    dominators: BlockSet,
    post_dominators: BlockSet,
}

pub(super) struct LoopBody<'a> {
    pub shape: LoopShape<'a>,
    /// Each after its operands, but for the header's phis.
    pub nodes: Vec<Value>,
    /// Some alias scopes hold only within an iteration.
    pub restarts_scopes: bool,
    positions: FxHashMap<Value, usize>,
    facts: SmallVec<[BlockFacts; 4]>,
}

/// A quick test that most loops fail.
pub(super) fn check_nodes(f: &Function, shape: &LoopShape) -> Result<(), Obstacle> {
    if shape.own_blocks().len() > MAX_BLOCKS {
        return Err(Obstacle::TooLarge);
    }
    for (count, node) in shape.own_nodes(f).enumerate() {
        match f.op(node) {
            _ if count == MAX_NODES => return Err(Obstacle::TooLarge),
            Op::Load | Op::Store if !f.mem(node).is_simple() => return Err(Obstacle::OrderedAccess),
            Op::Switch if f.operands(node).len() > MAX_SUCCESSORS => return Err(Obstacle::TooLarge),
            Op::Phi | Op::Load | Op::Store | Op::Jump | Op::Branch | Op::Switch => {}
            Op::Assume | Op::LoopHints | Op::ScopeStart => {}
            op if op.is_pure() && f.result_count(node) == 1 => {}
            op if op.is_call() => return Err(Obstacle::Call),
            op => return Err(Obstacle::Operation(op)),
        }
    }
    Ok(())
}

fn members(set: BlockSet) -> impl Iterator<Item = usize> {
    (0..(BlockSet::BITS - set.leading_zeros()) as usize).filter(move |number| set >> number & 1 != 0)
}

impl<'a> LoopBody<'a> {
    pub fn of(f: &Function, shape: LoopShape<'a>) -> Result<LoopBody<'a>, Obstacle> {
        let blocks = shape.own_blocks();
        let mut facts: SmallVec<[BlockFacts; 4]> = SmallVec::new();
        for (number, &block) in blocks.iter().enumerate() {
            let mut successors = 0;
            for succ in f.succs(block).iter().filter(|succ| succ.block != shape.header) {
                match blocks.iter().position(|&other| other == succ.block) {
                    Some(later) if later > number => successors |= 1 << later,
                    Some(_) => return Err(Obstacle::ControlFlow),
                    None => {}
                }
            }
            let own = 1 << number;
            let preds = facts.iter().filter(|pred| pred.successors & own != 0);
            let dominators = own | preds.map(|pred| pred.dominators).reduce(|a, b| a & b).unwrap_or(0);
            facts.push(BlockFacts { successors, reaches: own, dominators, post_dominators: own });
        }
        for number in (0..facts.len()).rev() {
            let succs = || members(facts[number].successors).map(|succ| facts[succ]);
            let reaches = succs().fold(0, |set, succ| set | succ.reaches);
            let post_dominators = succs().map(|succ| succ.post_dominators).reduce(|a, b| a & b).unwrap_or(0);
            facts[number].reaches |= reaches;
            facts[number].post_dominators |= post_dominators;
        }
        let nodes: Vec<Value> = shape.own_nodes(f).collect();
        let positions = nodes.iter().copied().zip(0..).collect();
        let restarts_scopes = nodes.iter().any(|&node| f.op(node) == Op::ScopeStart);
        Ok(LoopBody { shape, nodes, restarts_scopes, positions, facts })
    }

    /// A value's place in [`LoopBody::nodes`]; `None` for an invariant.
    pub fn position(&self, value: Value) -> Option<usize> {
        self.positions.get(&value).copied()
    }

    pub fn number(&self, block: Block) -> usize {
        self.shape.own_blocks().iter().position(|&other| other == block).expect("a block of the loop")
    }

    /// Whether an iteration that runs block `from` may go on to run `to`.
    pub fn reaches(&self, from: usize, to: usize) -> bool {
        self.facts[from].reaches >> to & 1 != 0
    }

    /// Whether an iteration that runs block `from` must go on to run `to`, unless it leaves the loop.
    pub fn leads_to(&self, from: usize, to: usize) -> bool {
        self.facts[from].post_dominators >> to & 1 != 0
    }

    /// Of any block but the header.
    pub fn immediate_dominator(&self, number: usize) -> usize {
        (self.facts[number].dominators & !(1 << number)).ilog2() as usize
    }

    /// Whether an iteration that runs the block may go on in more than one way without leaving the loop.
    pub fn forks(&self, number: usize) -> bool {
        self.facts[number].successors.count_ones() > 1
    }

    /// Whether every whole iteration runs one of these blocks.
    pub fn is_covered_by(&self, blocks: BlockSet) -> bool {
        let mut avoiding: BlockSet = 1 & !blocks;
        for (number, facts) in self.facts.iter().enumerate() {
            if avoiding >> number & 1 != 0 {
                avoiding |= facts.successors & !blocks;
            }
        }
        avoiding >> (self.facts.len() - 1) == 0
    }

    /// Whether the node is a phi that merges the paths of one iteration.
    pub fn is_join(&self, f: &Function, node: Value) -> bool {
        f.op(node) == Op::Phi && f.block(node) != self.shape.header
    }

    /// The values that a select or a join chooses among.
    pub fn choices<'f>(&self, f: &'f Function, node: Value) -> Option<&'f [Value]> {
        match f.op(node) {
            Op::Select => Some(&f.operands(node)[1..]),
            _ => self.is_join(f, node).then(|| f.operands(node)),
        }
    }

    /// The condition of a select, or of a join of the two ways from one branch, and the values if it holds and if not.
    pub fn as_select(&self, f: &Function, node: Value) -> Option<[Value; 3]> {
        if f.op(node) == Op::Select {
            return Some(f.args(node));
        }
        let (true, &[first, second]) = (self.is_join(f, node), f.operands(node)) else { return None };
        let join = f.block(node);
        let fork = self.shape.own_blocks()[self.immediate_dominator(self.number(join))];
        let side = |edge: Edge| match *f.preds(edge.block) {
            _ if edge.block == fork => Some(edge),
            [entry] if entry.block == fork && f.succs(edge.block).len() == 1 => Some(entry),
            _ => None,
        };
        let sides = [side(f.preds(join)[0])?, side(f.preds(join)[1])?];
        let branch = Some(f.terminator(fork)).filter(|&branch| f.op(branch) == Op::Branch)?;
        let condition = f.operand(branch, 0);
        Some(if sides[0].succ_index == 0 { [condition, first, second] } else { [condition, second, first] })
    }
}
