//! Copies code within a function.
//!
//! [`Cloner`] copies nodes and edges, and knows what became of each value. Every pass that copies blocks builds on it.
//! [`Duplicator`] does tail duplication with it: the edit behind jump threading and loop rotation.

use graver_ir::{Anchor, Block, Edge, EntityRef, FnAttrs, Function, Op, PackedOption, Use, Value};

use crate::edit::remove_trivial_phis;
use crate::ssa::SsaUpdater;

/// Whether an instruction may be copied within its function.
#[inline]
pub fn can_duplicate(f: &Function, node: Value) -> bool {
    match f.op(node) {
        Op::Alloca | Op::LandingPad | Op::Invoke | Op::IndirectBranch => false,
        op if op.is_call() => !f.call_site(node).attrs.intersects(FnAttrs::NO_DUPLICATE | FnAttrs::RETURNS_TWICE),
        _ => true,
    }
}

/// Maps each original value to its latest copy. Copying the same nodes again overwrites the map, as unrolling needs.
#[derive(Default)]
pub struct Cloner {
    copies: Vec<PackedOption<Value>>,
    /// The values that have a copy, in the order in which they first got one.
    originals: Vec<Value>,
    /// The anchors whose bindings are yet to be copied, and where the copies go.
    anchors: Vec<(Anchor, Anchor)>,
}

impl Cloner {
    /// Forgets all copies, and makes room for those of the values that `f` has now.
    pub fn reset(&mut self, f: &Function) {
        for original in self.originals.drain(..) {
            self.copies[original.index()] = None.into();
        }
        if self.copies.len() < f.value_count() {
            self.copies.resize(f.value_count(), None.into());
        }
    }

    /// Lets `copy` stand for `original` in what is copied from now on.
    #[inline]
    pub fn map(&mut self, original: Value, copy: Value) {
        if self.copies[original.index()].is_none() {
            self.originals.push(original);
        }
        self.copies[original.index()] = copy.into();
    }

    /// The latest copy of a value, or the value itself if it has none.
    #[inline]
    pub fn value(&self, original: Value) -> Value {
        self.copies.get(original.index()).and_then(|copy| copy.expand()).unwrap_or(original)
    }

    /// Makes a copy of a node, in no block yet, that uses the copies of its operands. That of a phi has no operands.
    pub fn clone_node(&mut self, f: &mut Function, node: Value) -> Value {
        let copy = if f.op(node) == Op::Phi { f.create(f.data(node), &[], f.loc(node)) } else { f.duplicate(node) };
        for index in 0..f.operands(copy).len() {
            let operand = f.operand(copy, index);
            let mapped = self.value(operand);
            if mapped != operand {
                f.set_operand(copy, index, mapped);
            }
        }
        for (original, result) in f.results(node).zip(f.results(copy)) {
            self.map(original, result);
        }
        copy
    }

    /// Notes that the end of `copy` stands for `anchor`. A pass does so for all anchors of the blocks that it copies,
    /// or for none, and the copies then show no values for what they assign.
    #[inline]
    pub fn follow(&mut self, f: &Function, anchor: Anchor, copy: Block) {
        if f.bindings().is_some_and(|bindings| bindings.has_any_at(anchor)) {
            self.anchors.push((anchor, f.anchor_at_end(copy)));
        }
    }

    /// Copies the bindings of the anchors that were followed, once all values have their copies.
    pub fn clone_bindings(&mut self, f: &mut Function) {
        f.clone_bindings(&self.anchors, |value| self.value(value));
        self.anchors.clear();
    }

    /// Adds a copy of `edge` that leads from `from` to `to`, which is the edge's own target or the copy of that. The
    /// phis there get the copies of the operands that belong to `edge`.
    pub fn clone_edge(&self, f: &mut Function, edge: Edge, from: Block, to: Block) -> Edge {
        let succ = f.succ(edge);
        let copy = f.add_edge(from, to);
        f.set_weight(copy, succ.weight);
        let mut cursor = f.first_node(succ.block);
        while let Some(phi) = cursor.filter(|&node| f.op(node) == Op::Phi) {
            let operand = self.value(f.operand(phi, succ.pred_index as usize));
            let receiver = if to == succ.block { phi } else { self.value(phi) };
            f.push_operand(receiver, operand);
            cursor = f.next(phi);
        }
        copy
    }
}

/// Gives some of a block's incoming edges a copy of the block.
#[derive(Default)]
pub struct Duplicator {
    pub ssa: SsaUpdater,
    cloner: Cloner,
    distant_uses: Vec<Use>,
}

impl Duplicator {
    /// Copies `block`, sends `edges` to the copy, repairs SSA form, and returns the copy. With `exit`, the copy ends
    /// in a jump along that one successor.
    ///
    /// The edges must enter `block` and allow redirection, and [`can_duplicate`] must hold for all that is copied.
    pub fn duplicate(&mut self, f: &mut Function, block: Block, edges: &[Edge], exit: Option<usize>) -> Block {
        let copy = f.add_block();
        let terminator = f.terminator(block);
        self.cloner.reset(f);
        self.cloner.follow(f, Anchor::Start(block), copy);
        let mut node = f.first_node(block).expect("a terminator");
        while node != terminator {
            let new = self.cloner.clone_node(f, node);
            if f.op(node) == Op::Phi {
                for &edge in edges {
                    f.push_operand(new, f.operand(node, f.succ(edge).pred_index as usize));
                }
            }
            f.append(copy, new);
            self.cloner.follow(f, Anchor::After(node), copy);
            node = f.next(node).expect("a terminator");
        }
        self.cloner.clone_bindings(f);
        self.copy_exits(f, block, copy, exit);
        for &edge in edges {
            f.redirect_edge(edge, copy);
        }
        for index in 0..self.cloner.originals.len() {
            self.repair_uses(f, self.cloner.originals[index], block, copy);
        }
        f.repair_bindings(block, copy, |value| self.cloner.value(value));
        remove_trivial_phis(f, copy, || true);
        copy
    }

    fn copy_exits(&mut self, f: &mut Function, block: Block, copy: Block, exit: Option<usize>) {
        let terminator = f.terminator(block);
        if let Some(index) = exit {
            f.at_end(copy, f.loc(terminator)).terminate(Op::Jump, &[], &[]);
            let jump = self.cloner.clone_edge(f, Edge::new(block, index), copy, f.succs(block)[index].block);
            f.set_weight(jump, 0);
            return;
        }
        let new = self.cloner.clone_node(f, terminator);
        f.append(copy, new);
        for index in 0..f.succs(block).len() {
            self.cloner.clone_edge(f, Edge::new(block, index), copy, f.succs(block)[index].block);
        }
    }

    fn repair_uses(&mut self, f: &mut Function, value: Value, block: Block, copy: Block) {
        self.distant_uses.extend(f.uses(value).filter(|&slot| f.use_block(slot) != block));
        if self.distant_uses.is_empty() {
            return;
        }
        self.ssa.reset(f.ty(value));
        self.ssa.define(block, value);
        self.ssa.define(copy, self.cloner.value(value));
        for slot in self.distant_uses.drain(..) {
            self.ssa.rewrite_use(f, slot);
        }
    }
}
