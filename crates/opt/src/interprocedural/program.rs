//! A module's functions while they are optimized bottom-up, on any number of threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use graver_ir::{Bodies, Function, Linkage, Module, PrimaryMap, SymbolId, SymbolKind};

use super::call_graph::CallGraph;
use super::liveness::remove_dead_symbols;

/// A function is *ready* once all that it depends on are optimized. It looks at no other function, so the result is
/// the same in whatever order ready functions are taken.
pub struct Program {
    graph: CallGraph,
    slots: PrimaryMap<SymbolId, Slot>,
}

#[derive(Default)]
struct Slot {
    waiting: Mutex<Option<Box<Function>>>,
    optimized: OnceLock<Box<Function>>,
    /// How many of its dependencies have not been released.
    blockers: AtomicU32,
    dependents: Vec<SymbolId>,
}

impl Program {
    pub(crate) fn new(module: &Module, mut bodies: Bodies) -> Program {
        let graph = CallGraph::new(module, &bodies);
        let mut slots: PrimaryMap<SymbolId, Slot> = module.symbols.keys().map(|_| Slot::default()).collect();
        for &symbol in &graph.order {
            slots[symbol].waiting = Mutex::new(bodies[symbol].take());
            slots[symbol].blockers = AtomicU32::new(graph.dependencies[symbol].len() as u32);
            for &dependency in &graph.dependencies[symbol] {
                slots[dependency].dependents.push(symbol);
            }
        }
        Program { graph, slots }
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
        let dependents = self.slots[symbol].dependents.iter().copied();
        dependents.filter(|&dependent| self.slots[dependent].blockers.fetch_sub(1, Ordering::AcqRel) == 1)
    }

    pub(crate) fn take(&self, symbol: SymbolId) -> Box<Function> {
        let mut waiting = self.slots[symbol].waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.take().expect("a function is optimized once")
    }

    pub(crate) fn publish(&self, symbol: SymbolId, body: Box<Function>) {
        self.slots[symbol].optimized.get_or_init(|| body);
    }

    pub(crate) fn into_bodies(self) -> Bodies {
        let mut bodies = Bodies::with_capacity(self.slots.len());
        for (symbol, slot) in self.slots {
            bodies[symbol] = slot.optimized.into_inner();
        }
        bodies
    }

    /// Marks the symbols that are no longer needed as dead, and returns the bodies to generate code for.
    pub fn into_live_bodies(self, module: &mut Module) -> Bodies {
        let mut bodies = self.into_bodies();
        for (id, symbol) in module.symbols.iter_mut() {
            if let (SymbolKind::Function(function), Linkage::AvailableExternally) = (&mut symbol.kind, symbol.linkage) {
                (function.is_defined, function.personality, bodies[id]) = (false, None, None);
                (symbol.linkage, symbol.comdat) = (Linkage::External, None);
            }
        }
        remove_dead_symbols(module, &mut bodies);
        bodies
    }
}
