//! Global dead code elimination: keeps the symbols that others can see, and all that those refer to.
//!
//! The linker keeps or drops a comdat group as a whole, so one live member keeps the rest.

use graver_ir::{Bodies, EntitySet, Module, SecondaryMap, SymbolId, SymbolKind, Variable};
use smallvec::SmallVec;

use crate::Rewrites;

pub(super) fn run(module: &mut Module, bodies: &mut Bodies, _: &mut Rewrites) {
    remove_dead_symbols(module, bodies);
}

/// The symbols that the module refers to from outside any function or initializer.
pub(super) fn roots(module: &Module) -> impl Iterator<Item = SymbolId> + '_ {
    let is_visible = |symbol: &graver_ir::Symbol| {
        symbol.is_defined() && !symbol.linkage.is_discardable() && !matches!(symbol.kind, SymbolKind::Label { .. })
    };
    let visible = module.symbols.iter().filter(move |(_, symbol)| symbol.is_retained || is_visible(symbol));
    let structors = module.constructors.iter().chain(&module.destructors);
    visible.map(|(id, _)| id).chain(structors.flat_map(|entry| std::iter::once(entry.function).chain(entry.key)))
}

fn addresses_in(variable: &Variable) -> impl Iterator<Item = SymbolId> + '_ {
    let relocs = variable.init.iter().flat_map(|data| &data.relocs);
    relocs.flat_map(|reloc| std::iter::once(reloc.target).chain(reloc.base))
}

/// Visits the symbols that a symbol's declaration, initializer or finished code refers to.
pub(crate) fn for_each_static_reference(kind: &SymbolKind, mut visit: impl FnMut(SymbolId)) {
    match kind {
        SymbolKind::Function(function) => {
            function
                .personality
                .into_iter()
                .chain(function.prefix.iter().flat_map(|it| addresses_in(it)))
                .chain(function.code_references.iter().copied())
                .for_each(visit);
        }
        SymbolKind::Variable(variable) => addresses_in(variable).for_each(visit),
        SymbolKind::Alias { target, .. } => visit(*target),
        SymbolKind::Ifunc { resolver } => visit(*resolver),
        SymbolKind::Label { function } => visit(*function),
    }
}

pub(super) fn remove_dead_symbols(module: &mut Module, bodies: &mut Bodies) {
    let mut groups: SecondaryMap<_, SmallVec<[SymbolId; 2]>> = SecondaryMap::new();
    groups.resize(module.comdats.len());
    let mut has_labels = EntitySet::new();
    let mut aliases: SecondaryMap<SymbolId, Vec<SymbolId>> = SecondaryMap::new();
    for (id, symbol) in &module.symbols {
        if let SymbolKind::Label { function } = symbol.kind {
            has_labels.insert(function);
        }
        if let Some(comdat) = symbol.comdat
            && !symbol.is_dead
        {
            groups[comdat].push(id);
        }
        if let SymbolKind::Alias { target, .. } = symbol.kind
            && !symbol.is_dead
        {
            aliases[target].push(id);
        }
    }
    // An alias lies where its target does, and other objects may count on the group to define it.
    for members in groups.values_mut() {
        let mut targets = members.clone();
        while let Some(target) = targets.pop() {
            let found = std::mem::take(&mut aliases[target]);
            members.extend(found.iter().copied().filter(|&alias| !module.symbols[alias].linkage.is_local()));
            targets.extend(found);
        }
    }
    let mut live = EntitySet::with_capacity(module.symbols.len());
    let mut pending: Vec<SymbolId> = roots(module).collect();
    while let Some(id) = pending.pop() {
        if live.insert(id) {
            let symbol = &module.symbols[id];
            for_each_static_reference(&symbol.kind, |target| pending.push(target));
            if let Some(f) = &bodies[id] {
                pending.extend(f.symbols().map(|(_, target)| target).filter(|&target| !live.contains(target)));
                if has_labels.contains(id) {
                    pending.extend(f.blocks().filter_map(|block| f.label(block)));
                }
            }
            if let Some(comdat) = symbol.comdat {
                pending.extend(groups[comdat].drain(..));
            }
        }
    }
    for (id, symbol) in module.symbols.iter_mut().filter(|&(id, _)| !live.contains(id)) {
        symbol.is_dead = true;
        if bodies[id].is_some() {
            bodies[id] = None;
        }
    }
}
