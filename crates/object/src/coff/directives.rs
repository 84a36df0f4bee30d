//! What an object asks of the linker: exports, alignments and libraries, and the slots that stand in for a global offset
//! table.

use graver_ir::{Align, Diagnostic, DllStorage, Loc, SymbolId, Visibility};
use graver_platform::{GotUse, RelocKind, RuntimeLibrary, SectionFlags, SectionKind, SymbolType};

use super::names;
use crate::layout::ObjectBuilder;
use crate::model::Definition;

/// Microsoft's linker aligns a common symbol by its size, up to this.
const MAX_IMPLIED_ALIGN: u64 = 32;

impl ObjectBuilder<'_> {
    /// An import's address is in the slot `__imp_NAME`. Any other gets a slot here, which MinGW's start-up code fills if
    /// the symbol turns out to be in a library.
    pub fn replace_global_offset_table(&mut self) -> Result<(), Diagnostic> {
        for section in self.object.sections.keys() {
            for index in 0..self.object.sections[section].relocs.len() {
                let reloc = self.object.sections[section].relocs[index];
                if let RelocKind::Got(GotUse::Relative | GotUse::Relaxable | GotUse::RelaxableWithRex) = reloc.kind {
                    let slot = self.address_slot(reloc.symbol)?;
                    let reloc = &mut self.object.sections[section].relocs[index];
                    reloc.kind = RelocKind::RELATIVE_32;
                    reloc.symbol = slot;
                }
            }
        }
        Ok(())
    }

    fn address_slot(&mut self, id: SymbolId) -> Result<SymbolId, Diagnostic> {
        let declared = self.module.symbols.get(id);
        if declared.is_some_and(|symbol| symbol.dll_storage == DllStorage::Import && !symbol.is_defined()) {
            let name = [b"__imp_", &*self.object.symbols[id].name].concat();
            return Ok(self.named_symbol(&name));
        }
        self.slot_for(id)
    }

    pub fn place_directives(&mut self) -> Result<(), Diagnostic> {
        let mut text = Vec::new();
        for option in self.module.linker_options.iter().flatten() {
            text.push(b' ');
            text.extend_from_slice(option);
        }
        for id in self.module.symbols.keys() {
            let symbol = &self.object.symbols[id];
            if symbol.definition != Definition::Undefined && !symbol.is_local() {
                self.add_directives_for(id, &mut text)?;
            }
        }
        if !text.is_empty() {
            let section =
                self.object.add_section(names::DIRECTIVES.into(), SectionKind::Notes, SectionFlags::EXCLUDED, None);
            self.append(section, &text, text.len() as u64, Align::BYTE, Loc::UNKNOWN)?;
        }
        Ok(())
    }

    fn add_directives_for(&mut self, id: SymbolId, text: &mut Vec<u8>) -> Result<(), Diagnostic> {
        let declared = &self.module.symbols[id];
        let symbol = &mut self.object.symbols[id];
        let is_msvc = self.object.platform.library == RuntimeLibrary::Msvc;
        let mut add = |option: &str, suffix: &str| {
            if symbol.name.iter().any(|byte| matches!(byte, b'"' | b',' | b'\n')) {
                return Err(Diagnostic::unsupported(
                    declared.loc,
                    "telling the linker a name with `\"`, `,` or a newline",
                ));
            }
            text.extend([b" ", option.as_bytes(), b":\"", &symbol.name, b"\"", suffix.as_bytes()].concat());
            Ok(())
        };
        let is_function = symbol.kind == SymbolType::Function;
        match (declared.dll_storage, is_msvc) {
            (DllStorage::Export, true) => add("/EXPORT", if is_function { "" } else { ",DATA" })?,
            (DllStorage::Export, false) => add("-export", if is_function { "" } else { ",data" })?,
            // A library that marks no export gets all its symbols exported.
            (_, false) if symbol.visibility == Visibility::Hidden => add("-exclude-symbols", "")?,
            _ => {}
        }
        if is_msvc && declared.is_retained_by_linker {
            add("/INCLUDE", "")?;
        }
        match symbol.definition {
            Definition::Common(align) if !is_msvc => add("-aligncomm", &format!(",{}", align.bytes().ilog2()))?,
            Definition::Common(align) if align.bytes() > MAX_IMPLIED_ALIGN => {
                return Err(Diagnostic::unsupported(declared.loc, "a common symbol aligned to more than 32 bytes"));
            }
            Definition::Common(align) => symbol.size = symbol.size.next_multiple_of(align.bytes()),
            Definition::At(..) | Definition::Undefined => {}
        }
        Ok(())
    }
}
