//! COFF, for Windows: the writer, the unwind tables, and all that knows the format's numbers and its section names.

mod comdats;
mod directives;
mod file;
pub(crate) mod names;
mod unwind;
