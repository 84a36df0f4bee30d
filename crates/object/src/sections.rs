//! Which section each thing goes in, and how a section grows.

use graver_ir::{Align, ComdatId, Diagnostic, Loc, Variable};
use object::elf::{self, SectionFlags, SectionType};

use crate::layout::Layout;
use crate::model::{Role, Section, SectionId, Symbol};

/// The small code model reaches no further, and a bigger object is more likely a mistake than a program.
const MAX_CONTENTS: u64 = (1 << 31) - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Text,
    ReadOnly,
    Strings,
    /// Constant once the loader has relocated it.
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    Constructors,
    Destructors,
    Exceptions,
    Unwind,
}

impl Class {
    pub const COUNT: usize = Class::Unwind as usize + 1;

    fn describe(self) -> (&'static str, SectionType, SectionFlags) {
        let (read_only, writable) = (elf::SHF_ALLOC, elf::SHF_ALLOC | elf::SHF_WRITE);
        match self {
            Class::Text => (".text", elf::SHT_PROGBITS, read_only | elf::SHF_EXECINSTR),
            Class::ReadOnly => (".rodata", elf::SHT_PROGBITS, read_only),
            Class::Strings => (".rodata.str1.1", elf::SHT_PROGBITS, read_only | elf::SHF_MERGE | elf::SHF_STRINGS),
            Class::Relocated => (".data.rel.ro", elf::SHT_PROGBITS, writable),
            Class::Data => (".data", elf::SHT_PROGBITS, writable),
            Class::Zeros => (".bss", elf::SHT_NOBITS, writable),
            Class::ThreadData => (".tdata", elf::SHT_PROGBITS, writable | elf::SHF_TLS),
            Class::ThreadZeros => (".tbss", elf::SHT_NOBITS, writable | elf::SHF_TLS),
            Class::Constructors => (".init_array", elf::SHT_INIT_ARRAY, writable),
            Class::Destructors => (".fini_array", elf::SHT_FINI_ARRAY, writable),
            Class::Exceptions => (".gcc_except_table", elf::SHT_PROGBITS, read_only),
            Class::Unwind => (".eh_frame", elf::SHT_PROGBITS, read_only),
        }
    }

    fn role(self) -> Role {
        match self {
            Class::Unwind => Role::UnwindTable,
            Class::Relocated => Role::RelocatedConstants,
            _ => Role::Plain,
        }
    }

    /// `may_merge` says that nothing depends on the variable's address.
    pub fn of_variable(variable: &Variable, align: Align, may_merge: bool) -> Class {
        let (bytes, relocs) = variable.init.as_ref().map_or((&[][..], &[][..]), |data| (&data.bytes, &data.relocs));
        let is_zero = bytes.is_empty() && relocs.is_empty();
        if variable.tls.is_some() {
            if is_zero { Class::ThreadZeros } else { Class::ThreadData }
        } else if !variable.is_constant || variable.is_externally_initialized {
            if is_zero { Class::Zeros } else { Class::Data }
        } else if relocs.iter().any(|reloc| reloc.base.is_none()) {
            Class::Relocated
        } else if may_merge
            && align == Align::BYTE
            && relocs.is_empty()
            && bytes.len() as u64 + 1 == variable.size
            && !bytes.contains(&0)
        {
            Class::Strings
        } else {
            Class::ReadOnly
        }
    }
}

/// The type that linkers expect of a section with this name.
fn kind_by_name(name: &[u8]) -> SectionType {
    let is_in = |family: &str| matches!(name.strip_prefix(family.as_bytes()), Some([] | [b'.', ..]));
    let families = [
        (".bss", elf::SHT_NOBITS),
        (".tbss", elf::SHT_NOBITS),
        (".init_array", elf::SHT_INIT_ARRAY),
        (".fini_array", elf::SHT_FINI_ARRAY),
        (".preinit_array", elf::SHT_PREINIT_ARRAY),
        (".note", elf::SHT_NOTE),
    ];
    families.into_iter().find(|(family, _)| is_in(family)).map_or(elf::SHT_PROGBITS, |(_, kind)| kind)
}

