//! A relocatable object in memory, in ELF's terms.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use graver_codegen::Arch;
use graver_codegen::inline_asm::Assembled;
use graver_ir::{Align, ComdatId, Module, PrimaryMap, SymbolId, entity_impl};
use object::elf;

use crate::layout::Compression;
use crate::machine::Machine;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId(u32);
entity_impl!(SectionId, "section");

pub struct Object<'m> {
    pub arch: Arch,
    pub sections: PrimaryMap<SectionId, Section>,
    /// The module's symbols keep their numbers; those that the layout adds follow them.
    pub symbols: PrimaryMap<SymbolId, Symbol<'m>>,
    pub module: &'m Module,
    pub(crate) debug_compression: Option<Compression>,
    /// The section `.comment`, for which assembly has a directive.
    pub(crate) producers: Option<SectionId>,
}

pub struct Section {
    pub name: Vec<u8>,
    pub role: Role,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub align: Align,
    pub size: u64,
    /// Empty for `SHT_NOBITS`.
    pub bytes: Vec<u8>,
    /// By rising offset.
    pub relocs: Vec<Reloc>,
    /// The symbol that stands for the section's start.
    pub symbol: SymbolId,
    pub(crate) comdat: Option<ComdatId>,
    /// With `SHF_LINK_ORDER`, the section that this one describes, and is dropped with.
    pub(crate) link: Option<SectionId>,
    /// The data that inline assembly has put among instructions, on a target whose objects mark it. Sorted.
    pub(crate) data: Vec<Range<u64>>,
    /// By rising offset. Only for [`Form::Assembly`](crate::Form::Assembly).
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
}

impl Passage {
    pub fn end(&self) -> u64 {
        self.offset + self.assembled.in_line().size
    }
}

/// What a section is for, where its flags don't say. Its name is no guide, since a program may choose any.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Plain,
    /// The object's own `.eh_frame`.
    UnwindTable,
    /// Writable only so that the loader can relocate it.
    RelocatedConstants,
}

#[derive(Clone, Copy, Debug)]
pub struct Reloc {
    pub offset: u32,
    pub kind: elf::RelocationType,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Clone)]
pub struct Symbol<'m> {
    pub name: Cow<'m, [u8]>,
    pub definition: Definition,
    pub size: u64,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub visibility: elf::SymbolVisibility,
    /// It is the runtime library's function of that name, which the module doesn't define.
    pub is_runtime: bool,
    /// Inline assembly that stays text refers to it.
    pub(crate) is_mentioned: bool,
    /// It is left out of the symbol table unless a relocation can't do without it.
    pub(crate) is_temporary: bool,
    /// Code means this very definition, so the linker must not see the name, which it might bind elsewhere.
    pub(crate) is_final: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Definition {
    Undefined,
    At(SectionId, u64),
    /// The linker finds room for it.
    Common(Align),
}

impl Section {
    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    pub(crate) fn is_debug_info(&self) -> bool {
        !self.has(elf::SHF_ALLOC) && self.name.starts_with(b".debug_")
    }

    /// The size of the entries that the linker may merge, or zero.
    pub(crate) fn entry_size(&self) -> u64 {
        self.has(elf::SHF_MERGE).into()
    }
}

impl<'m> Symbol<'m> {
    pub(crate) fn undefined(name: impl Into<Cow<'m, [u8]>>) -> Symbol<'m> {
        Symbol {
            name: name.into(),
            definition: Definition::Undefined,
            size: 0,
            kind: elf::STT_NOTYPE,
            binding: elf::STB_GLOBAL,
            visibility: elf::STV_DEFAULT,
            is_runtime: false,
            is_mentioned: false,
            is_temporary: false,
            is_final: false,
        }
    }

    pub(crate) fn temporary(name: impl Into<Cow<'m, [u8]>>, section: SectionId, offset: u64) -> Symbol<'m> {
        let definition = Definition::At(section, offset);
        Symbol { definition, binding: elf::STB_LOCAL, is_temporary: true, ..Symbol::undefined(name) }
    }

    pub fn is_local(&self) -> bool {
        self.binding == elf::STB_LOCAL
    }
}

impl Object<'_> {
    pub(crate) fn machine(&self) -> &'static Machine {
        Machine::of(self.arch)
    }

    /// A relocation of `section` as the linker should see it: from the start of the target's section, where that does.
    pub(crate) fn for_linker(&self, section: &Section, reloc: Reloc) -> Reloc {
        let symbol = &self.symbols[reloc.symbol];
        if (symbol.is_temporary || symbol.is_final && section.has(elf::SHF_EXECINSTR))
            && let Definition::At(home, offset) = symbol.definition
            && symbol.kind != elf::STT_GNU_IFUNC
            // Merging moves each string separately, and the global offset table has a slot for each symbol.
            && !self.sections[home].has(elf::SHF_MERGE | elf::SHF_TLS)
            && self.machine().needs_only_address(reloc.kind)
        {
            return Reloc { symbol: self.sections[home].symbol, addend: reloc.addend + offset as i64, ..reloc };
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
