//! Compiles one program, runs it, and says what that shows.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use xtask::programs::UNOPTIMIZED_IR;
use xtask::targets::{Target, words};
use xtask::{command, output};

#[derive(PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// LLVM doesn't run it quickly and alike at -O0 and -O2, or it is for another target, so it proves nothing.
    Unfit,
    Refused(String),
    Failed(String),
}

pub const LEVELS: [&str; 4] = ["-O0", "-O2", "-O3", "-Oz"];
/// The level that runs every pass.
const HIGHEST_LEVEL: &str = "-O3";
pub const OLD_C: [&str; 9] = [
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
    pub target: Target,
}

impl Case<'_> {
    pub fn new(graver: &Path, target: Target) -> Result<Case<'_>> {
        Ok(Case { graver, folder: tempfile::tempdir()?, target })
    }

    pub fn input(&self) -> PathBuf {
        self.path("case.ll")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Takes turns with the processors whose code can run here.
    pub fn cpu(&self, turn: u64) -> &'static str {
        let cpus = match self.target {
            Target::Aarch64 => vec!["generic", "neoverse-n1"],
            Target::MacosAarch64 => vec!["apple-m1"],
            _ => host_cpus(),
        };
        cpus[turn as usize % cpus.len()]
    }

    /// A quiet clang for the target and the processor.
    pub fn clang(&self, cpu: &str, args: &[&str]) -> Command {
        let option = if self.target.is_aarch64() { "-mcpu" } else { "-march" };
        let mut clang = Command::new("clang-22");
        clang.args(["-w", &format!("{option}={cpu}")]).args(self.target.c_flags().split(' ')).args(args);
        clang
    }

    /// For a module whose `main` returns 0, and that graver has no reason to refuse.
    pub fn judge_self_checking(&self, module: &str, cpu: &str) -> Result<Verdict> {
        fs::write(self.input(), self.target.adapt(module))?;
        for level in LEVELS {
            let flags = ["case.ll", "-j1", "--verify-each", level, "--cpu", cpu];
            let outcome = if self.target == Target::X86_64 {
                self.run(60, command!(self.graver, "run").args(flags))
            } else {
                let compiled = self.run(60, command!(self.graver, "compile", self.target.flag()).args(flags));
                compiled.and_then(|_| self.execute(30))
            };
            if let Err(error) = outcome {
                return Ok(Verdict::Failed(format!("at {level} --cpu {cpu}, {error}")));
            }
        }
        // The interpreter knows only the names that Linux has.
        fs::write(self.input(), module)?;
        match self.interpret_optimized(cpu) {
            Ok(()) => Ok(Verdict::Passed),
            Err(error) => Ok(Verdict::Failed(format!("interpreted after {HIGHEST_LEVEL} --cpu {cpu}, {error}"))),
        }
    }

    /// A pass that makes a value poison usually leaves the right bits in the register, so only the interpreter notices.
    fn interpret_optimized(&self, cpu: &str) -> Result<()> {
        let flags = ["-j1", HIGHEST_LEVEL, "--cpu", cpu, "--emit", "ir", "-o", "optimized.ll"];
        self.run(60, command!(self.graver, "compile", "case.ll").args(flags).arg(self.target.flag()))?;
        let printed = self.run(60, command!(self.graver, "interp", "optimized.ll"))?;
        ensure!(printed.trim() == "i32 0", "`main` returns {}", printed.trim());
        Ok(())
    }

    pub fn judge_stress(&self, seed: u64) -> Result<Verdict> {
        self.run(60, command!("llvm-stress-22", "--size=300", "--seed", seed.to_string(), "-o", "case.ll"))?;
        let complaint = LEVELS.iter().find_map(|level| self.compile(level, &[]).transpose());
        complaint.unwrap_or(Ok(Verdict::Passed))
    }

    pub fn judge_csmith(&self, seed: u64) -> Result<Verdict> {
        self.run_csmith(seed)?;
        self.judge_c(&self.path("case.c"))
    }

    /// Writes `case.c`.
    pub fn run_csmith(&self, seed: u64) -> Result<String> {
        self.run(60, command!("csmith", "--seed", seed.to_string(), "-o", "case.c"))
    }

    pub fn judge_c(&self, source: &Path) -> Result<Verdict> {
        let text = String::from_utf8_lossy(&fs::read(source)?).into_owned();
        let wishes =
            ["-fwrapv", "-fno-strict-aliasing", "-fgnu89-inline"].into_iter().filter(|flag| text.contains(flag));
        let by_llvm = |level| {
            self.run(60, command!("clang-22", "-w", level, "-c", "case.ll").arg(self.target.flag()))
                .and_then(|_| self.execute(2))
        };
        let expected = self
            .run(
                60,
                command!("clang-22", "-S", source, "-o", "case.ll")
                    .args(UNOPTIMIZED_IR)
                    .args(OLD_C)
                    .args(wishes)
                    .args(self.target.c_flags().split(' ')),
            )
            .and_then(|_| Ok((by_llvm("-O0")?, by_llvm("-O2")?)));
        let Some((expected, _)) = expected.ok().filter(|(slow, fast)| slow == fast) else { return Ok(Verdict::Unfit) };
        self.judge_output(&expected, &[])
    }

    /// Compiles with these flags at each level, and compares what the program prints.
    pub fn judge_output(&self, expected: &str, flags: &[&str]) -> Result<Verdict> {
        for level in LEVELS {
            let how = [&[level], flags].concat().join(" ");
            if let Some(verdict) = self.compile(level, flags)? {
                return Ok(verdict);
            }
            match self.execute(30) {
                Ok(printed) if printed == expected => {}
                Ok(_) => return Ok(Verdict::Failed(format!("at {how} it prints something else"))),
                Err(error) => return Ok(Verdict::Failed(format!("at {how}, {error}"))),
            }
        }
        Ok(Verdict::Passed)
    }

    /// Returns a verdict unless it compiles.
    pub fn compile(&self, level: &str, flags: &[&str]) -> Result<Option<Verdict>> {
        let mut graver = Command::new(self.graver);
        graver.args(["compile", "-j1", "--verify-each", level, "case.ll"]).args(flags).arg(self.target.flag());
        let done = self.limited(60, &graver).output()?;
        let message = String::from_utf8_lossy(&done.stderr);
        let message = message.lines().find(|line| line.starts_with("error")).unwrap_or_default();
        Ok(match done.status.code() {
            Some(0) => None,
            Some(1) if !message.is_empty() => Some(Verdict::Refused(message.into())),
            _ => Some(Verdict::Failed(format!("at {level}, graver ended with {}: {message}", done.status))),
        })
    }

    pub fn execute(&self, seconds: u32) -> Result<String> {
        self.link_and_run(&["case.o"], seconds)
    }

    pub fn link_and_run(&self, objects: &[&str], seconds: u32) -> Result<String> {
        self.run(60, &mut words(&self.target.linker(&objects.join(" "), "case.exe")?))?;
        let printed = self.run(seconds, words(&self.target.runner()?).arg("./case.exe"))?;
        Ok(printed.replace("\r\n", "\n"))
    }

    pub fn run(&self, seconds: u32, command: &mut Command) -> Result<String> {
        output(&mut self.limited(seconds, command))
    }

    fn limited(&self, seconds: u32, command: &Command) -> Command {
        let mut limited = Command::new("timeout");
        limited.arg(seconds.to_string()).arg(command.get_program()).args(command.get_args());
        limited.current_dir(&self.folder).stdin(Stdio::null());
        limited
    }
}

/// One of each level at which the choice of instructions or the passing of vectors changes.
fn host_cpus() -> Vec<&'static str> {
    let mut cpus = vec!["native"];
    #[cfg(target_arch = "x86_64")]
    for (cpu, can_run) in [
        ("x86-64", true),
        ("x86-64-v2", is_x86_feature_detected!("sse4.2")),
        ("sandybridge", is_x86_feature_detected!("avx")),
        ("x86-64-v3", is_x86_feature_detected!("avx2")),
        ("x86-64-v4", is_x86_feature_detected!("avx512vl")),
    ] {
        cpus.extend(can_run.then_some(cpu));
    }
    cpus
}
