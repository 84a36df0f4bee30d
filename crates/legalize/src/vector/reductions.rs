//! Reductions: the two halves of a vector are combined until one lane is left.

use graver_ir::{Flags, IntPred, NodeData, Op, Type, Value};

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
