//! Stack protectors, probes and control-flow protection, beside clang's.

use crate::machine::{AARCH64, TARGETS, X86_64, function};
use crate::{Scratch, assert_contains};

const LEVELS: [&str; 2] = ["-O0", "-O2"];

const LAYOUT: &str = r#"
#define KEEP(p) ({ char *kept = (char *)(p); __asm__ volatile("" : "+r"(kept) :: "memory"); kept; })
struct calls { void (*first)(void), (*second)(void), (*third)(void), (*fourth)(void), (*fifth)(void); };
#define ORDERED(extra) { \
    struct calls taken; char large[16]; char small[4]; extra; \
    return KEEP(&taken) < KEEP(small) && KEEP(small) < KEEP(large); }
__attribute__((noinline)) int plain(int n) ORDERED()
__attribute__((noinline)) int dynamic(int n) ORDERED(KEEP(__builtin_alloca(n)))
__attribute__((noinline)) int realigned(int n) ORDERED(_Alignas(128) long wide; KEEP(&wide))
// The structure and the second array are never alive together, yet the first array must not reach the structure.
__attribute__((noinline)) int shared(int n) {
    char always[16]; char *taken;
    { struct calls scoped; taken = KEEP(&scoped); }
    { char other[64]; KEEP(other); }
    return taken < KEEP(always);
}
int main(void) { return !plain(8) | !dynamic(8) << 1 | !realigned(8) << 2 | !shared(8) << 3; }
"#;

#[test]
fn arrays_lie_between_the_canary_and_other_variables() {
    let scratch = Scratch::new().with("a.c", LAYOUT);
    for target in TARGETS {
        for level in LEVELS {
            scratch.build_and_run(target, &format!("{level} -fstack-protector-strong a.c"));
        }
    }
}

const CANDIDATES: &str = r#"
void use(void *);
void bytes(void) { char a[8]; use(a); }
void few_bytes(void) { char a[4]; use(a); }
void words(void) { int a[8]; use(a); }
void nested(void) { struct { int n; struct { char a[8]; } inner; } s; use(&s); }
void scalar(void) { int x; use(&x); }
void variable(int n) { int a[n]; use(a); }
int nothing(int x) { return x; }
"#;

#[test]
fn every_function_that_clang_protects_is_protected() {
    let scratch = Scratch::new().with("a.c", CANDIDATES);
    let protected = |compiler: &str, flags: &str| {
        let code = scratch.run(&format!("{compiler} -O2 {flags} -c a.c; llvm-objdump-22 -dr a.o"));
        let names = ["bytes", "few_bytes", "words", "nested", "scalar", "variable", "nothing"];
        names.map(|name| (name, function(&code, name).contains("__stack_chk_fail")))
    };
    for flags in [
        "-fstack-protector",
        "-fstack-protector --param=ssp-buffer-size=4",
        "-fstack-protector-strong",
        "-fstack-protector-all",
    ] {
        assert_eq!(protected("graver cc", flags), protected("clang-22", flags), "{flags}");
    }
}

const OVERFLOWS: &str = r#"
#include <cstring>
#include <unistd.h>
extern "C" void __stack_chk_fail() { _exit(0); }
__attribute__((noinline)) void spoil(char *p) { volatile int n = 24; memset(p, 1, n); }
__attribute__((noinline)) int next(int) { _exit(1); }
int (*volatile onwards)(int) = next;
struct Cleanup { ~Cleanup() { __asm__ volatile(""); } };
void (*volatile thrower)() = [] { throw 1; };
__attribute__((noinline)) int returns() { char b[16]; spoil(b); return 1; }
__attribute__((noinline)) int jumps(int x) { { char b[16]; spoil(b); } [[clang::musttail]] return onwards(x); }
__attribute__((noinline)) void throws() { char b[16]; spoil(b); throw 1; }
__attribute__((noinline)) void resumes() { Cleanup cleanup; char b[16]; spoil(b); thrower(); }
int main(int, char **arguments) {
    try {
        switch (*arguments[1]) { case '0': returns(); break; case '1': jumps(0); break; case '2': throws(); default: resumes(); }
    } catch (int) {}
    _exit(2);
}
"#;

