//! Objects suit both linkers, in executables and in shared libraries.

use crate::{Scratch, assert_contains};

pub const LIBRARY: &str = r#"
#include <stdexcept>
#include <string>
thread_local int exported_local = 1;
static thread_local int hidden_local = 2;
inline int &shared_counter() { static int count; return count; }
__attribute__((weak)) int replaced() { return -1; }
extern "C" int original() { return 3; }
extern "C" int aliased() __attribute__((alias("original")));
extern "C" auto choose() { return original; }
extern "C" int chosen() __attribute__((ifunc("choose")));
__attribute__((section("numbers"), used, retain)) static const int number = 4;
static std::string greeting = "thrown";
asm(".pushsection .data\nfrom_assembly: .long 5\n.popsection");
extern "C" __attribute__((visibility("hidden"))) int from_assembly;
extern "C" __attribute__((visibility("hidden"))) const int __start_numbers[];
int sum() { return exported_local + hidden_local++ + replaced() + __start_numbers[0] + from_assembly + shared_counter()++; }
void fail() { throw std::runtime_error(greeting); }
"#;

pub const MAIN: &str = r#"
#include <cstdio>
#include <stdexcept>
extern thread_local int exported_local;
inline int &shared_counter() { static int count; return count; }
int replaced() { return 100; }
extern "C" int aliased(), chosen();
__attribute__((weak)) int absent();
int sum();
void fail();
struct Guard { ~Guard() { std::printf("unwound "); } };
int main() {
  exported_local = 1000;
  shared_counter() = 10000;
  std::printf("%d %d %d %d ", sum(), aliased(), chosen(), !absent);
  try { Guard guard; fail(); } catch (int) {} catch (const std::exception &error) { std::puts(error.what()); }
}
"#;

#[test]
fn every_kind_of_symbol_links() {
    for flags in ["-O0", "-O2 -ffunction-sections -fdata-sections"] {
        let scratch = Scratch::new().with("library.cpp", LIBRARY).with("main.cpp", MAIN);
        scratch.run(&format!("graver c++ {flags} -fPIC -c library.cpp; graver c++ {flags} -c main.cpp"));
        for linker in ["-fuse-ld=bfd", "--ld-path=ld.lld-22"] {
            let link = format!("graver c++ {linker} -Wl,--gc-sections,--fatal-warnings");
            let shared = format!("{link} -shared -Wl,-z,text library.o -o library.so; {link} main.o ./library.so");
            for script in [format!("{link} main.o library.o"), format!("{link} -static main.o library.o"), shared] {
                assert_eq!(scratch.run(&format!("{script}; ./a.out")), "11111 3 3 1 unwound thrown\n", "{script}");
                assert_contains(&scratch.run("readelf -lW a.out | grep GNU_STACK"), " RW  ");
            }
        }
    }
}

#[test]
fn a_hidden_function_can_be_weakened_afterwards() {
    let source = "int f(void) { return 1; } int main(void) { return f(); }";
    let scratch = Scratch::new().with("a.c", source).with("b.c", "int f(void) { return 2; }");
    scratch.fail(2, "graver cc -fPIC -fvisibility=hidden -c a.c; objcopy -W f a.o; gcc a.o b.c; ./a.out");
}

#[test]
fn odd_names_stay_names_in_assembly() {
    let name = r#"@"a b; .byte 1 # */ größe""#;
    let text = format!(
        "define i32 {name}() noinline {{ ret i32 9 }}\ndefine i32 @main() {{ %r = call i32 {name}()\n ret i32 %r }}"
    );
    let scratch = Scratch::new().with("a.ll", text);
    scratch.fail(9, "graver compile -O0 --emit asm a.ll; gcc a.s; ./a.out");
    assert_contains(&scratch.run("nm a.out"), " T a b; .byte 1 # */ größe");
    assert_contains(&scratch.fail(1, r"sed 's/a b/a\\22/' a.ll | graver compile --emit asm -"), "is not supported");
}

#[test]
fn assembly_has_every_relocation_in_its_place() {
    let module = r#"@pair = global { ptr, i32 } { ptr @pair, i32 7 }
        @inside = alias i8, getelementptr (i8, ptr @pair, i64 4)
        define i32 @main() {
          call void asm sideeffect ".pushsection marks,\22a\22; .reloc ., BFD_RELOC_NONE, puts; .popsection", ""()
          %r = load volatile i32, ptr getelementptr (i8, ptr @pair, i64 8)
          ret i32 %r
        }
        module asm "own:""#;
    let scratch = Scratch::new().with("a.ll", module);
    scratch.fail(7, "graver compile a.ll; gcc a.o; ./a.out");
    assert_contains(&scratch.run("readelf -rW a.o"), "puts");
}

