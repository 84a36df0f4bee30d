//! The value of a scalar or a vector at run time.

use std::fmt;

use graver_ir::{Function, Op, Type, Value};
use num_bigint::{BigInt, BigUint};
use num_traits::ToPrimitive;
use smallvec::{SmallVec, smallvec};

use crate::integers::{ones, wrap};

/// The bits of an integer, a float or a pointer; `None` is poison.
pub type Lane = Option<BigUint>;

#[derive(Clone, PartialEq, Eq, Hash, Default)]
pub struct Datum {
    pub ty: Type,
    pub lanes: SmallVec<[Lane; 1]>,
}

impl Datum {
    /// The low bits of `bits`, in every lane.
    pub fn new(ty: Type, bits: impl Into<BigInt>) -> Datum {
        Datum::splat(ty, Some(wrap(&bits.into(), ty.bits())))
    }

    pub fn splat(ty: Type, lane: Lane) -> Datum {
        Datum { ty, lanes: smallvec![lane; ty.lanes() as usize] }
    }

    pub fn poison(ty: Type) -> Datum {
        Datum::splat(ty, None)
    }

    pub fn from_lanes(ty: Type, lanes: impl IntoIterator<Item = Lane>) -> Datum {
        Datum { ty, lanes: lanes.into_iter().collect() }
    }

    /// One lane, as a scalar.
    pub fn lane(&self, index: usize) -> Datum {
        Datum::splat(self.ty.element(), self.lanes[index].clone())
    }

    /// The bits of the first lane, unless it is poison or they don't fit.
    pub fn to_u64(&self) -> Option<u64> {
        self.lanes[0].as_ref()?.to_u64()
    }

    /// The same bits in another shape.
    pub fn reinterpret(&self, to: Type) -> Datum {
        Datum::from_lanes(to, self.regroup(to.bits(), to.lanes() as usize))
    }

    /// The bits, first lane lowest, in `count` groups of `width`. A group is poison if any of its bits was. Bits past
    /// the end are zero.
    pub fn regroup(&self, width: u32, count: usize) -> impl Iterator<Item = Lane> {
        let from_bits = self.ty.bits() as usize;
        let mask = ones(width);
        (0..count).map(move |index| {
            let start = index * width as usize;
            let end = (index + 1) * width as usize;
            let parts = self.lanes.iter().take(end.div_ceil(from_bits)).skip(start / from_bits);
            let joined = parts.rev().try_fold(BigUint::ZERO, |high, part| Some(high << from_bits | part.as_ref()?))?;
            Some(joined >> (start % from_bits) & &mask)
        })
    }

    /// The value of a constant. `other` supplies each lane that is an address or `undef`, or declines.
    pub fn of_constant(
        f: &Function,
        constant: Value,
        mut other: impl FnMut(Value) -> Option<BigUint>,
    ) -> Option<Datum> {
        let mut lane = |lane: Value| match f.const_words(lane) {
            Some(words) => Some(Some(words.iter().rfold(BigUint::ZERO, |high, &word| (high << 64u32) + word))),
            None if f.op(lane) == Op::Poison => Some(None),
            None => other(lane).map(Some),
        };
        let ty = f.ty(constant);
        let lanes = match f.op(constant) {
            Op::ConstVector => f.operands(constant).iter().map(|&operand| lane(operand)).collect::<Option<_>>()?,
            _ => (0..ty.lanes()).map(|_| lane(constant)).collect::<Option<_>>()?,
        };
        Some(Datum { ty, lanes })
    }

    pub fn to_constant(&self, f: &mut Function) -> Value {
        let element = self.ty.element();
        let lanes = self.lanes.iter().map(|lane| match lane {
            Some(bits) => f.wide_constant(element, &bits.to_u64_digits()),
            None => f.poison(element),
        });
        let lanes: SmallVec<[Value; 16]> = lanes.collect();
        if self.ty.is_vector() { f.vector_constant(&lanes) } else { lanes[0] }
    }
}

impl fmt::Debug for Datum {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.ty)?;
        for lane in &self.lanes {
            match lane {
                Some(bits) => write!(out, " {bits:#x}")?,
                None => out.write_str(" poison")?,
            }
        }
        Ok(())
    }
}
