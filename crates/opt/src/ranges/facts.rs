//! What is known of a function's integers and pointers at one point: an interval for each, and the comparisons that
//! were seen to hold. Facts are added on the way into a region and rolled back on the way out.
//!
//! A fact holds unless its value is poison, so it says nothing about a frozen copy.

use std::cmp::Ordering::{Equal, Greater, Less};

use graver_ir::values::{IntRange, declared_range, is_declared_non_null};
use graver_ir::{Block, Edge, EntityRef, Flags, FnAttrs, Function, IntPred, Module, Op, Type, Value};

use super::order::{Prover, has_bounding_operands};

/// How far into a condition's operands its consequences are followed.
const MAX_DEPTH: u32 = 4;
/// How many of a value's comparisons, newest first, a query looks at.
const MAX_RELATIONS: usize = 8;

/// The default edge of a larger switch says nothing.
const MAX_DEFAULT_CASES: usize = 8;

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
pub(super) struct Relation {
    pub pred: IntPred,
    pub right: Value,
    /// For `<` and `<=`: how much can be added to the left operand, without wrapping, so that it still holds.
    pub gap: u32,
    /// No branch has tested `right`, so it may be poison although the left operand is not.
    pub may_be_poison: bool,
    previous: u32,
}

impl Relation {
    fn tested(pred: IntPred, right: Value) -> Relation {
        Relation { pred, right, gap: 0, may_be_poison: false, previous: NO_RELATION }
    }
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

    /// The newest comparisons that have this value on their left.
    #[inline]
    pub(super) fn relations_of(&self, value: Value) -> impl Iterator<Item = &Relation> {
        let relation_at = |link: u32| self.relations.get(link as usize);
        let newest = relation_at(self.known(value).relation);
        std::iter::successors(newest, move |last| relation_at(last.previous)).take(MAX_RELATIONS)
    }

    fn add_relation(&mut self, left: Value, relation: Relation) {
        let known = self.known(left);
        self.undo.push((left, known));
        self.known_mut(left).relation = self.relations.len() as u32;
        self.relations.push(Relation { previous: known.relation, ..relation });
    }

    /// What was recorded for a value, if anything.
    #[inline]
    pub fn recorded(&self, value: Value) -> Option<IntRange> {
        self.known.get(value.index())?.interval
    }

