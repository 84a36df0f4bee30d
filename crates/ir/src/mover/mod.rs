//! Moves definitions from one module into another, with all that they need. LLVM calls this the IR mover.
//!
//! A symbol that a moved definition names becomes the target's symbol of that name, or a new declaration. Where no
//! other module can be relied on to define it (it is local or discardable, or an operation), its definition comes
//! too, and so does the rest of a definition's comdat. A local symbol gets another name if its own is taken.
//!
//! The source is left as it is, so the target has its own copy of a local variable. What belongs to the source as a
//! whole stays behind: its module-level assembly, and the constructors that no moved symbol is the key of.

mod debug;
mod hints;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::debug::DebugMover;
use self::hints::HintMover;
use crate::debug::{EntryId, FileId, PlaceId};
use crate::{
    AliasTag, Bodies, ComdatId, CpuId, Diagnostic, EntitySet, FunctionDecl, IdMap, Linkage, Loc, Module, RangeId,
    SecondaryMap, Structor, Symbol, SymbolId, SymbolKind, Variable,
};

/// Moves any number of definitions between one pair of modules. What they share is moved once.
pub struct Mover<'a> {
    source: &'a Module,
    source_bodies: &'a Bodies,
    target: &'a mut Module,
    target_bodies: &'a mut Bodies,
    /// How far the source's positions lie into the target's.
    position_shift: usize,
    symbols: SecondaryMap<SymbolId, Option<SymbolId>>,
    /// The source's symbols whose definitions are moved, or are among `pending`.
    is_moved: SecondaryMap<SymbolId, bool>,
    pending: Vec<SymbolId>,
    comdat_members: SecondaryMap<ComdatId, Vec<SymbolId>>,
    index: TargetIndex,
    debug: DebugMover,
}

/// What a target has, by name or by contents. It outlasts a [`Mover`], so that each source costs only its own size.
#[derive(Default)]
pub(crate) struct TargetIndex {
    symbols: FxHashMap<Box<[u8]>, SymbolId>,
    comdats: FxHashMap<Box<[u8]>, ComdatId>,
    /// The comdats that have had a member. Any other is only a name.
    groups: EntitySet<ComdatId>,
    hints: HintMover,
    /// The last number that was tried as the suffix of a name.
    last_suffix: u64,
}

impl TargetIndex {
    pub fn new(target: &Module) -> TargetIndex {
        let named = target.symbols.iter().filter(|(_, symbol)| has_name(symbol));
        let mut groups = EntitySet::new();
        groups.extend(target.symbols.values().filter(|it| has_definition(it)).filter_map(|it| it.comdat));
        TargetIndex {
            symbols: named.map(|(id, symbol)| (symbol.name.clone(), id)).collect(),
            comdats: target.comdats.iter().map(|(id, comdat)| (comdat.name.clone(), id)).collect(),
            groups,
            hints: HintMover::new(target),
            last_suffix: 0,
        }
    }

    pub fn symbol(&self, name: &[u8]) -> Option<SymbolId> {
        self.symbols.get(name).copied()
    }

    pub fn group(&self, name: &[u8]) -> Option<ComdatId> {
        self.comdats.get(name).copied().filter(|&id| self.groups.contains(id))
    }

    /// Takes in a local symbol that no mover declared. It gets another name if its own is taken.
    pub fn add_local(&mut self, id: SymbolId, symbol: &mut Symbol) {
        if self.symbols.contains_key(&symbol.name) {
            symbol.name = self.free_name(&symbol.name);
        }
        self.symbols.insert(symbol.name.clone(), id);
    }

    fn free_name(&mut self, name: &[u8]) -> Box<[u8]> {
        loop {
            self.last_suffix += 1;
            let candidate = [name, format!(".{}", self.last_suffix).as_bytes()].concat();
            if !self.symbols.contains_key(&candidate[..]) {
                return candidate.into();
            }
        }
    }
}

