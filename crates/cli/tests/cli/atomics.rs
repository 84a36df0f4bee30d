//! Atomic accesses of every size and alignment.
