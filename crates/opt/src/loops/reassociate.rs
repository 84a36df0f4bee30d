//! Reassociation: regroups a sum or a product in a loop, so that its invariant terms are combined once, outside.
//!
//! `x * p * q` becomes `x * (p * q)`. With `arcp`, a division by an invariant becomes a product with its reciprocal.
//! A float that the loop carries is taken last, so that the next iteration waits for one operation only.
//! The new nodes have no flags about wrapping, so this runs after the passes that need those to widen an index.
//!
//! Keeps the CFG, but for new preheaders.

use graver_ir::analysis::{Loop, Loops};
use graver_ir::{Builder, Flags, FnAttrs, Function, NodeData, Op, Props, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::prepare::prepare_loops;
use crate::analysis::terms::{is_associative, may_regroup_floats};
use crate::{Context, Pass, Rewrites};

const MAX_TERMS: usize = 32;
/// A block that runs in a smaller share of the iterations is not worth a register.
const MIN_SHARE: f32 = 0.4;

#[derive(Default)]
pub(crate) struct Reassociate;

#[derive(Clone, Copy)]
struct Term {
    value: Value,
    is_subtracted: bool,
}

type Terms = SmallVec<[Term; 8]>;

/// A tree of one associative operation and, for sums, of its inverse.
struct Expression {
    op: Op,
    flags: Flags,
    /// Each before its operands.
    nodes: SmallVec<[Value; 8]>,
    terms: Terms,
}

impl Pass for Reassociate {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        cx.analyses.need_frequencies(f);
        let analyses = cx.analyses.snapshot();
        let loops = analyses.loops();
        let frequencies = analyses.frequencies();
        for id in loops.iter() {
            let Some(preheader) = loops.preheader(f, id) else { continue };
            let least_frequency = (MIN_SHARE * frequencies.of(loops.header(id))).max(frequencies.of(preheader));
            let mut regrouper = Regrouper { loops, id, outside: f.terminator(preheader), rewrites: &mut cx.rewrites };
            for &block in loops.own_blocks(id).iter().filter(|&&block| frequencies.of(block) > least_frequency) {
                let mut cursor = f.first_node(block);
                while let Some(node) = cursor {
                    cursor = f.next(node);
                    regrouper.visit(f, node);
                }
            }
        }
    }
}

/// The associative operation of the tree that a node can be part of.
#[inline]
fn family(f: &Function, node: Value) -> Option<Op> {
    match f.op(node) {
        op if op.has(Props::FLOAT) && f.attrs.contains(FnAttrs::STRICT_FP) => None,
        Op::Sub => Some(Op::Add),
        Op::FSub if may_regroup_floats(f, node) => Some(Op::FAdd),
        op => is_associative(f, node).then_some(op),
    }
}

fn is_inner(f: &Function, value: Value, user: Value) -> bool {
    f.has_one_use(value)
        && family(f, value).is_some()
        && family(f, value) == family(f, user)
        && f.block(value) == f.block(user)
}

impl Expression {
    fn of(f: &Function, root: Value, op: Op) -> Expression {
        let mut expression =
            Expression { op, flags: Flags::FAST & op.info().flags, nodes: SmallVec::new(), terms: Terms::new() };
        let mut pending: SmallVec<[(Term, bool); 8]> = smallvec![(Term { value: root, is_subtracted: false }, true)];
        while let Some((term, is_node)) = pending.pop() {
            let node = term.value;
            if !is_node || expression.nodes.len() == MAX_TERMS {
                expression.terms.push(term);
                continue;
            }
            expression.nodes.push(node);
            expression.flags &= f.flags(node);
            let [left, right] = f.args(node);
            let is_subtracted = term.is_subtracted != (f.op(node) != op);
            pending.push((Term { value: right, is_subtracted }, is_inner(f, right, node)));
            pending.push((Term { value: left, ..term }, is_inner(f, left, node)));
        }
        expression
    }

    /// Combines terms from left to right, starting with one that is added if there is one.
    fn combine(&self, b: &mut Builder, terms: &[Term]) -> Term {
        let start = terms.iter().position(|term| !term.is_subtracted).unwrap_or(0);
        // Starting with the last term would undo their order, so the others are combined and then taken from it.
        if let (true, [others @ .., last]) = (start > 1 && start + 1 == terms.len(), terms) {
            let others = self.combine(b, others);
            return self.combine(b, &[*last, others]);
        }
        let mut total = terms[start];
        for (_, term) in terms.iter().enumerate().filter(|&(index, _)| index != start) {
            let op = match self.op {
                op if term.is_subtracted == total.is_subtracted => op,
                Op::FAdd => Op::FSub,
                _ => Op::Sub,
            };
            total.value =
                b.node(NodeData::new(op, b.f.ty(total.value)).with_flags(self.flags), &[total.value, term.value]);
        }
        total
    }
}

