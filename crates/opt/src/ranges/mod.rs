//! The ranges in which integers lie at a point of a function, and the pass that makes use of them.

mod facts;
mod induction;
mod order;
mod propagate;
mod simplify;

pub(crate) use facts::{RangeFacts, is_tracked};
pub(crate) use propagate::Propagate;
