//! Whole builds of the Rust projects in `xtask/projects`, with `cargo graver` and with cargo alone.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use xtask::{command, output, root};

use super::ratios::summary;
use super::turns::{race_once, run_times};

const PROJECTS: [&str; 3] = ["text", "codec", "mixed"];

#[derive(Clone, Copy)]
struct Build {
    uses_graver: bool,
    /// The `opt-level` of the dev profile, or `None` for the release profile.
    dev_level: Option<u8>,
}

const GRAVER_RELEASE: Build = Build { uses_graver: true, dev_level: None };
const CARGO_RELEASE: Build = Build { uses_graver: false, dev_level: None };
const CARGO_DEBUG: Build = Build { uses_graver: false, dev_level: Some(0) };

struct Built {
    seconds: f64,
    executable: PathBuf,
}

pub fn measure_release(graver: &Path, runs: u16) -> Result<()> {
    let mut table = String::from("| Project | graver | Release | Debug | Faster than release | ");
    table += "Run time | Worst | Best |\n|---|--:|--:|--:|--:|--:|--:|--:|\n";
    for project in PROJECTS {
        let scratch = tempfile::tempdir()?;
        let built = build(project, &[GRAVER_RELEASE, CARGO_RELEASE, CARGO_DEBUG], graver, scratch.path())?;
        let [ours, release, debug] = [0, 1, 2].map(|index| built[index].seconds);
        let mut ratios = Vec::new();
        for workload in workloads(&built[0])? {
            let seconds = time_workloads(&built[..2], std::slice::from_ref(&workload), runs)?;
            let ratio = seconds[0] / seconds[1];
            eprintln!("{workload}: {ratio:.2}");
            ratios.push((workload, ratio));
        }
        let times = format!("{ours:.0} s | {release:.0} s | {debug:.0} s | {:.1}×", release / ours);
        table += &format!("| {project} | {times} | {} |\n", summary(&ratios));
    }
    println!("\nWhole builds, and run time relative to cargo's release build:\n\n{table}");
    Ok(())
}

/// What each `opt-level` costs and gives in the dev profile.
pub fn measure_dev(graver: &Path) -> Result<()> {
    let mut builds = Vec::new();
    for level in 0..=2 {
        builds.extend([false, true].map(|uses_graver| Build { uses_graver, dev_level: Some(level) }));
    }
    let scratch = tempfile::tempdir()?;
    let built = build(PROJECTS[0], &builds, graver, scratch.path())?;
    let seconds = time_workloads(&built, &workloads(&built[0])?, 1)?;
    println!("\nThe dev profile on `{}`:\n", PROJECTS[0]);
    println!("| `opt-level` | cargo builds in | graver builds in | cargo's runs in | graver's runs in |");
    println!("|--:|--:|--:|--:|--:|");
    for (level, (built, ran)) in built.chunks(2).zip(seconds.chunks(2)).enumerate() {
        println!(
            "| {level} | {:.0} s | {:.0} s | {:.1} s | {:.1} s |",
            built[0].seconds, built[1].seconds, ran[0], ran[1]
        );
    }
    Ok(())
}

/// Builds the project from nothing in each way, in turns.
fn build(project: &str, builds: &[Build], graver: &Path, scratch: &Path) -> Result<Vec<Built>> {
    eprintln!("{project}: building");
    let manifest = root().join("xtask/projects").join(project).join("Cargo.toml");
    output(command!(env!("CARGO"), "fetch", "--locked", "--manifest-path", manifest))?;
    let mut commands = Vec::new();
    let mut executables = Vec::new();
    for (index, build) in builds.iter().enumerate() {
        let mut folder = scratch.join(index.to_string());
        let program = if build.uses_graver { graver.with_file_name("cargo-graver") } else { env!("CARGO").into() };
        let mut cargo = Command::new(program);
        cargo.args(["build", "--quiet", "--locked", "-j1", "--manifest-path"]).arg(&manifest);
        cargo.env("CARGO_TARGET_DIR", &folder);
        match build.dev_level {
            Some(level) => cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", level.to_string()),
            None => cargo.arg("--release"),
        };
        if build.uses_graver {
            folder.push("graver");
        }
        folder.push(if build.dev_level.is_some() { "debug" } else { "release" });
        commands.push(cargo);
        executables.push(folder.join(project));
    }
    let usages = race_once(&mut commands)?;
    Ok(usages.iter().zip(executables).map(|(usage, executable)| Built { seconds: usage.seconds, executable }).collect())
}

fn workloads(built: &Built) -> Result<Vec<String>> {
    Ok(output(command!(built.executable, "--list"))?.lines().map(str::to_owned).collect())
}

fn time_workloads(builds: &[Built], workloads: &[String], runs: u16) -> Result<Vec<f64>> {
    let mut commands = Vec::new();
    for built in builds {
        let mut command = Command::new(&built.executable);
        command.args(workloads);
        commands.push(command);
    }
    run_times(&mut commands, runs)
}
