//! Profile-guided and link-time optimization, on the programs in plain C.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use xtask::programs::{self, PROGRAMS, Program, Set};
use xtask::{command, output};

use super::ratios::geometric_mean;
use super::turns::run_times;
use crate::setup;

const PROFILE_RUNTIME: setup::Package = ("libclang-rt-22-dev", "/usr/lib/llvm-22/lib/clang/22/lib/linux");

pub fn measure(graver: &Path, runs: u16) -> Result<()> {
    setup::install_missing(&[PROFILE_RUNTIME])?;
    let mut rows = Vec::new();
    for program in PROGRAMS.iter().filter(|program| program.set == Set::C) {
        eprintln!("{}: profiles and link-time optimization", program.name);
        rows.push((program.name, measure_program(program, graver, runs)?));
    }
    let means = std::array::from_fn(|column| geometric_mean(&Vec::from_iter(rows.iter().map(|(_, row)| row[column]))));
    println!("\nRun times, with profiles from another input:\n");
    println!(
        "| Program | Profile, to LLVM -O2 | LLVM's profile, to LLVM -O2 | Counting, to plain | `-flto`, to one module |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (name, row) in rows.into_iter().chain([("Geometric mean", means)]) {
        println!("| {name} | {} |", row.map(|ratio| format!("{ratio:.2}")).join(" | "));
    }
    Ok(())
}

fn flag(name: &str, path: &Path) -> OsString {
    [name.as_ref(), path.as_os_str()].into_iter().collect()
}

fn measure_program(program: &Program, graver: &Path, runs: u16) -> Result<[f64; 4]> {
    let module = program.module()?;
    let scratch = tempfile::tempdir()?;
    let path = |name: &str| scratch.path().join(name);
    let by_graver = |name: &str, flags: &[OsString]| -> Result<PathBuf> {
        output(command!(graver, "compile", module, "-o", path("graver.o")).args(flags))?;
        program.link(&path("graver.o"), &path(name)).map(|()| path(name))
    };
    let by_llvm = |name: &str, flags: &[OsString]| -> Result<PathBuf> {
        output(command!("clang-22", "-O2", "-w", module, "-lm", "-o", path(name)).args(flags)).map(|_| path(name))
    };
    let training = program.training_argument()?;

    let counting = by_graver("counting", &[flag("--profile-generate=", &path("counts"))])?;
    output(command!(counting, training))?;
    let guided = by_graver("guided", &[flag("--profile-use=", &path("counts"))])?;
    let llvm_counting = by_llvm("llvm-counting", &["-fprofile-generate".into()])?;
    output(command!(llvm_counting, training).env("LLVM_PROFILE_FILE", path("raw")))?;
    output(command!("llvm-profdata-22", "merge", path("raw"), "-o", path("merged")))?;
    let llvm_guided = by_llvm("llvm-guided", &[flag("-fprofile-use=", &path("merged"))])?;

    let compiler = || {
        let mut compiler = Command::new(graver);
        compiler.args(["cc", "-O2", "-flto"]);
        compiler
    };
    let objects = program.compile_units(compiler, scratch.path())?;
    let (driver, library) = objects.split_last().expect("there is a driver");
    output(command!("ar", "rcs", path("library.a")).args(library))?;
    output(compiler().args([driver, &path("library.a")]).args(["-lm", "-o"]).arg(path("linked")))?;

    let executables = [guided, llvm_guided, counting, path("linked"), by_graver("plain", &[])?, by_llvm("llvm", &[])?];
    let mut executions = executables.map(Command::new);
    for execution in &mut executions {
        execution.arg(program.argument(&programs::long_text()?));
    }
    let seconds = run_times(&mut executions, runs)?;
    let [guided, llvm_guided, counting, linked, plain, llvm] = seconds[..] else { unreachable!("there are six") };
    Ok([guided / llvm, llvm_guided / llvm, counting / plain, linked / plain])
}
