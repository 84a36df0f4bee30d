//! Links objects in memory. This crate is the home of graver's `unsafe` code.
//!
//! A [`Linker`] gives each object whole pages of a pool, binds its undefined symbols, and returns an [`Image`], which
//! undoes all of that when the last reference to it goes. No page is ever both writable and executable. A
//! [`Program`] is an image that takes over the process.
//!
//! This crate is internal to graver and makes no promise of stability.

mod a64;
mod binder;
mod boundaries;
mod details;
mod entries;
mod exports;
mod image;
mod lazy;
mod lines;
mod linker;
mod machine;
pub mod managed;
mod pages;
mod placement;
mod relocate;
mod stored;
mod structors;
mod symbol_map;
mod system;
mod x64;

pub use boundaries::is_boundary;
pub use details::Details;
pub use entries::Entry;
pub use exports::Loaded;
pub use image::Image;
pub use lazy::{LazyError, LazyFunction, LazyModule, Part, PartCompiler};
pub use linker::{Linker, Resolver, loosen_bindings};
pub use stored::{Requirements, StoredError, store, with_stored};
pub use symbol_map::{CodeSymbol, SourceFrame};
pub use system::dependent_libraries::dependent_library_file;
pub use system::host::load_library;
pub use system::program::{InitialState, MainArguments, Program};

use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Debug)]
pub enum LinkError {
    Undefined(Vec<u8>),
    /// A reference that was compiled for a symbol nearby.
    OutOfReach(Vec<u8>),
    Unsupported(String),
    System(std::io::Error),
}

impl LinkError {
    /// The name of the symbol to blame.
    pub fn symbol(&self) -> Option<&[u8]> {
        if let LinkError::Undefined(name) | LinkError::OutOfReach(name) = self { Some(name) } else { None }
    }
}

impl std::fmt::Display for LinkError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            LinkError::Undefined(name) => write!(out, "nothing defines `{}`", name.escape_ascii()),
            LinkError::OutOfReach(name) => write!(out, "`{}` is too far for a relative address", name.escape_ascii()),
            LinkError::Unsupported(what) => write!(out, "{what} is not supported in memory"),
            LinkError::System(error) => write!(out, "cannot load the code: {error}"),
        }
    }
}

impl From<std::io::Error> for LinkError {
    fn from(error: std::io::Error) -> LinkError {
        LinkError::System(error)
    }
}

/// No user code runs while what a lock of this crate guards is half changed, so a poisoned one is as good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