struct Regrouper<'a, 'r> {
    loops: &'a Loops,
    id: Loop,
    /// The end of the preheader.
    outside: Value,
    rewrites: &'a mut Rewrites<'r>,
}

impl Regrouper<'_, '_> {
    fn is_invariant(&self, f: &Function, value: Value) -> bool {
        !f.defining_block(value).is_some_and(|block| self.loops.contains(self.id, block))
    }

    #[inline]
    fn visit(&mut self, f: &mut Function, node: Value) {
        if f.op(node) == Op::FDiv {
            return self.use_reciprocal(f, node);
        }
        let Some(op) = family(f, node) else { return };
        let has_inner = f.operands(node).iter().any(|&operand| is_inner(f, operand, node));
        if has_inner && !f.users(node).take(1).any(|user| is_inner(f, node, user)) {
            self.regroup(f, node, op);
        }
    }

    fn regroup(&mut self, f: &mut Function, root: Value, op: Op) {
        let ty = f.ty(root);
        // Conditions become branches, and the extension of an index is understood only with its flags.
        if ty == Type::I1
            || op == Op::Add && f.users(root).take(MAX_TERMS).any(|user| matches!(f.op(user), Op::SExt | Op::ZExt))
        {
            return;
        }
        let expression = Expression::of(f, root, op);
        // An addressing mode adds a constant for free.
        let is_offset = |term: &Term| op == Op::Add && f.is_constant(term.value);
        let (invariant, mut varying): (Terms, Terms) =
            expression.terms.iter().copied().partition(|term| self.is_invariant(f, term.value) && !is_offset(term));
        let has_variable = |terms: &[Term]| terms.iter().any(|term| !f.is_constant(term.value));
        let frees_invariants = invariant.len() >= 2 && has_variable(&invariant) && has_variable(&varying);
        let is_carried = |term: &Term| self.leads_back(f, root, term.value);
        let waits_long = |term: &Term| is_carried(term) && !f.operands(root).contains(&term.value);
        let shortens_chain = ty.is_float()
            && varying.iter().filter(|term| is_carried(term)).count() == 1
            && varying.iter().any(waits_long);
        if !frees_invariants && !shortens_chain {
            return;
        }
        // A phi comes late, so that the chain from one iteration to the next is short.
        let rank = |term: &Term| (is_offset(term), is_carried(term), f.op(term.value) == Op::Phi);
        varying.sort_by_key(rank);
        let early = varying.partition_point(|term| rank(term) == (false, false, false));
        if !self.rewrites.allow() {
            return;
        }
        if !invariant.is_empty() {
            let loc = f.loc(root);
            varying.insert(early, expression.combine(&mut Builder { loc, ..f.before(self.outside) }, &invariant));
        }
        // The leftmost term of a tree is never subtracted, so neither is the total.
        let total = expression.combine(&mut f.before(root), &varying);
        debug_assert!(!total.is_subtracted);
        f.replace_uses(root, total.value);
        expression.nodes.iter().for_each(|&node| f.remove(node));
    }

    /// Whether `term` is a phi of the header that takes `root`, or the result of one operation on that.
    fn leads_back(&self, f: &Function, root: Value, term: Value) -> bool {
        let is_near = |&next: &Value| next == root || f.op(next).is_pure() && f.operands(next).contains(&root);
        f.op(term) == Op::Phi
            && f.block(term) == self.loops.header(self.id)
            && f.operands(term).iter().take(2).any(is_near)
    }

    fn use_reciprocal(&mut self, f: &mut Function, division: Value) {
        let [dividend, divisor] = f.args(division);
        let data = f.data(division);
        let is_allowed = data.flags.contains(Flags::ARCP) && !f.attrs.contains(FnAttrs::STRICT_FP);
        let is_worth = self.is_invariant(f, divisor) && !f.is_constant(divisor) && !self.is_invariant(f, dividend);
        if is_allowed
            && is_worth
            && let Some(one) = f.float_constant(data.ty, 1.0)
            && self.rewrites.allow()
        {
            // The reciprocal may be infinite where the quotient is not.
            let data = data.with_flags(data.flags - Flags::NINF);
            let reciprocal = f.before(self.outside).node(data, &[one, divisor]);
            f.set_data(division, NodeData { op: Op::FMul, ..data });
            f.set_operand(division, 1, reciprocal);
            self.visit(f, division);
        }
    }
}
