//! x86-64, as the linker sees it.

use graver_codegen::Arch;
use object::elf::{self, RelocationType};

use crate::machine::Field::{self, Absolute, Relative};
use crate::machine::{Machine, Referent};

pub(crate) static MACHINE: Machine = Machine {
    arch: Arch::X86_64,
    jump_through,
    add_exit_arguments: [
        0x31, 0xf6, // xor %esi, %esi
        0x48, 0x8d, 0x15, 0xf7, 0xff, 0xff, 0xff, // lea -9(%rip), %rdx
        0x0f, 0x1f, 0x80, 0, 0, 0, 0, // nop
    ],
    describe,
};

/// `jmp *slot(%rip)`
fn jump_through(distance: i32) -> [u8; 8] {
    let [a, b, c, d] = (distance - 6).to_le_bytes();
    [0xff, 0x25, a, b, c, d, 0xcc, 0xcc]
}

fn describe(kind: RelocationType) -> Option<(Referent, Field)> {
    const NEAR: Field = Relative { bytes: 4 };
    Some(match kind {
        elf::R_X86_64_64 => (Referent::Symbol, Absolute { bytes: 8 }),
        elf::R_X86_64_PC64 => (Referent::Symbol, Relative { bytes: 8 }),
        elf::R_X86_64_PC32 => (Referent::Symbol, NEAR),
        elf::R_X86_64_PC16 => (Referent::Symbol, Relative { bytes: 2 }),
        elf::R_X86_64_PC8 => (Referent::Symbol, Relative { bytes: 1 }),
        elf::R_X86_64_PLT32 => (Referent::Callee, NEAR),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => (Referent::Slot, NEAR),
        elf::R_X86_64_TLSGD => (Referent::VariableKey, NEAR),
        elf::R_X86_64_TLSLD => (Referent::BlockKey, NEAR),
        elf::R_X86_64_DTPOFF32 => (Referent::OffsetInBlock, Absolute { bytes: 4 }),
        elf::R_X86_64_DTPOFF64 => (Referent::OffsetInBlock, Absolute { bytes: 8 }),
        _ => return None,
    })
}
