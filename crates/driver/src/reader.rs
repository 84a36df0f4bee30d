//! The readers of LLVM IR, which a build may leave out. Then no input can be indexed, so nothing else is ever reached.

#[cfg(feature = "llvm")]
pub(crate) use graver_llvm::{BodyIndex, BodyReader, index, is_bitcode, read};

#[cfg(not(feature = "llvm"))]
pub(crate) use self::absent::{BodyIndex, BodyReader, index, is_bitcode, read};

#[cfg(not(feature = "llvm"))]
mod absent {
    use std::convert::Infallible;

    use graver_ir::{Bodies, Diagnostic, Function, Loc, Module, SymbolId};

    pub struct BodyIndex<'s>(&'s Infallible);

    #[derive(Default)]
    pub struct BodyReader {}

    fn refusal() -> Diagnostic {
        Diagnostic::unsupported(Loc::UNKNOWN, "without the cargo feature `llvm`, LLVM IR")
    }

    pub fn index(_: &[u8]) -> Result<(Module, BodyIndex<'_>), Diagnostic> {
        Err(refusal())
    }

    pub fn read(_: &[u8]) -> Result<(Module, Bodies), Diagnostic> {
        Err(refusal())
    }

    /// No input has been read.
    pub fn is_bitcode(_: &[u8]) -> bool {
        false
    }

    impl BodyIndex<'_> {
        pub fn functions(&self) -> &[SymbolId] {
            match *self.0 {}
        }

        pub fn size(&self, _: SymbolId) -> usize {
            match *self.0 {}
        }
    }

    impl BodyReader {
        pub fn read(&mut self, _: &Module, index: &BodyIndex, _: SymbolId, _: &mut Function) -> Result<(), Diagnostic> {
            match *index.0 {}
        }
    }
}
