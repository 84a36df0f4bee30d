//! A unit's line table.

use gimli::constants::*;
use gimli::write::{self, DebugLine, LineProgram, LineString, LineStringTable, StringTable};
use gimli::{Encoding, Format, LineEncoding};
use graver_ir::debug::{Attribute, DebugInfo, File, FileId};
use rustc_hash::FxHashMap;

use super::bytes::SymbolOffset;
use super::scopes::ScopeOutline;
use super::tables::ADDRESS_BYTES;
use crate::parts::CodePiece;
use crate::unwind::Draft;

pub struct LineTable<'d> {
    debug: &'d DebugInfo,
    program: LineProgram,
    files: FxHashMap<FileId, write::FileId>,
    /// The files in the order of their numbers, which gimli doesn't tell.
    ranks: FxHashMap<write::FileId, usize>,
}

/// The directory and the name of a unit's file, neither of them empty.
pub fn main_path(debug: &DebugInfo, file: File) -> [&[u8]; 2] {
    let or_else = |text, default| Some(debug.text(text)).filter(|text| !text.is_empty()).unwrap_or(default);
    [or_else(file.directory, b"."), or_else(file.name, b"<unknown>")]
}

impl<'d> LineTable<'d> {
    pub fn new(debug: &'d DebugInfo, main_file: File, strings: &mut LineStringTable) -> LineTable<'d> {
        let encoding = Encoding { address_size: ADDRESS_BYTES, format: Format::Dwarf32, version: debug.version };
        let [directory, name] = main_path(debug, main_file).map(|text| LineString::new(text, encoding, strings));
        let program = LineProgram::new(encoding, LineEncoding::default(), directory, None, name, None);
        let ranks = program.files().map(|(file, ..)| file).zip(0..).collect();
        LineTable { debug, program, files: FxHashMap::default(), ranks }
    }

    fn file(&mut self, id: FileId, strings: &mut LineStringTable) -> write::FileId {
        *self.files.entry(id).or_insert_with(|| {
            let file = self.debug.files[id];
            let encoding = self.program.encoding();
            let directory = match self.debug.text(file.directory) {
                [] => self.program.default_directory(),
                path => self.program.add_directory(LineString::new(path, encoding, strings)),
            };
            let name = LineString::new(self.debug.text(file.name), encoding, strings);
            let added = self.program.add_file(name, directory, None);
            let next = self.ranks.len();
            self.ranks.entry(added).or_insert(next);
            added
        })
    }

    /// What an attribute calls the file. DWARF 4 counts from one.
    pub fn file_number(&mut self, id: FileId, strings: &mut LineStringTable) -> u64 {
        let file = self.file(id, strings);
        self.ranks[&file] as u64 + u64::from(self.debug.version < 5)
    }

    /// Adds the rows of one part of a function.
    pub fn add_sequence(&mut self, outline: &ScopeOutline, code: &CodePiece, strings: &mut LineStringTable) {
        self.program.begin_sequence(Some(SymbolOffset::new(code.part, 0).into()));
        let declaration = &self.debug.entries[outline.scopes[0].entry];
        let is_entry = code.base == 0;
        if let (Some(Attribute::File(file)), Some(Attribute::Unsigned(line))) =
            (declaration.attribute(DW_AT_decl_file.0), declaration.attribute(DW_AT_decl_line.0))
            && is_entry
        {
            self.program.row().file = self.file(file, strings);
            self.program.row().line = line;
            self.program.generate_row();
        }
        let mut last = None;
        let mut last_line = None;
        // A cold part starts in the place that was in force there.
        let started = outline.rows.partition_point(|&(offset, _)| offset <= code.base);
        let first = if is_entry { 0 } else { started.saturating_sub(1) };
        for &(offset, place) in outline.rows[first..].iter().take_while(|&&(offset, _)| offset < code.range.end) {
            let position = Some((place.file, place.line, place.column));
            if position == last {
                continue;
            }
            last = position;
            let file = self.file(place.file, strings);
            let row = self.program.row();
            row.address_offset = offset.saturating_sub(code.base).into();
            row.file = file;
            row.line = place.line.into();
            row.column = place.column.into();
            row.prologue_end = is_entry && place.line != 0 && last_line.is_none();
            row.is_statement = place.line != 0 && last_line != Some((file, place.line));
            if place.line != 0 {
                last_line = Some((file, place.line));
            }
            self.program.generate_row();
        }
        self.program.end_sequence(code.range.len() as u64);
    }

    /// Returns its offset in `out`.
    pub fn write(&self, out: &mut DebugLine<Draft>, strings: &mut LineStringTable) -> write::Result<u32> {
        let offset = self.program.write(out, self.program.encoding(), strings, &mut StringTable::default())?;
        Ok(offset.0 as u32)
    }
}
