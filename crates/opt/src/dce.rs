//! Dead code elimination: removes the instructions that no effect depends on.
//!
//! Everything is dead until an instruction with an effect reaches it through operands, so cycles of phis go too.
//!
//! Keeps the CFG.

use graver_ir::analysis::refill;
use graver_ir::{EntityRef, Function, Value};

use crate::{Context, Pass};

#[derive(Default)]
pub(crate) struct DeadCode {
    is_live: Vec<bool>,
    /// The nodes that were not known to be live when the scan met them.
    doubtful: Vec<Value>,
    pending: Vec<Value>,
}

impl Pass for DeadCode {
    fn run(&mut self, f: &mut Function, cx: &mut Context) {
        cx.analyses.need_order(f);
        refill(&mut self.is_live, f.value_count(), false);
        self.doubtful.clear();
        // Going backwards meets every use but a back edge's before its definition.
        for &block in cx.analyses.order(f).blocks().iter().rev() {
            for node in f.nodes_reversed(block) {
                if self.is_live[node.index()] || f.has_effect(node) {
                    self.is_live[node.index()] = true;
                    f.operands(node).iter().for_each(|&operand| self.is_live[f.definer(operand).index()] = true);
                } else {
                    self.doubtful.push(node);
                }
            }
        }
        self.pending.extend(self.doubtful.iter().filter(|node| self.is_live[node.index()]));
        while let Some(node) = self.pending.pop() {
            for operand in f.operands(node).iter().map(|&operand| f.definer(operand)) {
                if !self.is_live[operand.index()] {
                    self.is_live[operand.index()] = true;
                    self.pending.push(operand);
                }
            }
        }
        self.doubtful.retain(|node| !self.is_live[node.index()]);
        if !self.doubtful.is_empty() && cx.rewrites.allow() {
            self.doubtful.iter().for_each(|&node| f.remove(node));
        }
    }
}