    /// The one number that was recorded for a value.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        self.known.get(value.index())?.interval.as_ref()?.constant()
    }

    /// The interval of a value of a tracked type.
    #[inline]
    pub fn interval(&self, f: &Function, module: &Module, value: Value) -> IntRange {
        let Some(own) = self.recorded(value) else { return declared(f, module, value) };
        if f.op(value) != Op::ZExt {
            return own;
        }
        // Comparisons are made in the narrower type, often after the extension.
        let extend = |source| IntRange::of_unary(Op::ZExt, Flags::NONE, source, own.bits());
        self.recorded(f.operand(value, 0)).and_then(|source| own.intersect(extend(source))).unwrap_or(own)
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
            Op::Switch => self.assume_default(f, module, terminator),
            _ => {}
        }
    }

    /// Takes the cases of a small switch off the ends of its operand's interval.
    fn assume_default(&mut self, f: &Function, module: &Module, switch: Value) {
        let (&tested, cases) = f.operands(switch).split_first().expect("a switch has an operand");
        if !is_tracked(f.ty(tested)) || cases.len() > MAX_DEFAULT_CASES {
            return;
        }
        let is_case = |number: u64| cases.iter().any(|&case| f.const_bits(case) == Some(number));
        let mut rest = self.interval(f, module, tested);
        while rest.span() > 0 && is_case(rest.first()) {
            rest = IntRange::between(rest.first().wrapping_add(1), rest.last(), rest.bits());
        }
        while rest.span() > 0 && is_case(rest.last()) {
            rest = IntRange::between(rest.first(), rest.last().wrapping_sub(1), rest.bits());
        }
        self.assume_within(f, module, tested, rest, 0);
    }

    /// Adds what induction has shown of a loop's phi.
    pub(super) fn assume_invariant(&mut self, f: &Function, module: &Module, pred: IntPred, phi: Value, bound: Value) {
        if f.op(bound) != Op::Const {
            self.add_relation(phi, Relation { may_be_poison: true, ..Relation::tested(pred, bound) });
            self.add_relation(bound, Relation { may_be_poison: true, ..Relation::tested(pred.swapped(), phi) });
        } else if let Some(interval) = self.interval(f, module, bound).satisfying(pred) {
            self.narrow(f, module, phi, interval);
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
            (Op::UMin, _) => {
                let (least, _) = bound.unsigned();
                assume(0, IntRange::between(least, u64::MAX, bound.bits()));
                assume(1, IntRange::between(least, u64::MAX, bound.bits()));
            }
            (Op::Sub, _) if f.flags(value).contains(Flags::NUW) => {
                let (least, _) = bound.unsigned();
                let [whole, part] = f.args(value);
                assume(0, IntRange::between(least, u64::MAX, bound.bits()));
                self.assume_gap(f, module, part, least, whole);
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
            self.add_relation(left, Relation::tested(pred, right));
            if f.op(left) == Op::Add {
                self.relate_base(f, module, pred, left, right);
            }
        }
        if let Some(bound) = self.interval(f, module, right).satisfying(pred).filter(|bound| !bound.is_full()) {
            self.assume_within(f, module, left, bound, depth);
        }
    }

    /// Given `sum pred right` for a sum `x + C`, adds what that says of `x`.
    fn relate_base(&mut self, f: &Function, module: &Module, pred: IntPred, sum: Value, right: Value) {
        let [base, step] = f.args(sum);
        if pred == IntPred::Uge && right == base {
            // The test for a carry.
            let least_step = self.interval(f, module, step).unsigned().0;
            self.assume_gap(f, module, base, least_step, sum);
        } else if matches!(pred.to_unsigned(), IntPred::Ult | IntPred::Ule)
            && let Some((_, offset)) = Prover::new(f, module, self, pred.is_signed()).exact_offset(sum)
            && let Ok(gap) = u32::try_from(offset)
        {
            self.add_relation(base, Relation { gap, ..Relation::tested(pred, right) });
        }
    }

    /// Adds that `low + gap <= high`, without a sign and without wrapping.
    fn assume_gap(&mut self, f: &Function, module: &Module, low: Value, gap: u64, high: Value) {
        let (_, greatest) = self.interval(f, module, high).unsigned();
        if let Ok(gap @ 1..) = u32::try_from(gap)
            && let Some(last) = greatest.checked_sub(gap.into())
            && !f.is_constant(low)
            && !f.is_undef_or_poison(high)
        {
            self.add_relation(low, Relation { gap, ..Relation::tested(IntPred::Ule, high) });
            self.narrow(f, module, low, IntRange::between(0, last, f.ty(low).bits()));
        }
    }

    /// The outcome of comparing two values of a tracked type, if it is known.
    pub fn compare(&self, f: &Function, module: &Module, pred: IntPred, left: Value, right: Value) -> Option<bool> {
        let a = self.interval(f, module, left);
        let b = self.interval(f, module, right);
        if !(a.is_full() && pred.is_equality())
            && let Some(outcome) = a.compare(pred, b)
        {
            return Some(outcome);
        }
        let has_relations = self.known(left).relation != NO_RELATION;
        let signs_agree = a.is_non_negative() && b.is_non_negative();
        if has_relations && let Some(outcome) = self.recall(pred, left, right, signs_agree) {
            return Some(outcome);
        }
        // Against a constant, intervals have said nearly all there is to say.
        let is_worth_a_search = match f.op(right) {
            Op::Const => matches!(f.op(left), Op::Add | Op::Sub),
            op => has_relations || has_bounding_operands(op) || has_bounding_operands(f.op(left)) || left == right,
        };
        if is_worth_a_search { self.search(f, module, pred, left, right) } else { None }
    }

    /// The outcome, as far as earlier comparisons of the same two values decide it.
    fn recall(&self, pred: IntPred, left: Value, right: Value, signs_agree: bool) -> Option<bool> {
        // Signed and unsigned orders don't combine, although either may decide an equality.
        let outcome_by = |is_signed: bool| {
            let mut orders = [Some(Less), Some(Equal), Some(Greater)];
            for known in self.relations_of(left).filter(|known| known.right == right).map(|known| known.pred) {
                if signs_agree || known.is_equality() || known.is_signed() == is_signed {
                    orders = orders.map(|order| order.filter(|&order| known.accepts(order)));
                }
            }
            let mut outcomes = orders.into_iter().flatten().map(|order| pred.accepts(order));
            outcomes.next().filter(|&first| outcomes.all(|other| other == first))
        };
        if pred.is_equality() { outcome_by(false).or_else(|| outcome_by(true)) } else { outcome_by(pred.is_signed()) }
    }

    fn search(&self, f: &Function, module: &Module, pred: IntPred, left: Value, right: Value) -> Option<bool> {
        if f.is_undef_or_poison(left) || f.is_undef_or_poison(right) {
            return None;
        }
        let mut prover = Prover::new(f, module, self, pred.is_signed());
        // An order must be strict if the predicate tells it from equality.
        let gap_for = |order| i128::from(pred.accepts(order) != pred.accepts(Equal));
        if prover.proves(left, gap_for(Less), right) {
            return Some(pred.accepts(Less));
        }
        prover.proves(right, gap_for(Greater), left).then(|| pred.accepts(Greater))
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
                let is_non_null = keeps_non_null(f, node) && !interval(base).contains(0);
                if is_non_null { IntRange::nonzero(64) } else { IntRange::full(64) }
            }
            [condition, first, second] if op == Op::Select => match interval(condition).constant() {
                Some(truth) => interval(if truth != 0 { first } else { second }),
                None => interval(first).union(interval(second)),
            },
            [only] if matches!(op, Op::PtrToInt | Op::IntToPtr) => interval(only),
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

/// Whether a `PtrAdd` gives null only if its base is null.
#[inline]
pub(super) fn keeps_non_null(f: &Function, node: Value) -> bool {
    let flags = f.flags(node);
    flags.contains(Flags::NUW) || flags.contains(Flags::INBOUNDS) && !f.attrs.contains(FnAttrs::NULL_IS_VALID)
}

/// Whether a compared value has no other use, and nothing follows from it for its operands.
#[inline]
fn is_used_up(f: &Function, value: Value) -> bool {
    !matches!(f.op(value), Op::Add | Op::Sub | Op::UMin | Op::ZExt | Op::SExt) && f.has_one_use(value)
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
