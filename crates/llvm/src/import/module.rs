//! Collects a module's globals and, once all are known, makes its symbols.

use std::sync::Arc;

use graver_ir::debug::Step;
use graver_ir::{
    Align, CallConv, Comdat, ComdatId, Cpu, CpuId, Diagnostic, EntityRef, EntitySet, FnAttrs, Function, FunctionDecl,
    Linkage, Loc, Module, Op, Param, Signature, Structor, Symbol, SymbolId, SymbolKind, TlsModel, Variable, Visibility,
};
use rustc_hash::FxHashMap;

use super::constants::{Address, Evaluator};
use super::data::DataWriter;
use super::{
    Const, ConstId, Constants, FunctionAttrs, Hint, Intrinsic, Metadata, NodeId, Pool, Result, Span, Ty, Types,
    ValueAttrs, shown,
};
use crate::limits::{MAX_NESTING, MAX_OBJECT_SIZE};

/// A reader's own number for a global. The numbers are dense.
pub type GlobalId = u32;

/// What a global's name turned out to mean.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Global {
    Symbol(SymbolId),
    Intrinsic(Intrinsic),
    /// A list such as `llvm.used`.
    Special,
}

#[derive(Clone, Copy)]
pub enum Entity {
    Function {
        ty: u32,
        conv: CallConv,
        /// In [`ModuleImporter::value_attrs`]: the result's, then each parameter's.
        value_attrs: Span,
        personality: Option<ConstId>,
        is_defined: bool,
    },
    Variable {
        ty: Ty,
        init: Option<ConstId>,
        is_constant: bool,
        is_externally_initialized: bool,
        tls: Option<TlsModel>,
    },
    Alias(ConstId),
    Ifunc(ConstId),
}

impl Entity {
    fn is_declaration(&self) -> bool {
        matches!(self, Entity::Function { is_defined: false, .. } | Entity::Variable { init: None, .. })
    }
}

pub struct Definition {
    pub global: GlobalId,
    /// Its kind is filled in from `entity`. A global without a name has an empty one.
    pub symbol: Symbol,
    pub entity: Entity,
    pub attrs: FunctionAttrs,
    pub is_appending: bool,
}

impl Definition {
    pub fn blank_symbol(loc: Loc) -> Symbol {
        Symbol { loc, ..Symbol::new([], SymbolKind::Variable(Variable::default())) }
    }
}

/// Refuses the kinds of attachment on a global that change what it means.
pub fn check_global_annotation(kind: &[u8], loc: Loc) -> Result<()> {
    match kind {
        b"absolute_symbol" | b"associated" | b"exclude" | b"func_sanitize" | b"kcfi_type" | b"pcsections" => {
            Err(Diagnostic::unsupported(loc, format!("`!{}`", shown(kind))))
        }
        _ => Ok(()),
    }
}

/// What importing a body needs to know, beyond the [`Module`].
pub struct Declarations {
    pub types: Arc<Types>,
    pub globals: Vec<Global>,
    pub labels: Vec<SymbolId>,
    pub hints: Vec<Hint>,
    /// The functions that have a body, in the order of the input.
    pub functions: Vec<SymbolId>,
    /// The function of each body, in the order of the input. `None` if it only spells out an operation for LLVM.
    pub body_owners: Vec<Option<SymbolId>>,
    pub unknown_intrinsics: FxHashMap<GlobalId, String>,
    pub(super) thread_locals: EntitySet<SymbolId>,
    pub(super) weights: Vec<u32>,
    pub(super) steps: Vec<Step>,
}

impl Declarations {
    /// The symbol of a function that has a body.
    pub fn symbol(&self, function: GlobalId) -> SymbolId {
        let Global::Symbol(symbol) = self.globals[function as usize] else { unreachable!("it has a symbol") };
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
    pub definitions: Vec<Definition>,
    pub value_attrs: Vec<ValueAttrs>,
    /// The function of each block whose address is taken.
    pub labels: Vec<(GlobalId, Loc)>,
    pub named_metadata: Vec<(Box<[u8]>, Vec<NodeId>, Loc)>,
    /// The `!dbg` of each global that has one.
    pub described: Vec<(GlobalId, NodeId)>,
}

impl ModuleImporter {
    /// Sizes and alignments are fixed, so this only checks that the module's agree.
    pub fn set_data_layout(&mut self, layout: &[u8], loc: Loc) -> Result<()> {
        let text = String::from_utf8_lossy(layout);
        for spec in text.split('-') {
            let fields: Vec<&str> = spec.split(':').take(2).collect();
            let agrees = match fields[..] {
                ["E"] => false,
                ["p" | "p0" | "i64" | "f64", bits] => bits == "64",
                ["i128" | "f80" | "f128" | "v128", bits] => bits == "128",
                ["i32" | "f32", bits] => bits == "32",
                _ => true,
            };
            if !agrees {
                let construct = format!("a data layout with `{}`", shown(spec.as_bytes()));
                return Err(
                    Diagnostic::unsupported(loc, construct).with_help("graver's targets are x86-64 and AArch64")
                );
            }
        }
        self.module.data_layout = Some(text.into_owned()).filter(|text| !text.is_empty());
        Ok(())
    }

