//! Gives some of a block's incoming edges a copy of their own: the edit behind jump threading and loop rotation.

use graver_ir::{Block, Edge, EntityRef, FnAttrs, Function, Op, Use, Value};

use crate::edit::{duplicate_with, extend_phis, sole_phi_value};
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

#[derive(Default)]
pub struct Duplicator {
    pub ssa: SsaUpdater,
    /// The copy of each value of the block. Other entries are stale.
    copies: Vec<Value>,
    originals: Vec<Value>,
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
        self.copies.resize(self.copies.len().max(f.value_count()), terminator);
        self.originals.clear();
        let mut node = f.first_node(block).expect("a terminator");
        while node != terminator {
            let new = if f.op(node) == Op::Phi {
                let phi = f.create(f.data(node), &[], f.loc(node));
                edges.iter().for_each(|&edge| f.push_operand(phi, f.operand(node, f.succ(edge).pred_index as usize)));
                phi
            } else {
                self.copy_node(f, block, node)
            };
            f.append(copy, new);
            for (old, new) in f.results(node).zip(f.results(new)) {
                self.copies[old.index()] = new;
                self.originals.push(old);
            }
            node = f.next(node).expect("a terminator");
        }
        self.copy_exits(f, block, copy, exit);
        edges.iter().for_each(|&edge| f.redirect_edge(edge, copy));
        for index in 0..self.originals.len() {
            self.repair_uses(f, self.originals[index], block, copy);
        }
        remove_trivial_phis(f, copy);
        copy
    }

    fn mapped(&self, f: &Function, block: Block, value: Value) -> Value {
        if f.defining_block(value) == Some(block) { self.copies[value.index()] } else { value }
    }

    fn copy_node(&self, f: &mut Function, block: Block, node: Value) -> Value {
        duplicate_with(f, node, |f, operand| self.mapped(f, block, operand))
    }

    fn copy_exits(&self, f: &mut Function, block: Block, copy: Block, exit: Option<usize>) {
        let terminator = f.terminator(block);
        if exit.is_some() {
            f.at_end(copy, f.loc(terminator)).terminate(Op::Jump, &[], &[]);
        } else {
            let new = self.copy_node(f, block, terminator);
            f.append(copy, new);
        }
        for index in exit.map_or(0..f.succs(block).len(), |exit| exit..exit + 1) {
            let succ = f.succs(block)[index];
            let edge = f.add_edge(copy, succ.block);
            f.set_weight(edge, if exit.is_some() { 0 } else { succ.weight });
            extend_phis(f, succ.block, succ.pred_index as usize, |f, operand| self.mapped(f, block, operand));
        }
    }

    fn repair_uses(&mut self, f: &mut Function, value: Value, block: Block, copy: Block) {
        self.distant_uses.extend(f.uses(value).filter(|&slot| f.use_block(slot) != block));
        if self.distant_uses.is_empty() {
            return;
        }
        self.ssa.reset(f.ty(value));
        self.ssa.define(block, value);
        self.ssa.define(copy, self.copies[value.index()]);
        self.distant_uses.drain(..).for_each(|slot| self.ssa.rewrite_use(f, slot));
    }
}

fn remove_trivial_phis(f: &mut Function, block: Block) {
    let mut cursor = f.first_node(block);
    while let Some(phi) = cursor.filter(|&node| f.op(node) == Op::Phi) {
        cursor = f.next(phi);
        if let Some(value) = sole_phi_value(f, phi).filter(|&value| f.defining_block(value) != Some(block)) {
            f.replace(phi, value);
        }
    }
}
