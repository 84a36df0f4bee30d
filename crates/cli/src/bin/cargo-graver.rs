//! `cargo-graver`, by which cargo finds `cargo graver`. It hands over to the `graver` beside it.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let cause = match std::env::current_exe() {
        // The name by which it was called is among the arguments, since that tells what it stands in for.
        Ok(path) => Command::new(path.with_file_name("graver")).arg("cargo").args(std::env::args_os()).exec(),
        Err(cause) => cause,
    };
    _ = writeln!(std::io::stderr(), "error: cannot run the `graver` beside `cargo-graver`: {cause}");
    ExitCode::FAILURE
}
