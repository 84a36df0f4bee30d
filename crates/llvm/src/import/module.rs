//! Collects a module's globals and, once all are known, makes its symbols.

use std::sync::Arc;

use graver_ir::{
    Comdat, ComdatId, Diagnostic, EntityRef, EntitySet, Linkage, Loc, Module, Op, Symbol, SymbolId, SymbolKind,
};
use rustc_hash::FxHashMap;

use super::addresses::ConstantEvaluator;
use super::data_layout::DataLayout;
use super::module_flags::ModuleDefaults;
use super::symbols::SymbolCompleter;
use super::{
    ConstantPool, Constants, GlobalDefinition, GlobalId, GlobalKind, GlobalMeaning, KnownIntrinsic, Metadata,
    MetadataHint, NamedMetadata, NodeId, Result, Types, ValueAttrs, shown,
};
use crate::limits::MAX_NESTING;

/// A name that starts with this byte asks not to be mangled.
const VERBATIM: u8 = 1;

/// What importing a body needs to know, beyond the [`Module`].
pub struct Declarations {
    pub types: Arc<Types>,
    pub globals: Vec<GlobalMeaning>,
    pub labels: Vec<SymbolId>,
    pub hints: Vec<MetadataHint>,
    /// The functions that have a body, in the order of the input.
    pub functions: Vec<SymbolId>,
    /// The function of each body, in the order of the input. `None` if it only spells out an operation for LLVM.
    pub body_owners: Vec<Option<SymbolId>>,
    pub unknown_intrinsics: FxHashMap<GlobalId, String>,
    /// The nodes of metadata that may name a register.
    pub(super) register_names: FxHashMap<super::NodeId, Box<[u8]>>,
    pub(super) thread_locals: EntitySet<SymbolId>,
    pub(super) lists: super::metadata::HintLists,
    pub(super) expressions: Vec<u64>,
}

impl Declarations {
    /// The symbol of a function that has a body.
    pub fn symbol(&self, function: GlobalId) -> SymbolId {
        let GlobalMeaning::Symbol(symbol) = self.globals[function as usize] else { unreachable!("it has a symbol") };
        symbol
    }

    pub fn labels_by_function(&self, module: &Module) -> FxHashMap<SymbolId, Vec<SymbolId>> {
        let mut labels = FxHashMap::<_, Vec<_>>::default();
        for &label in &self.labels {
            if let SymbolKind::Label { function } = module.symbols[label].kind {
                labels.entry(function).or_default().push(label);
            }
        }
        labels
    }
}

#[derive(Default)]
pub struct ModuleImporter {
    pub module: Module,
    pub types: Types,
    pub constants: Constants,
    pub metadata: Metadata,
    /// One for each global.
    pub definitions: Vec<GlobalDefinition>,
    pub value_attrs: Vec<ValueAttrs>,
    /// The function of each block whose address is taken.
    pub labels: Vec<(GlobalId, Loc)>,
    pub named_metadata: Vec<NamedMetadata>,
    /// The `!dbg` of each global that has one.
    pub described: Vec<(GlobalId, NodeId)>,
}

impl ModuleImporter {
    pub fn set_data_layout(&mut self, layout: &[u8], loc: Loc) -> Result<()> {
        let text = String::from_utf8_lossy(layout);
        self.types.data_layout = DataLayout::parse(&text, loc)?;
        self.module.data_layout = Some(text.into_owned()).filter(|text| !text.is_empty());
        Ok(())
    }

    pub fn set_triple(&mut self, triple: &[u8]) {
        // The second is how llvmlite says that it has none.
        let is_given = !matches!(triple, b"" | b"unknown-unknown-unknown");
        self.module.triple = is_given.then(|| String::from_utf8_lossy(triple).into_owned());
    }

    pub fn add_comdat(&mut self, name: &[u8]) -> ComdatId {
        self.module.comdats.push(Comdat { name: name.into(), deduplicates: true, prefers_largest: false })
    }

    pub fn add_assembly(&mut self, text: &[u8]) {
        self.module.assembly.extend_from_slice(text);
        if self.module.assembly.last().is_some_and(|&last| last != b'\n') {
            self.module.assembly.push(b'\n');
        }
    }

