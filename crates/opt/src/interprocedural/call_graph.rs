//! Orders functions so that callees come first, and counts the references to each.
//!
//! Recursion is cut once and for all: a function *depends* on the functions that it mentions and that precede it, and
//! knows nothing of the others. So the unit of work is one function even in a large recursive component. The cuts fall
//! where they cost least, on calls of functions that are unlikely to be inlined.

use graver_ir::{Bodies, EntitySet, FnAttrs, Function, Linkage, Module, SecondaryMap, SymbolId, defined};

use super::inline::MAX_FORCED_VALUES;
use super::liveness::{for_each_static_reference, roots};

/// A function of at most this many values is likely to be inlined.
pub(super) const SMALL_FUNCTION: usize = 120;
/// The largest function that moves into its only caller, and how often its values may have been copied on average.
const MAX_MOVED_VALUES: usize = 3000;
const MAX_COPIES: usize = 4;
/// Where the source says `inline`: a library's layers of wrappers.
const MAX_HINTED_COPIES: usize = 12;
/// How many values `alwaysinline` may copy in all: this many, and this many more for each that the module has.
const FREE_FORCED_COPIES: usize = 1 << 19;
const FORCED_COPIES_PER_VALUE: usize = 16;
/// A constant with at most this many addresses may be a table of methods.
const MAX_METHODS: usize = 8;

#[derive(Clone, Copy, Default)]
pub(super) struct References {
    /// Direct calls, as the module stood before inlining.
    pub calls: u32,
    /// It is used other than by being called, or can be from outside.
    pub escapes: bool,
}

#[derive(Default)]
pub(super) struct CallGraph {
    /// The functions that have a body.
    pub order: Vec<SymbolId>,
    pub dependencies: SecondaryMap<SymbolId, Vec<SymbolId>>,
    pub references: SecondaryMap<SymbolId, References>,
    /// The functions that may call themselves, directly or not.
    pub recursive: EntitySet<SymbolId>,
    /// The functions that have one call, and are no longer needed once that is inlined.
    pub movable: EntitySet<SymbolId>,
    /// The functions in which `alwaysinline` holds only for small callees.
    pub over_budget: EntitySet<SymbolId>,
}

impl CallGraph {
    /// A graph in which no function depends on another.
    pub fn flat(bodies: &Bodies) -> CallGraph {
        let order = bodies.iter().filter(|(_, body)| body.is_some()).map(|(symbol, _)| symbol).collect();
        CallGraph { order, ..CallGraph::default() }
    }

    pub fn new(module: &Module, bodies: &Bodies) -> CallGraph {
        let mut references: SecondaryMap<SymbolId, References> = SecondaryMap::with_capacity(module.symbols.len());
        roots(module).for_each(|root| references[root].escapes = true);
        for symbol in module.symbols.values().filter(|symbol| !symbol.is_dead) {
            for_each_static_reference(&symbol.kind, |target| references[target].escapes = true);
        }
        let mut mentions: SecondaryMap<SymbolId, Vec<SymbolId>> = SecondaryMap::with_capacity(module.symbols.len());
        let mut functions = Vec::new();
        let mut forced = SecondaryMap::new();
        for (symbol, f) in defined(bodies) {
            functions.push(symbol);
            mentions[symbol] = scan(module, f, bodies, &mut references, &mut forced[symbol]);
        }

        // The first order is right outside cycles. The second keeps to it, but pulls likely inlinees forward.
        let is_likely_inlined = |callee: SymbolId| {
            let f = bodies[callee].as_deref().expect("only defined functions are listed");
            let References { calls, escapes } = references[callee];
            let is_small = f.value_count() <= SMALL_FUNCTION || calls == 1 && !escapes;
            f.attrs.contains(FnAttrs::ALWAYS_INLINE) || is_small && !f.attrs.contains(FnAttrs::NO_INLINE)
        };
        // A call through a pointer or a table may turn out direct.
        let may_be_called = |callee: SymbolId| references[callee].calls > 0 || is_likely_inlined(callee);
        let order = postorder(&functions, &mentions, may_be_called);
        let order = postorder(&order, &mentions, is_likely_inlined);

        let mut earlier = EntitySet::with_capacity(module.symbols.len());
        let recursive = find_recursive(&order, &mentions);
        for &function in &order {
            mentions[function].retain(|&callee| earlier.contains(callee));
            earlier.insert(function);
        }
        let mut graph = CallGraph { order, dependencies: mentions, references, recursive, ..CallGraph::default() };
        graph.find_movable(module, bodies);
        graph.budget_forced_inlining(bodies, &forced);
        graph
    }

    /// In a chain of `alwaysinline` functions each link holds a copy of all before it, so the module has one budget.
    fn budget_forced_inlining(&mut self, bodies: &Bodies, forced: &SecondaryMap<SymbolId, Vec<SymbolId>>) {
        let total: usize = defined(bodies).map(|(_, f)| f.value_count()).sum();
        let mut budget = FREE_FORCED_COPIES + FORCED_COPIES_PER_VALUE * total;
        let mut sizes: SecondaryMap<SymbolId, usize> = SecondaryMap::new();
        for &function in &self.order {
            let added = || forced[function].iter().map(|&callee| sizes[callee]);
            let mut growth = added().sum::<usize>().min(MAX_FORCED_VALUES);
            if growth > budget {
                self.over_budget.insert(function);
                growth = added().filter(|&size| size <= SMALL_FUNCTION).sum();
            }
            budget = budget.saturating_sub(growth);
            sizes[function] = growth + bodies[function].as_deref().map_or(0, Function::value_count);
        }
    }

