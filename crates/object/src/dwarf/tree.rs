//! The tree of debugging information entries (DIEs), and its encoding as `.debug_info` and `.debug_abbrev`.
//!
//! gimli's writer has no indexed forms, without which DWARF can't be split.

use gimli::SectionId;
use gimli::constants::*;
use graver_ir::{PackedOption, PrimaryMap, SecondaryMap, Span, SymbolId, entity_impl};
use rustc_hash::FxHashMap;

use super::bytes::{DebugBytes, SymbolOffset};
use super::tables::{ADDRESS_BYTES, Tables};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DieId(u32);
entity_impl!(DieId);

#[derive(Clone, Copy, PartialEq, Eq)]
struct AttributeId(u32);
entity_impl!(AttributeId);

/// Strings and lists are named by their indices in the [`Tables`].
#[derive(Clone, Copy)]
pub enum DieValue {
    Flag,
    Unsigned(u64),
    Signed(i64),
    Text(u32),
    Entry(DieId),
    Address(SymbolId, u32),
    NullAddress,
    /// A part of [`DieTree::expressions`].
    Expression(Span),
    Ranges(u32),
    Locations(u32),
    Offset(SectionId, u32),
}

struct Die {
    tag: DwTag,
    first_child: PackedOption<DieId>,
    last_child: PackedOption<DieId>,
    sibling: PackedOption<DieId>,
    first_attribute: PackedOption<AttributeId>,
}

struct DieAttribute {
    name: DwAt,
    next: PackedOption<AttributeId>,
    value: DieValue,
}

/// The entries of one unit.
#[derive(Default)]
pub struct DieTree {
    dies: PrimaryMap<DieId, Die>,
    attributes: PrimaryMap<AttributeId, DieAttribute>,
    pub expressions: DebugBytes,
}

impl DieTree {
    pub const ROOT: DieId = DieId(0);

    /// Leaves only a root.
    pub fn reset(&mut self, tag: DwTag) {
        self.dies.clear();
        self.attributes.clear();
        self.expressions.clear();
        self.create(tag);
    }

    fn create(&mut self, tag: DwTag) -> DieId {
        let none = None.into();
        self.dies.push(Die { tag, first_child: none, last_child: none, sibling: none, first_attribute: None.into() })
    }

    pub fn add(&mut self, parent: DieId, tag: DwTag) -> DieId {
        let child = self.create(tag);
        match std::mem::replace(&mut self.dies[parent].last_child, child.into()).expand() {
            Some(elder) => self.dies[elder].sibling = child.into(),
            None => self.dies[parent].first_child = child.into(),
        }
        child
    }

    pub fn set(&mut self, die: DieId, name: DwAt, value: DieValue) {
        let new = self.attributes.next_key();
        let mut link = &mut self.dies[die].first_attribute;
        while let Some(id) = link.expand() {
            let attribute = &mut self.attributes[id];
            if attribute.name == name {
                attribute.value = value;
                return;
            }
            link = &mut attribute.next;
        }
        *link = new.into();
        self.attributes.push(DieAttribute { name, next: None.into(), value });
    }

    /// The expression that `write` adds.
    pub fn expression(&mut self, write: impl FnOnce(&mut DebugBytes)) -> DieValue {
        let start = self.expressions.len();
        write(&mut self.expressions);
        DieValue::Expression(Span::new(start, self.expressions.len()))
    }

    fn attributes(&self, die: DieId) -> impl Iterator<Item = &DieAttribute> {
        let get = |id: PackedOption<AttributeId>| id.map(|id| &self.attributes[id]);
        std::iter::successors(get(self.dies[die].first_attribute), move |attribute| get(attribute.next))
    }
}

/// `.debug_info`, and the one table of abbreviations that its units share.
#[derive(Default)]
pub struct InfoWriter {
    info: DebugBytes,
    abbreviations: DebugBytes,
    codes: FxHashMap<Vec<u16>, u32>,
    /// The tag, whether there are children, and each name and form of the entry at hand.
    shape: Vec<u16>,
}

