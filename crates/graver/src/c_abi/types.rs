//! C's types, and where their members lie.

use std::sync::Arc;

use graver_ir::ParamFlags;
use graver_platform::AbiName;

use crate::Type;

/// Bounds every recursion over a type.
const MAX_DEPTH: u32 = 64;
const MAX_SIZE: u64 = 1 << 30;
/// Of one that is small enough to be classified, counted with those of its members.
const MAX_MEMBERS: u64 = 1 << 16;
/// No larger aggregate travels in registers.
const MAX_CLASSIFIED_SIZE: u64 = 64;

/// A type of C, for [`Signature::c`](crate::Signature::c). A [`Type`] converts into one, as a signed integer if it is one.
///
/// In a body, a struct or a union is the address of its bytes. Describe bit-fields by the integer that holds them, and
/// a `_Complex float` or `double` as a struct of two. A mistake is reported where the signature is used.
///
/// ```
/// use graver::{CType, Type};
///
/// let slice = CType::structure([Type::PTR.into(), CType::unsigned(Type::I32)]);
/// assert_eq!((slice.size(), slice.offset(1)), (16, Some(8)));
/// ```
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct CType {
    shape: Shape,
    size: u64,
    align: u64,
    /// What the members ask for, without [`CType::aligned`].
    natural_align: u64,
    depth: u32,
    member_count: u64,
    has_x87_float: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
enum Shape {
    Scalar {
        ty: Type,
        is_signed: bool,
    },
    /// The members, with their offsets.
    Record(Arc<[(u64, CType)]>),
    Array(Arc<CType>, u64),
    Mistake(String),
}

impl From<Type> for CType {
    fn from(ty: Type) -> CType {
        CType::of_scalar(ty, ty != Type::BOOL)
    }
}

impl CType {
    /// An unsigned integer.
    pub fn unsigned(ty: Type) -> CType {
        CType::of_scalar(ty, false)
    }

    /// A struct.
    pub fn structure(members: impl IntoIterator<Item = CType>) -> CType {
        CType::record(members, |end, member| (end.next_multiple_of(member.align), member.align))
    }

    /// A struct with `__attribute__((packed))`.
    pub fn packed(members: impl IntoIterator<Item = CType>) -> CType {
        CType::record(members, |end, _| (end, 1))
    }

    /// A union.
    pub fn union(members: impl IntoIterator<Item = CType>) -> CType {
        CType::record(members, |_, member| (0, member.align))
    }

    /// An array of this type, to be a member.
    #[must_use]
    pub fn array(self, length: u64) -> CType {
        if self.is_mistaken() {
            return self;
        }
        CType {
            size: self.size.saturating_mul(length),
            natural_align: self.align,
            depth: self.depth + 1,
            member_count: self.member_count.saturating_mul(length),
            shape: Shape::Array(Arc::new(self.clone()), length),
            ..self
        }
        .within_limits()
    }

    /// This struct or union with `__attribute__((aligned(bytes)))`.
    #[must_use]
    pub fn aligned(self, bytes: u64) -> CType {
        match self.shape {
            Shape::Mistake(_) => self,
            Shape::Record(_) if bytes.is_power_of_two() && bytes <= MAX_SIZE => {
                let align = self.align.max(bytes);
                CType { align, size: self.size.next_multiple_of(align), ..self }.within_limits()
            }
            _ => CType::mistake("only a struct or a union can be aligned, and only to a power of two"),
        }
    }

    /// C's `sizeof`.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// C's `alignof`.
    pub fn align(&self) -> u64 {
        self.align
    }

    /// Where a member or an element lies, counted from 0.
    pub fn offset(&self, index: usize) -> Option<u64> {
        self.members().nth(index).map(|(offset, _)| offset)
    }

    fn of_scalar(ty: Type, is_signed: bool) -> CType {
        let is_known = match ty.lanes() {
            Some(lanes) => lanes > 1 && matches!(ty.bits(), 64 | 128) && ty.0.bits() >= 8 && !ty.0.is_ptr(),
            None => {
                ty.0.is_float() || ty == Type::PTR || ty.0.is_int() && matches!(ty.bits(), 1 | 8 | 16 | 32 | 64 | 128)
            }
        };
        if !is_known {
            return CType::mistake(format!("a `{ty}` can't be passed as C does"));
        }
        let size = ty.natural_align().bytes();
        let shape = Shape::Scalar { ty, is_signed };
        CType {
            shape,
            size,
            align: size,
            natural_align: size,
            depth: 0,
            member_count: 1,
            has_x87_float: ty == Type::F80,
        }
    }

    /// Given where the members so far end, `place` gives the offset and the alignment of the next.
    fn record(members: impl IntoIterator<Item = CType>, place: impl Fn(u64, &CType) -> (u64, u64)) -> CType {
        let mut record = CType::mistake("");
        let mut placed = Vec::new();
        for member in members {
            if member.is_mistaken() {
                return member;
            }
            let (offset, align) = place(record.size, &member);
            record.size = record.size.max(offset + member.size);
            record.align = record.align.max(align);
            record.depth = record.depth.max(member.depth + 1);
            record.member_count = record.member_count.saturating_add(member.member_count);
            record.has_x87_float |= member.has_x87_float;
            placed.push((offset, member));
        }
        let size = record.size.next_multiple_of(record.align);
        CType { shape: Shape::Record(placed.into()), size, natural_align: record.align, ..record }.within_limits()
    }

    fn within_limits(self) -> CType {
        if !(1..=MAX_SIZE).contains(&self.size) {
            CType::mistake("a C type has from 1 to 2^30 bytes")
        } else if self.depth > MAX_DEPTH || self.size <= MAX_CLASSIFIED_SIZE && self.member_count > MAX_MEMBERS {
            CType::mistake("the C type is nested too deeply")
        } else {
            self
        }
    }

    fn mistake(message: impl Into<String>) -> CType {
        let shape = Shape::Mistake(message.into());
        CType { shape, size: 0, align: 1, natural_align: 1, depth: 0, member_count: 0, has_x87_float: false }
    }

    fn is_mistaken(&self) -> bool {
        matches!(self.shape, Shape::Mistake(_))
    }

    pub(crate) fn check(&self, abi: AbiName) -> Result<(), String> {
        match &self.shape {
            Shape::Mistake(message) => Err(message.clone()),
            _ if self.has_x87_float && !matches!(abi, AbiName::SystemV | AbiName::Win64) => {
                Err("only x86-64 has an `x86_fp80`".into())
            }
            // Microsoft has no such types, and GCC and clang pass them in different ways.
            Shape::Scalar { ty, .. }
                if abi == AbiName::Win64 && (*ty == Type::F128 || ty.lanes().is_some() && ty.bits() == 64) =>
            {
                Err(format!("on Windows, a `{ty}` can't be passed as C does"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn scalar(&self) -> Option<Type> {
        if let Shape::Scalar { ty, .. } = self.shape { Some(ty) } else { None }
    }

    pub(crate) fn has_x87_float(&self) -> bool {
        self.has_x87_float
    }

    pub(crate) fn is_array(&self) -> bool {
        matches!(self.shape, Shape::Array(..))
    }

    pub(crate) fn natural_align(&self) -> u64 {
        self.natural_align
    }

    /// How a narrow integer fills its register.
    pub(crate) fn extension(&self) -> ParamFlags {
        match self.shape {
            Shape::Scalar { ty, is_signed } if ty.0.is_scalar_int() && ty.bits() < 32 => {
                if is_signed {
                    ParamFlags::SIGN_EXT
                } else {
                    ParamFlags::ZERO_EXT
                }
            }
            _ => ParamFlags::empty(),
        }
    }

    /// The members or the elements, with their offsets.
    pub(crate) fn members(&self) -> impl Iterator<Item = (u64, &CType)> {
        (0u64..).map_while(|index| match &self.shape {
            Shape::Record(members) => members.get(index as usize).map(|(offset, member)| (*offset, member)),
            Shape::Array(element, length) => (index < *length).then(|| (index * element.size, &**element)),
            Shape::Scalar { .. } | Shape::Mistake(_) => None,
        })
    }
}
