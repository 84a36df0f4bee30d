//! The numbers of blocks and records, and what the small numbers in fields stand for.

use graver_ir::{Align, CallConv, Diagnostic, Flags, FloatPred, IntPred, Loc, Op, Type};

use crate::import::{Result, alignment, calling_convention, refused_convention};

macro_rules! codes {
    ($($group:ident { $($name:ident = $number:literal)* })*) => {
        $(pub mod $group { $(pub const $name: u64 = $number;)* })*
    };
}

pub mod block {
    pub const INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRINGS: u64 = 23;
    /// Past the last that graver opens.
    pub const COUNT: usize = 24;
}

codes! {
    module {
        VERSION = 1  TRIPLE = 2  DATA_LAYOUT = 3  ASSEMBLY = 4  SECTION = 5  VARIABLE = 7  FUNCTION = 8  GC = 11
        COMDAT = 12  SYMBOL_TABLE_OFFSET = 13  ALIAS = 14  SOURCE_NAME = 16  HASH = 17  IFUNC = 18
    }
    ty {
        COUNT = 1  VOID = 2  FLOAT = 3  DOUBLE = 4  LABEL = 5  OPAQUE = 6  INTEGER = 7  TYPED_POINTER = 8  HALF = 10
        ARRAY = 11  VECTOR = 12  X87 = 13  QUAD = 14  PPC_QUAD = 15  METADATA = 16  MMX = 17  STRUCT = 18  NAME = 19
        NAMED_STRUCT = 20  FUNCTION = 21  TOKEN = 22  BFLOAT = 23  AMX = 24  POINTER = 25  TARGET = 26
    }
    constant {
        SET_TYPE = 1  NULL = 2  UNDEF = 3  INTEGER = 4  WIDE_INTEGER = 5  FLOAT = 6  AGGREGATE = 7  STRING = 8
        C_STRING = 9  BINARY = 10  CAST = 11  PLAIN_GEP = 12  SELECT = 13  EXTRACT = 14  INSERT = 15  SHUFFLE = 16
        COMPARE = 17  TYPED_SHUFFLE = 19  INBOUNDS_GEP = 20  BLOCK_ADDRESS = 21  DATA = 22  INDEXED_GEP = 24
        POISON = 26  LOCAL_EQUIVALENT = 27  NO_CFI = 29  ASSEMBLY = 30  RANGED_GEP = 31  GEP = 32  SIGNED_POINTER = 33
        SIGNED_POINTER_2 = 34
    }
    metadata {
        VALUE = 2  NODE = 3  NAME = 4  DISTINCT_NODE = 5  NAMED_NODE = 10  STRINGS = 35  GLOBAL_ATTACHMENT = 36
        INDEX_OFFSET = 38  INDEX = 39
    }
    instruction {
        DECLARE_BLOCKS = 1  BINARY = 2  CAST = 3  EXTRACT_ELEMENT = 6  INSERT_ELEMENT = 7  SHUFFLE = 8  RETURN = 10
        BRANCH = 11  SWITCH = 12  INVOKE = 13  UNREACHABLE = 15  PHI = 16  ALLOCA = 19  LOAD = 20  VA_ARG = 23
        EXTRACT_VALUE = 26  INSERT_VALUE = 27  COMPARE = 28  SELECT = 29  INDIRECT_BRANCH = 31  SAME_LOCATION = 33
        CALL = 34  LOCATION = 35  FENCE = 36  RESUME = 39  ATOMIC_LOAD = 41  GEP = 43  STORE = 44  ATOMIC_STORE = 45
        CMPXCHG = 46  LANDING_PAD = 47  CLEANUP_RETURN = 48  CATCH_SWITCH = 52  BUNDLE = 55  UNARY = 56  CALL_BRANCH = 57
        FREEZE = 58  ATOMIC_RMW = 59  LABEL_USERS = 60  DEBUG_VALUE = 61  DEBUG_DECLARE = 62
        DEBUG_ASSIGN = 63  DEBUG_SIMPLE_VALUE = 64  DEBUG_DECLARE_VALUE = 66
    }
}

#[inline]
pub fn binary(code: u64, ty: Type) -> Option<Op> {
    use Op::*;
    match code {
        _ if !ty.is_float() => {
            [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor].get(code as usize).copied()
        }
        0..=2 => Some([FAdd, FSub, FMul][code as usize]),
        4 => Some(FDiv),
        6 => Some(FRem),
        _ => None,
    }
}

