//! What repeats in a constant vector. An undefined lane may be taken for anything.

use smallvec::SmallVec;

use crate::{Function, Op, Value, low_mask};

/// A constant, of integers or of floats, whose defined lanes are all alike.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Splat {
    pub bits: u64,
    /// A bit for each lane that is undefined or poison.
    pub undefined: u64,
}

/// The low `width` bits of `bits`, over and over.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Repetition {
    pub bits: u64,
    pub width: u32,
}

impl Repetition {
    /// The narrowest, from `least` to 64 bits, that gives these bytes.
    pub fn of(bytes: impl Iterator<Item = Option<u8>> + Clone, least: u32) -> Option<Repetition> {
        [8, 16, 32, 64].into_iter().filter(|&width| width >= least).find_map(|width| {
            let mut pattern = [None; 8];
            for (index, byte) in bytes.clone().enumerate() {
                let Some(byte) = byte else { continue };
                let expected = pattern[index % (width as usize / 8)].get_or_insert(byte);
                if *expected != byte {
                    return None;
                }
            }
            Some(Repetition { bits: u64::from_le_bytes(pattern.map(|byte| byte.unwrap_or(0))), width })
        })
    }

    /// Enough repetitions to fill 64 bits.
    pub fn word(self) -> u64 {
        self.bits * (u64::MAX / low_mask(self.width))
    }
}

impl Function {
    /// The bits of each lane, or `None` for an undefined one, of a constant whose lanes are numbers of at most 64 bits.
    fn lane_bits(&self, value: Value) -> Option<SmallVec<[Option<u64>; 16]>> {
        let bits =
            |&lane: &Value| if self.is_undef_or_poison(lane) { Some(None) } else { self.const_bits(lane).map(Some) };
        match self.op(value) {
            Op::ConstVector => self.operands(value).iter().map(bits).collect(),
            _ => Some(SmallVec::from_elem(Some(self.const_bits(value)?), self.ty(value).lanes() as usize)),
        }
    }

    /// A scalar is a splat of itself. Only the first 64 lanes may be undefined.
    #[inline]
    pub fn splat(&self, value: Value) -> Option<Splat> {
        if self.op(value) != Op::ConstVector {
            return Some(Splat { bits: self.const_bits(value)?, undefined: 0 });
        }
        let lanes = self.lane_bits(value)?;
        let bits = *lanes.iter().flatten().next()?;
        let mut undefined = 0;
        for (number, lane) in (0..).zip(&lanes) {
            match *lane {
                Some(own) if own == bits => {}
                Some(_) => return None,
                None => undefined |= 1u64.checked_shl(number)?,
            }
        }
        Some(Splat { bits, undefined })
    }

    /// The narrowest pattern, of at least `least` bits, that a constant repeats in memory. Its lanes must be whole bytes.
    pub fn repetition(&self, value: Value, least: u32) -> Option<Repetition> {
        let bits = Some(self.ty(value).bits()).filter(|bits| bits.is_multiple_of(8))?;
        let lanes = self.lane_bits(value)?;
        let bytes = lanes.iter().flat_map(|&lane| (0..bits).step_by(8).map(move |shift| Some((lane? >> shift) as u8)));
        Repetition::of(bytes, least)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FnAttrs, Signature, Type};

    fn vector(f: &mut Function, ty: Type, lanes: &[Option<u64>]) -> Value {
        let lane = |lane: &Option<u64>| if let Some(bits) = *lane { f.constant(ty, bits) } else { f.poison(ty) };
        let lanes: Vec<Value> = lanes.iter().map(lane).collect();
        f.vector_constant(&lanes)
    }

    #[test]
    fn undefined_lanes_fit_any_pattern() {
        let f = &mut Function::new(&Signature::default(), FnAttrs::empty());
        let one = Some(1f32.to_bits().into());
        let floats = vector(f, Type::F32, &[None, one, one, None]);
        assert_eq!(f.splat(floats), one.map(|bits| Splat { bits, undefined: 0b1001 }));

        let pairs = vector(f, Type::I16, &[Some(1), None, None, Some(2), Some(1), Some(2), Some(1), Some(2)]);
        assert_eq!((f.splat(pairs), f.repetition(pairs, 8)), (None, Some(Repetition { bits: 0x2_0001, width: 32 })));

        let bytes = f.constant(Type::I64.vector(2), 0x0707_0707_0707_0707);
        assert_eq!([8, 32].map(|least| f.repetition(bytes, least).unwrap().bits), [7, 0x0707_0707]);
        assert_eq!(f.repetition(bytes, 8).unwrap().word(), 0x0707_0707_0707_0707);

        let unlike = vector(f, Type::I64, &[Some(1), Some(2)]);
        assert_eq!(f.repetition(unlike, 8), None);
    }
}
