//! Comparisons of integers and pointers.

use std::cmp::Ordering;

use graver_ir::values::{IntRange, KnownBits};
use graver_ir::{Flags, IntPred, Op, Type, Value, low_mask, sign_extend};

use super::arithmetic::as_multiple;
use super::engine::{Combiner, Node};
use super::patterns::{either_way, fits_signed, is_low_mask, other_than, require, sign_bit};

/// The flag under which adding the same to both sides keeps a comparison.
fn no_wrap(pred: IntPred) -> Flags {
    match pred {
        _ if pred.is_equality() => Flags::NONE,
        _ if pred.is_signed() => Flags::NSW,
        _ => Flags::NUW,
    }
}

/// The predicate, the constant on the right, and the width of a comparison of integers.
#[inline]
fn against_constant(c: &Combiner, n: &Node) -> Option<(IntPred, u64, u32)> {
    let bound = c.imm(n.b)?;
    require(c.ty(n.a).is_int())?;
    Some((c.f.int_pred(n.value), bound, c.bits(n.a)))
}

fn number(bits: u64, width: u32, is_signed: bool) -> i128 {
    if is_signed { sign_extend(bits, width).into() } else { bits.into() }
}

/// `x == x` and the like => a constant.
#[inline]
pub(super) fn compare_with_itself(c: &mut Combiner, n: &Node) -> Option<Value> {
    (n.a == n.b).then(|| c.truth(n.ty, c.f.int_pred(n.value).accepts(Ordering::Equal)))
}

/// A comparison that the known bits decide => a constant.
pub(super) fn compare_known(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = c.f.int_pred(n.value);
    let is_with_zero = c.is_zero(n.b);
    if is_with_zero && matches!(pred, IntPred::Ult | IntPred::Uge) {
        return Some(c.truth(n.ty, pred == IntPred::Uge));
    }
    if is_with_zero && pred.is_equality() {
        let is_zero = c.bits(n.a) <= 64 && c.known_bits(n.a).possible() == 0;
        return (is_zero || c.is_non_zero(n.a)).then(|| c.truth(n.ty, is_zero == (pred == IntPred::Eq)));
    }
    require(c.bits(n.a) <= 64 && c.ty(n.a).is_int())?;
    let a = c.known_bits(n.a);
    require(!pred.is_equality() || a != KnownBits::unknown(a.bits))?;
    let b = c.known_bits(n.b);
    let (a_low, a_high) = a.bounds(!pred.is_unsigned());
    let (b_low, b_high) = b.bounds(!pred.is_unsigned());
    let holds = if pred.is_equality() {
        require(a.ones & b.zeros | a.zeros & b.ones != 0 || a_high < b_low || b_high < a_low)?;
        pred == IntPred::Ne
    } else {
        let at_one_extreme = pred.accepts(a_low.cmp(&b_high));
        require(at_one_extreme == pred.accepts(a_high.cmp(&b_low)))?;
        at_one_extreme
    };
    Some(c.truth(n.ty, holds))
}

/// `x <= C` => `x < C + 1`, `x <u 1` => `x == 0`, and every other test against a constant => its plainest form.
pub(super) fn plainest_predicate(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (pred, bound, bits) = against_constant(c, n)?;
    require(bound != 0 || !pred.is_equality())?;
    let known = c.known_bits(n.a);
    if pred.is_equality() {
        // Of two possible values, zero is the cheaper to test for.
        require(known.possible() == bound && bound.is_power_of_two())?;
        return Some(c.icmp(pred.inverse(), n.a, 0u64));
    }
    let accepted = IntRange::of_comparison(pred, bound, bits)?;
    let (least, greatest) = known.bounds(pred.is_signed());
    let possible = IntRange::between(least as u64, greatest as u64, bits);
    // Neither range wraps in the predicate's signedness, so their intersection is exact.
    let only_possible_in = |range: IntRange| range.intersect(possible)?.constant();
    if let Some(member) = only_possible_in(accepted) {
        return Some(c.icmp(IntPred::Eq, n.a, member));
    }
    if let Some(member) = only_possible_in(accepted.complement()?) {
        return Some(c.icmp(IntPred::Ne, n.a, member));
    }
    let (plain_pred, plain_bound) = accepted.as_comparison()?;
    require(plain_pred != pred || plain_bound != bound)?;
    Some(c.icmp(plain_pred, n.a, plain_bound))
}

