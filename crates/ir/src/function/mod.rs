//! A function's graph, in flat arrays.
//!
//! Constants, parameters and instructions are all nodes. A node is named by its first result, and its further results
//! take the slots right after it, so a [`Value`] indexes any side table directly. Slots are never reused; a
//! [`Copier`] compacts a function.

mod bindings;
mod blocks;
mod census;
mod constants;
mod copy;
mod effects;
mod homes;
mod operands;
mod payloads;
mod promises;
mod remap;
mod scopes;
mod splats;

use cranelift_entity::{EntityRef, entity_impl, packed_option::PackedOption};
use hashbrown::HashTable;
use smallvec::SmallVec;

pub use bindings::{Anchor, Binding, Bindings, BoundOperand};
pub use blocks::{Edge, Pred, Succ};
pub use copy::Copier;
pub use operands::Use;
pub use payloads::{LandingClauses, StackContents, StackShape};
pub use remap::IdMap;
pub use scopes::{ScopeSet, ScopeSetId};
pub use splats::{Repetition, Splat};

use crate::{Flags, FnAttrs, Loc, Locations, Op, ParamAttrs, Signature, Type};

/// A result of a node. The first result also names the node, even one without results.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// All that describes a node, but for its operands and its further results.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct NodeData {
    pub op: Op,
    pub flags: Flags,
    /// Of the first result; `VOID` if there is none.
    pub ty: Type,
    pub payload: u64,
}

impl NodeData {
    #[inline]
    pub fn new(op: Op, ty: Type) -> NodeData {
        NodeData { op, flags: Flags::NONE, ty, payload: 0 }
    }

    #[inline]
    #[must_use]
    pub fn with_flags(self, flags: Flags) -> NodeData {
        NodeData { flags, ..self }
    }
}

#[derive(Clone, Debug)]
struct Node {
    op: Op,
    extra_results: u8,
    flags: Flags,
    ty: Type,
    payload: u64,
    first_operand: u32,
    operand_count: u32,
    operand_capacity: u32,
    first_use: PackedOption<Use>,
    home: homes::NodeHome,
    prev: PackedOption<Value>,
    next: PackedOption<Value>,
    loc: Loc,
}

#[derive(Clone, Default, Debug)]
pub struct Function {
    /// Starts as the declaration's; legalization may split its parameters.
    pub signature: Signature,
    pub attrs: FnAttrs,
    /// The optimizer has left its main passes for later, expecting the body to be inlined.
    pub is_deferred: bool,
    /// How often a profile saw it called. With a count, the weights of its branches are measured ones.
    pub entry_count: Option<u64>,
    pub locations: Locations,
    bindings: Option<Box<Bindings>>,
    census: census::Census,
    nodes: Vec<Node>,
    operands: Vec<Value>,
    /// Parallel to `operands`.
    links: Vec<operands::UseLink>,
    blocks: Vec<blocks::BlockData>,
    removed_blocks: u32,
    indirect_homes: Vec<Block>,
    params: SmallVec<[Value; 4]>,
    constants: HashTable<Value>,
    /// The newest `Symbol`. Each has the one before it as its `prev`.
    last_symbol: PackedOption<Value>,
    wide_words: Vec<u64>,
    calls: Vec<payloads::CallData>,
    arg_attrs: Vec<ParamAttrs>,
    scopes: scopes::ScopeTable,
    cfg_version: u32,
}

impl Function {
    pub const MAX_RESULTS: usize = 256;

    /// A function with its parameters and an empty entry block.
    pub fn new(signature: &Signature, attrs: FnAttrs) -> Function {
        // Growing from nothing would take a good share of the time for a small function.
        const FIRST_NODES: usize = 64;
        let mut function = Function {
            nodes: Vec::with_capacity(FIRST_NODES),
            operands: Vec::with_capacity(2 * FIRST_NODES),
            links: Vec::with_capacity(2 * FIRST_NODES),
            ..Function::default()
        };
        function.reset(signature, attrs);
        function
    }

