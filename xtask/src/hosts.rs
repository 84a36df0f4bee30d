//! Checks graver itself on Windows and macOS, as far as Linux can. For Windows it is built and run under Wine; for macOS
//! it is type-checked.
//!
//! The standard libraries are built from Debian's sources by Debian's compiler, since rustup may not reach them.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::targets::{Target, words};
use xtask::{command, output, root, run};

use crate::aarch64::DEBIAN_RUSTC;
use crate::setup;

const WINDOWS: &str = "x86_64-pc-windows-gnu";
const MACOS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-apple-darwin"];
const GCC: &str = "x86_64-w64-mingw32-gcc-posix";

/// Rust's standard library needs it, and Wine 8 lacks it.
const RANDOM_LIBRARY: &str = "\
int SystemFunction036(void *, unsigned);
__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long size) { return SystemFunction036(bytes, size); }
";

fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments.split(' ')).args(["--quiet", "-Zbuild-std"]).current_dir(root());
    cargo.env("CARGO_TARGET_DIR", root().join("target/hosts"));
    cargo.env("RUSTC", DEBIAN_RUSTC).env("RUSTC_BOOTSTRAP", "1").env("CARGO_BUILD_WARNINGS", "deny").arg("-Zwarnings");
    cargo.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_LINKER", GCC);
    // Optimizing the compiler would take longer than these tests do.
    cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

pub fn test() -> Result<()> {
    setup::install_missing(&[("rustc-web", DEBIAN_RUSTC), ("rust-web-src", "/usr/lib/rustlib/src/rust/library")])?;
    test_on_windows()?;
    for target in MACOS {
        run(&mut cargo(&format!("check --package=graver-cli --package=graver-c --target={target}")))?;
    }
    Ok(())
}

fn test_on_windows() -> Result<()> {
    // One command, so that both are built with the same features.
    let selection = format!("--package=graver-cli --package=graver --target={WINDOWS}");
    run(&mut cargo(&format!("build {selection} --bin=graver --test=host")))?;
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("random.c"), RANDOM_LIBRARY)?;
    output(command!(GCC, "-shared", "random.c", "-o", "bcryptprimitives.dll").current_dir(&scratch))?;
    let runner = || anyhow::Ok(format!("env WINEPATH={} {}", scratch.path().display(), Target::Windows.runner()?));
    run(cargo(&format!("test {selection} --test=host")).env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", runner()?))?;

    let graver = root().join(format!("target/hosts/{WINDOWS}/debug/graver.exe"));
    let in_scratch = |line: String| output(words(&line).current_dir(&scratch));
    fs::copy(root().join("examples/primes.ll"), scratch.path().join("a.ll"))?;
    let in_memory = in_scratch(format!("{} {} run a.ll", runner()?, graver.display()))?;
    in_scratch(format!("{} {} compile a.ll -o a.o", runner()?, graver.display()))?;
    in_scratch(Target::Windows.linker("a.o", "a.exe")?)?;
    let linked = in_scratch(format!("{} a.exe", runner()?))?;
    ensure!(in_memory == linked && linked.contains("prime"), "the example prints {in_memory:?} and {linked:?}");
    Ok(())
}
