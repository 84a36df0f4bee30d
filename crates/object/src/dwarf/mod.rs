//! DWARF for debuggers and profilers: lines, functions, inlined calls, types and variables.

mod bytes;
mod code;
mod entries;
mod lines;
mod locations;
mod scopes;
mod tables;
mod tree;
mod units;

use gimli::write::RelocationTarget;
use graver_ir::debug::{DebugInfo, UnitId};
use graver_ir::{Align, Diagnostic, EntityRef, Loc, SymbolId};
use graver_platform::{ObjectFormat, SectionFlags, SectionKind, SymbolType};
use rustc_hash::FxHashMap;

use crate::layout::{ModuleCode, ObjectBuilder, SplitDwarf};
use crate::model::{Definition, ObjectFile, Reloc};
use bytes::DebugBytes;
use code::DescribedFunction;
use scopes::Outliner;
use units::{Sections, UnitContents, UnitWriter};

impl ObjectBuilder<'_> {
    /// Everything else must have its place.
    pub fn place_debug_info(&mut self, debug: &DebugInfo, code: &ModuleCode) -> Result<(), Diagnostic> {
        let refuse = |error| Diagnostic::new(Loc::UNKNOWN, format!("cannot write the debug information: {error}"));
        let contents = self.sort_into_units(debug, code);
        let mut writer = UnitWriter::new(debug, &self.object);
        let Some(mode) = self.options.split_dwarf else {
            for (source, contents) in debug.units.values().zip(&contents) {
                writer.add_unit(source, contents).map_err(refuse)?;
            }
            let sections = writer.finish().map_err(refuse)?;
            return self.place_debug_sections(&sections);
        };
        let ([contents], 5..) = (&contents[..], debug.version) else {
            return Err(Diagnostic::unsupported(Loc::UNKNOWN, "split DWARF before version 5, or of several units"));
        };
        let [kept, split] = writer.split(&debug.units[UnitId::new(0)], contents).map_err(refuse)?;
        self.place_debug_sections(&kept)?;
        match mode {
            SplitDwarf::InObject => self.object.add_split_sections(split),
            SplitDwarf::Apart => {
                let mut file = ObjectFile::empty(self.module, self.object.platform, self.options.debug_compression);
                file.add_split_sections(split);
                self.object.split_dwarf = Some(file.to_elf());
            }
        }
        Ok(())
    }

    fn sort_into_units<'c>(&self, debug: &DebugInfo, code: &'c ModuleCode) -> Vec<UnitContents<'c>> {
        let contents_of = |roots: &Vec<_>| UnitContents { roots: roots.clone(), ..UnitContents::default() };
        let mut units: Vec<UnitContents> = debug.units.values().map(|unit| contents_of(&unit.roots)).collect();
        let mut outliner = Outliner::new(debug);
        for (symbol, function) in code.iter().filter_map(|(symbol, function)| Some((symbol, function.as_deref()?))) {
            if let Some(place) = self.code_places[symbol]
                && !function.code.bytes.is_empty()
                && let Some(outline) = outliner.outline(function)
            {
                let unit = debug.unit_of(outline.scopes[0].entry);
                units[unit.index()].functions.push(DescribedFunction { symbol, place, outline });
            }
        }
        for &(symbol, entry) in &debug.variables {
            if self.object.symbols[symbol].definition != Definition::Undefined {
                units[debug.unit_of(entry).index()].variables.push((symbol, entry));
            }
        }
        units
    }

    pub fn place_debug_sections(&mut self, sections: &[(gimli::SectionId, DebugBytes)]) -> Result<(), Diagnostic> {
        let mut placed = FxHashMap::default();
        for (id, contents) in sections.iter().filter(|(_, contents)| !contents.is_empty()) {
            let is_strings = matches!(id, gimli::SectionId::DebugStr | gimli::SectionId::DebugLineStr);
            let flags = if is_strings { SectionFlags::STRINGS } else { SectionFlags::empty() };
            let align = if *id == gimli::SectionId::DebugFrame { Align::new(8) } else { Align::BYTE };
            let name = match self.object.platform.format {
                ObjectFormat::Elf | ObjectFormat::Coff => id.name().into(),
                ObjectFormat::MachO => crate::macho::names::of_debug_section(id.name()),
            };
            let section = self.object.add_section(name.into(), SectionKind::Bytes, flags, None);
            self.append(section, &contents.bytes, contents.len() as u64, align, Loc::UNKNOWN)?;
            placed.insert(id, section);
        }
        let machine = self.object.machine();
        for (id, contents) in sections {
            for reloc in &contents.relocs {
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

impl ObjectFile<'_> {
    fn add_split_sections(&mut self, sections: Sections) {
        for (id, contents) in sections.into_iter().filter(|(_, contents)| !contents.is_empty()) {
            let name = id.dwo_name().expect("only such sections are split off");
            let mut flags = SectionFlags::EXCLUDED;
            flags.set(SectionFlags::STRINGS, id == gimli::SectionId::DebugStr);
            let section = self.add_section(name.into(), SectionKind::Bytes, flags, None);
            self.sections[section].size = contents.len() as u64;
            self.sections[section].bytes = contents.bytes;
        }
    }
}
