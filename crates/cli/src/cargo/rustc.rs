//! The wrapper of rustc and of rustdoc.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use graver_driver::ErrorKind;

use super::bitcode::BitcodeCompiler;
use super::invocation::Invocation;
use super::linker::StandIn;
use super::{USER_RUSTDOC, USER_WRAPPER, exit_code, own_path};
use crate::{Result, cannot_run, error, fallback, files, response_files, say};

/// With these, rustc runs none of LLVM's passes, and writes a crate's bitcode in place of its object.
const FOR_BITCODE: [&str; 4] = ["-Cno-prepopulate-passes", "-Clinker-plugin-lto", "-Clto=off", "-Ccodegen-units=1"];

/// Why graver gave up on a crate.
pub struct Rejection {
    /// The error or, if the crate is left to LLVM, the warning.
    pub message: String,
    pub falls_back: bool,
}

impl Rejection {
    pub fn new(crate_name: &str, error: &graver_driver::Error) -> Rejection {
        let unit = format!("the crate `{crate_name}`");
        let falls_back = fallback::applies_to(error);
        let message = if falls_back { fallback::warning(&unit, error) } else { fallback::explanation(&unit, error) };
        Rejection { message, falls_back }
    }
}

/// `program` is rustc, or a wrapper of the workspace's such as clippy.
pub fn wrap(program: &OsStr, args: &[OsString]) -> Result<ExitCode> {
    if args.last().is_some_and(|arg| arg == "-vV") {
        return print_version(program, args);
    }
    let invocation = Invocation::parse(args)?;
    if !invocation.builds_crate() {
        return Err(cannot_run(program)(wrapped(program).args(args).exec()));
    }
    if let Err(refusal) = invocation.check() {
        let Rejection { message, falls_back } = Rejection::new(invocation.crate_name(), &refusal);
        say(message);
        return if falls_back { leave_to_llvm(program, &invocation) } else { Ok(ExitCode::FAILURE) };
    }
    let stand_in = invocation.runs_linker().then(|| StandIn::new(&invocation)).transpose()?;
    let (mut rustc, _arguments) = command(program, &invocation)?;
    rustc.args(FOR_BITCODE);
    if let Some(stand_in) = &stand_in {
        stand_in.install(&mut rustc);
    }
    let (status, held_back) = run_holding_back(&mut rustc, stand_in.as_ref()).map_err(cannot_run(program))?;
    let mut rejection = stand_in.and_then(|stand_in| stand_in.rejection());
    if status.success() {
        rejection = compile_outputs(&invocation).err().map(|error| Rejection::new(invocation.crate_name(), &error));
    }
    match rejection {
        Some(Rejection { message, falls_back: true }) => {
            say(message);
            leave_to_llvm(program, &invocation)
        }
        Some(Rejection { message, falls_back: false }) => {
            _ = std::io::stderr().write_all(&held_back);
            say(message);
            Ok(ExitCode::FAILURE)
        }
        None => {
            _ = std::io::stderr().write_all(&held_back);
            Ok(exit_code(status))
        }
    }
}

/// rustdoc passes its options of `-C` on to the compilations of documentation tests.
pub fn wrap_rustdoc(args: &[OsString]) -> Result<ExitCode> {
    let program = std::env::var_os(USER_RUSTDOC).unwrap_or("rustdoc".into());
    let mut rustdoc = Command::new(&program);
    let invocation = Invocation::parse(args)?;
    if !invocation.is_test() {
        return Err(cannot_run(&program)(rustdoc.args(args).exec()));
    }
    invocation.check()?;
    let stand_in = StandIn::new(&invocation)?;
    stand_in.install(rustdoc.args(&invocation.args).args(FOR_BITCODE));
    Ok(exit_code(rustdoc.status().map_err(cannot_run(&program))?))
}

/// The program, under the user's own wrapper if there is one.
fn wrapped(program: &OsStr) -> Command {
    let Some(wrapper) = std::env::var_os(USER_WRAPPER).filter(|wrapper| !wrapper.is_empty()) else {
        return Command::new(program);
    };
    let mut command = Command::new(wrapper);
    command.arg(program);
    command
}

