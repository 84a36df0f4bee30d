//! What a target tells the legalizer.

use graver_ir::{Function, Type, Value};

/// The abilities of one target with one set of features.
///
/// # Masks
///
/// No vector of `i1` is legal. A mask is held as a vector of integers whose lanes are all ones or zero, and the target
/// meets `<N x i1>` only inside these patterns, where `m` is such a vector and its lanes are as wide as those of the
/// data. [`Legality::can_select`] is asked about the outermost node alone:
///
/// - `sext (icmp a, b)` and `sext (fcmp a, b)`;
/// - `select (trunc m), a, b`, and a masked access with `trunc m` for its mask;
/// - `zext (bitcast (trunc m) to iN) to i64`, and `sext (bitcast (trunc w to iN) to <N x i1>)` for an `i64` `w`. With
///   64 lanes, the extension and the truncation of the integer are left out.
///
/// An `Intrinsic` takes and gives a mask as the low bits of an `i64`.
pub trait Legality: Sync {
    /// Whether the selector can hold a value of this type. `i1`, `i8`, `i16`, `i32`, `i64`, pointers, `float` and
    /// `double` always are legal, and no other integer is. A legal vector has from 2 to 64 lanes, a power of two.
    fn is_legal_type(&self, ty: Type) -> bool;

    /// Whether the selector covers a node, all of whose operands and results have legal types. The constant indices
    /// of a `Shuffle` need not.
    ///
    /// It must cover control flow, calls, plain loads and stores, casts between integers, and on `i32` and `i64`
    /// basic arithmetic, comparison, `Select` and the upper half of a product. A vector type needs only
    /// `InsertElement` and `ExtractElement` of a constant lane, and `Bitcast`.
    fn can_select(&self, f: &Function, node: Value) -> bool;

    /// The most bits that a call passes in one vector register. A longer vector is passed in pieces, even if it is
    /// legal: features that a function's callers don't know of must not change how it is called.
    fn widest_passed_vector(&self) -> u32 {
        u32::MAX
    }

    /// The widest type that is good for copying and filling memory at any alignment.
    fn widest_copy(&self) -> Type;

    /// Whether a `<1 x i64>` crosses a call in a vector register.
    fn passes_one_lane_as_vector(&self) -> bool {
        false
    }

    /// The size in bytes of a `va_list`.
    fn va_list_size(&self) -> u64;
}