/// A comparison of `i1`s => logic.
#[inline]
pub(super) fn compare_booleans(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.bits(n.a) == 1)?;
    let pred = c.f.int_pred(n.value);
    // True is 1 without a sign and -1 with one.
    let pred = if pred.is_signed() { pred.swapped().to_unsigned() } else { pred };
    let (op, flipped, kept) = match pred {
        IntPred::Ne => return Some(c.make(Op::Xor, n.a, n.b)),
        IntPred::Eq => (Op::Xor, n.b, n.a),
        IntPred::Ult => (Op::And, n.a, n.b),
        IntPred::Ugt => (Op::And, n.b, n.a),
        IntPred::Ule => (Op::Or, n.a, n.b),
        _ => (Op::Or, n.b, n.a),
    };
    let flipped = c.not(flipped);
    Some(c.make(op, kept, flipped))
}

/// `ext x < ext y` => `x < y`, and `ext x < C` => `x < C`.
pub(super) fn compare_extensions(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = c.f.int_pred(n.value);
    let (mut op, x) = c.extension(n.a)?;
    let narrow = c.ty(x);
    let y = if let Some((other, y)) = c.extension(n.b) {
        require(c.ty(y) == narrow)?;
        if other != op {
            require(c.sign_extended(n.a).is_some() && c.sign_extended(n.b).is_some())?;
            op = Op::SExt;
        }
        y
    } else {
        require(c.is_number(n.b))?;
        let low = c.cast(Op::Trunc, n.b, narrow);
        require(c.cast(op, low, c.ty(n.b)) == n.b)?;
        low
    };
    if narrow.bits() == 1 && c.imm(y) == Some(0) && pred.is_equality() {
        return Some(if pred == IntPred::Ne { x } else { c.not(x) });
    }
    Some(c.icmp(if op == Op::ZExt { pred.to_unsigned() } else { pred }, x, y))
}

/// `trunc x < C` => `x < C`, if the truncation loses nothing.
pub(super) fn compare_truncation(c: &mut Combiner, n: &Node) -> Option<Value> {
    let x = c.unary(Op::Trunc, n.a)?;
    let (pred, _, bits) = against_constant(c, n)?;
    require(c.bits(x) <= 64 && c.has_one_use(n.a))?;
    let known = c.known_bits(x);
    let lost = c.bits(x) - bits;
    let is_unsigned = !pred.is_signed() && (c.has(n.a, Flags::NUW) || known.leading_zeros() >= lost);
    require(is_unsigned || c.has(n.a, Flags::NSW) || known.sign_bits > lost)?;
    let bound = c.cast(if is_unsigned { Op::ZExt } else { Op::SExt }, n.b, c.ty(x));
    Some(c.icmp(pred, x, bound))
}

/// `x + C < D` => `x < D - C`, if that is the same test.
pub(super) fn compare_offset(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, offset) = c.with_imm(Op::Add, n.a)?;
    let (pred, bound, bits) = against_constant(c, n)?;
    // An induction variable is better tested after its step, so that its old value can die there.
    require(c.has_one_use(n.a))?;
    if let Some((pred, bound)) = IntRange::of_comparison(pred, bound, bits)?.minus(offset).as_comparison() {
        return Some(c.icmp(pred, x, bound));
    }
    let is_signed = pred.is_signed();
    let moved = number(bound, bits, is_signed) - number(offset, bits, is_signed);
    let fits = if is_signed { fits_signed(moved, bits) } else { moved >= 0 };
    require(fits && c.never_wraps(n.a, no_wrap(pred)))?;
    Some(c.icmp(pred, x, moved as u64))
}

/// `f x == C` => `x == D`, where `f` has an inverse that takes `C` to `D`.
pub(super) fn invert_equality(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = c.f.int_pred(n.value);
    let op = c.op(n.a);
    require(pred.is_equality() && c.is_number(n.b) && c.has_one_use(n.a))?;
    let (x, expected) = match op {
        Op::Add | Op::Xor | Op::Sub => match c.f.args(n.a) {
            [x, y] if op != Op::Add && c.is_zero(n.b) => (x, y),
            [x, y] if c.is_number(y) && op != Op::Sub => (x, c.make(if op == Op::Add { Op::Sub } else { op }, n.b, y)),
            [y, x] if c.is_number(y) && op == Op::Sub => (x, c.make(Op::Sub, y, n.b)),
            _ => return None,
        },
        Op::Bswap | Op::BitReverse => (c.f.operand(n.a, 0), c.apply(op, Flags::NONE, &[n.b])),
        _ => return None,
    };
    Some(c.icmp(pred, x, expected))
}

