//! The passes that reshape control flow.

mod chains;
mod common_code;
mod exposure;
mod forwarding;
mod hints;
mod selects;
mod simplify;
mod tables;
mod tail_calls;
mod terminators;
mod threading;

use graver_ir::analysis::{BlockOrder, refill};
use graver_ir::{Block, EntityRef, Function};

use self::simplify::SimplifyCfg;
use crate::PassInfo;

pub(crate) const PASSES: &[PassInfo] = &[
    PassInfo::new::<hints::BranchHints>("branch-hints", "Turn `llvm.expect` into branch weights"),
    PassInfo::new::<SimplifyCfg<false>>("simplify-cfg", "Fold branches, merge blocks and bypass empty ones"),
    PassInfo::new::<SimplifyCfg<true>>(
        "if-convert",
        "As simplify-cfg, and also make selects and switches of branches, and share the common code of their arms",
    ),
    PassInfo::new::<terminators::ConstantBranches>("constant-branches", "Fold only the branches on constants"),
    PassInfo::module("switch-tables", "Replace a switch among constants by arithmetic or a table", tables::run),
    PassInfo::new::<threading::ThreadJumps>("thread-jumps", "Send an edge past a branch whose outcome it decides"),
    PassInfo::new::<tail_calls::TailRecursion>("tail-recursion", "Turn a function's last call of itself into a loop"),
    PassInfo::new::<tail_calls::TailCalls>("tail-calls", "Mark the calls that can become jumps"),
];

/// The blocks that an edge leads back to: one in every cycle.
#[derive(Default)]
struct CycleHeads {
    is_head: Vec<bool>,
}

impl CycleHeads {
    fn compute(&mut self, f: &Function, order: &BlockOrder) {
        refill(&mut self.is_head, f.block_count(), false);
        for &edge in order.back_edges() {
            self.is_head[f.succ(edge).block.index()] = true;
        }
    }

    #[inline]
    fn contains(&self, block: Block) -> bool {
        self.is_head.get(block.index()) == Some(&true)
    }
}
