//! Code that may use no floating-point register, as a kernel's. It can still move floats, as integers.
//!
//! It can't compute with them or pass them: on these targets, the library's routines and all other code take floats in
//! those very registers.

use graver_ir::{Diagnostic, Flags, Function, NodeData, Op, Type, Value};

fn is_movable(ty: Type) -> bool {
    !ty.is_vector() && ty.bits() <= 64
}

/// Leaves no floating-point value in use. `f` has only reachable blocks.
pub(crate) fn retype_floats(f: &mut Function) -> Result<(), Diagnostic> {
    let nodes: Vec<Value> = f.blocks().flat_map(|block| f.nodes(block)).collect();
    for &node in &nodes {
        let only_moves = matches!(f.op(node), Op::Load | Op::Store | Op::Phi | Op::Select | Op::Freeze | Op::Bitcast);
        let is_refused = |&value: &Value| {
            let ty = f.ty(value);
            ty.is_float() && !(only_moves && is_movable(ty) && f.op(value) != Op::Param)
        };
        if let Some(value) = f.operands(node).iter().copied().chain(f.results(node)).find(is_refused) {
            let what = format!("in code for the general registers only, computing with or passing `{}`", f.ty(value));
            return Err(Diagnostic::unsupported(f.loc(node), what));
        }
    }
    for &node in &nodes {
        for index in 0..f.operands(node).len() {
            let operand = f.operand(node, index);
            if f.is_constant(operand) && f.ty(operand).is_float() {
                // Zero will do for `undef` and `poison`.
                let bits = f.constant(Type::int(f.ty(operand).bits()), f.const_bits(operand).unwrap_or(0));
                f.set_operand(node, index, bits);
            }
        }
        if f.ty(node).is_float() {
            f.set_data(node, NodeData { ty: Type::int(f.ty(node).bits()), ..f.data(node) }.with_flags(Flags::NONE));
        }
    }
    for node in nodes {
        if f.op(node) == Op::Bitcast && f.ty(node) == f.ty(f.operand(node, 0)) {
            f.replace(node, f.operand(node, 0));
        }
    }
    Ok(())
}