/// `f x == 0` => `x == 0`, where `f` takes only zero to zero.
pub(super) fn compare_with_zero(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = c.f.int_pred(n.value);
    require(pred.is_equality() && c.is_zero(n.b))?;
    let flags = c.f.flags(n.a);
    let keeps_non_zero = match c.op(n.a) {
        Op::Abs | Op::Ctpop => true,
        Op::Shl => flags.intersects(Flags::WRAP),
        Op::LShr | Op::AShr | Op::UDiv | Op::SDiv => flags.contains(Flags::EXACT),
        Op::Mul => c.imm(c.f.operand(n.a, 1)).is_some_and(|by| by & 1 == 1 || by != 0 && flags.intersects(Flags::WRAP)),
        Op::Fshl | Op::Fshr => c.f.operand(n.a, 0) == c.f.operand(n.a, 1),
        _ => false,
    };
    require(keeps_non_zero && c.has_one_use(n.a))?;
    Some(c.icmp(pred, c.f.operand(n.a, 0), 0))
}

/// `x - y <s 0` => `x <s y`, if the difference doesn't wrap.
pub(super) fn compare_difference(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, y) = c.binary(Op::Sub, n.a)?;
    let (pred, bound, bits) = against_constant(c, n)?;
    let pred = match (pred, sign_extend(bound, bits)) {
        (IntPred::Slt | IntPred::Sgt, 0) => pred,
        (IntPred::Slt, 1) => IntPred::Sle,
        (IntPred::Sgt, -1) => IntPred::Sge,
        _ => return None,
    };
    (c.has_one_use(n.a) && c.never_wraps(n.a, Flags::NSW)).then(|| c.icmp(pred, x, y))
}

/// `x + y < x + z` => `y < z`, and `x + y < x` => `y < 0`, if nothing wraps; the same for `-` and `^`.
pub(super) fn cancel_across_comparison(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = c.f.int_pred(n.value);
    let op = c.op(n.a);
    let is_linear = |value: Value| match c.op(value) {
        Op::Add | Op::Sub => c.has(value, no_wrap(pred)),
        op => op == Op::Xor && pred.is_equality(),
    };
    require(!c.f.is_constant(n.b))?;
    if op == c.op(n.b) && is_linear(n.a) && is_linear(n.b) {
        let [a, b] = c.f.args(n.a);
        let [other_a, other_b] = c.f.args(n.b);
        let (y, z) = match op {
            Op::Sub if a == other_a => (other_b, b),
            Op::Sub if b == other_b => (a, other_a),
            Op::Sub => return None,
            _ => either_way((a, b), |x, y| Some((y, other_than(x, (other_a, other_b))?)))?,
        };
        return Some(c.icmp(pred, y, z));
    }
    let (pred, y) = n.either_way(|sum, x| {
        let op = c.op(sum);
        let pred = if sum == n.a { pred } else { pred.swapped() };
        require(is_linear(sum))?;
        let [a, b] = c.f.args(sum);
        if op == Op::Sub { (a == x).then_some((pred.swapped(), b)) } else { Some((pred, other_than(x, (a, b))?)) }
    })?;
    Some(c.icmp(pred, y, 0))
}

/// `x + 1 <= y` => `x < y` and `x - 1 < y` => `x <= y`, if the step doesn't wrap.
pub(super) fn absorb_unit_step(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = Some(c.f.int_pred(n.value)).filter(|pred| pred.is_signed() && !c.f.is_constant(n.b))?;
    let (pred, x, y) = n.either_way(|sum, y| {
        let (x, step) = c.binary(Op::Add, sum)?;
        require(c.has(sum, Flags::NSW) && c.has_one_use(sum))?;
        let pred = match (if sum == n.a { pred } else { pred.swapped() }, c.signed_imm(step)?) {
            (IntPred::Sle, 1) => IntPred::Slt,
            (IntPred::Sgt, 1) => IntPred::Sge,
            (IntPred::Slt, -1) => IntPred::Sle,
            (IntPred::Sge, -1) => IntPred::Sgt,
            _ => return None,
        };
        Some((pred, x, y))
    })?;
    Some(c.icmp(pred, x, y))
}

