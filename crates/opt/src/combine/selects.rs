//! Selects, and the minimum, maximum and magnitude that they spell.

use graver_ir::values::IntRange;
use graver_ir::{Flags, IntPred, NodeData, Op, Value, low_mask};

use super::Phase;
use super::engine::{Combiner, Node};
use super::patterns::{either_way, other_than, require, sign_bit};

/// How many users of a select are looked at.
const MAX_USERS: usize = 4;

/// A constant condition, equal arms, or an arm that may be anything => one arm.
pub(super) fn select_one_arm(c: &mut Combiner, n: &Node) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(n.value);
    if if_true == if_false || c.is_one(condition) {
        return Some(if_true);
    }
    if c.is_zero(condition) || c.f.is_undef_or_poison(condition) {
        return Some(if_false);
    }
    either_way((if_true, if_false), |undefined, other| match c.op(undefined) {
        Op::Poison => Some(other),
        Op::Undef => c.unshield(other, Some(condition)),
        _ => None,
    })
}

/// `select !c, x, y` => `select c, y, x`.
pub(super) fn select_on_complement(c: &mut Combiner, n: &Node) -> Option<Value> {
    let condition = c.inverted(n.a)?;
    let [_, if_true, if_false] = c.f.args(n.value);
    // `select !c, x, false` is the canonical way to write that conjunction.
    require(n.bits() > 1 || !c.f.is_constant(if_true) && !c.f.is_constant(if_false))?;
    Some(c.build(c.f.data(n.value), &[condition, if_false, if_true]))
}

/// Among `i1`s: `select c, false, x` => `select !c, x, false`, and an arm that is the condition => a constant.
pub(super) fn select_booleans(c: &mut Combiner, n: &Node) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(n.value);
    require(c.ty(condition) == n.ty)?;
    let yes = c.truth(n.ty, true);
    let no = c.truth(n.ty, false);
    Some(match (if_true, if_false) {
        arms if arms == (yes, no) => condition,
        arms if arms == (no, yes) => c.not(condition),
        _ if if_true == condition => c.select(condition, yes, if_false),
        _ if if_false == condition => c.select(condition, if_true, no),
        _ if if_true == no || if_false == yes => {
            let opposite = c.not(condition);
            c.select(opposite, if_false, if_true)
        }
        _ => return None,
    })
}

/// `select c, C + 1, C` => `zext c + C`, `select c, C - 1, C` likewise, and `select c, 2^k, 0` => `zext c << k`.
pub(super) fn select_neighbours(c: &mut Combiner, n: &Node) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(n.value);
    let yes = c.imm(if_true)?;
    let no = c.imm(if_false)?;
    require(n.ty.is_int() && n.bits() > 1 && c.ty(condition).is_vector() == n.ty.is_vector())?;
    let step = yes.wrapping_sub(no) & n.mask();
    if yes == 0 && (no == 1 || no == n.mask()) {
        let opposite = c.not(condition);
        return Some(c.cast(if no == 1 { Op::ZExt } else { Op::SExt }, opposite, n.ty));
    }
    // As arithmetic, a choice of constants is hidden from the rules and passes that fold each arm.
    require(no == 0 && (step == 1 || step == n.mask()) || c.phase == Phase::Final && !n.ty.is_vector())?;
    require(step == 1 || step == n.mask() || no == 0 && step.is_power_of_two())?;
    let bit = c.cast(if step == n.mask() { Op::SExt } else { Op::ZExt }, condition, n.ty);
    Some(if step == 1 || step == n.mask() { c.make(Op::Add, bit, no) } else { c.make(Op::Shl, bit, step.ilog2()) })
}

