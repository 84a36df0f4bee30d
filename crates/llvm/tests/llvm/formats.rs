//! A module's text, its bitcode and what graver prints of it are one module.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use xtask::command;

use crate::{differences, read};

pub fn input(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs").join(name)
}

fn filter(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("`cargo xtask setup` was run");
    child.stdin.take().unwrap().write_all(input).unwrap();
    let done = child.wait_with_output().unwrap();
    assert!(done.status.success(), "{command:?} failed");
    done.stdout
}

/// LLVM verifies the text on the way.
pub fn assemble(text: impl AsRef<[u8]>) -> Vec<u8> {
    filter(&mut Command::new("llvm-as-22"), text.as_ref())
}

/// The text and the bitcode that a front end makes of one of the inputs.
pub fn compile(compiler: &str, name: &str, flags: &str) -> [Vec<u8>; 2] {
    let forms: [&[&str]; 2] = match compiler {
        "rustc" => [
            &["--edition=2024", "--crate-type=lib", "--emit=llvm-ir"],
            &["--edition=2024", "--crate-type=lib", "--emit=llvm-bc"],
        ],
        _ => [&["-emit-llvm", "-S"], &["-emit-llvm", "-c"]],
    };
    forms.map(|form| filter(command!(compiler, input(name), "-o", "-").args(form).args(flags.split(' ')), &[]))
}

pub fn check_agreement([text, bitcode]: &[Vec<u8>; 2]) {
    assert_eq!(differences(text, bitcode), []);
    let (module, bodies) = read(text);
    let printed = graver_llvm::print_module(&module, &bodies);
    assert_eq!(differences(text, &printed), []);
    assemble(printed);
}

#[test]
fn every_construct() {
    let text = std::fs::read(input("syntax.ll")).unwrap();
    check_agreement(&[text.clone(), assemble(text)]);
}

/// LLVM's own reading of each is the judge, by way of its bitcode.
#[test]
fn rare_spellings() {
    for text in [
        r#"@g = global [2x i8] c"ab""#,
        r"!a\2Db = !{} !\31a = !{}",
        "@g = global fp128 0xL01 @h = global fp128 0xL00000000000000013 @i = global x86_fp80 0xK8000",
        r#"@g = addrspace("G") global ptr addrspace("A") null"#,
        "define void @f() #0 { ret void } attributes #0 = { nounwind } attributes #0 = { cold }",
        "define <2 x ptr> @f() { ret <2 x ptr> <ptr @f, ptr null> }",
        "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr null, ptr null}]",
        "@g = global ptr inttoptr (i64 -3374583535069200446 to ptr) @h = global i16 trunc (i32 u0x12345 to i16)",
        r#"target triple = "x86_64-apple-macosx""#,
        "@llvm.count = internal global i8 1 @graver.count = internal global ptr @llvm.count",
        "define void @f() naked minsize { unreachable }",
        "define { i64, i8 } @f() { %r = musttail call { i64, i8 } @f() ret { i64, i8 } %r }",
    ] {
        check_agreement(&[text.into(), assemble(text)]);
    }
    let copy = "define { i8 } @f({ i8 } %a) { %b = call { i8 } @llvm.ssa.copy.sl_i8s({ i8 } %a) ret { i8 } %b }";
    assert_eq!(differences(copy, "define { i8 } @f({ i8 } %a) { ret { i8 } %a }"), []);
}

#[test]
fn values_that_stand_for_themselves_are_poison() {
    let function = |body: &str| format!("define i8 @f() {{ ret i8 0 dead: {body} }}");
    let cycle = |n: u32| format!("%a{n} = bitcast i8 %b{n} to i8 %b{n} = bitcast i8 %a{n} to i8\n");
    let cycles: String = (0..100_000).map(cycle).collect();
    assert_eq!(differences(function(&format!("{cycles} ret i8 %a7")), function("ret i8 poison")), []);
}

