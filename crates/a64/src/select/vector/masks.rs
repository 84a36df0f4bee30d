//! Masks, which stand only in the patterns that [`graver_legalize::Legality`] lists.

use graver_ir::{FloatPred, IntPred, Op, Value};

use super::opcodes::*;
use super::{Lowering, Step};
use crate::opcodes::{ADDV, BIT, Q};

impl Lowering<'_, '_> {
    /// The step that gives an `ICmp` or an `FCmp` lanes of all ones or zero.
    pub(super) fn compare_lanes(&mut self, compare: Value) -> Step {
        let f = self.f;
        let [a, b] = self.f.args(compare);
        if f.op(compare) == Op::ICmp {
            return self.compare_integers(f.int_pred(compare), [a, b]);
        }
        let pred = f.float_pred(compare);
        let ty = f.ty(a);
        let mut test = |opcode: u32, operands: [Value; 2]| self.step_on(opcode | arranged(ty), &operands);
        let halves = match if pred.accepts(None) { pred.inverse() } else { pred } {
            FloatPred::Oeq => (test(FCMEQ, [a, b]), None),
            FloatPred::Ogt => (test(FCMGT, [a, b]), None),
            FloatPred::Oge => (test(FCMGE, [a, b]), None),
            FloatPred::Olt => (test(FCMGT, [b, a]), None),
            FloatPred::Ole => (test(FCMGE, [b, a]), None),
            FloatPred::One => (test(FCMGT, [a, b]), Some(test(FCMGT, [b, a]))),
            FloatPred::Ord => (test(FCMGE, [a, b]), Some(test(FCMGT, [b, a]))),
            _ => unreachable!("the legalizer folds a comparison that is always false"),
        };
        let ordered = match halves {
            (first, Some(second)) => Step(ORR | length(ty), self.take(first), Some(self.take(second))),
            (only, None) => only,
        };
        if pred.accepts(None) { Step(NOT | length(ty), self.take(ordered), None) } else { ordered }
    }

    pub(super) fn compare_integers(&mut self, pred: IntPred, [a, b]: [Value; 2]) -> Step {
        let f = self.f;
        let ty = self.f.ty(a);
        let unsigned = if pred.is_signed() { 0 } else { U };
        let (opcode, operands): (u32, &[Value]) = match pred {
            IntPred::Eq if f.is_zero(b) => (CMEQ_ZERO, &[a]),
            IntPred::Sgt if f.is_zero(b) => (CMGT_ZERO, &[a]),
            IntPred::Slt if f.is_zero(b) => (CMLT_ZERO, &[a]),
            IntPred::Ne if f.is_zero(b) && self.s.is_sole(a, Op::And) => (CMTST, f.operands(a)),
            IntPred::Ne if f.is_zero(b) => (CMTST, &[a, a]),
            IntPred::Eq => (CMEQ, &[a, b]),
            IntPred::Ne => {
                let equal = self.step_on(CMEQ | arranged(ty), &[a, b]);
                return Step(NOT | length(ty), self.take(equal), None);
            }
            IntPred::Sgt | IntPred::Ugt => (CMGT | unsigned, &[a, b]),
            IntPred::Sge | IntPred::Uge => (CMGE | unsigned, &[a, b]),
            IntPred::Slt | IntPred::Ult => (CMGT | unsigned, &[b, a]),
            IntPred::Sle | IntPred::Ule => (CMGE | unsigned, &[b, a]),
        };
        self.step_on(opcode | arranged(ty), operands)
    }

    /// `select (trunc m), a, b`. It overwrites the mask if nothing else wants that.
    pub(super) fn blend(&mut self, node: Value) {
        let [condition, if_true, if_false] = self.f.args(node);
        let length = length(self.f.ty(node));
        let mask = self.f.operand(condition, 0);
        let (word, old, sources) = match self.f.has_one_use(mask) && self.f.has_one_use(condition) {
            true => (BSL, mask, [if_true, if_false]),
            false => (BIT, if_false, [if_true, mask]),
        };
        let dst = self.s.def(node);
        let old = self.s.consumed(old);
        let sources = sources.map(|source| self.s.reg(source));
        self.emit_in_place(word | length, dst, old, &sources);
    }

    /// `bitcast (trunc m) to iN`: each lane keeps its own bit, and all are added. The register's other bits are zero.
    pub(super) fn mask_bits(&mut self, node: Value) {
        let mask = self.f.operand(self.f.operand(node, 0), 0);
        let ty = self.f.ty(mask);
        let mut weights = [0; 16];
        (0..ty.lanes()).for_each(|lane| weights[(lane * ty.bits() / 8) as usize] = 1 << (lane % 8));
        let weights = self.constant_bytes(&weights[..ty.store_size().max(8) as usize]);
        let step = Step(AND | length(ty), self.s.reg(mask), Some(weights));
        let bits = self.take(step);
        let sum = match (ty.bits(), ty.lanes()) {
            (8, 16) => {
                let upper = self.take(Step(EXT | Q | 8 << 11, bits, Some(bits)));
                Step(ADDV | Q | lanes_of(16), self.take(Step(ZIP | Q, bits, Some(upper))), None)
            }
            (32, 2) => Step(ADDP | arranged(ty), bits, Some(bits)),
            (64, _) => Step(SCALAR_ADDP, bits, None),
            _ => Step(ADDV | arranged(ty), bits, None),
        };
        let sum = self.take(sum);
        self.finish(node, Step(crate::opcodes::from_vector(32), sum, None));
    }
}
