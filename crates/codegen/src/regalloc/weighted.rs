//! Sort keys that pack a weight and an index into one integer, which compares faster than a pair with a float in it.

const INDEX_BITS: u32 = 32;
const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// Ordered by weight, then by index. Weights are never negative, so their bits are ordered as they are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WeightedIndex(u64);

impl WeightedIndex {
    #[inline]
    pub fn lightest_first(weight: f32, index: u32) -> WeightedIndex {
        WeightedIndex(u64::from(weight.to_bits()) << INDEX_BITS | u64::from(index))
    }

    #[inline]
    pub fn heaviest_first(weight: f32, index: u32) -> WeightedIndex {
        WeightedIndex(u64::from(!weight.to_bits()) << INDEX_BITS | u64::from(index))
    }

    #[inline]
    pub fn index(self) -> u32 {
        self.0 as u32
    }

    /// Whether the two weights lie between the same powers of two.
    #[inline]
    pub fn has_same_exponent(self, other: WeightedIndex) -> bool {
        let exponent = |key: WeightedIndex| key.0 >> (INDEX_BITS + FRACTION_BITS);
        exponent(self) == exponent(other)
    }
}
