//! The few things that graver must know of a command line of rustc or rustdoc.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use graver_driver::ErrorKind;

use super::bitcode::CodeRequest;
use crate::cc::flags::{is_among, is_harmless_llvm_option, with_one_dash};
use crate::profile::{ProfileFiles, file_at};
use crate::{Result, error};

/// The options that take the next word as their value, as far as graver looks at them.
const OPTIONS: [&str; 6] = ["--crate-name", "--crate-type", "--emit", "--out-dir", "--codegen", "-Z"];

/// The options of `-C` that rustc doesn't get, since they are about work that is now graver's.
const OVERRIDDEN: [&str; 6] =
    ["lto", "linker-plugin-lto", "embed-bitcode", "codegen-units", "profile-generate", "profile-use"];

/// The options of LLVM's passes for coverage, which rustc runs before it writes the bitcode.
const INSTRUMENTATION: &str = "-sanitizer-coverage-* -instrprof-* -runtime-counter-relocation*";

pub struct Invocation {
    /// Without those of [`OVERRIDDEN`].
    pub args: Vec<OsString>,
    /// Each of [`OPTIONS`] that is given, with its value.
    options: Vec<(&'static str, OsString)>,
}

impl Invocation {
    pub fn parse(args: &[OsString]) -> Result<Invocation> {
        let mut invocation = Invocation { args: Vec::new(), options: Vec::new() };
        let mut words = expand_argument_files(args)?.into_iter();
        while let Some(word) = words.next() {
            let text = word.to_str().unwrap_or_default();
            // The word stays whole, since it may be the value of rustdoc's `--test-args`.
            if let Some(value) = text.strip_prefix("-Z").filter(|value| !value.is_empty()) {
                invocation.options.push(("-Z", value.into()));
            }
            let (name, joined) = match text.strip_prefix("-C") {
                Some("") => ("--codegen", None),
                Some(value) => ("--codegen", Some(value)),
                None if text == "-O" => ("--codegen", Some("opt-level=3")),
                None => text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value))),
            };
            let Some(option) = OPTIONS.into_iter().find(|&option| option == name) else {
                invocation.args.push(word);
                continue;
            };
            let value = joined.map(OsString::from).or_else(|| words.next()).unwrap_or_default();
            if option != "--codegen" || !OVERRIDDEN.contains(&codegen_option(&value).0.as_str()) {
                invocation.args.extend([option.into(), value.clone()]);
            }
            invocation.options.push((option, value));
        }
        Ok(invocation)
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &OsStr> {
        self.options.iter().filter(move |(name, _)| *name == option).map(|(_, value)| value.as_os_str())
    }

    /// The items of an option that takes lists.
    fn items(&self, option: &str) -> impl Iterator<Item = &str> {
        self.values(option).filter_map(OsStr::to_str).flat_map(|list| list.split(','))
    }

    /// The last value of an option of `-C`.
    pub fn codegen(&self, wanted: &str) -> Option<&str> {
        self.last_value("--codegen", wanted)
    }

    fn last_value(&self, group: &str, wanted: &str) -> Option<&str> {
        let options = self.values(group).map(codegen_option);
        options.filter(|(name, _)| name == wanted).last().map(|(_, value)| value)
    }

    /// Refuses what is not in the bitcode, since only LLVM's own code generator would act on it.
    pub fn check(&self) -> Result {
        let refusal = |flag: String| error(ErrorKind::Unsupported, format!("`{flag}` is not supported"));
        let is_accepted = |word: &str| is_harmless_llvm_option(word) || is_among(INSTRUMENTATION, with_one_dash(word));
        for (name, list) in self.values("--codegen").map(codegen_option) {
            if name == "llvm-args"
                && let Some(word) = list.split_whitespace().find(|&word| !is_accepted(word))
            {
                return Err(refusal(format!("-Cllvm-args={word}")));
            }
        }
        if self.last_value("-Z", "tls-model") == Some("emulated") {
            return Err(refusal("-Ztls-model=emulated".into()));
        }
        if self.last_value("-Z", "emit-stack-sizes").is_some_and(means_on) {
            return Err(refusal("-Zemit-stack-sizes".into()));
        }
        Ok(())
    }

    pub fn code_request(&self) -> CodeRequest {
        let path =
            |option| self.codegen(option).map(|path| file_at(Path::new(if path.is_empty() { "." } else { path })));
        CodeRequest {
            opt_level: self.codegen("opt-level").unwrap_or("0").into(),
            has_lto: self.has_lto(),
            profile: ProfileFiles { generate: path("profile-generate"), used: path("profile-use") },
        }
    }

    /// Cargo gives `lto` to a crate that is linked. It lets a library embed bitcode only if a link will want that.
    fn has_lto(&self) -> bool {
        let is_on = |option| self.codegen(option).map(means_on);
        is_on("lto").unwrap_or(!self.archives().is_empty() && is_on("embed-bitcode") != Some(false))
    }

    pub fn crate_name(&self) -> &str {
        self.items("--crate-name").last().unwrap_or_default()
    }

    /// Whether it is cargo's command to generate a crate's code. Probes of the compiler, and checks, are not.
    pub fn builds_crate(&self) -> bool {
        let has = |option| self.values(option).next().is_some();
        self.items("--emit").any(|kind| kind == "link") && has("--crate-name") && has("--out-dir")
    }

    pub fn runs_linker(&self) -> bool {
        let is_archive = |kind| matches!(kind, "lib" | "rlib" | "staticlib");
        self.is_test() || self.values("--crate-type").next().is_none() || !self.items("--crate-type").all(is_archive)
    }

    pub fn is_test(&self) -> bool {
        self.args.iter().any(|arg| arg == "--test")
    }

    /// The libraries that rustc writes without a linker.
    pub fn archives(&self) -> Vec<PathBuf> {
        let archive = |kind| match kind {
            _ if self.is_test() => None,
            "lib" | "rlib" => Some(self.output("lib", "rlib")),
            "staticlib" => Some(self.output("lib", "a")),
            _ => None,
        };
        self.items("--crate-type").filter_map(archive).collect()
    }

    /// The files that `--emit obj` asks for.
    pub fn objects(&self) -> Vec<PathBuf> {
        let object = |item: &str| match item {
            "obj" => Some(self.output("", "o")),
            "obj=-" => None,
            _ => item.strip_prefix("obj=").map(PathBuf::from),
        };
        self.items("--emit").filter_map(object).collect()
    }

    /// The list of what the crate depends on, by which cargo decides when to build it again.
    pub fn dependency_file(&self) -> Option<PathBuf> {
        self.items("--emit").any(|kind| kind == "dep-info").then(|| self.output("", "d"))
    }

    fn output(&self, prefix: &str, extension: &str) -> PathBuf {
        let folder = Path::new(self.values("--out-dir").last().unwrap_or_default());
        let suffix = self.codegen("extra-filename").unwrap_or_default();
        folder.join(format!("{prefix}{}{suffix}.{extension}", self.crate_name()))
    }
}

fn means_on(value: &str) -> bool {
    !matches!(value, "off" | "no" | "n" | "false")
}

/// The name, in which rustc takes `_` for `-`, and the value.
fn codegen_option(text: &OsStr) -> (String, &str) {
    let text = text.to_str().unwrap_or_default();
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    (name.replace('_', "-"), value)
}

/// Cargo passes a very long command as `@file`, with an argument on each line.
fn expand_argument_files(args: &[OsString]) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    for arg in args {
        match arg.to_str().and_then(|arg| arg.strip_prefix('@')) {
            Some(path) => {
                let unreadable = |cause| error(ErrorKind::System, format!("cannot read `{path}`: {cause}"));
                words.extend(std::fs::read_to_string(path).map_err(unreadable)?.lines().map(OsString::from));
            }
            None => words.push(arg.clone()),
        }
    }
    Ok(words)
}
