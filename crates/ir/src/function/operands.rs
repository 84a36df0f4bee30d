//! Operands and use lists. Each operand slot is a link in the doubly linked list of its value's uses. Numbers keep
//! no list: nothing rewrites them, and they are the most used values. Symbols do, so that calls are found without a scan.

use cranelift_entity::{EntityRef, entity_impl, packed_option::PackedOption};

use super::{Block, Function, Value};
use crate::Op;

/// One operand slot of one node. It is void once that node gains or loses an operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Use(u32);
entity_impl!(Use, "use");

#[derive(Clone, Copy, Debug)]
pub(super) struct UseLink {
    pub(super) user: Value,
    prev: PackedOption<Use>,
    next: PackedOption<Use>,
}

impl Function {
    #[inline]
    pub fn operands(&self, node: Value) -> &[Value] {
        let node = self.node(node);
        &self.operands[node.first_operand as usize..][..node.operand_count as usize]
    }

    #[inline]
    pub fn operand(&self, node: Value, index: usize) -> Value {
        self.operands[self.slot(node, index).index()]
    }

    /// The first `N` operands.
    #[inline]
    pub fn args<const N: usize>(&self, node: Value) -> [Value; N] {
        *self.operands(node).first_chunk().expect("the opcode has this many operands")
    }

    #[inline]
    fn slot(&self, node: Value, index: usize) -> Use {
        debug_assert!(index < self.node(node).operand_count as usize);
        Use(self.node(node).first_operand + index as u32)
    }

    #[inline]
    pub fn set_operand(&mut self, node: Value, index: usize, value: Value) {
        self.edit_bindings(|table, f| table.note_changed(f, node));
        self.set_use(self.slot(node, index), value);
    }

    #[inline]
    pub fn set_use(&mut self, slot: Use, value: Value) {
        self.unlink_use(slot);
        self.operands[slot.index()] = value;
        self.link_use(slot);
    }

    pub fn set_operands(&mut self, node: Value, operands: &[Value]) {
        self.edit_bindings(|table, f| table.note_changed(f, node));
        self.truncate_operands(node, 0);
        for &operand in operands {
            self.push_operand(node, operand);
        }
    }

    pub fn swap_operands(&mut self, node: Value, first: usize, second: usize) {
        let a = self.operand(node, first);
        let b = self.operand(node, second);
        self.set_operand(node, first, b);
        self.set_operand(node, second, a);
    }

    /// Adds an operand, in amortized constant time.
    #[inline]
    pub fn push_operand(&mut self, node: Value, value: Value) {
        let count = self.node(node).operand_count as usize;
        if count == self.node(node).operand_capacity as usize {
            self.reserve_operands(node, (2 * count).max(2));
        }
        self.node_mut(node).operand_count += 1;
        let slot = self.slot(node, count);
        self.operands[slot.index()] = value;
        self.link_use(slot);
    }

    /// Makes room for `capacity` operands in all.
    pub fn reserve_operands(&mut self, node: Value, capacity: usize) {
        if capacity <= self.node(node).operand_capacity as usize {
            return;
        }
        let first = self.operands.len();
        for index in 0..self.operands(node).len() {
            let old = self.slot(node, index);
            self.unlink_use(old);
            self.append_operand_slot(node, self.operands[old.index()]);
        }
        self.operands.resize(first + capacity, node);
        self.links.resize(first + capacity, UseLink { user: node, prev: None.into(), next: None.into() });
        let node = self.node_mut(node);
        node.first_operand = first as u32;
        node.operand_capacity = capacity as u32;
    }

    /// Removes an operand; the last takes its place.
    pub fn swap_remove_operand(&mut self, node: Value, index: usize) {
        let last = self.operands(node).len() - 1;
        self.set_use(self.slot(node, index), self.operand(node, last));
        self.truncate_operands(node, last);
    }

