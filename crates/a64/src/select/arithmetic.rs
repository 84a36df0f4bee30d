//! Sums, products and quotients.

use graver_codegen::{AddressBase, InstTraits, Remat, VReg};
use graver_ir::{Op, Type, Value, low_mask};

use super::{Lowering, SourceReg, ZERO, working_bits};
use crate::opcodes::*;

/// The `n` of a factor `2^n + 1`, for which one addition does.
fn as_shift_and_add(factor: u64) -> Option<u32> {
    let rest = factor.wrapping_sub(1);
    rest.is_power_of_two().then(|| rest.ilog2())
}

impl Lowering<'_, '_> {
    pub fn pointer_sum(&mut self, node: Value) {
        let f = self.f;
        let [base, index] = self.f.args(node);
        let scale = self.f.scale(node);
        if let Some(count) = f.const_signed(index) {
            let address = self.s.address(node, |_| false);
            let remat = match address.base {
                AddressBase::Slot(slot) => Remat::SlotAddress(slot, address.offset),
                AddressBase::Symbol(symbol) => Remat::Symbol(symbol, address.offset),
                AddressBase::Value(_) if self.join_step(node) => return,
                AddressBase::Value(_) => {
                    let dst = self.s.def(node);
                    let base = self.reg(base);
                    return self.add_constant(dst, base, count.wrapping_mul(scale as i64), 64);
                }
            };
            let vreg = self.s.make(remat, Type::PTR);
            return self.s.rename(node, vreg);
        }
        let dst = self.s.def(node);
        if self.s.is_sole(index, Op::Mul) {
            let [a, b] = f.args(index);
            match f.const_bits(b) {
                Some(factor) if as_shift_and_add(factor).is_none() || self.narrow_factor(a, true).is_some() => {
                    return self.scale_and_add(dst, a, factor.wrapping_mul(scale), base);
                }
                None if scale == 1 => return self.multiply_add(dst, [a, b], Some(base), false),
                _ => {}
            }
        }
        let base = self.reg(base);
        if scale == 1 && self.s.is_sole(index, Op::Sub) && f.is_zero(f.operand(index, 0)) {
            return self.add_second(WIDE | SUBTRACTS, Some(dst), base, self.second(f.operand(index, 1)));
        }
        let second = if scale == 1 { self.second(index) } else { self.scaled(index, scale.ilog2()) };
        self.add_second(WIDE, Some(dst), base, second);
    }

    fn scale_and_add(&mut self, dst: VReg, index: Value, factor: u64, base: Value) {
        let narrow = if factor > i32::MAX as u64 {
            None
        } else if let Some(index) = self.narrow_factor(index, true) {
            Some((SMADDL, index))
        } else {
            self.narrow_factor(index, false).map(|index| (UMADDL, index))
        };
        let (opcode, index) = narrow.unwrap_or((MADD | WIDE, index));
        let sources = [self.source(index), self.constant(factor), self.source(base)];
        self.emit(opcode, dst, &sources);
    }

    pub fn sum(&mut self, node: Value) {
        let f = self.f;
        let [a, b] = self.f.args(node);
        let dst = self.s.def(node);
        let is_sub = f.op(node) == Op::Sub;
        let bits = working_bits(f.ty(node));
        if let Some(value) = f.const_signed(b)
            && (is_sub || !self.is_bit_at_hand(a))
        {
            let source = self.reg(a);
            return self.add_constant(dst, source, if is_sub { value.wrapping_neg() } else { value }, bits);
        }
        for (other, term) in [(a, b), (b, a)].into_iter().take(if is_sub { 1 } else { 2 }) {
            if self.s.is_sole(term, Op::Mul) && f.const_bits(f.operand(term, 1)).and_then(as_shift_and_add).is_none() {
                return self.multiply_add(dst, f.args(term), Some(other), is_sub);
            }
            if !is_sub && self.is_bit_at_hand(term) {
                let other = self.source(other);
                let cond = self.condition(f.operand(term, 0));
                return self.emit(CSINC | size(bits) | cond.inverse().field(), dst, &[other, other]);
            }
        }
        self.add_values(if is_sub { SUBTRACTS } else { 0 }, Some(dst), [a, b], !is_sub);
    }

