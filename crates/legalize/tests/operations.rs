use graver_ir::Type;

use crate::cases::{
    idioms, interleavings, joint_operations, masked_accesses, random_program, shuffles, single_operations,
};
use crate::mock::{LONG_SIMD, MOVES_VECTORS, Mock, SCALAR, SIMD};

const FLOATS: [Type; 6] = [Type::F16, Type::BF16, Type::F32, Type::F64, Type::F80, Type::F128];
const WIDTHS: [u32; 14] = [1, 2, 7, 8, 16, 24, 32, 48, 64, 65, 128, 144, 192, 256];

fn scalars() -> Vec<Type> {
    WIDTHS.map(Type::int).into_iter().chain(FLOATS).chain([Type::PTR]).collect()
}

#[test]
fn every_operation_on_scalars() {
    let types = scalars();
    SCALAR.check(types.iter().flat_map(|&ty| single_operations(ty, &types)), 24);
}

#[test]
fn the_widest_integer() {
    let widest = Type::int(Type::MAX_INT_BITS);
    let cases = single_operations(widest, &[Type::I8, Type::F64]).into_iter();
    let is_quick = |name: &str| !["Div", "Rem", "MulHigh", "MulOverflow"].iter().any(|slow| name.contains(slow));
    SCALAR.check(cases.filter(|case| is_quick(&case.name)), 1);
}

fn check_vectors(target: Mock, lanes: &[u32]) {
    let elements =
        [1, 8, 16, 24, 32, 64, 128].map(Type::int).into_iter().chain([Type::F16, Type::F32, Type::F64, Type::PTR]);
    let elements: Vec<Type> = elements.collect();
    for ty in lanes.iter().flat_map(|&lanes| elements.iter().map(move |element| element.vector(lanes))) {
        target.check(single_operations(ty, &elements), 2);
        target.check(shuffles(ty, 10), 1);
        if ty.bits() > 1 {
            target.check(masked_accesses(ty), 3);
        }
        if ty.is_int() && matches!(ty.bits(), 8 | 32) {
            target.check(interleavings(ty), 1);
            target.check(idioms(ty), 1);
        }
    }
}

#[test]
fn vectors_without_registers() {
    check_vectors(SCALAR, &[1, 3]);
}

#[test]
fn vectors_that_can_only_be_moved() {
    check_vectors(MOVES_VECTORS, &[2, 5]);
}

#[test]
fn vectors_with_masks_in_lanes() {
    check_vectors(SIMD, &[3, 4, 18]);
}

#[test]
fn long_vectors() {
    check_vectors(LONG_SIMD, &[2, 8, 11]);
}

#[test]
fn masks_longer_than_a_word() {
    for target in [SIMD, LONG_SIMD] {
        target.check(single_operations(Type::I1.vector(72), &[Type::I8]), 1);
        target.check(masked_accesses(Type::I8.vector(72)), 1);
        target.check(joint_operations(Type::I32.vector(6)), 2);
    }
}

#[test]
fn random_scalar_programs() {
    let types = |seed: usize| [seed, seed / 3, seed / 7].map(|index| Type::int(WIDTHS[index % WIDTHS.len()]));
    SCALAR.check((0..300).map(|seed| random_program(&types(seed), seed as u64)), 4);
}

#[test]
fn random_vector_programs() {
    let types = |seed: usize| {
        let lanes = [1, 2, 3, 4, 8, 9, 16][seed % 7];
        [seed, seed / 2, seed / 5].map(|index| Type::int([1, 8, 16, 32, 64, 20][index % 6]).vector(lanes))
    };
    for target in [SCALAR, MOVES_VECTORS, SIMD, LONG_SIMD] {
        target.check((0..100).map(|seed| random_program(&types(seed), seed as u64)), 2);
    }
}
