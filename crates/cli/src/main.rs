//! The `graver` command.

mod archive;
#[cfg(target_os = "linux")]
mod cargo;
mod cc;
mod compile;
mod diff;
mod fallback;
mod files;
mod flags;
mod heap;
mod inputs;
mod interp;
mod lto;
mod opt;
mod profile;
mod response_files;
mod run;
mod system;
mod view;

use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use graver_driver::{Error, ErrorKind, Failure};

const EXAMPLES: &str = "\
Examples:
  clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm hello.c
  graver compile hello.ll -o hello.o && cc hello.o -o hello
  graver run hello.ll
  graver compile --emit asm hello.ll -o -
  make CC='graver cc'
  cargo graver build --release";

/// An optimizing compiler back end for LLVM IR
#[derive(Parser)]
#[command(name = "graver", version, after_help = EXAMPLES)]
enum Command {
    Compile(compile::Compile),
    Run(run::Run),
    /// Compile and link C as clang would, with graver in place of LLVM
    Cc(cc::Cc),
    /// Compile and link C++ as clang++ would, with graver in place of LLVM
    #[command(name = "c++")]
    Cpp(cc::Cc),
    /// What `cargo-graver` runs
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Cargo(cargo::Cargo),
    Opt(opt::Opt),
    View(view::View),
    Diff(diff::Diff),
    Interp(interp::Interp),
    /// Print a script that completes graver's commands in a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

type Result<T = (), E = Error> = std::result::Result<T, E>;

fn main() -> ExitCode {
    // The driver reports a panic as an internal error. Where it happened is all that is left to say.
    std::panic::set_hook(Box::new(|panic| {
        say(format_args!("graver panicked at {}", panic.location().map_or(String::new(), |place| place.to_string())));
        let backtrace = std::backtrace::Backtrace::capture();
        if backtrace.status() == std::backtrace::BacktraceStatus::Captured {
            say(backtrace);
        }
    }));
    let outcome = match Command::parse_from(arguments()) {
        Command::Compile(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Cc(command) => return command.run(cc::Language::C).unwrap_or_else(|error| report(&error)),
        Command::Cpp(command) => return command.run(cc::Language::Cpp).unwrap_or_else(|error| report(&error)),
        #[cfg(target_os = "linux")]
        Command::Cargo(command) => return command.run().unwrap_or_else(|error| report(&error)),
        Command::Opt(command) => command.run(),
        Command::Diff(command) => return command.run(),
        Command::View(command) => command.run(),
        Command::Interp(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "graver", &mut script);
            files::write("-".as_ref(), &script)
        }
    };
    outcome.map_or_else(|error| report(&error), |()| ExitCode::SUCCESS)
}

/// Through a link named `graver-cc` or `graver-c++`, the program is that command: some tools need one word.
fn arguments() -> Vec<OsString> {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    let name = args.first().and_then(|program| Path::new(program).file_name()?.to_str()?.strip_prefix("graver-"));
    if let Some(command @ ("cc" | "c++")) = name {
        args.insert(1, command.into());
    }
    match args.get(1).and_then(|command| command.to_str()) {
        Some("compile") => flags::translate_llc_flags(&mut args),
        // All of the rest is clang's, or cargo's.
        Some("cc" | "c++" | "cargo") => args.insert(2, "--".into()),
        _ => {}
    }
    args
}

fn report(error: &Error) -> ExitCode {
    let wants_color =
        std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    say(if wants_color { error.to_colored_string() } else { error.to_string() });
    failure_status(error)
}

fn failure_status(error: &Error) -> ExitCode {
    // Scripts can tell a fault of graver's from one of the input's: 70 is `EX_SOFTWARE`.
    ExitCode::from(if error.kind() == ErrorKind::Internal { 70 } else { 1 })
}

/// Like `eprintln`, which would panic on a closed pipe.
fn say(line: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr().lock(), "{line}");
}

fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Failure::new(kind, message).unlocated()
}

fn cannot_run(program: &OsStr) -> impl Fn(std::io::Error) -> Error + '_ {
    move |cause| error(ErrorKind::System, format!("cannot run `{}`: {cause}", program.display()))
}
