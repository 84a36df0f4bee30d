//! Proves that a value is not poison.

use crate::{Function, Op, Props, Value};

/// How far poison is followed from a value to the witness.
const MAX_WITNESS_DEPTH: u32 = 2;

/// Whether `value` is neither poison nor `undef`, except perhaps where `witness` is poison too.
pub fn is_never_poison(f: &Function, value: Value, witness: Option<Value>, depth: u32) -> bool {
    match f.op(value) {
        Op::Const | Op::Symbol | Op::Runtime | Op::Alloca | Op::Freeze | Op::Opaque => true,
        Op::ConstVector => f.operands(value).iter().all(|&lane| f.op(lane) == Op::Const),
        _ if witness.is_some_and(|witness| implies_poison(f, value, witness, MAX_WITNESS_DEPTH)) => true,
        _ if depth == 0 || can_create_poison(f, value) => false,
        _ => f.operands(value).iter().all(|&operand| is_never_poison(f, operand, witness, depth - 1)),
    }
}

/// Whether `to` is poison, lane for lane, whenever `from` is.
fn implies_poison(f: &Function, from: Value, to: Value, depth: u32) -> bool {
    if from == to {
        return true;
    }
    // A bitcast may move bits to other lanes.
    let propagates = f.op(to).has(Props::STRICT) && f.op(to) != Op::Bitcast;
    depth > 0 && propagates && f.operands(to).iter().any(|&operand| implies_poison(f, from, operand, depth - 1))
}

/// Whether a value can be poison although no operand is.
fn can_create_poison(f: &Function, value: Value) -> bool {
    let is_total = match f.op(value) {
        Op::Shl | Op::LShr | Op::AShr => is_valid_shift_amount(f, f.operand(value, 1)),
        op => op.has(Props::TOTAL),
    };
    !is_total || !f.flags(value).is_empty()
}

fn is_valid_shift_amount(f: &Function, amount: Value) -> bool {
    let Some([low, high @ ..]) = f.const_words(amount) else { return false };
    *low < f.ty(amount).bits().into() && high.iter().all(|&word| word == 0)
}
