//! Finds the module's own variables that are never written, which are constants, and those that are never read, which
//! need no stores.
//!
//! A variable qualifies only if its address goes nowhere but into plain accesses, and to functions that only read
//! through it.

use std::ops::ControlFlow;

use graver_ir::{
    Bodies, FnAttrs, Function, Module, Op, ParamFlags, SecondaryMap, Symbol, SymbolId, SymbolKind, Value, defined,
};

use super::liveness::for_each_static_reference;
use crate::Rewrites;
use crate::analysis::pointer::{PointerUse, PointerWalker, UseKind, UseLimits, underlying_objects};
use crate::edit::call_fits;

/// Larger variables of zeros take no room in the file only as long as they are writable.
const MAX_ZERO_CONSTANT: u64 = 1 << 12;
/// How many parameters one variable's address is followed into, and how far in each.
const MAX_PARAMS: usize = 16;
const PARAM_LIMITS: UseLimits = UseLimits { uses: 500, merges: 16 };
const OWN_LIMITS: UseLimits = UseLimits { uses: usize::MAX, merges: 16 };

#[derive(Clone, Default)]
struct Usage {
    is_candidate: bool,
    is_read: bool,
    /// Each with its function.
    writes: Vec<(SymbolId, Value)>,
    /// The parameters that its address is passed for, each as a function and an index.
    params: Vec<(SymbolId, usize)>,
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
                let walk = walker.for_each_use(f, address, OWN_LIMITS, |used| {
                    if is_removable_write(f, used, variable) {
                        usage.writes.push((function, used.user));
                        return ControlFlow::Continue(());
                    }
                    usage.add_read(module, bodies, f, used)
                });
                usage.is_candidate = walk.is_continue();
            }
        }
    }
    for (id, usage) in usage.iter_mut().filter(|(_, usage)| usage.is_candidate) {
        let is_unwritten = usage.writes.is_empty() && usage.is_only_read_by_callees(module, bodies, &mut walker);
        let SymbolKind::Variable(variable) = &mut module.symbols[id].kind else { continue };
        let has_contents = variable.init.as_ref().is_some_and(|data| !data.bytes.is_empty() || !data.relocs.is_empty());
        if is_unwritten {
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

/// Whether the use is a plain write that can reach nothing but `variable`.
fn is_removable_write(f: &Function, used: PointerUse, variable: SymbolId) -> bool {
    if used.kind != UseKind::Write || !f.mem(used.user).is_simple() {
        return false;
    }
    let objects = underlying_objects(f, f.operand(used.user, 0), |_| true);
    matches!(objects.as_deref(), Some(&[only]) if f.as_symbol(only).is_some_and(|(id, _)| id == variable))
}

impl Usage {
    /// Breaks at a use that may lead to a write.
    fn add_read(&mut self, module: &Module, bodies: &Bodies, f: &Function, used: PointerUse) -> ControlFlow<()> {
        match used.kind {
            UseKind::Offset | UseKind::Merge | UseKind::Inspect => return ControlFlow::Continue(()),
            UseKind::Read if f.mem(used.user).is_simple() => {}
            UseKind::Borrow { may_write: false } => {}
            UseKind::Borrow { may_write: true } | UseKind::Escape => match receiving_param(module, bodies, f, used) {
                Some(param) if self.params.contains(&param) => {}
                Some(param) if self.params.len() < MAX_PARAMS => self.params.push(param),
                _ => return ControlFlow::Break(()),
            },
            _ => return ControlFlow::Break(()),
        }
        self.is_read = true;
        ControlFlow::Continue(())
    }

    fn is_only_read_by_callees(&mut self, module: &Module, bodies: &Bodies, walker: &mut PointerWalker) -> bool {
        let mut next = 0;
        while let Some(&(function, index)) = self.params.get(next) {
            let f = bodies[function].as_deref().expect("it has parameters");
            let add = |used| self.add_read(module, bodies, f, used);
            if walker.for_each_use(f, f.params()[index], PARAM_LIMITS, add).is_break() {
                return false;
            }
            next += 1;
        }
        true
    }
}

/// The parameter that a use passes the pointer for, if the body that will run is at hand.
fn receiving_param(module: &Module, bodies: &Bodies, f: &Function, used: PointerUse) -> Option<(SymbolId, usize)> {
    let call = Some(used.user).filter(|&user| matches!(f.op(user), Op::Call | Op::Invoke))?;
    let callee = f.callee(call).filter(|&callee| module.symbols[callee].linkage.is_exact())?;
    let body = bodies[callee].as_deref().filter(|body| call_fits(f, call, &body.signature))?;
    let index = used.position.checked_sub(1).filter(|&index| index < body.params().len())?;
    // The optimizer may add stores through a `writable` parameter.
    let is_writable = body.signature.params[index].attrs.flags.contains(ParamFlags::WRITABLE);
    (!is_writable && !body.attrs.contains(FnAttrs::OPT_NONE)).then_some((callee, index))
}
