//! The kernels' run times beside those of LLVM -O2's builds.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::kernels::KERNEL_SETS;
use xtask::programs::Program;
use xtask::{command, output};

use super::ratios::summary;
use super::turns::run_times;

pub fn measure(graver: &Path, runs: u16) -> Result<()> {
    let mut table = String::from("| Kernels | Count | Level | Run time | Worst | Best |\n|---|--:|---|--:|--:|--:|\n");
    for set in &KERNEL_SETS {
        let mut ratios = Vec::new();
        for program in set.programs() {
            let ratio = run_time_ratio(&program, graver, set.level, runs)?;
            eprintln!("{}: {ratio:.2}", program.name);
            ratios.push((program.name.to_owned(), ratio));
        }
        table += &format!("| {} | {} | {} | {} |\n", set.name, ratios.len(), set.level, summary(&ratios));
    }
    println!("\nRelative to LLVM -O2:\n\n{table}");
    Ok(())
}

fn run_time_ratio(program: &Program, graver: &Path, level: &str, runs: u16) -> Result<f64> {
    let module = program.module()?;
    let scratch = tempfile::tempdir()?;
    let object = scratch.path().join("kernel.o");
    let ours = scratch.path().join("graver");
    let theirs = scratch.path().join("llvm");
    output(command!(graver, "compile", level, module, "-o", object))?;
    program.link(&object, &ours)?;
    output(command!("clang-22", "-w", "-c", "-O2", module, "-o", object))?;
    program.link(&object, &theirs)?;
    let seconds = run_times(&mut [ours, theirs].map(Command::new), runs)?;
    Ok(seconds[0] / seconds[1])
}
