//! Operations on one lane of integers or pointers.

use graver_ir::{Flags, IntPred, Op};
use num_bigint::{BigInt, BigUint};
use num_traits::{One, Signed, ToPrimitive, Zero};

use crate::{Failure, Lane, LaneOp, LaneResults};

pub(crate) fn ones(bits: u32) -> BigUint {
    (BigUint::one() << bits) - 1u32
}

/// The low `bits` bits of a number in two's complement.
pub fn wrap(number: &BigInt, bits: u32) -> BigUint {
    let low = if number.magnitude().bits() <= bits.into() {
        number.magnitude().clone()
    } else {
        number.magnitude() & ones(bits)
    };
    if number.is_negative() && !low.is_zero() { (BigUint::one() << bits) - low } else { low }
}

/// The number that `bits` bits stand for in two's complement.
pub fn signed(value: &BigUint, bits: u32) -> BigInt {
    let number = BigInt::from(value.clone());
    if value.bit(u64::from(bits) - 1) { number - (BigInt::one() << bits) } else { number }
}

/// How bits are read as a number.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub bits: u32,
    pub is_signed: bool,
}

impl Reading {
    fn of(self, value: &BigUint) -> BigInt {
        if self.is_signed { signed(value, self.bits) } else { value.clone().into() }
    }

    pub fn holds(self, number: &BigInt) -> bool {
        self.of(&wrap(number, self.bits)) == *number
    }

    pub fn saturate(self, number: BigInt) -> BigUint {
        let greatest = BigInt::from(ones(self.bits - u32::from(self.is_signed)));
        let least = if self.is_signed { -&greatest - 1 } else { BigInt::ZERO };
        wrap(&number.clamp(least, greatest), self.bits)
    }
}

pub(crate) fn check_division(
    op: Op,
    bits: u32,
    left: Option<&BigUint>,
    right: Option<&BigUint>,
) -> Result<(), Failure> {
    let right = right.ok_or(Failure::Undefined("division by poison"))?;
    if right.is_zero() {
        return Err(Failure::Undefined("division by zero"));
    }
    let may_be_least = left.is_none_or(|left| *left == BigUint::one() << (bits - 1));
    if matches!(op, Op::SDiv | Op::SRem) && may_be_least && *right == ones(bits) {
        return Err(Failure::Undefined("overflow in division"));
    }
    Ok(())
}

