//! Arguments that are too many for a command line, and go in a file instead.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

use tempfile::{NamedTempFile, TempPath};

pub fn temporary(contents: &[u8]) -> io::Result<TempPath> {
    let mut file = NamedTempFile::new()?;
    file.write_all(contents)?;
    Ok(file.into_temp_path())
}

/// The argument that stands for those in the file.
pub fn argument(file: &TempPath) -> OsString {
    let mut word = OsString::from("@");
    word.push(file);
    word
}

/// Runs a C compiler, an assembler or a linker, with our standard input. It is an error if a signal ends the tool, which
/// then can't say why it failed.
pub fn run_tool(
    program: &OsStr,
    args: &[OsString],
    stdout: fn() -> Stdio,
    stderr: fn() -> Stdio,
) -> io::Result<Output> {
    let run = |args: &[OsString]| {
        Command::new(program).args(args).stdin(Stdio::inherit()).stdout(stdout()).stderr(stderr()).output()
    };
    let output = match run(args) {
        Err(cause) if cause.kind() == io::ErrorKind::ArgumentListTooLong => {
            run(&[argument(&temporary(&quoted(args))?)])?
        }
        outcome => outcome?,
    };
    if output.status.code().is_none() {
        return Err(io::Error::other(format!("it ended with {}", output.status)));
    }
    Ok(output)
}

fn quoted(args: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in args {
        text.push(b'"');
        for &byte in word.as_encoded_bytes() {
            if byte == b'"' || byte == b'\\' {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}
