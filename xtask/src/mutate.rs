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
}

impl Mutate {
    pub fn run(self) -> Result<()> {
        output(command!(env!("CARGO"), "fuzz", "--version"))
            .context("run `cargo install --locked cargo-fuzz` first")?;
        for &target in if self.targets.is_empty() { FuzzTarget::value_variants() } else { &self.targets } {
            let corpus = cache().join(format!("corpus-{target:?}").to_lowercase());
            plant_seeds(&corpus, target == FuzzTarget::Bitcode)?;
            let binary: &[&str] =
                if target == FuzzTarget::Compile { &["--features=compile", "compile"] } else { &["read"] };
            // The readers have no unsafe code for a sanitizer to watch, and without one a stable compiler will do.
            run(command!(env!("CARGO"), "fuzz", "run", "--sanitizer=none", "--codegen-units=16")
                .args(binary)
                .arg(&corpus)
                .args(["--", "-timeout=10", "-rss_limit_mb=4096", &format!("-max_total_time={}", self.seconds)])
                .current_dir(root()))?;
        }
        Ok(())
    }
}

fn plant_seeds(corpus: &Path, as_bitcode: bool) -> Result<()> {
    fs::create_dir_all(corpus)?;
    let patterns = ["llvm/tests/inputs/*.ll", "opt/tests/golden/*/*.ll", "cli/tests/cases/*.ll", "cli/tests/debug/*.c"];
    for (number, input) in patterns.iter().flat_map(|pattern| matching(&root().join("crates"), pattern)).enumerate() {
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
