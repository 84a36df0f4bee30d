//! What rules ask of value tracking: known bits, overflow, and that a value is not zero or not poison.
//!
//! Known bits are cached for a whole run. A rewrite may only refine a value, so an entry stays true wherever the value
//! was not poison when the entry was made. Where it was poison, so was everything that could see it. Only
//! [`Combiner::unshield`] lets more see it, and that empties the cache.

use graver_ir::values::{self, IntRange, KnownBits};
use graver_ir::{Flags, FnAttrs, Op, Value};

use super::engine::Combiner;
use super::patterns::require;

/// How far a query looks through values that are not in the cache.
const MAX_DEPTH: u32 = 6;
const MAX_POISON_DEPTH: u32 = 3;

impl Combiner<'_, '_> {
    /// What holds of a value at the node being rewritten. Of one wider than 64 bits, nothing is known.
    #[inline]
    pub fn known_bits(&mut self, value: Value) -> KnownBits {
        let known = self.cache.known_bits(self.f, self.cx.module, value, MAX_DEPTH);
        if let Some(witness) = &mut self.witness {
            witness.known_bits.push((value, known));
        }
        if self.assumptions.is_empty() { known } else { self.with_assumed_bits(value, known) }
    }

    pub fn is_non_negative(&mut self, value: Value) -> bool {
        let value = self.inspect(value);
        match self.bits(value) {
            ..=64 => self.known_bits(value).is_non_negative(),
            _ => values::is_non_negative(self.f, self.cx.module, value, MAX_DEPTH),
        }
    }

    /// Whether no bit can be set in both, so that adding them is or-ing them.
    pub fn are_disjoint(&mut self, a: Value, b: Value) -> bool {
        self.known_bits(a).possible() & self.known_bits(b).possible() == 0
    }

    /// Whether `a op b` certainly fits in the type, for addition, subtraction and multiplication.
    pub fn never_overflows(&mut self, op: Op, is_signed: bool, a: Value, b: Value) -> bool {
        let bits = self.bits(a);
        if bits > 64 {
            return false;
        }
        let [a, b] = [a, b].map(|value| self.known_bits(value).bounds(is_signed));
        let range = |(least, greatest)| IntRange::wrapping(least, greatest, bits);
        range(a).never_overflows(op, is_signed, range(b))
    }

    /// Whether an addition, subtraction or multiplication has the flag, `NUW` or `NSW`, or could have it.
    pub fn never_wraps(&mut self, value: Value, flag: Flags) -> bool {
        let [a, b] = self.f.args(value);
        self.has(value, flag) || self.never_overflows(self.op(value), flag == Flags::NSW, a, b)
    }

    pub fn is_non_zero(&mut self, mut value: Value) -> bool {
        let null_is_invalid = self.ty(value).address_space() == 0 && !self.f.attrs.contains(FnAttrs::NULL_IS_VALID);
        for _ in 0..MAX_DEPTH {
            let is_zero_only_if_operand_is = match self.op(value) {
                Op::PtrAdd => self.has(value, Flags::INBOUNDS) && null_is_invalid,
                Op::ZExt | Op::SExt | Op::Abs | Op::Bswap | Op::BitReverse | Op::Ctpop => true,
                Op::Shl => self.f.flags(value).intersects(Flags::WRAP),
                Op::Add if self.has(value, Flags::NUW) && self.imm(self.f.operand(value, 1)) > Some(0) => return true,
                _ => false,
            };
            if !is_zero_only_if_operand_is {
                let is_non_null =
                    self.ty(value).is_ptr() && values::is_declared_non_null(self.f, self.cx.module, value);
                return is_non_null || self.known_bits(value).ones != 0;
            }
            value = self.f.operand(value, 0);
        }
        false
    }

    /// Readies `value` for use without the select, phi or freeze that has kept its poison from others. That fails
    /// unless it is never poison, or is so only where `witness` is.
    pub fn unshield(&mut self, value: Value, witness: Option<Value>) -> Option<Value> {
        require(values::is_never_poison(self.f, value, witness, MAX_POISON_DEPTH))?;
        if !self.f.is_constant(value) {
            // Bits may have been cached while it could still be poison.
            self.cache.reset(self.f);
        }
        Some(value)
    }
}
