//! A relocatable object in memory: sections by role, and symbols and relocations by meaning.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use graver_codegen::inline_asm::Assembled;
use graver_ir::{Align, ComdatId, Diagnostic, Loc, Module, PrimaryMap, SymbolId, Visibility, entity_impl};
use graver_platform::{ObjectFormat, Platform, RelocKind, SectionFlags, SectionKind, SymbolType};

use crate::elf::names;
use crate::layout::Compression;
use crate::machine::ArchFacts;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId(u32);
entity_impl!(SectionId, "section");

pub struct ObjectFile<'m> {
    pub platform: Platform,
    pub sections: PrimaryMap<SectionId, Section>,
    /// The module's symbols keep their numbers; those that the layout adds follow them.
    pub symbols: PrimaryMap<SymbolId, Symbol<'m>>,
    pub module: &'m Module,
    /// The contents of the `.dwo` file, if DWARF is split [apart](crate::SplitDwarf::Apart).
    pub split_dwarf: Option<Vec<u8>>,
    #[cfg_attr(not(feature = "compression"), expect(dead_code))]
    pub(crate) debug_compression: Option<Compression>,
    /// The section `.comment`, for which assembly has a directive.
    pub(crate) producers: Option<SectionId>,
}

pub struct Section {
    pub name: Vec<u8>,
    pub role: SectionRole,
    pub kind: SectionKind,
    pub flags: SectionFlags,
    pub align: Align,
    pub size: u64,
    /// Empty for [`SectionKind::Zeros`].
    pub bytes: Vec<u8>,
    /// By rising offset.
    pub relocs: Vec<Reloc>,
    /// The symbol that stands for the section's start.
    pub symbol: SymbolId,
    pub(crate) comdat: Option<ComdatId>,
    /// The section that this one describes, and is dropped with.
    pub(crate) link: Option<SectionId>,
    /// The data that inline assembly has put among instructions, on a target whose objects mark it. Sorted.
    pub(crate) data: Vec<Range<u64>>,
    /// Where each piece starts that the linker may move on its own, if the format has such pieces. Sorted.
    pub(crate) atoms: Vec<u64>,
    /// By rising offset. Unless the output is assembly, only the verbatim ones.
    pub(crate) passages: Vec<Passage>,
}

/// The bytes of a function that come from one statement of inline assembly.
pub(crate) struct Passage {
    /// The offset of its function.
    pub function: u64,
    pub offset: u64,
    pub assembled: Arc<Assembled>,
    /// It will be written as text, so the object has neither its relocations nor its other parts.
    pub is_verbatim: bool,
    /// Later text may count on its macros and register aliases.
    pub keeps_definitions: bool,
    /// Where the labels of an `asm goto` lead.
    pub exits: Vec<SymbolId>,
    pub loc: graver_ir::Loc,
}

impl Passage {
    pub fn end(&self) -> u64 {
        self.offset + self.assembled.in_line().size
    }
}

/// What a section is for, where its flags don't say. It is decided once, when the section is made.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SectionRole {
    Plain,
    /// The object's own `.eh_frame` or `.pdata`.
    UnwindTable,
    /// Writable only so that the loader can relocate it.
    RelocatedConstants,
    DebugInfo,
    /// It holds the addresses of functions that run before or after `main`.
    FunctionList(ListPart),
    /// A piece of one function that the system's start-up files begin and end.
    StartupFragment,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FunctionList {
    EarlyConstructors,
    Constructors,
    Destructors,
}

/// Where a section goes in a list of functions.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ListPart {
    pub list: FunctionList,
    /// Lower comes first. `None` if the section's priority is malformed.
    pub rank: Option<i64>,
    /// Its entries are in the opposite order to the list's.
    pub is_reversed: bool,
}

impl ListPart {
    /// The rank of a section without a priority.
    pub const LAST: i64 = i64::MAX;
}

#[derive(Clone, Copy, Debug)]
pub struct Reloc {
    pub offset: u32,
    pub kind: RelocKind,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Clone)]
