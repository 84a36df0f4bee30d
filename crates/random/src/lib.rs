//! Random programs in LLVM IR that check themselves.
//!
//! A program has one defined behaviour by construction: divisors are guarded, loops burn fuel, addresses stay inside
//! their objects, and poison never gets past the `select` that shields it. Its function `@run` mixes what it computes
//! into a checksum, and `@main` returns 0 if that is the one that the reference interpreter found.
//!
//! Each seed first picks a [`palette`] of a few types and a size, so that rare combinations meet often.

macro_rules! emit {
    ($body:ident, $ty:expr, $($text:tt)*) => {{
        let text = format!($($text)*);
        $body.instruction($ty, &text)
    }};
}

mod body;
mod floats;
mod flow;
mod integers;
mod memory;
mod module;
mod palette;
mod statements;
mod vectors;

use graver_interp::{Machine, Program, Stop};
use graver_ir::{Bodies, Module};
use rand::SeedableRng;
use rand::rngs::SmallRng;

/// The text of a module, which names no target.
///
/// # Panics
///
/// If graver can't read the program or finds it undefined, which is a fault of the one or of this crate.
pub fn program(seed: u64) -> String {
    let text = module::generate(&mut SmallRng::seed_from_u64(seed));
    let (module, bodies) = graver_llvm::read(text.as_bytes()).unwrap_or_else(|error| panic!("{error:?}\n{text}"));
    let expected = interpret(&module, &bodies, "run").unwrap_or_else(|stop| panic!("{stop}\n{text}")) as i64;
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

/// One module that holds several programs. Its `@main` returns 0 if all of theirs do.
pub fn joined<'a>(programs: impl IntoIterator<Item = &'a str>) -> String {
    let (mut text, mut calls, mut status) = (String::new(), String::new(), "0".to_owned());
    for (index, program) in programs.into_iter().enumerate() {
        let prefix = format!("@p{index}.");
        let renamed = program.replace('@', &prefix).replace("%record", &format!("%p{index}.record"));
        text += &renamed.replace(&format!("{prefix}llvm."), "@llvm.");
        calls += &format!("  %one{index} = call i32 {prefix}main()\n  %all{index} = or i32 {status}, %one{index}\n");
        status = format!("%all{index}");
    }
    format!("{text}\ndefine i32 @main() {{\n{calls}  ret i32 {status}\n}}\n")
}

/// What a function without parameters returns.
pub fn interpret(module: &Module, bodies: &Bodies, function: &str) -> Result<u64, Stop> {
    let program = Program::new(module, bodies);
    let results = Machine::new(&program).with_step_limit(50_000_000).call(function, &[])?;
    results[0].to_u64().ok_or(Stop::Undefined("a checksum that is poison"))
}