    fn is_bit_at_hand(&self, value: Value) -> bool {
        self.s.is_sole(value, Op::ZExt) && self.is_comparison_at_hand(self.f.operand(value, 0))
    }

    /// A value whose low 32 bits, extended, are this factor of 64.
    fn narrow_factor(&self, value: Value, is_signed: bool) -> Option<Value> {
        match self.f.const_bits(value) {
            Some(bits) => {
                let fits = if is_signed { i32::try_from(bits as i64).is_ok() } else { u32::try_from(bits).is_ok() };
                fits.then_some(value)
            }
            None => self
                .extended(value)
                .filter(|part| part.bits == 32 && part.is_signed == is_signed)
                .map(|part| part.value),
        }
    }

    fn multiply_add(&mut self, dst: VReg, factors: [Value; 2], addend: Option<Value>, subtracts: bool) {
        let bits = working_bits(self.f.ty(factors[0]));
        let narrow = |(is_signed, opcode)| match factors.map(|factor| self.narrow_factor(factor, is_signed)) {
            [Some(a), Some(b)] => Some((opcode, [a, b])),
            _ => None,
        };
        let narrow = if bits == 64 { [(true, SMADDL), (false, UMADDL)].into_iter().find_map(narrow) } else { None };
        let (opcode, [a, b]) = narrow.unwrap_or((MADD | size(bits), factors));
        let sources = [self.source(a), self.source(b), addend.and_then(|addend| self.source(addend))];
        self.emit(opcode | if subtracts { NEGATES_PRODUCT } else { 0 }, dst, &sources);
    }

    pub fn multiply(&mut self, node: Value) {
        let [a, b] = self.f.args(node);
        let dst = self.s.def(node);
        let ty = self.f.ty(node);
        let bits = working_bits(ty);
        let factor = self.f.const_bits(b).unwrap_or(0);
        let zeros = factor.trailing_zeros() % 64;
        let is_long = self.narrow_factor(a, true).is_some();
        if let Some(count) = as_shift_and_add(factor >> zeros)
            && (zeros == 0 || !is_long)
        {
            let source = self.reg(a);
            let sum = if zeros == 0 { dst } else { self.s.temp(ty) };
            self.emit(ADD | size(bits) | Shift::Left.by(count), sum, &[source, source]);
            if zeros > 0 {
                self.emit(depositing(UBFM, bits, zeros, bits - zeros), dst, &[Some(sum)]);
            }
        } else if factor > 2 && factor != low_mask(bits) && (factor + 1).is_power_of_two() && !is_long {
            let source = self.reg(a);
            let count = factor.count_ones();
            let shifted = self.compute(depositing(UBFM, bits, count, bits - count), ty, &[source]);
            self.emit(SUB | size(bits), dst, &[Some(shifted), source]);
        } else {
            self.multiply_add(dst, [a, b], None, false);
        }
    }

    pub fn multiply_high(&mut self, node: Value) {
        let is_signed = self.f.op(node) == Op::SMulHigh;
        if self.f.ty(node) == Type::I64 {
            return self.define_plainly(node, if is_signed { SMULH } else { UMULH });
        }
        let product = self.long_product(node, is_signed);
        self.define(node, extracting(UBFM, 64, 32, 32), &[Some(product)]);
    }

    /// All 64 bits of the product of a node's two operands of 32.
    pub fn long_product(&mut self, node: Value, is_signed: bool) -> VReg {
        let [a, b] = self.f.args(node).map(|factor| self.source(factor));
        self.compute(if is_signed { SMADDL } else { UMADDL }, Type::I64, &[a, b, ZERO])
    }

    pub fn divide(&mut self, node: Value) {
        let f = self.f;
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let (opcode, quotient_op) = if matches!(op, Op::SDiv | Op::SRem) { (SDIV, Op::SDiv) } else { (UDIV, Op::UDiv) };
        if op == quotient_op {
            return self.define_plainly(node, opcode | size(ty.bits()));
        }
        let [a, b] = f.args(node).map(|operand| self.source(operand));
        let is_quotient = |&other: &Value| {
            f.op(other) == quotient_op
                && f.operands(other) == f.operands(node)
                && !f.flags(other).contains(graver_ir::Flags::EXACT)
        };
        let quotient = match self.s.earlier(node).find(is_quotient) {
            Some(quotient) => self.s.reg(quotient),
            None => self.compute(opcode | size(ty.bits()), ty, &[a, b]),
        };
        self.define(node, MADD | NEGATES_PRODUCT | size(ty.bits()), &[Some(quotient), b, a]);
    }

