//! The project's chores: `cargo xtask --help`.

mod aarch64;
mod bench;
mod builds;
mod fuzz;
mod hosts;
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
    /// Run only the library's tests on AArch64, under qemu
    TestAarch64,
    /// Only build graver for Windows and test it under Wine, and type-check it for macOS
    TestHosts,
    /// Install the C API: its header, its libraries, and files for pkg-config and CMake
    InstallC {
        /// The folder that gets `include` and `lib`
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
    },
    /// Prove the combiner's rewrites with SMT solvers
    #[command(disable_help_flag = true)]
    Prove {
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
    build_release("graver-cli", "graver")
}

fn build_release(package: &str, file: &str) -> Result<PathBuf> {
    let target = root().join("target");
    run(
        command!(env!("CARGO"), "build", "--release", "--package", package, "--target-dir", target).current_dir(root())
    )?;
    Ok(target.join("release").join(file))
}

fn prove(args: &[String]) -> Result<()> {
    let mut prover = std::process::Command::new(env!("CARGO"));
    prover.args(["run", "--profile=quick", "--package=graver-prove", "--manifest-path"]).arg(root().join("Cargo.toml"));
    prover.arg("--").args(args);
    if !args.iter().any(|arg| arg.starts_with("--module")) {
        for name in ["lua", "zlib", "collections"] {
            prover.arg("--module").arg(xtask::programs::named(name)?.module()?);
        }
    }
    run(&mut prover)
}

fn main() -> Result<()> {
    let task = Task::parse();
    if !matches!(task, Task::InstallC { .. }) {
        setup::install_missing(setup::FOR_TESTS)?;
    }
    match task {
        Task::Setup => Ok(()),
        Task::InstallC { prefix } => xtask::install_c::install(&build_release("graver-c", "libgraver_c.a")?, &prefix),
        Task::TestAarch64 => aarch64::test(),
        Task::TestHosts => hosts::test(),
        Task::Prove { args } => prove(&args),
        Task::Bench(bench) => bench.run(),
        Task::Builds(builds) => builds.run(),
        Task::Fuzz(fuzz) => fuzz.run(),
        Task::Mutate(mutate) => mutate.run(),
        Task::Test { args } => {
            run(command!(env!("CARGO"), "test", "--workspace", "--no-fail-fast").args(&args).current_dir(root()))?;
            if args.is_empty() { aarch64::test().and_then(|()| hosts::test()) } else { Ok(()) }
        }
    }
}
