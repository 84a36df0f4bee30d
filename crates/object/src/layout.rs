//! Places every definition of a module, in the module's order but for hot functions, and then what refers to those places.

use std::borrow::Cow;
use std::cmp::Reverse;

use graver_codegen::{Chunk, CompiledFunction, RelocTarget};
use graver_ir::{
    Align, DataReloc, Diagnostic, EntitySet, Linkage, Loc, Module, PrimaryMap, RuntimeFn, SecondaryMap, Structor,
    SymbolId, SymbolKind, Temperature, Variable, Visibility,
};
use graver_platform::{
    ObjectFormat, Platform, RelocKind, RuntimeLibrary, SectionFlags, SectionKind, SymbolType, TlsScheme, UnwindFormat,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::groups::{self, Groups};
use crate::model::{Definition, ObjectFile, Reloc, SectionId, Symbol, SymbolBinding};
use crate::parts::CodePlace;
use crate::sections::{SectionClass, SectionKey};
use crate::unwind::UnwindTables;

/// A variable this large starts a cache line, so that a loop's vectors don't straddle two.
const MIN_LINE_ALIGNED_SIZE: u64 = 1024;
const CACHE_LINE_BYTES: u64 = 64;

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
            symbols.push(declare(module, id, symbol, platform.format)?);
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

/// A symbol's entry before it has a place.
fn declare<'m>(
    module: &Module,
    id: SymbolId,
    symbol: &'m graver_ir::Symbol,
    format: ObjectFormat,
) -> Result<Symbol<'m>, Diagnostic> {
    if symbol.name.contains(&0) || symbol.section.as_ref().is_some_and(|name| name.contains(&0)) {
        return Err(Diagnostic::new(symbol.loc, "a name in an object file can't contain a zero byte"));
    }
    // A leading 1 asks for the name as it is.
    let mut entry = Symbol::undefined(match &*symbol.name {
        [] | [1] => format!("__unnamed_{}", id.as_u32()).into_bytes().into(),
        [1, name @ ..] => name.into(),
        name => mangled(name, format),
    });
    let is_label = matches!(symbol.kind, SymbolKind::Label { .. });
    entry.binding = match symbol.linkage {
        _ if is_label => SymbolBinding::Local,
        Linkage::Internal | Linkage::Private => SymbolBinding::Local,
        Linkage::External | Linkage::AvailableExternally | Linkage::Common => SymbolBinding::Global,
        Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::Weak | Linkage::WeakOdr | Linkage::ExternWeak => {
            SymbolBinding::Weak
        }
    };
    entry.visibility = symbol.visibility;
    entry.kind = match &symbol.kind {
        SymbolKind::Variable(Variable { tls: Some(_), .. }) => SymbolType::ThreadLocal,
        SymbolKind::Variable(_) if symbol.is_defined() => SymbolType::Variable,
        SymbolKind::Function(_) if symbol.is_defined() => SymbolType::Function,
        _ => SymbolType::Unknown,
    };
    // A private function keeps its name, for profilers.
    let is_nameless = symbol.linkage == Linkage::Private && symbol.as_function().is_none();
    // Only an entry in the symbol table tells the linker for Mach-O to keep a definition.
    let needs_entry = format == ObjectFormat::MachO && symbol.is_retained_by_linker;
    entry.is_temporary = is_label || is_nameless && !needs_entry;
    // A hidden symbol binds within the library anyway, and `.weak` or objcopy may yet make it replaceable.
    let is_exported = symbol.linkage == Linkage::External && symbol.visibility != Visibility::Hidden;
    entry.is_final = !module.is_executable && symbol.is_dso_local && is_exported && symbol.comdat.is_none();
    Ok(entry)
}

/// What an object calls a name of C's.
fn mangled(name: &[u8], format: ObjectFormat) -> Cow<'_, [u8]> {
    match format.symbol_prefix() {
        [] => name.into(),
        prefix => [prefix, name].concat().into(),
    }
}

