//! Strip mining, which unroll-and-jam and outer-loop vectorization share: the new version takes the root's iterations
//! several at a time, and the original takes those that are left over.

use graver_ir::{Function, IntPred, Op, Value};

use super::nest::Nest;
use super::version::{Threshold, Version};
use crate::duplicate::Cloner;

/// The iterations that must share the cost of the checks.
pub(super) const MIN_TOTAL_TRIPS: u32 = 128;

#[derive(Clone, Copy)]
pub(super) struct Strips {
    /// Code after the root uses its values, so the original must do the last iteration.
    leaves_last: bool,
}

impl Strips {
    pub fn of(f: &Function, nest: &Nest) -> Strips {
        let trace = &nest.trace;
        let root = &trace.loops[0];
        let shape = &root.shape;
        let is_side_exit = |block| f.single_pred(block).is_some_and(|pred| shape.contains(pred) && pred != shape.latch);
        let is_used_after = |value| {
            f.uses(value).any(|slot| match f.use_block(slot) {
                block if block == shape.latch => !shape.contains(f.block(f.user(slot))),
                block => !shape.contains(block) && !is_side_exit(block),
            })
        };
        Strips { leaves_last: trace.steps.iter().flat_map(|&step| trace.results(f, step)).any(is_used_after) }
    }

    /// For at least one strip of this width.
    pub fn threshold(self, width: u32) -> Threshold {
        Threshold { root_trips: width + u32::from(self.leaves_last), total_trips: MIN_TOTAL_TRIPS }
    }

    /// How many iterations the strips of a width, which is a power of two, can cover.
    pub fn covered(self, f: &mut Function, version: &Version, width: u32) -> Value {
        let available = if self.leaves_last { version.unknowns.lasts[0] } else { version.trip_count(f, 0) };
        version.builder(f).binary_imm(Op::And, available, -i64::from(width))
    }

    /// `cloner` has the values of the last iteration that was done.
    pub fn finish(self, f: &mut Function, version: Version, cloner: &Cloner, done: Value) {
        let count = version.trip_count(f, 0);
        let is_finished = (!self.leaves_last).then(|| version.builder(f).icmp(IntPred::Eq, done, count));
        version.resume(f, cloner, done, is_finished);
    }
}
