use graver_ir::{Align, Flags, MemOperand, NodeData, Op, Ordering, RmwOp, Type};

use crate::cases::case;
use crate::mock::{LONG_SIMD, SCALAR, SIMD};

#[test]
fn copies_and_fills_of_every_small_size() {
    let one = |op: Op, size: u64, distance: i64| {
        case(format!("{op:?} of {size} at {distance}"), &[Type::I8], move |b, memory, args| {
            let target = b.offset(memory, 350, Flags::NONE);
            let size = b.f.constant(Type::I64, size);
            let source = if op == Op::MemSet { args[0] } else { b.offset(target, distance, Flags::NONE) };
            b.node(NodeData::memory(op, Type::VOID, MemOperand::aligned(Align::BYTE)), &[target, source, size]);
            Vec::new()
        })
    };
    let kinds = [(Op::MemSet, 0), (Op::MemCopy, 0), (Op::MemCopy, 301), (Op::MemMove, 3), (Op::MemMove, -17)];
    for target in [SCALAR, SIMD, LONG_SIMD] {
        let sizes = (0..70).chain([127, 128, 129, 255, 256, 300]);
        target.check(sizes.flat_map(|size| kinds.map(|(op, distance)| one(op, size, distance))), 1);
    }
}

#[test]
fn atomic_operations() {
    let one = |ty: Type, how: RmwOp| {
        case(format!("{how:?} {ty}"), &[ty, ty], move |b, memory, args| {
            let operand = MemOperand::aligned(Align::new(16)).with_ordering(Ordering::SeqCst);
            b.store(memory, args[0], operand);
            let old = b.node(NodeData::memory(Op::AtomicRmw, ty, operand.with_rmw_op(how)), &[memory, args[1]]);
            let new = b.load(ty, memory, operand);
            // The bytes of a NaN would differ.
            b.store(memory, args[0], operand);
            vec![old, new]
        })
    };
    let (for_floats, for_integers): (Vec<_>, Vec<_>) = RmwOp::ALL.into_iter().partition(|how| how.is_for_floats());
    let integers = [8, 16, 32, 64, 128]
        .map(Type::int)
        .into_iter()
        .flat_map(|ty| for_integers.iter().map(move |&how| one(ty, how)));
    let floats = [Type::F16, Type::F32, Type::F64].into_iter();
    let floats = floats.flat_map(|ty| for_floats.iter().chain([&RmwOp::Xchg]).map(move |&how| one(ty, how)));
    SCALAR.check(integers.chain(floats).chain([one(Type::PTR, RmwOp::Xchg)]), 8);
}
