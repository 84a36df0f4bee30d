//! The jobs that clang's driver would run, and how to run one.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Output, Stdio};

use super::flags::{TAKE_FREE_TEXT, is_among};
use crate::{Result, cannot_run, response_files};

/// The flags that say what clang's front end is to make.
#[rustfmt::skip]
const ACTIONS: &str = "
    -emit-obj -S -E -Eonly -fsyntax-only -emit-llvm -emit-llvm-bc -emit-llvm-only -emit-codegen-only -emit-cir -emit-html
    -emit-pch -emit-module -emit-module-interface -emit-reduced-module-interface -emit-header-unit -emit-interface-stubs
    -emit-merged-ifs -ast-dump -ast-dump= -ast-dump-all* -ast-dump-decl-types -ast-dump-lookups -ast-list -ast-print
    -ast-view -analyze -dump-tokens -dump-raw-tokens -compiler-options-dump -templight-dump -extract-api -fixit -fixit=
    -init-only -module-file-info -verify-pch -print-preamble -print-dependency-directives-minimized-source
    -rewrite-macros -rewrite-objc -rewrite-test -plugin";

#[derive(PartialEq, Debug)]
pub struct Job {
    pub program: OsString,
    pub args: Vec<OsString>,
}

/// Returns the jobs in what `-###` prints, and the other lines. A job is a line of words, each after a space and in
/// quotes.
pub fn parse(mut text: &[u8]) -> (Vec<Job>, Vec<&[u8]>) {
    let mut jobs = Vec::new();
    let mut remarks = Vec::new();
    while !text.is_empty() {
        let mut words = Vec::new();
        while let Some(rest) = text.strip_prefix(b" \"") {
            let mut bytes = rest.iter();
            let mut word = Vec::new();
            while let Some(&byte) = bytes.next() {
                match byte {
                    b'"' => break,
                    b'\\' => word.extend(bytes.next()),
                    _ => word.push(byte),
                }
            }
            words.push(crate::system::os_string(word));
            text = bytes.as_slice();
        }
        let (line, rest) = text.split_at(text.iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| end + 1));
        if words.is_empty() {
            remarks.push(line);
        } else {
            jobs.push(Job { program: words.remove(0), args: words });
        }
        text = rest;
    }
    (jobs, remarks)
}

impl Job {
    pub fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|word| word == flag)
    }

    /// The word after the last `flag`.
    pub fn value_of(&self, flag: &str) -> Option<&OsStr> {
        let index = self.args.iter().rposition(|word| word == flag)?;
        self.args.get(index + 1).map(OsString::as_os_str)
    }

    fn is_front_end(&self) -> bool {
        self.args.first().is_some_and(|word| word == "-cc1")
    }

    /// The last one counts, so `-Xclang` can replace the driver's.
    fn action(&self) -> Option<&str> {
        let mut action = None;
        let mut words = self.args.iter().map(|word| word.to_str().unwrap_or_default());
        while let Some(word) = words.next() {
            if TAKE_FREE_TEXT.contains(&word) {
                words.next();
            } else if is_among(ACTIONS, word) {
                action = Some(word);
            }
        }
        action
    }

    pub fn writes_assembly(&self) -> bool {
        self.action() == Some("-S")
    }

    /// The job generates code, or leaves bitcode for the linker to compile with LLVM.
    pub fn needs_back_end(&self) -> bool {
        let defers_code = self.args.iter().any(|word| word.as_encoded_bytes().starts_with(b"-flto"));
        self.is_front_end() && (matches!(self.action(), Some("-emit-obj" | "-S")) || defers_code)
    }

    /// Only the linker is told of an emulation.
    pub fn is_link(&self) -> bool {
        !self.is_front_end() && self.has("-m") && self.has("-o")
    }

    /// What messages call the source.
    pub fn input_name(&self) -> String {
        self.value_of("-main-file-name").map_or("the input".into(), |name| name.to_string_lossy().into_owned())
    }

    /// A pipe gives its text only once.
    pub fn can_read_again(&self) -> bool {
        self.args.last().is_some_and(|input| input == "/dev/null" || input != "-" && Path::new(input).is_file())
    }

    /// Runs the job with our standard input and error.
    pub fn run(&self, stdout: fn() -> Stdio) -> Result<Output> {
        response_files::run_tool(&self.program, &self.args, stdout, Stdio::inherit).map_err(cannot_run(&self.program))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_may_hold_any_bytes() {
        let (jobs, remarks) =
            parse(b"clang version 22\n (in-process)\n \"clang\" \"-DA=\\\"\\$ \n\\\\\" \"\"\n \"ld\"");
        let clang = Job { program: "clang".into(), args: vec!["-DA=\"$ \n\\".into(), "".into()] };
        assert_eq!(jobs, [clang, Job { program: "ld".into(), args: Vec::new() }]);
        assert_eq!(remarks, [&b"clang version 22\n"[..], b" (in-process)\n"]);
    }
}
