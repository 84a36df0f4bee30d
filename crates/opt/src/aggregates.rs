//! Finishes the splitting of struct and array values.
//!
//! The graph has no aggregates: a reader makes one phi or select for each leaf, and forwards every `extractvalue` to
//! the leaf that it names. What is left to do is to drop the leaves that never change and those that are never read.

use graver_ir::Function;

use crate::dce::DeadCode;
use crate::edit::remove_trivial_phis;
use crate::{Context, Pass};

#[derive(Default)]
pub(crate) struct SplitAggregates {
    dead_code: DeadCode,
}

impl Pass for SplitAggregates {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        cx.analyses.need_order(f);
        for &block in cx.analyses.order(f).blocks() {
            remove_trivial_phis(f, block, || cx.rewrites.allow());
        }
        self.dead_code.run(f, cx);
    }
}