    /// As [`Function::new`], but keeps the buffers.
    pub fn reset(&mut self, signature: &Signature, attrs: FnAttrs) {
        self.attrs = attrs;
        self.is_deferred = false;
        self.entry_count = None;
        self.locations = Locations::default();
        self.bindings = None;
        self.census = census::Census::default();
        self.nodes.clear();
        self.operands.clear();
        self.links.clear();
        self.blocks.clear();
        self.removed_blocks = 0;
        self.indirect_homes.clear();
        // A table takes time to clear, and memory in each clone, for all the capacity that a large function gave it.
        if self.constants.capacity() > 4 * self.constants.len() + 64 {
            self.constants = HashTable::with_capacity(self.constants.len());
        }
        self.constants.clear();
        self.last_symbol = None.into();
        self.wide_words.clear();
        self.calls.clear();
        self.arg_attrs.clear();
        self.scopes = scopes::ScopeTable::default();
        self.replace_signature(signature);
        self.add_block();
    }

    /// Makes new parameters. The caller must replace every use of the old ones.
    pub fn replace_signature(&mut self, signature: &Signature) {
        self.signature.clone_from(signature);
        self.params.clear();
        for (index, param) in signature.params.iter().enumerate() {
            let value = self.create(NodeData::new(Op::Param, param.ty).with_number(index as u64), &[], Loc::UNKNOWN);
            self.params.push(value);
        }
    }

    #[inline]
    pub fn params(&self) -> &[Value] {
        &self.params
    }

