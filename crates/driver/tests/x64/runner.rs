//! Calls compiled functions in a process of their own.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use graver_platform::Arch;
use xtask::{command, output};

/// A program that calls any function of an object file on a buffer.
pub struct Runner {
    folder: tempfile::TempDir,
    arch: Arch,
    child: Option<Child>,
}

impl Runner {
    pub fn new(arch: Arch, object: &[u8]) -> Runner {
        let folder = tempfile::tempdir().unwrap();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/x64/runner.c");
        std::fs::write(folder.path().join("code.o"), object).unwrap();
        let link = ["code.o", "-D_GNU_SOURCE", "-rdynamic", "-lm", "-latomic", "-o", "runner"];
        let gcc = if arch == Arch::X86_64 { "gcc" } else { "aarch64-linux-gnu-gcc" };
        output(command!(gcc, source).args(link).current_dir(&folder)).unwrap();
        Runner { folder, arch, child: None }
    }

    /// The buffer afterwards, or how the process ended.
    pub fn call(&mut self, name: &str, input: &[u8]) -> Result<Vec<u8>, String> {
        let start = || {
            let runner = self.folder.path().join("runner");
            let mut command = Command::new(if self.arch == Arch::X86_64 { &runner } else { Path::new("qemu-aarch64") });
            if self.arch == Arch::Aarch64 {
                command.args(["-L", "/usr/aarch64-linux-gnu"]).arg(runner);
            }
            command.current_dir(&self.folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()
        };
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
