//! The steps for induction variables that are wanted as vectors.
//!
//! An index has 64 bits for the sake of addresses. To compare it or to make a float of it, 32 take half the registers,
//! and instructions that every target has.

use graver_ir::{IntPred, NodeData, Op, Type, Value};

use super::Planner;
use crate::analysis::scalar_evolution::{AddRec, Assumption, LinearTerm};
use crate::vector_plan::StepId;

/// What an index is assumed to fit. The spare bit leaves room for a bound beyond all its values.
const INDEX_BITS: u32 = 30;
const MAX_STEP: u64 = 1 << 8;

impl<'a> Planner<'a> {
    /// A vector of the values that a recurrence has in the iterations of the lanes.
    pub(super) fn induction(&mut self, add_rec: &AddRec, ty: Type) -> StepId {
        let lanes = self.out.lanes;
        let step = add_rec.step;
        let integer = if ty.is_ptr() { Type::I64 } else { ty };
        let start = self.evaluate(add_rec, ty, self.first, 0);
        let first_offset = step.wrapping_mul(self.lane_of(0).into());
        let lane_step = if self.is_descending { step.wrapping_neg() } else { step };
        let plan = self.plan();
        let add = if ty.is_ptr() { NodeData::ptr_add(ty, 1) } else { NodeData::new(Op::Add, ty) };
        let starts = plan.splat(start, lanes);
        let offsets = plan.series(integer.vector(lanes), first_offset, lane_step);
        let first = plan.widen(add, &[starts, offsets]);
        let carried = plan.carried(first);
        let stride = plan.constant(integer.vector(lanes), step.wrapping_mul(lanes.into()) as u64);
        self.increments.push((carried, add, stride));
        carried
    }

    pub(super) fn assume_fits(&mut self, add_rec: &AddRec, bits: u32, is_signed: bool) {
        let assumption = Assumption::Fits { add_rec: add_rec.clone(), bits, is_signed };
        if !self.out.assumptions.contains(&assumption) {
            self.out.assumptions.push(assumption);
        }
    }

    /// The recurrence of an `i64` that is likely to stay small.
    fn small_index(&self, value: Value) -> Option<&'a AddRec> {
        let f = self.f;
        let is_narrow =
            |term: &LinearTerm| matches!(f.op(term.value), Op::SExt | Op::ZExt) && term.factor.unsigned_abs() == 1;
        self.add_rec(value).filter(|add_rec| {
            f.ty(value) == Type::I64
                && add_rec.step.unsigned_abs() <= MAX_STEP
                && add_rec.start.constant.unsigned_abs() < 1 << (INDEX_BITS - 2)
                && add_rec.start.terms.iter().all(is_narrow)
        })
    }

    /// A conversion of an index to a float, or its comparison with an invariant, in 32 bits.
    pub(super) fn on_narrow_index(&mut self, node: Value) -> Option<StepId> {
        let f = self.f;
        // With an early exit, the count that is checked may be far more than the true one.
        if !self.candidate.exits.early.is_empty() {
            return None;
        }
        let has_narrow_data = || self.candidate.accesses.list.iter().any(|access| access.ty.bits() < 64);
        match (f.op(node), f.operands(node)) {
            (op @ (Op::SiToFp | Op::UiToFp), &[index]) => {
                let add_rec = self.small_index(index)?;
                self.assume_fits(add_rec, INDEX_BITS, op == Op::SiToFp);
                let indices = self.induction(add_rec, Type::I32);
                Some(self.plan().widen(NodeData::new(Op::SiToFp, f.ty(node)), &[indices]))
            }
            (Op::ICmp, &[left, right]) if has_narrow_data() => {
                let pred = f.int_pred(node);
                self.compare_index(pred, left, right).or_else(|| self.compare_index(pred.swapped(), right, left))
            }
            _ => None,
        }
    }

    fn compare_index(&mut self, pred: IntPred, index: Value, bound: Value) -> Option<StepId> {
        let add_rec = self.small_index(index).filter(|_| self.candidate.body.position(bound).is_none())?;
        self.assume_fits(add_rec, INDEX_BITS, !pred.is_unsigned());
        let indices = self.induction(add_rec, Type::I32);
        let lanes = self.out.lanes;
        let plan = &mut self.out.plan;
        let bound = plan.input(self.f, bound);
        let [least, greatest] = [i32::MIN, i32::MAX].map(|limit| plan.constant(Type::I64, i64::from(limit) as u64));
        let clamped = if pred.is_unsigned() {
            plan.binary(Op::UMin, bound, greatest)
        } else {
            let lowered = plan.binary(Op::SMin, bound, greatest);
            plan.binary(Op::SMax, lowered, least)
        };
        let narrow = plan.resize(Op::SExt, clamped, Type::I32);
        let bounds = plan.splat(narrow, lanes);
        Some(plan.widen(NodeData::icmp(pred.to_signed(), Type::I32), &[indices, bounds]))
    }
}
