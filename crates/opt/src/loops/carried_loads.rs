//! Carries what a pointer points to along with the pointer, in a search for the best element.
//!
//! `if (*p > *best) best = p` waits for a load of `best` in each iteration. That is either the element that the last
//! iteration loaded through `p`, or the one that it loaded through `best`, so a phi can hold it. The loop is then an
//! extremum with its index, which the vectorizer takes.
//!
//! Keeps the CFG, but for preheaders.

use graver_ir::analysis::LoopShape;
use graver_ir::{Function, Op, Type, Value};
use smallvec::SmallVec;

use super::prepare::prepare_loops;
use crate::{Context, Pass};

const MAX_NODES: usize = 64;

#[derive(Default)]
pub(crate) struct CarryLoads;

impl Pass for CarryLoads {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !prepare_loops(f, cx) {
            return;
        }
        let loops = cx.analyses.loops(f);
        for id in loops.iter().filter(|&id| loops.own_blocks(id).len() == 1) {
            let Some(shape) = LoopShape::of_innermost(f, loops, id) else { continue };
            let is_chosen = |&phi: &Value| f.ty(phi) == Type::PTR && f.op(shape.next_of(f, phi)) == Op::Select;
            let pointers: SmallVec<[Value; 2]> = f.phis(shape.header).take(MAX_NODES).filter(is_chosen).collect();
            if pointers.is_empty() || !only_reads(f, &shape) {
                continue;
            }
            for phi in pointers {
                if let Some(loads) = loads_of_choices(f, &shape, phi)
                    && cx.rewrites.allow()
                {
                    carry(f, &shape, phi, loads);
                }
            }
        }
    }
}

/// Whether a loop is small, changes no memory, and runs all its nodes once it is entered.
fn only_reads(f: &Function, shape: &LoopShape) -> bool {
    shape.own_nodes(f).nth(MAX_NODES).is_none()
        && shape.own_nodes(f).all(|node| !f.may_clobber(node))
        && shape.runs_to_latch(f)
}

/// The loads through the two pointers that a phi's next value is chosen from, of which one must be the phi.
fn loads_of_choices(f: &Function, shape: &LoopShape, phi: Value) -> Option<[Value; 2]> {
    let next = shape.next_of(f, phi);
    let [_, if_true, if_false] = f.args(next);
    let load_of = |pointer: Value| {
        let is_plain = |node: Value| f.mem(node).is_simple() && !f.mem(node).is_bytewise();
        shape.own_nodes(f).find(|&node| f.op(node) == Op::Load && f.operand(node, 0) == pointer && is_plain(node))
    };
    let loads = [load_of(if_true)?, load_of(if_false)?];
    let is_alike = f.ty(loads[0]) == f.ty(loads[1]) && f.ty(loads[0]).address_space() == 0;
    (is_alike && (if_true == phi) != (if_false == phi)).then_some(loads)
}

fn carry(f: &mut Function, shape: &LoopShape, phi: Value, loads: [Value; 2]) {
    let reload = loads[usize::from(f.operand(loads[1], 0) == phi)];
    let other = loads[usize::from(loads[0] == reload)];
    f.share_load(other, reload);
    let ty = f.ty(reload);
    let start = shape.start_of(f, phi);
    let operand = f.mem(reload).speculated();
    let first = shape.in_preheader(f).load(ty, start, operand);
    let condition = f.operand(shape.next_of(f, phi), 0);
    let next = f.before(f.terminator(shape.latch)).select(condition, loads[0], loads[1]);
    let element = f.add_phi(shape.header, ty, &[]);
    shape.set_phi(f, element, first, next);
    f.replace(reload, element);
}
