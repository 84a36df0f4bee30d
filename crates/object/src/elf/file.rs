//! Writes an object as a relocatable ELF file, in one pass.
//!
//! The section headers are: null, the comdat groups, the object's sections, the symbol table and its companions, and
//! then the relocations.

use graver_ir::{Align, ComdatId, EntityRef, SecondaryMap};
use graver_platform::{SectionFlags, SymbolType};
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{LittleEndian, elf};
use rustc_hash::FxHashMap;

use super::numbers;
use crate::model::{Definition, ObjectFile, SectionId, Symbol, SymbolBinding};

struct ElfWriter<'o, 'm> {
    object: &'o ObjectFile<'m>,
    encoder: Encoder<LittleEndian>,
    out: Vec<u8>,
    headers: Vec<SectionHeader>,
    /// The names of symbols and of sections.
    strings: Vec<u8>,
    /// The comdats that have a section, in the order of their headers.
    groups: Vec<ComdatId>,
}

struct SymbolTable {
    entries: Vec<u8>,
    /// Section numbers that don't fit in their entries.
    wide_sections: Vec<u8>,
    count: u32,
    local_count: u32,
    /// The entry of each of the object's symbols.
    numbers: Vec<u32>,
    /// The entry that names each group.
    signatures: Vec<u32>,
}

enum SymbolPlace {
    Undefined,
    /// In the section that has this header.
    In {
        header: u32,
        offset: u64,
    },
    Common(Align),
}

impl ObjectFile<'_> {
    pub fn to_elf(&self) -> Vec<u8> {
        self.to_loaded_elf(&|_| 0)
    }

    /// With each loaded section's address in its header, which is how a debugger wants generated code.
    pub fn to_loaded_elf(&self, address_of: &dyn Fn(SectionId) -> u64) -> Vec<u8> {
        let mut groups: Vec<ComdatId> = self.sections.values().filter_map(|section| section.comdat).collect();
        groups.sort_unstable();
        groups.dedup();
        let contents: usize = self.sections.values().map(|s| s.bytes.len() + 24 * s.relocs.len() + 256).sum();
        let names: usize = self.symbols.values().map(|symbol| symbol.name.len() + 32).sum();
        let encoder = Encoder::new(LittleEndian, true, numbers::machine(self.platform.arch));
        let mut out = Vec::with_capacity(contents + names + 1024);
        out.resize(encoder.file_header_size() as usize, 0);
        ElfWriter { object: self, encoder, out, headers: Vec::new(), strings: vec![0], groups }.write(address_of)
    }
}

impl ElfWriter<'_, '_> {
    fn write(mut self, address_of: &dyn Fn(SectionId) -> u64) -> Vec<u8> {
        let object = self.object;
        let encoder = self.encoder;
        let symbols = self.symbol_table();
        self.headers.resize(1 + self.groups.len(), SectionHeader::default());
        for (id, section) in &object.sections {
            let mut header = SectionHeader {
                sh_link: section.link.map_or(0, |link| self.number_of(link)),
                sh_addr: if section.has(SectionFlags::LOADED) { address_of(id) } else { 0 },
                sh_type: numbers::section_type(section.kind),
                sh_flags: numbers::section_flags(section.flags),
                sh_addralign: section.align.bytes(),
                sh_entsize: section.entry_size(),
                ..SectionHeader::default()
            };
            if section.comdat.is_some() {
                header.sh_flags |= elf::SHF_GROUP;
            }
            if section.link.is_some() {
                header.sh_flags |= elf::SHF_LINK_ORDER;
            }
            #[cfg(feature = "compression")]
            if section.role == crate::SectionRole::DebugInfo
                && let Some(compression) = object.debug_compression
                && let Some(contents) = super::compression::compressed(section, compression)
            {
                header.sh_flags |= elf::SHF_COMPRESSED;
                header.sh_addralign = 8;
                self.add_section(&[&section.name], header, &contents);
                continue;
            }
            let number = self.add_section(&[&section.name], header, &section.bytes);
            self.headers[number as usize].sh_size = section.size;
        }
        // Its flags say whether the stack must be executable.
        let mut note = SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 1, ..SectionHeader::default() };
        if self.object.module.options.needs_executable_stack {
            note.sh_flags = elf::SHF_EXECINSTR;
        }
        self.add_section(&[b".note.GNU-stack"], note, &[]);
        let strtab = self.add_section(&[b".strtab"], encoder.strtab_section_header(), &[]);
        let header = encoder.symtab_section_header(strtab, symbols.local_count);
        let symtab = self.add_section(&[b".symtab"], header, &symbols.entries);
        if strtab >= u32::from(elf::SHN_LORESERVE) {
            self.add_section(&[b".symtab_shndx"], encoder.symtab_shndx_section_header(symtab), &symbols.wide_sections);
        }
        self.write_relocations_and_groups(symtab, &symbols);

