//! What plain cargo would take from its configuration and its command line.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_config2::BuildConfig;
use graver_driver::ErrorKind;

use crate::{Result, error, response_files};

/// The table `build`. Its tools are also taken from `--config`, since graver's variables would override that.
pub fn load(args: &[OsString]) -> Result<BuildConfig> {
    let unreadable = |cause| error(ErrorKind::Invalid, format!("cannot read cargo's configuration: {cause}"));
    let mut build = cargo_config2::Config::load().map_err(unreadable)?.build;
    let mut args = args.to_vec();
    while let Some(option) = take_option(&mut args, "--config") {
        let Some((stated, base)) = read_option(&option) else { continue };
        let tools = [
            ("RUSTC_WRAPPER", stated.rustc_wrapper, &mut build.rustc_wrapper),
            ("RUSTDOC", stated.rustdoc, &mut build.rustdoc),
        ];
        for (variable, stated, tool) in tools {
            if let Some(stated) = stated
                && std::env::var_os(variable).is_none()
            {
                // A bare name is looked up on the path.
                *tool = Some(if stated.val.contains('/') { base.join(stated.val) } else { stated.val.into() });
            }
        }
    }
    Ok(build)
}

/// A value of `--config`, which is a file or a line of one, and the folder that its paths start from. Cargo itself
/// reports one that is malformed.
fn read_option(option: &OsStr) -> Option<(cargo_config2::de::BuildConfig, PathBuf)> {
    let read = |path: &Path| cargo_config2::de::Config::load_file(path).ok().map(|config| config.build);
    let path = std::path::absolute(option).ok()?;
    if path.is_file() {
        return Some((read(&path)?, path.parent()?.parent()?.into()));
    }
    let file = response_files::temporary(option.as_encoded_bytes()).ok()?;
    Some((read(&file)?, std::env::current_dir().ok()?))
}

/// Where plain cargo would write.
#[derive(Default)]
pub struct OutputFolders {
    pub target: Option<PathBuf>,
    /// For intermediate files, if they are kept apart.
    pub build: Option<PathBuf>,
}

pub fn output_folders(cargo: &OsStr, args: &[OsString]) -> OutputFolders {
    let mut args = args.to_vec();
    let mut metadata = Command::new(cargo);
    metadata.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    if args.iter().find(|arg| !arg.as_encoded_bytes().starts_with(b"-")).is_some_and(|verb| verb == "install") {
        // From anywhere but a path, cargo builds in a temporary folder.
        let Some(package) = take_option(&mut args, "--path") else { return OutputFolders::default() };
        metadata.arg("--manifest-path").arg(Path::new(&package).join("Cargo.toml"));
    }
    for option in ["--manifest-path", "--config"] {
        while let Some(value) = take_option(&mut args, option) {
            metadata.arg(option).arg(value);
        }
    }
    // Without a project there is no folder. If one is needed, the command itself will say so.
    let output = metadata.output().map(|output| output.stdout).unwrap_or_default();
    let report: serde_json::Value = serde_json::from_slice(&output).unwrap_or_default();
    let target = report["target_directory"].as_str().map(PathBuf::from);
    let build = report["build_directory"].as_str().map(PathBuf::from);
    OutputFolders { build: build.filter(|build| Some(build) != target.as_ref()), target }
}

/// Removes the first `option VALUE` or `option=VALUE` that comes before `--`.
pub fn take_option(args: &mut Vec<OsString>, option: &str) -> Option<OsString> {
    let end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    for index in 0..end {
        if args[index] == option && index + 1 < end {
            return args.drain(index..index + 2).next_back();
        }
        if let Some(value) = args[index].to_str().and_then(|arg| arg.strip_prefix(option)?.strip_prefix('=')) {
            let value = value.into();
            args.remove(index);
            return Some(value);
        }
    }
    None
}
