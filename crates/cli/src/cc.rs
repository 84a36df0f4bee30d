//! `graver cc` and `graver c++`: clang parses, and graver optimizes and generates the code.
//!
//! We don't interpret the command line. clang's driver does, and with `-###` tells us the jobs that it would run. Each
//! job that would generate code is made to write unoptimized bitcode instead, and the others run unchanged.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use clap::Args;
use graver_driver::{Error, ErrorKind, Session, Settings, Source};
use graver_opt::Level;

use crate::compile::{Form, translate};
use crate::{Result, error, files};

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

/// The front end's flags that only LLVM's passes or code generator would honour.
const NEEDS_LLVM: [&str; 12] = [
    "-flto",
    "-fsanitize=",
    "-fsanitize-coverage",
    "-fprofile-instrument=",
    "-coverage-notes-file",
    "-coverage-data-file",
    "-finstrument-function",
    "-fxray-instrument",
    "-fpass-plugin",
    "-fsplit-stack",
    "-split-dwarf-output",
    "-pg",
];

/// A program and its arguments.
type Job = Vec<OsString>;

impl Cc {
    pub fn run(self, language: Language) -> Result<ExitCode> {
        let clang = find_clang()?;
        let mut driver = Command::new(&clang);
        driver.args((language == Language::Cpp).then_some("--driver-mode=g++"));
        let folder = tempfile::tempdir()
            .map_err(|cause| error(ErrorKind::System, format!("cannot make a temporary folder: {cause}")))?;
        let mut planner = Command::new(&clang);
        planner.args(driver.get_args()).arg("-###").args(&self.args).env("TMPDIR", folder.path()).stdin(Stdio::null());
        let plan = planner.output().map_err(cannot_run(clang.as_os_str()))?;
        let (jobs, remarks) = parse_plan(&plan.stderr);
        if plan.status.success() && !jobs.iter().any(generates_code) && !jobs.iter().any(defers_code)
            || self.has("-###")
        {
            drop(folder);
            return Err(cannot_run(clang.as_os_str())(driver.args(&self.args).exec()));
        }

        let is_complaint =
            |line: &&[u8]| [&b": warning: "[..], b": error: ", b": note: "].iter().any(|word| contains(line, word));
        let complaints: Vec<&[u8]> = remarks.into_iter().filter(is_complaint).collect();
        // Build systems read the link command from what `-v` prints.
        _ = std::io::stderr().write_all(&if self.has("-v") { plan.stderr.clone() } else { complaints.concat() });
        if !plan.status.success() || complaints.iter().any(|line| contains(line, b": error: ")) {
            return Ok(ExitCode::FAILURE);
        }
        let flags = jobs.iter().filter(|job| is_front_end(job)).flatten().filter_map(|word| word.to_str());
        if let Some(flag) = flags.into_iter().find(|word| NEEDS_LLVM.iter().any(|flag| word.starts_with(flag))) {
            return Err(error(
                ErrorKind::Unsupported,
                format!("`{flag}` is not supported: it needs LLVM's own passes"),
            ));
        }
        for job in &jobs {
            let status = match generates_code(job) {
                true => compile(job)?,
                false => Command::new(&job[0]).args(&job[1..]).status().map_err(cannot_run(&job[0]))?,
            };
            if !status.success() {
                return Ok(ExitCode::FAILURE);
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }
}

fn find_clang() -> Result<PathBuf> {
    if let Some(chosen) = std::env::var_os("GRAVER_CLANG").filter(|name| !name.is_empty()) {
        return Ok(chosen.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    // Versions that graver is known to read come first.
    let names = (14..=22).rev().map(|version| format!("clang-{version}")).chain(["clang".into()]);
    let mut candidates = names.flat_map(|name| std::env::split_paths(&path).map(move |folder| folder.join(&name)));
    let message = "`graver cc` needs clang to parse C: install it, or name it in GRAVER_CLANG";
    candidates.find(|candidate| candidate.is_file()).ok_or_else(|| error(ErrorKind::System, message))
}

fn cannot_run(program: &OsStr) -> impl Fn(std::io::Error) -> Error + '_ {
    move |cause| error(ErrorKind::System, format!("cannot run `{}`: {cause}", program.display()))
}

fn contains(text: &[u8], word: &[u8]) -> bool {
    text.windows(word.len()).any(|window| window == word)
}

/// Returns the jobs, and the other lines. A job is a line of words, each after a space and in quotes.
fn parse_plan(mut text: &[u8]) -> (Vec<Job>, Vec<&[u8]>) {
    let (mut jobs, mut remarks) = (Vec::new(), Vec::new());
    while !text.is_empty() {
        let mut job = Job::new();
        while let Some(rest) = text.strip_prefix(b" \"") {
            let (mut bytes, mut word) = (rest.iter(), Vec::new());
            while let Some(&byte) = bytes.next().filter(|&&byte| byte != b'"') {
                word.extend(if byte == b'\\' { bytes.next().copied() } else { Some(byte) });
            }
            job.push(OsString::from_vec(word));
            text = bytes.as_slice();
        }
        let (line, rest) = text.split_at(text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| end + 1));
        if job.is_empty() {
            remarks.push(line)
        } else {
            jobs.push(job)
        }
        text = rest;
    }
    (jobs, remarks)
}

fn is_front_end(job: &Job) -> bool {
    job.get(1).is_some_and(|word| word == "-cc1")
}

fn generates_code(job: &Job) -> bool {
    is_front_end(job) && job.iter().any(|word| word == "-emit-obj" || word == "-S")
}

/// The job leaves bitcode for the linker to compile with LLVM.
fn defers_code(job: &Job) -> bool {
    is_front_end(job) && job.iter().any(|word| word.as_bytes().starts_with(b"-flto"))
}

/// Returns how the front end ended.
fn compile(job: &Job) -> Result<ExitStatus> {
    let has = |flag: &str| job.iter().any(|word| word == flag);
    let value_of = |flag: &str| job.iter().rposition(|word| word == flag).and_then(|index| job.get(index + 1));
    let words = job[1..].iter().filter(|word| *word != "-emit-obj" && *word != "-S");
    let mut front_end = Command::new(&job[0]);
    front_end.args(words).args(["-emit-llvm-bc", "-disable-llvm-passes", "-o", "-"]);
    let ir = front_end.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output().map_err(cannot_run(&job[0]))?;
    if ir.status.success() {
        let level = match job.iter().rev().find_map(|word| word.as_bytes().strip_prefix(b"-O")) {
            None | Some(b"0") => Level::O0,
            Some(b"1" | b"g") => Level::O1,
            Some(_) => Level::O2,
        };
        let layout = graver_object::Options {
            function_sections: has("-ffunction-sections"),
            data_sections: has("-fdata-sections"),
            ..Default::default()
        };
        // Builds run several compilers at once, so each keeps to one thread.
        let mut session = Session::new(Settings { level, layout, ..Settings::default() });
        let name = format!(
            "<IR of {}>",
            value_of("-main-file-name").map_or("the input".into(), |name| name.to_string_lossy())
        );
        let output = translate(&mut session, &ir.stdout, if has("-S") { Form::Asm } else { Form::Obj });
        let (_, bytes) = output.map_err(|failure| failure.locate(Source { name: &name, bytes: &ir.stdout }))?;
        files::write(value_of("-o").map_or("-".as_ref(), Path::new), &bytes)?;
    }
    Ok(ir.status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_may_hold_any_bytes() {
        let (jobs, remarks) =
            parse_plan(b"clang version 22\n (in-process)\n \"clang\" \"-DA=\\\"\\$ \n\\\\\" \"\"\n \"ld\"");
        assert_eq!(jobs, [&["clang", "-DA=\"$ \n\\", ""][..], &["ld"]]);
        assert_eq!(remarks, [&b"clang version 22\n"[..], b" (in-process)\n"]);
    }
}
