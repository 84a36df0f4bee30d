//! Operations on one lane of floats, in software.

use graver_ir::{Flags, FloatPred, Kind, Op, Type};
use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{Signed, ToPrimitive};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Category, Float, FloatConvert, Round, Status, StatusAnd};

use crate::integers::{Reading, signed, wrap};
use crate::{Choices, Failure, Lane, LaneOp, LaneResults};

/// Calls a generic function with the format of a type.
macro_rules! in_format {
    ($ty:expr, $function:ident($($arg:expr),*)) => {
        match $ty.kind() {
            Kind::Half => $function::<Half>($($arg),*),
            Kind::BFloat => $function::<BFloat>($($arg),*),
            Kind::Float => $function::<Single>($($arg),*),
            Kind::Double => $function::<Double>($($arg),*),
            Kind::X87 => $function::<X87DoubleExtended>($($arg),*),
            Kind::Quad => $function::<Quad>($($arg),*),
            Kind::Void | Kind::Int | Kind::Ptr => unreachable!("{} is no float", $ty),
        }
    };
}

/// The classes of floats, in the order of their bits in the mask of `llvm.is.fpclass`.
#[derive(Clone, Copy)]
enum FloatClass {
    SignalingNan,
    QuietNan,
    NegativeInfinity,
    NegativeNormal,
    NegativeSubnormal,
    NegativeZero,
    PositiveZero,
    PositiveSubnormal,
    PositiveNormal,
    PositiveInfinity,
}

fn classify<F: Float>(bits: &BigUint) -> FloatClass {
    use FloatClass::*;
    let x = decode::<F>(bits);
    let by_sign = |negative, positive| if x.is_negative() { negative } else { positive };
    match x.category() {
        Category::NaN if x.is_signaling() => SignalingNan,
        Category::NaN => QuietNan,
        Category::Infinity => by_sign(NegativeInfinity, PositiveInfinity),
        Category::Normal if x.is_denormal() => by_sign(NegativeSubnormal, PositiveSubnormal),
        Category::Normal => by_sign(NegativeNormal, PositiveNormal),
        Category::Zero => by_sign(NegativeZero, PositiveZero),
    }
}

pub fn is_nan(ty: Type, bits: &BigUint) -> bool {
    matches!(in_format!(ty, classify(bits)), FloatClass::SignalingNan | FloatClass::QuietNan)
}

fn is_infinite(ty: Type, bits: &BigUint) -> bool {
    matches!(in_format!(ty, classify(bits)), FloatClass::NegativeInfinity | FloatClass::PositiveInfinity)
}

/// Whether `nnan` or `ninf` rules the float out.
pub(crate) fn is_excluded(flags: Flags, ty: Type, bits: &BigUint) -> bool {
    flags.contains(Flags::NNAN) && is_nan(ty, bits) || flags.contains(Flags::NINF) && is_infinite(ty, bits)
}

/// Applies `nnan`, `ninf` and `nsz` to an operand or a result.
pub(crate) fn under_flags(flags: Flags, ty: Type, bits: &BigUint, choices: &mut Choices) -> Lane {
    let mut bits = bits.clone();
    let sign = u64::from(ty.bits()) - 1;
    let is_zero = bits.trailing_zeros().is_none_or(|zeros| zeros == sign);
    if flags.contains(Flags::NSZ) && is_zero && choices.flip() {
        bits.set_bit(sign, !bits.bit(sign));
    }
    (!is_excluded(flags, ty, &bits)).then_some(bits)
}

pub(crate) fn evaluate(op: &LaneOp, choices: &mut Choices) -> Result<LaneResults, Failure> {
    let flags = op.data.flags;
    let to = op.data.ty.element();
    if !op.input.is_float() {
        return Ok((in_format!(to, from_integer(op)), None));
    }
    let floats = if op.last_input.is_float() { op.args } else { &op.args[..1] };
    if floats.iter().any(|bits| is_excluded(flags, op.input, bits)) {
        return Ok((None, None));
    }
    let (mut first, second) = in_format!(op.input, compute(op, choices))?;
    if to.is_float()
        && let Some(bits) = &first
    {
        first = under_flags(flags, to, bits, choices);
    }
    Ok((first, second))
}

fn decode<F: Float>(bits: &BigUint) -> F {
    F::from_bits(bits.to_u128().expect("a float has at most 128 bits"))
}