        let header = &mut self.headers[strtab as usize];
        header.sh_offset = self.out.len() as u64;
        header.sh_size = self.strings.len() as u64;
        self.out.extend_from_slice(&self.strings);
        self.write_headers(strtab);
        self.out
    }

    fn number_of(&self, section: SectionId) -> u32 {
        (1 + self.groups.len() + section.index()) as u32
    }

    fn add_string(&mut self, pieces: &[&[u8]]) -> u32 {
        let offset = self.strings.len() as u32;
        for piece in pieces {
            self.strings.extend_from_slice(piece);
        }
        self.strings.push(0);
        offset
    }

    fn add_section(&mut self, name: &[&[u8]], mut header: SectionHeader, contents: &[u8]) -> u32 {
        // A linker copies contents out of the file, so only the tables that it reads in place need their alignment.
        self.out.resize(self.out.len().next_multiple_of(header.sh_addralign.min(16) as usize), 0);
        header.sh_name = self.add_string(name);
        header.sh_offset = self.out.len() as u64;
        header.sh_size = contents.len() as u64;
        self.out.extend_from_slice(contents);
        self.headers.push(header);
        self.headers.len() as u32 - 1
    }

    fn write_relocations_and_groups(&mut self, symtab: u32, symbols: &SymbolTable) {
        let object = self.object;
        let encoder = self.encoder;
        let mut members = SecondaryMap::<ComdatId, Vec<u32>>::new();
        for (id, section) in &object.sections {
            let mut relocations = None;
            if !section.relocs.is_empty() {
                let mut header = encoder.relocation_section_header(true);
                header.sh_link = symtab;
                header.sh_info = self.number_of(id);
                header.sh_size = section.relocs.len() as u64 * header.sh_entsize;
                if section.comdat.is_some() {
                    header.sh_flags |= elf::SHF_GROUP;
                }
                let size = header.sh_size;
                let number = self.add_section(&[b".rela", &section.name], header, &[]);
                relocations = Some(number);
                self.headers[number as usize].sh_size = size;
                for &reloc in &section.relocs {
                    let reloc = object.for_linker(section, reloc);
                    let r_sym = symbols.numbers[reloc.symbol.index()];
                    let r_type = numbers::reloc_type(object.platform.arch, reloc.kind);
                    let r_type = r_type.expect("a back end makes only its own architecture's relocations");
                    let entry = Rel { r_offset: reloc.offset.into(), r_sym, r_type, r_addend: reloc.addend };
                    encoder.relocation(&mut self.out, true, &entry);
                }
            }
            if let Some(comdat) = section.comdat {
                members[comdat].extend([self.number_of(id)].into_iter().chain(relocations));
            }
        }
        for index in 0..self.groups.len() {
            let comdat = self.groups[index];
            let flags = if object.module.comdats[comdat].deduplicates { elf::GRP_COMDAT.0 } else { 0 };
            let words: Vec<u8> = [flags].iter().chain(&members[comdat]).flat_map(|word| word.to_le_bytes()).collect();
            let header = SectionHeader {
                sh_link: symtab,
                sh_info: symbols.signatures[index],
                ..encoder.comdat_section_header()
            };
            self.add_section(&[b".group"], header, &words);
            // A group's header must precede those of its members.
            self.headers.swap_remove(1 + index);
        }
    }

    fn symbol_table(&mut self) -> SymbolTable {
        let object = self.object;
        let is_listed = object.listed_symbols();
        let entries = Vec::new();
        let wide_sections = vec![0; 4];
        let numbers = vec![0; object.symbols.len()];
        let signatures = vec![0; self.groups.len()];
        let mut table = SymbolTable { entries, wide_sections, count: 1, local_count: 0, numbers, signatures };
        self.encoder.null_symbol(&mut table.entries);
        if !object.module.source_name.is_empty() && !object.module.source_name.contains(&0) {
            let entry = Sym {
                section: None,
                st_name: self.add_string(&[&object.module.source_name]),
                st_info: elf::STB_LOCAL | elf::STT_FILE,
                st_other: elf::STV_DEFAULT.into(),
                st_shndx: elf::SHN_ABS,
                st_value: 0,
                st_size: 0,
            };
            self.add_entry(&mut table, &entry);
        }

        if object.machine().has_mapping_symbols {
            self.add_mapping_symbols(&mut table);
        }

        // A group is named by the definition of that name or, failing that, by a symbol of its own.
        let mut unnamed: FxHashMap<&[u8], usize> = self
            .groups
            .iter()
            .enumerate()
            .map(|(index, &comdat)| (&*object.module.comdats[comdat].name, index))
            .collect();
        let mut named = Vec::new();
        for (id, symbol) in &object.symbols {
            if unnamed.is_empty() {
                break;
            }
            if matches!(symbol.definition, Definition::At(..))
                && !symbol.is_temporary
                && let Some(index) = unnamed.remove(&*symbol.name)
            {
                named.push((index, id));
            }
        }
        for index in 0..self.groups.len() {
            let name = &*object.module.comdats[self.groups[index]].name;
            if unnamed.contains_key(name) {
                let symbol = Symbol { binding: SymbolBinding::Local, ..Symbol::undefined(name) };
                let place = SymbolPlace::In { header: 1 + index as u32, offset: 0 };
                table.signatures[index] = self.add_symbol(&mut table, &symbol, place);
            }
        }

        for is_local in [true, false] {
            table.local_count = table.count;
            for (id, symbol) in
                object.symbols.iter().filter(|(id, s)| is_listed[id.index()] && s.is_local() == is_local)
            {
                let place = match symbol.definition {
                    Definition::Undefined => SymbolPlace::Undefined,
                    Definition::At(section, offset) => SymbolPlace::In { header: self.number_of(section), offset },
                    Definition::Common(align) => SymbolPlace::Common(align),
                };
                table.numbers[id.index()] = self.add_symbol(&mut table, symbol, place);
            }
        }
        for (index, id) in named {
            table.signatures[index] = table.numbers[id.index()];
        }
        table
    }

    /// Marks where instructions and data start. Linkers look for a processor's errata only among instructions.
    fn add_mapping_symbols(&mut self, table: &mut SymbolTable) {
        for (id, section) in self.object.sections.iter().filter(|(_, section)| section.has(SectionFlags::EXECUTABLE)) {
            let mut marks = vec![(0, b"$x")];
            for range in &section.data {
                marks.pop_if(|last| last.0 == range.start);
                marks.extend([(range.start, b"$d"), (range.end, b"$x")]);
            }
            for (offset, name) in marks {
                let mark = Symbol { binding: SymbolBinding::Local, ..Symbol::undefined(&name[..]) };
                self.add_symbol(table, &mark, SymbolPlace::In { header: self.number_of(id), offset });
            }
        }
    }

    fn add_symbol(&mut self, table: &mut SymbolTable, symbol: &Symbol, place: SymbolPlace) -> u32 {
        let st_name = if symbol.kind == SymbolType::Section {
            0
        } else if symbol.is_temporary {
            self.add_string(&[b".L", &symbol.name])
        } else {
            self.add_string(&[&symbol.name])
        };
        let (section, st_shndx, st_value) = match place {
            SymbolPlace::Undefined => (None, elf::SHN_UNDEF, 0),
            SymbolPlace::In { header, offset } => (Some(header), elf::SHN_UNDEF, offset),
            SymbolPlace::Common(align) => (None, elf::SHN_COMMON, align.bytes()),
        };
        let st_info = numbers::symbol_binding(symbol.binding) | numbers::symbol_type(symbol.kind);
        let st_other = numbers::symbol_visibility(symbol.visibility).into();
        self.add_entry(table, &Sym { section, st_name, st_info, st_other, st_shndx, st_value, st_size: symbol.size })
    }

    /// Returns its index.
    fn add_entry(&mut self, table: &mut SymbolTable, entry: &Sym) -> u32 {
        let wide_section = self.encoder.symbol(&mut table.entries, entry);
        table.wide_sections.extend(wide_section.unwrap_or(0).to_le_bytes());
        table.count += 1;
        table.count - 1
    }

    fn write_headers(&mut self, strtab: u32) {
        let object = self.object;
        self.out.resize(self.out.len().next_multiple_of(8), 0);
        let layout = FileHeaderLayout {
            e_shoff: self.out.len() as u64,
            section_num: self.headers.len() as u32,
            shstrtab_index: strtab,
            ..FileHeaderLayout::default()
        };
        self.encoder.null_section_header(&mut self.out, &layout);
        for header in &self.headers[1..] {
            self.encoder.section_header(&mut self.out, header);
        }
        let needs_gnu = object.symbols.values().any(|symbol| symbol.kind == SymbolType::IndirectFunction)
            || object.sections.values().any(|section| section.has(SectionFlags::RETAINED));
        let header = FileHeader {
            os_abi: if needs_gnu { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
            e_type: elf::ET_REL,
            e_machine: numbers::machine(object.platform.arch),
            ..FileHeader::default()
        };
        self.encoder.file_header(&mut &mut self.out[..], &header, &layout).expect("an object has no segments");
    }
}
