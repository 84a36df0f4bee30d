//! Checks the abstract domains of `graver_ir::values` against brute force, at widths where every case can be tried.
//!
//! The evaluator gives the concrete results. It depends on the IR, which is why these tests are not in that crate.

mod known_bits;
mod ranges;
mod tracking;

use graver_eval::{Choices, Datum, evaluate_one};
use graver_ir::{Flags, NodeData, Op, Props, Type};

/// `None` for poison and for undefined behaviour.
fn evaluate(data: NodeData, bits: u32, operands: &[u64]) -> Option<u64> {
    let operands: Vec<Datum> = operands.iter().map(|&operand| Datum::new(Type::int(bits), operand)).collect();
    evaluate_one(data, &operands.iter().collect::<Vec<_>>(), &mut Choices::new(0)).ok()?.to_u64()
}

/// The results of a binary operation, indexed by its left and then its right operand.
fn result_table(data: NodeData) -> Vec<Vec<Option<u64>>> {
    let bits = data.ty.bits();
    let row = |left| (0..1 << bits).map(|right| evaluate(data, bits, &[left, right])).collect();
    (0..1 << bits).map(row).collect()
}

/// The operation with each set of the flags that it may carry.
fn with_all_flags(op: Op, result_bits: u32) -> impl Iterator<Item = NodeData> {
    let allowed = op.info().flags;
    let sets = (0..=allowed.bits()).map(Flags::from_bits_retain).filter(move |&flags| allowed.contains(flags));
    sets.map(move |flags| NodeData::new(op, Type::int(result_bits)).with_flags(flags))
}

fn binary_operations(bits: u32) -> impl Iterator<Item = NodeData> {
    Op::ALL.iter().filter(|op| op.has(Props::BINARY)).flat_map(move |&op| with_all_flags(op, bits))
}

fn unary_operations(bits: u32) -> impl Iterator<Item = NodeData> {
    let truncations = (1..bits).map(|narrow| (Op::Trunc, narrow));
    let extensions = [(Op::ZExt, bits + 1), (Op::ZExt, 64), (Op::SExt, bits + 1), (Op::SExt, 64)];
    let others = [Op::Abs, Op::Ctlz, Op::Cttz, Op::Ctpop, Op::BitReverse].map(|op| (op, bits));
    truncations.chain(extensions).chain(others).flat_map(|(op, result_bits)| with_all_flags(op, result_bits))
}

fn pairs<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    items.iter().flat_map(move |left| items.iter().map(move |right| (left, right)))
}

#[test]
fn exactly_the_total_operations_create_no_poison() {
    let ty = Type::int(3);
    for data in binary_operations(ty.bits()).filter(|data| data.flags.is_empty()) {
        let mut creates_poison = false;
        for (&left, &right) in pairs(&[0, 1, 2, 3, 4, 5, 6, 7u64]) {
            let result = evaluate_one(data, &[&Datum::new(ty, left), &Datum::new(ty, right)], &mut Choices::new(0));
            creates_poison |= result.is_ok_and(|result| result.to_u64().is_none());
        }
        assert_eq!(data.op.has(Props::TOTAL), !creates_poison, "{data:?}");
    }
}
