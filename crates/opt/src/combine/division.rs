//! Division and remainder.
//!
//! Division by a constant stays whole while other passes can reason about it, and becomes a multiplication at the end.
//! The method is Granlund and Montgomery's: with the magic number `m = ceil(2^p / d)`, `x / d` is `x * m >> p` as long
//! as the error `m * d - 2^p`, times the greatest `x`, stays below `2^p`.

use graver_eval::BigUint;
use graver_ir::{Flags, IntPred, Op, SizeGoal, Type, Value, low_mask};

use super::arithmetic::as_multiple;
use super::engine::{Combiner, Node};
use super::patterns::{other_than, require, sign_bit};

fn is_signed(op: Op) -> bool {
    matches!(op, Op::SDiv | Op::SRem)
}

/// `x % 1` and `x %s -1` => 0, and `x /s -1` => `-x`. An `i1` can only be divided by 1.
pub(super) fn divide_by_unit(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.bits() == 1 || c.is_one(n.b) || is_signed(n.op) && c.is_all_ones(n.b))?;
    Some(match n.op {
        Op::URem | Op::SRem => c.constant(n.ty, 0),
        _ if n.bits() == 1 || c.is_one(n.b) => n.a,
        _ => c.negate(n.a),
    })
}

/// Signed => unsigned, if neither operand is negative.
pub(super) fn divide_non_negatives(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_non_negative(n.b) && c.is_non_negative(n.a))?;
    Some(c.make_with(if n.op == Op::SDiv { Op::UDiv } else { Op::URem }, n.flags, n.a, n.b))
}

/// `x /u 2^k` => `x >> k` and `x %u 2^k` => `x & (2^k - 1)`, also for a divisor `2^k << y`.
pub(super) fn divide_by_power_of_two(c: &mut Combiner, n: &Node) -> Option<Value> {
    let widened = c.unary(Op::ZExt, n.b).unwrap_or(n.b);
    let (power, extra) = c.binary(Op::Shl, widened).map_or((n.b, None), |(power, y)| (power, Some(y)));
    let log2 = c.log2(power)?;
    if n.op == Op::URem {
        let mask = c.make(Op::Add, n.b, -1);
        return Some(c.make(Op::And, n.a, mask));
    }
    let extra = extra.unwrap_or_else(|| c.constant(n.ty, 0));
    let extra = c.resize(Op::ZExt, extra, n.ty);
    let amount = c.make(Op::Add, extra, log2);
    Some(c.make_with(Op::LShr, n.flags, n.a, amount))
}

/// `x /s 2^k` => `x >>s k`, if it is exact.
pub(super) fn divide_exactly_by_power_of_two(c: &mut Combiner, n: &Node) -> Option<Value> {
    let by = c.log2(n.b).filter(|&by| by < n.bits() - 1)?;
    require(n.has(Flags::EXACT) || c.known_bits(n.a).trailing_zeros() >= by)?;
    Some(c.make_with(Op::AShr, Flags::EXACT, n.a, by))
}

/// `x /u y` => 0 or `x >= y`, and the remainder likewise, if the quotient can't be more.
pub(super) fn small_quotient(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.bits() <= 64)?;
    let greatest = c.known_bits(n.a).possible();
    let least_divisor = c.known_bits(n.b).ones;
    if greatest < least_divisor {
        return Some(if n.op == Op::UDiv { c.constant(n.ty, 0) } else { n.a });
    }
    require(greatest / 2 < least_divisor)?;
    let fits = c.icmp(IntPred::Uge, n.a, n.b);
    if n.op == Op::UDiv {
        return Some(c.cast(Op::ZExt, fits, n.ty));
    }
    let reduced = c.make(Op::Sub, n.a, n.b);
    Some(c.select(fits, reduced, n.a))
}

/// `(x / C) / D` => `x / (C * D)`, and `(x % y) % y` => `x % y`.
pub(super) fn merge_divisions(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (x, inner) = c.binary(n.op, n.a)?;
    if matches!(n.op, Op::URem | Op::SRem) {
        return (inner == n.b).then_some(n.a);
    }
    let product = c.imm(inner)?.checked_mul(c.imm(n.b)?).filter(|&product| product < sign_bit(n.bits()))?;
    Some(c.make_with(n.op, n.flags & c.f.flags(n.a), x, product))
}

