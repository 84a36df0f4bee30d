//! Debug information as metadata: the reverse of `import/debug`.
//!
//! Entries refer to each other in cycles, so each gets its number when it is first mentioned, and its text at the end.

#![expect(non_upper_case_globals, reason = "DWARF's own names")]

mod body;
mod entries;

use std::fmt::Display;

use gimli::constants::*;
use graver_ir::debug::{Attribute, DebugInfo, EntryId, File, FileId, SourceUnit, Text, UnitId};
use graver_ir::{EntitySet, SecondaryMap, SymbolId};
use rustc_hash::FxHashMap;

pub(super) use self::body::BodyPlaces;
use super::metadata::NumberedNodes;
use super::{emit, list, quoted};

/// What has been given a number.
pub(super) struct DebugNodes<'a> {
    debug: &'a DebugInfo,
    units: SecondaryMap<UnitId, usize>,
    entries: SecondaryMap<EntryId, Option<usize>>,
    unwritten: Vec<EntryId>,
    files: SecondaryMap<FileId, Option<usize>>,
    global_expressions: FxHashMap<EntryId, usize>,
    /// The variables of each function, with those of its blocks.
    locals: FxHashMap<EntryId, Vec<EntryId>>,
    is_local: EntitySet<EntryId>,
    globals: FxHashMap<SymbolId, Vec<EntryId>>,
    /// LLVM lets only one function have a given subprogram.
    attached: EntitySet<EntryId>,
}

pub(super) struct DebugPrinter<'p, 'a> {
    pub known: &'p mut DebugNodes<'a>,
    pub nodes: &'p mut NumberedNodes,
}

/// The fields of a specialized node.
#[derive(Default)]
struct Fields(Vec<String>);

impl Fields {
    fn add(&mut self, name: &str, value: impl Display) {
        self.0.push(format!("{name}: {value}"));
    }

    fn link(&mut self, name: &str, node: Option<usize>) {
        self.0.extend(node.map(|node| format!("{name}: !{node}")));
    }

    /// For a field that must be there.
    fn link_or_null(&mut self, name: &str, node: Option<usize>) {
        self.add(name, reference(node));
    }

    fn flags<'f>(&mut self, name: &str, flags: impl IntoIterator<Item = (&'f str, bool)>) {
        let set: Vec<&str> = flags.into_iter().filter(|&(_, is_set)| is_set).map(|(flag, _)| flag).collect();
        if !set.is_empty() {
            self.add(name, set.join(" | "));
        }
    }

    fn node(self, kind: &str) -> String {
        format!("{kind}({})", self.0.join(", "))
    }
}

fn reference(node: Option<usize>) -> String {
    node.map_or("null".into(), |node| format!("!{node}"))
}

/// The function that a scope is, or is a block of.
fn function_of(debug: &DebugInfo, scope: EntryId) -> Option<EntryId> {
    let mut scopes = std::iter::successors(Some(scope), |&scope| debug.entries[scope].parent.expand());
    let function = scopes.find(|&scope| debug.entries[scope].tag != DW_TAG_lexical_block.0)?;
    let entry = &debug.entries[function];
    (entry.tag == DW_TAG_subprogram.0 && entry.attribute(DW_AT_declaration.0).is_none()).then_some(function)
}

impl<'a> DebugNodes<'a> {
    pub fn new(debug: &'a DebugInfo, nodes: &mut NumberedNodes) -> DebugNodes<'a> {
        let mut known = DebugNodes {
            debug,
            units: debug.units.keys().map(|unit| (unit, nodes.reserve())).collect(),
            entries: SecondaryMap::new(),
            unwritten: Vec::new(),
            files: SecondaryMap::new(),
            global_expressions: FxHashMap::default(),
            locals: FxHashMap::default(),
            is_local: EntitySet::new(),
            globals: FxHashMap::default(),
            attached: EntitySet::new(),
        };
        let is_variable =
            |&id: &EntryId| matches!(DwTag(debug.entries[id].tag), DW_TAG_variable | DW_TAG_formal_parameter);
        for (scope, entry) in &debug.entries {
            let Some(function) = function_of(debug, scope) else { continue };
            let variables = entry.children.iter().copied().filter(is_variable);
            known.is_local.extend(variables.clone());
            known.locals.entry(function).or_default().extend(variables);
        }
        for &(symbol, entry) in &debug.variables {
            known.globals.entry(symbol).or_default().push(entry);
        }
        known
    }

    pub fn unit_list(&self) -> String {
        list(self.debug.units.keys().map(|unit| format!("!{}", self.units[unit])).collect::<Vec<_>>()).to_string()
    }
}

impl DebugPrinter<'_, '_> {
    /// The attachments of a global variable.
    pub fn write_global(&mut self, out: &mut String, symbol: SymbolId) {
        for entry in self.known.globals.get(&symbol).cloned().unwrap_or_default() {
            emit!(*out, ", !dbg !{}", self.global_expression(entry));
        }
    }

