//! `graver run` behaves as an executable does.

use crate::{Scratch, assert_contains};

const EMIT: &str = "-w -O2 -Xclang -disable-llvm-passes -c -emit-llvm -o a.bc";

const HEADERS: &str = "
    #define _GNU_SOURCE 1
    #include <dlfcn.h>
    #include <errno.h>
    #include <fcntl.h>
    #include <fenv.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <unistd.h>
";

fn c(source: &str) -> Scratch {
    Scratch::new().with("a.c", [HEADERS, source].concat())
}

fn cpp(source: &str) -> Scratch {
    Scratch::new().with("a.cpp", [HEADERS, source].concat())
}

/// What a program prints, and its status. They must be the same in memory as in clang's executable.
#[track_caller]
fn outcome(scratch: &Scratch) -> String {
    outcome_with(scratch, "", "")
}

/// `flags` are clang's, and the shell runs `setup` before the program.
#[track_caller]
fn outcome_with(scratch: &Scratch, flags: &str, setup: &str) -> String {
    let compiler = if scratch.path("a.cpp").exists() { "clang++-22 a.cpp" } else { "clang-22 a.c" };
    scratch.run(&format!("{compiler} {EMIT} {flags}; mkdir built; clang++-22 -w a.bc -o built/a.bc"));
    let run = |command: &str| scratch.run(&format!("set +e; ulimit -c 0; ({setup}\n{command} x y); echo status $?"));
    let expected = run("cd built; ./a.bc");
    for level in ["-O0", "-O2"] {
        assert_eq!(run(&format!("graver run -j2 {level} ./a.bc --")), expected, "{level}");
    }
    expected
}

#[track_caller]
fn refusal(scratch: &Scratch, flags: &str) -> String {
    scratch.fail(1, &format!("clang-22 a.c {EMIT}; graver run a.bc {flags}"))
}

#[test]
fn the_process_starts_clean() {
    let program = r#"
        static int first_errno;
        __attribute__((constructor)) static void early(int count, char **args, char **variables) {
            first_errno = errno;
            printf("%d %s %d\n", count, args[1], variables == environ);
        }
        int main(int count, char **args, char **variables) {
            printf("%d %d %d\n", first_errno, fetestexcept(FE_ALL_EXCEPT), dlerror() != 0);
            printf("%s %s %s\n", args[0], program_invocation_name, program_invocation_short_name);
            printf("%d %d\n", args + count + 1 == variables, variables == environ);
            for (int number = 1; number < 32; number++) {
                struct sigaction action;
                sigaction(number, 0, &action);
                if (action.sa_handler != SIG_DFL) printf("signal %d\n", number);
            }
            stack_t stack;
            sigaltstack(0, &stack);
            printf("%d %d %d\n", stack.ss_flags, open("/dev/null", O_RDONLY), open("/dev/null", O_RDONLY));
            printf("%d\n", dlsym(RTLD_NEXT, "getpid") == getpid);
        }"#;
    assert_contains(&outcome(&c(program)), "3 x 1\n0 0 0\n./a.bc ./a.bc a.bc\n1 1\n");
    assert_contains(&outcome_with(&c(program), "", "trap '' PIPE; exec <&-"), "signal 13\n2 0 ");
}

#[test]
fn constructors_and_destructors_run_in_the_linkers_order() {
    let program = r#"
        #define F(name) static void name(void) { printf(#name " "); }
        #define LIST(name, where, ...) __attribute__((used, section(where), aligned(8))) \
            static void (*name[])(void) = {__VA_ARGS__};
        F(pre) F(a) F(b) F(c) F(d) F(e) F(f) F(g) F(h) F(i) F(handler)
        LIST(l1, ".ctors", a, b) LIST(l2, ".init_array.1000", c) LIST(l3, ".init_array.200", d)
        LIST(l4, ".ctors.65035", e) LIST(l5, ".preinit_array", pre)
        LIST(l6, ".dtors", f, g) LIST(l7, ".fini_array.200", h) LIST(l8, ".dtors.65035", i)
        __attribute__((constructor(300))) static void early(void) { printf("early "); atexit(handler); }
        __attribute__((destructor(300))) static void late(void) { printf("late "); }
        int main(void) { printf("main "); return 3; }"#;
    assert_eq!(outcome(&c(program)), "pre d early e c b a main handler f g i late h status 3\n");
}

