//! Turns a section's relocations into Mach-O's. An addend is stored in its field or, for an instruction of AArch64, in
//! a relocation of its own.

use graver_ir::{Diagnostic, SecondaryMap};
use graver_platform::{Arch, GotUse, RelocKind, SectionFlags, TlsPart};
use object::macho::{self, RelocationInfo, RelocationType};

use super::file::Placement;
use super::refusal;
use super::symbols::SymbolTable;
use crate::model::{Definition, ObjectFile, Reloc, SectionId, SectionRole};

pub struct Relocator<'a, 'm> {
    pub object: &'a ObjectFile<'m>,
    pub placements: &'a SecondaryMap<SectionId, Placement>,
    pub symbols: &'a SymbolTable,
    pub section: SectionId,
    pub bytes: &'a mut [u8],
    pub entries: &'a mut Vec<RelocationInfo>,
}

impl Relocator<'_, '_> {
    pub fn relocate(&mut self, reloc: Reloc) -> Result<(), Diagnostic> {
        let section = &self.object.sections[self.section];
        let is_table = !section.has(SectionFlags::LOADED) || section.role == SectionRole::UnwindTable;
        if let Definition::At(home, offset) = self.object.symbols[reloc.symbol].definition
            && is_table
            && !matches!(reloc.kind, RelocKind::Got(_))
        {
            return self.relocate_table(reloc, home, offset.wrapping_add_signed(reloc.addend));
        }
        let unsupported = || self.object.refuse_relocation(reloc.kind, reloc.symbol);
        let (target, distance) = self.symbols.reach(self.object, reloc.symbol).ok_or_else(unsupported)?;
        let addend = reloc.addend.wrapping_add(distance);
        let is_code = section.has(SectionFlags::EXECUTABLE);
        let arch = self.object.platform.arch;
        match reloc.kind {
            RelocKind::POINTER => {
                self.add(reloc.offset, self.unsigned(), 8, false, target);
                self.store(reloc.offset, 8, addend)
            }
            RelocKind::Relative { bytes: size @ (4 | 8) } if !is_code || arch == Arch::Aarch64 || size == 8 => {
                self.subtract(reloc.offset, size, target, addend)
            }
            RelocKind::Callee32 if !is_code => self.subtract(reloc.offset, 4, target, addend),
            _ => match arch {
                Arch::X86_64 => self.relocate_x86_64(reloc, target, addend),
                Arch::Aarch64 => self.relocate_arm64(reloc, target, addend),
            },
        }
    }

    /// The linker and debuggers read tables by the addresses that things have in the object.
    fn relocate_table(&mut self, reloc: Reloc, home: SectionId, offset: u64) -> Result<(), Diagnostic> {
        let placement = self.placements[home];
        let address = placement.address.wrapping_add(offset) as i64;
        match reloc.kind {
            RelocKind::Absolute { bytes } if !self.object.sections[home].has(SectionFlags::LOADED) => {
                self.store(reloc.offset, bytes, offset as i64)
            }
            RelocKind::POINTER | RelocKind::Tls(TlsPart::OffsetInBlock { bytes: 8 }) => {
                self.add(reloc.offset, self.unsigned(), 8, false, placement.ordinal.into());
                self.entries.last_mut().expect("it has just been added").r_extern = false;
                self.store(reloc.offset, 8, address)
            }
            RelocKind::Relative { bytes } => {
                let field = self.placements[self.section].address + u64::from(reloc.offset);
                self.store(reloc.offset, bytes, address - field as i64)
            }
            _ => Err(self.object.refuse_relocation(reloc.kind, reloc.symbol)),
        }
    }

    /// A distance in data is the difference of two symbols.
    fn subtract(&mut self, field: u32, size: u8, target: u32, addend: i64) -> Result<(), Diagnostic> {
        let own_atom = self.symbols.reach_place(self.object, self.section, field.into());
        let (head, distance) = own_atom.ok_or_else(|| refusal(format_args!("a distance in a list of functions")))?;
        let subtractor = match self.object.platform.arch {
            Arch::X86_64 => macho::X86_64_RELOC_SUBTRACTOR,
            Arch::Aarch64 => macho::ARM64_RELOC_SUBTRACTOR,
        };
        self.add(field, subtractor, size, false, head);
        self.add(field, self.unsigned(), size, false, target);
        self.store(field, size, addend.wrapping_sub(distance))
    }

