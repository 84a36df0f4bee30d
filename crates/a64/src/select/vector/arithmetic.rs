//! Operations on all lanes alike, and conversions between types of lanes.

use graver_codegen::VReg;
use graver_ir::{IntPred, Op, Type, Value};
use graver_legalize::Average;

use super::opcodes::*;
use super::{Lowering, PendingInst};
use crate::opcodes::{CNT, NEGATES_BOTH, NEGATES_PRODUCT, Q};

/// Half of a vector, whose lanes an instruction can widen as it reads them.
#[derive(Clone, Copy)]
struct VectorHalf {
    value: Value,
    /// [`U`] unless it is signed, and [`Q`] for the upper half.
    fields: u32,
}

impl Lowering<'_, '_> {
    pub(super) fn vector_arithmetic(&mut self, node: Value) {
        let f = self.f;
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let operands = self.f.operands(node);
        let a = operands[0];
        let bits = ty.bits();
        let inst = match op {
            Op::Fma | Op::FMulAdd => return self.fuse_lanes(node, false, f.args(node)),
            Op::FAdd | Op::FSub
                if let Some((word, operands)) = self.contracted(node)
                    && word & NEGATES_BOTH == 0 =>
            {
                return self.fuse_lanes(node, word & NEGATES_PRODUCT != 0, operands);
            }
            Op::CopySign => return self.copy_sign(node),
            Op::Add | Op::Sub
                if bits < 64
                    && let Some(Average { operands, rounds_up }) = Average::of(f, node) =>
            {
                self.inst_on(if rounds_up { URHADD } else { UHADD } | arranged(ty), &operands)
            }
            Op::ByteDistance => {
                let distances =
                    if f.is_zero(operands[1]) { None } else { Some(self.inst_on(UABD | length(ty), operands)) };
                let pairs = PendingInst::unary(SADDLP | U | length(ty), self.emitted_or(distances, a));
                PendingInst::unary(SADDLP | U | length(ty) | lanes_of(16), self.emit_temp(pairs))
            }
            Op::Add | Op::Sub if self.accumulate(node) => return,
            Op::Add | Op::Sub | Op::Mul if let Some(inst) = self.widening(node) => inst,
            Op::Sub if f.is_zero(a) => self.inst_on(NEG | arranged(ty), &operands[1..]),
            _ if let Some(word) = single(op, ty.element()) => self.inst_on(word | arranged(ty), operands),
            Op::And | Op::Or | Op::Xor => self.logical_lanes(node),
            Op::Shl | Op::LShr | Op::AShr => self.shift_lanes(node),
            Op::Bswap => self.inst_on(reverse_within(bits / 8) | length(ty), operands),
            Op::BitReverse => match self.inst_on(RBIT | length(ty), operands) {
                inst if bits == 8 => inst,
                inst => PendingInst::unary(reverse_within(bits / 8) | length(ty), self.emit_temp(inst)),
            },
            Op::Ctpop => {
                let mut inst = self.inst_on(CNT | length(ty), operands);
                for log in 3..bits.ilog2() {
                    inst = PendingInst::unary(SADDLP | U | length(ty) | lanes_of(1 << log), self.emit_temp(inst));
                }
                inst
            }
            Op::SMulHigh | Op::UMulHigh => {
                let lower = self.inst_on(SMULL | lanes_of(bits) | if op == Op::UMulHigh { U } else { 0 }, operands);
                let low = self.emit_temp(lower);
                let high =
                    if length(ty) == Q { self.emit_temp(PendingInst { word: lower.word | Q, ..lower }) } else { low };
                PendingInst::binary(UZP | SECOND_PART | Q | lanes_of(bits), low, high)
            }
            _ => return self.extreme_lanes(node),
        };
        self.finish(node, inst);
    }

    fn extreme_lanes(&mut self, node: Value) {
        let pred = match self.f.op(node) {
            Op::SMin => IntPred::Slt,
            Op::SMax => IntPred::Sgt,
            Op::UMin => IntPred::Ult,
            Op::UMax => IntPred::Ugt,
            _ => return self.s.refuse_node(),
        };
        let inst = self.compare_integers(pred, self.f.args(node));
        let mask = self.emit_temp(inst);
        let arms = self.f.args::<2>(node).map(|arm| self.s.reg(arm));
        let dst = self.s.def(node);
        self.emit_in_place(BSL | Q, dst, mask, &arms);
    }

