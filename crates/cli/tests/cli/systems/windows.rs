//! What only Windows has: its unwinder, its libraries and its two families of tools.

use xtask::signatures::{Dialect, in_c};
use xtask::targets::Target::Windows;

use super::{LEVELS, check_program, check_signatures};
use crate::{Scratch, assert_contains};

const GCC: &str = "x86_64-w64-mingw32-gcc-posix";
const GRAVER_CC: &str = "graver cc --target=x86_64-pc-windows-gnu";
const MSVC: &str = "--target=x86_64-pc-windows-msvc";

fn run(scratch: &Scratch, program: &str) -> String {
    scratch.run(&format!("{} {program}", Windows.runner().unwrap())).replace("\r\n", "\n")
}

#[test]
fn lua() {
    check_program("lua", Windows);
}

#[test]
fn zlib() {
    check_program("zlib", Windows);
}

#[test]
fn sqlite() {
    check_program("sqlite", Windows);
}

#[test]
fn cpp() {
    check_program("stl", Windows);
}

#[test]
fn signatures_agree_with_gccs() {
    check_signatures(Windows, &format!("{GCC} -O1 -Wno-psabi"), in_c(2, 80, Dialect::Common));
}

#[test]
fn the_unwinder_finds_the_caller_from_every_instruction() {
    let scratch =
        Scratch::new().with("stepper.c", include_str!("stepper.c")).with("frames.c", include_str!("frames.c"));
    scratch.run(&format!("{GCC} -O1 -c stepper.c"));
    for flags in ["-O0", "-O2", "-Os", "-O2 -fno-omit-frame-pointer -fstack-protector-all"] {
        // Unlike Windows, Wine 8 doesn't know the epilogue of a tail call.
        scratch.run(&format!("{GRAVER_CC} {flags} -fno-optimize-sibling-calls -c frames.c"));
        assert_contains(&scratch.link_and_run(Windows, "stepper.o frames.o", ""), "found from every instruction");
    }
}

#[test]
fn a_tail_call_through_a_pointer_is_marked_as_an_epilogue() {
    let source = "int g(void); int f(int (*next)(int)) { return next(g()); }";
    let code = Scratch::new().with("a.c", source).run(&format!("{GRAVER_CC} -O2 -c a.c; llvm-objdump-22 -d a.o"));
    assert_contains(&code, "49 ff e3");
}

const LIBRARY: &str = "
    __declspec(dllexport) int total = 5;
    static _Thread_local int calls;
    __declspec(dllexport) double add(int a, double b, int c, double d, int e) { return total += a + b + c + d + e + ++calls; }
    int unexported(void) { return 1; }";

const CLIENT: &str = r#"
    int printf(const char *, ...);
    IMPORT extern int total;
    IMPORT double add(int, double, int, double, int);
    int main(void) {
        double (*volatile pointer)(int, double, int, double, int) = add;
        total++;
        double first = add(1, 2, 3, 4, 5);
        pointer(0, 0, 0, 0, 0);
        printf("%g %d\n", first, total);
    }"#;

#[test]
fn libraries_export_and_programs_import() {
    let scratch = Scratch::new().with("library.c", LIBRARY).with("client.c", CLIENT);
    for level in LEVELS {
        let exports = scratch
            .run(&format!("{GRAVER_CC} {level} -shared library.c -o l.dll; llvm-readobj-22 --coff-exports l.dll"));
        assert!(exports.contains("total") && !exports.contains("unexported"), "{exports}");
        // MinGW imports even what is not marked.
        for import in ["'-DIMPORT=__declspec(dllimport)'", "-DIMPORT="] {
            for compiler in [GCC, GRAVER_CC, &format!("{GRAVER_CC} -flto -fuse-ld=lld")] {
                scratch.run(&format!("{compiler} {level} {import} client.c l.dll -o a.exe"));
                assert_eq!(run(&scratch, "a.exe"), "22 24\n", "{compiler} {level} {import}");
            }
        }
    }
}

#[test]
fn lld_drops_the_tables_of_duplicate_functions() {
    let scratch = Scratch::new().with("a.cpp", include_str!("exceptions.cpp"));
    scratch.run(&format!("{GRAVER_CC} -O2 -g -c a.cpp -o a.o; {GRAVER_CC} -g -c -DTHROWER a.cpp -o b.o"));
    let expected = scratch.link_and_run(Windows, "a.o b.o", "");
    scratch.run(
        "graver c++ --target=x86_64-pc-windows-gnu -fuse-ld=lld -static -Wl,--gc-sections a.o b.o -lpthread -o a.exe",
    );
    assert_eq!(run(&scratch, "a.exe"), expected);
}

#[test]
fn a_debugger_finds_lines_in_the_linked_program() {
    let scratch = Scratch::new().with("a.c", "_Thread_local int t;\nint main(void) {\n  return t;\n}");
    let lines = scratch.run(&format!("{GRAVER_CC} -g a.c -o a.exe; gdb-multiarch -batch -ex 'info line main' a.exe"));
    assert_contains(&lines, "of \"a.c\" starts at address");
}

/// Microsoft's libraries are not to be had here, so the program brings what it needs of them.
#[test]
fn code_for_msvc_links_and_runs() {
    let source = r#"
        #pragma comment(linker, "/entry:start")
        extern "C" __declspec(dllimport) void ExitProcess(int);
        extern "C" int _fltused = 0;
        void *type_info_table[1] asm("??_7type_info@@6B@");
        struct Shape { virtual int sides() { return 0; } };
        template <int N> struct Polygon : Shape { int sides() override { return N; } };
        inline int made = Polygon<30>().sides();
        __declspec(allocate(".CRT$XCA")) void (*const first[1])() = {};
        __declspec(allocate(".CRT$XCZ")) void (*const last[1])() = {};
        Shape *volatile shape;
        extern "C" void start() {
            for (auto *volatile entry = first; entry != last; entry++) if (*entry) (*entry)();
            Polygon<12> polygon;
            shape = &polygon;
            // The locator before a table gives its own distance from the start of the image.
            extern const char __ImageBase;
            const int *locator = (*(const int ***)shape)[-1];
            ExitProcess(shape->sides() + made + (&__ImageBase + locator[5] != (const char *)locator));
        }"#;
    let sections = "#pragma section(\".CRT$XCA\", read)\n#pragma section(\".CRT$XCZ\", read)\nextern \"C\" const char __ImageBase;\n";
    let scratch = Scratch::new().with("a.cpp", [sections, source].concat());
    for level in LEVELS {
        scratch.run(&format!("graver c++ {MSVC} {level} -g -w -fno-exceptions -std=c++17 -c a.cpp -o a.o"));
        scratch.run(
            "lld-link-22 /subsystem:console /nodefaultlib a.o /usr/x86_64-w64-mingw32/lib/libkernel32.a /out:a.exe",
        );
        scratch.fail(42, &format!("{} a.exe", Windows.runner().unwrap()));
    }
}

#[test]
fn what_msvc_does_otherwise_is_refused_by_name() {
    for (flags, source, expected) in [
        ("", "void g(); int f() { try { g(); } catch (...) { return 1; } return 0; }", "funclet"),
        ("-fstack-protector-all", "void f() {}", "stack protector"),
        ("-Xclang -cfguard", "void f() {}", "cfguard"),
        ("", "void *f() { return __builtin_return_address(1); }", "of a caller"),
        ("", "__attribute__((preserve_none)) void f() {}", "calling convention"),
    ] {
        assert_contains(
            &Scratch::new().with("a.cpp", source).fail(1, &format!("graver c++ {MSVC} {flags} -c a.cpp")),
            expected,
        );
    }
}
