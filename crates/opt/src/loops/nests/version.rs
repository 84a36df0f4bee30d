//! Builds a second version of a trace in front of the original, which stays for whatever the new one can't do.
//!
//! ```text
//! preheader ─► checks ─► new loops ─► exit
//!     └──────────┴──────────┴─► original ─┘
//! ```
//!
//! The preheader only tests whether the loops are long enough to repay the checks. The new loops count from zero, and
//! work out each induction variable from that number.

use std::ops::Range;

use graver_ir::{Block, Builder, Edge, Flags, Function, IntPred, Loc, NodeData, Op, ScopeSet, Type, Use, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::accesses::Proof;
use super::checks::Unknowns;
use super::forms::Carried;
use super::nest::Nest;
use super::trace::Step;
use crate::duplicate::Cloner;
use crate::ssa::SsaUpdater;

/// How much likelier it is that the loops are long enough than that they aren't, and that one check passes.
const THRESHOLD_ODDS: u32 = 3;
const CHECK_ODDS: u32 = 100;
/// The iterations that it takes to repay one more check.
const TRIPS_PER_CHECK: u32 = 8;

/// How long the loops must be for the new version to run.
#[derive(Clone, Copy)]
pub(super) struct Threshold {
    pub root_trips: u32,
    /// The product of the trip counts of the root and of the loops in it, if there is nothing to check.
    pub total_trips: u32,
}

impl Threshold {
    /// False if the trip counts are constants that fall short.
    pub fn may_be_met(self, nest: &Nest) -> bool {
        let trips = |level: usize| nest.control.known_lasts[level].map_or(u64::MAX, |last| last as u64 + 1);
        let total = inner_levels(nest).fold(trips(0), |total, level| total.saturating_mul(trips(level)));
        trips(0) >= self.root_trips.into() && total >= self.total_trips.into()
    }
}

/// The first chain of loops in the root.
fn inner_levels(nest: &Nest) -> impl Iterator<Item = usize> {
    let loops = &nest.trace.loops;
    (1..loops.len()).take_while(|&level| loops[level].parent == Some(level - 1))
}

/// A new loop whose body is being written.
pub(super) struct OpenLoop {
    pub header: Block,
    pub index: Value,
}

pub(super) struct Version<'a> {
    pub nest: &'a Nest<'a>,
    pub unknowns: Unknowns,
    /// New code goes in front of this, which ends the last new block for the time being.
    pub cursor: Value,
    /// The original's new preheader.
    fallback: Block,
    loc: Loc,
    /// For each access, what its copies promise.
    scopes: FxHashMap<Value, ScopeSet>,
}

