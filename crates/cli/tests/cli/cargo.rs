//! `cargo graver`, on a small workspace with each kind of crate.

use crate::{Scratch, assert_contains};

const WORKSPACE: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        r#"package = { name = "app", version = "0.1.0", edition = "2024" }
        dependencies = { shapes.path = "shapes", answer.path = "answer" }
        workspace = {}
        [profile]
        release = { lto = "fat", debug = 1 }
        aborting = { inherits = "release", panic = "abort", opt-level = 1 }"#,
    ),
    ("build.rs", r#"fn main() { println!("cargo::rustc-env=GREETING=hello"); }"#),
    (
        "src/main.rs",
        r#"fn main() {
            println!("{} {} {}", env!("GREETING"), answer::answer!(), shapes::area(&[(2, 3), (4, 5)]));
            let caught = std::panic::catch_unwind(|| shapes::side_of(std::hint::black_box(9)));
            println!("caught: {}", caught.is_err());
        }"#,
    ),
    ("answer/Cargo.toml", "package = { name = 'answer', version = '0.1.0', edition = '2024' }\nlib.proc-macro = true"),
    (
        "answer/src/lib.rs",
        r#"use proc_macro::TokenStream;
        #[proc_macro] pub fn answer(_: TokenStream) -> TokenStream { "42".parse().unwrap() }"#,
    ),
    (
        "shapes/Cargo.toml",
        "package = { name = 'shapes', version = '0.1.0', edition = '2024' }
        lib.crate-type = ['lib', 'cdylib', 'staticlib']",
    ),
    (
        "shapes/src/lib.rs",
        "/// ```\n/// assert_eq!(shapes::area(&[(2, 2)]), 4);\n/// ```
        pub fn area(sides: &[(u32, u32)]) -> u32 { sides.iter().map(|(x, y)| x * y).sum() }
        #[inline(never)] pub fn side_of(index: usize) -> u32 { [1, 2][index] }
        #[unsafe(no_mangle)] pub extern \"C\" fn square(side: u32) -> u32 { area(&[(side, side)]) }
        #[test] fn empty() { assert_eq!(area(&[]), 0); }",
    ),
    ("user.c", "unsigned square(unsigned); int main(void) { return square(7) != 49; }"),
];

/// graver refuses this directive.
const REFUSED: &str = r#"#[unsafe(no_mangle)] pub unsafe extern "C" fn kept() { exotic() }
    #[inline(never)] pub fn exotic() { unsafe { std::arch::asm!(".cfi_personality 0xff") } }"#;

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    for (name, text) in WORKSPACE {
        std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        std::fs::write(scratch.path(name), text).unwrap();
    }
    scratch
}

/// The tests' own cargo must not decide how, or where, these are built.
fn isolated(script: &str) -> String {
    format!(
        "unset CARGO_TARGET_DIR CARGO_MAKEFLAGS CARGO_INCREMENTAL RUSTC_WRAPPER RUSTDOC GRAVER_USER_WRAPPER GRAVER_FALLBACK
        unset CARGO_TERM_QUIET CARGO_PROFILE_DEV_OPT_LEVEL; {script}"
    )
}

#[test]
fn every_kind_of_crate_builds_and_runs() {
    let scratch = workspace();
    let printed = scratch.fail(0, &isolated("RUST_BACKTRACE=1 cargo graver run --release"));
    assert_contains(&printed, "hello 42 26\ncaught: true");
    assert_contains(&printed, "shapes/src/lib.rs:5");
    assert_contains(&printed, "app::main");
    assert!(!scratch.path("target/release").exists());
    assert!(!scratch.fail(0, &isolated("cargo graver build --release")).contains("Compiling"));

    let printed = scratch.fail(0, &isolated("cargo graver test -p shapes; cargo graver build -p shapes"));
    assert_eq!(printed.matches("1 passed").count(), 2, "{printed}");
    scratch.run("cd target/graver/debug; for library in libshapes.a ./libshapes.so; do cc ../../../user.c $library; ./a.out; done");
    scratch.fail(
        134,
        &isolated("cargo graver build --profile aborting --target-dir elsewhere; elsewhere/graver/aborting/app"),
    );
}

