//! What both vectorizers know of lanes.

use graver_ir::{Function, Op, Type, Value};

pub(crate) fn is_lane_type(ty: Type) -> bool {
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64].contains(&ty)
}

/// Whether a pure node means the same for each lane of vectors as it does for scalars.
pub(crate) fn is_lanewise(f: &Function, node: Value) -> bool {
    let is_query = matches!(f.op(node), Op::Opaque | Op::IsFpClass | Op::Expect | Op::IsConstant | Op::ObjectSize);
    !is_query && f.result_count(node) == 1 && !f.operands(node).is_empty()
}
