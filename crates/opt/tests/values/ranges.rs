use graver_ir::values::{IntRange, KnownBits};
use graver_ir::{IntPred, low_mask, sign_extend};

use crate::{binary_operations, evaluate, known_bits, pairs, result_table, unary_operations};

const MAX_BITS: u32 = 3;

fn all_ranges(bits: u32) -> Vec<IntRange> {
    let numbers: Vec<u64> = (0..1 << bits).collect();
    pairs(&numbers).map(|(&first, &last)| IntRange::between(first, last, bits)).collect()
}

fn members(range: IntRange) -> impl Iterator<Item = u64> + Clone {
    (0..=range.span()).map(move |step| (range.first() + step) & low_mask(range.bits()))
}

/// A bit for each number.
fn set_of(numbers: impl IntoIterator<Item = u64>) -> u64 {
    numbers.into_iter().fold(0, |set, number| set | 1 << number)
}

fn member_set(range: impl Into<Option<IntRange>>) -> u64 {
    range.into().map_or(0, |range| set_of(members(range)))
}

#[test]
fn queries_describe_the_members() {
    for bits in 1..=MAX_BITS + 1 {
        for range in all_ranges(bits) {
            let signed = members(range).map(|x| sign_extend(x, bits));
            assert_eq!(range.signed(), (signed.clone().min().unwrap(), signed.clone().max().unwrap()));
            assert_eq!(range.unsigned(), (members(range).min().unwrap(), members(range).max().unwrap()));
            assert_eq!(range.is_non_negative(), signed.clone().all(|x| x >= 0), "{range:?}");
            assert_eq!(set_of((0..1 << bits).filter(|&x| range.contains(x))), member_set(range));
            assert_eq!(member_set(range.complement()), low_mask(1 << bits) & !member_set(range));
            assert_eq!(member_set(range.minus(1)), set_of(members(range).map(|x| x.wrapping_sub(1) & low_mask(bits))));
            assert!(members(range).all(|x| known_bits::admits(KnownBits::in_range(range), x)), "{range:?}");
        }
    }
}

#[test]
fn set_operations_lose_no_member_and_are_as_tight_as_promised() {
    for bits in 1..=MAX_BITS {
        let ranges = all_ranges(bits);
        let sets: Vec<u64> = ranges.iter().map(|&range| member_set(range)).collect();
        for (&a, &b) in pairs(&ranges) {
            let either = member_set(a) | member_set(b);
            let both = member_set(a) & member_set(b);
            let is_range = sets.contains(&either);
            let smallest = sets.iter().filter(|&&set| either & !set == 0).map(|set| set.count_ones()).min();
            assert_eq!(either & !member_set(a.union(b)), 0, "{a:?} {b:?}");
            assert_eq!(Some(member_set(a.union(b)).count_ones()), smallest, "{a:?} {b:?}");
            assert_eq!(a.exact_union(b).map(member_set), is_range.then_some(either), "{a:?} {b:?}");
            assert_eq!(a.includes(b), both == member_set(b), "{a:?} {b:?}");
            assert_eq!(a.intersect(b).is_some(), both != 0, "{a:?} {b:?}");
            assert_eq!(both & !member_set(a.intersect(b)), 0, "{a:?} {b:?}");
            if sets.contains(&both) {
                assert_eq!(member_set(a.intersect(b)), both, "{a:?} {b:?}");
            }
        }
    }
}

#[test]
fn comparisons_are_decided_exactly() {
    for bits in 1..=MAX_BITS {
        for (&a, &b) in pairs(&all_ranges(bits)) {
            for pred in IntPred::ALL {
                let mut outcomes = members(a).flat_map(|x| members(b).map(move |y| pred.holds(x, y, bits)));
                let first = outcomes.next().unwrap();
                let expected = outcomes.all(|outcome| outcome == first).then_some(first);
                assert_eq!(a.compare(pred, b), expected, "{a:?} {pred:?} {b:?}");
            }
        }
    }
}

#[test]
fn ranges_and_comparisons_convert_exactly() {
    for bits in 1..=MAX_BITS + 1 {
        let accepted = |pred: IntPred, bound| set_of((0..1 << bits).filter(|&x| pred.holds(x, bound, bits)));
        for pred in IntPred::ALL {
            for bound in 0..1 << bits {
                let range = IntRange::of_comparison(pred, bound, bits);
                assert_eq!(member_set(range), accepted(pred, bound), "{pred:?} {bound}");
                assert!(range.is_none_or(|range| range.as_comparison().is_some()), "{range:?}");
            }
        }
        for range in all_ranges(bits) {
            if let Some((pred, bound)) = range.as_comparison() {
                assert_eq!(accepted(pred, bound), member_set(range), "{range:?}");
            }
        }
    }
}

#[test]
fn the_widest_ranges_do_not_overflow() {
    let negative = IntRange::between(1 << 63, u64::MAX, 64);
    let positive = IntRange::between(1, u64::MAX >> 1, 64);
    assert_eq!(negative.signed(), (i64::MIN, -1));
    assert_eq!(negative.union(positive), IntRange::nonzero(64));
    assert_eq!(IntRange::nonzero(64).complement(), Some(IntRange::only(0, 64)));
    assert!(IntRange::nonzero(64).union(IntRange::only(0, 64)).is_full());
    assert_eq!(negative.compare(IntPred::Slt, positive), Some(true));
    assert_eq!(IntRange::full(64).compare(IntPred::Ugt, IntRange::only(u64::MAX, 64)), Some(false));

    let ranges = [negative, positive, IntRange::full(64), IntRange::only(63, 64), IntRange::between(u64::MAX, 1, 64)];
    for data in binary_operations(64) {
        for (&a, &b) in pairs(&ranges) {
            let range = IntRange::of_binary(data.op, data.flags, a, b);
            for operands in [[a.first(), b.first()], [a.first(), b.last()], [a.last(), b.first()], [a.last(), b.last()]]
            {
                let result = evaluate(data, 64, &operands);
                assert!(result.is_none_or(|result| range.contains(result)), "{data:?} {a:?} {b:?}");
            }
        }
    }
}

#[test]
fn binary_results_stay_within_their_range() {
    for bits in 1..=MAX_BITS {
        let ranges = all_ranges(bits);
        for data in binary_operations(bits) {
            let table = &result_table(data);
            for (&a, &b) in pairs(&ranges) {
                let range = IntRange::of_binary(data.op, data.flags, a, b);
                let mut results =
                    members(a).flat_map(|x| members(b).filter_map(move |y| table[x as usize][y as usize]));
                assert!(results.all(|result| range.contains(result)), "{data:?} {a:?} {b:?}");
            }
        }
    }
}

#[test]
fn unary_results_stay_within_their_range() {
    for bits in 1..=MAX_BITS + 1 {
        for data in unary_operations(bits) {
            for a in all_ranges(bits) {
                let range = IntRange::of_unary(data.op, data.flags, a, data.ty.bits());
                let mut results = members(a).filter_map(|x| evaluate(data, bits, &[x]));
                assert!(results.all(|result| range.contains(result)), "{data:?} {a:?}");
            }
        }
    }
}
