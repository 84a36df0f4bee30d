//! Finds the module's own variables that are never written, which are constants, and those that are never read, which
//! need no stores. A variable qualifies only if its address goes nowhere but into plain accesses.

use std::ops::ControlFlow;

use graver_ir::{Bodies, Function, Module, SecondaryMap, Symbol, SymbolId, SymbolKind, Value, defined};

use super::liveness::for_each_static_reference;
use crate::Rewrites;
use crate::analysis::pointer::{PointerUse, PointerWalker, UseKind, UseLimits};

/// Larger variables of zeros take no room in the file only as long as they are writable.
const MAX_ZERO_CONSTANT: u64 = 1 << 12;

#[derive(Clone, Default)]
struct Usage {
    is_candidate: bool,
    is_read: bool,
    /// Each with its function.
    writes: Vec<(SymbolId, Value)>,
}

pub(super) fn run(module: &mut Module, bodies: &mut Bodies, rewrites: &mut Rewrites) {
    let mut usage: SecondaryMap<SymbolId, Usage> = SecondaryMap::with_capacity(module.symbols.len());
    for (id, symbol) in &module.symbols {
        usage[id].is_candidate = is_own_variable(symbol);
    }
    for symbol in module.symbols.values().filter(|symbol| !symbol.is_dead) {
        for_each_static_reference(&symbol.kind, |target| usage[target].is_candidate = false);
    }
    let mut walker = PointerWalker::default();
    for (function, f) in defined(bodies) {
        for (address, variable) in f.symbols() {
            let usage = &mut usage[variable];
            if usage.is_candidate {
                let walk =
                    walker.for_each_use(f, address, UseLimits::WITHOUT_MERGES, |used| usage.add(function, f, used));
                usage.is_candidate = walk.is_continue();
            }
        }
    }
    for (id, usage) in usage.iter().filter(|(_, usage)| usage.is_candidate) {
        let SymbolKind::Variable(variable) = &mut module.symbols[id].kind else { continue };
        let has_contents = variable.init.as_ref().is_some_and(|data| !data.bytes.is_empty() || !data.relocs.is_empty());
        if usage.writes.is_empty() {
            variable.is_constant = (has_contents || variable.size <= MAX_ZERO_CONSTANT) && rewrites.allow_in(id);
        } else if !usage.is_read && rewrites.allow_in(id) {
            for &(function, write) in &usage.writes {
                bodies[function].as_deref_mut().expect("it was scanned").remove(write);
            }
        }
    }
}

fn is_own_variable(symbol: &Symbol) -> bool {
    let is_plain = symbol.linkage.is_local() && !symbol.is_retained && !symbol.is_dead && symbol.section.is_none();
    is_plain && symbol.as_variable().is_some_and(|v| !v.is_constant && !v.is_externally_initialized && v.tls.is_none())
}

impl Usage {
    /// Breaks at a use that disqualifies the variable.
    fn add(&mut self, function: SymbolId, f: &Function, used: PointerUse) -> ControlFlow<()> {
        match used.kind {
            UseKind::Offset => {}
            UseKind::Read if f.mem(used.user).is_simple() => self.is_read = true,
            UseKind::Write if f.mem(used.user).is_simple() => self.writes.push((function, used.user)),
            _ => return ControlFlow::Break(()),
        }
        ControlFlow::Continue(())
    }
}