#[test]
fn assembly_cannot_tell_a_symbol_from_a_section_of_its_name() {
    let source = r#"int setup(void); __attribute__((section("setup"))) int x = 3; int main(void) { return setup(); }"#;
    let scratch = Scratch::new().with("a.c", source);
    assert_contains(&scratch.run("graver cc -c a.c; nm a.o"), "U setup");
    assert_contains(&scratch.fail(1, "graver cc -S a.c"), "both named `setup`");
}

#[test]
fn more_sections_than_a_header_can_count() {
    let variables: String =
        (0..70_000).map(|number| format!("@v{number} = global i32 {}\n", number % 100 + 1)).collect();
    let scratch =
        Scratch::new().with("a.ll", variables + "define i32 @main() { %r = load i32, ptr @v69998\n ret i32 %r }");
    scratch.fail(99, "graver compile --data-sections a.ll; clang-22 --ld-path=ld.lld-22 a.o; ./a.out");
}

const LINKERS: [&str; 2] = ["-fuse-ld=bfd", "--ld-path=ld.lld-22"];

/// Everything that describes `jump`, or was inlined from it, must survive the loss of either copy of its group.
const GROUP: &str = r#"
int g(int);
__attribute__((noinline)) inline int jump(int k) {
  void *to;
  switch (k) { case 0: to = &&a; break; case 1: to = &&b; break; case 2: to = &&c; break; case 3: to = &&b; break; default: to = &&a; }
  asm volatile("1: nop\n.pushsection sites,\"a?\"\n.long 1b - .\n.popsection");
  try { g(k); } catch (int) { return 0; }
  goto *to;
a: return g(1) + 1;
b: return g(2) * 3.5;
c: return g(3) - 7;
}
#ifdef OTHER
int other(int k) { return jump(k); }
#else
int other(int);
__attribute__((weak)) int g(int x) { return x; }
int main(int one, char **) { return jump(one) + other(one) != 14; }
#endif
"#;

#[test]
fn nothing_outside_a_group_needs_its_local_symbols() {
    let scratch = Scratch::new().with("a.cpp", GROUP);
    let compile = "graver c++ -O2 -g -fPIC -fstack-size-section a.cpp";
    scratch.run(&format!("{compile} -c; {compile} -DOTHER -S -o b.s; gcc -c b.s"));
    for linker in LINKERS {
        for inputs in ["a.o b.o", "b.o a.o -Wl,--gc-sections", "-shared a.o b.o -o l.so; gcc ./l.so"] {
            scratch.run(&format!("clang++-22 {linker} -Wl,--fatal-warnings {inputs}; ./a.out"));
        }
    }

    let module = r#"$f = comdat any
        @local = internal global i32 7, comdat($f)
        @pointer = internal global ptr @local, comdat($f)
        @alias = internal alias ptr, ptr @pointer
        define weak void @poll() noinline { ret void }
        define weak_odr ptr addrspace(1) @f(ptr addrspace(1) %p) comdat gc "statepoint-example" {
          call void @poll()
          ret ptr addrspace(1) %p
        }
        define i32 @NAME() {
          %p = load volatile ptr, ptr LOCAL
          %r = load i32, ptr %p
          ret i32 %r
        }"#;
    for local in ["@pointer", "@alias"] {
        let text = |name| module.replace("LOCAL", local).replace("NAME", name);
        let scratch = Scratch::new().with("c.ll", text("other")).with("d.ll", text("main"));
        scratch.run("graver compile c.ll; graver compile d.ll");
        for linker in LINKERS {
            scratch.fail(7, &format!("clang-22 {linker} c.o d.o; ./a.out"));
        }
    }
}

/// The name, type, flags and symbols of each section that holds a symbol.
fn homes(scratch: &Scratch, object: &str) -> Vec<String> {
    let sections = scratch.run(&format!("llvm-readelf-22 -SW {object}"));
    let symbols = scratch.run(&format!("llvm-readelf-22 -sW {object}"));
    let mut homes = Vec::new();
    for symbol in symbols.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        if let [_, _, size, kind @ ("OBJECT" | "TLS"), binding, visibility, number, name] = symbol[..] {
            let header = sections.lines().find_map(|line| line.split_once(&format!("[{number:>2}]")));
            let fields: Vec<_> = header.map_or(vec![], |header| header.1.split_whitespace().collect());
            let section = [0, 1, 6].map(|index| fields.get(index).copied());
            homes.push(format!("{name} {size} {kind} {binding} {visibility} {section:?}"));
        }
    }
    homes.sort();
    homes
}

