//! graver's target-neutral code generator.
//!
//! This crate is internal to graver and makes no promise of stability.

mod compiled;
mod target;

pub use compiled::{Chunk, CompiledFunction, Handler, Reloc, RelocTarget, UnwindStep};
pub use target::{Arch, Generator, Options, Target};
