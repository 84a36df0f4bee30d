//! graver's x86-64 back end.
//!
//! This crate is internal to graver and makes no promise of stability.

mod features;

pub use features::Features;
