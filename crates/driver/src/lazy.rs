//! Cuts a module into pieces that are compiled apart: a head now, and each other function when it is needed.
//!
//! Every definition is first made global, so a piece only declares what it doesn't hold, and the linker joins the pieces
//! by name. A function's piece also gets copies of small callees and constants, which are there only to be inlined.

use graver_ir::{
    Diagnostic, EntitySet, FnAttrs, Linkage, Module, Mover, RuntimeFn, Symbol, SymbolId, SymbolKind, defined,
};
use graver_jit::LazyFunction;
use rustc_hash::FxHashSet;

use crate::Unit;

/// A callee of up to this many values is copied into its caller's piece, until the copies have so many in all.
const MAX_CALLEE_VALUES: usize = 200;
const MAX_COPIED_VALUES: usize = 2000;
const MAX_COPIED_CONSTANT_BYTES: u64 = 4096;

pub struct Pieces {
    unit: Box<Unit>,
    /// The functions that wait.
    lazy: Vec<SymbolId>,
    is_lazy: EntitySet<SymbolId>,
    was_local: EntitySet<SymbolId>,
    /// Labels and the linker's own symbols, which only the head can reach.
    is_pinned: EntitySet<SymbolId>,
}

impl Pieces {
    pub fn new(mut unit: Box<Unit>) -> Pieces {
        let was_local = make_global(&mut unit.module);
        let mut is_pinned = EntitySet::new();
        for (id, symbol) in unit.module.symbols.iter().filter(|(_, symbol)| !symbol.is_dead) {
            let is_boundary = !symbol.is_defined() && graver_jit::is_boundary(&symbol.name);
            if is_boundary || matches!(symbol.kind, SymbolKind::Label { .. }) {
                is_pinned.insert(id);
            }
        }
        let is_tied = tied_to_head(&unit, &is_pinned);
        let symbols = unit.module.symbols.iter();
        let lazy: Vec<SymbolId> =
            symbols.filter(|&(id, symbol)| can_wait(symbol) && !is_tied.contains(id)).map(|(id, _)| id).collect();
        let mut is_lazy = EntitySet::with_capacity(unit.module.symbols.len());
        is_lazy.extend(lazy.iter().copied());
        Pieces { unit, lazy, is_lazy, was_local, is_pinned }
    }

    /// In the order of their indices.
    pub fn functions(&self) -> Vec<LazyFunction<'_>> {
        let is_weak = |id: SymbolId| self.unit.module.symbols[id].linkage == Linkage::WeakOdr;
        self.lazy.iter().map(|&id| LazyFunction { name: self.linked_name(id), is_weak: is_weak(id) }).collect()
    }

    pub fn function_name(&self, index: usize) -> &[u8] {
        self.linked_name(self.lazy[index])
    }

    /// The names that are global only among the pieces.
    pub fn private_names(&self) -> FxHashSet<Box<[u8]>> {
        self.was_local.iter().map(|id| self.linked_name(id).into()).collect()
    }

    /// A leading 1 only says that the name is not to be mangled.
    fn linked_name(&self, id: SymbolId) -> &[u8] {
        let name = &self.unit.module.symbols[id].name;
        name.strip_prefix(&[1]).unwrap_or(name)
    }

    /// All but the functions that wait.
    pub fn head(&self) -> Result<Box<Unit>, Diagnostic> {
        let source = &self.unit.module;
        let mut head = self.empty_piece();
        head.module.assembly = source.assembly.clone();
        head.module.dependent_libraries = source.dependent_libraries.clone();
        let mut mover = Mover::new(source, &self.unit.bodies, &mut head.module, &mut head.bodies)?;
        for (id, symbol) in &source.symbols {
            let comes_with_its_users = is_operation(symbol) && self.was_local.contains(id);
            if symbol.is_defined() && !symbol.is_dead && !self.is_lazy.contains(id) && !comes_with_its_users {
                mover.move_definition(id)?;
            }
        }
        mover.move_unkeyed_structors()?;
        Ok(head)
    }

    /// One function, as a weak definition, since its address is its stub's.
    pub fn part(&self, index: usize, inlines: bool) -> Result<Box<Unit>, Diagnostic> {
        let function = self.lazy[index];
        let mut part = self.empty_piece();
        let mut mover = Mover::new(&self.unit.module, &self.unit.bodies, &mut part.module, &mut part.bodies)?;
        let own = mover.move_definition(function)?;
        let copies = self.worth_copying(function, inlines).into_iter().map(|id| mover.move_definition(id));
        let copies = copies.collect::<Result<Vec<SymbolId>, Diagnostic>>()?;
        for symbol in part.module.symbols.values_mut().filter(|symbol| is_operation(symbol) && symbol.is_defined()) {
            symbol.linkage = Linkage::Internal;
        }
        for copy in copies {
            part.module.symbols[copy].linkage = Linkage::AvailableExternally;
            part.module.symbols[copy].is_retained = false;
            part.module.symbols[copy].is_retained_by_linker = false;
        }
        part.module.symbols[own].linkage = Linkage::WeakOdr;
        // Those of the copies are the head's to run.
        part.module.constructors.clear();
        part.module.destructors.clear();
        Ok(part)
    }

    fn empty_piece(&self) -> Box<Unit> {
        Box::new(Unit { module: self.unit.module.empty_like(), ..Unit::default() })
    }

    /// What a function refers to, nearest first, that the optimizer may want to see into.
    fn worth_copying(&self, function: SymbolId, inlines: bool) -> Vec<SymbolId> {
        let Unit { module, bodies } = &*self.unit;
        let mut chosen = vec![function];
        let mut seen = FxHashSet::from_iter([function]);
        let mut copied_values = 0;
        let mut next = 0;
        while let Some(&user) = chosen.get(next) {
            next += 1;
            for (_, id) in bodies[user].iter().flat_map(|body| body.symbols()) {
                if !seen.insert(id) {
                    continue;
                }
                let is_wanted = match bodies[id].as_deref().filter(|_| self.is_lazy.contains(id)) {
                    Some(callee) if callee.attrs.contains(FnAttrs::ALWAYS_INLINE) => true,
                    Some(callee) if inlines && !callee.attrs.contains(FnAttrs::NO_INLINE) => {
                        let values = callee.value_count();
                        let fits = values <= MAX_CALLEE_VALUES && copied_values + values <= MAX_COPIED_VALUES;
                        copied_values += if fits { values } else { 0 };
                        fits
                    }
                    Some(_) => false,
                    None => inlines && self.is_small_constant(&module.symbols[id]),
                };
                if is_wanted {
                    chosen.push(id);
                }
            }
        }
        chosen.split_off(1)
    }

    fn is_small_constant(&self, symbol: &Symbol) -> bool {
        let (Some(variable), Some(data)) = (symbol.as_variable(), symbol.constant_data()) else { return false };
        symbol.is_defined()
            && variable.size <= MAX_COPIED_CONSTANT_BYTES
            && data.relocs.iter().all(|reloc| reloc.base.is_none() && !self.is_pinned.contains(reloc.target))
    }
}

