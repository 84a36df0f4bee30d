//! Copies the blocks of an innermost loop, for loop versioning and peeling.

use graver_ir::analysis::LoopShape;
use graver_ir::{Anchor, Block, Edge, EntityRef, Function, Op, Use, Value};
use smallvec::SmallVec;

use crate::duplicate::{Cloner, can_duplicate};
use crate::ssa::SsaUpdater;

/// How large a hint may make a loop by unrolling.
pub(super) const MAX_ASKED_NODES: usize = 4096;

#[derive(Default)]
pub(super) struct LoopCopier {
    cloner: Cloner,
    /// The last copy of each block of the loop. Other entries are stale.
    blocks: Vec<Block>,
    /// The values that are used after the loop.
    escaping: Vec<Value>,
    /// For each copy of the loop in turn, its version of each escaping value, and the block that defines that.
    versions: Vec<(Block, Value)>,
    first_new_block: usize,
    pub ssa: SsaUpdater,
    uses: Vec<Use>,
}

pub(super) fn can_copy(f: &Function, shape: &LoopShape) -> bool {
    shape.own_nodes(f).all(|node| can_duplicate(f, node))
}

impl LoopCopier {
    /// Turns to a loop. [`LoopCopier::finish`] must follow the last copy.
    pub fn begin(&mut self, f: &Function, shape: &LoopShape) {
        self.cloner.reset(f);
        self.blocks.resize(self.blocks.len().max(f.block_count()), Function::ENTRY);
        self.first_new_block = f.block_count();
        self.versions.clear();
        self.escaping.clear();
        let results = shape.own_nodes(f).flat_map(|node| f.results(node));
        self.escaping.extend(results.filter(|&value| f.uses(value).any(|slot| !shape.contains(f.use_block(slot)))));
    }

    /// What the last copy made of a block.
    pub fn block(&self, block: Block) -> Block {
        self.blocks[block.index()]
    }

    /// What the last copy made of a value.
    pub fn value(&self, value: Value) -> Value {
        self.cloner.value(value)
    }

    /// Copies the whole loop, and gives the preheader a second successor that enters the copy.
    pub fn add_version(&mut self, f: &mut Function, shape: &LoopShape) {
        self.copy_blocks(f, shape, false);
        f.add_edge(shape.preheader, self.block(shape.header));
        for phi in f.phis(shape.header).collect::<SmallVec<[Value; 8]>>() {
            f.push_operand(self.cloner.value(phi), shape.start_of(f, phi));
        }
    }

    /// Puts a copy of one iteration on `entry`, the edge into the loop, and returns the copy's edge into the loop.
    pub fn peel(&mut self, f: &mut Function, shape: &LoopShape, entry: Edge) -> Edge {
        for phi in f.phis(shape.header) {
            self.cloner.map(phi, f.operand(phi, f.succ(entry).pred_index as usize));
        }
        self.copy_blocks(f, shape, true);
        f.redirect_edge(entry, self.blocks[shape.header.index()]);
        let back = f.succs(shape.latch).iter().position(|succ| succ.block == shape.header).expect("a back edge");
        Edge::new(self.blocks[shape.latch.index()], back)
    }

    fn copy_blocks(&mut self, f: &mut Function, shape: &LoopShape, is_peeling: bool) {
        for &block in shape.own_blocks() {
            let copy = f.add_block();
            self.blocks[block.index()] = copy;
            self.cloner.follow(f, Anchor::Start(block), copy);
            let mut cursor = f.first_node(block);
            while let Some(node) = cursor {
                cursor = f.next(node);
                let is_mapped_already = is_peeling && block == shape.header && f.op(node) == Op::Phi;
                if !is_mapped_already {
                    let new = self.cloner.clone_node(f, node);
                    f.append(copy, new);
                }
                self.cloner.follow(f, Anchor::After(node), copy);
            }
        }
        self.cloner.clone_bindings(f);
        for &block in shape.own_blocks() {
            for index in 0..f.succs(block).len() {
                let succ = f.succs(block)[index].block;
                let stays_in_copy = shape.contains(succ) && !(is_peeling && succ == shape.header);
                let target = if stays_in_copy { self.block(succ) } else { succ };
                self.cloner.clone_edge(f, Edge::new(block, index), self.block(block), target);
            }
        }
        for &value in &self.escaping {
            let block = self.block(f.block(f.definer(value)));
            self.versions.push((block, self.cloner.value(value)));
        }
    }

    /// Lets each use after the loop read the copy that ran last.
    pub fn finish(&mut self, f: &mut Function, shape: &LoopShape) {
        let is_after = |block: Block| block.index() < self.first_new_block && !shape.contains(block);
        f.confine_bindings(shape.own_blocks(), is_after);
        for (index, &value) in self.escaping.iter().enumerate() {
            self.ssa.reset(f.ty(value));
            self.ssa.define(f.block(f.definer(value)), value);
            for &(block, version) in self.versions.iter().skip(index).step_by(self.escaping.len()) {
                self.ssa.define(block, version);
            }
            self.uses.extend(f.uses(value).filter(|&slot| is_after(f.use_block(slot))));
            for slot in self.uses.drain(..) {
                self.ssa.rewrite_use(f, slot);
            }
        }
    }
}
