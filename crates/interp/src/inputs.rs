//! Makes the arguments and the memory that a function is tried on.

use graver_eval::{BigInt, Choices, Datum, Lane, evaluate_one, wrap};
use graver_ir::{Function, NodeData, Op, Param, ParamFlags, Type};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::memory::{Byte, Memory, bytes_of};

/// Parameters of this many bits in all are tried in every combination.
const EXHAUSTIVE_BITS: u32 = 12;
const BUFFER_SIZE: usize = 512;
/// A pointer argument points this far into its buffer.
const BUFFER_LEAD: u64 = 128;

/// What the memory outside the function holds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Contents {
    Noise,
    /// Small numbers and edge values of this type.
    Numbers(Type),
    Pointers,
}

/// An object that the outside world can read and write.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub start: u64,
    /// Where the pointers in it lead.
    pub next: u64,
    /// It belongs to a `noalias` parameter, so a call reaches it only through a pointer that the function hands out.
    pub is_restricted: bool,
}

/// The same trial can be set up any number of times, in any program.
pub(crate) struct Trial<'a> {
    pub params: &'a [Param],
    /// Numbers that the function mentions, and so may treat specially.
    pub constants: &'a [BigInt],
    pub number: u64,
    pub may_alias: bool,
}

/// How many trials cover all arguments, if that is few.
pub(crate) fn exhaustive_count(params: &[Param]) -> Option<u64> {
    let bits: u32 = params.iter().map(|param| param.ty.total_bits()).sum();
    (bits <= EXHAUSTIVE_BITS).then(|| 1 << bits)
}

pub(crate) fn constants_of(f: &Function) -> Vec<BigInt> {
    let integers = f.values().filter(|&value| f.op(value) == Op::Const && f.ty(value).is_int());
    let number = |value| {
        let bits = Datum::of_constant(f, value, |_| None)?.lanes.swap_remove(0)?;
        Some(graver_eval::signed(&bits, f.ty(value).bits()))
    };
    integers.filter_map(number).collect()
}

