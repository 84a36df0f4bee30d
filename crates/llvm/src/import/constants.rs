//! Constants as the input states them.

use graver_ir::{Flags, Op, Type, low_mask};

use super::{GlobalId, LlvmType, Span};

pub type ConstId = u32;

#[derive(Clone, Copy, Debug)]
pub enum Const {
    Zero,
    Undef,
    Poison,
    /// A scalar's bits, zero-extended. With a vector type, those of every lane; `Words` likewise.
    Bits(u64),
    Words(Span),
    Global(GlobalId),
    /// An index into the module's labels.
    Label(u32),
    /// The elements of an array or a vector, as they lie in memory.
    Bytes(Span),
    Elements(Span),
    Splat(ConstId),
    Expr {
        op: Op,
        flags: Flags,
        predicate: u8,
        operands: Span,
    },
    Gep {
        source: LlvmType,
        flags: Flags,
        operands: Span,
    },
}

/// A store of constants. They may refer to ones that are yet to come, so nothing is checked until one is used.
#[derive(Default)]
pub struct Constants {
    first_id: ConstId,
    items: Vec<(LlvmType, Const)>,
    lists: Vec<ConstId>,
    words: Vec<u64>,
    bytes: Vec<u8>,
}

impl Constants {
    /// Empties the store; its numbering goes on from `first_id`.
    #[inline]
    pub fn restart(&mut self, first_id: ConstId) {
        self.first_id = first_id;
        self.items.clear();
        self.lists.clear();
        self.words.clear();
        self.bytes.clear();
    }

    pub fn next_id(&self) -> ConstId {
        self.first_id + self.items.len() as u32
    }

    #[inline]
    pub fn add(&mut self, ty: LlvmType, constant: Const) -> ConstId {
        self.items.push((ty, constant));
        self.next_id() - 1
    }

    pub fn list(&mut self, items: &[ConstId]) -> Span {
        Span::append(&mut self.lists, items)
    }

    pub fn words(&mut self, words: &[u64]) -> Const {
        Const::Words(Span::append(&mut self.words, words))
    }

    /// An integer of type `ty`, sign-extended or truncated.
    #[inline]
    pub fn signed(&mut self, ty: Type, value: i64) -> Const {
        if ty.bits() <= 64 || value >= 0 {
            return Const::Bits(value as u64 & low_mask(ty.bits()));
        }
        let start = self.words.len();
        self.words.push(value as u64);
        self.words.resize(start + ty.bits().div_ceil(64) as usize, u64::MAX);
        Const::Words(Span::new(start, self.words.len()))
    }

    /// The `Bytes` that `write` appends.
    pub fn bytes(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Const {
        let start = self.bytes.len();
        write(&mut self.bytes);
        Const::Bytes(Span::new(start, self.bytes.len()))
    }
}

/// A module's constants, and those of one function, which are numbered after them.
#[derive(Clone, Copy)]
pub struct ConstantPool<'a> {
    pub shared: &'a Constants,
    pub local: &'a Constants,
}

impl<'a> ConstantPool<'a> {
    #[inline]
    pub fn of(constants: &'a Constants) -> ConstantPool<'a> {
        ConstantPool { shared: constants, local: constants }
    }

    #[inline]
    fn owner(self, id: ConstId) -> &'a Constants {
        if id < self.local.first_id { self.shared } else { self.local }
    }

    /// A constant that doesn't exist reads as one of type `void`, which fits nowhere.
    #[inline]
    pub fn get(self, id: ConstId) -> (LlvmType, Const) {
        let owner = self.owner(id);
        owner.items.get(id.wrapping_sub(owner.first_id) as usize).copied().unwrap_or((LlvmType::VOID, Const::Poison))
    }

    pub fn ty(self, id: ConstId) -> LlvmType {
        let (ty, _) = self.get(id);
        ty
    }

    pub fn list(self, id: ConstId, span: Span) -> &'a [ConstId] {
        span.of(&self.owner(id).lists)
    }

    pub fn words(self, id: ConstId, span: Span) -> &'a [u64] {
        span.of(&self.owner(id).words)
    }

    pub fn bytes(self, id: ConstId, span: Span) -> &'a [u8] {
        span.of(&self.owner(id).bytes)
    }

    /// The members of an aggregate that lists them.
    pub fn elements(self, id: ConstId) -> Option<&'a [ConstId]> {
        if let (_, Const::Elements(span)) = self.get(id) { Some(self.list(id, span)) } else { None }
    }
}
