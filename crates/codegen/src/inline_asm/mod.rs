//! What inline assembly has in common on all targets.
//!
//! graver has no assembler for text. A target turns a statement's `constraints` into operands for the allocator, and
//! afterwards fills in its `template`. The text waits in the [`Assembler`](crate::Assembler) as a piece of unknown size,
//! and all of a function's texts go to a [`TextAssembler`] at once, before branches get their lengths.

mod constraints;
mod template;

use std::sync::Arc;

use graver_ir::{Diagnostic, EntityRef, Loc, SymbolId};

pub use self::constraints::{Constraints, Request, Tied};
pub use self::template::{Piece, UNIQUE, alignment_only, pieces};
use crate::{Chunk, Reloc, RelocTarget};

const SYMBOL_PREFIX: &str = "graver.symbol.";

/// Machine code for one text.
#[derive(Default, Debug)]
pub struct Assembled {
    pub code: Chunk,
    /// What [`RelocTarget::Named`] stands for in `code`.
    pub names: Vec<Box<[u8]>>,
}

impl Assembled {
    /// Its relocations in a function that has so many bytes and names before it.
    pub(crate) fn relocs_at(&self, bytes: u32, names: u32) -> impl Iterator<Item = Reloc> {
        self.code.relocs.iter().map(move |&reloc| {
            let (target, addend) = match reloc.target {
                RelocTarget::Named(number) => (RelocTarget::Named(names + number), reloc.addend),
                RelocTarget::Code => (RelocTarget::Code, reloc.addend + i64::from(bytes)),
                target => (target, reloc.addend),
            };
            Reloc { offset: bytes + reloc.offset, target, addend, ..reloc }
        })
    }
}

pub trait TextAssembler: std::fmt::Debug + Send + Sync {
    /// Gives one result for each text. No text may refer to another's labels.
    fn assemble(&self, texts: &[(Vec<u8>, Loc)]) -> Result<Vec<Arc<Assembled>>, Diagnostic>;
}

/// What a text calls a symbol. Its own name might read as a register or an expression.
pub fn symbol_name(symbol: SymbolId) -> String {
    format!("{SYMBOL_PREFIX}{}", symbol.index())
}

/// The inverse of [`symbol_name`].
pub fn named_symbol(name: &[u8]) -> Option<SymbolId> {
    let number: u32 = str::from_utf8(name).ok()?.strip_prefix(SYMBOL_PREFIX)?.parse().ok()?;
    (number < u32::MAX).then(|| SymbolId::from_u32(number))
}
