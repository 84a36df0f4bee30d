//! The known bits of an operation's result, from those of its operands. A result that is poison may contradict them.

use super::KnownBits;
use crate::{Flags, Op, low_mask, sign_extend};

impl KnownBits {
    /// `bits` is the width of the result.
    #[inline]
    pub fn of_unary(op: Op, flags: Flags, a: KnownBits, bits: u32) -> KnownBits {
        let excludes_edge = flags.contains(Flags::EDGE_POISON);
        match op {
            Op::ZExt => a.non_negative_if(flags.contains(Flags::NNEG)).zero_extend(bits),
            Op::SExt => a.sign_extend(bits),
            Op::Trunc => {
                // `NSW` keeps the sign, and `NUW` says that the operand's was clear.
                let was_non_negative = flags.contains(Flags::NUW) || a.is_non_negative();
                a.truncate(bits).non_negative_if(flags.contains(Flags::NSW) && was_non_negative)
            }
            Op::Bswap => {
                let swap = |known: u64| known.swap_bytes() >> (64 - bits);
                KnownBits::new(bits, swap(a.zeros), swap(a.ones))
            }
            Op::Ctlz | Op::Cttz | Op::Ctpop => KnownBits::at_most(bits, u64::from(bits) - u64::from(excludes_edge)),
            Op::Abs => KnownBits::unknown(bits).non_negative_if(excludes_edge),
            _ => KnownBits::unknown(bits),
        }
    }

    /// For an operation whose operands and result have one type.
    #[inline]
    pub fn of_binary(op: Op, flags: Flags, a: KnownBits, b: KnownBits) -> KnownBits {
        let bits = a.bits;
        let is_nsw = flags.contains(Flags::NSW);
        let amount = b.constant().filter(|&amount| amount < bits.into()).map(|amount| amount as u32);
        // An amount past the width gives poison, so it may be taken as any other.
        let least_amount = b.ones.min((bits - 1).into()) as u32;
        let are_non_negative = a.is_non_negative() && b.is_non_negative();
        match (op, amount) {
            (Op::And, _) => a.and(b),
            (Op::Or, _) => a.or(b),
            (Op::Xor, _) => a.xor(b),
            (Op::Add, _) => a.add(b, 0).non_negative_if(is_nsw && are_non_negative),
            (Op::Sub, _) if flags.contains(Flags::NUW) => {
                a.add(b.not(), 1).meet(KnownBits::at_most(bits, a.possible()))
            }
            (Op::Sub, _) => a.add(b.not(), 1),
            (Op::Mul, _) => a.mul(b).non_negative_if(is_nsw && are_non_negative),
            (Op::Shl, Some(by)) => a.shl(by).non_negative_if(is_nsw && a.is_non_negative()),
            (Op::LShr, Some(by)) => a.lshr(by),
            (Op::AShr, Some(by)) => a.ashr(by),
            (Op::Shl, None) => {
                let greatest = u128::from(a.possible()) << b.possible().min(63);
                let high = KnownBits::at_most(bits, greatest.try_into().unwrap_or(u64::MAX)).zeros;
                KnownBits::new(bits, high | low_mask(a.trailing_zeros() + least_amount), 0)
                    .non_negative_if(is_nsw && a.is_non_negative())
            }
            (Op::LShr, None) => KnownBits::at_most(bits, a.possible() >> least_amount),
            (Op::AShr, None) => KnownBits::at_most(bits, a.possible()).with_sign_bits(a.sign_bits + least_amount),
            (Op::UDiv, _) => KnownBits::at_most(bits, a.possible() / b.ones.max(1)),
            (Op::URem, _) => KnownBits::at_most(bits, a.possible().min(b.possible().saturating_sub(1))),
            (Op::SDiv, _) if b.is_non_negative() => {
                KnownBits::at_most(bits, a.possible()).with_sign_bits(a.sign_bits + b.ones.max(1).ilog2())
            }
            (Op::SRem, _) => KnownBits::at_most(bits, a.possible()).with_sign_bits(a.sign_bits.max(b.sign_bits)),
            (Op::UMin, _) => a.join(b).meet(KnownBits::at_most(bits, a.possible().min(b.possible()))),
            (Op::SMax, _) => a.join(b).non_negative_if(a.is_non_negative() || b.is_non_negative()),
            (Op::SMin | Op::UMax, _) => a.join(b),
            _ => KnownBits::unknown(bits),
        }
    }

    fn not(self) -> KnownBits {
        KnownBits { zeros: self.ones, ones: self.zeros, ..self }
    }

    fn and(self, other: KnownBits) -> KnownBits {
        KnownBits::new(self.bits, self.zeros | other.zeros, self.ones & other.ones)
            .with_sign_bits(self.sign_bits.min(other.sign_bits))
    }

    fn or(self, other: KnownBits) -> KnownBits {
        self.not().and(other.not()).not()
    }

    fn xor(self, other: KnownBits) -> KnownBits {
        let both = (self.zeros | self.ones) & (other.zeros | other.ones);
        let value = self.ones ^ other.ones;
        KnownBits::new(self.bits, both & !value, both & value).with_sign_bits(self.sign_bits.min(other.sign_bits))
    }

    /// `self + other + carry`. The carry into a bit is known where the least and the greatest sum agree on it.
    fn add(self, other: KnownBits, carry: u64) -> KnownBits {
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & !(least ^ greatest);
        KnownBits::new(self.bits, known & !least, known & least).with_sign_bits(self.sign_bits.min(other.sign_bits) - 1)
    }

    fn mul(self, other: KnownBits) -> KnownBits {
        let low_zeros = low_mask(self.trailing_zeros() + other.trailing_zeros());
        let greatest = self.possible().saturating_mul(other.possible());
        KnownBits::new(self.bits, low_zeros | KnownBits::at_most(self.bits, greatest).zeros, 0)
            .with_sign_bits((self.sign_bits + other.sign_bits).saturating_sub(self.bits + 1))
    }

    fn shl(self, by: u32) -> KnownBits {
        KnownBits::new(self.bits, self.zeros << by | low_mask(by), self.ones << by)
            .with_sign_bits(self.sign_bits.saturating_sub(by))
    }

    fn lshr(self, by: u32) -> KnownBits {
        KnownBits::new(self.bits, !(self.possible() >> by), self.ones >> by)
    }

    fn ashr(self, by: u32) -> KnownBits {
        let shift = |known: u64| (sign_extend(known, self.bits) >> by) as u64;
        KnownBits::new(self.bits, shift(self.zeros), shift(self.ones)).with_sign_bits(self.sign_bits + by)
    }

    fn zero_extend(self, bits: u32) -> KnownBits {
        KnownBits::new(bits, !self.possible(), self.ones)
    }

    fn sign_extend(self, bits: u32) -> KnownBits {
        let extend = |known: u64| sign_extend(known, self.bits) as u64;
        KnownBits::new(bits, extend(self.zeros), extend(self.ones)).with_sign_bits(self.sign_bits + bits - self.bits)
    }

    fn truncate(self, bits: u32) -> KnownBits {
        KnownBits::new(bits, self.zeros, self.ones).with_sign_bits(self.sign_bits.saturating_sub(self.bits - bits))
    }
}
