//! Places variables, aliases and the lists of constructors, and relocates the addresses that data holds.

use graver_ir::{
    Align, DataReloc, Diagnostic, EntitySet, Linkage, Loc, Module, RuntimeFn, Structor, SymbolId, SymbolKind, Variable,
};
use graver_platform::{ObjectFormat, RelocKind, RuntimeLibrary, SectionKind, SymbolType};

use super::{ObjectBuilder, data_relocs, prefix_of};
use crate::model::{Definition, Reloc, SectionId, Symbol, SymbolBinding};
use crate::sections::SectionClass;

/// A variable this large starts a cache line, so that a loop's vectors don't straddle two.
const MIN_LINE_ALIGNED_SIZE: u64 = 1024;
const CACHE_LINE_BYTES: u64 = 64;

impl ObjectBuilder<'_> {
    pub(super) fn place_variable(
        &mut self,
        id: SymbolId,
        variable: &Variable,
        is_unmeasured: bool,
    ) -> Result<(), Diagnostic> {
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
    pub(super) fn place_thread_descriptors(&mut self) -> Result<(), Diagnostic> {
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
    pub(super) fn place_alias(&mut self, id: SymbolId) -> Result<(), Diagnostic> {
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

    pub(super) fn relocate_data(&mut self, owner: SymbolId, reloc: &DataReloc) -> Result<(), Diagnostic> {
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

    pub(super) fn place_structors(&mut self, class: SectionClass, structors: &[Structor]) -> Result<(), Diagnostic> {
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

/// The symbols that something lies at a fixed distance from, which the linker therefore must not merge with others.
pub(super) fn measured_symbols(module: &Module) -> EntitySet<SymbolId> {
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
