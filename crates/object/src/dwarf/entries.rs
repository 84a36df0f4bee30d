//! The source's declarations. Only those that something refers to are written.

use gimli::constants::*;
use gimli::write::{self, AttributeValue, DwarfUnit, Expression, LineProgram, LineString, UnitEntryId};
use gimli::{Encoding, Format, LineEncoding};
use graver_ir::SecondaryMap;
use graver_ir::debug::{Attribute, DebugInfo, EntryId, FileId};

/// The one compilation unit of an object.
pub struct CompileUnit<'d> {
    pub debug: &'d DebugInfo,
    pub dwarf: DwarfUnit,
    entries: SecondaryMap<EntryId, Option<UnitEntryId>>,
    files: SecondaryMap<FileId, Option<write::FileId>>,
    /// The entries that have been made, but are still empty.
    unfilled: Vec<EntryId>,
}

impl<'d> CompileUnit<'d> {
    pub fn new(debug: &'d DebugInfo) -> CompileUnit<'d> {
        let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: debug.version };
        let mut dwarf = DwarfUnit::new(encoding);
        let path = |text, default| Some(debug.text(text)).filter(|text| !text.is_empty()).unwrap_or(default);
        let directory = path(debug.main_file.directory, b".");
        let name = path(debug.main_file.name, b"<unknown>");
        let [in_lines, name_in_lines] =
            [directory, name].map(|it| LineString::new(it, encoding, &mut dwarf.line_strings));
        dwarf.unit.line_program =
            LineProgram::new(encoding, LineEncoding::default(), in_lines, None, name_in_lines, None);
        let mut unit = CompileUnit {
            debug,
            dwarf,
            entries: SecondaryMap::new(),
            files: SecondaryMap::new(),
            unfilled: Vec::new(),
        };
        let root = unit.dwarf.unit.root();
        let producer =
            [debug.text(debug.producer), concat!(", graver ", env!("CARGO_PKG_VERSION")).as_bytes()].concat();
        for (attribute, text) in [(DW_AT_producer, &producer[..]), (DW_AT_name, name), (DW_AT_comp_dir, directory)] {
            let text = AttributeValue::StringRef(unit.dwarf.strings.add(text));
            unit.set(root, attribute, text);
        }
        unit.set(root, DW_AT_language, AttributeValue::Language(DwLang(debug.language)));
        for &root in &debug.roots {
            unit.entry(root);
        }
        unit
    }

    pub fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(attribute, value);
    }

    pub fn file(&mut self, id: FileId) -> write::FileId {
        *self.files[id].get_or_insert_with(|| {
            let file = self.debug.files[id];
            let DwarfUnit { unit, line_strings, .. } = &mut self.dwarf;
            let encoding = unit.encoding();
            let directory = match self.debug.text(file.directory) {
                [] => unit.line_program.default_directory(),
                path => unit.line_program.add_directory(LineString::new(path, encoding, line_strings)),
            };
            let name = LineString::new(self.debug.text(file.name), encoding, line_strings);
            unit.line_program.add_file(name, directory, None)
        })
    }

    /// Recursion is bounded by `DebugEntry::MAX_DEPTH`.
    pub fn entry(&mut self, id: EntryId) -> UnitEntryId {
        if let Some(known) = self.entries[id] {
            return known;
        }
        let parent = match self.debug.entries[id].parent.expand() {
            Some(parent) => self.entry(parent),
            None => self.dwarf.unit.root(),
        };
        // Children are made together, so that they keep their order.
        let mut unmade = vec![(id, parent)];
        while let Some((id, parent)) = unmade.pop() {
            if self.entries[id].is_none() {
                let made = self.dwarf.unit.add(parent, DwTag(self.debug.entries[id].tag));
                self.entries[id] = Some(made);
                self.unfilled.push(id);
                unmade.extend(self.debug.entries[id].children.iter().rev().map(|&child| (child, made)));
            }
        }
        self.entries[id].expect("it has just been made")
    }

    /// Gives each entry its attributes, which may ask for more entries.
    pub fn fill(&mut self) {
        while let Some(id) = self.unfilled.pop() {
            let entry = self.entry(id);
            for &(attribute, value) in &self.debug.entries[id].attributes {
                let value = self.value(value);
                self.set(entry, DwAt(attribute), value);
            }
        }
    }

    fn value(&mut self, attribute: Attribute) -> AttributeValue {
        let mut expression = Expression::new();
        match attribute {
            Attribute::Flag => return AttributeValue::FlagPresent,
            Attribute::Unsigned(number) => return AttributeValue::Udata(number),
            Attribute::Signed(number) => return AttributeValue::Sdata(number),
            Attribute::Text(text) => return AttributeValue::StringRef(self.dwarf.strings.add(self.debug.text(text))),
            Attribute::File(file) => return AttributeValue::FileIndex(Some(self.file(file))),
            Attribute::Entry(entry) => return AttributeValue::UnitRef(self.entry(entry)),
            // gdb knows no shorter form.
            Attribute::VirtualSlot(index) => {
                let encoded = gimli::leb128::write::Leb128::unsigned(index);
                expression = Expression::raw([&[DW_OP_constu.0], encoded.bytes()].concat());
            }
            Attribute::VirtualBase(distance) => {
                expression.op(DW_OP_dup);
                expression.op_deref();
                expression.op_constu(distance);
                expression.op(DW_OP_minus);
                expression.op_deref();
                expression.op(DW_OP_plus);
            }
        }
        AttributeValue::Exprloc(expression)
    }
}
