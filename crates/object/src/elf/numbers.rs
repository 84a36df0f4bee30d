//! ELF's number for each meaning, and the way back for what the assembler has written.

use graver_ir::Visibility;
use graver_platform::{Arch, GotUse, RelocKind, SectionFlags, SectionKind, SymbolType, TlsPart};
use object::elf::{self, RelocationType};

use crate::model::SymbolBinding;

/// The most frequent come first.
const X86_64_RELOCS: &[(RelocKind, RelocationType)] = &[
    (RelocKind::Relative { bytes: 4 }, elf::R_X86_64_PC32),
    (RelocKind::Callee32, elf::R_X86_64_PLT32),
    (RelocKind::Absolute { bytes: 8 }, elf::R_X86_64_64),
    (RelocKind::Absolute { bytes: 4 }, elf::R_X86_64_32),
    (RelocKind::Got(GotUse::RelaxableWithRex), elf::R_X86_64_REX_GOTPCRELX),
    (RelocKind::Got(GotUse::Relaxable), elf::R_X86_64_GOTPCRELX),
    (RelocKind::Got(GotUse::Relative), elf::R_X86_64_GOTPCREL),
    (RelocKind::Absolute { bytes: 2 }, elf::R_X86_64_16),
    (RelocKind::Absolute { bytes: 1 }, elf::R_X86_64_8),
    (RelocKind::AbsoluteSigned32, elf::R_X86_64_32S),
    (RelocKind::Relative { bytes: 8 }, elf::R_X86_64_PC64),
    (RelocKind::Relative { bytes: 2 }, elf::R_X86_64_PC16),
    (RelocKind::Relative { bytes: 1 }, elf::R_X86_64_PC8),
    (RelocKind::Tls(TlsPart::VariableKey), elf::R_X86_64_TLSGD),
    (RelocKind::Tls(TlsPart::BlockKey), elf::R_X86_64_TLSLD),
    (RelocKind::Tls(TlsPart::OffsetInBlock { bytes: 4 }), elf::R_X86_64_DTPOFF32),
    (RelocKind::Tls(TlsPart::OffsetInBlock { bytes: 8 }), elf::R_X86_64_DTPOFF64),
    (RelocKind::Tls(TlsPart::Descriptor), elf::R_X86_64_GOTPC32_TLSDESC),
    (RelocKind::Tls(TlsPart::DescriptorCall), elf::R_X86_64_TLSDESC_CALL),
    (RelocKind::Tls(TlsPart::OffsetSlot), elf::R_X86_64_GOTTPOFF),
    (RelocKind::Tls(TlsPart::Offset32), elf::R_X86_64_TPOFF32),
];