#[test]
fn the_linker_defines_boundaries() {
    let program = r#"
        __attribute__((used, section("registry"))) static const int a = 1;
        __attribute__((used, section("other"))) static const int b = 10;
        __attribute__((used, retain, section("registry"))) static const int c = 2;
        extern const int __start_registry[], __stop_registry[], __start_absent[] __attribute__((weak));
        extern char __executable_start, etext, edata, __bss_start, end, _end;
        extern void (*__init_array_start[])(void), (*__init_array_end[])(void), *__dso_handle;
        int data = 1, zero;
        __attribute__((constructor)) void early(void) { data++; }
        static int within(void *volatile start, void *volatile it, void *volatile end) { return start <= it && it < end; }
        int main(void) {
            int sum = 0, listed = 0;
            for (const int *it = __start_registry; it < __stop_registry; it++) sum += *it;
            for (void (**it)(void) = __init_array_start; it < __init_array_end; it++) listed += *it == early;
            printf("%d %d %d %d ", sum, listed, !__start_absent, __dso_handle == &__dso_handle);
            printf("%d %d ", within(&__executable_start, main, &etext), within(&etext, &data, &edata));
            printf("%d %d ", within(&__bss_start, &zero, &end), within(&edata, &zero, &_end));
        }"#;
    assert_eq!(outcome(&c(program)), "3 1 1 1 1 1 1 1 status 0\n");
}

