//! Sums, products and quotients of integers.

use graver_codegen::{AddressBase, InstTraits, MachineOperand, RegSet, Remat, Tie, VReg};
use graver_ir::{Flags, IntPred, Op, Type, Value, low_mask};

use super::Lowering;
use super::operands::{Rm, stored_bits, working_bits};
use crate::Features;
use crate::inst::{Condition, Inst, OperandForm};
use crate::opcodes::*;
use crate::registers::{RAX, RDX};

/// A division and its remainder are found this many nodes apart.
const MAX_PAIR_DISTANCE: usize = 12;

impl Lowering<'_, '_, '_> {
    /// `dst = a alu b`, in `bits` bits. The flags are those of the instruction.
    pub fn alu_into(&mut self, dst: VReg, alu: Alu, bits: u32, operands: [Value; 2]) {
        let commutes = alu.to_reg().has(OpcodeFlags::COMMUTES);
        let [a, b] = if commutes { self.commuted(operands) } else { operands };
        let leading = [MachineOperand::def(dst), self.consumed(a)];
        if let Some(value) = self.immediate(b) {
            let (opcode, immediate) = alu.with_immediate(bits, value);
            return self.plain(Inst::Encoded { form: OperandForm::Unary, opcode, immediate, mem: None }, &leading);
        }
        let rm = if bits <= stored_bits(self.f.ty(b)) { self.rm(b) } else { self.working_rm(b) };
        self.emit(
            OperandForm::Binary,
            alu.to_reg().sized(bits),
            &leading,
            if commutes { rm.tied(Tie::Strong) } else { rm.late() },
        );
    }

    pub fn alu(&mut self, node: Value, alu: Alu) {
        let dst = self.s.def(node);
        self.alu_into(dst, alu, working_bits(self.f.ty(node)), self.f.args(node));
    }

    pub fn unary(&mut self, node: Value, opcode: Opcode, input: Value) {
        let opcode = opcode.sized(working_bits(self.f.ty(node)));
        let operands = [self.result(node), self.consumed(input)];
        self.plain(
            Inst::Encoded { form: OperandForm::Unary, opcode, immediate: Immediate::None, mem: None },
            &operands,
        );
    }

    pub fn lea(&mut self, node: Value, rm: Rm) {
        let dst = self.result(node);
        self.emit(OperandForm::RegRm, LEA.sized(working_bits(self.f.ty(node))), &[dst], rm.weakly_tied());
    }

    fn add_values(&mut self, node: Value, [a, b]: [Value; 2]) {
        let is_wide = self.f.ty(node).bits() == 64;
        let dst = self.result(node);
        if let Some(value) = self.immediate(b) {
            let from_step = self.s.step_of(a).and_then(|(step, distance)| Some((step, value.checked_sub(distance)?)));
            let (a, value) = from_step.unwrap_or((a, value));
            return self.add_constant(node, a, value);
        }
        let a = self.s.reg(a);
        let rm = self.working_rm(b);
        match rm.mem {
            Some(_) => self.emit(
                OperandForm::Binary,
                Alu::Add.to_reg().sized(if is_wide { 64 } else { 32 }),
                &[dst, MachineOperand::any(a).tied(Tie::Strong)],
                rm,
            ),
            None => self.plain(
                Inst::Add { is_wide },
                &[dst, MachineOperand::any(a).tied(Tie::Weak), rm.tied(Tie::Weak).operands()[0]],
            ),
        }
    }

    fn add_constant(&mut self, node: Value, a: Value, value: i32) {
        let operands = [self.result(node), MachineOperand::any(self.s.reg(a)).tied(Tie::Weak)];
        self.plain(Inst::AddImmediate { is_wide: self.f.ty(node).bits() == 64, value }, &operands);
    }

    pub fn pointer_sum(&mut self, node: Value) {
        let address = self.s.address(node, |scale| matches!(scale, 1 | 2 | 4 | 8));
        match (address.base, address.index, address.offset) {
            (AddressBase::Value(base), None, _) if base == node => {
                let [base, index] = self.f.args(node);
                let shift = self.f.scale(node).ilog2();
                let rm = Rm::indexed(Some(self.s.reg(base)), self.s.reg(index), shift, 0);
                self.lea(node, rm);
            }
            (AddressBase::Value(base), None, offset) => self.add_constant(node, base, offset),
            (AddressBase::Value(base), Some((index, 1)), 0) => self.add_values(node, self.commuted([base, index])),
            _ => {
                let rm = self.address_operand(address);
                self.lea(node, rm);
            }
        }
    }

    /// An addend that an address can scale: the value and its shift.
    fn as_scaled(&self, value: Value) -> Option<(Value, u32)> {
        if !self.s.is_sole(value, Op::Shl) {
            return None;
        }
        let shift = self.f.const_bits(self.f.operand(value, 1))?;
        (shift <= 3).then(|| (self.f.operand(value, 0), shift as u32))
    }

    /// An address that adds the two.
    fn sum_address(&mut self, [a, b]: [Value; 2], offset: i32) -> Rm {
        let (base, (index, shift)) = match self.as_scaled(a) {
            Some(scaled) => (b, scaled),
            None => (a, self.as_scaled(b).unwrap_or((b, 0))),
        };
        Rm::indexed(Some(self.s.reg(base)), self.s.reg(index), shift, offset)
    }

    /// The comparison whose result, widened, is `value`, if the carry flag can hold it.
    fn as_carry(&self, value: Value) -> Option<[Value; 2]> {
        if !self.s.is_sole(value, Op::ZExt) {
            return None;
        }
        let compare = self.f.operand(value, 0);
        if self.f.op(compare) != Op::ICmp {
            return None;
        }
        let [a, b] = self.f.args(compare);
        match self.f.int_pred(compare) {
            IntPred::Ult => Some([a, b]),
            IntPred::Ugt if !self.f.is_constant(b) => Some([b, a]),
            _ => None,
        }
    }

    /// `node = rest ± carry`, where `rest` may be a sum or a difference of its own.
    fn with_carry(&mut self, node: Value, alu: Alu, rest: Value, compared: [Value; 2]) {
        let bits = working_bits(self.f.ty(node));
        let inner = if alu == Alu::Adc { Op::Add } else { Op::Sub };
        if self.s.is_sole(rest, inner) {
            let dst = self.s.def(node);
            self.compare(compared);
            self.alu_into(dst, alu, bits, self.f.args(rest));
        } else {
            let operands = [self.result(node), self.consumed(rest)];
            self.compare(compared);
            let (opcode, immediate) = alu.with_immediate(bits, 0);
            self.plain(Inst::Encoded { form: OperandForm::Unary, opcode, immediate, mem: None }, &operands);
        }
        self.mark(InstTraits::READS_FLAGS);
    }

    pub fn add(&mut self, node: Value) {
        let [a, b] = self.commuted(self.f.args(node));
        for (rest, addend) in [(a, b), (b, a)] {
            if let Some(compared) = self.as_carry(addend) {
                return self.with_carry(node, Alu::Adc, rest, compared);
            }
        }
        let f = self.f;
        let would_fold =
            |&operand: &Value| f.is_constant(operand) || f.op(operand) == Op::Load && f.has_one_use(operand);
        let is_plain_sum =
            |this: &Self, sum: Value| this.s.is_sole(sum, Op::Add) && !f.operands(sum).iter().any(would_fold);
        let rm = match (self.immediate(b), self.as_scaled(a)) {
            (Some(offset), Some((index, 1))) => {
                let index = self.s.reg(index);
                Rm::indexed(Some(index), index, 0, offset)
            }
            (Some(offset), Some((index, shift))) => Rm::indexed(None, self.s.reg(index), shift, offset),
            (Some(offset), None) if is_plain_sum(self, a) => self.sum_address(self.f.args(a), offset),
            (None, scaled) if scaled.or(self.as_scaled(b)).is_some() => self.sum_address([a, b], 0),
            _ => return self.add_values(node, [a, b]),
        };
        self.lea(node, rm);
    }

    pub fn or(&mut self, node: Value) {
        let is_sum = self.f.flags(node).contains(Flags::DISJOINT) && self.f.ty(node).bits() >= 32;
        if is_sum { self.add(node) } else { self.alu(node, Alu::Or) }
    }

    pub fn subtract(&mut self, node: Value) {
        let [a, b] = self.f.args(node);
        match self.as_carry(b) {
            Some(compared) => self.with_carry(node, Alu::Sbb, a, compared),
            None if self.f.is_zero(a) => self.unary(node, NEG, b),
            None => self.alu(node, Alu::Sub),
        }
    }

    pub fn multiply(&mut self, node: Value) {
        let [a, b] = self.commuted(self.f.args(node));
        let bits = working_bits(self.f.ty(node));
        if let Some(high) = self.partner(node, &[Op::UMulHigh, Op::SMulHigh]) {
            return self.multiply_wide(high, Some(node));
        }
        // Two `lea`s, or one and a shift, take two cycles where `imul` takes three.
        let factor = self.immediate(b).unwrap_or(0);
        let as_steps = |first: i32| (factor % first == 0).then_some((first, factor / first));
        let is_step = |rest: i32| matches!(rest, 3 | 5 | 9) || rest > 0 && rest.count_ones() == 1;
        let Some((first, rest)) =
            [9, 5, 3].into_iter().filter_map(as_steps).filter(|&(_, rest)| is_step(rest)).min_by_key(|&(_, rest)| rest)
        else {
            let dst = self.s.def(node);
            return self.imul(dst, bits, [a, b]);
        };
        let times = |x: VReg, factor: i32| Rm::indexed(Some(x), x, (factor - 1).ilog2(), 0);
        let first = times(self.s.reg(a), first);
        if rest == 1 {
            return self.lea(node, first);
        }
        let partial = self.compute(LEA.sized(bits), self.f.ty(node), first);
        let dst = self.s.def(node);
        match rest.count_ones() {
            1 => self.shift_by(dst, SHL, bits, MachineOperand::any(partial).tied(Tie::Strong), rest.ilog2()),
            _ => self.lea(node, times(partial, rest)),
        }
    }

    fn imul(&mut self, dst: VReg, bits: u32, [a, b]: [Value; 2]) {
        if let Some(factor) = self.immediate(b) {
            let (opcode, immediate) = match i8::try_from(factor) {
                Ok(byte) => (IMUL_BYTE, Immediate::Byte(byte as u8)),
                Err(_) => (IMUL_LONG, Immediate::Long(factor)),
            };
            let rm = self.working_rm(a);
            return self.emit_with(OperandForm::RegRm, opcode.sized(bits), &[MachineOperand::def(dst)], rm, immediate);
        }
        let a = self.consumed(a);
        let b = self.working_rm(b).tied(Tie::Strong);
        self.emit(OperandForm::Binary, IMUL.sized(bits), &[MachineOperand::def(dst), a], b);
    }

    /// The node just before this one, if it is one of `ops` on the same operands.
    fn partner(&self, node: Value, ops: &[Op]) -> Option<Value> {
        self.f
            .prev(node)
            .filter(|&other| ops.contains(&self.f.op(other)) && self.f.operands(other) == self.f.operands(node))
    }

    pub fn multiply_wide(&mut self, high: Value, low: Option<Value>) {
        let low = low.or_else(|| self.partner(high, &[Op::Mul]));
        let [a, b] = match self.commuted(self.f.args(high)) {
            [a, b] if self.f.is_constant(b) => [b, a],
            operands => operands,
        };
        let opcode = if self.f.op(high) == Op::UMulHigh { MUL_WIDE } else { IMUL_WIDE }.sized(self.f.ty(high).bits());
        let low_vreg = if let Some(low) = low { self.s.def(low) } else { self.s.temp(Type::I64) };
        let a = MachineOperand::reg(self.s.floating(a)).fixed(RAX);
        let b = self.rm(b);
        let leading = [self.result(high).fixed(RDX), MachineOperand::def(low_vreg).fixed(RAX), a];
        self.emit(OperandForm::Rm, opcode, &leading, b);
        self.s.absorb(high);
        if let Some(low) = low {
            self.s.absorb(low);
        }
    }

    pub fn divide(&mut self, node: Value) {
        let f = self.f;
        let [dividend, divisor] = self.f.args(node);
        let op = f.op(node);
        let ty = f.ty(node);
        let visible = if f.op(divisor) == Op::Opaque { f.operand(divisor, 0) } else { divisor };
        if let Some(power) = f.const_bits(visible)
            && power.is_power_of_two()
            && power.ilog2() < ty.bits() - 1
        {
            return self.divide_by_power(node, power.ilog2());
        }
        let is_signed = matches!(op, Op::SDiv | Op::SRem);
        let is_quotient = matches!(op, Op::SDiv | Op::UDiv);
        let other_op = match op {
            Op::SDiv => Op::SRem,
            Op::SRem => Op::SDiv,
            Op::UDiv => Op::URem,
            Op::URem => Op::UDiv,
            _ => return self.s.refuse_node(),
        };
        // The earlier of a pair computes both.
        let is_other = |&other: &Value| f.op(other) == other_op && f.operands(other) == f.operands(node);
        let earlier = std::iter::successors(f.prev(node), |&node| f.prev(node)).take(MAX_PAIR_DISTANCE).find(is_other);
        if let Some(earlier) = earlier
            && self.backend.waiting_division.is_none()
        {
            self.s.def(earlier);
            self.backend.waiting_division = Some((earlier, node));
            return;
        }
        let other = match self.backend.waiting_division.take_if(|&mut (earlier, _)| earlier == node) {
            Some((_, later)) => self.s.def(later),
            None => self.s.temp(ty),
        };
        let (quotient, remainder) = if is_quotient { (self.s.def(node), other) } else { (other, self.s.def(node)) };
        // The processors that brought these instructions also brought a divider whose time follows its operands.
        let has_quick_divider = self.has(Features::VAES) || self.has(Features::GFNI);
        let may_grow = self.s.optimize && !f.optimizes_for_size();
        let tries_narrow = ty == Type::I64 && may_grow && !has_quick_divider && !f.is_constant(visible);
        let dividend = self.s.floating(dividend);
        let divisor = self.rm(divisor).late();
        let leading = [
            MachineOperand::def(quotient).fixed(RAX),
            MachineOperand::early_def(remainder).fixed(RDX),
            MachineOperand::reg(dividend).fixed(RAX),
        ];
        let inst = Inst::Divide { is_signed, is_wide: ty.bits() == 64, tries_narrow, mem: divisor.mem };
        self.push_with_rm(inst, InstTraits::empty(), RegSet::EMPTY, &leading, divisor);
    }

    fn divide_by_power(&mut self, node: Value, shift: u32) {
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let dst = self.s.def(node);
        let bits = ty.bits();
        let value = self.s.reg(self.f.operand(node, 0));
        let tied = |vreg| MachineOperand::any(vreg).tied(Tie::Strong);
        let low_bits = self.s.make(Remat::Bits((1 << shift) - 1), ty);
        let binary = |this: &mut Self, dst, alu: Alu, a, b| {
            this.emit(
                OperandForm::Binary,
                alu.to_reg().sized(bits),
                &[MachineOperand::def(dst), tied(a)],
                Rm::from(b).late(),
            )
        };
        match op {
            Op::UDiv => return self.shift_by(dst, SHR, bits, tied(value), shift),
            Op::URem => return binary(self, dst, Alu::And, value, low_bits),
            _ => {}
        }
        // A negative dividend is biased, so that it rounds towards zero.
        let [sign, bias, biased, low] = [(); 4].map(|()| self.s.temp(ty));
        self.shift_by(sign, SAR, bits, tied(value), bits - 1);
        binary(self, bias, Alu::And, sign, low_bits);
        binary(self, biased, Alu::Add, value, bias);
        if op == Op::SDiv {
            return self.shift_by(dst, SAR, bits, tied(biased), shift);
        }
        binary(self, low, Alu::And, biased, low_bits);
        binary(self, dst, Alu::Sub, low, bias);
    }

    /// Computes an `*Overflow` node's value, and leaves its overflow bit in the flags.
    pub fn overflow(&mut self, node: Value) -> Condition {
        let op = self.f.op(node);
        let bits = self.f.ty(node).bits();
        let dst = self.s.def(node);
        let operands = self.f.args(node);
        match op {
            Op::UAddCarry | Op::USubBorrow => {
                if !self.s.take_carry_from_flags() {
                    let carry = self.reg(self.f.operand(node, 2));
                    self.emit_with(OperandForm::Rm, BT_IMMEDIATE, &[], carry.into(), Immediate::Byte(0));
                }
                self.alu_into(dst, if op == Op::UAddCarry { Alu::Adc } else { Alu::Sbb }, bits, operands);
                self.mark(InstTraits::READS_FLAGS);
            }
            Op::UAddOverflow | Op::SAddOverflow => self.alu_into(dst, Alu::Add, bits, operands),
            Op::USubOverflow | Op::SSubOverflow => self.alu_into(dst, Alu::Sub, bits, operands),
            Op::SMulOverflow => self.imul(dst, bits, self.commuted(operands)),
            Op::UMulOverflow => {
                let a = MachineOperand::reg(self.s.floating(operands[1])).fixed(RAX);
                let b = self.rm(operands[0]);
                let inst = Inst::Encoded {
                    form: OperandForm::Rm,
                    opcode: MUL_WIDE.sized(bits),
                    immediate: Immediate::None,
                    mem: b.mem,
                };
                self.push_with_rm(inst, InstTraits::empty(), RDX.into(), &[MachineOperand::def(dst).fixed(RAX), a], b);
            }
            _ => self.s.refuse_node(),
        }
        let is_carry = matches!(op, Op::UAddOverflow | Op::USubOverflow | Op::UAddCarry | Op::USubBorrow);
        Condition::Is(if is_carry { CondCode::BELOW } else { CondCode::OVERFLOW })
    }

    pub fn saturate(&mut self, node: Value) {
        let ty = self.f.ty(node);
        let (alu, limit) = if self.f.op(node) == Op::UAddSat { (Alu::Add, low_mask(ty.bits())) } else { (Alu::Sub, 0) };
        let dst = self.s.def(node);
        let wrapped = self.s.temp(ty);
        let limit = self.s.make(Remat::Bits(limit), ty);
        self.alu_into(wrapped, alu, ty.bits(), self.f.args(node));
        self.cmov(dst, CondCode::BELOW, working_bits(ty), limit.into(), MachineOperand::any(wrapped));
    }

    pub fn overflow_value(&mut self, node: Value) {
        let condition = self.overflow(node);
        let verdict = self.f.result(node, 1);
        if self.s.is_needed(verdict) {
            let dst = self.s.def(verdict);
            self.set(dst, condition);
        }
    }

    /// A constant that is materialized once, here, and then kept.
    pub fn opaque(&mut self, node: Value) {
        let dst = self.s.def(node);
        let remat = self.s.remat(self.f.operand(node, 0));
        match remat {
            Some(_) => {
                let constant = self.s.consumed(self.f.operand(node, 0));
                self.plain(Inst::Copy, &[MachineOperand::def(dst), MachineOperand::reg(constant).tied(Tie::Strong)]);
            }
            None => self.s.alias(node, self.f.operand(node, 0)),
        }
    }
}
