//! Does several iterations of a tiny counted loop for each test and branch.
//!
//! A loop whose body is that many copies goes in front of the original. It always leaves the original at least one
//! iteration, so what follows the loop sees no change.

use graver_ir::{Edge, EntityRef, FnAttrs, Function, IntPred, Op, Type, Value};
use smallvec::SmallVec;

use super::induction::{Induction, Trips};
use super::shape::{Shape, expect_few_trips, prepare_loops};
use crate::edit::duplicate_with;
use crate::{Context, Pass};

const COPIES: usize = 4;
/// Besides the counter's step, its test and the branch.
const MAX_BODY_SIZE: usize = 5;
/// With fewer iterations, by the branch weights or for certain, the way in costs more than is saved.
const MIN_TRIPS: u32 = 4 * COPIES as u32;
const MAX_NODES: usize = 32;

#[derive(Default)]
pub(crate) struct Repeat {
    /// The last copy of each value of the loop. Other entries are stale.
    copies: Vec<Value>,
}

impl Pass for Repeat {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if f.attrs.contains(FnAttrs::OPT_SIZE) || !prepare_loops(f, cx) {
            return;
        }
        let loops = &cx.analyses.loops;
        for id in loops.iter().filter(|&id| loops.blocks(id).len() == 1) {
            let Some(shape) = Shape::of(f, loops, id).filter(|shape| is_tiny(f, shape)) else { continue };
            let induction = Induction::of(f, shape);
            let Some(trips) = Trips::of(f, &induction).filter(|trips| trips.is_computable(f, &induction)) else {
                continue;
            };
            let [leaving, staying] =
                [0, 1].map(|other| f.succs(shape.latch)[trips.exit.succ_index as usize ^ other].weight);
            if staying / MIN_TRIPS >= leaving && trips.constant(MIN_TRIPS.into()).is_none() && cx.rewrites.allow() {
                self.repeat(f, &shape, &trips);
            }
        }
    }
}

fn is_tiny(f: &Function, shape: &Shape) -> bool {
    let size = |node: Value| match f.op(node) {
        _ if f.ty(node).is_vector() || f.result_count(node) > 1 => None,
        Op::Phi | Op::PtrAdd | Op::ZExt | Op::SExt | Op::Trunc => Some(0),
        Op::Load | Op::Store | Op::Branch => Some(1),
        op => op.is_pure().then_some(1),
    };
    let total: Option<usize> = shape.own_nodes(f).take(MAX_NODES).map(size).sum();
    total.is_some_and(|total| total <= MAX_BODY_SIZE + 3) && shape.own_nodes(f).nth(MAX_NODES).is_none()
}

impl Repeat {
    fn repeat(&mut self, f: &mut Function, shape: &Shape, trips: &Trips) {
        let loc = f.loc(f.terminator(shape.header));
        let zero = f.constant(Type::I64, 0);
        let mut b = shape.in_preheader(f);
        let last = trips.emit_last_iteration(&mut b);
        let count = b.binary_imm(Op::And, last, -(COPIES as i64));
        let is_short = b.icmp(IntPred::Eq, count, zero);
        let phis: SmallVec<[Value; 4]> = f.phis(shape.header).collect();
        let starts: SmallVec<[Value; 4]> = phis.iter().map(|&phi| shape.start_of(f, phi)).collect();
        let resume = f.split_block(f.terminator(shape.preheader));
        let body = f.add_block();
        let rest = Shape { preheader: resume, ..*shape };
        f.at_end(shape.preheader, loc).branch(is_short, resume, body);
        f.set_weight(Edge::new(shape.preheader, 0), 1);
        f.set_weight(Edge::new(shape.preheader, 1), 3);

        let done = f.add_phi(body, Type::I64, &[zero]);
        let carried: SmallVec<[Value; 4]> =
            starts.iter().map(|&start| f.add_phi(body, f.ty(start), &[start])).collect();
        let mut values = carried.clone();
        let nodes: SmallVec<[Value; 16]> =
            rest.own_nodes(f).skip(phis.len()).filter(|&node| f.op(node) != Op::Branch).collect();
        self.copies.resize(self.copies.len().max(f.value_count()), zero);
        for _ in 0..COPIES {
            phis.iter().zip(&values).for_each(|(phi, &value)| self.copies[phi.index()] = value);
            for &node in &nodes {
                let copy = duplicate_with(f, node, |f, operand| self.copy_of(f, &rest, operand));
                f.append(body, copy);
                self.copies[node.index()] = copy;
            }
            values = phis.iter().map(|&phi| self.copy_of(f, &rest, rest.next_of(f, phi))).collect();
        }
        let mut b = f.at_end(body, loc);
        let next = b.binary_imm(Op::Add, done, COPIES as i64);
        let goes_on = b.icmp(IntPred::Ne, next, count);
        b.branch(goes_on, body, resume);
        f.push_operand(done, next);
        for (index, &phi) in phis.iter().enumerate() {
            f.push_operand(carried[index], values[index]);
            let resumed = f.add_phi(resume, f.ty(phi), &[starts[index], values[index]]);
            rest.set_phi(f, phi, resumed, rest.next_of(f, phi));
        }
        expect_few_trips(f, &rest);
    }

    fn copy_of(&self, f: &Function, shape: &Shape, value: Value) -> Value {
        if shape.is_invariant(f, value) { value } else { self.copies[value.index()] }
    }
}
