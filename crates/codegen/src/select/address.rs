//! Addressing modes: takes an address apart into what one memory operand can hold.

use graver_ir::{Flags, Op, SymbolId, Value};

use super::Selection;
use crate::FrameSlot;

/// Chains of `PtrAdd` are followed this far.
const MAX_STEPS: usize = 6;
/// An address with more users than this is computed once, unless it stands in their block.
const MAX_USERS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AddressBase {
    Value(Value),
    Slot(FrameSlot),
    /// One that binds locally.
    Symbol(SymbolId),
}

/// `base + index * scale + offset`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct AddressMode {
    pub base: AddressBase,
    pub index: Option<(Value, u64)>,
    pub offset: i32,
}

/// An offset that leaves room for that of a slot or a symbol.
#[inline]
pub fn small_offset(offset: i64) -> Option<i32> {
    (offset.unsigned_abs() < 1 << 22).then_some(offset as i32)
}

impl Selection<'_> {
    /// `is_free_scale` says what an index can be multiplied by.
    #[inline]
    pub fn address(&self, pointer: Value, is_free_scale: impl Fn(u64) -> bool) -> AddressMode {
        let f = self.f;
        let mut base = pointer;
        let mut index = None;
        let mut offset = 0;
        let plus = |offset: i32, count: i64, scale: u64| {
            small_offset(count.checked_mul(scale as i64)?.checked_add(offset.into())?)
        };
        for _ in 0..MAX_STEPS {
            if f.op(base) != Op::PtrAdd {
                break;
            }
            let [inner, step] = f.args(base);
            let scale = f.scale(base);
            // A sum that is computed anyway is best reused: the live ranges of its operands may then end there.
            let is_at_hand = base != self.node && self.is_needed(base);
            if let Some(sum) = f.const_signed(step).and_then(|count| plus(offset, count, scale)) {
                offset = sum;
            } else if index.is_none() && is_free_scale(scale) && !is_at_hand && self.is_worth_folding(base) {
                index = Some((step, scale));
                if let Some((rest, count)) = self.split_constant(step)
                    && let Some(sum) = plus(offset, count, scale)
                {
                    index = Some((rest, scale));
                    offset = sum;
                }
            } else {
                break;
            }
            base = inner;
        }
        let from_step = |origin: Value, offset: i32, scale: u64| {
            let (step, distance) = self.step_of(origin)?;
            Some((step, plus(offset, -i64::from(distance), scale)?))
        };
        if let Some((step, sum)) = from_step(base, offset, 1) {
            base = step;
            offset = sum;
        }
        if let Some((origin, scale)) = index
            && let Some((step, sum)) = from_step(origin, offset, scale)
        {
            index = Some((step, scale));
            offset = sum;
        }
        if let Some((symbol, own)) = f.as_symbol(base)
            && self.module.symbols[symbol].binds_locally()
            && let Some(offset) = plus(offset, own.into(), 1)
        {
            return AddressMode { base: AddressBase::Symbol(symbol), index, offset };
        }
        let is_variable = f.op(base) == Op::Alloca;
        let base =
            if is_variable { AddressBase::Slot(self.buffers.variables.slot(base)) } else { AddressBase::Value(base) };
        AddressMode { base, index, offset }
    }

    /// An index that is another plus a constant.
    fn split_constant(&self, index: Value) -> Option<(Value, i64)> {
        let is_sum =
            self.f.op(index) == Op::Add || self.f.op(index) == Op::Or && self.f.flags(index).contains(Flags::DISJOINT);
        if !is_sum || self.is_needed(index) || self.f.block(index) != self.block {
            return None;
        }
        Some((self.f.operand(index, 0), self.f.const_signed(self.f.operand(index, 1))?))
    }

    /// Folding an index keeps two values alive in place of one, which pays only if the sum is never needed.
    fn is_worth_folding(&self, sum: Value) -> bool {
        let f = self.f;
        let own_block = self.f.block(sum);
        if own_block == self.block || !self.optimize {
            return own_block == self.block;
        }
        let is_address =
            |slot| f.operand_index(slot) == 0 && matches!(f.op(f.user(slot)), Op::Load | Op::Store | Op::PtrAdd);
        let is_local =
            |block| self.analyses.loops(self.f).innermost(block) == self.analyses.loops(self.f).innermost(own_block);
        let is_near = || f.preds(self.block).iter().all(|pred| pred.block == own_block);
        let has_fixed_base = f.op(f.operand(sum, 0)) == Op::Alloca;
        is_local(self.block)
            && (has_fixed_base || is_near())
            && f.uses(sum).enumerate().all(|(count, slot)| count < MAX_USERS && is_address(slot))
    }
}
