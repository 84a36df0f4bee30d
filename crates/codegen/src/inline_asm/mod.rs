//! What inline assembly has in common on all targets.
//!
//! graver has no assembler for text. A target turns a statement's `constraints` into operands for the allocator, and
//! afterwards fills in its `template`. The text waits in the [`Assembler`](crate::Assembler) as a piece of unknown
//! size, and all of a function's texts go to a [`TextAssembler`] at once, before branches get their lengths. Each comes
//! back in [`AssembledPart`]s: one for its place in the function, and one for each other section or subsection that it
//! adds to.

mod constraints;
mod lexer;
mod source;
mod template;

use std::ops::Range;
use std::sync::Arc;

use graver_ir::{Align, Diagnostic, EntityRef, Linkage, Loc, Module, SymbolId, Visibility};
use graver_platform::{RelocKind, SectionFlags, SectionKind, SymbolType};

pub use self::constraints::{Constraints, OperandRequest, Tied};
pub use self::lexer::{LineKind, lines};
pub use self::source::{StatementText, macros_defined_by, macros_left_by, with_gnu_syntax};
pub use self::template::{TemplatePiece, UNIQUE, alignment_only, pieces};

/// With a symbol's number after it, this stands for a symbol whose own name won't do.
const PLACEHOLDER_PREFIX: &str = "graver.symbol.";

/// A statement in a compiled function.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Where its first part is in the code. The code has that part's bytes, but not its relocations.
    pub offset: u32,
    pub loc: Loc,
    pub assembled: Arc<Assembled>,
}

/// All that the assembler makes of one text.
#[derive(Debug)]
pub struct Assembled {
    pub source: StatementText,
    /// The first, and only that, is [`PartHome::InLine`].
    pub parts: Vec<AssembledPart>,
    /// One for each name in [`StatementText::declared`].
    pub declarations: Vec<Declaration>,
}

/// What a statement says of a symbol that is known outside it.
#[derive(Debug)]
pub struct Declaration {
    pub name: Box<[u8]>,
    pub is_weak: bool,
    pub visibility: Visibility,
    pub definition: Option<LabelDefinition>,
}

#[derive(Debug)]
pub struct LabelDefinition {
    pub part: usize,
    pub offset: u64,
    pub size: u64,
    pub kind: SymbolType,
}

#[derive(Default, Debug)]
pub struct AssembledPart {
    pub home: PartHome,
    /// Empty if the section has no contents, only a size.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub align: Align,
    pub relocs: Vec<PartReloc>,
    /// What is not instructions, on a target whose objects say so.
    pub data: Vec<Range<u64>>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum PartHome {
    #[default]
    InLine,
    /// After the function, in its section.
    Subsection(u32),
    Section {
        name: Box<[u8]>,
        kind: SectionKind,
        flags: SectionFlags,
    },
}

#[derive(Debug)]
pub struct PartReloc {
    pub offset: u32,
    pub kind: RelocKind,
    pub target: PartReferent,
    pub addend: i64,
}

#[derive(Debug)]
pub enum PartReferent {
    Symbol(SymbolId),
    /// The module's own symbol of that name, if it has one.
    Named {
        name: Box<[u8]>,
        is_thread_local: bool,
    },
    /// A place in one of the statement's parts.
    Place {
        part: usize,
        offset: u64,
    },
}

impl Assembled {
    /// For a text that makes no bytes.
    pub(crate) fn empty(text: Vec<u8>) -> Assembled {
        Assembled {
            source: StatementText { text, ..StatementText::default() },
            parts: vec![AssembledPart::default()],
            declarations: Vec::new(),
        }
    }

    pub fn in_line(&self) -> &AssembledPart {
        &self.parts[0]
    }
}

pub trait TextAssembler: std::fmt::Debug + Send + Sync {
    /// Gives one result for each text. No text may refer to another's labels.
    fn assemble(&self, texts: &[(Vec<u8>, Loc)]) -> Result<Vec<Arc<Assembled>>, Diagnostic>;
}

/// What a text calls a symbol: its own name, unless that might read as something else or bind elsewhere.
pub fn symbol_name(module: &Module, id: SymbolId, is_keyword: impl Fn(&str) -> bool) -> String {
    let symbol = &module.symbols[id];
    let is_plain = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'))
            && !name.starts_with(PLACEHOLDER_PREFIX)
            && !is_keyword(name)
    };
    let is_exported = symbol.linkage == Linkage::External && symbol.visibility == Visibility::Default;
    let needs_local_alias = is_exported && symbol.is_dso_local && symbol.is_defined() && !module.is_executable;
    match str::from_utf8(&symbol.name).ok().filter(is_plain) {
        Some(name) if symbol.linkage != Linkage::Private && !needs_local_alias => name.into(),
        _ => format!("{PLACEHOLDER_PREFIX}{}", id.index()),
    }
}

/// The symbol that a placeholder from [`symbol_name`] stands for.
pub fn placeholder_symbol(name: &[u8]) -> Option<SymbolId> {
    let number: u32 = str::from_utf8(name).ok()?.strip_prefix(PLACEHOLDER_PREFIX)?.parse().ok()?;
    (number < u32::MAX).then(|| SymbolId::from_u32(number))
}

/// The placeholders in a text.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, SymbolId)> {
    text.match_indices(PLACEHOLDER_PREFIX).filter_map(|(start, prefix)| {
        let digits = text[start + prefix.len()..].bytes().take_while(u8::is_ascii_digit).count();
        let range = start..start + prefix.len() + digits;
        Some((range.clone(), placeholder_symbol(text[range].as_bytes())?))
    })
}
