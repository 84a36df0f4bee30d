//! The scanner. There are no tokens: the parser asks for what it expects, straight from the bytes.
//!
//! The cursor always rests on the first byte of a token, past any blanks and comments.

use graver_ir::{Diagnostic, Loc};

use super::names::WrittenName;
use crate::import::{Result, shown};

const BLANK: u8 = 1;
const NAME: u8 = 2;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b' ' | b'\t' | b'\r' | b'\n' | b';' | b'/' => BLANK,
            _ if suits_name(byte) => NAME,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// As [`is_name_byte`], but without the table, so that many bytes can be tested at once.
#[inline(always)]
const fn suits_name(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    let is_digit = byte.wrapping_sub(b'0') < 10;
    is_letter | is_digit | (byte == b'-') | (byte == b'.') | (byte == b'$') | (byte == b'_')
}

/// Whether the byte may be part of a name without quotes.
#[inline(always)]
pub fn is_name_byte(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == NAME
}

/// The value and the length of a number of up to seven digits with no letter attached. All eight bytes are examined
/// at once (SWAR), since a branch on the count of digits is hard to predict.
#[inline(always)]
pub fn leading_number(bytes: &[u8; 8]) -> Option<(u32, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(*bytes) ^ (0x30 * EACH);
    // A digit is now 0 to 9. Any other byte has its top bit set, or gets it from this addition.
    let others = (digits.wrapping_add(0x76 * EACH) | digits) & (0x80 * EACH);
    let length = others.trailing_zeros() as usize / 8;
    if !(1..8).contains(&length) || is_name_byte(bytes[length]) {
        return None;
    }
    // Each step joins neighbours: into pairs of digits, fours, and all eight.
    let ones = digits << (64 - 8 * length);
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, length))
}

#[derive(Clone, Copy)]
pub struct Cursor<'s> {
    pub source: &'s [u8],
    position: usize,
}

impl<'s> Cursor<'s> {
    pub fn new(source: &'s [u8], position: usize) -> Cursor<'s> {
        let mut cursor = Cursor { source, position };
        cursor.move_to(position);
        cursor
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.position
    }

    #[inline(always)]
    pub fn loc(&self) -> Loc {
        Loc::at(self.position)
    }

    pub fn is_at_end(&self) -> bool {
        self.position >= self.source.len()
    }

    /// Zero past the end.
    #[inline(always)]
    fn byte(&self, position: usize) -> u8 {
        self.source.get(position).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte(self.position)
    }

    #[inline(always)]
    pub fn peek_second(&self) -> u8 {
        self.byte(self.position + 1)
    }

    #[inline(always)]
    pub fn rest(&self) -> &'s [u8] {
        self.source.get(self.position..).unwrap_or_default()
    }

    /// Goes to the first token at or after `position`.
    #[inline(always)]
    pub fn move_to(&mut self, position: usize) {
        let is_token = |byte: u8| CLASSES[usize::from(byte)] != BLANK;
        self.position = match self.source.get(position..position + 4) {
            Some(&[first, ..]) if is_token(first) => position,
            Some(&[b' ', next, ..]) if is_token(next) => position + 1,
            Some(&[b'\n', b' ', b' ', next]) if is_token(next) => position + 3,
            _ => skip_blanks(self.source, position),
        };
    }

