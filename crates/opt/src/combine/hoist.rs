//! Constant hoisting: shares the integer constants that take a target more than one cheap instruction, and moves them
//! out of loops.
//!
//! Constants that are near each other form a group. Its costliest member, the base, becomes an opaque constant, and the
//! others are that plus a small offset. The base is made in the set of blocks that dominates every use and runs least
//! often, found bottom-up on the dominator tree.
//!
//! Keeps the CFG.

use graver_ir::analysis::{Dominators, Frequencies, refill};
use graver_ir::{Block, EntityRef, Function, Op, Props, Type, Value};

use crate::{Context, Pass};

/// How many steps up the dominator tree all groups together may take, for each value of the function.
const STEPS_PER_VALUE: usize = 8;
/// Frequencies that differ by less than this factor count as equal.
const TOLERANCE: f32 = 1.01;

#[derive(Clone, Copy)]
struct CostlyUse {
    ty: Type,
    number: i64,
    cost: u32,
    user: Value,
    index: usize,
    /// Where the constant is needed: the user or, for a phi, the end of the predecessor.
    point: Value,
}

/// A set of copies of one constant.
#[derive(Clone, Copy, Default)]
struct Copies {
    /// How often they run, in all.
    frequency: f32,
    count: u32,
}

/// What is known of a block that dominates a use of the current group.
#[derive(Clone, Copy, Default)]
struct CandidateBlock {
    is_listed: bool,
    /// The first point in the block itself that needs the constant.
    first_use: Option<Value>,
    /// The best copies in the blocks that it dominates.
    below: Copies,
    is_chosen: bool,
    base: Option<Value>,
}

#[derive(Default)]
pub(super) struct HoistConstants {
    uses: Vec<CostlyUse>,
    /// Indexed by value; the position of each node that a use is needed at.
    positions: Vec<u32>,
    candidates: Vec<CandidateBlock>,
    listed: Vec<Block>,
    steps_left: usize,
}

impl Pass for HoistConstants {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        // Most functions have no such constant, and the table of constants shows that sooner than their instructions.
        let is_costly = |value: Value| costly_number(f, value, cx, Op::Store, 1).is_some();
        if !f.has_number(is_costly) {
            return;
        }
        self.collect(f, cx);
        if self.uses.is_empty() {
            return;
        }
        cx.analyses.need_frequencies(f);
        refill(&mut self.candidates, f.block_count(), CandidateBlock::default());
        self.steps_left = STEPS_PER_VALUE * f.value_count();
        let mut uses = std::mem::take(&mut self.uses);
        uses.sort_by_key(|costly| (costly.ty.bits(), costly.number));
        let mut rest = &uses[..];
        while let Some(least) = rest.first() {
            let is_near = |other: &&CostlyUse| {
                let Some(offset) = other.number.checked_sub(least.number) else { return false };
                other.ty == least.ty && cx.target.is_cheap_offset(offset) && cx.target.is_cheap_offset(-offset)
            };
            let (group, others) = rest.split_at(rest.iter().take_while(is_near).count().max(1));
            self.hoist(f, cx, group);
            for block in self.listed.drain(..) {
                self.candidates[block.index()] = CandidateBlock::default();
            }
            rest = others;
        }
        self.uses = uses;
    }
}

/// A scalar integer constant and its cost as that operand, if that makes it worth sharing.
fn costly_number(f: &Function, value: Value, cx: &Context, op: Op, index: usize) -> Option<(i64, u32)> {
    // Every target has byte-sized immediates, and most constants are such.
    let number =
        f.const_signed(value).filter(|&number| !(0..=0xff).contains(&number) && f.ty(value).is_scalar_int())?;
    Some((number, cx.target.immediate_cost(op, index, f.ty(value), number))).filter(|&(_, cost)| cost > 1)
}

/// Whether the operand is as good in a register.
fn may_be_variable(op: Op, index: usize) -> bool {
    match op {
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => index == 0,
        Op::Select | Op::Phi | Op::PtrAdd | Op::Store | Op::AtomicRmw | Op::CmpXchg | Op::Call | Op::Return => true,
        _ => op.has(Props::INTEGER),
    }
}