const AARCH64_RELOCS: &[(RelocKind, RelocationType)] = &[
    (RelocKind::Call26, elf::R_AARCH64_CALL26),
    (RelocKind::Page, elf::R_AARCH64_ADR_PREL_PG_HI21),
    (RelocKind::PageOffset, elf::R_AARCH64_ADD_ABS_LO12_NC),
    (RelocKind::Relative { bytes: 4 }, elf::R_AARCH64_PREL32),
    (RelocKind::Absolute { bytes: 8 }, elf::R_AARCH64_ABS64),
    (RelocKind::Absolute { bytes: 4 }, elf::R_AARCH64_ABS32),
    (RelocKind::Jump26, elf::R_AARCH64_JUMP26),
    (RelocKind::Got(GotUse::Page), elf::R_AARCH64_ADR_GOT_PAGE),
    (RelocKind::Got(GotUse::PageOffset), elf::R_AARCH64_LD64_GOT_LO12_NC),
    (RelocKind::AccessOffset { scale: 0 }, elf::R_AARCH64_LDST8_ABS_LO12_NC),
    (RelocKind::AccessOffset { scale: 1 }, elf::R_AARCH64_LDST16_ABS_LO12_NC),
    (RelocKind::AccessOffset { scale: 2 }, elf::R_AARCH64_LDST32_ABS_LO12_NC),
    (RelocKind::AccessOffset { scale: 3 }, elf::R_AARCH64_LDST64_ABS_LO12_NC),
    (RelocKind::AccessOffset { scale: 4 }, elf::R_AARCH64_LDST128_ABS_LO12_NC),
    (RelocKind::Absolute { bytes: 2 }, elf::R_AARCH64_ABS16),
    (RelocKind::Relative { bytes: 8 }, elf::R_AARCH64_PREL64),
    (RelocKind::Relative { bytes: 2 }, elf::R_AARCH64_PREL16),
    (RelocKind::Branch19, elf::R_AARCH64_CONDBR19),
    (RelocKind::Branch14, elf::R_AARCH64_TSTBR14),
    (RelocKind::Literal19, elf::R_AARCH64_LD_PREL_LO19),
    (RelocKind::Address21, elf::R_AARCH64_ADR_PREL_LO21),
    (RelocKind::Tls(TlsPart::DescriptorPage), elf::R_AARCH64_TLSDESC_ADR_PAGE21),
    (RelocKind::Tls(TlsPart::DescriptorLoad), elf::R_AARCH64_TLSDESC_LD64_LO12),
    (RelocKind::Tls(TlsPart::DescriptorAdd), elf::R_AARCH64_TLSDESC_ADD_LO12),
    (RelocKind::Tls(TlsPart::DescriptorCall), elf::R_AARCH64_TLSDESC_CALL),
    (RelocKind::Tls(TlsPart::OffsetSlotPage), elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21),
    (RelocKind::Tls(TlsPart::OffsetSlotLoad), elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC),
    (RelocKind::Tls(TlsPart::OffsetHigh12), elf::R_AARCH64_TLSLE_ADD_TPREL_HI12),
    (RelocKind::Tls(TlsPart::OffsetLow12), elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC),
];

const SECTION_FLAGS: [(SectionFlags, elf::SectionFlags); 7] = [
    (SectionFlags::LOADED, elf::SHF_ALLOC),
    (SectionFlags::WRITABLE, elf::SHF_WRITE),
    (SectionFlags::EXECUTABLE, elf::SHF_EXECINSTR),
    (SectionFlags::THREAD_LOCAL, elf::SHF_TLS),
    (SectionFlags::STRINGS, elf::SectionFlags(elf::SHF_MERGE.0 | elf::SHF_STRINGS.0)),
    (SectionFlags::RETAINED, elf::SHF_GNU_RETAIN),
    (SectionFlags::EXCLUDED, elf::SHF_EXCLUDE),
];

pub(super) fn machine(arch: Arch) -> elf::Machine {
    match arch {
        Arch::X86_64 => elf::EM_X86_64,
        Arch::Aarch64 => elf::EM_AARCH64,
    }
}

fn relocs(arch: Arch) -> &'static [(RelocKind, RelocationType)] {
    match arch {
        Arch::X86_64 => X86_64_RELOCS,
        Arch::Aarch64 => AARCH64_RELOCS,
    }
}

/// `None` if the architecture has no such relocation.
pub(super) fn reloc_type(arch: Arch, kind: RelocKind) -> Option<RelocationType> {
    if let RelocKind::Foreign(number) = kind {
        return Some(RelocationType(number.into()));
    }
    relocs(arch).iter().find(|&&(known, _)| known == kind).map(|&(_, number)| number)
}

/// As the directive `.reloc` spells it. `None` if the architecture has no such relocation.
pub(crate) fn reloc_name(arch: Arch, kind: RelocKind) -> Option<&'static str> {
    elf::machine_names(machine(arch)).r.name(reloc_type(arch, kind)?)
}

