//! The little machine code that the linker writes itself, and what x86-64's relocations mean.

use object::elf::{self, RelocationType};

pub(crate) const STUB_SIZE: usize = 16;

/// `jmp *slot(%rip)`, for a slot `distance` bytes after the stub's start.
pub(crate) fn jump_through(distance: i32) -> [u8; 8] {
    let [a, b, c, d] = (distance - 6).to_le_bytes();
    [0xff, 0x25, a, b, c, d, 0xcc, 0xcc]
}

/// Clears the second argument and makes the stub's own address the third, and falls into what follows. That turns
/// `atexit(f)` into `__cxa_atexit(f, 0, handle)`.
pub(crate) const ADD_EXIT_ARGUMENTS: [u8; STUB_SIZE] = [
    0x31, 0xf6, // xor %esi, %esi
    0x48, 0x8d, 0x15, 0xf7, 0xff, 0xff, 0xff, // lea -9(%rip), %rdx
    0x0f, 0x1f, 0x80, 0, 0, 0, 0, // nop
];

/// What a relocation stores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    Address,
    Distance,
    /// The distance to a function or, if that is too far, to a stub.
    CallDistance,
    /// The distance to a slot that holds the address.
    SlotDistance,
    /// The distance to the argument for `__tls_get_addr` that gives the variable.
    VariableKeyDistance,
    /// The distance to the argument that gives the start of the module's thread-local block.
    BlockKeyDistance,
    OffsetInBlock,
}

/// The meaning of a relocation, and the size of its field.
pub(crate) fn describe(kind: RelocationType) -> Option<(Meaning, usize)> {
    Some(match kind {
        elf::R_X86_64_64 => (Meaning::Address, 8),
        elf::R_X86_64_PC64 => (Meaning::Distance, 8),
        elf::R_X86_64_PC32 => (Meaning::Distance, 4),
        elf::R_X86_64_PC16 => (Meaning::Distance, 2),
        elf::R_X86_64_PC8 => (Meaning::Distance, 1),
        elf::R_X86_64_PLT32 => (Meaning::CallDistance, 4),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => (Meaning::SlotDistance, 4),
        elf::R_X86_64_TLSGD => (Meaning::VariableKeyDistance, 4),
        elf::R_X86_64_TLSLD => (Meaning::BlockKeyDistance, 4),
        elf::R_X86_64_DTPOFF32 => (Meaning::OffsetInBlock, 4),
        elf::R_X86_64_DTPOFF64 => (Meaning::OffsetInBlock, 8),
        _ => return None,
    })
}
