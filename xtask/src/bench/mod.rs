//! `cargo xtask bench`: graver beside its peers.

mod debug;
mod files;
mod java;
mod kernels;
mod levels;
mod plot;
mod projects;
mod ratios;
mod scale;
mod threads;
mod turns;
mod whole;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use xtask::programs::{self, PROGRAMS, Program, Set};
use xtask::{cache, command, root, run};

/// The parts that are not programs.
const PARTS: [&str; 12] =
    ["latency", "java", "embedding", "kernels", "projects", "debug", "whole", "dev", "scale", "threads", "cc", "files"];
const EIGEN: crate::setup::Package = ("libeigen3-dev", "/usr/include/eigen3");
const DEFAULT_PARTS: [&str; 5] = ["latency", "java", "kernels", "projects", "debug"];

/// Measure compile time and run time beside LLVM and cargo, latency beside Cranelift, and Java beside HotSpot
#[derive(Args)]
pub struct Bench {
    /// Programs, their sets `c` and `wide`, `kernels`, `projects`, `files`, `cc`, `debug`, `whole`, `dev`, `threads`,
    /// `latency`, `java`, `embedding`, `scale` or `all`
    /// [default: c, kernels, projects, debug, latency and java]
    names: Vec<String>,
    /// How often to run each compiled program
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Where to write the plot of set `c` [default: target/xtask/bench.svg]
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Measure this binary, and the `cargo-graver` beside it, instead of building them
    #[arg(long, value_name = "PATH")]
    graver: Option<PathBuf>,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        for name in &self.names {
            if !["all", "c", "wide"].contains(&name.as_str()) && !PARTS.contains(&name.as_str()) {
                programs::named(name)?;
            }
        }
        if self.wants("latency") {
            let manifest = root().join("xtask/latency/Cargo.toml");
            let target = cache().join("latency");
            run(command!(env!("CARGO"), "run", "--release", "--manifest-path", manifest, "--target-dir", target))?;
        }
        if self.wants("java") {
            java::measure(self.runs)?;
        }
        if self.wants("embedding") {
            run(command!(env!("CARGO"), "bench", "--profile=quick", "--package=graver", "--bench=embedding")
                .current_dir(root()))?;
        }
        if !self.names.is_empty() && self.names.iter().all(|name| ["latency", "java", "embedding"].contains(&&**name)) {
            return Ok(());
        }

        let graver = match &self.graver {
            Some(path) => std::path::absolute(path)?,
            None => crate::build_graver()?,
        };
        if self.wants("threads") {
            threads::measure(&graver)?;
        }
        turns::stay_on_one_core()?;
        if self.wants("eigen") || self.wants("files") {
            crate::setup::install_missing(&[EIGEN])?;
        }
        for (set, name) in [(Set::C, "c"), (Set::Wide, "wide"), (Set::Eigen, "eigen")] {
            let is_chosen = |program: &&Program| program.set == set && (self.wants(name) || self.wants(program.name));
            let chosen: Vec<&Program> = PROGRAMS.iter().filter(is_chosen).collect();
            if !chosen.is_empty() {
                let plot = self.plot.clone().unwrap_or_else(|| cache().join("bench.svg"));
                levels::compare(&chosen, &graver, self.runs, (set == Set::C).then_some(&plot))?;
            }
        }
        if self.wants("files") {
            files::measure(&graver)?;
        }
        if self.wants("cc") {
            files::measure_overhead(&graver)?;
        }
        if self.wants("kernels") {
            kernels::measure(&graver, self.runs)?;
        }
        if self.wants("projects") {
            projects::measure_release(&graver, self.runs)?;
        }
        if self.wants("debug") {
            debug::measure(&graver)?;
        }
        if self.wants("whole") {
            whole::measure(&graver, self.runs)?;
        }
        if self.wants("dev") {
            projects::measure_dev(&graver)?;
        }
        if self.wants("scale") {
            scale::measure(&graver, self.runs)?;
        }
        Ok(())
    }

    fn wants(&self, part: &str) -> bool {
        if self.names.is_empty() {
            return part == "c" || DEFAULT_PARTS.contains(&part);
        }
        self.names.iter().any(|name| name == part || name == "all")
    }
}
