//! ELF: the writer, and all that knows the format's numbers and its conventional section names.

#[cfg(feature = "compression")]
mod compression;
mod file;
pub(crate) mod names;
pub(crate) mod notes;
mod numbers;

pub use numbers::{read_reloc_kind, read_section_flags, read_section_kind};
pub(crate) use numbers::{reloc_name, section_type};
