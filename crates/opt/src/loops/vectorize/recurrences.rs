//! What a loop carries from one iteration to the next: the header's phis, and places in memory that stand for one.
//!
//! Most kinds *accumulate*: each lane has a partial result, and the lanes are combined after the loop. Nothing else in
//! the loop may depend on such a value.

use std::cmp::Ordering;

use graver_ir::{Flags, Function, Op, Type, Value};
use smallvec::SmallVec;

use super::accesses::{Accesses, Pattern};
use super::body::LoopBody;
use super::exits::LoopExits;
use super::obstacle::Obstacle;
use crate::analysis::scalar_evolution::ScalarEvolution;
use crate::analysis::terms::gathering_operation;

/// A bit for each recurrence.
type RecurrenceSet = u32;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    /// It moves by a constant.
    Induction,
    /// It moves by an invariant.
    Stepping,
    /// It is what another node was an iteration earlier.
    Previous,
    /// It gathers values by this operation, whose order doesn't matter.
    Reduction(Op),
    /// It gathers floats, whose order does matter: the lanes are taken one by one.
    Ordered,
    /// It is the last value that some condition let it take.
    LastTaken,
    /// It is the least or the greatest value, and it matters which iteration found that.
    Extremum(Extremum),
    /// It takes a value whenever the extremum with this number does.
    Companion(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Extremum {
    /// The minimum or maximum operation.
    pub op: Op,
    /// A new extremum is found if this comparison has the outcome `found_if`.
    pub compare: Value,
    pub found_if: bool,
    /// Of equal values, the last one counts and not the first.
    pub takes_ties: bool,
}

pub(super) struct Recurrence {
    /// A phi of the header, or the load of a place that the loop stores to.
    pub phi: Value,
    pub next: Value,
    pub kind: Kind,
}

pub(super) struct Recurrences {
    pub list: SmallVec<[Recurrence; 4]>,
    /// For each node of the body, the recurrences that it depends on within an iteration.
    sources: Vec<RecurrenceSet>,
}

impl Recurrences {
    pub fn of(
        f: &Function,
        body: &LoopBody,
        evolution: &ScalarEvolution,
        accesses: &Accesses,
        exits: &LoopExits,
    ) -> Result<Recurrences, Obstacle> {
        let shape = &body.shape;
        let unclassified = |phi, next| Recurrence { phi, next, kind: Kind::Previous };
        let mut list: SmallVec<_> = f.phis(shape.header).map(|phi| unclassified(phi, shape.next_of(f, phi))).collect();
        for load in accesses.list.iter().filter(|access| !access.is_store && access.step() == Some(0)) {
            let mut stores =
                accesses.list.iter().filter(|other| other.is_store && other.distance_from(load) == Some(0));
            if let Some(last) = stores.next_back().filter(|last| last.ty == load.ty) {
                list.push(unclassified(load.node, f.operand(last.node, 1)));
            }
        }
        if list.len() > RecurrenceSet::BITS as usize {
            return Err(Obstacle::TooLarge);
        }
        let mut classifier =
            Classifier { f, body, evolution, accesses, list, sources: Vec::new(), controls: SmallVec::new() };
        classifier.trace();
        classifier.classify(exits)?;
        Ok(Recurrences { list: classifier.list, sources: classifier.sources })
    }

    pub fn number_of(&self, phi: Value) -> Option<usize> {
        self.list.iter().position(|recurrence| recurrence.phi == phi)
    }

    pub fn depends_on(&self, body: &LoopBody, value: Value, number: usize) -> bool {
        body.position(value).is_some_and(|position| self.sources[position] >> number & 1 != 0)
    }

    /// The number of the reduction whose partial result a value is.
    pub fn reduction_of(&self, body: &LoopBody, value: Value) -> Option<usize> {
        let is_reduction = |number: usize| matches!(self.list[number].kind, Kind::Reduction(_));
        (0..self.list.len()).find(|&number| is_reduction(number) && self.depends_on(body, value, number))
    }
}

struct Classifier<'a> {
    f: &'a Function,
    body: &'a LoopBody<'a>,
    evolution: &'a ScalarEvolution<'a>,
    accesses: &'a Accesses,
    list: SmallVec<[Recurrence; 4]>,
    sources: Vec<RecurrenceSet>,
    /// For each block, the recurrences that decide by which edge it is entered, if at all.
    controls: SmallVec<[RecurrenceSet; 4]>,
}

