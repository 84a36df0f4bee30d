//! DWARF for debuggers and profilers: lines, functions, inlined calls, types and variables.

mod code;
mod entries;
mod scopes;

use gimli::write::{Address, AttributeValue, Range, RelocationTarget, Sections};
use graver_ir::debug::DebugInfo;
use graver_ir::{Align, Diagnostic, EntitySet, Loc, SymbolId};
use graver_platform::{SectionFlags, SectionKind, SymbolType};
use rustc_hash::FxHashMap;

use crate::layout::{ModuleCode, ObjectBuilder};
use crate::model::{Definition, Reloc};
use crate::unwind::Draft;
use entries::CompileUnit;
use scopes::Outliner;

impl ObjectBuilder<'_> {
    /// Everything else must have its place.
    pub fn place_debug_info(&mut self, debug: &DebugInfo, code: &ModuleCode) -> Result<(), Diagnostic> {
        let mut unit = CompileUnit::new(debug);
        self.describe_functions(&mut unit, code);
        for &(symbol, entry) in &debug.variables {
            let is_thread_local = self.module.is_thread_local(symbol);
            let can_locate = !is_thread_local || self.object.machine().thread_offset.is_some();
            if can_locate && self.object.symbols[symbol].definition != Definition::Undefined {
                unit.add_variable(entry, symbol, is_thread_local);
            }
        }
        unit.fill();
        let mut sections = Sections::new(Draft::default());
        let refuse = |error| Diagnostic::new(Loc::UNKNOWN, format!("cannot write the debug information: {error}"));
        unit.dwarf.write(&mut sections).map_err(refuse)?;
        let mut drafts = Vec::new();
        sections.for_each(|id, draft| {
            drafts.push((id, draft));
            Ok::<(), Diagnostic>(())
        })?;
        self.place_drafts(&drafts)
    }

    fn describe_functions(&mut self, unit: &mut CompileUnit, code: &ModuleCode) {
        let mut outliner = Outliner::new(unit.debug);
        let mut outlines = Vec::new();
        let mut seen = EntitySet::new();
        let mut shared = EntitySet::new();
        for (symbol, function) in code.iter().filter_map(|(symbol, function)| Some((symbol, function.as_deref()?))) {
            if let Definition::At(section, offset) = self.object.symbols[symbol].definition
                && !function.code.bytes.is_empty()
                && let Some(outline) = outliner.outline(function)
            {
                let own = outline.scopes[0].entry;
                if !seen.insert(own) {
                    shared.insert(own);
                }
                shared.extend(outline.scopes.iter().filter(|it| it.call.is_some()).map(|it| it.entry));
                outlines.push((self.add_temporary(section, offset), outline));
            }
        }
        let mut ranges = Vec::with_capacity(outlines.len());
        for (start, outline) in outlines {
            unit.add_function(&outline, start, &shared);
            ranges.push(Range::StartLength {
                begin: code::address(start, 0),
                length: outline.scopes[0].ranges[0].end.into(),
            });
        }
        if !ranges.is_empty() {
            let root = unit.dwarf.unit.root();
            unit.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            unit.set_ranges(root, ranges);
        }
    }

    pub fn place_drafts(&mut self, drafts: &[(gimli::SectionId, &Draft)]) -> Result<(), Diagnostic> {
        let mut placed = FxHashMap::default();
        for &(id, draft) in drafts.iter().filter(|(_, draft)| !draft.bytes.slice().is_empty()) {
            let is_strings = matches!(id, gimli::SectionId::DebugStr | gimli::SectionId::DebugLineStr);
            let flags = if is_strings { SectionFlags::STRINGS } else { SectionFlags::empty() };
            let align = if id == gimli::SectionId::DebugFrame { Align::new(8) } else { Align::BYTE };
            let section = self.add_section(id.name().into(), SectionKind::Bytes, flags, None);
            let bytes = draft.bytes.slice();
            self.append(section, bytes, bytes.len() as u64, align, Loc::UNKNOWN)?;
            placed.insert(id, section);
        }
        let machine = self.object.machine();
        for (id, draft) in drafts {
            for reloc in &draft.relocs {
                let symbol = match reloc.target {
                    RelocationTarget::Symbol(symbol) => SymbolId::from_u32(symbol as u32),
                    RelocationTarget::Section(section) => self.object.sections[placed[&section]].symbol,
                };
                let kind = match self.object.symbols[symbol].kind {
                    SymbolType::ThreadLocal => machine.thread_offset,
                    _ => machine.data_reloc(reloc.size, false),
                };
                let kind = kind.expect("addresses and offsets can be relocated");
                let reloc = Reloc { offset: reloc.offset as u32, kind, symbol, addend: reloc.addend };
                self.object.sections[placed[id]].relocs.push(reloc);
            }
        }
        Ok(())
    }
}
