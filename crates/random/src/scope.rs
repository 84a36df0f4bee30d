//! What the text may use where it ends: values that dominate it, and memory that is alive there.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::palette::Ty;
use crate::places::{Focus, TypedPlace};

#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// None is poison, and each pointer is to the start of a buffer that may be written.
    pub pool: Vec<Val>,
    /// The `alloca`s that are only ever accessed as one type, with that type.
    pub variables: Vec<(Val, Ty)>,
    /// Distinct buffers of the pool, which a callee can reach only through its arguments.
    pub exclusive: Vec<Val>,
    /// The buffers of the pool that are certainly outside this function's frame.
    pub lasting: Vec<Val>,
    pub read_only: Vec<Val>,
    /// Buffers with the `!alias.scope` and `!noalias` that accesses to them may have.
    pub annotated: Vec<(Val, String)>,
    pub focus: Option<Focus>,
    /// Places that only code which never runs may access: they are dead, of another type, or nowhere at all.
    pub forbidden: Vec<TypedPlace>,
}

impl Scope {
    pub fn add_exclusive(&mut self, buffer: &Val) {
        self.pool.push(buffer.clone());
        self.exclusive.push(buffer.clone());
    }

    pub fn is_lasting(&self, buffer: &Val) -> bool {
        buffer.name.starts_with('@') || self.lasting.contains(buffer)
    }

    /// Stops all writes to this function's frame.
    pub fn freeze_frame(&mut self) {
        let lasting = &self.lasting;
        self.pool.retain(|value| value.ty != Type::PTR.into() || lasting.contains(value));
        self.read_only.extend(self.exclusive.extract_if(.., |buffer| !lasting.contains(buffer)));
        self.variables.clear();
        self.focus.take_if(|focus| focus.places.iter().any(|place| !place.is_lasting));
    }
}

impl Body<'_> {
    /// Afterwards, forgets all that `inside` has added but its numbers. They must dominate what follows.
    pub fn nested(&mut self, inside: impl FnOnce(&mut Self)) {
        let outer = self.scope.clone();
        inside(self);
        let inner = std::mem::replace(&mut self.scope, outer);
        let added = inner.pool.into_iter().skip(self.scope.pool.len());
        self.scope.pool.extend(added.filter(|value| value.ty != Type::PTR.into()));
    }
}
