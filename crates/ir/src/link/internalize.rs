//! Internalization: makes local the definitions that nothing outside the module needs.

use super::AssemblyNames;
use crate::{Bodies, EntitySet, Linkage, Module, RuntimeFn, Symbol, SymbolKind, Visibility};

/// Keeps what `is_exported` names, and what may be reached in ways that the IR doesn't show.
pub fn internalize(module: &mut Module, bodies: &Bodies, is_exported: impl Fn(&[u8]) -> bool) {
    let assembly = AssemblyNames::of(module, bodies);
    let is_candidate = |symbol: &Symbol| symbol.is_defined() && !symbol.is_dead && !symbol.linkage.is_local();
    let is_needed = |symbol: &Symbol| {
        // A leading 1 only says that the name is not to be mangled.
        let name = symbol.name.strip_prefix(&[1]).unwrap_or(&symbol.name);
        is_exported(name) || assembly.mentions(name) || is_reached_unseen(symbol)
    };

    // Another object's group may take the place of this one, and must then replace all its members.
    let mut kept_groups = EntitySet::new();
    let needed = module.symbols.iter().filter(|&(_, it)| is_candidate(it) && is_needed(it));
    kept_groups.extend(needed.filter_map(|(id, _)| module.aliasee(id).comdat));
    for id in module.symbols.keys() {
        let is_in_kept_group = module.aliasee(id).comdat.is_some_and(|group| kept_groups.contains(group));
        let symbol = &mut module.symbols[id];
        symbol.comdat = symbol.comdat.filter(|&group| kept_groups.contains(group));
        if !is_candidate(symbol) {
            continue;
        }
        match (is_needed(symbol), symbol.linkage) {
            (true, Linkage::LinkOnce) => symbol.linkage = Linkage::Weak,
            (true, Linkage::LinkOnceOdr) => symbol.linkage = Linkage::WeakOdr,
            (false, _) if !is_in_kept_group => {
                symbol.linkage = Linkage::Internal;
                symbol.visibility = Visibility::Default;
            }
            _ => {}
        }
    }
    module.is_linked = true;
}

/// By the linker, through the bounds of its section, by a call that an instruction becomes, or by a fold of an operation.
fn is_reached_unseen(symbol: &Symbol) -> bool {
    symbol.is_retained_by_linker
        || symbol.dll_storage == crate::DllStorage::Export
        || symbol.section.is_some() && matches!(symbol.kind, SymbolKind::Variable(_))
        || str::from_utf8(&symbol.name).is_ok_and(|name| RuntimeFn::named(name).is_some())
        || symbol.as_function().is_some_and(|function| function.operation.is_some())
}