#[test]
fn variables_lie_in_sections_like_llvms() {
    let module = r#"
        @zero = global i32 0
        @thread_zero = thread_local global i32 0
        @shared = common global i32 0
        @thread_shared = common thread_local global i32 0
        @elsewhere = external global i32
        @distance = constant i64 sub (i64 ptrtoint (ptr @elsewhere to i64), i64 ptrtoint (ptr @distance to i64))
        @fixed = constant i32 1, section "mixed"
        @changing = global i32 1, section "mixed"
        @kept = global i32 1, section "mixed"
        @compiled = internal global i32 1
        @named_zero = global i32 0, section "zeros"
        @small = global i32 0, section ".sbss.x"
        @old = constant i32 0, section ".gnu.linkonce.b.x"
        @cleared = constant i32 0, section ".bss.x"
        @own_thread = thread_local global i32 0, section "threads"
        @thread_cleared = thread_local global i32 0, section ".tbss.x"
        @note = constant [3 x i32] zeroinitializer, section ".notes"
        @early = global ptr null, section ".preinit_array"
        @ordered = global ptr null, section ".init_array.5"
        @older = global ptr null, section ".ctors"
        @llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
        @llvm.compiler.used = appending global [1 x ptr] [ptr @compiled], section "llvm.metadata"
    "#;
    let scratch = Scratch::new().with("a.ll", module);
    for flag in ["", "-fno-zero-initialized-in-bss"] {
        scratch.run(&format!("clang-22 -w {flag} -c a.ll -o llvm.o; graver cc -w {flag} -c a.ll"));
        assert_eq!(homes(&scratch, "a.o"), homes(&scratch, "llvm.o"));
    }
    let misplaced = scratch.with("b.ll", r#"@x = global i32 1, section ".tdata""#);
    assert_contains(&misplaced.fail(1, "graver compile b.ll"), "in the section `.tdata`");
}

#[test]
fn sections_for_other_tools() {
    let source = r#"#pragma comment(lib, "m")
        int other(int);
        int big(int x) { volatile char bytes[20000]; bytes[x] = 1; return other(bytes[1]) + 1; }"#;
    let scratch = Scratch::new().with("a.c", source);
    for (flags, reader, expected) in [
        ("", "llvm-readelf-22 -p .comment", "clang version"),
        ("", "llvm-readelf-22 --dependent-libraries", "]  m"),
        ("-frecord-gcc-switches", "llvm-readelf-22 -p .GCC.command.line", "-O2"),
        ("-fstack-size-section", "llvm-readelf-22 --stack-sizes", " 200"),
        ("-fcf-protection", "llvm-readelf-22 -n", "IBT, SHSTK"),
        ("-g -fno-asynchronous-unwind-tables", "llvm-dwarfdump-22 --debug-frame", "FDE"),
        ("-g", "llvm-dwarfdump-22 --name bytes", "DW_TAG_variable"),
    ] {
        for build in ["-c a.c", "-S a.c; as --fatal-warnings a.s -o a.o", "-S a.c; clang-22 -c a.s"] {
            assert_contains(&scratch.run(&format!("graver cc -O2 {flags} {build}; {reader} a.o")), expected);
        }
    }
    let sections = scratch.run("graver cc -O2 -fno-asynchronous-unwind-tables -c a.c; readelf -SW a.o");
    assert!(!sections.contains("_frame"), "{sections}");

    let signed = "graver cc --target=aarch64-linux-gnu -mbranch-protection=bti+pac-ret+b-key -O2 -c a.c";
    let tables = scratch.run(&format!("{signed}; llvm-readelf-22 -n a.o; llvm-dwarfdump-22 --eh-frame a.o"));
    for expected in ["BTI, PAC", "\"zRB\"", "DW_CFA_AARCH64_negate_ra_state"] {
        assert_contains(&tables, expected);
    }
}

#[test]
fn debug_sections_can_be_compressed() {
    let functions: String =
        (0..50).map(|n| format!("int function_number_{n}(int x) {{ return x * {n}; }}\n")).collect();
    let scratch = Scratch::new().with("a.c", functions + "int main(void) {}\n#ifdef OWN\nasm(\"own:\");\n#endif");
    for flags in ["-gz=zlib", "-gz=zstd", "-gz=zlib -DOWN"] {
        let sections = scratch.run(&format!("graver cc -g {flags} -c a.c; llvm-readelf-22 -SW a.o"));
        assert!(sections.lines().any(|line| line.contains(" .debug_info") && line.contains(" C ")), "{sections}");
        for linker in LINKERS {
            let script = format!("clang-22 {linker} a.o; llvm-dwarfdump-22 --name function_number_49 a.out");
            assert_contains(&scratch.run(&script), "DW_TAG_subprogram");
        }
    }
}

#[test]
fn a_personality_of_unknown_habits_sees_every_frame() {
    let module =
        "declare i32 @own(...)\ndeclare void @g()\ndefine void @f() personality ptr @own { call void @g()\n ret void }";
    let frames = Scratch::new().with("a.ll", module).run("graver compile a.ll; llvm-dwarfdump-22 --eh-frame a.o");
    assert_contains(&frames, "\"zLPR\"");
}
