//! Mach-O, for macOS: the writer, compact unwind, and all that knows the format's numbers and its section names.
//!
//! There are no groups, and no section for each function. The linker instead cuts sections at their symbols into
//! *atoms*, which it moves and drops one by one. So no distance between two atoms is known, and every reference names
//! the atom that it leads to.

mod file;
pub(crate) mod names;
mod relocations;
mod symbols;
mod unwind;

pub(crate) use unwind::CompactFrame;

fn refusal(what: std::fmt::Arguments) -> graver_ir::Diagnostic {
    graver_ir::Diagnostic::unsupported(graver_ir::Loc::UNKNOWN, format_args!("in a Mach-O object, {what}"))
}
