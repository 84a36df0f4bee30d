//! Reduces a constant to what a linker can compute.

use super::{Const, ConstId, ConstantPool, GlobalMeaning, LlvmType, Types};
use crate::limits::{MAX_EXPRESSION_SIZE, MAX_NESTING};
use graver_ir::{Op, SymbolId, Type, low_mask, sign_extend};

/// `target - base + addend`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RelocatableValue {
    pub target: Option<SymbolId>,
    pub base: Option<SymbolId>,
    /// Sign-extended from the width of its type.
    pub addend: i64,
}

impl RelocatableValue {
    pub fn as_number(self) -> Option<i64> {
        (self.target.is_none() && self.base.is_none()).then_some(self.addend)
    }

    fn plus(self, other: RelocatableValue) -> Option<RelocatableValue> {
        // A relocation has room for one symbol of each sign.
        let either = |a: Option<SymbolId>, b| if a.and(b).is_some() { None } else { Some(a.or(b)) };
        let target = either(self.target, other.target)?;
        let base = either(self.base, other.base)?;
        let addend = self.addend.wrapping_add(other.addend);
        Some(if target == base {
            RelocatableValue { addend, ..RelocatableValue::default() }
        } else {
            RelocatableValue { target, base, addend }
        })
    }

    fn negated(self) -> RelocatableValue {
        RelocatableValue { target: self.base, base: self.target, addend: self.addend.wrapping_neg() }
    }
}

#[derive(Clone, Copy)]
pub struct ConstantEvaluator<'a> {
    pub pool: ConstantPool<'a>,
    pub types: &'a Types,
    pub globals: &'a [GlobalMeaning],
    pub labels: &'a [SymbolId],
}

impl ConstantEvaluator<'_> {
    /// The value of a pointer, or of an integer of at most 64 bits.
    pub fn address(&self, id: ConstId) -> Option<RelocatableValue> {
        let mut fuel = MAX_EXPRESSION_SIZE;
        self.evaluate(id, 0, &mut fuel)
    }

    /// The symbol that a constant is the very address of.
    pub fn symbol(&self, id: ConstId) -> Option<SymbolId> {
        self.address(id).filter(|address| address.addend == 0 && address.base.is_none())?.target
    }

    fn evaluate(&self, id: ConstId, depth: u32, fuel: &mut u32) -> Option<RelocatableValue> {
        *fuel = fuel.checked_sub(1)?;
        let (LlvmType::Value(ty), constant) = self.pool.get(id) else { return None };
        if depth > MAX_NESTING || ty == Type::VOID || ty.is_vector() || ty.bits() > 64 {
            return None;
        }
        let number = |addend| RelocatableValue { addend, ..RelocatableValue::default() };
        let symbol = |symbol| RelocatableValue { target: Some(symbol), ..RelocatableValue::default() };
        let value = match constant {
            Const::Zero => number(0),
            Const::Bits(bits) => number(bits as i64),
            Const::Global(global) => match *self.globals.get(global as usize)? {
                GlobalMeaning::Symbol(id) => symbol(id),
                _ => return None,
            },
            Const::Label(label) => symbol(*self.labels.get(label as usize)?),
            Const::Gep { source, operands, .. } => {
                let (&base, indices) = self.pool.list(id, operands).split_first()?;
                self.evaluate(base, depth + 1, fuel)?.plus(number(self.offset(source, indices, depth + 1, fuel)?))?
            }
            Const::Expr { op, operands, .. } => {
                let (&first, rest) = self.pool.list(id, operands).split_first()?;
                let left = self.evaluate(first, depth + 1, fuel)?;
                let LlvmType::Value(from) = self.pool.ty(first) else { return None };
                match (op, rest) {
                    (Op::Bitcast | Op::Trunc | Op::PtrToInt | Op::IntToPtr, []) if ty.bits() <= from.bits() => left,
                    // The bits stay the same, but a reference must be seen to come and go.
                    (Op::AddrSpaceCast, []) if !from.is_managed() && !ty.is_managed() => left,
                    (Op::ZExt | Op::IntToPtr, []) => number(left.as_number()? & low_mask(from.bits()) as i64),
                    (Op::SExt, []) => number(left.as_number()?),
                    (Op::Add | Op::Sub | Op::Mul, &[right])
                        if from == ty && self.pool.ty(right) == LlvmType::Value(ty) =>
                    {
                        let right = self.evaluate(right, depth + 1, fuel)?;
                        match op {
                            Op::Add => left.plus(right)?,
                            Op::Sub => left.plus(right.negated())?,
                            _ => number(left.as_number()?.wrapping_mul(right.as_number()?)),
                        }
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(RelocatableValue { addend: sign_extend(value.addend as u64, ty.bits()), ..value })
    }

    fn offset(&self, source: LlvmType, indices: &[ConstId], depth: u32, fuel: &mut u32) -> Option<i64> {
        let mut offset = 0i64;
        let mut current = source;
        for (position, &index) in indices.iter().enumerate() {
            let index = self.evaluate(index, depth, fuel)?.as_number()?;
            let element = if position == 0 { Some(source) } else { self.types.element(current) };
            let (ty, step) = match (element, current.lane_stride()) {
                (Some(lane), Some(stride)) if position > 0 => (lane, index.wrapping_mul(stride as i64)),
                (Some(element), _) => (element, index.wrapping_mul(self.types.known_layout(element)?.size as i64)),
                (None, _) => self.types.member(current, index as u64).map(|field| (field.ty, field.offset as i64))?,
            };
            current = ty;
            offset = offset.wrapping_add(step);
        }
        Some(offset)
    }
}
