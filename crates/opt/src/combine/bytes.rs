//! Integers that are put together from bytes, or taken apart into them: byte swaps, and wide loads and stores.
//!
//! Each byte of a tree of shifts, masks and ors is traced to the value that it came from. Pieces merge two at a time,
//! and the trace sees through what an earlier merge made. Memory is little-endian.

use graver_ir::{Flags, MemOperand, NodeData, Op, Type, Value};
use smallvec::SmallVec;

use super::Phase;
use super::engine::{Combiner, Node};
use super::patterns::{fits_signed, require};
use crate::analysis::address::strip_constant_offsets;

/// How many nodes a trace may enter, and how far back a search for neighbouring accesses goes.
const MAX_NODES: u32 = 48;
const MAX_DISTANCE: usize = 48;
const MAX_STORE_DISTANCE: usize = 12;

/// For each byte, lowest first, a value and which of its bytes; `None` is zero.
type Bytes = [Option<(Value, u8)>; 8];

fn byte_count(ty: Type) -> Option<usize> {
    (ty.is_scalar_int() && ty.bits().is_multiple_of(8) && ty.bits() <= 64).then_some(ty.bits() as usize / 8)
}

fn trace(c: &Combiner, value: Value, budget: &mut u32) -> Option<Bytes> {
    let size = byte_count(c.ty(value))?;
    *budget = budget.checked_sub(1)?;
    let is_open = c.has_one_use(value) || value == c.anchor || c.op(value) == Op::ZExt;

    if is_open && let Some(bytes) = trace_operation(c, value, size, budget) {
        return Some(bytes);
    }
    Some(std::array::from_fn(|index| (index < size).then_some((value, index as u8))))
}

fn trace_operation(c: &Combiner, value: Value, size: usize, budget: &mut u32) -> Option<Bytes> {
    let op = c.op(value);
    let whole_bytes = |amount: Value| c.amount(amount).filter(|by| by % 8 == 0).map(|by| by as usize / 8);
    // Byte `i` of the result is byte `from(i)` of the first operand.
    let mut moved = |from: &dyn Fn(usize) -> Option<usize>| {
        let bytes = trace(c, c.f.operand(value, 0), budget)?;
        Some(std::array::from_fn(|index| if index < size { bytes[from(index)?] } else { None }))
    };
    match (op, c.f.operands(value)) {
        (Op::ZExt | Op::Trunc, _) => moved(&Some),
        (Op::Bswap, _) => moved(&|index| Some(size - 1 - index)),
        (Op::Shl, &[_, by]) => whole_bytes(by).and_then(|by| moved(&|index| index.checked_sub(by))),
        (Op::LShr, &[_, by]) => whole_bytes(by).and_then(|by| moved(&|index| Some(index + by).filter(|&i| i < size))),
        (Op::Fshl, &[x, y, by]) if x == y => whole_bytes(by).and_then(|by| moved(&|i| Some((i + size - by) % size))),
        (Op::And, &[_, mask]) => {
            let mask = c.imm(mask)?.to_le_bytes();
            require(mask.iter().all(|byte| matches!(byte, 0 | 0xff)))?;
            moved(&|index| (mask[index] != 0).then_some(index))
        }
        (Op::Or | Op::Add | Op::Xor, &[a, b]) => {
            let first = trace(c, a, budget).filter(|bytes| bytes[..size].contains(&None))?;
            let second = trace(c, b, budget)?;
            require(first.iter().zip(&second).all(|(x, y)| x.is_none() || y.is_none()))?;
            Some(std::array::from_fn(|index| first[index].or(second[index])))
        }
        _ => None,
    }
}

/// Two, four or eight neighbouring bytes of one value or one object.
struct ByteRun {
    source: Value,
    start: i64,
    ty: Type,
    is_reversed: bool,
}

impl ByteRun {
    fn of(places: &[(Value, i64)]) -> Option<ByteRun> {
        let (source, first) = *places.first()?;
        let (_, last) = *places.last()?;
        let step = if first < last { 1 } else { -1 };
        let is_run = (0..).zip(places).all(|(index, &place)| place == (source, first + step * index));
        let ty = Type::int(8 * places.len() as u32);
        require(is_run && matches!(places.len(), 2 | 4 | 8))?;
        Some(ByteRun { source, start: first.min(last), ty, is_reversed: step < 0 })
    }

