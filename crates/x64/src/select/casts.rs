//! Changes of width and of register file, most of which need no instruction.

use graver_codegen::{Class, MachineOperand, Remat, Tie, UpperBits, VReg, representation};
use graver_ir::{Flags, Op, Type, Value};

use super::Lowering;
use super::operands::{Rm, stored_bits, working_bits};
use crate::inst::{Inst, OperandForm};
use crate::opcodes::*;

/// The instruction that widens this many bits to `to`.
pub fn extension(from: u32, to: u32, is_signed: bool) -> Opcode {
    match (from, is_signed) {
        (..=8, false) => MOVZX_BYTE,
        (16, false) => MOVZX_WORD,
        (32, true) if to == 64 => MOVSXD,
        (32.., _) => LOAD.sized(from),
        (16, true) => MOVSX_WORD.sized(to),
        (8, true) => MOVSX_BYTE.sized(to),
        _ => unreachable!("no instruction extends {from} bits"),
    }
}

impl Lowering<'_, '_, '_> {
    /// Whether the register of an integer is zero from this bit up.
    pub fn is_zero_from(&self, value: Value, bit: u32) -> bool {
        let f = self.f;
        self.s.is_register_zero_from(value, bit, |value| {
            let passes_on = matches!(f.op(value), Op::Phi | Op::Trunc) && f.ty(value) != Type::I1;
            UpperBits {
                cleared_from: self.cleared_from(value),
                sources: if passes_on { f.operands(value) } else { &[] },
            }
        })
    }

    /// From which bit up the instruction for `value` clears its register. This must agree with what is selected.
    fn cleared_from(&self, value: Value) -> u32 {
        let f = self.f;
        let ty = f.ty(value);
        match f.op(value) {
            Op::Const => ty.bits(),
            Op::Load | Op::ZExt => stored_bits(ty),
            Op::And if f.const_bits(f.operand(value, 1)).is_some() => ty.bits(),
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl | Op::Select | Op::SExt => {
                working_bits(ty)
            }
            Op::LShr | Op::AShr | Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::Bswap | Op::FpToSi
                if ty == Type::I32 =>
            {
                32
            }
            Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs | Op::Ctpop | Op::Fshl if ty == Type::I32 => 32,
            _ => 64,
        }
    }

    pub fn truncate(&mut self, node: Value) {
        let source = self.f.operand(node, 0);
        let ty = self.f.ty(node);
        if ty != Type::I1 || self.f.flags(node).contains(Flags::NUW) {
            return self.s.alias(node, source);
        }
        let dst = self.s.def(node);
        let source = self.s.consumed(source);
        self.low_bit(dst, source);
    }

    pub fn low_bit(&mut self, dst: VReg, source: VReg) {
        let (opcode, immediate) = Alu::And.with_immediate(32, 1);
        let operands = [MachineOperand::def(dst), MachineOperand::any(source).tied(Tie::Strong)];
        self.plain(Inst::Encoded { form: OperandForm::Unary, opcode, immediate, mem: None }, &operands);
    }

    /// A narrow value, or the memory that holds it in its first bytes.
    pub fn narrow_rm(&mut self, value: Value) -> Rm {
        let is_narrowed = self.f.ty(value) != Type::I1
            && self.s.is_sole(value, Op::Trunc)
            && self.s.can_fold_load(self.f.operand(value, 0));
        self.rm(if is_narrowed { self.f.operand(value, 0) } else { value })
    }

    pub fn zero_extend(&mut self, node: Value) {
        let source = self.f.operand(node, 0);
        let from = stored_bits(self.f.ty(source));
        if self.is_zero_from(source, from) {
            return self.s.alias(node, source);
        }
        let dst = self.result(node);
        let rm = self.narrow_rm(source);
        self.emit(OperandForm::RegRm, extension(from, 32, false), &[dst], rm);
    }

    pub fn sign_extend(&mut self, node: Value) {
        let dst = self.s.def(node);
        let source = self.f.operand(node, 0);
        self.sign_extend_into(dst, source, working_bits(self.f.ty(node)));
    }

    pub fn sign_extend_into(&mut self, dst: VReg, source: Value, bits: u32) {
        let from = self.f.ty(source).bits();
        let rm = self.narrow_rm(source);
        if from > 1 {
            return self.emit(OperandForm::RegRm, extension(from, bits, true), &[MachineOperand::def(dst)], rm);
        }
        let bit = self.compute(MOVZX_BYTE, Type::I32, rm);
        let inst =
            Inst::Encoded { form: OperandForm::Unary, opcode: NEG.sized(bits), immediate: Immediate::None, mem: None };
        self.plain(inst, &[MachineOperand::def(dst), MachineOperand::any(bit).tied(Tie::Strong)]);
    }

    pub fn bitcast(&mut self, node: Value) {
        let source = self.f.operand(node, 0);
        let ty = self.f.ty(node);
        let dst = self.s.def(node);
        match [self.f.ty(source), ty].map(|ty| representation(ty).class) {
            [Class::General, Class::Vector] => {
                let rm = self.working_rm(source);
                self.emit(OperandForm::RegRm, MOVD_TO_VECTOR.sized(working_bits(ty)), &[MachineOperand::def(dst)], rm);
            }
            [Class::Vector, Class::General] => {
                let source = self.reg(source);
                self.plain(Inst::FromVector { is_wide: ty.bits() == 64 }, &[MachineOperand::def(dst), source]);
            }
            [from, to] if from == to => self.s.alias(node, source),
            _ => self.s.refuse_node(),
        }
    }

    /// An undefined phi may read differently each time, so freezing one takes a real copy.
    pub fn freeze(&mut self, node: Value) {
        let source = self.f.operand(node, 0);
        let ty = self.f.ty(node);
        if self.f.is_undef_or_poison(source) && ty != Type::F80 {
            let zero = self.s.make(Remat::Bits(0), ty);
            return self.s.rename(node, zero);
        }
        if ty == Type::F80 || self.s.remat(source).is_some() {
            return self.s.alias(node, source);
        }
        let dst = self.s.def(node);
        let source = self.s.reg(source);
        match ty {
            Type::I1 => self.low_bit(dst, source),
            _ => self.plain(Inst::Copy, &[MachineOperand::def(dst), MachineOperand::any(source).tied(Tie::Strong)]),
        }
    }
}
