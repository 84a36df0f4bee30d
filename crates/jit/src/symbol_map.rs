//! What lies at each address of the code in memory: for profilers, backtraces and the embedder.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use graver_ir::SymbolId;
use graver_object::{Definition, ObjectFile, SectionId};
use graver_platform::{SectionFlags, SymbolType};

use crate::lines::LineTable;
use crate::lock;

/// A function or a variable in memory.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct CodeSymbol {
    /// The module's name for it.
    pub name: String,
    /// Where it starts.
    pub address: usize,
    /// In bytes.
    pub size: usize,
    /// It is a function, not a variable.
    pub is_function: bool,
}

/// A function's part in what the code at one address does.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct SourceFrame {
    /// The source's name for the function or, without source lines, the module's.
    pub function: String,
    /// `None` without source lines.
    pub file: Option<String>,
    /// Counted from 1. Zero if it is unknown.
    pub line: u32,
    /// Counted from 1. Zero if it is unknown.
    pub column: u32,
}

/// The named definitions of one image, but for thread-local ones. Each lies wholly within the image's pages.
pub(crate) struct SymbolMap {
    names: Vec<u8>,
    /// By rising address.
    symbols: Vec<MappedSymbol>,
    pub lines: LineTable,
}

pub(crate) struct MappedSymbol {
    pub id: SymbolId,
    name: Range<usize>,
    pub address: usize,
    pub size: usize,
    is_function: bool,
}

impl SymbolMap {
    /// `commons` are the addresses of the variables that are in no section.
    pub fn new(
        object: &ObjectFile,
        address_of: impl Fn(SectionId) -> usize,
        commons: impl Iterator<Item = (SymbolId, usize)>,
        lines: LineTable,
    ) -> SymbolMap {
        let placed = object.symbols.iter().filter_map(|(id, symbol)| {
            let Definition::At(home, offset) = symbol.definition else { return None };
            let section = &object.sections[home];
            // An alias may lie outside its section, and inline assembly may claim any size.
            let room = section.size.checked_sub(offset)?;
            let address = address_of(home) + offset as usize;
            section.has(SectionFlags::LOADED).then_some((id, address, symbol.size.min(room)))
        });
        let commons = commons.map(|(id, address)| (id, address, object.symbols[id].size));
        let mut map = SymbolMap { names: Vec::new(), symbols: Vec::new(), lines };
        for (id, address, size) in placed.chain(commons) {
            let symbol = &object.symbols[id];
            if matches!(symbol.kind, SymbolType::Function | SymbolType::Variable) {
                let name = map.names.len()..map.names.len() + symbol.name.len();
                map.names.extend_from_slice(&symbol.name);
                let is_function = symbol.kind == SymbolType::Function;
                map.symbols.push(MappedSymbol { id, name, address, size: size as usize, is_function });
            }
        }
        map.symbols.sort_by_key(|symbol| symbol.address);
        map
    }

    pub fn name(&self, symbol: &MappedSymbol) -> &[u8] {
        &self.names[symbol.name.clone()]
    }

    pub fn named(&self, name: &[u8]) -> Option<&MappedSymbol> {
        self.symbols.iter().find(|symbol| self.name(symbol) == name)
    }

    pub fn functions(&self) -> impl Iterator<Item = &MappedSymbol> {
        self.symbols.iter().filter(|symbol| symbol.is_function)
    }

    pub fn listing(&self) -> impl Iterator<Item = CodeSymbol> {
        self.symbols.iter().map(|symbol| CodeSymbol {
            name: String::from_utf8_lossy(self.name(symbol)).into_owned(),
            address: symbol.address,
            size: symbol.size,
            is_function: symbol.is_function,
        })
    }

    fn frames_at(&self, address: usize) -> Vec<SourceFrame> {
        let started = &self.symbols[..self.symbols.partition_point(|symbol| symbol.address <= address)];
        let Some(last) = started.last().filter(|last| last.is_function && address - last.address < last.size) else {
            return Vec::new();
        };
        // An alias shares the address, but has no lines.
        let mut synonyms = started.iter().rev().take_while(|symbol| symbol.address == last.address);
        let function = synonyms.find(|symbol| !self.lines.rows_of(symbol.id).is_empty()).unwrap_or(last);
        let frames = self.lines.stack_at(function.id, address - function.address).map(|place| SourceFrame {
            function: self.lines.text(place.function).into(),
            file: Some(self.lines.text(place.file).into()),
            line: place.line,
            column: place.column,
        });
        let mut frames: Vec<SourceFrame> = frames.collect();
        if frames.is_empty() {
            let function = String::from_utf8_lossy(self.name(function)).into_owned();
            frames.push(SourceFrame { function, file: None, line: 0, column: 0 });
        }
        frames
    }
}

/// The maps of a linker's images, by the images' starts.
#[derive(Default)]
pub(crate) struct SymbolMaps(Mutex<BTreeMap<usize, Arc<SymbolMap>>>);

/// Keeps one image's map known.
pub(crate) struct MapRegistration {
    pub map: Arc<SymbolMap>,
    start: usize,
    maps: Arc<SymbolMaps>,
}

impl SymbolMaps {
    pub fn register(self: &Arc<SymbolMaps>, start: usize, map: SymbolMap) -> MapRegistration {
        let map = Arc::new(map);
        lock(&self.0).insert(start, map.clone());
        MapRegistration { map, start, maps: self.clone() }
    }

    /// Innermost first. Empty unless the address is in a function.
    pub fn frames_at(&self, address: usize) -> Vec<SourceFrame> {
        let maps = lock(&self.0);
        maps.range(..=address).next_back().map_or(Vec::new(), |(_, map)| map.frames_at(address))
    }
}

impl Drop for MapRegistration {
    fn drop(&mut self) {
        lock(&self.maps.0).remove(&self.start);
    }
}
