//! Segments, thread-local variables and calls through the global offset table.
