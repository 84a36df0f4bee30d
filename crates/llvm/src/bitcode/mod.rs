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
pub use module::{BITCODE_VERSIONS, BitcodeIndex, index};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

pub fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(MAGIC) || source.starts_with(WRAPPER_MAGIC)
}

/// The stream itself. A wrapper's words are its magic, a version, and the stream's offset and size.
fn unwrapped(source: &[u8]) -> Result<&[u8], Diagnostic> {
    if !source.starts_with(WRAPPER_MAGIC) {
        return Ok(source);
    }
    let word = |index: usize| Some(u32::from_le_bytes(*source.as_chunks().0.get(index)?) as usize);
    let stream = || source.get(word(2)?..)?.get(..word(3)?);
    stream().filter(|stream| stream.starts_with(MAGIC)).ok_or_else(|| malformed(Loc::at(0), "its wrapper is wrong"))
}

#[cold]
fn malformed(loc: Loc, how: &str) -> Diagnostic {
    Diagnostic::new(loc, format!("the bitcode is malformed at byte {}: {how}", loc.offset().unwrap_or(0)))
}