pub(crate) fn evaluate(op: &LaneOp) -> Result<LaneResults, Failure> {
    use Op::*;
    let bits = op.input.bits();
    let to_bits = op.data.ty.bits();
    let flags = op.data.flags;
    let a = op.args[0];
    let b = op.args.get(1).copied().unwrap_or(op.args[0]);
    let is_signed = matches!(
        op.data.op,
        SDiv | SRem
            | AShr
            | SMin
            | SMax
            | SAddSat
            | SSubSat
            | SAddOverflow
            | SSubOverflow
            | SMulOverflow
            | SCmp
            | SMulHigh
    );
    let reading = Reading { bits, is_signed };
    let x = || reading.of(a);
    let y = || reading.of(b);
    let wrapped = |number: BigInt| Some(wrap(&number, to_bits));
    let unless = |flag: Flags, broken: bool, lane: Lane| if flags.contains(flag) && broken { None } else { lane };
    let overflowing = |exact: BigInt| Ok((Some(wrap(&exact, bits)), Some(u8::from(!reading.holds(&exact)).into())));
    // The exact result must be representable in each reading that a flag names.
    let without_wrap = |exact: &dyn Fn(Reading) -> BigInt| {
        let is_kept = [(Flags::NUW, false), (Flags::NSW, true)].into_iter().all(|(flag, is_signed)| {
            !flags.contains(flag) || Reading { bits: to_bits, is_signed }.holds(&exact(Reading { bits, is_signed }))
        });
        if is_kept { wrapped(exact(reading)) } else { None }
    };
    let amount = b.to_u32().filter(|&amount| amount < bits);
    let lane = match op.data.op {
        Add => without_wrap(&|read| read.of(a) + read.of(b)),
        Sub => without_wrap(&|read| read.of(a) - read.of(b)),
        Mul => without_wrap(&|read| read.of(a) * read.of(b)),
        Shl => amount.and_then(|amount| without_wrap(&|read| read.of(a) << amount)),
        Trunc => without_wrap(&|read| read.of(a)),
        UDiv | SDiv => unless(Flags::EXACT, !(x() % y()).is_zero(), wrapped(x() / y())),
        URem | SRem => wrapped(x() % y()),
        And | PtrMask => Some(a & b),
        Or => unless(Flags::DISJOINT, !(a & b).is_zero(), Some(a | b)),
        Xor => Some(a ^ b),
        LShr | AShr => amount.and_then(|by| unless(Flags::EXACT, !(a & ones(by)).is_zero(), wrapped(x() >> by))),
        ICmp => {
            let pred = IntPred::ALL[op.data.payload as usize];
            let order = if pred.is_signed() { signed(a, bits).cmp(&signed(b, bits)) } else { a.cmp(b) };
            let top = u64::from(bits) - 1;
            unless(Flags::SAMESIGN, a.bit(top) != b.bit(top), Some(u8::from(pred.accepts(order)).into()))
        }
        SMin | UMin => wrapped(x().min(y())),
        SMax | UMax => wrapped(x().max(y())),
        Abs => unless(Flags::EDGE_POISON, *a == BigUint::one() << (bits - 1), wrapped(signed(a, bits).abs())),
        Ctlz => unless(Flags::EDGE_POISON, a.is_zero(), Some((u64::from(bits) - a.bits()).into())),
        Cttz => unless(Flags::EDGE_POISON, a.is_zero(), Some(a.trailing_zeros().unwrap_or(bits.into()).into())),
        Ctpop => Some(a.count_ones().into()),
        Bswap => Some(reverse(a, bits, 8)),
        BitReverse => Some(reverse(a, bits, 1)),
        Fshl | Fshr => {
            let by = (op.args[2] % bits).to_u32().expect("less than the width");
            let joined = a << bits | b;
            let dropped = if op.data.op == Fshl { bits - by } else { by };
            Some((joined >> dropped) & ones(bits))
        }
        UAddSat | SAddSat => Some(reading.saturate(x() + y())),
        USubSat | SSubSat => Some(reading.saturate(x() - y())),
        UAddOverflow | SAddOverflow => return overflowing(x() + y()),
        USubOverflow | SSubOverflow => return overflowing(x() - y()),
        UMulOverflow | SMulOverflow => return overflowing(x() * y()),
        UAddCarry => return overflowing(x() + y() + reading.of(op.args[2])),
        USubBorrow => return overflowing(x() - y() - reading.of(op.args[2])),
        UCmp | SCmp => wrapped((x() - y()).signum()),
        UMulHigh | SMulHigh => wrapped((x() * y()) >> bits),
        ByteDistance => {
            let byte = |value: &BigUint, index: u32| BigInt::from((value >> (8 * index)) & ones(8));
            wrapped((0..bits / 8).map(|index| (byte(a, index) - byte(b, index)).abs()).sum())
        }
        PairProduct => {
            let half =
                |value: &BigUint, index: u32| signed(&((value >> (index * bits / 2)) & ones(bits / 2)), bits / 2);
            wrapped((0..2).map(|index| half(a, index) * half(b, index)).sum())
        }
        TruncSat | TruncSatUnsigned => {
            Some(Reading { bits: op.data.ty.bits(), is_signed: op.data.op == TruncSat }.saturate(signed(a, bits)))
        }
        ZExt => unless(Flags::NNEG, a.bit(u64::from(bits) - 1), Some(a.clone())),
        SExt => wrapped(signed(a, bits)),
        Opaque | Expect | PtrToInt | IntToPtr | AddrSpaceCast => Some(a.clone()),
        PtrAdd => add_to_pointer(a, b, op.data.payload, flags),
        _ => return Err(Failure::NotDetermined),
    };
    Ok((lane, None))
}

/// Reverses the order of the groups of `unit` bits.
fn reverse(value: &BigUint, bits: u32, unit: u32) -> BigUint {
    let mut reversed = BigUint::ZERO;
    for index in 0..bits / unit {
        let group = (value >> (index * unit)) & ones(unit);
        reversed = reversed << unit | group;
    }
    reversed
}

/// Whether the result is in bounds is for the caller to say, who knows the objects.
fn add_to_pointer(base: &BigUint, index: &BigUint, scale: u64, flags: Flags) -> Lane {
    let as_unsigned = Reading { bits: 64, is_signed: false };
    let as_signed = Reading { bits: 64, is_signed: true };
    let stays_in_range = |reading: Reading| {
        let offset = reading.of(index) * reading.of(&scale.into());
        reading.holds(&offset) && as_unsigned.holds(&(as_unsigned.of(base) + offset))
    };
    let is_kept = (!flags.contains(Flags::NUW) || stays_in_range(as_unsigned))
        && (!flags.contains(Flags::NSW) || stays_in_range(as_signed));
    is_kept.then(|| (base + index * scale) & ones(64))
}
