//! Takes a module through graver's phases, on any number of threads: read, optimize, legalize, generate, write.
//!
//! The `graver` crate and the `graver` command are both thin layers over a [`Session`].
//!
//! This crate is internal to graver and makes no promise of stability.

mod bindings;
#[cfg(feature = "assembly")]
mod disassembly;
mod early_code;
mod error;
mod failure;
mod features;
mod lazy;
mod link;
mod output;
mod phases;
mod profile;
mod reader;
mod remarks;
mod schedule;
mod session;
mod stored;
mod system_assembler;
mod targets;
mod warnings;
mod worker;

pub use error::{Error, ErrorKind, Source, printable};
pub use failure::Failure;
pub use lazy::Pieces;
pub use link::link_sources;
pub use output::Compiled;
pub use phases::Parallelism;
pub use profile::{Profiling, read_profile};
pub use remarks::RemarkPrinter;
pub use session::{Input, Session, Settings, Unit};
pub use stored::link_stored;
pub use targets::platform_for;
pub use warnings::{Warning, WarningKind};
pub use worker::Buffers;
