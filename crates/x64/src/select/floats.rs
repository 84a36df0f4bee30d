//! `float` and `double`, in the low lane of a vector register.

use graver_codegen::{Class, InstTraits, MachineOperand, RegSet, Tie, VReg};
use graver_ir::{Diagnostic, Flags, FloatPred, Op, Type, Value};

use super::Lowering;
use super::operands::Rm;
use crate::Features;
use crate::inst::{Inst, OperandForm};
use crate::legality::is_sse;
use crate::opcodes::*;

/// Bitwise instructions read sixteen bytes of memory, whatever the size of the float.
const WHOLE: Type = Type::F128;

impl Lowering<'_, '_, '_> {
    pub fn float(&mut self, node: Value) -> Result<(), Diagnostic> {
        let f = self.f;
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let dst = self.s.def(node);
        let refuse = || Diagnostic::unsupported(f.loc(node), format_args!("`{}` of {ty} on x86-64", op.name()));
        let input = *f.operands(node).first().ok_or_else(refuse)?;
        let bits = ty.bits();
        let from = f.ty(input).bits();
        let (opcode, immediate) = match op {
            Op::Sqrt => (SQRTPS.scalar(bits), Immediate::None),
            Op::FpExt | Op::FpTrunc => (CVTPS2PD.scalar(from), Immediate::None),
            Op::SiToFp => (CVTSI2SS.scalar(bits).sized(from), Immediate::None),
            _ if let Some(mode) = rounding_mode(op) => (ROUNDSS.plus((bits == 64).into()), Immediate::Byte(mode)),
            _ => return self.float_arithmetic(node, dst).ok_or_else(refuse),
        };
        let rm = self.rm(input).tied(if op == Op::SiToFp { Tie::None } else { Tie::Weak });
        self.emit_with(OperandForm::Merging, opcode, &[MachineOperand::def(dst)], rm, immediate);
        Ok(())
    }

    fn float_arithmetic(&mut self, node: Value, dst: VReg) -> Option<()> {
        let f = self.f;
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let input = f.operand(node, 0);
        let sign = 1u64.wrapping_shl(ty.bits().wrapping_sub(1));
        match op {
            Op::FAdd | Op::FSub if self.fuse(node) => {}
            Op::FAdd => self.scalar(dst, ADDPS, self.commuted(f.args(node))),
            Op::FMul => self.scalar(dst, MULPS, self.commuted(f.args(node))),
            Op::FSub => self.scalar(dst, SUBPS, f.args(node)),
            Op::FDiv => self.scalar(dst, DIVPS, f.args(node)),
            Op::FNeg => self.mask_bits(dst, XORPS, input, sign),
            Op::FAbs => self.mask_bits(dst, ANDPS, input, sign - 1),
            Op::CopySign => {
                let [magnitude, own_sign] = [(); 2].map(|()| self.s.temp(ty));
                self.mask_bits(magnitude, ANDPS, input, sign - 1);
                self.mask_bits(own_sign, ANDPS, f.operand(node, 1), sign);
                self.sse(dst, ORPS, magnitude, MachineOperand::reg(own_sign).into(), Immediate::None);
            }
            Op::Fma | Op::FMulAdd => self.multiply_add(dst, f.args(node)),
            Op::FpToSi => {
                let opcode = CVTTSS2SI.scalar(f.ty(input).bits()).sized(ty.bits());
                let rm = self.rm(input);
                self.emit(OperandForm::RegRm, opcode, &[MachineOperand::def(dst)], rm);
            }
            _ => return None,
        }
        Some(())
    }

    /// `a * b + c`, fused if the processor can. Negated operands turn the addition into a subtraction.
    fn multiply_add(&mut self, dst: VReg, operands: [Value; 3]) {
        let f = self.f;
        let bare = operands.map(|value| if f.op(value) == Op::FNeg { f.operand(value, 0) } else { value });
        let [negates_a, negates_b, negates_addend] = operands.map(|value| f.op(value) == Op::FNeg);
        let negates_product = negates_a != negates_b;
        if self.has(Features::FMA) {
            return self.fused(dst, bare, negates_product, negates_addend);
        }
        let ty = f.ty(bare[0]);
        let product = self.s.temp(f.ty(bare[0]));
        self.scalar(product, MULPS, self.commuted([bare[0], bare[1]]));
        if negates_product {
            let addend = self.s.reg(operands[2]);
            self.sse(dst, SUBPS.scalar(ty.bits()), addend, MachineOperand::reg(product).into(), Immediate::None);
        } else {
            let opcode = if negates_addend { SUBPS } else { ADDPS };
            let addend = self.rm(bare[2]);
            self.sse(dst, opcode.scalar(ty.bits()), product, addend, Immediate::None);
        }
    }

    /// `dst = a opcode rm`.
    pub fn sse(&mut self, dst: VReg, opcode: Opcode, a: VReg, rm: Rm, immediate: Immediate) {
        let (a, rm) = match (self.has(Features::AVX), opcode.has(OpcodeFlags::COMMUTES)) {
            (true, _) => (MachineOperand::reg(a), rm),
            (false, true) => (MachineOperand::reg(a).tied(Tie::Strong), rm.tied(Tie::Strong)),
            (false, false) => (MachineOperand::reg(a).tied(Tie::Strong), rm.late()),
        };
        self.emit_with(OperandForm::Binary, opcode, &[MachineOperand::def(dst), a], rm, immediate);
    }

    fn scalar(&mut self, dst: VReg, packed: Opcode, [a, b]: [Value; 2]) {
        let opcode = packed.scalar(self.f.ty(a).bits());
        let a = self.s.reg(a);
        let b = self.rm(b);
        self.sse(dst, opcode, a, b, Immediate::None);
    }

    fn mask_bits(&mut self, dst: VReg, opcode: Opcode, value: Value, mask: u64) {
        let mask = self.s.bytes_remat(Class::Vector, &u128::from(mask).to_le_bytes());
        let value = self.s.reg(value);
        let mask = self.s.any_made(mask, WHOLE);
        // Exchanging the two would keep only the mask's width.
        self.sse(
            dst,
            Opcode { bits: opcode.bits - OpcodeFlags::COMMUTES, ..opcode },
            value,
            mask.into(),
            Immediate::None,
        );
    }

    /// Selects a sum or a difference with a product that may be contracted into it, if there is one.
    fn fuse(&mut self, node: Value) -> bool {
        let f = self.f;
        let [left, right] = self.f.args(node);
        let dst = self.s.def(node);
        let may_contract = |node: Value| f.flags(node).contains(Flags::CONTRACT);
        let is_product = |value: &Value| self.s.is_sole(*value, Op::FMul) && may_contract(*value);
        if !self.has(Features::FMA) || !may_contract(node) {
            return false;
        }
        let Some(product) = [left, right].into_iter().find(is_product) else { return false };
        let [a, b] = f.args(product);
        let is_first = product == left;
        let subtracts = f.op(node) == Op::FSub;
        self.fused(dst, [a, b, if is_first { right } else { left }], subtracts && !is_first, subtracts && is_first);
        true
    }

    fn fused(&mut self, dst: VReg, [a, b, addend]: [Value; 3], negates_product: bool, negates_addend: bool) {
        let opcode =
            VFMADD231SS.plus(4 * u8::from(negates_product) + 2 * u8::from(negates_addend)).sized(self.f.ty(a).bits());
        let [a, b] = self.commuted([a, b]);
        let leading = [MachineOperand::def(dst), self.reg(addend).tied(Tie::Strong), self.reg(a).tied(Tie::Weak)];
        let rm = self.rm(b);
        self.emit(OperandForm::Fused, opcode, &leading, rm);
    }

    pub fn select_float(&mut self, node: Value) {
        let f = self.f;
        let ty = self.f.ty(node);
        let dst = self.s.def(node);
        let [condition, if_true, if_false] = f.args(node);
        if is_sse(ty)
            && f.op(condition) == Op::FCmp
            && f.ty(f.operand(condition, 0)) == ty
            && f.block(condition) == self.s.block()
        {
            let mut pred = f.float_pred(condition);
            let mut compared = f.args(condition);
            let mut arms = [if_true, if_false];
            if pred.accepts(None) {
                pred = pred.inverse();
                arms = [if_false, if_true];
            }
            if matches!(pred, FloatPred::Ogt | FloatPred::Oge) {
                pred = pred.swapped();
                compared = [compared[1], compared[0]];
            }
            // The immediate of `cmpss`.
            let code = match pred {
                FloatPred::Olt if arms == compared => return self.scalar(dst, MINPS, arms),
                FloatPred::Olt if arms == [compared[1], compared[0]] => return self.scalar(dst, MAXPS, arms),
                FloatPred::Oeq => Some(0),
                FloatPred::Olt => Some(1),
                FloatPred::Ole => Some(2),
                FloatPred::Ord => Some(7),
                _ => None,
            };
            if let Some(code) = code {
                return self.blend(dst, code, compared, arms);
            }
        }
        let operands =
            [MachineOperand::def(dst), self.s.any(if_true).tied(Tie::Strong), self.s.any(if_false).tied(Tie::Strong)];
        let cc = self.single_condition(condition);
        self.push(Inst::SelectByBranch(cc), InstTraits::READS_FLAGS, RegSet::EMPTY, &operands);
    }

    /// Chooses by a mask, without a branch.
    fn blend(&mut self, dst: VReg, code: u8, [a, b]: [Value; 2], [if_true, if_false]: [Value; 2]) {
        let ty = self.f.ty(a);
        let mask = self.s.temp(ty);
        let a = self.s.reg(a);
        let b = self.rm(b);
        self.sse(mask, CMPPS.scalar(ty.bits()), a, b, Immediate::Byte(code));
        let masked = |this: &mut Self, dst, opcode, arm| {
            let arm = this.reg(arm);
            this.sse(dst, opcode, mask, arm.into(), Immediate::None);
        };
        if self.f.is_zero(if_false) {
            return masked(self, dst, ANDPS, if_true);
        } else if self.f.is_zero(if_true) {
            return masked(self, dst, ANDNPS, if_false);
        }
        let [on, off] = [(); 2].map(|()| self.s.temp(ty));
        masked(self, on, ANDPS, if_true);
        masked(self, off, ANDNPS, if_false);
        self.sse(dst, ORPS, off, MachineOperand::reg(on).into(), Immediate::None);
    }
}