impl<'a> Mover<'a> {
    /// The source's positions come to lie after those that the target has.
    pub fn new(
        source: &'a Module,
        source_bodies: &'a Bodies,
        target: &'a mut Module,
        target_bodies: &'a mut Bodies,
    ) -> Result<Mover<'a>, Diagnostic> {
        Mover::with_index(TargetIndex::new(target), source, source_bodies, target, target_bodies)
    }

    pub(crate) fn with_index(
        mut index: TargetIndex,
        source: &'a Module,
        source_bodies: &'a Bodies,
        target: &'a mut Module,
        target_bodies: &'a mut Bodies,
    ) -> Result<Mover<'a>, Diagnostic> {
        check_compatible(source, target)?;
        let position_shift = target.position_count;
        if position_shift + source.position_count > Loc::MAX_OFFSET {
            return Err(Diagnostic::unsupported(Loc::UNKNOWN, "a module made of 2 GiB of input or more"));
        }
        target.position_count += source.position_count;
        index.hints.forget_source();
        let mut comdat_members = SecondaryMap::<ComdatId, Vec<SymbolId>>::new();
        // Without this test, taking one function out of a large module would cost as much as all its symbols.
        if !source.comdats.is_empty() {
            for (id, symbol) in source.symbols.iter().filter(|(_, symbol)| has_definition(symbol)) {
                if let Some(comdat) = symbol.comdat {
                    comdat_members[comdat].push(id);
                }
            }
        }
        Ok(Mover {
            position_shift,
            symbols: SecondaryMap::new(),
            is_moved: SecondaryMap::new(),
            pending: Vec::new(),
            comdat_members,
            index,
            debug: DebugMover::new(source),
            source,
            source_bodies,
            target,
            target_bodies,
        })
    }

    /// Defines one of the source's symbols in the target, and returns the target's symbol. An error has a position
    /// of the target's, and leaves the target fit only for reporting it.
    pub fn move_definition(&mut self, symbol: SymbolId) -> Result<SymbolId, Diagnostic> {
        if !has_definition(&self.source.symbols[symbol]) {
            return Err(self.error(symbol, "has no definition to move"));
        }
        let moved = self.defined_symbol(symbol)?;
        self.define_pending()?;
        Ok(moved)
    }

    /// Moves the whole source, in its own order. The target must define none of the names that it defines.
    pub(crate) fn move_all(&mut self) -> Result<(), Diagnostic> {
        let source = self.source;
        let live = || source.symbols.iter().filter(|(_, symbol)| !symbol.is_dead);
        let definitions: Vec<SymbolId> = live().filter(|(_, symbol)| has_definition(symbol)).map(|it| it.0).collect();
        for (id, _) in live() {
            self.declared_symbol(id)?;
        }
        for &id in &definitions {
            self.is_moved[id] = true;
        }
        for id in definitions {
            self.define(id)?;
        }
        self.move_structors(|_| true)?;
        self.debug.move_roots(self.source, self.target);
        Ok(())
    }

    pub(crate) fn into_index(self) -> TargetIndex {
        self.index
    }

    /// Moves the constructors and destructors that run whichever symbols are kept.
    pub fn move_unkeyed_structors(&mut self) -> Result<(), Diagnostic> {
        self.move_structors(|key| key.is_none())?;
        self.define_pending()
    }

    fn define_pending(&mut self) -> Result<(), Diagnostic> {
        while let Some(next) = self.pending.pop() {
            self.define(next)?;
            self.move_structors(|key| key == Some(next))?;
        }
        Ok(())
    }

    fn error(&self, symbol: SymbolId, complaint: &str) -> Diagnostic {
        let symbol = &self.source.symbols[symbol];
        Diagnostic::new(symbol.loc.remapped(self), format!("`{}` {complaint}", String::from_utf8_lossy(&symbol.name)))
    }

    /// The target's symbol, which will have a definition.
    fn defined_symbol(&mut self, id: SymbolId) -> Result<SymbolId, Diagnostic> {
        let moved = self.declared_symbol(id)?;
        if self.is_moved[id] {
            return Ok(moved);
        }
        let linkage = self.source.symbols[id].linkage;
        let existing = &self.target.symbols[moved];
        let is_better = linkage != Linkage::AvailableExternally && !existing.is_defined();
        if !has_definition(existing) || is_better {
            self.is_moved[id] = true;
            self.pending.push(id);
        } else if linkage == Linkage::External {
            return Err(self.error(id, "is defined in both modules"));
        }
        Ok(moved)
    }

    /// The target's symbol, which is a declaration if it is new.
    fn declared_symbol(&mut self, id: SymbolId) -> Result<SymbolId, Diagnostic> {
        if let Some(moved) = self.symbols[id] {
            return Ok(moved);
        }
        let symbol = &self.source.symbols[id];
        let namesake = self.index.symbols.get(&symbol.name).copied();
        let moved = match namesake {
            _ if !has_name(symbol) => self.declare(id, symbol.name.clone()),
            None => self.declare(id, symbol.name.clone()),
            Some(_) if symbol.linkage.is_local() => {
                let name = self.index.free_name(&symbol.name);
                self.declare(id, name)
            }
            Some(local) if self.target.symbols[local].linkage.is_local() => {
                let name = self.index.free_name(&symbol.name);
                self.index.symbols.insert(name.clone(), local);
                self.target.symbols[local].name = name;
                self.declare(id, symbol.name.clone())
            }
            Some(existing) => self.resolve_to(id, existing)?,
        };
        self.symbols[id] = Some(moved);
        Ok(moved)
    }

    /// Lets the target's symbol of the same name stand for one of the source's.
    fn resolve_to(&mut self, id: SymbolId, existing: SymbolId) -> Result<SymbolId, Diagnostic> {
        if self.source.is_thread_local(id) != self.target.is_thread_local(existing) {
            return Err(self.error(id, "is thread-local in only one of the modules"));
        }
        let role = |symbol: &Symbol| Some(symbol.as_function()?.operation.as_ref()?.role);
        if role(&self.source.symbols[id]) != role(&self.target.symbols[existing]) {
            return Err(self.error(id, "has different roles in the two modules"));
        }
        if self.target.symbols[existing].is_dead {
            // Its definition is gone, if it had one.
            self.target.symbols[existing] = self.declaration_of(id);
        }
        let existing_linkage = &mut self.target.symbols[existing].linkage;
        if *existing_linkage == Linkage::ExternWeak && self.source.symbols[id].linkage != Linkage::ExternWeak {
            *existing_linkage = Linkage::External;
        }
        Ok(existing)
    }

    fn declare(&mut self, id: SymbolId, name: Box<[u8]>) -> SymbolId {
        let declaration = Symbol { name, ..self.declaration_of(id) };
        if has_name(&self.source.symbols[id]) {
            self.index.symbols.insert(declaration.name.clone(), self.target.symbols.next_key());
        }
        self.target.symbols.push(declaration)
    }

    fn declaration_of(&self, id: SymbolId) -> Symbol {
        let declaration = self.source.declaration_of(id);
        Symbol { loc: declaration.loc.remapped(self), ..declaration }
    }

    /// Replaces the target's declaration by the source's definition.
    fn define(&mut self, id: SymbolId) -> Result<(), Diagnostic> {
        let moved = self.declared_symbol(id)?;
        let mut symbol = self.source.symbols[id].clone();
        match &mut symbol.kind {
            SymbolKind::Function(function) => {
                self.remap_function(id, function)?;
                let mut body = self.source_bodies[id].clone();
                if let Some(body) = &mut body {
                    body.remap(self)?;
                }
                self.target_bodies[moved] = body;
            }
            SymbolKind::Variable(variable) => {
                self.remap_data(variable)?;
                self.debug.move_variable(self.source, self.target, id, moved);
            }
            SymbolKind::Alias { target, .. } => *target = self.owner_of(id, *target)?,
            SymbolKind::Ifunc { resolver } => *resolver = self.owner_of(id, *resolver)?,
            SymbolKind::Label { function } => *function = self.owner_of(id, *function)?,
        }
        if let Some(comdat) = &mut symbol.comdat {
            *comdat = self.comdat(*comdat)?;
        }
        symbol.loc = symbol.loc.remapped(self);
        symbol.name = self.target.symbols[moved].name.clone();
        symbol.is_retained |= self.target.symbols[moved].is_retained;
        symbol.is_retained_by_linker |= self.target.symbols[moved].is_retained_by_linker;
        self.target.symbols[moved] = symbol;
        Ok(())
    }

    fn move_structors(&mut self, has_key: impl Fn(Option<SymbolId>) -> bool) -> Result<(), Diagnostic> {
        let constructors = self.structors_of(&self.source.constructors, &has_key)?;
        self.target.constructors.extend(constructors);
        let destructors = self.structors_of(&self.source.destructors, &has_key)?;
        self.target.destructors.extend(destructors);
        Ok(())
    }

    fn remap_data(&mut self, variable: &mut Variable) -> Result<(), Diagnostic> {
        for reloc in variable.init.iter_mut().flat_map(|data| &mut data.relocs) {
            reloc.target = self.symbol(reloc.target)?;
            if let Some(base) = &mut reloc.base {
                *base = self.symbol(*base)?;
            }
        }
        Ok(())
    }

    fn remap_function(&mut self, id: SymbolId, function: &mut FunctionDecl) -> Result<(), Diagnostic> {
        let FunctionDecl {
            cpu,
            personality,
            prefix,
            operation,
            signature: _,
            attrs: _,
            options: _,
            is_defined: _,
            code_references: _,
        } = function;
        if let Some(cpu) = cpu {
            *cpu = self.cpu(*cpu);
        }
        if let Some(personality) = personality {
            *personality = self.symbol(*personality)?;
        }
        if let Some(prefix) = prefix {
            self.remap_data(prefix)?;
        }
        let Some(operation) = operation else { return Ok(()) };
        for fold in &operation.folds {
            // A fold finds its producer by name, which only a symbol that is not local is sure to keep.
            let is_local_producer = |symbol: &Symbol| symbol.name == fold.producer && symbol.linkage.is_local();
            if self.source.symbols.values().chain(self.target.symbols.values()).any(is_local_producer) {
                return Err(self.error(id, "can't be moved, since it folds the calls of a local function"));
            }
        }
        if let Some(expansion) = &mut operation.expansion {
            Arc::make_mut(expansion).remap(self)?;
        }
        Ok(())
    }

    /// An alias, an ifunc or a label is tied to the very definition that it had in the source.
    fn owner_of(&mut self, dependent: SymbolId, owner: SymbolId) -> Result<SymbolId, Diagnostic> {
        let moved = self.defined_symbol(owner)?;
        if !self.is_moved[owner] {
            return Err(self.error(dependent, "is tied to a definition that both modules have"));
        }
        Ok(moved)
    }

    /// The linker keeps one module's group and drops the others, so a group must be whole.
    fn comdat(&mut self, id: ComdatId) -> Result<ComdatId, Diagnostic> {
        for member in std::mem::take(&mut self.comdat_members[id]) {
            self.defined_symbol(member)?;
        }
        let comdat = &self.source.comdats[id];
        let known = self.index.comdats.entry(comdat.name.clone());
        let moved = *known.or_insert_with(|| self.target.comdats.push(comdat.clone()));
        // The first member decides the kind.
        if self.index.groups.insert(moved) {
            self.target.comdats[moved].clone_from(comdat);
        }
        Ok(moved)
    }

    fn cpu(&mut self, id: CpuId) -> CpuId {
        let cpu = &self.source.cpus[id];
        match self.target.cpus.iter().find(|(_, known)| *known == cpu) {
            Some((known, _)) => known,
            None => self.target.cpus.push(cpu.clone()),
        }
    }

    /// The target's form of those among `all` whose key is wanted.
    fn structors_of(
        &mut self,
        all: &[Structor],
        has_key: impl Fn(Option<SymbolId>) -> bool,
    ) -> Result<Vec<Structor>, Diagnostic> {
        let mut moved = Vec::new();
        for structor in all.iter().filter(|structor| has_key(structor.key)) {
            let function = self.symbol(structor.function)?;
            moved.push(Structor {
                priority: structor.priority,
                function,
                key: structor.key.and_then(|key| self.symbols[key]),
            });
        }
        Ok(moved)
    }
}