impl Layout<'_> {
    /// The one section of a class that everything may share.
    pub fn shared_section(&mut self, class: Class) -> SectionId {
        self.shared[class as usize].unwrap_or_else(|| {
            let (name, kind, flags) = class.describe();
            let section = self.add_section(name.into(), kind, flags, None);
            self.object.sections[section].role = class.role();
            *self.shared[class as usize].insert(section)
        })
    }

    /// The section for a symbol's definition.
    pub fn defining_section(&mut self, symbol: &graver_ir::Symbol, class: Class) -> SectionId {
        let (_, _, flags) = class.describe();
        let flags = if symbol.is_retained { flags | elf::SHF_GNU_RETAIN } else { flags };
        match &symbol.section {
            Some(name) => self.named_section(name.to_vec(), flags, symbol.comdat),
            None if symbol.is_retained => self.suffixed_section(class, &symbol.name, flags, symbol.comdat),
            None => self.accompanying_section(symbol, class),
        }
    }

    /// A section that the linker can drop if it drops `symbol`.
    pub fn accompanying_section(&mut self, symbol: &graver_ir::Symbol, class: Class) -> SectionId {
        let is_apart = match symbol.as_function() {
            Some(_) => self.options.function_sections,
            None => self.options.data_sections && class != Class::Strings,
        };
        if is_apart || symbol.comdat.is_some() {
            self.suffixed_section(class, &symbol.name, class.describe().2, symbol.comdat)
        } else {
            self.shared_section(class)
        }
    }

    fn suffixed_section(
        &mut self,
        class: Class,
        suffix: &[u8],
        flags: SectionFlags,
        comdat: Option<ComdatId>,
    ) -> SectionId {
        let (prefix, kind, _) = class.describe();
        let section = self.add_section([prefix.as_bytes(), b".", suffix].concat(), kind, flags, comdat);
        self.object.sections[section].role = class.role();
        section
    }

    /// Lower priorities run first. The default one, the last, has no suffix.
    pub fn structor_section(&mut self, class: Class, priority: u32, comdat: Option<ComdatId>) -> SectionId {
        let (name, _, flags) = class.describe();
        let name = if priority >= 65535 { name.to_owned() } else { format!("{name}.{priority:05}") };
        self.named_section(name.into(), flags, comdat)
    }

    /// A named section allows whatever any of its contents need.
    pub fn named_section(&mut self, name: Vec<u8>, flags: SectionFlags, comdat: Option<ComdatId>) -> SectionId {
        let key = (name, comdat);
        if let Some(&section) = self.named.get(&key) {
            self.object.sections[section].flags |= flags;
            return section;
        }
        let section = self.add_section(key.0.clone(), kind_by_name(&key.0), flags, comdat);
        self.named.insert(key, section);
        section
    }

    pub fn add_section(
        &mut self,
        name: Vec<u8>,
        kind: SectionType,
        flags: SectionFlags,
        comdat: Option<ComdatId>,
    ) -> SectionId {
        let start = Symbol::temporary(&[][..], self.object.sections.next_key(), 0);
        let symbol = self.object.symbols.push(Symbol { kind: elf::STT_SECTION, ..start });
        let (bytes, relocs) = Default::default();
        self.object.sections.push(Section {
            name,
            role: Role::Plain,
            kind,
            flags,
            align: Align::BYTE,
            size: 0,
            bytes,
            relocs,
            symbol,
            comdat,
        })
    }

    /// Adds `bytes` and then zeros, `size` in all, and returns their offset.
    pub fn append(
        &mut self,
        section: SectionId,
        bytes: &[u8],
        size: u64,
        align: Align,
        loc: Loc,
    ) -> Result<u64, Diagnostic> {
        let trap_byte = self.object.machine().trap_byte;
        let section = &mut self.object.sections[section];
        let offset = section.size.next_multiple_of(align.bytes());
        let end = offset.saturating_add(size);
        if section.kind == elf::SHT_NOBITS {
            if !bytes.is_empty() {
                return Err(Diagnostic::new(loc, "a `.bss` section can hold only zeros"));
            }
            if end > 1 << 56 {
                return Err(Diagnostic::unsupported(loc, "data larger than the address space"));
            }
        } else {
            self.contents = self.contents.saturating_add(end - section.size);
            if self.contents > MAX_CONTENTS {
                return Err(Diagnostic::unsupported(loc, "more than 2 GiB of code and initialized data"));
            }
            section.bytes.resize(offset as usize, if section.has(elf::SHF_EXECINSTR) { trap_byte } else { 0 });
            section.bytes.extend_from_slice(bytes);
            section.bytes.resize(end as usize, 0);
        }
        (section.size, section.align) = (end, section.align.max(align));
        Ok(offset)
    }
}