/// `(x * y) / y` => `x`, and `(x * C) / D` => `x * (C / D)` if `D` divides `C`, when the product doesn't wrap.
pub(super) fn divide_product(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(matches!(c.op(n.a), Op::Mul | Op::Shl))?;
    let flag = if is_signed(n.op) { Flags::NSW } else { Flags::NUW };
    let is_remainder = matches!(n.op, Op::URem | Op::SRem);
    require(c.has(n.a, flag))?;
    if let Some(x) = c.binary(Op::Mul, n.a).and_then(|product| other_than(n.b, product)) {
        return Some(if is_remainder { c.constant(n.ty, 0) } else { x });
    }
    let (x, factor) = as_multiple(c, n.a)?;
    let divisor = c.imm(n.b)?;
    require(divisor > 0 && factor.max(divisor) < sign_bit(n.bits()) && factor % divisor == 0)?;
    Some(if is_remainder { c.constant(n.ty, 0) } else { c.make_with(Op::Mul, flag, x, factor / divisor) })
}

/// `zext x / zext y` => `zext (x / y)`, down to 32 bits: a narrow division is faster.
pub(super) fn narrow_division(c: &mut Combiner, n: &Node) -> Option<Value> {
    let narrow = c.ty(n.either_way(|operand, _| c.unary(Op::ZExt, operand))?);
    require(matches!(narrow.bits(), 32 | 64))?;
    let fits = |value: Value| match c.unary(Op::ZExt, value) {
        Some(x) => c.bits(x) <= narrow.bits(),
        None => c.small(value).is_some_and(|constant| constant <= low_mask(narrow.bits())),
    };
    require(fits(n.a) && fits(n.b))?;
    let x = c.cast(Op::Trunc, n.a, narrow);
    let y = c.cast(Op::Trunc, n.b, narrow);
    let result = c.make_with(n.op, n.flags, x, y);
    Some(c.cast(Op::ZExt, result, n.ty))
}

/// The magnitude of a constant divisor of any width, and whether the divisor is negative.
fn divisor_of(c: &Combiner, n: &Node) -> Option<(BigUint, bool)> {
    let bits = c.f.const_words(n.b)?.iter().rfold(BigUint::ZERO, |high, &word| (high << 64u32) + word);
    let is_negative = is_signed(n.op) && bits.bit((n.bits() - 1).into());
    let magnitude = if is_negative { power_of_two(n.bits()) - bits } else { bits };
    (magnitude.bits() > 1).then_some((magnitude, is_negative))
}

fn power_of_two(exponent: u32) -> BigUint {
    BigUint::from(1u8) << exponent
}

/// The least `p` from `least_shift` up that serves every dividend up to `greatest`, and its multiplier.
fn reciprocal(divisor: &BigUint, greatest: &BigUint, least_shift: u32) -> (BigUint, u32) {
    let attempt = |shift: u32| {
        let scale = power_of_two(shift);
        let multiplier = &scale / divisor + 1u8;
        ((&multiplier * divisor - &scale) * greatest < scale).then_some((multiplier, shift))
    };
    (least_shift..).find_map(attempt).expect("the error is at most the divisor, and the scale grows past it")
}

impl Combiner<'_, '_> {
    fn big_constant(&mut self, ty: Type, number: &BigUint) -> Value {
        self.f.wide_constant(ty, &number.to_u64_digits())
    }
}

/// Wider products cost more than the division that they would replace.
const MAX_EXPANDED_BITS: u32 = 128;

/// Whether the target's division must do, since it is shorter than a product with the reciprocal.
fn keeps_division(c: &Combiner, n: &Node) -> bool {
    c.f.size_goal() == SizeGoal::Smallest && !n.ty.is_vector() && n.bits() <= 64
}

/// An opaque divisor => its value. No register that holds it is worth a division.
pub(super) fn reveal_divisor(c: &mut Combiner, n: &Node) -> Option<Value> {
    let divisor = c.unary(Op::Opaque, n.b)?;
    Some(c.set_operand(n.value, 1, divisor))
}

/// `x % C` => `x - x / C * C`.
pub(super) fn remainder_by_constant(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.bits() <= MAX_EXPANDED_BITS && divisor_of(c, n).is_some() && !keeps_division(c, n))?;
    let quotient = c.make(if n.op == Op::SRem { Op::SDiv } else { Op::UDiv }, n.a, n.b);
    let multiple = c.make(Op::Mul, quotient, n.b);
    Some(c.make(Op::Sub, n.a, multiple))
}

/// An exact division => a shift, and a product with the inverse of the divisor's odd part.
pub(super) fn exact_division_by_constant(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(n.has(Flags::EXACT))?;
    let (divisor, is_negative) = divisor_of(c, n)?;
    let zeros = divisor.trailing_zeros()? as u32;
    let modulus = power_of_two(n.bits());
    let inverse = (divisor >> zeros).modinv(&modulus)?;
    let inverse = c.big_constant(n.ty, &if is_negative { modulus - inverse } else { inverse });
    let odd_multiple = c.make_with(if n.op == Op::SDiv { Op::AShr } else { Op::LShr }, Flags::EXACT, n.a, zeros);
    Some(c.make(Op::Mul, odd_multiple, inverse))
}

