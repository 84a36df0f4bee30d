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

/// A program, with gdb's commands for it in `script`.
struct DebugSession {
    scratch: Scratch,
    dialogue: Vec<String>,
}

impl DebugSession {
    fn new(name: &str) -> DebugSession {
        let (scratch, source) = with_program(name);
        let stop = 1 + source.lines().position(|line| line.ends_with("// STOP")).unwrap();
        let dialogue: Vec<String> =
            source.lines().filter_map(|line| line.strip_prefix("// ")).map(String::from).collect();
        let commands = dialogue.iter().filter_map(|line| line.strip_prefix("(gdb) "));
        let script: String = commands.map(|command| format!("echo (gdb) {command}\\n\n{command}\n")).collect();
        let script = format!("set breakpoint pending on\nbreak {name}:{stop}\nrun\n{script}");
        DebugSession { scratch: scratch.with("script", script), dialogue }
    }

    /// `build` must leave `program`.
    #[track_caller]
    fn check(&self, build: &str) {
        self.check_output(&format!("{build}\ngdb -nx -batch -x script program"));
    }

    #[track_caller]
    fn check_output(&self, commands: &str) {
        let printed = self.scratch.run(&format!("exec 2>&1; {commands}"));
        let mut rest = &printed[..];
        for expected in &self.dialogue {
            assert_contains(rest, expected);
            rest = rest.split_once(expected).unwrap().1;
        }
    }
}

/// `front_end` makes `in.ll` and `in.bc`, which graver compiles with `flags`. The IR that it emits must do as well.
fn check_session(name: &str, front_end: &str, flags: &str) -> Scratch {
    let session = DebugSession::new(name);
    session.check(&format!(
        "{front_end}
        graver compile {flags} in.ll -o in.o; graver compile {flags} in.bc -o bitcode.o
        for form in in bitcode; do llvm-dwarfdump-22 --diff $form.o | tail -n +2 > $form.txt; done
        diff in.txt bitcode.txt
        llvm-dwarfdump-22 --verify in.o
        g++ in.o -o program"
    ));
    // LLVM only warns of debug information that it finds wrong.
    session.check(&format!(
        "graver compile {flags} --emit ir in.ll -o emitted.ll
        llvm-as-22 emitted.ll 2> complaints; cat complaints; test ! -s complaints
        graver compile {flags} emitted.bc -o emitted.o; g++ emitted.o -o program"
    ));
    session.scratch
}

#[test]
fn variables_of_optimized_code() {
    for flags in ["-g -O2 -Xclang -disable-llvm-passes", "-gdwarf-4 -O2 -Xclang -disable-llvm-passes"] {
        check_session("optimized.c", &clang("clang-22", flags, "optimized.c"), "-O2");
    }
}

#[test]
fn variables_that_llvm_has_optimized() {
    let session = DebugSession::new("optimized.c");
    session.check(
        "clang-22 -g -O2 -S -emit-llvm optimized.c -o in.ll; grep -q dbg_assign in.ll; grep -q dbg_value in.ll
        graver compile in.ll -o in.o; gcc in.o -o program",
    );
}

#[test]
fn split_dwarf() {
    for (name, level) in [("optimized.c", "-O2"), ("variables.c", "-O0")] {
        let session = DebugSession::new(name);
        session.check(&format!(
            "graver cc -g -gsplit-dwarf {level} -c {name} -o unit.o; gcc unit.o -o program
            llvm-dwarfdump-22 --verify program; llvm-dwarfdump-22 --verify unit.dwo"
        ));
        assert!(!session.scratch.run("strings program").contains("unsigned"), "the types are in the program");
        session.check("llvm-dwp-22 -e program -o program.dwp; llvm-dwarfdump-22 --verify program.dwp; rm program.dwp");
        session.check(&format!(
            "rm unit.dwo; graver cc -g -gsplit-dwarf=single {level} -c {name} -o unit.o; gcc unit.o -o program"
        ));
    }
}

#[test]
fn line_tables_only() {
    let (scratch, _) = with_program("optimized.c");
    scratch.run("graver cc -gline-tables-only -O2 optimized.c -o program; llvm-dwarfdump-22 --verify program");
    let trace = scratch.run("gdb -nx -batch -ex 'break leaf' -ex run -ex backtrace program");
    assert_contains(&trace, "inlined () at optimized.c:11");
    let entries = scratch.run("llvm-dwarfdump-22 program");
    assert!(!entries.contains("DW_AT_location") && !entries.contains("DW_TAG_call_site"), "{entries}");
}

#[test]
fn several_units_stay_several() {
    let session = DebugSession::new("optimized.c");
    std::fs::write(session.scratch.path("other.cpp"), "int count = 7; int twice(int x) { return 2 * x; }").unwrap();
    session.check(
        "clang-22 -g -O2 -Xclang -disable-llvm-passes -c -emit-llvm other.cpp optimized.c
        llvm-link-22 other.bc optimized.bc -o in.bc; graver compile in.bc -o in.o
        llvm-dwarfdump-22 --verify in.o; gcc in.o -o program",
    );
    let printed = session.scratch.run("gdb -nx -batch -ex 'list twice' -ex 'info source' -ex 'print count' program");
    assert_contains(&printed, "Source language is c++.");
    assert_contains(&printed, "= 7");
    assert_eq!(session.scratch.run("llvm-dwarfdump-22 in.o").matches("DW_TAG_compile_unit").count(), 2);
}

