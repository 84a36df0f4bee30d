//! Salvaging: describes a value that is not computed as some steps from one of its operands.
//!
//! Steps work on 64 bits, of which those above a value's width may be anything.

use smallvec::smallvec;

use super::{Bindings, BoundOperand};
use crate::debug::{Arithmetic, ExpressionStep, Steps, join_steps};
use crate::{Function, Op, Type, Value, low_mask};

impl Bindings {
    pub(super) fn salvage(&mut self, f: &Function, node: Value) {
        for result in f.results(node) {
            self.rebind(result, |table, id| {
                let binding = &mut table.all[id].binding;
                let Some((operand, first)) = f.steps_from_operand(result) else { return BoundOperand::Unknown };
                let Some(steps) = join_steps(&first, &binding.steps) else { return BoundOperand::Unknown };
                binding.steps = steps;
                f.bound_operand(operand)
            });
        }
    }
}

fn fits_word(ty: Type) -> bool {
    !ty.is_vector() && ty.bits() <= 64
}

impl Function {
    /// Describes the variables of `node` without it. [`Function::remove`] does so too, if the operands are still there.
    #[inline]
    pub fn salvage(&mut self, node: Value) {
        self.edit_bindings(|table, f| table.salvage(f, node));
    }

    /// An operand of `value`, and the steps that lead from that to `value`.
    pub fn steps_from_operand(&self, value: Value) -> Option<(Value, Steps)> {
        use Arithmetic::*;
        use ExpressionStep::{Add, Apply};
        let &operand = self.operands(value).first()?;
        if !fits_word(self.ty(value)) || !fits_word(self.ty(operand)) || operand == value {
            return None;
        }
        let bits = self.ty(operand).bits();
        let zero_extend = Apply(And, low_mask(bits));
        let spare = u64::from(64 - bits);
        let constant = || self.const_signed(*self.operands(value).get(1)?).map(i64::cast_unsigned);
        let distance = || constant().filter(|&distance| distance < bits.into());
        let steps = match self.op(value) {
            Op::Removed if self.operands(value).len() == 1 && self.ty(value).is_scalar_int() => {
                smallvec![Apply(And, low_mask(self.ty(value).bits()))]
            }
            Op::Trunc if !self.ty(value).bits().is_multiple_of(8) => {
                smallvec![Apply(And, low_mask(self.ty(value).bits()))]
            }
            Op::Trunc | Op::Freeze | Op::Bitcast => Steps::new(),
            Op::PtrToInt | Op::IntToPtr if bits == 64 => Steps::new(),
            Op::ZExt => smallvec![zero_extend],
            Op::SExt => smallvec![Apply(ShiftLeft, spare), Apply(ShiftRightSigned, spare)],
            Op::Xor if bits == 1 => smallvec![Apply(Xor, constant()?), zero_extend],
            _ if !bits.is_multiple_of(8) => return None,
            Op::PtrAdd => smallvec![Add(constant()?.wrapping_mul(self.scale(value)))],
            Op::Add => smallvec![Add(constant()?)],
            Op::Sub => smallvec![Add(constant()?.wrapping_neg())],
            Op::Mul => smallvec![Apply(Multiply, constant()?)],
            Op::And => smallvec![Apply(And, constant()?)],
            Op::Or => smallvec![Apply(Or, constant()?)],
            Op::Xor => smallvec![Apply(Xor, constant()?)],
            Op::Shl => smallvec![Apply(ShiftLeft, distance()?)],
            Op::LShr => smallvec![zero_extend, Apply(ShiftRight, distance()?)],
            Op::AShr => smallvec![Apply(ShiftLeft, spare), Apply(ShiftRightSigned, spare + distance()?)],
            _ => return None,
        };
        Some((operand, steps))
    }
}