pub struct Symbol<'m> {
    pub name: Cow<'m, [u8]>,
    pub definition: Definition,
    pub size: u64,
    pub kind: SymbolType,
    pub binding: SymbolBinding,
    pub visibility: Visibility,
    /// It is the runtime library's function of that name, which the module doesn't define.
    pub is_runtime: bool,
    /// Inline assembly that stays text refers to it.
    pub(crate) is_mentioned: bool,
    /// It is left out of the symbol table unless a relocation can't do without it.
    pub is_temporary: bool,
    /// Code means this very definition, so the linker must not see the name, which it might bind elsewhere.
    pub(crate) is_final: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SymbolBinding {
    Local,
    Global,
    /// Another definition takes its place, and a reference to it may stay undefined.
    Weak,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Definition {
    Undefined,
    At(SectionId, u64),
    /// The linker finds room for it.
    Common(Align),
}

impl Section {
    /// In no group. `symbol` stands for its start.
    pub fn empty(
        name: Vec<u8>,
        role: SectionRole,
        kind: SectionKind,
        flags: SectionFlags,
        symbol: SymbolId,
    ) -> Section {
        Section {
            name,
            role,
            kind,
            flags,
            align: Align::BYTE,
            size: 0,
            bytes: Vec::new(),
            relocs: Vec::new(),
            symbol,
            comdat: None,
            link: None,
            data: Vec::new(),
            atoms: Vec::new(),
            passages: Vec::new(),
        }
    }

    /// Whether it has any of these flags.
    pub fn has(&self, flags: SectionFlags) -> bool {
        self.flags.intersects(flags)
    }

    /// The number of the atom that holds an offset.
    pub(crate) fn atom_at(&self, offset: u64) -> Option<usize> {
        self.atoms.partition_point(|&start| start <= offset).checked_sub(1)
    }

    /// The size of the entries that the linker may merge, or zero.
    pub(crate) fn entry_size(&self) -> u64 {
        self.has(SectionFlags::STRINGS).into()
    }
}

impl<'m> Symbol<'m> {
    pub fn undefined(name: impl Into<Cow<'m, [u8]>>) -> Symbol<'m> {
        Symbol {
            name: name.into(),
            definition: Definition::Undefined,
            size: 0,
            kind: SymbolType::Unknown,
            binding: SymbolBinding::Global,
            visibility: Visibility::Default,
            is_runtime: false,
            is_mentioned: false,
            is_temporary: false,
            is_final: false,
        }
    }

    pub(crate) fn temporary(name: impl Into<Cow<'m, [u8]>>, section: SectionId, offset: u64) -> Symbol<'m> {
        let definition = Definition::At(section, offset);
        Symbol { definition, binding: SymbolBinding::Local, is_temporary: true, ..Symbol::undefined(name) }
    }

    pub fn is_local(&self) -> bool {
        self.binding == SymbolBinding::Local
    }
}

/// A section for other tools, which is not loaded.
pub struct Attachment {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// The linker leaves it out of the program.
    pub is_excluded: bool,
}

impl<'m> ObjectFile<'m> {
    pub(crate) fn empty(module: &'m Module, platform: Platform, debug_compression: Option<Compression>) -> Self {
        let sections = PrimaryMap::new();
        let symbols = PrimaryMap::new();
        ObjectFile { platform, sections, symbols, module, split_dwarf: None, debug_compression, producers: None }
    }

    pub(crate) fn add_section(
        &mut self,
        name: Vec<u8>,
        kind: SectionKind,
        flags: SectionFlags,
        comdat: Option<ComdatId>,
    ) -> SectionId {
        let start = Symbol::temporary(&[][..], self.sections.next_key(), 0);
        let symbol = self.symbols.push(Symbol { kind: SymbolType::Section, ..start });
        let is_elf = self.platform.format == ObjectFormat::Elf;
        let role = if is_elf { names::implied_role(&name, flags) } else { SectionRole::Plain };
        self.sections.push(Section { comdat, ..Section::empty(name, role, kind, flags, symbol) })
    }

    pub fn attach(&mut self, attachment: &Attachment) {
        let flags = if attachment.is_excluded { SectionFlags::EXCLUDED } else { SectionFlags::empty() };
        let section = self.add_section(attachment.name.into(), SectionKind::Bytes, flags, None);
        self.sections[section].size = attachment.bytes.len() as u64;
        self.sections[section].bytes.clone_from(&attachment.bytes);
    }

    pub fn from_parts(
        module: &'m Module,
        platform: Platform,
        sections: PrimaryMap<SectionId, Section>,
        symbols: PrimaryMap<SymbolId, Symbol<'m>>,
    ) -> ObjectFile<'m> {
        ObjectFile { sections, symbols, ..ObjectFile::empty(module, platform, None) }
    }

    pub(crate) fn machine(&self) -> &'static ArchFacts {
        ArchFacts::of(self.platform.arch)
    }

    /// What ELF calls a relocation. `None` if it has no such one.
    pub fn reloc_name(&self, kind: RelocKind) -> Option<&'static str> {
        crate::elf::reloc_name(self.platform.arch, kind)
    }

    /// The contents of a file of the platform's format.
    pub fn to_file(&self) -> Result<Vec<u8>, Diagnostic> {
        match self.platform.format {
            ObjectFormat::Elf => Ok(self.to_elf()),
            ObjectFormat::Coff => self.to_coff(),
            ObjectFormat::MachO => self.to_macho(),
        }
    }

    /// For a relocation that the format has no form of.
    pub(crate) fn refuse_relocation(&self, kind: RelocKind, target: SymbolId) -> Diagnostic {
        let kind = self.reloc_name(kind).unwrap_or("this one");
        let name = self.symbols[target].name.escape_ascii();
        let loc = self.module.symbols.get(target).map_or(Loc::UNKNOWN, |symbol| symbol.loc);
        let system = self.platform.system_name();
        Diagnostic::unsupported(loc, format_args!("for {system}, a reference to `{name}` by a relocation like {kind}"))
    }

    /// A relocation of `section` as the linker should see it: from the start of the target's section, where that does.
    pub(crate) fn for_linker(&self, section: &Section, reloc: Reloc) -> Reloc {
        let symbol = &self.symbols[reloc.symbol];
        if (symbol.is_temporary || symbol.is_final && section.has(SectionFlags::EXECUTABLE))
            && let Definition::At(home, offset) = symbol.definition
            && symbol.kind != SymbolType::IndirectFunction
            // Merging moves each string separately, and the global offset table has a slot for each symbol.
            && !self.sections[home].has(SectionFlags::STRINGS | SectionFlags::THREAD_LOCAL)
            && reloc.kind.needs_only_address()
        {
            let addend = reloc.addend.wrapping_add_unsigned(offset);
            return Reloc { symbol: self.sections[home].symbol, addend, ..reloc };
        }
        reloc
    }

    /// Whether each symbol belongs in the symbol table.
    pub(crate) fn listed_symbols(&self) -> Vec<bool> {
        let is_named_definition = |symbol: &Symbol| !symbol.is_temporary && symbol.definition != Definition::Undefined;
        let mut is_listed: Vec<bool> =
            self.symbols.values().map(|symbol| is_named_definition(symbol) || symbol.is_mentioned).collect();
        for section in self.sections.values() {
            for &reloc in &section.relocs {
                is_listed[self.for_linker(section, reloc).symbol.as_u32() as usize] = true;
            }
        }
        is_listed
    }
}