/// Also returns the file of arguments that the command needs, if they are too many for a command line.
fn command(program: &OsStr, invocation: &Invocation) -> Result<(Command, Option<tempfile::TempPath>)> {
    const LONGEST_LINE: usize = 100_000;
    let mut command = wrapped(program);
    let lines = invocation.args.join(OsStr::new("\n"));
    if lines.len() < LONGEST_LINE {
        command.args(&invocation.args);
        return Ok((command, None));
    }
    // A workspace's wrapper takes the path of rustc first.
    let paths = invocation.args.iter().take_while(|arg| !arg.as_encoded_bytes().starts_with(b"-")).count();
    let (paths, rest) = invocation.args.split_at(paths);
    let file = response_files::temporary(rest.join(OsStr::new("\n")).as_encoded_bytes())
        .map_err(|cause| error(ErrorKind::System, format!("cannot write a file of arguments: {cause}")))?;
    command.args(paths).arg(response_files::argument(&file));
    Ok((command, Some(file)))
}

/// Passes rustc's messages on as they come, since one of them lets cargo start the crates that need this one's metadata.
/// If a fallback may replace that metadata, they are returned instead.
fn run_holding_back(rustc: &mut Command, stand_in: Option<&StandIn>) -> std::io::Result<(ExitStatus, Vec<u8>)> {
    let mut child = rustc.stderr(Stdio::piped()).spawn()?;
    let mut messages = BufReader::new(child.stderr.take().expect("it is piped"));
    let mut held_back = Vec::new();
    let mut line = Vec::new();
    while messages.read_until(b'\n', &mut line)? > 0 {
        if stand_in.is_some_and(|stand_in| stand_in.rejection().is_some()) {
            // All that rustc has left to say is that its linker failed.
        } else if fallback::is_allowed() {
            held_back.extend_from_slice(&line);
        } else {
            _ = std::io::stderr().write_all(&line);
        }
        line.clear();
    }
    Ok((child.wait()?, held_back))
}

fn compile_outputs(invocation: &Invocation) -> Result {
    let request = invocation.code_request();
    for path in invocation.archives().into_iter().chain(invocation.objects()) {
        if let Some(compiled) = BitcodeCompiler::new(&request)?.compile_file(&path)? {
            files::write(&path, &compiled)?;
        }
    }
    match (invocation.dependency_file(), request.profile.used) {
        (Some(list), Some(profile)) => add_dependency(&list, &profile),
        _ => Ok(()),
    }
}

/// So cargo builds the crate again when the file changes. It reads only the list's first rule.
fn add_dependency(list: &Path, file: &Path) -> Result {
    let unreadable = |cause| error(ErrorKind::System, format!("cannot read `{}`: {cause}", list.display()));
    let rules = std::fs::read_to_string(list).map_err(unreadable)?;
    let word = file.to_string_lossy().replace(' ', "\\ ");
    files::write(list, rules.replacen('\n', &format!(" {word}\n"), 1).as_bytes())
}

fn leave_to_llvm(program: &OsStr, invocation: &Invocation) -> Result<ExitCode> {
    let (mut rustc, _arguments) = command(program, invocation)?;
    let status = rustc.status().map_err(cannot_run(program))?;
    if status.success()
        && let Some(path) = invocation.dependency_file()
    {
        // So cargo builds the crate again once the fallback is no longer asked for.
        let note = format!("\n# env-dep:{}=1\n", fallback::VARIABLE);
        let append = || std::fs::File::options().append(true).open(&path)?.write_all(note.as_bytes());
        append().map_err(|cause| error(ErrorKind::System, format!("cannot write `{}`: {cause}", path.display())))?;
    }
    Ok(exit_code(status))
}

/// Cargo hashes this text into the name and the fingerprint of all that it builds. With a line for this very build of
/// graver, no file can be mistaken for plain cargo's or for an earlier graver's.
fn print_version(program: &OsStr, args: &[OsString]) -> Result<ExitCode> {
    let output = wrapped(program).args(args).stderr(Stdio::inherit()).output().map_err(cannot_run(program))?;
    let mut text = String::from_utf8_lossy(&output.stdout).into_owned();
    let major = |line: &str| line.strip_prefix("LLVM version: ")?.split('.').next()?.parse::<u32>().ok();
    let newest = *graver_llvm::BITCODE_VERSIONS.end();
    if let Some(version) = text.lines().find_map(major)
        && version > newest
        && !fallback::is_allowed()
    {
        let message = format!(
            "this rustc is too new for this graver: it writes the bitcode of LLVM {version}, and graver reads up to \
             {newest}; update graver, or use an older Rust"
        );
        return Err(error(ErrorKind::Unsupported, message));
    }
    let unreadable = |cause| error(ErrorKind::System, format!("cannot examine graver itself: {cause}"));
    let own = std::fs::metadata(own_path()?).map_err(unreadable)?;
    text += &format!("graver: {} {} {}.{}\n", env!("CARGO_PKG_VERSION"), own.len(), own.mtime(), own.mtime_nsec());
    files::write("-".as_ref(), text.as_bytes())?;
    Ok(exit_code(output.status))
}
