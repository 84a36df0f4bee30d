//! Small programs that the optimizer once got wrong.

use crate::{LEVELS, Scratch, assert_contains};

#[test]
fn memory_keeps_its_contents() {
    let scratch = Scratch::new().with("a.c", include_str!("optimizer/memory.c"));
    for level in LEVELS {
        assert_eq!(scratch.run(&format!("graver cc -w -fomit-frame-pointer {level} a.c && ./a.out")), "", "{level}");
    }
}

#[test]
fn stores_of_different_types_keep_their_order_in_loops() {
    let scratch = Scratch::new().with("a.c", include_str!("optimizer/retyping.c"));
    for level in LEVELS {
        assert_eq!(scratch.run(&format!("graver cc {level} a.c && ./a.out")), "", "{level}");
    }
}

#[test]
fn object_sizes_are_true_and_as_exact_as_llvms() {
    let scratch = Scratch::new().with("a.c", include_str!("optimizer/object_sizes.c"));
    let [ours, llvms] =
        ["graver cc", "clang-22"].map(|compiler| scratch.run(&format!("{compiler} -w -O2 a.c && ./a.out")));
    assert!(ours.lines().count() > 50 && ours.lines().count() == llvms.lines().count());
    for (our_line, llvms_line) in ours.lines().zip(llvms.lines()) {
        let numbers = |line: &str| -> Vec<u64> { line.split(' ').skip(1).map(|word| word.parse().unwrap()).collect() };
        let [our, llvm] = [our_line, llvms_line].map(numbers);
        let truth = our[0];
        let upper_limits_hold = [1, 3].iter().all(|&column| (truth..=llvm[column]).contains(&our[column]));
        let lower_limits_hold = [2, 4].iter().all(|&column| (llvm[column]..=truth).contains(&our[column]));
        assert!(upper_limits_hold && lower_limits_hold, "graver: {our_line}\nLLVM: {llvms_line}");
    }
}

#[test]
fn fortified_overflows_abort() {
    let scratch = Scratch::new().with("a.c", include_str!("optimizer/fortified.c"));
    for (fortification, ways) in [(2, "his"), (3, "hisdvo")] {
        scratch.run(&format!("graver cc -O2 -D_FORTIFY_SOURCE={fortification} a.c"));
        for way in ways.chars() {
            scratch.run(&format!("./a.out 8 {way}"));
            assert_contains(&scratch.fail(134, &format!("ulimit -c 0; ./a.out 9 {way} || exit $?")), "buffer overflow");
        }
    }
}

#[test]
fn calls_that_the_optimizer_rules_out_draw_no_complaint() {
    let source = r#"
        #include <string.h>
        void bad(void) __attribute__((error("ruled out")));
        static inline void limit(size_t n) { if (__builtin_constant_p(n) && n > 8) bad(); }
        static inline size_t folded(size_t n) { return __builtin_constant_p(n) ? 1 : 2; }
        static inline void fits(const char *s, char *p) { if (strlen(s) >= __builtin_object_size(p, 0)) bad(); }
        void f(size_t n, char *unknown) {
            char room[8];
            limit(n);
            limit(SIZE);
            if (folded(n) != 2) bad();
            fits("short", room);
            fits("short", unknown);
            for (int i = 0; i < 4; i++) limit(i);
        }"#;
    let scratch = Scratch::new().with("a.c", source);
    scratch.run("graver cc -O2 -c -DSIZE=8 a.c");
    assert_contains(&scratch.fail(1, "graver cc -O2 -c -DSIZE=9 a.c"), "ruled out");
}

#[test]
fn levels_for_size_make_less_code_that_does_the_same() {
    let source = r#"
        #include <stdio.h>
        int numbers[1000];
        __attribute__((noinline)) int sum(const int *p, int n) {
            int total = 0;
            for (int i = 0; i < n; i++) total += p[i] / 7;
            return total;
        }
        int main(int count, char **arguments) {
            for (int i = 0; i < 1000; i++) numbers[i] = i * count;
            printf("%d", sum(numbers, 999 + count));
        }"#;
    let scratch = Scratch::new().with("a.c", source);
    let [fast, small, smallest] = ["-O2", "-Os", "-Oz"].map(|level| {
        assert_eq!(scratch.run(&format!("graver cc {level} -c a.c && cc a.o && ./a.out")), "70929");
        let size = scratch.run("nm -S -t d a.o | awk '$4 == \"sum\" { print $2 }'");
        size.trim().parse::<u32>().unwrap()
    });
    assert!(2 * small < fast && smallest < small, "{fast}, {small}, {smallest}");
}

/// At `-O0` its code is made before anyone knows that it is dead.
#[test]
fn a_dead_function_draws_no_complaint_and_keeps_nothing_alive() {
    let module = |linkage: &str| {
        let text = format!(
            r#"declare void @forbidden() "dontcall-error"="never"
            declare void @frowned_on() "dontcall-warn"="rarely"
            @table = internal global i32 1
            define {linkage} void @refused() {{ call void @forbidden() ret void }}
            define internal ptr @warned() {{ call void @frowned_on() ret ptr @table }}
            define i32 @main() {{ ret i32 0 }}"#
        );
        Scratch::new().with("a.ll", text)
    };
    let symbols = module("internal").run("graver compile -O0 a.ll -o a.o 2>&1; nm --format=just-symbols a.o");
    assert_eq!(symbols, "main\n");
    assert_contains(&module("").fail(1, "graver compile -O0 a.ll"), "never");
}
