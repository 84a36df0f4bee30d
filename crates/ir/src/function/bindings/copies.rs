//! The bindings of code that is copied, into another function or within its own.

use cranelift_entity::{SecondaryMap, packed_option::PackedOption};
use smallvec::{SmallVec, smallvec};

use super::{Anchor, Binding, BindingId, Bindings, BoundOperand};
use crate::debug::VariableId;
use crate::{Block, Copier, Function, Op, Value};

/// The way back from a binding to a duplicated block is searched through so many blocks.
const MAX_SEARCHED_BLOCKS: usize = 64;

impl Copier {
    /// Copies the bindings of `blocks`, which were just copied. Those at the start of `source` go to `start`.
    #[cold]
    pub(in crate::function) fn copy_bindings(
        &self,
        source: &Function,
        blocks: &[Block],
        target: &mut Function,
        start: Anchor,
    ) {
        let Some(old) = source.bindings() else { return };
        let mut table = target.bindings.take().unwrap_or_default();
        table.first_copied = table.variables.len();
        let mut variables = SecondaryMap::<VariableId, PackedOption<VariableId>>::new();
        variables.resize(old.variables.len());
        let mut copy_of = |table: &mut Bindings, binding: &Binding| {
            if variables[binding.variable].is_none() {
                variables[binding.variable] = table.variables.push(old.variables[binding.variable]).into();
            }
            let operand = match binding.operand {
                BoundOperand::Value(value) => {
                    self.value(value).map_or(BoundOperand::Unknown, |copy| target.bound_operand(copy))
                }
                other => other,
            };
            Binding { variable: variables[binding.variable].unwrap(), operand, ..binding.clone() }
        };
        for home in old.homes().filter(|home| home.operand != BoundOperand::Unknown) {
            let copy = copy_of(&mut table, home);
            table.create(None, copy);
        }
        for anchor in blocks.iter().flat_map(|&block| source.anchors(block)).filter(|&it| old.has_any_at(it)) {
            let copied = match anchor {
                Anchor::Start(Function::ENTRY) => Some(start),
                Anchor::Start(block) => self.block(block).map(Anchor::Start),
                Anchor::After(node) => self.value(node).map(Anchor::After),
            };
            let Some(copied) = copied else { continue };
            for binding in old.at(anchor) {
                if binding.operand != BoundOperand::Unknown || old.variables[binding.variable].is_reassigned {
                    let copy = copy_of(&mut table, binding);
                    table.append(copied, copy);
                }
            }
        }
        target.bindings = Some(table);
    }
}

/// A block, and the copy of it that some of its edges now enter.
struct Duplication<'a, M> {
    f: &'a Function,
    block: Block,
    copy: Block,
    copy_of: M,
}

impl<M: Fn(Value) -> Value> Duplication<'_, M> {
    fn is_either(&self, block: Block) -> bool {
        block == self.block || block == self.copy
    }

    /// What stands for `value` at the start of a successor that only the two blocks lead to.
    fn merged_in(&self, succ: Block, value: Value) -> Option<Value> {
        let f = self.f;
        let brought_by = |pred: Block| if pred == self.copy { (self.copy_of)(value) } else { value };
        if self.is_either(succ) || !f.preds(succ).iter().all(|pred| self.is_either(pred.block)) {
            return None;
        }
        let brought: SmallVec<[Value; 2]> = f.preds(succ).iter().map(|pred| brought_by(pred.block)).collect();
        if brought.iter().all(|&other| other == brought[0]) {
            return brought.first().copied();
        }
        f.phis(succ).find(|&phi| f.operands(phi) == &brought[..])
    }

    /// The successor of the two blocks through which all paths come to `user`.
    fn successor_above(&self, user: Block) -> Option<Block> {
        let mut found = None;
        let mut visited: SmallVec<[Block; 16]> = smallvec![user];
        let mut next = 0;
        while let Some(&block) = visited.get(next) {
            next += 1;
            let preds = self.f.preds(block);
            if block == Function::ENTRY || visited.len() + preds.len() > MAX_SEARCHED_BLOCKS {
                return None;
            }
            if preds.iter().any(|pred| self.is_either(pred.block)) {
                if found.replace(block).is_some() {
                    return None;
                }
                continue;
            }
            for pred in preds {
                if !visited.contains(&pred.block) {
                    visited.push(pred.block);
                }
            }
        }
        found
    }

    fn operand(&self, value: Option<Value>) -> BoundOperand {
        value.map_or(BoundOperand::Unknown, |value| self.f.bound_operand(value))
    }

    /// The block no longer dominates what it did, so the bindings there need the phis that the uses got.
    fn repair_distant_bindings(&self, table: &mut Bindings) {
        for value in self.f.nodes(self.block).flat_map(|node| self.f.results(node)) {
            table.rebind(value, |table, id| match table.block_of(self.f, id) {
                Some(user) if user == self.block => BoundOperand::Value(value),
                user => {
                    let succ = user.and_then(|user| self.successor_above(user));
                    self.operand(succ.and_then(|succ| self.merged_in(succ, value)))
                }
            });
        }
    }

    /// Binds what the two blocks assign anew where they join.
    fn merge_assignments(&self, table: &mut Bindings) {
        let own: SmallVec<[BindingId; 8]> = table.ids_in(self.f, self.block).collect();
        for succ in self.f.succs(self.copy).iter().map(|succ| succ.block) {
            let &[first, second] = self.f.preds(succ) else { continue };
            if first.block == second.block || !self.is_either(first.block) || !self.is_either(second.block) {
                continue;
            }
            for &id in own.iter().rev() {
                let mut binding = table.all[id].binding.clone();
                if let BoundOperand::Value(value) = binding.operand {
                    binding.operand = self.operand(self.merged_in(succ, value));
                }
                table.prepend(Anchor::Start(succ), binding);
            }
        }
    }
}

impl Function {
    /// Gives the second anchor of each pair copies of the first one's bindings, with the copies of their operands.
    pub fn clone_bindings(&mut self, anchors: &[(Anchor, Anchor)], copy_of: impl Fn(Value) -> Value) {
        self.edit_bindings(|table, f| {
            for &(from, to) in anchors {
                for mut binding in table.at(from).cloned().collect::<SmallVec<[Binding; 4]>>() {
                    if let BoundOperand::Value(value) = binding.operand {
                        binding.operand = f.bound_operand(copy_of(value));
                    }
                    table.variables[binding.variable].is_reassigned = true;
                    table.append(to, binding);
                }
            }
        });
    }

    /// For a block that was duplicated with its bindings, once SSA form is repaired.
    pub fn repair_bindings(&mut self, block: Block, copy: Block, copy_of: impl Fn(Value) -> Value) {
        self.edit_bindings(|table, f| {
            let duplication = Duplication { f, block, copy, copy_of };
            duplication.repair_distant_bindings(table);
            duplication.merge_assignments(table);
        });
    }

    /// The values of `blocks` have copies, and so mean nothing to a binding in a block that `is_outside`.
    pub fn confine_bindings(&mut self, blocks: &[Block], is_outside: impl Fn(Block) -> bool) {
        self.edit_bindings(|table, f| {
            let nodes = blocks.iter().flat_map(|&block| f.nodes(block)).filter(|&node| f.op(node) != Op::Alloca);
            for value in nodes.flat_map(|node| f.results(node)) {
                table.rebind(value, |table, id| match table.block_of(f, id) {
                    Some(block) if !is_outside(block) => BoundOperand::Value(value),
                    _ => BoundOperand::Unknown,
                });
            }
        });
    }
}
