//! What the project's chores and its tests share.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Makes a [`Command`] from a program and arguments of any string or path type.
#[macro_export]
macro_rules! command {
    ($program:expr $(, $arg:expr)* $(,)?) => {
        std::process::Command::new(&$program)$(.arg(&$arg))*
    };
}

/// The root of the workspace.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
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
