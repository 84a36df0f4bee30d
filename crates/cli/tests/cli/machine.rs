//! Segments, thread-local variables, calls through the global offset table, and target features.

use crate::{Scratch, assert_contains};

#[derive(Clone, Copy)]
pub struct Target {
    pub flag: &'static str,
    /// What stands before a program to run it.
    pub runner: &'static str,
}

pub const X86_64: Target = Target { flag: "--target=x86_64-linux-gnu", runner: "" };
pub const AARCH64: Target = Target { flag: "--target=aarch64-linux-gnu", runner: xtask::QEMU };
pub const TARGETS: [Target; 2] = [X86_64, AARCH64];

impl Scratch {
    #[track_caller]
    pub fn build_and_run(&self, target: Target, arguments: &str) {
        self.run(&format!("graver cc {} {arguments}; {} ./a.out", target.flag, target.runner));
    }

    /// The instructions and relocations that `graver cc` makes.
    #[track_caller]
    pub fn code(&self, target: Target, arguments: &str) -> String {
        let dump = "llvm-objdump-22 -dr --no-show-raw-insn a.o";
        self.run(&format!("graver cc {} -c {arguments} -o a.o; {dump}", target.flag))
    }
}

/// One function of a disassembly.
#[track_caller]
pub fn function<'a>(code: &'a str, name: &str) -> &'a str {
    let (_, rest) = code.split_once(&format!("<{name}>:\n")).unwrap();
    rest.split("\n\n").next().unwrap()
}

/// Each kernel is made for a plain pointer and for one into `fs`, and both must do the same.
const SEGMENTS: &str = r#"
#include <string.h>
typedef float floats __attribute__((vector_size(32), aligned(4)));
struct block { long at[40]; };
static long increment(long x) { return x + 1; }
#define AT(type, offset) (*(type SPACE *)(p + (offset)))
#define KERNELS(K) \
    K(fold, return n * AT(long, 8) + AT(int, 4 * n) / AT(char, 3) + (AT(short, 2) < n ? AT(long, 16) : n)) \
    K(update, AT(int, 4) += n; AT(char, 9) ^= 3; AT(long, 16) = 7; return AT(long, 24) & 1L << 40 ? 1 : 2) \
    K(address, char SPACE *volatile q = p + 8 * n + 4; return q - p) \
    K(atomic, long old = 1; __atomic_fetch_or(&AT(int, 0), 64, 5); __atomic_store_n(&AT(int, 4), 1, 5); \
        __atomic_compare_exchange_n(&AT(long, 8), &old, 2, 0, 5, 5); return old + __atomic_fetch_nand(&AT(int, 16), 5, 5)) \
    K(real, AT(double, 0) = n; AT(long double, 16) = AT(double, 0) * 3.L; return AT(long double, 16) + AT(double, 0)) \
    K(wide, AT(__int128, 16) += AT(__int128, 32); AT(floats, 64) = -AT(floats, 128); return 0) \
    K(loop, long sum = 0; for (int i = 0; i < 8 * n; i++) sum += AT(int, 4 * i)++; return sum) \
    K(masked, for (int i = 0; i < 8 * n; i++) if (AT(int, 4 * i) & 1) AT(int, 256 + 4 * i) = i; return 0) \
    K(gather, int sum = 0; for (int i = 0; i < 8 * n; i++) sum += AT(int, AT(unsigned char, i) & 60); return sum) \
    K(fill, for (int i = 0; i < 9 * n; i++) AT(char, i) = 0; return 0) \
    K(copy, struct block b = AT(struct block, 8); AT(struct block, 128) = b; return b.at[n]) \
    K(call, typedef long (*callee)(long); volatile callee SPACE *to = &AT(callee, 0); *to = increment; n = (*to)(n); *to = 0; return n) \
    K(assembly, __asm__("addl $1, %0" : "+m"(AT(int, 4 * n))); return 0)