    fn in_order(&self, c: &mut Combiner, value: Value) -> Value {
        if self.is_reversed { c.apply(Op::Bswap, Flags::NONE, &[value]) } else { value }
    }

    /// The run, if its source is an integer.
    fn extract(&self, c: &mut Combiner) -> Value {
        let shifted = c.make(Op::LShr, self.source, 8 * self.start as u32);
        let piece = c.resize(Op::ZExt, shifted, self.ty);
        self.in_order(c, piece)
    }
}

/// The base of a load's or a store's address, and the offset from it.
fn base_and_offset(c: &Combiner, access: Value) -> (Value, i64) {
    let address = c.f.operand(access, 0);
    let (base, offset) = strip_constant_offsets(c.f, address);
    // Small offsets can be added to without overflow.
    if fits_signed(offset.into(), 32) { (base, offset) } else { (address, 0) }
}

/// A tree that puts bytes together => a byte swap or, in the last run, one wide load.
pub(super) fn gather_bytes(c: &mut Combiner, n: &Node) -> Option<Value> {
    let is_piece = |value: Value| matches!(c.op(value), Op::Shl | Op::LShr | Op::And | Op::ZExt | Op::Or | Op::Add);
    require(is_piece(n.a) && is_piece(n.b) && (n.op == Op::Or || c.op(n.a) == Op::Shl || c.op(n.b) == Op::Shl))?;
    let mut budget = MAX_NODES;
    let bytes = trace_operation(c, n.value, byte_count(n.ty)?, &mut budget)?;
    let lowest = bytes.iter().position(Option::is_some)?;
    let highest = bytes.iter().rposition(Option::is_some)?;
    let bytes: SmallVec<[(Value, u8); 8]> = bytes[lowest..=highest].iter().copied().collect::<Option<_>>()?;
    let places: SmallVec<[(Value, i64); 8]> = bytes.iter().map(|&(value, index)| (value, index.into())).collect();
    let gathered = match ByteRun::of(&places) {
        Some(run) if lowest == 0 && run.start == 0 => run.extract(c),
        None if c.phase == Phase::Final => load_at_once(c, &bytes)?,
        _ => return None,
    };
    let wide = c.resize(Op::ZExt, gathered, n.ty);
    Some(c.make(Op::Shl, wide, 8 * lowest as u32))
}

fn load_at_once(c: &mut Combiner, bytes: &[(Value, u8)]) -> Option<Value> {
    let unfrozen = |value: Value| if c.has_one_use(value) { c.unary(Op::Freeze, value) } else { None };
    let is_frozen = bytes.iter().any(|&(value, _)| unfrozen(value).is_some());
    let bytes: SmallVec<[_; 8]> =
        bytes.iter().map(|&(value, index)| (unfrozen(value).unwrap_or(value), index)).collect();
    let place = |&(load, index): &(Value, u8)| {
        require(c.op(load) == Op::Load && c.f.mem(load).is_simple() && c.has_one_use(load))?;
        let (base, offset) = base_and_offset(c, load);
        Some((base, offset + i64::from(index)))
    };
    let run = ByteRun::of(&bytes.iter().map(place).collect::<Option<SmallVec<[_; 8]>>>()?)?;
    // The wide load stands where the last narrow one did, so nothing may be written between the first and that.
    let mut missing = SmallVec::<[_; 8]>::from_slice(&bytes);
    let mut last = None;
    for node in std::iter::successors(Some(c.anchor), |&node| c.f.prev(node)).take(MAX_DISTANCE) {
        if last.is_none() && missing.iter().any(|&(load, _)| load == node) {
            last = Some(node);
        }
        missing.retain(|&mut (load, _)| load != node);
        if missing.is_empty() || last.is_some() && c.f.may_clobber(node) {
            break;
        }
    }
    require(missing.is_empty())?;
    let (first_load, index) = bytes[if run.is_reversed { bytes.len() - 1 } else { 0 }];
    let align = c.f.mem(first_load).align().at_offset(index.into());
    let operand = c.f.joint_operand(bytes.iter().map(|&(load, _)| load), align);
    let operand = operand.with_bytewise(is_frozen || operand.is_bytewise());
    let wide = c.in_front_of(last?, |c| c.load_at(run.source, run.start, run.ty, operand));
    let wide = if is_frozen { c.apply(Op::Freeze, Flags::NONE, &[wide]) } else { wide };
    Some(run.in_order(c, wide))
}

