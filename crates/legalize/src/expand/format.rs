//! The encodings of the floating-point types.

use graver_ir::{Kind, Type};

#[derive(Clone, Copy)]
pub(super) struct FloatFormat {
    bits: u32,
    /// Of the significand, the leading one included.
    pub precision: u32,
    stores_leading_one: bool,
}

impl FloatFormat {
    pub fn of(ty: Type) -> FloatFormat {
        FloatFormat { bits: ty.bits(), precision: ty.precision(), stores_leading_one: ty.kind() == Kind::X87 }
    }

    pub fn sign(self) -> u128 {
        1 << (self.bits - 1)
    }

    /// The lowest bit of the exponent, where the normal numbers begin.
    pub fn exponent_unit(self) -> u128 {
        1 << (self.precision - u32::from(!self.stores_leading_one))
    }

    /// Set in a quiet NaN.
    pub fn quiet_bit(self) -> u128 {
        1 << (self.precision - 2)
    }

    pub fn infinity(self) -> u128 {
        self.power_of_two(i32::MAX)
    }

    /// Infinity if that is too large. The exponent must not be below the normal range.
    pub fn power_of_two(self, exponent: i32) -> u128 {
        let all_ones = (self.sign() / self.exponent_unit() - 1) as i32;
        let biased = exponent.saturating_add(all_ones / 2).min(all_ones);
        (biased as u128 * self.exponent_unit()) | u128::from(self.stores_leading_one) << (self.precision - 1)
    }
}

/// Whether the type only stores numbers, while arithmetic on them is done in a wider one.
pub(super) fn is_storage_only(ty: Type) -> bool {
    matches!(ty.kind(), Kind::Half | Kind::BFloat)
}

/// The type's name in the support library.
pub(super) fn mode(ty: Type) -> &'static str {
    match (ty.kind(), ty.bits()) {
        (Kind::Half, _) => "hf",
        (Kind::BFloat, _) => "bf",
        (Kind::Float, _) => "sf",
        (Kind::Double, _) => "df",
        (Kind::X87, _) => "xf",
        (Kind::Quad, _) => "tf",
        (Kind::Int, 64) => "di",
        (Kind::Int, 128) => "ti",
        _ => unreachable!("the support library has no name for `{ty}`"),
    }
}
