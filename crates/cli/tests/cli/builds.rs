//! `graver cc` in the tools that people build with.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Child;
use std::time::Duration;

use crate::{GRAVER, Scratch, assert_contains};

const HELLO: &str = "#include <stdio.h>\n#include \"name.h\"\nint main(void) { printf(\"hello %s\\n\", NAME); }\n";

fn scratch() -> Scratch {
    Scratch::new().with("hello.c", HELLO).with("name.h", "#ifndef NAME\n#define NAME \"world\"\n#endif\n")
}

#[test]
fn every_stage_of_a_compiler_driver() {
    let scratch = scratch().with("flags", r#"-O2 "-DNAME=\"a $b\"" hello.c"#);
    assert_eq!(scratch.run("graver cc @flags -o hello; ./hello"), "hello a $b\n");
    assert_contains(&scratch.run("graver cc -E hello.c"), "\"world\"");
    assert_eq!(scratch.run("graver cc -MMD -c hello.c; cat hello.d"), "hello.o: hello.c name.h\n");
    assert!(!scratch.run("readelf -SW hello.o").contains(".llvm_addrsig"), "LLVM made the object");
    assert_eq!(scratch.run("graver cc -O2 -S hello.c; graver cc hello.s; ./a.out"), "hello world\n");
    assert_eq!(scratch.run("graver cc -g -march=x86-64-v2 -I. -x c - <hello.c; ./a.out"), "hello world\n");
    assert_contains(&scratch.run("graver cc --version"), "clang version");
}

#[test]
fn the_front_end_may_be_given_another_action() {
    let scratch = scratch();
    assert_contains(&scratch.run("graver cc -c -Xclang -ast-dump hello.c"), "TranslationUnitDecl");
    assert_contains(&scratch.run("graver cc -c -Xclang -emit-llvm hello.c -o -"), "@main(");
    assert_contains(&scratch.run("graver cc -S -Xclang -emit-llvm hello.c -o -"), "@main(");
    assert_contains(&scratch.run("graver cc -c -MD -MT -E hello.c; readelf -p .comment hello.o"), "graver");
}

#[test]
fn failures_are_plain() {
    let scratch = scratch().with("bad.c", "int main(void) { return oops; }");
    assert_contains(&scratch.fail(1, "graver cc -c bad.c"), "bad.c:1:25: error");
    assert_contains(&scratch.fail(1, "graver cc -c --no-such-flag hello.c"), "--no-such-flag");
    assert_contains(&scratch.fail(1, "graver cc -c -fsanitize=address hello.c"), "is not supported");
    assert_contains(&scratch.fail(1, &format!("PATH=. GRAVER_CLANG= '{GRAVER}' cc hello.c")), "needs clang");
    assert_eq!(scratch.run("ls"), "bad.c\nhello.c\nname.h\n");
}

#[test]
fn the_driver_may_complain_in_colour() {
    let scratch = scratch();
    for clang in ["clang-14", "clang-22"] {
        let compile = format!("GRAVER_CLANG={clang} graver cc -fdiagnostics-color=always -c");
        assert_contains(&scratch.fail(1, &format!("{compile} hello.c absent.c")), "absent.c");
        assert_contains(&scratch.fail(0, &format!("{compile} hello.c -lm")), "input unused");
        assert_contains(&scratch.fail(1, &format!("{compile} hello.c -lm -Werror")), "input unused");
    }
}

#[test]
fn a_tool_that_a_signal_ends_is_named() {
    let scratch = scratch().with("doomed", "#!/bin/sh\nkill -KILL $$\n");
    for flags in ["", "-flto"] {
        let message = scratch.fail(1, &format!("chmod +x doomed; graver cc {flags} hello.c --ld-path=$PWD/doomed"));
        assert_contains(&message, "doomed`: it ended with signal: 9");
    }
}

#[test]
fn bzip2_builds_with_its_own_makefile() {
    let sources = xtask::programs::named("bzip2").unwrap().folder().unwrap();
    let scratch = Scratch::new().with_link("sources", sources);
    assert_contains(&scratch.run("cp sources/* .; make CC='graver cc' test"), "cmp sample3.tst sample3.ref");
}

#[test]
fn cmake_builds_a_shared_library_of_cpp() {
    let project = "cmake_minimum_required(VERSION 3.16)
        project(names C CXX)
        include(CheckTypeSize)
        check_type_size(long LONG_SIZE)
        add_library(name SHARED name.cpp)
        add_executable(hello hello.c)
        target_compile_definitions(name PRIVATE LONG_SIZE=${LONG_SIZE})
        target_link_libraries(hello name)";
    let library = r#"extern "C" const char *name() try { throw LONG_SIZE; } catch (int size) { return size == 8 ? "LP64" : "?"; }"#;
    let scratch = scratch().with("CMakeLists.txt", project).with("name.cpp", library);
    let scratch = scratch.with("name.h", "const char *name(void);\n#define NAME name()\n");
    scratch.run("CC='graver cc' CXX='graver c++' cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo; make -C build");
    assert_eq!(scratch.run("build/hello"), "hello LP64\n");
}

#[test]
fn autoconf_finds_what_it_does_with_clang() {
    let checks = "AC_INIT([hello], [1])
        AC_CONFIG_HEADERS([config.h])
        AC_PROG_CC
        AC_CHECK_FUNCS([memmove no_such_function])
        AC_CHECK_LIB([m], [cos])
        AC_CHECK_SIZEOF([long double])
        AC_OUTPUT";
    let scratch = Scratch::new().with("configure.ac", checks.replace("  ", ""));
    scratch.run("autoconf; autoheader");
    scratch.run("./configure CC=clang-22; mv config.h expected.h; ./configure CC='graver cc'");
    assert_contains(&scratch.run("cmp config.h expected.h; cat config.h"), "#define HAVE_MEMMOVE 1");
}

#[test]
fn cargo_builds_a_crate_that_bundles_c() {
    let manifest = r#"[package]
        name = "squeeze"
        edition = "2024"
        [dependencies]
        bzip2-sys = { version = "=0.1.13", features = ["static"] }"#;
    let main = r#"fn main() {
        let text = [7u8; 10_000];
        let mut packed = [0u8; 100];
        unsafe {
            let mut stream: bzip2_sys::bz_stream = std::mem::zeroed();
            bzip2_sys::BZ2_bzCompressInit(&mut stream, 1, 0, 0);
            stream.next_in = text.as_ptr() as *mut _;
            stream.avail_in = 10_000;
            stream.next_out = packed.as_mut_ptr().cast();
            stream.avail_out = 100;
            assert_eq!(bzip2_sys::BZ2_bzCompress(&mut stream, bzip2_sys::BZ_FINISH), bzip2_sys::BZ_STREAM_END);
            std::fs::write("packed.bz2", &packed[..stream.total_out_lo32 as usize]).unwrap();
        }
    }"#;
    let scratch = Scratch::new().with("Cargo.toml", manifest).with("main.rs", main);
    scratch.run("mkdir src; mv main.rs src; CC='graver cc' CFLAGS=-O2 cargo run --target-dir target");
    assert_eq!(scratch.run("bzip2 -dc packed.bz2"), "\x07".repeat(10_000));
    let sections = scratch.run("readelf -SW target/debug/build/bzip2-sys-*/out/lib/libbz2.a");
    assert!(sections.contains(".text.BZ2_bzCompress") && !sections.contains(".llvm_addrsig"), "{sections}");
}

