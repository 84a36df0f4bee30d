//! Programs of any size, in the shapes that make compilers quadratic or exhaust their stacks. Each prints a checksum.

mod expansions;
mod passes;
mod structure;

use self::expansions::*;
use self::passes::*;
use self::structure::*;

pub struct Shape {
    pub name: &'static str,
    /// A count of its repeated parts that is past the optimizer's budgets, and still compiles quickly.
    pub count: usize,
    /// The body of `@run`, and then any other definitions.
    text: fn(usize) -> [String; 2],
}

macro_rules! shapes {
    ($($shape:ident $count:literal)*) => {
        pub const SHAPES: &[Shape] = &[$(Shape { name: stringify!($shape), count: $count, text: $shape }),*];
    };
}

shapes! {
    one_block 3000  many_live 3000  nested_branches 1500  nested_loops 1000  sibling_loops 800  state_machine 1500
    computed_goto 1000  irreducible 1500  variables_at_a_join 1500  lifetimes 2000  cleanups 1000  wide_landing_pad 1000
    catch_types 2000  call_chain 2000  forced_chain 2000  doubling_calls 1500  long_strings 3000
    square_roots 1500  atomic_loops 2000  masked_loads 2000  wide_divisions 300
    wide_loop 500  adjacent_stores 2000  long_sum 2000  sibling_nests 200  noalias_calls 400  suspensions 500
    debug_variables 1000  repeated_tests 1000  switch_tables 500  overwritten_stores 1000  small_allocations 1000
    copies 1000  wide_struct 2000  bounds_checks 1500  twin_functions 1000  private_globals 1500
    folding_cases 3000  chain_after_a_wide_phi 1000  described_spills 1000  coroutine_variables 800  size_questions 1000
    spills_after_setjmp 1000
}

/// `@mix` adds to the checksum, and gives a value that no pass can know.
const FRAME: &str = r#"
@sum = global i64 1
@memory = global [1024 x i64] zeroinitializer
@format = constant [5 x i8] c"%lx\0A\00"
declare i32 @printf(ptr, ...)
declare i64 @strlen(ptr)
declare i32 @__gcc_personality_v0(...)
define weak i64 @mix(i64 %x) {
  %old = load i64, ptr @sum
  %product = mul i64 %old, 6364136223846793005
  %both = xor i64 %product, %x
  %new = call i64 @llvm.fshl.i64(i64 %both, i64 %both, i64 29)
  store i64 %new, ptr @sum
  ret i64 %new
}
define weak void @mix_from(ptr %p) {
  %x = load i64, ptr %p
  call i64 @mix(i64 %x)
  ret void
}
define i32 @main() {
  %x = call i64 @mix(i64 7)
  %result = call i64 @run(i64 %x)
  %sum = call i64 @mix(i64 %result)
  call i32 (ptr, ...) @printf(ptr @format, i64 %sum)
  ret i32 0
}
"#;

impl Shape {
    pub fn program(&self, count: usize) -> String {
        let [body, others] = (self.text)(count);
        format!(
            "{FRAME}define i64 @run(i64 %x) noinline personality ptr @__gcc_personality_v0 {{\nentry:\n{body}}}\n{others}"
        )
    }
}

/// Repeats a template, in which `#` stands for the number of the repetition and `^` for the next number.
fn each(count: usize, template: &str) -> String {
    (0..count).map(|i| template.replace('#', &i.to_string()).replace('^', &(i + 1).to_string()) + "\n").collect()
}

fn list(count: usize, template: &str) -> String {
    each(count, template).lines().collect::<Vec<_>>().join(", ")
}

fn alone(body: String) -> [String; 2] {
    [body, String::new()]
}
