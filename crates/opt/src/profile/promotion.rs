//! Indirect call promotion: `p(x)` becomes `p == f ? f(x) : p(x)` where the profile saw `f` called most, so that `f` can
//! be inlined. The test keeps the program's meaning whatever the profile says.

use graver_ir::{
    Bodies, CallTargets, Edge, FnAttrs, Function, Guid, IntPred, Module, Op, SymbolId, Temperature, Value, defined,
    defined_mut,
};
use rustc_hash::FxHashMap;

use crate::Rewrites;
use crate::duplicate::can_duplicate;
use crate::edit::{call_fits, extend_phis};

const MAX_TARGETS: usize = 3;
/// A target must have this share of the calls that earlier tests leave.
const MIN_SHARE: f32 = 0.3;

pub(super) fn run(module: &mut Module, bodies: &mut Bodies, rewrites: &mut Rewrites) {
    if module.hot_count.is_none() {
        return;
    }
    let functions = functions_by_guid(module, bodies);
    for (_, f) in defined_mut(bodies).filter(|(_, f)| f.entry_count.is_some()) {
        for call in f.values() {
            if matches!(f.op(call), Op::Call | Op::Invoke)
                && let Some(targets) = f.call_site_mut(call).targets.take()
                && may_promote(f, call)
            {
                promote(module, f, call, &targets, &functions, rewrites);
            }
        }
    }
}

/// LLVM's profiles put the name of the source in front of a local function's.
fn functions_by_guid(module: &Module, bodies: &Bodies) -> FxHashMap<Guid, SymbolId> {
    let mut functions = FxHashMap::default();
    for (id, _) in defined(bodies) {
        let symbol = &module.symbols[id];
        functions.insert(Guid::of(symbol.profile_name()), id);
        if symbol.linkage.is_local() {
            functions.insert(Guid::of(&[&*module.source_name, &*symbol.name].join(&b';')), id);
        }
    }
    functions
}

fn may_promote(f: &Function, call: Value) -> bool {
    !f.attrs.contains(FnAttrs::OPT_NONE)
        && !f.optimizes_for_size()
        && !f.call_site(call).attrs.contains(FnAttrs::MUST_TAIL)
        && !f.is_constant(f.operand(call, 0))
        && f.ty(f.operand(call, 0)) == graver_ir::Type::PTR
        && !f.has_state(call)
        && can_duplicate(f, call)
}

fn promote(
    module: &Module,
    f: &mut Function,
    call: Value,
    targets: &CallTargets,
    functions: &FxHashMap<Guid, SymbolId>,
    rewrites: &mut Rewrites,
) {
    let mut left = targets.total as f32;
    for &(name, count) in targets.counts.iter().take(MAX_TARGETS) {
        let count = (count as f32).min(left);
        if count < MIN_SHARE * left || module.temperature(count) != Temperature::Hot {
            return;
        }
        let Some(&target) = functions.get(&name) else { continue };
        let symbol = &module.symbols[target];
        let function = symbol.as_function().expect("it has a body");
        // A direct call of these would mean more than the indirect one did.
        let is_special = function.operation.is_some()
            || function.options.call_complaint.is_some()
            || function.attrs.contains(FnAttrs::RETURNS_TWICE);
        let is_hidden_in_group = symbol.linkage.is_local() && symbol.comdat.is_some();
        if !is_special && !is_hidden_in_group && call_fits(f, call, &function.signature) && rewrites.allow() {
            left -= count;
            version_call(f, call, target, [count, left]);
        }
    }
}

/// Leaves `call` on the path for other targets. `flows` are those of the direct call and of that path.
fn version_call(f: &mut Function, call: Value, target: SymbolId, flows: [f32; 2]) {
    let head = f.block(call);
    let loc = f.loc(call);
    let is_invoke = f.op(call) == Op::Invoke;
    let join = match f.next(call) {
        Some(next) => {
            let join = f.split_block(next);
            f.at_end(head, loc).jump(join);
            join
        }
        None => f.split_edge(Edge::new(head, 0)),
    };
    let indirect = f.split_block(call);

    let address = f.symbol(target, 0);
    let direct = f.add_block();
    let copy = f.duplicate(call);
    f.set_operand(copy, 0, address);
    f.append(direct, copy);
    if is_invoke {
        let unwinding = f.succ(Edge::new(indirect, 1));
        f.add_edge(direct, join);
        f.add_edge(direct, unwinding.block);
        extend_phis(f, unwinding.block, unwinding.pred_index as usize, |_, value| value);
    } else {
        f.at_end(direct, loc).jump(join);
    }
    for (old, new) in f.results(call).zip(f.results(copy)) {
        let phi = f.add_phi(join, f.ty(old), &[]);
        f.replace_uses(old, phi);
        f.set_operands(phi, &[old, new]);
    }

    let callee = f.operand(call, 0);
    let mut b = f.at_end(head, loc);
    let is_target = b.icmp(IntPred::Eq, callee, address);
    b.branch(is_target, direct, indirect);
    f.set_flows(head, &flows);
}
