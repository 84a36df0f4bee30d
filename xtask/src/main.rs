//! The project's chores: `cargo xtask --help`.

mod bench;
mod builds;
mod fuzz;
mod mutate;
mod setup;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use xtask::{command, root, run};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the Debian packages that are missing
    Setup,
    /// Install the Debian packages that are missing, then run every test
    Test {
        /// Arguments for `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    Bench(bench::Bench),
    Builds(builds::Builds),
    Fuzz(fuzz::Fuzz),
    Mutate(mutate::Mutate),
}

/// Builds the release binary, and returns its path.
fn build_graver() -> Result<PathBuf> {
    let target = root().join("target");
    run(command!(env!("CARGO"), "build", "--release", "--package=graver-cli", "--target-dir", target)
        .current_dir(root()))?;
    Ok(target.join("release/graver"))
}

fn main() -> Result<()> {
    let task = Task::parse();
    setup::install_missing(setup::FOR_TESTS)?;
    match task {
        Task::Setup => Ok(()),
        Task::Bench(bench) => bench.run(),
        Task::Builds(builds) => builds.run(),
        Task::Fuzz(fuzz) => fuzz.run(),
        Task::Mutate(mutate) => mutate.run(),
        Task::Test { args } => {
            run(command!(env!("CARGO"), "test", "--workspace", "--no-fail-fast").args(args).current_dir(root()))
        }
    }
}
