//! Several modules as one: by `graver compile` and `graver run`, and at link time.

use crate::{Scratch, assert_contains};

const TO_IR: &str = "clang-22 -O2 -Xclang -disable-llvm-passes -emit-llvm -w";

const FIRST: &str = r#"
#include <stdio.h>
static int counter = 1;
static int own(void) { return counter++; }
int tentative[2];
__attribute__((weak)) int replaced(void) { return 1; }
int original(void) __attribute__((alias("replaced")));
__attribute__((weak)) int twice_weak(void) { return 10; }
extern int absent(void) __attribute__((weak));
extern _Thread_local int per_thread;
int second(void), scale(int);
__attribute__((constructor)) static void start(void) { printf("first "); }
int main(void) {
    int a = own(), b = second(), c = own();
    printf("%d %d %d %d %d %d ", a, b, c, replaced(), original(), twice_weak());
    printf("%d %d %d %d\n", tentative[1], absent != 0, per_thread, scale(a));
}
"#;

const SECOND: &str = r#"
#include <stdio.h>
static int counter = 100;
static int own(void) { return counter++; }
int tentative[64];
_Thread_local int per_thread = 5;
int replaced(void) { return 2; }
__attribute__((weak)) int twice_weak(void) { return 20; }
int second(void) { tentative[1] = tentative[63] = 7; return own(); }
int scale(int x) { return 3 * x; }
int unused(void) { return 0; }
__attribute__((constructor)) static void start(void) { printf("second "); }
"#;

const PRINTED: &str = "first second 1 100 2 2 1 10 7 0 5 3\n";

fn two_files() -> Scratch {
    Scratch::new().with("first.c", FIRST).with("second.c", SECOND)
}

fn defines(scratch: &Scratch, file: &str, name: &str) -> bool {
    scratch.run(&format!("nm --defined-only --format=just-symbols {file}")).lines().any(|line| line == name)
}

#[test]
fn names_are_resolved_as_a_linker_does() {
    let scratch = two_files();
    scratch.run(&format!("{TO_IR} -fcommon -g -S first.c; {TO_IR} -fcommon -g -c second.c"));
    assert_eq!(scratch.run("clang-22 -w -fcommon first.c second.c; ./a.out"), PRINTED);
    for flags in ["-O0", "-O2", "-O2 --export main"] {
        let inputs = format!("{flags} --verify-each first.ll second.bc");
        assert_eq!(scratch.run(&format!("graver compile {inputs} -o all.o; cc all.o; ./a.out")), PRINTED);
        assert_eq!(scratch.run(&format!("graver run {inputs}")), PRINTED);
        assert_eq!(defines(&scratch, "all.o", "unused"), !flags.contains("export"));
        let units = scratch.run("llvm-dwarfdump-22 --verify a.out >&2; llvm-dwarfdump-22 a.out");
        assert_eq!(units.matches("DW_TAG_compile_unit").count(), 2);
    }
    assert!(!defines(&scratch, "all.o", "scale"));
    let linked = scratch.run("graver compile --emit ir first.ll second.bc -o all.ll; clang-22 -w all.ll; ./a.out");
    assert_eq!(linked, PRINTED);
}

#[test]
fn one_comdat_group_is_kept_with_its_constructor() {
    let header = r#"#include <cstdio>
        #include <stdexcept>
        inline int made = std::puts("made");
        inline int &count() { static int count = made > 0; return count; }
        struct Base { virtual ~Base() {} virtual int get() { throw std::runtime_error("thrown"); } };
        Base *make();"#;
    let scratch = Scratch::new()
        .with("shared.h", header)
        .with("a.cpp", "#include \"shared.h\"\nBase *make() { count()++; return new Base; }")
        .with(
            "b.cpp",
            r#"#include "shared.h"
            int main() { try { make()->get(); } catch (std::exception &e) { std::printf("%s %d\n", e.what(), count()); } }"#,
        );
    scratch.run(&format!("{TO_IR} -c a.cpp b.cpp"));
    for build in [
        "graver compile --verify-each a.bc b.bc -o all.o; c++ all.o",
        "graver compile --verify-each b.bc a.bc --export main -o all.o; c++ all.o",
        "graver c++ -O2 -flto a.cpp b.cpp",
        "c++ -std=c++17 -c a.cpp; graver c++ -O2 -flto b.cpp a.o",
    ] {
        assert_eq!(scratch.fail(0, &format!("{build}; ./a.out")), "made\nthrown 2\n", "{build}");
    }
}

