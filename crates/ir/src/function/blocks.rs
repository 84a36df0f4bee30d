//! Blocks, the order of their nodes, and the edges between them.
//!
//! The two ends of an edge know each other's position, so any edge is added, moved or removed in time that depends
//! only on the number of phis. Parallel edges are distinct, but a phi must give them all the same value.

use cranelift_entity::{EntityRef, packed_option::PackedOption};
use smallvec::SmallVec;

use super::homes::NodeHome;
use super::{Block, Function, NodeData, Value};
use crate::{Op, SymbolId, Type};

/// An edge, seen from its source.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Succ {
    pub block: Block,
    /// The edge's position among the predecessors of `block`, and so among each phi's operands.
    pub pred_index: u32,
    /// How often it is taken, relative to its siblings. Zero if unknown.
    pub weight: u32,
}

/// An edge, seen from its target.
pub type Pred = Edge;

/// Successor `succ_index` of `block`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Edge {
    pub block: Block,
    pub succ_index: u32,
}

impl Edge {
    #[inline]
    pub fn new(block: Block, succ_index: usize) -> Edge {
        Edge { block, succ_index: succ_index as u32 }
    }
}

#[derive(Default, Debug)]
pub(super) struct BlockData {
    first: PackedOption<Value>,
    last: PackedOption<Value>,
    pub(super) preds: SmallVec<[Pred; 2]>,
    pub(super) succs: SmallVec<[Succ; 2]>,
    pub(super) label: PackedOption<SymbolId>,
    is_removed: bool,
}

impl Clone for BlockData {
    /// The derived one would push each edge on its own.
    #[inline]
    fn clone(&self) -> BlockData {
        BlockData { preds: SmallVec::from_slice(&self.preds), succs: SmallVec::from_slice(&self.succs), ..*self }
    }
}