    pub fn set_triple(&mut self, triple: &[u8]) {
        self.module.triple = (!triple.is_empty()).then(|| String::from_utf8_lossy(triple).into_owned());
    }

    pub fn add_comdat(&mut self, name: &[u8]) -> ComdatId {
        self.module.comdats.push(Comdat { name: name.into(), deduplicates: true })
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
                Some(&Global::Symbol(function)) => function,
                _ => return Err(Diagnostic::new(loc, "`blockaddress` needs a function with a body")),
            };
            let Entity::Function { is_defined: true, .. } = definitions[owners[function.index()]].entity else {
                return Err(Diagnostic::new(loc, "`blockaddress` needs a function with a body"));
            };
            let symbol = Symbol::new(format!(".Llabel.{number}").into_bytes(), SymbolKind::Label { function });
            labels.push(module.symbols.push(Symbol { linkage: Linkage::Private, is_dso_local: true, loc, ..symbol }));
        }

        let constants_view =
            Evaluator { pool: Pool::of(&constants), types: &types, globals: &globals, labels: &labels };
        let mut filler = Filler {
            module: &mut module,
            constants: constants_view,
            data: DataWriter::new(constants_view),
            value_attrs: &value_attrs,
            cpus: FxHashMap::default(),
        };
        for (index, &owner) in owners.iter().enumerate() {
            filler.fill(SymbolId::new(index), &definitions[owner])?;
        }
        for definition in definitions.iter().filter(|definition| globals[definition.global as usize] == Global::Special)
        {
            filler.take_list(definition)?;
        }

        for (name, nodes, loc) in &self.named_metadata {
            metadata.apply_named(name, nodes, &mut module, *loc)?;
        }
        let mut weights = Vec::new();
        let mut hints = metadata.hints(&mut module, &mut weights);
        let steps = super::debug::import(&metadata, (&self.described, &globals), &mut module, &mut hints)?;
        let thread_locals = thread_locals(&module)?;
        let defined = definitions.iter().filter(|it| matches!(it.entity, Entity::Function { is_defined: true, .. }));
        let symbol_of = |definition: &Definition| match globals[definition.global as usize] {
            Global::Symbol(symbol) => Some(symbol),
            _ => None,
        };
        let body_owners: Vec<Option<SymbolId>> = defined.map(symbol_of).collect();
        let functions = body_owners.iter().flatten().copied().collect();
        let types = Arc::new(types);
        let unknown =
            definitions.iter().filter(|it| globals[it.global as usize] == Global::Intrinsic(Intrinsic::Unknown));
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
                thread_locals,
                weights,
                steps,
            },
            constants,
        ))
    }

    /// Decides what each global is, and makes the symbols. Also says which definition owns each symbol.
    fn name_symbols(&mut self) -> Result<(Vec<Global>, Vec<usize>)> {
        let twins = self.settle_names()?;
        let mut globals = vec![Global::Special; self.definitions.len()];
        let mut owners = Vec::with_capacity(self.definitions.len());
        self.module.symbols.reserve(self.definitions.len() + self.labels.len());
        for (index, definition) in self.definitions.iter_mut().enumerate() {
            let (name, loc) = (&definition.symbol.name, definition.symbol.loc);
            let next_id = self.module.symbols.next_key();
            let global = match (Intrinsic::named(name, Some(next_id)), definition.entity) {
                _ if twins.contains_key(&definition.global) => continue,
                (None, _) if definition.is_appending => {
                    return Err(Diagnostic::unsupported(loc, "`appending` linkage"));
                }
                (None, _) => Global::Symbol(next_id),
                (Some(intrinsic), Entity::Function { is_defined: false, .. }) => Global::Intrinsic(intrinsic),
                (Some(Intrinsic::Op(op @ (Op::UMulHigh | Op::SMulHigh))), Entity::Function { .. }) => {
                    Global::Intrinsic(Intrinsic::Op(op))
                }
                (Some(_), Entity::Variable { .. }) => Global::Special,
                (Some(_), _) => return Err(Diagnostic::new(loc, format!("the name `{}` is reserved", shown(name)))),
            };
            if matches!(global, Global::Symbol(_) | Global::Intrinsic(Intrinsic::Target(_))) {
                self.module.symbols.push(std::mem::replace(&mut definition.symbol, Definition::blank_symbol(loc)));
                owners.push(index);
            }
            globals[definition.global as usize] = global;
        }
        for (&twin, &original) in &twins {
            globals[twin as usize] = globals[original as usize];
        }
        Ok((globals, owners))
    }

    /// Names the globals that have no name, and drops the `\01` that asks for a name to be taken as it is. That can
    /// make two globals one: returns each such declaration, and the global that it now means.
    fn settle_names(&mut self) -> Result<FxHashMap<GlobalId, GlobalId>> {
        let mut twins = FxHashMap::default();
        let is_plain = |definition: &Definition| definition.symbol.name.first().is_some_and(|&first| first != 1);
        if self.definitions.iter().all(is_plain) {
            return Ok(twins);
        }
        let mut order: Vec<usize> = (0..self.definitions.len()).collect();
        order.sort_by_key(|&i| {
            (self.definitions[i].symbol.name.is_empty(), self.definitions[i].entity.is_declaration())
        });
        let (mut taken, mut counter) = (FxHashMap::<Box<[u8]>, GlobalId>::default(), 0);
        for index in order {
            let Definition { global, symbol, entity, .. } = &mut self.definitions[index];
            if let Some(rest) = symbol.name.strip_prefix(&[1]) {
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
                first if entity.is_declaration() => drop(twins.insert(*global, first)),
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
        let chain = std::iter::successors(Some(symbol), |symbol| match symbol.kind {
            SymbolKind::Alias { target, .. } => Some(&module.symbols[target]),
            _ => None,
        });
        let end = chain.take(MAX_NESTING as usize).last().unwrap_or(symbol);
        if matches!(symbol.kind, SymbolKind::Alias { .. })
            && (matches!(end.kind, SymbolKind::Alias { .. }) || !end.is_defined())
        {
            return Err(Diagnostic::new(symbol.loc, "an alias must lead to a definition"));
        }
        if end.as_variable().is_some_and(|variable| variable.tls.is_some()) {
            set.insert(id);
        }
    }
    Ok(set)
}

/// Completes symbols, now that types have layouts and globals have symbols.
struct Filler<'a> {
    module: &'a mut Module,
    constants: Evaluator<'a>,
    data: DataWriter<'a>,
    value_attrs: &'a [ValueAttrs],
    cpus: FxHashMap<(&'a str, &'a str), CpuId>,
}

