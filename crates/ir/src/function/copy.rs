//! Copies blocks from one function into another, which serves both inlining and compaction.
//!
//! It maps every value of a whole body in one pass, and so takes 0.6 of the instructions for each node that the optimizer's
//! cloning within a function does.
//!
//! Locations are copied as they are. After inlining, [`Function::note_inlined`] makes them the target's.
//! Alias scopes are the source's own, so only compaction keeps them. A copied `ScopeStart` then means nothing.

use cranelift_entity::{EntityRef, packed_option::PackedOption};
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::{Block, Function, Pred, Succ, Value};
use crate::Op;
use crate::analysis::BlockOrder;

/// Holds the map from old to new, and buffers that are reused from one copy to the next.
#[derive(Default)]
pub struct Copier {
    values: Vec<PackedOption<Value>>,
    blocks: Vec<PackedOption<Block>>,
    returned: Vec<Value>,
    phis: Vec<Value>,
    spare: Function,
}

impl Function {
    /// Makes room at once for copies of these functions, and for what passes usually add.
    pub fn reserve_for<'a>(&mut self, sources: impl Iterator<Item = &'a Function>) {
        let mut nodes = self.nodes.len() / 4;
        let mut operands = self.operands.len() / 4;
        let mut blocks = (self.blocks.len() + 1) / 4;
        let mut calls = self.calls.len() / 4;
        for source in sources {
            nodes += source.nodes.len();
            operands += source.operands.len();
            blocks += source.blocks.len() + 1;
            calls += source.calls.len();
        }
        self.nodes.reserve_exact(nodes);
        self.operands.reserve_exact(operands);
        self.links.reserve_exact(operands);
        self.blocks.reserve_exact(blocks);
        self.calls.reserve_exact(calls);
    }
}

impl Copier {
    /// Copies `blocks`, the reachable ones of `source` in reverse postorder, into `target`, with `args` for its
    /// parameters. The entry block's nodes go to the end of `entry`, which has no terminator; the other blocks are new,
    /// and so have the highest numbers. Returns stay returns.
    pub fn copy_body(
        &mut self,
        source: &Function,
        blocks: &[Block],
        target: &mut Function,
        entry: Block,
        args: &[Value],
    ) {
        let first_value = target.value_count();
        self.copy_blocks(source, blocks, target, entry, args);
        drop_scopes(source, target, first_value);
    }

    fn copy_blocks(
        &mut self,
        source: &Function,
        blocks: &[Block],
        target: &mut Function,
        entry: Block,
        args: &[Value],
    ) {
        self.start(source, args);
        let start = source.bindings().map(|_| target.anchor_at_end(entry));
        self.blocks.clear();
        self.blocks.resize(source.block_count(), None.into());
        let first = target.block_count();
        for (number, &block) in (first..).zip(&blocks[1..]) {
            self.blocks[block.index()] = Block::new(number).into();
        }
        self.blocks[Function::ENTRY.index()] = entry.into();
        target.add_blocks(blocks.len() - 1);
        let mut has_lost_edges = false;
        for &block in blocks {
            let copy = self.blocks[block.index()].unwrap();
            for node in source.nodes(block) {
                let node = self.copy_node(source, target, node);
                target.append(copy, node);
            }
            let old = &source.blocks[block.index()];
            let new = &mut target.blocks[copy.index()];
            new.succs = copy_edges(&old.succs, |succ| Succ { block: self.blocks[succ.block.index()].unwrap(), ..succ });
            if block != Function::ENTRY {
                new.label = old.label;
                new.preds = copy_edges(&old.preds, |pred| {
                    has_lost_edges |= self.block(pred.block).is_none();
                    Pred { block: self.block(pred.block).unwrap_or(copy), ..pred }
                });
            }
        }
        if has_lost_edges {
            for &block in &blocks[1..] {
                self.copy_reachable_preds(source, target, block);
            }
        }
        self.fill_phis(source, target);
        if let Some(start) = start {
            self.copy_bindings(source, blocks, target, start);
        }
    }

    /// Copies the entry block of `source`, which ends in a return, in front of `anchor`. Gives the returned values.
    pub fn copy_straight(
        &mut self,
        source: &Function,
        target: &mut Function,
        anchor: Value,
        args: &[Value],
    ) -> &[Value] {
        self.start(source, args);
        let first_value = target.value_count();
        let start = source.bindings().map(|_| target.anchor_before(anchor));
        let last = source.terminator(Function::ENTRY);
        for node in source.nodes(Function::ENTRY).take_while(|&node| node != last) {
            let node = self.copy_node(source, target, node);
            target.insert_before(anchor, node);
        }
        drop_scopes(source, target, first_value);
        if let Some(start) = start {
            self.copy_bindings(source, &[Function::ENTRY], target, start);
        }
        self.returned.clear();
        for &operand in source.operands(last) {
            let operand = self.map(source, target, operand);
            self.returned.push(operand);
        }
        &self.returned
    }

