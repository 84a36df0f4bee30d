//! Writes an object as a Mach-O file: the load commands, the sections in one nameless segment, their relocations, and the
//! symbol table.

use graver_ir::{Diagnostic, SecondaryMap};
use graver_platform::{Arch, SectionFlags, SectionKind};
use object::write::macho::{
    BuildVersionCommand, DysymtabCommand, Encoder, MachHeader, SectionHeader, SegmentCommand, SymtabCommand,
};
use object::{LittleEndian, macho};

use super::names::Specifier;
use super::refusal;
use super::relocations::Relocator;
use super::symbols::SymbolTable;
use crate::model::{Definition, ObjectFile, SectionId};

const MAX_ALIGN: u64 = 1 << 15;
/// A relocation has 24 bits for a symbol's index.
const MAX_SYMBOLS: usize = 1 << 24;

/// Where a section lies in the object's own address space.
#[derive(Clone, Copy, Default)]
pub struct Placement {
    /// Counted from one.
    pub ordinal: u8,
    pub address: u64,
}

struct MachWriter<'o, 'm> {
    object: &'o ObjectFile<'m>,
    encoder: Encoder<LittleEndian>,
    /// Those without contents come last.
    order: Vec<SectionId>,
    placements: SecondaryMap<SectionId, Placement>,
}

impl ObjectFile<'_> {
    pub(crate) fn to_macho(&self) -> Result<Vec<u8>, Diagnostic> {
        let common_aligns = self.symbols.values().filter_map(|symbol| match symbol.definition {
            Definition::Common(align) => Some(align),
            _ => None,
        });
        if self.sections.values().map(|section| section.align).chain(common_aligns).any(|it| it.bytes() > MAX_ALIGN) {
            return Err(refusal(format_args!("an alignment of more than {MAX_ALIGN} bytes")));
        }
        let mut order: Vec<SectionId> = self.sections.keys().collect();
        order.sort_by_key(|&id| self.sections[id].kind == SectionKind::Zeros);
        let mut placements = SecondaryMap::new();
        let mut end = 0u64;
        for (ordinal, &id) in (1usize..).zip(&order) {
            let ordinal = ordinal.try_into().map_err(|_| refusal(format_args!("more than 255 sections")))?;
            let address = end.next_multiple_of(self.sections[id].align.bytes());
            placements[id] = Placement { ordinal, address };
            end = address + self.sections[id].size;
        }
        MachWriter { object: self, encoder: Encoder::new(LittleEndian, true), order, placements }.write(end)
    }
}

impl MachWriter<'_, '_> {
    fn write(&self, address_space: u64) -> Result<Vec<u8>, Diagnostic> {
        let MachWriter { object, encoder, .. } = *self;
        let symbols = SymbolTable::new(object, &self.placements);
        if symbols.entries.len() > MAX_SYMBOLS {
            return Err(refusal(format_args!("more than {MAX_SYMBOLS} symbols")));
        }
        let notes = self.notes();
        let nsects = self.order.len() as u32;
        let tables_size = encoder.symtab_command_size() + encoder.dysymtab_command_size();
        let sizeofcmds = encoder.segment_command_size(nsects) + notes.len() as u64 + tables_size;
        let fileoff = encoder.mach_header_size() + sizeofcmds;

        let mut out = vec![0; fileoff as usize];
        let mut relocations = Vec::new();
        let mut headers = Vec::with_capacity(self.order.len());
        for &id in &self.order {
            let earlier = relocations.len() as u32;
            let offset = self.write_section(id, &symbols, fileoff, &mut out, &mut relocations)?;
            headers.push(self.header_of(id, offset, earlier..relocations.len() as u32));
        }
        let filesize = out.len() as u64 - fileoff;
        out.resize(out.len().next_multiple_of(8), 0);
        for header in headers.iter_mut().filter(|header| header.nreloc > 0) {
            header.reloff = out.len() as u32 + header.reloff * encoder.relocation_size() as u32;
        }
        for relocation in &relocations {
            encoder.relocation(&mut out, relocation);
        }
        let symoff = out.len() as u32;
        for entry in &symbols.entries {
            encoder.nlist(&mut out, entry);
        }
        let stroff = out.len() as u32;
        out.extend_from_slice(&symbols.strings);
        out.resize(out.len().next_multiple_of(8), 0);
        let size = u32::try_from(out.len()).map_err(|_| refusal(format_args!("4 GiB of contents")))?;

        let mut commands = Vec::with_capacity(fileoff as usize);
        encoder.mach_header(&mut commands, &self.file_header(sizeofcmds as u32));
        let any_access = macho::VM_PROT_READ | macho::VM_PROT_WRITE | macho::VM_PROT_EXECUTE;
        let segment = SegmentCommand {
            segname: [0; 16],
            vmaddr: 0,
            vmsize: address_space,
            fileoff,
            filesize,
            maxprot: any_access,
            initprot: any_access,
            nsects,
            flags: macho::SegmentFlags(0),
        };
        encoder.segment_command(&mut commands, &segment);
        for header in &headers {
            encoder.section_header(&mut commands, header);
        }
        commands.extend(notes);
        let nsyms = symbols.entries.len() as u32;
        encoder.symtab_command(&mut commands, &SymtabCommand { symoff, nsyms, stroff, strsize: size - stroff });
        encoder.dysymtab_command(&mut commands, &symbol_groups(&symbols));
        out[..commands.len()].copy_from_slice(&commands);
        Ok(out)
    }

