//! graver's analyses and passes.
//!
//! An [`Optimizer`] belongs to one thread, and takes each function through the [`Stage`]s of the pipeline. Whoever
//! owns the threads calls, in this order, [`Optimizer::shrink`] for each body, [`Optimizer::plan`],
//! [`Optimizer::optimize`] for each function of the [`Program`], [`Program::into_live_bodies`], and then
//! [`Optimizer::finish`] and [`Optimizer::prepare`] for each body that is left.
//!
//! This crate is internal to graver and makes no promise of stability.

mod aggregates;
mod analysis;
mod bits;
mod cfg;
mod combine;
mod constant_queries;
mod constant_tables;
mod coroutines;
mod dce;
mod duplicate;
mod edit;
mod interprocedural;
mod keep_addresses;
mod lanes;
mod loops;
mod managed;
mod memory;
mod object_size;
mod optimizer;
mod pass;
mod pending;
mod pipeline;
pub mod profile;
mod ranges;
mod remarks;
mod rewrites;
mod slp;
mod sroa;
mod ssa;
mod vector_plan;

pub use combine::{COMBINER_RULES, Rewrite, RewriteWatcher};
pub use interprocedural::Program;
pub use optimizer::{Buffers, Observer, Optimizer, Settings};
pub use pass::{Context, Pass, PassInfo};
pub use pipeline::{Functions, Level, PIPELINE, Stage, Step, find_pass, passes};
pub use remarks::{Outcome, Remark, RemarkLog, Remarks, Topic};
pub use rewrites::{RewriteLimit, Rewrites};
