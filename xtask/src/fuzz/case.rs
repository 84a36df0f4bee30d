//! Compiles one program, runs it, and says what that shows.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use tempfile::TempDir;
use xtask::programs::UNOPTIMIZED_IR;
use xtask::{command, output};

#[derive(PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// LLVM doesn't run it quickly and alike at -O0 and -O2, or it is for another target, so it proves nothing.
    Unfit,
    Refused(String),
    Failed(String),
}

const LEVELS: [&str; 2] = ["-O0", "-O2"];
const OLD_C: [&str; 9] = [
    "-w",
    "-std=gnu17",
    "-fpermissive",
    "-Wno-implicit-int",
    "-Wno-implicit-function-declaration",
    "-Wno-int-conversion",
    "-Wno-incompatible-pointer-types",
    "-Wno-return-mismatch",
    "-I/usr/include/csmith",
];

/// One program, as `case.ll` in a folder of its own.
pub struct Case<'a> {
    graver: &'a Path,
    folder: TempDir,
    is_aarch64: bool,
}

impl Case<'_> {
    pub fn new(graver: &Path, is_aarch64: bool) -> Result<Case<'_>> {
        Ok(Case { graver, folder: tempfile::tempdir()?, is_aarch64 })
    }

    pub fn input(&self) -> PathBuf {
        self.folder.path().join("case.ll")
    }

    fn target(&self) -> Option<&str> {
        self.is_aarch64.then_some("--target=aarch64-linux-gnu")
    }

    /// The processors whose code can run here.
    pub fn cpus(&self) -> &'static [&'static str] {
        if self.is_aarch64 {
            return &["generic", "neoverse-n1"];
        }
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            return &["x86-64", "x86-64-v2", "x86-64-v3", "native"];
        }
        &["native"]
    }

    /// Whether the target has the types that a module uses.
    pub fn suits(&self, module: &str) -> bool {
        !(self.is_aarch64 && module.contains("x86_fp80"))
    }

    /// For a module whose `main` returns 0, and that graver has no reason to refuse.
    pub fn judge_self_checking(&self, module: &str, cpu: &str) -> Result<Verdict> {
        fs::write(self.input(), module)?;
        for level in LEVELS {
            let graver = |verb| {
                let flags = ["-j1", "--verify-each", level, "--cpu", cpu];
                self.run(60, command!(self.graver, verb, "case.ll").args(flags).args(self.target()))
            };
            let outcome =
                if self.is_aarch64 { graver("compile").and_then(|_| self.execute(30)) } else { graver("run") };
            if let Err(error) = outcome {
                return Ok(Verdict::Failed(format!("at {level} --cpu {cpu}, {error}")));
            }
        }
        Ok(Verdict::Passed)
    }

    pub fn judge_stress(&self, seed: u64) -> Result<Verdict> {
        self.run(60, command!("llvm-stress-22", "--size=300", "--seed", seed.to_string(), "-o", "case.ll"))?;
        let complaint = LEVELS.iter().find_map(|level| self.compile(level).transpose());
        complaint.unwrap_or(Ok(Verdict::Passed))
    }

    pub fn judge_csmith(&self, seed: u64) -> Result<Verdict> {
        self.run(60, command!("csmith", "--seed", seed.to_string(), "-o", "case.c"))?;
        self.judge_c(&self.folder.path().join("case.c"))
    }

    pub fn judge_c(&self, source: &Path) -> Result<Verdict> {
        let text = String::from_utf8_lossy(&fs::read(source)?).into_owned();
        let wishes =
            ["-fwrapv", "-fno-strict-aliasing", "-fgnu89-inline"].into_iter().filter(|flag| text.contains(flag));
        let by_llvm = |level| {
            self.run(60, command!("clang-22", "-w", level, "-c", "case.ll").args(self.target()))
                .and_then(|_| self.execute(2))
        };
        let expected = self
            .run(
                60,
                command!("clang-22", "-S", source, "-o", "case.ll")
                    .args(UNOPTIMIZED_IR)
                    .args(OLD_C)
                    .args(wishes.chain(self.target())),
            )
            .and_then(|_| Ok((by_llvm("-O0")?, by_llvm("-O2")?)));
        let Some((expected, _)) = expected.ok().filter(|(slow, fast)| slow == fast) else { return Ok(Verdict::Unfit) };
        for level in LEVELS {
            if let Some(verdict) = self.compile(level)? {
                return Ok(verdict);
            }
            match self.execute(30) {
                Ok(printed) if printed == expected => {}
                Ok(_) => return Ok(Verdict::Failed(format!("at {level} it prints something else"))),
                Err(error) => return Ok(Verdict::Failed(format!("at {level}, {error}"))),
            }
        }
        Ok(Verdict::Passed)
    }

    /// Returns a verdict unless it compiles.
    fn compile(&self, level: &str) -> Result<Option<Verdict>> {
        let done = self
            .limited(60, command!(self.graver, "compile", "-j1", "--verify-each", level, "case.ll").args(self.target()))
            .output()?;
        let message = String::from_utf8_lossy(&done.stderr);
        let message = message.lines().find(|line| line.starts_with("error")).unwrap_or_default();
        Ok(match done.status.code() {
            Some(0) => None,
            Some(1) if !message.is_empty() => Some(Verdict::Refused(message.into())),
            _ => Some(Verdict::Failed(format!("at {level}, graver ended with {}: {message}", done.status))),
        })
    }

    fn execute(&self, seconds: u32) -> Result<String> {
        let (gcc, emulator) = if self.is_aarch64 { ("aarch64-linux-gnu-gcc", xtask::QEMU) } else { ("gcc", "") };
        self.run(60, command!(gcc, "case.o", "-lm", "-latomic", "-o", "case"))?;
        self.run(seconds, Command::new("env").args(emulator.split_whitespace()).arg("./case"))
    }

    fn run(&self, seconds: u32, command: &mut Command) -> Result<String> {
        output(&mut self.limited(seconds, command))
    }

    fn limited(&self, seconds: u32, command: &Command) -> Command {
        let mut limited = Command::new("timeout");
        limited.arg(seconds.to_string()).arg(command.get_program()).args(command.get_args());
        limited.current_dir(&self.folder).stdin(Stdio::null());
        limited
    }
}
