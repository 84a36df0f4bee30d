//! Counting how a program runs, and optimizing by the counts.

use graver_opt::profile::Profile;

use crate::{LEVELS, Scratch, assert_contains};

const SAMPLE: &str = include_str!("../profiles/sample.ll");
const FIRST_VERSION: &[u8] = include_bytes!("../profiles/version-1.graverprof");

fn entry_count(scratch: &Scratch, file: &str, function: &str) -> u64 {
    Profile::read(&scratch.read(file)).unwrap().entry_count(function.as_bytes()).unwrap()
}

fn check_sample_profile(scratch: &Scratch) {
    let optimized = scratch.fail(0, "graver compile --profile-use=counts --emit ir sample.ll -o -");
    assert!(!optimized.contains("note:"), "{optimized}");
    // The frequent target is tested for, and inlined.
    assert_contains(&optimized, ", @triple");
    assert!(!optimized.contains(", @negate\n"), "{optimized}");
    let symbols =
        scratch.run("graver compile --profile-use=counts sample.ll; cc sample.o; ./a.out; objdump -t sample.o");
    let section_of = |name: &str| symbols.lines().find(|line| line.ends_with(name)).unwrap();
    assert_contains(section_of(" never"), ".text.unlikely");
    assert_contains(section_of(" main"), ".text.hot");
}

#[test]
fn runs_add_up_at_every_level_and_in_memory() {
    let scratch = Scratch::new().with("sample.ll", SAMPLE);
    for (runs, level) in (1..).zip(LEVELS) {
        let flags = format!("{level} --verify-each --profile-generate=counts sample.ll");
        scratch.run(&format!("graver run {flags}; graver compile {flags}; cc sample.o; cd /; $OLDPWD/a.out"));
        let counts = ["main", "triple", "negate", "never"].map(|name| entry_count(&scratch, "counts", name));
        assert_eq!(counts, [2 * runs, 1980 * runs, 20 * runs, 0]);
    }
    check_sample_profile(&scratch);
}

#[test]
fn the_first_version_of_the_format_is_read() {
    let scratch = Scratch::new().with("sample.ll", SAMPLE).with("counts", FIRST_VERSION);
    assert_eq!(entry_count(&scratch, "counts", "triple"), 990);
    check_sample_profile(&scratch);
}

#[test]
fn aarch64_counts_alike() {
    let scratch = Scratch::new().with("a.c", include_str!("../profiles/sample.c"));
    scratch.run("graver cc --target=aarch64-linux-gnu -static -O2 -fprofile-generate=counts a.c; qemu-aarch64 a.out");
    assert_eq!(entry_count(&scratch, "counts", "triple"), 990);
}

#[test]
fn blocks_that_never_ran_are_split_off_and_still_work() {
    let scratch = Scratch::new().with("a.cpp", include_str!("../profiles/split.cpp"));
    let expected = scratch.run("g++ a.cpp; ./a.out cold");
    for (target, runner) in [("x86_64", "env"), ("aarch64", "qemu-aarch64")] {
        let build = format!("graver c++ --target={target}-linux-gnu -static -O2");
        scratch.run(&format!("rm -f counts; {build} -fprofile-generate=counts a.cpp; {runner} ./a.out"));
        for flags in ["-c -g", "-c -gdwarf-4 -ffunction-sections", "-S -g"] {
            let output = if flags.starts_with("-S") { "a.s" } else { "a.o" };
            let script = format!("{build} -fprofile-use=counts {flags} a.cpp; {build} {output}; {runner} ./a.out cold");
            assert_eq!(scratch.run(&script), expected, "{target} {flags}");
            // In an object, the verifier confuses offsets in the hot section with those in the cold one.
            scratch.run("llvm-dwarfdump-22 --verify a.out");
        }
        let symbols = scratch.run("llvm-objdump-22 -t a.o");
        for name in ["_Z4pickii.cold", "main.cold"] {
            assert_contains(symbols.lines().find(|line| line.ends_with(name)).unwrap(), ".text.unlikely");
        }
    }
    let build = "rm counts; graver c++ -O2 -fprofile-generate=counts a.cpp; ./a.out; graver c++ -O2 -g -fprofile-use=counts a.cpp";
    let trace = scratch.run(&format!("{build}; gdb -batch -ex 'catch throw' -ex 'run cold' -ex bt a.out"));
    for frame in ["pick (", "a.cpp:24", "main (", "a.cpp:32"] {
        assert_contains(&trace, frame);
    }
}