    #[inline(always)]
    pub fn skip(&mut self, bytes: usize) {
        self.move_to(self.position + bytes);
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let is_next = self.peek() == punctuation;
        if is_next {
            self.skip(1);
        }
        is_next
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected_token(&[punctuation])) }
    }

    /// Takes these very bytes, if they come next. A shortcut for the way that LLVM prints.
    #[inline(always)]
    pub fn eat_bytes<const N: usize>(&mut self, bytes: &[u8; N]) -> bool {
        let is_next = self.rest().first_chunk() == Some(bytes);
        if is_next {
            self.skip(N);
        }
        is_next
    }

    #[inline(always)]
    pub fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let is_next = self.rest().first_chunk() == Some(word) && !is_name_byte(self.byte(self.position + N));
        if is_next {
            self.skip(N);
        }
        is_next
    }

    #[inline(always)]
    pub fn expect_word<const N: usize>(&mut self, word: &[u8; N]) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_token(word)) }
    }

    /// Takes a comma, unless an attachment follows it.
    #[inline(always)]
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut after = *self;
        let is_next = after.eat(b',') && after.peek() != b'!';
        if is_next {
            *self = after;
        }
        is_next
    }

    /// Steps through a list whose opening bracket has been taken: whether another item comes before `close`.
    #[inline(always)]
    pub fn has_item(&mut self, close: u8, is_first: &mut bool) -> Result<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if std::mem::take(is_first) || self.eat(b',') {
            return Ok(true);
        }
        Err(self.expected(&format!("`,` or `{}`", char::from(close))))
    }

    #[inline(always)]
    fn word_at(&self, position: usize) -> &'s [u8] {
        let rest = self.source.get(position..).unwrap_or_default();
        &rest[..rest.iter().position(|&byte| !is_name_byte(byte)).unwrap_or(rest.len())]
    }

    /// The keyword, number or label that comes next; empty if something else does.
    #[inline(always)]
    pub fn peek_word(&self) -> &'s [u8] {
        self.word_at(self.position)
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'s [u8] {
        let word = self.peek_word();
        self.skip(word.len());
        word
    }

    /// Takes the next word if `meaning` knows it.
    #[inline(always)]
    pub fn keyword<T>(&mut self, meaning: impl FnOnce(&'s [u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let found = meaning(word)?;
        self.skip(word.len());
        Some(found)
    }

    /// The decimal number at `start`, of at most 18 digits and with no letter attached, and where it ends.
    #[inline(always)]
    pub fn short_number_at(&self, start: usize) -> Option<(u64, usize)> {
        let bytes = self.source.get(start..start + 8).and_then(|bytes| bytes.first_chunk());
        match bytes.and_then(leading_number) {
            Some((value, length)) => Some((value.into(), start + length)),
            None if self.byte(start).is_ascii_digit() => self.longer_number_at(start),
            None => None,
        }
    }

    #[inline(never)]
    fn longer_number_at(self, start: usize) -> Option<(u64, usize)> {
        let mut value = 0u64;
        let mut end = start;
        loop {
            let byte = self.byte(end);
            if !byte.is_ascii_digit() {
                let is_short = (1..=18).contains(&(end - start));
                return (is_short && !is_name_byte(byte)).then_some((value, end));
            }
            value = value.wrapping_mul(10).wrapping_add(u64::from(byte - b'0'));
            end += 1;
        }
    }

    /// Takes a number that starts `offset` bytes on, if there is a short one.
    #[inline(always)]
    pub fn number_after(&mut self, offset: usize) -> Option<u64> {
        let (value, end) = self.short_number_at(self.position + offset)?;
        self.move_to(end);
        Some(value)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        self.number_after(0).map_or_else(|| self.long_number(), Ok)
    }

    #[cold]
    fn long_number(&mut self) -> Result<u64> {
        // A keyword may follow without a space, as in `[2x i8]`.
        let length = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        let number = str::from_utf8(&self.rest()[..length]).ok().and_then(|digits| digits.parse().ok());
        let number = number.ok_or_else(|| self.expected("a number below 2^64"))?;
        self.skip(length);
        Ok(number)
    }

    /// `(N)`.
    pub fn number_in_parentheses(&mut self) -> Result<u64> {
        self.expect(b'(')?;
        let number = self.number()?;
        self.expect(b')')?;
        Ok(number)
    }

    /// Takes a signed number, if there is a short one.
    #[inline(always)]
    pub fn short_integer(&mut self) -> Option<i64> {
        let is_negative = self.peek() == b'-';
        let magnitude = self.number_after(usize::from(is_negative))? as i64;
        Some(if is_negative { -magnitude } else { magnitude })
    }

    /// The text between quotes, with its escapes as written.
    pub fn raw_string(&mut self) -> Result<&'s [u8]> {
        let [b'"', rest @ ..] = self.rest() else { return Err(self.expected("a string")) };
        let length = memchr::memchr(b'"', rest).ok_or_else(|| self.error("the string has no closing quote"))?;
        self.skip(length + 2);
        Ok(&rest[..length])
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        unescape(self.raw_string()?, &mut text);
        Ok(text)
    }

    /// The name after the sigil at the cursor.
    #[inline(always)]
    pub fn name(&mut self) -> Result<WrittenName<'s>> {
        match self.short_number_at(self.position + 1) {
            Some((number, end)) if number < u32::MAX.into() => {
                self.move_to(end);
                Ok(WrittenName::Number(number as u32))
            }
            _ => self.text_name(1),
        }
    }

    #[inline(always)]
    pub fn name_after(&mut self, sigil: u8) -> Result<WrittenName<'s>> {
        if self.peek() == sigil { self.name() } else { Err(self.expected_name(sigil)) }
    }

    fn text_name(&mut self, offset: usize) -> Result<WrittenName<'s>> {
        // Mangled names are long, so they are passed over in strides.
        let start = self.position + offset;
        let rest = self.source.get(self.position + offset..).unwrap_or_default();
        let is_all_name = |bytes: &&[u8; 16]| bytes.iter().fold(true, |all, &byte| all & suits_name(byte));
        let strides = 16 * rest.as_chunks().0.iter().take_while(is_all_name).count();
        let word = &rest[..strides + self.word_at(start + strides).len()];
        if self.peek() == b'!' && rest.get(word.len()) == Some(&b'\\') {
            // Only the names of metadata have escapes without quotes.
            let length = rest.iter().take_while(|&&byte| is_name_byte(byte) || byte == b'\\').count();
            self.skip(offset + length);
            return Ok(WrittenName::Escaped(&rest[..length]));
        }
        if !word.is_empty() {
            self.skip(offset + word.len());
            return Ok(WrittenName::Plain(word));
        }
        if self.byte(self.position + offset) != b'"' {
            return Err(self.expected("a name"));
        }
        self.position += offset;
        let text = self.raw_string()?;
        Ok(if text.contains(&b'\\') { WrittenName::Escaped(text) } else { WrittenName::Plain(text) })
    }

    /// Takes `name:`, if that comes next.
    #[inline]
    pub fn label(&mut self) -> Option<WrittenName<'s>> {
        let mut after = *self;
        let name = match after.number_after(0) {
            Some(number) => WrittenName::Number(u32::try_from(number).ok().filter(|&number| number < u32::MAX)?),
            None if self.peek() == b'"' || is_name_byte(self.peek()) => after.text_name(0).ok()?,
            None => return None,
        };
        if !after.eat(b':') {
            return None;
        }
        *self = after;
        Some(name)
    }

    /// Passes over the brackets at the cursor and all between them.
    pub fn skip_group(&mut self, open: u8, close: u8) -> Result<()> {
        let start = *self;
        self.expect(open)?;
        let mut depth = 1usize;
        while depth > 0 {
            let Some(distance) = memchr::memchr3(open, close, b'"', self.rest()) else {
                return Err(start.error(format!("this `{}` is never closed", char::from(open))));
            };
            if !self.reach(distance) {
                continue;
            }
            match self.peek() {
                b'"' => drop(self.raw_string()?),
                byte => {
                    depth = if byte == open { depth + 1 } else { depth - 1 };
                    self.skip(1);
                }
            }
        }
        Ok(())
    }

    /// Goes `distance` bytes on, over text without strings. If that is in a comment, goes past it and returns false.
    pub fn reach(&mut self, distance: usize) -> bool {
        let passed = &self.rest()[..distance];
        let goal = self.position + distance;
        // Without block comments, only the last line matters.
        if memchr::memchr(b'/', passed).is_none() {
            self.position += memchr::memrchr2(b';', b'\n', passed).unwrap_or(distance);
        }
        while let Some(offset) = self.source.get(self.position..goal).and_then(|rest| memchr::memchr2(b';', b'/', rest))
        {
            let start = self.position + offset;
            self.position = skip_blanks(self.source, start).max(start + 1);
        }
        self.position = self.position.max(goal);
        self.position == goal
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.loc(), message)
    }

    #[cold]
    pub fn unsupported(&self, construct: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::unsupported(self.loc(), construct)
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Diagnostic {
        self.expected(&format!("`{}`", shown(token)))
    }

    #[cold]
    fn expected_name(&self, sigil: u8) -> Diagnostic {
        self.expected(&format!("a name that starts with `{}`", char::from(sigil)))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        let sigil = usize::from(matches!(self.peek(), b'%' | b'@' | b'!' | b'#'));
        let length = (sigil + self.word_at(self.position + sigil).len()).max(1);
        match self.rest().get(..length) {
            Some(token) if token[0].is_ascii_graphic() => {
                self.error(format!("expected {what}, not `{}`", shown(token)))
            }
            Some(token) => self.error(format!("expected {what}, not the byte {:#04x}", token[0])),
            None => self.error(format!("expected {what}, but the input ends")),
        }
    }
}

