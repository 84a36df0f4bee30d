//! Code for Windows runs under Wine, and code for macOS under a loader. These tests are for all three targets.

mod macos;
mod windows;

use xtask::signatures::{Dialect, LAST_LINE, SUPPORT, Sides, in_c, in_ir};
use xtask::targets::Target;
use xtask::{matching, programs, root};

use crate::{Scratch, assert_contains};

const TARGETS: [Target; 3] = [Target::Windows, Target::MacosX86_64, Target::MacosAarch64];
const LEVELS: [&str; 2] = ["-O0", "-O2"];

impl Scratch {
    /// What the program prints, with Unix's line endings.
    #[track_caller]
    fn link_and_run(&self, target: Target, objects: &str, arguments: &str) -> String {
        self.run(&target.linker(objects, "a.exe").unwrap());
        self.run(&format!("{} ./a.exe {arguments}", target.runner().unwrap())).replace("\r\n", "\n")
    }
}

/// Each half of a program is compiled by graver and by clang. It must always print what clang's build does.
fn check_halves(scratch: &Scratch, target: Target, halves: [&str; 2]) -> String {
    let compile = |compiler: &str, prefix: &str| {
        for (index, half) in halves.iter().enumerate() {
            scratch.run(&format!("{compiler} {} -w -c {half} -o {prefix}{index}.o", target.c_flags()));
        }
    };
    compile("clang-22 -O1", "theirs");
    let expected = scratch.link_and_run(target, "theirs0.o theirs1.o", "");
    for flags in
        ["-O0 -g", "-O2 -g", "-Os -fomit-frame-pointer -ffunction-sections -fdata-sections -fstack-protector-all"]
    {
        compile(&format!("graver cc {flags}"), "ours");
        for objects in ["ours0.o ours1.o", "ours0.o theirs1.o", "theirs0.o ours1.o"] {
            assert_eq!(scratch.link_and_run(target, objects, ""), expected, "{target:?}, {flags}, {objects}");
        }
        scratch.run("llvm-dwarfdump-22 --verify ours0.o ours1.o");
    }
    expected
}

#[test]
fn variables_constructors_weak_symbols_and_frames() {
    let scratch = Scratch::new().with("a.c", include_str!("features.c")).with("b.c", include_str!("partner.c"));
    for target in TARGETS {
        let printed = check_halves(&scratch, target, ["a.c", "b.c"]);
        assert_contains(&printed, "abcd -1 0\n12 5 0\ninitial 41\ninitial 41\nchanged 83\n6\n53.75\n");
    }
}

#[test]
fn exceptions_and_inline_definitions() {
    let scratch = Scratch::new().with("a.cpp", include_str!("exceptions.cpp"));
    for target in TARGETS {
        assert_contains(
            &check_halves(&scratch, target, ["a.cpp", "-DTHROWER a.cpp"]),
            "inner outer main 4 2.5 3.5 10 12 8\n",
        );
    }
}

/// Its optimizer would take the kept values out of their registers.
fn clang(target: Target) -> String {
    format!("clang-22 {} -O1 -Xclang -disable-llvm-passes", target.c_flags())
}

/// A signature proves nothing if clang's code disagrees on it with the other compiler's.
fn check_signatures(target: Target, other: &str, Sides { extension, callees, callers }: Sides) {
    let scratch = Scratch::new()
        .with(&format!("callees.{extension}"), callees)
        .with(&format!("callers.{extension}"), callers)
        .with("support.c", SUPPORT);
    scratch.run(&format!("{other} -w -c support.c callees.{extension} callers.{extension}"));
    let graver = match extension {
        "c" => format!("graver cc -w -c {}", target.c_flags()),
        _ => format!("graver compile --verify-each {}", target.flag()),
    };
    for (ours, theirs) in [("callees", "callers"), ("callers", "callees")] {
        scratch.run(&format!("{} -w -c {ours}.{extension} -o clangs.o", clang(target)));
        let excused = scratch.link_and_run(target, &format!("clangs.o {theirs}.o support.o"), "");
        assert!(excused.ends_with(LAST_LINE) && excused.lines().count() < 16, "{excused}");
        for level in LEVELS {
            scratch.run(&format!("{graver} {level} {ours}.{extension} -o ours.o"));
            let printed = scratch.link_and_run(target, &format!("ours.o {theirs}.o support.o"), "");
            let is_excused = |line: &str| excused.lines().any(|other| other == line);
            let is_right = printed.ends_with(LAST_LINE) && printed.lines().all(is_excused);
            assert!(is_right, "graver's {ours} at {level} for {target:?}:\n{printed}");
        }
    }
}

#[test]
fn signatures_agree_with_clangs() {
    for target in TARGETS {
        let clang = clang(target);
        check_signatures(target, &clang, in_c(2, 80, Dialect::Common));
        check_signatures(target, &clang, in_ir(1, 20, target, if target.is_aarch64() { "apple-m1" } else { "x86-64" }));
    }
}