fn encode<F: Float>(x: F, choices: &mut Choices) -> Lane {
    let x = if x.is_nan() { any_nan::<F>(choices) } else { x };
    Some(x.to_bits().into())
}

fn any_nan<F: Float>(choices: &mut Choices) -> F {
    let nan = F::qnan(choices.bits(F::PRECISION as u32 - 2).to_u128());
    if choices.flip() { -nan } else { nan }
}

fn compute<F: Float + FloatConvert<Quad>>(op: &LaneOp, choices: &mut Choices) -> Result<LaneResults, Failure> {
    use Op::*;
    let arg = |index: usize| decode::<F>(op.args[index]);
    let bits = op.args[0];
    let x = arg(0);
    let to = op.data.ty.element();
    let sign = BigUint::from(1u8) << (op.input.bits() - 1);
    let magnitude = || bits & (&sign - 1u8);
    let only = |lane: Lane| Ok((lane, None));
    let integral = |mode| Status::OK.and(x.round_to_integral(mode).value);
    let to_integer = |mode, is_signed| {
        let number = integer(x.round_to_integral(mode).value);
        number.filter(|n| Reading { bits: to.bits(), is_signed }.holds(n)).map(|n| wrap(&n, to.bits()))
    };
    let result = match op.data.op {
        FAdd => x + arg(1),
        FSub => x - arg(1),
        FMul => x * arg(1),
        FDiv => x / arg(1),
        FRem => x.c_fmod(arg(1)),
        Fma => x.mul_add(arg(1), arg(2)),
        FMulAdd if choices.flip() => x.mul_add(arg(1), arg(2)),
        FMulAdd => (x * arg(1)).value + arg(2),
        Sqrt => square_root(x),
        Canonicalize => Status::OK.and(x),
        Floor => integral(rustc_apfloat::Round::TowardNegative),
        Ceil => integral(rustc_apfloat::Round::TowardPositive),
        RoundToZero => integral(TOWARD_ZERO),
        Round => integral(TIES_AWAY),
        RoundEven | Rint | NearbyInt => integral(TIES_EVEN),
        MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => {
            Status::OK.and(extremum(op.data.op, x, arg(1), choices))
        }
        Ldexp => {
            let exponent = signed(op.args[1], op.last_input.bits()).clamp((-MAX_SCALE).into(), MAX_SCALE.into());
            Status::OK.and(x.scalbn(exponent.to_i32().expect("clamped")))
        }
        Frexp => {
            let mut exponent = 0;
            let fraction = x.frexp(&mut exponent);
            let bits = op.second.bits();
            let exponent = if x.is_finite() { wrap(&exponent.into(), bits) } else { choices.bits(bits) };
            return Ok((encode(fraction, choices), Some(exponent)));
        }
        Modf => {
            let whole = integral(TOWARD_ZERO).value;
            let fraction = if x.is_infinite() { F::ZERO } else { (x - whole).value };
            return Ok((encode(fraction.copy_sign(x), choices), encode(whole, choices)));
        }
        FNeg => return only(Some(bits ^ &sign)),
        FAbs => return only(Some(magnitude())),
        CopySign => return only(Some(magnitude() | op.args[1] & &sign)),
        FCmp => {
            let holds = FloatPred::ALL[op.data.payload as usize].accepts(x.partial_cmp(&arg(1)));
            return only(Some(u8::from(holds).into()));
        }
        IsFpClass => {
            let is_in_mask = op.args[1].bit(classify::<F>(bits) as u64);
            return only(Some(u8::from(is_in_mask).into()));
        }
        FpExt | FpTrunc => return only(in_format!(to, narrow(x.convert(&mut false).value, choices))),
        FpToUi | FpToSi => return only(to_integer(TOWARD_ZERO, op.data.op == FpToSi)),
        FpToUiSat | FpToSiSat => {
            let out_of_range = BigInt::from(1) << to.bits();
            let number = match integer(integral(TOWARD_ZERO).value) {
                Some(number) => number,
                None if x.is_nan() => BigInt::ZERO,
                None if x.is_negative() => -out_of_range,
                None => out_of_range,
            };
            return only(Some(Reading { bits: to.bits(), is_signed: op.data.op == FpToSiSat }.saturate(number)));
        }
        RoundToInt | RintToInt => {
            let mode = if op.data.op == RoundToInt { TIES_AWAY } else { TIES_EVEN };
            return only(to_integer(mode, true).or_else(|| Some(choices.bits(to.bits()))));
        }
        _ => return Err(Failure::NotDetermined),
    };
    // These flags let a result that had to be rounded be rounded otherwise.
    let is_loose = op.data.flags.intersects(Flags::REASSOC | Flags::ARCP | Flags::CONTRACT | Flags::AFN);
    let is_nudged = is_loose && result.status.contains(Status::INEXACT) && choices.flip();
    let mut value = result.value;
    if is_nudged {
        let toward_zero = if value.is_negative() { value.next_up() } else { value.next_down() };
        value = toward_zero.value;
    }
    only(encode(value, choices))
}