fn is_operation(symbol: &Symbol) -> bool {
    symbol.as_function().is_some_and(|function| function.operation.is_some())
}

/// Gives every definition a name and a linkage by which other pieces can reach it. Returns those that were local.
fn make_global(module: &mut Module) -> EntitySet<SymbolId> {
    let mut was_local = EntitySet::new();
    // Only a linker of files has a use for groups.
    module.comdats.clear();
    for (id, symbol) in &mut module.symbols {
        symbol.comdat = None;
        if symbol.is_dead || !symbol.is_defined() || matches!(symbol.kind, SymbolKind::Label { .. }) {
            continue;
        }
        if let SymbolKind::Function(function) = &mut symbol.kind {
            // Where it is only declared, it must not be taken for the C library's.
            function.attrs |= FnAttrs::NO_BUILTIN;
        }
        if symbol.linkage.is_local() || symbol.name.is_empty() {
            was_local.insert(id);
            // A global function of such a name would serve the instructions that become calls.
            if symbol.name.is_empty() || str::from_utf8(&symbol.name).is_ok_and(|it| RuntimeFn::named(it).is_some()) {
                symbol.name = [&symbol.name[..], format!(".local.{}", id.as_u32()).as_bytes()].concat().into();
            }
        }
        symbol.linkage = match symbol.linkage {
            _ if was_local.contains(id) => Linkage::External,
            Linkage::LinkOnce => Linkage::Weak,
            Linkage::LinkOnceOdr => Linkage::WeakOdr,
            other => other,
        };
    }
    was_local
}

/// Whether a stub can stand for the definition.
fn can_wait(symbol: &Symbol) -> bool {
    let Some(function) = symbol.as_function() else { return false };
    symbol.is_defined()
        && !symbol.is_dead
        && !symbol.linkage.is_interposable()
        && symbol.section.is_none()
        && symbol.align.is_none_or(|align| align.bytes() <= 16)
        && function.prefix.is_none()
        && function.operation.is_none()
}

/// The functions that something in the head is placed by, and those that use what is pinned.
fn tied_to_head(unit: &Unit, is_pinned: &EntitySet<SymbolId>) -> EntitySet<SymbolId> {
    let mut is_tied = EntitySet::new();
    for symbol in unit.module.symbols.values().filter(|symbol| !symbol.is_dead) {
        if let SymbolKind::Alias { target, .. }
        | SymbolKind::Ifunc { resolver: target }
        | SymbolKind::Label { function: target } = symbol.kind
        {
            is_tied.insert(target);
        }
        for reloc in symbol.data().into_iter().flat_map(|data| &data.relocs) {
            is_tied.extend(reloc.base.into_iter().flat_map(|base| [base, reloc.target]));
        }
    }
    // A key's structors come with its definition.
    is_tied.extend(unit.module.constructors.iter().chain(&unit.module.destructors).filter_map(|it| it.key));
    if !is_pinned.is_empty() {
        let users = defined(&unit.bodies).filter(|(_, body)| body.symbols().any(|(_, id)| is_pinned.contains(id)));
        is_tied.extend(users.map(|(id, _)| id));
    }
    is_tied
}
