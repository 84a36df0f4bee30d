//! What becomes of bindings when the graph changes.
//!
//! - A binding follows its operand's replacement, and stays at its point when the nodes around it move or go.
//! - What a block assigns is unknown in its successors once it is bypassed or removed.
//! - A loop may be replaced by other code, so what it assigns is unknown from the end of its preheader.
//! - An instruction that moves takes the line of its new place, since its own line's variables don't hold there.

use smallvec::SmallVec;

use super::{Anchor, Binding, Bindings, BoundOperand};
use crate::debug::VariableId;
use crate::{Block, Function, NodeData, Op, Value};

/// So many bindings of a removed block go on to its successors, and so many removed blocks are searched for those.
const MAX_INHERITED: usize = 64;
const MAX_HEIRS: usize = 16;

impl Bindings {
    pub(in crate::function) fn note_replaced(&mut self, f: &Function, old: Value, new: Value) {
        self.rebind(old, |_, _| f.bound_operand(new));
    }

    pub(in crate::function) fn note_unlinked(&mut self, f: &Function, node: Value) {
        self.move_all(Anchor::After(node), f.anchor_before(node));
    }

    pub(in crate::function) fn note_removed(&mut self, f: &Function, node: Value) {
        if self.is_wary {
            self.note_missing_write(f, node);
        }
        self.salvage(f, node);
    }

    /// The operation or an operand of `node` changes.
    pub(in crate::function) fn note_changed(&mut self, f: &Function, node: Value) {
        if self.is_wary && f.op(node) != Op::Alloca {
            self.note_missing_write(f, node);
            for result in f.results(node) {
                self.rebind(result, |_, _| BoundOperand::Unknown);
            }
        }
    }

    /// `next` is about to continue `block`.
    pub(in crate::function) fn note_merged(&mut self, f: &Function, block: Block, next: Block) {
        self.move_all(Anchor::Start(next), f.anchor_at_end(block));
    }

    /// An edge that led to `block` now leads to `to`.
    pub(in crate::function) fn note_redirected(&mut self, f: &Function, block: Block, to: Block) {
        if block != to && f.succs(block).len() <= MAX_HEIRS && f.succs(block).iter().any(|succ| succ.block == to) {
            for variable in self.assigned_in(f, &[block]) {
                self.prepend(Anchor::Start(to), Binding::unknown(variable));
            }
        }
    }

    pub(in crate::function) fn note_removed_block(&mut self, f: &Function, block: Block) {
        let succs: SmallVec<[Block; 2]> = f.succs(block).iter().map(|succ| succ.block).collect();
        let mut inherited: Vec<Binding> = self.assigned_in(f, &[block]).into_iter().map(Binding::unknown).collect();
        let limit = inherited.len() + MAX_INHERITED;
        for id in self.ids_in(f, block).collect::<SmallVec<[_; 8]>>() {
            self.all[id].is_deleted = true;
            // A variable that is assigned once has that value wherever it has any.
            let binding = &self.all[id].binding;
            let is_lasting = !self.variables[binding.variable].is_reassigned;
            if is_lasting && binding.operand != BoundOperand::Unknown && inherited.len() < limit {
                inherited.push(binding.clone());
            }
        }
        if !inherited.is_empty() {
            for heir in self.surviving(f, &succs).into_iter().filter(|&heir| heir != block) {
                for binding in &inherited {
                    self.prepend(Anchor::Start(heir), binding.clone());
                }
            }
        }
        if !f.preds(block).is_empty() {
            self.heirs.insert(block, succs);
        }
    }

    /// The blocks, with each removed one replaced by those that it led to.
    fn surviving(&self, f: &Function, blocks: &[Block]) -> SmallVec<[Block; 4]> {
        let mut found = SmallVec::from_slice(blocks);
        for _ in 0..MAX_HEIRS {
            let Some(index) = found.iter().position(|&block| f.is_block_removed(block)) else { break };
            let removed = found.swap_remove(index);
            found.extend(self.heirs.get(&removed).into_iter().flatten().copied());
        }
        found.retain(|block| !f.is_block_removed(*block));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The variables that the blocks bind, of those that have several bindings.
    fn assigned_in(&self, f: &Function, blocks: &[Block]) -> Vec<VariableId> {
        let bound = blocks.iter().flat_map(|&block| self.ids_in(f, block)).map(|id| self.all[id].binding.variable);
        let mut variables: Vec<VariableId> = bound.filter(|&it| self.variables[it].is_reassigned).collect();
        variables.sort_unstable();
        variables.dedup();
        variables
    }
}

impl Function {
    /// While this is on, an instruction that is changed in place may no longer compute the value of its variables, and
    /// a write that is changed, moved or removed leaves the variable in that memory out of date.
    #[inline]
    pub fn distrust_edits(&mut self, is_on: bool) -> bool {
        self.bindings.as_mut().is_some_and(|table| std::mem::replace(&mut table.is_wary, is_on))
    }

    /// As [`Function::set_data`], for an instruction that comes to compute another value, and so loses its variables.
    pub fn redefine(&mut self, node: Value, data: NodeData) {
        let was_wary = self.distrust_edits(true);
        self.set_data(node, data);
        self.distrust_edits(was_wary);
    }

    /// Makes the variables that `blocks` assign unknown from the end of `from`.
    pub fn forget_assignments(&mut self, blocks: &[Block], from: Block) {
        self.edit_bindings(|table, f| {
            let anchor = f.anchor_at_end(from);
            let mut variables = table.assigned_in(f, blocks);
            let present: SmallVec<[&Binding; 16]> = table.at(anchor).collect();
            variables.retain(|&variable| {
                let latest = present.iter().rfind(|binding| binding.variable == variable);
                latest.is_none_or(|binding| binding.operand != BoundOperand::Unknown)
            });
            drop(present);
            for variable in variables {
                table.append(anchor, Binding::unknown(variable));
            }
        });
    }

    #[cold]
    pub(in crate::function) fn note_moving(&mut self, node: Value, anchor: Value) {
        self.edit_bindings(|table, f| {
            if table.is_wary {
                table.note_missing_write(f, node);
            }
        });
        // A call must show in a backtrace where it was written.
        if !self.op(node).is_call() && !self.op(node).is_terminator() {
            self.set_loc(node, self.loc(anchor));
        }
    }
}