#[test]
fn every_way_out_checks_the_canary() {
    let scratch = Scratch::new().with("a.cpp", OVERFLOWS);
    for target in TARGETS {
        let build = format!("graver c++ {} -O2 -fstack-protector-strong a.cpp", target.flag);
        scratch.run(&format!("{build}; for way in 0 1 2 3; do {} ./a.out $way; done", target.runner));
    }
}

#[test]
fn the_canary_comes_from_where_it_is_asked_for() {
    let scratch = Scratch::new().with("a.c", "void use(char *); void f(void) { char b[32]; use(b); }");
    let guard = "-mstack-protector-guard";
    for (target, flags, expected) in [
        (X86_64, String::new(), "%fs:0x28"),
        (X86_64, format!("{guard}-reg=gs {guard}-offset=16"), "%gs:0x10"),
        (X86_64, format!("{guard}=global"), "__stack_chk_guard"),
        (AARCH64, String::new(), "LO12_NC\t__stack_chk_guard"),
        (AARCH64, format!("{guard}=sysreg {guard}-reg=sp_el0 {guard}-offset=1000"), "SP_EL0"),
    ] {
        let code = scratch.code(target, &format!("-O2 -fstack-protector-all {flags} a.c"));
        // Once for the store and once for the check: nothing is kept in between.
        assert_eq!(code.matches(expected).count(), 2, "{code}");
    }
}

/// Runs each function on stacks that end at many distances from a guard page, below which lies more memory.
const GUARD_PAGE: &str = r#"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
enum { PAGE = 4096, ROOM = 256 * PAGE };
static char *guard; static sigjmp_buf caught; static volatile int bytes = 20 * PAGE, few = PAGE - 64;
static void on_fault(int signal) { siglongjmp(caught, 1); }
__attribute__((noinline)) static void arrive(void *p) {
    if ((char *)__builtin_frame_address(0) < guard) _exit(1);
    __asm__ volatile("" :: "r"(p) : "memory");
}
struct big { char at[12 * PAGE]; } big;
__attribute__((noinline)) void take(struct big copy) { arrive(&copy); }
static void page(void) { char b[PAGE - 8]; arrive(b); }
static void pages(void) { char b[3 * PAGE]; arrive(b); }
static void many_pages(void) { char b[20 * PAGE]; arrive(b); }
static void aligned(void) { _Alignas(16 * PAGE) char b[16]; arrive(b); }
static void aligned_page(void) { _Alignas(PAGE / 2) char b[PAGE - 64]; arrive(b); }
static void dynamic(void) { arrive(__builtin_alloca(bytes)); }
static void dynamic_after_fixed(void) { char b[960], *p = __builtin_alloca(few); __asm__ volatile("" :: "r"(b)); arrive(p); }
static void dynamic_aligned(void) { arrive(__builtin_alloca_with_align(few, 8 * 16 * PAGE)); }
static void arguments(void) { take(big); }
int main(void) {
    static char spare[16 * PAGE]; static ucontext_t home, context; static int faults;
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, 0);
    char *room = mmap(0, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    guard = (char *)((unsigned long)(room + ROOM / 2) & -16ul * PAGE) + 8 * PAGE;
    mprotect(guard, PAGE, PROT_NONE);
    static void (*const all[])(void) =
        {page, pages, many_pages, aligned, aligned_page, dynamic, dynamic_after_fixed, dynamic_aligned, arguments};
    for (volatile int which = 0; which < sizeof all / sizeof *all; which++, faults = 0) {
        for (volatile int size = 64; size < 2 * PAGE; size += 16) {
            getcontext(&context);
            context.uc_stack = (stack_t){.ss_sp = guard + PAGE, .ss_size = size};
            context.uc_link = &home;
            makecontext(&context, all[which], 0);
            if (sigsetjmp(caught, 1)) faults++; else swapcontext(&home, &context);
        }
        if (!faults) return 2;
    }
}
"#;

