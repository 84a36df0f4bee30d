//! graver's x86-64 back end: `select` chooses instructions, and `encode` writes them once they have registers.
//!
//! This crate is internal to graver and makes no promise of stability.

mod abi;
mod backend;
mod costs;
mod encode;
mod features;
mod inline_asm;
mod inst;
mod legality;
mod opcodes;
mod protector;
mod registers;
mod select;
mod target;
mod upper_registers;
mod vector;

pub use features::Features;
pub use target::X64;
