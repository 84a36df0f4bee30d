//! Second operands: immediates, and the shifts and extensions that fold into their users.

use graver_codegen::{Remat, VReg};
use graver_ir::{Op, Type, Value};

use super::{Lowering, SourceReg, ZERO, working_bits};
use crate::immediates;
use crate::opcodes::*;

/// Most processors shift an operand this far to the left for free, and an extended one can't be shifted further.
pub const MAX_FREE_SHIFT: u32 = 4;

/// The low `bits` of a value, extended.
#[derive(Clone, Copy)]
pub struct Extended {
    pub value: Value,
    pub bits: u32,
    pub is_signed: bool,
}

/// A register as the second operand of an addition or a subtraction.
#[derive(Clone, Copy)]
pub enum SecondOperand {
    Shifted(Value, Shift, u32),
    Extended(Extended, u32),
}

impl SecondOperand {
    #[inline]
    pub fn folds(self) -> bool {
        !matches!(self, SecondOperand::Shifted(_, _, 0))
    }
}

impl Lowering<'_, '_> {
    #[inline]
    pub fn reg(&mut self, value: Value) -> SourceReg {
        Some(self.s.reg(value))
    }

    /// For a field in which the number 31 means zero.
    #[inline]
    pub fn source(&mut self, value: Value) -> SourceReg {
        let ty = self.f.ty(value);
        if self.f.const_bits(value) == Some(0) && !ty.is_float() && !ty.is_vector() { ZERO } else { self.reg(value) }
    }

    pub fn constant(&mut self, bits: u64) -> SourceReg {
        Some(self.s.make(Remat::Bits(bits), Type::I64))
    }

    /// The count of a shift or a rotation, if it is constant and in range.
    #[inline]
    pub fn count(&self, node: Value) -> Option<u32> {
        let count = self.f.const_bits(*self.f.operands(node).last()?)?;
        (count < self.f.ty(node).bits().into()).then_some(count as u32)
    }

    /// The input and the count of a shift by a constant that nothing else uses.
    #[inline]
    pub fn sole_shift(&self, value: Value, op: Op) -> Option<(Value, u32)> {
        if !self.s.is_sole(value, op) {
            return None;
        }
        Some((self.f.operand(value, 0), self.count(value)?))
    }

