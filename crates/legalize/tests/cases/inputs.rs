//! Buffers full of edge values, and the lanes in them.

use graver_eval::{BigInt, BigUint, Choices, Datum, evaluate_one, is_nan, wrap};
use graver_ir::{NodeData, Op, Type};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::Harness;

/// A lane's bytes, low byte first.
pub type Bits = smallvec::SmallVec<[u8; 16]>;

pub fn buffer(harness: &Harness, random: &mut SmallRng) -> Vec<u8> {
    let mut bytes = vec![0; harness.size];
    random.fill(&mut bytes[..]);
    let mut previous = Datum::default();
    for &(at, ty) in &harness.args {
        let lanes = (0..ty.lanes() as usize).map(|lane| match previous.lanes.get(lane) {
            Some(same) if previous.ty == ty && random.random_ratio(1, 8) => same.clone(),
            _ if ty.is_float() => float(ty.element(), random),
            _ => Some(integer(ty.bits(), &harness.numbers, random)),
        });
        previous = Datum::from_lanes(ty, lanes.collect::<Vec<_>>());
        for (byte, bits) in bytes[at..].iter_mut().zip(previous.regroup(8, ty.store_size() as usize)) {
            *byte = bits.expect("no poison").to_bytes_le()[0];
        }
    }
    bytes
}

fn noise(bits: u32, random: &mut SmallRng) -> BigUint {
    Choices::new(random.random_range(2..1 << 24)).bits(bits)
}

fn integer(bits: u32, numbers: &[Vec<u64>], random: &mut SmallRng) -> BigUint {
    let near = random.random_range(-1..2);
    let number: BigInt = match (random.random_range(0..8), numbers.choose(random)) {
        (0, _) => random.random_range(0..bits).into(),
        (1, _) => random.random_range(-2..3).into(),
        (2 | 3, Some(words)) => words.iter().rev().fold(BigInt::ZERO, |high, &word| (high << 64) + word) + near,
        (2, _) => (BigInt::from(1) << (bits - 1)) + near,
        (3 | 4, _) => (BigInt::from(random.random_range(-3..4)) << random.random_range(0..bits)) + near,
        (5, _) => BigInt::from(noise(bits, random) >> random.random_range(0..bits)) * near,
        _ => noise(bits, random).into(),
    };
    wrap(&number, bits)
}

fn float(ty: Type, random: &mut SmallRng) -> Option<BigUint> {
    const EDGES: [f64; 12] = [
        0.0,
        0.0,
        0.499_999_999_999_999_94,
        0.499_999_97,
        1.0,
        1e-310,
        1e-40,
        1e-6,
        3e38,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    let magnitude = match random.random_range(0..8) {
        // An x87 number with the wrong leading bit is none at all.
        0 if ty != Type::F80 => return Some(noise(ty.bits(), random)),
        1 | 2 => *EDGES.choose(random)?,
        3 | 4 => f64::from(random.random_range(0..40)) / 4.0,
        5 => {
            2f64.powi(*[7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 127].choose(random)?)
                + f64::from(random.random_range(-2..3)) / 2.0
        }
        6 => random.random::<f64>() * 2f64.powi(random.random_range(-4..260)),
        _ => random.random::<f64>() * 2f64.powi(random.random_range(-4..66)),
    };
    let number = Datum::new(Type::F64, if random.random() { -magnitude } else { magnitude }.to_bits());
    evaluate_one(NodeData::new(Op::FpTrunc, ty), &[&number], &mut Choices::default()).ok()?.lanes.swap_remove(0)
}

/// The lanes of the value at the start of `bytes`. Where lanes share bytes, poison in one is taken to spoil all.
pub fn lanes(bytes: &[Option<u8>], ty: Type) -> Vec<Option<Bits>> {
    let bytes = &bytes[..ty.store_size() as usize];
    if ty.bits().is_multiple_of(8) {
        return bytes.chunks(ty.bits() as usize / 8).map(|lane| lane.iter().copied().collect()).collect();
    }
    let whole = bytes.iter().copied().collect::<Option<Vec<u8>>>().map(|bytes| BigUint::from_bytes_le(&bytes));
    let lane =
        |index: u32| Some(wrap(&(whole.as_ref()? >> (index * ty.bits())).into(), ty.bits()).to_bytes_le().into());
    (0..ty.lanes()).map(lane).collect()
}

pub fn without_payload(bits: Bits, ty: Type) -> Bits {
    if ty.is_float() && is_nan(ty, &BigUint::from_bytes_le(&bits)) { Bits::new() } else { bits }
}
