//! Moves the debug information that moved code refers to. Its compilation units stay apart from the target's.
//!
//! Entries refer to each other in cycles, so each gets its id first and its contents later, from a worklist.

use rustc_hash::FxHashMap;

use crate::debug::{
    Attribute, DebugEntry, DebugInfo, EntryId, File, FileId, PlaceId, SourcePlace, SourceUnit, Text, UnitId,
};
use crate::{Module, SecondaryMap, SymbolId};

/// What the source's ids have become.
#[derive(Default)]
pub(super) struct DebugMover {
    entries: SecondaryMap<EntryId, Option<EntryId>>,
    units: SecondaryMap<UnitId, Option<UnitId>>,
    files: SecondaryMap<FileId, Option<FileId>>,
    places: SecondaryMap<PlaceId, Option<PlaceId>>,
    /// The entries of each of the source's global variables.
    variables: FxHashMap<SymbolId, Vec<EntryId>>,
}

pub(super) struct DebugTransfer<'a> {
    moved: &'a mut DebugMover,
    source: &'a DebugInfo,
    target: &'a mut DebugInfo,
    /// The source's entries whose copies are still empty.
    unfilled: Vec<EntryId>,
}

impl DebugMover {
    pub fn new(source: &Module) -> DebugMover {
        let mut mover = DebugMover::default();
        for &(symbol, entry) in source.debug.iter().flat_map(|debug| &debug.variables) {
            mover.variables.entry(symbol).or_default().push(entry);
        }
        mover
    }

    pub fn between<'a>(&'a mut self, source: &'a Module, target: &'a mut Module) -> DebugTransfer<'a> {
        let source = source.debug.as_deref().expect("only a module with debug information has its ids");
        let is_new = target.debug.is_none();
        let target = target.debug.get_or_insert_default();
        let mut transfer = DebugTransfer { moved: self, source, target, unfilled: Vec::new() };
        transfer.target.has_variables |= source.has_variables;
        if is_new {
            transfer.target.version = source.version;
            transfer.unit(UnitId::from_u32(0));
        }
        transfer
    }

    /// Moves every unit, with the entries that it describes even if nothing refers to them.
    pub fn move_roots(&mut self, source: &Module, target: &mut Module) {
        for (id, unit) in source.debug.iter().flat_map(|debug| &debug.units) {
            let mut transfer = self.between(source, target);
            let moved = transfer.unit(id);
            for &root in &unit.roots {
                let root = transfer.entry(root);
                transfer.target.units[moved].roots.push(root);
            }
        }
    }

    pub fn move_variable(&mut self, source: &Module, target: &mut Module, symbol: SymbolId, moved: SymbolId) {
        for entry in self.variables.remove(&symbol).unwrap_or_default() {
            let mut transfer = self.between(source, target);
            let entry = transfer.entry(entry);
            transfer.target.variables.push((moved, entry));
        }
    }
}

impl DebugTransfer<'_> {
    fn text(&mut self, text: Text) -> Text {
        self.target.add_text(self.source.text(text))
    }

    fn copy_file(&mut self, file: File) -> File {
        File { directory: self.text(file.directory), name: self.text(file.name) }
    }

    /// Its roots stay behind.
    fn unit(&mut self, id: UnitId) -> UnitId {
        if let Some(moved) = self.moved.units[id] {
            return moved;
        }
        let SourceUnit { language, producer, main_file, split_file, roots: _ } = self.source.units[id];
        let producer = self.text(producer);
        let main_file = self.copy_file(main_file);
        let unit = SourceUnit { language, producer, main_file, split_file: self.text(split_file), roots: Vec::new() };
        *self.moved.units[id].insert(self.target.units.push(unit))
    }

    pub fn file(&mut self, id: FileId) -> FileId {
        if let Some(moved) = self.moved.files[id] {
            return moved;
        }
        let file = self.copy_file(self.source.files[id]);
        *self.moved.files[id].insert(self.target.files.push(file))
    }

    /// Moves an entry, and all that it leads to.
    pub fn entry(&mut self, id: EntryId) -> EntryId {
        let moved = self.reserve_entry(id);
        while let Some(next) = self.unfilled.pop() {
            self.fill_entry(next);
        }
        moved
    }

    fn reserve_entry(&mut self, id: EntryId) -> EntryId {
        if let Some(moved) = self.moved.entries[id] {
            return moved;
        }
        self.unfilled.push(id);
        *self.moved.entries[id].insert(self.target.entries.push(DebugEntry::default()))
    }

    fn fill_entry(&mut self, id: EntryId) {
        let mut entry = self.source.entries[id].clone();
        let DebugEntry { tag: _, parent, unit, attributes, children } = &mut entry;
        if let Some(own) = unit.expand() {
            *unit = self.unit(own).into();
        }
        if let Some(outer) = parent.expand() {
            *parent = self.reserve_entry(outer).into();
        }
        for child in children {
            *child = self.reserve_entry(*child);
        }
        for (_, value) in attributes {
            match value {
                Attribute::Text(text) => *text = self.text(*text),
                Attribute::File(file) => *file = self.file(*file),
                Attribute::Entry(other) => *other = self.reserve_entry(*other),
                Attribute::Flag
                | Attribute::Unsigned(_)
                | Attribute::Signed(_)
                | Attribute::VirtualBase(_)
                | Attribute::VirtualSlot(_) => {}
            }
        }
        let moved = self.reserve_entry(id);
        self.target.entries[moved] = entry;
    }

    /// Moves a place, and the chain of calls that it was inlined at, which may be a cycle.
    pub fn place(&mut self, id: PlaceId) -> PlaceId {
        let mut chain = Vec::new();
        let mut next = Some(id);
        while let Some(link) = next
            && self.moved.places[link].is_none()
        {
            let SourcePlace { file, line, column, scope, inlined_at } = self.source.places[link];
            let place = SourcePlace { file: self.file(file), line, column, scope: self.entry(scope), inlined_at };
            let moved = self.target.places.push(place);
            self.moved.places[link] = Some(moved);
            chain.push(moved);
            next = inlined_at.expand();
        }
        for link in chain {
            let call = &mut self.target.places[link].inlined_at;
            *call = call.expand().and_then(|call| self.moved.places[call]).into();
        }
        self.moved.places[id].expect("it is the start of the chain")
    }
}