#[test]
fn no_frame_steps_over_a_guard_page() {
    let scratch = Scratch::new().with("a.c", GUARD_PAGE);
    for target in TARGETS {
        for level in LEVELS {
            scratch.build_and_run(target, &format!("{level} -fstack-clash-protection a.c"));
        }
    }
}

#[test]
fn probes_keep_to_the_interval() {
    let scratch = Scratch::new().with("a.c", "void use(char *); void f(void) { char b[3000]; use(b); }");
    let flags = "-O2 -fstack-clash-protection -mstack-probe-size=1024 a.c";
    assert_eq!(scratch.code(X86_64, flags).matches("subq\t$0x400, %rsp").count(), 2);
    assert_contains(&scratch.code(AARCH64, flags), "sub\tsp, sp, #0x400");
}

#[test]
fn the_probe_loop_spares_the_registers_that_a_convention_keeps() {
    let module = r#"declare void @use(ptr)
        define coldcc void @f() "probe-stack"="inline-asm" {
          %buffer = alloca [100000 x i8]
          call void @use(ptr %buffer)
          ret void
        }"#;
    let code = Scratch::new().with("a.ll", module).run("graver compile a.ll; llvm-objdump-22 -d a.o");
    assert_contains(&code, "movq\t%rax, %rsp");
}

const BRANCHES: &str = r#"
#include <csetjmp>
#define N extern "C" __attribute__((noinline))
volatile int sink; jmp_buf buffer;
N int leaf(int x) { return x + 1; }
int (*volatile pointer)(int) = leaf;
N int jumps(int x) { return pointer(x); }
N int early(int x) { if (x < 0) return 0; sink = pointer(x); if (x == 7) throw x; return sink; }
N int table(int x) {
    switch (x) { case 0: sink = 3; case 1: sink = 9; case 2: sink = 4; case 3: sink = 1; case 4: sink = 7; case 5: sink = 2; }
    return sink;
}
N int labels(int x) { static void *const to[] = {&&a, &&b}; goto *to[x]; a: sink = 1; b: return sink; }
N int catches(int x) { try { return early(x); } catch (int thrown) { return -thrown; } }
N int twice(void) { if (setjmp(buffer)) return 1; longjmp(buffer, 1); }
N void *caller(void) { return __builtin_return_address(0); }
N int ten(int a, int, int, int, int, int, int, int, int, int j) { return a + j; }
int (*volatile to_ten)(int, int, int, int, int, int, int, int, int, int) = ten;
N int moves(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) {
    sink = pointer(a);
    [[clang::musttail]] return to_ten(j, b, c, d, e, f, g, h, i, 2 * a);
}
int (*volatile all[])(int) = {jumps, early, table, labels, catches};
int main() {
    for (auto each : all) each(0), each(1);
    return early(-1) || catches(7) != -7 || !twice() || (unsigned long)caller() >> 48 || moves(1, 0, 0, 0, 0, 0, 0, 0, 0, 5) != 7;
}
"#;

/// qemu checks signatures.
#[test]
fn signed_returns_survive_every_way_out() {
    let scratch = Scratch::new().with("a.cpp", BRANCHES);
    for (kind, signing) in [("standard", "paciasp"), ("pac-ret+leaf", "paciasp"), ("pac-ret+b-key+bti", "pacibsp")] {
        let flags = format!("-O2 -mbranch-protection={kind} a.cpp");
        scratch.run(&format!("graver c++ {} {flags}; {} ./a.out", AARCH64.flag, AARCH64.runner));
        let code = scratch.code(AARCH64, &flags);
        assert_contains(function(&code, "early"), signing);
        assert_eq!(function(&code, "leaf").contains(signing), kind.contains("leaf"));
    }
}