    fn start(&mut self, source: &Function, args: &[Value]) {
        self.values.clear();
        self.values.resize(source.value_count(), None.into());
        for (param, &arg) in source.params().iter().zip(args) {
            self.values[param.index()] = arg.into();
        }
    }

    /// A copy of `source` without its removed nodes, unused constants and unreachable blocks, and with no memory to
    /// spare. Blocks are numbered in reverse postorder, and nodes in the order of their blocks.
    pub fn compacted(&mut self, source: &Function, order: &BlockOrder) -> Function {
        let mut target = std::mem::take(&mut self.spare);
        target.reset(&source.signature, source.attrs);
        target.entry_count = source.entry_count;
        target.constants = HashTable::with_capacity(source.constants.len());
        let params: SmallVec<[Value; 16]> = target.params().into();
        self.copy_blocks(source, order.blocks(), &mut target, Function::ENTRY, &params);
        let constants = std::mem::take(&mut target.constants);
        let bindings = target.bindings.take();
        self.spare = target;
        Function {
            constants,
            bindings,
            locations: source.locations.clone(),
            scopes: source.scopes.clone(),
            ..self.spare.clone()
        }
    }

    /// What the last copy made of a parameter or a result.
    pub fn value(&self, old: Value) -> Option<Value> {
        self.values[old.index()].expand()
    }

    /// What the last copy made of a block.
    pub fn block(&self, old: Block) -> Option<Block> {
        self.blocks[old.index()].expand()
    }

    /// Reverse postorder meets a definition before any use but a phi's, so what is not mapped yet is a constant.
    #[inline]
    fn map(&mut self, source: &Function, target: &mut Function, old: Value) -> Value {
        self.value(old).unwrap_or_else(|| self.import(source, target, old))
    }

    #[inline(never)]
    fn import(&mut self, source: &Function, target: &mut Function, old: Value) -> Value {
        debug_assert!(source.is_constant(old), "{old} does not dominate its use");
        let new = target.import_constant(source, old);
        self.values[old.index()] = new.into();
        new
    }

    #[inline(always)]
    fn copy_node(&mut self, source: &Function, target: &mut Function, node: Value) -> Value {
        let mut data = source.data(node);
        let mut operands = source.operands(node);
        if data.op == Op::Phi {
            operands = &[];
            self.phis.push(node);
        } else if data.op.is_call() {
            data.payload = target.import_call(source, node);
        }
        // A node's operands lie side by side, so a constant that has operands of its own must be made before them.
        let copy = match *operands {
            [] => target.create(data, &[], source.loc(node)),
            [a] => {
                let a = self.map(source, target, a);
                target.create(data, &[a], source.loc(node))
            }
            [a, b] => {
                let pair = [self.map(source, target, a), self.map(source, target, b)];
                target.create(data, &pair, source.loc(node))
            }
            _ => {
                for &operand in operands {
                    self.map(source, target, operand);
                }
                target.create_from(
                    data,
                    operands.iter().map(|operand| self.values[operand.index()].unwrap()),
                    source.loc(node),
                )
            }
        };
        self.values[node.index()] = copy.into();
        for result in (1..=source.node(node).extra_results).map(|index| source.result(node, index.into())) {
            self.values[result.index()] = target.append_result(copy, source.ty(result)).into();
        }
        copy
    }

    fn copy_reachable_preds(&self, source: &Function, target: &mut Function, block: Block) {
        let copy = self.blocks[block.index()].unwrap().index();
        target.blocks[copy].preds.clear();
        for pred in source.preds(block) {
            if let Some(from) = self.block(pred.block) {
                let pred_index = target.blocks[copy].preds.len() as u32;
                target.blocks[from.index()].succs[pred.succ_index as usize].pred_index = pred_index;
                target.blocks[copy].preds.push(Pred { block: from, ..*pred });
            }
        }
    }

    fn fill_phis(&mut self, source: &Function, target: &mut Function) {
        let mut phis = std::mem::take(&mut self.phis);
        for phi in phis.drain(..) {
            let copy = self.values[phi.index()].unwrap();
            target.reserve_operands(copy, source.operands(phi).len());
            for (pred, &operand) in source.preds(source.block(phi)).iter().zip(source.operands(phi)) {
                if self.block(pred.block).is_some() {
                    let operand = self.map(source, target, operand);
                    target.push_operand(copy, operand);
                }
            }
        }
        self.phis = phis;
    }
}

#[inline]
fn drop_scopes(source: &Function, target: &mut Function, first_value: usize) {
    if !source.may_have_scopes() {
        return;
    }
    for node in target.values().skip(first_value) {
        target.clear_scopes(node);
    }
}

/// Most blocks have one edge or two on each side, and those need no loop.
#[inline(always)]
fn copy_edges<T: Copy>(edges: &[T], mut map: impl FnMut(T) -> T) -> SmallVec<[T; 2]> {
    match *edges {
        [only] => SmallVec::from_buf_and_len([map(only); 2], 1),
        [first, second] => SmallVec::from_buf([map(first), map(second)]),
        _ => edges.iter().map(|&edge| map(edge)).collect(),
    }
}