#[test]
fn the_users_tools_still_run_and_a_new_graver_rebuilds() {
    let scratch = workspace()
        .with("wrapper", "#!/bin/sh\necho wrapper >> \"$LOG\"; exec \"$@\"")
        .with("linker-gcc", "#!/bin/sh\necho linker >> \"$LOG\"; exec cc \"$@\"");
    let build = isolated(
        r#"export PATH="$PWD/bin:$PATH" LOG="$PWD/log" RUSTFLAGS="-Clinker=$PWD/linker-gcc -Ctarget-cpu=native"
        cargo graver build -p shapes"#,
    );
    scratch.run(
        r#"chmod +x wrapper linker-gcc; mkdir bin .cargo; cp "$(which graver)" "$(which cargo-graver)" bin
        echo 'build.rustc-wrapper = "./wrapper"' > .cargo/config.toml"#,
    );
    scratch.run(&build);
    assert_eq!(scratch.run("sort -u log"), "linker\nwrapper\n");
    assert!(!scratch.fail(0, &build).contains("Compiling"));
    scratch.run("touch -d 2001-01-01 bin/graver");
    assert_contains(&scratch.fail(0, &build), "Compiling");

    scratch.run("rm log .cargo/config.toml; touch shapes/src/lib.rs");
    scratch.run(&format!("{build} --config 'build.rustc-wrapper=\"./wrapper\"'"));
    assert_eq!(scratch.run("sort -u log"), "linker\nwrapper\n");
}

#[test]
fn the_users_response_file_is_left_to_the_linker() {
    let scratch = workspace().with("options", "-lm -Wl,-soname,libchosen.so");
    scratch.run(&isolated("RUSTFLAGS=-Clink-arg=@$PWD/options cargo graver build -p shapes"));
    assert_contains(&scratch.run("readelf -d target/graver/debug/libshapes.so"), "[libchosen.so]");
}

#[test]
fn a_stated_target_benchmarks_and_installation_work() {
    let scratch = workspace();
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let printed = scratch.fail(0, &isolated(&format!("cargo graver bench -p shapes --target {target}")));
    assert_contains(&printed, &format!("target/graver/{target}/release"));
    scratch.fail(0, &isolated("cargo graver install --path . --root installed"));
    assert_contains(&scratch.fail(0, "installed/bin/app"), "hello 42 26");
    assert_contains(&scratch.run("readelf -p .comment installed/bin/app"), "graver");
}

#[test]
fn a_refusal_names_its_place_and_falls_back_only_if_asked() {
    for (file, name) in [("shapes/src/lib.rs", "shapes"), ("src/main.rs", "app")] {
        let scratch = workspace();
        let source = String::from_utf8(scratch.read(file)).unwrap().replace("fn main() {", "fn main() { exotic();");
        let scratch = scratch.with(file, format!("{source}\n{REFUSED}"));
        let refusal = scratch.fail(101, &isolated("cargo graver build"));
        for part in
            [&format!("the crate `{name}`"), &format!("`{name}::exotic`"), ".cfi_personality", "GRAVER_FALLBACK=1"]
        {
            assert_contains(&refusal, part);
        }
        assert!(!refusal.contains("linking with"), "{refusal}");

        let printed = scratch.fail(0, &isolated("GRAVER_FALLBACK=1 cargo graver run"));
        assert_contains(&printed, "hello 42 26");
        assert_eq!(printed.matches("is left to LLVM").count(), 1, "{printed}");
        scratch.fail(101, &isolated("cargo graver build"));
    }
}

