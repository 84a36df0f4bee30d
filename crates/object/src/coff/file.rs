//! Writes an object as a COFF file.
//!
//! The symbol table starts with each section's own symbol, followed by its key if it leads a comdat. A relocation's
//! addend is stored in its field.

use graver_ir::{Diagnostic, EntityRef, Loc, SecondaryMap, SymbolId};
use graver_platform::{RelocKind, SectionFlags, SectionKind, SymbolType, TlsPart};
use object::pe;
use object::write::coff::{self, AuxSymbolSection, AuxSymbolWeak, FileHeader, Relocation, SectionHeader, Writer};

use super::comdats::{self, Selection};
use crate::model::{Definition, ObjectFile, Reloc, Section, SectionId, SymbolBinding};

/// Higher numbers have other meanings.
const MAX_SECTIONS: usize = 0xfeff;
const MAX_ALIGN: u64 = 8192;

/// A record of the symbol table.
enum Entry {
    Section(SectionId),
    Symbol(SymbolId),
    /// A *weak external*: an undefined symbol that falls back on the next entry.
    Weak(SymbolId),
    Fallback {
        symbol: SymbolId,
        name: Vec<u8>,
    },
}

impl Entry {
    /// With its auxiliary record.
    fn slots(&self) -> u32 {
        if matches!(self, Entry::Section(_) | Entry::Weak(_)) { 2 } else { 1 }
    }
}

struct CoffWriter<'o, 'm> {
    object: &'o ObjectFile<'m>,
    selections: SecondaryMap<SectionId, Selection>,
    entries: Vec<Entry>,
    slot_count: u32,
    /// Of each symbol's entry.
    indices: SecondaryMap<SymbolId, u32>,
}

impl ObjectFile<'_> {
    pub(crate) fn to_coff(&self) -> Result<Vec<u8>, Diagnostic> {
        if self.sections.len() > MAX_SECTIONS {
            return Err(refusal(format_args!("more than {MAX_SECTIONS} sections")));
        }
        let selections = comdats::selections(self);
        let indices = SecondaryMap::new();
        let mut writer = CoffWriter { object: self, selections, entries: Vec::new(), slot_count: 0, indices };
        writer.list_symbols();
        writer.write()
    }
}

fn refusal(what: std::fmt::Arguments) -> Diagnostic {
    Diagnostic::unsupported(Loc::UNKNOWN, format_args!("in a COFF object, {what}"))
}

fn number_of(section: SectionId) -> i32 {
    section.index() as i32 + 1
}

impl CoffWriter<'_, '_> {
    fn add_entry(&mut self, entry: Entry) {
        match entry {
            Entry::Section(section) => self.indices[self.object.sections[section].symbol] = self.slot_count,
            Entry::Symbol(symbol) | Entry::Weak(symbol) => self.indices[symbol] = self.slot_count,
            Entry::Fallback { .. } => {}
        }
        self.slot_count += entry.slots();
        self.entries.push(entry);
    }

    fn list_symbols(&mut self) {
        let object = self.object;
        let mut is_listed = object.listed_symbols();
        for section in object.sections.keys() {
            self.add_entry(Entry::Section(section));
            if let Selection::Leader(key) = self.selections[section] {
                self.add_entry(Entry::Symbol(key));
                is_listed[key.index()] = false;
            }
        }
        // A fallback is global, so its name must differ from those of other objects' fallbacks.
        let is_unique = |symbol: &&crate::Symbol| {
            symbol.binding == SymbolBinding::Global
                && matches!(symbol.definition, Definition::At(section, _) if self.selections[section] == Selection::Always)
        };
        let own_name = object.symbols.values().find(is_unique).map_or(&*object.module.source_name, |it| &*it.name);
        for (id, symbol) in object.symbols.iter().filter(|(id, symbol)| is_listed[id.index()] && !symbol.is_temporary) {
            let is_in_comdat =
                matches!(symbol.definition, Definition::At(home, _) if self.selections[home] != Selection::Always);
            if symbol.binding == SymbolBinding::Weak && !is_in_comdat {
                self.add_entry(Entry::Weak(id));
                let name = [b".weak.", &*symbol.name, b".default.", own_name].concat();
                self.add_entry(Entry::Fallback { symbol: id, name });
            } else {
                self.add_entry(Entry::Symbol(id));
            }
        }
    }

