//! Which section each thing goes in, and how a section grows.

use graver_ir::{Align, ComdatId, Diagnostic, Loc, Module, SymbolId, Variable};
use graver_platform::{ObjectFormat, SectionFlags, SectionKind};

use crate::layout::{ObjectBuilder, OutputForm};
use crate::macho::names::Specifier;
use crate::model::{SectionId, SectionRole};
use crate::{coff, elf, macho};

/// The small code model reaches no further, and a bigger object is more likely a mistake than a program.
const MAX_CONTENTS: u64 = (1 << 31) - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SectionClass {
    Text,
    /// Linkers gather the code of each of these two.
    HotText,
    ColdText,
    ReadOnly,
    Strings,
    /// Constant once the loader has relocated it.
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    /// What code calls to find a thread-local variable.
    ThreadDescriptors,
    Constructors,
    Destructors,
    Exceptions,
    /// What the linker for Mach-O makes the unwinder's table of.
    CompactUnwind,
    Unwind,
}

impl SectionClass {
    pub const COUNT: usize = SectionClass::Unwind as usize + 1;

    pub fn kind(self) -> SectionKind {
        match self {
            SectionClass::Zeros | SectionClass::ThreadZeros => SectionKind::Zeros,
            SectionClass::Constructors => SectionKind::Constructors,
            SectionClass::Destructors => SectionKind::Destructors,
            _ => SectionKind::Bytes,
        }
    }

    pub fn flags(self) -> SectionFlags {
        let access = match self {
            SectionClass::Text | SectionClass::HotText | SectionClass::ColdText => SectionFlags::EXECUTABLE,
            SectionClass::ReadOnly | SectionClass::Exceptions | SectionClass::Unwind => SectionFlags::empty(),
            SectionClass::CompactUnwind => return SectionFlags::empty(),
            SectionClass::Strings => SectionFlags::STRINGS,
            SectionClass::ThreadData | SectionClass::ThreadZeros => SectionFlags::WRITABLE | SectionFlags::THREAD_LOCAL,
            SectionClass::Relocated
            | SectionClass::Data
            | SectionClass::Zeros
            | SectionClass::ThreadDescriptors
            | SectionClass::Constructors
            | SectionClass::Destructors => SectionFlags::WRITABLE,
        };
        SectionFlags::LOADED | access
    }

    /// The class that holds such contents in a format.
    fn in_format(self, format: ObjectFormat) -> SectionClass {
        match (format, self) {
            (ObjectFormat::Elf, _) => self,
            (_, SectionClass::HotText | SectionClass::ColdText) => SectionClass::Text,
            // The loader relocates pages that the program can't write to.
            (ObjectFormat::Coff, SectionClass::Strings | SectionClass::Relocated) => SectionClass::ReadOnly,
            (ObjectFormat::Coff, SectionClass::ThreadZeros) => SectionClass::ThreadData,
            _ => self,
        }
    }

    fn name(self, format: ObjectFormat) -> &'static str {
        match format {
            ObjectFormat::Elf => elf::names::of_class(self),
            ObjectFormat::Coff => coff::names::of_class(self),
            ObjectFormat::MachO => macho::names::of_class(self),
        }
    }

    fn role(self) -> SectionRole {
        match self {
            SectionClass::Unwind => SectionRole::UnwindTable,
            SectionClass::Relocated => SectionRole::RelocatedConstants,
            _ => SectionRole::Plain,
        }
    }

    /// `may_merge` says that nothing depends on the variable's address.
    pub fn of_variable(
        module: &Module,
        variable: &Variable,
        align: Align,
        may_merge: bool,
        zeros_in_data: bool,
    ) -> SectionClass {
        let (bytes, relocs) = variable.init.as_ref().map_or((&[][..], &[][..]), |data| (&data.bytes, &data.relocs));
        let is_zero = bytes.is_empty() && relocs.is_empty() && !zeros_in_data;
        if variable.tls.is_some() {
            if is_zero { SectionClass::ThreadZeros } else { SectionClass::ThreadData }
        } else if !variable.is_constant || variable.is_externally_initialized {
            if is_zero { SectionClass::Zeros } else { SectionClass::Data }
        } else if relocs.iter().any(|reloc| reloc.base.is_none() || !module.symbols[reloc.target].binds_locally()) {
            SectionClass::Relocated
        } else if may_merge
            && align == Align::BYTE
            && relocs.is_empty()
            && bytes.len() as u64 + 1 == variable.size
            && !bytes.contains(&0)
        {
            SectionClass::Strings
        } else {
            SectionClass::ReadOnly
        }
    }
}