impl IdMap for Mover<'_> {
    fn symbol(&mut self, id: SymbolId) -> Result<SymbolId, Diagnostic> {
        let symbol = &self.source.symbols[id];
        let is_operation = symbol.as_function().is_some_and(|function| function.operation.is_some());
        let must_come = symbol.linkage.is_discardable() || !has_name(symbol) || is_operation;
        let moved = self.declared_symbol(id)?;
        if must_come && has_definition(symbol) && !has_definition(&self.target.symbols[moved]) {
            self.defined_symbol(id)?;
        }
        Ok(moved)
    }

    fn alias_tag(&mut self, tag: AliasTag) -> Option<AliasTag> {
        self.index.hints.alias_tag(self.source, self.target, tag)
    }

    fn range(&mut self, range: RangeId) -> Option<RangeId> {
        self.index.hints.range(self.source, self.target, range)
    }

    fn position(&self, position: usize) -> usize {
        position + self.position_shift
    }

    fn debug_entry(&mut self, entry: EntryId) -> EntryId {
        self.debug.between(self.source, self.target).entry(entry)
    }

    fn debug_file(&mut self, file: FileId) -> FileId {
        self.debug.between(self.source, self.target).file(file)
    }

    fn debug_place(&mut self, place: PlaceId) -> PlaceId {
        self.debug.between(self.source, self.target).place(place)
    }
}

/// Unlike [`Symbol::is_defined`], this counts a definition that is only there to be inlined.
pub(crate) fn has_definition(symbol: &Symbol) -> bool {
    !symbol.is_dead && (symbol.is_defined() || symbol.linkage == Linkage::AvailableExternally)
}

/// Whether another module's symbol can be the same, or can clash with it.
fn has_name(symbol: &Symbol) -> bool {
    !symbol.name.is_empty()
}

/// These hold for all of a module's code, so code that moved would silently get the target's.
fn check_compatible(source: &Module, target: &Module) -> Result<(), Diagnostic> {
    let properties = [
        ("target triples", source.triple == target.triple),
        ("data layouts", source.data_layout == target.data_layout),
        ("module flags", source.options == target.options && source.is_executable == target.is_executable),
        ("settings for managed code", source.managed == target.managed),
    ];
    match properties.iter().find(|(_, is_same)| !is_same) {
        Some((what, _)) => Err(Diagnostic::unsupported(Loc::UNKNOWN, format!("joining modules whose {what} differ"))),
        None => Ok(()),
    }
}
