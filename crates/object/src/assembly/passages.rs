//! Writes the assembly that came with the program: the module's own, and the statements in its functions.

use std::fmt::Write;

use graver_codegen::inline_asm::{self, PartHome, PartReferent, StatementText};
use graver_ir::Loc;
use graver_platform::Arch;
use rustc_hash::FxHashSet;

use super::{Names, SectionWriter};
use crate::model::{ObjectFile, Passage};

/// Like the flag `-march=all`, with which statements are assembled, and which no directive can name.
const AARCH64_EXTENSIONS: &str = "\t.arch armv9.3-a+crypto+sha3+sm4+fp16fml+sve2-aes+sve2-sm4+sve2-sha3+sve2-bitperm\
    +memtag+rng+ssbs+profile+ls64+f32mm+f64mm+sme\n";

impl ObjectFile<'_> {
    fn verbatim_passages(&self) -> impl Iterator<Item = &Passage> {
        self.sections.values().flat_map(|section| &section.passages).filter(|passage| passage.is_verbatim)
    }

    /// Whether some inline assembly is still text, so that only the assembler can finish the object.
    pub fn has_verbatim_statements(&self) -> bool {
        self.verbatim_passages().next().is_some()
    }

    /// The statement that a line of this object's assembly belongs to. Lines count from one.
    pub fn statement_on_line(&self, text: &[u8], line: usize) -> Option<Loc> {
        let end_mark = format!("\t{}NO_APP", self.platform.arch.dialect().line_comment);
        let start_mark = end_mark.replace("NO_", "");
        // Counting from the end leaves out any marks in the module's own assembly.
        let later = || text.split(|&byte| byte == b'\n').skip(line);
        let next_mark = later().find(|&line| line == start_mark.as_bytes() || line == end_mark.as_bytes())?;
        let later_statements = later().filter(|&line| line == start_mark.as_bytes()).count();
        let index = self.verbatim_passages().count().checked_sub(later_statements + 1)?;
        self.verbatim_passages().nth(index).filter(|_| next_mark == end_mark.as_bytes()).map(|passage| passage.loc)
    }

    /// The names of the sections that the statements which stay text may add to.
    pub(super) fn sections_of_passages(&self) -> FxHashSet<&[u8]> {
        let mut names = FxHashSet::default();
        for Passage { assembled, .. } in self.verbatim_passages() {
            for part in &assembled.parts {
                if let PartHome::Section { name, .. } = &part.home {
                    names.insert(&**name);
                }
            }
            names.extend(assembled.in_place.iter().flat_map(|in_place| &in_place.sections).map(|name| &**name));
        }
        // The assembler adds its unwind tables to the object's, and the linker wants them in one section.
        names.remove(&b".eh_frame"[..]);
        names
    }

    /// The names of the sections that both a symbol and the module's own assembly choose.
    pub(super) fn sections_shared_with_module_assembly(&self) -> Vec<&[u8]> {
        let lines = inline_asm::lines(&self.module.assembly, self.platform.arch.dialect());
        let switches = lines.iter().filter(|line| matches!(&*line.word, ".section" | ".pushsection"));
        let declared: FxHashSet<&[u8]> = switches.filter_map(|line| line.words().nth(1)).map(str::as_bytes).collect();
        let chosen = self.module.symbols.values().filter_map(|symbol| symbol.section.as_deref());
        chosen.filter(|&name| declared.contains(name)).collect()
    }

    /// The module's own assembly, and what keeps it from changing the rest. `is_standalone` says that the assembler
    /// will get no flags from graver.
    pub(super) fn preamble(&self, is_standalone: bool) -> Vec<u8> {
        let arch = self.platform.arch;
        let own = inline_asm::with_gnu_syntax(&self.module.assembly, arch.dialect());
        let extensions = if is_standalone && arch == Arch::Aarch64 { AARCH64_EXTENSIONS } else { "" };
        if own.is_empty() {
            let has_passages = self.sections.values().any(|section| !section.passages.is_empty());
            return if has_passages { extensions.into() } else { Vec::new() };
        }
        let undoing = match arch {
            Arch::X86_64 => arch.dialect().initial_modes,
            Arch::Aarch64 => "\t.text\n\t.ltorg\n",
        };
        [extensions.as_bytes(), &own, b"\n", undoing.as_bytes(), extensions.as_bytes()].concat()
    }
}

impl SectionWriter<'_, '_> {
    pub(super) fn write_passage(&mut self, passage: &Passage) {
        let arch = self.scope.object.platform.arch;
        let comment = arch.dialect().line_comment;
        let source = &passage.assembled.source;
        let text = self.spelled_out(passage);
        let start = passage.offset as usize;
        let end = passage.end() as usize;
        if !passage.is_verbatim {
            for line in text.lines() {
                _ = writeln!(self.out, "\t{comment} {line}");
            }
            self.write_data(start as u64, end as u64);
            return;
        }
        _ = write!(self.out, "\t{comment}APP\n\t{text}\n{}", source.undoing);
        if passage.assembled.in_place.is_some() {
            // A macro from elsewhere may have changed them.
            self.out.push_str(arch.dialect().initial_modes);
        }
        if !passage.keeps_definitions {
            self.out.push_str(&source.forgetting);
        }
        if source.selects_processor && arch == Arch::Aarch64 {
            self.out.push_str(AARCH64_EXTENSIONS);
        }
        // Here the text may come out shorter: a jump may reach its target in fewer bytes, or a literal need no pool.
        // If it comes out longer, `.org` makes the assembler fail.
        let goal = format!("{}+{}", self.scope.label(passage.function as usize), end - passage.function as usize);
        _ = match arch {
            _ if start == end && passage.assembled.in_place.is_none() => Ok(()),
            Arch::X86_64 => writeln!(self.out, "\t.org {goal}, 0x90"),
            Arch::Aarch64 => writeln!(self.out, "\t.p2align 2; .fill ({goal}-.)/4, 4, 0xd503201f; .org {goal}"),
        };
        _ = writeln!(self.out, "\t{comment}NO_APP");
    }

    fn spelled_out(&mut self, passage: &Passage) -> String {
        let source = &passage.assembled.source;
        let mut text = source.text.clone();
        // The function's unwind table has their rows already.
        for directive in source.frame_directives.iter().filter(|_| passage.is_verbatim) {
            text[directive.clone()].fill(b' ');
        }
        *self.passage_count += 1;
        let text = String::from_utf8_lossy(&StatementText::numbered(&text, *self.passage_count)).into_owned();
        let mut spelled = String::new();
        let mut copied = 0;
        for (range, referent) in inline_asm::placeholders(&text) {
            let symbol = match referent {
                PartReferent::Symbol(symbol) if self.scope.object.symbols.is_valid(symbol) => symbol,
                PartReferent::Exit(label) if let Some(&symbol) = passage.exits.get(label) => symbol,
                _ => continue,
            };
            spelled += &text[copied..range.start];
            spelled += &self.scope.symbol(symbol, 0);
            copied = range.end;
        }
        spelled + &text[copied..]
    }
}