    fn fuse_lanes(&mut self, node: Value, subtracts: bool, [a, b, addend]: [Value; 3]) {
        let f = self.f;
        let is_negated = |factor| f.op(factor) == Op::FNeg;
        let subtracts = subtracts ^ is_negated(a) ^ is_negated(b);
        let factors = [a, b].map(|factor| self.s.reg(if is_negated(factor) { f.operand(factor, 0) } else { factor }));
        let dst = self.s.def(node);
        let addend = self.s.consumed(addend);
        self.emit_in_place(if subtracts { FMLS } else { FMLA } | arranged(self.f.ty(node)), dst, addend, &factors);
    }

    /// Selects a sum with a product as one instruction, if that is what the node is.
    fn accumulate(&mut self, node: Value) -> bool {
        let [a, b] = self.f.args(node);
        let ty = self.f.ty(node);
        let is_sub = self.f.op(node) == Op::Sub;
        let mut orders = [(a, b), (b, a)].into_iter().take(if is_sub { 1 } else { 2 });
        let Some((addend, product)) = orders.find(|&(_, term)| self.s.is_sole(term, Op::Mul)) else { return false };
        let (word, factors) = match self.both_halves(product) {
            Some((fields, factors)) => (if is_sub { SMLSL } else { SMLAL } | fields | lanes_of(ty.bits() / 2), factors),
            None => (MLA | if is_sub { U } else { 0 } | arranged(ty), self.f.args(product)),
        };
        let dst = self.s.def(node);
        let addend = self.s.consumed(addend);
        let factors = factors.map(|factor| self.s.reg(factor));
        self.emit_in_place(word, dst, addend, &factors);
        true
    }

    /// What an extension reads: the vector that a shuffle takes the upper half of, if that is its operand.
    fn extended_half(&self, extension: Value) -> VectorHalf {
        let f = self.f;
        let value = self.f.operand(extension, 0);
        let fields = if matches!(f.op(extension), Op::ZExt | Op::UiToFp) { U } else { 0 };
        if f.op(value) == Op::Shuffle && f.ty(f.operand(value, 0)).total_bits() == 128 {
            let middle = 64 / f.ty(value).bits();
            let indices = graver_legalize::shuffle_indices(f, value);
            if f.ty(value).total_bits() <= 64
                && indices.into_iter().zip(middle..).all(|(index, lane)| index.is_none_or(|it| it == lane))
            {
                return VectorHalf { value: f.operand(value, 0), fields: fields | Q };
            }
        }
        VectorHalf { value, fields }
    }

    /// A value that is an extension to lanes of twice the width.
    fn as_half(&self, value: Value) -> Option<VectorHalf> {
        let f = self.f;
        let doubles =
            matches!(f.op(value), Op::ZExt | Op::SExt) && 2 * f.ty(f.operand(value, 0)).bits() == f.ty(value).bits();
        (doubles && self.s.is_in_own_loop(value)).then(|| self.extended_half(value))
    }

    fn both_halves(&self, node: Value) -> Option<(u32, [Value; 2])> {
        let a = self.as_half(self.f.operand(node, 0))?;
        let b = self.as_half(self.f.operand(node, 1))?;
        (a.fields == b.fields).then_some((a.fields, [a.value, b.value]))
    }

    /// A sum or a product that extends its own operands.
    fn widening(&mut self, node: Value) -> Option<PendingInst> {
        let op = self.f.op(node);
        let [a, b] = self.f.args(node);
        let opcode = match op {
            Op::Add => SADDL,
            Op::Sub => SSUBL,
            Op::Mul => SMULL,
            _ => return None,
        };
        let (fields, operands) = if let Some(both) = self.both_halves(node) {
            both
        } else if op != Op::Mul
            && let Some(half) = self.as_half(b)
        {
            (FIRST_IS_WIDE | half.fields, [a, half.value])
        } else if op == Op::Add
            && let Some(half) = self.as_half(a)
        {
            (FIRST_IS_WIDE | half.fields, [b, half.value])
        } else {
            return None;
        };
        Some(self.inst_on(opcode | fields | lanes_of(self.f.ty(node).bits() / 2), &operands))
    }

    fn logical_lanes(&mut self, node: Value) -> PendingInst {
        let f = self.f;
        let [a, b] = self.f.args(node);
        let length = length(self.f.ty(node));
        let inverted = |value: Value| {
            (f.op(value) == Op::Xor && f.const_signed(f.operand(value, 1)) == Some(-1)).then(|| f.operand(value, 0))
        };
        let (plain, inverting) = match f.op(node) {
            Op::And => (AND, BIC),
            Op::Or => (ORR, ORN),
            _ if inverted(node).is_some() => return self.inst_on(NOT | length, &[a]),
            _ => return self.inst_on(EOR | length, &[a, b]),
        };
        match [(a, b), (b, a)].into_iter().find_map(|(first, second)| Some([first, inverted(second)?])) {
            Some(operands) => self.inst_on(inverting | length, &operands),
            None => self.inst_on(plain | length, &[a, b]),
        }
    }

