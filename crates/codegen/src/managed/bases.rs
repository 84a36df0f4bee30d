//! Gives each derived pointer one base.
//!
//! A phi or a select of derived pointers becomes one of bases plus one of offsets. Afterwards, following `PtrAdd`s back
//! from any managed pointer leads to the start of its object, and no managed pointer holds arbitrary bits.

use graver_ir::analysis::{Analyses, BlockOrder};
use graver_ir::{Diagnostic, EntitySet, Flags, Function, Op, Payload, RuntimeFn, Type, Value};
use rustc_hash::FxHashMap;

/// Phis that merge just one base are removed in this many rounds.
const MAX_ROUNDS: usize = 4;

pub(crate) fn run(f: &mut Function, analyses: &mut Analyses) -> Result<(), Diagnostic> {
    analyses.need_order(f);
    let nodes = analyses.order(f).blocks().iter().flat_map(|&block| f.nodes(block));
    let pointers: Vec<Value> = nodes.filter(|&node| f.ty(node).is_managed()).collect();
    if let Some(vector) = f.values().find(|&it| f.ty(it).is_managed() && f.ty(it).is_vector() && f.has_uses(it)) {
        return Err(Diagnostic::unsupported(f.loc(vector), "a vector of references in a function with a collector"));
    }
    check_variables(f, analyses.order(f))?;
    for &node in &pointers {
        for index in 0..f.operands(node).len() {
            let operand = f.operand(node, index);
            if f.is_undef_or_poison(operand) && f.ty(operand).is_managed() && !f.op(node).is_call() {
                let null = f.constant(f.ty(operand), 0);
                f.set_operand(node, index, null);
            }
        }
        if f.op(node) == Op::Freeze {
            f.replace(node, f.operand(node, 0));
        }
    }
    let merges = derived_merges(f, &pointers);
    if !merges.is_empty() {
        split_merges(f, &pointers, &merges);
    }
    Ok(())
}

/// The runtime can't know of a variable whose address is passed nowhere, so nothing would update a reference in it.
fn check_variables(f: &Function, order: &BlockOrder) -> Result<(), Diagnostic> {
    let mut variables: Vec<Value> = f.values().filter(|&it| matches!(f.op(it), Op::Alloca | Op::DynAlloca)).collect();
    let addresses = addresses_in(f, &variables);
    let is_passed = |&address: &Value| f.uses(address).any(|slot| passes_on(f, f.user(slot), f.operand_index(slot)));
    let mut pending: Vec<Value> = addresses.iter().filter(is_passed).collect();
    let mut passed = EntitySet::new();
    while let Some(address) = pending.pop() {
        if addresses.contains(address) && passed.insert(address) && derives_address(f.op(address)) {
            pending.extend_from_slice(f.operands(address));
        }
    }
    variables.retain(|&variable| !passed.contains(variable));
    let private = addresses_in(f, &variables);
    let loads_reference = |&node: &Value| {
        f.op(node).info().payload == Payload::Memory
            && f.results(node).any(|result| f.ty(result).is_managed())
            && private.contains(f.operand(node, 0))
    };
    let what = "in a function with a collector, a reference in a variable that must stay in memory";
    match order.blocks().iter().flat_map(|&block| f.nodes(block)).find(loads_reference) {
        Some(load) => Err(Diagnostic::unsupported(f.loc(load), what)),
        None => Ok(()),
    }
}

/// The pointers that may point into one of `variables`.
fn addresses_in(f: &Function, variables: &[Value]) -> EntitySet<Value> {
    let mut addresses = EntitySet::new();
    let mut pending = variables.to_vec();
    while let Some(address) = pending.pop() {
        if addresses.insert(address) {
            pending.extend(f.users(address).filter(|&user| derives_address(f.op(user))));
        }
    }
    addresses
}

fn derives_address(op: Op) -> bool {
    matches!(op, Op::PtrAdd | Op::PtrMask | Op::Phi | Op::Select | Op::Freeze)
}

