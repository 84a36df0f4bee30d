//! Reads and prints LLVM IR for graver.
//!
//! Reading has two phases. [`index`] takes in all of a module but its bodies, and notes where those lie. Then any
//! number of threads, each with a [`BodyReader`], read the bodies that they want.
//!
//! This crate is internal to graver and makes no promise of stability.

mod import;
pub mod limits;
mod print;
mod text;

use graver_ir::{Bodies, Diagnostic, Function, Loc, Module, SymbolId, Verifier};

pub use import::supported_intrinsics;
pub use print::{Numbering, print_function, print_function_numbered, print_module};

/// Where a module's bodies are, and what their names mean.
pub struct BodyIndex<'s> {
    source: &'s [u8],
    text: text::TextIndex,
}

impl BodyIndex<'_> {
    /// The functions that have a body, in the order of the input.
    pub fn functions(&self) -> &[SymbolId] {
        &self.text.declarations.functions
    }

    /// The bytes of input that a body takes.
    pub fn size(&self, function: SymbolId) -> usize {
        self.text.bodies[function].0.range().len()
    }
}

/// Reads all of a module but its bodies.
pub fn index(source: &[u8]) -> Result<(Module, BodyIndex<'_>), Diagnostic> {
    if source.len() > limits::MAX_INPUT_SIZE {
        return Err(Diagnostic::unsupported(Loc::UNKNOWN, "input of 4 GiB or more"));
    }
    let (module, text) = text::index(source)?;
    Ok((module, BodyIndex { source, text }))
}

/// One thread's buffers for reading bodies.
#[derive(Default)]
pub struct BodyReader {
    importing: import::BodyBuffers,
    text: text::TextBuffers,
    verifier: Verifier,
}

impl BodyReader {
    /// Makes `f` the body of `function`, one of [`BodyIndex::functions`], and verifies it.
    pub fn read(
        &mut self,
        module: &Module,
        index: &BodyIndex<'_>,
        function: SymbolId,
        f: &mut Function,
    ) -> Result<(), Diagnostic> {
        text::read_body(index.source, module, &index.text, function, (&mut self.importing, &mut self.text), f)
            .and_then(|()| self.verifier.check_input(module, f))
            .map_err(|error| error.in_function(&module.symbols[function].name))
    }
}

/// Reads and verifies a whole module.
pub fn read(source: &[u8]) -> Result<(Module, Bodies), Diagnostic> {
    let (module, index) = index(source)?;
    let (mut reader, mut bodies, mut f) = (BodyReader::default(), Bodies::new(), Function::default());
    for &function in index.functions() {
        reader.read(&module, &index, function, &mut f)?;
        bodies[function] = Some(Box::new(f.clone()));
    }
    Ok((module, bodies))
}
