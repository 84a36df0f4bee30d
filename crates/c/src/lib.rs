//! The C API, over the Rust one. The comments on its items become those of `include/graver.h`.
//!
//! Every function's safety argument is the header's: a pointer is null, or is valid for what its type says.

#![expect(unsafe_code, reason = "C hands over raw pointers")]
#![expect(clippy::missing_safety_doc, reason = "the header states one contract for all functions")]

mod buffer;
mod error;
mod handle;
mod jit;
mod module;
mod options;

use std::ffi::c_char;

pub use self::buffer::*;
pub use self::error::*;
pub use self::jit::*;
pub use self::module::*;
pub use self::options::*;

/// The library's version, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn graver_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
