//! Computes, as the program runs, the bytes that a pointer has left.
//!
//! Each pointer on the way from the objects gets two companions, built where it is defined: its object's size, and its
//! offset. Nothing is built until every path is known to start in an object.

use graver_ir::{Function, IntPred, Op, Type, Value, low_mask};
use rustc_hash::FxHashMap;

use super::MAX_VALUES;
use super::origins::{Size, SizedOrigin, Tracer, alternatives};

#[derive(Clone, Copy)]
struct Extent {
    size: Value,
    offset: Value,
}

/// What replaces `question`, an `ObjectSize`.
pub(super) fn remaining(tracer: &Tracer, f: &mut Function, question: Value) -> Option<Value> {
    let pointer = f.operand(question, 0);
    let ty = f.ty(question);
    let origins = trace(tracer, f, pointer)?;
    let Extent { size, offset } = Emitter { origins: &origins, extents: FxHashMap::default() }.extent(f, pointer);
    let zero = f.constant(Type::I64, 0);
    let mut b = f.before(question);
    let mut left = size;
    if offset != zero {
        // As an unsigned number, a negative offset is past the end too.
        let is_outside = b.icmp(IntPred::Ult, size, offset);
        let difference = b.binary(Op::Sub, size, offset);
        left = b.select(is_outside, zero, difference);
    }
    if ty.bits() < 64 {
        left = b.binary_imm(Op::UMin, left, low_mask(ty.bits()) as i64);
    }
    Some(b.resize(Op::ZExt, left, ty))
}

/// The origin of each pointer that `start` comes from, if all are known.
fn trace(tracer: &Tracer, f: &Function, start: Value) -> Option<FxHashMap<Value, SizedOrigin>> {
    let mut origins = FxHashMap::default();
    let mut pending = vec![start];
    while let Some(pointer) = pending.pop() {
        if origins.contains_key(&pointer) {
            continue;
        }
        let origin = tracer.origin(f, pointer);
        match origin {
            _ if origins.len() == MAX_VALUES => return None,
            SizedOrigin::Object(..) => {}
            SizedOrigin::Same(other) => pending.push(other),
            SizedOrigin::Offset => pending.push(f.operand(pointer, 0)),
            SizedOrigin::Choice => pending.extend_from_slice(alternatives(f, pointer)?),
            SizedOrigin::AtLeast(..) | SizedOrigin::Unknown => return None,
        }
        origins.insert(pointer, origin);
    }
    Some(origins)
}

struct Emitter<'a> {
    origins: &'a FxHashMap<Value, SizedOrigin>,
    extents: FxHashMap<Value, Extent>,
}

impl Emitter<'_> {
    fn extent(&mut self, f: &mut Function, pointer: Value) -> Extent {
        if let Some(&known) = self.extents.get(&pointer) {
            return known;
        }
        let extent = match self.origins[&pointer] {
            SizedOrigin::Object(size, offset) => {
                Extent { size: emit_size(f, pointer, size), offset: f.signed_constant(Type::I64, offset) }
            }
            SizedOrigin::Same(other) => self.extent(f, other),
            SizedOrigin::Offset => {
                let [base, index] = f.args(pointer);
                let scale = f.scale(pointer);
                let Extent { size, offset } = self.extent(f, base);
                let mut b = f.before(pointer);
                let added = b.binary_imm(Op::Mul, index, scale as i64);
                Extent { size, offset: b.binary(Op::Add, offset, added) }
            }
            SizedOrigin::Choice if f.op(pointer) == Op::Phi => self.merge(f, pointer),
            SizedOrigin::Choice => {
                let [condition, first, second] = f.args(pointer);
                let [first, second] = [first, second].map(|side| self.extent(f, side));
                let mut b = f.before(pointer);
                let size = b.select(condition, first.size, second.size);
                Extent { size, offset: b.select(condition, first.offset, second.offset) }
            }
            SizedOrigin::AtLeast(..) | SizedOrigin::Unknown => unreachable!("the trace found only objects"),
        };
        self.extents.insert(pointer, extent);
        extent
    }

    /// The phis are listed before their operands are made, for the sake of a cycle that comes back to them.
    fn merge(&mut self, f: &mut Function, phi: Value) -> Extent {
        let [size, offset] = [(); 2].map(|()| f.add_phi(f.block(phi), Type::I64, &[]));
        self.extents.insert(phi, Extent { size, offset });
        for index in 0..f.operands(phi).len() {
            let incoming = self.extent(f, f.operand(phi, index));
            f.push_operand(size, incoming.size);
            f.push_operand(offset, incoming.offset);
        }
        Extent { size, offset }
    }
}

/// Only an object that an instruction makes has factors, and they are ready in front of it.
fn emit_size(f: &mut Function, object: Value, size: Size) -> Value {
    let mut product = f.constant(Type::I64, size.bytes);
    for factor in size.factors.into_iter().flatten() {
        let mut b = f.before(object);
        let wide = b.resize(Op::ZExt, factor, Type::I64);
        product = b.binary(Op::Mul, wide, product);
    }
    product
}
