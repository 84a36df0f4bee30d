//! Writes graver's compiled functions as ELF objects.
//!
//! This crate is internal to graver and makes no promise of stability.
