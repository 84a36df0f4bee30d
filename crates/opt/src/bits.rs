//! Reads and replaces bytes of a value as if it lay in little-endian memory.
//!
//! In memory each byte is poison or not by itself, but in a value each lane is. So bytes that may be poison are frozen
//! before they share a lane with others that may be read without them. Every pass that turns bytes in memory into parts
//! of a value does so through this module.

use graver_ir::{Builder, Flags, Function, Op, Type, Value};
use smallvec::SmallVec;

pub(crate) fn integer(bytes: u64) -> Type {
    Type::int(8 * bytes as u32)
}

/// Whether values of this type can be taken apart as integers. A managed pointer can't.
pub(crate) fn has_bytes(ty: Type) -> bool {
    ty.address_space() == 0 && ty.total_bits() <= Type::MAX_INT_BITS
}

/// The constant with `byte` in each of its bytes.
pub(crate) fn repeat_byte(f: &mut Function, byte: u64, ty: Type) -> Value {
    let words = SmallVec::<[u64; 2]>::from_elem(byte * 0x0101_0101_0101_0101, ty.bits().div_ceil(64) as usize);
    f.wide_constant(ty, &words)
}

/// The first lane, if a value of type `part` at `offset` is exactly some lanes of `whole`.
fn lane_at(whole: Type, offset: u64, part: Type) -> Option<u32> {
    let bit = 8 * offset as u32;
    let lane = whole.bits();
    let is_aligned =
        whole.is_vector() && lane.is_multiple_of(8) && bit.is_multiple_of(lane) && part.total_bits() == lane;
    is_aligned.then(|| bit / lane)
}

/// Whether a `part` at `offset` is one lane of `whole`, and so can't spread its poison or take that of others.
pub(crate) fn is_lane(whole: Type, offset: u64, part: Type) -> bool {
    !part.is_vector() && lane_at(whole, offset, part).is_some()
}

/// `value` with something defined in each lane that is poison.
pub(crate) fn freeze(b: &mut Builder, value: Value) -> Value {
    match b.f.op(value) {
        Op::Const | Op::Undef | Op::Symbol | Op::Alloca | Op::Freeze => value,
        _ => b.op(Op::Freeze, &[value]),
    }
}

fn to_integer(b: &mut Builder, value: Value, to: Type) -> Value {
    let bits = b.reinterpret(value, Type::int(b.f.ty(value).total_bits()));
    b.resize(Op::ZExt, bits, to)
}

/// `whole` as a vector with lanes of the size of `part`, if it is a vector that can be so divided.
fn view_as_lanes(whole: Type, offset: u64, part: Type) -> Option<(Type, u32)> {
    if let Some(lane) = lane_at(whole, offset, part) {
        return Some((whole, lane));
    }
    let bits = part.total_bits();
    let is_divisible = whole.is_vector() && matches!(bits, 8 | 16 | 32 | 64) && whole.total_bits().is_multiple_of(bits);
    let view = is_divisible.then(|| Type::int(bits).vector(whole.total_bits() / bits))?;
    Some((view, lane_at(view, offset, part)?))
}

/// What a load of `ty` finds `offset` bytes into `whole`.
pub(crate) fn extract(b: &mut Builder, whole: Value, offset: u64, ty: Type) -> Value {
    let from = b.f.ty(whole);
    if from.total_bits() == ty.total_bits() {
        return b.reinterpret(whole, ty);
    }
    let part = if let Some((view, lane)) = view_as_lanes(from, offset, ty) {
        // The lanes of a shorter vector travel in one wide lane.
        let whole = if ty.is_vector() && view.bits() > from.bits() { freeze(b, whole) } else { whole };
        let lanes = b.reinterpret(whole, view);
        b.extract_lane(lanes, lane)
    } else {
        let whole = if from.is_vector() { freeze(b, whole) } else { whole };
        let mut bits = to_integer(b, whole, integer(from.store_size().into()));
        if offset > 0 {
            bits = b.binary_imm(Op::LShr, bits, 8 * offset as i64);
        }
        b.resize(Op::ZExt, bits, Type::int(ty.total_bits()))
    };
    b.reinterpret(part, ty)
}

/// As [`extract`], but a lane of the result is poison only if all of its bytes are.
pub(crate) fn extract_bytewise(b: &mut Builder, whole: Value, offset: u64, ty: Type) -> Value {
    let from = b.f.ty(whole);
    let stays_within_lanes = from.bits().is_multiple_of(ty.bits()) && (8 * offset).is_multiple_of(ty.bits().into());
    let whole = if from.is_vector() && !stays_within_lanes { freeze(b, whole) } else { whole };
    extract(b, whole, offset, ty)
}

/// `whole` after a store of `part`, `offset` bytes in. Without `whole`, the other bytes of the `ty` are zero. Unless
/// the part [`is_lane`], poison in either may spread to all of the result.
pub(crate) fn insert(b: &mut Builder, ty: Type, whole: Option<Value>, offset: u64, part: Value) -> Value {
    if let Some((view, lane)) = view_as_lanes(ty, offset, b.f.ty(part)) {
        let lanes = match whole {
            Some(whole) => b.reinterpret(whole, view),
            None => b.f.constant(view, 0),
        };
        let element = b.reinterpret(part, view.element());
        let lanes = b.insert_lane(lanes, element, lane);
        return b.reinterpret(lanes, ty);
    }
    let wide = integer(ty.store_size().into());
    let mut bits = to_integer(b, part, wide);
    if offset > 0 {
        bits = b.binary_imm(Op::Shl, bits, 8 * offset as i64);
    }
    if let Some(whole) = whole {
        let mut mask = SmallVec::<[u64; 2]>::from_elem(u64::MAX, wide.bits().div_ceil(64) as usize);
        for byte in offset..offset + u64::from(b.f.ty(part).store_size()) {
            mask[byte as usize / 8] &= !(0xff << (byte % 8 * 8));
        }
        let old = to_integer(b, whole, wide);
        let mask = b.f.wide_constant(wide, &mask);
        let kept = b.binary(Op::And, old, mask);
        bits = b.binary(Op::Or, kept, bits);
        b.f.set_flags(bits, Flags::DISJOINT);
    }
    extract(b, bits, 0, ty)
}
