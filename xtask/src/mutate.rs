//! `cargo xtask mutate`: runs the targets in `fuzz/` on seeds made from the tests' inputs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use xtask::{cache, command, matching, output, root, run};

/// Look for panics, hangs and runaway allocation, by mutating the tests' inputs with `cargo fuzz`
#[derive(Args)]
pub struct Mutate {
    /// [default: all]
    targets: Vec<FuzzTarget>,
    /// How long to spend on each target
    #[arg(long, default_value_t = 1200)]
    seconds: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, ValueEnum)]
enum FuzzTarget {
    /// The reader of text
    Text,
    /// The reader of bitcode
    Bitcode,
    /// The whole compiler, on text
    Compile,
    /// The reader of profiles, and the optimizer on their counts
    Profile,
    /// The reader of stored code
    Stored,
}

impl FuzzTarget {
    fn binary(self) -> &'static str {
        match self {
            FuzzTarget::Text | FuzzTarget::Bitcode => "read",
            FuzzTarget::Compile => "compile",
            FuzzTarget::Profile => "profile",
            FuzzTarget::Stored => "stored",
        }
    }

    /// Patterns of the tests' inputs, under `crates`.
    fn seeds(self) -> &'static [&'static str] {
        match self {
            FuzzTarget::Text | FuzzTarget::Bitcode | FuzzTarget::Compile => {
                &["llvm/tests/inputs/*.ll", "opt/tests/golden/*/*.ll", "cli/tests/cases/*.ll", "cli/tests/debug/*.c"]
            }
            FuzzTarget::Profile => &["cli/tests/profiles/*.graverprof"],
            FuzzTarget::Stored => &["graver/tests/api/stored/*.bin"],
        }
    }
}

impl Mutate {
    pub fn run(self) -> Result<()> {
        output(command!(env!("CARGO"), "fuzz", "--version"))
            .context("run `cargo install --locked cargo-fuzz` first")?;
        for &target in if self.targets.is_empty() { FuzzTarget::value_variants() } else { &self.targets } {
            let corpus = cache().join(format!("corpus-{target:?}").to_lowercase());
            plant_seeds(&corpus, target)?;
            // The readers have no unsafe code for a sanitizer to watch, and without one a stable compiler will do.
            run(command!(env!("CARGO"), "fuzz", "run", "--dev", "--sanitizer=none", "--features=libfuzzer")
                .arg(target.binary())
                .arg(&corpus)
                .args(["--", "-timeout=10", "-rss_limit_mb=4096", &format!("-max_total_time={}", self.seconds)])
                .current_dir(root()))?;
        }
        Ok(())
    }
}

fn plant_seeds(corpus: &Path, target: FuzzTarget) -> Result<()> {
    fs::create_dir_all(corpus)?;
    let as_bitcode = target == FuzzTarget::Bitcode;
    for (number, input) in target.seeds().iter().flat_map(|it| matching(&root().join("crates"), it)).enumerate() {
        let seed = corpus.join(format!("seed-{number}"));
        if input.extension().is_some_and(|extension| extension == "c") {
            output(
                command!("clang-22", "-g", "-O1", "-Xclang", "-disable-llvm-passes", "-emit-llvm", input, "-o", seed)
                    .arg(if as_bitcode { "-c" } else { "-S" }),
            )?;
        } else if as_bitcode {
            output(command!("llvm-as-22", input, "-o", seed))?;
        } else {
            fs::copy(input, seed)?;
        }
    }
    Ok(())
}
