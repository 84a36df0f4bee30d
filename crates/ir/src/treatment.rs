//! What becomes of something in the input that LLVM acts on: an attribute, a flag, a feature of the processor.

/// A row of a table that names all such things of one kind, so that none is ignored by oversight.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Treatment<T> {
    /// graver acts on it, in the way that `T` says.
    Honoured(T),
    /// Ignored. Made by [`hint`].
    Hint,
    Refused,
}

impl<T> Treatment<T> {
    /// For a switch that graver can honour in one position only.
    pub const fn refused_if(is_refused: bool) -> Treatment<T> {
        if is_refused { Treatment::Refused } else { hint("it asks for what graver does anyway") }
    }
}

/// Nothing is ignored without a reason.
#[inline(always)]
pub const fn hint<T>(_reason: &'static str) -> Treatment<T> {
    Treatment::Hint
}
