//! The source's declarations. A unit has only those that it refers to, and its own copy of each.

use gimli::constants::*;
use gimli::write::LineStringTable;
use graver_ir::SymbolId;
use graver_ir::debug::{Attribute, DebugInfo, EntryId, FileId};
use rustc_hash::FxHashMap;

use super::lines::LineTable;
use super::locations::LocationBuffers;
use super::tables::Tables;
use super::tree::{DieId, DieTree, DieValue};
use crate::model::ObjectFile;

/// The compilation unit that is being written.
pub struct CompileUnit<'u, 'd> {
    pub debug: &'d DebugInfo,
    pub object: &'d ObjectFile<'d>,
    pub tree: &'u mut DieTree,
    pub tables: &'u mut Tables<'d>,
    pub lines: LineTable<'d>,
    pub line_strings: &'u mut LineStringTable,
    /// The entry that a call names, for each function that has one yet.
    pub functions: FxHashMap<SymbolId, DieId>,
    /// The call sites that are yet to name their callees.
    pub call_sites: Vec<(DieId, SymbolId)>,
    pub buffers: LocationBuffers,
    pub entries: FxHashMap<EntryId, DieId>,
    /// The entries that have been made, but are still empty.
    pub unfilled: Vec<(EntryId, DieId)>,
}

impl CompileUnit<'_, '_> {
    pub fn file(&mut self, id: FileId) -> DieValue {
        DieValue::Unsigned(self.lines.file_number(id, self.line_strings))
    }

    /// Recursion is bounded by `DebugEntry::MAX_DEPTH`.
    pub fn entry(&mut self, id: EntryId) -> DieId {
        if let Some(&known) = self.entries.get(&id) {
            return known;
        }
        let parent = self.debug.entries[id].parent.expand().map_or(DieTree::ROOT, |parent| self.entry(parent));
        // Children are made together, so that they keep their order.
        let mut next = self.unfilled.len();
        self.make(id, parent);
        while let Some(&(id, die)) = self.unfilled.get(next) {
            next += 1;
            for &child in &self.debug.entries[id].children {
                self.make(child, die);
            }
        }
        self.entries[&id]
    }

    fn make(&mut self, id: EntryId, parent: DieId) {
        self.entries.entry(id).or_insert_with(|| {
            let die = self.tree.add(parent, DwTag(self.debug.entries[id].tag));
            self.unfilled.push((id, die));
            die
        });
    }

    /// Gives each entry its attributes, which may ask for more entries.
    pub fn fill(&mut self) {
        while let Some((id, die)) = self.unfilled.pop() {
            for &(name, value) in &self.debug.entries[id].attributes {
                let value = self.value(value);
                self.tree.set(die, DwAt(name), value);
            }
        }
    }

    fn value(&mut self, attribute: Attribute) -> DieValue {
        match attribute {
            Attribute::Flag => DieValue::Flag,
            Attribute::Unsigned(number) => DieValue::Unsigned(number),
            Attribute::Signed(number) => DieValue::Signed(number),
            Attribute::Text(text) => DieValue::Text(self.tables.string(self.debug.text(text))),
            Attribute::File(file) => self.file(file),
            Attribute::Entry(entry) => DieValue::Entry(self.entry(entry)),
            // gdb knows no shorter form.
            Attribute::VirtualSlot(index) => self.tree.expression(|out| {
                out.op(DW_OP_constu);
                out.unsigned(index);
            }),
            Attribute::VirtualBase(distance) => self.tree.expression(|out| {
                out.bytes.extend([DW_OP_dup.0, DW_OP_deref.0, DW_OP_constu.0]);
                out.unsigned(distance);
                out.bytes.extend([DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
            }),
        }
    }
}