    /// The input and the constant of an operation that nothing else uses.
    #[inline]
    pub fn sole_with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        if !self.s.is_sole(value, op) {
            return None;
        }
        Some((self.f.operand(value, 0), self.f.const_bits(self.f.operand(value, 1))?))
    }

    /// Any value as a shifted one, by zero if need be. Only a logical instruction can rotate.
    #[inline]
    pub fn shifted(&self, value: Value, may_rotate: bool) -> (Value, Shift, u32) {
        let f = self.f;
        let op = self.f.op(value);
        let plain = (value, Shift::Left, 0);
        let shift = match op {
            Op::Shl => Shift::Left,
            Op::LShr => Shift::Right,
            Op::AShr => Shift::SignedRight,
            Op::Fshl | Op::Fshr if may_rotate && f.operand(value, 0) == f.operand(value, 1) => Shift::Rotate,
            _ => return plain,
        };
        let Some(count @ 1..) = self.count(value) else { return plain };
        let bits = f.ty(value).bits();
        let is_free = op == Op::Shl && count <= MAX_FREE_SHIFT && !self.s.is_needed(value);
        let reads_upper_bits = op != Op::Shl && bits < 32;
        if f.block(value) != self.s.block() || !(is_free || f.has_one_use(value)) || reads_upper_bits {
            return plain;
        }
        (f.operand(value, 0), shift, if op == Op::Fshl { bits - count } else { count })
    }

    /// An extension that would otherwise take an instruction.
    #[inline]
    pub fn extended(&self, value: Value) -> Option<Extended> {
        let f = self.f;
        let op = self.f.op(value);
        if !matches!(op, Op::ZExt | Op::SExt | Op::And) || self.s.is_needed(value) {
            return None;
        }
        let inner = f.operand(value, 0);
        let is_signed = op == Op::SExt;
        let bits = if op == Op::And {
            let (_, mask) = self.sole_with_constant(value, op)?;
            let is_low_mask = mask & mask.wrapping_add(1) == 0;
            if !is_low_mask {
                return None;
            }
            mask.count_ones()
        } else {
            f.ty(inner).bits()
        };
        let is_free = || {
            if is_signed {
                f.op(inner) == Op::Load && f.has_one_use(inner) && f.block(inner) == f.block(value)
            } else {
                self.is_zero_from(inner, bits)
            }
        };
        let has_form = matches!(bits, 8 | 16 | 32) && bits < f.ty(value).bits();
        (has_form && self.s.is_in_own_loop(value) && !is_free()).then_some(Extended { value: inner, bits, is_signed })
    }

    /// `value << count`.
    #[inline]
    pub fn scaled(&self, value: Value, count: u32) -> SecondOperand {
        match self.extended(value) {
            Some(extended) if count <= MAX_FREE_SHIFT => SecondOperand::Extended(extended, count),
            _ => SecondOperand::Shifted(value, Shift::Left, count),
        }
    }

    #[inline]
    pub fn second(&self, value: Value) -> SecondOperand {
        match self.shifted(value, false) {
            (inner, Shift::Left, count) => self.scaled(inner, count),
            (inner, shift, count) => SecondOperand::Shifted(inner, shift, count),
        }
    }

    /// Adds or subtracts as `how` says: its size, [`SUBTRACTS`], [`SETS_FLAGS`] and [`DISCARD`].
    #[inline]
    pub fn add_second(&mut self, how: u32, dst: Option<VReg>, first: SourceReg, second: SecondOperand) {
        let (word, value, first) = match second {
            SecondOperand::Shifted(value, shift, count) => (ADD | shift.by(count), value, first),
            SecondOperand::Extended(Extended { value, bits, is_signed }, count) => {
                // This form takes the stack pointer where others take the zero register.
                let first = if first == ZERO { self.constant(0) } else { first };
                (ADD_EXTENDED | extend(bits, is_signed) | count << 10, value, first)
            }
        };
        let second = self.source(value);
        self.emit(word | how, dst, &[first, second]);
    }

    /// The instruction that adds or subtracts a constant. Either way round, it leaves the same flags.
    #[inline]
    pub fn with_immediate(how: u32, value: i64) -> Option<u32> {
        let how = if value < 0 { how ^ SUBTRACTS } else { how };
        Some(ADD_IMMEDIATE | how | immediates::arithmetic(value.unsigned_abs())?)
    }

    /// Adds or subtracts two values, and returns whether it exchanged them, which it does only if `may_swap`.
    pub fn add_values(&mut self, how: u32, dst: Option<VReg>, [a, b]: [Value; 2], may_swap: bool) -> bool {
        let how = how | size(working_bits(self.f.ty(a)));
        if let Some(word) = self.f.const_signed(b).and_then(|value| Self::with_immediate(how, value)) {
            let first = self.reg(a);
            self.emit(word, dst, &[first]);
            return false;
        }
        let mut second = self.second(b);
        if may_swap && !second.folds() {
            let other = self.second(a);
            if other.folds() {
                let first = self.source(b);
                self.add_second(how, dst, first, other);
                return true;
            }
        }
        let first = self.source(a);
        if first == ZERO && matches!(second, SecondOperand::Extended(..)) {
            second = SecondOperand::Shifted(b, Shift::Left, 0);
        }
        self.add_second(how, dst, first, second);
        false
    }

    /// `dst = source + value`, leaving the flags alone.
    pub fn add_constant(&mut self, dst: VReg, source: SourceReg, value: i64, bits: u32) {
        let how = size(bits);
        if let Some(word) = Self::with_immediate(how, value) {
            return self.emit(word, dst, &[source]);
        }
        let low = value % 0x1000;
        let constant = value as u64 & graver_ir::low_mask(bits);
        let is_cheap = self.s.hoists_constants() || immediates::integer(constant).len() == 1;
        if !is_cheap
            && let Some(high) = Self::with_immediate(how, value - low)
            && let Some(low) = Self::with_immediate(how, low)
        {
            let partial = self.compute(high, Type::I64, &[source]);
            return self.emit(low, dst, &[Some(partial)]);
        }
        let constant = self.constant(constant);
        self.emit(ADD | how, dst, &[source, constant]);
    }
}