    fn write(&self) -> Result<Vec<u8>, Diagnostic> {
        let object = self.object;
        let too_large = |error| refusal(format_args!("this much data ({error})"));
        let mut out = Vec::new();
        let mut writer = Writer::new(&mut out);
        writer.reserve_file_header();
        writer.reserve_section_headers(object.sections.len() as u16);
        let mut headers = Vec::with_capacity(object.sections.len());
        for (id, section) in &object.sections {
            headers.push(SectionHeader {
                name: writer.add_name(&section.name),
                size_of_raw_data: section.size.try_into().map_err(|_| refusal(format_args!("a section of 4 GiB")))?,
                pointer_to_raw_data: writer.reserve_section(section.bytes.len()),
                pointer_to_relocations: writer.reserve_relocations(section.relocs.len()),
                number_of_relocations: section.relocs.len() as u32,
                characteristics: characteristics(section, self.selections[id])?,
                ..SectionHeader::default()
            });
        }
        let mut names = Vec::with_capacity(self.entries.len());
        for entry in &self.entries {
            names.push(match *entry {
                Entry::Section(section) => headers[section.index()].name,
                Entry::Symbol(symbol) | Entry::Weak(symbol) => writer.add_name(&object.symbols[symbol].name),
                Entry::Fallback { ref name, .. } => writer.add_name(name),
            });
        }
        writer.reserve_symbol_indices(self.slot_count);
        writer.reserve_symtab_strtab().map_err(too_large)?;

        let header = FileHeader { machine: pe::IMAGE_FILE_MACHINE_AMD64, ..FileHeader::default() };
        writer.write_file_header(header).map_err(too_large)?;
        for header in headers {
            writer.write_section_header(header);
        }
        for section in object.sections.values() {
            let mut bytes = section.bytes.clone();
            let mut relocations = Vec::with_capacity(section.relocs.len());
            for &reloc in &section.relocs {
                relocations.push(self.relocate(reloc, &mut bytes)?);
            }
            writer.write_section(&bytes);
            if !relocations.is_empty() {
                writer.write_relocations_count(relocations.len());
            }
            for relocation in relocations {
                writer.write_relocation(relocation);
            }
        }
        for (entry, name) in self.entries.iter().zip(names) {
            self.write_entry(&mut writer, entry, name)?;
        }
        writer.write_strtab();
        Ok(out)
    }

    fn relocate(
        &self,
        Reloc { offset, kind, mut symbol, mut addend }: Reloc,
        bytes: &mut [u8],
    ) -> Result<Relocation, Diagnostic> {
        let target = &self.object.symbols[symbol];
        let mut is_in_image = true;
        if let (true, Definition::At(home, start)) = (target.is_local(), target.definition) {
            let home = &self.object.sections[home];
            symbol = home.symbol;
            addend = addend.wrapping_add_unsigned(start);
            is_in_image = home.has(SectionFlags::LOADED);
        }
        let (typ, size) = match kind {
            RelocKind::POINTER => (pe::IMAGE_REL_AMD64_ADDR64, 8),
            RelocKind::Absolute { bytes: 4 } if is_in_image => (pe::IMAGE_REL_AMD64_ADDR32, 4),
            RelocKind::Absolute { bytes: 4 } | RelocKind::Tls(TlsPart::OffsetInBlock { .. }) => {
                (pe::IMAGE_REL_AMD64_SECREL, 4)
            }
            RelocKind::ImageRelative32 => (pe::IMAGE_REL_AMD64_ADDR32NB, 4),
            RelocKind::RELATIVE_32 | RelocKind::Callee32 => {
                // COFF counts from the end of the field.
                addend = addend.wrapping_add(4);
                (pe::IMAGE_REL_AMD64_REL32, 4)
            }
            _ => return Err(self.object.refuse_relocation(kind, symbol)),
        };
        if size == 4 && i32::try_from(addend).is_err() {
            return Err(refusal(format_args!("an offset of 2 GiB or more")));
        }
        bytes[offset as usize..][..size].copy_from_slice(&addend.to_le_bytes()[..size]);
        Ok(Relocation { virtual_address: offset, symbol: self.indices[symbol], typ })
    }

