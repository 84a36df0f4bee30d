//! The top level of a module.

use graver_ir::{ComdatId, Diagnostic, Loc, Module, SecondaryMap, SymbolId};
use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, is_name_byte};
use super::names::{NameTable, WrittenName};
use super::undeclared::IntrinsicMentions;
use super::{NameScope, Parser, defined_twice, undefined};
use crate::import::{
    Constants, Declarations, FunctionAttrs, GlobalId, LlvmType, ModuleImporter, NodeId, Result, Span, Types, shown,
};

/// What reading a body needs to know of the module's text.
pub struct TextIndex {
    pub declarations: Declarations,
    pub bodies: SecondaryMap<SymbolId, BodyText>,
    pub(super) types: NameTable<Option<NameBinding<LlvmType>>>,
    pub(super) globals: NameTable<Option<NameBinding<GlobalId>>>,
    pub(super) nodes: NameTable<Option<NameBinding<NodeId>>>,
    pub(super) groups: FxHashMap<u32, FunctionAttrs>,
    pub(super) labels: FxHashMap<LabelKey, u32>,
    /// For a function, the labels of its blocks. Each symbol's location is where its block is first named.
    pub(super) labels_in: FxHashMap<SymbolId, Vec<SymbolId>>,
}

/// Where a function's body lies in the input.
#[derive(Clone, Copy, Default)]
pub struct BodyText {
    /// From the parameters' opening parenthesis to the end of the body.
    pub span: Span,
    /// The offset of the opening brace.
    pub brace: u32,
    /// The `!prof` of the function.
    pub profile: Option<NodeId>,
}

/// A block whose address is taken. It has either a number or a name.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct LabelKey {
    function: GlobalId,
    number: Option<u32>,
    name: Vec<u8>,
}

impl LabelKey {
    pub fn new(function: GlobalId, block: WrittenName<'_>) -> LabelKey {
        let number = if let WrittenName::Number(number) = block { Some(number) } else { None };
        LabelKey { function, number, name: block.text().into_owned() }
    }
}

/// A definition that names an attribute group, which may be defined further on.
pub(super) struct GroupUse {
    pub definition: usize,
    pub group: u32,
    pub loc: Loc,
}

#[derive(Clone, Copy)]
pub(super) struct NameBinding<T> {
    pub meaning: T,
    is_defined: bool,
}

/// The names of one kind, each of which may be used before it is defined.
pub(super) struct Namespace<T> {
    sigil: char,
    table: NameTable<Option<NameBinding<T>>>,
    /// Where each name that was not yet defined was first used.
    early_uses: Vec<Loc>,
}

impl<T: Copy> Namespace<T> {
    fn new(sigil: char, input_size: usize) -> Namespace<T> {
        Namespace { sigil, table: NameTable::new(input_size), early_uses: Vec::new() }
    }

    #[inline]
    pub fn mention(&mut self, name: WrittenName<'_>, loc: Loc, create: impl FnOnce() -> T) -> T {
        let entry = self.table.slot(name).get_or_insert_with(|| {
            self.early_uses.push(loc);
            NameBinding { meaning: create(), is_defined: false }
        });
        entry.meaning
    }

    pub fn contains(&self, name: WrittenName<'_>) -> bool {
        self.table.get(name).is_some()
    }

    pub fn define(&mut self, name: WrittenName<'_>, loc: Loc, create: impl FnOnce() -> T) -> Result<T> {
        let entry = self.table.slot(name).get_or_insert_with(|| NameBinding { meaning: create(), is_defined: false });
        if std::mem::replace(&mut entry.is_defined, true) {
            return Err(defined_twice(self.sigil, name, loc));
        }
        Ok(entry.meaning)
    }

    fn finish(self, source: &[u8]) -> Result<NameTable<Option<NameBinding<T>>>> {
        for loc in self.early_uses {
            let name = Cursor::new(source, loc.offset().unwrap_or(0)).name()?;
            if !self.table.get(name).is_some_and(|entry| entry.is_defined) {
                return Err(undefined(self.sigil, name, loc));
            }
        }
        Ok(self.table)
    }
}

