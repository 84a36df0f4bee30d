//! graver's reference interpreter: what the IR means, and so the oracle for tests.
//!
//! A [`Machine`] runs a [`Program`], tracks poison, and stops at undefined behaviour. [`check_refinement`] runs a
//! function before and after a pass on the same generated inputs, and reports any behaviour that is new.
//!
//! Pointers are plain addresses, objects lie far apart, and there is one thread. What passes rely on is checked:
//! lifetimes, `noalias` and `readonly` parameters, `memory(...)`, alias scopes, and the types of type-based aliasing.
//!
//! This crate is internal to graver and makes no promise of stability.

mod access;
mod alias_types;
mod calls;
mod effects;
mod exceptions;
mod inputs;
mod library;
mod machine;
mod managed;
mod memory;
mod program;
mod provenance;
mod refinement;
mod scopes;
mod world;

use std::fmt;

pub use calls::{ExternalCall, Host};
pub use graver_eval::{BigInt, BigUint, Choices, Datum, Lane};
pub use machine::Machine;
pub use memory::Memory;
pub use program::Program;
pub use refinement::{Checker, Coverage, Mismatch, check_module, check_refinement};

/// Why a call did not return.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Stop {
    Undefined(&'static str),
    /// It ran out of steps or memory.
    Limit,
    /// It met something that the interpreter can't run.
    Unsupported(String),
    Trap,
    /// It called a function that doesn't return; with its first argument, for `exit`.
    Exit(u64),
    /// An exception left it.
    Unwind(u64),
    /// It deoptimized, with these arguments and then the values of the states of all its frames, outermost first.
    Deoptimized(Vec<Datum>),
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Stop::Undefined(what) => write!(out, "undefined behaviour: {what}"),
            Stop::Limit => out.write_str("out of steps or memory"),
            Stop::Unsupported(what) => write!(out, "the interpreter can't run {what}"),
            Stop::Deoptimized(_) => out.write_str("deoptimization"),
            Stop::Trap => out.write_str("a trap"),
            Stop::Exit(status) => write!(out, "exit with {status}"),
            Stop::Unwind(exception) => write!(out, "exception {exception:#x}"),
        }
    }
}

impl std::error::Error for Stop {}

/// The bits of a value that must not be poison: an address, a size or a condition.
fn definite(datum: &Datum) -> Result<u64, Stop> {
    datum.to_u64().ok_or(Stop::Undefined("poison as an address, a size or a condition"))
}