/// Whether the runtime may come to know the address that is operand `index` of `user`.
fn passes_on(f: &Function, user: Value, index: usize) -> bool {
    const BULK: [RuntimeFn; 3] = [RuntimeFn::MEMSET, RuntimeFn::MEMCPY, RuntimeFn::MEMMOVE];
    match f.op(user) {
        Op::ICmp | Op::Prefetch | Op::LifetimeStart | Op::LifetimeEnd | Op::MemCopy | Op::MemMove => false,
        Op::Call => !f.as_runtime(f.operand(user, 0)).is_some_and(|callee| BULK.contains(&callee)),
        op if op.info().payload == Payload::Memory => index != 0,
        op => !derives_address(op),
    }
}

/// The phis and selects that may yield a derived pointer.
fn derived_merges(f: &Function, pointers: &[Value]) -> EntitySet<Value> {
    let mut merges = EntitySet::new();
    let mut pending: Vec<Value> = pointers.iter().copied().filter(|&node| f.op(node) == Op::PtrAdd).collect();
    while let Some(derived) = pending.pop() {
        for user in f.users(derived) {
            if matches!(f.op(user), Op::Phi | Op::Select) && merges.insert(user) {
                pending.push(user);
            }
        }
    }
    merges
}

/// A derived pointer, taken apart.
#[derive(Clone, Copy)]
struct Derived {
    base: Value,
    offset: Value,
}

/// `pointers` are in reverse postorder.
fn split_merges(f: &mut Function, pointers: &[Value], merges: &EntitySet<Value>) {
    let zero = f.constant(Type::I64, 0);
    let mut parts = FxHashMap::<Value, Derived>::default();
    let parts_of =
        |parts: &FxHashMap<_, _>, value| parts.get(&value).copied().unwrap_or(Derived { base: value, offset: zero });
    for &node in pointers {
        let split = match f.op(node) {
            // Selection skips the offsets that nothing asks for.
            Op::PtrAdd => {
                let [inner, index] = f.args(node);
                let scale = f.scale(node);
                let Derived { base, offset } = parts_of(&parts, inner);
                let mut b = f.before(node);
                let added = if scale == 1 { index } else { b.binary_imm(Op::Mul, index, scale as i64) };
                let offset = if offset == zero { added } else { b.binary(Op::Add, offset, added) };
                Derived { base, offset }
            }
            Op::Phi if merges.contains(node) => {
                let base = f.add_phi(f.block(node), f.ty(node), &[]);
                let offset = f.add_phi(f.block(node), Type::I64, &[]);
                Derived { base, offset }
            }
            Op::Select if merges.contains(node) => {
                let [condition, first, second] = f.args(node);
                let [first, second] = [first, second].map(|side| parts_of(&parts, side));
                let base = f.before(node).select(condition, first.base, second.base);
                let offset = f.before(node).select(condition, first.offset, second.offset);
                Derived { base, offset }
            }
            _ => continue,
        };
        parts.insert(node, split);
    }
    let phis: Vec<Value> = merges.iter().filter(|&node| f.op(node) == Op::Phi).collect();
    for &phi in &phis {
        for index in 0..f.operands(phi).len() {
            let incoming = parts_of(&parts, f.operand(phi, index));
            f.push_operand(parts[&phi].base, incoming.base);
            f.push_operand(parts[&phi].offset, incoming.offset);
        }
    }
    for node in merges.iter() {
        let anchor = if f.op(node) == Op::Phi { f.first_ordinary_node(f.block(node)) } else { node };
        let Derived { base, offset } = parts[&node];
        let sum = f.before(anchor).ptr_add(base, offset, 1, Flags::NONE);
        f.replace(node, sum);
    }
    for _ in 0..MAX_ROUNDS {
        for base in phis.iter().map(|phi| parts[phi].base) {
            let mut others = f.operands(base).iter().copied().filter(|&operand| operand != base);
            if let Some(only) = others.next()
                && others.all(|other| other == only)
            {
                f.replace(base, only);
            }
        }
    }
}
