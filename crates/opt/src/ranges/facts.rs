//! What is known of a function's integers and pointers at one point: an interval for each, and the comparisons that
//! were seen to hold. Facts are added on the way into a region and rolled back on the way out.
//!
//! A fact holds unless its value is poison, so it says nothing about a frozen copy.

use std::cmp::Ordering::{Equal, Greater, Less};

use graver_ir::values::{IntRange, declared_range, is_declared_non_null};
use graver_ir::{Block, Edge, EntityRef, Flags, FnAttrs, Function, IntPred, Module, Op, Type, Value};

/// How far into a condition's operands its consequences are followed.
const MAX_DEPTH: u32 = 4;
/// How many of a value's comparisons, newest first, a query looks at.
const MAX_RELATIONS: usize = 8;

const NO_RELATION: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct ValueFacts {
    interval: Option<IntRange>,
    /// The index of the newest relation that has this value on its left, unless it is `NO_RELATION`.
    relation: u32,
}

impl ValueFacts {
    const NONE: ValueFacts = ValueFacts { interval: None, relation: NO_RELATION };
}

/// A comparison that holds. Those with one left operand form a list.
struct Relation {
    pred: IntPred,
    right: Value,
    previous: u32,
}

#[derive(Default)]
pub(crate) struct RangeFacts {
    known: Vec<ValueFacts>,
    relations: Vec<Relation>,
    undo: Vec<(Value, ValueFacts)>,
}

/// A state to roll back to.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    undo_count: usize,
    relation_count: usize,
}

/// Whether values of this type have intervals.
#[inline]
pub(crate) fn is_tracked(ty: Type) -> bool {
    ty == Type::PTR || ty.is_scalar_int() && ty.bits() <= 64
}

impl RangeFacts {
    /// Forgets everything.
    pub fn reset(&mut self) {
        self.known.clear();
        self.relations.clear();
        self.undo.clear();
    }

    pub fn mark(&self) -> Checkpoint {
        Checkpoint { undo_count: self.undo.len(), relation_count: self.relations.len() }
    }

    pub fn roll_back(&mut self, mark: Checkpoint) {
        for (value, known) in self.undo.drain(mark.undo_count..).rev() {
            self.known[value.index()] = known;
        }
        self.relations.truncate(mark.relation_count);
    }

    #[inline]
    fn known(&self, value: Value) -> ValueFacts {
        self.known.get(value.index()).copied().unwrap_or(ValueFacts::NONE)
    }

    #[inline]
    fn known_mut(&mut self, value: Value) -> &mut ValueFacts {
        if value.index() >= self.known.len() {
            self.known.resize(value.index() + 64, ValueFacts::NONE);
        }
        &mut self.known[value.index()]
    }

    /// What was recorded for a value, if anything.
    #[inline]
    pub fn recorded(&self, value: Value) -> Option<IntRange> {
        self.known(value).interval
    }

    /// The interval of a value of a tracked type.
    #[inline]
    pub fn interval(&self, f: &Function, module: &Module, value: Value) -> IntRange {
        self.recorded(value).unwrap_or_else(|| declared(f, module, value))
    }

    /// Records an interval that no roll-back takes away.
    #[inline]
    pub fn define(&mut self, value: Value, interval: IntRange) {
        self.known_mut(value).interval = Some(interval);
    }

    /// Adds that a value lies in `bound`. A contradiction is ignored: the point can't be reached.
    pub fn narrow(&mut self, f: &Function, module: &Module, value: Value, bound: IntRange) {
        let old = self.interval(f, module, value);
        if let Some(new) = old.intersect(bound).filter(|&new| new != old) {
            self.undo.push((value, self.known(value)));
            self.define(value, new);
        }
    }

