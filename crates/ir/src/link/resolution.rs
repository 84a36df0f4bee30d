//! Symbol resolution: which of two modules' definitions prevails, and what the one symbol then promises.

use rustc_hash::FxHashMap;

use super::LinkError;
use crate::mover::{TargetIndex, has_definition};
use crate::{
    Align, Bodies, Diagnostic, DllStorage, EntitySet, FnAttrs, Linkage, Loc, Module, Symbol, SymbolId, SymbolKind,
    Visibility,
};

/// A stronger definition prevails, and of two equal ones the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Declared,
    Inlinable,
    Weak,
    /// With its size.
    Common(u64),
    Strong,
}

impl Strength {
    fn of(symbol: &Symbol) -> Strength {
        match symbol.linkage {
            _ if !has_definition(symbol) => Strength::Declared,
            Linkage::AvailableExternally => Strength::Inlinable,
            Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::Weak | Linkage::WeakOdr => Strength::Weak,
            Linkage::Common => Strength::Common(symbol.as_variable().map_or(0, |variable| variable.size)),
            Linkage::External | Linkage::Internal | Linkage::Private | Linkage::ExternWeak => Strength::Strong,
        }
    }
}

/// What holds for a symbol that both modules name, whichever definition it ends up with.
pub(super) struct SharedProperties {
    /// The target's.
    symbol: SymbolId,
    visibility: Visibility,
    is_unnamed_addr: bool,
    is_dso_local: bool,
    is_exported: bool,
    is_constant: bool,
    is_builtin: bool,
    is_retained: bool,
    is_retained_by_linker: bool,
    /// One of the modules would have defined it even if nothing used it.
    is_wanted: bool,
    common_align: Option<Align>,
}

impl SharedProperties {
    fn of(symbol: SymbolId, both: [&Symbol; 2]) -> SharedProperties {
        let has = |visibility| both.iter().any(|it| it.visibility == visibility);
        let strictest = [Visibility::Hidden, Visibility::Protected].into_iter().find(|&visibility| has(visibility));
        let forbids_builtin = |it: &Symbol| it.as_function().is_some_and(|it| it.attrs.contains(FnAttrs::NO_BUILTIN));
        SharedProperties {
            symbol,
            visibility: strictest.unwrap_or(Visibility::Default),
            is_unnamed_addr: both.iter().all(|it| it.is_unnamed_addr),
            is_dso_local: both.iter().all(|it| it.is_dso_local),
            is_exported: both.iter().any(|it| it.dll_storage == DllStorage::Export),
            is_constant: both.iter().all(|it| it.as_variable().is_some_and(|variable| variable.is_constant)),
            is_builtin: !both.into_iter().any(forbids_builtin),
            is_retained: both.iter().any(|it| it.is_retained),
            is_retained_by_linker: both.iter().any(|it| it.is_retained_by_linker),
            is_wanted: both.iter().any(|it| it.is_defined() && !it.linkage.is_discardable()),
            common_align: both.iter().filter(|it| it.linkage == Linkage::Common).filter_map(|it| it.align).max(),
        }
    }

    pub fn apply(self, target: &mut Module) {
        let symbol = &mut target.symbols[self.symbol];
        symbol.visibility = self.visibility;
        symbol.is_unnamed_addr = self.is_unnamed_addr;
        symbol.is_retained = self.is_retained;
        symbol.is_retained_by_linker = self.is_retained_by_linker;
        symbol.align = symbol.align.max(self.common_align);
        symbol.linkage = match symbol.linkage {
            Linkage::LinkOnce if self.is_wanted => Linkage::Weak,
            Linkage::LinkOnceOdr if self.is_wanted => Linkage::WeakOdr,
            linkage => linkage,
        };
        if self.is_exported {
            symbol.dll_storage = DllStorage::Export;
        }
        if has_definition(symbol) {
            return;
        }
        symbol.is_dso_local = self.is_dso_local;
        match &mut symbol.kind {
            SymbolKind::Function(function) => function.attrs.set(FnAttrs::NO_BUILTIN, !self.is_builtin),
            SymbolKind::Variable(variable) => variable.is_constant = self.is_constant,
            SymbolKind::Alias { .. } | SymbolKind::Ifunc { .. } | SymbolKind::Label { .. } => {}
        }
    }
}