#[test]
fn threads_forks_and_concurrent_runs_lose_no_process() {
    let source = r#"#include <pthread.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void before(void), in_child(void), *in_thread(void *);
        int main(void) {
            pthread_t thread;
            before();
            if (fork() == 0) { in_child(); exit(0); }
            pthread_create(&thread, 0, in_thread, 0);
            pthread_join(thread, 0);
            return wait(0) < 0;
        }"#;
    let others = "void before(void) {} void in_child(void) {} void *in_thread(void *p) { return p; }";
    let scratch = Scratch::new().with("a.c", source).with("b.c", others);
    for lto in ["", "-flto"] {
        let build = format!("rm -rf folder; mkdir folder; graver cc -O2 {lto} -fprofile-generate=folder a.c b.c");
        assert_eq!(scratch.fail(0, &format!("{build}; for run in $(seq 20); do ./a.out & done; wait")), "");
        let counts =
            ["before", "in_child", "in_thread"].map(|it| entry_count(&scratch, "folder/default.graverprof", it));
        assert_eq!(counts, [20; 3]);
        assert_eq!(scratch.fail(0, &format!("graver cc -O2 {lto} -fprofile-use=folder a.c b.c; ./a.out")), "");
    }
}

#[test]
fn changed_functions_get_one_note() {
    let changed = SAMPLE.replace(", 1000", ", 1001").replace("sdiv i32 %3, 7", "call i32 @triple(i32 %3)");
    let scratch = Scratch::new().with("sample.ll", changed).with("counts", FIRST_VERSION);
    let printed = scratch.fail(0, "graver compile --profile-use=counts sample.ll");
    assert_eq!(printed.lines().count(), 1);
    assert_contains(&printed, "and 1 more have changed since they were profiled");
}

#[test]
fn a_damaged_file_is_an_error_and_is_left_alone() {
    for index in 0..FIRST_VERSION.len() {
        let mut damaged = FIRST_VERSION.to_vec();
        damaged[index] ^= 1 << (index % 8);
        assert!(Profile::read(&damaged).is_err() && Profile::read(&FIRST_VERSION[..index]).is_err(), "{index}");
    }
    let damaged = &FIRST_VERSION[..FIRST_VERSION.len() - 8];
    let scratch = Scratch::new().with("sample.ll", SAMPLE).with("counts", damaged);
    assert_contains(&scratch.fail(1, "graver compile --profile-use=counts sample.ll"), "the profile is damaged");
    assert_contains(&scratch.fail(1, "graver compile --profile-use=absent sample.ll"), "cannot read `absent`");
    assert_contains(&scratch.fail(0, "graver run --profile-generate=counts sample.ll"), "it is damaged");
    assert_eq!(scratch.read("counts"), damaged);
}

#[test]
fn the_profiles_of_llvm_feed_the_same_passes() {
    let guid = graver_ir::Guid::of(b"target").0 as i64;
    let module = format!(
        r#"define i32 @target() {{ ret i32 77 }}
        define i32 @f(ptr %p) !prof !0 {{ %r = call i32 %p(), !prof !1  ret i32 %r }}
        !0 = !{{!"function_entry_count", i64 1000}}
        !1 = !{{!"VP", i32 0, i64 1000, i64 {guid}, i64 900}}
        !llvm.module.flags = !{{!2}}
        !2 = !{{i32 1, !"ProfileSummary", !{{!{{!"DetailedSummary", !{{!{{i32 990000, i64 100, i32 1}}}}}}}}}}"#
    );
    let optimized = Scratch::new().with("a.ll", module).run("graver compile --verify-each --emit ir a.ll -o -");
    assert_eq!(optimized.matches(" 77").count(), 2, "{optimized}");
}
