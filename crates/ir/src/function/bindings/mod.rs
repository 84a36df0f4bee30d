//! Which value each source variable has, at each point of a function.
//!
//! A *binding* says that from its *anchor* on, a variable is some steps from an operand, until the next binding of the
//! same bytes. A *home* is a binding without an anchor: the variable lies in an `Alloca` throughout.
//!
//! Bindings are no nodes and no uses, and they make no constants, so no pass can see them. The editing primitives keep
//! them true (`edits.rs`). What can't be kept becomes [`BoundOperand::Unknown`], which hides the variable's earlier value.
//! A function without variables has no table, and pays one test for each edit.

mod copies;
mod edits;
mod memory;
mod salvage;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl, packed_option::PackedOption};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Block, Function, Value};
use crate::debug::{LocalVariable, Steps, VariableId};
use crate::{IdMap, Op, SymbolId};

#[derive(Clone, Copy, PartialEq, Eq)]
struct BindingId(u32);
entity_impl!(BindingId, "binding");

/// A point between two nodes. A node that is inserted there comes after the bindings, as the node that it precedes does.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Anchor {
    Start(Block),
    After(Value),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BoundOperand {
    Unknown,
    /// Never a constant.
    Value(Value),
    Bits(u64),
    Symbol(SymbolId, i32),
}

#[derive(Clone, Debug)]
pub struct Binding {
    pub variable: VariableId,
    pub operand: BoundOperand,
    pub steps: Steps,
    /// The steps lead to the variable's address, not to its value.
    pub is_address: bool,
}

impl Binding {
    pub fn unknown(variable: VariableId) -> Binding {
        Binding { variable, operand: BoundOperand::Unknown, steps: Steps::new(), is_address: false }
    }
}

#[derive(Clone, Debug)]
struct LinkedBinding {
    binding: Binding,
    /// `None` for a home. Only that of a list's last binding is kept up to date, so that lists join in constant time.
    anchor: Option<Anchor>,
    is_deleted: bool,
    next: PackedOption<BindingId>,
    /// The next with the same operand.
    next_user: PackedOption<BindingId>,
}

/// The bindings of one anchor, in the order in which they take effect.
#[derive(Clone, Copy, Default, Debug)]
struct BindingList {
    first: PackedOption<BindingId>,
    last: PackedOption<BindingId>,
}

#[derive(Clone, Default, Debug)]
pub struct Bindings {
    pub variables: PrimaryMap<VariableId, LocalVariable>,
    all: PrimaryMap<BindingId, LinkedBinding>,
    at_start: SecondaryMap<Block, BindingList>,
    after: SecondaryMap<Value, BindingList>,
    first_user: SecondaryMap<Value, PackedOption<BindingId>>,
    /// Where the removed blocks led that some edge still enters.
    heirs: FxHashMap<Block, SmallVec<[Block; 2]>>,
    /// The first of the variables that the last copy of a body brought.
    first_copied: usize,
    /// See [`Function::distrust_edits`].
    is_wary: bool,
}

impl Bindings {
    /// Adds a binding that takes effect after those that the anchor has.
    pub fn append(&mut self, anchor: Anchor, binding: Binding) {
        let only = self.create(Some(anchor), binding).into();
        self.join(anchor, self.list(anchor), BindingList { first: only, last: only });
    }

    fn prepend(&mut self, anchor: Anchor, binding: Binding) {
        let only = self.create(Some(anchor), binding).into();
        self.join(anchor, BindingList { first: only, last: only }, self.list(anchor));
    }

    /// The variable's address is some steps from that of `alloca`.
    pub fn add_home(&mut self, variable: VariableId, alloca: Value, steps: Steps) {
        self.create(None, Binding { variable, operand: BoundOperand::Value(alloca), steps, is_address: true });
    }

    #[inline]
    pub fn has_any_at(&self, anchor: Anchor) -> bool {
        self.list(anchor).first.is_some()
    }

    pub fn at(&self, anchor: Anchor) -> impl Iterator<Item = &Binding> {
        self.ids_at(anchor).map(|id| &self.all[id].binding)
    }

    pub fn homes(&self) -> impl Iterator<Item = &Binding> {
        self.all.values().filter(|linked| linked.anchor.is_none() && !linked.is_deleted).map(|linked| &linked.binding)
    }

    pub fn homes_in(&self, alloca: Value) -> impl Iterator<Item = &Binding> {
        self.users(alloca).map(|id| &self.all[id]).filter(|linked| linked.anchor.is_none()).map(|it| &it.binding)
    }

    fn create(&mut self, anchor: Option<Anchor>, binding: Binding) -> BindingId {
        let operand = binding.operand;
        let linked = LinkedBinding { binding, anchor, is_deleted: false, next: None.into(), next_user: None.into() };
        let id = self.all.push(linked);
        self.set_operand(id, operand);
        id
    }

    /// The binding must be in no list of users.
    fn set_operand(&mut self, id: BindingId, operand: BoundOperand) {
        self.all[id].binding.operand = operand;
        if let BoundOperand::Value(value) = operand {
            self.all[id].next_user = std::mem::replace(&mut self.first_user[value], id.into());
        }
    }

    fn users(&self, value: Value) -> impl Iterator<Item = BindingId> {
        let listed = std::iter::successors(self.first_user[value].expand(), |&id| self.all[id].next_user.expand());
        listed.filter(|&id| !self.all[id].is_deleted)
    }

