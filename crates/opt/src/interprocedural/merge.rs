//! Function merging: of local functions that are identical, one is kept, and stands for the others.
//!
//! It runs on linked modules, where copies from headers and templates meet. A function goes only if nothing can tell by
//! its address. Callers that differed only in their callees then become identical too, so it takes a few rounds.

use std::hash::BuildHasher;

use graver_ir::{Bodies, EntitySet, FnAttrs, Function, Module, SecondaryMap, SymbolId, SymbolKind, compare, defined};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::liveness::{for_each_static_reference, roots};
use crate::Rewrites;

const MAX_ROUNDS: usize = 4;
/// A function is compared with so many that have its hash.
const MAX_COMPARISONS: usize = 4;

type Replacements = SecondaryMap<SymbolId, Option<SymbolId>>;

pub(super) fn run(module: &mut Module, bodies: &mut Bodies, rewrites: &mut Rewrites) {
    if !module.is_linked {
        return;
    }
    for _ in 0..MAX_ROUNDS {
        let replacements = find_duplicates(module, bodies, rewrites);
        if replacements.values().all(Option::is_none) {
            return;
        }
        replace(module, bodies, &replacements);
    }
}

fn find_duplicates(module: &Module, bodies: &Bodies, rewrites: &mut Rewrites) -> Replacements {
    let must_stay = functions_that_must_stay(module, bodies);
    let mut kept: FxHashMap<u64, Vec<SymbolId>> = FxHashMap::default();
    let mut replacements = Replacements::new();
    for (id, f) in defined(bodies).filter(|&(id, f)| may_merge(module, id, f)) {
        let alike = kept.entry(hash(id, f)).or_default();
        let is_twin = |&other: &SymbolId| compare::are_interchangeable(module, bodies, [other, id]);
        let twin = alike.iter().copied().filter(|_| !must_stay.contains(id)).find(is_twin);
        if twin.is_some() && rewrites.allow_in(id) {
            replacements[id] = twin;
        } else if alike.len() < MAX_COMPARISONS {
            alike.push(id);
        }
    }
    replacements
}

fn may_merge(module: &Module, id: SymbolId, f: &Function) -> bool {
    let symbol = &module.symbols[id];
    let is_plain = symbol.as_function().is_some_and(|it| it.operation.is_none() && it.prefix.is_none());
    is_plain && symbol.linkage.is_local() && symbol.comdat.is_none() && !f.attrs.contains(FnAttrs::OPT_NONE)
}

/// Those whose addresses matter, and those that something other than a body or an initializer refers to.
fn functions_that_must_stay(module: &Module, bodies: &Bodies) -> EntitySet<SymbolId> {
    let mut must_stay = EntitySet::with_capacity(module.symbols.len());
    must_stay.extend(roots(module));
    let is_significant = |id: SymbolId| !module.symbols[id].is_unnamed_addr;
    for symbol in module.symbols.values().filter(|symbol| !symbol.is_dead) {
        let is_initializer = symbol.as_variable().is_some();
        for_each_static_reference(&symbol.kind, |target| {
            if !is_initializer || is_significant(target) {
                must_stay.insert(target);
            }
        });
        must_stay.extend(symbol.data().into_iter().flat_map(|data| &data.relocs).filter_map(|reloc| reloc.base));
    }
    for (_, f) in defined(bodies) {
        let is_taken = |address| f.uses(address).any(|slot| !f.is_direct_call(slot));
        must_stay.extend(f.symbols().filter(|&(address, id)| is_significant(id) && is_taken(address)).map(|it| it.1));
    }
    must_stay
}

/// A sum, since identical functions may number their values differently.
fn hash(own: SymbolId, f: &Function) -> u64 {
    let mixed = |hash: u64| hash ^ hash >> 29;
    let of_operand = |&operand: &_| f.const_bits(operand).unwrap_or(0);
    let nodes = f.blocks().flat_map(|block| f.nodes(block)).map(|node| {
        let constants = f.operands(node).iter().map(of_operand).fold(0, u64::wrapping_add);
        FxBuildHasher.hash_one((f.op(node), f.ty(node), constants))
    });
    let symbols = f.symbols().filter(|&(_, id)| id != own).map(|(_, id)| FxBuildHasher.hash_one(id));
    nodes.chain(symbols).map(mixed).fold(0, u64::wrapping_add)
}

fn replace(module: &mut Module, bodies: &mut Bodies, replacements: &Replacements) {
    for (id, replacement) in replacements.iter() {
        let Some(kept) = *replacement else { continue };
        module.symbols[id].is_dead = true;
        let calls = bodies[id].take().and_then(|f| f.entry_count);
        let f = bodies[kept].as_deref_mut().expect("it is kept");
        f.entry_count = f.entry_count.zip(calls).map(|(own, more)| own.saturating_add(more));
    }
    for f in bodies.values_mut().flatten() {
        let stale: Vec<_> = f.symbols().filter_map(|(address, id)| Some((address, replacements[id]?))).collect();
        for (address, kept) in stale {
            let (_, offset) = f.as_symbol(address).expect("it is a symbol");
            let new = f.symbol(kept, offset);
            f.replace_uses(address, new);
        }
    }
    for symbol in module.symbols.values_mut() {
        let SymbolKind::Variable(variable) = &mut symbol.kind else { continue };
        for reloc in variable.init.iter_mut().flat_map(|data| &mut data.relocs) {
            reloc.target = replacements[reloc.target].unwrap_or(reloc.target);
        }
    }
}
