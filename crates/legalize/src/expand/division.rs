//! Division: a remainder from the quotient, a call for 128 bits, and a loop for more.

use graver_ir::{IntPred, Op, Type, Value};

use crate::rewriter::Rewriter;

impl Rewriter<'_> {
    pub(super) fn expand_division(&mut self, node: Value) -> Option<Value> {
        let op = self.f.op(node);
        let ty = self.ty(node);
        let [dividend, divisor] = self.f.args(node);
        let is_signed = matches!(op, Op::SDiv | Op::SRem);
        let is_remainder = matches!(op, Op::URem | Op::SRem);
        if ty.bits() <= 64 {
            if !is_remainder {
                return None;
            }
            let quotient = self.binary(if is_signed { Op::SDiv } else { Op::UDiv }, dividend, divisor);
            let product = self.mul(quotient, divisor);
            return Some(self.sub(dividend, product));
        }
        if ty == Type::I128 {
            let name = format!("__{}{}ti3", if is_signed { "" } else { "u" }, if is_remainder { "mod" } else { "div" });
            return self.call_runtime(&name, &[dividend, divisor], ty);
        }
        if !is_signed {
            let (quotient, remainder) = self.long_division(node);
            return Some(if is_remainder { remainder } else { quotient });
        }
        let magnitudes = [dividend, divisor].map(|value| self.op(Op::Abs, &[value]));
        let magnitude = self.op(if is_remainder { Op::URem } else { Op::UDiv }, &magnitudes);
        let signs = if is_remainder { dividend } else { self.xor(dividend, divisor) };
        let is_negative = self.icmp(IntPred::Slt, signs, 0);
        let negated = self.negate(magnitude);
        Some(self.select(is_negative, negated, magnitude))
    }

    /// One bit a turn. The dividend moves up into the remainder, and the quotient follows it from below.
    fn long_division(&mut self, node: Value) -> (Value, Value) {
        let ty = self.ty(node);
        let [dividend, divisor] = self.f.args(node);
        let done = self.split_before(node);
        let body = self.enter_new_block();
        let starts = [self.constant(ty, 0), dividend, self.constant(Type::I32, ty.bits())];
        let phis @ [remainder, pending, turns] = starts.map(|start| self.f.add_phi(body, self.ty(start), &[start]));

        // After k turns the remainder is below 2^k, so doubling it loses nothing.
        let step = self.constant(ty, 1);
        let doubled = self.op(Op::Fshl, &[remainder, pending, step]);
        let fits = self.icmp(IntPred::Uge, doubled, divisor);
        let reduced = self.sub(doubled, divisor);
        let remainder = self.select(fits, reduced, doubled);
        let raised = self.shl(pending, 1);
        let bit = self.cast(Op::ZExt, fits, ty);
        let quotient = self.or(raised, bit);
        let turns = self.sub(turns, 1);
        let goes_on = self.icmp(IntPred::Ne, turns, 0);
        self.plain().branch(goes_on, body, done);
        for (phi, next) in phis.into_iter().zip([remainder, quotient, turns]) {
            self.f.push_operand(phi, next);
        }
        (quotient, remainder)
    }
}
