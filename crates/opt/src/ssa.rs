//! Restores SSA form for one variable that has several definitions.
//!
//! A query walks back from its block until it meets definitions, and puts a phi at each join on the way. Phis that
//! turn out to merge one value are removed before the query returns, so a value that it gave stays valid. The cost is
//! that of the blocks between the definitions and the uses.

use graver_ir::{Block, EntityRef, Function, Op, Type, Use, Value};

use crate::edit::sole_phi_value;

#[derive(Clone, Copy)]
struct Known {
    /// The entry holds if this is the updater's.
    epoch: u32,
    /// What the block itself assigns last.
    defined: Option<Value>,
    at_start: Option<Value>,
}

const UNKNOWN: Known = Known { epoch: 0, defined: None, at_start: None };

#[derive(Default)]
pub struct SsaUpdater {
    ty: Type,
    epoch: u32,
    blocks: Vec<Known>,
    /// The blocks whose starting value the current query found.
    visited: Vec<Block>,
    /// The current query's phis, by rising number, and what replaced each.
    phis: Vec<(Value, Value)>,
    pending: Vec<Value>,
    work: usize,
}

impl SsaUpdater {
    /// Turns to a new variable.
    pub fn reset(&mut self, ty: Type) {
        self.ty = ty;
        self.epoch = self.epoch.checked_add(1).unwrap_or_else(|| {
            self.blocks.clear();
            1
        });
    }

    /// The variable holds `value` at the end of `block`. All definitions must be given before the first query.
    pub fn define(&mut self, block: Block, value: Value) {
        self.known(block).defined = Some(value);
    }

    pub fn value_at_end(&mut self, f: &mut Function, block: Block) -> Value {
        self.known(block).defined.unwrap_or_else(|| self.value_at_start(f, block))
    }

    /// Undefined on a path that meets no definition.
    pub fn value_at_start(&mut self, f: &mut Function, block: Block) -> Value {
        self.find_start(f, block);
        let mut filled = 0;
        while let Some(&(phi, _)) = self.phis.get(filled) {
            let join = f.block(phi);
            f.reserve_operands(phi, f.preds(join).len());
            for index in 0..f.preds(join).len() {
                let pred = f.preds(join)[index].block;
                let operand = self.known(pred).defined.unwrap_or_else(|| self.find_start(f, pred));
                f.push_operand(phi, operand);
            }
            filled += 1;
        }
        self.remove_trivial_phis(f);
        self.known(block).at_start.expect("it was just found")
    }

    /// Makes a use read the variable. An ordinary use reads it at the start of its block, so it must not follow a
    /// definition in that block; a phi reads it at the end of the predecessor.
    pub fn rewrite_use(&mut self, f: &mut Function, slot: Use) {
        let block = f.use_block(slot);
        let is_phi = f.op(f.user(slot)) == Op::Phi;
        let value = if is_phi { self.value_at_end(f, block) } else { self.value_at_start(f, block) };
        f.set_use(slot, value);
    }

    /// How many blocks and edges all queries so far have visited, for a pass that limits its work.
    pub fn work(&self) -> usize {
        self.work
    }

    #[inline]
    fn known(&mut self, block: Block) -> &mut Known {
        self.work += 1;
        if block.index() >= self.blocks.len() {
            self.blocks.resize(2 * block.index() + 1, UNKNOWN);
        }
        let known = &mut self.blocks[block.index()];
        if known.epoch != self.epoch {
            *known = Known { epoch: self.epoch, ..UNKNOWN };
        }
        known
    }

    /// Climbs through single predecessors to a known value or to a join, where it makes an empty phi.
    fn find_start(&mut self, f: &mut Function, mut block: Block) -> Value {
        let first = self.visited.len();
        let value = loop {
            if let Some(value) = self.known(block).at_start {
                break value;
            }
            self.visited.push(block);
            match *f.preds(block) {
                // The second test ends the climb in an unreachable cycle.
                [pred] if self.visited.len() - first <= f.block_count() => block = pred.block,
                [] | [_] => break f.undef(self.ty),
                _ => {
                    let phi = f.add_phi(block, self.ty, &[]);
                    self.phis.push((phi, phi));
                    break phi;
                }
            }
            if let Some(value) = self.known(block).defined {
                break value;
            }
        };
        for block in &self.visited[first..] {
            self.blocks[block.index()].at_start = Some(value);
        }
        value
    }

    fn remove_trivial_phis(&mut self, f: &mut Function) {
        // The last phi lies furthest up, so this order seldom moves a use twice.
        self.pending.extend(self.phis.iter().map(|&(phi, _)| phi));
        while let Some(phi) = self.pending.pop() {
            let Some(value) = (f.op(phi) == Op::Phi).then(|| sole_phi_value(f, phi)).flatten() else { continue };
            let value = if value == phi { f.undef(self.ty) } else { value };
            self.pending.extend(f.users(phi));
            f.replace(phi, value);
            let place = self.place(phi);
            self.phis[place].1 = value;
        }
        while let Some(block) = self.visited.pop() {
            let found = self.blocks[block.index()].at_start.expect("the block was visited");
            self.blocks[block.index()].at_start = Some(self.resolve(f, found));
        }
        self.phis.clear();
    }

    /// What became of a value, shortening the chain of replacements on the way.
    fn resolve(&mut self, f: &Function, mut value: Value) -> Value {
        while f.op(value) == Op::Removed {
            self.pending.push(value);
            value = self.phis[self.place(value)].1;
        }
        while let Some(phi) = self.pending.pop() {
            let place = self.place(phi);
            self.phis[place].1 = value;
        }
        value
    }

    fn place(&self, phi: Value) -> usize {
        self.phis.binary_search_by_key(&phi, |entry| entry.0).expect("a phi of this query")
    }
}