    fn relocate_x86_64(&mut self, reloc: Reloc, target: u32, addend: i64) -> Result<(), Diagnostic> {
        const MOV: u8 = 0x8b;
        let is_load = reloc.offset >= 2 && self.bytes[reloc.offset as usize - 2] == MOV;
        let kind = match reloc.kind {
            RelocKind::RELATIVE_32 => macho::X86_64_RELOC_SIGNED,
            RelocKind::Callee32 => macho::X86_64_RELOC_BRANCH,
            // A slot is for a whole atom.
            _ if addend != reloc.addend => return Err(self.object.refuse_relocation(reloc.kind, reloc.symbol)),
            RelocKind::Got(GotUse::RelaxableWithRex) if is_load => macho::X86_64_RELOC_GOT_LOAD,
            RelocKind::Got(_) => macho::X86_64_RELOC_GOT,
            RelocKind::Tls(TlsPart::DescriptorSlot) => macho::X86_64_RELOC_TLV,
            _ => return Err(self.object.refuse_relocation(reloc.kind, reloc.symbol)),
        };
        self.add(reloc.offset, kind, 4, true, target);
        // Mach-O counts from the end of the field.
        self.store(reloc.offset, 4, addend.wrapping_add(4))
    }

    fn relocate_arm64(&mut self, reloc: Reloc, target: u32, addend: i64) -> Result<(), Diagnostic> {
        const ADDEND_BITS: u32 = 24;
        let (kind, is_relative) = match reloc.kind {
            RelocKind::Call26 | RelocKind::Jump26 => (macho::ARM64_RELOC_BRANCH26, true),
            RelocKind::Page => (macho::ARM64_RELOC_PAGE21, true),
            RelocKind::PageOffset | RelocKind::AccessOffset { .. } => (macho::ARM64_RELOC_PAGEOFF12, false),
            _ if addend != 0 => return Err(self.object.refuse_relocation(reloc.kind, reloc.symbol)),
            RelocKind::Got(GotUse::Page) => (macho::ARM64_RELOC_GOT_LOAD_PAGE21, true),
            RelocKind::Got(GotUse::PageOffset) => (macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12, false),
            RelocKind::Got(GotUse::Relative) => (macho::ARM64_RELOC_POINTER_TO_GOT, true),
            RelocKind::Tls(TlsPart::DescriptorSlotPage) => (macho::ARM64_RELOC_TLVP_LOAD_PAGE21, true),
            RelocKind::Tls(TlsPart::DescriptorSlotLoad) => (macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12, false),
            _ => return Err(self.object.refuse_relocation(reloc.kind, reloc.symbol)),
        };
        if addend.unsigned_abs() >= 1 << (ADDEND_BITS - 1) {
            return Err(refusal(format_args!("an instruction with an offset of 8 MiB or more from a symbol")));
        }
        if addend != 0 {
            self.add(reloc.offset, macho::ARM64_RELOC_ADDEND, 4, false, addend as u32 & ((1 << ADDEND_BITS) - 1));
            self.entries.last_mut().expect("it has just been added").r_extern = false;
        }
        self.add(reloc.offset, kind, 4, is_relative, target);
        Ok(())
    }

    fn unsigned(&self) -> RelocationType {
        match self.object.platform.arch {
            Arch::X86_64 => macho::X86_64_RELOC_UNSIGNED,
            Arch::Aarch64 => macho::ARM64_RELOC_UNSIGNED,
        }
    }

    fn add(&mut self, r_address: u32, r_type: RelocationType, size: u8, r_pcrel: bool, r_symbolnum: u32) {
        let r_length = size.ilog2() as u8;
        self.entries.push(RelocationInfo { r_address, r_symbolnum, r_pcrel, r_length, r_extern: true, r_type });
    }

    fn store(&mut self, field: u32, size: u8, value: i64) -> Result<(), Diagnostic> {
        if size < 8 && i32::try_from(value).is_err() {
            return Err(refusal(format_args!("an offset of 2 GiB or more")));
        }
        self.bytes[field as usize..][..size.into()].copy_from_slice(&value.to_le_bytes()[..size.into()]);
        Ok(())
    }
}
