//! Runs the library's tests on AArch64, under qemu, since a JIT makes code only for the processor that it runs on.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::{AARCH64_RUNNER, QEMU, cache, command, matching, output, root, run};

use crate::setup;

const TARGET: &str = "aarch64-unknown-linux-gnu";
pub const DEBIAN_RUSTC: &str = "/usr/bin/rustc";
/// These run no code in memory, and take minutes under qemu.
const HOST_INDEPENDENT: [&str; 4] =
    ["_agrees_with_clang", "compiler::earlier_modules_change_nothing", "misuse::random_calls_never_panic", "objects::"];

pub fn test() -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "test",
        "--package=graver",
        "--test=api",
        "--test=managed",
        "--test=faults",
        "--test=host",
        "--target",
        TARGET,
    ]);
    // A folder of its own keeps two compilers from rebuilding each other's work.
    cargo.arg("--target-dir").arg(root().join("target/aarch64")).current_dir(root());
    cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    // The emulated process must find AArch64's assembler as plain `as`.
    let runner = format!("env PATH=/usr/aarch64-linux-gnu/bin:/usr/bin:/bin {QEMU}");
    cargo.env(AARCH64_RUNNER, runner);
    // Optimizing the compiler would take longer than these tests do.
    cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
    let library = output(command!("rustc", "--print=target-libdir", "--target", TARGET))?;
    if !PathBuf::from(library.trim()).exists() {
        let flags = format!("--sysroot={}", debian_sysroot()?.display());
        cargo.env("RUSTC", DEBIAN_RUSTC).env("CARGO_ENCODED_RUSTFLAGS", flags);
    }
    cargo.args(["--no-fail-fast", "--"]).args(HOST_INDEPENDENT.map(|test| format!("--skip={test}")));
    run(&mut cargo)
}

/// Where rustup has no standard library for the target, Debian's compiler is used with Debian's library.
fn debian_sysroot() -> Result<PathBuf> {
    setup::install_missing(&[("rustc-web", DEBIAN_RUSTC)])?;
    let version = output(command!("dpkg-query", "--show", "--showformat=${Version}", "rustc-web"))?;
    let home = cache().join(format!("rust-arm64-{version}"));
    if !home.exists() {
        std::fs::create_dir_all(cache())?;
        let draft = tempfile::tempdir_in(cache())?;
        // Lists of its own leave the system's architectures as they are.
        let lists = draft.path().join("lists");
        std::fs::create_dir_all(lists.join("partial"))?;
        let apt_get = |args: &[&str]| {
            let mut apt_get = Command::new("apt-get");
            apt_get.args(["-oAPT::Architectures=arm64", "-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]);
            output(apt_get.arg(format!("-oDir::State::Lists={}", lists.display())).args(args).current_dir(&draft))
        };
        apt_get(&["update"])?;
        apt_get(&["download", &format!("libstd-rust-web-dev:arm64={version}")])?;
        let package = matching(draft.path(), "*.deb").pop().context("apt has downloaded nothing")?;
        output(command!("dpkg-deb", "--extract", package, draft.path().join("root")))?;
        std::fs::rename(draft.path().join("root"), &home)?;
    }
    Ok(home.join("usr"))
}
