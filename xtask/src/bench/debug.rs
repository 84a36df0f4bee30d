//! `-g -O2` beside LLVM's: the time that it takes, and how much of the variables a debugger can see.

use std::path::Path;

use anyhow::{Context, Result};
use xtask::programs::{PROGRAMS, Program, Set};
use xtask::{command, output};

use super::ratios::geometric_mean;
use super::turns::{mean_seconds, race};

pub fn measure(graver: &Path) -> Result<()> {
    let mut table = String::from(
        "| Program | Compiles faster by | All variables | Parameters | Their bytes | Locals | Their bytes |\n",
    );
    table += "|---|--:|--:|--:|--:|--:|--:|\n";
    let mut speedups = Vec::new();
    for program in PROGRAMS.iter().filter(|program| program.set == Set::C || program.is_rust()) {
        let (speedup, cells) = measure_program(program, graver)?;
        eprintln!("{}: {speedup:.1}", program.name);
        table += &format!("| {} | {speedup:.1}× | {cells} |\n", program.name);
        speedups.extend((program.set == Set::C).then_some(speedup));
    }
    println!("\nWith `-g -O2`, in percent, with LLVM's figure in brackets:\n\n{table}");
    println!("Set `c` compiles {:.1} times as fast.", geometric_mean(&speedups));
    Ok(())
}

fn measure_program(program: &Program, graver: &Path) -> Result<(f64, String)> {
    let module = program.module_with_debug_info()?;
    let scratch = tempfile::tempdir()?;
    let ours = scratch.path().join("graver.o");
    let theirs = scratch.path().join("llvm.o");
    let mut commands = [graver, Path::new("clang-22")].map(std::process::Command::new);
    commands[0].args(["compile", "-j1"]);
    commands[1].args(["-w", "-c"]);
    for command in &mut commands {
        command.arg("-O2").arg(&module).arg("-o");
    }
    // A run that the race cuts short must not spoil an object.
    commands[0].arg(scratch.path().join("timed.o"));
    commands[1].arg(&theirs);
    let usages = race(&mut commands, 1)?;
    output(command!(graver, "compile", "-O2", module, "-o", ours))?;
    output(command!("llvm-dwarfdump-22", "--verify", "--quiet", ours))?;
    let pairs = coverage(&ours)?.into_iter().zip(coverage(&theirs)?);
    let cells: Vec<String> = pairs.map(|(ours, theirs)| format!("{ours:.1} ({theirs:.1})")).collect();
    Ok((mean_seconds(&usages[1]) / mean_seconds(&usages[0]), cells.join(" | ")))
}

/// The shares for the columns of the table. Only the first counts the variables that an inlined copy leaves out.
fn coverage(object: &Path) -> Result<Vec<f64>> {
    let statistics = output(command!("llvm-dwarfdump-22", "--statistics", object))?;
    let figure = |name: &str| -> Result<f64> {
        let (_, rest) =
            statistics.split_once(&format!("\"{name}\":")).with_context(|| format!("no figure `{name}`"))?;
        Ok(rest.split([',', '}']).next().unwrap_or(rest).trim().parse()?)
    };
    let share = |part: &str, whole: &str| Ok::<f64, anyhow::Error>(100.0 * figure(part)? / figure(whole)?);
    let mut shares = vec![share("#source variables with location", "#source variables")?];
    for (kind, key) in [("params", "params"), ("local vars", "local_vars")] {
        shares.push(share(&format!("#{kind} with binary location"), &format!("#{kind}"))?);
        let bytes = format!("sum_all_{key}(#bytes in parent scope");
        shares.push(share(&format!("{bytes} covered by DW_AT_location)"), &format!("{bytes})"))?);
    }
    Ok(shares)
}