impl InfoWriter {
    /// Returns where a split or skeleton unit has its identifier, which is yet to be set.
    pub fn write_unit(&mut self, tree: &DieTree, kind: DwUt, tables: &mut Tables) -> usize {
        let start = self.info.begin_table(if tables.is_indexed { 5 } else { 4 });
        if tables.is_indexed {
            self.info.bytes.extend([kind.0, ADDRESS_BYTES]);
        }
        if kind == DW_UT_split_compile {
            self.info.word(0)
        } else {
            self.info.offset_in(SectionId::DebugAbbrev, 0)
        }
        let identifier = self.info.len();
        if !tables.is_indexed {
            self.info.byte(ADDRESS_BYTES);
        } else if kind != DW_UT_compile {
            self.info.long(0);
        }

        let mut offsets = SecondaryMap::new();
        offsets.resize(tree.dies.len());
        let mut references = Vec::new();
        let mut parents = Vec::new();
        let mut next = Some(DieTree::ROOT);
        loop {
            let Some(id) = next else {
                let Some(parent) = parents.pop() else { break };
                self.info.byte(0);
                next = tree.dies[parent].sibling.expand();
                continue;
            };
            offsets[id] = (self.info.len() - start) as u32;
            self.write_entry(tree, id, tables, &mut references);
            let die = &tree.dies[id];
            parents.extend(die.first_child.is_some().then_some(id));
            next = die.first_child.expand().or(die.sibling.expand());
        }
        for (position, target) in references {
            self.info.set_word(position, offsets[target]);
        }
        self.info.end_table(start);
        identifier
    }

    fn write_entry(&mut self, tree: &DieTree, id: DieId, tables: &mut Tables, references: &mut Vec<(usize, DieId)>) {
        let die = &tree.dies[id];
        self.shape.clear();
        self.shape.extend([die.tag.0, die.first_child.is_some().into()]);
        for attribute in tree.attributes(id) {
            self.shape.extend([attribute.name.0, form(attribute.value, tables).0]);
        }
        let code = self.abbreviate();
        let out = &mut self.info;
        out.unsigned(code);
        for attribute in tree.attributes(id) {
            match attribute.value {
                DieValue::Flag => {}
                DieValue::Unsigned(number) => out.unsigned(number),
                DieValue::Signed(number) => out.signed(number),
                DieValue::Entry(target) => {
                    references.push((out.len(), target));
                    out.word(0);
                }
                DieValue::Expression(span) => {
                    out.unsigned(span.len() as u64);
                    out.append_part(&tree.expressions, span.range());
                }
                DieValue::NullAddress => out.long(0),
                DieValue::Offset(section, offset) => out.offset_in(section, offset),
                DieValue::Address(symbol, offset) if tables.is_indexed => {
                    out.unsigned(tables.address_index(SymbolOffset::new(symbol, offset)));
                }
                DieValue::Text(index) if tables.is_split => out.unsigned(index),
                DieValue::Ranges(index) | DieValue::Locations(index) if tables.is_indexed => {
                    out.unsigned(index);
                }
                DieValue::Address(symbol, offset) => out.address(SymbolOffset::new(symbol, offset)),
                DieValue::Text(index) => out.offset_in(SectionId::DebugStr, tables.string_offset(index)),
                DieValue::Ranges(index) => out.offset_in(SectionId::DebugRanges, tables.ranges.offset(index)),
                DieValue::Locations(index) => out.offset_in(SectionId::DebugLoc, tables.locations.offset(index)),
            }
        }
    }

    /// The code of the shape at hand.
    fn abbreviate(&mut self) -> u32 {
        if let Some(&code) = self.codes.get(&self.shape) {
            return code;
        }
        let code = self.codes.len() as u32 + 1;
        self.codes.insert(self.shape.clone(), code);
        self.abbreviations.unsigned(code);
        for &number in self.shape.iter().chain(&[0, 0]) {
            self.abbreviations.unsigned(number);
        }
        code
    }

    /// `.debug_info` and `.debug_abbrev`.
    pub fn into_sections(mut self) -> [(SectionId, DebugBytes); 2] {
        self.abbreviations.byte(0);
        [(SectionId::DebugInfo, self.info), (SectionId::DebugAbbrev, self.abbreviations)]
    }
}

fn form(value: DieValue, tables: &Tables) -> DwForm {
    let is_indexed = tables.is_indexed;
    match value {
        DieValue::Flag => DW_FORM_flag_present,
        DieValue::Unsigned(_) => DW_FORM_udata,
        DieValue::Signed(_) => DW_FORM_sdata,
        DieValue::Entry(_) => DW_FORM_ref4,
        DieValue::Expression(_) => DW_FORM_exprloc,
        DieValue::Text(_) if tables.is_split => DW_FORM_strx,
        DieValue::Address(..) if is_indexed => DW_FORM_addrx,
        DieValue::Ranges(_) if is_indexed => DW_FORM_rnglistx,
        DieValue::Locations(_) if is_indexed => DW_FORM_loclistx,
        DieValue::Text(_) => DW_FORM_strp,
        DieValue::Address(..) | DieValue::NullAddress => DW_FORM_addr,
        DieValue::Ranges(_) | DieValue::Locations(_) | DieValue::Offset(..) => DW_FORM_sec_offset,
    }
}
