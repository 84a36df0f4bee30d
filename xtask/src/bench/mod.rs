//! `cargo xtask bench`: graver's levels beside LLVM's, on real programs.

mod java;
mod plot;
mod scale;
mod turns;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;
use xtask::programs::{self, PROGRAMS, Program};
use xtask::{cache, command, output, root, run};

use turns::{ResourceUsage, race};

/// Measure compile time and run time beside LLVM, latency beside Cranelift, and Java beside HotSpot
#[derive(Args)]
pub struct Bench {
    /// Programs, `all`, `latency`, `java` or `scale` [default: the six in plain C, latency and java]
    names: Vec<String>,
    /// How often to run each compiled program
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Where to write the plot [default: target/xtask/bench.svg]
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    graver: Option<PathBuf>,
}

const CONTENDERS: [(&str, &str); 6] =
    [("graver", "-O0"), ("graver", "-O1"), ("graver", "-O2"), ("LLVM", "-O0"), ("LLVM", "-O1"), ("LLVM", "-O2")];
/// The indices of graver -O2 and of LLVM -O2.
const HEADLINE: usize = 2;
const BASELINE: usize = CONTENDERS.len() - 1;

/// Compile time, run time, the compiler's peak memory, and the size of the code.
type Figures = [f64; 4];

impl Bench {
    pub fn run(self) -> Result<()> {
        let is_named = |wanted: &str| self.names.iter().any(|name| name == wanted);
        for name in self.names.iter().filter(|name| !["all", "latency", "java", "scale"].contains(&name.as_str())) {
            programs::named(name)?;
        }
        let is_chosen = |p: &&Program| is_named(p.name) || is_named("all") || (self.names.is_empty() && p.is_plain_c);
        let chosen: Vec<&Program> = PROGRAMS.iter().filter(is_chosen).collect();
        if self.names.is_empty() || is_named("latency") || is_named("all") {
            let manifest = root().join("xtask/latency/Cargo.toml");
            run(command!(
                env!("CARGO"),
                "run",
                "--release",
                "--manifest-path",
                manifest,
                "--target-dir",
                cache().join("latency")
            ))?;
        }
        if self.names.is_empty() || is_named("java") || is_named("all") {
            java::measure(self.runs)?;
        }
        let is_scaled = is_named("scale") || is_named("all");
        if chosen.is_empty() && !is_scaled {
            return Ok(());
        }
        let graver = match &self.graver {
            Some(path) => path.clone(),
            None => crate::build_graver()?,
        };
        turns::stay_on_one_core()?;
        if !chosen.is_empty() {
            self.compare(&chosen, &graver)?;
        }
        if is_scaled { scale::measure(&graver, self.runs) } else { Ok(()) }
    }

    fn compare(&self, chosen: &[&Program], graver: &Path) -> Result<()> {
        let rows = chosen.iter().map(|program| self.measure(program, graver)).collect::<Result<Vec<_>>>()?;
        let means: Vec<Figures> = (0..CONTENDERS.len()).map(|contender| mean_ratios(&rows, contender)).collect();

        const COLUMNS: &str = "Compiles faster by | Run time | Peak memory | Code size |";
        println!("\nRelative to LLVM -O2, as geometric means:\n\n| Compiler | {COLUMNS}\n|---|--:|--:|--:|--:|");
        for (&(compiler, level), &ratios) in CONTENDERS.iter().zip(&means) {
            println!("| {compiler} {level} | {} |", cells(ratios));
        }
        println!(
            "\ngraver -O2 relative to LLVM -O2:\n\n| Program | {COLUMNS} graver | LLVM |\n|---|--:|--:|--:|--:|--:|--:|"
        );
        for (program, row) in chosen.iter().zip(&rows) {
            let ratios = mean_ratios(std::slice::from_ref(row), HEADLINE);
            let ours = row[HEADLINE][0];
            let theirs = row[BASELINE][0];
            println!("| {} | {} | {ours:.2} s | {theirs:.1} s |", program.name, cells(ratios));
        }
        let points =
            CONTENDERS.iter().zip(means).map(|(&(series, label), [x, y, ..])| plot::Point { series, label, x, y });
        let path = self.plot.clone().unwrap_or_else(|| cache().join("bench.svg"));
        std::fs::write(&path, plot::draw(&points.collect::<Vec<_>>()))?;
        eprintln!("\nwrote {}", path.display());
        Ok(())
    }

    /// The figures of each contender.
    fn measure(&self, program: &Program, graver: &Path) -> Result<Vec<Figures>> {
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
        let executions = race(&mut executions, self.runs.into())?;
        let expected = &executions[BASELINE][0].output;
        let figures = |index: usize| {
            let (compiler, level) = CONTENDERS[index];
            ensure!(
                executions[index].iter().all(|run| run.output == *expected),
                "{compiler} {level} prints something else"
            );
            let compiled = &compilations[index];
            let ran = &executions[index];
            Ok([mean_seconds(compiled), mean_seconds(ran), compiled[0].peak_megabytes, code_size(&objects[index])?])
        };
        (0..CONTENDERS.len()).map(figures).collect()
    }
}

fn mean_seconds(usages: &[ResourceUsage]) -> f64 {
    usages.iter().map(|usage| usage.seconds).sum::<f64>() / usages.len() as f64
}

fn code_size(object: &Path) -> Result<f64> {
    let table = output(command!("size", "-A", object))?;
    let sizes =
        table.lines().filter(|line| line.starts_with(".text")).filter_map(|line| line.split_whitespace().nth(1));
    Ok(sizes.map(str::parse::<f64>).sum::<Result<_, _>>()?)
}

/// The geometric means of one contender's ratios to the baseline.
fn mean_ratios(rows: &[Vec<Figures>], contender: usize) -> Figures {
    std::array::from_fn(|column| {
        let logarithms = rows.iter().map(|row| (row[contender][column] / row[BASELINE][column]).ln());
        (logarithms.sum::<f64>() / rows.len() as f64).exp()
    })
}

fn cells([compile_time, run_time, memory, size]: Figures) -> String {
    format!("{:.1}× | {run_time:.2} | {memory:.2} | {size:.2}", compile_time.recip())
}
