//! Places every definition of a module, in the module's order but for hot functions, and then what refers to those places.

mod data;
mod functions;
mod names;

use std::cmp::Reverse;

use graver_codegen::CompiledFunction;
use graver_ir::{
    DataReloc, Diagnostic, Module, PrimaryMap, RuntimeFn, SecondaryMap, SymbolId, SymbolKind, Temperature, Variable,
};
use graver_platform::{ObjectFormat, Platform, SectionFlags, SectionKind, TlsScheme};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::groups::{self, Groups};
use crate::model::{Definition, ObjectFile, SectionId, Symbol};
use crate::parts::CodePlace;
use crate::sections::{SectionClass, SectionKey};
use crate::unwind::UnwindTables;

/// The code of each function that the object defines.
pub type ModuleCode = SecondaryMap<SymbolId, Option<Box<CompiledFunction>>>;

#[derive(Clone, Copy, Default, Debug)]
pub struct Options {
    /// Give each function a section of its own, which the linker can drop.
    pub function_sections: bool,
    pub data_sections: bool,
    /// Variables that start as zeros go in `.data`, not `.bss`.
    pub zeros_in_data: bool,
    /// List each function's frame size in `.stack_sizes`.
    pub stack_sizes: bool,
    pub debug_compression: Option<Compression>,
    pub split_dwarf: Option<SplitDwarf>,
    pub form: OutputForm,
}

/// Where the debug information goes that the linker need not see.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SplitDwarf {
    /// In sections that the linker leaves out.
    InObject,
    /// In [`ObjectFile::split_dwarf`].
    Apart,
}

/// What will become of the object.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub enum OutputForm {
    /// Of the platform's format.
    #[default]
    File,
    /// Inline assembly stays text where it can, and the assembler makes its other sections.
    Assembly,
    /// Every function has an unwind table, which walking the stack needs. A declaration never stands for a function of
    /// the runtime library, since another module may define its name.
    Memory,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Compression {
    Zlib,
    Zstd,
}

pub(crate) struct ObjectBuilder<'m> {
    pub module: &'m Module,
    pub options: Options,
    pub object: ObjectFile<'m>,
    pub shared: [Option<SectionId>; SectionClass::COUNT],
    pub named: FxHashMap<SectionKey, SectionId>,
    /// The type and the flags with which each name in `named` first came.
    pub first_declarations: FxHashMap<Vec<u8>, (SectionKind, SectionFlags)>,
    /// The `.stack_sizes` of each section of code.
    pub stack_sizes: FxHashMap<SectionId, SectionId>,
    pub groups: Groups,
    /// What the statements of inline assembly have defined so far.
    pub assembly_names: FxHashSet<String>,
    /// The names that a statement defines for use outside itself.
    pub shared_names: FxHashSet<String>,
    /// The bytes in all sections so far.
    pub contents: u64,
    pub frames: UnwindTables,
    pub code_places: SecondaryMap<SymbolId, Option<CodePlace>>,
    runtime: Vec<(RuntimeFn, SymbolId)>,
    /// Filled when inline assembly first spells out a name.
    by_name: FxHashMap<Box<[u8]>, SymbolId>,
    slots: FxHashMap<SymbolId, SymbolId>,
}

impl<'m> ObjectFile<'m> {
    pub fn new(
        module: &'m Module,
        code: &ModuleCode,
        platform: Platform,
        options: Options,
    ) -> Result<ObjectFile<'m>, Diagnostic> {
        crate::limits::check(module, code, &platform, &options)?;
        let mut symbols = PrimaryMap::with_capacity(module.symbols.len() + 2 * SectionClass::COUNT);
        for (id, symbol) in &module.symbols {
            symbols.push(names::declare(module, id, symbol, platform.format)?);
        }
        let mut layout = ObjectBuilder {
            module,
            options,
            object: ObjectFile { symbols, ..ObjectFile::empty(module, platform, options.debug_compression) },
            shared: [None; SectionClass::COUNT],
            named: FxHashMap::default(),
            first_declarations: FxHashMap::default(),
            stack_sizes: FxHashMap::default(),
            groups: if platform.format == ObjectFormat::MachO { Groups::new() } else { groups::assign(module, code) },
            assembly_names: FxHashSet::default(),
            shared_names: crate::statements::shared_names(module, code, platform.arch.dialect()),
            contents: 0,
            frames: UnwindTables::default(),
            code_places: SecondaryMap::new(),
            runtime: Vec::new(),
            by_name: FxHashMap::default(),
            slots: FxHashMap::default(),
        };
        layout.place_all(code)?;
        Ok(layout.object)
    }
}

