//! The state of importing one body: operands, values that are yet to come, blocks and phis.
//!
//! A value of an aggregate type is the list of its *leaves*, the scalars and vectors in it. A forward reference, a use
//! before the definition, gets a placeholder for each leaf. Phis get their operands last, when each block's
//! predecessors are known.

use std::sync::Arc;

use graver_ir::analysis::refill;
use graver_ir::debug::SourcePlace;
use graver_ir::{
    Block, Builder, Diagnostic, Edge, EntityRef, Flags, Function, FunctionDecl, Loc, Locations, Module, NodeData, Op,
    ParamAttrs, Position, SymbolId, Type, Value,
};
use smallvec::SmallVec;

use super::loop_hints::LoopAttachments;
use super::{Declarations, LlvmType, Result, Span, Types};

/// A value of the input.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum InputValue {
    Void,
    Value(Value),
    /// Its type, and where its leaves start in [`BodyBuffers::leaves`].
    Aggregate {
        id: u32,
        first: u32,
    },
}

/// Stands for one leaf of a forward reference. Its node is `Removed`, with the placeholder's index for a payload.
#[derive(Clone, Copy)]
struct Placeholder {
    node: Value,
    /// What it stands for: itself, until that is known.
    actual: Value,
}

/// One argument of the input's call.
#[derive(Clone, Copy)]
pub(super) struct CallArgument {
    pub ty: LlvmType,
    /// How many leaves come before it.
    pub first_leaf: u32,
}

/// One phi of the input, which has become a run of adjacent phis, one for each leaf.
struct PendingPhi {
    first: Value,
    leaves: u32,
    /// In `incoming_blocks`. Each entry has `leaves` values in `incoming_values`, from `first_value` on.
    entries: Span,
    first_value: u32,
    /// The values from here up to `first` were made for the entries.
    made_from: u32,
}

/// What one thread keeps from one body to the next.
#[derive(Default)]
pub struct BodyBuffers {
    /// The metadata of each of the function's alias scopes.
    pub(super) scopes: Vec<super::NodeId>,
    /// A copy of the module's types, since bodies add their own.
    pub(super) types: Types,
    copied_from: Option<Arc<Types>>,
    leaves: Vec<Value>,
    placeholders: Vec<Placeholder>,
    phis: Vec<PendingPhi>,
    incoming_blocks: Vec<Block>,
    incoming_values: Vec<Value>,
    /// For each block, the latest entry of `incoming_blocks` that names it.
    entry_of: Vec<u32>,
    pub(super) invokes: Vec<Block>,
    pub(super) asm_gotos: Vec<Value>,
    /// The calls whose result is a coroutine to resume, and the variables that have `!coro.outside.frame`.
    pub(super) transfers: Vec<Value>,
    pub(super) outside_frame: Vec<Value>,
    pub(super) loop_attachments: LoopAttachments,
    /// The callee, then the arguments so far.
    pub(super) call_operands: Vec<Value>,
    pub(super) bundles: Vec<graver_ir::Bundle>,
    pub(super) state_values: Vec<Value>,
    pub(super) arg_attrs: Vec<ParamAttrs>,
    pub(super) args: Vec<CallArgument>,
    pub(super) places: Vec<(Loc, SourcePlace)>,
    pub(super) variables: super::debug::KnownVariables,
}

pub struct BodyImporter<'a> {
    pub f: &'a mut Function,
    pub module: &'a Module,
    pub declarations: &'a Declarations,
    /// Of the instruction at hand.
    pub loc: Loc,
    pub(super) buffers: &'a mut BodyBuffers,
    pub(super) block: Block,
    /// Where instructions go: the end of `block` or, for a phi's constant expressions, the entry block.
    position: Position,
    pub(super) is_open: bool,
    pub(super) subject: Option<Value>,
    /// Some lifetime marker is not for a whole `Alloca`, which makes the others unsafe to keep.
    pub(super) has_partial_lifetime: bool,
    /// Some scope starts anew, and which is not known.
    pub(super) has_unknown_scope_start: bool,
    /// The memory that hides values from the optimizer.
    pub(super) fence_slot: Option<Value>,
    function: SymbolId,
    has_personality: bool,
    params_taken: usize,
    phi_start: usize,
}

