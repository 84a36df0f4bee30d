//! What only macOS has: atoms, compact unwind and its load commands.

use xtask::targets::Target;

use super::check_program;
use crate::{Scratch, assert_contains};

/// Also has LLVM's tools read the unwind tables, and link the debug information.
fn check_with_tools(name: &str, target: Target) {
    let scratch = check_program(name, target);
    for file in ["a.o", "a.exe"] {
        let tables = scratch.run(&format!("llvm-objdump-22 --unwind-info --dwarf=frames {file} 2>&1"));
        assert!(
            tables.contains("encoding") && !tables.contains("warning:") && !tables.contains(": error:"),
            "{tables}"
        );
    }
    assert_eq!(scratch.run("dsymutil-22 a.exe 2>&1; llvm-dwarfdump-22 --verify --quiet a.exe.dSYM"), "");
}

#[test]
fn lua() {
    check_with_tools("lua", Target::MacosX86_64);
    check_with_tools("lua", Target::MacosAarch64);
}

#[test]
fn zlib() {
    check_with_tools("zlib", Target::MacosX86_64);
    check_with_tools("zlib", Target::MacosAarch64);
}

#[test]
fn usual_frames_need_no_dwarf() {
    let scratch = Scratch::new().with("a.c", include_str!("features.c"));
    for target in Target::MACOS {
        let sections = scratch.run(&format!("graver cc {} -w -O2 -c a.c; llvm-objdump-22 -h a.o", target.c_flags()));
        assert!(sections.contains("__compact_unwind") && !sections.contains("__eh_frame"), "{sections}");
    }
}

#[test]
fn the_linker_can_drop_and_reorder_each_definition() {
    let module = r#"
        @first = constant i32 7
        @dropped = constant i32 8
        @kept = constant i32 9
        @nameless = private constant [12 x i8] c"kept unnamed"
        @llvm.used = appending global [2 x ptr] [ptr @kept, ptr @nameless], section "llvm.metadata"
        @second = private constant [2 x i32] [i32 1, i32 30]
        @inside = alias i32, getelementptr (i8, ptr @second, i64 4)
        @"\01unprefixed" = global i32 5, section "__DATA,__own,regular,no_dead_strip"
        @distances = constant [2 x i32] [i32 0,
          i32 trunc (i64 sub (i64 ptrtoint (ptr @first to i64), i64 ptrtoint (ptr @distances to i64)) to i32)]
        define i32 @before() noinline prefix i32 77 {
          %prefix = load volatile i32, ptr getelementptr (i8, ptr @before, i64 -4)
          ret i32 %prefix
        }
        define i32 @main() {
          %distance = load volatile i32, ptr getelementptr (i8, ptr @distances, i64 4)
          %address = getelementptr i8, ptr @distances, i32 %distance
          %a = load volatile i32, ptr %address
          %b = load volatile i32, ptr @inside
          %c = call i32 @before()
          %ab = add i32 %a, %b
          %abc = add i32 %ab, %c
          %status = sub i32 %abc, 114
          ret i32 %status
        }"#;
    for target in Target::MACOS {
        let text = format!("target triple = \"{}\"\n{module}", target.triple());
        let scratch = Scratch::new().with("a.ll", text).with("order", "_distances\n_main\n_first\n");
        scratch.run("graver compile -O0 a.ll");
        scratch.link_and_run(target, "-order_file order a.o", "");
        let names = scratch.run("llvm-nm-22 -j a.exe");
        assert!(names.contains("_kept") && names.contains("\nunprefixed") && !names.contains("_dropped"), "{names}");
        scratch.run("grep -q 'kept unnamed' a.exe");
    }
}

#[test]
fn the_usual_sections_are_known_by_name() {
    let source = r#"__attribute__((section(SECTION), used)) const char named[] = "abc";
        const char *volatile literal = "abd";
        int main(void) { return literal[0] != 'a'; }"#;
    let scratch = Scratch::new().with("a.c", source);
    for target in Target::MACOS {
        let compile = format!("graver cc {} -c a.c", target.c_flags());
        scratch.run(&format!(r#"{compile} '-DSECTION="__TEXT,__cstring"'"#));
        scratch.link_and_run(target, "a.o", "");
        assert_contains(&scratch.fail(1, &format!(r#"{compile} '-DSECTION="__DATA,__bss"'"#)), "only zeros");
    }
}

#[test]
fn an_object_names_its_system_and_its_libraries() {
    let module = r#"!llvm.linker.options = !{!0} !0 = !{!"-framework", !"Cocoa"}"#;
    let script = "graver compile --target arm64-apple-macosx14.2 a.ll; llvm-objdump-22 --macho --private-headers a.o";
    let headers = Scratch::new().with("a.ll", module).run(script);
    for expected in ["SUBSECTIONS_VIA_SYMBOLS", "platform macos", "minos 14.2", "string #2 Cocoa"] {
        assert_contains(&headers, expected);
    }
}

#[test]
fn x18_is_left_to_the_system() {
    let source = "volatile long v[28]; void f(void) { long a[28];
        _Pragma(\"unroll\") for (int i = 0; i < 28; i++) a[i] = v[i];
        _Pragma(\"unroll\") for (int i = 0; i < 28; i++) v[i] = a[i]; }";
    let code = Scratch::new()
        .with("a.c", source)
        .run("graver cc --target=arm64-apple-macos -O2 -c a.c; llvm-objdump-22 -d a.o");
    assert!(code.contains("x28") && !code.contains("\tx18") && !code.contains(" x18"), "{code}");
}