/// `x /u C` => a product with the reciprocal.
pub(super) fn unsigned_division_by_constant(c: &mut Combiner, n: &Node) -> Option<Value> {
    let bits = n.bits();
    require(bits <= MAX_EXPANDED_BITS && !keeps_division(c, n))?;
    let (divisor, _) = divisor_of(c, n)?;
    let greatest = if bits <= 64 { c.known_bits(n.a).possible().into() } else { power_of_two(bits) - 1u8 };
    let (multiplier, shift) = reciprocal(&divisor, &greatest, divisor.bits() as u32);
    if !n.ty.is_vector() && bits <= 64 && (&multiplier * &greatest).bits() <= 64 && shift < 64 {
        let wide =
            if bits <= 32 && (&multiplier * &greatest).bits() <= 32 && shift < 32 { Type::I32 } else { Type::I64 };
        let x = c.resize(Op::ZExt, n.a, wide);
        let multiplier = c.big_constant(wide, &multiplier);
        let product = c.make_with(Op::Mul, Flags::NUW, x, multiplier);
        let quotient = c.make(Op::LShr, product, shift);
        return Some(c.resize(Op::ZExt, quotient, n.ty));
    }
    // A scalar has room in 64 bits for a multiplier one bit wider than itself.
    let (ty, bits) = if bits < 64 && !n.ty.is_vector() { (Type::I64, 64) } else { (n.ty, bits) };
    let x = c.resize(Op::ZExt, n.a, ty);
    let (mut multiplier, mut shift) = reciprocal(&divisor, &greatest, bits);
    let mut dividend = x;
    if let Some(zeros) = divisor.trailing_zeros().filter(|&zeros| zeros > 0 && multiplier.bits() > bits.into()) {
        (multiplier, shift) = reciprocal(&(&divisor >> zeros), &(greatest >> zeros), bits);
        dividend = c.make(Op::LShr, x, zeros);
    }
    let factor = c.big_constant(ty, &multiplier);
    let mut high = c.make(Op::UMulHigh, dividend, factor);
    if multiplier.bits() > bits.into() {
        // The multiplier's top bit adds `x` once more; this is half that sum, without overflow.
        let rest = c.make(Op::Sub, dividend, high);
        let half = c.make(Op::LShr, rest, 1);
        high = c.make(Op::Add, half, high);
        shift -= 1;
    }
    let quotient = c.make(Op::LShr, high, shift - bits);
    Some(c.resize(Op::ZExt, quotient, n.ty))
}

/// `x /s C` => a product with the reciprocal or, for `±2^k`, a shift; either rounded towards zero.
pub(super) fn signed_division_by_constant(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(!keeps_division(c, n))?;
    let bits = n.bits();
    let (divisor, is_negative) = divisor_of(c, n)?;
    let quotient = if divisor.count_ones() == 1 {
        let by = divisor.bits() as u32 - 1;
        let sign = c.make(Op::AShr, n.a, bits - 1);
        let bias = c.make(Op::LShr, sign, bits - by);
        let biased = c.make(Op::Add, n.a, bias);
        c.make(Op::AShr, biased, by)
    } else {
        require(bits <= MAX_EXPANDED_BITS)?;
        let (multiplier, shift) = reciprocal(&divisor, &power_of_two(bits - 1), bits);
        let floor = if bits <= 32 && !n.ty.is_vector() {
            let wide = if bits <= 16 { Type::I32 } else { Type::I64 };
            let x = c.cast(Op::SExt, n.a, wide);
            let factor = c.big_constant(wide, &multiplier);
            let product = c.make_with(Op::Mul, Flags::NSW, x, factor);
            let shifted = c.make(Op::AShr, product, shift);
            c.cast(Op::Trunc, shifted, n.ty)
        } else {
            let factor = c.big_constant(n.ty, &multiplier);
            let high = c.make(Op::SMulHigh, n.a, factor);
            // A multiplier with its top bit set was read as negative, which took `x` away once.
            let high = if multiplier.bits() == bits.into() { c.make(Op::Add, high, n.a) } else { high };
            c.make(Op::AShr, high, shift - bits)
        };
        let is_below_zero = c.make(Op::LShr, n.a, bits - 1);
        c.make(Op::Add, floor, is_below_zero)
    };
    Some(if is_negative { c.negate(quotient) } else { quotient })
}
