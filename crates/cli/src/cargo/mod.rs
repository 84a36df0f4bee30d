//! `cargo graver`: cargo and rustc as they are, with graver in place of LLVM's optimizer and code generator.
//!
//! rustc is told to write unoptimized bitcode where it would write objects, as it does for a linker's LTO plugin. One
//! program, `cargo-graver`, then plays four parts: it starts cargo, wraps rustc and rustdoc, and stands in for the
//! linker. A library's bitcode is compiled as soon as rustc has written it, and all other just before linking.

mod bitcode;
mod configuration;
mod invocation;
mod linker;
mod rustc;

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};

use clap::Args;
use graver_driver::ErrorKind;

use crate::{Result, cannot_run, error};
use configuration::{output_folders, take_option};

/// Set for all that runs under `cargo graver`: the user's own rustc wrapper, or nothing.
const USER_WRAPPER: &str = "GRAVER_USER_WRAPPER";
const USER_RUSTDOC: &str = "GRAVER_USER_RUSTDOC";

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Cargo {
    /// The name by which `cargo-graver` was called
    name: OsString,
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

impl Cargo {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(link) = linker::Link::requested_of(&self.name) {
            return link.run(&self.args);
        }
        match self.args.split_first() {
            Some((first, args)) if first == "graver" => start_cargo(args),
            _ if std::env::var_os(USER_WRAPPER).is_none() => start_cargo(&self.args),
            Some((program, args)) if !program.as_encoded_bytes().starts_with(b"-") => rustc::wrap(program, args),
            _ => rustc::wrap_rustdoc(&self.args),
        }
    }
}

fn own_path() -> Result<PathBuf> {
    std::env::current_exe().map_err(|cause| error(ErrorKind::System, format!("cannot find graver itself: {cause}")))
}

fn shim_path() -> Result<PathBuf> {
    Ok(own_path()?.with_file_name("cargo-graver"))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    // As a shell reports a signal.
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}

fn start_cargo(args: &[OsString]) -> Result<ExitCode> {
    let program = std::env::var_os("CARGO").unwrap_or("cargo".into());
    let mut cargo = Command::new(&program);
    let mut args = args.to_vec();
    // A nested `cargo graver` finds everything set up.
    if std::env::var_os(USER_WRAPPER).is_none() {
        let config = configuration::load(&args)?;
        cargo.env(USER_WRAPPER, config.rustc_wrapper.unwrap_or_default());
        cargo.env(USER_RUSTDOC, config.rustdoc.unwrap_or("rustdoc".into()));
        cargo.env("RUSTC_WRAPPER", shim_path()?).env("RUSTDOC", shim_path()?);
        // Cargo must see graver's version in rustc's each time, since it can't tell that graver has changed.
        cargo.env("CARGO_CACHE_RUSTC_INFO", "0");

        let stated = take_option(&mut args, "--target-dir").map(PathBuf::from);
        let folders = output_folders(&program, &args);
        if let Some(target) = stated.or(folders.target).or(config.target_dir) {
            cargo.env("CARGO_TARGET_DIR", cannot_resolve(std::path::absolute(target))?.join("graver"));
        }
        if let Some(build) = folders.build {
            cargo.env("CARGO_BUILD_BUILD_DIR", build.join("graver"));
        }
    }
    Err(cannot_run(&program)(cargo.args(args).exec()))
}

fn cannot_resolve(path: std::io::Result<PathBuf>) -> Result<PathBuf> {
    path.map_err(|cause| error(ErrorKind::System, format!("cannot find the target folder: {cause}")))
}