#define SPACE
#define PLAIN(name, ...) __attribute__((noinline)) long name(char *p, long n) { __VA_ARGS__; }
KERNELS(PLAIN)
#undef SPACE
#define SPACE __seg_fs
#define RELATIVE(name, ...) __attribute__((noinline)) long name##_fs(char SPACE *p, long n) { __VA_ARGS__; }
KERNELS(RELATIVE)
_Alignas(64) __thread char own[512]; _Alignas(64) char plain[512];
int main(void) {
    char SPACE *p = (char SPACE *)((long)own - *(long SPACE *)0);
    int number = 0;
#define COMPARE(name, ...) \
    for (int i = 0; i < 512; i++) own[i] = plain[i] = 37 * i + 1; \
    number++; \
    if (name(plain, 7) != name##_fs(p, 7) || memcmp(own, plain, 512)) return number;
    KERNELS(COMPARE)
}
"#;

#[test]
fn every_kind_of_access_keeps_its_segment() {
    let scratch = Scratch::new().with("a.c", SEGMENTS);
    for flags in ["-O0", "-O2", "-O2 -march=native"] {
        scratch.build_and_run(X86_64, &format!("{flags} a.c"));
    }
}

#[test]
fn each_address_space_has_its_prefix() {
    let module = "declare void @take(ptr addrspace(256) byval([400 x i8]))
        define void @f(ptr addrspace(256) %g, ptr addrspace(258) %s, <16 x i1> %mask) {
          call void @llvm.prefetch(ptr addrspace(258) %s, i32 0, i32 3, i32 1)
          %v = load <16 x i32>, ptr addrspace(256) %g
          call void @llvm.masked.store(<16 x i32> %v, ptr addrspace(258) align 4 %s, <16 x i1> %mask)
          call void @take(ptr addrspace(256) byval([400 x i8]) %g)
          ret void
        }";
    let code = Scratch::new().with("a.ll", module).run("graver compile --cpu x86-64-v4 a.ll; llvm-objdump-22 -d a.o");
    for expected in ["prefetcht0\t%ss:(", "vmovups\t%gs:(", "%ss:(%rsi) {%k", "movsb\t%gs:(%rsi)"] {
        assert_contains(&code, expected);
    }
}

const LIBRARY: &str = r#"
#include <stdlib.h>
__thread int count = 5;
struct block { char at[4000]; };
void copy(struct block *to, struct block *from) { *to = *from; }
int parse(const char *text) { char b[16]; __asm__ volatile("" :: "r"(b)); return atoi(text) + ++count; }
void release(void *p) { free(p); }
"#;

#[test]
fn calls_can_avoid_the_procedure_linkage_table() {
    let main =
        "int parse(const char *); void release(void *); int main(void) { release(0); return parse(\"4\") != 10; }";
    let scratch = Scratch::new().with("a.c", LIBRARY).with("main.c", main);
    let flags = "-O2 -fPIC -fno-plt -fstack-protector-strong";
    for target in TARGETS {
        let code = scratch.code(target, &format!("{flags} a.c"));
        assert!(!["PLT32", "CALL26", "JUMP26"].iter().any(|kind| code.contains(kind)), "{code}");
        // The linker rewrites the sequences in an executable, and leaves them in a library.
        scratch.build_and_run(target, "main.c a.o");
        scratch.run(&format!("graver cc {} -shared a.o -o a.so", target.flag));
        scratch.build_and_run(target, "main.c ./a.so");
    }
}

#[test]
fn thread_locals_can_use_descriptors() {
    let main = "int parse(const char *); int main(void) { return parse(\"4\") != 10; }";
    let scratch = Scratch::new().with("a.c", LIBRARY).with("main.c", main);
    let code = scratch.code(X86_64, "-O2 -fPIC -mtls-dialect=gnu2 a.c");
    assert_contains(&code, "R_X86_64_TLSDESC_CALL");
    scratch.build_and_run(X86_64, "main.c a.o");
    scratch.run("graver cc -shared a.o -o a.so");
    scratch.build_and_run(X86_64, "main.c ./a.so");
}

#[test]
fn features_that_restrict_the_code_are_honoured_or_refused() {
    let source = "__thread long t; long f(long *p, long n) { return t + p[0] * p[1]; }";
    let scratch = Scratch::new().with("a.c", source).with("x87.c", "long double f(long double x) { return x * x; }");
    assert_contains(&scratch.code(AARCH64, "-O2 -mtp=el1 a.c"), "TPIDR_EL1");
    let code = scratch.code(AARCH64, "-O2 -mfix-cortex-a53-835769 a.c");
    let before_sum = code.lines().take_while(|line| !line.contains("madd")).last();
    assert_contains(before_sum.unwrap(), "nop");
    assert!(!scratch.code(AARCH64, "-O2 -ffixed-x2 -ffixed-x3 a.c").contains("x2"));
    scratch.code(X86_64, "-mno-x87 a.c");

    for (target, arguments, expected) in [
        (AARCH64, "-ffixed-x1 a.c", "reserves"),
        (AARCH64, "-mexecute-only a.c", "execute-only"),
        (AARCH64, "-mstrict-align a.c", "strict-align"),
        (X86_64, "-mretpoline a.c", "retpoline"),
        (X86_64, "-Xclang -target-feature -Xclang -x87 x87.c", "x87"),
    ] {
        assert_contains(&scratch.fail(1, &format!("graver cc {} -c {arguments}", target.flag)), expected);
    }
}

/// No register is left for an offset that a store can't hold.
#[test]
fn a_tail_call_with_too_many_arguments_to_move_is_refused() {
    let both = "[2500 x i64] %a, [2500 x i64] %b";
    let module = format!("declare void @g({both}) define void @f({both}) {{ musttail call void @g({both}) ret void }}");
    let message = Scratch::new().with("a.ll", module).fail(1, &format!("graver compile -O0 {} a.ll", AARCH64.flag));
    assert_contains(&message, "`musttail` call with these arguments on the stack");
}

#[test]
fn a_long_chain_of_negations_needs_no_deep_stack() {
    let links: String = (0..50_000).map(|index| format!("%c{} = xor i1 %c{index}, true\n", index + 1)).collect();
    let module = format!("define i32 @f(i1 %c0) {{\n{links} %r = select i1 %c50000, i32 3, i32 4\n ret i32 %r }}");
    let scratch = Scratch::new().with("a.ll", module);
    for target in TARGETS {
        scratch.run(&format!("ulimit -s 1024; graver compile -j1 -O0 {} a.ll", target.flag));
    }
}
