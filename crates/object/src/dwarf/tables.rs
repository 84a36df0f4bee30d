//! What entries refer to: strings, addresses, range lists and location lists. All units share one table of each.
//!
//! DWARF 5 names addresses and lists by index, and in a split unit strings too, which leaves it without relocations.
//! Elsewhere a string has an offset: GNU ld merges the ends of strings, which LLVM's verifier refuses in an index.

use std::ops::Range;

use gimli::SectionId;
use gimli::constants::*;
use graver_ir::SymbolId;
use rustc_hash::FxHashMap;

use super::bytes::{DebugBytes, SymbolOffset};
use crate::parts::CodePlace;

/// The sizes of DWARF 5's headers. A unit's base attributes point past them.
pub const INDEX_HEADER_BYTES: u32 = 8;
pub const LIST_HEADER_BYTES: u32 = 12;
pub const ADDRESS_BYTES: u8 = 8;

/// Range lists or location lists.
#[derive(Default)]
pub struct Lists {
    contents: DebugBytes,
    starts: Vec<u32>,
}

impl Lists {
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    /// Returns the index of the new list.
    fn begin(&mut self) -> u32 {
        self.starts.push(self.contents.len() as u32);
        self.starts.len() as u32 - 1
    }

    pub fn offset(&self, index: u32) -> u32 {
        self.starts[index as usize]
    }

    pub fn into_section(self, is_indexed: bool) -> DebugBytes {
        if !is_indexed || self.is_empty() {
            return self.contents;
        }
        let mut out = DebugBytes::default();
        let table = out.begin_table(5);
        out.bytes.extend([ADDRESS_BYTES, 0]);
        let count = self.starts.len() as u32;
        out.word(count);
        for start in self.starts {
            out.word(4 * count + start);
        }
        out.append(&self.contents);
        out.end_table(table);
        out
    }
}

#[derive(Default)]
pub struct Tables<'d> {
    /// This is DWARF 5.
    pub is_indexed: bool,
    /// No linker will see these strings and lists.
    pub is_split: bool,
    pub ranges: Lists,
    pub locations: Lists,
    strings: DebugBytes,
    string_starts: Vec<u32>,
    known_strings: FxHashMap<&'d [u8], u32>,
    addresses: Vec<SymbolOffset>,
    known_addresses: FxHashMap<SymbolOffset, u32>,
}

