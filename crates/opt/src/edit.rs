//! Small edits and queries that several passes share.

use graver_ir::{Block, Edge, Function, Loc, Op, ParamAttrs, ParamFlags, Signature, Value};
use smallvec::SmallVec;

/// What `value` is on entering `block` from its predecessor `pred_index`: a phi of that block gives its operand.
#[inline]
pub fn value_on_entry(f: &Function, value: Value, block: Block, pred_index: usize) -> Value {
    let is_own_phi = f.op(value) == Op::Phi && f.block(value) == block;
    if is_own_phi { f.operand(value, pred_index) } else { value }
}

/// Gives each phi of `block` one more operand, for an edge that was just added: what `map` makes of the operand that
/// it has for predecessor `like`.
pub fn extend_phis(f: &mut Function, block: Block, like: usize, mut map: impl FnMut(&mut Function, Value) -> Value) {
    let mut cursor = f.first_node(block);
    while let Some(phi) = cursor.filter(|&node| f.op(node) == Op::Phi) {
        let operand = map(f, f.operand(phi, like));
        f.push_operand(phi, operand);
        cursor = f.next(phi);
    }
}

/// Sends `edge` to where `model` goes. The phis there take what `map` makes of their operands for `model`.
pub fn redirect_like(f: &mut Function, edge: Edge, model: Edge, map: impl FnMut(&mut Function, Value) -> Value) {
    f.redirect_edge(edge, f.succ(model).block);
    let target = f.succ(model);
    extend_phis(f, target.block, target.pred_index as usize, map);
}

/// Splits predecessors: leads these edges into `target` through one new block, and returns that.
pub fn gather_edges(f: &mut Function, target: Block, edges: &[Edge]) -> Block {
    if let [edge] = edges {
        return f.split_edge(*edge);
    }
    let block = f.add_block();
    f.at_end(block, f.loc(f.terminator(edges[0].block))).jump(target);
    let phis: SmallVec<[Value; 8]> = f.phis(target).collect();
    for phi in phis {
        let operands: SmallVec<[Value; 4]> =
            edges.iter().map(|&edge| f.operand(phi, f.succ(edge).pred_index as usize)).collect();
        let is_uniform = operands.iter().all(|&operand| operand == operands[0]);
        let merged = if is_uniform { operands[0] } else { f.add_phi(block, f.ty(phi), &operands) };
        f.push_operand(phi, merged);
    }
    for &edge in edges {
        f.redirect_edge(edge, block);
    }
    block
}

/// The one value, other than itself, that a phi takes. A phi that takes none gives itself.
#[inline]
pub fn sole_phi_value(f: &Function, phi: Value) -> Option<Value> {
    let mut others = f.operands(phi).iter().copied().filter(|&operand| operand != phi);
    let first = others.next().unwrap_or(phi);
    others.all(|operand| operand == first).then_some(first)
}

/// Replaces each phi of `block` that merges only one value.
pub fn remove_trivial_phis(f: &mut Function, block: Block, mut allow: impl FnMut() -> bool) {
    let mut cursor = f.first_node(block);
    while let Some(phi) = cursor.filter(|&node| f.op(node) == Op::Phi) {
        cursor = f.next(phi);
        if let Some(value) = sole_phi_value(f, phi)
            && allow()
        {
            if value == phi {
                f.remove_with_poison(phi);
            } else {
                f.replace(phi, value);
            }
        }
    }
}

/// Whether finding the place after a block's phis, again and again, could take quadratic time.
pub fn has_many_phis(f: &Function, block: Block) -> bool {
    const MANY: usize = 128;
    f.phis(block).nth(MANY).is_some()
}

/// The successor that a switch takes if its operand is the constant `value`.
pub fn switch_exit(f: &Function, switch: Value, value: Value) -> usize {
    let cases = &f.operands(switch)[1..];
    cases.iter().position(|&case| case == value).map_or(0, |index| index + 1)
}

/// Removes case `index`, counted from 1, of the switch that ends `block`. The last case takes its place.
pub fn remove_case(f: &mut Function, block: Block, index: usize) {
    f.remove_edge(Edge::new(block, index));
    f.swap_remove_operand(f.terminator(block), index);
}

/// Ends a block with `Unreachable` in place of `first` and all that follows it.
pub fn cut_block_at(f: &mut Function, first: Value) {
    let block = f.block(first);
    let loc = f.loc(first);
    f.remove_succs(block);
    while f.op(first) != Op::Removed {
        f.remove_with_poison(f.terminator(block));
    }
    f.at_end(block, loc).terminate(Op::Unreachable, &[], &[]);
}

/// For a block whose `Invoke` was replaced or became a call: drops the unwind edge, and jumps to the normal successor.
pub fn stop_unwinding(f: &mut Function, block: Block, loc: Loc) {
    f.remove_edge(Edge::new(block, 1));
    f.set_weight(Edge::new(block, 0), 0);
    f.at_end(block, loc).terminate(Op::Jump, &[], &[]);
}

/// Whether each phi of the block that two edges enter takes the same value over both.
pub fn phis_agree(f: &Function, first: Edge, second: Edge) -> bool {
    let first = f.succ(first);
    let second = f.succ(second);
    debug_assert_eq!(first.block, second.block);
    f.phis(first.block)
        .all(|phi| f.operand(phi, first.pred_index as usize) == f.operand(phi, second.pred_index as usize))
}

/// The calls and invokes whose callee is `address`, a symbol.
#[inline]
pub fn direct_calls(f: &Function, address: Value) -> impl Iterator<Item = Value> + '_ {
    f.uses(address).filter(move |&slot| f.is_direct_call(slot)).map(move |slot| f.user(slot))
}

/// Whether a call passes and expects exactly what a function with this signature takes and gives.
pub fn call_fits(f: &Function, call: Value, signature: &Signature) -> bool {
    let passing = |attrs: ParamAttrs| attrs.flags.contains(ParamFlags::BY_VALUE).then_some(attrs.bytes);
    let args = f.call_args(call).iter().enumerate().map(|(index, &arg)| (f.ty(arg), passing(f.arg_attrs(call, index))));
    let site = f.call_site(call);
    site.conv == signature.conv
        && site.fixed_args.is_none()
        && !signature.is_variadic
        && args.eq(signature.params.iter().map(|param| (param.ty, passing(param.attrs))))
        && f.results(call).map(|result| f.ty(result)).eq(signature.results.iter().copied())
}
