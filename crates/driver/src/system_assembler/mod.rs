//! Runs the system's assembler: on a whole module that has assembly of its own, and on the texts of inline assembly.

mod reader;

use std::collections::{HashMap, HashSet};
use std::process::Command;
use std::sync::{Arc, Mutex};

use graver_codegen::inline_asm::{Assembled, StatementText, TextAssembler};
use graver_ir::{Diagnostic, Loc};
use graver_object::Compression;
use graver_platform::Arch;

use self::reader::{END_PREFIX, MENTIONS, SECTION_PREFIX};
use crate::{ErrorKind, Failure};

/// Gives the object file of a module that has assembly of its own.
pub(crate) fn assemble_module(text: &[u8], arch: Arch, compression: Option<Compression>) -> Result<Vec<u8>, Failure> {
    let flags: &[&str] = match compression {
        None => &[],
        Some(Compression::Zlib) => &["--compress-debug-sections=zlib"],
        Some(Compression::Zstd) => &["--compress-debug-sections=zstd"],
    };
    assemble(text, arch, flags, "the module's assembly", Loc::UNKNOWN)
}

/// Gives an object file. `what` names the text in messages.
fn assemble(text: &[u8], arch: Arch, flags: &[&str], what: &str, loc: Loc) -> Result<Vec<u8>, Failure> {
    let (name, flag) = match arch {
        Arch::X86_64 => ("x86_64", None),
        Arch::Aarch64 => ("aarch64", Some("-march=all")),
    };
    let program = if name == std::env::consts::ARCH { "as".into() } else { format!("{name}-linux-gnu-as") };
    let failure = |kind, message: String| Failure { kind, diagnostic: Diagnostic::new(loc, message) };
    let run = || {
        let folder = tempfile::tempdir()?;
        let source = folder.path().join("module.s");
        let object = folder.path().join("module.o");
        std::fs::write(&source, text)?;
        let done = Command::new(&program).args(flag).args(flags).arg(&source).arg("-o").arg(&object).output()?;
        if done.status.success() {
            return std::fs::read(object).map(Ok);
        }
        let complaints = String::from_utf8_lossy(&done.stderr);
        let first_error = complaints.lines().find_map(|line| line.split_once("Error: "));
        let first = first_error.map_or(&*complaints, |(_, message)| message);
        Ok(Err(failure(ErrorKind::Invalid, format!("{what} doesn't assemble: {}", first.trim()))))
    };
    run().unwrap_or_else(|error| Err(failure(ErrorKind::System, format!("cannot run `{program}` on {what}: {error}"))))
}

/// Remembers every text, since inlining repeats them.
#[derive(Debug)]
pub(crate) struct SystemAssembler {
    arch: Arch,
    known: Mutex<HashMap<Vec<u8>, Arc<Assembled>>>,
}

/// A text that has not been assembled yet.
struct PendingText<'t> {
    text: &'t [u8],
    source: StatementText,
    loc: Loc,
}

fn refusal(loc: Loc, why: &str) -> Diagnostic {
    Diagnostic::unsupported(loc, format_args!("inline assembly {why}"))
}

impl SystemAssembler {
    pub fn new(arch: Arch) -> SystemAssembler {
        SystemAssembler { arch, known: Mutex::default() }
    }

    fn known(&self, text: &[u8]) -> Option<Arc<Assembled>> {
        self.known.lock().expect("no holder panics").get(text).cloned()
    }

    /// A statement in a section of its own. Each subsection becomes a section too, so that references between them stay
    /// relocations.
    fn isolated(&self, source: &StatementText, number: usize) -> Vec<u8> {
        let enter = |subsection: u32| format!(".section {SECTION_PREFIX}{number}.{subsection},\"ax\"");
        let mut text = source.text.clone();
        for (range, subsection) in source.subsections.iter().rev() {
            text.splice(range.clone(), enter(*subsection).bytes());
        }
        let padding = if self.arch == Arch::Aarch64 { ".p2align 2\n" } else { "" };
        let undoing = if source.needs_own_run { "" } else { &source.undoing };
        let mut closing = format!("\n{padding}{END_PREFIX}{number}:\n{undoing}");
        closing.extend(source.declared.iter().map(|name| format!(".section {MENTIONS}\n.quad \"{name}\"\n")));
        [enter(0).as_bytes(), b"\n", &StatementText::numbered(&text, number), closing.as_bytes()].concat()
    }

    /// Assembles texts in one run, and remembers them. An error is reported at the first.
    fn run(&self, jobs: &[&PendingText]) -> Result<(), Diagnostic> {
        let loc = jobs[0].loc;
        let sources: Vec<&StatementText> = jobs.iter().map(|job| &job.source).collect();
        let text: Vec<u8> =
            sources.iter().enumerate().flat_map(|(number, source)| self.isolated(source, number)).collect();
        let bytes = assemble(&text, self.arch, &[], "this inline assembly", loc).map_err(|failure| {
            match failure.kind {
                // A diagnostic would blame the input, so this failure unwinds instead.
                ErrorKind::System => failure.throw(),
                _ => failure.diagnostic,
            }
        })?;
        let statements = reader::statements(&bytes, self.arch, &sources).map_err(|why| refusal(loc, &why))?;
        let mut known = self.known.lock().expect("no holder panics");
        for (job, assembled) in jobs.iter().zip(statements) {
            known.insert(job.text.to_vec(), Arc::new(assembled));
        }
        Ok(())
    }
}

impl TextAssembler for SystemAssembler {
    fn assemble(&self, texts: &[(Vec<u8>, Loc)]) -> Result<Vec<Arc<Assembled>>, Diagnostic> {
        let mut seen = HashSet::new();
        let mut jobs = Vec::new();
        for &(ref text, loc) in texts {
            if self.known(text).is_none() && seen.insert(text) {
                let source = StatementText::read(text, self.arch.dialect()).map_err(|why| refusal(loc, &why))?;
                jobs.push(PendingText { text, source, loc });
            }
        }
        let batch: Vec<&PendingText> = jobs.iter().filter(|job| !job.source.needs_own_run).collect();
        // If the batch fails, each text is run alone: then no labels clash, and an error has its true place.
        let is_shared = batch.len() > 1 && self.run(&batch).is_ok();
        for job in jobs.iter().filter(|job| job.source.needs_own_run || !is_shared) {
            self.run(&[job])?;
        }
        Ok(texts.iter().map(|(text, _)| self.known(text).expect("every text has been assembled")).collect())
    }
}
