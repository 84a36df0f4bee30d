//! Joins consecutive branches that compare one value with constants: into a switch, or into one test of a range.

use graver_ir::values::IntRange;
use graver_ir::{Block, Edge, Function, IntPred, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::simplify::BlockWorklist;
use crate::Context;
use crate::edit::{extend_phis, phis_agree, redirect_like};

/// Fewer comparisons are best left in the order in which they were written.
const MIN_CASES: usize = 4;
/// With one target, fewer suffice: they become a bit test.
const MIN_CASES_OF_ONE_TARGET: usize = 3;
const MAX_CASES: usize = 128;

/// A block that ends in a branch on `tested pred constant`. Weights that are only stated ask for this very order
/// of tests, so it has none of those.
#[derive(Clone, Copy)]
struct ConstantTest {
    block: Block,
    compare: Value,
    pred: IntPred,
    tested: Value,
    constant: Value,
}

impl ConstantTest {
    #[inline]
    fn ending(f: &Function, block: Block) -> Option<ConstantTest> {
        let branch = f.terminator(block);
        if f.op(branch) != Op::Branch || f.op(f.operand(branch, 0)) != Op::ICmp {
            return None;
        }
        let compare = f.operand(branch, 0);
        let [tested, constant] = f.args(compare);
        let has_weights = f.succs(block).iter().any(|succ| succ.weight != 0);
        if has_weights && f.entry_count.is_none() || !f.ty(tested).is_int() || f.const_bits(constant).is_none() {
            return None;
        }
        Some(ConstantTest { block, compare, pred: f.int_pred(compare), tested, constant })
    }

    /// The test of the same value that is all of the block behind successor `exit`, which nothing else enters.
    #[inline]
    fn next(self, f: &Function, exit: usize) -> Option<ConstantTest> {
        let block = f.succs(self.block)[exit].block;
        if f.preds(block).len() != 1 || f.label(block).is_some() {
            return None;
        }
        let next = ConstantTest::ending(f, block)?;
        let is_alone = f.first_node(block) == Some(next.compare) && f.next(next.compare) == f.last_node(block);
        (next.tested == self.tested && is_alone && f.has_one_use(next.compare)).then_some(next)
    }

    /// The edge that an equality test takes if its operands are equal, or if not.
    fn edge(self, is_equal: bool) -> Edge {
        Edge::new(self.block, usize::from((self.pred == IntPred::Eq) != is_equal))
    }

    /// The values for which the branch goes to successor `exit`.
    fn values_to(self, f: &Function, exit: usize) -> Option<IntRange> {
        let constant = IntRange::only(f.const_bits(self.constant)?, f.ty(self.constant).bits());
        constant.satisfying(if exit == 0 { self.pred } else { self.pred.inverse() })
    }
}

/// Whether two edges could leave one block: they enter different blocks, or give the phis the same values.
fn are_compatible(f: &Function, first: Edge, second: Edge) -> bool {
    f.succ(first).block != f.succ(second).block || phis_agree(f, first, second)
}

/// Returns whether `head` now ends in a switch.
pub(super) fn form_switch(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, head: Block) -> bool {
    let Some(first) = ConstantTest::ending(f, head).filter(|test| test.pred.is_equality()) else { return false };
    let mut tests = SmallVec::<[ConstantTest; 8]>::new();
    let mut last = first;
    tests.push(first);
    while let Some(next) = last.next(f, last.edge(false).succ_index as usize)
        && next.pred.is_equality()
        && tests.len() < MAX_CASES
        && tests
            .iter()
            .all(|test| test.constant != next.constant && are_compatible(f, test.edge(true), next.edge(true)))
    {
        tests.push(next);
        last = next;
    }
    let has_one_target = tests.iter().all(|test| f.succ(test.edge(true)).block == f.succ(first.edge(true)).block);
    if tests.len() < if has_one_target { MIN_CASES_OF_ONE_TARGET } else { MIN_CASES }
        || !tests.iter().all(|test| are_compatible(f, test.edge(true), last.edge(false)))
        || !cx.rewrites.allow()
    {
        return false;
    }
    let flows = flows_out_of(f, &tests);
    let switch = f.terminator(head);
    if first.pred == IntPred::Eq {
        f.swap_succs(head, 0, 1);
    }
    f.set_data(switch, NodeData::new(Op::Switch, Type::VOID));
    f.set_operands(switch, &[first.tested, first.constant]);
    for test in &tests[1..] {
        let case = f.succ(test.edge(true));
        f.push_operand(switch, test.constant);
        f.add_edge(head, case.block);
        extend_phis(f, case.block, case.pred_index as usize, |_, value| value);
    }
    redirect_like(f, Edge::new(head, 0), last.edge(false), |_, value| value);
    tests[1..].iter().for_each(|test| f.remove_block(test.block));
    if let Some(flows) = flows {
        f.set_flows(head, &flows);
    }
    f.remove_if_dead(first.compare);
    work.push_succs(f, head);
    true
}

/// How much leaves a weighted chain of tests at its end, and then at each test.
fn flows_out_of(f: &Function, tests: &[ConstantTest]) -> Option<SmallVec<[f32; 8]>> {
    f.weighted_share(tests[0].edge(true))?;
    let mut flows = SmallVec::from_slice(&[1.0]);
    for test in tests {
        let reaching = flows[0];
        let [staying, leaving] = [false, true].map(|is_equal| f.weighted_share(test.edge(is_equal)).unwrap_or(0.5));
        flows[0] = reaching * staying;
        flows.push(reaching * leaving);
    }
    Some(flows)
}

/// Makes one comparison of two that share a target, if the values that reach the other are consecutive.
pub(super) fn join_range_tests(f: &mut Function, cx: &mut Context, work: &mut BlockWorklist, head: Block) -> bool {
    let Some(first) = ConstantTest::ending(f, head) else { return false };
    let pair = (0..2).find_map(|onward| {
        let second = first.next(f, onward)?;
        let shared = (0..2).find(|&exit| f.succs(second.block)[exit].block == f.succs(head)[1 - onward].block)?;
        let outer = first.values_to(f, onward)?;
        let inner = second.values_to(f, 1 - shared)?;
        // Otherwise the two overlap at both ends.
        let both = outer.intersect(inner).filter(|&both| outer.includes(both) && inner.includes(both))?;
        let is_possible =
            !both.is_full() && phis_agree(f, Edge::new(head, 1 - onward), Edge::new(second.block, shared));
        is_possible.then_some((onward, Edge::new(second.block, 1 - shared), both))
    });
    let Some((onward, exit, both)) = pair else { return false };
    if !are_compatible(f, Edge::new(head, 1 - onward), exit) || !cx.rewrites.allow() {
        return false;
    }
    let share_within = f.weighted_share(Edge::new(head, onward)).map(|it| it * f.weighted_share(exit).unwrap_or(1.0));
    let branch = f.terminator(head);
    let mut b = f.before(branch);
    let offset = b.binary_imm(Op::Add, first.tested, (both.unrolled().0 as i64).wrapping_neg());
    let count = b.f.constant(b.f.ty(offset), both.span() + 1);
    let is_within = b.icmp(IntPred::Ult, offset, count);
    f.set_operand(branch, 0, is_within);
    redirect_like(f, Edge::new(head, onward), exit, |_, value| value);
    f.swap_succs(head, 0, onward);
    if let Some(share) = share_within {
        f.set_flows(head, &[share, 1.0 - share]);
    }
    f.remove_block(exit.block);
    f.remove_if_dead(first.compare);
    work.push_succs(f, head);
    true
}
