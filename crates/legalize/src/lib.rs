//! Rewrites graver's IR into what a target can select.
//!
//! This crate is internal to graver and makes no promise of stability.

mod legality;

pub use legality::Legality;
