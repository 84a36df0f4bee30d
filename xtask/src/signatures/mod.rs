//! Random signatures, for checking that two compilers call each other's code alike.
//!
//! Each function is called once with known values. The callee checks its parameters; the caller checks the result, and
//! the values that it has kept in registers meanwhile. The two sides are separate files, so either can be compiled by
//! either compiler. The program prints the number of each function that is called wrongly, and then [`LAST_LINE`].

mod c;
mod ir;

pub use c::{Dialect, in_c};
pub use ir::in_ir;

pub const LAST_LINE: &str = "done\n";

/// The rest of the program, in C.
pub const SUPPORT: &str = include_str!("support.c");

/// How many integers, and how many doubles, a caller keeps across the call.
const KEPT_VALUES: usize = 10;

pub struct Sides {
    /// `c` or `ll`.
    pub extension: &'static str,
    pub callees: String,
    pub callers: String,
}
