//! Inline assembly runs in every form of output, or is refused with its reason.

use crate::machine::{AARCH64, TARGETS, X86_64, function};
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
        let mut sum = 1u64;
        let values = [20u64, 300];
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
        (r#"".globl f; f:", ""()"#, "defines `f` a second time"),
        (r#"".org 64", ""()"#, "from the section's start"),
        (r#"". = 64", ""()"#, "from the section's start"),
        (r#"".subsection 1; nop", ""()"#, "ends in another section"),
        (r#"".previous; nop; .previous", ""()"#, "follows no switch"),
        (r#""f: nop", ""()"#, "`f' is already defined"),
        (r#"".cfi_signal_frame", ""()"#, "the directive `.cfi_signal_frame`"),
        (r#"".ifdef f; nop; .endif", ""()"#, "whose size depends on"),
        (r#""jmp ${0:l}", "!i"()"#, "must be a `callbr`"),
        (r#""jmp graver.exit.0", ""()"#, "a name that graver reserves"),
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

/// Builds and runs a program that checks itself, as an object and as assembly.
fn check_program(source: &str) -> Scratch {
    let scratch = Scratch::new().with("a.c", source);
    for (target, gcc) in [(X86_64, "gcc"), (AARCH64, "aarch64-linux-gnu-gcc")] {
        scratch.build_and_run(target, "-O0 a.c");
        scratch.build_and_run(target, "-O2 -g -ffunction-sections a.c");
        scratch.run(&format!("graver cc {} -O2 -S a.c; {gcc} a.s; {} ./a.out", target.flag, target.runner));
    }
    scratch
}

#[test]
fn asm_goto_jumps() {
    let scratch = check_program(include_str!("goto.c"));
    scratch.run("clang-22 -O2 -Xclang -disable-llvm-passes -S -emit-llvm -DIN_MEMORY a.c; graver run a.ll");
    scratch.run("graver compile --verify-each a.ll; gcc a.o; ./a.out");
    scratch.run("graver opt a.ll -o b.ll; opt-22 -passes=verify -disable-output b.ll; graver run b.ll");
}

#[test]
fn asm_goto_branches_straight_to_its_label() {
    let source = r#"void seldom(void);
        static inline int is_on(void) { asm goto("jz %l0" : : : : on); return 0; on: return 1; }
        void f(void) { if (is_on()) seldom(); }"#;
    let code = Scratch::new().with("a.c", source).code(X86_64, "-O2 a.c");
    assert!(!["test", "cmp", "mov", "xor"].iter().any(|word| function(&code, "f").contains(word)), "{code}");
}

#[test]
fn labels_come_from_old_clang_and_from_rust() {
    let c = r#"int main(int n) { asm goto("inc %0; jmp %l[to]" : "+r"(n) : : : to); return 1; to: return 0; }"#;
    let rust = r#"#[unsafe(naked)] extern "C" fn next(_: u64) -> u64 { std::arch::naked_asm!("lea rax, [rdi+1] // one more", "ret") }
        fn main() { let mut hit = 0; unsafe { std::arch::asm!("jmp {}", label { hit = next(4) }) } print!("{hit}") }"#;
    let scratch = Scratch::new().with("a.c", c).with("a.rs", rust);
    scratch.run("for form in -S -c; do clang-14 -w $form -emit-llvm a.c -o a.ir; graver run a.ir; done");
    let script = "rustc -O --emit llvm-bc a.rs; graver compile a.bc; libraries=$(rustc --print target-libdir)
        gcc a.o $libraries/libstd-*.so -Wl,-rpath,$libraries; ./a.out";
    assert_eq!(scratch.run(script), "5");
}

/// That is how Rust writes `clobber_abi`.
#[test]
fn an_unread_output_may_be_in_any_register() {
    let arm = calling(r#"{i64, i64, i64} asm sideeffect "bl f", "={x16},={x17},={lr}"()"#);
    assert_contains(&arm.run("graver compile --target aarch64 a.ll; llvm-objdump-22 -d a.o"), "x30");
    calling(r#"{float, i16} asm sideeffect "nop", "={xmm20},={k0}"()"#).run("graver compile a.ll");
}

#[test]
fn statements_see_the_assembly_around_them() {
    check_program(include_str!("surroundings.c"));
}

#[test]
fn module_assembly_may_give_a_section_other_flags() {
    check_program(
        r#"asm(".pushsection table,\"aw\"; .p2align 2; .long 1; .popsection");
        __attribute__((section("table"))) const int entry = 2;
        extern const int __start_table[];
        int main(void) { return __start_table[0] + __start_table[1] != 3; }"#,
    );
}

#[test]
fn a_number_of_the_modules_assembly_has_no_slot() {
    let source = r#"asm(".equ number, 42"); extern char number[]; long f(void) { return (long)number; }"#;
    let scratch = Scratch::new().with("a.c", source);
    for target in ["x86_64", "aarch64"] {
        let script = format!("graver cc --target={target}-linux-gnu -fPIC -c a.c");
        assert_contains(&scratch.fail(1, &script), "sets to a number");
    }
}

#[test]
fn a_statement_that_needs_its_place_is_refused_in_memory() {
    let scratch = calling(r#"void asm sideeffect ".comm g, 4", ""()"#);
    assert_contains(&scratch.fail(1, "graver run a.ll"), "in memory, inline assembly with the directive `.comm`");
}

#[test]
fn assembly_takes_a_hand_in_frames() {
    check_program(include_str!("frames.c"));
}

#[test]
fn a_naked_function_is_only_its_assembly() {
    let module = r#"define internal i32 @naked(i32 %unused) naked alwaysinline sspreq "frame-pointer"="all" {
          call void asm sideeffect "lea 1(%rdi), %eax; ret", ""()
          unreachable
        }
        define i32 @main() {
          %status = call i32 @naked(i32 6)
          ret i32 %status
        }"#;
    let needy = "define void @f() naked {\n  %x = alloca i8\n  store volatile i8 0, ptr %x\n  ret void\n}";
    let scratch = Scratch::new().with("a.ll", module).with("needy.ll", needy);
    for level in LEVELS {
        scratch.fail(7, &format!("graver run {level} a.ll"));
    }
    assert_contains(&scratch.fail(1, "graver compile needy.ll"), "a naked function that needs a stack frame");
}

#[test]
fn probes_of_systemtap_are_noted() {
    let source = r#"#include <sys/sdt.h>
        static long counter;
        inline __attribute__((noinline)) int shared(int x) { STAP_PROBE1(app, in_group, x); return x; }
        int main(int n, char **) { STAP_PROBE3(app, start, n, counter++, 5); STAP_PROBE(app, end); return shared(n) - 1; }"#;
    let other = source.replace("int main", "int other");
    let scratch = Scratch::new().with("a.cpp", source).with("b.cpp", other);
    for target in TARGETS {
        let headers = "-idirafter /usr/include/$(gcc -print-multiarch)";
        scratch.build_and_run(target, &format!("-O2 -fno-exceptions {headers} a.cpp b.cpp"));
        let notes = scratch.run("readelf -n a.out");
        assert_eq!(notes.matches("Provider: app").count(), 5, "{notes}");
        assert_contains(&notes, "Arguments: -4@");
    }
}

#[test]
fn a_register_variable_needs_a_reserved_register() {
    let module = |features: &str| {
        format!(
            r#"target triple = "aarch64-linux-gnu"
            define i64 @f() "target-features"="{features}" {{
              call void @llvm.write_register.i64(metadata !0, i64 7)
              %x = call i64 @llvm.read_register.i64(metadata !0)
              ret i64 %x
            }}
            !0 = !{{!"x18"}}"#
        )
    };
    let scratch = Scratch::new().with("a.ll", module("+reserve-x18")).with("b.ll", module("+neon"));
    assert_contains(&scratch.run("graver compile a.ll; llvm-objdump-22 -d a.o"), "mov\tx0, x18");
    assert_contains(&scratch.fail(1, "graver compile b.ll"), "without `-ffixed-x18`");
}

/// Each function of `placement.c` checks one way in which a statement reaches beyond its instructions.
#[test]
fn every_part_of_a_statement_has_its_place() {
    let scratch = Scratch::new().with("a.c", include_str!("placement.c"));
    for (target, runner) in [("x86_64", ""), ("aarch64", "qemu-aarch64 -L /usr/aarch64-linux-gnu")] {
        let clang = format!("clang-22 --target={target}-linux-gnu");
        let graver = format!("graver cc --target={target}-linux-gnu");
        for build in [
            format!("{clang} -O0 a.c"),
            format!("{graver} -O0 a.c"),
            format!("{graver} -O2 -g -ffunction-sections a.c -Wl,--gc-sections"),
            format!("{graver} -O2 -DWITH_MODULE_ASSEMBLY a.c"),
            format!("{graver} -O2 -DWITH_MODULE_ASSEMBLY -DFOR_GNU_TOOLS -S a.c; {target}-linux-gnu-gcc a.s"),
            format!("{graver} -O0 -DFOR_GNU_TOOLS -S a.c; {target}-linux-gnu-gcc a.s"),
        ] {
            assert_eq!(scratch.run(&format!("{build}; {runner} ./a.out")), "done\n", "{build}");
        }
    }
    assert_eq!(
        scratch.run("clang-22 -O2 -Xclang -disable-llvm-passes -S -emit-llvm -DIN_MEMORY a.c; graver run a.ll"),
        "done\n"
    );
}

#[test]
fn assembly_output_has_statements_as_written() {
    let source = r#"long table[4];
        void f(void) {
          asm volatile("\n.ascii \"->SIZE %c0 %c1\"" :: "i"(sizeof table), "i"(table));
          asm volatile("/* only a remark */");
          asm volatile("NOP /* and one beside code */");
        }"#;
    let scratch = Scratch::new().with("a.c", source);
    for target in ["x86_64", "aarch64"] {
        let graver = format!("graver cc --target={target}-linux-gnu -O2 a.c");
        let text = scratch.run(&format!("{graver} -S -o -"));
        for line in ["\n.ascii \"->SIZE 32 table\"\n", "\t/* only a remark */\n", "\tNOP /* and one beside code */\n"] {
            assert_contains(&text, line);
        }
        assert_contains(&scratch.run(&format!("{graver} -c; strings a.o")), "->SIZE 32 table");
    }
}

#[test]
fn data_among_instructions_is_marked() {
    let source = r#"long f(void) { long r; asm("ldr %0, =0x123456789" : "=r"(r)); return r; }"#;
    let script = "graver cc --target=aarch64-linux-gnu -O2 -c a.c; llvm-objdump-22 -d a.o";
    let listing = Scratch::new().with("a.c", source).run(script);
    assert_contains(&listing, ".word\t0x23456789");
    assert_contains(&listing, "ret");
}

#[test]
fn memory_operands_keep_their_segment() {
    let source = r#"int main(void) {
          void *self, *again;
          long volatile zero = 0;
          asm("mov %1, %0" : "=r"(self) : "m"(*(void *__seg_fs *)0));
          asm("mov %1, %0" : "=r"(again) : "m"(((void *__seg_fs *)0)[zero]));
          return self != again || self != *(void **)self;
        }"#;
    let scratch = Scratch::new().with("a.c", source);
    for level in LEVELS {
        scratch.run(&format!("graver cc {level} a.c; ./a.out"));
    }
}
