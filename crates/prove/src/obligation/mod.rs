//! The claim that one rewrite is a refinement, as a query.
//!
//! The *cone* is the replaced values and their operands, down to some depth, with all the nodes that the rule has made.
//! Whatever lies beyond it is a *leaf*: any value, or poison. The claim is that wherever the old nodes are no undefined
//! behaviour, the new ones are none either, and each replacement refines what it replaces.
//!
//! An operand of a phi may stem from an earlier run of its node than the one that others see. So it gets terms of its own.

mod memory;
mod symbols;

use std::collections::VecDeque;

use graver_eval::{BigUint, Datum};
use graver_ir::values::{KnownBits, is_declared_non_null};
use graver_ir::{Block, EntityRef, Function, Op, Type, Value};
use graver_opt::Rewrite;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::semantics::{self, Lane, Object, Symbolic};
use crate::terms::{Query, Term, Terms};

const MAX_LANES: u32 = 64;

/// The name of an operation that the semantics lack.
pub(crate) type Unmodelled = &'static str;

/// A value at the node that is rewritten or, with a block, on the way into that block's phis.
type Occurrence = (Value, Option<Block>);

pub(crate) fn query(rewrite: &Rewrite, depth: u32, trusts_analyses: bool) -> Result<Query, Unmodelled> {
    let mut obligation = Obligation {
        rewrite,
        trusts_analyses,
        t: Terms::default(),
        inner: FxHashSet::default(),
        old: FxHashMap::default(),
        new: FxHashMap::default(),
        edges: FxHashMap::default(),
        symbols: Vec::new(),
        object_of_numbers: None,
        memory: memory::Accesses::of(rewrite),
        premises: Vec::new(),
        claims: Vec::new(),
    };
    obligation.choose_cone(depth);
    obligation.state_claims()?;
    let Obligation { mut t, premises, claims, .. } = obligation;
    let premise = t.all(premises);
    let claim = t.all(claims);
    let theorem = t.implies(premise, claim);
    Ok(t.refutation_of(theorem))
}

struct Obligation<'a> {
    rewrite: &'a Rewrite<'a>,
    /// What value tracking has said of the old values is a premise.
    trusts_analyses: bool,
    t: Terms,
    /// The old nodes of the cone that are no leaves.
    inner: FxHashSet<Value>,
    old: FxHashMap<Occurrence, Symbolic>,
    new: FxHashMap<Occurrence, Symbolic>,
    /// The number of the edge by which a block was last entered.
    edges: FxHashMap<Block, Term>,
    symbols: Vec<symbols::PlacedSymbol>,
    /// What a pointer that is a number points into.
    object_of_numbers: Option<Object>,
    memory: memory::Accesses,
    premises: Vec<Term>,
    claims: Vec<Term>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Old,
    New,
}