#[test]
fn a_comdat_without_members_displaces_no_group() {
    let user = "$v = comdat any
        @v = external global i32
        define i32 @main() { %v = load i32, ptr @v ret i32 %v }";
    let group = "$v = comdat any
        @v = linkonce_odr global i32 0, comdat
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @init, ptr @v}]
        define internal void @init() comdat($v) {
          %old = load i32, ptr @v
          %new = add i32 %old, 7
          store i32 %new, ptr @v
          ret void
        }";
    let scratch = Scratch::new().with("user.ll", user).with("group.ll", group).with("again.ll", group);
    scratch.fail(7, "graver run user.ll group.ll again.ll");
}

#[test]
fn replaced_definitions_that_aliases_keep_get_distinct_names() {
    let weak = |n: u32| format!("define weak i32 @f() {{ ret i32 {n} }} @a{n} = alias i32 (), ptr @f");
    let strong = "define i32 @f() { ret i32 2 } declare i32 @a1() declare i32 @a4()
        define i32 @main() { %a = call i32 @a1() %b = call i32 @a4() %sum = add i32 %a, %b ret i32 %sum }";
    let scratch = Scratch::new().with("1.ll", weak(1)).with("2.ll", strong).with("4.ll", weak(4));
    scratch.fail(5, "graver compile -O0 --emit ir 1.ll 2.ll 4.ll -o all.ll; graver run all.ll");
}

#[test]
fn a_larger_group_does_not_lose_to_an_earlier_one() {
    let group = |bytes: u32| format!("$v = comdat largest @v = weak_odr global [{bytes} x i8] zeroinitializer, comdat");
    let scratch = Scratch::new().with("a.ll", group(4)).with("b.ll", group(8));
    let message = scratch.fail(1, "graver compile --emit ir a.ll b.ll -o all.ll");
    assert_contains(&message, "the largest of the comdat groups `v`");
}

#[test]
fn an_alias_into_an_exported_group_stays_global() {
    let group = "$f = comdat any
        define weak_odr i32 @f() comdat { ret i32 3 }
        @a = weak_odr alias i32 (), ptr @f";
    let user = "declare i32 @a() define i32 @main() { %r = call i32 @a() ret i32 %r }";
    let scratch = Scratch::new().with("group.ll", group).with("user.ll", user);
    scratch.run("graver compile group.ll -o group.o; graver compile -O0 group.ll user.ll --export main,f -o all.o");
    scratch.fail(3, "cc group.o all.o; ./a.out");
}

#[test]
fn what_cannot_be_linked_is_named() {
    let scratch = Scratch::new()
        .with(
            "a.ll",
            "target triple = \"x86_64-pc-linux-gnu\"\n@x = global i32 0\ndefine internal void @g() { ret void }",
        )
        .with("b.ll", "\n@x = global i32 1")
        .with("arm.ll", "target triple = \"aarch64-linux-gnu\"")
        .with("tls.ll", "@x = external thread_local global i32")
        .with("asm.ll", "module asm \"g: ret\"")
        .with(
            "bad.ll",
            "declare void @no() \"dontcall-error\"=\"no\"\ndefine void @f() {\n  call void @no()\n  ret void\n}",
        );
    for (arguments, parts) in [
        ("b.ll", ["`x` is defined in both `a.ll` and `b.ll`", "b.ll:2:1"]),
        ("arm.ll", ["can't be linked with one for `x86_64", "arm.ll"]),
        ("tls.ll", ["thread-local in only one", "tls.ll:1:1"]),
        ("asm.ll", ["`g` with assembly", "asm.ll"]),
        ("bad.ll", ["`no`", "bad.ll:3:3"]),
        ("--export x,y", ["`y` can't be exported", "no input defines it"]),
    ] {
        let message = scratch.fail(1, &format!("graver compile a.ll {arguments} -o out.o"));
        parts.iter().for_each(|part| assert_contains(&message, part));
        assert!(!scratch.path("out.o").exists());
    }
}

#[test]
fn identical_functions_merge_unless_their_addresses_tell() {
    let source = r#"
        #define F(name, k) __attribute__((noinline)) int name(int x) { return x < 2 ? k : name(x - 1) * x + k; }
        F(one, 1) F(two, 1) F(other, 2) F(taken, 1) F(also_taken, 1)
        int (*volatile pointers[])(int) = {taken, also_taken};
        int main(int n, char **v) { return one(n + 2) + two(n + 3) + other(n) + (pointers[0] == pointers[1]) != 53; }"#;
    let scratch = Scratch::new().with("a.c", source);
    scratch.run("graver cc -O2 -flto a.c; ./a.out");
    let kept = ["one", "two", "other", "taken", "also_taken"].map(|name| defines(&scratch, "a.out", name));
    assert_eq!(kept, [true, false, true, true, true]);
}

