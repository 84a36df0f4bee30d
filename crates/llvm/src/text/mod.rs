//! Reads LLVM's text form.
//!
//! [`index`] parses all but the bodies, of which it only finds the ends. Types, constants and attributes occur both
//! there and in bodies, so their parsers are generic over a [`NameScope`], which says what names mean.

mod attributes;
mod body;
mod calls;
mod constants;
mod cursor;
mod debug;
mod globals;
mod instructions;
mod metadata;
mod module;
mod names;
mod numbers;
mod shortcuts;
mod types;
mod undeclared;

use graver_ir::{Diagnostic, Loc};

pub use body::{TextBuffers, read_body};
pub use cursor::is_name_byte;
pub use module::{TextIndex, index};

use crate::import::{Constants, GlobalId, LlvmType, Result, Types};
use crate::limits::MAX_NESTING;
use cursor::Cursor;
use names::WrittenName;

/// In a module, a name may be defined later; in a body, the module's names are all known.
trait NameScope {
    fn types(&mut self) -> &mut Types;
    fn constants(&mut self) -> &mut Constants;
    fn named_type(&mut self, name: WrittenName<'_>, loc: Loc) -> Result<LlvmType>;
    fn global(&mut self, name: WrittenName<'_>, loc: Loc) -> Result<GlobalId>;
    /// The number of the label for a block whose address is taken.
    fn label(&mut self, function: GlobalId, block: WrittenName<'_>, loc: Loc) -> Result<u32>;
}

struct Parser<'s, S> {
    text: Cursor<'s>,
    scope: S,
    depth: u32,
}

impl<S> Parser<'_, S> {
    /// Runs a parser that may call itself.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(self.text.unsupported(format!("nesting more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }
}

#[cold]
fn undefined(sigil: char, name: WrittenName<'_>, loc: Loc) -> Diagnostic {
    Diagnostic::new(loc, format!("`{sigil}{name}` is not defined"))
}

#[cold]
fn defined_twice(sigil: char, name: WrittenName<'_>, loc: Loc) -> Diagnostic {
    Diagnostic::new(loc, format!("`{sigil}{name}` is defined twice"))
}
