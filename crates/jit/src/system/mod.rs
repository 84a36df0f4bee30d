//! All that the linker asks of the operating system. Each system has these modules, with the same items:
//!
//! - `memory` maps, protects and frees pages.
//! - `host` finds the process's symbols, and loads libraries.
//! - `unwinder` makes generated frames known to the system's unwinder.
//! - `faults` installs the handler that implicit null checks need.
//!
//! Only Linux has the rest. Elsewhere `elsewhere` stands in for it, and refuses by name what it can't do.

#[cfg(unix)]
mod dynamic_linker;
#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(unix)]
pub(crate) mod faults;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
pub(crate) mod macos;
#[cfg(unix)]
pub(crate) mod memory;
#[cfg(unix)]
pub(crate) mod unwinder;
#[cfg(windows)]
mod windows;

#[cfg(not(target_os = "linux"))]
pub(crate) use elsewhere::{debugger, dependent_libraries, nonshared, perf, program, shared_objects, thread_locals};
#[cfg(target_os = "linux")]
pub(crate) use linux::{debugger, dependent_libraries, host, nonshared, perf, program, shared_objects, thread_locals};
#[cfg(target_os = "macos")]
pub(crate) use macos as host;
#[cfg(windows)]
pub(crate) use windows::{faults, host, memory, unwinder};

use crate::LinkError;

/// The argument for `__tls_get_addr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Key {
    /// The address of a [`thread_locals::Storage`]; for the dynamic linker, the number of a library.
    pub storage: usize,
    pub offset: usize,
}

/// Refuses what is built on Linux's conventions or its libraries.
pub(crate) fn require_linux(what: &str) -> Result<(), LinkError> {
    if cfg!(target_os = "linux") { Ok(()) } else { Err(only_on_linux(what)) }
}

fn only_on_linux(what: &str) -> LinkError {
    LinkError::Unsupported(format!("outside Linux, {what}"))
}
