//! What front ends emit beyond the common core of C: coroutines, rare builtins, and their own flags.

use xtask::QEMU;

use crate::{Scratch, assert_contains};

/// Each target, and what runs its programs.
const TARGETS: [(&str, &str); 2] = [("x86_64-linux-gnu", ""), ("aarch64-linux-gnu", QEMU)];

/// On both targets, the program prints what clang's build does. graver's builds get an argument, on which they check
/// what clang gets wrong.
fn check_beside_clang(name: &str, source: &str, flags: &str, libraries: &str) {
    let scratch = Scratch::new().with(name, source);
    for (target, runner) in TARGETS {
        let clang = format!("clang-22 -w --target={target}");
        let expected = scratch.run(&format!("{clang} {flags} {name} {libraries}; {runner} ./a.out"));
        for (level, form) in [("-O0", "-c -g"), ("-O2", "-S")] {
            scratch
                .run(&format!("{clang} {flags} {level} {form} -Xclang -disable-llvm-passes -emit-llvm {name} -o a.ir"));
            scratch.run(&format!("graver compile {level} --verify-each a.ir -o a.o; {clang} a.o {libraries}"));
            assert_eq!(scratch.run(&format!("{runner} ./a.out all")), expected, "{target} {level}");
        }
    }
}

#[test]
fn coroutines() {
    check_beside_clang("a.cpp", include_str!("coroutines.cpp"), "-std=c++20", "-lstdc++");
}

/// They mark a symmetric transfer, the end of a coroutine and the ramp's result in other ways.
#[test]
fn coroutines_of_older_clangs() {
    let scratch = Scratch::new().with("a.cpp", include_str!("coroutines.cpp"));
    let expected = scratch.run("clang++-22 -std=c++20 a.cpp; ./a.out");
    for clang in ["clang-14", "clang-19"] {
        let found = scratch.run(&format!("GRAVER_CLANG={clang} graver c++ -std=c++20 a.cpp; ./a.out all"));
        assert_eq!(found, expected, "{clang}");
    }
}

#[test]
fn a_debugger_finds_variables_in_a_coroutines_frame() {
    let source = include_str!("coroutines.cpp");
    let line = 1 + source.lines().position(|line| line.contains("is_odd = !is_odd")).unwrap();
    let scratch = Scratch::new().with("a.cpp", source);
    scratch.run("graver c++ -std=c++20 -g a.cpp; llvm-dwarfdump-22 --verify a.out");
    let session = scratch.run(&format!("gdb -batch -ex 'break {line}' -ex run -ex continue -ex 'info locals' a.out"));
    assert_contains(&session, "table = {3, 1, 4, 1, 5}");
    assert_contains(&session, "is_odd = true");
}

#[test]
fn rare_builtins() {
    check_beside_clang("a.c", include_str!("builtins.c"), "-ffixed-point -fenable-matrix", "-lm");
}

#[test]
fn rare_operations() {
    check_beside_clang("a.ll", include_str!("operations.ll"), "-O1", "-lm");
}

#[test]
fn unwind_init_saves_every_preserved_register() {
    let scratch =
        Scratch::new().with("a.c", "void scan(void); int f(void) { __builtin_unwind_init(); scan(); return 1; }");
    for (target, registers) in [("x86_64", "rbx rbp r12 r13 r14 r15"), ("aarch64", "x19 x24 x28 x29 d8 d15")] {
        let code = scratch.run(&format!("graver cc --target={target}-linux-gnu -O2 -c a.c; llvm-objdump-22 -d a.o"));
        for register in registers.split(' ') {
            assert_contains(&code, register);
        }
    }
}

#[test]
fn relative_virtual_tables_link_into_a_library() {
    let library = "struct A { virtual int f(); virtual int g() = 0; }; int A::f() { return 4; }
        struct B : A { int g() override; }; int B::g() { return 3; }
        int both() { B b; A *volatile a = &b; return a->f() + a->g(); }";
    let scratch = Scratch::new().with("a.cpp", library).with("main.cpp", "int both(); int main() { return both(); }");
    scratch.run("graver c++ -O2 -fPIC -shared -fno-rtti -fexperimental-relative-c++-abi-vtables a.cpp -o liba.so");
    scratch.fail(7, "graver c++ main.cpp ./liba.so; ./a.out");
}

#[test]
fn bitcode_from_zigs_own_writer() {
    let scratch = Scratch::new().with("a.bc", include_bytes!("own-writer.bc"));
    scratch.fail(42, "graver compile --verify-each a.bc; cc a.o; ./a.out");
}

#[test]
fn an_object_for_link_time_optimization_has_the_usual_code() {
    let scratch = Scratch::new().with("a.c", "int main(void) { return 0; }").with("flags", "-flto=thin");
    let plain = scratch.run("graver cc -O2 -c a.c; objdump -dr a.o");
    for flags in ["-flto", "-flto=auto -ffat-lto-objects", "-flto=thin -flto-jobs=2 -fwhole-program-vtables", "@flags"]
    {
        assert_eq!(scratch.run(&format!("graver cc -Werror -O2 {flags} -c a.c; objdump -dr a.o")), plain);
        scratch.run(&format!("graver cc -Werror {flags} a.o; ./a.out"));
    }
}

#[test]
fn objects_name_graver() {
    let scratch = Scratch::new().with("a.ll", "");
    for build in ["graver compile a.ll", "graver compile --emit asm a.ll; as a.s -o a.o"] {
        let comment = scratch.run(&format!("{build}; readelf -p .comment a.o"));
        assert_contains(&comment, concat!("graver version ", env!("CARGO_PKG_VERSION")));
    }
}

#[test]
fn refusals_name_the_source_and_its_line() {
    // The reader refuses the first, and the code generator the second.
    for (statement, construct) in [
        ("__builtin_eh_return(0, *p);", "`__builtin_eh_return`"),
        ("*p = __builtin_frame_address(5000);", "frameaddress"),
    ] {
        let scratch = Scratch::new().with("a.c", format!("void f(void **p) {{\n  *p = 0;\n  {statement}\n}}"));
        for build in ["graver cc -w -c a.c", "clang-22 -w -g -S -emit-llvm a.c; graver compile a.ll"] {
            let message = scratch.fail(1, build);
            assert_contains(&message, construct);
            assert_contains(&message, "it comes from a.c:3:");
        }
    }
}