#[test]
fn the_static_parts_of_the_c_library_are_there() {
    let program = r#"
        static void forked(void) { printf("child "); }
        static void quick(void) { printf("quick "); fflush(stdout); }
        static void slow(void) { printf("slow "); }
        int main(void) {
            if (atexit(slow) || at_quick_exit(quick) || pthread_atfork(0, 0, forked)) return 1;
            if (!fork()) exit(0);
            wait(0);
            quick_exit(4);
        }"#;
    assert_eq!(outcome(&c(program)), "child slow quick status 4\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn functions_are_chosen_by_the_processor() {
    let program = r#"
        __attribute__((target("default"))) int width(void) { return 16; }
        __attribute__((target("avx2"))) int width(void) { return 32; }
        int (*volatile pointer)(void) = width;
        int main(void) {
            printf("%d %d %d ", width(), !!__builtin_cpu_supports("gfni"), !!__builtin_cpu_supports("x86-64-v2"));
            return !__builtin_cpu_supports("sse2") || pointer() != width();
        }"#;
    assert_contains(&outcome(&c(program)), "status 0");
}

const THREAD_LOCALS: &str = r#"
    static __thread long count = 1, rounds;
    static __thread _Alignas(ALIGN) char zeros[100000];
    static pthread_key_t key;
    static void flush(void *address) {
        printf("%ld ", address == &count ? count++ : -1);
        if (++rounds < 4) pthread_setspecific(key, address);
    }
    static void on_signal(int number) { count += 40 + zeros[99999]++ + (long)zeros % ALIGN; }
    static void *work(void *unused) {
        errno = 77;
        raise(SIGUSR1);
        if (errno == 77) pthread_setspecific(key, &count);
        return 0;
    }
    static void last(void) { printf("%ld ", count); }
    int main(void) {
        count = 9;
        pthread_key_create(&key, flush);
        signal(SIGUSR1, on_signal);
        for (int i = 0; i < 2; i++) { pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_join(thread, 0); }
        atexit(last);
    }"#;

#[test]
fn thread_locals_outlive_every_destructor() {
    const PRINTED: &str = "41 42 43 44 41 42 43 44 9 ";
    let scratch = c(THREAD_LOCALS);
    assert_eq!(outcome_with(&scratch, "-DALIGN=64", ""), format!("{PRINTED}status 0\n"));
    let descriptors = if cfg!(target_arch = "x86_64") { "-mtls-dialect=gnu2" } else { "-mtls-dialect=desc" };
    for flag in ["-fno-plt", descriptors] {
        assert_eq!(scratch.run(&format!("clang-22 a.c {EMIT} -DALIGN=65536 -fPIC {flag}; graver run a.bc")), PRINTED);
    }
}

#[test]
fn the_thread_locals_of_ended_threads_are_freed() {
    let program = r#"
        __thread char block[1 << 20];
        static void *work(void *unused) { memset(block, 1, sizeof block); return 0; }
        int main(void) {
            for (int i = 0; i < 200; i++) { pthread_t it; pthread_create(&it, 0, work, 0); pthread_join(it, 0); }
            long size, resident;
            fscanf(fopen("/proc/self/statm", "r"), "%ld %ld", &size, &resident);
            return resident * getpagesize() > 100 << 20;
        }"#;
    assert_eq!(outcome(&c(program)), "status 0\n");
}

#[test]
fn the_cpp_library_shares_its_thread_locals() {
    let program = r#"
        #include <mutex>
        #include <thread>
        std::once_flag once;
        struct Loud { int value = 5; ~Loud() { printf("%d ", value); } };
        thread_local Loud own;
        Loud shared;
        int main() {
            own.value = 1;
            for (int i = 2; i < 4; i++) std::thread([=] { std::call_once(once, [] { printf("once "); }); own.value = i; }).join();
        }"#;
    assert_eq!(outcome(&cpp(program)), "once 2 3 1 5 status 0\n");
}

#[test]
fn main_may_end_its_thread() {
    let program = r#"
        struct Loud { const char *name; ~Loud() { printf("%s ", name); } } global{"global"};
        pthread_t first;
        void *work(void *) { pthread_join(first, 0); printf("second "); return 0; }
        int main() {
            Loud local{"local"};
            pthread_t second;
            first = pthread_self();
            pthread_create(&second, 0, work, 0);
            pthread_exit(0);
        }"#;
    assert_eq!(outcome(&cpp(program)), "local second global status 0\n");
}

#[test]
fn an_uncaught_exception_terminates_without_unwinding() {
    for place in ["IN_CONSTRUCTOR", "IN_MAIN", "AT_EXIT"] {
        let program = r#"
            #include <exception>
            struct Loud { ~Loud() { _exit(1); } };
            void fail() { std::set_terminate([] { _exit(7); }); Loud local; throw 1; }
            enum { IN_CONSTRUCTOR, IN_MAIN, AT_EXIT };
            __attribute__((constructor)) void early() { if (PLACE == IN_CONSTRUCTOR) fail(); }
            int main() { if (PLACE == IN_MAIN) fail(); atexit(fail); }"#;
        assert_eq!(outcome_with(&cpp(program), &format!("-DPLACE={place}"), ""), "status 7\n");
    }
}

#[test]
fn exceptions_work_with_llvms_unwinder() {
    let program = "
        __attribute__((noinline)) void fail() { throw 5; }
        int main() { try { fail(); } catch (int status) { return status; } }";
    let setup = "export LD_PRELOAD=/usr/lib/llvm-14/lib/libunwind.so.1; test -f $LD_PRELOAD || exit";
    assert_eq!(outcome_with(&cpp(program), "", setup), "status 5\n");
}

#[test]
fn backtraces_need_no_unwind_tables_of_the_modules() {
    let program = "
        #include <execinfo.h>
        __attribute__((noinline)) int depth(void) { void *frames[9]; return backtrace(frames, 9); }
        int main(void) { return depth() < 3; }";
    let flags = "-fno-asynchronous-unwind-tables -fno-unwind-tables";
    c(program).run(&format!("clang-22 a.c {EMIT} {flags}; graver run a.bc"));
}

#[test]
fn libraries_use_the_programs_definitions() {
    let operators = r#"
        #include <stdexcept>
        int taken, given;
        void *operator new(size_t size) { taken++; return (char *)malloc(size + 16) + 16; }
        void operator delete(void *block) noexcept { given++; free((char *)block - 16); }
        int main() { { std::runtime_error error("the library copies this"); } printf("%d %d ", taken, given); }"#;
    assert_eq!(outcome(&cpp(operators)), "1 1 status 0\n");

    let allocator = r#"
        static _Alignas(16) char heap[1 << 20];
        static size_t used;
        static int is_own(void *block) { return (size_t)((char *)block - heap) < sizeof heap; }
        void *malloc(size_t size) { return heap + (used += size + 15 & -16) - (size + 15 & -16); }
        void *calloc(size_t count, size_t size) { return malloc(count * size); }
        void *realloc(void *old, size_t size) { return memmove(malloc(size), old ? old : heap, size); }
        void free(void *block) { if (block && !is_own(block)) abort(); }
        int opterr = 0;
        int main(int count, char **args) {
            dup2(1, 2);
            getopt(2, (char *[]){"name", "-z", 0}, "a");
            printf("%d ", is_own(strdup(args[1])));
        }"#;
    let scratch = c(allocator);
    assert_eq!(outcome_with(&scratch, "-fno-builtin", ""), "1 status 0\n");
    let library = "void *kept; __attribute__((constructor)) void early(void) { kept = __builtin_malloc(1); }";
    let scratch = scratch.with("b.c", library);
    scratch.run("gcc -shared -fPIC b.c -o b.so");
    assert_contains(&refusal(&scratch, "--load b.so"), "replacing `free` for `b.so` is not supported");
}

#[test]
fn dependent_libraries_are_loaded() {
    let program = r#"
        #pragma comment(lib, "m")
        #pragma comment(lib, "answer")
        int answer(void);
        int main(void) { return answer(); }"#;
    let scratch = c(program).with("answer.c", "int answer(void) { return 42; }");
    assert_contains(&refusal(&scratch, ""), "cannot load libanswer.so");
    scratch.fail(42, "gcc -shared -fPIC answer.c -o libanswer.so; graver run a.bc");
}

#[test]
fn what_only_a_file_has_is_refused() {
    let header = c("extern char __ehdr_start __attribute__((weak)); int main(void) { return !&__ehdr_start; }");
    assert_contains(&refusal(&header, ""), "`__ehdr_start` is not supported");
    let fragment = c(r#"__attribute__((used, section(".init"))) void early(void) {} int main(void) {}"#);
    assert_contains(&refusal(&fragment, ""), "`.init` is not supported");
}
