//! Constant limits of the bytes that a pointer has left.
//!
//! An index or a size counts only if it is computed from constants and conditions. The limits of its type would hold
//! too, but would turn nearly every short copy into a call that checks it.

use graver_ir::values::IntRange;
use graver_ir::{Flags, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::MAX_VALUES;
use super::origins::{Size, SizedOrigin, Tracer, alternatives};
use crate::ranges::is_tracked;

pub(super) struct Limits {
    pub least: u64,
    pub most: Option<u64>,
}

pub(super) fn remaining(tracer: &Tracer, f: &Function, pointer: Value) -> Limits {
    let mut search = BoundsSearch { tracer, f, places: FxHashMap::default(), numbers: FxHashMap::default() };
    let Some(ObjectPosition { before, after, may_be_larger }) = search.place(pointer) else {
        return Limits { least: 0, most: None };
    };
    // A pointer outside its object has no bytes.
    let left = |before: i64, after: i64| if before < 0 { 0 } else { after.max(0) as u64 };
    let most = (!may_be_larger).then(|| left(before.most, after.most));
    Limits { least: left(before.least, after.least), most }
}

/// Arithmetic gives `None` on overflow.
#[derive(Clone, Copy)]
struct Bytes {
    least: i64,
    most: i64,
}

impl Bytes {
    fn only(count: i64) -> Bytes {
        Bytes { least: count, most: count }
    }

    fn union(self, other: Bytes) -> Bytes {
        Bytes { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    fn plus(self, other: Bytes) -> Option<Bytes> {
        Some(Bytes { least: self.least.checked_add(other.least)?, most: self.most.checked_add(other.most)? })
    }

    fn times(self, factor: i64) -> Option<Bytes> {
        Some(Bytes::only(self.least.checked_mul(factor)?).union(Bytes::only(self.most.checked_mul(factor)?)))
    }
}

/// The bytes of its object on either side of a pointer.
#[derive(Clone, Copy)]
struct ObjectPosition {
    before: Bytes,
    after: Bytes,
    /// Only the lower limit of `after` holds.
    may_be_larger: bool,
}

impl ObjectPosition {
    fn start(size: Bytes, may_be_larger: bool) -> ObjectPosition {
        ObjectPosition { before: Bytes::only(0), after: size, may_be_larger }
    }

    fn moved(self, by: Bytes) -> Option<ObjectPosition> {
        Some(ObjectPosition { before: self.before.plus(by)?, after: self.after.plus(by.times(-1)?)?, ..self })
    }

    fn union(self, other: ObjectPosition) -> ObjectPosition {
        let may_be_larger = self.may_be_larger || other.may_be_larger;
        ObjectPosition { before: self.before.union(other.before), after: self.after.union(other.after), may_be_larger }
    }
}

/// A value is listed as unknown while it is being examined, which is what a cycle then finds.
struct BoundsSearch<'a> {
    tracer: &'a Tracer<'a>,
    f: &'a Function,
    places: FxHashMap<Value, Option<ObjectPosition>>,
    numbers: FxHashMap<Value, Option<IntRange>>,
}

impl BoundsSearch<'_> {
    fn is_exhausted(&self) -> bool {
        self.places.len() + self.numbers.len() >= MAX_VALUES
    }

    fn place(&mut self, pointer: Value) -> Option<ObjectPosition> {
        if let Some(&known) = self.places.get(&pointer) {
            return known;
        }
        if self.is_exhausted() {
            return None;
        }
        self.places.insert(pointer, None);
        let place = self.find_place(pointer);
        self.places.insert(pointer, place);
        place
    }

    fn find_place(&mut self, pointer: Value) -> Option<ObjectPosition> {
        let f = self.f;
        match self.tracer.origin(f, pointer) {
            SizedOrigin::Object(size, offset) => {
                ObjectPosition::start(self.size(size)?, false).moved(Bytes::only(offset))
            }
            SizedOrigin::AtLeast(size, offset) => {
                ObjectPosition::start(Bytes::only(size.try_into().ok()?), true).moved(Bytes::only(offset))
            }
            SizedOrigin::Same(other) => self.place(other),
            SizedOrigin::Offset => {
                let (least, most) = self.number(f.operand(pointer, 1))?.signed();
                let offset = Bytes { least, most }.times(f.scale(pointer) as i64)?;
                self.place(f.operand(pointer, 0))?.moved(offset)
            }
            SizedOrigin::Choice => {
                let (&first, others) = alternatives(f, pointer)?.split_first()?;
                let first = self.place(first)?;
                others.iter().try_fold(first, |all, &other| Some(all.union(self.place(other)?)))
            }
            SizedOrigin::Unknown => None,
        }
    }

    fn size(&mut self, size: Size) -> Option<Bytes> {
        let mut product = Bytes::only(size.bytes.try_into().ok()?);
        for factor in size.factors.into_iter().flatten() {
            let (least, most) = self.number(factor)?.unsigned();
            product.least = product.least.checked_mul(least.try_into().ok()?)?;
            product.most = product.most.checked_mul(most.try_into().ok()?)?;
        }
        Some(product)
    }

    fn number(&mut self, value: Value) -> Option<IntRange> {
        let ty = self.f.ty(value);
        if !ty.is_int() || !is_tracked(ty) {
            return None;
        }
        if let Some(bits) = self.f.const_bits(value) {
            return Some(IntRange::only(bits, ty.bits()));
        }
        if ty == Type::I1 {
            return Some(IntRange::full(1));
        }
        if let Some(&known) = self.numbers.get(&value) {
            return known;
        }
        if self.is_exhausted() {
            return None;
        }
        self.numbers.insert(value, None);
        let interval = self.find_number(value);
        self.numbers.insert(value, interval);
        interval
    }

    fn find_number(&mut self, value: Value) -> Option<IntRange> {
        let f = self.f;
        let bits = f.ty(value).bits();
        match (f.op(value), f.operands(value)) {
            (Op::Select | Op::Phi, _) => {
                let (&first, others) = alternatives(f, value)?.split_first()?;
                let first = self.number(first)?;
                others.iter().try_fold(first, |all, &other| Some(all.union(self.number(other)?)))
            }
            // The combiner's forms of a choice by a sign or by a bit.
            (Op::LShr | Op::AShr, &[_, count]) if f.const_bits(count) == Some(u64::from(bits) - 1) => {
                Some(IntRange::of_binary(f.op(value), Flags::NONE, IntRange::full(bits), self.number(count)?))
            }
            (Op::And, &[_, mask]) if f.const_bits(mask).is_some_and(u64::is_power_of_two) => {
                Some(IntRange::only(0, bits).union(self.number(mask)?))
            }
            (op, &[only]) if op.is_pure() => Some(IntRange::of_unary(op, Flags::NONE, self.number(only)?, bits)),
            (op, &[left, right]) if op.is_pure() && f.ty(left) == f.ty(value) && f.ty(right) == f.ty(value) => {
                Some(IntRange::of_binary(op, Flags::NONE, self.number(left)?, self.number(right)?))
            }
            _ => None,
        }
    }
}