/// What tells a named section from others.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct SectionKey {
    name: Vec<u8>,
    kind: SectionKind,
    flags: SectionFlags,
    comdat: Option<ComdatId>,
}

impl ObjectBuilder<'_> {
    /// The one section of a class that everything may share.
    pub fn shared_section(&mut self, class: SectionClass) -> SectionId {
        let format = self.object.platform.format;
        let class = class.in_format(format);
        if let Some(section) = self.shared[class as usize] {
            return section;
        }
        let section = self.object.add_section(class.name(format).into(), class.kind(), class.flags(), None);
        self.object.sections[section].role = class.role();
        self.shared[class as usize] = Some(section);
        section
    }

    /// The section for a symbol's definition.
    pub fn defining_section(&mut self, id: SymbolId, class: SectionClass) -> Result<SectionId, Diagnostic> {
        let symbol = &self.module.symbols[id];
        let format = self.object.platform.format;
        let needed = class.in_format(format).flags();
        // The other formats retain symbols, not sections.
        let is_retained = symbol.is_retained_by_linker && format == ObjectFormat::Elf;
        let retention = if is_retained { SectionFlags::RETAINED } else { SectionFlags::empty() };
        let Some(name) = &symbol.section else {
            return Ok(if is_retained {
                self.suffixed_section(class, &symbol.name, needed | retention, self.groups[id])
            } else {
                self.accompanying_section(id, class)
            });
        };
        let (kind, flags) = match format {
            ObjectFormat::Elf => elf::names::expected_attributes(name, needed),
            ObjectFormat::Coff if name.starts_with(b".tls") => (SectionKind::Bytes, SectionClass::ThreadData.flags()),
            ObjectFormat::Coff => (SectionKind::Bytes, needed - SectionFlags::THREAD_LOCAL),
            ObjectFormat::MachO => {
                let what =
                    format!("the section `{}`, which is not `segment,section` of a known type,", name.escape_ascii());
                let specifier = Specifier::parse(name).ok_or_else(|| Diagnostic::unsupported(symbol.loc, what))?;
                let kind = if specifier.is_zero_filled() { SectionKind::Zeros } else { SectionKind::Bytes };
                (kind, needed - SectionFlags::THREAD_LOCAL)
            }
        };
        let misfit = (flags ^ needed).intersects(SectionFlags::THREAD_LOCAL | SectionFlags::EXECUTABLE);
        if misfit || name.starts_with(b".llvm.lto") || name.starts_with(b".llvm.offloading") {
            let what = format!("a symbol of this kind in the section `{}`", name.escape_ascii());
            return Err(Diagnostic::unsupported(symbol.loc, what));
        }
        Ok(self.named_section(name, kind, flags | retention, self.groups[id]))
    }

    /// A section that the linker can drop if it drops the symbol.
    pub fn accompanying_section(&mut self, id: SymbolId, class: SectionClass) -> SectionId {
        self.section_beside(id, class, self.groups[id])
    }

    /// A section that is apart from others if the symbol's is.
    pub fn section_beside(&mut self, id: SymbolId, class: SectionClass, comdat: Option<ComdatId>) -> SectionId {
        let format = self.object.platform.format;
        let symbol = &self.module.symbols[id];
        let is_apart = match symbol.as_function() {
            Some(_) => self.options.function_sections,
            None => self.options.data_sections && class != SectionClass::Strings,
        };
        if format != ObjectFormat::MachO && (is_apart || self.groups[id].is_some()) {
            let class = class.in_format(format);
            self.suffixed_section(class, &symbol.name, class.flags(), comdat)
        } else {
            self.shared_section(class)
        }
    }

    fn suffixed_section(
        &mut self,
        class: SectionClass,
        suffix: &[u8],
        flags: SectionFlags,
        comdat: Option<ComdatId>,
    ) -> SectionId {
        let format = self.object.platform.format;
        let separator = if format == ObjectFormat::Coff { b"$" } else { b"." };
        let name = [class.name(format).as_bytes(), separator, suffix].concat();
        let section = self.object.add_section(name, class.kind(), flags, comdat);
        self.object.sections[section].role = class.role();
        section
    }

    /// The section for the constructors or the destructors of one priority.
    pub fn structor_section(&mut self, class: SectionClass, priority: u32, comdat: Option<ComdatId>) -> SectionId {
        let platform = self.object.platform;
        let name = match platform.format {
            ObjectFormat::Elf => elf::names::with_priority(class, priority),
            ObjectFormat::Coff => coff::names::with_priority(class, priority, platform.library),
            ObjectFormat::MachO => return self.shared_section(class),
        };
        let flags = if name.starts_with(".CRT$") { SectionFlags::LOADED } else { class.flags() };
        self.named_section(name.as_bytes(), class.kind(), flags, comdat)
    }

    /// A section as assembly declares it. With no flags, it takes those that its name already has.
    pub fn declared_section(
        &mut self,
        name: &[u8],
        kind: SectionKind,
        flags: SectionFlags,
        comdat: Option<ComdatId>,
    ) -> SectionId {
        let (kind, flags) = match self.first_declarations.get(name) {
            Some(&first) if flags.is_empty() => first,
            _ => (kind, flags),
        };
        self.named_section(name, kind, flags, comdat)
    }

    /// Contents that need different flags get different sections of one name, which the linker joins. In memory and
    /// for Mach-O, they are joined here.
    pub fn named_section(
        &mut self,
        name: &[u8],
        kind: SectionKind,
        flags: SectionFlags,
        comdat: Option<ComdatId>,
    ) -> SectionId {
        let is_joined = self.options.form == OutputForm::Memory || self.object.platform.format == ObjectFormat::MachO;
        let distinguishing = if is_joined { flags & SectionFlags::THREAD_LOCAL } else { flags };
        let key = SectionKey { name: name.into(), kind, flags: distinguishing, comdat };
        if let Some(&section) = self.named.get(&key) {
            self.object.sections[section].flags |= flags;
            return section;
        }
        let section = self.object.add_section(name.into(), kind, flags, comdat);
        self.named.insert(key, section);
        self.first_declarations.entry(name.into()).or_insert((kind, flags));
        section
    }

    /// Adds `bytes` and then zeros, `size` in all, and returns their offset. The linker may move them on their own.
    pub fn append_atom(
        &mut self,
        section: SectionId,
        bytes: &[u8],
        size: u64,
        align: Align,
        loc: Loc,
    ) -> Result<u64, Diagnostic> {
        if self.object.platform.format != ObjectFormat::MachO {
            return self.append(section, bytes, size, align, loc);
        }
        // Two atoms can't start at one address.
        let offset = self.append(section, bytes, size.max(1), align, loc)?;
        self.object.sections[section].atoms.push(offset);
        Ok(offset)
    }

    /// The same, for what belongs with the bytes before it.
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
        if section.kind == SectionKind::Zeros {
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
            section.bytes.resize(offset as usize, if section.has(SectionFlags::EXECUTABLE) { trap_byte } else { 0 });
            section.bytes.extend_from_slice(bytes);
            section.bytes.resize(end as usize, 0);
        }
        section.size = end;
        section.align = section.align.max(align);
        Ok(offset)
    }
}
