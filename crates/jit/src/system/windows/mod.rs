//! Windows, on x86-64.

pub mod faults;
pub mod host;
pub mod memory;
pub mod unwinder;
