//! Single loads and stores. What takes alias analysis is left to the memory passes.

use graver_ir::{Flags, MemOperand, NodeData, Op, Type, Value};

use super::engine::{Combiner, Node};
use super::patterns::require;

/// Whether the type fills its bytes, so that memory holds just its bits.
fn is_whole_bytes(ty: Type) -> bool {
    ty.bits() >= 8 && ty.bits().is_power_of_two()
}

impl Combiner<'_, '_> {
    pub fn load_at(&mut self, base: Value, offset: i64, ty: Type, operand: MemOperand) -> Value {
        let address = if offset == 0 { base } else { self.ptr_add(Flags::NONE, base, offset as u64, 1) };
        self.f.before(self.anchor).load(ty, address, operand)
    }

    /// A load that only `value`'s one user needs, and that may be changed.
    fn is_own_load(&self, value: Value) -> bool {
        self.op(value) == Op::Load && self.has_one_use(value) && self.f.mem(value).is_simple()
    }

    /// Loads a piece of what `load` does, at the same point.
    fn load_piece(&mut self, load: Value, offset: u32, ty: Type) -> Value {
        let address = self.f.operand(load, 0);
        let operand = self.f.mem(load).piece(offset.into());
        let piece = self.in_front_of(load, |c| c.load_at(address, offset.into(), ty, operand));
        // All bytes of a narrower lane may be poison, although not all of the wider one's are.
        let may_add_poison = operand.is_bytewise() && ty.bits() < self.bits(load);
        if may_add_poison { self.apply(Op::Freeze, Flags::NONE, &[piece]) } else { piece }
    }
}

/// `bitcast (load p)` => a load of the new type.
pub(super) fn load_as_cast(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(c.is_own_load(n.a) && is_whole_bytes(n.ty) && is_whole_bytes(c.ty(n.a)))?;
    Some(c.load_piece(n.a, 0, n.ty))
}

/// `trunc (load p >> 8k)` => a narrow load from `p + k`.
pub(super) fn narrow_load(c: &mut Combiner, n: &Node) -> Option<Value> {
    let (load, by) = match c.shift(Op::LShr, n.a) {
        Some(shift) if c.has_one_use(n.a) => shift,
        _ => (n.a, 0),
    };
    require(c.is_own_load(load) && !n.ty.is_vector() && is_whole_bytes(n.ty) && is_whole_bytes(c.ty(load)))?;
    (by % 8 == 0 && by + n.bits() <= c.bits(load)).then(|| c.load_piece(load, by / 8, n.ty))
}

/// `store (bitcast x)` => `store x`, and a store of poison goes.
#[inline]
pub(super) fn store_source(c: &mut Combiner, n: &Node) -> Option<Value> {
    require(matches!(c.op(n.b), Op::Bitcast | Op::Poison) && c.f.mem(n.value).is_simple())?;
    if c.f.is_constant(n.b) {
        return Some(c.delete());
    }
    let x = c.f.operand(n.b, 0);
    require(is_whole_bytes(c.ty(x)) && is_whole_bytes(c.ty(n.b)))?;
    Some(c.set_operand(n.value, 1, x))
}

/// A masked access with every lane off => nothing; with every lane on, a masked load or store => a plain one.
pub(super) fn uniform_mask(c: &mut Combiner, n: &Node) -> Option<Value> {
    let is_load = matches!(n.op, Op::MaskedLoad | Op::Gather);
    let mask = c.f.operand(n.value, if is_load { 1 } else { 2 });
    let operand = c.f.mem(n.value);
    if c.is_zero(mask) {
        return Some(if is_load { c.f.operand(n.value, 2) } else { c.delete() });
    }
    require(c.is_one(mask) && is_whole_bytes(if is_load { n.ty } else { c.ty(n.b) }))?;
    match n.op {
        Op::MaskedLoad => Some(c.load_at(n.a, 0, n.ty, operand)),
        Op::MaskedStore => {
            c.f.set_data(n.value, NodeData::memory(Op::Store, Type::VOID, operand));
            c.f.truncate_operands(n.value, 2);
            Some(n.value)
        }
        _ => None,
    }
}

/// The lanes that a mask turns off need no choosing: `masked.store (select m, x, y), m` => `masked.store x, m`, and
/// the same for a load's other lanes.
pub(super) fn select_under_mask(c: &mut Combiner, n: &Node) -> Option<Value> {
    let is_load = matches!(n.op, Op::MaskedLoad | Op::Gather);
    let (data, mask) = if is_load { (2, 1) } else { (1, 2) };
    let (condition, if_on, if_off) = c.selection(c.f.operand(n.value, data))?;
    require(condition == c.f.operand(n.value, mask))?;
    Some(c.set_operand(n.value, data, if is_load { if_off } else { if_on }))
}
