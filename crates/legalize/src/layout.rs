//! How a value of each type is held: LLVM's type actions.

use graver_ir::Type;

use crate::Legality;

pub(crate) const WORD_BITS: u32 = 64;
const MAX_LEGAL_LANES: u32 = 64;

/// The parts of a value may have illegal types of their own: an `i65` is promoted to an `i128`, which is two words.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum ValueLayout {
    Legal,
    /// In the low bits of a wider integer, whose other bits are arbitrary.
    Promoted(Type),
    /// In this many `i64`, low word first.
    Words(u32),
    /// In as many vectors of this type as it takes. The last one's spare lanes are arbitrary.
    Registers(Type),
    /// In one scalar for each lane.
    Scalars,
    /// In one vector of integers, of any width, whose lanes are all ones or zero.
    Mask,
    Unsupported,
}

impl ValueLayout {
    pub(crate) fn of(ty: Type, legality: &dyn Legality) -> ValueLayout {
        if is_legal(ty, legality) {
            ValueLayout::Legal
        } else if ty.is_vector() {
            ValueLayout::of_vector(ty, legality)
        } else if !ty.is_int() {
            ValueLayout::Unsupported
        } else if ty.bits() < WORD_BITS {
            ValueLayout::Promoted(Type::int(ty.bits().next_power_of_two().max(8)))
        } else if ty.bits().is_multiple_of(WORD_BITS) {
            ValueLayout::Words(ty.bits() / WORD_BITS)
        } else {
            ValueLayout::Promoted(Type::int(ty.bits().next_multiple_of(WORD_BITS)))
        }
    }

    /// Takes the shortest register that holds all lanes, or else the longest.
    fn of_vector(ty: Type, legality: &dyn Legality) -> ValueLayout {
        if ty.lanes() == 1 {
            return ValueLayout::Scalars;
        }
        if ty.element() == Type::I1 {
            return ValueLayout::Mask;
        }
        let candidates = (1..=MAX_LEGAL_LANES.ilog2()).map(|log| ty.vector(1 << log));
        let mut registers = candidates.filter(|&register| legality.is_legal_type(register));
        match registers.clone().find(|register| register.lanes() >= ty.lanes()).or_else(|| registers.next_back()) {
            Some(register) => ValueLayout::Registers(register),
            None => ValueLayout::Scalars,
        }
    }

    /// The type of the parts of a `ty`. For a mask, that is its usual form.
    pub(crate) fn part_type(self, ty: Type) -> Type {
        let (part, _) = self.parts(ty);
        part
    }

    /// The type and the number of the parts of a `ty`.
    pub(crate) fn parts(self, ty: Type) -> (Type, u32) {
        match self {
            ValueLayout::Legal | ValueLayout::Unsupported => (ty, 1),
            ValueLayout::Promoted(wider) => (wider, 1),
            ValueLayout::Words(count) => (Type::I64, count),
            ValueLayout::Registers(register) => (register, ty.lanes().div_ceil(register.lanes())),
            ValueLayout::Scalars => (ty.element(), ty.lanes()),
            ValueLayout::Mask => (usual_mask(ty), 1),
        }
    }
}

/// The vector of integers that stands for a mask where nothing else decides the width of its lanes. It fills 128 bits if it can.
pub(crate) fn usual_mask(mask: Type) -> Type {
    mask.with_element(Type::int((128 / mask.lanes().next_power_of_two()).clamp(8, 64)))
}

#[inline]
pub(crate) fn is_legal(ty: Type, legality: &dyn Legality) -> bool {
    matches!(ty, Type::VOID | Type::PTR | Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F64)
        || legality.is_legal_type(ty)
}