#[inline(never)]
fn skip_blanks(source: &[u8], mut position: usize) -> usize {
    loop {
        match source.get(position..).unwrap_or_default() {
            // LLVM pads a label with many spaces before its comment, so they are taken sixteen at a time.
            rest @ [b' ', ..] => {
                let others =
                    rest.first_chunk().map(|&bytes| u128::from_le_bytes(bytes) ^ u128::from_le_bytes([b' '; 16]));
                position += others.map_or(1, |others| others.trailing_zeros() as usize / 8);
            }
            [b'\n' | b'\t' | b'\r', ..] => position += 1,
            rest @ [b';', ..] => position += memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1),
            rest @ [b'/', b'*', ..] if let Some(length) = block_comment(rest) => position += length,
            _ => return position,
        }
    }
}

#[cold]
#[inline(never)]
fn block_comment(text: &[u8]) -> Option<usize> {
    memchr::memmem::find(&text[2..], b"*/").map(|length| length + 4)
}

/// Appends the bytes that a string's text stands for.
pub fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let [first, rest @ ..] = text {
        let (byte, rest) = match (first, rest) {
            (b'\\', [b'\\', rest @ ..]) => (b'\\', rest),
            (b'\\', [high, low, after @ ..]) => match (digit(*high), digit(*low)) {
                (Some(high), Some(low)) => (high << 4 | low, after),
                _ => (b'\\', rest),
            },
            _ => (*first, rest),
        };
        out.push(byte);
        text = rest;
    }
}
