//! What a managed runtime needs of code in memory: calls into the runtime that can look at the stack and change it,
//! and faults that stand for null checks.

mod arguments;
mod calls;
pub(crate) mod fault_sites;
mod machine;
mod stack;
mod state;
mod tables;

pub use crate::system::faults::install_fault_handler;
pub use arguments::Arguments;
pub use calls::RuntimeCall;
pub use stack::{Frame, RootKind, Stack};
pub use state::{Slot, State, VirtualFrame, VirtualObject};
pub use tables::Counts;
pub(crate) use tables::{Registration, Runtime};
