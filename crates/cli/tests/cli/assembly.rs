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
        (r#""nop; .COMM g, 4", ""()"#, "the directive `.comm`"),
        (r#"".globl k; .set k, 3", ""()"#, "not a global label"),
        (r#"".symver f, f@V1", ""()"#, "the directive `.symver`"),
        (r#"".irp d,.hidden; \5Cd g; .endr; call g", ""()"#, "visibility"),
        (r#"".cfi_undefined %rip", ""()"#, "the directive `.cfi_undefined`"),
        (r#"".ifndef once; nop; .endif", ""()"#, "the directive `.ifndef`"),
        (r#"".size f, 4", ""()"#, "a symbol that it doesn't define"),
        (r#"".org 64", ""()"#, "from the section's start"),
        (r#"". = 64", ""()"#, "from the section's start"),
        (r#"".subsection 1; nop", ""()"#, "ends in another section"),
        (r#"".previous; nop; .previous", ""()"#, "follows no switch"),
        (r#"".pushsection .text; nop; .popsection", ""()"#, "the section `.text`"),
        (r#"".pushsection s, 1; nop; .popsection", ""()"#, "a subsection of another section"),
        (r#"".pushsection s; .byte 1; .balign 4; .popsection", ""()"#, "how its part of a section starts"),
        (r#"".pushsection s,\22aG\22,@progbits,g,comdat; nop; .popsection", ""()"#, "a group"),
        (r#"".long ${:uid}", ""()"#, "outside a label"),
        (r#""f: nop", ""()"#, "defines `f`"),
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

#[test]
fn statements_share_no_names_or_macros() {
    for (first, second, reason) in [
        (".set k, 1", "mov $k, %eax", "defines `k` for use outside"),
        ("there: nop", "jmp there", "defines `there` for use outside"),
        (".macro pause; nop; .endm", "pause", "the macro `pause`"),
    ] {
        let scratch = Scratch::new().with("a.c", format!("void f(void) {{ asm(\"{first}\"); asm(\"{second}\"); }}"));
        assert_contains(&scratch.fail(1, "graver cc -c a.c"), reason);
    }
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
