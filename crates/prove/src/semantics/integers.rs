//! Operations on one lane of integers.

use graver_ir::{Flags, IntPred, Op};

use super::{Lane, LaneOp, LaneResult};
use crate::terms::{Term, Terms};

pub(super) fn division_traps(t: &mut Terms, op: Op, dividend: Lane, divisor: Lane) -> Term {
    let by_zero = t.equal_to(divisor.bits, 0);
    let traps = t.or(divisor.poison, by_zero);
    if matches!(op, Op::UDiv | Op::URem) {
        return traps;
    }
    let least = t.sign_bit(dividend.bits.bits);
    let is_least = t.equal(dividend.bits, least);
    let may_be_least = t.or(dividend.poison, is_least);
    let by_minus_one = t.equal_to(divisor.bits, -1);
    let overflows = t.and(may_be_least, by_minus_one);
    t.or(traps, overflows)
}

pub(super) fn apply(t: &mut Terms, op: &LaneOp) -> Option<LaneResult> {
    use Op::*;
    let a = op.args[0];
    let b = op.args.get(1).copied().unwrap_or(a);
    let bits = a.bits;
    let to_bits = op.data.ty.bits();
    let code = op.data.op;
    let first = match code {
        Add | Sub | Mul => t.binary(arithmetic(code), a, b),
        UDiv => t.binary("bvudiv", a, b),
        SDiv => t.binary("bvsdiv", a, b),
        URem => t.binary("bvurem", a, b),
        SRem => t.binary("bvsrem", a, b),
        And | PtrMask => t.binary("bvand", a, b),
        Or => t.binary("bvor", a, b),
        Xor => t.binary("bvxor", a, b),
        Shl => t.binary("bvshl", a, b),
        LShr => t.binary("bvlshr", a, b),
        AShr => t.binary("bvashr", a, b),
        ICmp => {
            let holds = compare(t, IntPred::ALL[op.data.payload as usize], a, b);
            t.to_bit(holds)
        }
        SMin => extremum(t, IntPred::Slt, a, b),
        SMax => extremum(t, IntPred::Sgt, a, b),
        UMin => extremum(t, IntPred::Ult, a, b),
        UMax => extremum(t, IntPred::Ugt, a, b),
        Abs => {
            let is_negative = t.is_negative(a);
            let negated = t.unary("bvneg", a);
            t.ite(is_negative, negated, a)
        }
        Ctlz => count_zeros(t, a, |count| bits - 1 - count),
        Cttz => count_zeros(t, a, |count| count),
        Ctpop => count_ones(t, a),
        Bswap => reverse(t, a, 8),
        BitReverse => reverse(t, a, 1),
        Fshl | Fshr => funnel_shift(t, code, a, b, op.args[2]),
        UAddSat | SAddSat | USubSat | SSubSat => saturate(t, code, a, b),
        UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => {
            let (plain, is_signed) = code.plain_arithmetic();
            let overflows = wraps(t, plain, is_signed, a, b);
            let second = Some(t.to_bit(overflows));
            return Some(LaneResult { first: t.binary(arithmetic(plain), a, b), second, poison: Term::FALSE });
        }
        UCmp => three_way(t, IntPred::Ult, a, b, to_bits),
        SCmp => three_way(t, IntPred::Slt, a, b, to_bits),
        UMulHigh | SMulHigh => {
            let product = exact(t, Mul, code == SMulHigh, a, b);
            t.extract(product, bits, bits)
        }
        Trunc | ZExt | SExt => t.resize(a, to_bits, code == SExt),
        Opaque | Expect | PtrToInt | IntToPtr | AddrSpaceCast => a,
        _ => return None,
    };
    let mut poison = Term::FALSE;
    if matches!(code, Shl | LShr | AShr) {
        let greatest = t.number(bits, bits - 1);
        poison = t.test("bvugt", b, greatest);
    }
    for flag in op.data.flags.iter() {
        let is_broken = breaks(t, code, flag, [a, b], first)?;
        poison = t.or(poison, is_broken);
    }
    Some(LaneResult::new(first, poison))
}

/// When the promise of one flag is untrue.
fn breaks(t: &mut Terms, op: Op, flag: Flags, [a, b]: [Term; 2], result: Term) -> Option<Term> {
    let is_signed = flag == Flags::NSW;
    let (left, right) = match (op, flag) {
        (Op::Add | Op::Sub | Op::Mul, Flags::NUW | Flags::NSW) => return Some(wraps(t, op, is_signed, a, b)),
        (Op::Shl, Flags::NUW) => (t.binary("bvlshr", result, b), a),
        (Op::Shl, Flags::NSW) => (t.binary("bvashr", result, b), a),
        (Op::Trunc, Flags::NUW | Flags::NSW) => (t.resize(result, a.bits, is_signed), a),
        (Op::LShr | Op::AShr, Flags::EXACT) => (t.binary("bvshl", result, b), a),
        (Op::UDiv, Flags::EXACT) => (t.binary("bvurem", a, b), t.number(a.bits, 0)),
        (Op::SDiv, Flags::EXACT) => (t.binary("bvsrem", a, b), t.number(a.bits, 0)),
        (Op::Or, Flags::DISJOINT) => (t.binary("bvand", a, b), t.number(a.bits, 0)),
        (Op::ICmp, Flags::SAMESIGN) => (t.is_negative(a), t.is_negative(b)),
        (Op::ZExt, Flags::NNEG) => return Some(t.is_negative(a)),
        (Op::Ctlz | Op::Cttz, Flags::EDGE_POISON) => return Some(t.equal_to(a, 0)),
        (Op::Abs, Flags::EDGE_POISON) => return Some(t.is_negative(result)),
        _ => return None,
    };
    Some(t.differ(left, right))
}

