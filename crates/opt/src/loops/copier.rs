//! Copies the blocks of an innermost loop.

use graver_ir::{Block, Edge, EntityRef, Function, Op, Use, Value};
use smallvec::SmallVec;

use super::shape::Shape;
use crate::duplicate::can_duplicate;
use crate::edit::duplicate_with;
use crate::ssa::SsaUpdater;

#[derive(Default)]
pub(super) struct LoopCopier {
    /// The last copy of each value and block of the loop. Other entries are stale.
    values: Vec<Value>,
    blocks: Vec<Block>,
    /// The values that are used after the loop.
    escaping: Vec<Value>,
    /// Copy after copy, what each made of each escaping value, and where.
    versions: Vec<(Block, Value)>,
    first_new_block: usize,
    pub ssa: SsaUpdater,
    uses: Vec<Use>,
}

pub(super) fn can_copy(f: &Function, shape: &Shape) -> bool {
    shape.own_nodes(f).all(|node| can_duplicate(f, node))
}

impl LoopCopier {
    /// Turns to a loop. [`LoopCopier::finish`] must follow the last copy.
    pub fn begin(&mut self, f: &Function, shape: &Shape) {
        self.values.resize(self.values.len().max(f.value_count()), Value::new(0));
        self.blocks.resize(self.blocks.len().max(f.block_count()), Function::ENTRY);
        self.first_new_block = f.block_count();
        self.versions.clear();
        self.escaping.clear();
        let results = shape.own_nodes(f).flat_map(|node| f.results(node));
        self.escaping.extend(results.filter(|&value| f.uses(value).any(|slot| !shape.contains(f.use_block(slot)))));
    }

    /// What the last copy made of a value.
    pub fn value(&self, f: &Function, shape: &Shape, value: Value) -> Value {
        if shape.is_invariant(f, value) { value } else { self.values[value.index()] }
    }

    /// What the last copy made of a block.
    pub fn block(&self, block: Block) -> Block {
        self.blocks[block.index()]
    }

    /// Copies the whole loop, and gives the preheader a second successor that enters the copy.
    pub fn add_twin(&mut self, f: &mut Function, shape: &Shape) {
        self.copy_blocks(f, shape, false);
        f.add_edge(shape.preheader, self.block(shape.header));
        for phi in f.phis(shape.header).collect::<SmallVec<[Value; 8]>>() {
            f.push_operand(self.values[phi.index()], shape.start_of(f, phi));
        }
    }

    /// Puts a copy of one iteration on `entry`, the edge into the loop, and returns the copy's edge into the loop.
    pub fn peel(&mut self, f: &mut Function, shape: &Shape, entry: Edge) -> Edge {
        for phi in f.phis(shape.header) {
            self.values[phi.index()] = f.operand(phi, f.succ(entry).pred_index as usize);
        }
        self.copy_blocks(f, shape, true);
        f.redirect_edge(entry, self.blocks[shape.header.index()]);
        let back = f.succs(shape.latch).iter().position(|succ| succ.block == shape.header).expect("a back edge");
        Edge::new(self.blocks[shape.latch.index()], back)
    }

    fn copy_blocks(&mut self, f: &mut Function, shape: &Shape, is_peeling: bool) {
        for &block in shape.own_blocks() {
            let copy = f.add_block();
            self.blocks[block.index()] = copy;
            let mut cursor = f.first_node(block);
            while let Some(node) = cursor {
                cursor = f.next(node);
                let new = match f.op(node) {
                    Op::Phi if is_peeling && block == shape.header => continue,
                    Op::Phi => f.create(f.data(node), &[], f.loc(node)),
                    _ => duplicate_with(f, node, |f, operand| self.value(f, shape, operand)),
                };
                f.append(copy, new);
                f.results(node).zip(f.results(new)).for_each(|(old, new)| self.values[old.index()] = new);
            }
        }
        for &block in shape.own_blocks() {
            for index in 0..f.succs(block).len() {
                let succ = f.succs(block)[index];
                let stays = shape.contains(succ.block) && !(is_peeling && succ.block == shape.header);
                let target = if stays { self.blocks[succ.block.index()] } else { succ.block };
                let edge = f.add_edge(self.blocks[block.index()], target);
                f.set_weight(edge, succ.weight);
                for phi in f.phis(succ.block).collect::<SmallVec<[Value; 8]>>() {
                    let operand = self.value(f, shape, f.operand(phi, succ.pred_index as usize));
                    f.push_operand(if stays { self.values[phi.index()] } else { phi }, operand);
                }
            }
        }
        let version = |&value: &Value| (self.blocks[f.block(f.definer(value)).index()], self.values[value.index()]);
        self.versions.extend(self.escaping.iter().map(version));
    }

    /// Lets each use after the loop read the copy that ran last.
    pub fn finish(&mut self, f: &mut Function, shape: &Shape) {
        for (index, &value) in self.escaping.iter().enumerate() {
            self.ssa.reset(f.ty(value));
            self.ssa.define(f.block(f.definer(value)), value);
            for &(block, version) in self.versions.iter().skip(index).step_by(self.escaping.len()) {
                self.ssa.define(block, version);
            }
            let is_after = |block: Block| block.index() < self.first_new_block && !shape.contains(block);
            self.uses.extend(f.uses(value).filter(|&slot| is_after(f.use_block(slot))));
            self.uses.drain(..).for_each(|slot| self.ssa.rewrite_use(f, slot));
        }
    }
}
