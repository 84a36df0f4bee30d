//! Expressions whose terms may be combined in any order.

use graver_ir::{Flags, Function, Op, Type, Value};

/// Whether the node's operation is associative and commutative, by nature or by its flags' licence.
#[inline]
pub(crate) fn is_associative(f: &Function, node: Value) -> bool {
    use Op::*;
    match f.op(node) {
        Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax | Minimum | Maximum => true,
        FAdd | FMul => may_regroup_floats(f, node),
        MinNum | MaxNum => f.flags(node).contains(Flags::NNAN | Flags::NSZ),
        _ => false,
    }
}

#[inline]
pub(crate) fn may_regroup_floats(f: &Function, node: Value) -> bool {
    f.flags(node).contains(Flags::REASSOC | Flags::NSZ)
}

/// Whether `value`, an associative operand of `user`, would die if its own terms were combined elsewhere in that block.
#[inline]
pub(crate) fn is_inner_term(f: &Function, value: Value, user: Value) -> bool {
    f.has_one_use(value) && is_associative(f, value) && f.block(value) == f.block(user)
}

/// The operation by which a node gathers values into its operand at `position`, if their order doesn't matter.
pub(crate) fn gathering_operation(f: &Function, node: Value, position: usize) -> Option<Op> {
    use Op::*;
    let may_reorder = f.flags(node).contains(Flags::REASSOC);
    match (f.op(node), position) {
        (Sub, 0) => Some(Add),
        (FAdd, _) | (FSub, 0) | (FMulAdd | Fma, 2) if may_reorder => Some(FAdd),
        (FMul, _) if may_reorder => Some(FMul),
        (op, _) => is_associative(f, node).then_some(op),
    }
}

/// The bits of the lane that changes nothing, in a reduction that minds meeting a value twice.
pub(crate) fn identity(op: Op, ty: Type) -> Option<u64> {
    match op {
        Op::Add | Op::Xor => Some(0),
        Op::Mul => Some(1),
        Op::FAdd => Some(1 << (ty.bits() - 1)),
        Op::FMul if ty == Type::F32 => Some(1f32.to_bits().into()),
        Op::FMul => Some(1f64.to_bits()),
        _ => None,
    }
}
