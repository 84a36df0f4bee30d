//! Programs that are past the optimizer's budgets. `cargo xtask bench scale` times them.

use xtask::shapes::{SHAPES, Shape};

use crate::{Scratch, assert_contains};

fn named(name: &str) -> &'static Shape {
    SHAPES.iter().find(|shape| shape.name == name).unwrap()
}

fn scratch(shape: &Shape) -> Scratch {
    Scratch::new().with("a.ll", shape.program(shape.count))
}

#[test]
fn code_stays_correct_where_a_pass_gives_up() {
    for shape in SHAPES {
        let run = |level| scratch(shape).run(&format!("ulimit -s 1024; graver run -j1 {level} a.ll"));
        assert_eq!(run("-O2"), run("-O0"), "{}", shape.name);
    }
}

/// The instructions that graver runs, which unlike its time are the same on every run.
fn work(shape: &Shape, count: usize, flags: &str) -> u64 {
    let counter = "valgrind --quiet --tool=cachegrind --cache-sim=no --cachegrind-out-file=counts";
    let script = format!("{counter} graver compile -j1 {flags} a.ll; sed -n 's/^summary: //p' counts");
    Scratch::new().with("a.ll", shape.program(count)).run(&script).trim().parse().unwrap()
}

/// Twice the input is 2.2 times the work if that is n log n, and 4 times if it is quadratic.
fn assert_near_linear<'a>(shapes: impl IntoIterator<Item = &'a Shape>, flags: &str) {
    const MAX_GROWTH: f64 = 2.4;
    let growth = |shape: &Shape| work(shape, 2 * shape.count, flags) as f64 / work(shape, shape.count, flags) as f64;
    let growths = shapes.into_iter().map(|shape| (shape.name, growth(shape)));
    let steep: Vec<_> = growths.filter(|&(_, growth)| growth > MAX_GROWTH).collect();
    assert_eq!(steep, []);
}

#[test]
fn optimizing_takes_near_linear_work() {
    assert_near_linear(SHAPES, "-O3");
}

#[test]
fn counting_without_optimizing_takes_near_linear_work() {
    let shapes = [
        "many_live",
        "state_machine",
        "computed_goto",
        "irreducible",
        "cleanups",
        "debug_variables",
        "described_spills",
        "spills_after_setjmp",
    ]
    .map(named);
    assert_near_linear(shapes, "-O0 --profile-generate=counts --target aarch64-linux-gnu");
}

#[test]
fn rewrites_of_quadratic_size_are_given_up() {
    let remains = [
        ("variables_at_a_join", " = alloca "),
        ("forced_chain", "define internal i64 @f"),
        ("wide_landing_pad", "invoke void @many_calls"),
        ("long_strings", "call i64 @strlen"),
    ];
    for (name, remainder) in remains {
        assert_contains(&scratch(named(name)).run("graver compile --emit ir a.ll -o -"), remainder);
    }
}
