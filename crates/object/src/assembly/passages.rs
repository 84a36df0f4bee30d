//! Writes the assembly that came with the program: the module's own, and the statements in its functions.

use std::fmt::Write;

use graver_codegen::inline_asm::{self, StatementText};
use graver_platform::Arch;

use super::{Names, SectionWriter};
use crate::model::{ObjectFile, Passage};

/// Like the flag `-march=all`, with which statements are assembled, and which no directive can name.
const AARCH64_EXTENSIONS: &str = "\t.arch armv9.3-a+crypto+sha3+sm4+fp16fml+sve2-aes+sve2-sm4+sve2-sha3+sve2-bitperm\
    +memtag+rng+ssbs+profile+ls64+f32mm+f64mm+sme\n";

impl ObjectFile<'_> {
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
        let text = self.spelled_out(source);
        let start = passage.offset as usize;
        let end = passage.end() as usize;
        if !passage.is_verbatim {
            for line in text.lines() {
                _ = writeln!(self.out, "\t{comment} {line}");
            }
            self.write_data(start as u64, end as u64);
            return;
        }
        _ = write!(self.out, "\t{comment}APP\n\t{text}\n\t{comment}NO_APP\n{}", source.undoing);
        if source.selects_processor && arch == Arch::Aarch64 {
            self.out.push_str(AARCH64_EXTENSIONS);
        }
        if start == end {
            return;
        }
        // Here the text may come out shorter: a jump may reach its target in fewer bytes, or a literal need no pool.
        let goal = format!("{}+{}", self.scope.label(passage.function as usize), end - passage.function as usize);
        _ = match arch {
            Arch::X86_64 => writeln!(self.out, "\t.org {goal}, 0x90"),
            Arch::Aarch64 => writeln!(self.out, "\t.p2align 2; .fill ({goal}-.)/4, 4, 0xd503201f"),
        };
    }

    fn spelled_out(&mut self, source: &StatementText) -> String {
        let object = self.scope.object;
        *self.passage_count += 1;
        let text = String::from_utf8_lossy(&StatementText::numbered(&source.text, *self.passage_count)).into_owned();
        let mut spelled = String::new();
        let mut copied = 0;
        for (range, symbol) in inline_asm::placeholders(&text).filter(|&(_, symbol)| object.symbols.is_valid(symbol)) {
            spelled += &text[copied..range.start];
            spelled += &self.scope.symbol(symbol, 0);
            copied = range.end;
        }
        spelled + &text[copied..]
    }
}
