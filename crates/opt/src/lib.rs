//! graver's analyses and passes.
//!
//! This crate is internal to graver and makes no promise of stability.
