//! The intervals in which integers lie, and the pass that makes use of them.

mod facts;
mod interval;
mod propagate;
pub(crate) mod transfer;

pub(crate) use facts::{Facts, is_tracked};
pub(crate) use interval::Interval;
pub(crate) use propagate::Propagate;
