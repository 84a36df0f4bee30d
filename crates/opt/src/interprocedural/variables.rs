//! Finds the module's own variables that are never written, which are constants, and those that are never read, which
//! need no stores. A variable qualifies only if its address goes nowhere but into plain accesses.

use graver_ir::{Bodies, Function, Module, Op, SecondaryMap, Symbol, SymbolId, SymbolKind, Value, defined};

use super::liveness::for_each_static_reference;
use crate::Rewrites;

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
    let mut pending = Vec::new();
    for (function, f) in defined(bodies) {
        for (address, variable) in f.symbols() {
            if usage[variable].is_candidate {
                pending.extend(f.uses(address).map(|slot| (f.user(slot), f.operand_index(slot))));
                usage[variable].follow(function, f, &mut pending);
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
    /// Takes in the uses of the address that `pending` lists by user and operand, and those of derived addresses.
    fn follow(&mut self, function: SymbolId, f: &Function, pending: &mut Vec<(Value, usize)>) {
        while let Some((user, position)) = pending.pop() {
            match (f.op(user), position) {
                (Op::PtrAdd, 0) => pending.extend(f.uses(user).map(|slot| (f.user(slot), f.operand_index(slot)))),
                (Op::Load, 0) | (Op::MemCopy | Op::MemMove, 1) if f.mem(user).is_simple() => self.is_read = true,
                (Op::Store | Op::MemSet | Op::MemCopy | Op::MemMove, 0) if f.mem(user).is_simple() => {
                    self.writes.push((function, user));
                }
                _ => self.is_candidate = false,
            }
        }
    }
}
