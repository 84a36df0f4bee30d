//! Variables. Each is a stack slot, which the optimizer promotes to SSA values.
//!
//! Nothing but `get` and `set` can reach the slot. So within a block, and between two calls, a `get` needs no load and
//! a `set` makes the one before it dead. That spares all later steps many nodes, above all at `O0`.

use graver_ir::{self as ir, Function, MemOperand, NodeData, Op, StackShape};

use super::{Builder, Value};
use crate::Type;

/// A local variable of one function, which the optimizer keeps in registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Variable {
    slot: Value,
    ty: Type,
    number: usize,
}

/// The nodes of a block between two calls. A call may unwind, return twice or move what a reference points to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stretch {
    block: ir::Block,
    calls_before: usize,
}

/// What a variable held at its last access.
#[derive(Clone, Copy)]
pub(super) struct LastAccess {
    stretch: Stretch,
    value: ir::Value,
    /// The store in the same stretch that put it there.
    store: Option<ir::Value>,
}

/// # Variables
impl Builder<'_> {
    /// A new variable, which is zero when the function starts.
    #[track_caller]
    pub fn variable(&mut self, ty: Type) -> Variable {
        let loc = self.module.origins.here();
        let align = ty.natural_align();
        let shape = StackShape::new(ty.0.store_size().into(), align);
        let slot = self.f.create(NodeData::stack(Op::Alloca, shape), &[], loc);
        let zero = self.f.constant(ty.0, 0);
        let store = NodeData::memory(Op::Store, ir::Type::VOID, MemOperand::aligned(align));
        let store = self.f.create(store, &[slot, zero], loc);
        self.f.prepend(Function::ENTRY, store);
        self.f.prepend(Function::ENTRY, slot);
        let stretch = Stretch { block: Function::ENTRY, calls_before: 0 };
        self.variables.push(LastAccess { stretch, value: zero, store: Some(store) });
        Variable { slot: self.wrap(slot), ty, number: self.variables.len() - 1 }
    }

    /// The value that the variable has here.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        if let Some(last) = self.access_in_stretch(variable) {
            return self.wrap(last.value);
        }
        let loaded = self.load(variable.ty, variable.slot);
        self.note_access(variable, loaded, None);
        loaded
    }

    /// Gives the variable a value of its type.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: Value) {
        let ty = self.type_of(value);
        if ty != variable.ty {
            self.fail(format!("a variable of type `{}` can't hold a `{ty}`", variable.ty));
        }
        if let Some(LastAccess { store: Some(dead), .. }) = self.access_in_stretch(variable) {
            self.f.remove(dead);
        }
        self.store(variable.slot, value);
        self.note_access(variable, value, self.f.last_node(self.current));
    }

    fn stretch(&self) -> Stretch {
        Stretch { block: self.current, calls_before: self.f.call_count() }
    }

    /// `None` too where an access is a mistake, so that the load or the store reports it.
    fn access_in_stretch(&self, variable: Variable) -> Option<LastAccess> {
        if !self.is_own(variable.slot) || self.is_terminated() || self.mistake.is_some() {
            return None;
        }
        self.variables.get(variable.number).copied().filter(|last| last.stretch == self.stretch())
    }

    #[track_caller]
    fn note_access(&mut self, variable: Variable, value: Value, store: Option<ir::Value>) {
        let access = LastAccess { stretch: self.stretch(), value: self.own(value), store };
        if let Some(last) = self.variables.get_mut(variable.number) {
            *last = access;
        }
    }
}
