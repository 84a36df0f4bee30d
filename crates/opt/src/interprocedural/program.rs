//! A module's functions while they are optimized bottom-up, on any number of threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use graver_ir::{Bodies, FnAttrs, Function, Linkage, Module, PrimaryMap, SecondaryMap, SymbolId, SymbolKind};

use super::Summary;
use super::call_graph::{CallGraph, References, SMALL_FUNCTION};
use super::liveness::remove_dead_symbols;
use crate::Level;

/// A function is *ready* once all that it depends on are optimized. It looks at no other function, so the result is
/// the same in whatever order ready functions are taken.
pub struct Program {
    graph: CallGraph,
    functions: PrimaryMap<SymbolId, FunctionState>,
}

#[derive(Default)]
struct FunctionState {
    waiting: Mutex<Option<Box<Function>>>,
    optimized: OnceLock<(Box<Function>, Summary)>,
    /// How many of its dependencies have not been released.
    blockers: AtomicU32,
    dependents: Vec<SymbolId>,
    /// It was given a personality only so that it could inline a function with landing pads.
    borrows_personality: bool,
}

impl Program {
    pub(crate) fn new(module: &mut Module, mut bodies: Bodies, level: Level) -> Program {
        let has_forced_inlining = bodies.values().flatten().any(|f| f.attrs.contains(FnAttrs::ALWAYS_INLINE));
        let needs_calls = level >= Level::O1 || has_forced_inlining;
        let graph = if needs_calls { CallGraph::new(module, &bodies) } else { CallGraph::flat(&bodies) };
        let mut functions: PrimaryMap<SymbolId, FunctionState> =
            module.symbols.keys().map(|_| FunctionState::default()).collect();
        for &symbol in &graph.order {
            functions[symbol].waiting = Mutex::new(bodies[symbol].take());
            functions[symbol].blockers = AtomicU32::new(graph.dependencies[symbol].len() as u32);
            for &dependency in &graph.dependencies[symbol] {
                functions[dependency].dependents.push(symbol);
            }
            if personality(module, symbol).is_none() {
                let borrowed = graph.dependencies[symbol].iter().find_map(|&callee| personality(module, callee));
                functions[symbol].borrows_personality = borrowed.is_some();
                set_personality(module, symbol, borrowed);
            }
        }
        Program { graph, functions }
    }

    /// Every function, each after those that it depends on.
    pub fn order(&self) -> &[SymbolId] {
        &self.graph.order
    }

    /// The functions that are ready from the start.
    pub fn ready(&self) -> impl Iterator<Item = SymbolId> + '_ {
        self.order().iter().copied().filter(|&symbol| self.graph.dependencies[symbol].is_empty())
    }

    /// The functions that become ready now that `symbol` is optimized. Call it once, and take them all.
    pub fn release(&self, symbol: SymbolId) -> impl Iterator<Item = SymbolId> + '_ {
        let dependents = self.functions[symbol].dependents.iter().copied();
        dependents.filter(|&dependent| self.functions[dependent].blockers.fetch_sub(1, Ordering::AcqRel) == 1)
    }

    /// The time that the slowest chain of functions takes, of which each depends on the one before.
    pub fn longest_chain(&self, time_of: impl Fn(SymbolId) -> Duration) -> Duration {
        let mut ends: SecondaryMap<SymbolId, Duration> = SecondaryMap::new();
        for &symbol in self.order() {
            let start = self.graph.dependencies[symbol].iter().map(|&dependency| ends[dependency]).max();
            ends[symbol] = start.unwrap_or_default() + time_of(symbol);
        }
        ends.values().copied().max().unwrap_or_default()
    }

    pub(crate) fn take(&self, symbol: SymbolId) -> Box<Function> {
        let mut waiting = self.functions[symbol].waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.take().expect("a function is optimized once")
    }

    /// Whether any caller will look at the function.
    pub(crate) fn has_dependents(&self, symbol: SymbolId) -> bool {
        !self.functions[symbol].dependents.is_empty()
    }

    pub(crate) fn publish(&self, symbol: SymbolId, body: Box<Function>, summary: Summary) {
        self.functions[symbol].optimized.get_or_init(|| (body, summary));
    }

    pub(super) fn depends_on(&self, caller: SymbolId, callee: SymbolId) -> bool {
        self.graph.dependencies[caller].binary_search(&callee).is_ok()
    }

    /// Ask only for what the current function depends on, directly or not: the rest depends on the threads.
    pub(super) fn optimized(&self, callee: SymbolId) -> Option<(&Function, &Summary)> {
        self.functions[callee].optimized.get().map(|(body, summary)| (&**body, summary))
    }

    pub(crate) fn has_dependencies(&self, symbol: SymbolId) -> bool {
        !self.graph.dependencies[symbol].is_empty()
    }

    pub(super) fn references(&self, symbol: SymbolId) -> References {
        self.graph.references[symbol]
    }

    /// Whether the function should be inlined, whatever its size, at its one call.
    pub(crate) fn is_movable(&self, symbol: SymbolId) -> bool {
        self.graph.movable.contains(symbol)
    }

    /// Whether the module can afford to have `body` inlined into `caller` just because the source says so.
    pub(super) fn can_force(&self, caller: SymbolId, body: &Function) -> bool {
        body.value_count() <= SMALL_FUNCTION || !self.graph.over_budget.contains(caller)
    }

    pub(super) fn may_recurse(&self, symbol: SymbolId) -> bool {
        self.graph.recursive.contains(symbol)
    }

    pub(crate) fn into_bodies(self, module: &mut Module) -> Bodies {
        let mut bodies = Bodies::with_capacity(self.functions.len());
        for (symbol, state) in self.functions {
            let Some((body, _)) = state.optimized.into_inner() else { continue };
            if state.borrows_personality && !body.blocks().any(|block| body.is_landing_pad(block)) {
                set_personality(module, symbol, None);
            }
            bodies[symbol] = Some(body);
        }
        bodies
    }

    /// Marks the symbols that are no longer needed as dead, and returns the bodies to generate code for.
    pub fn into_live_bodies(self, module: &mut Module) -> Bodies {
        let mut bodies = self.into_bodies(module);
        for (id, symbol) in module.symbols.iter_mut() {
            if let (SymbolKind::Function(function), Linkage::AvailableExternally) = (&mut symbol.kind, symbol.linkage) {
                function.is_defined = false;
                function.personality = None;
                function.prefix = None;
                bodies[id] = None;
                symbol.linkage = Linkage::External;
                symbol.comdat = None;
            }
        }
        remove_dead_symbols(module, &mut bodies);
        bodies
    }
}

pub(super) fn personality(module: &Module, function: SymbolId) -> Option<SymbolId> {
    module.symbols[function].as_function()?.personality
}

fn set_personality(module: &mut Module, function: SymbolId, personality: Option<SymbolId>) {
    if let SymbolKind::Function(function) = &mut module.symbols[function].kind {
        function.personality = personality;
    }
}