/// The stack pointer at the jump is not the one that the return address was signed against.
#[test]
fn signed_returns_survive_tail_calls_that_move_the_stack() {
    let module = r#"define tailcc i32 @few(i32 %n) #0 {
          %is_done = icmp eq i32 %n, 0
          br i1 %is_done, label %done, label %more
        done:
          ret i32 0
        more:
          call i32 @getpid()
          %result = musttail call tailcc i32 @many(i32 %n, [8 x i64] poison, i32 1, ptr @few)
          ret i32 %result
        }
        define tailcc i32 @many(i32 %n, [8 x i64] %padding, i32 %step, ptr %next) #0 {
          %rest = sub i32 %n, %step
          %result = musttail call tailcc i32 %next(i32 %rest)
          ret i32 %result
        }
        define i32 @main() #0 {
          %result = call tailcc i32 @few(i32 100)
          ret i32 %result
        }
        declare i32 @getpid()
        attributes #0 = { noinline "sign-return-address"="all" "branch-target-enforcement" }"#;
    let scratch = Scratch::new().with("a.ll", module);
    for level in LEVELS {
        scratch.run(&format!("graver compile {level} {} a.ll", AARCH64.flag));
        scratch.build_and_run(AARCH64, "a.o");
    }
}

#[test]
fn the_targets_of_indirect_branches_are_marked() {
    let scratch = Scratch::new().with("a.cpp", BRANCHES);
    scratch.run("graver c++ -O2 -fcf-protection a.cpp; ./a.out");
    let code = scratch.code(X86_64, "-O2 -fcf-protection a.cpp");
    for (name, marks) in [("leaf", 1), ("table", 1), ("labels", 3), ("catches", 2), ("twice", 2)] {
        assert_eq!(function(&code, name).matches("endbr64").count(), marks, "{name}: {code}");
    }
    // LLVM's disassembler doesn't show this prefix.
    assert_contains(function(&scratch.run("objdump -d a.o"), "table"), "notrack");

    let code = scratch.code(AARCH64, "-O2 -mbranch-protection=bti a.cpp");
    for (name, marks) in [("leaf", 0), ("table", 6), ("labels", 2), ("catches", 1), ("twice", 1)] {
        assert_eq!(function(&code, name).matches("bti\tc").count(), 1, "{name}: {code}");
        assert_eq!(function(&code, name).matches("bti\tj").count(), marks, "{name}: {code}");
    }
    assert_contains(function(&code, "jumps"), "br\tx17");
}

#[test]
fn merged_tails_leave_each_target_its_mark() {
    let source = "void f(void), g(int), h(void), z(void);
        void labels(int x, int y) {
          static void *table[] = {&&a, &&b, &&c, &&d};
          goto *table[x];
          a: f(); b: g(y); goto end;
          c: h(); d: g(y);
          end: z(); z();
        }";
    let scratch = Scratch::new().with("a.c", source);
    let code = scratch.code(X86_64, "-Oz -fcf-protection a.c");
    assert_eq!(code.matches("endbr64").count(), 5, "{code}");
    let code = scratch.code(AARCH64, "-Oz -mbranch-protection=bti a.c");
    assert_eq!(code.matches("bti\tj").count(), 4, "{code}");
}

const WITHOUT_LIBC: &str = r#"
#define N __attribute__((noinline))
volatile int sink;
N int leaf(int x) { return x + 1; }
int (*volatile pointer)(int) = leaf;
N int jumps(int x) { return pointer(x); }
N int table(int x) {
    switch (x) { case 0: sink = pointer(3); case 1: sink = 9; case 2: sink = 4; case 3: sink = 1; case 4: sink = 7; }
    return sink;
}
N int labels(int x) { static void *const to[] = {&&a, &&b}; int n = 0; goto *to[x & 1]; a: n = sink; b: return n; }
int (*volatile all[])(int) = {jumps, table, labels};
void _start(void) {
    for (int i = 0; i < 3 * 6; i++) all[i / 6](i % 6);
    ((int (*)(int))((char *)pointer + PAST_MARK))(0);
    __asm__ volatile("mov x0, 0; mov x8, 93; svc 0");
}
"#;

