//! All that differs between the architectures.

use graver_codegen::Arch;
use graver_ir::Protections;
use object::elf::{self, RelocationType};

pub(crate) struct Machine {
    pub number: elf::Machine,
    /// Relocations of 1, 2, 4 and 8 bytes.
    absolute: [Option<RelocationType>; 4],
    relative: [Option<RelocationType>; 4],
    /// Four bytes: the distance to a function, or to a stub that jumps to it, if the GNU tools have that.
    pub relative_stub: Option<RelocationType>,
    /// The relocations of instructions that need only their symbol's address, not its slot in a table or its size.
    direct_relocs: &'static [RelocationType],
    /// The property in `.note.gnu.property` that claims protections, and the bit of each.
    pub feature_property: u32,
    pub feature_bits: &'static [(Protections, u32)],
    /// Eight bytes: the offset of a variable in its thread's block, if linkers resolve that for a debugger.
    pub thread_offset: Option<RelocationType>,
    /// Fills the gaps between functions.
    pub trap_byte: u8,
    /// The symbols `$x` and `$d` tell instructions from data.
    pub has_mapping_symbols: bool,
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
    relative_stub: Some(elf::R_X86_64_PLT32),
    direct_relocs: &[elf::R_X86_64_32S, elf::R_X86_64_PLT32],
    feature_property: 0xc000_0002, // GNU_PROPERTY_X86_FEATURE_1_AND
    feature_bits: &[(Protections::BRANCH_TARGETS, 1), (Protections::SHADOW_STACK, 2)],
    thread_offset: Some(elf::R_X86_64_DTPOFF64),
    trap_byte: 0xcc,
    has_mapping_symbols: false,
    instruction_align: 1,
    stack_pointer: 7,
    return_address: 16,
    pushed_by_call: 8,
};

static AARCH64: Machine = Machine {
    number: elf::EM_AARCH64,
    absolute: [None, Some(elf::R_AARCH64_ABS16), Some(elf::R_AARCH64_ABS32), Some(elf::R_AARCH64_ABS64)],
    relative: [None, Some(elf::R_AARCH64_PREL16), Some(elf::R_AARCH64_PREL32), Some(elf::R_AARCH64_PREL64)],
    relative_stub: None,
    direct_relocs: &[
        elf::R_AARCH64_CALL26,
        elf::R_AARCH64_JUMP26,
        elf::R_AARCH64_ADR_PREL_PG_HI21,
        elf::R_AARCH64_ADD_ABS_LO12_NC,
        elf::R_AARCH64_LDST8_ABS_LO12_NC,
        elf::R_AARCH64_LDST16_ABS_LO12_NC,
        elf::R_AARCH64_LDST32_ABS_LO12_NC,
        elf::R_AARCH64_LDST64_ABS_LO12_NC,
        elf::R_AARCH64_LDST128_ABS_LO12_NC,
        elf::R_AARCH64_ADR_PREL_LO21,
        elf::R_AARCH64_LD_PREL_LO19,
        elf::R_AARCH64_CONDBR19,
        elf::R_AARCH64_TSTBR14,
    ],
    feature_property: 0xc000_0000, // GNU_PROPERTY_AARCH64_FEATURE_1_AND
    feature_bits: &[(Protections::BRANCH_TARGETS, 1), (Protections::SIGNED_RETURNS, 2), (Protections::SHADOW_STACK, 4)],
    thread_offset: None,
    trap_byte: 0,
    has_mapping_symbols: true,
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

    pub fn reloc_name(&self, kind: RelocationType) -> Option<&'static str> {
        elf::machine_names(self.number).r.name(kind)
    }

    /// Whether any symbol at the same place would do for a relocation.
    pub fn needs_only_address(&self, kind: RelocationType) -> bool {
        self.direct_relocs.contains(&kind) || self.describe_data_reloc(kind).is_some()
    }

    /// The inverse of [`Machine::data_reloc`].
    pub fn describe_data_reloc(&self, kind: RelocationType) -> Option<(u8, bool)> {
        let size_in = |kinds: &[Option<RelocationType>]| kinds.iter().position(|&k| k == Some(kind)).map(|i| 1 << i);
        size_in(&self.absolute).map(|size| (size, false)).or(size_in(&self.relative).map(|size| (size, true)))
    }
}
