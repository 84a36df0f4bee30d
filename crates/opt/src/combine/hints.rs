//! Branches, and the operations that only tell the compiler something or ask it.

use graver_ir::{Flags, Op, Value};
use smallvec::SmallVec;

use super::Phase;
use super::engine::{Combiner, Node};
use super::patterns::require;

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

/// `freeze (x << k | y)` => `freeze x << k | freeze y`: what packs or unpacks fields moves out, where rules can see it.
pub(super) fn push_freeze(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    require(n.ty.is_scalar_int() && c.has_one_use(n.a))?;
    require(match op {
        Op::Shl | Op::LShr => c.shift(op, n.a).is_some(),
        Op::And => c.is_number(c.f.operand(n.a, 1)),
        Op::Or => c.has(n.a, Flags::DISJOINT),
        _ => matches!(op, Op::ZExt | Op::Trunc),
    })?;
    let mut operands = SmallVec::<[Value; 2]>::from_slice(c.f.operands(n.a));
    for operand in &mut operands {
        if !c.is_number(*operand) {
            *operand = c.apply(Op::Freeze, Flags::NONE, &[*operand]);
        }
    }
    Some(c.remake(n.a, &operands))
}