/// qemu checks the marks only if every object has the property note, which those of the C library lack.
#[test]
fn indirect_branches_pass_the_check_of_the_processor() {
    const ILLEGAL_INSTRUCTION: i32 = 128 + 4;
    let scratch = Scratch::new().with("a.c", WITHOUT_LIBC);
    let flags = "-mbranch-protection=standard -nostdlib -static a.c";
    for level in LEVELS {
        scratch.build_and_run(AARCH64, &format!("{level} {flags} -DPAST_MARK=0"));
    }
    scratch.run(&format!("graver cc {} -O2 {flags} -DPAST_MARK=4", AARCH64.flag));
    scratch.fail(ILLEGAL_INSTRUCTION, &format!("ulimit -c 0; {} ./a.out || exit $?", AARCH64.runner));
}

#[test]
fn untracked_functions_have_no_mark_and_need_none() {
    let module = r#"define void @bare() nocf_check { ret void }
        define i32 @call(ptr %p) {
          call void %p() nocf_check
          ret i32 1
        }
        !llvm.module.flags = !{!0}
        !0 = !{i32 8, !"cf-protection-branch", i32 1}"#;
    let code = Scratch::new().with("a.ll", module).run("graver compile a.ll; objdump -d a.o");
    assert!(!function(&code, "bare").contains("endbr64"), "{code}");
    assert_contains(function(&code, "call"), "notrack");
}

/// `work` takes its arguments, and dirties one more register of each class. `main` sees what is left in them.
const ZEROED: &str = r#"
#ifdef __x86_64__
#define DIRTY "mov $1, %%r10; movq %%r10, %%xmm9" : : : "r10", "xmm9"
#define CALL "mov $1, %edi; mov $1, %r8d; mov $1, %r11d; movq %rdi, %xmm0; push %rbx; call work; pop %rbx\n" \
    ".irp r, xmm9, xmm0; movq %\\r, %rdx; lea (%rdx,%rax,2), %rax; .endr\n" \
    ".irp r, r11, r10, r8, rdi; lea (%\\r,%rax,2), %rax; .endr; ret"
#else
#define DIRTY "mov x10, #1; fmov d19, x10" : : : "x10", "v19"
#define CALL "mov x1, #1; mov x7, #1; mov x11, #1; fmov d0, x1; str x30, [sp, #-16]!; bl work; ldr x30, [sp], #16\n" \
    ".irp r, d19, d0; fmov x2, \\r; add x0, x2, x0, lsl 1; .endr\n" \
    ".irp r, x11, x10, x7, x1; add x0, \\r, x0, lsl 1; .endr; ret"
#endif
#ifdef __x86_64__
int work(long used, double real) {
#else
int work(long unused, long used, double real) {
#endif
    __asm__ volatile("" : : "r"(used), "X"(real));
    __asm__ volatile(DIRTY);
    return 1;
}
__attribute__((naked)) int main(void) { __asm__(CALL); }
"#;

#[test]
fn the_chosen_registers_are_zeroed() {
    // From the top: the result; a used vector and a used vector argument; an unused and a used general register; an
    // unused and a used general argument.
    const KEPT: [(&str, i32); 9] = [
        ("skip", 0b111_1111),
        ("used-gpr-arg", 0b111_1110),
        ("used-gpr", 0b111_1010),
        ("used-arg", 0b110_1110),
        ("used", 0b100_1010),
        ("all-gpr-arg", 0b111_1100),
        ("all-gpr", 0b111_0000),
        ("all-arg", 0b110_1100),
        ("all", 0b100_0000),
    ];
    let scratch = Scratch::new().with("a.c", ZEROED);
    for target in TARGETS {
        for (mode, kept) in KEPT {
            let build = format!("graver cc {} -O2 -fzero-call-used-regs={mode} a.c", target.flag);
            scratch.fail(kept, &format!("{build}; {} ./a.out", target.runner));
        }
    }
    let code = scratch.code(X86_64, "-O2 -mavx512f -fzero-call-used-regs=all a.c");
    for instruction in
        ["vpxord\t%zmm17, %zmm17, %zmm17", "vpxord\t%zmm30, %zmm30, %zmm30", "kxorw\t%k5, %k5, %k5", "fldz"]
    {
        assert_contains(function(&code, "work"), instruction);
    }
}
