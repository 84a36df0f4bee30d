//! Attributes, module flags and clang's flags are honoured or refused, and output goes where it was asked for.

use crate::{Scratch, assert_contains};

const TRIVIAL: &str = "int main(void) { return 0; }";

#[test]
fn what_only_llvm_can_do_is_refused_before_anything_is_written() {
    let scratch = Scratch::new().with("a.c", "__thread int n; int main(void) { if (n) __builtin_trap(); return 0; }");
    for (flags, named) in [
        ("-femulated-tls", "-femulated-tls"),
        ("-fno-use-init-array", "-fno-use-init-array"),
        ("-fbasic-block-sections=all", "-fbasic-block-sections"),
        ("-fsjlj-exceptions", "-exception-model"),
        ("-mllvm -x86-lvi-load-no-cbranch", "-mllvm -x86-lvi"),
        ("-ftrap-function=handler", "trap-func-name"),
        ("-mno-tls-direct-seg-refs", "indirect-tls-seg-refs"),
        ("-g -gdwarf64", "DWARF64"),
        ("--target=aarch64-linux-android30", "android"),
        ("--target=x86_64-unknown-freebsd", "freebsd"),
        ("--target=x86_64-unknown-uefi", "uefi"),
    ] {
        let message = scratch.fail(1, &format!("graver cc -O2 {flags} -c a.c"));
        assert_contains(&message, "is not supported");
        assert_contains(&message, named);
        assert!(!scratch.path("a.o").exists());
    }
}

#[test]
fn the_flags_of_ordinary_builds_are_accepted() {
    Scratch::new().with("a.c", TRIVIAL).run(
        "for flags in '-O3 -g3 -pipe -ffast-math -funroll-loops -march=x86-64-v3 -mllvm -inline-threshold=500' \
            '-Os -fno-pic -no-pie -fno-omit-frame-pointer -gdwarf-4 -gdwarf-aranges -masm=intel -Wa,--noexecstack' \
            '-O2 -fcf-protection -fstack-clash-protection -fstack-protector-strong -fno-plt -D_FORTIFY_SOURCE=3' \
            '-Og -fno-integrated-as -fno-strict-aliasing -fvisibility=hidden -falign-functions=32'
        do graver cc $flags a.c; ./a.out; done",
    );
}

#[test]
fn a_call_that_is_left_is_reported() {
    let source = r#"
        void bad(void) __attribute__((error("must not be called")));
        void iffy(void) __attribute__((warning("careful")));
        static inline void check(int ok) { if (!ok) bad(); }
        void fine(void) { check(1); }
        void f(void) { CALL(); }"#;
    let scratch = Scratch::new().with("a.c", source);
    assert_eq!(scratch.fail(0, "graver cc -O2 -c a.c -DCALL=fine"), "");
    assert_contains(&scratch.fail(1, "graver cc -O2 -c a.c -DCALL=bad"), "must not be called, in function `f`");
    let iffy = |status, flags: &str| scratch.fail(status, &format!("graver cc -O2 -c a.c -DCALL=iffy {flags}"));
    assert_contains(&iffy(0, ""), "warning: call of `iffy`");
    assert_contains(&iffy(0, "-Werror -Wno-error=attribute-warning"), "warning: call of `iffy`");
    assert_contains(&iffy(1, "-Werror"), "error: call of `iffy`");
    assert_eq!(iffy(0, "-Werror -Wno-attribute-warning"), "");
}

#[test]
fn frames_are_measured() {
    let source = "int big(int x) { volatile char b[20000]; b[x] = 1; return b[1]; }
        int growing(int x) { volatile char b[x]; return b[1]; }";
    let scratch = Scratch::new().with("a.c", source);
    assert_contains(&scratch.fail(1, "graver cc -O2 -c a.c -Wframe-larger-than=1000 -Werror"), "in function `big`");
    assert_eq!(scratch.fail(0, "graver cc -O2 -c a.c -Wframe-larger-than=30000 -Werror -fstack-usage"), "");
    let usage = String::from_utf8(scratch.read("a.su")).unwrap();
    let rows: Vec<Vec<&str>> = usage.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!([rows[0][0], rows[0][2], rows[1][2]], ["a.c:big", "static", "dynamic"]);
    assert!((19_800..20_100).contains(&rows[0][1].parse().unwrap()), "{usage}");
    assert!(!scratch.run("llvm-readelf-22 -S a.o").contains(".debug"));
}