impl<'a> BodyImporter<'a> {
    pub fn new(
        module: &'a Module,
        declarations: &'a Declarations,
        buffers: &'a mut BodyBuffers,
        function: SymbolId,
        f: &'a mut Function,
    ) -> BodyImporter<'a> {
        if !buffers.copied_from.as_ref().is_some_and(|types| Arc::ptr_eq(types, &declarations.types)) {
            buffers.types = Types::clone(&declarations.types);
            buffers.copied_from = Some(declarations.types.clone());
        }
        buffers.leaves.clear();
        buffers.placeholders.clear();
        buffers.phis.clear();
        buffers.incoming_blocks.clear();
        buffers.incoming_values.clear();
        buffers.invokes.clear();
        buffers.asm_gotos.clear();
        buffers.transfers.clear();
        buffers.outside_frame.clear();
        buffers.loop_attachments = LoopAttachments::default();
        buffers.places.clear();
        buffers.scopes.clear();
        buffers.variables.clear();
        let symbol = &module.symbols[function];
        let declaration = symbol.as_function().expect("only a function has a body");
        f.reset(&declaration.signature, declaration.attrs);
        BodyImporter {
            f,
            module,
            declarations,
            loc: symbol.loc,
            buffers,
            block: Function::ENTRY,
            position: Position::End(Function::ENTRY),
            is_open: false,
            subject: None,
            has_unknown_scope_start: false,
            has_partial_lifetime: false,
            fence_slot: None,
            function,
            has_personality: declaration.personality.is_some(),
            params_taken: 0,
            phi_start: 0,
        }
    }

    pub(super) fn declaration(&self) -> &'a FunctionDecl {
        self.module.symbols[self.function].as_function().expect("only a function has a body")
    }

    #[inline]
    pub fn types(&self) -> &Types {
        &self.buffers.types
    }

    #[inline]
    pub fn types_mut(&mut self) -> &mut Types {
        &mut self.buffers.types
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.loc, message)
    }

    #[cold]
    pub fn unsupported(&self, construct: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::unsupported(self.loc, construct)
    }

    #[inline]
    pub fn build(&mut self) -> Builder<'_> {
        Builder { f: self.f, position: self.position, loc: self.loc }
    }

    /// Appends a node to which its instruction's attachments apply.
    #[inline(always)]
    pub(super) fn add_subject(&mut self, data: NodeData, operands: &[Value]) -> Value {
        let node = self.f.create(data, operands, self.loc);
        self.f.append(self.block, node);
        *self.subject.insert(node)
    }

    /// The node, if any, that the last instruction's attachments apply to.
    #[inline]
    pub fn take_subject(&mut self) -> Option<Value> {
        self.subject.take()
    }

    #[inline]
    pub fn type_of(&self, operand: InputValue) -> LlvmType {
        match operand {
            InputValue::Void => LlvmType::VOID,
            InputValue::Value(value) => LlvmType::Value(self.f.ty(value)),
            InputValue::Aggregate { id, .. } => LlvmType::Aggregate(id),
        }
    }

    #[inline]
    pub fn expect_type(&self, operand: InputValue, expected: LlvmType, what: &str) -> Result<()> {
        match self.type_of(operand) {
            found if found == expected => Ok(()),
            found => Err(self.types().mismatch(what, found, expected, self.loc)),
        }
    }

    /// An operand that must be a scalar or a vector.
    #[inline]
    pub fn scalar(&self, operand: InputValue) -> Result<Value> {
        match operand {
            InputValue::Value(value) => Ok(value),
            _ => Err(self.not_scalar(self.type_of(operand))),
        }
    }

    #[inline]
    pub fn scalar_type(&self, ty: LlvmType) -> Result<Type> {
        match ty {
            LlvmType::Value(ty) if ty != Type::VOID => Ok(ty),
            _ => Err(self.not_scalar(ty)),
        }
    }

    #[cold]
    fn not_scalar(&self, ty: LlvmType) -> Diagnostic {
        self.error(format!("the instruction needs a scalar or a vector, not `{}`", self.types().name(ty)))
    }

    #[inline]
    pub(super) fn leaves<'s>(&'s self, operand: &'s InputValue) -> &'s [Value] {
        match *operand {
            InputValue::Void => &[],
            InputValue::Value(ref value) => std::slice::from_ref(value),
            InputValue::Aggregate { id, first } => {
                let count = self.types().known_layout(LlvmType::Aggregate(id)).map_or(0, |layout| layout.leaves);
                &self.buffers.leaves[first as usize..][..count as usize]
            }
        }
    }

    /// `ty` must be one that [`Types::leaf_count`] accepts, and have that many leaves.
    #[inline]
    pub(super) fn operand_of(&mut self, ty: LlvmType, leaves: &[Value]) -> InputValue {
        match ty {
            LlvmType::Aggregate(id) => {
                InputValue::Aggregate { id, first: Span::append(&mut self.buffers.leaves, leaves).start }
            }
            _ => leaves.first().map_or(InputValue::Void, |&value| InputValue::Value(value)),
        }
    }

    /// As [`BodyImporter::operand_of`], for leaves that are adjacent values.
    #[inline]
    pub(super) fn adjacent_leaves(&mut self, ty: LlvmType, first: Value, count: usize) -> InputValue {
        match ty {
            LlvmType::Aggregate(id) => {
                let start = self.buffers.leaves.len() as u32;
                self.buffers.leaves.extend((first.index()..first.index() + count).map(Value::new));
                InputValue::Aggregate { id, first: start }
            }
            _ if count == 0 => InputValue::Void,
            _ => InputValue::Value(first),
        }
    }

    /// The next parameter, whose type is `ty`.
    pub fn next_param(&mut self, ty: LlvmType) -> Result<InputValue> {
        let count = self.types().leaf_count(ty, self.loc)?;
        let first = self.f.params().get(self.params_taken).copied().unwrap_or(Value::new(0));
        self.params_taken += count;
        if self.params_taken > self.f.params().len() {
            return Err(self.error("the function has more parameters than its declaration"));
        }
        Ok(self.adjacent_leaves(ty, first, count))
    }

    /// A stand-in for a value that is defined further on.
    pub fn placeholder(&mut self, ty: LlvmType) -> Result<InputValue> {
        if ty == LlvmType::VOID {
            return Err(self.error("a value can't have type `void`"));
        }
        let first = self.f.value_count();
        let BodyBuffers { types, placeholders, .. } = &mut *self.buffers;
        types.for_each_leaf(ty, self.loc, |leaf, _| {
            let data = NodeData::new(Op::Removed, leaf).with_number(placeholders.len() as u64);
            let value = self.f.create(data, &[], self.loc);
            placeholders.push(Placeholder { node: value, actual: value });
        })?;
        Ok(self.adjacent_leaves(ty, Value::new(first), self.f.value_count() - first))
    }

    /// Says what a placeholder stands for. The two have the same type.
    pub fn resolve(&mut self, placeholder: InputValue, actual: InputValue) {
        for index in 0..self.leaves(&placeholder).len() {
            let number = self.f.data(self.leaves(&placeholder)[index]).payload;
            self.buffers.placeholders[number as usize].actual = self.leaves(&actual)[index];
        }
    }

    /// Whether the block at hand still lacks its terminator.
    #[inline]
    pub fn is_block_open(&self) -> bool {
        self.is_open
    }

    #[inline]
    pub fn start_block(&mut self, block: Block) {
        self.block = block;
        self.position = Position::End(block);
        self.is_open = true;
    }

    /// Begins a phi: then come its entries, and [`BodyImporter::finish_phi`].
    pub fn start_phi(&mut self) -> Result<()> {
        if self.block == Function::ENTRY {
            return Err(self.error("the entry block can't have a phi"));
        }
        self.position = Position::Before(self.f.terminator(Function::ENTRY));
        self.phi_start = self.buffers.incoming_blocks.len();
        let first_value = self.buffers.incoming_values.len() as u32;
        let made_from = self.f.value_count() as u32;
        let phi = PendingPhi { first: Value::new(0), leaves: 0, entries: Span::default(), first_value, made_from };
        self.buffers.phis.push(phi);
        Ok(())
    }

    /// `value` has the phi's type.
    pub fn add_phi_entry(&mut self, value: InputValue, block: Block) {
        self.buffers.incoming_blocks.push(block);
        for index in 0..self.leaves(&value).len() {
            self.buffers.incoming_values.push(self.leaves(&value)[index]);
        }
    }

    pub fn finish_phi(&mut self, ty: LlvmType, flags: Flags) -> Result<InputValue> {
        if ty == LlvmType::VOID {
            return Err(self.error("a phi can't have type `void`"));
        }
        self.position = Position::End(self.block);
        let first = Value::new(self.f.value_count());
        self.buffers.types.for_each_leaf(ty, self.loc, |leaf, _| {
            let flags = if leaf.is_float() { flags } else { Flags::NONE };
            self.f.at_end(self.block, self.loc).node(NodeData::new(Op::Phi, leaf).with_flags(flags), &[]);
        })?;
        let leaves = self.f.value_count() - first.index();
        let entries = Span::new(self.phi_start, self.buffers.incoming_blocks.len());
        let phi = self.buffers.phis.last_mut().expect("a phi was started");
        phi.first = first;
        phi.leaves = leaves as u32;
        phi.entries = entries;
        Ok(self.adjacent_leaves(ty, first, leaves))
    }

    /// Every block must have been started and ended, and every placeholder resolved.
    pub fn finish(mut self) -> Result<()> {
        self.replace_placeholders();
        if !self.buffers.phis.is_empty() {
            refill(&mut self.buffers.entry_of, self.f.block_count(), u32::MAX);
            for index in 0..self.buffers.phis.len() {
                self.fill_phi(index)?;
            }
        }
        for index in 0..self.buffers.asm_gotos.len() {
            self.branch_on_labels(self.buffers.asm_gotos[index]);
        }
        for &block in &self.buffers.invokes {
            if !self.has_personality {
                let loc = self.f.loc(self.f.terminator(block));
                return Err(Diagnostic::new(loc, "a function with an `invoke` needs a personality"));
            }
            let normal = self.f.succs(block)[0].block;
            if self.f.preds(normal).len() > 1 || self.f.has_phis(normal) {
                self.f.split_edge(Edge::new(block, 0));
            }
        }
        if self.has_unknown_scope_start {
            self.f.forget_all_scopes();
        }
        self.finish_transfers();
        self.mark_variables_outside_frame();
        if self.has_partial_lifetime {
            for node in self.f.values() {
                if matches!(self.f.op(node), Op::LifetimeStart | Op::LifetimeEnd) {
                    self.f.remove(node);
                }
            }
        }
        self.place_loop_hints();
        self.f.locations = Locations::new(&self.buffers.places);
        Ok(())
    }

    /// Instructions that only forward a value can make one placeholder stand for another, or for itself.
    fn replace_placeholders(&mut self) {
        for start in 0..self.buffers.placeholders.len() {
            let placeholders = &mut self.buffers.placeholders;
            let placeholder = placeholders[start].node;
            let mut chain = SmallVec::<[usize; 4]>::new();
            let mut actual = placeholder;
            while self.f.op(actual) == Op::Removed {
                let number = self.f.data(actual).payload as usize;
                chain.push(number);
                // Each link that is passed stands for itself meanwhile, which shows a cycle at once.
                let next = std::mem::replace(&mut placeholders[number].actual, actual);
                // Only code that can't be reached may define a value by itself.
                actual = if next == actual { self.f.poison(self.f.ty(placeholder)) } else { next };
            }
            for number in chain {
                placeholders[number].actual = actual;
            }
            self.f.replace_uses(placeholder, actual);
        }
        for value in &mut self.buffers.incoming_values {
            if self.f.op(*value) == Op::Removed {
                *value = self.buffers.placeholders[self.f.data(*value).payload as usize].actual;
            }
        }
    }

    fn fill_phi(&mut self, index: usize) -> Result<()> {
        let BodyBuffers { phis, incoming_blocks, incoming_values, entry_of, .. } = &mut *self.buffers;
        let PendingPhi { first, leaves, entries, first_value, made_from } = phis[index];
        if leaves == 0 {
            return Ok(());
        }
        let f = &mut *self.f;
        let leaves = leaves as usize;
        let block = f.block(first);
        let loc = f.loc(first);
        let values_of =
            |entry: u32| &incoming_values[first_value as usize + (entry - entries.start) as usize * leaves..][..leaves];
        for entry in entries.start..entries.end {
            let earlier = std::mem::replace(&mut entry_of[incoming_blocks[entry as usize].index()], entry);
            // A constant expression that is written twice has become two instructions.
            let is_expression =
                |value: Value| (made_from..first.as_u32()).contains(&value.as_u32()) && !f.is_constant(value);
            let differ = |(&a, &b): (&Value, &Value)| a != b && !(is_expression(a) && is_expression(b));
            if entries.range().contains(&(earlier as usize))
                && values_of(earlier).iter().zip(values_of(entry)).any(differ)
            {
                return Err(Diagnostic::new(loc, "the phi has different values for one predecessor"));
            }
        }
        let pred_count = f.preds(block).len();
        if pred_count != entries.range().len() {
            let count = entries.range().len();
            let message =
                format!("the phi needs an entry for each of the {pred_count} edges to its block, not {count}");
            return Err(Diagnostic::new(loc, message));
        }
        for leaf in 0..leaves {
            let phi = Value::new(first.index() + leaf);
            f.reserve_operands(phi, pred_count);
            for pred in 0..pred_count {
                let entry = entry_of[f.preds(block)[pred].block.index()];
                if !entries.range().contains(&(entry as usize)) {
                    return Err(Diagnostic::new(loc, "the phi has no entry for one of its block's predecessors"));
                }
                f.push_operand(phi, values_of(entry)[leaf]);
            }
        }
        Ok(())
    }
}