/// `x >> k < C` and `x /u D < C` => a test of `x` for the range that gives those quotients.
pub(super) fn compare_quotient(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = c.op(n.a);
    require(matches!(op, Op::LShr | Op::AShr | Op::UDiv) && c.has_one_use(n.a))?;
    let (x, by) = c.with_imm(op, n.a)?;
    let (pred, bound, bits) = against_constant(c, n)?;
    let is_signed = op == Op::AShr;
    require(by > 0 && (op == Op::UDiv || by < bits.into()) && (pred.is_equality() || pred.is_signed() == is_signed))?;
    let step = if op == Op::UDiv { i128::from(by) } else { 1 << by };
    let first = number(bound, bits, is_signed).checked_mul(step)?;
    let (least, greatest) = KnownBits::unknown(bits).bounds(is_signed);
    require((least..=greatest).contains(&first))?;
    let last = (first + step - 1).min(greatest);
    let between = |first: i128, last: i128| IntRange::between(first as u64, last as u64, bits);
    let range = match pred.to_unsigned() {
        IntPred::Eq => Some(between(first, last)),
        IntPred::Ne => between(first, last).complement(),
        IntPred::Ult => between(first, greatest).complement(),
        IntPred::Ugt => between(least, last).complement(),
        _ => return None,
    };
    // A shift is no dearer than an addition or a long constant.
    require(op == Op::UDiv || range?.as_comparison().is_some_and(|(_, bound)| is_short(bound, bits)))?;
    Some(c.build_range_test(x, range))
}

/// Whether most instructions can hold the constant.
fn is_short(constant: u64, bits: u32) -> bool {
    fits_signed(sign_extend(constant, bits).into(), 32)
}

/// `x * C < D` => `x < D / C`, rounded the right way, if the product doesn't wrap.
pub(super) fn compare_product(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, factor) = as_multiple(c, n.a)?;
    let (pred, bound, bits) = against_constant(c, n)?;
    let is_signed = pred.is_signed() || pred.is_equality() && c.has(n.a, Flags::NSW);
    require(c.has(n.a, if is_signed { Flags::NSW } else { Flags::NUW }) && c.has_one_use(n.a))?;
    require((1..sign_bit(bits)).contains(&factor))?;
    let bound = number(bound, bits, is_signed);
    let factor = i128::from(factor);
    let floor = bound.div_euclid(factor);
    let is_exact = bound % factor == 0;
    Some(match pred.to_unsigned() {
        IntPred::Eq | IntPred::Ne if !is_exact => c.truth(n.ty, pred == IntPred::Ne),
        IntPred::Ult | IntPred::Uge if !is_exact => c.icmp(pred, x, (floor + 1) as u64),
        _ => c.icmp(pred, x, floor as u64),
    })
}

/// `x & sign != 0` => `x < 0`, and `x & -2^k == 0` => `x <u 2^k`.
pub(super) fn mask_test_to_range(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, mask) = c.with_imm(Op::And, n.a)?;
    let (pred, bound, bits) = against_constant(c, n)?;
    let rest = !mask & low_mask(bits);
    require(pred.is_equality() && bound == 0 && mask != 0 && is_low_mask(rest) && c.has_one_use(n.a))?;
    Some(c.icmp(if pred == IntPred::Eq { IntPred::Ule } else { IntPred::Ugt }, x, rest))
}

/// `(x >> k) & M == C` => `x & (M << k) == C << k`, `zext x & M == C` => a narrow test, and the same for `^ D`.
pub(super) fn test_bits_in_place(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (source, mask) = c.with_imm(Op::And, n.a)?;
    let (pred, bound, bits) = against_constant(c, n)?;
    require(pred.is_equality() && bound & !mask == 0 && c.has_one_use(n.a))?;
    let (x, mask, bound) = match c.op(source) {
        op @ (Op::LShr | Op::AShr) => {
            let (x, by) = c.shift(op, source)?;
            require(mask <= low_mask(bits - by) && is_short(mask << by, bits))?;
            (x, mask << by, bound << by)
        }
        Op::Shl => {
            let (x, by) = c.shift(Op::Shl, source).filter(|&(_, by)| bound & low_mask(by) == 0)?;
            (x, mask >> by, bound >> by)
        }
        Op::Xor => c.with_imm(Op::Xor, source).map(|(x, flipped)| (x, mask, bound ^ flipped & mask))?,
        Op::ZExt => {
            let x = c.f.operand(source, 0);
            require(bound <= low_mask(c.bits(x)) && c.is_good_width(c.ty(source), c.ty(x)))?;
            (x, mask, bound)
        }
        _ => return None,
    };
    let masked = c.make(Op::And, x, mask);
    Some(c.icmp(pred, masked, bound))
}

