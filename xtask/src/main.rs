//! The project's chores: `cargo xtask --help`.

mod setup;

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
}

fn main() -> Result<()> {
    let task = Task::parse();
    setup::install_missing()?;
    match task {
        Task::Setup => Ok(()),
        Task::Test { args } => {
            run(command!(env!("CARGO"), "test", "--workspace", "--no-fail-fast").args(args).current_dir(root()))
        }
    }
}