    /// Also gives back the constants, which a reader's bodies may refer to.
    pub fn finish(mut self) -> Result<(Module, Declarations, Constants)> {
        self.types.seal();
        let (globals, owners) = self.name_symbols()?;
        let ModuleImporter { mut module, types, constants, mut metadata, definitions, value_attrs, .. } = self;
        let mut labels = Vec::with_capacity(self.labels.len());
        for (number, &(global, loc)) in self.labels.iter().enumerate() {
            let function = match globals.get(global as usize) {
                Some(&GlobalMeaning::Symbol(function)) => function,
                _ => return Err(Diagnostic::new(loc, "`blockaddress` needs a function with a body")),
            };
            let GlobalKind::Function { is_defined: true, .. } = definitions[owners[function.index()]].entity else {
                return Err(Diagnostic::new(loc, "`blockaddress` needs a function with a body"));
            };
            let symbol = Symbol::new(format!(".Llabel.{number}").into_bytes(), SymbolKind::Label { function });
            labels.push(module.symbols.push(Symbol { linkage: Linkage::Private, is_dso_local: true, loc, ..symbol }));
        }

        let mut defaults = ModuleDefaults::default();
        for NamedMetadata { name, nodes, loc } in &self.named_metadata {
            defaults.take_list(&mut module, &metadata, name, nodes, *loc)?;
        }
        metadata.dwarf_version = defaults.dwarf_version;

        let constants_view =
            ConstantEvaluator { pool: ConstantPool::of(&constants), types: &types, globals: &globals, labels: &labels };
        let mut filler = SymbolCompleter::new(&mut module, constants_view, &value_attrs, defaults.attrs);
        for (index, &owner) in owners.iter().enumerate() {
            filler.fill(SymbolId::new(index), &definitions[owner])?;
        }
        for (index, definition) in definitions.iter().enumerate() {
            match globals[definition.global as usize] {
                GlobalMeaning::Special => filler.take_list(definition)?,
                GlobalMeaning::Symbol(id) if owners[id.index()] != index => filler.add_twin(id, definition)?,
                GlobalMeaning::Symbol(_) | GlobalMeaning::Intrinsic(_) => {}
            }
        }

        let mut lists = Default::default();
        let mut hints = metadata.hints(&mut module, &mut lists);
        let expressions = super::debug::import(&metadata, &self.described, &globals, &mut module, &mut hints)?;
        let register_names = metadata.lone_strings();
        let thread_locals = thread_locals(&module)?;
        let defined =
            definitions.iter().filter(|it| matches!(it.entity, GlobalKind::Function { is_defined: true, .. }));
        let symbol_of = |definition: &GlobalDefinition| match globals[definition.global as usize] {
            GlobalMeaning::Symbol(symbol) => Some(symbol),
            _ => None,
        };
        let body_owners: Vec<Option<SymbolId>> = defined.map(symbol_of).collect();
        let functions = body_owners.iter().flatten().copied().collect();
        let types = Arc::new(types);
        let unknown = definitions
            .iter()
            .filter(|it| globals[it.global as usize] == GlobalMeaning::Intrinsic(KnownIntrinsic::Unknown));
        let unknown_intrinsics = unknown.map(|it| (it.global, shown(&it.symbol.name))).collect();
        Ok((
            module,
            Declarations {
                types,
                globals,
                labels,
                hints,
                functions,
                body_owners,
                unknown_intrinsics,
                register_names,
                thread_locals,
                lists,
                expressions,
            },
            constants,
        ))
    }

