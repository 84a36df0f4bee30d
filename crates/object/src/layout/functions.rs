//! Places a function: its prefix, its code in one or two parts, and its constants.

use graver_codegen::{Chunk, CompiledFunction, RelocTarget};
use graver_ir::{Align, Diagnostic, Loc, SymbolId, Temperature, Variable};
use graver_platform::{RelocKind, SymbolType, UnwindFormat};

use super::{ObjectBuilder, prefix_of};
use crate::model::{Definition, Reloc, SectionId, Symbol};
use crate::parts::CodePlace;
use crate::sections::SectionClass;

impl ObjectBuilder<'_> {
    pub(super) fn place_function(&mut self, id: SymbolId, function: &CompiledFunction) -> Result<(), Diagnostic> {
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
}
