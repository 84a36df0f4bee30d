//! Keeps values unboxed for as long as it can.
//!
//! A phi of one pure operation's results becomes that operation on a phi, if that lets some other operation fold. What
//! then is left for the sake of exits is computed in the exits.

use graver_ir::{Function, Module, Op, Role, SymbolId, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::promise_the_same;
use crate::Rewrites;

/// The most phis that can be unboxed together.
const MAX_PHIS: usize = 32;

/// `phi` is the argument of the pure operation `consumer`.
pub(super) fn unbox_phi(module: &Module, f: &mut Function, phi: Value, consumer: Value, rewrites: &mut Rewrites) {
    let Some((phis, model, producer)) = find_web(module, f, phi) else { return };
    let producer = &module.symbols[producer].name;
    let folds = module
        .operation(f, consumer)
        .is_some_and(|operation| operation.folds.iter().any(|fold| fold.producer == *producer));
    if !folds || !rewrites.allow() {
        return;
    }
    let ty = f.ty(f.operand(model, 1));
    let plain: FxHashMap<Value, Value> = phis.iter().map(|&phi| (phi, f.add_phi(f.block(phi), ty, &[]))).collect();
    for &phi in &phis {
        for index in 0..f.operands(phi).len() {
            let boxed = f.operand(phi, index);
            f.push_operand(plain[&phi], plain.get(&boxed).copied().unwrap_or_else(|| f.operand(boxed, 1)));
        }
    }
    for phi in phis {
        let boxed = f.duplicate(model);
        f.set_operand(boxed, 1, plain[&phi]);
        f.insert_before(f.first_ordinary_node(f.block(phi)), boxed);
        f.replace(phi, boxed);
    }
}

/// The phis that feed `first`, one of the calls that feed those, and its callee. `None` unless all those calls are
/// of one pure operation of one argument, and promise the same.
fn find_web(module: &Module, f: &Function, first: Value) -> Option<(SmallVec<[Value; 4]>, Value, SymbolId)> {
    let mut phis = SmallVec::from_elem(first, 1);
    let mut model = None::<(Value, SymbolId)>;
    let mut next = 0;
    while let Some(&phi) = phis.get(next) {
        next += 1;
        for &operand in f.operands(phi) {
            if f.op(operand) != Op::Phi {
                if !is_pure_call(module, f, operand) || f.call_args(operand).len() != 1 {
                    return None;
                }
                let callee = f.callee(operand)?;
                let (known, producer) = *model.get_or_insert((operand, callee));
                if callee != producer || !promise_the_same(f, known, operand) {
                    return None;
                }
            } else if !phis.contains(&operand) {
                if phis.len() == MAX_PHIS {
                    return None;
                }
                phis.push(operand);
            }
        }
    }
    let (model, producer) = model?;
    Some((phis, model, producer))
}

fn is_pure_call(module: &Module, f: &Function, node: Value) -> bool {
    f.op(node) == Op::Call && f.result_count(node) == 1 && module.role(f, node) == Some(Role::Pure)
}

/// Gives each exit its own copy of a pure operation that nothing else needs.
pub(super) fn sink_into_exits(module: &Module, f: &mut Function, call: Value, rewrites: &mut Rewrites) {
    // On the way to a return, a load is better off early.
    let is_box = || !f.call_args(call).iter().any(|&arg| f.ty(arg).is_ptr());
    let is_in_exit = |user: Value| {
        let end = f.op(f.terminator(f.block(user)));
        f.op(user) != Op::Phi
            && f.block(user) != f.block(call)
            && (end == Op::Unreachable || end == Op::Return && is_box())
    };
    if is_pure_call(module, f, call) && f.users(call).all(is_in_exit) && rewrites.allow() {
        for slot in f.uses(call).collect::<Vec<_>>() {
            let user = f.user(slot);
            let copy = f.duplicate(call);
            f.insert_before(f.first_ordinary_node(f.block(user)), copy);
            f.set_operand(user, f.operand_index(slot), copy);
        }
        f.remove(call);
    }
}
