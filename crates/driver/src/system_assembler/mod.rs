//! Runs the system's assembler: on a whole module that has assembly of its own, and on the texts of inline assembly.

mod reader;
mod surroundings;

use std::collections::{HashMap, HashSet};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use graver_codegen::inline_asm::{Assembled, StatementText, TextAssembler, UNKNOWN_FRAME_OFFSET};
use graver_ir::{Bodies, Diagnostic, Loc, Module};
use graver_object::{Compression, ObjectFile};
use graver_platform::{AbiName, Arch, Platform};

use self::reader::{END_PREFIX, MENTIONS, SECTION_PREFIX};
use self::surroundings::Surroundings;
use crate::{ErrorKind, Failure};

const STATEMENT: &str = "this inline assembly";

/// The assembler's first error.
struct Complaint {
    /// Counted from one.
    line: Option<usize>,
    message: String,
}

/// Gives the object file of a module that has assembly of its own, or statements that must be assembled in place.
pub(crate) fn assemble_module(object: &ObjectFile, compression: Option<Compression>) -> Result<Vec<u8>, Failure> {
    let flags: &[&str] = match compression {
        None => &[],
        Some(Compression::Zlib) => &["--compress-debug-sections=zlib"],
        Some(Compression::Zstd) => &["--compress-debug-sections=zstd"],
    };
    let text = object.to_assembly(None)?;
    let what = "the module's assembly";
    let arch = object.platform.arch;
    let blame = |Complaint { line, message }| match line.and_then(|line| object.statement_on_line(&text, line)) {
        Some(loc) if message.contains(".org backwards") => {
            refusal(loc, "whose size depends on the statements and the definitions before it")
        }
        Some(loc) => Diagnostic::new(loc, format!("{STATEMENT} doesn't assemble: {message}")),
        None => Diagnostic::new(Loc::UNKNOWN, format!("{what} doesn't assemble: {message}")),
    };
    let bytes = assemble(&text, arch, flags, what, Loc::UNKNOWN)?.map_err(blame)?;
    if reader::has_slot_without_symbol(&bytes, arch) {
        let what = "in position-independent code, the address of a symbol that assembly sets to a number";
        return Err(Diagnostic::unsupported(Loc::UNKNOWN, what).into());
    }
    Ok(bytes)
}

/// Gives an object file. It fails only if the assembler can't be run; `what` then names the text.
fn assemble(
    text: &[u8],
    arch: Arch,
    flags: &[&str],
    what: &str,
    loc: Loc,
) -> Result<Result<Vec<u8>, Complaint>, Failure> {
    let (name, flag) = match arch {
        Arch::X86_64 => ("x86_64", None),
        Arch::Aarch64 => ("aarch64", Some("-march=all")),
    };
    // What it writes is read as ELF.
    let program = if name == std::env::consts::ARCH && cfg!(target_os = "linux") {
        "as".into()
    } else {
        format!("{name}-linux-gnu-as")
    };
    let run = || -> std::io::Result<_> {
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
        let (place, message) = first_error.unwrap_or(("", &complaints));
        let line = place.split_once("module.s:").and_then(|(_, rest)| rest.trim_end_matches([':', ' ']).parse().ok());
        Ok(Err(Complaint { line, message: message.trim().into() }))
    };
    run().map_err(|error| {
        let diagnostic = Diagnostic::new(loc, format!("cannot run `{program}` on {what}: {error}"));
        Failure { kind: ErrorKind::System, diagnostic }
    })
}

/// Remembers every text, since inlining repeats them.
#[derive(Debug)]
pub(crate) struct SystemAssembler {
    arch: Arch,
    /// The text was written for an assembler that ends a statement at `%%` and starts a comment at `;`.
    has_apple_syntax: bool,
    known: Mutex<HashMap<Vec<u8>, Arc<Assembled>>>,
    surroundings: OnceLock<Surroundings>,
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
    pub fn new(platform: &Platform) -> SystemAssembler {
        let has_apple_syntax = platform.abi == AbiName::AppleArm64;
        SystemAssembler {
            arch: platform.arch,
            has_apple_syntax,
            known: Mutex::default(),
            surroundings: OnceLock::new(),
        }
    }

    /// Takes note of what the module's assembly and its statements define, before any is assembled.
    pub fn survey(&self, module: &Module, bodies: &Bodies) {
        let statements: Vec<_> = graver_ir::defined(bodies).flat_map(|(_, f)| f.inline_assembly()).collect();
        if !statements.is_empty() {
            self.surroundings.get_or_init(|| Surroundings::new(&module.assembly, &statements, self.arch.dialect()));
        }
    }