    /// Adds what taking `edge` shows.
    pub fn assume_edge(&mut self, f: &Function, module: &Module, edge: Edge) {
        let terminator = f.terminator(edge.block);
        match f.op(terminator) {
            Op::Branch => self.assume(f, module, f.operand(terminator, 0), edge.succ_index == 0),
            Op::Switch if edge.succ_index > 0 => {
                let tested = f.operand(terminator, 0);
                let case = f.operand(terminator, edge.succ_index as usize);
                if let Some(bits) = f.const_bits(case) {
                    self.assume_within(f, module, tested, IntRange::only(bits, f.ty(case).bits()), 0);
                }
            }
            _ => {}
        }
    }

    pub fn assume(&mut self, f: &Function, module: &Module, condition: Value, holds: bool) {
        self.assume_within(f, module, condition, IntRange::only(holds.into(), 1), 0);
    }

    fn assume_within(&mut self, f: &Function, module: &Module, value: Value, bound: IntRange, depth: u32) {
        // What only this condition uses, no one will ask about.
        if !f.has_one_use(value) {
            self.narrow(f, module, value, bound);
        }
        if depth == MAX_DEPTH {
            return;
        }
        let truth = if bound.bits() == 1 { bound.constant().map(|bit| bit != 0) } else { None };
        let mut assume = |index: usize, bound| self.assume_within(f, module, f.operand(value, index), bound, depth + 1);
        match (f.op(value), truth) {
            (Op::And, Some(true)) | (Op::Or, Some(false)) => {
                assume(0, bound);
                assume(1, bound);
            }
            (Op::Select, Some(truth)) => {
                // If one alternative is the other constant, the condition chose the remaining one.
                let is_excluded = |index| f.const_bits(f.operand(value, index)) == Some((!truth).into());
                if is_excluded(2) {
                    assume(0, IntRange::only(1, 1));
                    assume(1, bound);
                } else if is_excluded(1) {
                    assume(0, IntRange::only(0, 1));
                    assume(2, bound);
                }
            }
            (Op::Xor, Some(truth)) if f.const_bits(f.operand(value, 1)) == Some(1) => {
                assume(0, IntRange::only((!truth).into(), 1));
            }
            (Op::Add, _) if let Some(step) = f.const_bits(f.operand(value, 1)) => {
                assume(0, bound.minus(step));
            }
            (Op::ZExt | Op::SExt, _) => {
                let narrowed = self.interval(f, module, value).intersect(bound).unwrap_or(bound);
                let source = f.operand(value, 0);
                let bound = IntRange::of_unary(Op::Trunc, Flags::NONE, narrowed, f.ty(source).bits());
                self.assume_within(f, module, source, bound, depth + 1);
            }
            (Op::ICmp, Some(truth)) => {
                let pred = if truth { f.int_pred(value) } else { f.int_pred(value).inverse() };
                let [left, right] = f.args(value);
                self.assume_relation(f, module, pred, left, right, depth + 1);
                self.assume_relation(f, module, pred.swapped(), right, left, depth + 1);
            }
            _ => {}
        }
    }

    fn assume_relation(&mut self, f: &Function, module: &Module, pred: IntPred, left: Value, right: Value, depth: u32) {
        if f.is_constant(left) || is_used_up(f, left) || !is_tracked(f.ty(left)) || f.is_undef_or_poison(right) {
            return;
        }
        if pred == IntPred::Ne || f.op(right) != Op::Const {
            let known = self.known(left);
            self.undo.push((left, known));
            self.known_mut(left).relation = self.relations.len() as u32;
            self.relations.push(Relation { pred, right, previous: known.relation });
        }
        if let Some(bound) = self.interval(f, module, right).satisfying(pred).filter(|bound| !bound.is_full()) {
            self.assume_within(f, module, left, bound, depth);
        }
    }

