//! What both vectorizers know of lanes.

use graver_ir::{Builder, Function, NodeData, Op, Type, Value};
use smallvec::SmallVec;

pub(crate) fn is_lane_type(ty: Type) -> bool {
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64].contains(&ty)
}

/// Whether a pure node means the same for each lane of vectors as it does for scalars.
pub(crate) fn is_lanewise(f: &Function, node: Value) -> bool {
    let is_query = matches!(f.op(node), Op::Opaque | Op::IsFpClass | Op::Expect | Op::IsConstant | Op::ObjectSize);
    !is_query && f.result_count(node) == 1 && !f.operands(node).is_empty()
}

pub(crate) fn shuffle(b: &mut Builder, sources: [Value; 2], indices: impl Iterator<Item = u32>) -> Value {
    let indices: SmallVec<[Value; 16]> = indices.map(|index| b.f.constant(Type::I32, index.into())).collect();
    let ty = b.f.ty(sources[0]).element().vector(indices.len() as u32);
    let indices = b.f.vector_constant(&indices);
    b.node(NodeData::new(Op::Shuffle, ty), &[sources[0], sources[1], indices])
}

pub(crate) fn splat(b: &mut Builder, scalar: Value, lanes: u32) -> Value {
    if matches!(b.f.op(scalar), Op::Const | Op::Undef | Op::Poison) {
        return b.f.vector_constant(&vec![scalar; lanes as usize]);
    }
    let poison = b.f.poison(b.f.ty(scalar).vector(lanes));
    let first = b.insert_lane(poison, scalar, 0);
    shuffle(b, [first, poison], (0..lanes).map(|_| 0))
}