impl<'a> Filler<'a> {
    fn fill(&mut self, id: SymbolId, definition: &'a Definition) -> Result<()> {
        let loc = self.module.symbols[id].loc;
        let kind = match definition.entity {
            Entity::Function { ty, conv, value_attrs, personality, is_defined } => {
                let signature = self.signature(ty, conv, value_attrs.of(self.value_attrs), loc);
                let function =
                    signature.and_then(|it| self.function(id, it, &definition.attrs, personality, is_defined, loc));
                SymbolKind::Function(function.map_err(|error| error.in_function(&self.module.symbols[id].name))?)
            }
            Entity::Variable { ty, init, is_constant, is_externally_initialized, tls } => {
                definition.attrs.accept(loc)?;
                let (size, init) = match init {
                    None => (self.constants.types.known_layout(ty).map_or(0, |layout| layout.size), None),
                    Some(init) => (self.place_variable(id, ty)?, Some(self.data.flatten(init, ty, loc)?)),
                };
                SymbolKind::Variable(Variable { size, init, is_constant, is_externally_initialized, tls })
            }
            Entity::Alias(aliasee) => match self.constants.address(aliasee) {
                Some(Address { target: Some(target), base: None, addend }) => {
                    SymbolKind::Alias { target, offset: addend }
                }
                _ => return Err(Diagnostic::unsupported(loc, "an alias of anything but a symbol plus an offset")),
            },
            Entity::Ifunc(resolver) => SymbolKind::Ifunc { resolver: self.symbol(resolver, "a resolver", loc)? },
        };
        let symbol = &mut self.module.symbols[id];
        symbol.kind = kind;
        symbol.is_dso_local |= symbol.linkage.is_local()
            || symbol.visibility != Visibility::Default && symbol.linkage != Linkage::ExternWeak;
        // This section holds what only annotations refer to; no object file has it.
        symbol.section.take_if(|section| matches!(&**section, b"llvm.metadata" | b""));
        let is_for_declarations = symbol.linkage == Linkage::ExternWeak;
        if definition.entity.is_declaration() != is_for_declarations && symbol.linkage != Linkage::External {
            let what = if is_for_declarations { "a definition" } else { "a declaration" };
            return Err(Diagnostic::new(loc, format!("{what} can't have this linkage")));
        }
        Ok(())
    }

