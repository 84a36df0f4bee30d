//! Runs the system's assembler: on a whole module that has assembly of its own, and on the texts of inline assembly.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex};

use graver_codegen::inline_asm::{Assembled, TextAssembler, UNIQUE, named_symbol};
use graver_codegen::{Arch, Chunk, Reloc, RelocTarget};
use graver_ir::{Align, Diagnostic, Loc};
use graver_object::Compression;
use object::read::elf::{ElfFile64, ElfSection64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind};

use crate::{ErrorKind, Failure};

const SECTION_PREFIX: &str = ".graver.text.";
const MAX_ALIGN: u64 = 256;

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
        let (source, object) = (folder.path().join("module.s"), folder.path().join("module.o"));
        std::fs::write(&source, text)?;
        let done = Command::new(&program).args(flag).args(flags).arg(&source).arg("-o").arg(&object).output()?;
        if done.status.success() {
            return std::fs::read(object).map(Ok);
        }
        let complaints = String::from_utf8_lossy(&done.stderr);
        let first = complaints.lines().find_map(|line| line.split_once("Error: ")).map_or(&*complaints, |line| line.1);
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

impl SystemAssembler {
    pub fn new(arch: Arch) -> SystemAssembler {
        SystemAssembler { arch, known: Mutex::default() }
    }

    /// Assembles each text into a section of its own, and remembers it. An error is laid on the first text.
    fn batch(&self, texts: &[&(Vec<u8>, Loc)]) -> Result<(), Diagnostic> {
        let (mut source, loc) = (Vec::new(), texts[0].1);
        for (number, (text, _)) in texts.iter().enumerate() {
            source.extend(format!(".section {SECTION_PREFIX}{number},\"ax\"\n").bytes());
            source.extend(text.split(|byte| UNIQUE == [*byte]).collect::<Vec<_>>().join(number.to_string().as_bytes()));
            source.extend(if self.arch == Arch::Aarch64 { "\n.p2align 2\n" } else { "\n" }.bytes());
        }
        let bytes =
            assemble(&source, self.arch, &[], "this inline assembly", loc).map_err(|failure| match failure.kind {
                // No fault of the input's, and a diagnostic can't say so.
                ErrorKind::System => failure.throw(),
                _ => failure.diagnostic,
            })?;
        let refusal = |why: &str| Diagnostic::unsupported(loc, format_args!("inline assembly that {why}"));
        let file = ElfFile64::<Endianness>::parse(&*bytes).map_err(|_| refusal("gives no 64-bit ELF file"))?;
        if file.symbols().any(|symbol| !symbol.is_undefined() && !symbol.is_local()) {
            return Err(refusal("defines a global symbol"));
        }
        let mut all = Vec::new();
        for section in file.sections() {
            let name = section.name().unwrap_or("");
            match name.strip_prefix(SECTION_PREFIX).and_then(|number| texts.get(number.parse::<usize>().ok()?)) {
                Some((text, _)) => all.push((text.clone(), Arc::new(code_of(&file, &section).map_err(refusal)?))),
                // Some assemblers note which instructions they have seen.
                None if section.size() == 0
                    || section.kind() == SectionKind::Metadata
                    || name == ".note.gnu.property" => {}
                None => return Err(refusal("switches sections")),
            }
        }
        self.known.lock().expect("no holder panics").extend(all);
        Ok(())
    }
}

fn code_of(file: &ElfFile64<Endianness>, section: &ElfSection64<Endianness>) -> Result<Assembled, &'static str> {
    let bytes = section.data().map_err(|_| "gives a malformed object file")?.to_vec();
    let align = Some(section.align().max(1)).filter(|&bytes| bytes <= MAX_ALIGN && bytes.is_power_of_two());
    let align = Align::new(align.ok_or("aligns to more than 256 bytes")?);
    let (mut relocs, mut names) = (Vec::new(), Vec::new());
    for (offset, reloc) in section.relocations() {
        let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) = (reloc.target(), reloc.flags()) else {
            return Err("has a relocation without a symbol");
        };
        let symbol = file.symbol_by_index(index).map_err(|_| "gives a malformed object file")?;
        let (name, mut addend) = (symbol.name_bytes().unwrap_or(b""), reloc.addend());
        let target = match symbol.section_index() {
            Some(own) if own == section.index() => {
                addend += symbol.address() as i64;
                RelocTarget::Code
            }
            None if symbol.is_undefined() && !symbol.is_weak() => {
                named_symbol(name).map(RelocTarget::Symbol).unwrap_or_else(|| {
                    names.push(name.into());
                    RelocTarget::Named(names.len() as u32 - 1)
                })
            }
            _ => return Err("refers to a weak symbol, or to a label in another section"),
        };
        relocs.push(Reloc { offset: offset as u32, kind: r_type.0, target, addend });
    }
    relocs.sort_by_key(|reloc| reloc.offset);
    Ok(Assembled { code: Chunk { bytes, align, relocs }, names })
}

impl TextAssembler for SystemAssembler {
    fn assemble(&self, texts: &[(Vec<u8>, Loc)]) -> Result<Vec<Arc<Assembled>>, Diagnostic> {
        let known = |text: &[u8]| self.known.lock().expect("no holder panics").get(text).cloned();
        let mut seen = std::collections::HashSet::new();
        let new: Vec<_> = texts.iter().filter(|(text, _)| known(text).is_none() && seen.insert(text)).collect();
        // Alone, a text can't clash with another's labels, and an error has its true place.
        if new.len() == 1 || !new.is_empty() && self.batch(&new).is_err() {
            new.chunks(1).try_for_each(|one| self.batch(one))?;
        }
        let lost = |loc| Diagnostic::unsupported(loc, "inline assembly that stops the assembler");
        texts.iter().map(|(text, loc)| known(text).ok_or_else(|| lost(*loc))).collect()
    }
}