#[test]
fn a_program_is_optimized_whole_through_any_archive_and_linker() {
    let scratch = two_files().with("idle.c", "int idle(void) { return 0; }");
    scratch.run(
        "graver cc -O2 -g -w -fcommon -flto=auto -c first.c second.c idle.c
        ar rcs libboth.a idle.o second.o; mkdir 'odd (name)'; ar rcsT 'odd (name)/thin.a' second.o",
    );
    for inputs in [
        "second.o",
        "libboth.a",
        "-L. -lboth",
        "'odd (name)/thin.a'",
        "-Wl,--whole-archive libboth.a -Wl,--no-whole-archive",
    ] {
        for linker in ["", "-fuse-ld=lld -Wl,--gc-sections", "-static"] {
            let printed = scratch.fail(0, &format!("graver cc -flto first.o {inputs} {linker}; ./a.out"));
            assert_eq!(printed, PRINTED, "{inputs} {linker}");
            assert!(!defines(&scratch, "a.out", "scale") && !defines(&scratch, "a.out", "idle"), "{inputs} {linker}");
        }
    }
    assert_contains(&scratch.run("gdb -nx -batch -ex 'break scale' -ex run -ex backtrace a.out"), "second.c:10");

    // A linker that knows nothing of graver takes the objects' own code.
    assert_eq!(scratch.run("gcc first.o libboth.a; ./a.out"), PRINTED);
    assert!(defines(&scratch, "a.out", "scale"));
    assert!(!scratch.run("readelf -SW a.out").contains(".graver.lto "));
}

#[test]
fn symbols_that_other_code_may_need_stay() {
    let main = r#"#include <dlfcn.h>
        int native(void), shared(void), by_assembly(void);
        int for_native(void) { return 1; }
        int for_shared(void) { return 2; }
        int for_dlsym(void) { return 4; }
        int for_assembly(void) { return 8; }
        int for_linker(void) { return 0; }
        int for_nobody(void) { return 0; }
        __attribute__((section("rows"))) int row = 16;
        extern int __start_rows[];
        __asm__(".globl by_assembly\nby_assembly: jmp for_assembly");
        int main(void) {
            int (*found)(void) = (int (*)(void))dlsym(0, "for_dlsym");
            return native() + shared() + found() + by_assembly() + __start_rows[0];
        }"#;
    let scratch = Scratch::new()
        .with("main.c", main)
        .with("native.c", "int for_native(void); int native(void) { return for_native(); }")
        .with("shared.c", "int for_shared(void), inner(void); int shared(void) { return inner() * for_shared(); }")
        .with("inner.c", "__attribute__((visibility(\"hidden\"))) int inner(void) { return 1; }");
    let printed = scratch.fail(
        31,
        "gcc -c native.c; graver cc -O2 -flto -fPIC -shared shared.c inner.c -o libshared.so
        graver cc -O2 -flto main.c native.o ./libshared.so -Wl,--export-dynamic-symbol=for_dlsym -Wl,-ufor_linker
        ./a.out",
    );
    assert_eq!(printed, "");
    assert!(defines(&scratch, "a.out", "for_linker") && !defines(&scratch, "a.out", "for_nobody"));
    assert!(!defines(&scratch, "libshared.so", "inner"));
}

#[test]
fn a_member_stays_when_its_only_reference_is_optimized_away() {
    let plugin = "extern int count; int anchor; __attribute__((constructor)) static void enlist(void) { count = 7; }";
    let scratch = Scratch::new()
        .with("main.c", "int count; extern int anchor; int *force = &anchor; int main(void) { return count; }")
        .with("plugin.c", plugin);
    scratch.run("gcc -c plugin.c; ar rc libplugin.a plugin.o");
    scratch.fail(7, "graver cc -O2 -flto main.c libplugin.a; ./a.out");
}

#[test]
fn a_link_depends_on_the_inputs_that_it_was_given() {
    let scratch = two_files();
    scratch.run("graver cc -O2 -w -fcommon -flto -c first.c second.c; ar rc libsecond.a second.o");
    for linker in ["bfd", "lld"] {
        scratch.run(&format!("graver cc -flto -fuse-ld={linker} first.o -L. -lsecond -Wl,--dependency-file=link.d"));
        assert!(!defines(&scratch, "a.out", "scale"));
        let rules = scratch.run("cat link.d");
        assert_contains(&rules, "libsecond.a");
        assert!(!rules.contains("whole-program"), "{rules}");
    }
}

