//! What the table says of an instruction, and what follows from that.

use graver_codegen::Class;

use super::table::{Opcode, TABLE};
use crate::Features;

/// Where the operands go. The inputs are listed in the order in which a plan gives them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Shape {
    /// `reg = op(rm)`.
    Unary,
    /// `reg = op(vvvv, rm)`. Without a VEX prefix, the first input is the destination.
    Binary,
    /// `reg = op(rm, vvvv)`.
    Reversed,
    /// `reg = op(reg, vvvv, rm)`.
    Ternary,
    /// `reg = vvvv * rm + reg`, given in that order. Another form overwrites a factor instead.
    Fused,
    /// `vvvv = op(rm)`, with this number in `reg`. Without a VEX prefix, it works in place.
    Shift(u8),
    /// `rm = op(reg)`.
    Extract,
    /// As `Binary`, with a third input in `xmm0`. With a VEX prefix it has this opcode, and takes any register.
    Blend(u8),
    /// `op(reg, rm)` sets the flags.
    Test,
    /// `op(reg, rm)`, with any lengths in `eax` and `edx`, sets the flags and `ecx` or `xmm0`.
    Strings,
    /// The address, the value in `reg`, and any selector in `vvvv`.
    Store,
    /// The base, the indices, the values of the lanes that are off, and without EVEX the mask. It destroys its mask.
    Gather,
    /// The base, the indices and the values. It destroys its mask.
    Scatter,
}

impl Shape {
    /// The input that stands in `rm`.
    pub fn rm(self) -> Option<usize> {
        match self {
            Shape::Unary | Shape::Reversed | Shape::Shift(_) | Shape::Store => Some(0),
            Shape::Binary | Shape::Fused | Shape::Blend(_) | Shape::Test | Shape::Strings => Some(1),
            Shape::Ternary => Some(2),
            Shape::Extract | Shape::Gather | Shape::Scatter => None,
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub(super) struct Details: u32 {
        /// The bytes that a memory operand covers, if not the whole vector.
        const M1 = 1;
        const M2 = 2;
        const M4 = 4;
        const M8 = 8;
        const M16 = 16;
        const M32 = 32;
        const HALF = 1 << 6;
        const QUARTER = 1 << 7;
        const EIGHTH = 1 << 8;
        const NO_MEMORY = 1 << 9;
        const MEMORY_ONLY = 1 << 10;
        /// Even without a VEX prefix, its memory may have any alignment.
        const UNALIGNED = 1 << 11;
        /// The W bit is set always, with a VEX or EVEX prefix, or with an EVEX prefix.
        const W1 = 1 << 12;
        const V1 = 1 << 13;
        const E1 = 1 << 14;
        const IMM = 1 << 15;
        const COMMUTES = 1 << 16;
        /// The class of `rm` and of the result, if not a vector.
        const FROM_GENERAL = 1 << 17;
        const FROM_MASK = 1 << 18;
        const TO_GENERAL = 1 << 19;
        const TO_MASK = 1 << 20;
        /// It never has a VEX prefix, or has one even without AVX.
        const LEGACY = 1 << 21;
        const VEX = 1 << 22;
        const NOT_16 = 1 << 23;
        const ONLY_64 = 1 << 24;
        /// A store that has a selector.
        const SELECTOR = 1 << 25;
    }
}

pub(super) struct Info {
    /// The mandatory prefix, the opcode map and the opcode, a byte each.
    pub code: u32,
    pub shape: Shape,
    /// The feature that it needs for 16 bytes, for 32 bytes, and with an EVEX prefix.
    pub needs: [Option<Features>; 3],
    pub details: Details,
}

macro_rules! needs {
    (NO) => {
        None
    };
    ($feature:ident) => {
        Some(crate::Features::$feature)
    };
}
pub(super) use needs;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Encoding {
    Legacy,
    Vex,
    Evex,
}

impl Opcode {
    pub fn info(self) -> &'static Info {
        &TABLE[self as usize]
    }

    pub fn shape(self) -> Shape {
        self.info().shape
    }

    pub fn is_indexed(self) -> bool {
        matches!(self.shape(), Shape::Gather | Shape::Scatter)
    }

    /// Whether it has any of `details`.
    pub fn has(self, details: Details) -> bool {
        self.info().details.intersects(details)
    }

    /// The shortest way to write it for vectors of `size` bytes, if the processor has one.
    pub fn encoding(self, size: usize, features: Features) -> Option<Encoding> {
        let [narrow, wide, _] = self.info().needs.map(|needs| needs.is_some_and(|needs| features.contains(needs)));
        let has_avx = features.contains(Features::AVX);
        match size {
            16 if narrow && (self.has(Details::VEX) || has_avx && !self.has(Details::LEGACY)) => Some(Encoding::Vex),
            16 if narrow => Some(Encoding::Legacy),
            32 if wide && has_avx => Some(Encoding::Vex),
            _ => self.has_evex(size, features).then_some(Encoding::Evex),
        }
    }

    pub fn has_evex(self, size: usize, features: Features) -> bool {
        let (general, lacks_size) = match size {
            16 => (Features::AVX512VL, self.has(Details::NOT_16 | Details::ONLY_64)),
            32 => (Features::AVX512VL, self.has(Details::ONLY_64)),
            _ => (Features::AVX512F, false),
        };
        !lacks_size && self.info().needs[2].is_some_and(|own| features.contains(own | general))
    }

    /// How many bytes of `rm` it reads or writes.
    pub fn memory_size(self, size: usize) -> usize {
        const FIXED: Details = Details::M1
            .union(Details::M2)
            .union(Details::M4)
            .union(Details::M8)
            .union(Details::M16)
            .union(Details::M32);
        if self.has(FIXED) {
            // The value of each of these flags is its number of bytes.
            (self.info().details & FIXED).bits() as usize
        } else if self.has(Details::HALF) {
            size / 2
        } else if self.has(Details::QUARTER) {
            size / 4
        } else if self.has(Details::EIGHTH) {
            size / 8
        } else {
            size
        }
    }

    pub fn result_class(self) -> Class {
        self.class(Details::TO_GENERAL, Details::TO_MASK)
    }

    /// The class of the input in `rm`.
    pub fn input_class(self) -> Class {
        self.class(Details::FROM_GENERAL, Details::FROM_MASK)
    }

    fn class(self, general: Details, mask: Details) -> Class {
        if self.has(general) {
            Class::General
        } else if self.has(mask) {
            Class::Mask
        } else {
            Class::Vector
        }
    }
}
