use graver_driver::{Input, Unit};
use graver_interp::{Program, Stop};
use graver_ir::Type;
use graver_opt::Level;
use xtask::effort;

use crate::cases::{
    Case, Harness, idioms, interleavings, joint_operations, masked_accesses, random_program, shuffles,
    single_operations,
};
use crate::native::{can_run, compile};
use crate::runner::Runner;

const SSE2: &str = "";
const V2: &str = "+sse4.2";
const AVX: &str = "+avx";
const V3: &str = "+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+movbe";
const AVX512F: &str = "+avx512f";
const V4: &str = "+avx512bw,+avx512dq,+avx512vl,+avx512cd,+bmi,+bmi2,+lzcnt";
const ICE_LAKE: &str = "+avx512dq,+avx512vl,+avx512cd,+avx512vbmi,+avx512bitalg,+avx512vpopcntdq";

const ELEMENTS: [Type; 9] =
    [Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::F16, Type::F32, Type::F64, Type::PTR];

fn check(features: &str, level: Level, cases: impl IntoIterator<Item = Case>, trials: u64) {
    let mut unit = Unit::default();
    let harnesses: Vec<_> =
        cases.into_iter().map(|case| Harness::new(case, &mut unit.module, &mut unit.bodies)).collect();
    let object = compile(Input::Unit(Box::new(unit.clone())), level, features).unwrap_or_else(|error| {
        let mentions = |harness: &&Harness| {
            (0..2).any(|before| error.contains(&format!("\"f{}\"", harness.entry.as_u32() - before)))
        };
        panic!("with `{features}`, {:?}: {error}", harnesses.iter().find(mentions).map(|harness| &harness.name));
    });
    if !can_run(features) {
        return;
    }
    let mut runner = Runner::new(graver_platform::Arch::X86_64, &object);
    let original = Program::new(&unit.module, &unit.bodies);
    let failures = harnesses.iter().filter_map(|harness| {
        let name = String::from_utf8_lossy(&unit.module.symbols[harness.entry].name);
        let run =
            |input: &[u8]| Ok(runner.call(&name, input).map_err(Stop::Unsupported)?.into_iter().map(Some).collect());
        harness.check(&original, trials * effort(), run).err().map(|failure| format!("{name}: {failure:.300}"))
    });
    let failures: Vec<String> = failures.collect();
    assert!(
        failures.is_empty(),
        "{} fail with `{features}`:\n{}",
        failures.len(),
        failures[..failures.len().min(20)].join("\n")
    );
}

#[test]
fn scalars() {
    let floats = [Type::F16, Type::F32, Type::F64, Type::F80, Type::F128, Type::PTR];
    let types: Vec<Type> = [1, 8, 16, 24, 32, 64, 128].map(Type::int).into_iter().chain(floats).collect();
    for features in [SSE2, V3] {
        check(features, Level::O0, types.iter().flat_map(|&ty| single_operations(ty, &types)), 12);
    }
}

/// `sizes` are in bytes. A mask has as many lanes as a vector of `i32`.
fn check_vectors(features: &str, sizes: &[u32]) {
    let of_size = |size: u32| {
        ELEMENTS.map(|element| {
            element.vector((size / element.store_size().max(if element == Type::I1 { 4 } else { 1 })).max(2))
        })
    };
    let types: Vec<Type> = sizes.iter().flat_map(|&size| of_size(size)).collect();
    let computes = |ty: &&Type| ty.element() != Type::F16 || ty.lanes() <= 4;
    check(features, Level::O0, types.iter().filter(computes).flat_map(|&ty| single_operations(ty, &ELEMENTS)), 2);
    check(features, Level::O0, types.iter().flat_map(|&ty| shuffles(ty, 40 * effort())), 1);
    check(features, Level::O0, types.iter().filter(|ty| ty.bits() > 1).flat_map(|&ty| masked_accesses(ty)), 2);
    let has_arithmetic = |ty: &&Type| ty.bits() > 1 && !ty.is_ptr() && ty.element() != Type::F16;
    check(features, Level::O1, types.iter().filter(has_arithmetic).flat_map(|&ty| joint_operations(ty)), 2);
    let has_members = |ty: &&Type| ty.is_int() && ty.bits() > 1;
    check(features, Level::O1, types.iter().filter(has_members).flat_map(|&ty| interleavings(ty)), 1);
    let long = types.iter().filter(has_members).flat_map(|&ty| [ty, ty.vector((4 * ty.lanes()).min(64))]);
    check(features, Level::O1, long.flat_map(idioms), 2);
    let program = |seed: usize| {
        let lanes = [2, 3, 4, 8, 16, 32, 64][seed % 7];
        random_program(&[seed, seed / 2, seed / 5].map(|index| ELEMENTS[index % 5].vector(lanes)), seed as u64)
    };
    for level in [Level::O0, Level::O2] {
        check(features, level, (0..50 * effort() as usize).map(program), 1);
    }
}

#[test]
fn vectors_with_sse2() {
    check_vectors(SSE2, &[4, 16]);
}

#[test]
fn vectors_with_sse4() {
    check_vectors(V2, &[8, 16]);
}

#[test]
fn vectors_with_avx() {
    check_vectors(AVX, &[32]);
}

#[test]
fn vectors_with_avx2() {
    check_vectors(V3, &[16, 32]);
}

#[test]
fn vectors_with_only_the_foundation_of_avx512() {
    check_vectors(AVX512F, &[64]);
}

#[test]
fn vectors_with_avx512() {
    check_vectors(V4, &[8, 64]);
}

#[test]
fn vectors_with_later_extensions_of_avx512() {
    check_vectors(ICE_LAKE, &[32]);
}
