//! Takes a template apart at its `$` escapes.

use graver_ir::Align;

/// Stands in a text for a number that no other text has.
pub const UNIQUE: &[u8] = b"\0";

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TemplatePiece<'a> {
    Text(&'a [u8]),
    Operand {
        number: usize,
        modifier: Option<u8>,
    },
    /// What starts a comment.
    Comment,
}

/// Of `$(a$|b$)`, only the variant with this number is kept. `None` if an escape is malformed.
pub fn pieces(mut template: &[u8], variant: usize) -> Option<Vec<TemplatePiece<'_>>> {
    let mut pieces = Vec::new();
    let mut open_variant = None;
    while !template.is_empty() {
        let run = |from: usize, goes_on: fn(&u8) -> bool| {
            from + template[from..].iter().take_while(|byte| goes_on(byte)).count()
        };
        let (piece, length) = match template {
            [b'$', b'$', ..] => (Some(TemplatePiece::Text(b"$")), 2),
            [b'$', b'|', ..] if open_variant.is_none() => (Some(TemplatePiece::Text(b"|")), 2),
            [b'$', b')', ..] if open_variant.is_none() => (Some(TemplatePiece::Text(b"}")), 2),
            [b'$', mark @ (b'(' | b'|' | b')'), ..] => {
                open_variant = match open_variant {
                    _ if *mark == b')' => None,
                    Some(number) => Some(number + 1),
                    None => Some(0),
                };
                (None, 2)
            }
            [b'$', b'{', ..] => {
                let end = run(2, |&byte| byte != b'}');
                if end >= template.len() {
                    return None;
                }
                (Some(escape(template.get(2..end)?)?), end + 1)
            }
            [b'$', ..] => {
                let end = run(1, u8::is_ascii_digit);
                (Some(escape(&template[1..end])?), end)
            }
            _ => {
                let end = run(0, |&byte| byte != b'$');
                (Some(TemplatePiece::Text(&template[..end])), end)
            }
        };
        if open_variant.is_none_or(|number| number == variant) {
            pieces.extend(piece);
        }
        template = &template[length..];
    }
    Some(pieces)
}

fn escape(text: &[u8]) -> Option<TemplatePiece<'static>> {
    let operand = |digits, modifier| {
        Some(TemplatePiece::Operand { number: str::from_utf8(digits).ok()?.parse().ok()?, modifier })
    };
    match text {
        b":uid" => Some(TemplatePiece::Text(UNIQUE)),
        b":private" => Some(TemplatePiece::Text(b".L")),
        b":comment" => Some(TemplatePiece::Comment),
        [digits @ .., b':', modifier] => operand(digits, Some(*modifier)),
        digits => operand(digits, None),
    }
}

/// The alignment that a text asks for, if it has nothing else but comments. Such a text needs no assembler.
pub fn alignment_only(text: &[u8], comment: &str) -> Option<Align> {
    let mut bytes = 1;
    for line in str::from_utf8(text).ok()?.lines() {
        let line = line.split(comment).next()?.trim();
        let is_block_comment =
            line.strip_prefix("/*").is_some_and(|rest| rest.find("*/").is_some_and(|end| end + 2 == rest.len()));
        if line.is_empty() || is_block_comment {
            continue;
        }
        let (directive, number) = line.split_once(char::is_whitespace)?;
        let number: u32 = number.trim().parse().ok()?;
        match directive {
            ".p2align" => bytes = bytes.max(1u32.checked_shl(number)?),
            ".balign" if number.is_power_of_two() => bytes = bytes.max(number),
            _ => return None,
        }
    }
    (bytes <= 256).then(|| Align::new(bytes.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_variants() {
        let operand = |number, modifier| TemplatePiece::Operand { number, modifier };
        let wanted = [
            TemplatePiece::Text(b"$"),
            operand(12, None),
            TemplatePiece::Text(b","),
            operand(0, Some(b'k')),
            TemplatePiece::Text(b"b"),
        ];
        assert_eq!(pieces(b"$$$12,${0:k}$(a$3$|b$)", 1).unwrap(), wanted);
        for malformed in ["$", "$x", "${1", "${1:kk}", "${:what}"] {
            assert_eq!(pieces(malformed.as_bytes(), 0), None, "{malformed}");
        }
    }

    #[test]
    fn only_comments_and_alignment_need_no_assembler() {
        let bytes = |text: &str| alignment_only(text.as_bytes(), "#").map(Align::bytes);
        assert_eq!(
            [bytes(""), bytes("/* %rax */ # nop"), bytes(".p2align 5\n\t.balign 8")],
            [Some(1), Some(1), Some(32)]
        );
        assert_eq!([bytes("/* */ nop /* */"), bytes(".p2align 4; nop"), bytes(".p2align 4, 0xcc")], [None; 3]);
    }
}
