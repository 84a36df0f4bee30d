//! Two conditions joined by and or or.
//!
//! `select a, b, false` is an and that `b` can't poison unless `a` holds. A rule may treat it as a plain one only if
//! its result depends on nothing but what `a` depends on.

use graver_ir::{FloatPred, IntPred, Op, Value};

use super::compares::outcomes_of;
use super::engine::{Combiner, Node};
use super::patterns::{either_way, other_than, require};

/// `a & b` or `a | b`, of `i1`s.
#[derive(Clone, Copy)]
pub(super) struct Junction {
    is_and: bool,
    a: Value,
    b: Value,
    /// It is a select, so poison in `b` matters only if `a` leaves the result open.
    shields_b: bool,
}

impl Junction {
    #[inline]
    pub fn of(c: &Combiner, value: Value) -> Option<Junction> {
        require(c.bits(value) == 1)?;
        match (c.op(value), c.f.operands(value)) {
            (op @ (Op::And | Op::Or), &[a, b]) => Some(Junction { is_and: op == Op::And, a, b, shields_b: false }),
            (Op::Select, &[a, if_true, if_false]) if c.ty(a) == c.ty(value) => {
                let is_and = c.is_zero(if_false);
                require(is_and || c.is_one(if_true))?;
                Some(Junction { is_and, a, b: if is_and { if_true } else { if_false }, shields_b: true })
            }
            _ => None,
        }
    }

    /// A predicate as it reads if the junction is made an and, by negating it and its sides.
    fn as_in_and(self, pred: IntPred) -> IntPred {
        if self.is_and { pred } else { pred.inverse() }
    }

    fn join(self, a: bool, b: bool) -> bool {
        if self.is_and { a && b } else { a || b }
    }

    fn op(self) -> Op {
        if self.is_and { Op::And } else { Op::Or }
    }
}

/// `select a, b, false` => `a & b`, if `b` can be poison only when `a` is.
pub(super) fn unshield_condition(c: &mut Combiner, n: &Node) -> Option<Value> {
    let j = Junction::of(c, n.value)?;
    let b = c.unshield(j.b, Some(j.a))?;
    Some(c.make(j.op(), j.a, b))
}

/// `x < y || x == y` => `x <= y`.
pub(super) fn join_predicates(c: &mut Combiner, n: &Node) -> Option<Value> {
    let j = Junction::of(c, n.value)?;
    let op = Some(c.op(j.a)).filter(|&op| op == c.op(j.b) && matches!(op, Op::ICmp | Op::FCmp))?;
    let [x, y] = c.f.args(j.a);
    let other = c.f.args(j.b);
    require(other == [x, y] || other == [y, x])?;
    if op == Op::FCmp {
        let first = c.f.float_pred(j.a) as usize;
        let second = c.f.float_pred(j.b);
        let second = if other == [x, y] { second } else { second.swapped() } as usize;
        let pred = FloatPred::ALL[if j.is_and { first & second } else { first | second }];
        return Some(c.fcmp(pred, c.f.flags(j.a) & c.f.flags(j.b), x, y));
    }
    let first = c.f.int_pred(j.a);
    let second = c.f.int_pred(j.b);
    let second = if other == [x, y] { second } else { second.swapped() };
    let is_signed = first.is_signed() || second.is_signed();
    require(!(is_signed && (first.is_unsigned() || second.is_unsigned())))?;
    let outcomes = std::array::from_fn(|index| j.join(outcomes_of(first)[index], outcomes_of(second)[index]));
    Some(c.compare_for(outcomes, is_signed, x, y))
}

/// `x >= C && x <= D` => `x - C <=u D - C`, and any two tests of `x` against constants that make one range.
pub(super) fn join_ranges(c: &mut Combiner, n: &Node) -> Option<Value> {
    let j = Junction::of(c, n.value)?;
    let (x, first) = c.range_test(j.a)?;
    let (y, second) = c.range_test(j.b)?;
    require(x == y)?;
    // An and fails where either side does, so it is joined as the or of the complements.
    let first = if j.is_and { first.complement()? } else { first };
    let second = if j.is_and { second.complement()? } else { second };
    let one_dies = c.has_one_use(j.a) || c.has_one_use(j.b);
    let Some(union) = first.exact_union(second) else {
        // Two numbers that differ in one bit are one number, once that bit is set.
        let first = first.constant()?;
        let second = second.constant()?;
        require((first ^ second).is_power_of_two() && one_dies)?;
        let blurred = c.make(Op::Or, x, first ^ second);
        return Some(c.icmp(j.as_in_and(IntPred::Ne), blurred, first | second));
    };
    require(one_dies || union.as_comparison().is_some())?;
    Some(c.build_range_test(x, if j.is_and { union.complement() } else { Some(union) }))
}