    fn write_entry(&self, writer: &mut Writer, entry: &Entry, name: coff::Name) -> Result<(), Diagnostic> {
        let mut record =
            coff::Symbol { name, number_of_aux_symbols: entry.slots() as u8 - 1, ..coff::Symbol::default() };
        match *entry {
            Entry::Section(id) => {
                record.section_number = pe::SymbolSection(number_of(id));
                record.storage_class = pe::IMAGE_SYM_CLASS_STATIC;
                writer.write_symbol(record);
                writer.write_aux_section(self.section_definition(id));
            }
            Entry::Weak(id) => {
                record.storage_class = pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL;
                writer.write_symbol(record);
                writer.write_aux_weak_external(AuxSymbolWeak {
                    weak_default_sym_index: self.indices[id] + entry.slots(),
                    weak_search_type: pe::IMAGE_WEAK_EXTERN_SEARCH_ALIAS,
                });
            }
            Entry::Symbol(id) | Entry::Fallback { symbol: id, .. } => {
                let symbol = &self.object.symbols[id];
                let (section, value) = match symbol.definition {
                    Definition::At(section, offset) => (pe::SymbolSection(number_of(section)), offset),
                    Definition::Common(_) => (pe::IMAGE_SYM_UNDEFINED, symbol.size),
                    Definition::Undefined if matches!(entry, Entry::Fallback { .. }) => (pe::IMAGE_SYM_ABSOLUTE, 0),
                    Definition::Undefined => (pe::IMAGE_SYM_UNDEFINED, 0),
                };
                record.section_number = section;
                record.value = value.try_into().map_err(|_| refusal(format_args!("a symbol past 4 GiB")))?;
                record.storage_class =
                    if symbol.is_local() { pe::IMAGE_SYM_CLASS_STATIC } else { pe::IMAGE_SYM_CLASS_EXTERNAL };
                if symbol.kind == SymbolType::Function {
                    record.typ = pe::IMAGE_SYM_DTYPE_FUNCTION.into();
                }
                writer.write_symbol(record);
            }
        }
        Ok(())
    }

    fn section_definition(&self, id: SectionId) -> AuxSymbolSection {
        let section = &self.object.sections[id];
        let prefers_largest = section.comdat.is_some_and(|group| self.object.module.comdats[group].prefers_largest);
        let (selection, number) = match self.selections[id] {
            Selection::Always => (pe::ComdatSelection(0), 0),
            Selection::Leader(_) if prefers_largest => (pe::IMAGE_COMDAT_SELECT_LARGEST, 0),
            Selection::Leader(_) | Selection::ByName => (pe::IMAGE_COMDAT_SELECT_ANY, 0),
            Selection::AssociatedWith(leader) => (pe::IMAGE_COMDAT_SELECT_ASSOCIATIVE, number_of(leader) as u32),
        };
        let number_of_relocations = section.relocs.len() as u32;
        AuxSymbolSection { length: section.size as u32, number_of_relocations, selection, number, ..Default::default() }
    }
}

fn characteristics(section: &Section, selection: Selection) -> Result<pe::SectionFlags, Diagnostic> {
    if section.align.bytes() > MAX_ALIGN {
        return Err(refusal(format_args!("an alignment of more than {MAX_ALIGN} bytes")));
    }
    let mut flags = match section.kind {
        SectionKind::Notes => pe::IMAGE_SCN_LNK_INFO,
        SectionKind::Zeros => pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA | pe::IMAGE_SCN_MEM_READ,
        _ if section.has(SectionFlags::EXECUTABLE) => {
            pe::IMAGE_SCN_CNT_CODE | pe::IMAGE_SCN_MEM_READ | pe::IMAGE_SCN_MEM_EXECUTE
        }
        _ => pe::IMAGE_SCN_CNT_INITIALIZED_DATA | pe::IMAGE_SCN_MEM_READ,
    };
    for (holds, flag) in [
        (section.has(SectionFlags::WRITABLE), pe::IMAGE_SCN_MEM_WRITE),
        (section.has(SectionFlags::EXCLUDED), pe::IMAGE_SCN_LNK_REMOVE),
        (!section.has(SectionFlags::LOADED | SectionFlags::EXCLUDED), pe::IMAGE_SCN_MEM_DISCARDABLE),
        (selection != Selection::Always, pe::IMAGE_SCN_LNK_COMDAT),
        (section.relocs.len() > 0xffff, pe::IMAGE_SCN_LNK_NRELOC_OVFL),
    ] {
        if holds {
            flags |= flag;
        }
    }
    Ok(flags | pe::SectionFlags(pe::IMAGE_SCN_ALIGN_1BYTES.0 * (section.align.bytes().ilog2() + 1)))
}
