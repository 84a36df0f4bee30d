//! The `graver` command, run as a user would run it.

mod aarch64;
mod abi;
mod assembly;
mod atomics;
mod builds;
mod cargo;
mod commands;
mod constants;
mod conventions;
mod debug_values;
mod debugging;
mod front_ends;
mod hardening;
mod in_memory;
mod linking;
mod machine;
mod managed;
mod nests;
mod objects;
mod operands;
mod optimizer;
mod options;
mod profiles;
mod programs;
mod selection;
mod shapes;
mod systems;
mod view;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

const GRAVER: &str = env!("CARGO_BIN_EXE_graver");
const LEVELS: [&str; 3] = ["-O0", "-O1", "-O2"];

/// A folder in which a test runs shell commands, with `graver` on the path.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Scratch {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    fn with_link(self, name: &str, target: impl AsRef<Path>) -> Scratch {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
        self
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn command(&self, script: &str) -> Command {
        let path = format!("{}:{}", Path::new(GRAVER).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.0.path()).env("PATH", path).env("GRAVER_CLANG", "clang-22");
        shell.stdin(Stdio::null());
        shell
    }

    /// Returns the standard output of a script that succeeds.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.command(script).output().unwrap();
        let stdout = String::from_utf8_lossy(&stdout);
        let stderr = String::from_utf8_lossy(&stderr);
        assert!(status.success(), "`{script}` ended with {status}\n{stdout}{stderr}");
        stdout.into_owned()
    }

    /// Returns all that a script prints, which must end with `status`.
    #[track_caller]
    fn fail(&self, status: i32, script: &str) -> String {
        let output = self.command(script).output().unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(status), "`{script}`\n{printed}");
        printed
    }
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "`{expected}` is missing from:\n{text}");
}