/// Scaling by a higher power of two overflows or underflows just the same, in any format.
const MAX_SCALE: i32 = 100_000;
const TOWARD_ZERO: Round = Round::TowardZero;
const TIES_AWAY: Round = Round::NearestTiesToAway;
const TIES_EVEN: Round = Round::NearestTiesToEven;

/// `Quad` holds every value of every other format, so conversions pass through it and round once.
fn narrow<F: Float>(x: Quad, choices: &mut Choices) -> Lane
where
    Quad: FloatConvert<F>,
{
    encode::<F>(x.convert(&mut false).value, choices)
}

fn extremum<F: Float>(op: Op, x: F, y: F, choices: &mut Choices) -> F {
    let is_loose = matches!(op, Op::MinNum | Op::MaxNum);
    if x.is_nan() || y.is_nan() {
        let propagates = matches!(op, Op::Minimum | Op::Maximum)
            || is_loose && (x.is_signaling() || y.is_signaling()) && choices.flip();
        return if x.is_nan() == propagates { x } else { y };
    }
    let wants_least = matches!(op, Op::MinNum | Op::Minimum | Op::MinimumNum);
    let takes_other_zero = is_loose && x.is_zero() && y.is_zero() && choices.flip();
    if wants_least != takes_other_zero { x.minimum(y) } else { x.maximum(y) }
}

/// The magnitude of a finite float other than zero, as `PRECISION` bits times a power of two.
fn decompose<F: Float>(x: F) -> (BigUint, i32) {
    let exponent = x.ilogb() + 1 - F::PRECISION as i32;
    (x.abs().scalbn(-exponent).to_u128(128).value.into(), exponent)
}

/// The value of an integral float, unless it is infinite or NaN.
fn integer<F: Float>(x: F) -> Option<BigInt> {
    if !x.is_finite_non_zero() {
        return x.is_zero().then_some(BigInt::ZERO);
    }
    let (digits, exponent) = decompose(x);
    let magnitude = if exponent < 0 { digits >> -exponent } else { digits << exponent };
    Some(BigInt::from_biguint(if x.is_negative() { Sign::Minus } else { Sign::Plus }, magnitude))
}

/// Rounds `digits` times a power of two. `has_tail` says that something less than the last digit was cut off; then
/// there are at least two digits more than the format keeps.
fn compose<F: Float>(digits: BigUint, has_tail: bool, exponent: i32) -> StatusAnd<F> {
    let digits = digits.to_u128().expect("cut to fit") | u128::from(has_tail);
    F::from_u128(digits).map(|x| x.scalbn(exponent))
}

fn from_integer<F: Float>(op: &LaneOp) -> Lane {
    let as_signed = signed(op.args[0], op.input.bits());
    if op.data.flags.contains(Flags::NNEG) && as_signed.is_negative() {
        return None;
    }
    let number = if op.data.op == Op::SiToFp { as_signed } else { op.args[0].clone().into() };
    let cut = number.bits().saturating_sub(u128::BITS.into());
    let has_tail = number.trailing_zeros().is_some_and(|zeros| zeros < cut);
    let x = compose::<F>(number.magnitude() >> cut, has_tail, cut as i32).value;
    Some(if number.is_negative() { -x } else { x }.to_bits().into())
}

fn square_root<F: Float>(x: F) -> StatusAnd<F> {
    if !x.is_finite_non_zero() || x.is_negative() {
        return Status::OK.and(if x.is_negative() && !x.is_zero() { F::NAN } else { x });
    }
    let (digits, exponent) = decompose(x);
    // Enough digits for the root to have two to spare, and an even exponent.
    let shift = F::PRECISION as i32 + 4 + ((exponent - F::PRECISION as i32) & 1);
    let square = digits << shift;
    let root = square.sqrt();
    let has_tail = &root * &root != square;
    compose(root, has_tail, (exponent - shift) / 2)
}