/// `select x == y, x, y` => `y`; and in the arm where `x == C`, an operation on `x` that gives the other arm's constant.
pub(super) fn select_on_equality(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (pred, x, y) = c.comparison(n.a)?;
    let [_, if_true, if_false] = c.f.args(n.value);
    // Equal pointers may still belong to different objects.
    require(pred.is_equality() && (c.ty(x).is_int() || c.is_zero(y)))?;
    let (if_equal, otherwise) = if pred == IntPred::Eq { (if_true, if_false) } else { (if_false, if_true) };
    if other_than(if_equal, (x, y)) == Some(otherwise) {
        return Some(otherwise);
    }
    let count = c.unary(Op::ZExt, otherwise).or(c.unary(Op::Trunc, otherwise)).unwrap_or(otherwise);
    require(matches!(c.op(count), Op::Ctlz | Op::Cttz) && c.f.operand(count, 0) == x && c.is_zero(y))?;
    require(c.small(if_equal) == Some(c.bits(x).into()))?;
    let total = c.remake(count, &[x]);
    Some(c.resize(Op::ZExt, total, n.ty))
}

/// `select x < y, x, y` => `min x y`, with every predicate, and where a constant is off by one.
pub(super) fn select_extremum(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (pred, x, y) = c.comparison(n.a)?;
    let [_, if_true, if_false] = c.f.args(n.value);
    require(n.ty.is_int() && n.bits() > 1)?;
    let other = other_than(x, (if_true, if_false))?;
    // The predicate under which `x` is chosen.
    let pred = if if_true == x { pred } else { pred.inverse() };
    let choices =
        [(IntPred::Slt, Op::SMin), (IntPred::Sgt, Op::SMax), (IntPred::Ult, Op::UMin), (IntPred::Ugt, Op::UMax)];
    let (_, op) = choices.into_iter().find(|&(strict, _)| {
        let forms = [strict, strict.swapped().inverse()];
        match (c.imm(y), c.imm(other)) {
            (Some(bound), Some(limit)) => {
                let range = IntRange::of_comparison(pred, bound, n.bits());
                forms.into_iter().any(|form| IntRange::of_comparison(form, limit, n.bits()) == range)
            }
            _ => other == y && forms.contains(&pred),
        }
    })?;
    Some(c.make(op, x, other))
}

/// `select x < C, C, (min x D)` => `max (min x D) C`, if `C <= D`; and the same from above.
pub(super) fn select_clamp(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (pred, x, bound) = c.comparison(n.a)?;
    let [_, if_true, if_false] = c.f.args(n.value);
    let (limit, inner) = either_way((if_true, if_false), |limit, inner| c.imm(limit).map(|_| (limit, inner)))?;
    let (outer, beyond) = match c.op(inner) {
        Op::SMin => (Op::SMax, IntPred::Slt),
        Op::SMax => (Op::SMin, IntPred::Sgt),
        Op::UMin => (Op::UMax, IntPred::Ult),
        Op::UMax => (Op::UMin, IntPred::Ugt),
        _ => return None,
    };
    let (_, other_limit) = c.with_imm(c.op(inner), inner).filter(|&(clamped, _)| clamped == x)?;
    let own_limit = c.imm(limit)?;
    let takes_limit = if limit == if_true { pred } else { pred.inverse() };
    let range = IntRange::of_comparison(takes_limit, c.imm(bound)?, n.bits());
    let forms = [beyond, beyond.swapped().inverse()];
    require(forms.into_iter().any(|form| IntRange::of_comparison(form, own_limit, n.bits()) == range))?;
    require(!beyond.holds(other_limit, own_limit, n.bits()))?;
    Some(c.make(outer, inner, limit))
}

/// `select x < 0, -x, x` => `abs x`, and its negation.
pub(super) fn select_magnitude(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (pred, tested, bound) = c.comparison(n.a)?;
    let [_, if_true, if_false] = c.f.args(n.value);
    let (x, negation) = either_way((if_true, if_false), |x, other| (c.negated(other)? == x).then_some((x, other)))?;
    // A test of an extension has been narrowed.
    require((tested == x || c.unary(Op::SExt, x) == Some(tested)) && c.bits(tested) > 1)?;
    let true_if_negative = match (pred, c.signed_imm(bound)?) {
        (IntPred::Slt, 0 | 1) => true,
        (IntPred::Sgt, 0 | -1) => false,
        _ => return None,
    };
    let is_positive = true_if_negative == (if_true == negation);
    let flags = if is_positive && c.has(negation, Flags::NSW) { Flags::EDGE_POISON } else { Flags::NONE };
    let magnitude = c.apply(Op::Abs, flags, &[x]);
    Some(if is_positive { magnitude } else { c.negate(magnitude) })
}

