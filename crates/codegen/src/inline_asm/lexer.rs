//! Finds the labels, directives and instructions in text for the GNU assembler.

use std::ops::Range;

use graver_platform::Dialect;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LineKind {
    Label,
    /// `word = operands`
    Assignment,
    /// A directive, an instruction, or the use of a macro.
    Operation,
}

/// What the assembler's manual calls a statement. A line of text may hold several.
#[derive(PartialEq, Eq, Debug)]
pub struct Line {
    pub kind: LineKind,
    /// A symbol's name, or an operation's in lower case.
    pub word: String,
    pub operands: String,
    /// Where it is in the text, without comments around it.
    pub range: Range<usize>,
}

impl Line {
    /// All that may be a name in it, and numbers too.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let operands = self.operands.split(|c: char| c.is_ascii() && !is_name_byte(c as u8));
        // In AT&T's syntax, an immediate starts with `$`.
        let operands = operands.map(|word| word.trim_start_matches('$')).filter(|word| !word.is_empty());
        std::iter::once(&*self.word).chain(operands)
    }

    pub(super) fn first_operand(&self) -> &str {
        self.operands.split([',', ' ', '\t']).next().unwrap_or_default().trim_matches('"')
    }
}

pub fn lines(text: &[u8], dialect: &Dialect) -> Vec<Line> {
    let plain = without_comments(text, dialect, |_| {});
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut lines = Vec::new();
    let mut next = 0;
    for whole in plain.split(|&byte| byte == b'\n') {
        let end = next + whole.trim_ascii_end().len();
        next += whole.len() + 1;
        let mut rest = whole.trim_ascii();
        while !rest.is_empty() {
            let range = end - rest.len()..end;
            let (word, after) = rest.split_at(word_length(rest));
            let word = lossy(word).trim_matches('"').to_owned();
            rest = &[];
            lines.push(match after.trim_ascii_start() {
                [b':', more @ ..] => {
                    rest = more.trim_ascii_start();
                    let range = range.start..end - more.len();
                    Line { kind: LineKind::Label, word, operands: String::new(), range }
                }
                [b'=', value @ ..] => Line { kind: LineKind::Assignment, word, operands: lossy(value), range },
                operands => {
                    let word = word.to_ascii_lowercase();
                    Line { kind: LineKind::Operation, word, operands: lossy(operands), range }
                }
            });
        }
    }
    lines
}

/// Whether a byte can be part of a name, or of what a macro or a template turns into one.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_.$\\\0".contains(&byte)
}

fn word_length(text: &[u8]) -> usize {
    if text.starts_with(b"\"") {
        return string_length(text);
    }
    let mut length = 0;
    loop {
        length += match text[length..] {
            [b'\\', b'(', b')', ..] => 3,
            [b'\\', b'@', ..] => 2,
            [byte, ..] if is_name_byte(byte) => 1,
            _ => return length,
        };
    }
}

/// The length of the string that starts the text, with its quotes.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    loop {
        match text[length..] {
            [] => return length,
            [b'"', ..] => return length + 1,
            [b'\\', _, ..] => length += 2,
            _ => length += 1,
        }
    }
}

/// Where each comment that runs to the end of its line starts with `//`. LLVM takes those on every target.
pub(super) fn slash_comments(text: &[u8], dialect: &Dialect) -> Vec<usize> {
    let mut starts = Vec::new();
    without_comments(text, dialect, |start| starts.push(start));
    starts.retain(|&start| text[start..].starts_with(b"//"));
    starts
}

/// A text of the same length, with spaces for comments and a newline for each separator.
fn without_comments(text: &[u8], dialect: &Dialect, mut visit_comment: impl FnMut(usize)) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    let mut is_at_start = true;
    while plain.len() < text.len() {
        let rest = &text[plain.len()..];
        let up_to = |end: &[u8], from: usize| {
            let found = rest[from..].windows(end.len()).position(|window| window == end);
            found.map(|position| from + position)
        };
        let comment = match rest {
            [b'/', b'*', ..] => up_to(b"*/", 2).map_or(rest.len(), |end| end + 2),
            _ if rest.starts_with(b"//") || rest.starts_with(dialect.line_comment.as_bytes()) => {
                up_to(b"\n", 0).unwrap_or(rest.len())
            }
            [b'#' | b'/', ..] if is_at_start => up_to(b"\n", 0).unwrap_or(rest.len()),
            _ => 0,
        };
        if comment > 0 {
            visit_comment(plain.len());
            plain.extend(rest[..comment].iter().map(|&byte| if byte == b'\n' { byte } else { b' ' }));
            continue;
        }
        let length = match rest {
            [b'"', ..] => string_length(rest),
            [b'\'', b'\\', _, b'\'', ..] => 4,
            [b'\'', _, b'\'', ..] | [b'\'', b'\\', _, ..] => 3,
            [b'\'', _, ..] => 2,
            _ => 1,
        };
        if matches!(rest[0], b';' | b'\n') {
            plain.push(b'\n');
            is_at_start = true;
        } else {
            plain.extend_from_slice(&rest[..length]);
            is_at_start &= rest[0].is_ascii_whitespace();
        }
    }
    plain
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn with_comment(line_comment: &'static str) -> Dialect {
        Dialect {
            line_comment,
            mode_directives: &[],
            initial_modes: "",
            initial_processor: "",
            jump_over_pool: None,
            has_register_aliases: false,
        }
    }

    fn words(text: &str, dialect: &Dialect) -> Vec<String> {
        lines(text.as_bytes(), dialect).into_iter().map(|line| line.word).collect()
    }

    #[test]
    fn comments_and_strings_hide_directives() {
        let text = "a: 1 : NOP; .ascii \"; .weak \\\"\" /* ; .org */ ; mov $'#', %al; k = 2 # ; .end\n/ .end\n.Byte 1";
        assert_eq!(words(text, &with_comment("#")), ["a", "1", "nop", ".ascii", "mov", "k", ".byte"]);
        assert_eq!(words("mov x0, #1; .word 2 // ; .end\n # ; .end", &with_comment("//")), ["mov", ".word"]);
    }

    #[test]
    fn ranges_leave_out_labels_and_comments() {
        let text = "1: .subsection 2 # cold";
        assert_eq!(&text[lines(text.as_bytes(), &with_comment("#"))[1].range.clone()], ".subsection 2");
    }
}