impl<'m> ObjectBuilder<'m> {
    fn place_all(&mut self, code: &ModuleCode) -> Result<(), Diagnostic> {
        let module = self.module;
        let definitions = || module.symbols.iter().filter(|(_, symbol)| !symbol.is_dead && symbol.is_defined());
        let text = self.shared_section(SectionClass::Text);
        let size = code.values().flatten().map(|function| function.code.bytes.len() + 16).sum();
        self.object.sections[text].bytes.reserve(if self.options.function_sections { 0 } else { size });

        let measured = measured_symbols(module);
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

    fn place_function(&mut self, id: SymbolId, function: &CompiledFunction) -> Result<(), Diagnostic> {
        let symbol = &self.module.symbols[id];
        let CompiledFunction { code, constants, .. } = function;
        let class = match function.temperature {
            Temperature::Hot => SectionClass::HotText,
            Temperature::Warm => SectionClass::Text,
            Temperature::Cold => SectionClass::ColdText,
        };
        let text = self.defining_section(id, class)?;
        let (bytes, cold_bytes) = code.bytes.split_at(function.cold_start.map_or(code.bytes.len(), |at| at as usize));
        // Even a function without instructions has an address of its own.
        let size = bytes.len().max(self.object.machine().instruction_align.into()) as u64;
        let trap = [self.object.machine().trap_byte];
        let bytes = if bytes.is_empty() { &trap[..] } else { bytes };
        let align = code.align.max(symbol.align.unwrap_or_default());
        let start = match prefix_of(symbol) {
            Some(prefix) => {
                self.place_prefix(text, prefix, align, symbol.loc)?;
                self.append(text, bytes, size, align, symbol.loc)?
            }
            None => self.append_atom(text, bytes, size, align, symbol.loc)?,
        };
        // Windows looks up a return address as it is, so even that of a last call must lie in the function.
        let may_end_in_call = self.object.platform.unwinding == UnwindFormat::Prologue && function.frame_bytes > 0;
        if may_end_in_call {
            self.append(text, &trap, 1, Align::BYTE, symbol.loc)?;
        }
        let size = size + u64::from(may_end_in_call);
        self.define(id, Definition::At(text, start), size);
        for &(label, offset) in &function.labels {
            self.define(label, Definition::At(text, start + u64::from(offset)), 0);
        }

        // Not `id`, which the linker may bind to another definition.
        let own_code = self.add_temporary(text, start);
        let mut place = CodePlace { start: own_code, cold: None };
        if let Some(offset) = function.cold_start {
            place.cold = Some((offset, self.place_cold_part(id, text, cold_bytes)?));
        }
        self.code_places[id] = Some(place);
        let mut own_constants = own_code;
        if !constants.bytes.is_empty() {
            let has_addresses = constants.relocs.iter().any(|reloc| reloc.kind == RelocKind::POINTER);
            let class = if has_addresses { SectionClass::Relocated } else { SectionClass::ReadOnly };
            let section = self.accompanying_section(id, class);
            let size = constants.bytes.len() as u64;
            let offset = self.append_atom(section, &constants.bytes, size, constants.align, symbol.loc)?;
            own_constants = self.add_temporary(section, offset);
            self.relocate_chunk(constants, CodePlace { start: own_constants, cold: None }, place, own_constants);
        }
        self.relocate_chunk(code, place, place, own_constants);
        self.place_statements(id, function, (text, start))?;
        if self.options.stack_sizes {
            self.record_stack_size(text, own_code, function)?;
        }
        self.describe_frame(id, place, function)
    }

    /// The part has a name, as with GCC, for profilers. It stays in a section that the program has chosen.
    fn place_cold_part(&mut self, id: SymbolId, text: SectionId, bytes: &[u8]) -> Result<SymbolId, Diagnostic> {
        let symbol = &self.module.symbols[id];
        let section =
            if symbol.section.is_some() { text } else { self.accompanying_section(id, SectionClass::ColdText) };
        let size = bytes.len() as u64;
        let align = Align::new(self.object.machine().instruction_align.into());
        let offset = self.append(section, bytes, size, align, symbol.loc)?;
        let mut name = [&*self.object.symbols[id].name, b".cold"].concat();
        self.index_names();
        while self.by_name.contains_key(&*name) {
            name.push(b'_');
        }
        let named = Symbol { size, kind: SymbolType::Function, ..Symbol::temporary(name, section, offset) };
        self.object.symbols.push(Symbol { is_temporary: false, ..named });
        Ok(self.add_temporary(section, offset))
    }

    /// It ends where a function with this alignment can start.
    fn place_prefix(&mut self, text: SectionId, prefix: &Variable, align: Align, loc: Loc) -> Result<(), Diagnostic> {
        let padding = prefix.size.next_multiple_of(align.bytes()) - prefix.size;
        let bytes = prefix.init.as_ref().map_or(&[][..], |data| &data.bytes);
        let padded = [&vec![0; padding as usize], bytes].concat();
        let start = self.append_atom(text, &padded, padding + prefix.size, align, loc)?;
        if self.object.machine().has_mapping_symbols && prefix.size > 0 {
            self.object.sections[text].data.push(start..start + padding + prefix.size);
        }
        Ok(())
    }

    /// `chunk` lies at `home`.
    fn relocate_chunk(&mut self, chunk: &Chunk, home: CodePlace, code: CodePlace, constants: SymbolId) {
        for reloc in &chunk.relocs {
            let symbol = match reloc.target {
                RelocTarget::Symbol(symbol) => symbol,
                RelocTarget::Runtime(function) => self.runtime_symbol(function),
                RelocTarget::Code => code.start,
                RelocTarget::ColdCode => code.cold.expect("only a function that is split refers to its cold part").1,
                RelocTarget::Constants => constants,
            };
            let (part, base) = home.part_at(reloc.offset);
            let (section, start) = self.place_of(part).expect("the chunk has been placed");
            let offset = start as u32 + (reloc.offset - base);
            let kind = reloc.kind;
            self.object.sections[section].relocs.push(Reloc { offset, kind, symbol, addend: reloc.addend });
        }
    }

    fn index_names(&mut self) {
        if self.by_name.is_empty() {
            let live = self.module.symbols.iter().filter(|(_, symbol)| !symbol.is_dead);
            self.by_name.extend(live.map(|(id, _)| (Box::from(&*self.object.symbols[id].name), id)));
        }
    }

    /// The symbol that inline assembly means by a name.
    pub fn named_symbol(&mut self, name: &[u8]) -> SymbolId {
        self.index_names();
        if let Some(&known) = self.by_name.get(name) {
            return known;
        }
        let runtime = self.runtime.iter().find(|&&(_, symbol)| *self.object.symbols[symbol].name == *name);
        let symbol = match runtime {
            Some(&(_, symbol)) if self.options.form != OutputForm::Memory => symbol,
            _ => self.object.symbols.push(Symbol::undefined(name.to_vec())),
        };
        self.by_name.insert(name.into(), symbol);
        symbol
    }

    fn runtime_symbol(&mut self, function: RuntimeFn) -> SymbolId {
        if let Some(&(_, symbol)) = self.runtime.iter().find(|(known, _)| *known == function) {
            return symbol;
        }
        let name = self.object.platform.runtime_name(function.name()).as_bytes();
        let spelling = mangled(name, self.object.platform.format);
        let takes_declarations = self.options.form != OutputForm::Memory;
        // A local function of that name is the program's own business, and may do anything.
        let own = self.module.symbols.iter().find(|(_, s)| *s.name == *name && !s.is_dead && !s.linkage.is_local());
        let spelled_out = self.by_name.get(&*spelling).filter(|&&id| !self.object.symbols[id].is_local());
        let symbol = match (own, spelled_out) {
            (Some((id, own)), _) if own.is_defined() || takes_declarations => id,
            (_, Some(&id)) if takes_declarations => id,
            _ => self.object.symbols.push(Symbol { is_runtime: true, ..Symbol::undefined(spelling) }),
        };
        self.runtime.push((function, symbol));
        symbol
    }

    fn place_variable(&mut self, id: SymbolId, variable: &Variable, is_unmeasured: bool) -> Result<(), Diagnostic> {
        let symbol = &self.module.symbols[id];
        let align = symbol.align.unwrap_or(Align::new(16).at_offset(variable.size));
        if symbol.linkage == Linkage::Common {
            if variable.tls.is_none() && symbol.section.is_none() {
                self.define(id, Definition::Common(align), variable.size.max(1));
                return Ok(());
            }
            // It has a place, but other objects may still define it.
            self.object.symbols[id].binding = SymbolBinding::Weak;
        }
        let may_merge = is_unmeasured
            && symbol.is_unnamed_addr
            && symbol.linkage.is_local()
            && !symbol.is_retained
            && symbol.section.is_none()
            && self.groups[id].is_none();
        let class = SectionClass::of_variable(self.module, variable, align, may_merge, self.options.zeros_in_data);
        let section = self.defining_section(id, class)?;
        let bytes = variable.init.as_ref().map_or(&[][..], |data| &data.bytes);
        let is_free_array = variable.size >= MIN_LINE_ALIGNED_SIZE
            && !variable.is_constant
            && variable.tls.is_none()
            && symbol.section.is_none();
        let align = if is_free_array { align.max(Align::new(CACHE_LINE_BYTES)) } else { align };
        let offset = self.append_atom(section, bytes, variable.size, align, symbol.loc)?;
        self.define(id, Definition::At(section, offset), variable.size);
        Ok(())
    }

    /// The initial values must have been relocated.
    fn place_thread_descriptors(&mut self) -> Result<(), Diagnostic> {
        let module = self.module;
        let is_defined_here = |&id: &SymbolId| module.is_thread_local(id) && self.place_of(id).is_some();
        let (variables, aliases): (Vec<_>, Vec<_>) =
            module.symbols.keys().filter(is_defined_here).partition(|&id| module.symbols[id].as_variable().is_some());
        for &id in &aliases {
            self.object.symbols[id].definition = Definition::Undefined;
        }
        variables.into_iter().try_for_each(|id| self.place_thread_descriptor(id))?;
        aliases.into_iter().try_for_each(|id| self.place_alias(id))
    }

    /// Gives a thread-local variable's name to its descriptor: the routine that finds it, a word for the loader, and the
    /// address of its initial value.
    fn place_thread_descriptor(&mut self, id: SymbolId) -> Result<(), Diagnostic> {
        const BYTES: u64 = 24;
        let (home, offset) = self.place_of(id).expect("the variable has been placed");
        let name = [&*self.object.symbols[id].name, b"$tlv$init"].concat();
        let initial = self.object.symbols.push(Symbol { is_temporary: false, ..Symbol::temporary(name, home, offset) });
        let routine = self.runtime_symbol(RuntimeFn::named("_tlv_bootstrap").expect("a runtime function"));
        let section = self.shared_section(SectionClass::ThreadDescriptors);
        let start = self.append_atom(section, &[], BYTES, Align::new(8), self.module.symbols[id].loc)?;
        self.store_address(section, start, routine);
        self.store_address(section, start + 16, initial);
        self.define(id, Definition::At(section, start), BYTES);
        Ok(())
    }

    /// Places an alias or an ifunc, and each on the way from it to a function or a variable.
    fn place_alias(&mut self, id: SymbolId) -> Result<(), Diagnostic> {
        let symbols = &self.module.symbols;
        let mut chain = Vec::new();
        let mut end = id;
        while self.place_of(end).is_none() && chain.len() <= symbols.len() {
            chain.push(end);
            end = match symbols[end].kind {
                SymbolKind::Alias { target, .. } | SymbolKind::Ifunc { resolver: target } => target,
                _ => break,
            };
        }
        let Some((section, mut place)) = self.place_of(end) else {
            return Err(Diagnostic::new(symbols[id].loc, "an alias or an ifunc must lead to a definition"));
        };
        let Symbol { mut kind, mut size, .. } = self.object.symbols[end];
        for &link in chain.iter().rev() {
            match symbols[link].kind {
                SymbolKind::Alias { offset, .. } => {
                    place = place.wrapping_add_signed(offset);
                    size = size.saturating_sub(offset as u64);
                }
                _ => kind = SymbolType::IndirectFunction,
            }
            self.define(link, Definition::At(section, place), size);
            self.object.symbols[link].kind = kind;
        }
        Ok(())
    }

    fn relocate_data(&mut self, owner: SymbolId, reloc: &DataReloc) -> Result<(), Diagnostic> {
        let &DataReloc { size, target, mut addend, base, .. } = reloc;
        let loc = self.module.symbols[owner].loc;
        let home =
            self.place_of(owner).filter(|&(section, _)| self.object.sections[section].kind != SectionKind::Zeros);
        let (section, start) = home.ok_or_else(|| Diagnostic::new(loc, "this variable can hold only zeros"))?;
        let offset = start - prefix_of(&self.module.symbols[owner]).map_or(0, |prefix| prefix.size) + reloc.offset;
        let machine = self.object.machine();
        let mut kind = machine.data_reloc(size, base.is_some());
        if let Some(base) = base {
            let is_replaceable = self.object.symbols[target].binding == SymbolBinding::Weak;
            let move_together = |(home, to): (SectionId, u64), (base_home, from): (SectionId, u64)| {
                home == base_home && self.object.sections[home].atom_at(to) == self.object.sections[home].atom_at(from)
            };
            let is_from_image =
                self.object.platform.format == ObjectFormat::Coff && *self.object.symbols[base].name == *b"__ImageBase";
            match (self.place_of(target), self.place_of(base)) {
                (_, None) if is_from_image && size == 4 => kind = Some(RelocKind::ImageRelative32),
                (Some(place @ (_, to)), Some(base @ (_, from))) if move_together(place, base) && !is_replaceable => {
                    let distance = i128::from(to) - i128::from(from) + i128::from(addend);
                    let bytes = &mut self.object.sections[section].bytes[offset as usize..][..size.into()];
                    bytes.copy_from_slice(&distance.to_le_bytes()[..size.into()]);
                    return Ok(());
                }
                (_, Some(base @ (_, from))) if move_together((section, offset), base) => {
                    addend = addend.wrapping_add(offset.wrapping_sub(from) as i64);
                }
                _ => return Err(Diagnostic::unsupported(loc, "a difference of addresses in different sections")),
            }
            let symbol = &self.module.symbols[target];
            // A stub has another address than its function. But a shared library can hold no distance to the function
            // itself, so there the input must have asked for a `dso_local_equivalent`.
            let is_any_address_good = symbol.is_unnamed_addr || !self.module.is_executable;
            let may_use_stub = symbol.as_function().is_some() && is_any_address_good && !symbol.binds_locally();
            if kind == Some(RelocKind::RELATIVE_32) && may_use_stub && machine.has_stub_distances {
                kind = Some(RelocKind::Callee32);
            }
        }
        let kind = kind.ok_or_else(|| Diagnostic::unsupported(loc, format_args!("an address of {size} bytes")))?;
        self.object.sections[section].relocs.push(Reloc { offset: offset as u32, kind, symbol: target, addend });
        Ok(())
    }

    fn place_structors(&mut self, class: SectionClass, structors: &[Structor]) -> Result<(), Diagnostic> {
        let mut structors = structors.to_vec();
        match self.object.platform.library {
            _ if self.object.platform.format == ObjectFormat::Elf => {}
            // It runs constructors from the last to the first, and destructors the other way.
            RuntimeLibrary::MinGw => structors.reverse(),
            // Priorities count only within an object.
            RuntimeLibrary::Apple => structors.sort_by_key(|structor| structor.priority),
            RuntimeLibrary::Linux | RuntimeLibrary::Msvc => {}
        }
        for structor in structors {
            let key = structor.key.map(|key| &self.module.symbols[key]);
            if key.is_none_or(|key| key.is_defined() && !key.is_dead) {
                let section = self.structor_section(class, structor.priority, key.and_then(|key| key.comdat));
                let offset = self.append(section, &[], 8, Align::new(8), Loc::UNKNOWN)?;
                self.store_address(section, offset, structor.function);
            }
        }
        Ok(())
    }

    pub fn store_address(&mut self, section: SectionId, offset: u64, symbol: SymbolId) {
        let kind = RelocKind::POINTER;
        self.object.sections[section].relocs.push(Reloc { offset: offset as u32, kind, symbol, addend: 0 });
    }

    /// A place that holds the address of `symbol`, through which read-only tables can refer to it.
    pub fn slot_for(&mut self, symbol: SymbolId) -> Result<SymbolId, Diagnostic> {
        if let Some(&slot) = self.slots.get(&symbol) {
            return Ok(slot);
        }
        // Other groups may use the slot, so it must outlive the symbol's own.
        let section = match self.object.platform.format {
            ObjectFormat::Elf => self.section_beside(symbol, SectionClass::Relocated, None),
            ObjectFormat::Coff | ObjectFormat::MachO => self.shared_section(SectionClass::Relocated),
        };
        let offset = self.append_atom(section, &[], 8, Align::new(8), Loc::UNKNOWN)?;
        self.store_address(section, offset, symbol);
        let slot = self.add_temporary(section, offset);
        self.slots.insert(symbol, slot);
        Ok(slot)
    }
}

fn prefix_of(symbol: &graver_ir::Symbol) -> Option<&Variable> {
    symbol.as_function()?.prefix.as_deref()
}

pub(crate) fn data_relocs(symbol: &graver_ir::Symbol) -> &[DataReloc] {
    symbol.data().map_or(&[], |data| &data.relocs)
}

/// The symbols that something lies at a fixed distance from, which the linker therefore must not merge with others.
fn measured_symbols(module: &Module) -> EntitySet<SymbolId> {
    let mut measured = EntitySet::new();
    for symbol in module.symbols.values() {
        if let SymbolKind::Alias { target, .. } = symbol.kind {
            measured.insert(target);
        }
        for reloc in data_relocs(symbol) {
            measured.extend(reloc.base.into_iter().flat_map(|base| [base, reloc.target]));
        }
    }
    measured
}