/// `x %s 2^k == 0` => `x & (2^k - 1) == 0`.
pub(super) fn test_remainder(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, divisor) = c.with_imm(Op::SRem, n.a)?;
    let (pred, bound, _) = against_constant(c, n)?;
    require(pred.is_equality() && bound == 0 && divisor.is_power_of_two() && c.has_one_use(n.a))?;
    let low = c.make(Op::And, x, divisor - 1);
    Some(c.icmp(pred, low, 0))
}

/// `x < 0` looks at one bit, so whatever computes only the others goes.
pub(super) fn demand_sign(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, _) = c.sign_test(n.value).filter(|&(x, _)| c.bits(x) <= 64)?;
    let simpler = c.simpler_in(x, sign_bit(c.bits(x)), 2)?;
    Some(c.remake(n.value, &[simpler, n.b]))
}

/// `scmp x y < 0` => `x < y`, and every other test of a three-way comparison.
pub(super) fn compare_ordering(c: &mut Combiner, n: &Node) -> Option<Value> {
    let op = Some(c.op(n.a)).filter(|op| matches!(op, Op::SCmp | Op::UCmp))?;
    let (pred, bound, bits) = against_constant(c, n)?;
    let [x, y] = c.f.args(n.a);
    let outcomes = [low_mask(bits), 0, 1].map(|result| pred.holds(result, bound, bits));
    Some(c.compare_for(outcomes, op == Op::SCmp, x, y))
}

/// `min x y <= x` and the like => a constant.
pub(super) fn compare_extremum(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = c.f.int_pred(n.value);
    require(!pred.is_equality())?;
    let holds = n.either_way(|bounded, x| {
        let (always, commutes) = match c.op(bounded) {
            Op::SMin => (IntPred::Sle, true),
            Op::SMax => (IntPred::Sge, true),
            Op::UMin | Op::And => (IntPred::Ule, true),
            Op::UMax | Op::Or => (IntPred::Uge, true),
            Op::LShr | Op::UDiv | Op::USubSat => (IntPred::Ule, false),
            Op::URem if c.f.operand(bounded, 1) == x => (IntPred::Ult, true),
            _ => return None,
        };
        let [first, second] = c.f.args(bounded);
        let pred = if bounded == n.a { pred } else { pred.swapped() };
        require((first == x || commutes && second == x) && (pred == always || pred == always.inverse()))?;
        Some(pred == always)
    })?;
    Some(c.truth(n.ty, holds))
}

/// `abs x == x` => `x >= 0`, where the least number, which is its own magnitude, can't occur.
pub(super) fn compare_magnitude(c: &mut Combiner, n: &Node) -> Option<Value> {
    let pred = Some(c.f.int_pred(n.value)).filter(|pred| pred.is_equality())?;
    let (magnitude, x) = n.either_way(|magnitude, x| (c.unary(Op::Abs, magnitude)? == x).then_some((magnitude, x)))?;
    require(c.has(magnitude, Flags::EDGE_POISON) || c.known_bits(x).sign_bits > 1)?;
    Some(c.icmp(if pred == IntPred::Eq { IntPred::Sge } else { IntPred::Slt }, x, 0))
}

/// `(select c, x, C) == D` => `select c, x == D, C == D`.
pub(super) fn compare_selection(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (condition, if_true, if_false) = c.selection(n.a)?;
    require(c.op(n.b) == Op::Const && c.has_one_use(n.a) && c.ty(condition) == n.ty)?;
    require(c.op(if_true) == Op::Const || c.op(if_false) == Op::Const)?;
    let [if_true, if_false] = [if_true, if_false].map(|arm| c.remake(n.value, &[arm, n.b]));
    Some(c.select(condition, if_true, if_false))
}

impl Combiner<'_, '_> {
    /// The comparison that holds for just these of the outcomes less, equal and greater.
    pub fn compare_for(&mut self, outcomes: [bool; 3], is_signed: bool, x: Value, y: Value) -> Value {
        let suits =
            |pred: &IntPred| (pred.is_equality() || pred.is_signed() == is_signed) && outcomes_of(*pred) == outcomes;
        match IntPred::ALL.into_iter().find(suits) {
            Some(pred) => self.icmp(pred, x, y),
            None => self.truth(self.ty(x).with_element(Type::I1), outcomes[0]),
        }
    }
}

/// Whether the predicate holds if the left operand is less, equal and greater.
pub(super) fn outcomes_of(pred: IntPred) -> [bool; 3] {
    [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| pred.accepts(order))
}