#[test]
fn lto_and_profiles_reach_across_crates() {
    let scratch = workspace();
    let inlines_area = |settings: &str| {
        let printed = scratch.fail(0, &isolated(&format!("{settings} cargo graver run --release")));
        assert_contains(&printed, "hello 42 26");
        assert!(!printed.contains("note: `"), "{printed}");
        !scratch.run("nm target/graver/release/app").contains("4area")
    };
    assert!(!inlines_area("CARGO_PROFILE_RELEASE_LTO=false"));
    assert!(inlines_area(""));
    inlines_area("RUSTFLAGS=-Cprofile-generate=$PWD");
    inlines_area("RUSTFLAGS=-Cprofile-use=$PWD");
    assert_contains(&scratch.run("readelf -SW target/graver/release/deps/libshapes*.rlib"), ".text.unlikely");
}

#[test]
fn a_rustc_that_is_too_new_is_named() {
    let scratch =
        workspace().with("rustc", "#!/bin/sh\nrustc \"$@\" | sed 's/^LLVM version: .*/LLVM version: 99.0.0/'");
    let message = scratch.fail(101, &isolated("chmod +x rustc; RUSTC=$PWD/rustc cargo graver build"));
    assert_contains(&message, "this rustc is too new for this graver");
}

#[test]
fn a_c_file_falls_back_only_if_asked() {
    let scratch = Scratch::new().with("a.cpp", r#"void exotic(int) { asm(".cfi_personality 0xff"); } int main() {}"#);
    let refusal = scratch.fail(1, "graver c++ a.cpp");
    assert_contains(&refusal, "`exotic(int)`");
    assert_contains(&refusal, "GRAVER_FALLBACK=1");
    assert_contains(&scratch.fail(0, "GRAVER_FALLBACK=1 graver c++ a.cpp; ./a.out"), "warning: a.cpp is left to LLVM");
    assert_contains(&scratch.fail(1, "cat a.cpp | GRAVER_FALLBACK=1 graver c++ -x c++ -c -"), "a second time");
    scratch.run("cat a.cpp | GRAVER_FALLBACK=1 graver c++ -femulated-tls -x c++ - -o piped; ./piped");
}

/// Builds `a.rs` as cargo would have the wrapper do it.
const WRAPPED_RUSTC: &str = "GRAVER_USER_WRAPPER= cargo-graver rustc a.rs --crate-name a --crate-type lib --out-dir .";

#[test]
fn options_for_llvms_code_generator_are_refused() {
    let scratch = Scratch::new().with("a.rs", "#[no_mangle] pub fn is_seven(x: u64) -> bool { x == 7 }");
    let build = |settings: &str, flags: &str| isolated(&format!("{settings} {WRAPPED_RUSTC} --emit link {flags}"));
    let hardening = "-C 'llvm-args=--inline-threshold=9 -x86-lvi-load-no-cbranch'";
    for (flags, named) in [
        (hardening, "`-Cllvm-args=-x86-lvi-load-no-cbranch`"),
        ("-Z tls-model=emulated", "`-Ztls-model=emulated`"),
        ("-Zemit-stack-sizes", "`-Zemit-stack-sizes`"),
    ] {
        assert_contains(&scratch.fail(1, &build("RUSTC_BOOTSTRAP=1", flags)), named);
        assert!(!scratch.path("liba.rlib").exists());
    }
    assert_contains(&scratch.fail(0, &build("GRAVER_FALLBACK=1", hardening)), "is left to LLVM");

    let fuzzing = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=--inline-threshold=9";
    scratch.run(&build("", fuzzing));
    assert_contains(&scratch.run("nm liba.rlib"), "__sanitizer_cov_trace_pc_guard");
}

#[test]
fn an_object_that_is_asked_for_holds_code() {
    let scratch = Scratch::new().with("a.rs", "#[no_mangle] pub fn seven() -> u64 { 7 }");
    for (item, file) in [("obj", "a.o"), ("obj=named.o", "named.o")] {
        scratch.run(&isolated(&format!("{WRAPPED_RUSTC} --emit link,{item}")));
        assert_contains(&scratch.run(&format!("readelf -p .comment {file}")), "graver");
    }
}
