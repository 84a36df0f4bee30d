//! Calling conventions, against gcc and clang in both directions.

use xtask::signatures::{Dialect, LAST_LINE, SUPPORT, Sides, in_c, in_ir};
use xtask::targets::Target;

use crate::{Scratch, assert_contains};

const X86_64: &str = "x86_64-linux-gnu";
const AARCH64: &str = "aarch64-linux-gnu";

fn runner(target: &str) -> &'static str {
    if target == AARCH64 { xtask::QEMU } else { "" }
}

/// The seeds make none of the rare signatures on which the other compiler disagrees with clang's front end.
fn check_against(other: &str, target: &str, Sides { extension, callees, callers }: Sides) {
    let scratch = Scratch::new()
        .with(&format!("callees.{extension}"), callees)
        .with(&format!("callers.{extension}"), callers)
        .with("support.c", SUPPORT);
    scratch.run(&format!("{other} -w -c support.c callees.{extension} callers.{extension}"));
    let graver = if extension == "c" { "graver cc -w -c" } else { "graver compile --verify-each" };
    for level in ["-O0", "-O2"] {
        for (ours, theirs) in [("callees", "callers"), ("callers", "callees")] {
            scratch.run(&format!("{graver} --target={target} {level} {ours}.{extension} -o ours.o"));
            let printed = scratch.run(&format!("{target}-gcc ours.o {theirs}.o support.o; {} ./a.out", runner(target)));
            assert_eq!(printed, LAST_LINE, "graver's {ours} at {level}");
        }
    }
}

/// Its optimizer would take the kept values out of their registers.
fn clang(target: &str) -> String {
    format!("clang-22 --target={target} -O1 -Xclang -disable-llvm-passes")
}

#[test]
fn system_v() {
    check_against("gcc -O1 -Wno-psabi", X86_64, in_c(2, 150, Dialect::Common));
}

#[test]
fn aapcs64() {
    check_against("aarch64-linux-gnu-gcc -O1 -Wno-psabi", AARCH64, in_c(2, 150, Dialect::Common));
}

#[test]
fn clangs_extensions() {
    for target in [X86_64, AARCH64] {
        check_against(&clang(target), target, in_c(1, 30, Dialect::Clang));
    }
}

#[test]
fn types_that_only_llvm_defines() {
    check_against(&clang(X86_64), X86_64, in_ir(1, 30, Target::X86_64, "x86-64"));
    check_against(&clang(AARCH64), AARCH64, in_ir(1, 30, Target::Aarch64, "generic"));
}

#[test]
fn a_variadic_call_passes_long_vectors_on_the_stack() {
    let source = "typedef double wide __attribute__((vector_size(32)));
        void take(int, ...);
        void give(wide *v) { take(1, *v); }";
    let code = Scratch::new().with("a.c", source).run("graver cc -O2 -mavx -c a.c; llvm-objdump-22 -d a.o");
    assert_contains(&code, ", (%rsp)");
}

#[test]
fn floats_keep_their_bits_in_x87_registers() {
    let module = "
        define {double, double, double, float} @give(double %d, float %f) noinline {
          %third = insertvalue {double, double, double, float} zeroinitializer, double %d, 2
          %all = insertvalue {double, double, double, float} %third, float %f, 3
          ret {double, double, double, float} %all
        }
        define void @round_trip(ptr %d, ptr %f) {
          %d0 = load double, ptr %d
          %f0 = load float, ptr %f
          %all = call {double, double, double, float} @give(double %d0, float %f0)
          %d1 = extractvalue {double, double, double, float} %all, 2
          %f1 = extractvalue {double, double, double, float} %all, 3
          store double %d1, ptr %d
          store float %f1, ptr %f
          ret void
        }";
    let main = r#"
        int printf(const char *, ...);
        void round_trip(long *, int *);
        void show(long d, int f) { round_trip(&d, &f); printf("%lx %x\n", d, f); }
        int main(void) { show(0xfff0000000000123, 0x7f800456); show(0x7ff8000000000001, 0xffc00002); show(1, 1); }"#;
    let scratch = Scratch::new().with("a.ll", module).with("main.c", main);
    for level in crate::LEVELS {
        let printed = scratch.run(&format!("graver compile {level} a.ll; gcc main.c a.o; ./a.out"));
        assert_eq!(printed, "fff0000000000123 7f800456\n7ff8000000000001 ffc00002\n1 1\n");
    }
}

#[test]
fn a_tail_call_passes_on_results_in_pieces_or_in_memory() {
    for ty in ["<4 x i8>", "<3 x double>", "<8 x i1>", "i24", "[9 x i64]", "<64 x i32>"] {
        let module = format!(
            "declare {ty} @next({ty})
            define {ty} @f({ty} %x) {{
              %r = musttail call {ty} @next({ty} %x)
              ret {ty} %r
            }}"
        );
        let scratch = Scratch::new().with("a.ll", module);
        for (target, jump) in [(X86_64, "jmp"), (AARCH64, "R_AARCH64_JUMP26")] {
            assert_contains(
                &scratch.run(&format!("graver compile --target {target} a.ll; llvm-objdump-22 -dr a.o")),
                jump,
            );
        }
    }
}

