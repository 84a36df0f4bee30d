//! What the linker must know of an instruction set: a little code, and how to apply its relocations.

use graver_ir::sign_extend;
use graver_platform::{Arch, GotUse, RelocKind, TlsPart};

use crate::{a64, x64};

pub(crate) struct HostMachine {
    pub arch: Arch,
    /// A jump to the address in a slot this many bytes after the jump's start.
    pub jump_through: fn(i32) -> [u8; 8],
    /// Sets an argument, counted from 0, to the address this many bytes after the code's start.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux supplies functions this way"))]
    pub set_argument: fn(usize, i32) -> [u8; 8],
}

pub(crate) static HOST: &HostMachine = if cfg!(target_arch = "aarch64") { &a64::MACHINE } else { &x64::MACHINE };

/// What a relocation refers to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Referent {
    Symbol,
    /// The function or, if that is too far, a stub that jumps to it.
    Callee,
    /// A slot that holds the address.
    Slot,
    /// The address of a routine that finds a thread-local variable, followed by the variable's key.
    Descriptor,
    /// The argument for `__tls_get_addr` that gives the variable.
    VariableKey,
    /// The argument that gives the start of the module's thread-local block.
    BlockKey,
    OffsetInBlock,
}

/// How a relocation stores its value.
#[derive(Clone, Copy)]
pub(crate) enum RelocField {
    /// The relocation only marks an instruction.
    Nothing,
    Absolute {
        bytes: usize,
    },
    Relative {
        bytes: usize,
    },
    /// In four bytes, the distance from the start of the image.
    InImage,
    /// The distance of `b` or `bl`.
    Branch,
    /// The distance of `adrp`, in pages of 4 KiB.
    Page,
    /// The offset in such a page, divided by the size of an access.
    OffsetInPage {
        scale: u32,
    },
}

/// How to apply a relocation. `None` for those that need a fixed address, or a fixed offset from the thread pointer, or
/// that reach only a short way.
pub(crate) fn decompose(kind: RelocKind) -> Option<(Referent, RelocField)> {
    const NEAR: RelocField = RelocField::Relative { bytes: 4 };
    const POINTER_IN_PAGE: RelocField = RelocField::OffsetInPage { scale: 3 };
    Some(match kind {
        RelocKind::POINTER => (Referent::Symbol, RelocField::Absolute { bytes: 8 }),
        RelocKind::Relative { bytes } => (Referent::Symbol, RelocField::Relative { bytes: bytes.into() }),
        RelocKind::Callee32 => (Referent::Callee, NEAR),
        // Of what is outside the image, only a personality is referred to in this way.
        RelocKind::ImageRelative32 => (Referent::Callee, RelocField::InImage),
        RelocKind::Call26 | RelocKind::Jump26 => (Referent::Callee, RelocField::Branch),
        RelocKind::Page => (Referent::Symbol, RelocField::Page),
        RelocKind::PageOffset => (Referent::Symbol, RelocField::OffsetInPage { scale: 0 }),
        RelocKind::AccessOffset { scale } => (Referent::Symbol, RelocField::OffsetInPage { scale: scale.into() }),
        RelocKind::Got(GotUse::Relative | GotUse::Relaxable | GotUse::RelaxableWithRex) => (Referent::Slot, NEAR),
        RelocKind::Got(GotUse::Page) => (Referent::Slot, RelocField::Page),
        RelocKind::Got(GotUse::PageOffset) => (Referent::Slot, POINTER_IN_PAGE),
        RelocKind::Tls(TlsPart::VariableKey) => (Referent::VariableKey, NEAR),
        RelocKind::Tls(TlsPart::BlockKey) => (Referent::BlockKey, NEAR),
        RelocKind::Tls(TlsPart::OffsetInBlock { bytes }) => {
            (Referent::OffsetInBlock, RelocField::Absolute { bytes: bytes.into() })
        }
        // Only AArch64 has a routine for descriptors.
        RelocKind::Tls(_) if HOST.arch != Arch::Aarch64 => return None,
        RelocKind::Tls(TlsPart::DescriptorPage) => (Referent::Descriptor, RelocField::Page),
        RelocKind::Tls(TlsPart::DescriptorLoad) => (Referent::Descriptor, POINTER_IN_PAGE),
        RelocKind::Tls(TlsPart::DescriptorAdd) => (Referent::Descriptor, RelocField::OffsetInPage { scale: 0 }),
        RelocKind::Tls(TlsPart::DescriptorCall) => (Referent::Descriptor, RelocField::Nothing),
        _ => return None,
    })
}

impl RelocField {
    /// Stores `value` at the start of `memory`, whose address is `place` in the image at `base`. Returns whether it fits.
    pub fn store(self, value: i64, base: i64, place: i64, memory: &mut [u8]) -> bool {
        let fits = |value: i64, bits: usize| sign_extend(value as u64, bits as u32) == value;
        let distance = value.wrapping_sub(place);
        let (does_fit, bits) = match self {
            RelocField::Nothing => return true,
            RelocField::Relative { bytes } => {
                return RelocField::Absolute { bytes }.store(distance, base, place, memory);
            }
            RelocField::InImage => {
                return value >= base && RelocField::Absolute { bytes: 4 }.store(value - base, base, place, memory);
            }
            RelocField::Absolute { bytes } => {
                memory[..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
                return fits(value, 8 * bytes);
            }
            RelocField::Branch => {
                let imm26 = (distance >> 2) & 0x3ff_ffff;
                (fits(distance, 28) && distance % 4 == 0, imm26)
            }
            RelocField::Page => {
                let pages = (value >> 12) - (place >> 12);
                let immlo = pages & 3;
                let immhi = (pages >> 2) & 0x7_ffff;
                (fits(pages, 21), immlo << 29 | immhi << 5)
            }
            RelocField::OffsetInPage { scale } => {
                let imm12 = (value & 0xfff) >> scale;
                (value % (1 << scale) == 0, imm12 << 10)
            }
        };
        // The code generator leaves an instruction's field zero.
        if does_fit && let Some(word) = memory.first_chunk_mut() {
            *word = (u32::from_le_bytes(*word) | bits as u32).to_le_bytes();
            return true;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(field: RelocField, word: u32, value: i64, place: i64) -> Option<u32> {
        let mut memory = word.to_le_bytes();
        field.store(value, 0, place, &mut memory).then_some(u32::from_le_bytes(memory))
    }

    #[test]
    fn fields_of_instructions() {
        const BL: u32 = 0x9400_0000;
        const ADRP: u32 = 0x9000_0000;
        assert_eq!(stored(RelocField::Branch, BL, 0x1000, 0x1004), Some(0x97ff_ffff));
        assert_eq!(stored(RelocField::Branch, BL, (1 << 27) - 4, 0), Some(0x95ff_ffff));
        assert_eq!(stored(RelocField::Branch, BL, 1 << 27, 0), None);
        assert_eq!(stored(RelocField::Page, ADRP, 0x1000, 0xffc), Some(0xb000_0000));
        assert_eq!(stored(RelocField::Page, ADRP, 0xfff, 0x1000), Some(0xf0ff_ffe0));
        assert_eq!(stored(RelocField::Page, ADRP, 1 << 32, 0), None);
        assert_eq!(stored(RelocField::OffsetInPage { scale: 3 }, 0xf940_0000, 0x7ff8, 0), Some(0xf947_fc00));
        assert_eq!(stored(RelocField::OffsetInPage { scale: 3 }, 0xf940_0000, 4, 0), None);
    }
}
