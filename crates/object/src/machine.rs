//! All that differs between the architectures.

use graver_codegen::Arch;
use object::elf::{self, RelocationType};

pub(crate) struct Machine {
    pub number: elf::Machine,
    /// Relocations of 1, 2, 4 and 8 bytes.
    absolute: [Option<RelocationType>; 4],
    relative: [Option<RelocationType>; 4],
    /// Four bytes: the distance to a function, or to a stub that jumps to it.
    pub relative_function: RelocationType,
    /// The relocations that go through the global offset table.
    pub table_relocs: &'static [RelocationType],
    /// Eight bytes: the offset of a variable in its thread's block, if linkers resolve that for a debugger.
    pub thread_offset: Option<RelocationType>,
    /// Fills the gaps between functions.
    pub trap_byte: u8,
    /// The name of a symbol that says that instructions follow.
    pub code_marker: Option<&'static [u8]>,
    pub instruction_align: u8,
    /// DWARF register numbers.
    pub stack_pointer: u16,
    pub return_address: u16,
    /// The bytes that a call pushes: its return address, or nothing.
    pub pushed_by_call: i32,
}

static X86_64: Machine = Machine {
    number: elf::EM_X86_64,
    absolute: [Some(elf::R_X86_64_8), Some(elf::R_X86_64_16), Some(elf::R_X86_64_32), Some(elf::R_X86_64_64)],
    relative: [Some(elf::R_X86_64_PC8), Some(elf::R_X86_64_PC16), Some(elf::R_X86_64_PC32), Some(elf::R_X86_64_PC64)],
    relative_function: elf::R_X86_64_PLT32,
    table_relocs: &[elf::R_X86_64_GOTPCREL, elf::R_X86_64_GOTPCRELX, elf::R_X86_64_REX_GOTPCRELX],
    thread_offset: Some(elf::R_X86_64_DTPOFF64),
    trap_byte: 0xcc,
    code_marker: None,
    instruction_align: 1,
    stack_pointer: 7,
    return_address: 16,
    pushed_by_call: 8,
};

static AARCH64: Machine = Machine {
    number: elf::EM_AARCH64,
    absolute: [None, Some(elf::R_AARCH64_ABS16), Some(elf::R_AARCH64_ABS32), Some(elf::R_AARCH64_ABS64)],
    relative: [None, Some(elf::R_AARCH64_PREL16), Some(elf::R_AARCH64_PREL32), Some(elf::R_AARCH64_PREL64)],
    relative_function: RelocationType(314), // R_AARCH64_PLT32
    table_relocs: &[elf::R_AARCH64_ADR_GOT_PAGE, elf::R_AARCH64_LD64_GOT_LO12_NC, elf::R_AARCH64_GOT_LD_PREL19],
    thread_offset: None,
    trap_byte: 0,
    code_marker: Some(b"$x"),
    instruction_align: 4,
    stack_pointer: 31,
    return_address: 30,
    pushed_by_call: 0,
};

impl Machine {
    pub fn of(arch: Arch) -> &'static Machine {
        match arch {
            Arch::X86_64 => &X86_64,
            Arch::Aarch64 => &AARCH64,
        }
    }

    /// The relocation for `size` bytes of data that hold an address, or its distance from themselves.
    pub fn data_reloc(&self, size: u8, is_relative: bool) -> Option<RelocationType> {
        let kinds = if is_relative { &self.relative } else { &self.absolute };
        *kinds.get(size.trailing_zeros() as usize).filter(|_| size.is_power_of_two())?
    }

    pub fn reloc_name(&self, kind: RelocationType) -> &'static str {
        elf::machine_names(self.number).r.name(kind).expect("code generators use only relocations that ELF names")
    }

    /// The inverse of [`Machine::data_reloc`].
    pub fn describe_data_reloc(&self, kind: RelocationType) -> Option<(u8, bool)> {
        let size_in = |kinds: &[Option<RelocationType>]| kinds.iter().position(|&k| k == Some(kind)).map(|i| 1 << i);
        size_in(&self.absolute).map(|size| (size, false)).or(size_in(&self.relative).map(|size| (size, true)))
    }
}
