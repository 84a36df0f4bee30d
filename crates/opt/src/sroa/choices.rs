//! Load speculation: turns a load from a phi or a select of addresses into a phi or a select of loads, as
//! `std::max(a, b)` needs before `a` and `b` can leave memory.

use graver_ir::{Function, Op, Value};
use smallvec::SmallVec;

use crate::Context;

/// How many instructions a search within a block passes.
const MAX_DISTANCE: usize = 16;
const MAX_ALTERNATIVES: usize = 8;

/// Rewrites all of `choices`, which are phis and selects of pointers, or none.
pub(super) fn load_before_choosing(f: &mut Function, cx: &mut Context, choices: &[Value]) {
    let is_possible = |&choice: &Value| {
        f.operands(choice).len() <= MAX_ALTERNATIVES && f.users(choice).all(|user| can_load_early(f, choice, user))
    };
    if !choices.iter().all(is_possible) || !cx.rewrites.allow() {
        return;
    }
    for &choice in choices {
        while let Some(load) = f.first_use(choice).map(|slot| f.user(slot)) {
            let value =
                if f.op(choice) == Op::Phi { load_on_edges(f, choice, load) } else { load_both(f, choice, load) };
            f.replace(load, value);
        }
        if f.op(choice) != Op::Removed {
            f.remove(choice);
        }
    }
}

fn can_load_early(f: &Function, choice: Value, load: Value) -> bool {
    if f.op(load) != Op::Load || !f.mem(load).is_simple() {
        return false;
    }
    if f.op(choice) == Op::Select {
        return f.operands(choice)[1..].iter().all(|&address| is_readable(f, address, load));
    }
    let mut barriers =
        preceding(f, load).filter(|&node| node == choice || f.may_clobber(node) || f.may_not_continue(node));
    barriers.next() == Some(choice) && f.preds(f.block(choice)).iter().all(|&edge| f.can_redirect(edge))
}

fn preceding(f: &Function, node: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(f.prev(node), |&node| f.prev(node)).take(MAX_DISTANCE)
}

/// Whether `load` could just as well read `address`.
fn is_readable(f: &Function, address: Value, load: Value) -> bool {
    let bytes = f.ty(load).store_size();
    let reads_it = |node: Value| f.op(node) == Op::Load && f.operand(node, 0) == address && f.ty(node) == f.ty(load);
    f.op(address) == Op::Alloca && f.stack_shape(address).size >= bytes.into()
        || preceding(f, load).take_while(|&node| !f.may_clobber(node)).any(reads_it)
}

fn load_both(f: &mut Function, select: Value, load: Value) -> Value {
    let [condition, first, second] = f.args(select);
    let ty = f.ty(load);
    let operand = f.mem(load).speculated();
    let mut b = f.before(load);
    let [first, second] = [first, second].map(|address| b.load(ty, address, operand));
    b.select(condition, first, second)
}

fn load_on_edges(f: &mut Function, phi: Value, load: Value) -> Value {
    let block = f.block(phi);
    let ty = f.ty(load);
    let operand = f.mem(load);
    let mut values = SmallVec::<[Value; MAX_ALTERNATIVES]>::new();
    for index in 0..f.preds(block).len() {
        let edge = f.preds(block)[index];
        let address = f.operand(phi, index);
        let pred = if f.op(f.terminator(edge.block)) == Op::Jump { edge.block } else { f.split_edge(edge) };
        values.push(f.before(f.terminator(pred)).load(ty, address, operand));
    }
    f.add_phi(block, ty, &values)
}