/// Each `value` returns the digit in its file's name, and `main` calls it through `relay`.
fn rival_definitions() -> Scratch {
    let scratch = Scratch::new()
        .with("main.c", "int relay(void); int main(void) { return relay(); }")
        .with("relay.c", "int value(void); int relay(void) { return value(); }")
        .with("native1.c", "int value(void) { return 1; }")
        .with("native2.c", "int value(void) { return 2; }")
        .with("fat3.c", "int value(void) { return 3; }")
        .with("weak4.c", "__attribute__((weak)) int value(void) { return 4; }");
    scratch.run("gcc -c native1.c native2.c; graver cc -O2 -flto -c main.c relay.c fat3.c weak4.c");
    scratch
}

#[test]
fn the_first_of_multiple_definitions_prevails() {
    let scratch = rival_definitions();
    for option in ["-z,muldefs", "-zmuldefs", "--allow-multiple-definition"] {
        scratch.fail(1, &format!("graver cc -flto native1.o main.o relay.o fat3.o -Wl,{option} || exit 9; ./a.out"));
    }
}

#[test]
fn archives_give_what_they_would_to_the_objects_in_their_places() {
    let scratch = rival_definitions();
    scratch.run("ar rc lib1.a native1.o; ar rc lib2.a native2.o; gcc -shared -fPIC native2.c -o shared2.so");
    for (inputs, status) in [
        ("main.o -L. -l1 relay.o -l2", 2),
        ("main.o lib1.a relay.o ./shared2.so", 2),
        ("main.o relay.o lib1.a weak4.o", 1),
    ] {
        let printed = scratch.fail(status, &format!("graver cc -flto {inputs}; ./a.out"));
        assert_contains(&printed, "the order of its inputs decides which `value` it gets");
    }
    // With one definition, the order doesn't matter.
    assert_eq!(scratch.fail(1, "graver cc -flto main.o lib1.a relay.o lib1.a; ./a.out"), "");
    assert!(!defines(&scratch, "a.out", "relay"));
}

#[test]
fn changed_objects_and_special_links_keep_their_meaning() {
    let scratch = Scratch::new()
        .with("main.c", "int value(void); int main(void) { return value(); }")
        .with("values.c", "int value(void) { return 1; } int other(void) { return 2; }")
        .with("wrap.c", "int __wrap_value(void) { return 3; }");
    scratch.run("graver cc -O2 -flto -c main.c values.c wrap.c");
    scratch.fail(2, "objcopy --redefine-sym value=other main.o renamed.o; graver cc -flto renamed.o values.o; ./a.out");
    scratch.fail(1, "ld -r values.o wrap.o -o joined.o; graver cc -flto main.o joined.o; ./a.out");
    let printed = scratch.fail(3, "graver cc -flto main.o values.o wrap.o -Wl,--wrap=value; ./a.out");
    assert_contains(&printed, "not optimized as a whole: the linker is given `--wrap=value`");
    scratch.run("graver cc -O2 -flto -fPIC -c main.c values.c; graver cc main.o values.o");
    scratch.run("graver cc -flto -shared main.o values.o -Wl,--output=libvalues.so");
    assert!(defines(&scratch, "libvalues.so", "other"));
    assert_eq!(scratch.fail(1, "graver cc -flto main.o").matches("undefined reference").count(), 1);
}

#[test]
fn a_search_path_is_told_from_a_file_of_symbols() {
    let scratch = Scratch::new().with("main.c", "int unused(void) { return 1; } int main(void) { return 0; }");
    scratch.run("graver cc -O2 -flto -c main.c; echo 'int elsewhere;' | graver cc -x c -c - -o symbols.o");
    for flags in ["-Wl,-R,.", "-Wl,-R -Wl,/absent", "-Wl,-R."] {
        assert_eq!(scratch.fail(0, &format!("graver cc -flto main.o {flags}")), "");
        assert!(!defines(&scratch, "a.out", "unused"), "{flags}");
    }
    for flags in ["-Wl,-R,symbols.o", "-Wl,-Rsymbols.o"] {
        assert_contains(&scratch.fail(0, &format!("graver cc -flto main.o {flags}")), "is given `-R symbols.o`");
    }
}
