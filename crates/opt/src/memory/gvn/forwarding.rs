//! Store-to-load forwarding: makes the value of a load out of an earlier access that covers its bytes.
//!
//! Memory is little-endian.

use graver_ir::{Function, Module, Op, Type, Value};

use super::constants;
use crate::analysis::address::{Address, Base};
use crate::bits;
use crate::memory::alias::AccessKind;

/// Where a load's bytes can be had.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct AvailableValue {
    pub kind: AccessKind,
    /// The value that was loaded or stored, or else the node that filled or copied.
    pub value: Value,
    /// How far into it the load starts.
    pub offset: u64,
}

/// Types whose every bit is in memory, and that convert to an integer of one register or two.
fn is_plain(ty: Type) -> bool {
    ty.address_space() == 0 && ty.bits().is_multiple_of(8) && ty.total_bits() <= 128 && ty.element() != Type::F80
}

impl AvailableValue {
    /// Whether a `ty` can be made of it, and for less than a load costs.
    #[inline]
    pub fn can_materialize(&self, module: &Module, f: &Function, ty: Type) -> bool {
        let had = f.ty(self.value);
        match self.kind {
            AccessKind::Load | AccessKind::Store if had == ty => true,
            AccessKind::Load | AccessKind::Store if !is_plain(had) || !is_plain(ty) => false,
            AccessKind::Load => had.is_scalar_int() && ty.is_scalar_int() && self.offset == 0,
            AccessKind::Store => had.total_bits() <= 64 || had.total_bits() == ty.total_bits() || self.is_constant(f),
            AccessKind::Fill => is_plain(ty) && f.const_bits(f.operand(self.value, 1)).is_some(),
            AccessKind::Copy => self.constant_origin(module, f).is_some(),
            _ => false,
        }
    }

    fn is_constant(&self, f: &Function) -> bool {
        f.op(self.value) == Op::Const
    }

    /// The place in a constant variable that the bytes were copied from.
    fn constant_origin(&self, module: &Module, f: &Function) -> Option<(graver_ir::SymbolId, i32)> {
        let address = Address::of(f, f.operand(self.value, 1));
        let Base::Symbol(symbol) = address.base else { return None };
        let offset = i32::try_from(address.offset.checked_add(self.offset as i64)?).ok()?;
        (!address.has_terms() && module.symbols[symbol].constant_data().is_some()).then_some((symbol, offset))
    }

    /// The value that `load` would give, computed in front of `anchor`.
    pub fn materialize(&self, module: &Module, f: &mut Function, load: Value, anchor: Value) -> Value {
        let ty = f.ty(load);
        match self.kind {
            AccessKind::Fill => {
                let byte = f.const_bits(f.operand(self.value, 1)).expect("a constant byte");
                bits::repeat_byte(f, byte, ty)
            }
            AccessKind::Copy => {
                let (symbol, offset) = self.constant_origin(module, f).expect("a constant origin");
                let address = f.symbol(symbol, offset);
                constants::read(module, f, &Address::of(f, address), ty)
                    .unwrap_or_else(|| f.before(anchor).load(ty, address, Default::default()))
            }
            _ => self.convert(f, load, anchor),
        }
    }

    fn convert(&self, f: &mut Function, load: Value, anchor: Value) -> Value {
        let ty = f.ty(load);
        if self.kind == AccessKind::Load && f.op(self.value) == Op::Load {
            f.share_load(self.value, load);
        }
        let extract = if f.mem(load).is_bytewise() { bits::extract_bytewise } else { bits::extract };
        extract(&mut f.before(anchor), self.value, self.offset, ty)
    }
}