    /// Computes the result of an operation that may overflow, and says which flags mean that it did.
    pub fn overflow(&mut self, node: Value) -> Cond {
        let op = self.f.op(node);
        let operands = self.f.args(node);
        let ty = self.f.ty(node);
        let (how, cond) = match op {
            Op::UAddOverflow => (SETS_FLAGS, Cond::HS),
            Op::SAddOverflow => (SETS_FLAGS, Cond::VS),
            Op::USubOverflow => (SETS_FLAGS | SUBTRACTS, Cond::LO),
            Op::SSubOverflow => (SETS_FLAGS | SUBTRACTS, Cond::VS),
            Op::UMulOverflow | Op::SMulOverflow => {
                self.checked_product(node, ty, op == Op::SMulOverflow);
                return Cond::NE;
            }
            _ => unreachable!("`{}` can't overflow", op.name()),
        };
        let dst = self.s.def(node);
        self.add_values(how, Some(dst), operands, how & SUBTRACTS == 0);
        cond
    }

    /// Leaves flags that say "equal" if the product fits.
    fn checked_product(&mut self, node: Value, ty: Type, is_signed: bool) {
        let [a, b] = self.f.args(node).map(|factor| self.source(factor));
        let dst = self.s.def(node);
        let (word, sources): (u32, [SourceReg; 2]) = if ty == Type::I32 {
            self.emit(if is_signed { SMADDL } else { UMADDL }, dst, &[a, b, ZERO]);
            (ADD_EXTENDED | extend(32, is_signed), [Some(dst); 2])
        } else {
            let high = self.compute(if is_signed { SMULH } else { UMULH }, ty, &[a, b]);
            self.emit(MADD | WIDE, dst, &[a, b, ZERO]);
            (Shift::SignedRight.by(63), [Some(high), if is_signed { Some(dst) } else { ZERO }])
        };
        self.emit(CMP | WIDE | word, None, &sources);
    }

    pub fn overflow_value(&mut self, node: Value) {
        let cond = self.overflow(node);
        let verdict = self.f.result(node, 1);
        if self.s.is_needed(verdict) {
            self.set(verdict, cond);
        }
    }

    /// After a subtraction, the carry flag is the opposite of the borrow.
    pub fn step_with_carry(&mut self, node: Value) {
        let [a, b, carry] = self.f.args(node);
        let is_sum = self.f.op(node) == Op::UAddCarry;
        let dst = self.s.def(node);
        let sources = [self.source(a), self.source(b)];
        if !self.s.take_carry_from_flags() {
            let bit = Some(self.widen(carry, 32, false));
            let compared = if is_sum { [bit, self.constant(1)] } else { [ZERO, bit] };
            self.emit(CMP, None, &compared);
        }
        let how = if is_sum { SETS_FLAGS } else { SETS_FLAGS | SUBTRACTS };
        self.emit(ADC | how | size(self.f.ty(node).bits()), dst, &sources);
        self.mark(InstTraits::READS_FLAGS);
        let carry_out = self.f.result(node, 1);
        if self.s.is_needed(carry_out) {
            self.set(carry_out, if is_sum { Cond::HS } else { Cond::LO });
        }
    }

    pub fn saturate(&mut self, node: Value) {
        let ty = self.f.ty(node);
        let is_sum = self.f.op(node) == Op::UAddSat;
        let (how, choice) = if is_sum { (0, CSINV | Cond::LO.field()) } else { (SUBTRACTS, CSEL | Cond::HS.field()) };
        let wrapped = self.s.temp(ty);
        self.add_values(how | SETS_FLAGS, Some(wrapped), self.f.args(node), is_sum);
        self.define(node, choice | size(ty.bits()), &[Some(wrapped), ZERO]);
    }
}