#[test]
fn results_in_memory_come_back_from_an_invoke() {
    let module = "
        declare i32 @__gcc_personality_v0(...)
        define {i8, i128, <3 x i1>, [8 x i64]} @give(i128 %x) noinline memory(none) {
          %r = insertvalue {i8, i128, <3 x i1>, [8 x i64]} zeroinitializer, i128 %x, 1
          ret {i8, i128, <3 x i1>, [8 x i64]} %r
        }
        @callee = global ptr @give
        define i32 @main() personality ptr @__gcc_personality_v0 {
          %callee = load volatile ptr, ptr @callee
          %r = invoke {i8, i128, <3 x i1>, [8 x i64]} %callee(i128 -7) memory(none) to label %done unwind label %pad
        done:
          %x = extractvalue {i8, i128, <3 x i1>, [8 x i64]} %r, 1
          %wrong = icmp ne i128 %x, -7
          %status = zext i1 %wrong to i32
          ret i32 %status
        pad:
          %caught = landingpad {ptr, i32} cleanup
          ret i32 2
        }";
    let scratch = Scratch::new().with("a.ll", module);
    for target in [X86_64, AARCH64] {
        for level in crate::LEVELS {
            let compile = format!("graver compile --verify-each --target {target} {level} a.ll");
            scratch.run(&format!("{compile}; {target}-gcc a.o; {} ./a.out", runner(target)));
        }
    }
}

/// Their leaves don't lie where those of a flat struct would.
#[test]
fn nested_and_packed_results_in_memory() {
    let words = "[9 x i64]";
    for ty in [format!("{{ {{ i64, i8 }}, i8, {words} }}"), format!("<{{ {{ i64, i8 }}, i8, {words} }}>")] {
        let callee = format!(
            "define {ty} @give(i8 %x) {{
              %a = insertvalue {ty} zeroinitializer, i8 %x, 1
              %b = insertvalue {ty} %a, i64 30, 2, 8
              ret {ty} %b
            }}"
        );
        let caller = format!(
            "declare {ty} @give(i8)
            define i32 @main() {{
              %all = call {ty} @give(i8 12)
              %byte = extractvalue {ty} %all, 1
              %word = extractvalue {ty} %all, 2, 8
              %low = zext i8 %byte to i32
              %high = trunc i64 %word to i32
              %sum = add i32 %low, %high
              ret i32 %sum
            }}"
        );
        for target in [X86_64, AARCH64] {
            check_against_llc(target, &callee, &caller);
        }
    }
}

#[test]
fn only_an_array_takes_its_stated_alignment_on_the_stack() {
    for (ty, align, value) in [
        ("[1 x <2 x double>]", 8, "[<2 x double> <double 42.0, double 1.0>]"),
        ("[2 x double]", 16, "[double 42.0, double 1.0]"),
        ("<2 x double>", 8, "<double 42.0, double 1.0>"),
        ("double", 16, "42.0"),
    ] {
        let callee = format!(
            "define i32 @take([8 x double], double, {ty} alignstack({align}) %x) {{
              %room = alloca {ty}
              store {ty} %x, ptr %room
              %first = load double, ptr %room
              %number = fptosi double %first to i32
              ret i32 %number
            }}"
        );
        let caller = format!(
            "declare i32 @take([8 x double], double, {ty} alignstack({align}))
            define i32 @main() {{
              %number = call i32 @take([8 x double] zeroinitializer, double 0.0, {ty} alignstack({align}) {value})
              ret i32 %number
            }}"
        );
        check_against_llc(AARCH64, &callee, &caller);
    }
}

/// Links each side, as it is and as graver prints it, with LLVM's code for the other. `main` must return 42.
fn check_against_llc(target: &str, callee: &str, caller: &str) {
    let scratch = Scratch::new().with("callee.ll", callee).with("caller.ll", caller);
    for (ours, theirs) in [("callee", "caller"), ("caller", "callee")] {
        scratch.run(&format!("llc-22 -mtriple={target} --relocation-model=pic -filetype=obj {theirs}.ll"));
        // Printed IR has only the leaves of aggregates, and must still say the same.
        scratch.run(&format!("graver compile --emit ir {ours}.ll -o printed.ll"));
        for input in [ours, "printed"] {
            scratch.run(&format!("graver compile --verify-each --target={target} {input}.ll -o ours.o"));
            let run = format!("{target}-gcc ours.o {theirs}.o; {} ./a.out || echo $?", runner(target));
            assert_eq!(scratch.run(&run), "42\n", "graver's {input} on {target}:\n{callee}");
        }
    }
}
