//! What inline assembly has in common on all targets.
//!
//! graver has no assembler for text. A target turns a statement's `constraints` into operands for the allocator, and
//! afterwards fills in its `template`. The text waits in the [`Assembler`](crate::Assembler) as a piece of unknown
//! size, and all of a function's texts go to a [`TextAssembler`] at once, before branches get their lengths. Each comes
//! back in [`AssembledPart`]s: one for its place in the function, and one for each other section or subsection that it
//! adds to.
//!
//! A statement that depends on assembly outside itself, or reaches further than parts can tell, is only measured here.
//! It is [`InPlace`]: the whole object then goes through the assembler, with the statement's text where it belongs.

mod constraints;
mod lexer;
mod source;
mod syntax;
mod template;

use std::ops::Range;
use std::sync::Arc;

use graver_ir::{Align, Diagnostic, EntityRef, Linkage, Loc, Module, SymbolId, Visibility};
use graver_platform::{RelocKind, SectionFlags, SectionKind, SymbolType};

pub use self::constraints::{Constraints, OperandRequest, Tied};
pub use self::lexer::{Line, lines};
pub use self::source::{Definitions, StatementText};
pub use self::syntax::with_gnu_syntax;
pub use self::template::{TemplatePiece, UNIQUE, alignment_only, pieces};

/// With a symbol's number after it, this stands for a symbol whose own name won't do.
const PLACEHOLDER_PREFIX: &str = "graver.symbol.";
/// With a number after it, this stands for that label of an `asm goto`.
const EXIT_PREFIX: &str = "graver.exit.";

/// A statement in a compiled function.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Where its first part is in the code. The code has that part's bytes, but not its relocations.
    pub offset: u32,
    pub loc: Loc,
    pub assembled: Arc<Assembled>,
    /// Where in the code each label of an `asm goto` leads.
    pub exits: Vec<u32>,
}

/// All that the assembler makes of one text.
#[derive(Debug)]
pub struct Assembled {
    pub source: StatementText,
    /// The first, and only that, is [`PartHome::InLine`].
    pub parts: Vec<AssembledPart>,
    /// One for each name in [`StatementText::declared`].
    pub declarations: Vec<Declaration>,
    /// The unwind table that its `.cfi` directives give, if it has any. They start from a frame address with the offset
    /// [`UNKNOWN_FRAME_OFFSET`].
    pub frame_table: Vec<u8>,
    /// With this, it has no declarations, no relocations and only one part, whose bytes are a guess.
    pub in_place: Option<InPlace>,
}

/// Stands for the offset of the frame's address where a statement starts. It is so large that whatever the assembler
/// derives from it can be told from an offset that the statement gives.
pub const UNKNOWN_FRAME_OFFSET: i32 = 1 << 30;

/// What is known of a statement that must be assembled in its place.
#[derive(Debug)]
pub struct InPlace {
    /// Completes "inline assembly …".
    pub reason: String,
    /// The symbols that it may refer to.
    pub referents: Vec<PartReferent>,
    /// The sections that it may add to.
    pub sections: Vec<Box<[u8]>>,
    /// The macros, variables and register aliases that it takes from other statements.
    pub borrowed: Vec<String>,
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
    /// The label of an `asm goto` with this number.
    Exit(usize),
}

impl PartReferent {
    /// What a name that the text doesn't define stands for.
    pub fn named(name: &[u8], is_thread_local: bool) -> PartReferent {
        let exit = || str::from_utf8(name).ok()?.strip_prefix(EXIT_PREFIX)?.parse().ok().map(PartReferent::Exit);
        let reserved = placeholder_symbol(name).map(PartReferent::Symbol).or_else(exit);
        reserved.unwrap_or_else(|| PartReferent::Named { name: name.into(), is_thread_local })
    }
}

impl Assembled {
    /// For a text that makes no bytes.
    pub(crate) fn empty(text: Vec<u8>) -> Assembled {
        Assembled {
            source: StatementText { text, ..StatementText::default() },
            parts: vec![AssembledPart::default()],
            declarations: Vec::new(),
            frame_table: Vec::new(),
            in_place: None,
        }
    }

    pub fn in_line(&self) -> &AssembledPart {
        &self.parts[0]
    }

    /// All that it refers to.
    pub fn referents(&self) -> impl Iterator<Item = &PartReferent> {
        let relocated = self.parts.iter().flat_map(|part| &part.relocs).map(|reloc| &reloc.target);
        relocated.chain(self.in_place.iter().flat_map(|in_place| &in_place.referents))
    }
}

pub trait TextAssembler: std::fmt::Debug + Send + Sync {
    /// Gives one result for each text.
    fn assemble(&self, texts: &[(Vec<u8>, Loc)]) -> Result<Vec<Arc<Assembled>>, Diagnostic>;
}

/// What a text calls a symbol: its own name, unless that might read as something else or bind elsewhere.
pub fn symbol_name(module: &Module, id: SymbolId, is_keyword: impl Fn(&str) -> bool) -> String {
    let symbol = &module.symbols[id];
    let is_plain = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'))
            && !name.starts_with(PLACEHOLDER_PREFIX)
            && !name.starts_with(EXIT_PREFIX)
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

/// What a text calls the label of an `asm goto` with this number.
pub fn exit_name(label: usize) -> String {
    format!("{EXIT_PREFIX}{label}")
}

/// The placeholders in a text, for symbols and for labels, in order.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, PartReferent)> {
    text.match_indices("graver.").filter_map(|(start, _)| {
        let prefix = [PLACEHOLDER_PREFIX, EXIT_PREFIX].into_iter().find(|prefix| text[start..].starts_with(prefix))?;
        let digits = text[start + prefix.len()..].bytes().take_while(u8::is_ascii_digit).count();
        let range = start..start + prefix.len() + digits;
        match PartReferent::named(text[range.clone()].as_bytes(), false) {
            PartReferent::Named { .. } => None,
            referent => Some((range, referent)),
        }
    })
}
