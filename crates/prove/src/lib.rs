//! Proves that the combiner's rewrites refine what they replace. `docs/proofs.md` says what that covers.
//!
//! The rules are ordinary code, so it is their results that are proved: the combiner shows each rewrite to a [`Prover`],
//! which turns the nodes around it into an `obligation` and asks a [`Solver`]. A proof holds for all inputs, with the
//! constants and flags that the rewrite met. [`exhaustive`] covers all constants and flags, at four bits.
//!
//! This crate is internal to graver and makes no promise of stability.

pub mod division;
pub mod domains;
pub mod exhaustive;
mod obligation;
pub mod patterns;
mod prover;
mod report;
pub mod semantics;
mod solver;
pub mod suites;
pub mod terms;

pub use prover::{Prover, Verdict};
pub use report::Report;
pub use solver::{Answer, Solver};
