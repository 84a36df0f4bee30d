//! Removes operations by what their roles say: pairs that cancel, repeats, and barriers on objects that are still young.

use graver_ir::{Block, FnAttrs, FoldOutcome, Function, Module, Op, Operation, Role, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::boxes::{sink_into_exits, unbox_phi};
use super::{after_return, promise_the_same, remove_call};
use crate::{Context, Pass};

/// The search from a barrier back to its object's allocation passes at most this many nodes.
const MAX_DISTANCE: usize = 256;

#[derive(Default)]
pub(super) struct FoldOperations {
    calls: Vec<Value>,
    /// By callee and arguments, the latest call that need run only once, and the block that it returns to.
    done: FxHashMap<SmallVec<[Value; 4]>, (Value, Block)>,
}

impl Pass for FoldOperations {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        if !f.is_managed() {
            return;
        }
        cx.analyses.need_dominators(f);
        // Removing an edge keeps what dominated dominating.
        let dominators = cx.analyses.dominators(f);
        let nodes = dominators.preorder().iter().flat_map(|&block| f.nodes(block));
        self.calls.extend(nodes.filter(|&node| f.op(node).is_call()));
        self.done.clear();
        for call in self.calls.drain(..) {
            let Some(operation) = cx.module.operation(f, call) else { continue };
            let results: Option<SmallVec<[Value; 2]>> = match operation.role {
                Role::Pure => {
                    let phi = f.call_args(call).first().copied().filter(|&source| f.op(source) == Op::Phi);
                    if let Some(phi) = phi {
                        unbox_phi(cx.module, f, phi, call, &mut cx.rewrites);
                    }
                    fold(cx.module, f, call, operation).map(|result| SmallVec::from_elem(result, 1))
                }
                Role::OldBarrier => is_young(cx.module, f, call).then(SmallVec::new),
                Role::Once => {
                    let key = SmallVec::from(&f.operands(call)[..=f.call_args(call).len()]);
                    let earlier = self.done.get(&key).filter(|&&(earlier, block)| {
                        dominators.dominates(block, f.block(call)) && promise_the_same(f, earlier, call)
                    });
                    let results = earlier.map(|&(earlier, _)| f.results(earlier).collect());
                    if results.is_none() {
                        self.done.insert(key, (call, f.block(after_return(f, call))));
                    }
                    results
                }
                _ => None,
            };
            if let Some(results) = results
                && cx.rewrites.allow()
            {
                f.results(call).zip(results).for_each(|(old, new)| f.replace_uses(old, new));
                remove_call(f, call);
            }
        }
        let nodes = dominators.preorder().iter().flat_map(|&block| f.nodes(block));
        self.calls.extend(nodes.filter(|&node| f.op(node) == Op::Call));
        self.calls.drain(..).rev().for_each(|call| sink_into_exits(cx.module, f, call, &mut cx.rewrites));
    }
}

fn fold(module: &Module, f: &mut Function, call: Value, operation: &Operation) -> Option<Value> {
    let &source = f.call_args(call).first()?;
    let ty = f.ty(call);
    if module.operation(f, source).is_none() || f.result_count(call) != 1 {
        return None;
    }
    let name = &module.symbols[f.callee(source)?].name;
    match operation.folds.iter().find(|fold| fold.producer == *name)?.outcome {
        FoldOutcome::Argument(index) => f.call_args(source).get(index as usize).copied().filter(|&it| f.ty(it) == ty),
        FoldOutcome::Constant(value) => ty.is_scalar_int().then(|| f.signed_constant(ty, value)),
    }
}

/// Whether the object of a barrier was allocated with no safepoint since.
fn is_young(module: &Module, f: &Function, barrier: Value) -> bool {
    let object = f.call_args(barrier)[0];
    let may_collect = |node: Value| {
        matches!(f.op(node), Op::Call | Op::Invoke)
            && !f.call_site(node).attrs.contains(FnAttrs::GC_LEAF)
            && !matches!(module.role(f, node), Some(Role::Barrier | Role::OldBarrier))
    };

    module.role(f, object) == Some(Role::Allocate)
        && f.nodes_leading_to(barrier).take(MAX_DISTANCE).find(|&it| it == object || may_collect(it)) == Some(object)
}
