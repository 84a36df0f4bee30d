//! `graver cc` and `graver c++`: clang parses, and graver optimizes and generates the code.
//!
//! We don't interpret the command line. clang's driver does, and with `-###` tells us the jobs that it would run. Each
//! job that would generate code is made to write unoptimized bitcode instead, and the others run unchanged. The
//! plainest commands take a [`shortcut`].

mod compile;
pub mod flags;
mod own_flags;
mod plan;
mod remarks;
mod shortcut;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use clap::Args;
use graver_driver::ErrorKind;

use crate::flags::all_cores;
use crate::lto::WholeProgramLink;
use crate::{Result, cannot_run, error, failure_status, fallback, say};
use flags::Request;
use own_flags::OwnFlags;
use plan::Job;
use shortcut::{Outcome, PlainCommand};

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Cc {
    /// clang's arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
}

impl Cc {
    pub fn run(mut self, language: Language) -> Result<ExitCode> {
        let own_flags = OwnFlags::take_from(&mut self.args);
        let clang = find_clang()?;
        let folder = tempfile::tempdir().map_err(crate::files::no_room)?;
        if let Some(command) = PlainCommand::of(&self.args) {
            match command.run_front_end(bare_driver(&clang, language), folder.path())? {
                Outcome::Parsed(job, bitcode) => return Ok(run_reporting(&job, &own_flags, Some(bitcode))),
                Outcome::Failed => return Ok(ExitCode::FAILURE),
                Outcome::Unexpected => {}
            }
        }
        let mut planner = self.driver(&clang, language, &["-###"]);
        planner.env("TMPDIR", folder.path()).stdin(Stdio::null());
        let plan = planner.output().map_err(cannot_run(clang.as_os_str()))?;
        let (jobs, remarks) = plan::parse(&plan.stderr);
        let is_ours = |job: &Job| job.needs_back_end() || own_flags.has_lto && job.is_link();
        if plan.status.success() && !jobs.iter().any(is_ours) || self.has("-###") {
            drop(folder);
            return Err(cannot_run(clang.as_os_str())(crate::system::hand_over(&mut self.driver(
                &clang,
                language,
                &[],
            ))));
        }

        // The codes for a colour may stand right before a label.
        let is_complaint =
            |line: &&[u8]| [&b"warning: "[..], b"error: ", b"note: "].iter().any(|label| contains(line, label));
        let complaints: Vec<&[u8]> = remarks.into_iter().filter(is_complaint).collect();
        // Build systems read the link command from what `-v` prints.
        _ = std::io::stderr().write_all(&if self.has("-v") { plan.stderr.clone() } else { complaints.concat() });
        if !plan.status.success() || complaints.iter().any(|line| contains(line, b"error: ")) {
            return Ok(ExitCode::FAILURE);
        }
        self.write_compilation_database(&clang, language)?;
        Ok(run_all(&jobs, &own_flags))
    }

    fn driver(&self, clang: &Path, language: Language, flags: &[&str]) -> Command {
        let mut driver = bare_driver(clang, language);
        driver.args(flags).args(&self.args);
        driver
    }

    /// The driver itself writes the entry for `-MJ`, and not while it only shows its jobs.
    fn write_compilation_database(&self, clang: &Path, language: Language) -> Result {
        let has_prefix =
            |prefix: &str| self.args.iter().any(|arg| arg.as_encoded_bytes().starts_with(prefix.as_bytes()));
        let is_asked_for = has_prefix("-MJ") || has_prefix("-gen-cdb-fragment-path");
        // A response file may ask for it too.
        if is_asked_for || has_prefix("@") {
            let mut driver = self.driver(clang, language, &["-fdriver-only"]);
            let outcome = driver.stdin(Stdio::null()).output().map_err(cannot_run(clang.as_os_str()))?;
            if is_asked_for && !outcome.status.success() {
                let reason = String::from_utf8_lossy(&outcome.stderr);
                let message = format!("cannot write the compilation database, which needs clang 15: {}", reason.trim());
                return Err(error(ErrorKind::System, message));
            }
        }
        Ok(())
    }

    fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }
}

fn bare_driver(clang: &Path, language: Language) -> Command {
    let mut driver = Command::new(clang);
    driver.args((language == Language::Cpp).then_some("--driver-mode=g++"));
    driver
}

fn find_clang() -> Result<PathBuf> {
    if let Some(chosen) = std::env::var_os("GRAVER_CLANG").filter(|name| !name.is_empty()) {
        return Ok(chosen.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    // Versions that graver is known to read come first.
    let names = (14..=22).rev().map(|version| format!("clang-{version}")).chain(["clang".into()]);
    let mut candidates = names.flat_map(|name| {
        std::env::split_paths(&path)
            .map(move |folder| folder.join(&name).with_extension(std::env::consts::EXE_EXTENSION))
    });
    let message = "`graver cc` needs clang to parse C: install it, or name it in GRAVER_CLANG";
    candidates.find(|candidate| candidate.is_file()).ok_or_else(|| error(ErrorKind::System, message))
}

fn contains(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|window| window == word)
}

/// As clang does, goes on after a failure with the jobs that don't need what failed.
fn run_all(jobs: &[Job], own_flags: &OwnFlags) -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    let mut missing: Vec<&OsStr> = Vec::new();
    for job in jobs {
        if job.args.iter().any(|word| word != "-" && missing.contains(&word.as_os_str())) {
            missing.extend(job.value_of("-o"));
            continue;
        }
        let outcome = run_reporting(job, own_flags, None);
        if outcome != ExitCode::SUCCESS {
            status = outcome;
            missing.extend(job.value_of("-o"));
        }
    }
    status
}

fn run_reporting(job: &Job, own_flags: &OwnFlags, bitcode: Option<Vec<u8>>) -> ExitCode {
    match run_one(job, own_flags, bitcode) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            say(fallback::explanation(&job.input_name(), &error));
            failure_status(&error)
        }
    }
}

/// Returns whether it succeeded.
fn run_one(job: &Job, own_flags: &OwnFlags, bitcode: Option<Vec<u8>>) -> Result<bool> {
    if job.needs_back_end() {
        match compile::run(job, own_flags, bitcode) {
            Err(refusal) if fallback::applies_to(&refusal) => {
                // A flag is refused before the source is read.
                if !job.can_read_again() && Request::of(job).is_ok() {
                    let message = format!("{}, and LLVM can't read the source a second time", refusal.message());
                    return Err(error(ErrorKind::System, message));
                }
                say(fallback::warning(&job.input_name(), &refusal));
            }
            outcome => return outcome,
        }
    }
    if own_flags.has_lto && job.is_link() {
        let link =
            WholeProgramLink { program: &job.program, args: &job.args, is_compiler: false, threads: all_cores() };
        return Ok(link.run()?.success());
    }
    Ok(job.run(Stdio::inherit)?.status.success())
}