    /// The outcome of comparing two values of a tracked type, if it is known.
    pub fn compare(&self, f: &Function, module: &Module, pred: IntPred, left: Value, right: Value) -> Option<bool> {
        let a = self.interval(f, module, left);
        let b = self.interval(f, module, right);
        if a.is_full() && pred.is_equality() && self.known(left).relation == NO_RELATION {
            return None;
        }
        if let Some(outcome) = a.compare(pred, b) {
            return Some(outcome);
        }
        let relation_at = |link: u32| self.relations.get(link as usize);
        let relations =
            std::iter::successors(relation_at(self.known(left).relation), |last| relation_at(last.previous));
        let signs_agree = a.is_non_negative() && b.is_non_negative();
        let mut orders = [Some(Less), Some(Equal), Some(Greater)];
        for known in relations.take(MAX_RELATIONS).filter(|known| known.right == right).map(|known| known.pred) {
            if signs_agree || known.is_equality() || pred.is_equality() || known.is_signed() == pred.is_signed() {
                orders = orders.map(|order| order.filter(|&order| known.accepts(order)));
            }
        }
        let mut outcomes = orders.into_iter().flatten().map(|order| pred.accepts(order));
        outcomes.next().filter(|&first| outcomes.all(|other| other == first))
    }

    /// The interval of an instruction of a tracked type, from what is known of its operands.
    pub fn compute(&self, f: &Function, module: &Module, node: Value) -> IntRange {
        let op = f.op(node);
        let bits = f.ty(node).bits();
        let interval = |value| self.interval(f, module, value);
        match *f.operands(node) {
            _ if !op.is_pure() => declared(f, module, node),
            [first, ..] if !is_tracked(f.ty(first)) => IntRange::full(bits),
            [left, right] if op == Op::ICmp => match self.compare(f, module, f.int_pred(node), left, right) {
                Some(outcome) => IntRange::only(outcome.into(), 1),
                None => IntRange::full(1),
            },
            [base, _] if op == Op::PtrAdd => {
                let stays_nonnull =
                    f.flags(node).contains(Flags::INBOUNDS) && !f.attrs.contains(FnAttrs::NULL_IS_VALID);
                if stays_nonnull && !interval(base).contains(0) { IntRange::nonzero(64) } else { IntRange::full(64) }
            }
            [condition, first, second] if op == Op::Select => match interval(condition).constant() {
                Some(truth) => interval(if truth != 0 { first } else { second }),
                None => interval(first).union(interval(second)),
            },
            [only] => IntRange::of_unary(op, f.flags(node), interval(only), bits),
            [left, right] if f.ty(left) == f.ty(node) && f.ty(right) == f.ty(node) => {
                IntRange::of_binary(op, f.flags(node), interval(left), interval(right))
            }
            _ => IntRange::full(bits),
        }
    }

    /// The one successor that a block can go to, if it ends in a branch or a switch.
    pub fn known_exit(&self, f: &Function, module: &Module, block: Block) -> Option<usize> {
        let terminator = f.terminator(block);
        let (&tested, cases) = f.operands(terminator).split_first()?;
        if !is_tracked(f.ty(tested)) {
            return None;
        }
        let interval = self.interval(f, module, tested);
        match f.op(terminator) {
            Op::Branch => interval.constant().map(|truth| usize::from(truth == 0)),
            Op::Switch if !interval.is_full() => {
                match cases.iter().position(|&case| f.const_bits(case).is_some_and(|bits| interval.contains(bits))) {
                    Some(index) => interval.constant().map(|_| index + 1),
                    None => Some(0),
                }
            }
            _ => None,
        }
    }
}

/// Whether a compared value has no other use, and nothing follows from it for its operands.
#[inline]
fn is_used_up(f: &Function, value: Value) -> bool {
    !matches!(f.op(value), Op::Add | Op::ZExt | Op::SExt) && f.has_one_use(value)
}

/// What a value's own description says of it.
#[inline]
fn declared(f: &Function, module: &Module, value: Value) -> IntRange {
    let bits = f.ty(value).bits();
    if f.op(value) == Op::Const {
        return IntRange::only(f.data(value).payload, bits);
    }
    if matches!(f.ty(value), Type::PTR | Type::REFERENCE) && is_declared_non_null(f, module, value) {
        return IntRange::nonzero(bits);
    }
    declared_range(f, module, value).unwrap_or(IntRange::full(bits))
}
