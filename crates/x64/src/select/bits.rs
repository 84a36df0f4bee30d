//! Masks, shifts, rotations and counts of bits.

use graver_codegen::{MachineOperand, Remat, Tie, VReg};
use graver_ir::{Flags, Op, Value};

use super::Lowering;
use super::operands::{Rm, working_bits};
use crate::Features;
use crate::inst::{Inst, OperandForm};
use crate::opcodes::*;
use crate::registers::RCX;

impl Lowering<'_, '_, '_> {
    /// `x`, if `value` is `x op constant` and has no other use.
    fn input_of(&self, value: Value, op: Op, constant: i64) -> Option<Value> {
        let is_match = self.s.is_sole(value, op) && self.f.const_signed(self.f.operand(value, 1)) == Some(constant);
        is_match.then(|| self.f.operand(value, 0))
    }

    pub fn and(&mut self, node: Value) {
        let [a, b] = self.commuted(self.f.args(node));
        let bits = self.f.ty(node).bits();
        let dst = self.result(node);
        if let Some(mask) = self.f.const_bits(b).and_then(|mask| u32::try_from(mask).ok()) {
            let extension = match mask {
                0xff => Some(MOVZX_BYTE),
                0xffff => Some(MOVZX_WORD),
                u32::MAX => Some(LOAD),
                _ => None,
            };
            if let Some(opcode) = extension {
                let rm = self.rm(a);
                return self.emit(OperandForm::RegRm, opcode, &[dst], rm);
            }
            // In 32 bits, which clears the rest.
            let (opcode, immediate) = Alu::And.with_immediate(32, mask as i32);
            let operands = [dst, self.consumed(a)];
            return self.plain(Inst::Encoded { form: OperandForm::Unary, opcode, immediate, mem: None }, &operands);
        }
        if self.has(Features::BMI1) && bits >= 32 {
            for [x, y] in [[a, b], [b, a]] {
                if let Some(inverted) = self.input_of(x, Op::Xor, -1) {
                    let inverted = self.reg(inverted);
                    let rm = self.rm(y);
                    return self.emit(OperandForm::Binary, ANDN.sized(bits), &[dst, inverted], rm);
                } else if self.input_of(x, Op::Add, -1) == Some(y) {
                    let rm = self.s.any(y).into();
                    return self.emit(OperandForm::VexUnary, BLSR.sized(bits), &[dst], rm);
                }
            }
        }
        self.alu(node, Alu::And);
    }

    pub fn shift_by(&mut self, dst: VReg, digit: u8, bits: u32, input: MachineOperand, count: u32) {
        let (opcode, immediate) =
            if count == 1 { (SHIFT_BY_ONE, Immediate::None) } else { (SHIFT, Immediate::Byte(count as u8)) };
        let inst =
            Inst::Encoded { form: OperandForm::Unary, opcode: opcode.digit(digit).sized(bits), immediate, mem: None };
        self.plain(inst, &[MachineOperand::def(dst), input]);
    }

    /// Skips what doesn't change the bits of a count that the processor looks at.
    pub fn bare_count(&self, mut count: Value, bits: u32) -> Value {
        let f = self.f;
        let keeps = |mask: u64| !mask & u64::from(bits - 1) == 0;
        loop {
            count = match f.op(count) {
                Op::And if f.has_one_use(count) && f.const_bits(f.operand(count, 1)).is_some_and(keeps) => {
                    f.operand(count, 0)
                }
                Op::ZExt | Op::SExt if f.has_one_use(count) && f.ty(f.operand(count, 0)).bits() >= 8 => {
                    f.operand(count, 0)
                }
                _ => return count,
            };
        }
    }

    fn count_in_cl(&mut self, count: Value, bits: u32) -> MachineOperand {
        MachineOperand::reg(self.s.floating(self.bare_count(count, bits.max(32)))).fixed(RCX).late()
    }

    pub fn shift(&mut self, node: Value) {
        let [value, count] = self.f.args(node);
        let ty = self.f.ty(node);
        let dst = self.s.def(node);
        let (digit, without_flags, bits) = match self.f.op(node) {
            Op::Shl => (SHL, SHLX, working_bits(ty)),
            Op::LShr if self.is_zero_from(value, ty.bits()) => (SHR, SHRX, working_bits(ty)),
            Op::LShr => (SHR, SHRX, ty.bits()),
            Op::AShr => (SAR, SARX, ty.bits()),
            _ => return self.s.refuse_node(),
        };
        match self.f.const_bits(count) {
            Some(count @ 1..=3) if digit == SHL && (count == 1 || !self.f.has_one_use(value)) => {
                let value = self.s.reg(value);
                let rm = if count == 1 {
                    Rm::indexed(Some(value), value, 0, 0)
                } else {
                    Rm::indexed(None, value, count as u32, 0)
                };
                self.lea(node, rm);
            }
            Some(count) => {
                let input = self.consumed(value);
                self.shift_by(dst, digit, bits, input, count as u32 & 63);
            }
            None if self.has(Features::BMI2) && bits >= 32 => {
                let count = self.reg(self.bare_count(count, bits));
                let rm = self.working_rm(value);
                self.emit(OperandForm::VexShift, without_flags.sized(bits), &[MachineOperand::def(dst), count], rm);
            }
            None => self.shift_by_cl(node, digit, bits, [value, count]),
        }
    }

    fn shift_by_cl(&mut self, node: Value, digit: u8, bits: u32, [value, count]: [Value; 2]) {
        let operands = [self.result(node), self.consumed(value), self.count_in_cl(count, bits)];
        let opcode = SHIFT_BY_CL.digit(digit).sized(bits);
        self.plain(
            Inst::Encoded { form: OperandForm::Unary, opcode, immediate: Immediate::None, mem: None },
            &operands,
        );
    }

    pub fn funnel_shift(&mut self, node: Value) {
        let [high, low, count] = self.f.args(node);
        let bits = self.f.ty(node).bits();
        let dst = self.s.def(node);
        let is_left = self.f.op(node) == Op::Fshl;
        let constant = self.f.const_bits(count).map(|count| (count % u64::from(bits)) as u32);
        if high == low {
            let digit = if is_left { ROL } else { ROR };
            return match constant {
                Some(count) if self.has(Features::BMI2) && bits >= 32 => {
                    let rm = self.rm(high);
                    let right = if is_left { (bits - count) % bits } else { count };
                    self.emit_with(
                        OperandForm::RegRm,
                        RORX.sized(bits),
                        &[MachineOperand::def(dst)],
                        rm,
                        Immediate::Byte(right as u8),
                    );
                }
                Some(count) => {
                    let input = self.consumed(high);
                    self.shift_by(dst, digit, bits, input, count);
                }
                None => self.shift_by_cl(node, digit, bits, [high, count]),
            };
        }
        let (opcode, kept, entering) = if is_left { (SHLD, high, low) } else { (SHRD, low, high) };
        let mut operands: smallvec::SmallVec<[_; 4]> =
            smallvec::smallvec![MachineOperand::def(dst), self.consumed(kept), self.reg(entering).late()];
        if constant.is_none() {
            operands.push(self.count_in_cl(count, bits));
        }
        let opcode = opcode.plus(constant.is_none().into()).sized(bits);
        let immediate = constant.map_or(Immediate::None, |count| Immediate::Byte(count as u8));
        self.plain(Inst::Encoded { form: OperandForm::UnaryWithReg, opcode, immediate, mem: None }, &operands);
    }

    pub fn count_bits(&mut self, node: Value) {
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let dst = self.result(node);
        let bits = ty.bits();
        let rm = self.rm(self.f.operand(node, 0));
        let ignores_zero = self.f.flags(node).contains(Flags::EDGE_POISON);
        let direct = match op {
            Op::Ctpop => Some(POPCNT),
            Op::Ctlz => self.has(Features::LZCNT).then_some(LZCNT),
            // An older processor runs it as `bsf`, which differs only for zero.
            Op::Cttz => (self.has(Features::BMI1) || ignores_zero).then_some(TZCNT),
            _ => return self.s.refuse_node(),
        };
        if let Some(opcode) = direct {
            return self.emit(OperandForm::RegRm, opcode.sized(bits), &[dst], rm.tied(Tie::Weak));
        }
        let position = if op == Op::Ctlz { self.s.temp(ty) } else { dst.vreg };
        if ignores_zero {
            self.emit(OperandForm::RegRm, BSR.sized(bits), &[MachineOperand::def(position)], rm.tied(Tie::Weak));
        } else {
            // For zero, `bsf` and `bsr` leave their destination as it is, and `tzcnt` gives the same.
            let (opcode, for_zero) = if op == Op::Ctlz { (BSR, 2 * bits - 1) } else { (TZCNT, bits) };
            let for_zero = self.s.make(Remat::Bits(for_zero.into()), ty);
            let leading = [MachineOperand::def(position), MachineOperand::any(for_zero).tied(Tie::Strong)];
            self.emit(OperandForm::Exchange, opcode.sized(bits), &leading, rm.late());
        }
        if op == Op::Ctlz {
            let (opcode, immediate) = Alu::Xor.with_immediate(32, bits as i32 - 1);
            self.plain(
                Inst::Encoded { form: OperandForm::Unary, opcode, immediate, mem: None },
                &[dst, MachineOperand::any(position).tied(Tie::Strong)],
            );
        }
    }

    pub fn swap_bytes(&mut self, node: Value) {
        let operands = [self.result(node), self.consumed(self.f.operand(node, 0))];
        self.plain(Inst::Bswap { is_wide: self.f.ty(node).bits() == 64 }, &operands);
    }
}
