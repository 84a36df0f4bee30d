//! The bytes of a debug section, or of a part of one, with their relocations.

use gimli::leb128::write::Leb128;
use gimli::write::{Address, Relocation, RelocationTarget};
use gimli::{DwOp, SectionId};
use graver_ir::SymbolId;

use crate::unwind::Draft;

/// An offset from a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SymbolOffset {
    pub symbol: SymbolId,
    pub offset: i64,
}

impl SymbolOffset {
    pub fn new(symbol: SymbolId, offset: impl Into<i64>) -> SymbolOffset {
        SymbolOffset { symbol, offset: offset.into() }
    }
}

impl From<SymbolOffset> for Address {
    fn from(address: SymbolOffset) -> Address {
        Address::Symbol { symbol: address.symbol.as_u32() as usize, addend: address.offset }
    }
}

#[derive(Default)]
pub struct DebugBytes {
    pub bytes: Vec<u8>,
    pub relocs: Vec<Relocation>,
}

impl From<Draft> for DebugBytes {
    fn from(draft: Draft) -> DebugBytes {
        DebugBytes { bytes: draft.bytes.into_vec(), relocs: draft.relocs }
    }
}

impl DebugBytes {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.relocs.clear();
    }

    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    pub fn op(&mut self, op: DwOp) {
        self.byte(op.0);
    }

    pub fn half(&mut self, number: u16) {
        self.bytes.extend(number.to_le_bytes());
    }

    pub fn word(&mut self, number: u32) {
        self.bytes.extend(number.to_le_bytes());
    }

    pub fn long(&mut self, number: u64) {
        self.bytes.extend(number.to_le_bytes());
    }

    #[inline]
    pub fn unsigned(&mut self, number: impl Into<u64>) {
        let mut rest = number.into();
        while rest >= 0x80 {
            self.byte(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.byte(rest as u8);
    }

    pub fn signed(&mut self, number: i64) {
        self.bytes.extend_from_slice(Leb128::signed(number).bytes());
    }

    pub fn address(&mut self, address: SymbolOffset) {
        self.relocate(8, RelocationTarget::Symbol(address.symbol.as_u32() as usize), address.offset);
        self.long(0);
    }

    pub fn offset_in(&mut self, section: SectionId, offset: u32) {
        self.relocate(4, RelocationTarget::Section(section), offset.into());
        self.word(0);
    }

    fn relocate(&mut self, size: u8, target: RelocationTarget, addend: i64) {
        self.relocs.push(Relocation { offset: self.len(), size, target, addend, eh_pe: None });
    }

    pub fn append(&mut self, other: &DebugBytes) {
        self.append_part(other, 0..other.len());
    }

    pub fn append_part(&mut self, other: &DebugBytes, part: std::ops::Range<usize>) {
        let first = other.relocs.partition_point(|reloc| reloc.offset < part.start);
        for reloc in other.relocs[first..].iter().take_while(|reloc| reloc.offset < part.end) {
            self.relocs.push(Relocation { offset: self.len() + reloc.offset - part.start, ..*reloc });
        }
        self.bytes.extend_from_slice(&other.bytes[part]);
    }

    pub fn set_word(&mut self, offset: usize, number: u32) {
        self.bytes[offset..offset + 4].copy_from_slice(&number.to_le_bytes());
    }

    /// Begins a unit or a table, and returns where. It starts with a length, which [`Self::end_table`] fills in.
    pub fn begin_table(&mut self, version: u16) -> usize {
        let start = self.len();
        self.word(0);
        self.half(version);
        start
    }

    pub fn end_table(&mut self, start: usize) {
        self.set_word(start, (self.len() - start - 4) as u32);
    }
}
