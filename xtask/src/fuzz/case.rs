//! Compiles one program, runs it, and says what that shows.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, fs};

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

const PROFILE: &str = "case.graverprof";
/// Parts of the names of functions that write to a stream.
const PRINTING: [&str; 4] = ["print", "put", "write", "ostream"];

/// One compilation of a case.
#[derive(Clone, Copy)]
enum Build {
    Counting,
    At(&'static str),
}

impl fmt::Display for Build {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Build::Counting => out.write_str("counting"),
            Build::At(level) => write!(out, "at {level}"),
        }
    }
}

/// How a case is compiled, besides its level.
#[derive(Clone, Copy)]
pub struct Variant {
    pub cpu: &'static str,
    pub has_debug_info: bool,
    pub has_profile: bool,
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let debug_info = if self.has_debug_info { ", with debug information" } else { "" };
        let profile = if self.has_profile { ", with a profile" } else { "" };
        write!(out, "for {}{debug_info}{profile}", self.cpu)
    }
}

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

    /// Takes turns with the processors whose code can run here, and then with debug information and profiles.
    pub fn variant(&self, turn: u64) -> Variant {
        let cpus = match self.target {
            Target::Aarch64 => vec!["generic", "neoverse-n1"],
            Target::MacosAarch64 => vec!["apple-m1"],
            Target::X86_64 | Target::Windows | Target::MacosX86_64 => host_cpus(),
        };
        let round = turn / cpus.len() as u64;
        Variant {
            cpu: cpus[turn as usize % cpus.len()],
            has_debug_info: round & 1 != 0,
            has_profile: round & 2 != 0 && self.target.is_linux(),
        }
    }

    pub fn cpu_flag(&self, cpu: &str) -> String {
        let option = if self.target.is_aarch64() { "-mcpu" } else { "-march" };
        format!("{option}={cpu}")
    }

    /// A quiet clang for the target and the processor.
    pub fn clang(&self, cpu: &str, args: &[&str]) -> Command {
        let mut clang = Command::new("clang-22");
        clang.args(["-w", &self.cpu_flag(cpu)]).args(self.target.c_flags().split(' ')).args(args);
        clang
    }

    /// For a module whose `main` returns 0, and that graver has no reason to refuse.
    pub fn judge_self_checking(&self, module: &str, variant: Variant) -> Result<Verdict> {
        let cpu = variant.cpu;
        fs::write(self.input(), self.target.adapt(module))?;
        if variant.has_debug_info {
            self.run(60, command!("opt-22", "-passes=debugify", "-S", "case.ll", "-o", "case.ll"))?;
        }
        for build in self.builds(variant)? {
            let mut flags = vec!["case.ll", "-j1", "--verify-each", "--cpu", cpu];
            flags.extend(self.flags_of(build));
            let outcome = if self.target == Target::X86_64 {
                self.run(60, command!(self.graver, "run").args(flags))
            } else {
                let compiled = self.run(60, command!(self.graver, "compile", self.target.flag()).args(flags));
                compiled.and_then(|_| self.execute(30))
            };
            if let Err(error) = outcome {
                return Ok(Verdict::Failed(format!("{build} {variant}, {error}")));
            }
        }
        // The interpreter knows only the names that Linux has.
        fs::write(self.input(), module)?;
        match self.interpret_optimized(cpu) {
            Ok(()) => Ok(Verdict::Passed),
            Err(error) => Ok(Verdict::Failed(format!("interpreted after {HIGHEST_LEVEL} --cpu {cpu}, {error}"))),
        }
    }

    /// In their order: the first may leave a profile for the others.
    fn builds(&self, variant: Variant) -> Result<Vec<Build>> {
        if self.path(PROFILE).exists() {
            fs::remove_file(self.path(PROFILE))?;
        }
        Ok(variant.has_profile.then_some(Build::Counting).into_iter().chain(LEVELS.map(Build::At)).collect())
    }

    fn flags_of(&self, build: Build) -> Vec<&'static str> {
        match build {
            Build::Counting => vec!["-O2", "--profile-generate", PROFILE],
            // A program that ends without its destructors leaves none.
            Build::At(level) if self.path(PROFILE).exists() => vec![level, "--profile-use", PROFILE],
            Build::At(level) => vec![level],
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
        let complaint = LEVELS.iter().find_map(|level| self.compile(&[level]).transpose());
        complaint.unwrap_or(Ok(Verdict::Passed))
    }

    pub fn judge_csmith(&self, seed: u64) -> Result<Verdict> {
        self.run_csmith(seed)?;
        self.judge_c(&self.path("case.c"), &OLD_C.map(String::from), self.variant(seed))
    }

    /// Writes `case.c`.
    pub fn run_csmith(&self, seed: u64) -> Result<String> {
        self.run(60, command!("csmith", "--seed", seed.to_string(), "-o", "case.c"))
    }

    /// For a program in C or C++ that ends with the status 0 if all is well.
    pub fn judge_c(&self, source: &Path, flags: &[String], variant: Variant) -> Result<Verdict> {
        let mut front_end = self.clang(variant.cpu, &["-S", "-o", "case.ll"]);
        front_end.args(UNOPTIMIZED_IR).args(flags).args(variant.has_debug_info.then_some("-g")).arg(source);
        if self.run(60, &mut front_end).is_err() {
            return Ok(Verdict::Unfit);
        }
        let module = String::from_utf8_lossy(&fs::read(self.input())?).into_owned();
        let mut declarations = module.lines().filter(|line| line.starts_with("declare"));
        let may_print = declarations.any(|line| PRINTING.iter().any(|word| line.contains(word)));
        // LLVM takes most of the time, and a silent program that passes its own checks has no need of it.
        if !may_print && self.judge_output("", variant)? == Verdict::Passed {
            return Ok(Verdict::Passed);
        }
        match self.output_by_llvm(&[]) {
            Some(expected) => self.judge_output(&expected, variant),
            None => Ok(Verdict::Unfit),
        }
    }

    /// What the program prints, if LLVM runs it quickly and alike at -O0 and -O2.
    pub fn output_by_llvm(&self, flags: &[&str]) -> Option<String> {
        let output_at = |level| {
            self.run(60, command!("clang-22", "-w", level, "-c", "case.ll", self.target.flag()).args(flags)).ok()?;
            self.execute(2).ok()
        };
        let unoptimized = output_at("-O0")?;
        (output_at("-O2")? == unoptimized).then_some(unoptimized)
    }

    /// Compiles at each level, and compares what the program prints.
    pub fn judge_output(&self, expected: &str, variant: Variant) -> Result<Verdict> {
        let mut last_object = Vec::new();
        for build in self.builds(variant)? {
            if let Some(verdict) = self.compile(&[&self.flags_of(build)[..], &["--cpu", variant.cpu]].concat())? {
                return Ok(verdict);
            }
            let object = fs::read(self.path("case.o"))?;
            if object == last_object {
                continue;
            }
            last_object = object;
            match self.execute(10) {
                Ok(printed) if printed == expected => {}
                Ok(_) => return Ok(Verdict::Failed(format!("{build} {variant}, it prints something else"))),
                Err(error) => return Ok(Verdict::Failed(format!("{build} {variant}, {error}"))),
            }
        }
        Ok(Verdict::Passed)
    }

    /// Returns a verdict unless it compiles.
    pub fn compile(&self, flags: &[&str]) -> Result<Option<Verdict>> {
        let mut graver = Command::new(self.graver);
        graver.args(["compile", "-j1", "--verify-each", "case.ll"]).args(flags).arg(self.target.flag());
        let done = self.limited(60, &graver).output()?;
        let message = String::from_utf8_lossy(&done.stderr);
        let message = message.lines().find(|line| line.starts_with("error")).unwrap_or_default();
        Ok(match done.status.code() {
            Some(0) => None,
            Some(1) if !message.is_empty() => Some(Verdict::Refused(message.into())),
            _ => {
                Some(Verdict::Failed(format!("with {}, graver ended with {}: {message}", flags.join(" "), done.status)))
            }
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