#[test]
fn ccache_gives_the_same_object() {
    let scratch = scratch().with_link("graver-cc", GRAVER);
    let script = "export CCACHE_DIR=$PWD/cache
        graver cc -O2 -c hello.c -o plain.o
        for round in miss hit; do rm -f hello.o; ccache ./graver-cc -O2 -c hello.c; cmp hello.o plain.o; done
        ccache --print-stats";
    assert_contains(&scratch.run(script), "cache_miss\t1\n");
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // Asked politely, it ends its workers too.
        _ = xtask::command!("kill", self.0.id().to_string()).status();
        _ = self.0.wait();
    }
}

#[test]
fn distcc_gives_the_same_object() {
    // Started by root, the server becomes another user, who must be able to run the compiler.
    let scratch = scratch();
    scratch.run(&format!("chmod 755 .; cp '{GRAVER}' graver-cc; echo $PWD/graver-cc >compilers"));
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
    let flags = format!(
        "--daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 --port {port} --jobs 1 --log-stderr --log-level error"
    );
    let _server =
        Server(scratch.command(&format!("DISTCC_CMDLIST=$PWD/compilers exec distccd {flags}")).spawn().unwrap());
    let is_up = |_| {
        TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .map_err(|_| std::thread::sleep(Duration::from_millis(50)))
            .is_ok()
    };
    assert!((0..400).any(is_up));
    scratch.run(&format!(
        "graver cc -O2 -c hello.c -o plain.o
        DISTCC_DIR=$PWD DISTCC_HOSTS=127.0.0.1:{port} DISTCC_FALLBACK=0 distcc $PWD/graver-cc -O2 -c hello.c -o hello.o
        cmp hello.o plain.o"
    ));
}
