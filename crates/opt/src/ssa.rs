//! Restores SSA form for one variable that has several definitions.
//!
//! A query walks back from its block until it meets definitions, and puts a phi at each join on the way. Phis that
//! turn out to merge one value are removed before the query returns, so a value that it gave stays valid. The cost is
//! that of the blocks between the definitions and the uses.

use graver_ir::{Block, EntityRef, Function, Op, Type, Use, Value};

use crate::edit::sole_phi_value;

#[derive(Clone, Copy)]
struct BlockValues {
    /// The other fields are stale unless this equals the updater's epoch.
    epoch: u32,
    /// What the block itself assigns last.
    defined: Option<Value>,
    at_start: Option<Value>,
}

const UNKNOWN: BlockValues = BlockValues { epoch: 0, defined: None, at_start: None };

struct InsertedPhi {
    phi: Value,
    /// The phi itself, until it turns out to be trivial.
    replacement: Value,
}

#[derive(Default)]
pub struct SsaUpdater {
    ty: Type,
    epoch: u32,
    blocks: Vec<BlockValues>,
    /// The blocks whose starting value the current query found.
    visited: Vec<Block>,
    /// The current query's phis, by rising number.
    phis: Vec<InsertedPhi>,
    pending: Vec<Value>,
    work: usize,
}

impl SsaUpdater {
    /// Turns to a new variable.
    pub fn reset(&mut self, ty: Type) {
        self.ty = ty;
        if self.epoch == u32::MAX {
            self.blocks.clear();
            self.epoch = 0;
        }
        self.epoch += 1;
    }

    /// The variable holds `value` at the end of `block`. All definitions must be given before the first query.
    pub fn define(&mut self, block: Block, value: Value) {
        self.values_of(block).defined = Some(value);
    }

    pub fn value_at_end(&mut self, f: &mut Function, block: Block) -> Value {
        self.values_of(block).defined.unwrap_or_else(|| self.value_at_start(f, block))
    }

    /// Undefined on a path that meets no definition.
    pub fn value_at_start(&mut self, f: &mut Function, block: Block) -> Value {
        self.find_start(f, block);
        let mut filled = 0;
        while let Some(&InsertedPhi { phi, .. }) = self.phis.get(filled) {
            let join = f.block(phi);
            f.reserve_operands(phi, f.preds(join).len());
            for index in 0..f.preds(join).len() {
                let pred = f.preds(join)[index].block;
                let operand = self.values_of(pred).defined.unwrap_or_else(|| self.find_start(f, pred));
                f.push_operand(phi, operand);
            }
            filled += 1;
        }
        self.remove_trivial_phis(f);
        self.values_of(block).at_start.expect("it was just found")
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
    fn values_of(&mut self, block: Block) -> &mut BlockValues {
        self.work += 1;
        if block.index() >= self.blocks.len() {
            self.blocks.resize(2 * block.index() + 1, UNKNOWN);
        }
        let values = &mut self.blocks[block.index()];
        if values.epoch != self.epoch {
            *values = BlockValues { epoch: self.epoch, ..UNKNOWN };
        }
        values
    }

    /// Climbs through single predecessors to a known value or to a join, where it makes an empty phi.
    fn find_start(&mut self, f: &mut Function, mut block: Block) -> Value {
        let first = self.visited.len();
        let value = loop {
            if let Some(value) = self.values_of(block).at_start {
                break value;
            }
            self.visited.push(block);
            match *f.preds(block) {
                // The second test ends the climb in an unreachable cycle.
                [pred] if self.visited.len() - first <= f.block_count() => block = pred.block,
                [] | [_] => break f.undef(self.ty),
                _ => {
                    let phi = f.add_phi(block, self.ty, &[]);
                    self.phis.push(InsertedPhi { phi, replacement: phi });
                    break phi;
                }
            }
            if let Some(value) = self.values_of(block).defined {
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
        self.pending.extend(self.phis.iter().map(|inserted| inserted.phi));
        while let Some(phi) = self.pending.pop() {
            if f.op(phi) != Op::Phi {
                continue;
            }
            let Some(value) = sole_phi_value(f, phi) else { continue };
            let value = if value == phi { f.undef(self.ty) } else { value };
            self.pending.extend(f.users(phi));
            f.replace(phi, value);
            let index = self.index_of(phi);
            self.phis[index].replacement = value;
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
            value = self.phis[self.index_of(value)].replacement;
        }
        while let Some(phi) = self.pending.pop() {
            let index = self.index_of(phi);
            self.phis[index].replacement = value;
        }
        value
    }

    fn index_of(&self, phi: Value) -> usize {
        self.phis.binary_search_by_key(&phi, |entry| entry.phi).expect("a phi of this query")
    }
}
