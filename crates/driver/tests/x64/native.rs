//! Compiles functions for one processor, and calls them in a process of their own.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use graver_driver::{Input, Session, Settings};
use graver_opt::Level;
use graver_x64::Features;
use xtask::{command, output};

/// Whether code with these features runs here. If not, it can only be compiled, and the test says so.
pub fn can_run(features: &str) -> bool {
    let wanted = Features::BASELINE.with_list(features).unwrap();
    let is_there = Features::of_cpu("native").unwrap().contains(wanted);
    if !is_there {
        // Straight to the terminal, past the capturing of a passing test's output.
        let notice = format!("this processor lacks `{features}`: that code is compiled but not run\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    is_there
}

pub fn compile(input: Input, level: Level, features: &str) -> Result<Vec<u8>, String> {
    let settings =
        Settings { level, features, triple: Some("x86_64-linux-gnu"), verify_each: true, ..Settings::default() };
    Session::new(settings)
        .compile(input)
        .and_then(|compiled| compiled.to_elf())
        .map_err(|failure| format!("{failure:?}"))
}

/// A program that calls any function of an object file on a buffer.
pub struct Runner {
    folder: tempfile::TempDir,
    child: Option<Child>,
}

impl Runner {
    pub fn new(object: &[u8]) -> Runner {
        let folder = tempfile::tempdir().unwrap();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/x64/runner.c");
        std::fs::write(folder.path().join("code.o"), object).unwrap();
        let link = ["code.o", "-D_GNU_SOURCE", "-rdynamic", "-lm", "-latomic", "-o", "runner"];
        output(command!("gcc", source).args(link).current_dir(&folder)).unwrap();
        Runner { folder, child: None }
    }

    /// The buffer afterwards, or how the process ended.
    pub fn call(&mut self, name: &str, input: &[u8]) -> Result<Vec<u8>, String> {
        let start =
            || Command::new(self.folder.path().join("runner")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let child = self.child.get_or_insert_with(|| start().unwrap());
        let mut result = vec![0; input.len()];
        let request = [format!("{name} {}\n", input.len()).as_bytes(), input].concat();
        let sent = child.stdin.as_mut().unwrap().write_all(&request);
        match sent.and_then(|()| child.stdout.as_mut().unwrap().read_exact(&mut result)) {
            Ok(()) => Ok(result),
            Err(_) => Err(self.child.take().unwrap().wait().unwrap().to_string()),
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.child.take().map(|mut child| child.wait());
    }
}
