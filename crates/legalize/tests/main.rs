//! Legalizes functions for mock targets, and runs them in the interpreter before and after.

mod cases;
mod memory;
mod mock;
mod operations;
mod switches;
