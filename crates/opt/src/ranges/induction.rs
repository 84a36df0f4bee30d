//! What holds of a loop header's phis in every iteration, found before the loop's body is visited.
//!
//! The loop's own tests suggest *hypotheses*, such as `i <= n`. One is kept if it holds on entry, and if it holds again
//! on each back edge, given itself and the branches that lead there.

use graver_ir::analysis::Dominators;
use graver_ir::values::{Increment, IntRange, relation_to_start};
use graver_ir::{Block, Edge, Function, IntPred, Module, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::facts::keeps_non_null;
use super::{RangeFacts, is_tracked};

const MAX_BACK_EDGES: usize = 3;
const MAX_PHIS: usize = 16;
/// How many dominators of a latch are searched for branches.
const MAX_DOMINATORS: usize = 12;
/// How many values are followed from a phi to those that it may take.
const MAX_SOURCES: usize = 16;

/// `phi pred bound`, for a bound that the loop doesn't change.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Hypothesis {
    phi: Value,
    pred: IntPred,
    bound: Value,
}

/// Edges that are all taken before a back edge is, the outermost first.
type Path = SmallVec<[Edge; 8]>;

/// The header of a natural loop.
pub(super) struct Header<'a> {
    pub f: &'a Function,
    pub module: &'a Module,
    pub dominators: &'a Dominators,
    pub block: Block,
}

