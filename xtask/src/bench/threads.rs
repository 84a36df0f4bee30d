//! How much of compiling SQLite one thread must do alone, and what that implies for many cores.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xtask::{command, output, programs};

use super::ratios::median;

const ROUNDS: usize = 9;
const PROJECTED_CORES: [f64; 2] = [8.0, 64.0];

pub fn measure(graver: &Path) -> Result<()> {
    let module = programs::named("sqlite")?.module()?;
    let scratch = tempfile::tempdir()?;
    let object = scratch.path().join("sqlite.o");
    let mut serial_shares = Vec::new();
    let mut critical_shares = Vec::new();
    let mut pair_ratios = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let timed = command!(graver, "compile", "-j1", "--time-passes", module, "-o", object).output()?;
        // Starting and ending the process count as serial.
        let whole = 1e3 * start.elapsed().as_secs_f64();
        let report = String::from_utf8_lossy(&timed.stderr);
        ensure!(timed.status.success(), "{report}");
        serial_shares.push(1.0 - milliseconds(&report, "in parallel phases")? / whole);
        critical_shares.push(milliseconds(&report, "on their critical path")? / whole);

        let wall_time = |threads: &str| -> Result<f64> {
            let start = Instant::now();
            output(command!(graver, "compile", threads, module, "-o", object))?;
            Ok(start.elapsed().as_secs_f64())
        };
        pair_ratios.push(wall_time("-j2")? / wall_time("-j1")?);
    }
    let serial = median(serial_shares);
    let critical = median(critical_shares);
    println!("\n| SQLite at -O2 | |\n|---|--:|");
    println!("| Work that only one thread can do | {:.1}% |", 100.0 * serial);
    println!("| Critical path of the rest | {:.1}% |", 100.0 * critical);
    println!("| Wall time of `-j2`, to `-j1` | {:.2} |", median(pair_ratios));
    for cores in PROJECTED_CORES {
        // Graham's bound for a greedy schedule.
        let time = serial + critical + (1.0 - serial - critical) / cores;
        println!("| Projected speed-up on {cores} cores | {:.1}× |", time.recip());
    }
    Ok(())
}

/// From the line of `--time-passes` that has this label.
fn milliseconds(report: &str, label: &str) -> Result<f64> {
    let line = report.lines().find(|line| line.ends_with(label));
    let number = line.and_then(|line| line.split_whitespace().next());
    Ok(number.with_context(|| format!("`--time-passes` doesn't report the time {label}"))?.parse()?)
}
