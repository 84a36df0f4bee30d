//! Branches, and the operations that only tell the compiler something or ask it.

use graver_ir::Value;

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

/// `objectsize p` => the bytes left in the object that `p` points into or, in the end, a limit of them.
pub(super) fn answer_object_size(c: &mut Combiner, n: &Node) -> Option<Value> {
    crate::object_size::answer(c.cx.module, c.f, n.value, c.phase == Phase::Final)
}

/// `freeze x` => `x`, if it can't be poison.
pub(super) fn needless_freeze(c: &mut Combiner, n: &Node) -> Option<Value> {
    c.unshield(n.a, None)
}
