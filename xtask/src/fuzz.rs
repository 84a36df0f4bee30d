//! `cargo xtask fuzz`: looks for wrong code and crashes for as long as asked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use xtask::programs::UNOPTIMIZED_IR;
use xtask::{cache, command, matching, output};

use crate::setup;

/// Look for wrong code and crashes, with generated programs and the GCC torture suite
#[derive(Args)]
pub struct Fuzz {
    /// [default: all]
    suites: Vec<Suite>,
    /// How long to spend on each suite
    #[arg(long, default_value_t = 120)]
    seconds: u64,
    /// The number of the first case
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Compile for AArch64, and run under qemu
    #[arg(long)]
    aarch64: bool,
    /// Test this binary instead of building one
    #[arg(long, value_name = "PATH")]
    graver: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, ValueEnum)]
enum Suite {
    /// Our own random IR must compute what the interpreter does
    Random,
    /// Csmith's C programs must print what LLVM's builds do
    Csmith,
    /// So must the GCC torture suite's
    Torture,
    /// llvm-stress's modules must compile, or be refused with a message
    Stress,
}

enum Verdict {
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

impl Fuzz {
    pub fn run(self) -> Result<()> {
        let graver = std::path::absolute(self.graver.clone().map_or_else(crate::build_graver, Ok)?)?;
        let suites = if self.suites.is_empty() { Suite::value_variants() } else { &self.suites };
        let failures = suites.iter().map(|&suite| self.run_suite(suite, &graver)).sum::<Result<u64>>()?;
        ensure!(failures == 0, "{failures} cases failed");
        Ok(())
    }

    /// Returns how many cases failed.
    fn run_suite(&self, suite: Suite, graver: &Path) -> Result<u64> {
        if suite == Suite::Csmith {
            setup::install_missing(&[("csmith", "csmith"), ("libcsmith-dev", "/usr/include/csmith")])?;
        }
        let sources = if suite == Suite::Torture { torture_sources()? } else { Vec::new() };
        let end = if suite == Suite::Torture { sources.len() as u64 } else { u64::MAX };
        let (next, counts) = (AtomicU64::new(self.first), <[AtomicU64; 4]>::default());
        let deadline = Instant::now() + Duration::from_secs(self.seconds);
        let summary = || {
            let [passed, unfit, refused, failed] = counts.each_ref().map(|count| count.load(Relaxed));
            format!("{suite:?}: {passed} passed, {unfit} unfit, {refused} refused, {failed} failed")
        };
        let work = || -> Result<()> {
            while let number = next.fetch_add(1, Relaxed)
                && number < end
                && Instant::now() < deadline
            {
                let scratch = tempfile::tempdir()?;
                let case = Case { graver, folder: scratch.path(), is_aarch64: self.aarch64 };
                let (column, complaint) = match case.judge(suite, number, &sources)? {
                    Verdict::Passed => (0, None),
                    Verdict::Unfit => (1, None),
                    Verdict::Refused(message) => (2, Some(message)),
                    Verdict::Failed(message) => (3, Some(message)),
                };
                if let Some(complaint) = complaint {
                    let kept = cache().join(format!("{suite:?}-{number}.ll").to_lowercase());
                    fs::create_dir_all(cache()).and_then(|()| fs::copy(scratch.path().join("case.ll"), &kept))?;
                    eprintln!("{}: {complaint}", kept.display());
                }
                counts[column].fetch_add(1, Relaxed);
                if number % 50 == 49 {
                    eprintln!("{}", summary());
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..std::thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a worker doesn't panic"))
        })?;
        println!("{}", summary());
        Ok(counts[3].load(Relaxed))
    }
}

fn runnable_cpus() -> &'static [&'static str] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        return &["x86-64", "x86-64-v2", "x86-64-v3", "native"];
    }
    &["native"]
}

/// The suite is under the GPL, so it comes from Debian's package and is never part of this project.
fn torture_sources() -> Result<Vec<PathBuf>> {
    let folder = cache().join("torture");
    if !folder.exists() {
        setup::install_missing(&[("gcc-12-source", "/usr/src/gcc-12"), ("xz-utils", "xz")])?;
        let archive =
            matching("/usr/src/gcc-12".as_ref(), "gcc-*.tar.xz").pop().context("gcc-12-source has no archive")?;
        fs::create_dir_all(cache())?;
        let draft = tempfile::tempdir_in(cache())?;
        let member = "*/gcc/testsuite/gcc.c-torture/execute";
        output(command!("tar", "-xf", archive, "-C", draft.path(), "--strip-components=4", "--wildcards", member))?;
        fs::rename(draft.path().join("execute"), &folder)?;
    }
    Ok([matching(&folder, "*.c"), matching(&folder, "ieee/*.c")].concat())
}

/// One program, as `case.ll` in a folder of its own.
struct Case<'a> {
    graver: &'a Path,
    folder: &'a Path,
    is_aarch64: bool,
}

impl Case<'_> {
    fn target(&self) -> Option<&str> {
        self.is_aarch64.then_some("--target=aarch64-linux-gnu")
    }

    fn judge(&self, suite: Suite, number: u64, sources: &[PathBuf]) -> Result<Verdict> {
        let seed = format!("{number}");
        match suite {
            Suite::Random => self.judge_random(number),
            Suite::Csmith => {
                self.run(60, command!("csmith", "--seed", seed, "-o", "case.c"))?;
                self.judge_c(&self.folder.join("case.c"))
            }
            Suite::Torture => self.judge_c(&sources[number as usize]),
            Suite::Stress => {
                self.run(60, command!("llvm-stress-22", "--size=300", "--seed", seed, "-o", "case.ll"))?;
                let complaint = LEVELS.iter().find_map(|level| self.compile(level).transpose());
                complaint.unwrap_or(Ok(Verdict::Passed))
            }
        }
    }

    fn judge_random(&self, number: u64) -> Result<Verdict> {
        let program = graver_random::program(number);
        fs::write(self.folder.join("case.ll"), &program)?;
        if self.is_aarch64 {
            return if program.contains("x86_fp80") { Ok(Verdict::Unfit) } else { self.expect_output("") };
        }
        let cpus = runnable_cpus();
        let cpu = cpus[number as usize % cpus.len()];
        for level in LEVELS {
            let flags = ["-j1", "--verify-each", level, "--cpu", cpu];
            if let Err(error) = self.run(60, command!(self.graver, "run", "case.ll").args(flags)) {
                return Ok(Verdict::Failed(format!("at {level} --cpu {cpu}, {error}")));
            }
        }
        Ok(Verdict::Passed)
    }

    fn judge_c(&self, source: &Path) -> Result<Verdict> {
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
        self.expect_output(&expected)
    }

    fn expect_output(&self, expected: &str) -> Result<Verdict> {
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
        limited.current_dir(self.folder).stdin(Stdio::null());
        limited
    }
}