    /// Decides what each global is, and makes the symbols. Also says which definition owns each symbol.
    fn name_symbols(&mut self) -> Result<(Vec<GlobalMeaning>, Vec<usize>)> {
        let twins = self.settle_names()?;
        let mut globals = vec![GlobalMeaning::Special; self.definitions.len()];
        let mut owners = Vec::with_capacity(self.definitions.len());
        self.module.symbols.reserve(self.definitions.len() + self.labels.len());
        for (index, definition) in self.definitions.iter_mut().enumerate() {
            let name = &definition.symbol.name;
            let loc = definition.symbol.loc;
            let next_id = self.module.symbols.next_key();
            let global = match (KnownIntrinsic::named(name, Some(next_id)), definition.entity) {
                _ if twins.contains_key(&definition.global) => continue,
                (None, _) if definition.is_appending => {
                    return Err(Diagnostic::unsupported(loc, "`appending` linkage"));
                }
                (None, _) => GlobalMeaning::Symbol(next_id),
                (Some(intrinsic), GlobalKind::Function { is_defined: false, .. }) => {
                    GlobalMeaning::Intrinsic(intrinsic)
                }
                (
                    Some(KnownIntrinsic::Op(op @ (Op::UMulHigh | Op::SMulHigh | Op::LoopHints))),
                    GlobalKind::Function { .. },
                ) => GlobalMeaning::Intrinsic(KnownIntrinsic::Op(op)),
                // clang names a static variable after its function, which may be called `llvm` or `graver`.
                // The private variables of `-fembed-bitcode` are plain data too.
                (Some(_), GlobalKind::Variable { .. }) if definition.symbol.linkage.is_local() => {
                    GlobalMeaning::Symbol(next_id)
                }
                (Some(_), GlobalKind::Variable { .. }) => GlobalMeaning::Special,
                (Some(_), _) => return Err(Diagnostic::new(loc, format!("the name `{}` is reserved", shown(name)))),
            };
            if matches!(global, GlobalMeaning::Symbol(_) | GlobalMeaning::Intrinsic(KnownIntrinsic::Target(_))) {
                self.module
                    .symbols
                    .push(std::mem::replace(&mut definition.symbol, GlobalDefinition::blank_symbol(loc)));
                owners.push(index);
            }
            self.module.options.needs_executable_stack |=
                global == GlobalMeaning::Intrinsic(KnownIntrinsic::Trampoline);
            globals[definition.global as usize] = global;
        }
        for (&twin, &original) in &twins {
            globals[twin as usize] = globals[original as usize];
        }
        Ok((globals, owners))
    }

    /// Names the globals that have no name, and drops the `\01` that asks for a name to be taken as it is, if a
    /// plain name is mangled to the same. That can make two globals one. Returns each such declaration, a *twin*, with
    /// the global that it now means.
    fn settle_names(&mut self) -> Result<FxHashMap<GlobalId, GlobalId>> {
        let mut twins = FxHashMap::default();
        let is_plain =
            |definition: &GlobalDefinition| definition.symbol.name.first().is_some_and(|&first| first != VERBATIM);
        if self.definitions.iter().all(is_plain) {
            return Ok(twins);
        }
        let mut order: Vec<usize> = (0..self.definitions.len()).collect();
        order.sort_by_key(|&i| {
            (self.definitions[i].symbol.name.is_empty(), self.definitions[i].entity.is_declaration())
        });
        let mut taken = FxHashMap::<Box<[u8]>, GlobalId>::default();
        let mut counter = 0;
        let added = self.module.symbol_prefix();
        for index in order {
            let GlobalDefinition { global, symbol, entity, .. } = &mut self.definitions[index];
            if let Some(rest) = symbol.name.strip_prefix(&[VERBATIM]).and_then(|rest| rest.strip_prefix(added)) {
                symbol.name = rest.into();
            }
            if symbol.name.is_empty() {
                while symbol.name.is_empty() || taken.contains_key(&symbol.name) {
                    counter += 1;
                    symbol.name = format!("__unnamed_{counter}").into_bytes().into();
                }
            }
            match *taken.entry(symbol.name.clone()).or_insert(*global) {
                first if first == *global => {}
                first if entity.is_declaration() => {
                    twins.insert(*global, first);
                }
                _ => return Err(Diagnostic::new(symbol.loc, format!("`{}` is defined twice", shown(&symbol.name)))),
            }
        }
        Ok(twins)
    }
}

/// The thread-local variables and their aliases. Also checks that each alias leads to a definition.
fn thread_locals(module: &Module) -> Result<EntitySet<SymbolId>> {
    let mut set = EntitySet::with_capacity(module.symbols.len());
    for (id, symbol) in module.symbols.iter() {
        let mut end = symbol;
        let mut length = 0;
        while let SymbolKind::Alias { target, .. } = end.kind {
            end = &module.symbols[target];
            length += 1;
            if target == id {
                return Err(Diagnostic::new(symbol.loc, "an alias must not lead back to itself"));
            }
            if length > MAX_NESTING {
                return Err(Diagnostic::unsupported(symbol.loc, format!("a chain of more than {MAX_NESTING} aliases")));
            }
        }
        if length > 0 && end.linkage == Linkage::AvailableExternally {
            return Err(Diagnostic::unsupported(symbol.loc, "an alias of something `available_externally`"));
        }
        if length > 0 && !end.is_defined() {
            return Err(Diagnostic::new(symbol.loc, "an alias must lead to a definition"));
        }
        if end.as_variable().is_some_and(|variable| variable.tls.is_some()) {
            set.insert(id);
        }
    }
    Ok(set)
}
