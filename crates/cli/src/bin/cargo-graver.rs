//! `cargo-graver`, by which cargo finds `cargo graver`. It hands over to the `graver` beside it.

use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    _ = writeln!(std::io::stderr(), "error: {}", hand_over());
    ExitCode::FAILURE
}

/// It returns only to say why it can't.
#[cfg(target_os = "linux")]
fn hand_over() -> String {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    let cause = match std::env::current_exe() {
        // The name by which it was called is among the arguments, since that tells what it stands in for.
        Ok(path) => Command::new(path.with_file_name("graver")).arg("cargo").args(std::env::args_os()).exec(),
        Err(cause) => cause,
    };
    format!("cannot run the `graver` beside `cargo-graver`: {cause}")
}

#[cfg(not(target_os = "linux"))]
fn hand_over() -> String {
    "outside Linux, `cargo graver` is not supported".into()
}