impl<'d> Tables<'d> {
    pub fn new(version: u16) -> Tables<'d> {
        Tables { is_indexed: version >= 5, ..Tables::default() }
    }

    /// Returns its index.
    pub fn string(&mut self, text: &'d [u8]) -> u32 {
        let next = self.string_starts.len() as u32;
        let index = *self.known_strings.entry(text).or_insert(next);
        if index == next {
            self.unshared_string(text);
        }
        index
    }

    pub fn unshared_string(&mut self, text: &[u8]) -> u32 {
        self.string_starts.push(self.strings.len() as u32);
        self.strings.bytes.extend_from_slice(text);
        self.strings.byte(0);
        self.string_starts.len() as u32 - 1
    }

    pub fn string_offset(&self, index: u32) -> u32 {
        self.string_starts[index as usize]
    }

    pub fn address_index(&mut self, address: SymbolOffset) -> u32 {
        *self.known_addresses.entry(address).or_insert_with(|| {
            self.addresses.push(address);
            self.addresses.len() as u32 - 1
        })
    }

    /// Adds the operation that pushes an address.
    pub fn push_address(&mut self, expression: &mut DebugBytes, address: SymbolOffset) {
        if self.is_indexed {
            expression.op(DW_OP_addrx);
            expression.unsigned(self.address_index(address));
        } else {
            expression.op(DW_OP_addr);
            expression.address(address);
        }
    }

    /// Each piece of code is given by offsets from a symbol. Returns the index of the list.
    pub fn add_ranges(&mut self, pieces: impl Iterator<Item = (SymbolId, Range<u32>)>) -> u32 {
        let mut lists = std::mem::take(&mut self.ranges);
        let index = lists.begin();
        let mut base = None;
        for (start, code) in pieces {
            if base.replace(start) != Some(start) {
                self.write_base(&mut lists.contents, DW_RLE_base_addressx.0, start);
            }
            self.write_pair(&mut lists.contents, DW_RLE_offset_pair.0, code);
        }
        self.write_end(&mut lists.contents, DW_RLE_end_of_list.0);
        self.ranges = lists;
        index
    }

    /// Each location is a range of the code at `place`, and a part of `expressions`.
    pub fn add_locations(
        &mut self,
        place: CodePlace,
        locations: &[(Range<u32>, Range<usize>)],
        expressions: &DebugBytes,
    ) -> u32 {
        let mut lists = std::mem::take(&mut self.locations);
        let index = lists.begin();
        let out = &mut lists.contents;
        let mut base = None;
        let pieces = locations.iter().flat_map(|(code, bytes)| place.pieces(code.clone()).map(move |it| (it, bytes)));
        for (piece, expression) in pieces {
            let (start, code) = piece.within_part();
            // In a split unit, gdb 13 doesn't add the base to a pair of offsets.
            if self.is_split {
                out.byte(DW_LLE_startx_length.0);
                out.unsigned(self.address_index(SymbolOffset::new(start, code.start)));
                out.unsigned(code.end - code.start);
            } else {
                if base.replace(start) != Some(start) {
                    self.write_base(out, DW_LLE_base_addressx.0, start);
                }
                self.write_pair(out, DW_LLE_offset_pair.0, code);
            }
            if self.is_indexed {
                out.unsigned(expression.len() as u64);
            } else {
                out.half(expression.len().try_into().expect("fragments and steps are few"));
            }
            out.append_part(expressions, expression.clone());
        }
        self.write_end(out, DW_LLE_end_of_list.0);
        self.locations = lists;
        index
    }

    fn write_base(&mut self, out: &mut DebugBytes, kind: u8, start: SymbolId) {
        let base = SymbolOffset::new(start, 0);
        if self.is_indexed {
            out.byte(kind);
            out.unsigned(self.address_index(base));
        } else {
            out.long(u64::MAX);
            out.address(base);
        }
    }

    fn write_pair(&self, out: &mut DebugBytes, kind: u8, code: Range<u32>) {
        if self.is_indexed {
            out.byte(kind);
            out.unsigned(code.start);
            out.unsigned(code.end);
        } else {
            out.long(code.start.into());
            out.long(code.end.into());
        }
    }

    fn write_end(&self, out: &mut DebugBytes, kind: u8) {
        if self.is_indexed { out.byte(kind) } else { self.write_pair(out, kind, 0..0) }
    }

    /// Takes all but the addresses.
    pub fn split_off(&mut self) -> Tables<'d> {
        let mut taken = std::mem::replace(self, Tables::new(5));
        self.addresses = std::mem::take(&mut taken.addresses);
        self.known_addresses = std::mem::take(&mut taken.known_addresses);
        taken
    }

    /// The section `.debug_addr`.
    pub fn address_section(&self) -> DebugBytes {
        let mut out = DebugBytes::default();
        if self.is_indexed {
            let table = out.begin_table(5);
            out.bytes.extend([ADDRESS_BYTES, 0]);
            for &address in &self.addresses {
                out.address(address);
            }
            out.end_table(table);
        }
        out
    }

    /// All but the addresses.
    pub fn into_sections(self) -> Vec<(SectionId, DebugBytes)> {
        let [ranges, locations] = [self.ranges, self.locations].map(|lists| lists.into_section(self.is_indexed));
        let mut sections = vec![(SectionId::DebugStr, self.strings)];
        if !self.is_indexed {
            sections.extend([(SectionId::DebugRanges, ranges), (SectionId::DebugLoc, locations)]);
            return sections;
        }
        if self.is_split {
            let mut offsets = DebugBytes::default();
            let table = offsets.begin_table(5);
            offsets.half(0);
            self.string_starts.into_iter().for_each(|start| offsets.word(start));
            offsets.end_table(table);
            sections.push((SectionId::DebugStrOffsets, offsets));
        }
        sections.extend([(SectionId::DebugRngLists, ranges), (SectionId::DebugLocLists, locations)]);
        sections
    }
}
