//! Constants. They are interned in their function, so equal constants are one value.

use std::hash::BuildHasher;

use cranelift_entity::EntityRef;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Function, Node, NodeData, Use, Value};
use crate::{Loc, Op, RuntimeFn, SymbolId, Type, low_mask, sign_extend};

impl Function {
    /// An integer, float or pointer with the low bits of `bits`, zero-extended; for a vector, in every lane.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        if ty.bits() > 64 {
            return self.wide_constant(ty, &[bits]);
        }
        self.intern_small(Op::Const, ty, bits & low_mask(ty.bits()))
    }

    /// As [`Function::constant`], but sign-extended.
    #[inline]
    pub fn signed_constant(&mut self, ty: Type, value: i64) -> Value {
        if ty.bits() <= 64 || value >= 0 {
            return self.constant(ty, value as u64);
        }
        let mut words = vec![u64::MAX; word_count(ty)];
        words[0] = value as u64;
        self.wide_constant(ty, &words)
    }

    #[inline]
    pub fn boolean(&mut self, value: bool) -> Value {
        self.constant(Type::I1, value.into())
    }

    /// The `float` or `double` nearest to `number`, in each lane. `None` for any other type.
    pub fn float_constant(&mut self, ty: Type, number: f64) -> Option<Value> {
        match ty.element() {
            Type::F32 => Some(self.constant(ty, (number as f32).to_bits().into())),
            Type::F64 => Some(self.constant(ty, number.to_bits())),
            _ => None,
        }
    }

    /// A constant of any width from its words, low word first, truncated or zero-extended to fit.
    pub fn wide_constant(&mut self, ty: Type, words: &[u64]) -> Value {
        let count = word_count(ty);
        let mut fitted: SmallVec<[u64; 4]> = (0..count).map(|index| words.get(index).copied().unwrap_or(0)).collect();
        fitted[count - 1] &= low_mask(ty.bits() - 64 * (count as u32 - 1));
        if count == 1 {
            return self.intern_small(Op::Const, ty, fitted[0]);
        }
        let hash = hash_wide(ty, &fitted);
        let found = self.constants.find(hash, |&c| self.ty(c) == ty && self.const_words(c) == Some(&fitted[..]));
        if let Some(&found) = found {
            return found;
        }
        let place = self.wide_words.len() as u64;
        self.wide_words.extend_from_slice(&fitted);
        self.add_constant(hash, NodeData::new(Op::Const, ty).with_number(place), &[])
    }

    /// A vector of numbers, `undef` and poison, but no addresses. Equal lanes make a splat.
    pub fn vector_constant(&mut self, lanes: &[Value]) -> Value {
        let ty = self.ty(lanes[0]).vector(lanes.len() as u32);
        if lanes.iter().all(|&lane| lane == lanes[0]) && matches!(self.op(lanes[0]), Op::Const | Op::Undef | Op::Poison)
        {
            return self.retyped_constant(lanes[0], ty);
        }
        let hash = FxBuildHasher.hash_one(lanes);
        match self.constants.find(hash, |&c| self.operands(c) == lanes) {
            Some(&found) => found,
            None => self.add_constant(hash, NodeData::new(Op::ConstVector, ty), lanes),
        }
    }

    /// One lane of a constant vector.
    pub fn constant_lane(&mut self, vector: Value, lane: usize) -> Value {
        match self.op(vector) {
            Op::ConstVector => self.operand(vector, lane),
            _ => self.retyped_constant(vector, self.ty(vector).element()),
        }
    }

    /// A `Const`, `Undef` or `Poison` with the same lane value in another type.
    fn retyped_constant(&mut self, constant: Value, ty: Type) -> Value {
        match self.const_words(constant) {
            Some(words) => self.wide_constant(ty, &SmallVec::<[u64; 4]>::from_slice(words)),
            None => self.intern_small(self.op(constant), ty, 0),
        }
    }

    #[inline]
    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern_small(Op::Undef, ty, 0)
    }

    #[inline]
    pub fn poison(&mut self, ty: Type) -> Value {
        self.intern_small(Op::Poison, ty, 0)
    }

    #[inline]
    pub fn symbol(&mut self, symbol: SymbolId, offset: i32) -> Value {
        // The symbol is the low half of the payload, and the offset the high half.
        self.intern_small(Op::Symbol, Type::PTR, u64::from(symbol.as_u32()) | u64::from(offset as u32) << 32)
    }

    pub fn runtime(&mut self, function: RuntimeFn) -> Value {
        self.intern_small(Op::Runtime, Type::PTR, function.0.into())
    }

    /// This function's copy of a constant of `source`.
    pub fn import_constant(&mut self, source: &Function, constant: Value) -> Value {
        let NodeData { op, ty, payload, .. } = source.data(constant);
        match (op, source.const_words(constant)) {
            (Op::ConstVector, _) => {
                let lanes = source.operands(constant).iter().map(|&lane| self.import_constant(source, lane));
                let lanes: SmallVec<[Value; 16]> = lanes.collect();
                self.vector_constant(&lanes)
            }
            (_, Some(words @ [_, _, ..])) => self.wide_constant(ty, words),
            _ => self.intern_small(op, ty, payload),
        }
    }

    #[inline]
    fn intern_small(&mut self, op: Op, ty: Type, payload: u64) -> Value {
        let hash = hash_small(op, ty, payload);
        let is_same = |&constant: &Value| {
            let node = self.node(constant);
            node.payload == payload && node.ty == ty && node.op == op
        };
        match self.constants.find(hash, is_same) {
            Some(&found) => found,
            None => self.add_constant(hash, NodeData::new(op, ty).with_number(payload), &[]),
        }
    }

    fn add_constant(&mut self, hash: u64, data: NodeData, lanes: &[Value]) -> Value {
        let constant = self.create(data, lanes, Loc::UNKNOWN);
        if data.op == Op::Symbol {
            self.node_mut(constant).prev = std::mem::replace(&mut self.last_symbol, constant.into());
        }
        let Function { constants, nodes, operands, wide_words, .. } = self;
        constants.insert_unique(hash, constant, |other| {
            let Node { op, ty, payload, first_operand, operand_count, .. } = nodes[other.index()];
            match op {
                Op::ConstVector => {
                    FxBuildHasher.hash_one(&operands[first_operand as usize..][..operand_count as usize])
                }
                Op::Const if ty.bits() > 64 => hash_wide(ty, &wide_words[payload as usize..][..word_count(ty)]),
                _ => hash_small(op, ty, payload),
            }
        });
        constant
    }

    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self.op(value).is_constant()
    }

    #[inline]
    pub fn is_undef_or_poison(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Undef | Op::Poison)
    }

    /// The bits, zero-extended, of a `Const` that is at most 64 bits wide in each lane.
    #[inline]
    pub fn const_bits(&self, value: Value) -> Option<u64> {
        let node = self.node(value);
        (node.op == Op::Const && node.ty.bits() <= 64).then_some(node.payload)
    }

    /// As [`Function::const_bits`], but sign-extended.
    #[inline]
    pub fn const_signed(&self, value: Value) -> Option<i64> {
        self.const_bits(value).map(|bits| sign_extend(bits, self.ty(value).bits()))
    }

    /// The bits of a `Const` of any width, low word first.
    #[inline]
    pub fn const_words(&self, value: Value) -> Option<&[u64]> {
        let node = self.node(value);
        (node.op == Op::Const).then(|| match word_count(node.ty) {
            1 => std::slice::from_ref(&node.payload),
            count => &self.wide_words[node.payload as usize..][..count],
        })
    }

    /// Whether every bit is zero.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        self.const_words(value).is_some_and(|words| words.iter().all(|&word| word == 0))
    }

    /// The symbol and the offset of a `Symbol`.
    #[inline]
    pub fn as_symbol(&self, value: Value) -> Option<(SymbolId, i32)> {
        let node = self.node(value);
        (node.op == Op::Symbol).then(|| (SymbolId::from_u32(node.payload as u32), (node.payload >> 32) as i32))
    }

    /// Each address in use, with the symbol that it lies in. A symbol appears once for each offset.
    #[inline]
    pub fn symbols(&self) -> impl Iterator<Item = (Value, SymbolId)> + '_ {
        let all = std::iter::successors(self.last_symbol.expand(), |&address| self.prev(address));
        all.filter(|&address| self.has_uses(address))
            .map(|address| (address, SymbolId::from_u32(self.node(address).payload as u32)))
    }

    /// Whether this use of a symbol is as the callee of a call or an invoke.
    #[inline]
    pub fn is_direct_call(&self, slot: Use) -> bool {
        let user = self.user(slot);
        matches!(self.op(user), Op::Call | Op::Invoke) && self.operand_index(slot) == 0 && self.callee(user).is_some()
    }

    /// Whether any number of at most 64 bits, in use or not, passes `test`.
    pub fn has_number(&self, mut test: impl FnMut(Value) -> bool) -> bool {
        self.constants.iter().any(|&constant| self.const_bits(constant).is_some() && test(constant))
    }

    pub fn as_runtime(&self, value: Value) -> Option<RuntimeFn> {
        let node = self.node(value);
        (node.op == Op::Runtime).then_some(RuntimeFn(node.payload as u16))
    }
}

#[inline]
fn word_count(ty: Type) -> usize {
    ty.bits().div_ceil(64) as usize
}

#[inline]
fn hash_small(op: Op, ty: Type, payload: u64) -> u64 {
    FxBuildHasher.hash_one((op as u8, ty, payload))
}

fn hash_wide(ty: Type, words: &[u64]) -> u64 {
    FxBuildHasher.hash_one((ty, words))
}