impl<'a> Version<'a> {
    /// Leaves the trace's invariants in `cloner`.
    pub fn begin(
        f: &mut Function,
        nest: &'a Nest<'a>,
        proof: &Proof,
        threshold: Threshold,
        cloner: &mut Cloner,
    ) -> Version<'a> {
        let loc = f.loc(nest.anchor(f));
        let preheader = nest.trace.loops[0].shape.preheader;
        cloner.reset(f);
        let fallback = f.split_block(f.terminator(preheader));
        let cursor = f.at_end(preheader, loc).terminate(Op::Unreachable, &[], &[]);
        for &step in &nest.trace.steps {
            match step {
                Step::Node(node) if nest.forms.is_invariant(node) => {
                    let copy = cloner.clone_node(f, node);
                    f.insert_before(cursor, copy);
                }
                Step::Copy { phi, source } if nest.forms.is_invariant(phi) => cloner.map(phi, cloner.value(source)),
                _ => {}
            }
        }
        let unknowns = Unknowns::emit(&mut f.before(cursor), cloner, &nest.forms.parameters, &nest.control.lasts);
        let mut version = Version { nest, unknowns, cursor, fallback, loc, scopes: FxHashMap::default() };
        let total_trips = threshold.total_trips + TRIPS_PER_CHECK * proof.requirements.list().len() as u32;
        version.test_threshold(f, Threshold { total_trips, ..threshold });
        version.check(f, proof, cloner);
        version.add_scopes(f, proof);
        version
    }

    pub fn builder<'f>(&self, f: &'f mut Function) -> Builder<'f> {
        f.before(self.cursor)
    }

    pub fn trip_count(&self, f: &mut Function, level: usize) -> Value {
        self.builder(f).binary_imm(Op::Add, self.unknowns.lasts[level], 1)
    }

    fn test_threshold(&self, f: &mut Function, threshold: Threshold) {
        let root_trips = self.trip_count(f, 0);
        let mut total = root_trips;
        for level in inner_levels(self.nest) {
            let trips = self.trip_count(f, level);
            total = self.builder(f).binary(Op::Mul, total, trips);
        }
        let mut b = self.builder(f);
        let is_wide = b.icmp_imm(IntPred::Uge, root_trips, threshold.root_trips.into());
        let is_long = b.icmp_imm(IntPred::Uge, total, threshold.total_trips.into());
        let is_worthwhile = b.binary(Op::And, is_wide, is_long);
        self.fall_back_unless(f, is_worthwhile, THRESHOLD_ODDS);
    }

    fn check(&self, f: &mut Function, proof: &Proof, cloner: &Cloner) {
        for &(condition, outcome) in &self.nest.control.conditions {
            let condition = cloner.value(condition);
            let holds = if outcome { condition } else { self.builder(f).binary_imm(Op::Xor, condition, 1) };
            self.fall_back_unless(f, holds, CHECK_ODDS);
        }
        for requirement in proof.requirements.list() {
            let holds = self.unknowns.check(&mut self.builder(f), requirement);
            self.fall_back_unless(f, holds, CHECK_ODDS);
        }
    }

    fn fall_back_unless(&self, f: &mut Function, condition: Value, odds: u32) {
        // It may be poison if the original wouldn't get to its operands, but then another condition is false.
        let frozen = self.builder(f).op(Op::Freeze, &[condition]);
        let onward = f.add_block();
        let block = self.end_block(f, onward);
        f.at_end(block, self.loc).branch(frozen, onward, self.fallback);
        f.set_weight(Edge::new(block, 0), odds);
        f.set_weight(Edge::new(block, 1), 1);
    }

    /// Tells later passes what the checks have shown, with an alias scope for each place that is stored to.
    fn add_scopes(&mut self, f: &mut Function, proof: &Proof) {
        let list = &self.nest.accesses.list;
        for access in list {
            let kept = if self.nest.trace.markers.is_empty() { f.scopes(access.node) } else { ScopeSet::default() };
            self.scopes.insert(access.node, kept);
        }
        let mut places: SmallVec<[_; 4]> = SmallVec::new();
        for &[first, second] in &proof.separated {
            let [store, other] = if list[first].writes { [first, second] } else { [second, first] }.map(|it| &list[it]);
            if !places.iter().any(|&(place, _)| place == &store.footprint) {
                let Some(scope) = f.add_scope() else { return };
                self.builder(f).node(NodeData::scope_start(scope), &[]);
                places.push((&store.footprint, scope));
            }
            for &(_, scope) in places.iter().filter(|&&(place, _)| place == &store.footprint) {
                self.scopes.entry(store.node).or_default().within |= 1 << scope;
                self.scopes.entry(other.node).or_default().apart |= 1 << scope;
            }
        }
    }

    /// Gives the copy of an access its scopes.
    pub fn annotate(&self, f: &mut Function, original: Value, copy: Value) {
        if let Some(&scopes) = self.scopes.get(&original) {
            f.set_scopes(copy, scopes);
        }
    }

    /// Moves the cursor to `next`, and gives the block that it was in, which needs a terminator.
    fn end_block(&self, f: &mut Function, next: Block) -> Block {
        let block = f.block(self.cursor);
        f.unlink(self.cursor);
        f.append(next, self.cursor);
        block
    }

    /// Goes on in `next`, after a jump to `target`.
    fn jump(&self, f: &mut Function, target: Block, next: Block) {
        let block = self.end_block(f, next);
        f.at_end(block, self.loc).jump(target);
    }

    /// What `inside` writes runs only if the condition holds.
    pub fn only_if(&self, f: &mut Function, condition: Value, inside: impl FnOnce(&mut Function)) {
        let then = f.add_block();
        let join = f.add_block();
        let block = self.end_block(f, then);
        f.at_end(block, self.loc).branch(condition, then, join);
        inside(f);
        self.jump(f, join, join);
    }

    /// Phis that are added to the header take their first value now, and their next one after [`Version::close_loop`].
    pub fn open_loop(&self, f: &mut Function, first: Value) -> OpenLoop {
        let header = f.add_block();
        self.jump(f, header, header);
        OpenLoop { header, index: f.add_phi(header, Type::I64, &[first]) }
    }

    /// The index must reach `end` exactly. The loop is at the place in the source of the one at `level`.
    pub fn close_loop(&self, f: &mut Function, open: &OpenLoop, level: usize, step: u32, end: Value) {
        let loc = f.loc(f.terminator(self.nest.trace.loops[level].shape.latch));
        let after = f.add_block();
        let latch = self.end_block(f, after);
        let step = f.constant(Type::I64, step.into());
        let mut b = f.at_end(latch, loc);
        let next = b.node(NodeData::new(Op::Add, Type::I64).with_flags(Flags::WRAP), &[open.index, step]);
        let goes_on = b.icmp(IntPred::Ne, next, end);
        b.branch(goes_on, open.header, after);
        f.push_operand(open.index, next);
    }

    /// An induction variable's value in an iteration.
    fn value_in(&self, f: &mut Function, carried: &Carried, start: Value, iteration: Value) -> Value {
        let step = &carried.step.as_ref().expect("an induction variable").polynomial;
        let ty = f.ty(carried.phi);
        let mut b = self.builder(f);
        let step = self.unknowns.evaluate(&mut b, step);
        let travelled = b.binary(Op::Mul, iteration, step);
        if ty.is_ptr() {
            return b.ptr_add(start, travelled, 1, Flags::NONE);
        }
        let travelled = b.resize(Op::SExt, travelled, ty);
        b.binary(Op::Add, travelled, start)
    }

    /// Maps the induction variables of a loop that `is_wanted` picks to their values in an iteration.
    pub fn set_iteration(
        &self,
        f: &mut Function,
        cloner: &mut Cloner,
        level: usize,
        iteration: Value,
        is_wanted: impl Fn(Value) -> bool,
    ) {
        for carried in self.nest.induction_variables(level).filter(|carried| is_wanted(carried.phi)) {
            let value = self.value_in(f, carried, cloner.value(carried.start), iteration);
            cloner.map(carried.phi, value);
        }
    }

    /// Gives the loop a phi for each recurrence at `level`.
    pub fn open_recurrences(&self, f: &mut Function, cloner: &mut Cloner, level: usize, open: &OpenLoop) {
        for carried in self.nest.recurrences(level) {
            let phi = f.add_phi(open.header, f.ty(carried.phi), &[cloner.value(carried.start)]);
            cloner.map(carried.phi, phi);
        }
    }

    /// The next values are those of `last`, which is `first` unless several iterations are done in one.
    pub fn close_recurrences(&self, f: &mut Function, first: &Cloner, last: &Cloner, level: usize) {
        for carried in self.nest.recurrences(level) {
            f.push_operand(first.value(carried.phi), last.value(carried.next));
        }
    }

    /// Copies the steps of a run whose results `is_wanted` picks, but no invariant.
    pub fn copy_run(
        &self,
        f: &mut Function,
        cloner: &mut Cloner,
        run: Range<usize>,
        is_wanted: impl Fn(Value) -> bool,
    ) {
        // The second arm of the branch that is being copied, and the block after both.
        let mut pending: Option<[Block; 2]> = None;
        for &step in &self.nest.trace.steps[run] {
            match (step, pending) {
                (Step::Node(node), _) if self.nest.forms.is_invariant(node) => {}
                (Step::Node(node), _) if is_wanted(node) => {
                    let copy = cloner.clone_node(f, node);
                    f.insert_before(self.cursor, copy);
                    self.annotate(f, node, copy);
                }
                (Step::Copy { phi, source }, _) if is_wanted(phi) => cloner.map(phi, cloner.value(source)),
                (Step::Fork(branch), _) if is_wanted(branch) => pending = Some(self.copy_fork(f, cloner, branch)),
                (Step::Else, Some([second, join])) => self.jump(f, join, second),
                (Step::Join(block, preds), Some([_, join])) => {
                    self.jump(f, join, join);
                    for phi in f.phis(block).collect::<SmallVec<[Value; 4]>>() {
                        let operands = preds.map(|pred| cloner.value(f.operand(phi, pred)));
                        cloner.map(phi, f.add_phi(join, f.ty(phi), &operands));
                    }
                }
                _ => {}
            }
        }
    }

    fn copy_fork(&self, f: &mut Function, cloner: &Cloner, branch: Value) -> [Block; 2] {
        let [first, second, join] = [(); 3].map(|()| f.add_block());
        let block = self.end_block(f, first);
        let condition = cloner.value(f.operand(branch, 0));
        f.at_end(block, f.loc(branch)).branch(condition, first, second);
        for index in 0..2 {
            f.set_weight(Edge::new(block, index), f.succs(f.block(branch))[index].weight);
        }
        [second, join]
    }

    /// Gives the last block, without a terminator. Alias scopes start anew, as they would have in the original.
    fn finish(&self, f: &mut Function) -> Block {
        for &marker in &self.nest.trace.markers {
            let copy = f.duplicate(marker);
            f.insert_before(self.cursor, copy);
        }
        let block = f.block(self.cursor);
        f.remove(self.cursor);
        block
    }

    /// For a version that has done everything. `cloner` has the last value of all that is used after the trace.
    pub fn leave(self, f: &mut Function, cloner: &Cloner, ssa: &mut SsaUpdater) {
        let trace = &self.nest.trace;
        let values: Vec<Value> = trace.steps.iter().flat_map(|&step| trace.results(f, step)).collect();
        let exit = trace.last_root().exit;
        let end = self.finish(f);
        f.at_end(end, self.loc).terminate(Op::Jump, &[], &[]);
        let jump = cloner.clone_edge(f, exit, end, f.succ(exit).block);
        f.set_weight(jump, 0);
        for value in values {
            let block = f.block(f.definer(value));
            let uses: SmallVec<[Use; 8]> = f.uses(value).filter(|&slot| f.use_block(slot) != block).collect();
            if !uses.is_empty() {
                ssa.reset(f.ty(value));
                ssa.define(block, value);
                ssa.define(end, cloner.value(value));
                uses.into_iter().for_each(|slot| ssa.rewrite_use(f, slot));
            }
        }
    }

    /// For a version that has done `done` iterations of the root. The original does the rest, unless `is_finished`.
    /// That may be given only if nothing after the root uses its values. `cloner` has the last iteration's values.
    pub fn resume(self, f: &mut Function, cloner: &Cloner, done: Value, is_finished: Option<Value>) {
        let mut resumed = Vec::new();
        for carried in &self.nest.forms.carried[0] {
            let value = match carried.step {
                Some(_) => self.value_in(f, carried, carried.start, done),
                None => cloner.value(carried.next),
            };
            resumed.push((carried, value));
        }
        let end = self.finish(f);
        if let Some(is_finished) = is_finished {
            let exit = f.split_edge(self.nest.trace.loops[0].exit);
            f.at_end(end, self.loc).branch(is_finished, exit, self.fallback);
        } else {
            f.at_end(end, self.loc).jump(self.fallback);
        }
        let entry = f.succs(self.fallback)[0].pred_index as usize;
        for (&Carried { phi, start, .. }, value) in resumed {
            // The edges of the checks come first.
            let mut operands = vec![start; f.preds(self.fallback).len() - 1];
            operands.push(value);
            let first = f.add_phi(self.fallback, f.ty(phi), &operands);
            f.set_operand(phi, entry, first);
        }
    }
}
