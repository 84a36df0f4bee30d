//! Value types. A type is 32 self-describing bits, so it needs no table and no context.

use std::fmt;

/// What a scalar, or each lane of a vector, is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(u8)]
pub enum Kind {
    Void,
    Int,
    Ptr,
    Half,
    BFloat,
    Float,
    Double,
    X87,
    Quad,
}

/// A scalar or a fixed-length vector: the kind in 4 bits, the width or address space in 14, the lanes in 14.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Type(u32);

const WIDTH_SHIFT: u32 = 4;
const KIND_MASK: u32 = (1 << WIDTH_SHIFT) - 1;
const LANES_SHIFT: u32 = 18;
const ELEMENT_MASK: u32 = (1 << LANES_SHIFT) - 1;

impl Type {
    pub const MAX_INT_BITS: u32 = 4096;
    pub const MAX_LANES: u32 = 4096;
    pub const MAX_ADDRESS_SPACE: u32 = (1 << (LANES_SHIFT - WIDTH_SHIFT)) - 1;

    pub const VOID: Type = Type(0);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const I128: Type = Type::int(128);
    pub const PTR: Type = Type::ptr(0);
    pub const F16: Type = Type::scalar(Kind::Half, 16);
    pub const BF16: Type = Type::scalar(Kind::BFloat, 16);
    pub const F32: Type = Type::scalar(Kind::Float, 32);
    pub const F64: Type = Type::scalar(Kind::Double, 64);
    pub const F80: Type = Type::scalar(Kind::X87, 80);
    pub const F128: Type = Type::scalar(Kind::Quad, 128);

    #[inline]
    const fn scalar(kind: Kind, detail: u32) -> Type {
        Type(kind as u32 | detail << WIDTH_SHIFT)
    }

    #[inline]
    pub const fn int(bits: u32) -> Type {
        debug_assert!(bits >= 1 && bits <= 2 * Type::MAX_INT_BITS);
        Type::scalar(Kind::Int, bits)
    }

    #[inline]
    pub const fn ptr(address_space: u32) -> Type {
        Type::scalar(Kind::Ptr, address_space)
    }

    /// A vector of `lanes` of this type's element.
    #[inline]
    pub const fn vector(self, lanes: u32) -> Type {
        debug_assert!(lanes >= 1 && lanes < 1 << (32 - LANES_SHIFT));
        Type(self.0 & ELEMENT_MASK | lanes << LANES_SHIFT)
    }

    /// The kind of the scalar, or of each lane.
    #[inline]
    pub const fn kind(self) -> Kind {
        match self.0 & KIND_MASK {
            1 => Kind::Int,
            2 => Kind::Ptr,
            3 => Kind::Half,
            4 => Kind::BFloat,
            5 => Kind::Float,
            6 => Kind::Double,
            7 => Kind::X87,
            8 => Kind::Quad,
            _ => Kind::Void,
        }
    }

    /// The type of a lane; a scalar is its own.
    #[inline]
    pub const fn element(self) -> Type {
        Type(self.0 & ELEMENT_MASK)
    }

    /// This type's shape, scalar or vector, with another element.
    #[inline]
    pub const fn with_element(self, element: Type) -> Type {
        Type(self.0 & !ELEMENT_MASK | element.0 & ELEMENT_MASK)
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 > ELEMENT_MASK
    }

    /// One for a scalar.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> LANES_SHIFT } else { 1 }
    }

    /// An integer, or a vector of them.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.0 & KIND_MASK == Kind::Int as u32
    }

    /// A pointer, or a vector of them.
    #[inline]
    pub const fn is_ptr(self) -> bool {
        self.0 & KIND_MASK == Kind::Ptr as u32
    }

    /// A floating-point number, or a vector of them.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.0 & KIND_MASK >= Kind::Half as u32
    }

    #[inline]
    pub const fn is_scalar_int(self) -> bool {
        self.is_int() && !self.is_vector()
    }

    /// The width of the scalar, or of each lane.
    #[inline]
    pub const fn bits(self) -> u32 {
        if self.is_ptr() { 64 } else { self.element().0 >> WIDTH_SHIFT }
    }

    /// The bits of a float's significand, the leading one included.
    pub const fn precision(self) -> u32 {
        match self.kind() {
            Kind::BFloat => 8,
            Kind::Half => 11,
            Kind::Float => 24,
            Kind::Double => 53,
            Kind::X87 => 64,
            _ => 113,
        }
    }

    /// The width of all lanes together.
    #[inline]
    pub const fn total_bits(self) -> u32 {
        self.bits() * self.lanes()
    }

    /// The bytes that a load or a store touches.
    #[inline]
    pub const fn store_size(self) -> u32 {
        self.total_bits().div_ceil(8)
    }

    #[inline]
    pub const fn address_space(self) -> u32 {
        if self.is_ptr() { self.element().0 >> WIDTH_SHIFT } else { 0 }
    }
}

/// The low `bits` bits set; all of them from 64 up.
#[inline]
pub const fn low_mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// The low `bits` bits of `value`, read as a signed number. `bits` is from 1 to 64.
#[inline]
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            return write!(out, "<{} x {}>", self.lanes(), self.element());
        }
        match self.kind() {
            Kind::Void => out.write_str("void"),
            Kind::Int => write!(out, "i{}", self.bits()),
            Kind::Ptr if self.address_space() == 0 => out.write_str("ptr"),
            Kind::Ptr => write!(out, "ptr addrspace({})", self.address_space()),
            Kind::Half => out.write_str("half"),
            Kind::BFloat => out.write_str("bfloat"),
            Kind::Float => out.write_str("float"),
            Kind::Double => out.write_str("double"),
            Kind::X87 => out.write_str("x86_fp80"),
            Kind::Quad => out.write_str("fp128"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
