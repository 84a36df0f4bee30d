use graver_ir::values::KnownBits;
use graver_ir::{Flags, Op, sign_extend};

use crate::{binary_operations, evaluate, pairs, result_table, unary_operations};

const MAX_BITS: u32 = 4;

/// An element of the lattice, and the numbers that it stands for.
struct Element {
    known: KnownBits,
    members: Vec<u64>,
}

pub fn admits(known: KnownBits, number: u64) -> bool {
    let sign_copies = sign_extend(number, known.bits) >> (known.bits - known.sign_bits);
    number & known.zeros == 0 && number & known.ones == known.ones && matches!(sign_copies, 0 | -1)
}

fn all_elements(bits: u32) -> Vec<Element> {
    let numbers: Vec<u64> = (0..1 << bits).collect();
    let mut elements = Vec::<Element>::new();
    for (&zeros, &ones) in pairs(&numbers) {
        for sign_bits in 1..=bits {
            let known = KnownBits::new(bits, zeros, ones).with_sign_bits(sign_bits);
            if !known.has_conflict() && elements.iter().all(|other| other.known != known) {
                let members = numbers.iter().copied().filter(|&x| admits(known, x)).collect();
                elements.push(Element { known, members });
            }
        }
    }
    elements
}

#[test]
fn bounds_enclose_the_members() {
    for bits in 1..=MAX_BITS {
        for Element { known, members } in all_elements(bits) {
            let unsigned = members.iter().map(|&x| i128::from(x));
            let signed = members.iter().map(|&x| i128::from(sign_extend(x, bits)));
            assert_eq!(known.unsigned_bounds(), (unsigned.clone().min().unwrap(), unsigned.max().unwrap()));
            let (least, greatest) = known.signed_bounds();
            assert!(signed.clone().all(|x| (least..=greatest).contains(&x)), "{known:?}");
            assert_eq!(known.is_non_negative(), signed.clone().all(|x| x >= 0), "{known:?}");
        }
    }
}

#[test]
fn join_and_meet_lose_no_member() {
    for bits in 1..=MAX_BITS {
        for (a, b) in pairs(&all_elements(bits)) {
            let mut either = a.members.iter().chain(&b.members);
            let mut both = a.members.iter().filter(|x| b.members.contains(x));
            assert!(either.all(|&x| admits(a.known.join(b.known), x)), "{:?} {:?}", a.known, b.known);
            assert!(both.all(|&x| admits(a.known.meet(b.known), x)), "{:?} {:?}", a.known, b.known);
        }
    }
}

#[test]
fn binary_results_have_their_known_bits() {
    for bits in 1..=MAX_BITS {
        let elements = all_elements(bits);
        for data in binary_operations(bits) {
            let table = result_table(data);
            for (a, b) in pairs(&elements) {
                let known = KnownBits::of_binary(data.op, data.flags, a.known, b.known);
                for &x in &a.members {
                    let mut results = b.members.iter().filter_map(|&y| table[x as usize][y as usize]);
                    assert!(results.all(|result| admits(known, result)), "{data:?} {:?} {:?}", a.known, b.known);
                }
            }
        }
    }
}

#[test]
fn unary_results_have_their_known_bits() {
    for bits in 1..=MAX_BITS {
        let elements = all_elements(bits);
        for data in unary_operations(bits) {
            for a in &elements {
                let known = KnownBits::of_unary(data.op, data.flags, a.known, data.ty.bits());
                let mut results = a.members.iter().filter_map(|&x| evaluate(data, bits, &[x]));
                assert!(results.all(|result| admits(known, result)), "{data:?} {:?}", a.known);
            }
        }
    }
}

#[test]
fn swapping_bytes_moves_their_known_bits() {
    let swapped = KnownBits::of_unary(Op::Bswap, Flags::NONE, KnownBits::new(16, 0x00f0, 0x0301), 16);
    assert_eq!(swapped, KnownBits::new(16, 0xf000, 0x0103));
}
