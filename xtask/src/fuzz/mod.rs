//! `cargo xtask fuzz`: looks for wrong code and crashes for as long as asked.

mod abi;
mod case;
mod gcc;
mod optimized;
mod tally;

use std::fs;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use xtask::targets::Target;

use self::case::{Case, Verdict};
use self::tally::Tally;
use crate::setup;

const DEFAULT_SECONDS: u64 = 120;
/// How many random programs share a module: starting the tools takes longer than compiling and running one.
const RANDOM_BATCH: u64 = 50;

/// Look for wrong code and crashes, with generated programs and GCC's tests
#[derive(Args)]
pub struct Fuzz {
    /// [default: all]
    suites: Vec<Suite>,
    /// How long to spend on each suite [default: 120, without --count]
    #[arg(long)]
    seconds: Option<u64>,
    /// Stop each suite once this many cases that are fit have run
    #[arg(long)]
    count: Option<u64>,
    /// The number of the first case
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Compile for this, and run under qemu, Wine or a loader
    #[arg(long, value_enum, default_value_t)]
    target: Target,
    /// Test this binary instead of building one
    #[arg(long, value_name = "PATH")]
    graver: Option<PathBuf>,
    /// How many cases to judge at once [default: one for each processor]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, ValueEnum)]
enum Suite {
    /// Our own random IR must compute what the interpreter does
    Random,
    /// So must random programs that are all loops and nests
    Loops,
    /// Csmith's C programs must print what LLVM's builds do
    Csmith,
    /// So must the GCC torture suite's
    Torture,
    /// So must GCC's run-time tests of vectorization, optimization, exceptions, coroutines and x86
    Gcc,
    /// llvm-stress's modules must compile, or be refused with a message
    Stress,
    /// Random signatures, in C and in IR, must be called as clang's code calls them
    Abi,
    /// Csmith's programs and our own must still be right when LLVM -O3 has optimized them first
    Optimized,
}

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
        if matches!(suite, Suite::Csmith | Suite::Optimized) {
            setup::install_missing(&[("csmith", "csmith"), ("libcsmith-dev", "/usr/include/csmith")])?;
        }
        let sources = match suite {
            Suite::Torture => gcc::torture_tests()?,
            Suite::Gcc => gcc::other_tests()?,
            Suite::Random | Suite::Loops | Suite::Csmith | Suite::Stress | Suite::Abi | Suite::Optimized => Vec::new(),
        };
        let end = if matches!(suite, Suite::Torture | Suite::Gcc) { sources.len() as u64 } else { u64::MAX };
        let batch_size = if matches!(suite, Suite::Random | Suite::Loops) { RANDOM_BATCH } else { 1 };
        let next_batch = AtomicU64::new(self.first / batch_size);
        let tally = Tally::new(suite);
        let seconds = self.seconds.or(self.count.is_none().then_some(DEFAULT_SECONDS));
        let deadline = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
        let work = || -> Result<()> {
            while deadline.is_none_or(|deadline| Instant::now() < deadline)
                && self.count.is_none_or(|count| tally.judged() < count)
                && let number = next_batch.fetch_add(1, Relaxed) * batch_size
                && number < end
            {
                let case = Case::new(graver, self.target)?;
                let verdict = match suite {
                    Suite::Random | Suite::Loops => {
                        let generate =
                            if suite == Suite::Loops { graver_random::loop_program } else { graver_random::program };
                        judge_random(&case, generate, number.max(self.first)..number + batch_size, &tally)?;
                        continue;
                    }
                    Suite::Csmith => case.judge_csmith(number)?,
                    Suite::Torture | Suite::Gcc => {
                        let source = &sources[number as usize];
                        case.judge_c(source, &gcc::flags_of(source)?, case.variant(number))?
                    }
                    Suite::Stress => case.judge_stress(number)?,
                    Suite::Abi => case.judge_abi(number)?,
                    Suite::Optimized => case.judge_optimized(number)?,
                };
                tally.record(number, &verdict, &case)?;
            }
            Ok(())
        };
        let jobs = self.jobs.map_or_else(std::thread::available_parallelism, Ok)?;
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs.get()).map(|_| scope.spawn(work)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a worker doesn't panic"))
        })?;
        println!("{tally}");
        tally.list_refusals();
        Ok(tally.failed.load(Relaxed))
    }
}

/// Judges programs together, and one by one if that fails.
fn judge_random(case: &Case, generate: fn(u64) -> String, numbers: Range<u64>, tally: &Tally) -> Result<()> {
    let first = numbers.start;
    let variant = case.variant(first / RANDOM_BATCH);
    let programs = numbers.map(|number| (number, generate(number)));
    let (fit, unfit): (Vec<_>, Vec<_>) = programs.partition(|(_, text)| case.target.suits(text));
    unfit.iter().try_for_each(|&(number, _)| tally.record(number, &Verdict::Unfit, case))?;
    let together = graver_random::joined(fit.iter().map(|(_, text)| text.as_str()));
    let verdict = case.judge_self_checking(&together, variant)?;
    if verdict == Verdict::Passed {
        return fit.iter().try_for_each(|&(number, _)| tally.record(number, &verdict, case));
    }
    let mut is_explained = false;
    for (number, text) in &fit {
        let alone = case.judge_self_checking(text, variant)?;
        is_explained |= alone != Verdict::Passed;
        tally.record(*number, &alone, case)?;
    }
    if !is_explained {
        fs::write(case.input(), together)?;
        tally.record(first, &verdict, case)?;
    }
    Ok(())
}
