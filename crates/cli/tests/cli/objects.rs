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
__attribute__((section("numbers"), used)) static const int number = 4;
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
fn more_sections_than_a_header_can_count() {
    let variables: String =
        (0..70_000).map(|number| format!("@v{number} = global i32 {}\n", number % 100 + 1)).collect();
    let scratch =
        Scratch::new().with("a.ll", variables + "define i32 @main() { %r = load i32, ptr @v69998\n ret i32 %r }");
    scratch.fail(99, "graver compile --data-sections a.ll; clang-22 --ld-path=ld.lld-22 a.o; ./a.out");
}
