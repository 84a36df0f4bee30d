//! Whole programs behave as they should, in every form that graver can give them.

use xtask::{matching, programs};

use crate::{LEVELS, Scratch};

/// The program prints what LLVM's build of it does.
fn check(name: &str) {
    let program = programs::named(name).unwrap();
    let text = programs::named("zlib").unwrap().folder().unwrap().join("deflate.c");
    let scratch =
        Scratch::new().with_link("a.ll", program.module().unwrap()).with_link("argument", program.argument(&text));
    let output_after = |compilation: &str| {
        scratch.run(compilation);
        program.link(&scratch.path("a.o"), &scratch.path("a")).unwrap();
        scratch.run("./a argument")
    };
    let expected = output_after("clang-22 -w -c a.ll");
    for level in LEVELS {
        assert_eq!(output_after(&format!("graver compile {level} --verify-each a.ll")), expected, "{level}");
    }
    scratch.run("graver opt a.ll -o printed.ll; graver diff a.ll printed.ll");
    scratch.run("graver compile -j1 a.ll -o one.o; graver compile -j3 a.ll -o three.o; cmp one.o three.o");
    assert_eq!(output_after("graver compile --emit asm a.ll; as a.s -o a.o"), expected, "as assembly");
    let through_llvm = "graver compile --emit ir a.ll -o optimized.ll; clang-22 -w -c optimized.ll -o a.o";
    assert_eq!(output_after(through_llvm), expected, "as optimized IR");
    scratch.run("llvm-as-22 optimized.ll; graver diff optimized.ll optimized.bc");
    let load = if name == "collections" { "--load $(rustc --print=target-libdir)/libstd-*.so" } else { "" };
    assert_eq!(scratch.run(&format!("graver run a.ll {load} -- argument")), expected, "in memory");
}

#[test]
fn lua() {
    check("lua");
}

#[test]
fn zlib() {
    check("zlib");
}

#[test]
fn cpp() {
    check("stl");
}

/// Each checks itself, and exits with the number of the first check that fails.
#[test]
fn edge_cases() {
    let cases = matching(env!("CARGO_MANIFEST_DIR").as_ref(), "tests/cases/*.ll");
    assert!(cases.len() >= 20);
    for case in cases {
        let name = case.file_name().unwrap().to_str().unwrap();
        let scratch = Scratch::new().with_link(name, &case);
        for level in LEVELS {
            scratch.run(&format!("graver run {level} --verify-each {name}"));
        }
        scratch.run(&format!("graver compile --cpu native --emit asm {name} -o a.s; gcc a.s -lm -latomic; ./a.out"));
    }
}

/// Each checks itself against the results of the reference interpreter.
#[test]
fn random_programs() {
    for seed in 0..40 {
        let name = format!("random-{seed}.ll");
        let scratch = Scratch::new().with(&name, graver_random::program(seed));
        for level in LEVELS {
            scratch.run(&format!("graver run {level} --verify-each {name}"));
        }
        scratch.run(&format!("graver compile --cpu native --emit asm {name} -o a.s"));
        scratch.run("gcc a.s -lstdc++ -lm -latomic; ./a.out");
        // The host may not have these instructions, but they must assemble to their own lengths.
        scratch.run(&format!("graver compile --cpu x86-64-v4 --emit asm {name} -o - | as"));
    }
}

#[test]
fn rounding_modes_and_exceptions() {
    let scratch = Scratch::new().with("a.c", include_str!("environment.c"));
    let expected = scratch.run("clang-22 -fno-math-errno a.c -lm; ./a.out");
    for (level, form) in [("-O0", "-S"), ("-O2", "-c")] {
        scratch
            .run(&format!("clang-22 -fno-math-errno -O2 -Xclang -disable-llvm-passes -emit-llvm {form} a.c -o a.ir"));
        let found = scratch.run(&format!("graver compile {level} --verify-each a.ir -o a.o; gcc a.o -lm; ./a.out"));
        assert_eq!(found.lines().zip(expected.lines()).find(|(found, expected)| found != expected), None, "{level}");
        assert_eq!(found.len(), expected.len());
    }
}

#[test]
fn builtin_setjmp() {
    let scratch = Scratch::new().with("a.c", include_str!("builtin_jumps.c"));
    for level in LEVELS {
        assert_eq!(scratch.run(&format!("graver cc {level} a.c; ./a.out")), format!("{}\n", 6 * 79), "{level}");
    }
}