impl Classifier<'_> {
    fn sources_of(&self, value: Value) -> RecurrenceSet {
        self.body.position(value).map_or(0, |position| self.sources[position])
    }

    fn trace(&mut self) {
        let Classifier { f, body, accesses, .. } = *self;
        // For each block, those that decide whether it runs.
        let mut guards: SmallVec<[RecurrenceSet; 4]> = SmallVec::new();
        for (number, &block) in body.shape.own_blocks().iter().enumerate() {
            let mut controls = 0;
            for pred in f.preds(block).iter().filter(|_| number > 0) {
                let pred_number = body.number(pred.block);
                controls |= guards[pred_number];
                if body.forks(pred_number) {
                    controls |= self.sources_of(f.terminator(pred.block));
                }
            }
            let equivalent =
                (number > 0).then(|| body.immediate_dominator(number)).filter(|&it| body.leads_to(it, number));
            guards.push(equivalent.map_or(controls, |dominator| guards[dominator]));
            self.controls.push(controls);
            for node in f.nodes(block) {
                let own = self.list.iter().position(|recurrence| recurrence.phi == node);
                let of_operands = || f.operands(node).iter().fold(0, |set, &operand| set | self.sources_of(operand));
                let sources = match (own, f.op(node)) {
                    (Some(own), _) => 1 << own,
                    (_, Op::Phi) => of_operands() | controls,
                    (_, Op::Load) if !accesses.groups[accesses.of_node(node).group].is_masked => of_operands(),
                    (_, Op::Load | Op::Store) => of_operands() | guards[number],
                    (_, Op::Assume | Op::LoopHints) => 0,
                    _ => of_operands(),
                };
                self.sources.push(sources);
            }
        }
    }

    /// The recurrences that something other than a recurrence needs the true value of, in each iteration.
    fn observed(&self, exits: &LoopExits) -> Result<RecurrenceSet, Obstacle> {
        let Classifier { f, accesses, .. } = *self;
        let mut observed = exits.early.iter().fold(0, |set, exit| {
            set | self.sources_of(exit.condition) | self.controls[self.body.number(exit.edge.block)]
        });
        let is_next = |value: Value| self.list.iter().any(|recurrence| recurrence.next == value);
        for (index, access) in accesses.list.iter().enumerate() {
            let is_invariant = accesses.groups[access.group].pattern == Pattern::Invariant;
            if !is_invariant {
                observed |= self.sources_of(access.node);
            } else if access.is_store && accesses.leader(access.group) == index {
                // Only the last value that is stored counts.
                if !self.body.leads_to(0, access.block) || !exits.early.is_empty() {
                    return Err(Obstacle::ConditionalInvariantAccess);
                }
                let value = f.operand(access.node, 1);
                observed |= if is_next(value) { 0 } else { self.sources_of(value) };
            }
        }
        if exits.counted.is_some() {
            let escapes = |&&node: &&Value| !is_next(node) && self.body.shape.is_used_outside(f, node);
            observed |= self.body.nodes.iter().filter(escapes).fold(0, |set, &node| set | self.sources_of(node));
        }
        Ok(observed)
    }

    fn classify(&mut self, exits: &LoopExits) -> Result<(), Obstacle> {
        let observed = self.observed(exits)?;
        for number in 0..self.list.len() {
            let Recurrence { phi, next, kind } = self.list[number];
            let own = 1 << number;
            let users = (0..self.list.len()).filter(|&other| other != number);
            let users: SmallVec<[usize; 4]> =
                users.filter(|&other| self.sources_of(self.list[other].next) & own != 0).collect();
            if self.evolution.variable(phi).is_some() {
                self.list[number].kind = Kind::Induction;
                continue;
            }
            if self.sources_of(next) & own == 0 || kind != Kind::Previous {
                continue;
            }
            let accumulates = observed & own == 0 && self.accumulate(number, &users);
            if !accumulates && self.steps_by_invariant(phi, next) {
                self.list[number].kind = Kind::Stepping;
            }
        }
        let is_unknown = |(number, recurrence): (usize, &Recurrence)| match recurrence.kind {
            Kind::Previous => self.sources_of(recurrence.next) >> number & 1 != 0,
            Kind::Companion(_) => observed >> number & 1 != 0,
            _ => false,
        };
        let Some(unknown) = self.list.iter().enumerate().position(is_unknown) else { return Ok(()) };
        let is_strict_sum = |node: Value| self.f.op(node) == Op::FAdd && !self.f.flags(node).contains(Flags::REASSOC);
        let only_needs_reassoc = observed >> unknown & 1 == 0 && self.chain(1 << unknown).any(is_strict_sum);
        Err(if only_needs_reassoc { Obstacle::FloatOrder } else { Obstacle::Recurrence })
    }

    /// Tries the kinds that accumulate. `users` are the other recurrences that depend on this one.
    fn accumulate(&mut self, number: usize, users: &[usize]) -> bool {
        let ty = self.f.ty(self.list[number].phi);
        if !super::is_element_type(ty) && ty != Type::I1 {
            return false;
        }
        let mut kind = None;
        if users.is_empty() {
            kind = self.reduction(number).map(Kind::Reduction);
            kind = kind.or_else(|| self.is_last_taken(number).then_some(Kind::LastTaken));
        }
        kind = kind.or_else(|| self.extremum(number, users).map(Kind::Extremum));
        kind = kind.or_else(|| (users.is_empty() && self.is_ordered(number)).then_some(Kind::Ordered));
        let Some(kind) = kind else { return false };
        self.list[number].kind = kind;
        users.iter().for_each(|&user| self.list[user].kind = Kind::Companion(number));
        true
    }

    fn steps_by_invariant(&self, phi: Value, next: Value) -> bool {
        let f = self.f;
        let is_step = |step: Value| self.body.position(step).is_none();
        let may_reorder = f.flags(next).contains(Flags::REASSOC);
        match (f.op(next), f.operands(next)) {
            (Op::Add | Op::Sub, &[left, right]) if left == phi => is_step(right),
            (Op::FAdd | Op::FSub, &[left, right]) if left == phi => may_reorder && is_step(right),
            (Op::Add, &[left, right]) => right == phi && is_step(left),
            (Op::FAdd, &[left, right]) => may_reorder && right == phi && is_step(left),
            _ => false,
        }
    }

    /// The nodes that depend on some recurrences and give a value, but for the recurrences themselves.
    fn chain(&self, set: RecurrenceSet) -> impl Iterator<Item = Value> {
        let nodes = self.body.nodes.iter().zip(&self.sources).filter(move |&(_, sources)| sources & set != 0);
        let is_link = |&node: &Value| self.f.ty(node) != Type::VOID && self.list.iter().all(|it| it.phi != node);
        nodes.map(|(&node, _)| node).filter(is_link)
    }

    /// The recurrences that decide what a select or a join chooses.
    fn choosers(&self, node: Value) -> RecurrenceSet {
        match self.f.op(node) {
            Op::Select => self.sources_of(self.f.operand(node, 0)),
            _ => self.controls[self.body.number(self.f.block(node))],
        }
    }

    /// The one operation that everything on the way from the phi to its next value does.
    fn reduction(&self, number: usize) -> Option<Op> {
        let f = self.f;
        let own = 1 << number;
        let is_partial = |value: &Value| self.sources_of(*value) & own != 0;
        let mut found = None;
        for node in self.chain(own) {
            let op = match self.body.choices(f, node) {
                // Its users are judged.
                None if f.op(node) == Op::FCmp => continue,
                Some(choices) if self.choosers(node) & own == 0 && choices.iter().all(is_partial) => continue,
                Some(_) => self.loose_float_extremum(node, own)?,
                None => {
                    let mut positions = (0..).zip(f.operands(node)).filter(|(_, operand)| is_partial(operand));
                    let position = positions.next().filter(|_| positions.next().is_none())?.0;
                    let op = gathering_operation(f, node, position).or_else(|| self.skipper_of_nans(node));
                    op.filter(|_| f.op(f.operand(node, position)) != Op::FCmp)?
                }
            };
            if *found.get_or_insert(op) != op {
                return None;
            }
        }
        found.filter(|_| f.op(self.list[number].next) != Op::FCmp)
    }

    /// A `minnum` or a `maxnum` without flags takes values in any order, if it starts from a number. That is checked.
    fn skipper_of_nans(&self, node: Value) -> Option<Op> {
        Some(self.f.op(node)).filter(|op| matches!(op, Op::MinNum | Op::MaxNum))
    }

    /// A choice of the lesser or the greater of two floats, where neither NaN nor the sign of zero matters.
    fn loose_float_extremum(&self, node: Value, own: RecurrenceSet) -> Option<Op> {
        let f = self.f;
        let [compare, if_true, if_false] = self.body.as_select(f, node).filter(|it| f.op(it[0]) == Op::FCmp)?;
        let is_partial = |value: Value| self.sources_of(value) & own != 0;
        let (partial, found_if) = if is_partial(if_false) { (if_false, true) } else { (if_true, false) };
        let candidate = if found_if { if_true } else { if_false };
        let is_loose =
            f.flags(compare).contains(Flags::NNAN) && (f.flags(compare) | f.flags(node)).contains(Flags::NSZ);
        let (extremum, compared) = compared_extremum(f, compare, found_if, partial)?;
        (is_loose && compared == candidate && !is_partial(candidate)).then_some(extremum.op)
    }

    fn is_last_taken(&self, number: usize) -> bool {
        let own = 1 << number;
        self.chain(own).all(|node| self.body.choices(self.f, node).is_some() && self.choosers(node) & own == 0)
    }

    /// The comparison by which a recurrence keeps the least or the greatest value, and its companions follow it.
    fn extremum(&self, number: usize, companions: &[usize]) -> Option<Extremum> {
        let f = self.f;
        let Recurrence { phi, next, .. } = self.list[number];
        let members = companions.iter().fold(1 << number, |set, companion| set | 1 << companion);
        let is_free = |value: Value| self.sources_of(value) & members == 0;
        // The comparison, the outcome with which the member takes a value, and that value.
        let update = |member: &Recurrence| {
            let [compare, if_true, if_false] = self.body.as_select(f, member.next)?;
            let found_if = if_false == member.phi;
            let (taken, kept) = if found_if { (if_true, if_false) } else { (if_false, if_true) };
            (kept == member.phi && is_free(taken)).then_some((compare, found_if, taken))
        };
        let (compare, found_if, _) = update(&self.list[companions.first().copied().unwrap_or(number)])?;
        let (extremum, candidate) = compared_extremum(f, compare, found_if, phi)?;
        let keeps_extremum = match (f.op(next), f.operands(next)) {
            (op, operands) if op == extremum.op => {
                let is_exact = f.ty(phi).is_int() || f.flags(next).contains(Flags::NNAN | Flags::NSZ);
                is_exact && (operands == [phi, candidate] || operands == [candidate, phi]) && is_free(candidate)
            }
            _ => update(&self.list[number]) == Some((compare, found_if, candidate)),
        };
        let follows = |&companion: &usize| {
            let is_seen = |other: usize| self.sources_of(self.list[other].next) >> companion & 1 != 0;
            update(&self.list[companion]).is_some_and(|it| (it.0, it.1) == (compare, found_if))
                && (0..self.list.len()).all(|other| other == companion || !is_seen(other))
        };
        let is_update = |node: Value| node == next || companions.iter().any(|&it| self.list[it].next == node);
        let is_closed = self.chain(members).all(|node| node == compare || is_update(node));
        (keeps_extremum && is_closed && companions.iter().all(follows)).then_some(extremum)
    }

    fn is_ordered(&self, number: usize) -> bool {
        let f = self.f;
        let is_link = |node: Value| matches!(f.op(node), Op::FAdd | Op::FSub | Op::FMul | Op::FMulAdd | Op::Fma);
        self.chain(1 << number).all(is_link)
    }
}