/// `select x >u y, x - y, 0` => `usub.sat x y`, and `select x + y <u x, -1, x + y` => `uadd.sat x y`.
pub(super) fn select_saturation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (pred, left, right) = c.comparison(n.a)?;
    let [_, if_true, if_false] = c.f.args(n.value);
    require(pred.is_unsigned() && c.has_one_use(n.a))?;
    let (op, x, y) = either_way((if_true, if_false), |result, limit| {
        let op = c.op(result);
        let pred = if result == if_true { pred } else { pred.inverse() };
        // A sum is also compared, so only a difference dies with the select.
        require(matches!(op, Op::Add | Op::Sub) && c.has_one_use(result) == (op == Op::Sub))?;
        let [x, y] = c.f.args(result);
        // The result is chosen where `high >= low`, or `high > low`.
        let is_reversed = matches!(pred, IntPred::Ult | IntPred::Ule);
        let (pred, high, low) = if is_reversed { (pred.swapped(), right, left) } else { (pred, left, right) };
        match op {
            Op::Sub => (c.is_zero(limit) && (high, low) == (x, y)).then_some((Op::USubSat, x, y)),
            _ => {
                let has_no_carry = pred == IntPred::Uge && high == result && (low == x || low == y);
                (c.is_all_ones(limit) && has_no_carry).then_some((Op::UAddSat, x, y))
            }
        }
    })?;
    Some(c.make(op, x, y))
}

/// `select c, (select d, x, y), z` => `select c, x, z`, if `c` decides `d`; the same in the other arm.
pub(super) fn select_within_select(c: &mut Combiner, n: &Node) -> Option<Value> {
    for arm in [1, 2] {
        if let Some((inner, if_true, if_false)) = c.selection(c.f.operand(n.value, arm))
            && c.ty(inner) == c.ty(n.a)
            && let Some(holds) = c.implied(n.a, arm == 1, inner)
        {
            return Some(c.set_operand(n.value, arm, if holds { if_true } else { if_false }));
        }
    }
    None
}

/// `select c, 1, zext d` => `zext d`, if `c` implies `d`; the same for zero, for the other arm, and without extension.
pub(super) fn select_implied_bit(c: &mut Combiner, n: &Node) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(n.value);
    either_way((if_true, if_false), |constant, other| {
        let number = c.imm(constant)?;
        let bit = c.unary(Op::ZExt, other).unwrap_or(other);
        require(c.ty(bit) == c.ty(condition))?;
        let holds = c.implied(condition, constant == if_true, bit)?;
        // The arm now shows where the constant hid it.
        require(number == u64::from(holds))?;
        c.unshield(other, Some(condition))
    })
}

/// `select c, x op y, x op z` => `x op (select c, y, z)`, and the same for a cast.
pub(super) fn hoist_common_operation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(n.value);
    let data = c.f.data(if_true);
    let other = c.f.data(if_false);
    require(data.op == other.op && data.payload == other.payload && c.has_one_use(if_true) && c.has_one_use(if_false))?;
    let data = NodeData { flags: data.flags & other.flags, ..data };
    match data.op {
        Op::ZExt | Op::SExt | Op::FNeg => {
            let x = c.f.operand(if_true, 0);
            let y = c.f.operand(if_false, 0);
            require(c.ty(x) == c.ty(y))?;
            let chosen = c.select(condition, x, y);
            Some(c.build(data, &[chosen]))
        }
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::PtrAdd => {
            let mut first = c.f.args::<2>(if_true);
            let second = c.f.args::<2>(if_false);
            let index = (0..2).find(|&index| first[1 - index] == second[1 - index])?;
            // Two constants fold into their instructions, but a choice between them needs both in registers.
            require(!(c.f.is_constant(first[index]) && c.f.is_constant(second[index])))?;
            first[index] = c.select(condition, first[index], second[index]);
            Some(c.build(data, &first))
        }
        _ => None,
    }
}