impl ObjectBuilder<'_> {
    fn place_all(&mut self, code: &ModuleCode) -> Result<(), Diagnostic> {
        let module = self.module;
        let definitions = || module.symbols.iter().filter(|(_, symbol)| !symbol.is_dead && symbol.is_defined());
        let text = self.shared_section(SectionClass::Text);
        let size = code.values().flatten().map(|function| function.code.bytes.len() + 16).sum();
        self.object.sections[text].bytes.reserve(if self.options.function_sections { 0 } else { size });

        let measured = data::measured_symbols(module);
        let mut hot = Vec::new();
        for (id, symbol) in definitions() {
            match (&symbol.kind, &code[id]) {
                (SymbolKind::Function(_), Some(function)) if function.temperature == Temperature::Hot => {
                    hot.push((id, function));
                }
                (SymbolKind::Function(_), Some(function)) => self.place_function(id, function)?,
                (SymbolKind::Variable(variable), _) => self.place_variable(id, variable, !measured.contains(id))?,
                _ => {}
            }
        }
        hot.sort_by_key(|(_, function)| Reverse(function.peak_count));
        for (id, function) in hot {
            self.place_function(id, function)?;
        }
        for (id, symbol) in &module.symbols {
            match symbol.kind {
                SymbolKind::Alias { .. } | SymbolKind::Ifunc { .. } if !symbol.is_dead => self.place_alias(id)?,
                SymbolKind::Label { function } if self.object.symbols[id].definition == Definition::Undefined => {
                    let (section, offset) = self.place_of(function).unwrap_or((text, 0));
                    self.object.symbols[id].definition = Definition::At(section, offset);
                }
                _ => {}
            }
        }
        for (id, symbol) in definitions() {
            for reloc in data_relocs(symbol) {
                self.relocate_data(id, reloc)?;
            }
        }
        if self.object.platform.tls == TlsScheme::Thunks {
            self.place_thread_descriptors()?;
        }
        self.place_structors(SectionClass::Constructors, &module.constructors)?;
        self.place_structors(SectionClass::Destructors, &module.destructors)?;
        self.place_frames()?;
        if let Some(debug) = &module.debug {
            self.place_debug_info(debug, code)?;
        }
        let mut managed = Vec::new();
        for (id, tables) in code.iter().filter_map(|(id, it)| Some((id, it.as_ref()?.managed.as_deref()?))) {
            let Some((section, offset)) = self.place_of(id) else { continue };
            // The tables are in no group, so like LLVM's they can reach a function in one only by its name.
            let start = if self.groups[id].is_some() { id } else { self.add_temporary(section, offset) };
            managed.push((start, tables));
        }
        self.place_managed_tables(&managed)?;
        match self.object.platform.format {
            ObjectFormat::Elf => self.place_notes()?,
            ObjectFormat::Coff => {
                self.replace_global_offset_table()?;
                self.place_directives()?;
            }
            ObjectFormat::MachO => {}
        }
        for section in self.object.sections.values_mut() {
            section.data.sort_by_key(|range| range.start);
            if !section.relocs.is_sorted_by_key(|reloc| reloc.offset) {
                section.relocs.sort_by_key(|reloc| reloc.offset);
            }
        }
        Ok(())
    }

    pub fn place_of(&self, id: SymbolId) -> Option<(SectionId, u64)> {
        if let Definition::At(section, offset) = self.object.symbols[id].definition {
            Some((section, offset))
        } else {
            None
        }
    }

    fn define(&mut self, id: SymbolId, definition: Definition, size: u64) {
        let entry = &mut self.object.symbols[id];
        entry.definition = definition;
        entry.size = size;
    }

    /// A symbol for a place that has no name in the module.
    pub fn add_temporary(&mut self, section: SectionId, offset: u64) -> SymbolId {
        self.object.symbols.push(Symbol::temporary(&[][..], section, offset))
    }
}

fn prefix_of(symbol: &graver_ir::Symbol) -> Option<&Variable> {
    symbol.as_function()?.prefix.as_deref()
}

pub(crate) fn data_relocs(symbol: &graver_ir::Symbol) -> &[DataReloc] {
    symbol.data().map_or(&[], |data| &data.relocs)
}
