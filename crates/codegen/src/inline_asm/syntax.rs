//! Rewrites what only LLVM's assembler reads into what the GNU assembler does.

use graver_platform::Dialect;

use super::lexer::{LineKind, lines, slash_comments};

pub fn with_gnu_syntax(text: &[u8], dialect: &Dialect) -> Vec<u8> {
    let mut text = text.to_vec();
    for start in slash_comments(&text, dialect) {
        text[start..][..dialect.line_comment.len()].copy_from_slice(dialect.line_comment.as_bytes());
    }
    let mut rewritten = Vec::with_capacity(text.len());
    let mut copied = 0;
    for line in lines(&text, dialect).iter().filter(|line| line.kind == LineKind::Operation) {
        let replacement = match &*line.word {
            // To LLVM, this also means that registers have no prefix.
            ".intel_syntax" if line.operands.is_empty() => ".intel_syntax noprefix".to_owned(),
            // Without a stated size, LLVM reads a 64-bit offset and GNU a 32-bit one.
            "ljmp" if line.operands.starts_with('[') => format!("rex64 ljmp {}", line.operands),
            // These only permit the linker to fold equal sections.
            ".addrsig" | ".addrsig_sym" => String::new(),
            _ => continue,
        };
        rewritten.extend_from_slice(&text[copied..line.range.start]);
        rewritten.extend(replacement.bytes());
        copied = line.range.end;
    }
    rewritten.extend_from_slice(&text[copied..]);
    rewritten
}

/// Compilers once put all code in `.text`, so a statement may come back by that name. This makes it come back to its
/// function's section, whichever that is.
pub(super) fn with_return_to_own_section(mut text: Vec<u8>, dialect: &Dialect) -> Vec<u8> {
    let mut switches = lines(&text, dialect);
    switches.retain(|line| super::source::switches_section(&line.word));
    let is_plain = switches.iter().all(|line| line.word == ".section" || line.operands.is_empty())
        && switches.iter().all(|line| matches!(&*line.word, ".section" | ".text" | ".data" | ".bss"));
    let Some(last) = switches.pop() else { return text };
    if !is_plain || last.word != ".text" && last.first_operand() != ".text" {
        return text;
    }
    let Some(first) = switches.first() else {
        text.drain(last.range);
        return text;
    };
    text.splice(last.range, *b".popsection");
    let name = if first.word == ".section" { &first.operands } else { &first.word };
    text.splice(first.range.clone(), format!(".pushsection {name}").bytes());
    text
}

#[cfg(test)]
mod tests {
    use super::super::lexer::tests::with_comment;
    use super::*;

    #[test]
    fn comments_and_modes_are_respelled() {
        let text = b".intel_syntax // a\n.ascii \"//\"; nop /* // */ // b\n.addrsig";
        let wanted = b".intel_syntax noprefix #/ a\n.ascii \"//\"; nop /* // */ #/ b\n";
        assert_eq!(with_gnu_syntax(text, &with_comment("#")), wanted);
    }

    #[test]
    fn a_far_jump_keeps_its_size() {
        assert_eq!(with_gnu_syntax(b"ljmp [rax]; ljmp *(%rax)", &with_comment("#")), b"rex64 ljmp [rax]; ljmp *(%rax)");
    }

    #[test]
    fn a_last_switch_to_text_comes_back() {
        let rewritten = |text: &str| with_return_to_own_section(text.into(), &with_comment("#"));
        assert_eq!(rewritten(".data; 1: .bss; .text; nop"), b".pushsection .data; 1: .bss; .popsection; nop");
        assert_eq!(rewritten(".text; nop"), b"; nop");
        assert_eq!(rewritten(".text; nop; .previous"), b".text; nop; .previous");
    }
}