#[test]
fn the_driver_behaves_as_clang_does() {
    let macros: String = (0..20_000).map(|number| format!("-DX{number:0120}\n")).collect();
    let scratch = Scratch::new().with("good.c", TRIVIAL).with("bad.c", "int x = ;").with("flags", macros);
    assert_contains(&scratch.run("graver cc -c good.c -MJ entry.json; cat entry.json"), r#""file": "good.c""#);
    scratch.run(r#"ulimit -s 8192; echo "'-DY=\"a\\\\b\"' -MJ long.json" >> flags; graver cc @flags good.c; ./a.out"#);
    assert!(scratch.path("long.json").exists());

    scratch.fail(1, "rm good.o a.out; graver cc -c bad.c good.c");
    assert!(scratch.path("good.o").exists());
    assert!(!scratch.fail(1, "graver cc bad.c good.c").contains("ld"));
    assert!(!scratch.path("a.out").exists());
}

#[test]
fn output_goes_through_links_and_descriptors() {
    let scratch = Scratch::new().with("a.ll", "define void @f() { ret void }");
    scratch.run("mkdir in; ln -s in/next first.o; ln -s ../last.o in/next; graver compile a.ll -o first.o");
    assert!(scratch.path("first.o").is_symlink() && scratch.read("last.o").starts_with(b"\x7fELF"));
    for (name, number) in [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/5", 5)] {
        let log = scratch
            .run(&format!("echo earlier > log; graver compile a.ll --emit ir -o {name} {number}>> log; cat log"));
        assert!(log.starts_with("earlier\n") && log.contains("ret void"), "{log}");
    }
    assert_contains(&scratch.fail(1, "ln -s loop loop; graver compile a.ll -o loop"), "cannot write `loop`");
}

#[test]
fn constant_vectors_may_hold_addresses() {
    let program = "@a = global i32 0 @b = global i32 0 @out = global [6 x ptr] zeroinitializer
        define i32 @main() {
          store volatile <2 x ptr> <ptr @a, ptr @b>, ptr @out, align 8
          store volatile <2 x ptr> splat (ptr @b), ptr getelementptr (ptr, ptr @out, i64 2), align 8
          store volatile <2 x i64> <i64 1, i64 ptrtoint (ptr @a to i64)>, ptr getelementptr (ptr, ptr @out, i64 4), align 8
          %found = load volatile <6 x ptr>, ptr @out, align 8
          %second = extractelement <6 x ptr> %found, i32 1
          %fourth = extractelement <6 x ptr> %found, i32 3
          %sixth = extractelement <6 x ptr> %found, i32 5
          %x = icmp ne ptr %second, @b
          %y = icmp ne ptr %fourth, @b
          %z = icmp ne ptr %sixth, @a
          %xy = or i1 %x, %y
          %wrong = or i1 %xy, %z
          %status = zext i1 %wrong to i32
          ret i32 %status
        }";
    Scratch::new().with("a.ll", program).run("graver run -O0 a.ll; graver run -O2 a.ll");
}

#[test]
fn lists_of_features_add_up() {
    let program = "define i64 @f(i64 %x) {
          %ones = call i64 @llvm.ctpop.i64(i64 %x)
          %zeros = call i64 @llvm.ctlz.i64(i64 %x, i1 false)
          %sum = add i64 %ones, %zeros
          ret i64 %sum
        }";
    let compile = "graver compile -mtriple=x86_64-linux-gnu -mattr=+popcnt -mattr +lzcnt a.ll --emit asm -o -";
    let assembly = Scratch::new().with("a.ll", program).run(compile);
    assert_contains(&assembly, "popcnt");
    assert_contains(&assembly, "lzcnt");
}

#[test]
fn assembly_outside_a_function_must_state_its_syntax_under_masm_intel() {
    let source = r#"__asm__(".data; text: .ascii \"a; b\"\n.text\n" CODE);"#;
    let scratch = Scratch::new().with("a.c", source);
    let compile = |code: &str| format!(r#"graver cc --target=x86_64-linux-gnu -masm=intel -c a.c '-DCODE="{code}"'"#);
    assert_contains(&scratch.fail(1, &compile("f: push 7")), "`-masm=intel`");
    scratch.run(&compile(".globl f"));
    scratch.run(&compile(".intel_syntax noprefix; f: push 7"));
    assert_contains(&scratch.run("llvm-objdump-22 -d a.o"), "$0x7");
}
