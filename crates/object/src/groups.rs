//! Which comdat group each definition goes in.
//!
//! The linker drops all but one group of a name, and with it the group's local symbols, so nothing outside a group may
//! refer to those. Optimization can leave such references: a new table of a function's labels, or a use of a private
//! constant that has been inlined elsewhere. A label can't leave its function, so the table joins the group. Any other
//! local symbol leaves it.

use graver_codegen::RelocTarget;
use graver_codegen::inline_asm::PartReferent;
use graver_ir::{ComdatId, Module, SecondaryMap, SymbolId, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::layout::{ModuleCode, data_relocs};

pub(crate) type Groups = SecondaryMap<SymbolId, Option<ComdatId>>;

pub(crate) fn assign(module: &Module, code: &ModuleCode) -> Groups {
    let mut groups = Groups::new();
    for (id, symbol) in module.symbols.iter().filter(|(_, symbol)| symbol.comdat.is_some()) {
        groups[id] = symbol.comdat;
    }
    if !module.comdats.is_empty() {
        adopt_label_tables(module, &mut groups);
        release_shared_locals(module, code, &mut groups);
    }
    groups
}

/// Moves each local variable that leads to a label into the group of the label's function.
fn adopt_label_tables(module: &Module, groups: &mut Groups) {
    let mut pending = Vec::new();
    for (id, symbol) in &module.symbols {
        if let SymbolKind::Label { function } = symbol.kind {
            pending.extend(groups[function].map(|group| (id, group)));
        }
    }
    if pending.is_empty() {
        return;
    }
    let mut referrers = SecondaryMap::<SymbolId, Vec<SymbolId>>::new();
    for (id, symbol) in module.symbols.iter().filter(|(_, symbol)| symbol.linkage.is_local() && !symbol.is_dead) {
        // The distance between two labels needs no relocation.
        for reloc in data_relocs(symbol).iter().filter(|reloc| reloc.base.is_none_or(|base| base == id)) {
            referrers[reloc.target].push(id);
        }
    }
    while let Some((target, group)) = pending.pop() {
        for &referrer in &referrers[target] {
            if groups[referrer].is_none() {
                groups[referrer] = Some(group);
                pending.push((referrer, group));
            }
        }
    }
}

/// What a symbol stands for, if it is a local alias.
fn aliased_locally(module: &Module, id: SymbolId) -> Option<SymbolId> {
    let symbol = &module.symbols[id];
    match symbol.kind {
        SymbolKind::Alias { target, .. } if symbol.linkage.is_local() => Some(target),
        _ => None,
    }
}

/// Takes each local symbol that is referred to from outside its group out of that group.
fn release_shared_locals(module: &Module, code: &ModuleCode, groups: &mut Groups) {
    let live = || module.symbols.iter().filter(|(_, symbol)| !symbol.is_dead && symbol.is_defined());
    let is_at_risk = |id: SymbolId, groups: &Groups| {
        module.symbols[id].linkage.is_local() && groups[id].is_some_and(|group| module.comdats[group].deduplicates)
    };
    let by_name: FxHashMap<&[u8], SymbolId> =
        live().filter(|&(id, _)| is_at_risk(id, groups)).map(|(id, symbol)| (&*symbol.name, id)).collect();
    if by_name.is_empty() {
        return;
    }

    // Each reference is its target, and the group that it comes from.
    let mut references = Vec::new();
    for structor in module.constructors.iter().chain(&module.destructors) {
        references.push((structor.function, structor.key.and_then(|key| module.symbols[key].comdat)));
    }
    for (id, function) in code.iter().filter_map(|(id, function)| Some((id, function.as_deref()?))) {
        // The slots for types and personalities, and the stack maps, serve the whole object.
        let personality = module.symbols[id].as_function().and_then(|function| function.personality);
        let mapped = function.managed.as_ref().map(|_| id);
        let shared = function.exception_types.iter().copied().chain([personality, mapped]);
        references.extend(shared.flatten().map(|target| (target, None)));
    }
    let mut unvisited: Vec<SymbolId> = live().map(|(id, _)| id).collect();
    let mut followed_aliases = FxHashSet::default();
    loop {
        while let Some((target, from)) = references.pop() {
            // A local alias lies in the section of what it names, and is dropped with that.
            if let Some(aliased) = aliased_locally(module, target)
                && followed_aliases.insert((target, from))
            {
                references.push((aliased, from));
            }
            if is_at_risk(target, groups) && groups[target] != from {
                groups[target] = None;
                unvisited.push(target);
            }
        }
        let Some(id) = unvisited.pop() else { return };
        let mut add = |target| references.push((target, groups[id]));
        data_relocs(&module.symbols[id]).iter().for_each(|reloc| add(reloc.target));
        let Some(function) = &code[id] else { continue };
        for reloc in function.code.relocs.iter().chain(&function.constants.relocs) {
            if let RelocTarget::Symbol(target) = reloc.target {
                add(target);
            }
        }
        for referent in function.statements.iter().flat_map(|statement| statement.assembled.referents()) {
            match referent {
                &PartReferent::Symbol(target) if module.symbols.is_valid(target) => add(target),
                PartReferent::Named { name, .. } if let Some(&target) = by_name.get(&**name) => add(target),
                PartReferent::Symbol(_)
                | PartReferent::Named { .. }
                | PartReferent::Place { .. }
                | PartReferent::Exit(_) => {}
            }
        }
    }
}
