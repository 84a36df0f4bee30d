//! Loop rotation: turns `while (test) body` into `if (test) do body while (test)`.
//!
//! The way into the loop gets its own copy of the header, which leaves the original as the latch. An iteration then
//! takes one branch rather than two, and the body is guaranteed to execute once the loop is entered, so that its
//! invariant code can move out. What the header computes from invariants moves out first: two copies of it would meet
//! in a phi, which hides that it is invariant and, for an address, what it points into.
//!
//! Outer loops go first: a rotation adds blocks only where the loops still to come don't look.

use graver_ir::analysis::{Loop, Loops, budget};
use graver_ir::{Block, Edge, Function, Op, Value};
use smallvec::{SmallVec, smallvec};

use crate::duplicate::{Duplicator, can_duplicate};
use crate::edit::{gather_edges, remove_trivial_phis};
use crate::{Context, Pass};

/// How many instructions a header may have, and how many in a function that should be small.
const MAX_HEADER_SIZE: usize = 20;
const MAX_SMALL_HEADER_SIZE: usize = 4;
/// The work that repairing SSA form may take, for each value of the function.
const WORK_PER_VALUE: usize = 32;

#[derive(Default)]
pub(crate) struct Rotate {
    duplicator: Duplicator,
    old_headers: Vec<Block>,
}

impl Pass for Rotate {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        cx.analyses.need_loops(f);
        let loops = cx.analyses.loops(f);
        let work_limit = self.duplicator.ssa.work() + budget(WORK_PER_VALUE, f.value_count());
        for id in loops.iter().rev() {
            let Some(into_body) = edge_into_body(f, loops, id) else { continue };
            let mut entries: SmallVec<[Edge; 4]> = loops.entry_edges(f, id).collect();
            let is_possible = entries.iter().all(|&edge| f.can_redirect(edge));
            if !is_possible || self.duplicator.ssa.work() > work_limit || !cx.rewrites.allow() {
                continue;
            }
            let invariants = invariant_header_nodes(f, loops, id);
            if !invariants.is_empty() {
                let preheader = loops.preheader(f, id).unwrap_or_else(|| gather_edges(f, into_body.block, &entries));
                for node in invariants {
                    f.speculate(f.terminator(preheader), node);
                }
                entries = smallvec![Edge::new(preheader, 0)];
            }
            // The new header must be this loop's alone.
            if f.single_pred(f.succ(into_body).block).is_none() {
                f.split_edge(into_body);
            }
            let guard = self.duplicator.duplicate(f, into_body.block, &entries, None);
            // The next pass would add this preheader, and have to find the loops once more.
            f.split_edge(Edge { block: guard, ..into_body });
            self.old_headers.push(into_body.block);
        }
        for block in self.old_headers.drain(..) {
            remove_trivial_phis(f, block, || true);
            if let Some(latch) = f.single_pred(block).filter(|&pred| f.op(f.terminator(pred)) == Op::Jump) {
                f.merge_successor(latch);
            }
        }
    }
}

/// The header's edge that stays in the loop, if the loop is worth rotating.
fn edge_into_body(f: &Function, loops: &Loops, id: Loop) -> Option<Edge> {
    let header = loops.header(id);
    let is_inside = |block| loops.contains(id, block);
    let [first, second] = f.succs(header) else { return None };
    if is_inside(first.block) == is_inside(second.block) || f.op(f.terminator(header)) != Op::Branch {
        return None;
    }
    // The other loop passes look for the count in the latch, so that test belongs there even if another is already.
    let is_counted_at_top = tests_counter(f, loops, id, header);
    let is_tested_at_bottom = f.preds(header).iter().filter(|edge| is_inside(edge.block)).all(|edge| {
        f.op(f.terminator(edge.block)) == Op::Branch
            && f.succs(edge.block).iter().any(|succ| !is_inside(succ.block))
            && (!is_counted_at_top || tests_counter(f, loops, id, edge.block))
    });
    let limit = if f.optimizes_for_size() { MAX_SMALL_HEADER_SIZE } else { MAX_HEADER_SIZE };
    let mut instructions = f.nodes(header).filter(|&node| f.op(node) != Op::Phi).enumerate();
    let into_body = Edge::new(header, usize::from(is_inside(second.block)));
    (!is_tested_at_bottom
        && f.succ(into_body).block != header
        && instructions.all(|(count, node)| count < limit && can_duplicate(f, node)))
    .then_some(into_body)
}

/// Whether a block branches on a comparison of an invariant with a variable that moves by a constant.
fn tests_counter(f: &Function, loops: &Loops, id: Loop, block: Block) -> bool {
    let test = f.operand(f.terminator(block), 0);
    let (Op::ICmp, &[left, right]) = (f.op(test), f.operands(test)) else { return false };
    let stepped_from = |value: Value| {
        let is_step = matches!(f.op(value), Op::Add | Op::PtrAdd) && f.is_constant(f.operand(value, 1));
        is_step.then(|| f.operand(value, 0))
    };
    let is_counter = |value: Value| {
        let phi = stepped_from(value).unwrap_or(value);
        f.op(phi) == Op::Phi
            && f.block(phi) == loops.header(id)
            && f.operands(phi).iter().any(|&next| stepped_from(next) == Some(phi))
    };
    let is_invariant = |value: Value| !f.defining_block(value).is_some_and(|home| loops.contains(id, home));
    is_counter(left) && is_invariant(right) || is_counter(right) && is_invariant(left)
}

/// The header's nodes that may as well run once before the loop, in order.
fn invariant_header_nodes(f: &Function, loops: &Loops, id: Loop) -> SmallVec<[Value; 4]> {
    let header = loops.header(id);
    let mut invariants = SmallVec::<[Value; 4]>::new();
    for node in f.nodes(header).filter(|&node| f.is_speculatable(node)) {
        // Only through a phi can the header use what the rest of the loop computes.
        let is_invariant =
            |&operand: &Value| f.defining_block(operand) != Some(header) || invariants.contains(&f.definer(operand));
        if f.operands(node).iter().all(is_invariant) {
            invariants.push(node);
        }
    }
    invariants
}
