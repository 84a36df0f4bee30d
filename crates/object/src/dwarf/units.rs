//! The compilation units of an object, and the sections that they make.
//!
//! Split DWARF leaves in the object only what needs relocating: the addresses, the lines, and a *skeleton* unit.

use std::hash::Hasher;

use gimli::SectionId;
use gimli::constants::*;
use gimli::write::{self, DebugLine, DebugLineStr, LineStringTable};
use graver_ir::SymbolId;
use graver_ir::debug::{DebugInfo, EntryId, SourceUnit};
use rustc_hash::FxHasher;

use super::bytes::DebugBytes;
use super::code::DescribedFunction;
use super::entries::CompileUnit;
use super::lines::{LineTable, main_path};
use super::tables::{INDEX_HEADER_BYTES, LIST_HEADER_BYTES, Lists, Tables};
use super::tree::{DieTree, DieValue, InfoWriter};
use crate::model::ObjectFile;
use crate::unwind::Draft;

/// What one unit describes.
#[derive(Default)]
pub struct UnitContents<'c> {
    pub functions: Vec<DescribedFunction<'c>>,
    pub variables: Vec<(SymbolId, EntryId)>,
    pub roots: Vec<EntryId>,
}

pub type Sections = Vec<(SectionId, DebugBytes)>;

pub struct UnitWriter<'d> {
    debug: &'d DebugInfo,
    object: &'d ObjectFile<'d>,
    tree: DieTree,
    tables: Tables<'d>,
    info: InfoWriter,
    lines: DebugLine<Draft>,
    line_strings: LineStringTable,
}

impl<'d> UnitWriter<'d> {
    pub fn new(debug: &'d DebugInfo, object: &'d ObjectFile<'d>) -> UnitWriter<'d> {
        UnitWriter {
            debug,
            object,
            tree: DieTree::default(),
            tables: Tables::new(debug.version),
            info: InfoWriter::default(),
            lines: DebugLine(Draft::default()),
            line_strings: LineStringTable::default(),
        }
    }

    pub fn add_unit(&mut self, source: &SourceUnit, contents: &UnitContents) -> write::Result<()> {
        let lines = self.build_tree(source, contents)?;
        self.tie_to_code(source, contents, lines);
        self.info.write_unit(&self.tree, DW_UT_compile, &mut self.tables);
        Ok(())
    }

    pub fn finish(self) -> write::Result<Sections> {
        let mut line_strings = DebugLineStr(Draft::default());
        self.line_strings.write(&mut line_strings)?;
        let mut sections = Vec::from(self.info.into_sections());
        sections.push((SectionId::DebugAddr, self.tables.address_section()));
        sections.extend(self.tables.into_sections());
        sections.push((SectionId::DebugLine, self.lines.0.into()));
        sections.push((SectionId::DebugLineStr, line_strings.0.into()));
        Ok(sections)
    }

    /// Writes the object's one unit. Returns the sections that stay, and those that are split off.
    pub fn split(mut self, source: &SourceUnit, contents: &UnitContents) -> write::Result<[Sections; 2]> {
        let file = self.debug.text(source.split_file);
        self.tables.is_split = true;
        let lines = self.build_tree(source, contents)?;
        self.set_text(DW_AT_dwo_name, file);
        let mut info = InfoWriter::default();
        let split_identifier = info.write_unit(&self.tree, DW_UT_split_compile, &mut self.tables);
        let mut split = Vec::from(info.into_sections());
        split.extend(self.tables.split_off().into_sections());

        self.tree.reset(DW_TAG_skeleton_unit);
        self.set_text(DW_AT_dwo_name, file);
        self.tie_to_code(source, contents, lines);
        let identifier = self.info.write_unit(&self.tree, DW_UT_skeleton, &mut self.tables);
        let mut kept = self.finish()?;

        let mut hasher = FxHasher::default();
        split.iter().for_each(|(_, section)| hasher.write(&section.bytes));
        for (sections, offset) in [(&mut kept, identifier), (&mut split, split_identifier)] {
            let (_, info) = &mut sections[0];
            info.bytes[offset..offset + 8].copy_from_slice(&hasher.finish().to_le_bytes());
        }
        Ok([kept, split])
    }

    /// Returns the offset of the line table.
    fn build_tree(&mut self, source: &SourceUnit, contents: &UnitContents) -> write::Result<u32> {
        const VERSION: &str = concat!(", graver ", env!("CARGO_PKG_VERSION"));
        self.tree.reset(DW_TAG_compile_unit);
        let producer = self.tables.unshared_string(&[self.debug.text(source.producer), VERSION.as_bytes()].concat());
        self.tree.set(DieTree::ROOT, DW_AT_producer, DieValue::Text(producer));
        self.tree.set(DieTree::ROOT, DW_AT_language, DieValue::Unsigned(source.language.into()));
        let [_, name] = main_path(self.debug, source.main_file);
        self.set_text(DW_AT_name, name);
        let mut unit = CompileUnit {
            debug: self.debug,
            object: self.object,
            tree: &mut self.tree,
            tables: &mut self.tables,
            lines: LineTable::new(self.debug, source.main_file, &mut self.line_strings),
            line_strings: &mut self.line_strings,
            functions: Default::default(),
            call_sites: Vec::new(),
            buffers: Default::default(),
            entries: Default::default(),
            unfilled: Vec::new(),
        };
        for &root in &contents.roots {
            unit.entry(root);
        }
        unit.add_functions(&contents.functions);
        for &(symbol, entry) in &contents.variables {
            unit.add_variable(entry, symbol);
        }
        unit.fill();
        unit.lines.write(&mut self.lines, unit.line_strings)
    }

    /// Gives the root the attributes that a skeleton has too.
    fn tie_to_code(&mut self, source: &SourceUnit, contents: &UnitContents, lines: u32) {
        let [directory, _] = main_path(self.debug, source.main_file);
        self.set_text(DW_AT_comp_dir, directory);
        let mut set = |name, value| self.tree.set(DieTree::ROOT, name, value);
        set(DW_AT_stmt_list, DieValue::Offset(SectionId::DebugLine, lines));
        if !contents.functions.is_empty() {
            let parts =
                contents.functions.iter().flat_map(|it| it.place.pieces(it.outline.scopes[0].ranges[0].clone()));
            let code = parts.map(|part| part.within_part());
            set(DW_AT_low_pc, DieValue::NullAddress);
            set(DW_AT_ranges, DieValue::Ranges(self.tables.add_ranges(code)));
        }
        if !self.tables.is_indexed {
            return;
        }
        set(DW_AT_addr_base, DieValue::Offset(SectionId::DebugAddr, INDEX_HEADER_BYTES));
        let mut set_base = |name, section, lists: &Lists| {
            if !lists.is_empty() {
                set(name, DieValue::Offset(section, LIST_HEADER_BYTES));
            }
        };
        set_base(DW_AT_rnglists_base, SectionId::DebugRngLists, &self.tables.ranges);
        set_base(DW_AT_loclists_base, SectionId::DebugLocLists, &self.tables.locations);
    }

    fn set_text(&mut self, name: DwAt, text: &'d [u8]) {
        self.tree.set(DieTree::ROOT, name, DieValue::Text(self.tables.string(text)));
    }
}
