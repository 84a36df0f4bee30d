//! The graver command.
