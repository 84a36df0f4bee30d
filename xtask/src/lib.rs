//! What the project's chores and its tests share.

#[cfg(unix)]
pub mod install_c;
pub mod kernels;
pub mod programs;
pub mod shapes;
pub mod signatures;
pub mod targets;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Makes a [`Command`] from a program and arguments of any string or path type.
#[macro_export]
macro_rules! command {
    ($program:expr $(, $arg:expr)* $(,)?) => {
        std::process::Command::new(&$program)$(.arg(&$arg))*
    };
}

/// Runs the AArch64 program whose path follows.
pub const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";

/// Tells cargo how to run a test on AArch64.
pub const AARCH64_RUNNER: &str = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER";

/// Runs the current test executable again, under the emulator if cargo ran it under one.
pub fn this_executable() -> Command {
    let runner = std::env::var(AARCH64_RUNNER).ok().filter(|_| cfg!(target_arch = "aarch64"));
    let mut command = Command::new("env");
    command.args(runner.unwrap_or_default().split_whitespace());
    command.arg(std::env::current_exe().expect("a test has an executable"));
    command
}

/// The root of the workspace.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// Where downloaded and prepared input is kept from one run to the next.
pub fn cache() -> PathBuf {
    root().join("target/xtask")
}

/// How many times its usual number of cases a seeded test tries: `GRAVER_EFFORT`, or 1.
pub fn effort() -> u64 {
    std::env::var("GRAVER_EFFORT").map_or(1, |effort| effort.parse().expect("GRAVER_EFFORT is a number"))
}

/// Has cargo download `name@version`, and returns its folder.
pub fn crate_source(name_at_version: &str) -> Result<PathBuf> {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let sources = home.context("cargo has no home")?.join("registry/src");
    // A version may go on with build metadata, after a plus sign.
    let stem = format!("*/{}", name_at_version.replace('@', "-"));
    let find = || {
        [stem.clone(), format!("{stem}+*")].iter().find_map(|pattern| matching(&sources, pattern).into_iter().next())
    };
    if find().is_none() {
        output(command!(env!("CARGO"), "info", name_at_version).current_dir(std::env::temp_dir()))?;
    }
    find().with_context(|| format!("cargo did not unpack {name_at_version}"))
}

/// The files in `folder` that match a glob, sorted.
pub fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    glob::glob(&pattern).expect("the pattern is well formed").flatten().collect()
}

/// Runs a command on the terminal.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// Runs a command quietly, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command.stdin(Stdio::null()).output();
    let done = done.with_context(|| format!("cannot start {:?}; try `cargo xtask setup`", command.get_program()))?;
    ensure!(done.status.success(), "{command:?} ended with {}\n{}", done.status, String::from_utf8_lossy(&done.stderr));
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}