    /// The size that a side table needs.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.nodes.len()
    }

    /// Every slot, removed nodes and unused constants included.
    #[inline]
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.nodes.len() as u32).map(Value)
    }

    /// Reads the graph's arrays in order, which the processor does far faster than it follows links through them.
    /// Call it before walking a function that has left the cache.
    pub fn prefetch(&self) {
        const LINE_BYTES: usize = 64;
        fn touch<T, F>(items: &[T], field: impl Fn(&T) -> F) {
            for item in items.iter().step_by((LINE_BYTES / size_of::<T>()).max(1)) {
                std::hint::black_box(field(item));
            }
        }
        touch(&self.nodes, |node| node.op);
        touch(&self.operands, |&operand| operand);
        touch(&self.links, |link| link.user);
        touch(&self.blocks, |block| block.label);
    }

    #[inline]
    fn node(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }

    #[inline]
    fn node_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value.index()]
    }

    /// `Op::Result` for any result but the first, so a match on an opcode never mistakes one result for another.
    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.node(value).op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.node(value).ty
    }

    #[inline]
    pub fn flags(&self, node: Value) -> Flags {
        self.node(node).flags
    }

    #[inline]
    pub fn loc(&self, node: Value) -> Loc {
        self.node(node).loc
    }

    #[inline]
    pub fn set_loc(&mut self, node: Value, loc: Loc) {
        self.node_mut(node).loc = loc;
    }

    #[inline]
    pub fn data(&self, node: Value) -> NodeData {
        let Node { op, flags, ty, payload, .. } = *self.node(node);
        NodeData { op, flags, ty, payload }
    }

    /// Turns an instruction into another with the same operands.
    #[inline]
    pub fn set_data(&mut self, node: Value, data: NodeData) {
        self.edit_bindings(|table, f| table.note_changed(f, node));
        self.census.add(data);
        let node = self.node_mut(node);
        debug_assert!(!node.op.is_constant() && !data.op.is_constant());
        node.op = data.op;
        node.flags = data.flags;
        node.ty = data.ty;
        node.payload = data.payload;
    }

    #[inline]
    pub fn set_flags(&mut self, node: Value, flags: Flags) {
        self.node_mut(node).flags = flags;
    }

    /// Makes a node with at most one result, in no block yet.
    #[inline(always)]
    pub fn create(&mut self, data: NodeData, operands: &[Value], loc: Loc) -> Value {
        self.create_from(data, operands.iter().copied(), loc)
    }

    #[inline(always)]
    fn create_from(&mut self, data: NodeData, operands: impl ExactSizeIterator<Item = Value>, loc: Loc) -> Value {
        let value = Value(self.nodes.len() as u32);
        self.census.add(data);
        self.nodes.push(Node {
            op: data.op,
            extra_results: 0,
            flags: data.flags,
            ty: data.ty,
            payload: data.payload,
            first_operand: self.operands.len() as u32,
            operand_count: operands.len() as u32,
            operand_capacity: operands.len() as u32,
            first_use: None.into(),
            home: homes::NodeHome::NONE,
            prev: None.into(),
            next: None.into(),
            loc,
        });
        for operand in operands {
            self.append_operand_slot(value, operand);
        }
        value
    }

    /// Makes a node with any number of results, in no block yet. `data.ty` is ignored.
    pub fn create_with_results(&mut self, data: NodeData, operands: &[Value], results: &[Type], loc: Loc) -> Value {
        let node = self.create(NodeData { ty: results.first().copied().unwrap_or(Type::VOID), ..data }, operands, loc);
        for &ty in results.iter().skip(1) {
            self.append_result(node, ty);
        }
        node
    }

    fn append_result(&mut self, node: Value, ty: Type) -> Value {
        let Node { extra_results, loc, .. } = self.node_mut(node);
        *extra_results = extra_results.checked_add(1).expect("at most `MAX_RESULTS` results");
        let index = *extra_results;
        let loc = *loc;
        self.create(NodeData::new(Op::Result, ty).with_number(index.into()), &[], loc)
    }

    /// Makes a copy of an instruction with the same operands, in no block yet.
    pub fn duplicate(&mut self, node: Value) -> Value {
        let mut data = self.data(node);
        if data.op.is_call() {
            data.payload = self.duplicate_call(node);
        }
        let copy = self.create(data, &[], self.loc(node));
        for result in self.results(node).skip(1) {
            self.append_result(copy, self.ty(result));
        }
        for index in 0..self.operands(node).len() {
            self.push_operand(copy, self.operand(node, index));
        }
        copy
    }

    #[inline]
    pub fn result_count(&self, node: Value) -> usize {
        let node = self.node(node);
        usize::from(node.ty != Type::VOID) + usize::from(node.extra_results)
    }

    #[inline]
    pub fn result(&self, node: Value, index: usize) -> Value {
        debug_assert!(index < self.result_count(node));
        Value(node.0 + index as u32)
    }

    #[inline]
    pub fn results(&self, node: Value) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        (node.0..node.0 + self.result_count(node) as u32).map(Value)
    }

    /// The node that `value` is a result of.
    #[inline]
    pub fn definer(&self, value: Value) -> Value {
        let node = self.node(value);
        if node.op == Op::Result { Value(value.0 - node.payload as u32) } else { value }
    }

    /// Removes an instruction. Nothing that stays may use its results; a terminator's edges stay.
    #[inline]
    pub fn remove(&mut self, node: Value) {
        debug_assert!(!self.op(node).is_constant());
        self.edit_bindings(|table, f| table.note_removed(f, node));
        self.truncate_operands(node, 0);
        if self.node(node).home != homes::NodeHome::NONE {
            self.unlink(node);
        }
        for slot in node.0..=node.0 + u32::from(self.node(node).extra_results) {
            self.node_mut(Value(slot)).op = Op::Removed;
        }
    }

    /// Removes the instruction that defines `value` if it is dead, and then whatever only it kept alive.
    pub fn remove_if_dead(&mut self, value: Value) {
        let mut pending: SmallVec<[Value; 16]> = smallvec::smallvec![value];
        while let Some(value) = pending.pop() {
            let node = self.definer(value);
            if self.defining_block(node).is_some() && self.is_dead(node) {
                pending.extend_from_slice(self.operands(node));
                self.remove(node);
            }
        }
    }

    /// Gives the users of a single-result instruction `replacement` instead, and removes it.
    #[inline]
    pub fn replace(&mut self, node: Value, replacement: Value) {
        self.replace_uses(node, replacement);
        self.remove(node);
    }
}
