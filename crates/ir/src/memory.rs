//! The memory operand, which every node that touches memory has, and the tables that it refers to.

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::ScopeSetId;

/// A power of two, in bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Align(u8);

impl Align {
    /// The greatest that input may ask for.
    pub const MAX_LOG2: u32 = 32;
    pub const BYTE: Align = Align(0);

    /// `bytes` must be a power of two.
    #[inline]
    pub const fn new(bytes: u64) -> Align {
        debug_assert!(bytes.is_power_of_two());
        Align(bytes.trailing_zeros() as u8)
    }

    #[inline]
    pub const fn from_log2(log2: u32) -> Align {
        Align(log2 as u8)
    }

    #[inline]
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    #[inline]
    pub const fn log2(self) -> u32 {
        self.0 as u32
    }

    /// What is known of an address `offset` bytes past one with this alignment.
    #[inline]
    pub fn at_offset(self, offset: u64) -> Align {
        Align(self.0.min(offset.trailing_zeros() as u8))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[repr(u8)]
pub enum Ordering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Ordering {
    pub const ALL: [Ordering; 7] = {
        use Ordering::*;
        [NotAtomic, Unordered, Monotonic, Acquire, Release, AcqRel, SeqCst]
    };

    pub fn name(self) -> &'static str {
        ["", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"][self as usize]
    }
}

/// What an `AtomicRmw` does to memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[repr(u8)]
pub enum RmwOp {
    #[default]
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    /// Adds one, or gives zero from the operand on.
    UIncWrap,
    /// Subtracts one, or gives the operand in place of zero and of anything above the operand.
    UDecWrap,
    /// Subtracts unless that would wrap.
    USubCond,
    USubSat,
    FMaximum,
    FMinimum,
}

impl RmwOp {
    /// In the order of their numbers in bitcode.
    #[rustfmt::skip]
    pub const ALL: [RmwOp; 21] = {
        use RmwOp::*;
        [Xchg, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin, FAdd, FSub, FMax, FMin,
         UIncWrap, UDecWrap, USubCond, USubSat, FMaximum, FMinimum]
    };

    #[rustfmt::skip]
    pub fn name(self) -> &'static str {
        ["xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "fadd", "fsub", "fmax", "fmin",
         "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat", "fmaximum", "fminimum"][self as usize]
    }

    pub fn is_for_floats(self) -> bool {
        use RmwOp::*;
        matches!(self, FAdd | FSub | FMax | FMin | FMaximum | FMinimum)
    }
}

/// How a node accesses memory. The accessed type is that of the loaded or stored value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct MemOperand(pub(crate) u64);

macro_rules! fields {
    ($($(#[$doc:meta])* $get:ident, $set:ident: $ty:ty = $shift:literal + $bits:literal, $decode:expr, $encode:expr;)*) => {
        impl MemOperand {$(
            $(#[$doc])*
            #[inline]
            pub fn $get(self) -> $ty {
                $decode((self.0 >> $shift) as u32 & ((1 << $bits) - 1))
            }

            #[inline]
            #[must_use]
            pub fn $set(self, value: $ty) -> MemOperand {
                let field: u32 = $encode(value);
                MemOperand(self.0 & !(((1 << $bits) - 1) << $shift) | u64::from(field) << $shift)
            }
        )*}
    };
}

fields! {
    /// For a copy, the destination's.
    align, with_align: Align = 0 + 6, Align::from_log2, Align::log2;
    source_align, with_source_align: Align = 6 + 6, Align::from_log2, Align::log2;
    is_volatile, with_volatile: bool = 12 + 1, |bit| bit != 0, u32::from;
    /// For `CmpXchg`, the ordering on success.
    ordering, with_ordering: Ordering = 13 + 3, |i| Ordering::ALL[i as usize], |ordering| ordering as u32;
    failure_ordering, with_failure_ordering: Ordering = 16 + 3, |i| Ordering::ALL[i as usize], |o| o as u32;
    /// The ordering binds only this thread and its signal handlers.
    is_single_thread, with_single_thread: bool = 19 + 1, |bit| bit != 0, u32::from;
    /// A `CmpXchg` that may fail spuriously.
    is_weak, with_weak: bool = 20 + 1, |bit| bit != 0, u32::from;
    /// Only for an `AtomicRmw`. It shares its bits with `source_align`, which only a copy has.
    rmw_op, with_rmw_op: RmwOp = 6 + 6, |i| RmwOp::ALL[i as usize], |op| op as u32;
    /// The memory holds the same value wherever it can be read.
    is_invariant, with_invariant: bool = 25 + 1, |bit| bit != 0, u32::from;
    /// Loading a null pointer gives poison.
    is_nonnull, with_nonnull: bool = 26 + 1, |bit| bit != 0, u32::from;
    /// A load that carries bytes for a copy, or for narrower loads. A lane is poison only if all of its bytes are;
    /// otherwise those that are poison read as anything.
    is_bytewise, with_bytewise: bool = 27 + 1, |bit| bit != 0, u32::from;
    /// Loading a value outside the range gives poison.
    range, with_range: Option<RangeId> = 28 + 10,
        |id: u32| id.checked_sub(1).map(RangeId), |id: Option<RangeId>| id.map_or(0, |id| id.0 + 1);
    /// Means nothing in another function.
    scopes, with_scopes: Option<ScopeSetId> = 38 + 10,
        |id: u32| id.checked_sub(1).map(ScopeSetId::from_u32), |id: Option<ScopeSetId>| id.map_or(0, |id| id.as_u32() + 1);
    alias_tag, with_alias_tag: Option<AliasTag> = 48 + 16,
        |id: u32| id.checked_sub(1).map(AliasTag), |id: Option<AliasTag>| id.map_or(0, |id| id.0 + 1);
}

impl MemOperand {
    /// An ordinary access about which nothing else is known.
    #[inline]
    pub fn aligned(align: Align) -> MemOperand {
        MemOperand::default().with_align(align)
    }

    /// Neither volatile nor atomic: the access may be removed, merged or split.
    #[inline]
    pub fn is_simple(self) -> bool {
        !self.is_volatile() && self.ordering() == Ordering::NotAtomic
    }

    /// Drops the promises about the loaded value, for an access that changes type or stands in for another.
    #[inline]
    #[must_use]
    pub fn without_value_facts(self) -> MemOperand {
        self.with_range(None).with_nonnull(false)
    }

    /// The operand for a load that runs where it otherwise wouldn't. Only running vouched for its alignment, type and scopes.
    #[must_use]
    pub fn speculated(self) -> MemOperand {
        MemOperand::default().with_range(self.range()).with_nonnull(self.is_nonnull()).with_bytewise(self.is_bytewise())
    }

    /// Whether a load with this operand is poison no more often than one of the same type and bytes with `other`.
    #[inline]
    pub fn is_as_defined_as(self, other: MemOperand) -> bool {
        self.with_value_facts_of_both(other) == self
    }

    /// Promises of the loaded value only what `other` does too.
    #[inline]
    #[must_use]
    pub fn with_value_facts_of_both(self, other: MemOperand) -> MemOperand {
        self.with_range(self.range().filter(|&range| other.range() == Some(range)))
            .with_nonnull(self.is_nonnull() && other.is_nonnull())
            .with_bytewise(self.is_bytewise() || other.is_bytewise())
    }

    /// The operand for one simple access that runs in place of either of two.
    #[must_use]
    pub fn merged(self, other: MemOperand) -> MemOperand {
        self.with_value_facts_of_both(other)
            .with_align(self.align().min(other.align()))
            .with_invariant(self.is_invariant() && other.is_invariant())
            .with_alias_tag(self.alias_tag().filter(|&tag| other.alias_tag() == Some(tag)))
            .with_scopes(self.scopes().filter(|&scopes| other.scopes() == Some(scopes)))
    }

    /// The operand for a piece of this access that starts `offset` bytes in.
    #[must_use]
    pub fn piece(self, offset: u64) -> MemOperand {
        self.without_value_facts().with_align(self.align().at_offset(offset))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RangeId(u32);
entity_impl!(RangeId, "range");

impl RangeId {
    /// A memory operand can name this many ranges. They are hints, so a reader drops the rest.
    pub const LIMIT: usize = (1 << 10) - 1;
}

/// An access path of type-based alias analysis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AliasTag(u32);
entity_impl!(AliasTag, "tag");

impl AliasTag {
    /// A memory operand can name this many tags. They are hints, so a reader drops the rest.
    pub const LIMIT: usize = (1 << 16) - 1;
}

/// A type of the source language, as type-based alias analysis sees it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AliasType(u32);
entity_impl!(AliasType, "aliastype");

pub(crate) type AliasFields = Vec<(u64, AliasType)>;

/// The source language's rules on which accesses may overlap.
#[derive(Clone, Default, Debug)]
pub struct AliasTags {
    /// Each type's name, and its fields by rising offset. A scalar's one field is the more general type that it may
    /// alias, and a root has none. Fields are listed before the types that hold them, so there are no cycles.
    pub types: PrimaryMap<AliasType, (Box<[u8]>, AliasFields)>,
    /// The enclosing type, the accessed type, and the offset of the one in the other.
    pub tags: PrimaryMap<AliasTag, (AliasType, AliasType, u64)>,
}
