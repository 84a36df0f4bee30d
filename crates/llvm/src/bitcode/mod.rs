//! Reads LLVM's bitcode.
//!
//! A file numbers its values: first the globals, then the module's constants, and in a body the parameters, the body's
//! constants and the results of its instructions. The importer's constants get those very numbers.

mod attributes;
mod body;
mod codes;
mod constants;
mod debug;
mod globals;
mod instructions;
mod metadata;
mod module;
mod stream;
mod types;

use graver_ir::{Diagnostic, Loc};

pub use body::{BitcodeBuffers, read_body};
pub use module::{BitcodeIndex, index};

pub fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(b"BC\xc0\xde")
}

#[cold]
fn malformed(loc: Loc, how: &str) -> Diagnostic {
    Diagnostic::new(loc, format!("the bitcode is malformed at byte {}: {how}", loc.offset().unwrap_or(0)))
}
