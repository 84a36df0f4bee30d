//! The example JVM beside HotSpot's two compilers, in steady state.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::{command, matching, output, root, run};

use super::ratios::geometric_mean;

pub fn measure(runs: u16) -> Result<()> {
    let target = root().join("target");
    run(command!(env!("CARGO"), "build", "--release", "--package=graver-jvm", "--target-dir", target)
        .current_dir(root()))?;
    let sources = matching(root(), "examples/jvm/workloads/*.java");
    let classes = tempfile::tempdir()?;
    run(command!("javac", "--release", "17", "-d", classes.path()).args(&sources))?;
    println!("\n| Workload | graver | C1 | C2 | graver / C1 | graver / C2 |\n|---|--:|--:|--:|--:|--:|");
    let mut against_c1 = Vec::new();
    let mut against_c2 = Vec::new();
    for name in sources.iter().filter_map(|path| path.file_stem()?.to_str()).filter(|&name| name != "Workload") {
        let mut machines = [target.join("release/graver-jvm"), "java".into(), "java".into()].map(Command::new);
        for (machine, last_tier) in machines[1..].iter_mut().zip([1, 4]) {
            machine.arg(format!("-XX:TieredStopAtLevel={last_tier}")).arg("-XX:+UseSerialGC");
        }
        for machine in &mut machines {
            machine.arg("-cp").arg(classes.path()).arg(name);
        }
        let [ours, c1, c2] = quickest_rounds(&mut machines, runs).with_context(|| format!("in {name}"))?;
        println!("| {name} | {ours:.1} ms | {c1:.1} ms | {c2:.1} ms | {:.2} | {:.2} |", ours / c1, ours / c2);
        against_c1.push(ours / c1);
        against_c2.push(ours / c2);
    }
    println!("| Geometric mean | | | | {:.2} | {:.2} |", geometric_mean(&against_c1), geometric_mean(&against_c2));
    Ok(())
}

/// In milliseconds. A workload times its own rounds, so the machines can't take short turns; they alternate instead.
fn quickest_rounds(machines: &mut [Command; 3], runs: u16) -> Result<[f64; 3]> {
    let mut best = [f64::INFINITY; 3];
    let mut expected = None;
    for _ in 0..runs {
        for (machine, best) in machines.iter_mut().zip(&mut best) {
            let printed = output(machine)?;
            let (checksum, time) = printed.trim().split_once(' ').context("it printed no time")?;
            ensure!(expected.get_or_insert(checksum.to_owned()) == checksum, "the checksums differ");
            *best = best.min(time.parse::<f64>()? / 1e6);
        }
    }
    Ok(best)
}