pub(super) struct ModuleScope {
    pub importer: ModuleImporter,
    types: Namespace<LlvmType>,
    pub globals: Namespace<GlobalId>,
    pub global_count: u32,
    pub nodes: Namespace<NodeId>,
    pub comdats: Namespace<ComdatId>,
    groups: FxHashMap<u32, FunctionAttrs>,
    pub group_uses: Vec<GroupUse>,
    labels: FxHashMap<LabelKey, u32>,
    pub bodies: Vec<BodyText>,
    block_address: Finder<'static>,
    pub intrinsic_mentions: IntrinsicMentions,
}

impl NameScope for ModuleScope {
    fn types(&mut self) -> &mut Types {
        &mut self.importer.types
    }

    fn constants(&mut self) -> &mut Constants {
        &mut self.importer.constants
    }

    fn named_type(&mut self, name: WrittenName<'_>, loc: Loc) -> Result<LlvmType> {
        Ok(self.types.mention(name, loc, || LlvmType::Aggregate(self.importer.types.add_opaque())))
    }

    fn global(&mut self, name: WrittenName<'_>, loc: Loc) -> Result<GlobalId> {
        Ok(self.globals.mention(name, loc, || next_number(&mut self.global_count)))
    }

    fn label(&mut self, function: GlobalId, block: WrittenName<'_>, loc: Loc) -> Result<u32> {
        let labels = &mut self.importer.labels;
        Ok(*self.labels.entry(LabelKey::new(function, block)).or_insert_with(|| {
            labels.push((function, loc));
            labels.len() as u32 - 1
        }))
    }
}

pub(super) fn next_number(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}

pub fn index(source: &[u8]) -> Result<(Module, TextIndex)> {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    let scope = ModuleScope {
        importer: ModuleImporter::default(),
        types: Namespace::new('%', source.len()),
        globals: Namespace::new('@', source.len()),
        global_count: 0,
        nodes: Namespace::new('!', source.len()),
        comdats: Namespace::new('$', 0),
        groups: FxHashMap::default(),
        group_uses: Vec::new(),
        labels: FxHashMap::default(),
        bodies: Vec::new(),
        block_address: Finder::new(b"blockaddress"),
        intrinsic_mentions: IntrinsicMentions::new(),
    };
    let start = if source.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let mut parser = Parser { text: Cursor::new(source, start), scope, depth: 0 };
    while !parser.text.is_at_end() {
        parser.top_level()?;
    }
    parser.declare_called_intrinsics();
    parser.scope.finish(source)
}

impl ModuleScope {
    fn finish(mut self, source: &[u8]) -> Result<(Module, TextIndex)> {
        let types = self.types.finish(source)?;
        let globals = self.globals.finish(source)?;
        let nodes = self.nodes.finish(source)?;
        self.comdats.finish(source)?;
        for GroupUse { definition, group: number, loc } in self.group_uses {
            let group = self.groups.get(&number).ok_or_else(|| undefined('#', WrittenName::Number(number), loc))?;
            self.importer.definitions[definition].attrs.merge(group);
        }
        let (module, declarations, _) = self.importer.finish()?;
        let mut bodies = SecondaryMap::new();
        for (&owner, body) in declarations.body_owners.iter().zip(self.bodies) {
            if let Some(function) = owner {
                bodies[function] = body;
            }
        }
        let labels_in = declarations.labels_by_function(&module);
        let groups = self.groups;
        let labels = self.labels;
        Ok((module, TextIndex { declarations, bodies, types, globals, nodes, groups, labels, labels_in }))
    }
}

