//! Runs x86-64 code against the interpreter.

#[path = "../../../legalize/tests/cases/mod.rs"]
mod cases;
mod native;
mod operations;
mod runner;
mod selection;
