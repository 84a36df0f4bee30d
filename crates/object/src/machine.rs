//! What the layout of an object must know of each architecture.

use graver_platform::{Arch, MachineRegister, RelocKind, TlsPart};

pub(crate) struct ArchFacts {
    /// The fewest bytes of data that a relocation can fill.
    narrowest_data_reloc: u8,
    /// Data can hold the distance to a stub that jumps to a function, with the GNU tools.
    pub has_stub_distances: bool,
    /// The offset of a variable in its thread's block, if linkers resolve that for a debugger.
    pub thread_offset: Option<RelocKind>,
    /// Fills the gaps between functions.
    pub trap_byte: u8,
    /// The symbols `$x` and `$d` tell instructions from data.
    pub has_mapping_symbols: bool,
    pub instruction_align: u8,
    pub stack_pointer: MachineRegister,
    /// The column of DWARF's unwind table that holds the return address.
    pub return_address_column: u16,
    /// The bytes that a call pushes: its return address, or nothing.
    pub pushed_by_call: i32,
}

static X86_64: ArchFacts = ArchFacts {
    narrowest_data_reloc: 1,
    has_stub_distances: true,
    thread_offset: Some(RelocKind::Tls(TlsPart::OffsetInBlock { bytes: 8 })),
    trap_byte: 0xcc,
    has_mapping_symbols: false,
    instruction_align: 1,
    stack_pointer: MachineRegister::General(4),
    return_address_column: 16,
    pushed_by_call: 8,
};

static AARCH64: ArchFacts = ArchFacts {
    narrowest_data_reloc: 2,
    has_stub_distances: false,
    thread_offset: None,
    trap_byte: 0,
    has_mapping_symbols: true,
    instruction_align: 4,
    stack_pointer: MachineRegister::General(31),
    return_address_column: 30,
    pushed_by_call: 0,
};

impl ArchFacts {
    pub fn of(arch: Arch) -> &'static ArchFacts {
        match arch {
            Arch::X86_64 => &X86_64,
            Arch::Aarch64 => &AARCH64,
        }
    }

    /// The relocation for `bytes` of data that hold an address, or its distance from themselves.
    pub fn data_reloc(&self, bytes: u8, is_relative: bool) -> Option<RelocKind> {
        if !bytes.is_power_of_two() || !(self.narrowest_data_reloc..=8).contains(&bytes) {
            return None;
        }
        Some(if is_relative { RelocKind::Relative { bytes } } else { RelocKind::Absolute { bytes } })
    }
}