    #[inline]
    pub fn truncate_operands(&mut self, node: Value, count: usize) {
        for index in count..self.node(node).operand_count as usize {
            self.unlink_use(self.slot(node, index));
        }
        self.node_mut(node).operand_count = count as u32;
    }

    #[inline(always)]
    pub(super) fn append_operand_slot(&mut self, user: Value, value: Value) {
        let slot = Use(self.operands.len() as u32);
        let next = self.become_first_use(value, slot);
        self.operands.push(value);
        self.links.push(UseLink { user, prev: None.into(), next });
    }

    /// Returns the use that was first.
    #[inline]
    fn become_first_use(&mut self, value: Value, slot: Use) -> PackedOption<Use> {
        let node = self.node_mut(value);
        if node.op.is_constant() && node.op != Op::Symbol {
            return None.into();
        }
        let next = std::mem::replace(&mut node.first_use, slot.into());
        if let Some(next) = next.expand() {
            self.links[next.index()].prev = slot.into();
        }
        next
    }

    #[inline]
    fn link_use(&mut self, slot: Use) {
        let next = self.become_first_use(self.operands[slot.index()], slot);
        let link = &mut self.links[slot.index()];
        link.prev = None.into();
        link.next = next;
    }

    /// A number's use has no neighbours, so this leaves its list empty, as it was.
    #[inline]
    fn unlink_use(&mut self, slot: Use) {
        let UseLink { prev, next, .. } = self.links[slot.index()];
        match prev.expand() {
            Some(prev) => self.links[prev.index()].next = next,
            None => self.node_mut(self.operands[slot.index()]).first_use = next,
        }
        if let Some(next) = next.expand() {
            self.links[next.index()].prev = prev;
        }
    }

    #[inline]
    pub fn first_use(&self, value: Value) -> Option<Use> {
        self.node(value).first_use.expand()
    }

    #[inline]
    pub fn next_use(&self, slot: Use) -> Option<Use> {
        self.links[slot.index()].next.expand()
    }

    /// The uses of a value, in no useful order. Of the constants, only symbols list theirs.
    #[inline]
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> + '_ {
        std::iter::successors(self.first_use(value), |&slot| self.next_use(slot))
    }

    /// The user of each use, so a node may appear twice.
    #[inline]
    pub fn users(&self, value: Value) -> impl Iterator<Item = Value> + '_ {
        self.uses(value).map(|slot| self.user(slot))
    }

    #[inline]
    pub fn user(&self, slot: Use) -> Value {
        self.links[slot.index()].user
    }

    /// Which operand of its user this is.
    #[inline]
    pub fn operand_index(&self, slot: Use) -> usize {
        (slot.0 - self.node(self.user(slot)).first_operand) as usize
    }

    /// Where the value must be available: the user's block or, for a phi, the predecessor.
    #[inline]
    pub fn use_block(&self, slot: Use) -> Block {
        let user = self.user(slot);
        let block = self.block(user);
        if self.op(user) == Op::Phi { self.preds(block)[self.operand_index(slot)].block } else { block }
    }

    #[inline]
    pub fn has_uses(&self, value: Value) -> bool {
        self.node(value).first_use.is_some()
    }

    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        self.first_use(value).is_some_and(|slot| self.next_use(slot).is_none())
    }

    /// Whether no result of the node is used.
    #[inline]
    pub fn is_unused(&self, node: Value) -> bool {
        !self.has_uses(node) && (self.node(node).extra_results == 0 || self.results(node).all(|r| !self.has_uses(r)))
    }

    #[inline]
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        debug_assert!(old != new && (!self.op(old).is_constant() || self.op(old) == Op::Symbol));
        self.edit_bindings(|table, f| table.note_replaced(f, old, new));
        let mut cursor = self.node_mut(old).first_use.take();
        while let Some(slot) = cursor {
            cursor = self.next_use(slot);
            self.operands[slot.index()] = new;
            self.link_use(slot);
        }
    }
}