    fn surroundings(&self) -> &Surroundings {
        self.surroundings.get_or_init(Surroundings::default)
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
        let mut opening = enter(0) + "\n";
        let mut closing = format!("\n{padding}{END_PREFIX}{number}:\n{undoing}");
        if !source.frame_directives.is_empty() {
            opening += &format!(".cfi_startproc simple\n.cfi_def_cfa_offset {UNKNOWN_FRAME_OFFSET}\n");
            closing += ".cfi_endproc\n";
        }
        let declared = source.declared.iter().filter(|name| !name.contains(['\0', '\\']));
        closing.extend(declared.map(|name| format!(".section {MENTIONS}\n.quad \"{name}\"\n")));
        [opening.as_bytes(), &StatementText::numbered(&text, number), closing.as_bytes()].concat()
    }

    fn run(&self, text: &[u8], loc: Loc) -> Result<Vec<u8>, Complaint> {
        // A diagnostic would blame the input, so this failure unwinds instead.
        assemble(text, self.arch, &[], STATEMENT, loc).unwrap_or_else(|failure| failure.throw())
    }

    fn remember(&self, job: &PendingText, assembled: Assembled) {
        self.known.lock().expect("no holder panics").insert(job.text.to_vec(), Arc::new(assembled));
    }

    /// Assembles texts in one run, apart from all other assembly. An error completes "inline assembly …".
    fn assemble_apart(&self, jobs: &[&PendingText]) -> Result<(), String> {
        let sources: Vec<&StatementText> = jobs.iter().map(|job| &job.source).collect();
        let text: Vec<u8> =
            sources.iter().enumerate().flat_map(|(number, source)| self.isolated(source, number)).collect();
        let bytes = self.run(&text, jobs[0].loc).map_err(|_| "that depends on assembly outside itself")?;
        for (job, assembled) in jobs.iter().zip(reader::statements(&bytes, self.arch, &sources)?) {
            self.remember(job, assembled);
        }
        Ok(())
    }

    /// Finds the size of a text that is to be assembled in its place.
    fn measure(&self, job: &PendingText, reason: String) -> Result<(), Diagnostic> {
        let setting = self.surroundings().setting_for(&job.source, self.arch.dialect());
        let text = [setting.before, self.isolated(&job.source, 0), setting.after].concat();
        let bytes = self.run(&text, job.loc).map_err(|complaint| {
            Diagnostic::new(job.loc, format!("{STATEMENT} doesn't assemble: {}", complaint.message))
        })?;
        let assembled = reader::measurement(&bytes, &job.source, reason, setting.borrowed);
        self.remember(job, assembled.map_err(|why| refusal(job.loc, &why))?);
        Ok(())
    }
}

impl TextAssembler for SystemAssembler {
    fn assemble(&self, texts: &[(Vec<u8>, Loc)]) -> Result<Vec<Arc<Assembled>>, Diagnostic> {
        let dialect = self.arch.dialect();
        let mut seen = HashSet::new();
        let mut jobs = Vec::new();
        for &(ref text, loc) in texts {
            if self.known(text).is_some() || !seen.insert(text) {
                continue;
            }
            if self.has_apple_syntax && (text.contains(&b';') || text.windows(2).any(|pair| pair == b"%%")) {
                return Err(refusal(loc, "for macOS on AArch64 with `;` or `%%`"));
            }
            let source = StatementText::read(text, dialect).map_err(|why| refusal(loc, &why))?;
            let job = PendingText { text, source, loc };
            match job.source.dependence.clone().or_else(|| self.surroundings().influence_on(text, dialect)) {
                Some(reason) => self.measure(&job, reason)?,
                None => jobs.push(job),
            }
        }
        let batch: Vec<&PendingText> = jobs.iter().filter(|job| !job.source.needs_own_run).collect();
        // If the batch fails, each text is run alone: then no labels clash, and an error has its true place.
        let is_shared = batch.len() > 1 && self.assemble_apart(&batch).is_ok();
        for job in jobs.iter().filter(|job| job.source.needs_own_run || !is_shared) {
            if let Err(reason) = self.assemble_apart(&[job]) {
                self.measure(job, reason)?;
            }
        }
        Ok(texts.iter().map(|(text, _)| self.known(text).expect("every text has been assembled")).collect())
    }
}