#[inline]
pub fn cast(code: u64) -> Option<Op> {
    use Op::*;
    const CASTS: [Op; 14] = [
        Trunc,
        ZExt,
        SExt,
        FpToUi,
        FpToSi,
        UiToFp,
        SiToFp,
        FpTrunc,
        FpExt,
        PtrToInt,
        IntToPtr,
        Bitcast,
        AddrSpaceCast,
        PtrToInt,
    ];
    CASTS.get(code as usize).copied()
}

/// The operation, and the number of graver's predicate.
#[inline]
pub fn comparison(code: u64) -> Option<(Op, u8)> {
    use IntPred::*;
    const FIRST_INTEGER_PREDICATE: u64 = 32;
    match code.checked_sub(FIRST_INTEGER_PREDICATE) {
        Some(code) => Some((Op::ICmp, *[Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle].get(code as usize)? as u8)),
        None => Some((Op::FCmp, *FloatPred::ALL.get(code as usize)? as u8)),
    }
}

/// What each bit means depends on the operation.
#[inline]
pub fn flags(op: Op, bits: u64) -> Flags {
    if bits == 0 {
        return Flags::NONE;
    }
    let each =
        |flags: &[Flags]| (0..).zip(flags).filter(|(bit, _)| bits >> bit & 1 != 0).map(|(_, &flag)| flag).collect();
    // LLVM has no bit for the flag that comes from metadata.
    match op.info().flags - Flags::IMPLICIT {
        Flags::ADDRESS => each(&[Flags::INBOUNDS | Flags::NSW, Flags::NSW, Flags::NUW]),
        Flags::WRAP => each(&[Flags::NUW, Flags::NSW]),
        Flags::FAST => each(&[
            Flags::FAST,
            Flags::NNAN,
            Flags::NINF,
            Flags::NSZ,
            Flags::ARCP,
            Flags::CONTRACT,
            Flags::AFN,
            Flags::REASSOC,
        ]),
        only => each(&[only]),
    }
}

/// The logarithm plus one, or zero for none.
#[inline]
pub fn align(code: u64, loc: Loc) -> Result<Option<Align>> {
    code.checked_sub(1).map(|log2| alignment(1 << log2.min(63), loc)).transpose()
}

#[inline]
pub fn convention(number: u64, loc: Loc) -> Result<CallConv> {
    calling_convention(|_, known| known == number)
        .ok_or_else(|| Diagnostic::unsupported(loc, refused_convention(&format!("cc {number}"))))
}

/// The names that the text has for attributes, by their numbers.
#[rustfmt::skip]
pub const ATTRIBUTES: [&str; 106] = [
    "", "align", "alwaysinline", "byval", "inlinehint", "inreg", "minsize", "naked", "nest", "noalias",
    "nobuiltin", "nocapture", "noduplicate", "noimplicitfloat", "noinline", "nonlazybind", "noredzone", "noreturn",
        "nounwind", "optsize",
    "readnone", "readonly", "returned", "returns_twice", "signext", "alignstack", "ssp", "sspreq", "sspstrong", "sret",
    "sanitize_address", "sanitize_thread", "sanitize_memory", "uwtable", "zeroext", "builtin", "cold", "optnone",
        "inalloca", "nonnull",
    "jumptable", "dereferenceable", "dereferenceable_or_null", "convergent", "safestack", "argmemonly", "swiftself",
        "swifterror", "norecurse", "inaccessiblememonly",
    "inaccessiblemem_or_argmemonly", "allocsize", "writeonly", "speculatable", "strictfp", "sanitize_hwaddress",
        "nocf_check", "optforfuzzing", "shadowcallstack", "speculative_load_hardening",
    "immarg", "willreturn", "nofree", "nosync", "sanitize_memtag", "preallocated", "nomerge", "null_pointer_is_valid",
        "noundef", "byref",
    "mustprogress", "nocallback", "hot", "noprofile", "vscale_range", "swiftasync", "nosanitize_coverage",
        "elementtype", "disable_sanitizer_instrumentation", "nosanitize_bounds",
    "allocalign", "allocptr", "allockind", "presplitcoroutine", "fn_ret_thunk_extern", "skipprofile", "memory",
        "nofpclass", "optdebug", "writable",
    "coro_only_destroy_when_complete", "dead_on_unwind", "range", "sanitize_numerical_stability", "initializes",
        "hybrid_patchable", "sanitize_realtime", "sanitize_realtime_blocking", "coro_elide_safe", "noext",
    "nodivergencesource", "sanitize_type", "captures", "dead_on_return", "sanitize_alloc_token",
        "nocreateundeforpoison",
];
