//! Programs that are past the optimizer's budgets. `cargo xtask bench scale` times them.

use xtask::shapes::{SHAPES, Shape};

use crate::{Scratch, assert_contains};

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

#[test]
fn rewrites_of_quadratic_size_are_given_up() {
    let remains = [
        ("variables_at_a_join", " = alloca "),
        ("forced_chain", "define internal i64 @f"),
        ("wide_landing_pad", "invoke void @many_calls"),
        ("long_strings", "call i64 @strlen"),
    ];
    for (name, remainder) in remains {
        let shape = SHAPES.iter().find(|shape| shape.name == name).unwrap();
        assert_contains(&scratch(shape).run("graver compile --emit ir a.ll -o -"), remainder);
    }
}
