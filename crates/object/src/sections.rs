//! Which section each thing goes in, and how a section grows.

use graver_ir::{Align, ComdatId, Diagnostic, Loc, Module, SymbolId, Variable};
use object::elf::{self, SectionFlags, SectionType};

use crate::layout::{Form, Layout};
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
        let read_only = elf::SHF_ALLOC;
        let writable = elf::SHF_ALLOC | elf::SHF_WRITE;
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
    pub fn of_variable(
        module: &Module,
        variable: &Variable,
        align: Align,
        may_merge: bool,
        zeros_in_data: bool,
    ) -> Class {
        let (bytes, relocs) = variable.init.as_ref().map_or((&[][..], &[][..]), |data| (&data.bytes, &data.relocs));
        let is_zero = bytes.is_empty() && relocs.is_empty() && !zeros_in_data;
        if variable.tls.is_some() {
            if is_zero { Class::ThreadZeros } else { Class::ThreadData }
        } else if !variable.is_constant || variable.is_externally_initialized {
            if is_zero { Class::Zeros } else { Class::Data }
        } else if relocs.iter().any(|reloc| reloc.base.is_none() || !module.symbols[reloc.target].binds_locally()) {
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

/// The sections that LLVM leaves out of a program's memory.
const UNLOADED: [&str; 7] =
    [".llvmbc", ".llvmcmd", "__llvm_covmap", "__llvm_covfun", "__llvm_covdata", "__llvm_covnames", "__llvm_covinit"];

/// What tells a named section from others.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct SectionKey {
    name: Vec<u8>,
    kind: u32,
    flags: u64,
    comdat: Option<ComdatId>,
}

/// The type and the flags that linkers expect of a section with this name, whose contents ask for `flags`.
fn describe_by_name(name: &[u8], flags: SectionFlags) -> (SectionType, SectionFlags) {
    let is_in = |family: &str| matches!(name.strip_prefix(family.as_bytes()), Some([] | [b'.', ..]));
    let old_group = name.strip_prefix(b".gnu.linkonce.").or(name.strip_prefix(b".llvm.linkonce."));
    let is_in_old_group = |letters: &str| old_group.is_some_and(|rest| rest.starts_with(letters.as_bytes()));
    let of_class = |class: Class| (class.describe().1, class.describe().2);
    match name {
        _ if is_in(".bss") || is_in(".sbss") || is_in_old_group("b.") || is_in_old_group("sb.") => {
            of_class(Class::Zeros)
        }
        _ if is_in(".tbss") || is_in_old_group("tb.") => of_class(Class::ThreadZeros),
        _ if is_in(".tdata") || is_in_old_group("td.") => of_class(Class::ThreadData),
        _ if is_in(".init_array") => (elf::SHT_INIT_ARRAY, flags),
        _ if is_in(".fini_array") => (elf::SHT_FINI_ARRAY, flags),
        _ if is_in(".preinit_array") => (elf::SHT_PREINIT_ARRAY, flags),
        _ if name.starts_with(b".note") => (elf::SHT_NOTE, flags),
        _ if UNLOADED.iter().any(|known| known.as_bytes() == name) => (elf::SHT_PROGBITS, SectionFlags(0)),
        _ => (elf::SHT_PROGBITS, flags),
    }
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
    pub fn defining_section(&mut self, id: SymbolId, class: Class) -> Result<SectionId, Diagnostic> {
        let symbol = &self.module.symbols[id];
        let (_, _, needed) = class.describe();
        let retention = if symbol.is_retained_by_linker { elf::SHF_GNU_RETAIN } else { SectionFlags(0) };
        let Some(name) = &symbol.section else {
            return Ok(match symbol.is_retained_by_linker {
                true => self.suffixed_section(class, &symbol.name, needed | retention, self.groups[id]),
                false => self.accompanying_section(id, class),
            });
        };
        let (kind, flags) = describe_by_name(name, needed);
        let misfit = (flags.0 ^ needed.0) & (elf::SHF_TLS | elf::SHF_EXECINSTR).0 != 0;
        if misfit || name.starts_with(b".llvm.lto") || name.starts_with(b".llvm.offloading") {
            let what = format!("a symbol of this kind in the section `{}`", name.escape_ascii());
            return Err(Diagnostic::unsupported(symbol.loc, what));
        }
        Ok(self.named_section(name, kind, flags | retention, self.groups[id]))
    }

    /// A section that the linker can drop if it drops the symbol.
    pub fn accompanying_section(&mut self, id: SymbolId, class: Class) -> SectionId {
        self.section_beside(id, class, self.groups[id])
    }

    /// A section that is apart from others if the symbol's is.
    pub fn section_beside(&mut self, id: SymbolId, class: Class, comdat: Option<ComdatId>) -> SectionId {
        let symbol = &self.module.symbols[id];
        let is_apart = match symbol.as_function() {
            Some(_) => self.options.function_sections,
            None => self.options.data_sections && class != Class::Strings,
        };
        if is_apart || self.groups[id].is_some() {
            self.suffixed_section(class, &symbol.name, class.describe().2, comdat)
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
        let (name, kind, flags) = class.describe();
        let name = if priority >= 65535 { name.to_owned() } else { format!("{name}.{priority:05}") };
        self.named_section(name.as_bytes(), kind, flags, comdat)
    }

    /// A section as assembly declares it. With no flags, it takes those that its name already has.
    pub fn declared_section(
        &mut self,
        name: &[u8],
        kind: SectionType,
        flags: SectionFlags,
        comdat: Option<ComdatId>,
    ) -> SectionId {
        let (kind, flags) = match self.first_declarations.get(name) {
            Some(&first) if flags.0 == 0 => first,
            _ => (kind, flags),
        };
        self.named_section(name, kind, flags, comdat)
    }

    /// Contents that need different flags get different sections of one name, which the linker joins. In memory, they
    /// are joined here.
    pub fn named_section(
        &mut self,
        name: &[u8],
        kind: SectionType,
        flags: SectionFlags,
        comdat: Option<ComdatId>,
    ) -> SectionId {
        let distinguishing = if self.options.form == Form::Memory { flags.0 & elf::SHF_TLS.0 } else { flags.0 };
        let key = SectionKey { name: name.into(), kind: kind.0, flags: distinguishing, comdat };
        if let Some(&section) = self.named.get(&key) {
            self.object.sections[section].flags |= flags;
            return section;
        }
        let section = self.add_section(name.into(), kind, flags, comdat);
        self.named.insert(key, section);
        self.first_declarations.entry(name.into()).or_insert((kind, flags));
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
        self.object.sections.push(Section {
            name,
            role: Role::Plain,
            kind,
            flags,
            align: Align::BYTE,
            size: 0,
            bytes: Vec::new(),
            relocs: Vec::new(),
            symbol,
            comdat,
            link: None,
            data: Vec::new(),
            passages: Vec::new(),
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
        section.size = end;
        section.align = section.align.max(align);
        Ok(offset)
    }
}
