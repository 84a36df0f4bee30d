//! Turns LLVM's debug information into [`DebugInfo`]: first the files, the scopes and the places, then each entry.
//!
//! Only a hint is at stake, so a node that makes no sense is left out. What would cost unbounded time is refused.

mod body;
mod entries;
mod expressions;
mod records;

use graver_ir::debug::{DebugEntry, DebugInfo, EntryId, File, FileId, PlaceId, SourcePlace, SourceUnit, Text, UnitId};
use graver_ir::{Diagnostic, EntityRef, EntitySet, Module, PackedOption};
use rustc_hash::FxHashMap;

pub use body::{KnownVariables, VariableRecord, VariableRole};
pub use expressions::SourceExpression;
pub use records::{DebugField, FieldEncoding, Record, RecordKind, keyword_value};

use super::{GlobalId, GlobalMeaning, Item, Metadata, MetadataHint, NodeId, Result, Span};

/// Blocks nested deeper give their variables to the one around them. In Rust, each `let` opens a block.
const MAX_BLOCK_DEPTH: u32 = 128;

/// Nodes may share lists that entries can't. There may be this many entries for each node and operand.
const MAX_EXPANSION: usize = 16;

/// Returns the numbers of the expressions that the hints refer to. `attached` lists the `!dbg` of each global.
pub fn import(
    metadata: &Metadata,
    attached: &[(GlobalId, NodeId)],
    globals: &[GlobalMeaning],
    module: &mut Module,
    hints: &mut [MetadataHint],
) -> Result<Vec<u64>> {
    let is_unit = |record: &Record| record.kind == RecordKind::CompileUnit && record.number(DebugField::Emission) != 0;
    let units: Vec<(NodeId, Record)> = metadata.records().filter(|(_, record)| is_unit(record)).collect();
    if units.is_empty() {
        return Ok(Vec::new());
    }
    let mut translator = DebugTranslator {
        metadata,
        debug: DebugInfo { text: metadata.text().to_vec(), ..DebugInfo::default() },
        entries: vec![None.into(); hints.len()],
        files: vec![None.into(); hints.len()],
        adopted: EntitySet::new(),
        budget: MAX_EXPANSION * metadata.size(),
    };
    translator.make_files();
    translator.make_entries();
    translator.describe_entries()?;
    translator.check_depth()?;
    let expressions = translator.give_hints(hints);
    translator.make_units(&units);
    for &(global, node) in attached {
        if let Some(&GlobalMeaning::Symbol(symbol)) = globals.get(global as usize)
            && let Some((entry, operations)) = translator.global(node)
            && operations.is_empty()
        {
            translator.debug.variables.push((symbol, entry));
        }
    }

    module.debug = Some(Box::new(DebugInfo {
        version: if metadata.dwarf_version >= 5 { 5 } else { 4 },
        has_variables: units.iter().any(|(_, unit)| unit.number(DebugField::Emission) == records::flag::FULL),
        ..translator.debug
    }));
    Ok(expressions)
}

struct DebugTranslator<'m> {
    metadata: &'m Metadata,
    debug: DebugInfo,
    /// By node. A block that needs no entry has that of the scope around it.
    entries: Vec<PackedOption<EntryId>>,
    files: Vec<PackedOption<FileId>>,
    /// The entries that are some other's child.
    adopted: EntitySet<EntryId>,
    budget: usize,
}

fn is_block(record: Record) -> bool {
    matches!(record.kind, RecordKind::LexicalBlock | RecordKind::LexicalBlockFile)
}

impl<'m> DebugTranslator<'m> {
    fn text(&self, record: Record, field: DebugField) -> Option<Text> {
        let span = record.text(field).filter(|span| !span.of(&self.debug.text).contains(&0))?;
        Some(Text { start: span.start, end: span.end })
    }

    fn entry(&self, node: Option<NodeId>) -> Option<EntryId> {
        self.entries.get(node? as usize)?.expand()
    }

    fn file(&self, record: Record) -> Option<FileId> {
        self.files.get(record.node(DebugField::File)? as usize)?.expand()
    }