/// Leaves at most one of the modules with a definition of each name.
pub(super) fn resolve(
    index: &mut TargetIndex,
    target: &mut Module,
    target_bodies: &mut Bodies,
    source: &mut Module,
    source_bodies: &mut Bodies,
) -> Result<Vec<SharedProperties>, LinkError> {
    let in_losing_group = leave_losing_groups(index, target, source)?;
    let mut shared = Vec::new();
    let mut source_losers = Vec::new();
    let mut target_losers = Vec::new();
    for (id, theirs) in source.symbols.iter().filter(|(_, symbol)| is_global(symbol)) {
        let Some(namesake) = index.symbol(&theirs.name).filter(|&it| is_global(&target.symbols[it])) else { continue };
        let ours = &target.symbols[namesake];
        shared.push(SharedProperties::of(namesake, [ours, theirs]));
        match (Strength::of(ours), Strength::of(theirs)) {
            (Strength::Declared, _) | (_, Strength::Declared) => {}
            (Strength::Weak | Strength::Strong, _) if in_losing_group.contains(id) => source_losers.push(id),
            (Strength::Strong, Strength::Strong) => {
                let second = theirs.loc.offset().map_or(Loc::UNKNOWN, |offset| Loc::at(target.position_count + offset));
                return Err(LinkError::Clash { name: theirs.name.clone(), locs: [ours.loc, second] });
            }
            (first, second) if first >= second => source_losers.push(id),
            _ => target_losers.push(namesake),
        }
    }
    let first_copy = target.symbols.len() as u32;
    discard_definitions(target, target_bodies, &target_losers);
    for copy in (first_copy..target.symbols.len() as u32).map(SymbolId::from_u32) {
        index.add_local(copy, &mut target.symbols[copy]);
    }
    discard_definitions(source, source_bodies, &source_losers);
    Ok(shared)
}

fn is_global(symbol: &Symbol) -> bool {
    !symbol.is_dead && !symbol.name.is_empty() && !symbol.linkage.is_local()
}

/// Takes the source's symbols out of the groups that the target has too, and drops those groups' structors. Returns the
/// former members, of which the local ones now last only if something uses them.
fn leave_losing_groups(
    index: &TargetIndex,
    target: &Module,
    source: &mut Module,
) -> Result<EntitySet<SymbolId>, Diagnostic> {
    let mut members = EntitySet::new();
    for (id, symbol) in &mut source.symbols {
        let Some(group) = symbol.comdat.map(|comdat| &source.comdats[comdat]) else { continue };
        let Some(rival) = index.group(&group.name).map(|rival| &target.comdats[rival]) else { continue };
        if group.prefers_largest || rival.prefers_largest {
            let what = format!("choosing the largest of the comdat groups `{}`", group.name.escape_ascii());
            return Err(Diagnostic::unsupported(Loc::UNKNOWN, what));
        }
        if group.deduplicates && rival.deduplicates {
            members.insert(id);
            symbol.comdat = None;
            symbol.is_retained &= !symbol.linkage.is_local();
            symbol.is_retained_by_linker &= symbol.is_retained;
        }
    }
    for structors in [&mut source.constructors, &mut source.destructors] {
        structors.retain(|structor| structor.key.is_none_or(|key| !members.contains(key)));
    }
    Ok(members)
}

/// Makes declarations of `losers`. An alias, an ifunc or a label stays with the definition that it had, which becomes
/// a private one.
fn discard_definitions(module: &mut Module, bodies: &mut Bodies, losers: &[SymbolId]) {
    if losers.is_empty() {
        return;
    }
    let mut discarded = FxHashMap::default();
    let declarations: Vec<Symbol> = losers.iter().map(|&id| module.declaration_of(id)).collect();
    for (&id, declaration) in losers.iter().zip(declarations) {
        let definition = std::mem::replace(&mut module.symbols[id], declaration);
        discarded.insert(id, (definition, bodies[id].take()));
    }

    let mut copies = FxHashMap::default();
    let mut next = 0;
    while next < module.symbols.len() {
        let dependent = SymbolId::from_u32(next as u32);
        next += 1;
        let Some(&mut owner) = owner_of(&mut module.symbols[dependent]) else { continue };
        if let Some((definition, body)) = discarded.remove(&owner) {
            let copy = module.symbols.push(private_copy(definition, owner));
            bodies[copy] = body;
            copies.insert(owner, copy);
        }
        if let (Some(&copy), Some(slot)) = (copies.get(&owner), owner_of(&mut module.symbols[dependent])) {
            *slot = copy;
        }
    }
    if let Some(debug) = &mut module.debug {
        debug.variables.retain(|(symbol, _)| !discarded.contains_key(symbol) && !copies.contains_key(symbol));
    }
}

fn owner_of(symbol: &mut Symbol) -> Option<&mut SymbolId> {
    match &mut symbol.kind {
        SymbolKind::Alias { target: owner, .. }
        | SymbolKind::Ifunc { resolver: owner }
        | SymbolKind::Label { function: owner } => Some(owner).filter(|_| !symbol.is_dead),
        SymbolKind::Function(_) | SymbolKind::Variable(_) => None,
    }
}

fn private_copy(definition: Symbol, id: SymbolId) -> Symbol {
    Symbol {
        name: [&definition.name[..], format!(".replaced.{}", id.as_u32()).as_bytes()].concat().into(),
        linkage: Linkage::Private,
        visibility: Visibility::Default,
        is_retained: false,
        is_retained_by_linker: false,
        comdat: None,
        ..definition
    }
}
