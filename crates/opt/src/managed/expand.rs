//! Replaces the calls of operations by the embedder's code, and lets exits return.
//!
//! Bodies are set aside before the bottom-up passes, which therefore change nothing about them, and whatever they
//! mention is kept. Each safepoint in a body takes the state of the call that the body replaces.

use std::sync::Arc;

use graver_ir::analysis::Analyses;
use graver_ir::{
    Bodies, EntityRef, EntitySet, FnAttrs, Function, Linkage, Module, Op, ParamFlags, Role, SymbolId, SymbolKind, Value,
};
use smallvec::SmallVec;

use crate::interprocedural::{Splicer, Summary, Traits, for_each_static_reference};
use crate::{Context, Pass, Rewrites};

/// An operation that takes more values than this to expand, with those that it uses, stays a function. So does one
/// that uses itself.
const MAX_EXPANDED_VALUES: usize = 10_000;
const MAX_NESTING: usize = 8;

pub(super) fn collect(module: &mut Module, bodies: &mut Bodies, rewrites: &mut Rewrites) {
    let is_operation = |&id: &SymbolId| module.symbols[id].as_function().is_some_and(|it| it.operation.is_some());
    let mut operations: Vec<SymbolId> = module.symbols.keys().filter(is_operation).collect();
    operations.retain(|&id| expanded_size(module, bodies, id, 0).is_some());
    if operations.is_empty() {
        return;
    }
    rewrites.force();
    let mut is_needed_whole = EntitySet::new();
    for symbol in module.symbols.values() {
        for_each_static_reference(&symbol.kind, |target| _ = is_needed_whole.insert(target));
    }
    for f in bodies.values().flatten() {
        for node in f.values() {
            let callees = usize::from(matches!(f.op(node), Op::Call | Op::Invoke));
            is_needed_whole.extend(f.operands(node)[callees..].iter().filter_map(|&it| Some(f.as_symbol(it)?.0)));
        }
    }
    for &id in &operations {
        let symbol = &mut module.symbols[id];
        if symbol.linkage.is_local() && !symbol.is_retained && !is_needed_whole.contains(id) {
            symbol.linkage = Linkage::AvailableExternally;
            symbol.comdat = None;
        }
    }
    for id in operations {
        let body = bodies[id].as_deref().expect("it has a size");
        for (mentioned, _) in body.values().filter_map(|value| body.as_symbol(value)) {
            let symbol = &mut module.symbols[mentioned];
            symbol.is_retained |= !symbol.is_dead;
        }
        let SymbolKind::Function(function) = &mut module.symbols[id].kind else { unreachable!("it has a body") };
        function.operation.as_mut().expect("an operation").expansion = Some(Arc::new(body.clone()));
    }
}

/// `None` for an operation that can't be expanded.
fn expanded_size(module: &Module, bodies: &Bodies, id: SymbolId, depth: usize) -> Option<usize> {
    if depth == MAX_NESTING {
        return None;
    }
    let f = bodies[id].as_deref()?;
    let obstacles = Traits::NEVER_INLINE | Traits::HAS_LANDING_PAD;
    let summary = Summary::of_structure(id, f, &mut Analyses::default());
    if summary.traits.intersects(obstacles) || f.attrs.contains(FnAttrs::SETS_THREAD) {
        return None;
    }
    let inner = f.values().filter(|&node| module.operation(f, node).is_some()).filter_map(|call| f.callee(call));
    inner.filter(|&callee| bodies[callee].is_some()).try_fold(f.value_count(), |size, callee| {
        Some(size + expanded_size(module, bodies, callee, depth + 1)?).filter(|&size| size <= MAX_EXPANDED_VALUES)
    })
}

#[derive(Default)]
pub(super) struct ExpandOperations {
    splicer: Splicer,
    pending: Vec<Value>,
}

impl Pass for ExpandOperations {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.is_managed() {
            return;
        }
        self.pending.extend(f.blocks().flat_map(|block| f.nodes(block)).filter(|&node| f.op(node).is_call()));
        while let Some(call) = self.pending.pop() {
            let Some(role) = cx.module.role(f, call) else { continue };
            cx.rewrites.force();
            match (role, cx.module.operation(f, call).and_then(|operation| operation.expansion.as_deref())) {
                (Role::Checkpoint, _) => f.remove(call),
                (Role::Deoptimize, _) => return_from_exit(f, call),
                (_, Some(body)) => self.expand(cx.module, f, call, body),
                (Role::Pure, None) => {}
                // What it does to the runtime's own data can now be seen.
                (_, None) => f.call_site_mut(call).attrs -= FnAttrs::ARG_MEMORY_ONLY,
            }
        }
    }
}

impl ExpandOperations {
    fn expand(&mut self, module: &graver_ir::Module, f: &mut Function, call: Value, body: &Function) {
        let callee = f.callee(call).expect("a direct call");
        let summary = Summary::of_structure(callee, body, &mut Analyses::default());
        let site = f.call_site(call).clone();
        let values = f.state_values(call).to_vec();
        f.set_state(call, &[], &[]);
        let first = f.value_count();
        self.splicer.inline(module, f, call, body, &summary);
        for inner in (first..f.value_count()).map(Value::new) {
            if !matches!(f.op(inner), Op::Call | Op::Invoke) {
                continue;
            }
            let is_leaf =
                f.call_site(inner).attrs.contains(FnAttrs::GC_LEAF) || f.op(f.operand(inner, 0)) == Op::Runtime;
            if site.state.is_some() && (f.has_state(inner) || !is_leaf) {
                f.set_state(inner, site.bundles(), &values);
            }
            self.pending.push(inner);
        }
    }
}

/// The runtime finishes the frame's work, and what it gives is the function's result.
fn return_from_exit(f: &mut Function, exit: Value) {
    if !f.call_site(exit).attrs.contains(FnAttrs::NO_RETURN) {
        return;
    }
    let block = f.block(exit);
    let loc = f.loc(exit);
    let signature = f.signature.clone();
    let site = f.call_site_mut(exit);
    site.attrs -= FnAttrs::NO_RETURN | FnAttrs::NO_UNWIND;
    site.result_attrs.flags = signature.result_attrs.flags & ParamFlags::ABI;
    let operands = SmallVec::<[Value; 16]>::from(f.operands(exit));
    let call = f.create_with_results(f.data(exit), &operands, &signature.results, loc);
    f.insert_before(exit, call);
    crate::edit::cut_block_at(f, exit);
    f.remove(f.terminator(block));
    let results: SmallVec<[Value; 2]> = f.results(call).collect();
    f.at_end(block, loc).terminate(Op::Return, &results, &[]);
}