/// `None` for a number that is beyond those of any architecture.
pub fn read_reloc_kind(arch: Arch, number: RelocationType) -> Option<RelocKind> {
    match relocs(arch).iter().find(|&&(_, known)| known == number) {
        Some(&(kind, _)) => Some(kind),
        None => u16::try_from(number.0).ok().map(RelocKind::Foreign),
    }
}

pub(crate) fn section_type(kind: SectionKind) -> elf::SectionType {
    const SHT_LLVM_DEPENDENT_LIBRARIES: elf::SectionType = elf::SectionType(0x6fff_4c04);
    match kind {
        SectionKind::Bytes => elf::SHT_PROGBITS,
        SectionKind::Zeros => elf::SHT_NOBITS,
        SectionKind::Notes => elf::SHT_NOTE,
        SectionKind::Constructors => elf::SHT_INIT_ARRAY,
        SectionKind::Destructors => elf::SHT_FINI_ARRAY,
        SectionKind::EarlyConstructors => elf::SHT_PREINIT_ARRAY,
        SectionKind::Libraries => SHT_LLVM_DEPENDENT_LIBRARIES,
    }
}

/// `None` for a type of section that inline assembly may not add to.
pub fn read_section_kind(number: elf::SectionType) -> Option<SectionKind> {
    use SectionKind::{Bytes, Constructors, Destructors, EarlyConstructors, Notes, Zeros};
    [Bytes, Zeros, Notes, Constructors, Destructors, EarlyConstructors]
        .into_iter()
        .find(|&kind| section_type(kind) == number)
}

pub(super) fn section_flags(flags: SectionFlags) -> elf::SectionFlags {
    let mut bits = elf::SectionFlags(0);
    for (flag, bit) in SECTION_FLAGS {
        if flags.contains(flag) {
            bits |= bit;
        }
    }
    bits
}

/// `None` if a flag has no counterpart. Those that allow merging are dropped, since they only save space.
pub fn read_section_flags(bits: elf::SectionFlags) -> Option<SectionFlags> {
    let mut flags = SectionFlags::empty();
    let mut unknown = bits.0;
    for (flag, bit) in SECTION_FLAGS {
        flags.set(flag, bits.0 & bit.0 != 0);
        unknown &= !bit.0;
    }
    (unknown == 0).then_some(flags - SectionFlags::STRINGS)
}

pub(super) fn symbol_type(kind: SymbolType) -> elf::SymbolType {
    match kind {
        SymbolType::Unknown => elf::STT_NOTYPE,
        SymbolType::Function => elf::STT_FUNC,
        SymbolType::Variable => elf::STT_OBJECT,
        SymbolType::ThreadLocal => elf::STT_TLS,
        SymbolType::IndirectFunction => elf::STT_GNU_IFUNC,
        SymbolType::Section => elf::STT_SECTION,
    }
}

pub(super) fn symbol_binding(binding: SymbolBinding) -> elf::SymbolBind {
    match binding {
        SymbolBinding::Local => elf::STB_LOCAL,
        SymbolBinding::Global => elf::STB_GLOBAL,
        SymbolBinding::Weak => elf::STB_WEAK,
    }
}

pub(super) fn symbol_visibility(visibility: Visibility) -> elf::SymbolVisibility {
    match visibility {
        Visibility::Default => elf::STV_DEFAULT,
        Visibility::Hidden => elf::STV_HIDDEN,
        Visibility::Protected => elf::STV_PROTECTED,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_relocation_number_is_written_as_it_was_read() {
        for arch in [Arch::X86_64, Arch::Aarch64] {
            for number in (0..2048).map(RelocationType) {
                let kind = read_reloc_kind(arch, number).unwrap();
                assert_eq!(reloc_type(arch, kind), Some(number), "{kind:?}");
            }
            for &(kind, number) in relocs(arch) {
                assert_eq!(read_reloc_kind(arch, number), Some(kind));
                assert!(reloc_name(arch, kind).is_some(), "{kind:?}");
            }
        }
    }
}