impl HoistConstants {
    fn collect(&mut self, f: &Function, cx: &Context) {
        self.uses.clear();
        refill(&mut self.positions, f.value_count(), 0);
        for block in f.blocks() {
            for (position, user) in (0..).zip(f.nodes(block)) {
                self.positions[user.index()] = position;
                let op = f.op(user);
                // A constant in a state costs nothing: it goes in the stack map.
                let count = f.operands(user).len() - if f.has_state(user) { f.state_values(user).len() } else { 0 };
                for (index, &operand) in f.operands(user)[..count].iter().enumerate() {
                    let Some((number, cost)) = costly_number(f, operand, cx, op, index) else { continue };
                    let point =
                        if op == Op::Phi { f.terminator(f.preds(block)[index].block) } else { ahead_of(f, user) };
                    // Parallel edges must bring a phi one value, and only a jump's edge is surely not one of them.
                    if may_be_variable(op, index) && (op != Op::Phi || f.op(point) == Op::Jump) {
                        self.uses.push(CostlyUse { ty: f.ty(operand), number, cost, user, index, point });
                    }
                }
            }
        }
    }

    fn hoist(&mut self, f: &mut Function, cx: &mut Context, group: &[CostlyUse]) {
        if self.list_dominators(f, cx, group).is_none() {
            return;
        }
        let frequencies = cx.analyses.frequencies(f);
        let dominators = cx.analyses.dominators(f);
        let unshared: f32 = group.iter().map(|costly| frequencies.of(f.block(costly.point))).sum();
        let shared = self.choose_blocks(dominators, frequencies);
        let pays = shared.frequency * TOLERANCE < unshared || (shared.count as usize) < group.len();
        if !pays || !cx.rewrites.allow() {
            return;
        }
        let total_cost = |same: &&[CostlyUse]| same.iter().map(|costly| costly.cost).sum::<u32>();
        let CostlyUse { ty, number, .. } =
            group.chunk_by(|a, b| a.number == b.number).max_by_key(total_cost).map_or(group[0], |same| same[0]);
        let constant = f.signed_constant(ty, number);
        for &block in self.listed.iter().rev() {
            let inherited = dominators.idom(block).and_then(|above| self.candidates[above.index()].base);
            let candidate = &mut self.candidates[block.index()];
            let point = candidate.first_use.unwrap_or(f.terminator(block));
            candidate.base = inherited;
            if inherited.is_none() && candidate.is_chosen {
                candidate.base = Some(f.before(point).op(Op::Opaque, &[constant]));
            }
        }
        for costly in group {
            let base = self.candidates[f.block(costly.point).index()].base.expect("a block with a use has a base");
            let value = match costly.number - number {
                0 => base,
                offset => f.before(costly.point).binary_imm(Op::Add, base, offset),
            };
            f.set_operand(costly.user, costly.index, value);
        }
    }

    /// Lists the blocks that dominate a use, deepest first. Gives up if that takes too long.
    fn list_dominators(&mut self, f: &Function, cx: &Context, group: &[CostlyUse]) -> Option<()> {
        let dominators = cx.analyses.dominators(f);
        for costly in group {
            let home = f.block(costly.point);
            for block in std::iter::successors(Some(home), |&block| dominators.idom(block)) {
                self.steps_left = self.steps_left.checked_sub(1)?;
                if std::mem::replace(&mut self.candidates[block.index()].is_listed, true) {
                    break;
                }
                self.listed.push(block);
            }
            let first_use = &mut self.candidates[home.index()].first_use;
            if first_use.is_none_or(|first| self.positions[costly.point.index()] < self.positions[first.index()]) {
                *first_use = Some(costly.point);
            }
        }
        self.listed.sort_unstable_by_key(|&block| std::cmp::Reverse(dominators.place(block)));
        Some(())
    }

    /// Marks where copies would best go. Returns what they add up to.
    fn choose_blocks(&mut self, dominators: &Dominators, frequencies: &Frequencies) -> Copies {
        let mut best = Copies::default();
        for &block in &self.listed {
            let candidate = &mut self.candidates[block.index()];
            let own = frequencies.of(block);
            // On a tie, one copy is better than several, but a single copy is best near its use.
            let is_better = if candidate.below.count > 1 {
                own <= candidate.below.frequency * TOLERANCE
            } else {
                own * TOLERANCE < candidate.below.frequency
            };
            candidate.is_chosen = candidate.first_use.is_some() || is_better;
            best = if candidate.is_chosen { Copies { frequency: own, count: 1 } } else { candidate.below };
            if let Some(above) = dominators.idom(block) {
                let below = &mut self.candidates[above.index()].below;
                below.frequency += best.frequency;
                below.count += best.count;
            }
        }
        best
    }
}

/// Where code for `point` goes, so as not to part it from a node that must stand right before it.
fn ahead_of(f: &Function, point: Value) -> Value {
    let is_bound = |&before: &Value| match f.op(point) {
        Op::Return => f.op(before) == Op::Call,
        Op::UMulHigh | Op::SMulHigh => f.op(before) == Op::Mul,
        Op::Mul => matches!(f.op(before), Op::UMulHigh | Op::SMulHigh),
        _ => false,
    };
    f.prev(point).filter(is_bound).unwrap_or(point)
}