impl Function {
    /// The entry block. It has no predecessors.
    pub const ENTRY: Block = Block(0);

    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.touch_cfg();
        self.blocks.push(BlockData::default());
        Block(self.blocks.len() as u32 - 1)
    }

    pub(super) fn add_blocks(&mut self, count: usize) {
        self.touch_cfg();
        self.blocks.resize_with(self.blocks.len() + count, BlockData::default);
    }

    /// Changes whenever a block or an edge does, so that an analysis can tell that it is stale.
    #[inline]
    pub fn cfg_version(&self) -> u32 {
        self.cfg_version
    }

    #[inline]
    fn touch_cfg(&mut self) {
        self.cfg_version = self.cfg_version.wrapping_add(1);
    }

    /// The size that a side table needs.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// How many blocks have not been removed.
    #[inline]
    pub fn live_block_count(&self) -> usize {
        self.blocks.len() - self.removed_blocks as usize
    }

    /// Every block number so far. A removed block is among them, without nodes or edges.
    #[inline]
    pub fn all_blocks(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.blocks.len() as u32).map(Block)
    }

    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.all_blocks().filter(|&block| !self.is_block_removed(block))
    }

    #[inline]
    pub fn is_block_removed(&self, block: Block) -> bool {
        self.blocks[block.index()].is_removed
    }

    /// The symbol that stands for the block's address.
    #[inline]
    pub fn label(&self, block: Block) -> Option<SymbolId> {
        self.blocks[block.index()].label.expand()
    }

    pub fn set_label(&mut self, block: Block, label: Option<SymbolId>) {
        self.blocks[block.index()].label = label.into();
    }

    /// The block of an instruction.
    #[inline]
    pub fn block(&self, node: Value) -> Block {
        self.block_at(self.node(node).home).expect("a placed node")
    }

    /// The block of the node that defines `value`; `None` for constants, parameters and nodes not placed.
    #[inline]
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        self.block_at(self.node(self.definer(value)).home)
    }

    #[inline]
    pub fn first_node(&self, block: Block) -> Option<Value> {
        self.blocks[block.index()].first.expand()
    }

    #[inline]
    pub fn last_node(&self, block: Block) -> Option<Value> {
        self.blocks[block.index()].last.expand()
    }

    /// The last node of a finished block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.blocks[block.index()].last.unwrap()
    }

    #[inline]
    pub fn next(&self, node: Value) -> Option<Value> {
        self.node(node).next.expand()
    }

    #[inline]
    pub fn prev(&self, node: Value) -> Option<Value> {
        self.node(node).prev.expand()
    }

    #[inline]
    pub fn nodes(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        std::iter::successors(self.first_node(block), |&node| self.next(node))
    }

    #[inline]
    pub fn nodes_reversed(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        std::iter::successors(self.last_node(block), |&node| self.prev(node))
    }

    /// The nodes that always run just before `node`, nearest first. The walk continues into a single predecessor.
    pub fn nodes_leading_to(&self, node: Value) -> impl Iterator<Item = Value> + '_ {
        let previous = |&node: &Value| self.prev(node).or_else(|| self.last_node(self.single_pred(self.block(node))?));
        std::iter::successors(Some(node), previous).skip(1)
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        self.nodes(block).take_while(|&node| self.op(node) == Op::Phi)
    }

    #[inline]
    pub fn has_phis(&self, block: Block) -> bool {
        self.first_node(block).is_some_and(|node| self.op(node) == Op::Phi)
    }

    /// The earliest node of a finished block that an instruction may precede: the first after phis and a landing pad.
    pub fn first_ordinary_node(&self, block: Block) -> Value {
        self.nodes(block).find(|&node| !matches!(self.op(node), Op::Phi | Op::LandingPad)).expect("a terminator")
    }

    pub fn is_landing_pad(&self, block: Block) -> bool {
        self.preds(block).first().is_some_and(|&edge| self.is_unwind_edge(edge))
    }

    #[inline(always)]
    fn link_between(&mut self, node: Value, block: Block, prev: Option<Value>, next: Option<Value>) {
        let home = self.home_beside(prev.or(next), block);
        let data = self.node_mut(node);
        debug_assert!(data.home == NodeHome::NONE);
        data.home = home;
        data.prev = prev.into();
        data.next = next.into();
        match prev {
            Some(prev) => self.node_mut(prev).next = node.into(),
            None => self.blocks[block.index()].first = node.into(),
        }
        match next {
            Some(next) => self.node_mut(next).prev = node.into(),
            None => self.blocks[block.index()].last = node.into(),
        }
    }

    #[inline]
    pub fn append(&mut self, block: Block, node: Value) {
        self.link_between(node, block, self.last_node(block), None);
    }

    #[inline]
    pub fn prepend(&mut self, block: Block, node: Value) {
        self.link_between(node, block, None, self.first_node(block));
    }

    #[inline]
    pub fn insert_before(&mut self, anchor: Value, node: Value) {
        self.link_between(node, self.block(anchor), self.prev(anchor), Some(anchor));
    }

    /// Takes an instruction out of its block; it keeps its operands and users.
    #[inline]
    pub fn unlink(&mut self, node: Value) {
        self.edit_bindings(|table, f| table.note_unlinked(f, node));
        let block = self.block(node);
        let data = self.node_mut(node);
        let prev = data.prev.take();
        let next = data.next.take();
        data.home = NodeHome::NONE;
        match prev {
            Some(prev) => self.node_mut(prev).next = next.into(),
            None => self.blocks[block.index()].first = next.into(),
        }
        match next {
            Some(next) => self.node_mut(next).prev = prev.into(),
            None => self.blocks[block.index()].last = prev.into(),
        }
    }

    #[inline]
    pub fn move_before(&mut self, anchor: Value, node: Value) {
        if self.bindings.is_some() {
            self.note_moving(node, anchor);
        }
        self.unlink(node);
        self.insert_before(anchor, node);
    }

    #[inline]
    pub fn preds(&self, block: Block) -> &[Pred] {
        &self.blocks[block.index()].preds
    }

    #[inline]
    pub fn succs(&self, block: Block) -> &[Succ] {
        &self.blocks[block.index()].succs
    }

    #[inline]
    pub fn succ(&self, edge: Edge) -> Succ {
        self.succs(edge.block)[edge.succ_index as usize]
    }

    #[inline]
    fn succ_mut(&mut self, edge: Edge) -> &mut Succ {
        &mut self.blocks[edge.block.index()].succs[edge.succ_index as usize]
    }

    #[inline]
    pub fn single_pred(&self, block: Block) -> Option<Block> {
        if let [pred] = self.preds(block) { Some(pred.block) } else { None }
    }

    pub fn set_weight(&mut self, edge: Edge, weight: u32) {
        self.touch_cfg();
        self.succ_mut(edge).weight = weight;
    }

    /// The share of its block's weight that an edge has, unless the block's edges have none.
    pub fn weighted_share(&self, edge: Edge) -> Option<f32> {
        let total: u64 = self.succs(edge.block).iter().map(|succ| u64::from(succ.weight)).sum();
        (total > 0).then(|| self.succ(edge).weight as f32 / total as f32)
    }

    /// Weighs a block's edges in proportion to `flows`, which are not all zero.
    pub fn set_flows(&mut self, block: Block, flows: &[f32]) {
        const TOTAL_WEIGHT: f32 = (1 << 30) as f32;
        let total: f32 = flows.iter().sum();
        for (index, flow) in flows.iter().enumerate() {
            self.set_weight(Edge::new(block, index), ((flow / total * TOTAL_WEIGHT) as u32).max(1));
        }
    }

    pub fn is_unwind_edge(&self, edge: Edge) -> bool {
        edge.succ_index == 1 && self.op(self.terminator(edge.block)) == Op::Invoke
    }

    /// Whether the edge may be split or sent elsewhere: it is neither a computed goto's nor an unwinding one.
    pub fn can_redirect(&self, edge: Edge) -> bool {
        self.op(self.terminator(edge.block)) != Op::IndirectBranch && !self.is_unwind_edge(edge)
    }

    /// Adds a last successor to `from`. The caller pushes an operand onto each phi of `to`.
    #[inline]
    pub fn add_edge(&mut self, from: Block, to: Block) -> Edge {
        let edge = Edge::new(from, self.succs(from).len());
        let pred_index = self.attach(edge, to);
        self.blocks[from.index()].succs.push(Succ { block: to, pred_index, weight: 0 });
        edge
    }

    /// Sends an edge to another block. The old target's phis lose their operand; the caller pushes one onto each phi
    /// of `to`.
    pub fn redirect_edge(&mut self, edge: Edge, to: Block) {
        self.edit_bindings(|table, f| table.note_redirected(f, f.succ(edge).block, to));
        self.detach(edge);
        let pred_index = self.attach(edge, to);
        let succ = self.succ_mut(edge);
        succ.block = to;
        succ.pred_index = pred_index;
    }

    /// Removes an edge and its phi operands; the block's last successor takes its place. The caller mends the
    /// terminator.
    pub fn remove_edge(&mut self, edge: Edge) {
        self.detach(edge);
        self.blocks[edge.block.index()].succs.swap_remove(edge.succ_index as usize);
        if (edge.succ_index as usize) < self.succs(edge.block).len() {
            self.tell_target(edge);
        }
    }

    pub fn remove_succs(&mut self, block: Block) {
        while let Some(last) = self.succs(block).len().checked_sub(1) {
            self.remove_edge(Edge::new(block, last));
        }
    }

    /// Exchanges two successors, with their weights.
    pub fn swap_succs(&mut self, block: Block, first: usize, second: usize) {
        self.touch_cfg();
        self.blocks[block.index()].succs.swap(first, second);
        self.tell_target(Edge::new(block, first));
        self.tell_target(Edge::new(block, second));
    }

    /// Replaces the terminator by a jump along one of its edges, and removes the others.
    pub fn keep_only_edge(&mut self, edge: Edge) {
        self.swap_succs(edge.block, 0, edge.succ_index as usize);
        for index in (1..self.succs(edge.block).len()).rev() {
            self.remove_edge(Edge::new(edge.block, index));
        }
        self.set_weight(Edge::new(edge.block, 0), 0);
        let terminator = self.terminator(edge.block);
        self.truncate_operands(terminator, 0);
        self.set_data(terminator, NodeData::new(Op::Jump, Type::VOID));
    }

    #[inline]
    fn attach(&mut self, edge: Edge, to: Block) -> u32 {
        self.touch_cfg();
        let preds = &mut self.blocks[to.index()].preds;
        preds.push(edge);
        preds.len() as u32 - 1
    }

    fn detach(&mut self, edge: Edge) {
        self.touch_cfg();
        let Succ { block, pred_index, .. } = self.succ(edge);
        let preds = &mut self.blocks[block.index()].preds;
        preds.swap_remove(pred_index as usize);
        if let Some(&moved) = preds.get(pred_index as usize) {
            self.succ_mut(moved).pred_index = pred_index;
        }
        let mut cursor = self.first_node(block);
        while let Some(phi) = cursor.filter(|&node| self.op(node) == Op::Phi) {
            self.swap_remove_operand(phi, pred_index as usize);
            cursor = self.next(phi);
        }
    }

    /// Updates the target's record of an edge whose source or position changed.
    #[inline]
    fn tell_target(&mut self, edge: Edge) {
        let succ = self.succ(edge);
        self.blocks[succ.block.index()].preds[succ.pred_index as usize] = edge;
    }

    /// Gives all successors of `from` to `to`, which has none. Phis need no change.
    pub fn move_succs(&mut self, from: Block, to: Block) {
        debug_assert!(self.succs(to).is_empty());
        self.touch_cfg();
        self.blocks[to.index()].succs = std::mem::take(&mut self.blocks[from.index()].succs);
        for index in 0..self.succs(to).len() {
            self.tell_target(Edge::new(to, index));
        }
    }

    /// Puts a new block, which only jumps, on an edge. Phis need no change.
    pub fn split_edge(&mut self, edge: Edge) -> Block {
        let old = self.succ(edge);
        let middle = self.add_block();
        let jump = self.create(NodeData::new(Op::Jump, Type::VOID), &[], self.loc(self.terminator(edge.block)));
        self.append(middle, jump);
        self.blocks[middle.index()].succs.push(Succ { weight: 0, ..old });
        self.tell_target(Edge::new(middle, 0));
        let pred_index = self.attach(edge, middle);
        *self.succ_mut(edge) = Succ { block: middle, pred_index, weight: old.weight };
        middle
    }

    /// Moves `first` and all after it, with the successors, to a new block. The old block is left unfinished.
    /// An `Alloca` stays behind, since only the entry may hold one. Amortized, it takes time for the shorter part.
    pub fn split_block(&mut self, first: Value) -> Block {
        let head = self.block(first);
        let tail = self.add_block();
        self.move_tail(first, tail);
        self.move_succs(head, tail);
        let mut cursor = (head == Function::ENTRY).then_some(first);
        while let Some(node) = cursor {
            cursor = self.next(node);
            if self.op(node) == Op::Alloca {
                self.unlink(node);
                self.append(head, node);
            }
        }
        tail
    }

    /// Merges into `block`, which ends in a jump, the successor that has no other predecessor.
    pub fn merge_successor(&mut self, block: Block) {
        let next = self.succs(block)[0].block;
        debug_assert!(self.op(self.terminator(block)) == Op::Jump && self.single_pred(next) == Some(block));
        while let Some(phi) = self.first_node(next).filter(|&node| self.op(node) == Op::Phi) {
            self.replace(phi, self.operand(phi, 0));
        }
        self.remove(self.terminator(block));
        self.remove_succs(block);
        self.edit_bindings(|table, f| table.note_merged(f, block, next));
        self.move_tail(self.first_node(next).expect("a terminator"), block);
        self.move_succs(next, block);
        self.remove_block(next);
    }

    /// Moves `first` and the rest of its block to the end of `to`: a whole block, or a part of one to an empty block.
    fn move_tail(&mut self, first: Value, to: Block) {
        let from = self.block(first);
        let old_prev = self.prev(first);
        let new_prev = self.last_node(to);
        self.blocks[to.index()].last = std::mem::replace(&mut self.blocks[from.index()].last, old_prev.into());
        match old_prev {
            Some(prev) => self.node_mut(prev).next = None.into(),
            None => self.blocks[from.index()].first = None.into(),
        }
        match new_prev {
            Some(prev) => self.node_mut(prev).next = first.into(),
            None => self.blocks[to.index()].first = first.into(),
        }
        self.node_mut(first).prev = new_prev.into();
        self.rehome(first, from, to);
    }

    /// Removes a block, its nodes and its outgoing edges. Remaining users of its values get poison. Any predecessors
    /// must be removed too.
    pub fn remove_block(&mut self, block: Block) {
        self.edit_bindings(|table, f| table.note_removed_block(f, block));
        self.remove_succs(block);
        // No write goes missing here: none of these runs.
        let was_wary = self.distrust_edits(false);
        while let Some(node) = self.last_node(block) {
            self.remove_with_poison(node);
        }
        self.distrust_edits(was_wary);
        self.touch_cfg();
        let data = &mut self.blocks[block.index()];
        data.label = None.into();
        self.removed_blocks += u32::from(!data.is_removed);
        data.is_removed = true;
    }

    /// Removes an instruction that can't be reached. Its remaining users get poison.
    pub fn remove_with_poison(&mut self, node: Value) {
        for result in self.results(node) {
            if self.has_uses(result) {
                let poison = self.poison(self.ty(result));
                self.replace_uses(result, poison);
            }
        }
        self.remove(node);
    }
}