impl Parser<'_, ModuleScope> {
    fn top_level(&mut self) -> Result<()> {
        match self.text.peek() {
            b'@' => return self.variable_or_alias(),
            b'!' => return self.metadata_definition(),
            b'%' => return self.type_definition(),
            b'$' => return self.comdat_definition(),
            b'^' => return self.summary_entry(),
            _ => {}
        }
        let start = self.text;
        match self.text.word() {
            b"define" => self.function(true),
            b"declare" => self.function(false),
            b"attributes" => self.attribute_group(),
            b"target" => self.target(),
            b"source_filename" => {
                self.text.expect(b'=')?;
                self.scope.importer.module.source_name = self.text.string()?.into();
                Ok(())
            }
            b"module" => {
                self.text.expect_word(b"asm")?;
                self.scope.importer.add_assembly(&self.text.string()?);
                Ok(())
            }
            word @ (b"uselistorder" | b"uselistorder_bb") => Err(start.unsupported(format!("`{}`", shown(word)))),
            _ => Err(start.expected("a definition or a declaration of LLVM IR")),
        }
    }

    fn target(&mut self) -> Result<()> {
        let is_triple = self.text.eat_word(b"triple");
        if !is_triple {
            self.text.expect_word(b"datalayout")?;
        }
        self.text.expect(b'=')?;
        let loc = self.text.loc();
        let text = self.text.string()?;
        if is_triple {
            self.scope.importer.set_triple(&text);
            return Ok(());
        }
        self.scope.importer.set_data_layout(&text, loc)
    }

    fn type_definition(&mut self) -> Result<()> {
        let loc = self.text.loc();
        let name = self.text.name()?;
        self.text.expect(b'=')?;
        self.text.expect_word(b"type")?;
        let is_opaque = self.text.eat_word(b"opaque");
        let body = if is_opaque { None } else { self.struct_body()? };
        if !is_opaque && body.is_none() {
            let ty = self.ty()?;
            if self.scope.types.define(name, loc, || ty)? != ty {
                return Err(Diagnostic::new(loc, "only a struct may be named before its definition"));
            }
            return Ok(());
        }
        let ModuleScope { types, importer, .. } = &mut self.scope;
        let ty = types.define(name, loc, || LlvmType::Aggregate(importer.types.add_opaque()))?;
        if let (LlvmType::Aggregate(id), Some((form, fields))) = (ty, body) {
            importer.types.define(id, form, &fields);
        }
        Ok(())
    }

    fn comdat_definition(&mut self) -> Result<()> {
        let loc = self.text.loc();
        let name = self.text.name()?;
        self.text.expect(b'=')?;
        self.text.expect_word(b"comdat")?;
        let ModuleScope { comdats, importer, .. } = &mut self.scope;
        let id = comdats.define(name, loc, || importer.add_comdat(&name.text()))?;
        let start = self.text;
        let comdat = &mut importer.module.comdats[id];
        match self.text.word() {
            b"any" => {}
            b"nodeduplicate" => comdat.deduplicates = false,
            b"largest" => comdat.prefers_largest = true,
            b"exactmatch" | b"samesize" => return Err(start.unsupported("this kind of comdat")),
            _ => return Err(start.expected("a kind of comdat")),
        }
        Ok(())
    }

    fn attribute_group(&mut self) -> Result<()> {
        let number = self.text.group_number().ok_or_else(|| self.text.expected("`#` and a number"))?;
        self.text.expect(b'=')?;
        self.text.expect(b'{')?;
        let mut attrs = FunctionAttrs::default();
        while !self.text.eat(b'}') {
            if self.text.peek_word() == b"align" {
                return Err(self.text.unsupported("`align` in a group of attributes"));
            }
            if !self.text.function_attr(&mut attrs)? {
                return Err(self.text.expected("an attribute that graver knows"));
            }
        }
        // As in LLVM, the last definition counts.
        self.scope.groups.insert(number, attrs);
        Ok(())
    }

    /// A line of the summary that link-time optimization uses.
    fn summary_entry(&mut self) -> Result<()> {
        self.text.name()?;
        self.text.expect(b'=')?;
        self.text.label().ok_or_else(|| self.text.expected("a kind of summary"))?;
        if self.text.peek() == b'(' { self.text.skip_group(b'(', b')') } else { self.text.number().map(drop) }
    }

    /// Passes over a body. Labels are symbols, so the blocks whose address it takes must be found now.
    pub(super) fn skip_body(&mut self) -> Result<()> {
        let mut scan = self.text;
        self.text.skip_group(b'{', b'}')?;
        let after = self.text;
        // The body is searched now, while it is in the cache.
        let start = scan.position();
        let body = &scan.source[start..after.position().min(scan.source.len())];
        self.scope.intrinsic_mentions.search(body, start);
        let words: Vec<usize> = self.scope.block_address.find_iter(body).map(|offset| start + offset).collect();
        for word in words {
            while scan.position() < word {
                let quote = memchr::memchr(b'"', &scan.source[scan.position()..word]);
                if scan.reach(quote.unwrap_or(word - scan.position())) && quote.is_some() {
                    scan.raw_string()?;
                }
            }
            let before = scan.source[word.saturating_sub(1)];
            self.text = scan;
            if scan.position() == word
                && !(is_name_byte(before) || matches!(before, b'%' | b'@' | b'!'))
                && self.text.eat_word(b"blockaddress")
                && self.text.peek() == b'('
            {
                self.block_address()?;
            }
        }
        self.text = after;
        Ok(())
    }
}
