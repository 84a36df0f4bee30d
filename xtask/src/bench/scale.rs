//! What ten times the input costs.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::shapes::SHAPES;

use super::turns::{ResourceUsage, race};

const MAX_GROWTH: f64 = 20.0;

pub fn measure(graver: &Path, runs: u16) -> Result<()> {
    println!("\n| Shape | Input | Time | Growth | Peak memory |\n|---|--:|--:|--:|--:|");
    let scratch = tempfile::tempdir()?;
    let mut worst = 0f64;
    for shape in SHAPES {
        let mut commands = Vec::new();
        let mut bytes = 0;
        for count in [shape.count, 10 * shape.count] {
            let path = scratch.path().join(format!("{count}.ll"));
            let program = shape.program(count);
            bytes = program.len();
            std::fs::write(&path, program)?;
            let mut command = Command::new(graver);
            command.args(["compile", "-j1", "-O2"]).arg(&path).arg("-o").arg(path.with_extension("o"));
            commands.push(command);
        }
        let usages = race(&mut commands, runs.into())?;
        let quickest = |runs: &[ResourceUsage]| runs.iter().map(|run| run.seconds).fold(f64::INFINITY, f64::min);
        let seconds = quickest(&usages[1]);
        let peak = usages[1][0].peak_megabytes;
        let growth = seconds / quickest(&usages[0]);
        println!("| {} | {:.1} MB | {seconds:.2} s | {growth:.1}× | {peak:.0} MB |", shape.name, bytes as f64 / 1e6);
        worst = worst.max(growth);
    }
    ensure!(worst <= MAX_GROWTH, "ten times the input took {worst:.1} times as long");
    Ok(())
}