/// What is sought if a value replaces `best` whenever their comparison has the outcome `found_if`, and that value.
fn compared_extremum(f: &Function, compare: Value, found_if: bool, best: Value) -> Option<(Extremum, Value)> {
    let (Op::ICmp | Op::FCmp, &[left, right]) = (f.op(compare), f.operands(compare)) else { return None };
    let candidate = if right == best { left } else { Some(right).filter(|_| left == best)? };
    // Whether the candidate wins if it is so ordered against the best.
    let wins = |order: Option<Ordering>| {
        let order = order.map(|order| if right == best { order } else { order.reverse() });
        found_if
            == match (f.op(compare), order) {
                (Op::ICmp, Some(order)) => f.int_pred(compare).accepts(order),
                _ => f.float_pred(compare).accepts(order),
            }
    };
    let [least, greatest] = match f.op(compare) {
        Op::ICmp if !f.ty(best).is_int() => return None,
        Op::ICmp if f.int_pred(compare).is_signed() => [Op::SMin, Op::SMax],
        Op::ICmp => [Op::UMin, Op::UMax],
        _ if wins(None) && !f.flags(compare).contains(Flags::NNAN) => return None,
        _ => [Op::MinNum, Op::MaxNum],
    };
    let op = match (wins(Some(Ordering::Less)), wins(Some(Ordering::Greater))) {
        (true, false) => least,
        (false, true) => greatest,
        _ => return None,
    };
    Some((Extremum { op, compare, found_if, takes_ties: wins(Some(Ordering::Equal)) }, candidate))
}
