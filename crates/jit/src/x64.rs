//! x86-64, as the linker sees it.

use graver_codegen::Arch;
use object::elf::{self, RelocationType};

use crate::machine::Field::{self, Absolute, Relative};
use crate::machine::{Machine, Referent};

pub(crate) static MACHINE: Machine = Machine {
    arch: Arch::X86_64,
    jump_through,
    set_argument,
    dynamic_addresses: [elf::R_X86_64_64, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT],
    describe,
};

/// `jmp *slot(%rip)`
fn jump_through(distance: i32) -> [u8; 8] {
    let [a, b, c, d] = (distance - 6).to_le_bytes();
    [0xff, 0x25, a, b, c, d, 0xcc, 0xcc]
}

/// `lea address(%rip), %register; nop`
fn set_argument(index: usize, distance: i32) -> [u8; 8] {
    const RDI_RSI_RDX_RCX: [u8; 4] = [7, 6, 2, 1];
    let [a, b, c, d] = (distance - 7).to_le_bytes();
    [0x48, 0x8d, RDI_RSI_RDX_RCX[index] << 3 | 5, a, b, c, d, 0x90]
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