    fn shift_lanes(&mut self, node: Value) -> PendingInst {
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let [value, count] = self.f.args(node);
        let unsigned = if op == Op::AShr { 0 } else { U };
        match self.count(node) {
            Some(count) if op == Op::Shl || count == 0 => {
                self.inst_on(SHL | length(ty) | (ty.bits() + count) << 16, &[value])
            }
            Some(count) => self.inst_on(SSHR | unsigned | length(ty) | (2 * ty.bits() - count) << 16, &[value]),
            None if op == Op::Shl => self.inst_on(SSHL | U | arranged(ty), &[value, count]),
            None => {
                let negation = self.inst_on(NEG | arranged(ty), &[count]);
                let value = self.s.reg(value);
                PendingInst::binary(SSHL | unsigned | arranged(ty), value, self.emit_temp(negation))
            }
        }
    }

    /// Doubles the width of integer lanes until it is `bits`.
    fn widen_lanes(&mut self, extension: Value, bits: u32) -> PendingInst {
        let VectorHalf { value, fields } = self.extended_half(extension);
        let from = self.f.ty(self.f.operand(extension, 0)).bits();
        let mut inst = self.inst_on(SSHLL | fields | from << 16, &[value]);
        for log in from.ilog2() + 1..bits.ilog2() {
            let lane_bits = 1 << log;
            inst = PendingInst::unary(SSHLL | fields & U | lane_bits << 16, self.emit_temp(inst));
        }
        inst
    }

    /// Halves the width of the lanes that an instruction gives, from `from` bits to `to`.
    fn narrow_lanes(&mut self, mut inst: PendingInst, from: u32, to: u32) -> PendingInst {
        for log in (to.ilog2()..from.ilog2()).rev() {
            inst = PendingInst::unary(XTN | lanes_of(1 << log), self.emit_temp(inst));
        }
        inst
    }

    pub(super) fn convert_lanes(&mut self, node: Value) {
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let input = self.f.operand(node, 0);
        let from = self.f.ty(input).bits();
        let to = ty.bits();
        let unsigned = if matches!(op, Op::UiToFp | Op::FpToUi | Op::FpToUiSat) { U } else { 0 };
        let inst = match op {
            Op::ZExt | Op::SExt => self.widen_lanes(node, to),
            Op::Trunc => {
                let inst = match self.sole_shift(input, Op::LShr).filter(|&(_, count)| (1..=from / 2).contains(&count))
                {
                    Some((inner, count)) => self.inst_on(SHRN | (from - count) << 16, &[inner]),
                    None => self.inst_on(XTN | lanes_of(from / 2), &[input]),
                };
                self.narrow_lanes(inst, from / 2, to)
            }
            Op::TruncSat => self.inst_on(SQXTN | lanes_of(to), &[input]),
            Op::TruncSatUnsigned => self.inst_on(SQXTUN | lanes_of(to), &[input]),
            Op::FpExt => {
                let VectorHalf { value, fields } = self.extended_half(node);
                self.inst_on(FCVTL | fields | (to / 64) << 22, &[value])
            }
            Op::FpTrunc => self.inst_on(FCVTN | (from / 64) << 22, &[input]),
            Op::SiToFp | Op::UiToFp => {
                let widened = if from < to { Some(self.widen_lanes(node, to)) } else { None };
                PendingInst::unary(SCVTF | unsigned | arranged(ty), self.emitted_or(widened, input))
            }
            Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat => {
                let widened = if from < to { Some(self.inst_on(FCVTL | 1 << 22, &[input])) } else { None };
                let floats = ty.with_element(if from.max(to) == 64 { Type::F64 } else { Type::F32 });
                let inst = PendingInst::unary(FCVTZS | unsigned | arranged(floats), self.emitted_or(widened, input));
                self.narrow_lanes(inst, floats.bits(), to)
            }
            _ => return self.s.refuse_node(),
        };
        self.finish(node, inst);
    }

    fn emitted_or(&mut self, inst: Option<PendingInst>, value: Value) -> VReg {
        match inst {
            Some(inst) => self.emit_temp(inst),
            None => self.s.reg(value),
        }
    }
}
