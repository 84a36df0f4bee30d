//! Type and operation legalization: rewrites graver's IR into what a target can select.
//!
//! The target says through [`Legality`] which types it holds and which nodes it covers. Every other node is replaced
//! by simpler ones, which are then examined in turn, so each rule takes one small step:
//!
//! - `layout` says how a value of an illegal type is held in *parts*: an odd integer is promoted to a wider one, a wide
//!   one is expanded into words, and a vector is split or widened into registers, or scalarized.
//! - `integers`, `bits`, `memory`, `calls` and `vector` carry out operations on those parts.
//! - `passing` and `results` say in which pieces a value crosses a call, which is LLVM's choice and not graver's.
//! - `expand` spells an operation in terms of others, whatever its type, or calls the library.
//! - `switch` and `bulk` lower switches, and copies and fills of memory.
//!
//! This crate is internal to graver and makes no promise of stability.

mod atomics;
mod bits;
mod build;
mod bulk;
mod calls;
mod expand;
mod integer_only;
mod integers;
mod layout;
mod legality;
mod legalizer;
mod memory;
mod passing;
mod results;
mod rewriter;
mod substitutes;
mod switch;
mod vector;

pub use legality::{Legality, PassingRules, ShuffleTraits, Substitute, WideAtomics};
pub use legalizer::Legalizer;
pub use vector::{Average, shuffle_indices};
