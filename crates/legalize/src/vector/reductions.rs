//! Reductions: the two halves of a vector are combined until one lane is left.

use graver_ir::{Flags, IntPred, NodeData, Op, Type, Value};

use super::idioms::REGISTER_BITS;
use crate::rewriter::Rewriter;

impl Rewriter<'_> {
    pub(super) fn expand_reduction(&mut self, node: Value) -> Value {
        let data = self.f.data(node);
        let operands = self.f.operands(node);
        let vector = operands[operands.len() - 1];
        let start = (operands.len() > 1).then(|| operands[0]);
        let lanes = self.ty(vector).lanes();
        let step = NodeData { op: data.op.reduction_step().expect("a reduction"), ..data };
        if data.ty == Type::I1 {
            return self.reduce_mask(step.op, vector);
        }
        let is_ordered = start.is_some() && !data.flags.contains(Flags::REASSOC);
        if !is_ordered && self.reduces_in_place(step.op, self.ty(vector)) {
            let total = self.reduce_in_register(step, vector);
            let start = start.filter(|&start| !self.is_neutral(step, start));
            return start.map_or(total, |start| self.node(step, &[start, total]));
        }
        if lanes <= 2 || is_ordered {
            let mut total = start.unwrap_or_else(|| self.lane(vector, 0));
            for lane in u32::from(start.is_none())..lanes {
                let lane = self.lane(vector, lane);
                total = self.node(step, &[total, lane]);
            }
            return total;
        }
        let reduce = |rewriter: &mut Self, start: Option<Value>, vector| match start {
            Some(start) => rewriter.node(data, &[start, vector]),
            None => rewriter.node(data, &[vector]),
        };
        let half = lanes.next_power_of_two() / 2;
        let low = self.slice(vector, 0, half);
        let high = self.slice(vector, half, lanes - half);
        if lanes.is_power_of_two() {
            let combined = self.node(NodeData { ty: self.ty(low), ..step }, &[low, high]);
            return reduce(self, start, combined);
        }
        let low = reduce(self, start, low);
        let high = reduce(self, start.map(|_| low), high);
        if start.is_some() { high } else { self.node(step, &[low, high]) }
    }

    /// Whether the vector fills a short register, and `step` is sure to be cheap on all its lanes.
    fn reduces_in_place(&self, step: Op, ty: Type) -> bool {
        let is_cheap = match step {
            Op::Add | Op::And | Op::Or | Op::Xor => true,
            Op::FAdd | Op::FMul => ty.element() == Type::F32,
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => ty.bits() <= 32,
            _ => false,
        };
        is_cheap && self.is_legal(ty) && ty.total_bits() == REGISTER_BITS
    }

    fn is_neutral(&self, step: NodeData, start: Value) -> bool {
        let is_negative_zero = self.f.const_bits(start) == Some(1 << (step.ty.bits() - 1));
        step.op == Op::FAdd && (is_negative_zero || self.f.is_zero(start) && step.flags.contains(Flags::NSZ))
    }

    /// The upper lanes hold anything, but keeping them spares each step a copy.
    fn reduce_in_register(&mut self, step: NodeData, mut vector: Value) -> Value {
        let ty = self.ty(vector);
        let nothing = self.f.poison(ty);
        for half in (0..ty.lanes().ilog2()).rev().map(|log2| 1 << log2) {
            let upper = self.shuffle(vector, nothing, (0..ty.lanes()).map(|lane| (lane < half).then_some(half + lane)));
            vector = self.node(NodeData { ty, ..step }, &[upper, vector]);
        }
        self.lane(vector, 0)
    }

    fn reduce_mask(&mut self, step: Op, mask: Value) -> Value {
        let bits = self.cast(Op::Bitcast, mask, Type::int(self.ty(mask).lanes()));
        match step {
            // As a signed number, true is less than false.
            Op::And | Op::Mul | Op::UMin | Op::SMax => self.icmp(IntPred::Eq, bits, -1),
            Op::Or | Op::UMax | Op::SMin => self.icmp(IntPred::Ne, bits, 0),
            _ => {
                let count = self.op(Op::Ctpop, &[bits]);
                self.cast(Op::Trunc, count, Type::I1)
            }
        }
    }
}
