//! What becomes of a node's promises (poison-generating flags and metadata) when it stands for another node, or is
//! speculated: made to run where it otherwise wouldn't.
//!
//! Flags and the facts of a memory operand were stated for one node in one place. Passes don't edit them for such a
//! change; they make it through one of these functions.

use super::{Function, Value};
use crate::{Align, MemOperand, Op, Payload};

impl Function {
    /// Removes `dropped`, and lets `kept`, which does the same, serve its users. `kept` promises only what both did.
    #[inline]
    pub fn merge_into(&mut self, kept: Value, dropped: Value) {
        self.set_flags(kept, self.flags(kept) & self.flags(dropped));
        if self.op(kept).info().payload == Payload::Memory {
            self.set_mem(kept, self.mem(kept).merged(self.mem(dropped)));
        }
        for (old, new) in self.results(dropped).zip(self.results(kept)) {
            self.replace_uses(old, new);
        }
        self.remove(dropped);
    }

    /// Readies the load `earlier`, which still runs where it did, to give its value or a part of it to `later`.
    #[inline]
    pub fn share_load(&mut self, earlier: Value, later: Value) {
        let mut operand = self.mem(earlier).with_value_facts_of_both(self.mem(later));
        if self.ty(earlier) != self.ty(later) {
            // A poison byte that `later` doesn't read must not spoil those that it does.
            operand = operand.without_value_facts().with_bytewise(true);
        }
        self.set_mem(earlier, operand);
    }

    /// Moves `node` in front of `anchor`, where it may run although it wouldn't have. It must be harmless there.
    /// Flags stay, since a broken one only gives poison to users that don't run.
    #[inline]
    pub fn speculate(&mut self, anchor: Value, node: Value) {
        if self.op(node) == Op::Load {
            self.set_mem(node, self.mem(node).speculated());
        }
        self.move_before(anchor, node);
    }

    /// The operand for a new access that does the work of all of `parts`, which are simple.
    pub fn joint_operand(&self, parts: impl IntoIterator<Item = Value>, align: Align) -> MemOperand {
        let is_bytewise = parts.into_iter().any(|part| self.mem(part).is_bytewise());
        MemOperand::aligned(align).with_bytewise(is_bytewise)
    }
}