#[test]
fn wide_constants_that_differ_only_in_a_high_word_are_found_at_once() {
    const COUNT: usize = 200_000;
    let stores: String = (0..COUNT).map(|high| format!("store i128 u0x{high:x}0000000000000000, ptr %p\n")).collect();
    let (_, bodies) = read(format!("define void @f(ptr %p) {{ {stores} ret void }}"));
    let f = bodies.values().flatten().next().unwrap();
    assert_eq!(f.values().filter(|&value| f.is_constant(value)).count(), COUNT);
}

#[test]
fn a_struct_in_old_bitcode_may_hold_one_that_comes_later() {
    let text = "%list = type { %item*, i8 } %item = type { [2 x %list] } @g = global %list zeroinitializer
        @h = global %item zeroinitializer";
    assert_eq!(differences(text, filter(&mut Command::new("llvm-as-14"), text.as_bytes())), []);
}

#[test]
fn integers_are_aligned_as_the_data_layout_says() {
    for (layout, sizes) in [("", [16, 32]), ("e-i64:64-i128:128", [16, 32]), ("e-i64:64", [16, 24]), ("e", [12, 20])] {
        let (module, _) = read(format!(
            r#"target datalayout = "{layout}" @a = external global {{ i8, i64 }} @b = external global {{ i8, i128 }}"#
        ));
        let found: Vec<u64> = module.symbols.values().map(|symbol| symbol.as_variable().unwrap().size).collect();
        assert_eq!(found, sizes, "{layout}");
    }
}

#[test]
fn hardening_survives_printing() {
    let source = r#"void *get(int, void *) __attribute__((alloc_size(1), warning("old")));
        __attribute__((used)) static void *f(void) { struct { long n; char tag[2]; } s; return get(1, &s); }"#;
    let common = "-O2 -Xclang -disable-llvm-passes -fstack-protector-strong -fno-plt -fno-jump-tables -fno-builtin \
        -frecord-command-line -Wframe-larger-than=99999 -mstack-protector-guard=global --param=ssp-buffer-size=4";
    for own in ["-fcf-protection", "--target=aarch64-linux-gnu -mbranch-protection=pac-ret+leaf+b-key+bti"] {
        let mut clang = Command::new("clang-22");
        clang.args(["-x", "c", "-", "-emit-llvm", "-S", "-o", "-"]);
        let text = filter(clang.args(common.split(' ')).args(own.split(' ')), source.as_bytes());
        check_agreement(&[text.clone(), assemble(text)]);
    }
}

#[test]
fn what_front_ends_emit() {
    for compiler in ["clang-19", "clang-22"] {
        check_agreement(&compile(compiler, "program.c", "-O2 -g -fno-discard-value-names"));
        check_agreement(&compile(compiler, "program.cpp", "-std=c++17 -O2 -Xclang -disable-llvm-passes"));
    }
    check_agreement(&compile("rustc", "program.rs", "-O -g"));
}

/// Few systems still have this compiler, so its output is kept:
/// `clang-14 -O0 -g -fdebug-compilation-dir=. -fno-ident -emit-llvm program.c`, with `-S` and with `-c`.
#[test]
fn typed_pointers_of_clang_14() {
    check_agreement(&["program-14.ll", "program-14.bc"].map(|name| std::fs::read(input(name)).unwrap()));
}

#[test]
fn layout_of_the_text_changes_nothing() {
    let text = std::fs::read_to_string(input("syntax.ll")).unwrap();
    let variants = [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.replace("\n  ", "\n\t").replace(", ", "\t,\t").replace(" = ", "\t=\t").replace("load ", "load\t"),
        text.replace("\n  ", " "),
        text.replace('\n', " ; a \"comment } with blockaddress(@start, %0)\n"),
        text.replace("\n  ", "\n  /* } \" */ "),
        text.trim_end().into(),
    ];
    for variant in variants {
        assert_eq!(differences(&text, variant), []);
    }
}
