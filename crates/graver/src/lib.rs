//! An optimizing compiler back end.
