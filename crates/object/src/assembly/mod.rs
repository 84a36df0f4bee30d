//! Writes an object as input for the GNU assembler, after the module's own assembly.
//!
//! Unwind tables, jump tables and line tables hold offsets into the code, so the text must assemble to instructions of
//! the very same lengths. An instruction that might not is written as bytes, and each function ends in a check that
//! makes the assembler fail if its size has changed. Inline assembly is written as it came, and padded to the size that
//! it had alone.

mod passages;

use std::fmt::Write;

use graver_ir::{Diagnostic, EntityRef, Loc, SymbolId, Visibility};
use graver_platform::{RelocKind, SectionFlags, SectionKind, SymbolType};
use rustc_hash::FxHashSet;

use crate::model::{Definition, ObjectFile, Passage, Reloc, Section, SectionId, SectionRole, Symbol, SymbolBinding};

pub trait Disassembler {
    /// Decodes the instruction at `offset` of a section. `relocs` are those from there on.
    fn decode(&mut self, code: &[u8], offset: usize, relocs: &[Reloc], names: &dyn Names) -> Instruction;
}

/// What a [`Disassembler`] calls things.
pub trait Names {
    /// A symbol plus an offset. A suffix, such as `@GOTPCREL`, asks for the symbol's entry in a table.
    fn symbol_as(&self, symbol: SymbolId, suffix: &str, offset: i64) -> String;

    /// A symbol plus an offset, after a prefix that asks for its entry in a table.
    fn table_entry(&self, symbol: SymbolId, offset: i64) -> String;

    /// A place in the current section.
    fn label(&self, offset: usize) -> String;
}

pub struct Instruction {
    pub length: usize,
    pub text: String,
    /// The text assembles to the same length, and to the same relocations.
    pub is_exact: bool,
    /// Where it branches to, if the text says so with a label.
    pub target: Option<usize>,
}

/// The names that code in one section uses.
struct SectionNames<'o, 'm> {
    object: &'o ObjectFile<'m>,
    id: SectionId,
}

impl SectionNames<'_, '_> {
    fn decode(&self, mut at: usize, end: usize, disassembler: &mut dyn Disassembler) -> Vec<(usize, Instruction)> {
        let section = &self.object.sections[self.id];
        let mut instructions = Vec::new();
        while at < end {
            let relocs = &section.relocs[section.relocs.partition_point(|reloc| (reloc.offset as usize) < at)..];
            let instruction = disassembler.decode(&section.bytes[..end], at, relocs, self);
            let length = instruction.length;
            instructions.push((at, instruction));
            at += length;
        }
        instructions
    }

    fn symbol(&self, symbol: SymbolId, offset: i64) -> String {
        match self.object.symbols[symbol] {
            Symbol { kind: SymbolType::Section, definition: Definition::At(id, _), .. }
                if has_labelled_strings(&self.object.sections[id]) =>
            {
                SectionNames { id, ..*self }.label(offset as usize)
            }
            _ => self.symbol_as(symbol, "", offset),
        }
    }
}

/// The linker moves each string separately, so assembly must name it by a label, not by an offset from another.
fn has_labelled_strings(section: &Section) -> bool {
    section.role == SectionRole::DebugInfo && section.has(SectionFlags::STRINGS)
}

impl Names for SectionNames<'_, '_> {
    fn symbol_as(&self, symbol: SymbolId, suffix: &str, offset: i64) -> String {
        let is_direct = suffix.is_empty()
            && self.object.symbols[symbol].is_final
            && self.object.sections[self.id].has(SectionFlags::EXECUTABLE);
        let name = if is_direct { self.object.local_alias(symbol) } else { self.object.assembly_name(symbol) };
        if offset == 0 { name + suffix } else { format!("{name}{suffix}{offset:+}") }
    }

    fn table_entry(&self, symbol: SymbolId, offset: i64) -> String {
        let name = self.object.assembly_name(symbol);
        if offset == 0 { name } else { format!("{name}{offset:+}") }
    }

