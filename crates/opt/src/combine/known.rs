//! The lattice of known bits, and what each operation does to it.

use graver_ir::{ValueRange, low_mask, sign_extend};

use super::patterns::sign_bit;

/// What holds of an integer of at most 64 bits, or of every lane of a vector, unless it is poison.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub(super) struct Known {
    pub zeros: u64,
    pub ones: u64,
    pub bits: u32,
    /// How many of the top bits are the same; at least 1.
    pub sign_bits: u32,
}

impl Known {
    #[inline]
    pub fn new(bits: u32, zeros: u64, ones: u64) -> Known {
        let zeros = zeros & low_mask(bits);
        let ones = ones & low_mask(bits);
        let run = |known: u64| (known << (64 - bits)).leading_ones();
        Known { zeros, ones, bits, sign_bits: run(zeros).max(run(ones)).max(1) }
    }

    #[inline]
    pub fn nothing(bits: u32) -> Known {
        Known { zeros: 0, ones: 0, bits, sign_bits: 1 }
    }

    #[inline]
    pub fn exactly(bits: u32, value: u64) -> Known {
        Known::new(bits, !value, value)
    }

    pub fn at_most(bits: u32, greatest: u64) -> Known {
        Known::new(bits, !low_mask(64 - greatest.leading_zeros()), 0)
    }

    pub fn in_range(range: ValueRange) -> Known {
        let bits = range.bits;
        let first = range.start;
        let last = range.end.wrapping_sub(1) & low_mask(range.bits);
        let shared = if first <= last { !low_mask(64 - (first ^ last).leading_zeros()) } else { 0 };
        let known = Known::new(bits, !first & shared, first & shared);
        if sign_extend(first, bits) > sign_extend(last, bits) {
            return known;
        }
        known.with_sign_bits(Known::exactly(bits, first).sign_bits.min(Known::exactly(bits, last).sign_bits))
    }

    /// Adds that at least `count` top bits are the same.
    #[inline]
    pub fn with_sign_bits(self, count: u32) -> Known {
        if count <= self.sign_bits {
            return self;
        }
        let sign_bits = count.min(self.bits);
        let top = self.mask() & !low_mask(self.bits - sign_bits);
        let spread = |known: u64| if known & top != 0 { known | top } else { known };
        Known { zeros: spread(self.zeros), ones: spread(self.ones), sign_bits, ..self }
    }

    /// Adds that the sign bit is clear, if `holds`.
    #[inline]
    pub fn non_negative_if(self, holds: bool) -> Known {
        if holds && !self.is_negative() { self.and_also(Known::new(self.bits, sign_bit(self.bits), 0)) } else { self }
    }

    /// What holds of a value that is one or the other.
    #[inline]
    pub fn or_else(self, other: Known) -> Known {
        let sign_bits = self.sign_bits.min(other.sign_bits);
        Known { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, bits: self.bits, sign_bits }
    }

    /// What holds of a value that is both.
    pub fn and_also(self, other: Known) -> Known {
        Known::new(self.bits, self.zeros | other.zeros, self.ones | other.ones)
            .with_sign_bits(self.sign_bits.max(other.sign_bits))
    }

    #[inline]
    pub fn mask(self) -> u64 {
        low_mask(self.bits)
    }

    #[inline]
    pub fn constant(self) -> Option<u64> {
        (self.zeros | self.ones == self.mask()).then_some(self.ones)
    }

    /// The bits that may be set, which is also the greatest unsigned value.
    #[inline]
    pub fn possible(self) -> u64 {
        !self.zeros & self.mask()
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.zeros & sign_bit(self.bits) != 0
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.ones & sign_bit(self.bits) != 0
    }

    #[inline]
    pub fn leading_zeros(self) -> u32 {
        (self.zeros << (64 - self.bits)).leading_ones()
    }

    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    pub fn unsigned_bounds(self) -> (i128, i128) {
        (self.ones.into(), self.possible().into())
    }

    pub fn signed_bounds(self) -> (i128, i128) {
        let sign = sign_bit(self.bits);
        let reach = 1i128 << (self.bits - self.sign_bits);
        let least = sign_extend(self.ones | sign & !self.zeros, self.bits);
        let greatest = sign_extend(self.possible() & !(sign & !self.ones), self.bits);
        (i128::from(least).max(-reach), i128::from(greatest).min(reach - 1))
    }

    pub fn bounds(self, is_signed: bool) -> (i128, i128) {
        if is_signed { self.signed_bounds() } else { self.unsigned_bounds() }
    }

    pub fn not(self) -> Known {
        Known { zeros: self.ones, ones: self.zeros, ..self }
    }

    pub fn and(self, other: Known) -> Known {
        Known::new(self.bits, self.zeros | other.zeros, self.ones & other.ones)
            .with_sign_bits(self.sign_bits.min(other.sign_bits))
    }

    pub fn or(self, other: Known) -> Known {
        self.not().and(other.not()).not()
    }

    pub fn xor(self, other: Known) -> Known {
        let both = (self.zeros | self.ones) & (other.zeros | other.ones);
        let value = self.ones ^ other.ones;
        Known::new(self.bits, both & !value, both & value).with_sign_bits(self.sign_bits.min(other.sign_bits))
    }

    /// `self + other + carry`. The carry into a bit is known where the least and the greatest sum agree on it.
    pub fn add(self, other: Known, carry: u64) -> Known {
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & !(least ^ greatest);
        Known::new(self.bits, known & !least, known & least).with_sign_bits(self.sign_bits.min(other.sign_bits) - 1)
    }

    pub fn mul(self, other: Known) -> Known {
        let low_zeros = low_mask(self.trailing_zeros() + other.trailing_zeros());
        let greatest = self.possible().saturating_mul(other.possible());
        Known::new(self.bits, low_zeros | Known::at_most(self.bits, greatest).zeros, 0)
            .with_sign_bits((self.sign_bits + other.sign_bits).saturating_sub(self.bits + 1))
    }

    pub fn shl(self, by: u32) -> Known {
        Known::new(self.bits, self.zeros << by | low_mask(by), self.ones << by)
            .with_sign_bits(self.sign_bits.saturating_sub(by))
    }

    pub fn lshr(self, by: u32) -> Known {
        Known::new(self.bits, !(self.possible() >> by), self.ones >> by)
    }

    pub fn ashr(self, by: u32) -> Known {
        let shift = |known: u64| (sign_extend(known, self.bits) >> by) as u64;
        Known::new(self.bits, shift(self.zeros), shift(self.ones)).with_sign_bits(self.sign_bits + by)
    }

    pub fn zero_extend(self, bits: u32) -> Known {
        Known::new(bits, !self.possible(), self.ones)
    }

    pub fn sign_extend(self, bits: u32) -> Known {
        let extend = |known: u64| sign_extend(known, self.bits) as u64;
        Known::new(bits, extend(self.zeros), extend(self.ones)).with_sign_bits(self.sign_bits + bits - self.bits)
    }

    pub fn truncate(self, bits: u32) -> Known {
        Known::new(bits, self.zeros, self.ones).with_sign_bits(self.sign_bits.saturating_sub(self.bits - bits))
    }
}
