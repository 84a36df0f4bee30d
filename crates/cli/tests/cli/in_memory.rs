//! `graver run` behaves as an executable does.