impl Trial<'_> {
    pub fn random(&self, purpose: u64) -> SmallRng {
        SmallRng::seed_from_u64(self.number << 32 ^ purpose)
    }

    fn contents(&self) -> Contents {
        use Contents::{Noise, Numbers, Pointers};
        let kinds =
            [Numbers(Type::I32), Pointers, Noise, Numbers(Type::I64), Numbers(Type::I8), Pointers, Numbers(Type::F64)];
        kinds[self.number as usize % kinds.len()]
    }

    /// Makes the arguments, and adds the buffers that they lead to to `regions`.
    pub fn set_up(&self, memory: &mut Memory, regions: &mut Vec<Region>) -> Vec<Datum> {
        let mut random = self.random(0);
        // The first trials take their arguments from the bits of their number.
        let is_exhaustive = exhaustive_count(self.params).is_some_and(|count| self.number < count);
        let mut counter = is_exhaustive.then_some(self.number);
        let mut shared = None;
        let mut args: Vec<Datum> = Vec::new();
        for &Param { ty, attrs } in self.params {
            let arg = if let Some(bits) = &mut counter {
                let arg = Datum::new(Type::int(ty.total_bits()), *bits).reinterpret(ty);
                *bits >>= ty.total_bits();
                arg
            } else if ty.is_ptr() {
                let is_own = attrs.flags.intersects(ParamFlags::NO_ALIAS | ParamFlags::STRUCT_RETURN);
                let may_be_null = !attrs.flags.contains(ParamFlags::NON_NULL) && attrs.bytes == 0;
                let step = attrs.align.bytes().max(if random.random() { 4 } else { 16 });
                let address = match shared {
                    Some(other) if self.may_alias && !is_own && random.random_ratio(1, 3) => {
                        other + step * random.random_range(0..3)
                    }
                    _ if may_be_null && random.random_ratio(1, 16) => 0,
                    _ => self.add_buffer(attrs.bytes as usize, memory, regions, &mut random),
                };
                if attrs.flags.contains(ParamFlags::NO_ALIAS) {
                    let own = regions.iter_mut().filter(|region| region.start + BUFFER_LEAD == address);
                    for region in own {
                        region.is_restricted = true;
                    }
                }
                if !is_own && address != 0 {
                    shared = Some(address);
                }
                Datum::from_lanes(ty, (0..ty.lanes()).map(|lane| Some((address + 16 * u64::from(lane)).into())))
            } else {
                match args.choose(&mut random) {
                    Some(earlier) if earlier.ty == ty && random.random_ratio(1, 8) => earlier.clone(),
                    _ => self.value(ty, &mut random),
                }
            };
            args.push(arg);
        }
        // A function may ignore a poison argument, as a `select` does, and then must go on doing so.
        if !is_exhaustive && self.number % 8 == 7 && !args.is_empty() {
            let index = random.random_range(0..args.len());
            if self.params[index].attrs.bytes == 0 {
                let lane = random.random_range(0..args[index].lanes.len());
                args[index].lanes[lane] = None;
            }
        }
        args
    }

    /// Makes a buffer, and a second one for the pointers in it to lead to. Gives a pointer into the first.
    fn add_buffer(&self, extra: usize, memory: &mut Memory, regions: &mut Vec<Region>, random: &mut SmallRng) -> u64 {
        let [first, second] = [BUFFER_SIZE + extra, BUFFER_SIZE].map(|size| memory.allocate(&vec![0; size]));
        for start in [first, second] {
            let region = Region { start, next: second + BUFFER_LEAD, is_restricted: false };
            self.overwrite(region, memory, random);
            regions.push(region);
        }
        first + BUFFER_LEAD
    }

    /// Gives a region new contents, if it can be written.
    pub fn overwrite(&self, region: Region, memory: &mut Memory, random: &mut SmallRng) {
        let size = memory.snapshot(region.start).len().min(4 * BUFFER_SIZE);
        let word = |bits: u64| bits.to_le_bytes().map(Some).to_vec();
        let palette: Vec<Vec<Byte>> = (0..12)
            .map(|index| match self.contents() {
                Contents::Noise => word(random.random()),
                Contents::Numbers(ty) if index < 6 && ty.is_int() => bytes_of(&Datum::new(ty, index)),
                Contents::Numbers(ty) => bytes_of(&self.value(ty, random)),
                Contents::Pointers => word(if index < 2 { 0 } else { region.next + 16 * (index - 2) }),
            })
            .collect();
        let mut bytes = Vec::with_capacity(size + 8);
        while bytes.len() < size {
            bytes.extend_from_slice(palette.choose(random).expect("a palette"));
        }
        // A constant stays as it is.
        let _ = memory.write(region.start, &bytes[..size]);
    }

    pub fn value(&self, ty: Type, random: &mut SmallRng) -> Datum {
        let element = ty.element();
        let lane = |_| if ty.is_float() { self.float(element, random) } else { self.integer(ty.bits(), random) };
        Datum::from_lanes(ty, (0..ty.lanes()).map(lane))
    }

    fn integer(&self, bits: u32, random: &mut SmallRng) -> Lane {
        // Half of the trials keep to small numbers, which make usable counts and indices.
        let kinds = if self.number.is_multiple_of(2) { 1 } else { 8 };
        let number = match random.random_range(0..kinds) {
            0 => random.random_range(0..10).into(),
            1 => random.random_range(-3..3).into(),
            2 | 3 => self.constants.choose(random).cloned().unwrap_or_default() + random.random_range(-1..2),
            4 => (BigInt::from(1) << (bits - 1)) + random.random_range(-2..2),
            5 => {
                (BigInt::from(random.random_range(-1..2)) << random.random_range(0..bits)) + random.random_range(-1..2)
            }
            _ => Choices::new(random.random_range(2..1 << 24)).bits(bits).into(),
        };
        Some(wrap(&number, bits))
    }

    fn float(&self, ty: Type, random: &mut SmallRng) -> Lane {
        const EDGES: [f64; 10] = [0.0, 0.0, 0.5, 1.0, 1e-310, 1e-40, 3e38, f64::MAX, f64::INFINITY, f64::NAN];
        let magnitude = match random.random_range(0..4) {
            0 | 1 => *EDGES.choose(random).expect("edges"),
            2 => f64::from(random.random_range(0..40)) / 4.0,
            _ => random.random::<f64>() * 2f64.powi(random.random_range(-4..70)),
        };
        let number = Datum::new(Type::F64, if random.random() { -magnitude } else { magnitude }.to_bits());
        evaluate_one(NodeData::new(Op::FpTrunc, ty), &[&number], &mut Choices::default()).ok()?.lanes.swap_remove(0)
    }
}