#[test]
fn edge_cases() {
    for target in TARGETS {
        let mut unfit = Vec::new();
        for case in matching(env!("CARGO_MANIFEST_DIR").as_ref(), "tests/cases/*.ll") {
            let name = case.file_name().unwrap().to_str().unwrap();
            let module = std::fs::read_to_string(&case).unwrap();
            if target.is_aarch64() && module.contains("x86_fp80") {
                unfit.push(name.to_owned());
                continue;
            }
            let scratch = Scratch::new().with(name, target.adapt(&module));
            let passes = |compiler: &str| {
                scratch.run(&format!(
                    "{compiler} {} {name} -o a.o; {}",
                    target.flag(),
                    target.linker("a.o", "a.exe").unwrap()
                ));
                scratch.command(&format!("{} ./a.exe", target.runner().unwrap())).output().unwrap().status.success()
            };
            if !LEVELS.iter().all(|level| passes(&format!("graver compile {level} --verify-each"))) {
                assert!(!passes("clang-22 -w -c"), "{name} for {target:?}");
                unfit.push(name.to_owned());
            }
        }
        // They count on Linux's `va_list`, on its `printf`, or on the x87.
        assert!(unfit.iter().all(|name| name.starts_with("varargs") || name.starts_with("i128-arg")), "{unfit:?}");
    }
}

/// Each checks itself against the results of the reference interpreter.
#[test]
fn random_programs() {
    let programs: Vec<String> = (0..30).map(graver_random::program).collect();
    for target in TARGETS {
        let module = graver_random::joined(programs.iter().map(String::as_str).filter(|text| target.suits(text)));
        let scratch = Scratch::new().with("a.ll", target.adapt(&module));
        for level in LEVELS {
            scratch.run(&format!("graver compile {} {level} --verify-each a.ll", target.flag()));
            scratch.link_and_run(target, "a.o", "");
        }
    }
}

/// No library function converts `half` there, so graver's own code must agree with the processor's or libgcc's.
#[test]
fn every_half_converts_as_on_linux() {
    let source = r#"
        int printf(const char *, ...);
        #define BITS(to, from, value) ((union { from original; to bits; }){value}).bits
        int main(void) {
            unsigned long long sum = 0;
            for (unsigned n = 0; n < 65536; n++) {
                unsigned wide = BITS(unsigned, float, BITS(_Float16, unsigned short, n));
                sum = sum * 31 + wide;
                // The values on, beside and between ties.
                for (int step = -4097; step <= 4097; step += step == -4095 || step == 1 ? 4094 : 1) {
                    float near = BITS(float, unsigned, wide + step);
                    sum = sum * 31 + BITS(unsigned short, _Float16, near);
                    sum = sum * 31 + BITS(unsigned short, _Float16, near * (1 + 0x1p-40));
                }
            }
            printf("%llx\n", sum);
        }"#;
    let scratch = Scratch::new().with("a.c", source);
    let expected = scratch.run("gcc -O1 a.c; ./a.out");
    for target in TARGETS {
        scratch.run(&format!("graver cc {} -O2 -c a.c", target.c_flags()));
        assert_eq!(scratch.link_and_run(target, "a.o", ""), expected, "{target:?}");
    }
}

/// It prints what clang's build does. Returns the folder, with graver's optimized object in `a.o`.
fn check_program(name: &str, target: Target) -> Scratch {
    let program = programs::named(name).unwrap();
    let text = programs::named("zlib").unwrap().folder().unwrap().join("deflate.c");
    let module = program.module_with(&format!("{} -g", target.c_flags())).unwrap();
    let scratch = Scratch::new().with_link("a.ll", module).with_link("argument", program.argument(&text));
    scratch.run(&format!("clang-22 {} -w -c a.ll", target.flag()));
    let expected = scratch.link_and_run(target, "a.o", "argument");
    for level in LEVELS {
        scratch.run(&format!("graver compile {level} a.ll; llvm-dwarfdump-22 --verify a.o"));
        assert_eq!(scratch.link_and_run(target, "a.o", "argument"), expected, "{name} at {level} for {target:?}");
    }
    scratch
}

#[test]
fn what_a_format_cannot_hold_is_refused_by_name() {
    let resolver = "define ptr @find() { ret ptr null } @f = ifunc void (), ptr @find";
    for target in TARGETS {
        for (flags, module, expected) in [
            ("--emit asm", "", "assembly output"),
            ("--profile-generate=p", "", "counting for a profile"),
            ("", "module asm \"nop\"", "module-level assembly"),
            ("", resolver, "an ifunc"),
            ("", "@v = global i8 1, align 65536", "an alignment of more than"),
            (
                "",
                "define void @f() { call void asm \".pushsection .x; .popsection\", \"\"() ret void }",
                "inline assembly",
            ),
            ("", "define fp128 @f(fp128 %x) { %r = call fp128 @llvm.sin(fp128 %x) ret fp128 %r }", "fp128"),
        ] {
            let message =
                Scratch::new().with("a.ll", module).fail(1, &format!("graver compile {} {flags} a.ll", target.flag()));
            assert_contains(&message, expected);
        }
    }
}

#[test]
fn the_c_sources_pass_their_linter() {
    let checks =
        "--checks=bugprone-*,clang-analyzer-core.*,-bugprone-easily-swappable-parameters,-bugprone-reserved-identifier";
    let here = root().join("crates/cli/tests/cli/systems");
    let tools = root().join("xtask/src/targets");
    for (folder, sources, target) in [
        (&here, "features.c partner.c frames.c stepper.c exceptions.cpp", Target::Windows),
        (&tools, "windows.c -extra-arg=-std=c23", Target::Windows),
        (&tools, "macos.c -extra-arg=-fno-builtin", Target::MacosAarch64),
        (&tools, "loader.c", Target::X86_64),
        (&tools, "loader.c", Target::Aarch64),
    ] {
        let lint = format!("clang-tidy-22 --quiet --header-filter=compact_unwind '{checks}' {sources}");
        let script = format!("cd '{}'; {lint} -- -Wall -Wextra -Werror {}", folder.display(), target.c_flags());
        assert_eq!(Scratch::new().run(&script), "");
    }
}
