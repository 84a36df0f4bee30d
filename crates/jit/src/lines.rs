//! Where in the source program each run of machine code came from, without the rest of the debug information.

use std::path::Path;

use graver_codegen::CompiledFunction;
use graver_ir::debug::{DebugInfo, EntryId, FileId, SourcePlace};
use graver_ir::{Loc, Module, SymbolId};
use graver_object::ModuleCode;
use rustc_hash::FxHashMap;

/// The input's own chains of inlined calls may be endless.
const MAX_INLINED_DEPTH: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct LineTable {
    /// The paths of files, and the names of functions.
    pub texts: Vec<String>,
    /// A call comes before what was inlined for it.
    pub places: Vec<Place>,
    /// By symbol, and then by offset.
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// This and the file are indices in [`LineTable::texts`].
    pub function: u32,
    pub file: u32,
    pub line: u32,
    pub column: u32,
    /// The call that the function was inlined for.
    pub call: Option<u32>,
}

/// The code of a place starts at this offset in a function.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub symbol: SymbolId,
    pub offset: u32,
    pub place: u32,
}

impl LineTable {
    pub fn new(module: &Module, code: &ModuleCode) -> LineTable {
        let Some(debug) = module.debug.as_deref() else { return LineTable::default() };
        let mut collector = Collector {
            debug,
            table: LineTable::default(),
            files: FxHashMap::default(),
            functions: FxHashMap::default(),
            places: FxHashMap::default(),
            stack: Vec::new(),
        };
        for (symbol, function) in code.iter() {
            if let Some(function) = function {
                collector.add_function(symbol, function);
            }
        }
        collector.table
    }

    pub fn rows_of(&self, symbol: SymbolId) -> &[Row] {
        let rows = &self.rows[self.rows.partition_point(|row| row.symbol < symbol)..];
        &rows[..rows.partition_point(|row| row.symbol == symbol)]
    }

    /// The place of the code at an offset in a function, and then the calls that it was inlined for.
    pub fn stack_at(&self, symbol: SymbolId, offset: usize) -> impl Iterator<Item = Place> {
        let rows = self.rows_of(symbol);
        let row = rows[..rows.partition_point(|row| row.offset as usize <= offset)].last();
        let place = |index: u32| self.places[index as usize];
        std::iter::successors(row.map(|row| place(row.place)), move |inner| inner.call.map(place))
    }

    pub fn text(&self, index: u32) -> &str {
        &self.texts[index as usize]
    }
}

struct Collector<'d> {
    debug: &'d DebugInfo,
    table: LineTable,
    files: FxHashMap<FileId, u32>,
    /// The name of the function that each scope is in.
    functions: FxHashMap<EntryId, u32>,
    places: FxHashMap<Place, u32>,
    /// The stack at hand, innermost first.
    stack: Vec<SourcePlace>,
}

impl Collector<'_> {
    /// Code without a place continues the place before it, and the prologue has the function's first.
    fn add_function(&mut self, symbol: SymbolId, function: &CompiledFunction) {
        let Some((first, _)) = function.location_table.first_place() else { return };
        let first_row = self.table.rows.len();
        for &(offset, loc) in [(0, first)].iter().chain(&function.locations) {
            let Some(place) = self.place_of(function, loc) else { continue };
            match self.table.rows[first_row..].last_mut() {
                Some(last) if last.place == place => {}
                Some(last) if last.offset == offset => last.place = place,
                _ => self.table.rows.push(Row { symbol, offset, place }),
            }
        }
    }

    fn place_of(&mut self, function: &CompiledFunction, loc: Loc) -> Option<u32> {
        let (debug, locations) = (self.debug, &function.location_table);
        locations.place(loc)?;
        for loc in std::iter::successors(Some(loc), |&inner| locations.inlined_at(inner)) {
            let call_of = |place: &SourcePlace| place.inlined_at.expand().map(|call| debug.places[call]);
            self.stack.extend(std::iter::successors(locations.place(loc), call_of).take(MAX_INLINED_DEPTH));
        }
        let mut call = None;
        while let Some(SourcePlace { file, line, column, scope, .. }) = self.stack.pop() {
            let place = Place { function: self.function_name(scope), file: self.path(file), line, column, call };
            let index = *self.places.entry(place).or_insert(self.table.places.len() as u32);
            if index as usize == self.table.places.len() {
                self.table.places.push(place);
            }
            call = Some(index);
        }
        call
    }

    fn path(&mut self, file: FileId) -> u32 {
        if let Some(&known) = self.files.get(&file) {
            return known;
        }
        let part = |text| String::from_utf8_lossy(self.debug.text(text));
        let path = Path::new(&*part(self.debug.files[file].directory)).join(&*part(self.debug.files[file].name));
        let index = self.add_text(path.as_os_str().as_encoded_bytes());
        self.files.insert(file, index);
        index
    }

    fn function_name(&mut self, scope: EntryId) -> u32 {
        if let Some(&known) = self.functions.get(&scope) {
            return known;
        }
        let index = self.add_text(self.debug.function_name(scope));
        self.functions.insert(scope, index);
        index
    }

    fn add_text(&mut self, text: &[u8]) -> u32 {
        self.table.texts.push(String::from_utf8_lossy(text).into_owned());
        self.table.texts.len() as u32 - 1
    }
}
