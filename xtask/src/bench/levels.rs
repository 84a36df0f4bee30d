//! graver's levels beside LLVM's, on real programs.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::programs::{self, Program};
use xtask::{command, output};

use super::plot;
use super::ratios::{geometric_mean, largest};
use super::turns::{mean_seconds, race, run_times};

const CONTENDERS: [(&str, &str); 8] = [
    ("graver", "-O0"),
    ("graver", "-O1"),
    ("graver", "-O2"),
    ("graver", "-O3"),
    ("graver", "-Os"),
    ("LLVM", "-O0"),
    ("LLVM", "-O1"),
    ("LLVM", "-O2"),
];
/// The indices of graver -O2 and of LLVM -O2.
const HEADLINE: usize = 2;
const BASELINE: usize = CONTENDERS.len() - 1;
/// The other levels would crowd the plot.
const PLOTTED: [&str; 3] = ["-O0", "-O1", "-O2"];

/// Compile time, run time, the compiler's peak memory, and the size of the code.
type Figures = [f64; 4];

pub fn compare(chosen: &[&Program], graver: &Path, runs: u16, plot_path: Option<&Path>) -> Result<()> {
    let rows = chosen.iter().map(|program| measure(program, graver, runs)).collect::<Result<Vec<_>>>()?;

    const COLUMNS: &str = "Compiles faster by | Run time | Peak memory | Code size |";
    println!("\nRelative to LLVM -O2, as geometric means, with the worst program in brackets:\n");
    println!("| Compiler | {COLUMNS}\n|---|--:|--:|--:|--:|");
    let mut points = Vec::new();
    for (contender, &(compiler, level)) in CONTENDERS.iter().enumerate() {
        let ratios = ratios(&rows, contender);
        let means = ratios.each_ref().map(|column| geometric_mean(column));
        let worst = ratios.each_ref().map(|column| largest(column));
        let both: Vec<_> =
            cells(means).iter().zip(cells(worst)).map(|(mean, worst)| format!("{mean} ({worst})")).collect();
        println!("| {compiler} {level} | {} |", both.join(" | "));
        if PLOTTED.contains(&level) {
            points.push(plot::Point { series: compiler, label: level, x: means[0], y: means[1] });
        }
    }

    println!("\ngraver -O2 relative to LLVM -O2:\n");
    println!("| Program | {COLUMNS} graver | LLVM |\n|---|--:|--:|--:|--:|--:|--:|");
    for (program, row) in chosen.iter().zip(&rows) {
        let ours = row[HEADLINE];
        let theirs = row[BASELINE];
        let ratios = cells(std::array::from_fn(|column| ours[column] / theirs[column])).join(" | ");
        println!("| {} | {ratios} | {:.2} s | {:.1} s |", program.name, ours[0], theirs[0]);
    }
    if let Some(path) = plot_path {
        std::fs::write(path, plot::draw(&points))?;
        eprintln!("\nwrote {}", path.display());
    }
    Ok(())
}

/// The figures of each contender.
fn measure(program: &Program, graver: &Path, runs: u16) -> Result<Vec<Figures>> {
    eprint!("{}: preparing", program.name);
    let module = program.module()?;
    let argument = program.argument(&programs::long_text()?);
    let scratch = tempfile::tempdir()?;
    let executables = CONTENDERS.map(|(compiler, level)| scratch.path().join([compiler, level].concat()));
    let objects = executables.each_ref().map(|executable| executable.with_extension("o"));

    eprint!(", compiling");
    let compilations = CONTENDERS.iter().zip(&objects).map(|(&(compiler, level), object)| {
        let mut command = Command::new(if compiler == "graver" { graver } else { "clang-22".as_ref() });
        command.args(if compiler == "graver" { ["compile", "-j1"] } else { ["-w", "-c"] });
        command.arg(level).arg(&module).arg("-o").arg(object);
        command
    });
    // Both compilers replace their output only when they finish, so a run that is cut short does no harm.
    let compilations = race(&mut compilations.collect::<Vec<_>>(), 1)?;
    for (object, executable) in objects.iter().zip(&executables) {
        program.link(object, executable)?;
    }

    eprintln!(", running");
    let mut executions = executables.map(Command::new);
    for execution in &mut executions {
        execution.arg(&argument);
    }
    let seconds = run_times(&mut executions, runs)?;
    let figures = |index: usize| {
        let compiled = &compilations[index];
        Ok([mean_seconds(compiled), seconds[index], compiled[0].peak_megabytes, code_size(&objects[index])?])
    };
    (0..CONTENDERS.len()).map(figures).collect()
}

fn code_size(object: &Path) -> Result<f64> {
    let table = output(command!("size", "-A", object))?;
    let sizes =
        table.lines().filter(|line| line.starts_with(".text")).filter_map(|line| line.split_whitespace().nth(1));
    Ok(sizes.map(str::parse::<f64>).sum::<Result<_, _>>()?)
}

/// For each figure, one contender's ratio to the baseline on each program.
fn ratios(rows: &[Vec<Figures>], contender: usize) -> [Vec<f64>; 4] {
    std::array::from_fn(|column| rows.iter().map(|row| row[contender][column] / row[BASELINE][column]).collect())
}

fn cells([compile_time, run_time, memory, size]: Figures) -> [String; 4] {
    [format!("{:.1}×", compile_time.recip()), format!("{run_time:.2}"), format!("{memory:.2}"), format!("{size:.2}")]
}
