//! The counter that ends a loop, and the values that it takes.

use graver_ir::{Builder, Function, IntPred, Op, Type, Value};
use smallvec::SmallVec;

use crate::loops::shape::Shape;

/// The comparison that holds on one side of a branch.
pub(super) fn relation(f: &Function, branch: Value, side: usize) -> Option<(IntPred, Value, Value)> {
    let test = f.operand(branch, 0);
    let (Op::ICmp, &[left, right]) = (f.op(test), f.operands(test)) else { return None };
    let pred = if side == 0 { f.int_pred(test) } else { f.int_pred(test).inverse() };
    f.ty(left).is_scalar_int().then_some((pred, left, right))
}

/// The same, with the invariant operand on the right.
pub(super) fn bound(f: &Function, shape: &Shape, branch: Value, side: usize) -> Option<(IntPred, Value, Value)> {
    let (pred, left, right) = relation(f, branch, side)?;
    let ways = [(pred, left, right), (pred.swapped(), right, left)];
    ways.into_iter().find(|way| shape.is_invariant(f, way.2))
}

/// A phi that moves by `step`. The loop goes on while `phi + lead`, which is the phi or its next value, is `pred` `limit`.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub phi: Value,
    pub step: i64,
    pub lead: i64,
    pub pred: IntPred,
    pub limit: Value,
}

impl Counter {
    pub fn of(f: &Function, shape: &Shape) -> Option<Counter> {
        use IntPred::*;
        let side = 1 - shape.latch_exit(f)?.succ_index as usize;
        let (pred, tested, limit) = bound(f, shape, f.terminator(shape.latch), side)?;
        let phi = f.phis(shape.header).find(|&phi| tested == phi || tested == shape.next_of(f, phi))?;
        let next = shape.next_of(f, phi);
        let (Op::Add, &[base, step]) = (f.op(next), f.operands(next)) else { return None };
        let step = f.const_signed(step).filter(|step| base == phi && step.unsigned_abs() < 1 << 30)?;
        let ends = match pred {
            Slt | Sle | Ult | Ule => step > 0,
            Sgt | Sge | Ugt | Uge => step < 0,
            Ne => step.abs() == 1,
            Eq => false,
        };
        (ends && matches!(f.ty(phi), Type::I32 | Type::I64)).then_some(Counter {
            phi,
            step,
            lead: if tested == next { step } else { 0 },
            pred,
            limit,
        })
    }

    /// How far from the limit the phi can get: as far as still passes the test, and then one step more.
    pub fn slack(self) -> i64 {
        let is_inclusive = matches!(self.pred, IntPred::Sle | IntPred::Ule | IntPred::Sge | IntPred::Uge);
        self.step - self.lead - if is_inclusive { 0 } else { self.step.signum() }
    }

    /// Computes, in twice the width, the phi's first value and the last that it can reach. Adds to `conditions` what
    /// makes that right: above all, that the phi doesn't wrap.
    pub fn extremes(self, b: &mut Builder, start: Value, conditions: &mut Conditions) -> [Value; 2] {
        use IntPred::*;
        let Counter { step, lead, pred, .. } = self;
        let ty = b.f.ty(self.phi);
        let [first, limit] = [start, self.limit].map(|value| b.cast(Op::SExt, value, Type::int(2 * ty.bits())));
        let farthest = b.binary_imm(Op::Add, limit, self.slack());
        let distance = if step > 0 { b.binary(Op::Sub, farthest, first) } else { b.binary(Op::Sub, first, farthest) };
        if pred == Ne {
            conditions.push(b.icmp_imm(Sge, distance, 0));
        }
        let distance = b.binary_imm(Op::SMax, distance, 0);
        let trips = b.binary_imm(Op::UDiv, distance, step.abs());
        let travelled = b.binary_imm(Op::Mul, trips, step);
        let last = b.binary(Op::Add, first, travelled);
        let beyond = b.binary_imm(Op::Add, last, step);
        let narrow = b.cast(Op::Trunc, beyond, ty);
        let widened = b.cast(Op::SExt, narrow, b.f.ty(beyond));
        conditions.push(b.icmp(Eq, widened, beyond));
        if matches!(pred, Ult | Ule | Ugt | Uge) {
            let tested_last = b.binary_imm(Op::Add, last, lead);
            conditions.extend([first, limit, tested_last].map(|value| b.icmp_imm(Sge, value, 0)));
        }
        [first, last]
    }
}

pub(super) type Conditions = SmallVec<[Value; 8]>;
