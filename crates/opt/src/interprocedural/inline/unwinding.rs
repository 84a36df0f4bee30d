//! Sends the exceptions that leave a body inlined at an `Invoke` to that invoke's landing pad.

use graver_ir::{Block, Edge, FnAttrs, Function, LandingClauses, NodeData, Op, Value};
use smallvec::SmallVec;

use crate::edit::extend_phis;

/// Each call that is inlined gets a copy of the pad's phi operands, and each pad a copy of its clauses.
const MAX_PAD_WIDTH: usize = 256;

/// Whether an invoke's landing pad has too many phis or clauses to take in more calls.
pub(super) fn has_wide_pad(f: &Function, invoke: Value) -> bool {
    let block = f.succs(f.block(invoke))[1].block;
    f.phis(block).nth(MAX_PAD_WIDTH).is_some() || f.operands(landing_pad(f, block)).len() > MAX_PAD_WIDTH
}

/// `blocks` are the copied ones. The invoke must still have its unwinding edge, which serves as the model.
pub(super) fn redirect(f: &mut Function, invoke: Value, blocks: impl Iterator<Item = Block>) {
    let model = Edge::new(f.block(invoke), 1);
    let pad = landing_pad(f, f.succ(model).block);
    let mut handler = None;
    for block in blocks {
        if f.is_landing_pad(block) {
            add_clauses(f, landing_pad(f, block), pad);
        }
        if f.op(f.terminator(block)) == Op::Resume {
            let handler = handler.get_or_insert_with(|| SharedHandler::split_off(f, pad));
            handler.resume_here(f, block, model);
        }
        if !f.call_site(invoke).attrs.contains(FnAttrs::NO_UNWIND) {
            make_invokes(f, block, model);
        }
    }
}

fn landing_pad(f: &Function, block: Block) -> Value {
    f.nodes(block).find(|&node| f.op(node) == Op::LandingPad).expect("unwinding enters a landing pad")
}

/// Whether a landing pad has an empty filter, as one does that aborts a panic within a panic.
pub(crate) fn stops_everything(f: &Function, pad: Value) -> bool {
    let clauses = f.landing_clauses(pad);
    clauses.has_filter && f.operands(pad).len() == clauses.catches as usize
}

/// Makes an inner pad stop for whatever the outer one would. If `inner` has a filter, that is empty.
fn add_clauses(f: &mut Function, inner: Value, outer: Value) {
    if stops_everything(f, inner) {
        return;
    }
    let own = f.landing_clauses(inner);
    let added = f.landing_clauses(outer);
    let mut catches = own.catches;
    for index in 0..f.operands(outer).len() {
        let clause = f.operand(outer, index);
        let is_catch = index < added.catches as usize;
        if !is_catch || !f.operands(inner).contains(&clause) {
            f.push_operand(inner, clause);
            catches += u32::from(is_catch);
        }
    }
    let clauses = LandingClauses { catches, is_cleanup: own.is_cleanup || added.is_cleanup, ..added };
    f.set_data(inner, NodeData::landing_pad(clauses));
}

fn make_invokes(f: &mut Function, block: Block, model: Edge) {
    let mut cursor = f.prev(f.terminator(block));
    while let Some(node) = cursor {
        cursor = f.prev(node);
        if f.op(node) == Op::Call && !f.call_site(node).attrs.contains(FnAttrs::NO_UNWIND) {
            let rest = f.split_block(f.next(node).expect("a terminator"));
            f.set_data(node, NodeData { op: Op::Invoke, ..f.data(node) });
            let target = f.succ(model);
            f.add_edge(block, rest);
            f.add_edge(block, target.block);
            extend_phis(f, target.block, target.pred_index as usize, |_, value| value);
        }
    }
}

/// What follows the outer landing pad, in a block of its own that a `Resume` can jump to.
struct SharedHandler {
    block: Block,
    /// Each phi and each result of the pad, and the phi here that stands for it.
    phis: SmallVec<[(Value, Value); 4]>,
}

impl SharedHandler {
    fn split_off(f: &mut Function, pad: Value) -> SharedHandler {
        let pad_block = f.block(pad);
        let block = f.split_block(f.next(pad).expect("a terminator"));
        f.at_end(pad_block, f.loc(pad)).jump(block);
        let values: SmallVec<[Value; 4]> = f.phis(pad_block).chain(f.results(pad)).collect();
        let mut phis = SmallVec::new();
        for old in values {
            let phi = f.add_phi(block, f.ty(old), &[]);
            f.replace_uses(old, phi);
            f.push_operand(phi, old);
            phis.push((old, phi));
        }
        SharedHandler { block, phis }
    }

    fn resume_here(&self, f: &mut Function, from: Block, model: Edge) {
        let resume = f.terminator(from);
        let loc = f.loc(f.terminator(from));
        for &(old, phi) in &self.phis {
            let operand = match f.op(old) {
                Op::Phi => f.operand(old, f.succ(model).pred_index as usize),
                op => f.operand(resume, usize::from(op == Op::Result)),
            };
            f.push_operand(phi, operand);
        }
        f.remove(resume);
        f.at_end(from, loc).jump(self.block);
    }
}