    /// Each move up a chain of such functions copies all that came before, so a long chain is cut into pieces.
    fn find_movable(&mut self, module: &Module, bodies: &Bodies) {
        // A function's values with all that moves into it, and how many values are copied to get there.
        let mut totals: SecondaryMap<SymbolId, (usize, usize)> = SecondaryMap::with_capacity(module.symbols.len());
        for &function in &self.order {
            let f = bodies[function].as_deref().expect("only defined functions are listed");
            let mut size = f.value_count();
            let mut copied = 0;
            for &callee in &self.dependencies[function] {
                let (callee_size, callee_copied) = totals[callee];
                size += callee_size;
                copied += callee_size + callee_copied;
            }
            let References { calls, escapes } = self.references[function];
            let is_emitted = module.symbols[function].linkage != Linkage::AvailableExternally;
            let is_wanted = is_emitted && !f.attrs.intersects(FnAttrs::NO_INLINE | FnAttrs::COLD);
            let copies = if f.attrs.contains(FnAttrs::INLINE_HINT) { MAX_HINTED_COPIES } else { MAX_COPIES };
            if calls == 1 && !escapes && is_wanted && size <= MAX_MOVED_VALUES && copied <= copies * size {
                self.movable.insert(function);
                totals[function] = (size, copied);
            }
        }
    }
}

/// Counts a function's references, and returns the defined functions that it mentions, sorted. Those
/// include the methods in the tables that it mentions, whose calls may turn out direct. `forced` gets the callee
/// of each call that is to be inlined always.
fn scan(
    module: &Module,
    f: &Function,
    bodies: &Bodies,
    references: &mut SecondaryMap<SymbolId, References>,
    forced: &mut Vec<SymbolId>,
) -> Vec<SymbolId> {
    let mut mentioned = Vec::new();
    for (address, symbol) in f.symbols() {
        if let Some(callee) = &bodies[symbol] {
            mentioned.push(symbol);
            for slot in f.uses(address) {
                if f.is_direct_call(slot) {
                    references[symbol].calls += 1;
                    let attrs = f.call_site(f.user(slot)).attrs | callee.attrs;
                    if attrs.contains(FnAttrs::ALWAYS_INLINE) {
                        forced.push(symbol);
                    }
                } else {
                    references[symbol].escapes = true;
                }
            }
        } else {
            mentioned.extend(methods_of(module, symbol).filter(|&id| bodies[id].is_some()));
        }
    }
    mentioned.sort_unstable();
    mentioned.dedup();
    mentioned
}

/// What a symbol points to, if it may be a table of methods.
pub(super) fn methods_of(module: &Module, symbol: SymbolId) -> impl Iterator<Item = SymbolId> {
    let table = module.symbols[symbol].constant_data().filter(|data| data.relocs.len() <= MAX_METHODS);
    table.into_iter().flat_map(|table| &table.relocs).map(|reloc| reloc.target)
}

/// The functions that may lie on a cycle: calls lead from them to one that was cut, and from one that was cut to them.
fn find_recursive(order: &[SymbolId], mentions: &SecondaryMap<SymbolId, Vec<SymbolId>>) -> EntitySet<SymbolId> {
    let mut earlier = EntitySet::new();
    let mut above_cut = EntitySet::new();
    let mut below_cut = EntitySet::new();
    for &function in order {
        for &callee in &mentions[function] {
            if !earlier.contains(callee) {
                below_cut.insert(callee);
            }
            if !earlier.contains(callee) || above_cut.contains(callee) {
                above_cut.insert(function);
            }
        }
        earlier.insert(function);
    }
    let mut recursive = EntitySet::new();
    for &function in order.iter().rev() {
        if below_cut.contains(function) && above_cut.contains(function) {
            recursive.insert(function);
            for &callee in &mentions[function] {
                below_cut.insert(callee);
            }
        }
    }
    recursive
}

/// Searches from each of `starts` in turn, along the edges to the functions that `follows` accepts.
fn postorder(
    starts: &[SymbolId],
    edges: &SecondaryMap<SymbolId, Vec<SymbolId>>,
    follows: impl Fn(SymbolId) -> bool,
) -> Vec<SymbolId> {
    let mut order = Vec::with_capacity(starts.len());
    let mut seen = EntitySet::new();
    let mut stack = Vec::new();
    for &start in starts {
        if seen.insert(start) {
            stack.push((start, edges[start].iter()));
        }
        while let Some((function, callees)) = stack.last_mut() {
            match callees.find(|&&callee| follows(callee) && seen.insert(callee)) {
                Some(&callee) => stack.push((callee, edges[callee].iter())),
                None => {
                    order.push(*function);
                    stack.pop();
                }
            }
        }
    }
    order
}