impl<'a> Obligation<'a> {
    fn function(&self, side: Side) -> &'a Function {
        if side == Side::Old { self.rewrite.before } else { self.rewrite.after }
    }

    fn choose_cone(&mut self, depth: u32) {
        let Rewrite { before: f, replaced, assumed, .. } = *self.rewrite;
        let roots = replaced.iter().map(|&(old, _)| old).chain(self.memory.old_stores.iter().copied());
        let mut pending: VecDeque<(Value, u32)> = roots.chain(assumed.iter().copied()).map(|it| (it, depth)).collect();
        while let Some((value, depth)) = pending.pop_front() {
            let node = f.definer(value);
            let is_open = f.op(node).is_pure() || self.memory.models(f, node) || f.op(node) == Op::Phi;
            if (is_open || node == self.rewrite.node) && self.inner.insert(node) && depth > 1 {
                pending.extend(f.operands(node).iter().map(|&operand| (operand, depth - 1)));
            }
        }
    }

    fn state_claims(&mut self) -> Result<(), Unmodelled> {
        let Rewrite { before, after, node, replaced, assumed, .. } = *self.rewrite;
        match before.op(node) {
            // Without an assumption, the program is only defined more often.
            Op::Assume if after.op(node) == Op::Removed => return Ok(()),
            Op::Branch => return self.claim_same_successor(),
            Op::Store => return self.claim_same_bytes(),
            Op::Phi if !self.is_new(replaced[0].1) => return self.claim_same_inputs(replaced[0].1),
            op if !op.is_pure() && op != Op::Phi => return Err(op.name()),
            _ => {}
        }
        let mut pairs = replaced.to_vec();
        if pairs.contains(&(node, node)) {
            pairs.extend(before.results(node).skip(1).map(|result| (result, result)));
        }
        // Of several results, a rule may drop one that is unused.
        if pairs.len() > 1 {
            pairs.retain(|&(old, _)| before.has_uses(old));
        }
        // The new side goes first, so that what both sides share is fixed before the old side may choose.
        let new: Vec<Symbolic> =
            pairs.iter().map(|&(_, new)| self.value(Side::New, (new, None))).collect::<Result<_, _>>()?;
        self.visit_new_divisions()?;
        for &condition in assumed {
            let lane = self.value(Side::Old, (condition, None))?.lanes[0];
            let holds = self.t.equal_to(lane.bits, 1);
            let is_defined = self.t.not(lane.poison);
            self.premises.extend([holds, is_defined]);
        }
        for (&(old, _), new) in pairs.iter().zip(&new) {
            self.t.may_choose = true;
            let old = self.value(Side::Old, (old, None))?;
            self.t.may_choose = false;
            let refines = semantics::refines(&mut self.t, &old, new);
            self.claims.push(refines);
        }
        self.claim_no_new_bytes_read();
        Ok(())
    }

    /// One that no replacement uses may trap all the same.
    fn visit_new_divisions(&mut self) -> Result<(), Unmodelled> {
        let Rewrite { before, after, .. } = *self.rewrite;
        for node in after.values().skip(before.value_count()) {
            if matches!(after.op(node), Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
                self.value(Side::New, (node, None))?;
            }
        }
        Ok(())
    }

    fn claim_same_successor(&mut self) -> Result<(), Unmodelled> {
        let node = self.rewrite.node;
        let mut targets = Vec::new();
        for side in [Side::New, Side::Old] {
            let f = self.function(side);
            let condition = self.value(side, (f.operand(node, 0), None))?.lanes[0];
            // An edge is known by its place at its target, which exchanging successors keeps.
            let old_succs = self.rewrite.before.succs(self.rewrite.before.block(node));
            let numbers: Vec<Term> = (f.succs(f.block(node)).iter())
                .map(|succ| self.t.number(2, old_succs.iter().position(|old| old == succ).unwrap_or(2) as u32))
                .collect();
            let holds = self.t.equal_to(condition.bits, 1);
            let target = Lane::new(self.t.ite(holds, numbers[0], numbers[1]), condition.poison);
            targets.push(Symbolic { ty: Type::int(2), lanes: vec![target] });
        }
        let refines = semantics::refines(&mut self.t, &targets[1], &targets[0]);
        self.claims.push(refines);
        Ok(())
    }

    /// By induction, a web of phis only ever holds what enters it from outside.
    fn claim_same_inputs(&mut self, replacement: Value) -> Result<(), Unmodelled> {
        let f = self.rewrite.before;
        let new = self.value(Side::New, (replacement, None))?;
        let mut web = vec![self.rewrite.node];
        let mut next = 0;
        while let Some(&phi) = web.get(next) {
            next += 1;
            for &input in f.operands(phi).iter().filter(|&&input| input != replacement) {
                if f.op(input) != Op::Phi {
                    self.t.may_choose = f.is_constant(input);
                    let old = self.value(Side::Old, (input, None))?;
                    self.t.may_choose = false;
                    let refines = semantics::refines(&mut self.t, &old, &new);
                    self.claims.push(refines);
                } else if !web.contains(&input) {
                    web.push(input);
                }
            }
        }
        Ok(())
    }

    /// Whether the rule has made the value's node.
    fn is_new(&self, value: Value) -> bool {
        value.index() >= self.rewrite.before.value_count() && !self.rewrite.after.is_constant(value)
    }

    fn value(&mut self, side: Side, (value, context): Occurrence) -> Result<Symbolic, Unmodelled> {
        let f = self.function(side);
        if f.ty(value).lanes() > MAX_LANES {
            return Err("a long vector");
        }
        if f.is_constant(value) {
            return self.constant(f, value);
        }
        let node = f.definer(value);
        let is_changed = self.is_new(node) || node == self.rewrite.node && context.is_none();
        if side == Side::New && !is_changed {
            return self.value(Side::Old, (value, context));
        }
        if let Some(known) = self.encoded(side).get(&(value, context)) {
            return Ok(known.clone());
        }
        // What an old node chooses must suit its other users too, who are not in the cone.
        let could_choose = self.t.may_choose;
        self.t.may_choose &= is_changed || f.has_one_use(value);
        let results = self.results(side, node, context);
        self.t.may_choose = could_choose;
        let results = match results? {
            Some(results) => results,
            None if is_changed => return Err(f.op(node).name()),
            None => f.results(node).map(|result| self.leaf(result)).collect(),
        };
        for (result, mut symbolic) in f.results(node).zip(results) {
            self.give_objects(&mut symbolic);
            if side == Side::Old && self.trusts_analyses {
                self.assume_analyses(result, &symbolic);
            }
            self.encoded(side).insert((result, context), symbolic);
        }
        Ok(self.encoded(side)[&(value, context)].clone())
    }

    fn encoded(&mut self, side: Side) -> &mut FxHashMap<Occurrence, Symbolic> {
        if side == Side::Old { &mut self.old } else { &mut self.new }
    }

    /// `None` for a node that must be a leaf.
    fn results(
        &mut self,
        side: Side,
        node: Value,
        context: Option<Block>,
    ) -> Result<Option<Vec<Symbolic>>, Unmodelled> {
        let f = self.function(side);
        if side == Side::Old && !self.inner.contains(&node) {
            return Ok(None);
        }
        match f.op(node) {
            Op::Phi if context.is_none() => return Ok(Some(vec![self.phi(side, node)?])),
            Op::Load if context.is_none() => return Ok(self.load(side, node)?.map(|loaded| vec![loaded])),
            op if !op.is_pure() || f.operands(node).is_empty() => return Ok(None),
            _ => {}
        }
        let mut operands = Vec::new();
        for &operand in f.operands(node) {
            operands.push(self.value(side, (operand, context))?);
        }
        let Some(effect) = semantics::apply(&mut self.t, f.data(node), &operands) else { return Ok(None) };
        // An old node on the way into a phi need not have run.
        if side == Side::New || context.is_none() {
            self.require_defined(side, effect.undefined);
        }
        Ok(Some(effect.results))
    }

    fn require_defined(&mut self, side: Side, undefined: Term) {
        let is_defined = self.t.not(undefined);
        match side {
            Side::Old => self.premises.push(is_defined),
            Side::New => self.claims.push(is_defined),
        }
    }

    fn phi(&mut self, side: Side, phi: Value) -> Result<Symbolic, Unmodelled> {
        let f = self.function(side);
        let block = f.block(phi);
        let edge = *self.edges.entry(block).or_insert_with(|| self.t.variable(32));
        let mut merged = self.value(side, (f.operand(phi, 0), Some(block)))?;
        for (index, &operand) in f.operands(phi).iter().enumerate().skip(1) {
            let incoming = self.value(side, (operand, Some(block)))?;
            let is_taken = self.t.equal_to(edge, index as u32);
            for (lane, &own) in merged.lanes.iter_mut().zip(&incoming.lanes) {
                *lane = semantics::choose(&mut self.t, is_taken, own, *lane);
            }
        }
        Ok(merged)
    }

    fn leaf(&mut self, value: Value) -> Symbolic {
        let f = self.rewrite.before;
        let ty = f.ty(value);
        let may_be_poison = !matches!(f.op(value), Op::Alloca | Op::Freeze);
        let mut lane = || {
            let poison = if may_be_poison { self.t.variable(0) } else { Term::FALSE };
            Lane::new(self.t.variable(ty.bits()), poison)
        };
        Symbolic { ty, lanes: (0..ty.lanes()).map(|_| lane()).collect() }
    }

    fn give_objects(&mut self, symbolic: &mut Symbolic) {
        if symbolic.ty.is_ptr() {
            for lane in symbolic.lanes.iter_mut().filter(|lane| lane.object.is_none()) {
                lane.object = Some(Object::any(&mut self.t));
            }
        }
    }

    /// Each use of `undef` chooses anew.
    fn constant(&mut self, f: &Function, constant: Value) -> Result<Symbolic, Unmodelled> {
        let ty = f.ty(constant);
        match f.op(constant) {
            Op::Symbol => return Ok(self.address_of_symbol(f, constant)),
            Op::Runtime => return Err("a function of the runtime"),
            _ => {}
        }
        let numbers = Datum::of_constant(f, constant, |_| Some(BigUint::ZERO)).expect("every lane was supplied");
        let mut lanes = Vec::new();
        for (index, number) in numbers.lanes.iter().enumerate() {
            let own = if f.op(constant) == Op::ConstVector { f.operand(constant, index) } else { constant };
            lanes.push(match number {
                _ if f.op(own) == Op::Undef => Lane::new(self.t.choice(ty.bits()), Term::FALSE),
                Some(number) => Lane::new(self.t.big_number(ty.bits(), number), Term::FALSE),
                None => Lane::new(self.t.number(ty.bits(), 0), Term::TRUE),
            });
        }
        if ty.is_ptr() {
            self.give_shared_object(&mut lanes);
        }
        Ok(Symbolic { ty, lanes })
    }

    fn assume_analyses(&mut self, value: Value, symbolic: &Symbolic) {
        let Rewrite { before, module, known_bits, .. } = *self.rewrite;
        let is_non_null = symbolic.ty.is_ptr() && is_declared_non_null(before, module, value);
        let answers =
            known_bits.iter().filter(|&&(subject, known)| subject == value && known.bits == symbolic.ty.bits());
        let answer = answers.map(|&(_, known)| known).reduce(KnownBits::meet);
        for lane in &symbolic.lanes {
            let mut holds = Term::TRUE;
            if let Some(known) = answer {
                holds = crate::domains::has_bits(&mut self.t, lane.bits, known);
            }
            if is_non_null {
                let is_null = self.t.equal_to(lane.bits, 0);
                let is_not_null = self.t.not(is_null);
                holds = self.t.and(holds, is_not_null);
            }
            let premise = self.t.or(lane.poison, holds);
            self.premises.push(premise);
        }
    }
}