/// `select c, x - y, x + y` => `x + (select c, -y, y)`, which is often a magnitude.
pub(super) fn select_sign_of_term(c: &mut Combiner, n: &Node) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(n.value);
    let (difference, x, y) = either_way((if_true, if_false), |difference, sum| {
        let (x, y) = c.binary(Op::Sub, difference)?;
        require(other_than(x, c.binary(Op::Add, sum)?)? == y && c.has_one_use(difference) && c.has_one_use(sum))?;
        Some((difference, x, y))
    })?;
    let negated = c.negate(y);
    let term = if difference == if_true { c.select(condition, negated, y) } else { c.select(condition, y, negated) };
    Some(c.make(Op::Add, term, x))
}

/// `select c, x + 1, x` => `x + zext c`, and `select c, x - 1, x` => `x + sext c`.
pub(super) fn select_step(c: &mut Combiner, n: &Node) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(n.value);
    require(c.ty(condition).is_vector() == n.ty.is_vector())?;
    let (stepped, x, step) = either_way((if_true, if_false), |stepped, x| {
        let (_, step) = c.with_imm(Op::Add, stepped).filter(|&(from, _)| from == x && c.has_one_use(stepped))?;
        (step == 1 || step == low_mask(n.bits())).then_some((stepped, x, step))
    })?;
    require(n.bits() > 1)?;
    let taken = if stepped == if_true { condition } else { c.not(condition) };
    let amount = c.cast(if step == 1 { Op::ZExt } else { Op::SExt }, taken, n.ty);
    Some(c.make_with(Op::Add, c.f.flags(stepped), x, amount))
}

/// `select c, x + y, x` => `x + (select c, y, 0)`, where `x` is a phi: a sum that a loop carries waits for less.
pub(super) fn select_term(c: &mut Combiner, n: &Node) -> Option<Value> {
    let [condition, if_true, if_false] = c.f.args(n.value);
    let (sum, x, y) = either_way((if_true, if_false), |sum, x| {
        require(matches!(c.op(sum), Op::Add | Op::Sub | Op::Or | Op::Xor) && c.op(x) == Op::Phi && c.has_one_use(sum))?;
        let [left, right] = c.f.args(sum);
        let y = if c.op(sum) == Op::Sub { (left == x).then_some(right) } else { other_than(x, (left, right)) }?;
        let is_carried = c.f.users(n.value).take(MAX_USERS).any(|user| user == x);
        require(n.bits() > 1 && is_carried)?;
        Some((sum, x, y))
    })?;
    let zero = c.constant(n.ty, 0);
    let term = if sum == if_true { c.select(condition, y, zero) } else { c.select(condition, zero, y) };
    Some(c.make(c.op(sum), x, term))
}

/// `select x & 2^j != 0, 2^k, 0` => that bit of `x`, moved; and `select x < 0, C, 0` => `(x >>s bits - 1) & C`.
pub(super) fn select_on_bit(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (pred, x, zero) = c.comparison(n.a)?;
    let [_, if_true, if_false] = c.f.args(n.value);
    require(c.ty(x) == n.ty && n.ty.is_int() && c.is_zero(zero) && c.has_one_use(n.a))?;
    let (if_set, if_clear) = if pred == IntPred::Eq { (if_false, if_true) } else { (if_true, if_false) };
    let result = c.imm(if_set)?;
    require(c.is_zero(if_clear))?;
    if pred == IntPred::Slt {
        require(c.phase == Phase::Final || result == sign_bit(n.bits()))?;
        let signs = c.make(Op::AShr, x, n.bits() - 1);
        return Some(c.make(Op::And, signs, result));
    }
    let bit = c.known_bits(x).possible();
    require(pred.is_equality() && bit.is_power_of_two() && result.is_power_of_two())?;
    let from = bit.ilog2();
    let to = result.ilog2();
    Some(if from > to { c.make(Op::LShr, x, from - to) } else { c.make(Op::Shl, x, to - from) })
}