/// Two stores side by side => one, if their values are constants or neighbouring pieces of one integer.
pub(super) fn merge_stores(c: &mut Combiner, n: &Node) -> Option<Value> {
    let is_constant = c.imm(n.b).is_some();
    require(c.f.mem(n.value).is_simple() && (is_constant || matches!(c.op(n.b), Op::Trunc | Op::Bswap)))?;
    let ty = c.ty(n.b);
    let (base, offset) = base_and_offset(c, n.value);
    require(!ty.is_vector() && matches!(ty.bits(), 8 | 16 | 32 | 64) && ty.address_space() == 0)?;
    let size = i64::from(ty.store_size());
    // The earlier store moves down, past nothing but accesses to other parts of the same object.
    let mut below_is_free = true;
    let mut above_is_free = true;
    let mut node = n.value;
    for _ in 0..MAX_STORE_DISTANCE {
        node = c.f.prev(node)?;
        if c.op(node).is_pure() {
            continue;
        }
        require(matches!(c.op(node), Op::Load | Op::Store) && c.f.mem(node).is_simple())?;
        let (other_base, start) = base_and_offset(c, node);
        require(other_base == base)?;
        let accessed = if c.op(node) == Op::Store { c.f.operand(node, 1) } else { node };
        let other = c.ty(accessed);
        let end = start + i64::from(c.ty(accessed).store_size());
        let is_beside = end == offset && below_is_free || start == offset + size && above_is_free;
        if is_beside
            && accessed != node
            && other.bits() == ty.bits()
            && !other.is_vector()
            && other.address_space() == 0
        {
            let (low, high) = if start < offset { (node, n.value) } else { (n.value, node) };
            if let Some(joined) = join_values(c, c.f.operand(low, 1), c.f.operand(high, 1)) {
                let data = NodeData::memory(Op::Store, Type::VOID, MemOperand::aligned(c.f.mem(low).align()));
                let address = c.f.operand(low, 0);
                c.f.before(n.value).node(data, &[address, joined]);
                c.remove(node);
                return Some(c.delete());
            }
        }
        below_is_free &= end <= offset - size || start >= offset;
        above_is_free &= end <= offset + size || start >= offset + 2 * size;
    }
    None
}

/// The value whose halves these are, if it is as cheap as one of them.
fn join_values(c: &mut Combiner, low: Value, high: Value) -> Option<Value> {
    let bits = c.bits(low);
    if let (Some(low), Some(high)) = (c.imm(low), c.imm(high)) {
        if bits == 64 {
            let pair = Type::I64.vector(2);
            return (low == 0 && high == 0 && c.cx.target.is_legal_type(pair)).then(|| c.constant(pair, 0));
        }
        return Some(c.constant(Type::int(2 * bits), high << bits | low));
    }
    let places: SmallVec<[_; 16]> = places_in_source(c, low)?.chain(places_in_source(c, high)?).collect();
    Some(ByteRun::of(&places)?.extract(c))
}

/// Where each byte of a stored piece lies in the integer that it was cut from.
fn places_in_source(c: &Combiner, piece: Value) -> Option<impl Iterator<Item = (Value, i64)> + use<>> {
    let size = byte_count(c.ty(piece))? as i64;
    let unswapped = c.unary(Op::Bswap, piece).unwrap_or(piece);
    let wide = c.unary(Op::Trunc, unswapped).unwrap_or(unswapped);
    let shift = c.shift(Op::LShr, wide).or(c.shift(Op::AShr, wide)).filter(|&(_, by)| by % 8 == 0);
    let (source, first) = shift.map_or((wide, 0), |(source, by)| (source, i64::from(by / 8)));
    require(first + size <= byte_count(c.ty(source))? as i64)?;
    Some((0..size).map(move |index| (source, first + if unswapped == piece { index } else { size - 1 - index })))
}
