//! Reads and prints LLVM IR for graver.
//!
//! This crate is internal to graver and makes no promise of stability.