#[test]
fn variables_in_memory() {
    DebugSession::new("optimized.c").check_output(
        "clang-22 -g -O2 -Xclang -disable-llvm-passes -c -emit-llvm optimized.c
        gdb -nx -batch -x script --args graver run --gdb optimized.bc",
    );
}

#[test]
fn variables_on_aarch64() {
    let mut session = DebugSession::new("variables.c");
    // qemu can't tell gdb where a thread's block is.
    let value = session.dialogue.iter_mut().find(|line| *line == "= 11").unwrap();
    *value = "is a thread-local variable at offset 0x".into();
    session.check_output(
        "graver cc --target=aarch64-linux-gnu -static -g -O0 variables.c -o program
        sed -i 's/^run$/continue/; s/^print per_thread$/info address per_thread/' script
        timeout 100 qemu-aarch64 -g socket program &
        while [ ! -S socket ]; do sleep 0.05; done
        gdb-multiarch -nx -batch -ex 'target remote socket' -x script program",
    );
}

#[test]
fn pretty_printers_of_rust() {
    let session = DebugSession::new("containers.rs");
    for level in [0, 2] {
        session.check_output(&format!(
            "rustc --edition 2024 -g -Copt-level={level} -Cno-prepopulate-passes -Ccodegen-units=1 -Cprefer-dynamic \\
                --emit llvm-bc containers.rs
            graver compile -O{level} containers.bc -o in.o
            libraries=$(rustc --print target-libdir); gcc in.o $libraries/libstd-*.so -Wl,-rpath,$libraries -o program
            rust-gdb -nx -batch -x script program"
        ));
    }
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

/// gdb 13 can't read such a tag, so this looks at the entries.
#[test]
fn constants_of_128_bits_are_right_or_left_out() {
    let rust = "#[unsafe(no_mangle)] pub fn f(_option: &Option<u128>) {}";
    let cpp = "enum Wide : __int128 { SMALL = -7, LARGE = ((__int128)1 << 100) + 2 } wide;";
    let scratch = Scratch::new().with("a.rs", rust).with("a.cpp", cpp);
    let entries = |input: &str, filter: &str| {
        scratch.run(&format!("graver compile -O0 {input} -o in.o; llvm-dwarfdump-22 {filter} in.o"))
    };
    scratch.run(&format!("{RUSTC} --crate-type lib -g --emit llvm-ir=in.ll,llvm-bc=in.bc a.rs"));
    for input in ["in.ll", "in.bc"] {
        let option = entries(input, "--name='Option<u128>' --show-children");
        assert_eq!(option.matches("DW_AT_discr_value").count(), 2, "{option}");
    }
    scratch.run(&clang("clang-22", "-g", "a.cpp"));
    for input in ["in.ll", "in.bc"] {
        assert_contains(&entries(input, "--name=SMALL"), "(-7)");
        let large = entries(input, "--name=LARGE");
        assert!(large.contains("DW_TAG_enumerator") && !large.contains("DW_AT_const_value"), "{large}");
    }
}

#[test]
fn debug_information_changes_no_code_and_depends_on_no_thread() {
    let (scratch, _) = with_program("classes.cpp");
    scratch.run(
        "clang-22 -g -O2 -Xclang -disable-llvm-passes -S -emit-llvm classes.cpp -o with.ll
        opt-22 -S --strip-debug with.ll -o without.ll
        for level in -O0 -Og -O2 -Os; do
            for form in with without; do graver compile -j1 $level $form.ll -o $form.o; done
            graver compile -j2 $level with.ll -o parallel.o; cmp with.o parallel.o
            for form in with without; do objdump -dr $form.o | tail -n +3 > $form.txt; done
            diff with.txt without.txt
        done",
    );
}

/// The mask becomes its negation, and the sum gets fewer lanes.
#[test]
fn vector_idioms_show_no_changed_value() {
    let source = "typedef int v4 __attribute__((vector_size(16)));
        typedef int v8 __attribute__((vector_size(32)));
        typedef short s8 __attribute__((vector_size(16)));
        #define WIDE(x) __builtin_convertvector(x, v8)
        v4 count(v4 a, v4 b, v4 sum) {
            v4 changed = (a < b) & 1;
            return sum + changed;
        }
        int dot(s8 a, s8 b, s8 c, s8 d) {
            v8 changed = WIDE(a) * WIDE(b) + WIDE(c) * WIDE(d);
            return __builtin_reduce_add(changed);
        }";
    let scratch = Scratch::new().with("idioms.c", source);
    let entries = scratch.run("graver cc -g -O2 -c idioms.c -o idioms.o; llvm-dwarfdump-22 --name=changed idioms.o");
    assert!(entries.contains("DW_TAG_variable") && !entries.contains("DW_OP_reg"), "{entries}");
}

#[test]
fn bindings_change_no_code() {
    let (scratch, _) = with_program("algorithms.c");
    scratch.run(
        "for flags in -O0 -Og -O1 -O2 -O3 -Os '-O2 --target=aarch64-linux-gnu'; do
            graver cc $flags -g -c algorithms.c -o with.o; graver cc $flags -c algorithms.c -o without.o
            for form in with without; do llvm-objdump-22 -dr $form.o | tail -n +3 > $form.txt; done
            diff with.txt without.txt
        done",
    );
}
