//! A function's read-only data: constants that instructions read from memory, and jump tables.

use graver_ir::Align;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Default)]
pub struct Literals {
    pub(crate) bytes: Vec<u8>,
    pub(crate) align: Align,
    pub(crate) table_entries: Vec<TableEntry>,
    offsets: FxHashMap<SmallVec<[u8; 16]>, u32>,
}

/// Four bytes at `offset` hold the distance from `table` to where `edge` leads.
#[derive(Clone, Copy)]
pub(crate) struct TableEntry {
    pub table: u32,
    pub offset: u32,
    pub edge: u32,
}

impl Literals {
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.align = Align::BYTE;
        self.table_entries.clear();
        self.offsets.clear();
    }

    /// Returns the offset of these bytes, which are aligned to their size.
    pub fn add(&mut self, bytes: &[u8]) -> u32 {
        if let Some(&offset) = self.offsets.get(bytes) {
            return offset;
        }
        let offset = self.pad_to(bytes.len().next_power_of_two());
        self.bytes.extend_from_slice(bytes);
        self.offsets.insert(bytes.into(), offset);
        offset
    }

    /// Returns the offset of a new table with an entry for each of `edges`.
    pub(crate) fn add_table(&mut self, edges: &[u32]) -> u32 {
        let table = self.pad_to(4);
        for &edge in edges {
            let offset = self.bytes.len() as u32;
            self.table_entries.push(TableEntry { table, offset, edge });
            self.bytes.extend_from_slice(&[0; 4]);
        }
        table
    }

    fn pad_to(&mut self, align: usize) -> u32 {
        self.align = self.align.max(Align::new(align as u64));
        self.bytes.resize(self.bytes.len().next_multiple_of(align), 0);
        self.bytes.len() as u32
    }
}
