//! Which registers and constants an instruction gets, where inline assembly, features or a convention decide that.

use crate::machine::{AARCH64, TARGETS};
use crate::{LEVELS, Scratch, assert_contains};

/// As with clang, a narrow constant has no sign for a code whose field has none.
#[test]
fn aarch64_constants_are_extended_as_their_code_says() {
    let source = r#"int main(void) {
        unsigned long x = -1;
        asm("and %0, %0, %1" : "+r"(x) : "L"(0xfffffff0u));
        if (x != 0xfffffff0) return 1;
        asm("mov %0, %1" : "=r"(x) : "N"((unsigned short)0xf000));
        if (x != 0xf000) return 2;
        asm("add %0, %0, %1" : "+r"(x) : "I"((unsigned char)200));
        if (x != 0xf000 + 200) return 3;
        asm("add %0, %0, %1" : "+r"(x) : "J"((signed char)-100));
        if (x != 0xf000 + 100) return 4;
        asm("mul %0, %0, %1" : "+r"(x) : "rZ"(0L));
        return x == 0 ? 0 : 5;
    }"#;
    let scratch = Scratch::new().with("a.c", source);
    for level in LEVELS {
        scratch.build_and_run(AARCH64, &format!("{level} a.c"));
    }
}

#[test]
fn a_high_byte_is_not_taken_for_the_low_one() {
    let module = r#"define i8 @flags() {
        %flags = call i8 asm sideeffect "lahf", "={ah}"()
        ret i8 %flags
    }"#;
    assert_contains(&Scratch::new().with("a.ll", module).fail(1, "graver compile a.ll"), "the constraint `{ah}`");
}

#[test]
fn intrinsics_on_integers_need_no_vector_registers() {
    let module = r#"define i32 @twice(i32 %sum, i32 %word) noinline "target-features"="-sse,-sse2,+soft-float,+crc32" {
        call void @llvm.x86.sse2.pause()
        %time = call i64 @llvm.x86.rdtsc()
        %next = call i32 @llvm.x86.sse42.crc32.32.32(i32 %sum, i32 %word)
        %last = call i32 @llvm.x86.sse42.crc32.32.32(i32 %sum, i32 %next)
        %both = xor i32 %last, %sum
        ret i32 %both
    }"#;
    let scratch = Scratch::new().with("a.ll", module);
    for level in LEVELS {
        let code = scratch.run(&format!("graver compile {level} --verify-each a.ll; llvm-objdump-22 -d a.o"));
        for instruction in ["pause", "rdtsc", "crc32"] {
            assert_contains(&code, instruction);
        }
        assert!(!code.contains("xmm"), "{code}");
    }
}

/// Moving the arguments would overwrite `r10`.
#[test]
fn a_tail_call_keeps_what_preserve_most_promises() {
    let doubles =
        ["double %a", "double %b", "double %c", "double %d", "double %e", "double %f", "double %g"].join(", ");
    let module = format!(
        "define preserve_mostcc void @forward({doubles}, double %h, double %on.stack) {{
            musttail call preserve_mostcc void @callee({doubles}, double %on.stack, double %h)
            ret void
        }}
        declare preserve_mostcc void @callee({doubles}, double, double)"
    );
    assert_contains(&Scratch::new().with("a.ll", module).fail(1, "graver compile a.ll"), "arguments on the stack");
}

#[test]
fn a_constant_address_may_be_an_integer() {
    let source = r#"static int numbers[4];
    extern char *const addresses[2];
    int main(void) {
        asm volatile(".pushsection .data\n .balign 8\n .globl addresses\n addresses: .quad %c0, %c1\n .popsection"
                     :: "i"((long)&numbers[1]), "i"((long)numbers + 2));
        return addresses[0] != (char *)&numbers[1] || addresses[1] != (char *)numbers + 2;
    }"#;
    let scratch = Scratch::new().with("a.c", source);
    for target in TARGETS {
        for level in LEVELS {
            scratch.build_and_run(target, &format!("{level} a.c"));
        }
    }
}