fn arithmetic(op: Op) -> &'static str {
    match op {
        Op::Add => "bvadd",
        Op::Sub => "bvsub",
        Op::Mul => "bvmul",
        _ => unreachable!("`{}` can't wrap", op.name()),
    }
}

/// The result in enough bits to hold it.
fn exact(t: &mut Terms, op: Op, is_signed: bool, a: Term, b: Term) -> Term {
    let bits = if op == Op::Mul { 2 * a.bits } else { a.bits + 1 };
    let [a, b] = [a, b].map(|operand| t.resize(operand, bits, is_signed));
    t.binary(arithmetic(op), a, b)
}

pub(super) fn wraps(t: &mut Terms, op: Op, is_signed: bool, a: Term, b: Term) -> Term {
    let exact = exact(t, op, is_signed, a, b);
    let wrapped = t.binary(arithmetic(op), a, b);
    let extended = t.resize(wrapped, exact.bits, is_signed);
    t.differ(exact, extended)
}

fn compare(t: &mut Terms, pred: IntPred, a: Term, b: Term) -> Term {
    match pred {
        IntPred::Eq => t.equal(a, b),
        IntPred::Ne => t.differ(a, b),
        _ => t.test(&format!("bv{}", pred.name()), a, b),
    }
}

fn extremum(t: &mut Terms, pred: IntPred, a: Term, b: Term) -> Term {
    let is_first = compare(t, pred, a, b);
    t.ite(is_first, a, b)
}

fn three_way(t: &mut Terms, less: IntPred, a: Term, b: Term, bits: u32) -> Term {
    let [below, same, above] = [-1, 0, 1].map(|number| t.number(bits, number));
    let is_below = compare(t, less, a, b);
    let is_same = t.equal(a, b);
    let otherwise = t.ite(is_same, same, above);
    t.ite(is_below, below, otherwise)
}

/// `bit_after` gives the bit that follows so many zeros.
fn count_zeros(t: &mut Terms, a: Term, bit_after: impl Fn(u32) -> u32) -> Term {
    let mut result = t.number(a.bits, a.bits);
    for count in (0..a.bits).rev() {
        let is_set = t.is_set(a, bit_after(count));
        let count = t.number(a.bits, count);
        result = t.ite(is_set, count, result);
    }
    result
}

fn count_ones(t: &mut Terms, a: Term) -> Term {
    let bits = a.bits.ilog2() + 1;
    let mut sum = t.number(bits, 0);
    for index in 0..a.bits {
        let bit = t.extract(a, index, 1);
        let term = t.resize(bit, bits, false);
        sum = t.binary("bvadd", sum, term);
    }
    t.resize(sum, a.bits, false)
}

/// Reverses the order of the groups of `unit` bits.
fn reverse(t: &mut Terms, a: Term, unit: u32) -> Term {
    let groups: Vec<Term> = (0..a.bits / unit).rev().map(|index| t.extract(a, index * unit, unit)).collect();
    t.concat(&groups)
}

fn funnel_shift(t: &mut Terms, op: Op, high: Term, low: Term, amount: Term) -> Term {
    let bits = high.bits;
    let joined = t.concat(&[low, high]);
    let amount = t.resize(amount, 2 * bits, false);
    let by = if bits.is_power_of_two() {
        let mask = t.number(2 * bits, bits - 1);
        t.binary("bvand", amount, mask)
    } else {
        let width = t.number(2 * bits, bits);
        t.binary("bvurem", amount, width)
    };
    let shifted = t.binary(if op == Op::Fshl { "bvshl" } else { "bvlshr" }, joined, by);
    t.extract(shifted, if op == Op::Fshl { bits } else { 0 }, bits)
}

fn saturate(t: &mut Terms, op: Op, a: Term, b: Term) -> Term {
    let (plain, is_signed) = op.plain_arithmetic();
    let limit = if is_signed {
        let least = t.sign_bit(a.bits);
        let greatest = t.unary("bvnot", least);
        let exact = exact(t, plain, true, a, b);
        let is_negative = t.is_negative(exact);
        t.ite(is_negative, least, greatest)
    } else {
        t.number(a.bits, if plain == Op::Add { -1 } else { 0 })
    };
    let overflows = wraps(t, plain, is_signed, a, b);
    let wrapped = t.binary(arithmetic(plain), a, b);
    t.ite(overflows, limit, wrapped)
}