/// `x & A == B && x & C == D` => `x & (A | C) == B | D`.
pub(super) fn join_bit_tests(c: &mut Combiner, n: &Node) -> Option<Value> {
    let j = Junction::of(c, n.value)?;
    let test = |condition: Value| {
        let (pred, masked, expected) = c.comparison(condition)?;
        let (x, mask) = c.with_imm(Op::And, masked)?;
        let expected = c.imm(expected)?;
        require(expected & !mask == 0)?;
        match j.as_in_and(pred) {
            IntPred::Eq => Some((x, mask, expected)),
            IntPred::Ne if mask.is_power_of_two() => Some((x, mask, expected ^ mask)),
            _ => None,
        }
    };
    let (x, first_mask, first) = test(j.a)?;
    let (y, second_mask, second) = test(j.b)?;
    require(x == y && (c.has_one_use(j.a) || c.has_one_use(j.b)))?;
    if (first ^ second) & first_mask & second_mask != 0 {
        return Some(c.truth(n.ty, !j.is_and));
    }
    let masked = c.make(Op::And, x, first_mask | second_mask);
    Some(c.icmp(j.as_in_and(IntPred::Eq), masked, first | second))
}

/// `x == 0 & y == 0` => `x | y == 0`, and the same for tests of the sign.
pub(super) fn join_zero_tests(c: &mut Combiner, n: &Node) -> Option<Value> {
    let j = Junction::of(c, n.value).filter(|j| !j.shields_b)?;
    let (pred, x, bound) = c.comparison(j.a)?;
    let (other_pred, y, other_bound) = c.comparison(j.b)?;
    require(
        (pred, bound) == (other_pred, other_bound) && c.ty(x).is_int() && c.has_one_use(j.a) && c.has_one_use(j.b),
    )?;
    let op = match c.sign_test(j.a) {
        Some((_, is_negative)) if is_negative == j.is_and => Op::And,
        Some(_) => Op::Or,
        None if j.as_in_and(pred) == IntPred::Eq && c.is_zero(bound) => Op::Or,
        None => return None,
    };
    let joined = c.make(op, x, y);
    Some(c.icmp(pred, joined, bound))
}

/// `x >= 0 && x < n` => `x <u n`, if `n` is not negative.
pub(super) fn join_bounds_check(c: &mut Combiner, n: &Node) -> Option<Value> {
    let j = Junction::of(c, n.value)?;
    let (pred, x, limit, upper) = either_way((j.a, j.b), |lower, upper| {
        let (x, _) = c.sign_test(lower).filter(|&(_, is_negative)| is_negative != j.is_and)?;
        let (pred, left, right) = c.comparison(upper)?;
        let limit = other_than(x, (left, right))?;
        let pred = if left == x { pred } else { pred.swapped() };
        matches!(j.as_in_and(pred), IntPred::Slt | IntPred::Sle).then_some((pred, x, limit, upper))
    })?;
    require(c.is_non_negative(limit))?;
    if j.shields_b && upper != j.a {
        c.unshield(limit, Some(j.a))?;
        // The first answer may have come from bits that were cached while the limit could be poison.
        require(c.is_non_negative(limit))?;
    }
    Some(c.icmp(pred.to_unsigned(), x, limit))
}

impl Combiner<'_, '_> {
    /// What `condition` must be, given that `fact` is `truth`.
    pub fn implied(&self, fact: Value, truth: bool, condition: Value) -> Option<bool> {
        if fact == condition {
            return Some(truth);
        }
        let (known, x, y) = self.comparison(fact)?;
        let (asked, left, right) = self.comparison(condition)?;
        if let (Some((x, range)), Some((y, asked))) = (self.range_test(fact), self.range_test(condition)) {
            require(x == y)?;
            let range = if truth { range } else { range.complement()? };
            if asked.includes(range) {
                return Some(true);
            }
            return asked.intersect(range).is_none().then_some(false);
        }
        let known = if truth { known } else { known.inverse() };
        require(other_than(x, (left, right)) == Some(y))?;
        let asked = if left == x { asked } else { asked.swapped() };
        require(known.is_equality() || asked.is_equality() || known.is_signed() == asked.is_signed())?;
        let mut answers = (0..3).filter(|&index| outcomes_of(known)[index]).map(|index| outcomes_of(asked)[index]);
        answers.next().filter(|&first| answers.all(|answer| answer == first))
    }
}
