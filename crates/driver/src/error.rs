//! The error that users see: a message with its place in the source.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use graver_ir::{Diagnostic, Loc};

use crate::{Failure, reader};

/// LLVM IR, as text or bitcode, and the name that messages give it.
#[derive(Clone, Copy)]
pub struct Source<'s> {
    pub name: &'s str,
    pub bytes: &'s [u8],
}

impl Source<'_> {
    /// Which of a module's inputs a position lies in, and where in that.
    pub(crate) fn find(sources: &[Source], position: Loc) -> Option<(usize, usize)> {
        let mut offset = position.offset()?;
        for (index, source) in sources.iter().enumerate() {
            match offset.checked_sub(source.bytes.len() + 1) {
                Some(beyond) => offset = beyond,
                None => return Some((index, offset)),
            }
        }
        None
    }
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The IR or an option is malformed, or the builder was misused.
    Invalid,
    /// The IR is valid, but graver can't compile it.
    Unsupported,
    /// A symbol is missing, or is out of reach.
    Link,
    /// The operating system, or a program that graver needs, failed.
    System,
    /// A bug in graver.
    Internal,
}

/// Why graver could not do what was asked. It displays as a compiler's message, with the line of source if there is
/// one.
#[derive(Clone)]
pub struct Error(Box<ErrorDetails>);

#[derive(Clone)]
struct ErrorDetails {
    kind: ErrorKind,
    diagnostic: Diagnostic,
    file: Option<String>,
    place: Option<TextPosition>,
}

#[derive(Clone)]
pub(crate) struct TextPosition {
    line: usize,
    pub column: usize,
    /// The line, and the culprit in it.
    excerpt: Option<(String, std::ops::Range<usize>)>,
}

/// The most bytes of a line that are kept on each side of an error, since a line can be gigabytes long.
const EXCERPT_REACH: usize = 100_000;

impl TextPosition {
    pub fn find(bytes: &[u8], offset: usize) -> TextPosition {
        let (before, after) = bytes.split_at(offset.min(bytes.len()));
        let before = before.strip_prefix("\u{feff}".as_bytes()).unwrap_or(before);
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let head = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let tail = after.split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default();
        let starts_character = |byte: u8| byte & 0xc0 != 0x80;
        let column = 1 + head.iter().filter(|&&byte| starts_character(byte)).count();

        let excerpt = (head.len() <= EXCERPT_REACH).then(|| {
            let head = printable(head);
            let tail = printable(&tail[..tail.len().min(EXCERPT_REACH)]);
            let token = tail.find(|c: char| !c.is_alphanumeric() && !"%@!#$._-".contains(c)).unwrap_or(tail.len());
            let culprit = head.len()..head.len() + token;
            (head + &tail, culprit)
        });
        TextPosition { line, column, excerpt }
    }
}

/// Input must not be able to steer the terminal.
pub fn printable(bytes: &[u8]) -> String {
    let safe = |c: char| {
        if c == '\t' {
            ' '
        } else if c.is_control() {
            char::REPLACEMENT_CHARACTER
        } else {
            c
        }
    };
    String::from_utf8_lossy(bytes).chars().map(safe).collect()
}

impl Failure {
    /// Finds the failure's place in a module's only input.
    pub fn locate(self, source: Source) -> Error {
        let offset = self.diagnostic.loc().offset();
        self.at_offset(source, offset)
    }

    /// Finds the failure's place in a module that has code from several inputs.
    pub fn locate_among(self, sources: &[Source]) -> Error {
        match (Source::find(sources, self.diagnostic.loc()), sources) {
            (Some((index, offset)), _) => self.at_offset(sources[index], Some(offset)),
            (None, &[only]) => self.at_offset(only, None),
            (None, _) => self.unlocated(),
        }
    }

    pub fn at_offset(self, source: Source, offset: Option<usize>) -> Error {
        let place = match offset {
            Some(offset) if !reader::is_bitcode(source.bytes) => Some(TextPosition::find(source.bytes, offset)),
            _ => None,
        };
        self.into_error(Some(source.name.into()), place)
    }

    /// Blames a line of a file that is not at hand, such as the caller of a builder.
    pub fn at(self, caller: &std::panic::Location) -> Error {
        let place = TextPosition { line: caller.line() as usize, column: caller.column() as usize, excerpt: None };
        self.into_error(Some(caller.file().into()), Some(place))
    }

    pub fn unlocated(self) -> Error {
        self.into_error(None, None)
    }

    fn into_error(self, file: Option<String>, place: Option<TextPosition>) -> Error {
        Error(Box::new(ErrorDetails { kind: self.kind, diagnostic: self.diagnostic, file, place }))
    }
}

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, in one line and without its place.
    pub fn message(&self) -> &str {
        self.0.diagnostic.message()
    }

    /// The function of the module in which it went wrong.
    pub fn function(&self) -> Option<&str> {
        self.0.diagnostic.function()
    }

    /// The file, line and column, counted from 1: in the text of a module that was read, or in the Rust program that
    /// called the builder.
    pub fn location(&self) -> Option<(&str, usize, usize)> {
        let file = self.0.file.as_deref()?;
        let place = self.0.place.as_ref()?;
        Some((file, place.line, place.column))
    }

    /// As the error displays, but with a terminal's colours.
    pub fn to_colored_string(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let ErrorDetails { diagnostic, file, place, .. } = &*self.0;
        let group = Group::with_title(Level::ERROR.primary_title(printable(diagnostic.to_string().as_bytes())));
        let group = match (file.as_ref().map(|file| printable(file.as_bytes())), place) {
            (None, _) => group,
            (Some(file), None) => group.element(Origin::path(file)),
            (Some(file), Some(TextPosition { line, column, excerpt: None })) => {
                group.element(Origin::path(file).line(*line).char_column(*column))
            }
            (Some(file), Some(TextPosition { line, excerpt: Some((text, culprit)), .. })) => {
                let mark = AnnotationKind::Primary.span(culprit.clone());
                group.element(Snippet::source(text).path(file).line_start(*line).annotation(mark))
            }
        };
        let origin = diagnostic.origin().map(|origin| format!("it comes from {}", printable(origin.as_bytes())));
        let group = group.elements(origin.map(|origin| Level::NOTE.message(origin)));
        let help = diagnostic.help().map(|help| Level::HELP.message(printable(help.as_bytes())));
        renderer.render(&[group.elements(help)])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.render(&Renderer::plain()))
    }
}

/// As it displays, so that `unwrap` and `main` show something readable.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}
