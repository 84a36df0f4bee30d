//! What the table says of an instruction, and what follows from that.

use graver_codegen::Class;

use super::table::{TABLE, VectorOpcode};
use crate::Features;

/// Where the operands go. The inputs are listed in the order in which a plan gives them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum OperandShape {
    /// `reg = op(rm)`.
    Unary,
    /// `reg = op(vvvv, rm)`. Without a VEX prefix, the first input is the destination.
    Binary,
    /// `reg = op(rm, vvvv)`.
    Reversed,
    /// `reg = op(reg, vvvv, rm)`.
    Ternary,
    /// `reg = op(reg, rm)`, even with a VEX prefix.
    Updating,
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

impl OperandShape {
    /// The input that stands in `rm`.
    pub fn rm(self) -> Option<usize> {
        match self {
            OperandShape::Unary | OperandShape::Reversed | OperandShape::Shift(_) | OperandShape::Store => Some(0),
            OperandShape::Binary
            | OperandShape::Updating
            | OperandShape::Fused
            | OperandShape::Blend(_)
            | OperandShape::Test
            | OperandShape::Strings => Some(1),
            OperandShape::Ternary => Some(2),
            OperandShape::Extract | OperandShape::Gather | OperandShape::Scatter => None,
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub(super) struct OpcodeDetails: u32 {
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
        /// It works on the first lane. So it needs no AVX512VL, and arithmetic may name a rounding mode.
        const SCALAR = 1 << 30;
        /// Its result may not share a register with `vvvv` or `rm`.
        const DISTINCT = 1 << 31;
    }
}

pub(super) struct Info {
    /// The mandatory prefix, the opcode map and the opcode, a byte each.
    pub code: u32,
    pub shape: OperandShape,
    /// The feature that it needs for 16 bytes, for 32 bytes, and with an EVEX prefix.
    pub needs: [Option<Features>; 3],
    pub details: OpcodeDetails,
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
pub(super) enum VectorEncoding {
    Legacy,
    Vex,
    Evex,
}

impl VectorOpcode {
    pub fn info(self) -> &'static Info {
        &TABLE[self as usize]
    }

    pub fn shape(self) -> OperandShape {
        self.info().shape
    }

    pub fn is_indexed(self) -> bool {
        matches!(self.shape(), OperandShape::Gather | OperandShape::Scatter)
    }

    /// Whether it has any of `details`.
    pub fn has(self, details: OpcodeDetails) -> bool {
        self.info().details.intersects(details)
    }

    /// The shortest way to write it for vectors of `size` bytes, if the processor has one.
    pub fn encoding(self, size: usize, features: Features) -> Option<VectorEncoding> {
        let [narrow, wide, _] = self.info().needs.map(|needs| needs.is_some_and(|needs| features.contains(needs)));
        let has_avx = features.contains(Features::AVX);
        match size {
            16 if narrow && (self.has(OpcodeDetails::VEX) || has_avx && !self.has(OpcodeDetails::LEGACY)) => {
                Some(VectorEncoding::Vex)
            }
            16 if narrow => Some(VectorEncoding::Legacy),
            32 if wide && has_avx => Some(VectorEncoding::Vex),
            _ => self.has_evex(size, features).then_some(VectorEncoding::Evex),
        }
    }

    pub fn has_evex(self, size: usize, features: Features) -> bool {
        let (general, lacks_size) = match size {
            _ if self.has(OpcodeDetails::SCALAR) => (Features::AVX512F, size != 16),
            16 => (Features::AVX512VL, self.has(OpcodeDetails::NOT_16 | OpcodeDetails::ONLY_64)),
            32 => (Features::AVX512VL, self.has(OpcodeDetails::ONLY_64)),
            _ => (Features::AVX512F, false),
        };
        !lacks_size && self.info().needs[2].is_some_and(|own| features.contains(own | general))
    }

    /// How many bytes of `rm` it reads or writes.
    pub fn memory_size(self, size: usize) -> usize {
        const FIXED: OpcodeDetails = OpcodeDetails::M1
            .union(OpcodeDetails::M2)
            .union(OpcodeDetails::M4)
            .union(OpcodeDetails::M8)
            .union(OpcodeDetails::M16)
            .union(OpcodeDetails::M32);
        if self.has(FIXED) {
            // The value of each of these flags is its number of bytes.
            (self.info().details & FIXED).bits() as usize
        } else if self.has(OpcodeDetails::HALF) {
            size / 2
        } else if self.has(OpcodeDetails::QUARTER) {
            size / 4
        } else if self.has(OpcodeDetails::EIGHTH) {
            size / 8
        } else {
            size
        }
    }

    pub fn result_class(self) -> Class {
        self.class(OpcodeDetails::TO_GENERAL, OpcodeDetails::TO_MASK)
    }

    /// The class of the input in `rm`.
    pub fn input_class(self) -> Class {
        self.class(OpcodeDetails::FROM_GENERAL, OpcodeDetails::FROM_MASK)
    }

    fn class(self, general: OpcodeDetails, mask: OpcodeDetails) -> Class {
        if self.has(general) {
            Class::General
        } else if self.has(mask) {
            Class::Mask
        } else {
            Class::Vector
        }
    }
}
