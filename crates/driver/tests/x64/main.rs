//! Runs x86-64 code: against the interpreter for the IR's operations, and against LLVM's for the intrinsics.

#[path = "../../../legalize/tests/cases/mod.rs"]
mod cases;
mod intrinsics;
mod native;
mod operations;
mod selection;
