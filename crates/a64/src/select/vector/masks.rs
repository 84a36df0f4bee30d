//! Masks, which stand only in the patterns that [`graver_legalize::Legality`] lists.

use graver_ir::{FloatPred, IntPred, Op, Value};

use super::opcodes::*;
use super::{Lowering, PendingInst};
use crate::opcodes::{ADDV, BIT, Q};

impl Lowering<'_, '_> {
    /// The instruction that gives an `ICmp` or an `FCmp` lanes of all ones or zero.
    pub(super) fn compare_lanes(&mut self, compare: Value) -> PendingInst {
        let f = self.f;
        let [a, b] = self.f.args(compare);
        if f.op(compare) == Op::ICmp {
            return self.compare_integers(f.int_pred(compare), [a, b]);
        }
        let pred = f.float_pred(compare);
        let ty = f.ty(a);
        let mut test = |opcode: u32, operands: [Value; 2]| self.inst_on(opcode | arranged(ty), &operands);
        let ordered_pred = if pred.accepts(None) { pred.inverse() } else { pred };
        let halves = match ordered_pred {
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
            (first, Some(second)) => {
                PendingInst::binary(ORR | length(ty), self.emit_temp(first), self.emit_temp(second))
            }
            (only, None) => only,
        };
        if pred.accepts(None) { PendingInst::unary(NOT | length(ty), self.emit_temp(ordered)) } else { ordered }
    }

    pub(super) fn compare_integers(&mut self, pred: IntPred, [a, b]: [Value; 2]) -> PendingInst {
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
                let equal = self.inst_on(CMEQ | arranged(ty), &[a, b]);
                return PendingInst::unary(NOT | length(ty), self.emit_temp(equal));
            }
            IntPred::Sgt | IntPred::Ugt => (CMGT | unsigned, &[a, b]),
            IntPred::Sge | IntPred::Uge => (CMGE | unsigned, &[a, b]),
            IntPred::Slt | IntPred::Ult => (CMGT | unsigned, &[b, a]),
            IntPred::Sle | IntPred::Ule => (CMGE | unsigned, &[b, a]),
        };
        self.inst_on(opcode | arranged(ty), operands)
    }

    /// `select (trunc m), a, b`. It overwrites the mask if nothing else wants that.
    pub(super) fn blend(&mut self, node: Value) {
        let [condition, if_true, if_false] = self.f.args(node);
        let length = length(self.f.ty(node));
        let mask = self.f.operand(condition, 0);
        let (word, old, sources) = if self.f.has_one_use(mask) && self.f.has_one_use(condition) {
            (BSL, mask, [if_true, if_false])
        } else {
            (BIT, if_false, [if_true, mask])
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
        for lane in 0..ty.lanes() {
            weights[(lane * ty.bits() / 8) as usize] = 1 << (lane % 8);
        }
        let weights = self.constant_bytes(&weights[..ty.store_size().max(8) as usize]);
        let inst = PendingInst::binary(AND | length(ty), self.s.reg(mask), weights);
        let bits = self.emit_temp(inst);
        let sum = match (ty.bits(), ty.lanes()) {
            (8, 16) => {
                let upper = self.emit_temp(PendingInst::binary(EXT | Q | 8 << 11, bits, bits));
                PendingInst::unary(ADDV | Q | lanes_of(16), self.emit_temp(PendingInst::binary(ZIP | Q, bits, upper)))
            }
            (32, 2) => PendingInst::binary(ADDP | arranged(ty), bits, bits),
            (64, _) => PendingInst::unary(SCALAR_ADDP, bits),
            _ => PendingInst::unary(ADDV | arranged(ty), bits),
        };
        let sum = self.emit_temp(sum);
        self.finish(node, PendingInst::unary(crate::opcodes::from_vector(32), sum));
    }
}
