//! Flags, messages and exit statuses.

use crate::{Scratch, assert_contains};

const DOUBLE: &str = "define i32 @double(i32 %x) {\n  %dead = mul i32 %x, 3\n  %y = add i32 %x, %x\n  ret i32 %y\n}\n";

fn scratch() -> Scratch {
    Scratch::new().with("a.ll", DOUBLE)
}

#[test]
fn the_readme_example_runs() {
    let scratch = Scratch::new().with_link("examples", xtask::root().join("examples"));
    assert_eq!(scratch.run("graver run examples/primes.ll"), "There are 664579 primes below 10000000\n");
}

#[test]
fn bad_input_is_located_and_the_output_stays() {
    for (start, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let text = start.to_owned() + &DOUBLE.replace("%x, %x", "%x, %z").replace('\n', newline);
        let scratch = Scratch::new().with("bad.ll", text).with("bad.o", "previous");
        let message = scratch.fail(1, "graver compile bad.ll");
        assert_contains(&message, "bad.ll:3:20\n");
        assert_contains(&message, "3 |   %y = add i32 %x, %z\n");
        assert_eq!(scratch.read("bad.o"), b"previous");
    }
}

#[test]
fn messages_carry_no_control_characters() {
    let scratch = Scratch::new().with("bad.ll", "define void @\"\\1B[2J\"() { \x1b[2J }");
    assert!(!scratch.fail(1, "graver compile bad.ll").contains('\x1b'));
}

#[test]
fn trouble_with_files_is_reported() {
    let scratch = scratch().with("a.o", "previous");
    assert_contains(&scratch.fail(1, "graver compile absent.ll"), "cannot read `absent.ll`");
    assert_contains(&scratch.fail(1, "graver compile a.ll -o absent/a.o"), "cannot write `absent/a.o`: No such file");
    assert_contains(&scratch.fail(1, "graver compile a.ll -o /dev/full"), "No space left");
    assert_contains(&scratch.fail(1, "ulimit -f 0; graver compile a.ll"), "cannot write `a.o`");
    assert_eq!(scratch.run("ls -A; cat a.o"), "a.ll\na.o\nprevious");
}

#[test]
fn the_default_output_replaces_no_input() {
    let scratch = Scratch::new().with("a.o", DOUBLE);
    assert_contains(&scratch.fail(1, "graver compile a.o"), "would replace the input `a.o`");
    assert_eq!(scratch.read("a.o"), DOUBLE.as_bytes());
}

#[test]
fn standard_streams_and_llc_flags() {
    let scratch = scratch();
    scratch.run("graver compile a.ll; graver compile -O3 - <a.ll >b.o; cmp a.o b.o");
    let flags = "-filetype=asm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v2 -mattr=+bmi -relocation-model=pic";
    let assembly =
        scratch.run(&format!("graver compile {flags} -function-sections -data-sections -frame-pointer=all a.ll -o -"));
    assert_contains(&assembly, ".section .text.double");
    assert_contains(&assembly, "%rbp");
}

#[test]
fn optnone_input_gets_a_note() {
    let scratch = Scratch::new().with("a.c", "int f(void) { return 1; }");
    assert_contains(
        &scratch.run("clang-22 -S -emit-llvm a.c; graver compile a.ll 2>&1"),
        "-O2 -Xclang -disable-llvm-passes",
    );
    assert_eq!(scratch.run("graver compile -O0 a.ll 2>&1"), "");
}

#[test]
fn opt_runs_just_the_passes_named() {
    let scratch = scratch();
    assert_contains(&scratch.run("graver opt a.ll"), "mul");
    assert!(!scratch.run("graver opt --passes dce a.ll").contains("mul"));
    assert_contains(
        &scratch.run("graver opt --passes dce --rewrite-limit 1 a.ll 2>&1"),
        "the last by `dce` in `double`",
    );
    assert_contains(&scratch.run("graver opt --list-passes"), "dce ");
    assert_contains(&scratch.fail(2, "graver opt --passes nope a.ll"), "--list-passes");
    let report = scratch.run("graver compile --print-after read --time-passes a.ll 2>&1");
    assert_contains(&report, "; after read\ndefine i32 @double");
    assert_contains(&report, "100.0%  total");
}

#[test]
fn diff_has_the_statuses_of_diff() {
    let scratch =
        scratch().with("same.ll", DOUBLE.replace("%y", "%sum")).with("other.ll", DOUBLE.replace("add", "sub"));
    assert_eq!(scratch.run("graver diff a.ll same.ll"), "");
    let report = scratch.fail(1, "graver diff a.ll other.ll");
    assert_contains(&report, "3: %y = add i32 %x, %x");
    assert_contains(&report, "3: %y = sub i32 %x, %x");
    scratch.fail(2, "graver diff a.ll absent.ll");
    scratch.fail(2, "graver diff --function absent a.ll same.ll");
}

#[test]
fn interp_prints_results_and_reports_undefined_behaviour() {
    let scratch = scratch().with("b.ll", "define i8 @main(i8 %x) { %y = udiv i8 1, %x\n ret i8 %y }");
    assert_eq!(scratch.run("graver interp a.ll --function double -21"), "i32 -42\n");
    assert_contains(&scratch.fail(1, "graver interp b.ll 0"), "undefined behaviour");
}

#[test]
fn run_passes_on_arguments_libraries_and_the_status() {
    let main = r#"
        #include <stdio.h>
        #include <stdlib.h>
        extern _Thread_local int status;
        static void bye(void) { puts("handler"); }
        __attribute__((constructor)) static void first(void) { puts("first"); }
        __attribute__((destructor)) static void last(void) { puts("last"); }
        int main(int count, char **args) { atexit(bye); puts(args[count - 1]); return status; }"#;
    let scratch = scratch().with("main.c", main).with("status.c", "_Thread_local int status = 7;");
    scratch.run(
        "gcc -shared -fPIC status.c -o libstatus.so; clang-22 -O2 -Xclang -disable-llvm-passes -c -emit-llvm main.c",
    );
    assert_eq!(scratch.fail(7, "graver run main.bc --load libstatus.so -- a --b"), "first\n--b\nhandler\nlast\n");
    assert_contains(&scratch.fail(1, "graver run main.bc"), "nothing defines `status`");
    assert_contains(&scratch.fail(1, "graver run a.ll"), "no function `main`");
}

#[test]
fn gdb_sees_code_in_memory() {
    let text = "define i32 @inner() noinline { call void @llvm.trap()\n ret i32 0 }\ndefine i32 @main() { %r = call i32 @inner()\n ret i32 %r }";
    let trace = Scratch::new().with("a.ll", text).run("gdb -nx -batch -ex run -ex bt --args graver run -O0 --gdb a.ll");
    assert_contains(&trace, "in inner ()\n#1 ");
    assert_contains(&trace, "in main ()\n#2 ");
}

#[test]
fn help_version_and_completions() {
    let scratch = Scratch::new();
    for command in ["", "compile", "run", "opt", "view", "diff", "interp"] {
        assert_contains(&scratch.run(&format!("graver {command} --help")), "Examples:");
    }
    assert_eq!(scratch.run("graver --version"), concat!("graver ", env!("CARGO_PKG_VERSION"), "\n"));
    assert_contains(&scratch.run("graver completions bash"), "--verify-each");
}