    fn symbol(&self, id: ConstId, role: &str, loc: Loc) -> Result<SymbolId> {
        self.constants.symbol(id).ok_or_else(|| Diagnostic::new(loc, format!("{role} must be a symbol")))
    }

    /// Settles a defined variable's alignment, and returns its size.
    fn place_variable(&mut self, id: SymbolId, ty: Ty) -> Result<u64> {
        let symbol = &mut self.module.symbols[id];
        let layout = self.constants.types.layout(ty, symbol.loc)?;
        if layout.size > MAX_OBJECT_SIZE {
            return Err(Diagnostic::unsupported(symbol.loc, format!("a variable of {} bytes", layout.size)));
        }
        // As the x86-64 ABI has it for arrays, and LLVM for all large variables.
        let preferred = if layout.size > 16 && symbol.section.is_none() { Align::new(16) } else { Align::BYTE };
        symbol.align.get_or_insert(layout.align.max(preferred));
        Ok(layout.size)
    }

    fn signature(&self, ty: u32, conv: CallConv, attrs: &[ValueAttrs], loc: Loc) -> Result<Signature> {
        let types = self.constants.types;
        let (result, params, is_variadic) = types.function(ty);
        let mut signature = Signature { conv, is_variadic, ..Signature::default() };
        signature.params.reserve_exact(params.len());
        for (&param, attrs) in params.iter().zip(&attrs[1..]) {
            attrs.for_each_leaf(param, types, loc, |ty, attrs| signature.params.push(Param { ty, attrs }))?;
        }
        types.for_each_leaf(result, loc, |ty, _| signature.results.push(ty))?;
        if signature.results.len() > Function::MAX_RESULTS {
            return Err(Diagnostic::unsupported(loc, format!("returning more than {} scalars", Function::MAX_RESULTS)));
        }
        if matches!(result, Ty::Value(_)) {
            signature.result_attrs = attrs[0].resolve(types, loc)?;
        }
        Ok(signature)
    }

    fn function(
        &mut self,
        id: SymbolId,
        signature: Signature,
        written: &'a FunctionAttrs,
        personality: Option<ConstId>,
        is_defined: bool,
        loc: Loc,
    ) -> Result<FunctionDecl> {
        let attrs: FnAttrs = if is_defined { written.accept(loc)? } else { written.accept_for_caller(loc)? };
        let key = (written.cpu.as_deref().unwrap_or(""), written.features.as_deref().unwrap_or(""));
        let cpus = &mut self.module.cpus;
        let add = || cpus.push(Cpu { name: key.0.into(), features: key.1.into() });
        let cpu = (key != ("", "")).then(|| *self.cpus.entry(key).or_insert_with(add));
        let personality = personality.map(|id| self.symbol(id, "a personality", loc)).transpose()?;
        let operation = written.operation(&self.module.symbols[id].name, is_defined, loc)?;
        Ok(FunctionDecl { signature, attrs, cpu, personality, is_defined, operation })
    }

    /// Takes in one of the variables through which a module speaks to the compiler.
    fn take_list(&mut self, definition: &Definition) -> Result<()> {
        let (name, loc) = (&*definition.symbol.name, definition.symbol.loc);
        let Entity::Variable { init: Some(init), .. } = definition.entity else { return Ok(()) };
        let pool = self.constants.pool;
        let entries = pool.elements(init).unwrap_or_default();
        match name {
            b"llvm.used" | b"llvm.compiler.used" => {
                for &entry in entries {
                    let id = self.symbol(entry, "each entry", loc)?;
                    self.module.symbols[id].is_retained = true;
                }
            }
            b"llvm.global_ctors" | b"llvm.global_dtors" => {
                for &entry in entries.iter().filter(|&&entry| !matches!(pool.get(entry).1, Const::Zero)) {
                    let Some(&[priority, function, ref key @ ..]) = pool.elements(entry) else {
                        return Err(Diagnostic::new(loc, "each entry must have a priority and a function"));
                    };
                    let priority = self.constants.address(priority).and_then(Address::as_number);
                    let structor = Structor {
                        priority: priority.ok_or_else(|| Diagnostic::new(loc, "a priority must be a number"))? as u32,
                        function: self.symbol(function, "each entry's function", loc)?,
                        key: key.first().and_then(|&key| self.constants.symbol(key)),
                    };
                    let Module { constructors, destructors, .. } = &mut *self.module;
                    if name == b"llvm.global_ctors" { constructors } else { destructors }.push(structor);
                }
            }
            b"llvm.global.annotations" => {}
            _ => return Err(Diagnostic::unsupported(loc, format!("the variable `{}`", shown(name)))),
        }
        Ok(())
    }
}
