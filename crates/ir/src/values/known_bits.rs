//! The lattice of known bits, together with the number of sign bits.

use super::{IntRange, sign_bit};
use crate::{low_mask, sign_extend};

/// What holds of an integer of at most 64 bits, or of every lane of a vector, unless it is poison.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
    /// The width of the integer.
    pub bits: u32,
    /// How many of the top bits are the same; at least 1.
    pub sign_bits: u32,
}

impl KnownBits {
    #[inline]
    pub fn new(bits: u32, zeros: u64, ones: u64) -> KnownBits {
        let zeros = zeros & low_mask(bits);
        let ones = ones & low_mask(bits);
        let run = |known: u64| (known << (64 - bits)).leading_ones();
        KnownBits { zeros, ones, bits, sign_bits: run(zeros).max(run(ones)).max(1) }
    }

    #[inline]
    pub const fn unknown(bits: u32) -> KnownBits {
        KnownBits { zeros: 0, ones: 0, bits, sign_bits: 1 }
    }

    #[inline]
    pub fn exactly(bits: u32, value: u64) -> KnownBits {
        KnownBits::new(bits, !value, value)
    }

    /// What holds of all unsigned numbers up to `greatest`.
    pub fn at_most(bits: u32, greatest: u64) -> KnownBits {
        KnownBits::new(bits, !low_mask(64 - greatest.leading_zeros()), 0)
    }

    /// The high bits that all members share.
    pub fn in_range(range: IntRange) -> KnownBits {
        let bits = range.bits();
        let first = range.first();
        let last = range.last();
        let shared = if first <= last { !low_mask(64 - (first ^ last).leading_zeros()) } else { 0 };
        let known = KnownBits::new(bits, !first & shared, first & shared);
        if sign_extend(first, bits) > sign_extend(last, bits) {
            return known;
        }
        known.with_sign_bits(KnownBits::exactly(bits, first).sign_bits.min(KnownBits::exactly(bits, last).sign_bits))
    }

    /// Adds that at least `count` top bits are the same.
    #[inline]
    pub fn with_sign_bits(self, count: u32) -> KnownBits {
        if count <= self.sign_bits {
            return self;
        }
        let sign_bits = count.min(self.bits);
        let top = self.mask() & !low_mask(self.bits - sign_bits);
        let spread = |known: u64| if known & top != 0 { known | top } else { known };
        KnownBits { zeros: spread(self.zeros), ones: spread(self.ones), sign_bits, ..self }
    }

    /// Adds that the sign bit is clear, if `holds`.
    #[inline]
    pub fn non_negative_if(self, holds: bool) -> KnownBits {
        if holds && !self.is_negative() { self.meet(KnownBits::new(self.bits, sign_bit(self.bits), 0)) } else { self }
    }

    /// What holds of a value that is one or the other.
    #[inline]
    pub fn join(self, other: KnownBits) -> KnownBits {
        let sign_bits = self.sign_bits.min(other.sign_bits);
        KnownBits { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, bits: self.bits, sign_bits }
    }

    /// What holds of a value that is both.
    pub fn meet(self, other: KnownBits) -> KnownBits {
        KnownBits::new(self.bits, self.zeros | other.zeros, self.ones | other.ones)
            .with_sign_bits(self.sign_bits.max(other.sign_bits))
    }

    /// Whether some bit is said to be both zero and one, which only poison can be.
    #[inline]
    pub fn has_conflict(self) -> bool {
        self.zeros & self.ones != 0
    }

    /// All bits of the width.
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

    #[inline]
    pub fn unsigned_bounds(self) -> (i128, i128) {
        (self.ones.into(), self.possible().into())
    }

    #[inline]
    pub fn signed_bounds(self) -> (i128, i128) {
        let sign = sign_bit(self.bits);
        let reach = 1i128 << (self.bits - self.sign_bits);
        let least = sign_extend(self.ones | sign & !self.zeros, self.bits);
        let greatest = sign_extend(self.possible() & !(sign & !self.ones), self.bits);
        (i128::from(least).max(-reach), i128::from(greatest).min(reach - 1))
    }

    /// The least and the greatest value.
    #[inline]
    pub fn bounds(self, is_signed: bool) -> (i128, i128) {
        if is_signed { self.signed_bounds() } else { self.unsigned_bounds() }
    }
}
