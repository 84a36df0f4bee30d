//! graver's reference interpreter.
//!
//! This crate is internal to graver and makes no promise of stability.
