//! What all rules share: the parts of illegal values, and the choice of a rule for a node.
//!
//! A rewritten value of an illegal type is replaced by a *bundle*: a node in no block whose operands are the parts.
//! Use lists thus keep the parts up to date as they are rewritten in turn. The operands of the node in hand are legal
//! values, constants or bundles; a rule must not ask for the parts of a value that it has just made.

use std::cell::Cell;
use std::sync::Arc;

use graver_ir::{
    Block, Diagnostic, EntitySet, Function, Loc, Module, NodeData, Op, ParamAttrs, Payload, Position, ResultLayout,
    Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::Legality;
use crate::layout::{ValueLayout, is_legal};

pub(crate) type Values = SmallVec<[Value; 4]>;

/// The replacements of a node's results, or `None` if the rule doesn't apply.
pub(crate) type Replacements = Option<Values>;

pub(crate) fn one(value: Value) -> Replacements {
    Some(smallvec![value])
}

/// A phi, now in no block, whose parts await their operands.
#[derive(Clone)]
pub(crate) struct SplitPhi {
    pub phi: Value,
    block: Block,
    parts: Values,
}

#[derive(Default)]
pub(crate) struct RewriteState {
    pub bundles: Vec<Value>,
    pub split_phis: Vec<SplitPhi>,
    /// Values that have lost a user.
    pub orphans: Vec<Value>,
    /// New nodes that are not to be examined: pieces of the patterns for masks, and trial nodes that were given up.
    pub settled: EntitySet<Value>,
    /// For a mask that was made from one word, a bundle of that word.
    pub mask_words: FxHashMap<Value, Value>,
    /// Those of the function's result before it was split.
    pub result_attrs: ParamAttrs,
    /// Of its results before they were split.
    pub result_layout: Option<Arc<ResultLayout>>,
    /// The hidden parameter, if the function's results go to memory.
    pub result_address: Option<Value>,
    /// For a `Return`, the rewritten call whose pieces it passes on.
    pub tail_calls: FxHashMap<Value, Value>,
}

impl RewriteState {
    pub fn clear(&mut self) {
        self.bundles.clear();
        self.split_phis.clear();
        self.orphans.clear();
        self.settled.clear();
        self.mask_words.clear();
        self.result_attrs = ParamAttrs::default();
        self.result_layout = None;
        self.result_address = None;
        self.tail_calls.clear();
    }
}

pub(crate) struct Rewriter<'a> {
    pub module: &'a Module,
    pub f: &'a mut Function,
    pub legality: &'a dyn Legality,
    pub state: &'a mut RewriteState,
    pub optimize: bool,
    /// Where new nodes go.
    pub position: Position,
    pub loc: Loc,
    /// The last answer of [`Rewriter::layout`]. A rule asks about one vector again for each of its lanes.
    last_layout: Cell<(Type, ValueLayout)>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        module: &'a Module,
        f: &'a mut Function,
        legality: &'a dyn Legality,
        state: &'a mut RewriteState,
        optimize: bool,
    ) -> Self {
        let last_layout = Cell::new((Type::VOID, ValueLayout::Legal));
        Rewriter {
            module,
            f,
            legality,
            state,
            optimize,
            position: Position::End(Function::ENTRY),
            loc: Loc::UNKNOWN,
            last_layout,
        }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.f.ty(value)
    }

    #[inline]
    pub fn is_legal(&self, ty: Type) -> bool {
        is_legal(ty, self.legality)
    }

    pub fn layout(&self, ty: Type) -> ValueLayout {
        let (last_type, last_layout) = self.last_layout.get();
        if last_type == ty {
            return last_layout;
        }
        let layout = ValueLayout::of(ty, self.legality);
        self.last_layout.set((ty, layout));
        layout
    }

    pub fn move_before(&mut self, anchor: Value) {
        self.position = Position::Before(anchor);
        self.loc = self.f.loc(anchor);
    }

    /// A shuffle's indices are no value that a register must hold.
    #[inline]
    fn held_operands(&self, node: Value) -> &[Value] {
        let operands = self.f.operands(node);
        if self.f.op(node) == Op::Shuffle { &operands[..2] } else { operands }
    }

    /// The types of a node's operands, then of its results.
    #[inline]
    pub fn types_of(&self, node: Value) -> impl Iterator<Item = Type> + '_ {
        self.held_operands(node).iter().copied().chain(self.f.results(node)).map(|value| self.ty(value))
    }

    #[inline]
    pub fn has_legal_types(&self, node: Value) -> bool {
        self.held_operands(node).iter().all(|&operand| self.is_legal(self.ty(operand)))
            && self.f.results(node).all(|result| self.is_legal(self.ty(result)))
    }

    #[inline]
    pub fn is_legal_node(&self, node: Value) -> bool {
        match self.f.op(node) {
            Op::Phi => self.is_legal(self.ty(node)),
            // Every target has these, and their types are fixed.
            Op::Jump | Op::Branch | Op::LifetimeStart | Op::LifetimeEnd | Op::Alloca => true,
            Op::Load | Op::Store if self.is_plain_access(node) => true,
            Op::Switch | Op::Thread | Op::ThreadPointer => true,
            Op::CallFrameAddress => self.f.is_zero(self.f.operand(node, 0)),
            Op::Publish | Op::RefToInt | Op::IntToRef => !self.types_of(node).any(Type::is_vector),
            Op::Expect
            | Op::IsConstant
            | Op::ObjectSize
            | Op::Assume
            | Op::LoopHints
            | Op::ScopeStart
            | Op::VaEnd
            | Op::VaCopy => false,
            Op::MemCopy | Op::MemMove | Op::MemSet => false,
            Op::Call | Op::Invoke => self.is_legal_call(node),
            Op::Return => self.is_legal_return(node),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg if self.is_underaligned_atomic(node) => false,
            _ => self.has_legal_types(node) && self.legality.can_select(self.f, node),
        }
    }

    /// The commonest nodes of all, which every target must cover.
    #[inline]
    fn is_plain_access(&self, node: Value) -> bool {
        matches!(self.f.accessed_type(node), Type::PTR | Type::I8 | Type::I16 | Type::I32 | Type::I64)
            && self.ty(self.f.operand(node, 0)) == Type::PTR
            && self.f.mem(node).is_simple()
    }

    /// Replaces one illegal node.
    pub fn rewrite(&mut self, node: Value) -> Result<(), Diagnostic> {
        self.move_before(node);
        if let Some(ty) = self.types_of(node).find(|&ty| self.layout(ty) == ValueLayout::Unsupported) {
            return Err(Diagnostic::unsupported(self.loc, format_args!("on this target, the type `{ty}`")));
        }
        if self.f.op(node) == Op::Phi && self.f.preds(self.f.block(node)).len() > 1 {
            self.split_phi(node);
            return Ok(());
        }
        self.replace_undef_by_zero(node);
        let replacements = self.apply_rule(node).ok_or_else(|| self.refusal(node))?;
        debug_assert_eq!(replacements.len(), self.f.result_count(node));
        for (result, replacement) in self.f.results(node).zip(replacements) {
            debug_assert_eq!(self.ty(result), self.ty(replacement), "{:?}", self.f.op(node));
            self.f.replace_uses(result, replacement);
        }
        self.state.orphans.extend_from_slice(self.f.operands(node));
        self.f.remove(node);
        Ok(())
    }

    /// A rule may use an operand several times. The folds take an `undef` for zero, so all other uses must too.
    fn replace_undef_by_zero(&mut self, node: Value) {
        let op = self.f.op(node);
        let computes = op.is_pure() || matches!(op, Op::URem | Op::SRem);
        if !computes || matches!(op, Op::Select | Op::InsertElement | Op::Shuffle) {
            return;
        }
        for index in 0..self.f.operands(node).len() {
            let operand = self.f.operand(node, index);
            let ty = self.ty(operand);
            if self.f.op(operand) == Op::Undef && ty.is_int() {
                let zero = self.f.constant(ty, 0);
                self.f.set_operand(node, index, zero);
            }
        }
    }

    fn apply_rule(&mut self, node: Value) -> Replacements {
        let ty = self.ty(node);
        match self.f.op(node) {
            Op::Assume | Op::LoopHints | Op::ScopeStart | Op::VaEnd | Op::Prefetch => Some(Values::new()),
            Op::Expect | Op::Opaque | Op::Phi => one(self.f.operand(node, 0)),
            Op::IsConstant => {
                let is_known = matches!(self.f.op(self.f.operand(node, 0)), Op::Const | Op::ConstVector);
                one(self.f.boolean(is_known))
            }
            Op::ObjectSize => {
                let wants_upper_bound = self.f.is_zero(self.f.operand(node, 1));
                one(self.f.signed_constant(ty, if wants_upper_bound { -1 } else { 0 }))
            }
            Op::MemCopy | Op::MemMove | Op::MemSet | Op::VaCopy => self.lower_bulk_access(node),
            Op::Call | Op::Invoke => self.split_call(node),
            Op::Return => self.split_return(node),
            Op::Intrinsic => self.pass_as_scalars(node),
            Op::Asm => self.pass_masks_to_assembly(node),
            Op::VaArg => self.fetch_va_arg(node),
            Op::Load | Op::Store => self.split_access(node),
            Op::LoadPair | Op::StorePair => Some(self.split_pair(node)),
            Op::AtomicRmw => self.expand_read_modify_write(node),
            Op::CmpXchg => self.expand_compare_exchange(node),
            Op::Bitcast => self.split_bitcast(node),
            Op::ByteDistance | Op::PairProduct | Op::TruncSat | Op::TruncSatUnsigned => self.rewrite_idiom(node),
            _ if self.types_of(node).any(Type::is_vector) => self.rewrite_vector(node),
            _ => self.rewrite_integer(node).or_else(|| self.expand(node)),
        }
    }

    fn refusal(&self, node: Value) -> Diagnostic {
        let op = self.f.op(node);
        let loc = self.f.loc(node);
        let is_in_segment = self.types_of(node).any(|ty| self.legality.is_segment(ty.address_space()));
        if is_in_segment && op.info().payload == Payload::Memory {
            let name = op.name();
            return Diagnostic::unsupported(loc, format_args!("in a segment's address space, this `{name}`"));
        }
        let culprit = self.types_of(node).find(|&ty| !self.is_legal(ty));
        let callee = if op.is_call() { self.f.callee(node) } else { None };
        let name = match (op, callee) {
            (Op::Asm, _) => "inline assembly".to_owned(),
            (Op::Intrinsic, Some(symbol)) => {
                let name = String::from_utf8_lossy(&self.module.symbols[symbol].name);
                return Diagnostic::unsupported(loc, format_args!("with this function's features, `{name}`"));
            }
            _ => format!("`{}`", op.name()),
        };
        match culprit.or_else(|| self.types_of(node).last()) {
            Some(ty) => Diagnostic::unsupported(loc, format_args!("{name} with `{ty}`")),
            None => Diagnostic::unsupported(loc, name),
        }
    }

    /// The value of the type `ty` that has these parts.
    pub fn bundle(&mut self, ty: Type, parts: &[Value]) -> Value {
        if self.is_legal(ty) {
            return parts[0];
        }
        let bundle = self.f.create(NodeData::new(Op::Removed, ty), parts, self.loc);
        self.state.bundles.push(bundle);
        bundle
    }

    pub fn is_bundle(&self, value: Value) -> bool {
        self.f.op(value) == Op::Removed
    }

    /// Whether [`Rewriter::parts`] may be asked about a value.
    pub fn has_parts(&self, value: Value) -> bool {
        self.is_bundle(value) || self.f.is_constant(value) || self.is_legal(self.ty(value))
    }

    /// A legal value is its own only part.
    pub fn parts(&mut self, value: Value) -> Values {
        debug_assert!(self.has_parts(value));
        if self.is_bundle(value) {
            return self.f.operands(value).into();
        }
        let ty = self.ty(value);
        let layout = self.layout(ty);
        let (part, count) = layout.parts(ty);
        match layout {
            ValueLayout::Legal | ValueLayout::Unsupported => smallvec![value],
            ValueLayout::Promoted(_) | ValueLayout::Words(_) => {
                let words: SmallVec<[u64; 4]> = match self.f.const_words(value) {
                    Some(words) => words.into(),
                    None if self.f.is_undef_or_poison(value) => smallvec![0; count as usize],
                    None => unreachable!("an integer with parts is a bundle or a number"),
                };
                (0..count as usize).map(|index| self.f.wide_constant(part, &words[index..])).collect()
            }
            ValueLayout::Scalars => (0..count).map(|lane| self.f.constant_lane(value, lane as usize)).collect(),
            ValueLayout::Registers(_) => {
                (0..count).map(|index| self.slice(value, index * part.lanes(), part.lanes())).collect()
            }
            ValueLayout::Mask => smallvec![self.mask_lanes(value, part.bits())],
        }
    }

    /// Repeats a `Select` with a scalar condition, a `Freeze` or a bitwise operation on each part.
    pub fn partwise(&mut self, node: Value) -> Value {
        let op = self.f.op(node);
        let ty = self.ty(node);
        let first = usize::from(op == Op::Select);
        let last = self.f.operands(node).len() - 1;
        let left = self.parts(self.f.operand(node, first));
        let right = self.parts(self.f.operand(node, last));
        let parts = left.into_iter().zip(right).map(|(left, right)| match op {
            Op::Select => self.select(self.f.operand(node, 0), left, right),
            Op::Freeze => self.op(op, &[left]),
            _ => self.binary(op, left, right),
        });
        let parts: Values = parts.collect();
        self.bundle(ty, &parts)
    }

    fn split_phi(&mut self, phi: Value) {
        let ty = self.ty(phi);
        let block = self.f.block(phi);
        let (part, count) = match self.layout(ty) {
            ValueLayout::Mask => (ty.with_element(Type::int(self.mask_width(self.f.operands(phi), ty))), 1),
            layout => layout.parts(ty),
        };
        let parts: Values = (0..count).map(|_| self.f.add_phi(block, part, &[])).collect();
        let bundle = self.bundle(ty, &parts);
        self.f.replace_uses(phi, bundle);
        self.f.unlink(phi);
        self.state.split_phis.push(SplitPhi { phi, block, parts });
    }

    /// Gives the parts of a split phi their operands. A part that was split itself comes later in the list.
    pub fn fill_phi(&mut self, index: usize) {
        let SplitPhi { phi, block, parts } = self.state.split_phis[index].clone();
        let is_mask = self.layout(self.ty(phi)) == ValueLayout::Mask;
        // Parallel edges must bring the same value, so a mask is converted once for each predecessor.
        let mut converted = FxHashMap::default();
        for edge in 0..self.f.operands(phi).len() {
            let value = self.f.operand(phi, edge);
            let pred = self.f.preds(block)[edge].block;
            let incoming = if is_mask {
                self.move_before(self.f.terminator(pred));
                let width = self.ty(parts[0]).bits();
                let lanes = *converted.entry(pred).or_insert_with(|| self.mask_lanes(value, width));
                smallvec![lanes]
            } else {
                self.parts(value)
            };
            for (&part, value) in parts.iter().zip(incoming) {
                self.f.push_operand(part, value);
            }
        }
    }
}