    /// Gives all nodes that have been mentioned their text.
    pub fn finish(&mut self) {
        for (id, unit) in &self.known.debug.units {
            let text = self.unit(id, unit);
            self.nodes.set(self.known.units[id], text);
        }
        while let Some(id) = self.known.unwritten.pop() {
            let text = self.describe(id);
            let number = self.entry(id);
            self.nodes.set(number, text);
        }
    }

    fn entry(&mut self, id: EntryId) -> usize {
        *self.known.entries[id].get_or_insert_with(|| {
            self.known.unwritten.push(id);
            self.nodes.reserve()
        })
    }

    fn text(&self, text: Text) -> String {
        quoted(self.known.debug.text(text)).to_string()
    }

    fn file(&mut self, id: FileId) -> usize {
        let number = self.known.files[id].unwrap_or_else(|| self.add_file(self.known.debug.files[id]));
        *self.known.files[id].insert(number)
    }

    fn add_file(&mut self, file: File) -> usize {
        let text = format!("!DIFile(filename: {}, directory: {})", self.text(file.name), self.text(file.directory));
        self.nodes.add(text)
    }

    fn tuple(&mut self, items: &[Option<usize>]) -> usize {
        self.nodes.add(format!("!{{{}}}", list(items.iter().copied().map(reference))))
    }

    /// `None` if there are no entries.
    fn entry_list(&mut self, entries: impl IntoIterator<Item = EntryId>) -> Option<usize> {
        let items: Vec<_> = entries.into_iter().map(|entry| Some(self.entry(entry))).collect();
        (!items.is_empty()).then(|| self.tuple(&items))
    }

    fn global_expression(&mut self, id: EntryId) -> usize {
        if let Some(&number) = self.known.global_expressions.get(&id) {
            return number;
        }
        let operations = match self.known.debug.entries[id].attribute(DW_AT_const_value.0) {
            Some(Attribute::Unsigned(value)) => format!("DW_OP_constu, {value}, DW_OP_stack_value"),
            _ => String::new(),
        };
        let text = format!("!DIGlobalVariableExpression(var: !{}, expr: !DIExpression({operations}))", self.entry(id));
        *self.known.global_expressions.entry(id).or_insert(self.nodes.add(text))
    }

    fn unit(&mut self, id: UnitId, unit: &SourceUnit) -> String {
        let debug = self.known.debug;
        let mut fields = Fields::default();
        fields.add("language", DwLang(unit.language).static_string().map_or(unit.language.to_string(), String::from));
        fields.link("file", Some(self.add_file(unit.main_file)));
        fields.add("producer", self.text(unit.producer));
        if !debug.text(unit.split_file).is_empty() {
            fields.add("splitDebugFilename", self.text(unit.split_file));
        }
        fields.add("emissionKind", if debug.has_variables { "FullDebug" } else { "LineTablesOnly" });
        let field_of = |root: EntryId| match DwTag(debug.entries[root].tag) {
            DW_TAG_enumeration_type => "enums",
            DW_TAG_variable => "globals",
            DW_TAG_imported_module | DW_TAG_imported_declaration => "imports",
            _ => "retainedTypes",
        };
        let roots_in = |field: &'static str| unit.roots.iter().copied().filter(move |&root| field_of(root) == field);
        for field in ["enums", "retainedTypes", "imports"] {
            fields.link(field, self.entry_list(roots_in(field)));
        }
        let located = debug.variables.iter().map(|&(_, entry)| entry).filter(|&entry| debug.unit_of(entry) == id);
        let mut seen = EntitySet::new();
        let mut globals = Vec::new();
        for entry in roots_in("globals").chain(located) {
            if seen.insert(entry) {
                globals.push(Some(self.global_expression(entry)));
            }
        }
        fields.link("globals", (!globals.is_empty()).then(|| self.tuple(&globals)));
        fields.node("distinct !DICompileUnit")
    }
}