    fn label(&self, offset: usize) -> String {
        format!(".L{}_{offset:x}", self.id.index())
    }
}

impl ObjectFile<'_> {
    /// Without a disassembler, code is written as bytes.
    pub fn to_assembly(&self, mut disassembler: Option<&mut dyn Disassembler>) -> Result<Vec<u8>, Diagnostic> {
        let names = self.symbols.values().map(|symbol| &*symbol.name);
        let names = names.chain(self.sections.values().map(|section| &*section.name));
        let mut names = names.chain(self.module.comdats.values().map(|comdat| &*comdat.name));
        if let Some(name) = names.find(|name| !can_be_quoted(name)) {
            return Err(Diagnostic::unsupported(
                Loc::UNKNOWN,
                format!("the name `{}` in assembly", name.escape_ascii()),
            ));
        }
        let mut out = String::new();
        if !self.module.source_name.is_empty() && !self.module.source_name.contains(&0) {
            _ = writeln!(out, "\t.file \"{}\"", escaped(&self.module.source_name));
        }
        let mut definitions = vec![Vec::new(); self.sections.len()];
        let is_listed = self.listed_symbols();
        let section_names: FxHashSet<&[u8]> = self.sections.values().map(|section| &*section.name).collect();
        for (id, symbol) in &self.symbols {
            // The assembler would take the name for the section's start.
            if is_listed[id.index()]
                && !symbol.is_temporary
                && section_names.contains(&*symbol.name)
                && let Some(declared) = self.module.symbols.get(id)
            {
                let what = format!("in assembly, a symbol and a section both named `{}`", symbol.name.escape_ascii());
                return Err(Diagnostic::unsupported(declared.loc, what));
            }
            match symbol.definition {
                Definition::At(section, offset) => definitions[section.index()].push((offset, id)),
                _ if is_listed[id.index()] => self.write_declaration(&mut out, id),
                _ => {}
            }
        }
        // A section of ours must not be taken for one that other assembly declares, perhaps with other flags.
        let mut seen = self.sections_of_passages();
        seen.extend(self.sections_shared_with_module_assembly());
        let mut passage_count = 0;
        for ((id, section), mut definitions) in self.sections.iter().zip(definitions) {
            if Some(id) == self.producers {
                for producer in &crate::elf::notes::producers(self.module) {
                    _ = writeln!(out, "\t.ident \"{}\"", escaped(producer));
                }
                continue;
            }
            self.write_section_header(&mut out, id, !seen.insert(&section.name));
            definitions.sort_by_key(|&(offset, id)| (offset, self.symbols[id].kind != SymbolType::Section));
            let scope = SectionNames { object: self, id };
            let mut writer = SectionWriter {
                scope,
                section,
                relocs: &section.relocs,
                passages: &section.passages,
                passage_count: &mut passage_count,
                out: &mut out,
            };
            writer.write(&definitions, disassembler.as_deref_mut());
        }
        let stack_flags = if self.module.options.needs_executable_stack { "x" } else { "" };
        _ = writeln!(out, "\n\t.section .note.GNU-stack,\"{stack_flags}\",@progbits");
        Ok([self.preamble(disassembler.is_some()), out.into_bytes()].concat())
    }

    /// A function's instructions, each with its offset in the function, and its label if a branch goes there.
    pub fn listing(
        &self,
        function: SymbolId,
        disassembler: &mut dyn Disassembler,
    ) -> Vec<(u32, Option<String>, String)> {
        let Symbol { definition: Definition::At(id, start), size, .. } = self.symbols[function] else {
            return Vec::new();
        };
        let scope = SectionNames { object: self, id };
        let instructions = scope.decode(start as usize, (start + size) as usize, disassembler);
        let targets: FxHashSet<usize> = instructions.iter().filter_map(|(_, instruction)| instruction.target).collect();
        let row = |(at, instruction): (usize, Instruction)| {
            ((at - start as usize) as u32, targets.contains(&at).then(|| scope.label(at)), instruction.text)
        };
        instructions.into_iter().map(row).collect()
    }

    fn assembly_name(&self, id: SymbolId) -> String {
        match &self.symbols[id] {
            Symbol { is_temporary: true, name, .. } if name.is_empty() || resembles_own_label(name) => {
                format!(".Ltmp{}", id.index())
            }
            Symbol { is_temporary: true, name, .. } => quoted(&[b".L", &**name].concat()),
            Symbol { name, .. } => quoted(name),
        }
    }

    /// A second name for a definition, which the linker can't bind elsewhere.
    fn local_alias(&self, id: SymbolId) -> String {
        match &self.symbols[id] {
            Symbol { definition: Definition::At(..), kind, name, .. }
                if ![SymbolType::IndirectFunction, SymbolType::ThreadLocal].contains(kind) =>
            {
                quoted(&[b".L", &**name, b".local"].concat())
            }
            _ => self.assembly_name(id),
        }
    }

    fn write_declaration(&self, out: &mut String, id: SymbolId) {
        let symbol = &self.symbols[id];
        let name = self.assembly_name(id);
        let directives = [
            (symbol.binding == SymbolBinding::Global && symbol.definition != Definition::Undefined, "globl", ""),
            (symbol.binding == SymbolBinding::Weak, "weak", ""),
            (symbol.visibility == Visibility::Hidden, "hidden", ""),
            (symbol.visibility == Visibility::Protected, "protected", ""),
            (symbol.kind == SymbolType::Function, "type", ", @function"),
            (symbol.kind == SymbolType::Variable, "type", ", @object"),
            (symbol.kind == SymbolType::ThreadLocal, "type", ", @tls_object"),
            (symbol.kind == SymbolType::IndirectFunction, "type", ", @gnu_indirect_function"),
        ];
        for (_, directive, rest) in directives.into_iter().filter(|&(holds, ..)| holds) {
            _ = writeln!(out, "\t.{directive} {name}{rest}");
        }
        match symbol.definition {
            Definition::Common(align) => _ = writeln!(out, "\t.comm {name}, {}, {}", symbol.size, align.bytes()),
            Definition::At(..) => _ = writeln!(out, "\t.size {name}, {}", symbol.size),
            Definition::Undefined => {}
        }
    }

    fn write_section_header(&self, out: &mut String, id: SectionId, is_repeated: bool) {
        let section = &self.sections[id];
        let letters = [
            (SectionFlags::LOADED, 'a'),
            (SectionFlags::WRITABLE, 'w'),
            (SectionFlags::EXECUTABLE, 'x'),
            (SectionFlags::STRINGS, 'M'),
            (SectionFlags::STRINGS, 'S'),
            (SectionFlags::THREAD_LOCAL, 'T'),
            (SectionFlags::RETAINED, 'R'),
            (SectionFlags::EXCLUDED, 'e'),
        ];
        let flags = letters.into_iter().filter(|&(flag, _)| section.has(flag)).map(|(_, letter)| letter);
        let flags: String = flags.chain(section.link.map(|_| 'o')).chain(section.comdat.map(|_| 'G')).collect();
        let kind = match section.kind {
            SectionKind::Zeros => "nobits",
            SectionKind::Constructors => "init_array",
            SectionKind::Destructors => "fini_array",
            SectionKind::EarlyConstructors => "preinit_array",
            SectionKind::Notes => "note",
            SectionKind::Bytes => "progbits",
            SectionKind::Libraries => &format!("{:#x}", crate::elf::section_type(section.kind).0),
        };
        _ = write!(out, "\n\t.section {},\"{flags}\",@{kind}", quoted(&section.name));
        if section.has(SectionFlags::STRINGS) {
            _ = write!(out, ",{}", section.entry_size());
        }
        if let Some(link) = section.link {
            _ = write!(out, ",{}", self.assembly_name(self.sections[link].symbol));
        }
        if let Some(comdat) = section.comdat.map(|comdat| &self.module.comdats[comdat]) {
            _ = write!(out, ",{}{}", quoted(&comdat.name), if comdat.deduplicates { ",comdat" } else { "" });
        }
        if is_repeated {
            _ = write!(out, ",unique,{}", id.index());
        }
        _ = writeln!(out, "\n\t.p2align {}", section.align.log2());
    }
}

