//! Where a function's code lies: in one part or, if a profile has split it, in two.

use std::ops::Range;

use graver_ir::SymbolId;

/// Its symbols stand for the code itself, even if the linker takes another definition of the function.
#[derive(Clone, Copy)]
pub(crate) struct CodePlace {
    pub start: SymbolId,
    /// The cold part's offset in the compiled function, and its start.
    pub cold: Option<(u32, SymbolId)>,
}

/// A range of a compiled function's offsets that lies in one part.
#[derive(Clone)]
pub(crate) struct CodePiece {
    pub part: SymbolId,
    /// The offset at which the part starts.
    pub base: u32,
    pub range: Range<u32>,
}

impl CodePiece {
    pub fn within_part(&self) -> (SymbolId, Range<u32>) {
        (self.part, self.range.start - self.base..self.range.end - self.base)
    }
}

impl CodePlace {
    /// The part that holds an offset, and where that part starts.
    pub fn part_at(self, offset: u32) -> (SymbolId, u32) {
        match self.cold {
            Some((base, part)) if offset >= base => (part, base),
            _ => (self.start, 0),
        }
    }

    /// `range`, cut where the cold part starts.
    pub fn pieces(self, range: Range<u32>) -> impl Iterator<Item = CodePiece> + Clone {
        let (part, base) = self.part_at(range.start);
        let cut = self.cold.filter(|&(cut, _)| range.start < cut && cut < range.end);
        let first = CodePiece { part, base, range: range.start..cut.map_or(range.end, |(cut, _)| cut) };
        let second = cut.map(|(base, part)| CodePiece { part, base, range: base..range.end });
        std::iter::once(first).chain(second)
    }
}
