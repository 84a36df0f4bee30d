//! Value tracking: what can be proved of a value from the instructions that compute it.
//!
//! [`IntRange`] and [`KnownBits`] are the two abstract domains, each with its transfer functions. The queries need no
//! analysis of the control flow, so passes and targets can ask at any time. Each caller sets its own depth limit.
//!
//! A fact about a value holds unless the value is poison. So it says nothing about a frozen copy.

mod attributes;
mod known_bits;
mod known_bits_transfer;
mod poison;
mod range;
mod range_transfer;
mod recurrence;
mod tracking;

pub use attributes::{declared_range, is_declared_non_null};
pub use known_bits::KnownBits;
pub use poison::is_never_poison;
pub use range::IntRange;
pub use recurrence::{Increment, relation_to_start};
pub use tracking::{KnownBitsCache, is_non_negative, known_bits};

/// The highest of `bits` bits.
#[inline]
pub const fn sign_bit(bits: u32) -> u64 {
    1 << (bits - 1)
}
