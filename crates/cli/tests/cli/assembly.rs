//! Inline assembly runs in every form of output, or is refused with its reason.

use crate::{LEVELS, Scratch, assert_contains};

#[test]
fn every_kind_of_operand_works() {
    let scratch = Scratch::new().with("a.c", include_str!("assembly.c"));
    assert_eq!(scratch.run("clang-22 -O1 a.c; ./a.out"), "done\n");
    scratch.run("clang-22 -O2 -Xclang -disable-llvm-passes -S -emit-llvm a.c");
    for level in LEVELS {
        assert_eq!(scratch.run(&format!("graver compile {level} --verify-each a.ll; gcc a.o; ./a.out")), "done\n");
    }
    for script in ["graver compile --emit asm a.ll; gcc a.s; ./a.out", "graver run a.ll", "graver cc a.c; ./a.out"] {
        assert_eq!(scratch.run(script), "done\n", "{script}");
    }
}

#[test]
fn rust_writes_intel_syntax() {
    let source = r#"fn main() {
        let (mut sum, values) = (1u64, [20u64, 300]);
        unsafe { std::arch::asm!("add {0}, [{1} + {2}]", inout(reg) sum, in(reg) &values, const 8) };
        unsafe { std::arch::asm!("call {}", sym double, inout("rdi") sum => _, out("rax") sum, clobber_abi("C")) };
        print!("{}", std::hint::black_box(sum));
    }
    extern "C" fn double(x: u64) -> u64 { 2 * x }"#;
    let script = "rustc -O --emit llvm-ir a.rs; graver compile a.ll; libraries=$(rustc --print target-libdir)
        gcc a.o $libraries/libstd-*.so -Wl,-rpath,$libraries; ./a.out";
    assert_eq!(Scratch::new().with("a.rs", source).run(script), "602");
}

fn calling(call: &str) -> Scratch {
    Scratch::new()
        .with("a.ll", format!("define void @f(i64 %x) \"frame-pointer\"=\"all\" {{\n  call {call}\n  ret void\n}}"))
}

#[test]
fn only_instructions_need_an_assembler() {
    let script = "g=$(command -v graver); PATH=/nowhere $g compile a.ll";
    calling(r##"i64 asm sideeffect "# $0\0A.p2align 4", "=r,0"(i64 %x)"##).run(script);
    assert_contains(&calling(r#"void asm sideeffect "nop", ""()"#).fail(1, script), "cannot run `as`");
}

#[test]
fn refusals_have_a_place_and_a_reason() {
    for (call, reason) in [
        (r#""frobnicate", ""()"#, "doesn't assemble"),
        (r#"".pushsection .data; .byte 1; .popsection", ""()"#, "switches sections"),
        (r#"".globl g; g:", ""()"#, "defines a global symbol"),
        (r#""inc $1", "r"(i64 %x)"#, "without its operand 1"),
        (r#""inc ${0:z}", "r"(i64 %x)"#, "modifier `z`"),
        (r#""inc ${0", "r"(i64 %x)"#, "malformed"),
        (r#""", "r,r"(i64 %x)"#, "don't fit"),
        (r#""", "n"(i64 %x)"#, "the constraint `n`"),
        (r#""", "r"(i128 1)"#, "with `i128`"),
        (r#""", "{ax},{ax}"(i64 %x, i64 1)"#, "two values in `rax`"),
        (r#""", "{rbp}"(i64 %x)"#, "that this function reserves"),
        (r#""", "~{rbp}"()"#, "frame needs"),
        (r#""", "~{cr3}"()"#, "overwrites `cr3`"),
    ] {
        let printed = calling(&format!("void asm sideeffect {call}")).fail(1, "graver compile a.ll");
        assert_contains(&printed, reason);
        assert_contains(&printed, "a.ll:2:");
    }
}
