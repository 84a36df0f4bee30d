//! `graver cc` beside clang, from source to object. Both run the same front end.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::programs::{PROGRAMS, UNOPTIMIZED_IR};

use super::ratios::{geometric_mean, median};
use super::turns::run_alone;

const SMALL_FILE: &str = "int next(int x) { return x + 1; }\n";
const SMALL_ROUNDS: usize = 41;

pub fn measure(graver: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let ours = || {
        let mut command = Command::new(graver);
        command.args(["cc", "-O2"]);
        command
    };
    let theirs = || {
        let mut command = Command::new("clang-22");
        command.arg("-O2");
        command
    };
    println!(
        "\n| Program | Files | `graver cc` | clang | Faster by | Worst file | Best file |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut gains = Vec::new();
    for program in PROGRAMS.iter().filter(|program| !program.is_rust()) {
        let our_units = program.unit_commands(ours, scratch.path())?;
        let their_units = program.unit_commands(theirs, scratch.path())?;
        let mut our_total = 0.0;
        let mut their_total = 0.0;
        let mut file_gains = Vec::new();
        for ((mut our_command, _), (mut their_command, _)) in our_units.into_iter().zip(their_units) {
            let our_time = run_alone(&mut our_command)?.seconds;
            let their_time = run_alone(&mut their_command)?.seconds;
            our_total += our_time;
            their_total += their_time;
            file_gains.push(their_time / our_time);
        }
        file_gains.sort_by(f64::total_cmp);
        let gain = their_total / our_total;
        let count = file_gains.len();
        let extremes = format!("{:.1}× | {:.1}×", file_gains[0], file_gains[count - 1]);
        println!("| {} | {count} | {our_total:.2} s | {their_total:.1} s | {gain:.1}× | {extremes} |", program.name);
        gains.push(gain);
    }
    println!("| Geometric mean | | | | {:.1}× | | |", geometric_mean(&gains));
    Ok(())
}

pub fn measure_overhead(graver: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    std::fs::write(scratch.path().join("small.c"), SMALL_FILE)?;
    let mut whole = Command::new(graver);
    whole.args(["cc", "-O2"]);
    let mut front_end = Command::new("clang-22");
    front_end.args(UNOPTIMIZED_IR);
    for command in [&mut whole, &mut front_end] {
        command.args(["-c", "small.c", "-o", "small.o"]).current_dir(&scratch);
    }
    let mut front_end_times = Vec::new();
    let mut overheads = Vec::new();
    for _ in 0..SMALL_ROUNDS {
        let seconds = run_alone(&mut front_end)?.seconds;
        front_end_times.push(seconds);
        overheads.push(run_alone(&mut whole)?.seconds - seconds);
    }
    let [overhead, front_end] = [overheads, front_end_times].map(|times| 1e3 * median(times));
    println!(
        "\nOn a file of one line, `graver cc` adds {overhead:.1} ms to the {front_end:.1} ms of clang's front end."
    );
    Ok(())
}