/// A stretch of a function.
enum CodeItem<'o> {
    Instruction(Instruction),
    Passage(&'o Passage),
}

struct SectionWriter<'o, 'm> {
    scope: SectionNames<'o, 'm>,
    section: &'o Section,
    /// Those not yet written.
    relocs: &'o [Reloc],
    passages: &'o [Passage],
    /// How many have been written, in all sections.
    passage_count: &'o mut usize,
    out: &'o mut String,
}

impl<'o> SectionWriter<'o, '_> {
    fn write(&mut self, definitions: &[(u64, SymbolId)], mut disassembler: Option<&mut (dyn Disassembler + '_)>) {
        let object = self.scope.object;
        if has_labelled_strings(self.section) {
            return self.write_strings();
        }
        let mut at = 0;
        let mut rest = definitions;
        while let Some(&(offset, _)) = rest.first().filter(|&&(offset, _)| offset <= self.section.size) {
            self.write_data(at, offset);
            let here = rest.iter().take_while(|&&(other, _)| other == offset).map(|&(_, id)| &object.symbols[id]);
            let size = here.filter(|symbol| symbol.kind == SymbolType::Function).map(|symbol| symbol.size).max();
            at = offset;
            self.write_labels(&mut rest, at);
            match (size, disassembler.as_deref_mut()) {
                (Some(size), Some(disassembler)) => {
                    at = offset + size;
                    self.write_function(offset as usize, at as usize, &mut rest, disassembler);
                }
                (Some(_), None) => at = self.write_up_to_last_passage(offset, &mut rest),
                (None, _) => {}
            }
        }
        self.write_data(at, self.section.size);
        // One that changes no bytes may lie at the very end.
        self.write_relocs(self.section.size as usize, usize::MAX);
        // An alias may lie outside the section.
        self.write_labels(&mut rest, u64::MAX);
    }

    /// The passages of the function at `start`, with its code between them as bytes. Returns where the last one ends.
    fn write_up_to_last_passage(&mut self, start: u64, definitions: &mut &[(u64, SymbolId)]) -> u64 {
        let mut at = start;
        let passages = self.take_passages(start);
        if !passages.is_empty() {
            _ = writeln!(self.out, "{}:", self.scope.label(start as usize));
        }
        for passage in passages {
            while let Some(&(offset, _)) = definitions.first().filter(|&&(offset, _)| offset <= passage.offset) {
                self.write_data(at, offset);
                at = at.max(offset);
                self.write_labels(definitions, at);
            }
            self.write_data(at, passage.offset);
            self.write_passage(passage);
            at = passage.end();
        }
        at
    }

    fn take_passages(&mut self, function: u64) -> &'o [Passage] {
        let count = self.passages.iter().take_while(|passage| passage.function == function).count();
        self.passages.split_off(..count).unwrap_or_default()
    }

    fn write_strings(&mut self) {
        let mut at = 0;
        for string in self.section.bytes.split_inclusive(|&byte| byte == 0) {
            _ = writeln!(self.out, "{}:\t.ascii \"{}\"", self.scope.label(at), escaped(string));
            at += string.len();
        }
    }

    /// Defines the symbols up to `at`, which is the current offset.
    fn write_labels(&mut self, definitions: &mut &[(u64, SymbolId)], at: u64) {
        let object = self.scope.object;
        while let [(offset, id), rest @ ..] = *definitions
            && *offset <= at
        {
            *definitions = rest;
            let symbol = &object.symbols[*id];
            if !symbol.is_temporary {
                self.out.push('\n');
                object.write_declaration(self.out, *id);
            }
            let name = object.assembly_name(*id);
            let alias = Some(object.local_alias(*id)).filter(|alias| symbol.is_final && *alias != name);
            for name in alias.into_iter().chain([name]) {
                _ = if *offset == at {
                    writeln!(self.out, "{name}:")
                } else {
                    writeln!(self.out, "\t.set {name}, {}", self.scope.symbol(self.section.symbol, *offset as i64))
                };
            }
        }
    }

    /// The instructions and the inline assembly of a function, each with its offset.
    fn take_items(
        &mut self,
        start: usize,
        end: usize,
        disassembler: &mut dyn Disassembler,
    ) -> Vec<(usize, CodeItem<'o>)> {
        let own = self.take_passages(start as u64);
        let mut decode = |from, to| {
            let instructions = self.scope.decode(from, to, disassembler).into_iter();
            instructions.map(|(at, instruction)| (at, CodeItem::Instruction(instruction)))
        };
        let mut items = Vec::new();
        let mut at = start;
        for passage in own {
            items.extend(decode(at, passage.offset as usize));
            items.push((passage.offset as usize, CodeItem::Passage(passage)));
            at = passage.end() as usize;
        }
        items.extend(decode(at, end));
        items
    }

    fn write_function(
        &mut self,
        start: usize,
        end: usize,
        definitions: &mut &[(u64, SymbolId)],
        disassembler: &mut dyn Disassembler,
    ) {
        let items = self.take_items(start, end, disassembler);
        let is_start = |target: usize| items.binary_search_by_key(&target, |&(at, _)| at).is_ok();
        let mut unwritten_labels = FxHashSet::from_iter([start]);
        for (_, item) in &items {
            if let CodeItem::Instruction(instruction) = item {
                unwritten_labels.extend(instruction.target);
            }
        }
        for &(at, ref item) in &items {
            self.write_labels(definitions, at as u64);
            if unwritten_labels.remove(&at) {
                _ = writeln!(self.out, "{}:", self.scope.label(at));
            }
            match item {
                CodeItem::Passage(passage) => self.write_passage(passage),
                CodeItem::Instruction(instruction)
                    if instruction.is_exact && instruction.target.is_none_or(is_start) =>
                {
                    _ = writeln!(self.out, "\t{}", instruction.text);
                    self.take_relocs(at + instruction.length);
                }
                CodeItem::Instruction(instruction) => {
                    let comment = format!("\t/* {} */", instruction.text.replace("*/", "* /"));
                    self.write_bytes(at, at + instruction.length, &comment);
                }
            }
        }
        _ = writeln!(self.out, "0:\t.org {}+{}; .org 0b\t/* checks the size */", self.scope.label(start), end - start);
    }

    fn take_relocs(&mut self, end: usize) -> Vec<Reloc> {
        let count = self.relocs.iter().take_while(|reloc| (reloc.offset as usize) < end).count();
        self.relocs.split_off(..count).unwrap_or_default().to_vec()
    }

    /// The relocations before `end`, each as a directive. `start` is the current offset.
    fn write_relocs(&mut self, start: usize, end: usize) {
        for Reloc { offset, kind, symbol, addend } in self.take_relocs(end) {
            let entry = &self.scope.object.symbols[symbol];
            let target = if kind.needs_only_address() {
                self.scope.symbol(symbol, addend)
            } else if entry.is_temporary && entry.kind != SymbolType::ThreadLocal {
                // Given a temporary name, the assembler would ask for the table entry of the section's start.
                let alias = format!("graver.local.{}", symbol.index());
                _ = writeln!(self.out, "\t.set {alias}, {}", self.scope.object.assembly_name(symbol));
                format!("{alias}{addend:+}")
            } else {
                self.scope.table_entry(symbol, addend)
            };
            let name = self.scope.object.reloc_name(kind).expect("an object has only relocations that ELF names");
            _ = writeln!(self.out, "\t.reloc .{:+}, {name}, {target}", i64::from(offset) - start as i64);
        }
    }

    /// Bytes with relocations of any kind.
    fn write_bytes(&mut self, start: usize, end: usize, comment: &str) {
        let machine = self.scope.object.machine();
        self.write_relocs(start, end);
        let bytes = &self.section.bytes[start..end];
        // Where an object tells instructions from data, the directive decides which they are.
        let is_words = machine.has_mapping_symbols
            && self.section.has(SectionFlags::EXECUTABLE)
            && (start | end).is_multiple_of(4)
            && !self.is_data(start, end);
        let (directive, values): (_, Vec<String>) = if is_words {
            let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
            ("inst", words.map(|word| format!("{word:#010x}")).collect())
        } else {
            ("byte", bytes.iter().map(|byte| format!("{byte:#04x}")).collect())
        };
        _ = writeln!(self.out, "\t.{directive} {}{comment}", values.join(","));
    }

    /// Whether inline assembly has put data among these bytes of code.
    fn is_data(&self, start: usize, end: usize) -> bool {
        let data = &self.section.data;
        let next = data.partition_point(|range| range.end <= start as u64);
        data.get(next).is_some_and(|range| range.start < end as u64)
    }

    fn write_data(&mut self, start: u64, end: u64) {
        let mut at = start as usize;
        let end = end as usize;
        let is_code = self.section.has(SectionFlags::EXECUTABLE);
        while at < end {
            let stop = self.relocs.first().map_or(end, |reloc| end.min(reloc.offset as usize));
            let plain = self.section.bytes.get(at..stop).unwrap_or_default();
            // Code is written a few bytes at a time, and would have its zeros counted again for each line.
            let zeros = if is_code { 0 } else { plain.iter().take_while(|&&byte| byte == 0).count() };
            let described = match self.relocs.first().map(|reloc| reloc.kind) {
                Some(RelocKind::Absolute { bytes }) => Some((bytes, "")),
                Some(RelocKind::Relative { bytes }) => Some((bytes, "-.")),
                _ => None,
            };
            // A directive for data has no room for a label or another relocation within its field.
            let limit = self.relocs.get(1).map_or(end, |next| end.min(next.offset as usize));
            at += match described {
                _ if self.section.kind == SectionKind::Zeros => self.write_zeros(end - at),
                _ if zeros > 4 => self.write_zeros(zeros),
                _ if at < stop && !is_code => {
                    let line = &plain[..plain.len().min(48)];
                    _ = writeln!(self.out, "\t.ascii \"{}\"", escaped(line));
                    line.len()
                }
                Some((size, base)) if !is_code && at + usize::from(size) <= limit => {
                    let Reloc { symbol, addend, .. } = self.take_relocs(at + 1)[0];
                    let directive = ["byte", "short", "long", "quad"][size.ilog2() as usize];
                    _ = writeln!(self.out, "\t.{directive} {}{base}", self.scope.symbol(symbol, addend));
                    size.into()
                }
                _ => {
                    let length = (end - at).min(if is_code && !self.is_data(at, at + 16) { 16 } else { 4 });
                    self.write_bytes(at, at + length, "");
                    length
                }
            };
        }
    }

    fn write_zeros(&mut self, count: usize) -> usize {
        _ = writeln!(self.out, "\t.zero {count}");
        count
    }
}

/// Whether `.L` and a private name may spell the label of a nameless symbol, of a place, or of a local alias.
fn resembles_own_label(name: &[u8]) -> bool {
    let number = name.strip_prefix(b"tmp").unwrap_or(name);
    number.first().is_some_and(u8::is_ascii_digit) || name.ends_with(b".local")
}

/// In an operand, the assembler knows no escapes, and takes `%` for a register even within quotes.
fn can_be_quoted(name: &[u8]) -> bool {
    let is_awkward = |c: char| c.is_ascii_control() || c == '"' || c == '\\';
    str::from_utf8(name).is_ok_and(|name| !name.starts_with('%') && !name.contains(is_awkward))
}

fn quoted(name: &[u8]) -> String {
    let text = String::from_utf8_lossy(name);
    let is_plain = name.iter().all(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'));
    if is_plain && name != b"." && name.first().is_some_and(|first| !first.is_ascii_digit()) {
        text.into_owned()
    } else {
        format!("\"{text}\"")
    }
}

fn escaped(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, &byte| {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:03o}"),
        }
        text
    })
}
