//! What a target tells the legalizer.

use graver_ir::{CallConv, Function, Param, Type, Value};
use graver_platform::Platform;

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
/// An `Intrinsic` takes and gives a mask as the low bits of an `i64`, and a vector of one lane as a scalar.
pub trait Legality: Sync {
    fn platform(&self) -> &Platform;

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

    /// Which shuffles of this legal vector type are cheap. The legalizer splits longer shuffles into those.
    fn shuffle_traits(&self, _ty: Type) -> ShuffleTraits {
        ShuffleTraits::default()
    }

    fn passing_rules(&self) -> PassingRules;

    /// Whether there are registers for all these pieces of a function's results. It changes a `float` or a `double` to
    /// `x86_fp80` if that is where it comes back.
    fn place_results(&self, conv: CallConv, pieces: &mut [Type]) -> bool;

    /// Whether a `BY_VALUE` argument may arrive as the address of the original.
    fn callee_copies_arguments(&self, _conv: CallConv) -> bool {
        false
    }

    /// What Microsoft's convention passes in place of a piece of an argument, if not the piece itself.
    fn win64_substitute(&self, _piece: Param, _is_variadic: bool) -> Option<Substitute> {
        None
    }

    /// Whether code may use no floating-point or vector register. No vector is then legal.
    fn is_integer_only(&self) -> bool {
        false
    }

    fn wide_atomics(&self) -> WideAtomics;

    /// Whether a pointer of this address space is an offset in a segment, which no library function can follow.
    fn is_segment(&self, _address_space: u32) -> bool {
        false
    }

    /// The widest type that is good for copying and filling memory at any alignment.
    fn widest_copy(&self) -> Type;

    /// The size in bytes of a `va_list`.
    fn va_list_size(&self) -> u64;
}

/// What one instruction can make of two registers.
#[derive(Clone, Copy, Default, Debug)]
pub struct ShuffleTraits {
    /// Any lanes in any order.
    pub picks_freely: bool,
    /// The even lanes, or the odd ones.
    pub unzips: bool,
    /// Each lane from the same place in either.
    pub blends: bool,
    /// The first lanes of one, extended to four times their width or more.
    pub extends_far: bool,
}

/// What decides how LLVM passes vectors and odd integers on a target.
#[derive(Clone, Copy, Debug)]
pub struct PassingRules {
    /// The shortest vector that fills a register.
    pub shortest_bits: u32,
    /// A longer vector is passed in pieces, even if it is legal: features that a function's callers don't know of
    /// must not change how it is called.
    pub longest_bits: u32,
    /// A short vector of integers gets wider lanes, not more of them.
    pub promotes_lanes: bool,
    /// A short vector of 16-bit floats takes one register, whatever its number of lanes.
    pub widens_any_halves: bool,
    /// The most lanes of `i1` that are passed as a vector.
    pub longest_mask: u32,
    /// An odd integer, or an integer lane that is passed alone, is extended to at least this many bits.
    pub narrowest_piece: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Substitute {
    /// The address of a copy, which the caller makes.
    Address,
    /// An integer with the same bits.
    Bits,
}

/// How a target accesses 16 aligned bytes atomically. Code that shares them must agree on whether it takes a lock.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum WideAtomics {
    /// Through libatomic.
    Library,
    /// With `CmpXchgPair` alone.
    Exchange,
    /// With that, and with atomic loads and stores of `fp128`.
    ExchangeAndMoves,
}