    /// Returns its offset in the file, or zero if it takes no room there.
    fn write_section(
        &self,
        id: SectionId,
        symbols: &SymbolTable,
        fileoff: u64,
        out: &mut Vec<u8>,
        entries: &mut Vec<macho::RelocationInfo>,
    ) -> Result<u32, Diagnostic> {
        let section = &self.object.sections[id];
        if section.kind == SectionKind::Zeros {
            return Ok(0);
        }
        let offset = (fileoff + self.placements[id].address) as usize;
        out.resize(offset, 0);
        out.extend_from_slice(&section.bytes);
        let bytes = &mut out[offset..];
        let mut relocator =
            Relocator { object: self.object, placements: &self.placements, symbols, section: id, bytes, entries };
        // Linkers are quickest if the offsets fall.
        for &reloc in section.relocs.iter().rev() {
            relocator.relocate(reloc)?;
        }
        Ok(offset as u32)
    }

    /// For now `reloff` counts relocations, not bytes.
    fn header_of(&self, id: SectionId, offset: u32, relocations: std::ops::Range<u32>) -> SectionHeader {
        let section = &self.object.sections[id];
        let specifier = Specifier::parse(&section.name).expect("a section is made only for a valid specifier");
        let mut flags = macho::SectionFlags::from(specifier.section_type) | specifier.attributes;
        if section.has(SectionFlags::EXECUTABLE) {
            flags |= macho::S_ATTR_SOME_INSTRUCTIONS;
        }
        SectionHeader {
            sectname: specifier.section,
            segname: specifier.segment,
            addr: self.placements[id].address,
            size: section.size,
            offset,
            align: section.align.bytes().ilog2(),
            reloff: if relocations.is_empty() { 0 } else { relocations.start },
            nreloc: relocations.len() as u32,
            flags,
            reserved1: 0,
            reserved2: 0,
            reserved3: 0,
        }
    }

    fn file_header(&self, sizeofcmds: u32) -> MachHeader {
        let (cputype, subtype) = match self.object.platform.arch {
            Arch::X86_64 => (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_ALL),
            Arch::Aarch64 => (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64_ALL),
        };
        // The segment, the build version and the two symbol tables.
        let ncmds = 4 + self.object.module.linker_options.len() as u32;
        let flags = macho::MH_SUBSECTIONS_VIA_SYMBOLS;
        MachHeader { cputype, cpusubtype: subtype.into(), filetype: macho::MH_OBJECT, ncmds, sizeofcmds, flags }
    }

    /// The commands for the build version and the linker's options.
    fn notes(&self) -> Vec<u8> {
        let mut commands = Vec::new();
        let [major, minor, update] = self.object.platform.minimum_release.expect("macOS has one");
        let minos = macho::Version::new(major.into(), minor, update);
        let version = BuildVersionCommand { platform: macho::PLATFORM_MACOS, minos, sdk: macho::Version(0), ntools: 0 };
        self.encoder.build_version_command(&mut commands, &version);
        for group in &self.object.module.linker_options {
            let mut contents = [&(group.len() as u32).to_le_bytes()[..], &group.join(&0), b"\0"].concat();
            contents.resize(contents.len().next_multiple_of(8), 0);
            self.encoder.load_command(&mut commands, macho::LC_LINKER_OPTION, &contents);
        }
        commands
    }
}

fn symbol_groups(symbols: &SymbolTable) -> DysymtabCommand {
    let iundefsym = symbols.local_count + symbols.defined_count;
    DysymtabCommand {
        nlocalsym: symbols.local_count,
        iextdefsym: symbols.local_count,
        nextdefsym: symbols.defined_count,
        iundefsym,
        nundefsym: symbols.entries.len() as u32 - iundefsym,
        ..DysymtabCommand::default()
    }
}
