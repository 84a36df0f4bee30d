//! The definitions against the host's own arithmetic.

use graver_ir::{Flags, NodeData, Op, Type};

use crate::{BigInt, Choices, Datum, Failure, evaluate, evaluate_one, is_nan};

fn run(op: Op, flags: Flags, ty: Type, operands: &[&Datum]) -> Result<Datum, Failure> {
    evaluate_one(NodeData::new(op, ty).with_flags(flags), operands, &mut Choices::default())
}

fn samples() -> Vec<u128> {
    let mut random = Choices::new(2);
    let mut samples = vec![0, 1, 2, 7, 64, 127, 128, 1 << 64, 1 << 127, u128::MAX >> 1, u128::MAX, u128::MAX - 1];
    samples.extend((0..12).map(|index| (u128::from(random.word()) << 64 | u128::from(random.word())) >> (index * 10)));
    samples
}

#[test]
fn integers_agree_with_the_host() {
    type Host = fn(u128, u128) -> Option<u128>;
    let cases: &[(Op, Flags, Host)] = &[
        (Op::Add, Flags::NONE, |a, b| Some(a.wrapping_add(b))),
        (Op::Add, Flags::NUW, u128::checked_add),
        (Op::Sub, Flags::NSW, |a, b| (a as i128).checked_sub(b as i128).map(|n| n as u128)),
        (Op::Mul, Flags::NUW, u128::checked_mul),
        (Op::Mul, Flags::NSW, |a, b| (a as i128).checked_mul(b as i128).map(|n| n as u128)),
        (Op::Shl, Flags::NONE, |a, b| (b < 128).then(|| a << b)),
        (Op::AShr, Flags::NONE, |a, b| (b < 128).then(|| (a as i128 >> b) as u128)),
        (Op::LShr, Flags::EXACT, |a, b| (b < 128 && a >> b << b == a).then(|| a >> b)),
        (Op::SAddSat, Flags::NONE, |a, b| Some((a as i128).saturating_add(b as i128) as u128)),
        (Op::USubSat, Flags::NONE, |a, b| Some(a.saturating_sub(b))),
        (Op::SMin, Flags::NONE, |a, b| Some((a as i128).min(b as i128) as u128)),
        (Op::Bswap, Flags::NONE, |a, _| Some(a.swap_bytes())),
        (Op::BitReverse, Flags::NONE, |a, _| Some(a.reverse_bits())),
        (Op::Ctlz, Flags::NONE, |a, _| Some(a.leading_zeros().into())),
        (Op::Cttz, Flags::EDGE_POISON, |a, _| (a != 0).then(|| a.trailing_zeros().into())),
        (Op::Abs, Flags::EDGE_POISON, |a, _| (a as i128).checked_abs().map(|n| n as u128)),
    ];
    let datum = |bits: Option<u128>| bits.map_or(Datum::poison(Type::I128), |bits| Datum::new(Type::I128, bits));
    for a in samples() {
        for b in samples() {
            let x = datum(Some(a));
            let y = datum(Some(b));
            for &(op, flags, host) in cases {
                assert_eq!(run(op, flags, Type::I128, &[&x, &y]), Ok(datum(host(a, b))), "{op:?} {x:?} {y:?}");
            }
            let remainder = (a as i128).checked_rem(b as i128).map(|n| Datum::new(Type::I128, n));
            assert_eq!(run(Op::SRem, Flags::NONE, Type::I128, &[&x, &y]).ok(), remainder);
            let rotated = datum(Some(a.rotate_left(b as u32)));
            assert_eq!(run(Op::Fshl, Flags::NONE, Type::I128, &[&x, &x, &y]), Ok(rotated));
            let (sum, carry) = a.overflowing_add(b);
            let data = NodeData::new(Op::UAddOverflow, Type::I128);
            let results = evaluate(data, Type::I1, &[&x, &y], &mut Choices::default()).unwrap();
            assert_eq!(results[..], [datum(Some(sum)), Datum::new(Type::I1, carry)]);
        }
    }
}

#[test]
fn floats_agree_with_the_host() {
    type Host = fn(f64, f64) -> f64;
    let cases: &[(Op, Host)] = &[
        (Op::FAdd, |a, b| a + b),
        (Op::FDiv, |a, b| a / b),
        (Op::FRem, |a, b| a % b),
        (Op::CopySign, f64::copysign),
        (Op::Sqrt, |a, _| a.sqrt()),
        (Op::Floor, |a, _| a.floor()),
        (Op::Round, |a, _| a.round()),
        (Op::Rint, |a, _| a.round_ties_even()),
    ];
    let mut values = vec![0.0, -0.0, 0.5, -2.5, 3.0, 1e-310, 255.9, -1e30, f64::MAX, f64::INFINITY, f64::NAN];
    values.extend(samples().into_iter().map(|bits| f64::from_bits(bits as u64)));
    let datum = |x: f64| Datum::new(Type::F64, x.to_bits());
    for &a in &values {
        for &b in &values {
            for &(op, host) in cases {
                let result = run(op, Flags::NONE, Type::F64, &[&datum(a), &datum(b)]).unwrap();
                let are_nan = host(a, b).is_nan() && is_nan(Type::F64, result.lanes[0].as_ref().unwrap());
                assert!(are_nan || result == datum(host(a, b)), "{op:?} {a} {b}: {result:?}");
            }
        }
        assert_eq!(run(Op::FpToSiSat, Flags::NONE, Type::I128, &[&datum(a)]), Ok(Datum::new(Type::I128, a as i128)));
        assert_eq!(run(Op::FpToUiSat, Flags::NONE, Type::I8, &[&datum(a)]), Ok(Datum::new(Type::I8, a as u8)));
        if !a.is_nan() {
            let narrow = Datum::new(Type::F32, (a as f32).to_bits());
            assert_eq!(run(Op::FpTrunc, Flags::NONE, Type::F32, &[&datum(a)]), Ok(narrow));
        }
    }
}

#[test]
fn wide_integers_round_once_on_conversion() {
    let convert = |number: BigInt| run(Op::SiToFp, Flags::NONE, Type::F64, &[&Datum::new(Type::int(300), number)]);
    let tie = BigInt::from((1u64 << 53) + 1) << 200u32;
    let expected = |digits: u64| Ok(Datum::new(Type::F64, (digits as f64 * 2f64.powi(200)).to_bits()));
    assert_eq!(convert(tie.clone()), expected(1 << 53));
    assert_eq!(convert(tie + 1), expected((1 << 53) + 2));
}

#[test]
fn a_bitcast_spreads_poison_only_to_the_lanes_that_it_touches() {
    let bytes = Datum::from_lanes(Type::I8.vector(4), [Some(1u8.into()), Some(2u8.into()), None, Some(4u8.into())]);
    let halves = Datum::from_lanes(Type::I16.vector(2), [Some(0x201u16.into()), None]);
    assert_eq!(bytes.reinterpret(halves.ty), halves);
}
