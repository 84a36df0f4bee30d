//! The stand-in for the linker, which compiles the bitcode among its inputs and then runs the real one.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use graver_driver::ErrorKind;
use tempfile::TempDir;

use super::bitcode::{BitcodeCompiler, CodeRequest};
use super::invocation::Invocation;
use super::rustc::Rejection;
use super::{exit_code, shim_path};
use crate::files::no_room;
use crate::lto::WholeProgramLink;
use crate::profile::ProfileFiles;
use crate::{Result, cannot_run, error, response_files, say};

/// How the wrapper of rustc tells the stand-in what to do: the fields of a [`Link`].
const VARIABLES: [&str; 7] = [
    "GRAVER_LINK_STAND_IN",
    "GRAVER_LINK_LINKER",
    "GRAVER_LINK_CRATE",
    "GRAVER_LINK_LEVEL",
    "GRAVER_LINK_LTO",
    "GRAVER_LINK_PROFILE_GENERATE",
    "GRAVER_LINK_PROFILE_USE",
];

/// The files beside the stand-in in which it leaves a [`Rejection`], by whether that falls back.
const REJECTIONS: [(&str, bool); 2] = [("error.txt", false), ("warning.txt", true)];

pub struct Link {
    stand_in: PathBuf,
    linker: OsString,
    crate_name: String,
    request: CodeRequest,
}

/// The wrapper's side.
pub struct StandIn {
    link: Link,
    folder: TempDir,
}

impl StandIn {
    pub fn new(invocation: &Invocation) -> Result<StandIn> {
        let folder = tempfile::tempdir().map_err(no_room)?;
        let linker = Path::new(invocation.codegen("linker").unwrap_or("cc"));
        // rustc tells from a linker's name which arguments it takes.
        let stand_in = folder.path().join(linker.file_name().unwrap_or_default());
        std::os::unix::fs::symlink(shim_path()?, &stand_in).map_err(no_room)?;
        let crate_name = invocation.crate_name().into();
        let request = invocation.code_request();
        Ok(StandIn { link: Link { stand_in, linker: linker.into(), crate_name, request }, folder })
    }

    pub fn install(&self, rustc: &mut Command) {
        let Link { stand_in, linker, crate_name, request } = &self.link;
        let [generate, used] =
            [&request.profile.generate, &request.profile.used].map(|it| it.clone().unwrap_or_default());
        let values: [&OsStr; 7] = [
            stand_in.as_ref(),
            linker,
            crate_name.as_ref(),
            request.opt_level.as_ref(),
            if request.has_lto { "1" } else { "0" }.as_ref(),
            generate.as_ref(),
            used.as_ref(),
        ];
        let mut option = OsString::from("-Clinker=");
        option.push(stand_in);
        rustc.arg(option).envs(VARIABLES.into_iter().zip(values));
    }

    pub fn rejection(&self) -> Option<Rejection> {
        REJECTIONS.into_iter().find_map(|(name, falls_back)| {
            Some(Rejection { message: fs::read_to_string(self.folder.path().join(name)).ok()?, falls_back })
        })
    }
}

impl Link {
    /// The link that is asked for, if `name` is that of a stand-in.
    pub fn requested_of(name: &OsStr) -> Option<Link> {
        let [stand_in, linker, crate_name, opt_level, has_lto, generate, used] = VARIABLES.map(std::env::var_os);
        let path = |value: Option<OsString>| value.filter(|path| !path.is_empty()).map(PathBuf::from);
        Some(Link {
            stand_in: stand_in.filter(|stand_in| stand_in == name)?.into(),
            linker: linker?,
            crate_name: crate_name?.into_string().ok()?,
            request: CodeRequest {
                opt_level: opt_level?.into_string().ok()?,
                has_lto: has_lto? == "1",
                profile: ProfileFiles { generate: path(generate), used: path(used) },
            },
        })
    }

    pub fn run(&self, args: &[OsString]) -> Result<ExitCode> {
        match self.link(args) {
            Ok(status) => Ok(exit_code(status)),
            Err(error) => {
                let Rejection { message, falls_back } = Rejection::new(&self.crate_name, &error);
                let (name, _) = REJECTIONS[usize::from(falls_back)];
                fs::write(self.stand_in.with_file_name(name), &message).map_err(no_room)?;
                // rustdoc shows only this.
                say(message);
                Ok(ExitCode::FAILURE)
            }
        }
    }

    fn link(&self, args: &[OsString]) -> Result<ExitStatus> {
        let objects = tempfile::tempdir().map_err(no_room)?;
        let compiler = BitcodeCompiler::new(&self.request)?;
        let args = Link::native_arguments(&compiler, args, objects.path())?;
        if !self.request.has_lto {
            let output = response_files::run_tool(&self.linker, &args, Stdio::inherit, Stdio::inherit);
            return Ok(output.map_err(cannot_run(&self.linker))?.status);
        }
        let tokens = compiler.spare_tokens(usize::MAX);
        // rustc gives a linker that is no C compiler its options bare.
        let is_compiler = args.iter().any(|arg| arg.as_encoded_bytes().starts_with(b"-Wl,"));
        WholeProgramLink { program: &self.linker, args: &args, is_compiler, threads: 1 + tokens.len() }.run()
    }

    /// The arguments without those for LLVM's plugin, and with a compiled copy in `folder` of each file of bitcode.
    fn native_arguments(compiler: &BitcodeCompiler, args: &[OsString], folder: &Path) -> Result<Vec<OsString>> {
        let mut native = Vec::new();
        for arg in expand_response_files(args)? {
            let bytes = arg.as_encoded_bytes();
            if bytes.starts_with(b"-Wl,-plugin-opt") || bytes.starts_with(b"-plugin-opt") {
                continue;
            }
            // A library still holds bitcode if rustdoc has made it.
            let path = Path::new(&arg);
            let is_input = path.is_file() && (bytes.ends_with(b".rcgu.o") || bytes.ends_with(b".rlib"));
            match if is_input { compiler.compile_file(path)? } else { None } {
                Some(compiled) => {
                    let copy = folder.join(path.file_name().unwrap_or_default());
                    fs::write(&copy, compiled).map_err(no_room)?;
                    native.push(copy.into());
                }
                None => native.push(arg),
            }
        }
        Ok(native)
    }
}

/// rustc passes a very long command as `@file`, with an argument on each line and a backslash before each space and
/// backslash. A file of the user's has the linker's syntax, and is left to it.
fn expand_response_files(args: &[OsString]) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    for arg in args {
        let path = arg.to_str().and_then(|arg| arg.strip_prefix('@'));
        let Some(path) = path.filter(|path| path.ends_with("/linker-arguments")) else {
            words.push(arg.clone());
            continue;
        };
        let text =
            fs::read(path).map_err(|cause| error(ErrorKind::System, format!("cannot read `{path}`: {cause}")))?;
        let mut bytes = text.into_iter();
        let mut word = Vec::new();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => word.extend(bytes.next()),
                b'\n' => words.push(OsString::from_vec(std::mem::take(&mut word))),
                _ => word.push(byte),
            }
        }
    }
    Ok(words)
}
