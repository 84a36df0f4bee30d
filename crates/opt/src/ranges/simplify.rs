//! What an operation becomes, given the operands that can occur: one of them, a simpler operation, or the same with more
//! flags.

use graver_ir::values::IntRange;
use graver_ir::{Flags, Function, IntPred, Module, NodeData, Op, Value, low_mask};

use super::order::Prover;
use super::{RangeFacts, is_tracked};

pub(super) enum Simpler {
    Operand(usize),
    /// On the same operands.
    Operation(NodeData),
}

/// A pure instruction of a tracked type, and what is known where it stands.
pub(super) struct Site<'a> {
    pub f: &'a Function,
    pub module: &'a Module,
    pub facts: &'a RangeFacts,
    pub node: Value,
}

impl Site<'_> {
    #[inline]
    pub fn simpler(&self) -> Option<Simpler> {
        let data = self.f.data(self.node);
        let as_op = |op| Some(Simpler::Operation(NodeData { op, ..data }));
        let with_flags = |flags: Flags| {
            (!data.flags.contains(flags)).then(|| Simpler::Operation(data.with_flags(data.flags | flags)))
        };
        let first_if = |holds: bool| holds.then_some(Simpler::Operand(0));
        match data.op {
            Op::Add | Op::Sub | Op::Mul if data.ty.bits() > 1 => with_flags(self.no_wrap_flags(data.op, data.flags)),
            Op::SExt if self.is_non_negative(0) => {
                Some(Simpler::Operation(NodeData::new(Op::ZExt, data.ty).with_flags(Flags::NNEG)))
            }
            Op::AShr if self.is_non_negative(0) => as_op(Op::LShr),
            Op::SDiv if self.is_non_negative(0) && self.is_non_negative(1) => as_op(Op::UDiv),
            Op::SRem if self.is_non_negative(0) && self.is_non_negative(1) => as_op(Op::URem),
            Op::USubSat if self.holds(IntPred::Uge) => {
                Some(Simpler::Operation(NodeData::new(Op::Sub, data.ty).with_flags(Flags::NUW)))
            }
            Op::Ctlz | Op::Cttz if !self.interval(0).contains(0) => with_flags(Flags::EDGE_POISON),
            Op::Trunc if is_tracked(self.f.ty(self.f.operand(self.node, 0))) => {
                let (_, greatest) = self.interval(0).unsigned();
                if greatest <= low_mask(data.ty.bits()) { with_flags(Flags::NUW) } else { None }
            }
            Op::And => {
                let mask = self.f.const_bits(self.f.operand(self.node, 1))?;
                let (_, greatest) = self.interval(0).unsigned();
                first_if(mask == low_mask(mask.count_ones()) && greatest <= mask)
            }
            Op::URem => first_if(self.holds(IntPred::Ult)),
            Op::Abs => first_if(self.is_non_negative(0)),
            Op::UMin => self.extremum(IntPred::Ule),
            Op::UMax => self.extremum(IntPred::Uge),
            Op::SMin => self.extremum(IntPred::Sle),
            Op::SMax => self.extremum(IntPred::Sge),
            _ => None,
        }
    }

    /// `known`, and the flags that a sum, difference or product of the operands is seen to deserve.
    pub fn no_wrap_flags(&self, op: Op, known: Flags) -> Flags {
        let mut flags = known;
        if !flags.contains(Flags::NUW) && (self.fits(op, false) || self.fits_by_relation(op)) {
            flags |= Flags::NUW;
        }
        if !flags.contains(Flags::NSW) && self.fits(op, true) {
            flags |= Flags::NSW;
        }
        flags
    }

    fn fits(&self, op: Op, is_signed: bool) -> bool {
        let a = self.interval(0);
        !a.is_full() && a.never_overflows(op, is_signed, self.interval(1))
    }

    fn fits_by_relation(&self, op: Op) -> bool {
        let [a, b] = self.f.args(self.node);
        let mut prover = Prover::new(self.f, self.module, self.facts, false);
        match op {
            Op::Add => !self.f.is_constant(b) && prover.is_sum_bounded(self.node),
            Op::Sub => prover.proves(b, 0, a),
            _ => false,
        }
    }

    /// For a minimum or maximum that gives its first operand if that is `pred` the second.
    fn extremum(&self, pred: IntPred) -> Option<Simpler> {
        if self.holds(pred) {
            return Some(Simpler::Operand(0));
        }
        self.holds(pred.swapped()).then_some(Simpler::Operand(1))
    }

    fn holds(&self, pred: IntPred) -> bool {
        let [a, b] = self.f.args(self.node);
        self.facts.compare(self.f, self.module, pred, a, b) == Some(true)
    }

    fn interval(&self, index: usize) -> IntRange {
        self.facts.interval(self.f, self.module, self.f.operand(self.node, index))
    }

    fn is_non_negative(&self, index: usize) -> bool {
        self.interval(index).is_non_negative()
    }
}
