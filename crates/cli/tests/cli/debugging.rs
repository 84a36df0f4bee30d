//! What a debugger sees.
//!
//! Each program of `tests/debug` runs up to its line marked `STOP`. The comments that end it hold gdb's commands, each
//! followed by pieces of what it must print, in order. None calls a function of the program: gdb 13 can't do that on a
//! processor with AMX.

use std::path::Path;

use crate::{Scratch, assert_contains};

const RUSTC: &str = "rustc --edition 2024 -Cpanic=abort -Coverflow-checks=off -Cdebug-assertions=off";
const UNOPTIMIZED: &str = "-O0 -Xclang -disable-llvm-passes";

fn with_program(name: &str) -> (Scratch, String) {
    let source = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/debug").join(name)).unwrap();
    (Scratch::new().with(name, &source), source)
}

fn clang(compiler: &str, flags: &str, name: &str) -> String {
    format!("{compiler} {flags} -emit-llvm {name} -S -o in.ll; {compiler} {flags} -emit-llvm {name} -c -o in.bc")
}

/// `front_end` makes `in.ll` and `in.bc`, which graver compiles with `flags`.
fn check_session(name: &str, front_end: &str, flags: &str) -> Scratch {
    let (scratch, source) = with_program(name);
    let stop = 1 + source.lines().position(|line| line.ends_with("// STOP")).unwrap();
    let dialogue = || source.lines().filter_map(|line| line.strip_prefix("// "));
    let commands = dialogue().filter_map(|line| line.strip_prefix("(gdb) "));
    let script: String = commands.map(|command| format!("echo (gdb) {command}\\n\n{command}\n")).collect();
    let scratch = scratch.with("script", format!("break {name}:{stop}\nrun\n{script}"));
    scratch.run(&format!(
        "{front_end}
        graver compile {flags} in.ll -o in.o; graver compile {flags} in.bc -o bitcode.o
        for form in in bitcode; do llvm-dwarfdump-22 --diff $form.o | tail -n +2 > $form.txt; done
        diff in.txt bitcode.txt
        llvm-dwarfdump-22 --verify in.o
        g++ in.o -o program"
    ));
    let printed = scratch.run("gdb -nx -batch -x script program 2>&1");
    let mut rest = &printed[..];
    for expected in dialogue() {
        assert_contains(rest, expected);
        rest = rest.split_once(expected).unwrap().1;
    }
    scratch
}

#[test]
fn inlined_frames_in_optimized_code() {
    // Inlined by graver, and inlined in the input already.
    for flags in ["-g -O2 -Xclang -disable-llvm-passes", "-gdwarf-4 -O2"] {
        check_session("inlined.c", &clang("clang-22", flags, "inlined.c"), "-O2 -function-sections");
    }
}

#[test]
fn variables_of_c() {
    let records = clang("clang-22", &format!("-g {UNOPTIMIZED}"), "variables.c");
    let scratch = check_session("variables.c", &records, "-O0");
    let through_assembly = "graver compile -O0 --emit asm in.ll -o in.s; gcc in.s -o program";
    assert_contains(&scratch.run(&format!("{through_assembly}; gdb -nx -batch -x script program")), "calls = 41");
    // Intrinsics, as up to LLVM 18, in place of records.
    let old =
        "-g -mllvm -write-experimental-debuginfo=false -mllvm -write-experimental-debuginfo-iterators-to-bitcode=false";
    let scratch =
        check_session("variables.c", &clang("clang-19", &format!("{old} {UNOPTIMIZED}"), "variables.c"), "-O0");
    scratch.run("grep -q llvm.dbg.declare in.ll");
}

#[test]
fn classes_of_cpp() {
    check_session("classes.cpp", &clang("clang-22", &format!("-g {UNOPTIMIZED}"), "classes.cpp"), "-O0");
}

#[test]
fn enums_of_rust() {
    check_session("enums.rs", &format!("{RUSTC} -g --emit llvm-ir=in.ll,llvm-bc=in.bc enums.rs"), "-O0");
}

#[test]
fn debug_information_changes_no_code_and_depends_on_no_thread() {
    let (scratch, _) = with_program("classes.cpp");
    scratch.run(
        "clang-22 -g -O2 -Xclang -disable-llvm-passes -S -emit-llvm classes.cpp -o with.ll
        opt-22 -S --strip-debug with.ll -o without.ll
        for level in -O0 -O2; do
            for form in with without; do graver compile -j1 $level $form.ll -o $form.o; done
            graver compile -j2 $level with.ll -o parallel.o; cmp with.o parallel.o
            for form in with without; do objdump -dr $form.o | tail -n +3 > $form.txt; done
            diff with.txt without.txt
        done",
    );
}