    fn linked(&self, record: Record, field: DebugField) -> Option<Record<'m>> {
        self.metadata.record(record.node(field)?)
    }

    fn list(&self, record: Record, field: DebugField) -> &'m [Item] {
        record.node(field).map_or(&[], |node| self.metadata.items(node))
    }

    fn make_files(&mut self) {
        let mut known = FxHashMap::default();
        for (node, record) in self.metadata.records().filter(|(_, record)| record.kind == RecordKind::File) {
            let Some(name) = self.text(record, DebugField::Name) else { continue };
            let file = File { name, directory: self.text(record, DebugField::Directory).unwrap_or_default() };
            let key =
                [file.name, file.directory].map(|Text { start, end }| Span { start, end }.of(self.metadata.text()));
            self.files[node as usize] = (*known.entry(key).or_insert_with(|| self.debug.files.push(file))).into();
        }
    }

    /// Gives an empty entry to each node that has one of its own, and then gives each entry its parent.
    fn make_entries(&mut self) {
        use RecordKind::*;
        let metadata = self.metadata;
        let mut declares = vec![false; self.entries.len()];
        let mut owners = Vec::new();
        for (node, record) in metadata.records() {
            if let BasicType | DerivedType | CompositeType | SubroutineType | Subprogram | Namespace | GlobalVariable
            | LocalVariable | Import = record.kind
            {
                self.entries[node as usize] = self.debug.entries.push(DebugEntry::default()).into();
                owners.push(record);
                let scopes = std::iter::successors(record.node(DebugField::Scope), |&scope| {
                    metadata.record(scope).filter(|it| it.kind == LexicalBlockFile)?.node(DebugField::Scope)
                });
                if let Some(declares) = scopes.take(4).last().and_then(|scope| declares.get_mut(scope as usize)) {
                    *declares = true;
                }
            }
        }
        self.make_blocks(&declares);
        for (index, record) in owners.into_iter().enumerate() {
            // The definition of a member stands outside its class.
            let has_declaration = record.node(DebugField::Declaration).is_some();
            let scope = if has_declaration { None } else { record.node(DebugField::Scope) };
            self.debug.entries[EntryId::new(index)].parent = self.entry(scope).into();
        }
    }

    /// Gives an entry to each lexical block that `declares` something, outer blocks first.
    fn make_blocks(&mut self, declares: &[bool]) {
        let metadata = self.metadata;
        let mut depths = vec![None; declares.len()];
        let mut path = Vec::new();
        for (first, _) in metadata.records().filter(|&(_, record)| is_block(record)) {
            let mut outer = Some(first);
            while let Some(node) = outer
                && let Some(block) = metadata.record(node).filter(|&it| is_block(it) && depths[node as usize].is_none())
            {
                depths[node as usize] = Some(0);
                path.push((node as usize, block.kind));
                outer = block.node(DebugField::Scope);
            }
            let mut depth = outer.and_then(|node| *depths.get(node as usize)?).unwrap_or(0);
            let mut scope = self.entry(outer);
            for (node, kind) in path.drain(..).rev() {
                if kind == RecordKind::LexicalBlock && declares[node] && depth < MAX_BLOCK_DEPTH && scope.is_some() {
                    let block = DebugEntry {
                        tag: gimli::DW_TAG_lexical_block.0,
                        parent: scope.into(),
                        ..DebugEntry::default()
                    };
                    scope = Some(self.debug.entries.push(block));
                    depth += 1;
                }
                self.entries[node] = scope.into();
                depths[node] = Some(depth);
            }
        }
    }

    fn check_depth(&self) -> Result<()> {
        let entries = &self.debug.entries;
        let ancestors = |entry| std::iter::successors(Some(entry), |&entry| entries[entry].parent.expand());
        if entries.keys().any(|entry| ancestors(entry).nth(DebugEntry::MAX_DEPTH).is_some()) {
            let construct = format!("debug information nested more than {} deep", DebugEntry::MAX_DEPTH);
            return Err(Diagnostic::unsupported(self.metadata.first_record, construct));
        }
        Ok(())
    }

    /// The hints through which bodies refer to all this. A place may name a call that comes after it.
    fn give_hints(&mut self, hints: &mut [MetadataHint]) -> Vec<u64> {
        let mut expressions = Vec::new();
        for (node, record) in self.metadata.records() {
            hints[node as usize] = match (record.kind, self.entry(Some(node))) {
                (RecordKind::LocalVariable, Some(entry)) => MetadataHint::Variable(entry, self.size_of(record)),
                (RecordKind::Subprogram | RecordKind::LexicalBlock | RecordKind::LexicalBlockFile, Some(entry)) => {
                    self.file(record).map_or(MetadataHint::None, |file| MetadataHint::Scope(entry, file))
                }
                (RecordKind::Expression, _) => {
                    let start = expressions.len();
                    expressions.extend(record.numbers());
                    MetadataHint::Expression(Span::new(start, expressions.len()))
                }
                _ => continue,
            };
        }
        let hint = |hints: &[MetadataHint], node: Option<NodeId>| hints.get(node? as usize).copied();
        let mut calls = Vec::new();
        for (node, record) in self.metadata.records().filter(|(_, record)| record.kind == RecordKind::Location) {
            let Some(MetadataHint::Scope(scope, file)) = hint(hints, record.node(DebugField::Scope)) else { continue };
            let line = record.number(DebugField::Line) as u32;
            let column = record.number(DebugField::Column) as u32;
            let place: PlaceId =
                self.debug.places.push(SourcePlace { file, line, column, scope, inlined_at: None.into() });
            hints[node as usize] = MetadataHint::Place(place);
            if let Some(call) = record.node(DebugField::InlinedAt) {
                calls.push((place, call));
            }
        }
        for (place, call) in calls {
            if let Some(MetadataHint::Place(call)) = hint(hints, Some(call)) {
                self.debug.places[place].inlined_at = call.into();
            }
        }
        expressions
    }

    /// The bytes of a variable, or zero if its type doesn't say.
    fn size_of(&self, variable: Record) -> u32 {
        const MAX_ALIASES: usize = 16;
        let is_alias = |ty: &Record| {
            let aliases = [gimli::DW_TAG_typedef, gimli::DW_TAG_const_type, gimli::DW_TAG_volatile_type];
            let rare = [gimli::DW_TAG_restrict_type, gimli::DW_TAG_atomic_type];
            aliases.iter().chain(&rare).any(|tag| u64::from(tag.0) == ty.number(DebugField::Tag))
        };
        let types =
            std::iter::successors(self.linked(variable, DebugField::Type), |&ty| self.linked(ty, DebugField::Type));
        let bits = types.take(MAX_ALIASES).find(|ty| !is_alias(ty)).map_or(0, |ty| ty.number(DebugField::Size));
        bits.div_ceil(8).try_into().unwrap_or(0)
    }

    /// A global variable that has a name, and the operations of its expression.
    fn global(&self, node: NodeId) -> Option<(EntryId, Vec<u64>)> {
        let record = self.metadata.record(node).filter(|it| it.kind == RecordKind::GlobalExpression)?;
        self.linked(record, DebugField::Subject)
            .filter(|it| it.kind == RecordKind::GlobalVariable)?
            .text(DebugField::Name)?;
        let operations =
            self.linked(record, DebugField::Value).into_iter().flat_map(|it| it.numbers().take(4)).collect();
        Some((self.entry(record.node(DebugField::Subject))?, operations))
    }

    fn make_units(&mut self, units: &[(NodeId, Record)]) {
        let mut ids = FxHashMap::default();
        for &(node, record) in units {
            let id = self.debug.units.push(SourceUnit {
                language: record.number(DebugField::Language) as u16,
                producer: self.text(record, DebugField::Producer).unwrap_or_default(),
                main_file: self.file(record).map_or(File::default(), |file| self.debug.files[file]),
                split_file: self.text(record, DebugField::SplitFile).unwrap_or_default(),
                roots: Vec::new(),
            });
            ids.insert(node, id);
            self.take_roots(id, record);
        }
        for (node, record) in self.metadata.records().filter(|(_, record)| record.kind == RecordKind::Subprogram) {
            if let (Some(entry), Some(unit)) = (self.entry(Some(node)), record.node(DebugField::Unit)) {
                self.debug.entries[entry].unit = ids.get(&unit).copied().into();
            }
        }
    }

    fn take_roots(&mut self, id: UnitId, unit: Record) {
        for field in [DebugField::Enums, DebugField::RetainedTypes, DebugField::Globals, DebugField::Imports] {
            let list = self.list(unit, field);
            let list = &list[..list.len().min(self.budget)];
            self.budget -= list.len();
            for node in list.iter().filter_map(|item| item.as_node()) {
                let root = match self.metadata.record(node) {
                    Some(record) if record.kind == RecordKind::GlobalExpression => {
                        let Some((entry, operations)) = self.global(node) else { continue };
                        self.give_constant(entry, &operations);
                        self.debug.entries[entry].unit = id.into();
                        Some(entry)
                    }
                    // The standard library declares hundreds of names with `using`, which a debugger finds anyway.
                    Some(record) if record.number(DebugField::Tag) == gimli::DW_TAG_imported_declaration.0.into() => {
                        None
                    }
                    _ => self.entry(Some(node)),
                };
                self.debug.units[id].roots.extend(root);
            }
        }
    }

    fn too_large(&self) -> Diagnostic {
        let construct = format!("debug information that expands {MAX_EXPANSION} times");
        Diagnostic::unsupported(self.metadata.first_record, construct)
    }
}