impl Header<'_> {
    /// On the call, `facts` has for each phi what the edges that enter the loop give it.
    pub fn describe_phis(&self, facts: &mut RangeFacts) {
        let f = self.f;
        let mut starts = SmallVec::<[(Value, IntRange); 8]>::new();
        for phi in f.phis(self.block).filter(|&phi| is_tracked(f.ty(phi))) {
            starts.extend(facts.recorded(phi).filter(|start| !start.is_full()).map(|start| (phi, start)));
            facts.define(phi, IntRange::full(f.ty(phi).bits()));
        }
        for (phi, start) in starts {
            if let Some(interval) = self.interval_of(facts, phi, start) {
                facts.define(phi, interval);
            }
        }
        let mut entries = f.preds(self.block).iter().filter(|edge| !self.is_inside(edge.block));
        if let (Some(&entry), None) = (entries.next(), entries.next())
            && f.preds(self.block).len() <= MAX_BACK_EDGES + 1
        {
            for hypothesis in self.invariants(facts, entry) {
                hypothesis.assume(f, self.module, facts);
            }
        }
    }

    fn is_inside(&self, block: Block) -> bool {
        self.dominators.dominates(self.block, block)
    }

    fn back_edges(&self) -> impl Iterator<Item = Edge> {
        self.f.preds(self.block).iter().copied().filter(|edge| self.is_inside(edge.block))
    }

    fn operand_on(&self, phi: Value, edge: Edge) -> Value {
        self.f.operand(phi, self.f.succ(edge).pred_index as usize)
    }

    /// What follows for a phi from the flags of its steps, or from the values that it may take, without any branch.
    fn interval_of(&self, facts: &RangeFacts, phi: Value, start: IntRange) -> Option<IntRange> {
        let nexts = self.back_edges().map(|edge| self.operand_on(phi, edge));
        match relation_to_start(self.f, phi, nexts) {
            Some(relation) => start.satisfying(relation),
            None => self.interval_of_sources(facts, phi, start),
        }
    }

    /// The union over all values that reach a phi through other phis and selects. A pointer may also be stepped.
    fn interval_of_sources(&self, facts: &RangeFacts, phi: Value, start: IntRange) -> Option<IntRange> {
        let f = self.f;
        let is_pointer = f.ty(phi) == Type::PTR;
        let mut union = if is_pointer { start.union(IntRange::nonzero(64)) } else { start };
        let mut sources: SmallVec<[Value; MAX_SOURCES]> = smallvec![phi];
        let mut next = 0;
        while let Some(&value) = sources.get(next) {
            next += 1;
            let is_ahead = f.defining_block(value).is_some_and(|block| self.is_inside(block));
            let operands = match f.op(value) {
                Op::Phi if is_ahead => f.operands(value),
                Op::Select if is_ahead => &f.operands(value)[1..],
                Op::PtrAdd if is_ahead && keeps_non_null(f, value) => &f.operands(value)[..1],
                op if is_ahead && op.is_pure() => {
                    union = union.union(facts.compute(f, self.module, value));
                    &[]
                }
                _ => {
                    union = union.union(facts.interval(f, self.module, value));
                    &[]
                }
            };
            if union.is_full() || operands.len() > MAX_SOURCES {
                return None;
            }
            for (index, &operand) in operands.iter().enumerate() {
                let is_start = value == phi && !self.is_inside(f.preds(self.block)[index].block);
                if !is_start && !sources.contains(&operand) {
                    sources.push(operand);
                }
            }
            if sources.len() > MAX_SOURCES {
                return None;
            }
        }
        Some(union)
    }

    fn path_to(&self, back_edge: Edge) -> Path {
        let above = |&block: &Block| self.dominators.idom(block);
        let blocks = std::iter::successors(Some(back_edge.block), above).take_while(|&block| block != self.block);
        let mut path: Path = smallvec![back_edge];
        for block in blocks.take(MAX_DOMINATORS) {
            if let [edge] = *self.f.preds(block) {
                path.push(edge);
            }
        }
        path.retain(|edge| self.f.op(self.f.terminator(edge.block)) == Op::Branch);
        path.reverse();
        path
    }

    fn invariants(&self, facts: &mut RangeFacts, entry: Edge) -> SmallVec<[Hypothesis; 8]> {
        let f = self.f;
        let module = self.module;
        let mut hypotheses = SmallVec::new();
        for (number, back_edge) in self.back_edges().enumerate() {
            let path = self.path_to(back_edge);
            if number == 0 {
                hypotheses = self.guess(entry, back_edge, &path);
                self.keep_those_true_on(facts, entry, &mut hypotheses);
            }
            if hypotheses.is_empty() {
                break;
            }
            let outside = facts.mark();
            for &edge in &path {
                facts.assume_edge(f, module, edge);
            }
            let mut kept = SmallVec::<[Hypothesis; 8]>::new();
            for hypothesis in hypotheses {
                // Each may lean on the earlier ones, as long as no further back edge can disprove those.
                let before = facts.mark();
                hypothesis.assume(f, module, facts);
                let holds = hypothesis.holds_of(f, module, facts, self.operand_on(hypothesis.phi, back_edge));
                if holds {
                    kept.push(hypothesis);
                }
                if !holds || f.preds(self.block).len() > 2 {
                    facts.roll_back(before);
                }
            }
            facts.roll_back(outside);
            hypotheses = kept;
        }
        hypotheses
    }

    fn keep_those_true_on(&self, facts: &mut RangeFacts, entry: Edge, hypotheses: &mut SmallVec<[Hypothesis; 8]>) {
        if hypotheses.is_empty() {
            return;
        }
        let mark = facts.mark();
        facts.assume_edge(self.f, self.module, entry);
        hypotheses.retain(|guess| guess.holds_of(self.f, self.module, facts, self.operand_on(guess.phi, entry)));
        facts.roll_back(mark);
    }

    /// That each counter stays short of what it is compared with, and that it never comes back past its start.
    fn guess(&self, entry: Edge, back_edge: Edge, path: &Path) -> SmallVec<[Hypothesis; 8]> {
        let f = self.f;
        let mut hypotheses = SmallVec::new();
        for phi in f.phis(self.block).take(MAX_PHIS).filter(|&phi| f.ty(phi).is_int() && is_tracked(f.ty(phi))) {
            let next = self.operand_on(phi, back_edge);
            let Some(increment) = Increment::of(f, phi, next) else { continue };
            let rises = increment.is_subtracted == f.const_signed(increment.step).is_some_and(|step| step < 0);
            let mut add = |is_signed: bool, pred: IntPred, bound: Value| {
                let pred = if is_signed { pred.to_signed() } else { pred };
                let hypothesis = Hypothesis { phi, pred: if rises { pred } else { pred.swapped() }, bound };
                if !hypotheses.contains(&hypothesis) {
                    hypotheses.push(hypothesis);
                }
            };
            let mut is_signed = false;
            for edge in path {
                let test = f.operand(f.terminator(edge.block), 0);
                let (Op::ICmp, &[left, right]) = (f.op(test), f.operands(test)) else { continue };
                let bound = match (left, right) {
                    (counter, bound) | (bound, counter) if counter == phi || counter == next => bound,
                    _ => continue,
                };
                is_signed = f.int_pred(test).is_signed();
                if !f.defining_block(bound).is_some_and(|block| self.is_inside(block)) {
                    add(is_signed, IntPred::Ule, bound);
                    add(is_signed, IntPred::Ult, bound);
                }
            }
            add(is_signed, IntPred::Uge, self.operand_on(phi, entry));
        }
        hypotheses
    }
}

impl Hypothesis {
    fn assume(self, f: &Function, module: &Module, facts: &mut RangeFacts) {
        facts.assume_invariant(f, module, self.pred, self.phi, self.bound);
    }

    /// Whether it holds if the phi is `value`.
    fn holds_of(self, f: &Function, module: &Module, facts: &RangeFacts, value: Value) -> bool {
        !f.is_undef_or_poison(self.bound) && facts.compare(f, module, self.pred, value, self.bound) == Some(true)
    }
}
