//! What is built on glibc, its dynamic linker, and Linux's tools.

pub mod debugger;
pub mod dependent_libraries;
pub mod host;
pub mod nonshared;
pub mod perf;
pub mod program;
pub mod shared_objects;
pub mod thread_locals;
