//! Reads and prints LLVM IR for graver.
//!
//! Reading has two phases. [`index`] takes in all of a module but its bodies, and notes where those lie. Then any
//! number of threads, each with a [`BodyReader`], read the bodies that they want.
//!
//! This crate is internal to graver and makes no promise of stability.

mod bitcode;
mod import;
pub mod limits;
mod print;
mod text;

use graver_ir::{Bodies, Diagnostic, Function, Loc, Module, SymbolId, Verifier};

pub use bitcode::{BITCODE_VERSIONS, is_bitcode};
pub use import::supported_intrinsics;
pub use print::{print_function, print_instructions, print_module};

/// Where a module's bodies are, and what their names mean.
pub struct BodyIndex<'s>(Format<'s>);

enum Format<'s> {
    Text(&'s [u8], Box<text::TextIndex>),
    Bitcode(Box<bitcode::BitcodeIndex<'s>>),
}

impl BodyIndex<'_> {
    /// The functions that have a body, in the order of the input.
    pub fn functions(&self) -> &[SymbolId] {
        match &self.0 {
            Format::Text(_, index) => &index.declarations.functions,
            Format::Bitcode(index) => &index.declarations.functions,
        }
    }

    /// The bytes of input that a body takes.
    pub fn size(&self, function: SymbolId) -> usize {
        match &self.0 {
            Format::Text(_, index) => index.bodies[function].span.len(),
            Format::Bitcode(index) => index.size(function),
        }
    }
}

/// Reads all of a module but its bodies, from text or from bitcode.
pub fn index(source: &[u8]) -> Result<(Module, BodyIndex<'_>), Diagnostic> {
    if source.len() > limits::MAX_INPUT_SIZE {
        return Err(Diagnostic::unsupported(Loc::UNKNOWN, "input of 2 GiB or more"));
    }
    let (mut module, format) = if is_bitcode(source) {
        let (module, index) = bitcode::index(source)?;
        (module, Format::Bitcode(index.into()))
    } else {
        let (module, index) = text::index(source)?;
        (module, Format::Text(source, index.into()))
    };
    module.position_count = source.len() + 1;
    Ok((module, BodyIndex(format)))
}

/// One thread's buffers for reading bodies.
#[derive(Default)]
pub struct BodyReader {
    importing: import::BodyBuffers,
    text: text::TextBuffers,
    bitcode: bitcode::BitcodeBuffers,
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
        let BodyReader { importing, text, bitcode, verifier } = self;
        match &index.0 {
            Format::Text(source, index) => text::read_body(source, module, index, function, importing, text, f),
            Format::Bitcode(index) => bitcode::read_body(module, index, function, importing, bitcode, f),
        }
        .and_then(|()| {
            verifier.check_written(module, function, f).map_err(|error| {
                let place = f.locations.place(error.loc());
                error.with_origin(module, place)
            })
        })
        .map_err(|error| error.in_function(&module.symbols[function].name))
    }
}

/// Reads and verifies a whole module.
pub fn read(source: &[u8]) -> Result<(Module, Bodies), Diagnostic> {
    let (module, index) = index(source)?;
    let mut reader = BodyReader::default();
    let mut bodies = Bodies::new();
    let mut f = Function::default();
    for &function in index.functions() {
        reader.read(&module, &index, function, &mut f)?;
        bodies[function] = Some(Box::new(f.clone()));
    }
    Ok((module, bodies))
}
