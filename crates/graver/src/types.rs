//! The types of values.

use std::fmt;

use graver_ir as ir;

/// An integer, a float, a pointer, or a vector of one of these.
///
/// There are no structs or arrays: a function may have several results, and memory is addressed in bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(pub(crate) ir::Type);

impl Type {
    /// One bit: the result of a comparison.
    pub const BOOL: Type = Type(ir::Type::I1);
    /// An integer of 8 bits. Operations, not types, are signed or unsigned.
    pub const I8: Type = Type(ir::Type::I8);
    /// An integer of 16 bits.
    pub const I16: Type = Type(ir::Type::I16);
    /// An integer of 32 bits.
    pub const I32: Type = Type(ir::Type::I32);
    /// An integer of 64 bits.
    pub const I64: Type = Type(ir::Type::I64);
    /// An integer of 128 bits.
    pub const I128: Type = Type(ir::Type::I128);
    /// IEEE 754 binary16.
    pub const F16: Type = Type(ir::Type::F16);
    /// IEEE 754 binary32.
    pub const F32: Type = Type(ir::Type::F32);
    /// IEEE 754 binary64.
    pub const F64: Type = Type(ir::Type::F64);
    /// The x87's extended precision: C's `long double` on x86-64.
    pub const F80: Type = Type(ir::Type::F80);
    /// IEEE 754 binary128.
    pub const F128: Type = Type(ir::Type::F128);
    /// An address of 64 bits.
    pub const PTR: Type = Type(ir::Type::PTR);
    /// The address of an object that a collector may move, or null. See [`managed`](crate::managed).
    pub const REF: Type = Type(ir::Type::REFERENCE);
    /// A value of a dynamic language, which may be a tagged reference.
    pub const DYNAMIC: Type = Type(ir::Type::DYNAMIC);

    /// An integer of 1 to 4,096 bits.
    pub const fn int(bits: u32) -> Option<Type> {
        if bits >= 1 && bits <= ir::Type::MAX_INT_BITS { Some(Type(ir::Type::int(bits))) } else { None }
    }

    /// A vector of 1 to 4,096 of this type, which must not be a vector.
    pub const fn vector(self, lanes: u32) -> Option<Type> {
        let is_valid = !self.0.is_vector() && lanes >= 1 && lanes <= ir::Type::MAX_LANES;
        if is_valid { Some(Type(self.0.vector(lanes))) } else { None }
    }

    /// The type of a vector's lanes. Any other type is its own.
    pub const fn element(self) -> Type {
        Type(self.0.element())
    }

    /// How many lanes a vector has; `None` for any other type.
    pub const fn lanes(self) -> Option<u32> {
        if self.0.is_vector() { Some(self.0.lanes()) } else { None }
    }

    /// The bits of all lanes together.
    pub const fn bits(self) -> u32 {
        self.0.total_bits()
    }

    /// The alignment that C gives the type, up to 16 bytes.
    pub(crate) fn natural_align(self) -> ir::Align {
        ir::Align::new(self.0.store_size().next_power_of_two().min(16).into())
    }
}

/// As LLVM spells it.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

pub(crate) fn alignment(bytes: u64) -> Result<ir::Align, String> {
    if bytes.is_power_of_two() && bytes.ilog2() <= ir::Align::MAX_LOG2 {
        Ok(ir::Align::new(bytes))
    } else {
        Err(format!("an alignment must be a power of two up to 2^32, not {bytes}"))
    }
}