    /// Gives each binding of `value` the operand that `choose` returns for it.
    fn rebind(&mut self, value: Value, mut choose: impl FnMut(&mut Bindings, BindingId) -> BoundOperand) {
        if self.first_user[value].is_none() {
            return;
        }
        let mut cursor = self.first_user[value].take();
        while let Some(id) = cursor {
            cursor = self.all[id].next_user.take();
            if !self.all[id].is_deleted {
                let operand = choose(self, id);
                self.set_operand(id, operand);
            }
        }
    }

    #[inline]
    fn list(&self, anchor: Anchor) -> BindingList {
        match anchor {
            Anchor::Start(block) => self.at_start[block],
            Anchor::After(node) => self.after[node],
        }
    }

    fn list_mut(&mut self, anchor: Anchor) -> &mut BindingList {
        match anchor {
            Anchor::Start(block) => &mut self.at_start[block],
            Anchor::After(node) => &mut self.after[node],
        }
    }

    fn chain_from(&self, first: Option<BindingId>) -> impl Iterator<Item = BindingId> {
        std::iter::successors(first, |&id| self.all[id].next.expand())
    }

    fn ids_at(&self, anchor: Anchor) -> impl Iterator<Item = BindingId> {
        self.chain_from(self.list(anchor).first.expand()).filter(|&id| !self.all[id].is_deleted)
    }

    fn ids_in(&self, f: &Function, block: Block) -> impl Iterator<Item = BindingId> {
        f.anchors(block).flat_map(|anchor| self.ids_at(anchor))
    }

    fn join(&mut self, anchor: Anchor, earlier: BindingList, later: BindingList) {
        if let Some(last) = earlier.last.expand() {
            self.all[last].next = later.first;
        }
        let last = later.last.expand().or(earlier.last.expand());
        if let Some(last) = last {
            self.all[last].anchor = Some(anchor);
        }
        let first = earlier.first.expand().or(later.first.expand());
        *self.list_mut(anchor) = BindingList { first: first.into(), last: last.into() };
    }

    /// Puts the bindings of `from` behind those of `to`.
    fn move_all(&mut self, from: Anchor, to: Anchor) {
        if self.has_any_at(from) {
            let moved = std::mem::take(self.list_mut(from));
            self.join(to, self.list(to), moved);
        }
    }

    /// `None` for a home, and in a list that is too long to search.
    fn block_of(&self, f: &Function, id: BindingId) -> Option<Block> {
        const MAX_SEARCH: usize = 256;
        let last = self.chain_from(Some(id)).take(MAX_SEARCH).find(|&id| self.all[id].next.is_none())?;
        match self.all[last].anchor? {
            Anchor::Start(block) => Some(block),
            Anchor::After(node) => f.defining_block(node),
        }
    }

    pub(super) fn remap(&mut self, ids: &mut impl IdMap) {
        for variable in self.variables.values_mut() {
            variable.entry = ids.debug_entry(variable.entry);
            variable.declared_at = variable.declared_at.remapped(ids);
            variable.loc = variable.loc.remapped(ids);
        }
        // To ask for a symbol would bring it into the other module.
        for linked in self.all.values_mut().filter(|it| matches!(it.binding.operand, BoundOperand::Symbol(..))) {
            linked.binding.operand = BoundOperand::Unknown;
        }
    }

    pub(crate) fn copied_variables(&mut self) -> impl Iterator<Item = &mut LocalVariable> {
        let first = std::mem::replace(&mut self.first_copied, self.variables.len());
        self.variables.values_mut().skip(first)
    }
}

impl Function {
    #[inline]
    pub fn bindings(&self) -> Option<&Bindings> {
        self.bindings.as_deref()
    }

    /// Makes the table if there is none.
    pub fn bindings_mut(&mut self) -> &mut Bindings {
        self.bindings.get_or_insert_default()
    }

    #[inline(always)]
    pub(super) fn edit_bindings(&mut self, edit: impl FnOnce(&mut Bindings, &Function)) {
        #[cold]
        #[inline(never)]
        fn run(f: &mut Function, edit: impl FnOnce(&mut Bindings, &Function)) {
            let mut table = f.bindings.take().expect("the caller has looked");
            edit(&mut table, f);
            f.bindings = Some(table);
        }
        if self.bindings.is_some() {
            run(self, edit);
        }
    }

    pub fn bound_operand(&self, value: Value) -> BoundOperand {
        if let Some((symbol, offset)) = self.as_symbol(value) {
            return BoundOperand::Symbol(symbol, offset);
        }
        match self.op(value) {
            op if op.is_constant() => self.const_bits(value).map_or(BoundOperand::Unknown, BoundOperand::Bits),
            // One with operands is a bundle of the legalizer's.
            Op::Removed if self.operands(value).is_empty() => BoundOperand::Unknown,
            _ => BoundOperand::Value(value),
        }
    }

    pub fn anchor_before(&self, node: Value) -> Anchor {
        self.prev(node).map_or_else(|| Anchor::Start(self.block(node)), Anchor::After)
    }

    /// Before the terminator or, if there is none yet, after the last node.
    pub fn anchor_at_end(&self, block: Block) -> Anchor {
        match self.last_node(block) {
            None => Anchor::Start(block),
            Some(last) if self.op(last).is_terminator() => self.anchor_before(last),
            Some(last) => Anchor::After(last),
        }
    }

    fn anchors(&self, block: Block) -> impl Iterator<Item = Anchor> + '_ {
        std::iter::once(Anchor::Start(block)).chain(self.nodes(block).map(Anchor::After))
    }
}
