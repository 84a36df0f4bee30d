//! Sees the lanes of a bundle as one operation, or as two, and lines up their operands.

use graver_ir::{Flags, NodeData, Op, Props, Value, low_mask};
use smallvec::{SmallVec, smallvec};

use super::graph::Graph;
use crate::analysis::address::Address;

/// How far into their operands two values are compared.
const LOOKAHEAD: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    Value(Value),
    /// An integer that the function may have no constant for.
    Number(u64),
}

/// One way to compute a lane.
pub(super) struct LaneOperation {
    /// `None` for an operation that only passes its first operand on.
    pub node: Option<Value>,
    pub data: NodeData,
    pub operands: SmallVec<[Operand; 3]>,
}

type LaneOperations = SmallVec<[LaneOperation; 4]>;

impl Graph<'_, '_> {
    /// All have the same types of operands, and at most two opcodes. Their nodes are in one block.
    pub fn align_operations(&self, lanes: &[Value]) -> Option<LaneOperations> {
        let mut operations = self.alike(lanes).or_else(|| self.padded(lanes)).or_else(|| self.alternating(lanes))?;
        let mut blocks = operations.iter().filter_map(|operation| operation.node).map(|node| self.f.block(node));
        let first = blocks.next()?;
        if blocks.any(|block| block != first) {
            return None;
        }
        // A lane that can't swap its operands is the best guide for the others.
        let commutes = |operation: &LaneOperation| operation.data.op.has(Props::COMMUTES) && operation.node.is_some();
        let guide = operations.iter().position(|operation| !commutes(operation)).unwrap_or(0);
        let upwards = (guide + 1..lanes.len()).map(|lane| (lane, lane - 1));
        for (lane, neighbour) in (0..guide).rev().map(|lane| (lane, lane + 1)).chain(upwards) {
            if commutes(&operations[lane]) && self.fits_better_swapped(&operations, lane, neighbour) {
                operations[lane].operands.swap(0, 1);
            }
        }
        Some(operations)
    }

    fn as_it_is(&self, node: Value) -> LaneOperation {
        let operands = self.f.operands(node).iter().map(|&operand| Operand::Value(operand)).collect();
        LaneOperation { node: Some(node), data: self.f.data(node), operands }
    }

    fn alike(&self, lanes: &[Value]) -> Option<LaneOperations> {
        let f = self.f;
        let first = lanes[0];
        let operation = |&lane: &Value| {
            let is_alike = f.op(lane) == f.op(first)
                && self.is_lanewise(lane)
                && f.ty(f.operand(lane, 0)) == f.ty(f.operand(first, 0));
            if !is_alike {
                return None;
            }
            let mut operation = self.as_it_is(lane);
            if operation.data.payload != f.data(first).payload {
                let is_mirrored = match f.op(lane) {
                    Op::ICmp => f.int_pred(lane).swapped() == f.int_pred(first),
                    Op::FCmp => f.float_pred(lane).swapped() == f.float_pred(first),
                    _ => false,
                };
                if !is_mirrored {
                    return None;
                }
                operation.data.payload = f.data(first).payload;
                operation.operands.swap(0, 1);
            }
            Some(operation)
        };
        lanes.iter().map(operation).collect()
    }

    /// An operation with constants, some of whose lanes the combiner has simplified: `x + 0`, `x >> 0` or `x * 4`.
    fn padded(&self, lanes: &[Value]) -> Option<LaneOperations> {
        use Op::*;
        let f = self.f;
        let ty = f.ty(lanes[0]);
        let has_constant =
            |lane: Value, op: Op| f.op(lane) == op && self.is_lanewise(lane) && f.op(f.operand(lane, 1)) == Const;
        let shift = |lane: Value| f.const_bits(f.operand(lane, 1)).filter(|&amount| amount < ty.bits().into());
        let is_factor = |lane: Value| has_constant(lane, Shl) && shift(lane).is_some();
        let suits = |lane: Value, op: Op| has_constant(lane, op) || op == Mul && is_factor(lane);
        let is_common = |&op: &Op| {
            lanes.iter().any(|&lane| has_constant(lane, op))
                && 2 * lanes.iter().filter(|&&lane| suits(lane, op)).count() >= lanes.len()
        };
        let op = [Mul, Add, Shl, LShr, AShr, And, Or, Xor].into_iter().find(is_common).filter(|_| ty.bits() > 1)?;
        let identity = match op {
            Mul => 1,
            And => low_mask(ty.bits()),
            _ => 0,
        };
        let data = NodeData::new(op, ty);
        let operation = |&lane: &Value| match lane {
            _ if has_constant(lane, op) => Some(self.as_it_is(lane)),
            _ if suits(lane, op) => {
                let operands = smallvec![Operand::Value(f.operand(lane, 0)), Operand::Number(1 << shift(lane)?)];
                Some(LaneOperation { node: Some(lane), data, operands })
            }
            _ => {
                let operands = smallvec![Operand::Value(lane), Operand::Number(identity)];
                Some(LaneOperation { node: None, data: data.with_flags(Flags::all()), operands })
            }
        };
        lanes.iter().map(operation).collect()
    }

    fn alternating(&self, lanes: &[Value]) -> Option<LaneOperations> {
        let f = self.f;
        let is_binary = |lane: Value| {
            let op = f.op(lane);
            (op.has(Props::BINARY) || matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::MinNum | Op::MaxNum))
                && self.is_lanewise(lane)
        };
        let first = f.op(lanes[0]);
        let second = lanes.iter().map(|&lane| f.op(lane)).find(|&op| op != first)?;
        let fits = |&lane: &Value| is_binary(lane) && [first, second].contains(&f.op(lane));
        lanes.iter().all(fits).then(|| lanes.iter().map(|&lane| self.as_it_is(lane)).collect())
    }

    fn fits_better_swapped(&self, operations: &[LaneOperation], lane: usize, neighbour: usize) -> bool {
        let (&[Operand::Value(a), Operand::Value(b), ..], &[Operand::Value(left), Operand::Value(right), ..]) =
            (&operations[lane].operands[..], &operations[neighbour].operands[..])
        else {
            return false;
        };
        let score = |own: Value, other: Value| match lane > neighbour {
            true => self.lookahead_score(other, own, LOOKAHEAD),
            false => self.lookahead_score(own, other, LOOKAHEAD),
        };
        score(b, left) + score(a, right) > score(a, left) + score(b, right)
    }

    /// How well `next` would do in the lane after that of `value`.
    fn lookahead_score(&self, value: Value, next: Value, depth: u32) -> u32 {
        let f = self.f;
        match f.op(value) {
            _ if value == next => 5,
            op if op != f.op(next) => 0,
            Op::Load => {
                let [first, second] = [value, next].map(|load| Address::of(f, f.operand(load, 0)));
                match second.distance_from(&first) {
                    Some(distance) if distance == f.ty(value).store_size().into() => 6,
                    Some(_) => 3,
                    None => 1,
                }
            }
            Op::ExtractElement if f.operand(value, 0) == f.operand(next, 0) => 5,
            op if op.is_pure() && depth > 0 => {
                let score = |order: [usize; 3]| -> u32 {
                    let pairs = f.operands(value).iter().zip(order);
                    pairs
                        .map(|(&operand, other)| self.lookahead_score(operand, f.operand(next, other), depth - 1))
                        .sum()
                };
                let swapped = if op.has(Props::COMMUTES) { score([1, 0, 2]) } else { 0 };
                1 + score([0, 1, 2]).max(swapped)
            }
            _ => 1,
        }
    }
}
