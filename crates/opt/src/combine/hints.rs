//! Branches, and the operations that only tell the compiler something or ask it.

use graver_ir::{Op, Value};

use super::Phase;
use super::engine::{Combiner, Node};

/// `br !c, a, b` => `br c, b, a`.
#[inline]
pub(super) fn branch_on_complement(c: &mut Combiner, n: &Node) -> Option<Value> {
    let condition = c.inverted(n.a)?;
    c.f.swap_succs(c.f.block(n.value), 0, 1);
    Some(c.set_operand(n.value, 0, condition))
}

/// `is.constant C` => true. Of anything else it is false, once nothing more can become a constant.
pub(super) fn answer_is_constant(c: &mut Combiner, n: &Node) -> Option<Value> {
    let is_constant = c.is_number(n.a);
    (is_constant || c.phase == Phase::Final).then(|| c.truth(n.ty, is_constant))
}

/// `objectsize p` => the bytes left in the variable that `p` points into or, in the end, the answer for "unknown".
pub(super) fn answer_object_size(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (base, offset) = c.with_imm(Op::PtrAdd, n.a).filter(|_| c.f.scale(n.a) == 1).unwrap_or((n.a, 0));
    let left = match c.f.as_symbol(base) {
        Some((id, start)) => {
            let symbol = &c.cx.module.symbols[id];
            let variable = symbol.as_variable().filter(|_| symbol.is_defined() && symbol.linkage.is_exact());
            variable.map(|variable| variable.size.saturating_sub(offset.wrapping_add_signed(start.into())))
        }
        None => (c.op(base) == Op::Alloca).then(|| c.f.stack_shape(base).size.saturating_sub(offset)),
    };
    match left.filter(|&left| left <= n.mask()) {
        Some(left) => Some(c.constant(n.ty, left)),
        None => (c.phase == Phase::Final).then(|| c.constant(n.ty, if c.is_one(n.b) { 0 } else { -1 })),
    }
}

/// `freeze x` => `x`, if it can't be poison.
pub(super) fn needless_freeze(c: &mut Combiner, n: &Node) -> Option<Value> {
    c.is_never_poison(n.a, None).then_some(n.a)
}
