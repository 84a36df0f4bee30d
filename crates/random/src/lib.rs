//! Random programs in LLVM IR that check themselves.
//!
//! A program has one defined behaviour by construction: divisors are guarded, loops burn fuel, addresses stay inside
//! their objects, and poison never gets past the `select` that shields it. Its function `@run` mixes what it computes
//! into a checksum, and `@main` returns 0 if that is the one that the reference interpreter found.
//!
//! Each seed first picks a [`palette`] of a few types, a few features and a size, so that rare combinations meet often.
//! A program may throw C++ exceptions, so it is linked with `-lstdc++`, besides `-lm` and `-latomic`.

macro_rules! emit {
    ($body:ident, $ty:expr, $($text:tt)*) => {{
        let text = format!($($text)*);
        $body.instruction($ty, &text)
    }};
}

mod accessors;
mod addresses;
mod aliasing;
mod arbitrary;
mod arrays;
mod body;
mod calls;
mod copies;
mod equal_pointers;
mod failures;
mod floats;
mod flow;
mod integers;
mod join;
mod lanes;
mod lifetimes;
mod lookups;
mod mappings;
mod memory;
mod merges;
mod module;
mod neighbours;
mod palette;
mod places;
mod retyping;
mod scope;
mod statements;
mod undefined;
mod vectors;

use graver_interp::{Choices, Machine, Program, Stop};
use graver_ir::{Bodies, Module};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::palette::Palette;
pub use equal_pointers::is_miscompiled_by_llvm;
pub use join::joined;

const STEP_LIMIT: u64 = 50_000_000;

/// The text of a module, which names no target.
///
/// # Panics
///
/// If graver can't read the program or finds it undefined, which is a fault of the one or of this crate.
pub fn program(seed: u64) -> String {
    let mut random = SmallRng::seed_from_u64(seed);
    self_checking(seed, &module::generate(&Palette::new(&mut random), &mut random))
}

/// As [`program`], but of little else than loops over arrays, and nests of them.
pub fn loop_program(seed: u64) -> String {
    let mut random = SmallRng::seed_from_u64(seed);
    self_checking(seed, &module::generate(&Palette::for_loops(&mut random), &mut random))
}

fn self_checking(seed: u64, text: &str) -> String {
    let (module, bodies) = graver_llvm::read(text.as_bytes()).unwrap_or_else(|error| panic!("{error:?}\n{text}"));
    let program = Program::new(&module, &bodies);
    let checksum = result(Machine::new(&program).with_undef_as_poison(), "run");
    let expected = checksum.unwrap_or_else(|stop| panic!("program {seed}: {stop}\n{text}")) as i64;
    format!(
        "; Random program {seed}\n{text}
define i32 @main() {{
  %sum = call i64 @run()
  %differs = icmp ne i64 %sum, {expected}
  %status = zext i1 %differs to i32
  ret i32 %status
}}
"
    )
}

/// What a function without parameters returns. Whatever the IR leaves open is arbitrary, and seldom zero.
pub fn interpret(module: &Module, bodies: &Bodies, function: &str) -> Result<u64, Stop> {
    let program = Program::new(module, bodies);
    result(Machine::new(&program).with_choices(Choices::new(2)), function)
}

fn result(machine: Machine, function: &str) -> Result<u64, Stop> {
    let results = machine.with_step_limit(STEP_LIMIT).call(function, &[])?;
    results[0].to_u64().ok_or(Stop::Undefined("a checksum that is poison"))
}
