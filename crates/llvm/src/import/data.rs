//! Flattens a variable's initializer into bytes and relocations.

use graver_ir::{Data, DataReloc, Diagnostic, Loc, Type};

use super::addresses::{ConstantEvaluator, RelocatableValue};
use super::{Const, ConstId, LlvmType, Result};
use crate::limits::MAX_INITIALIZED_BYTES;

pub struct DataWriter<'a> {
    constants: ConstantEvaluator<'a>,
    /// What the module may still spend: a unit for each byte and for each constant visited.
    budget: u64,
    data: Data,
    loc: Loc,
}

impl<'a> DataWriter<'a> {
    pub fn new(constants: ConstantEvaluator<'a>) -> DataWriter<'a> {
        DataWriter { constants, budget: MAX_INITIALIZED_BYTES, data: Data::default(), loc: Loc::UNKNOWN }
    }

    /// `ty` must have a size, which bounds its depth.
    pub fn flatten(&mut self, id: ConstId, ty: LlvmType, loc: Loc) -> Result<Data> {
        self.loc = loc;
        self.write(id, ty, 0)?;
        Ok(std::mem::take(&mut self.data))
    }

    fn write(&mut self, id: ConstId, ty: LlvmType, offset: u64) -> Result<()> {
        let ConstantEvaluator { pool, types, .. } = self.constants;
        let constant = self.checked(id, ty)?;
        match (constant, ty) {
            (Const::Zero | Const::Undef | Const::Poison, _) => Ok(()),
            (Const::Bytes(bytes), _) => {
                let bytes = pool.bytes(id, bytes);
                let element = types.element(ty).and_then(|element| types.known_layout(element));
                match (element, types.member_count(ty)) {
                    (Some(element), Some(count)) if element.size * count == bytes.len() as u64 => {
                        self.put(offset, bytes)
                    }
                    _ => Err(self.misfit(ty)),
                }
            }
            (Const::Elements(list), _) if types.member_count(ty) != Some(list.range().len() as u64) => {
                Err(self.misfit(ty))
            }
            (Const::Elements(list), LlvmType::Aggregate(_)) => {
                for (index, &element) in (0..).zip(pool.list(id, list)) {
                    let member = types.member(ty, index).ok_or_else(|| self.misfit(ty))?;
                    self.write(element, member.ty, offset + member.offset)?;
                }
                Ok(())
            }
            (_, LlvmType::Value(vector)) if vector.is_vector() => {
                for lane in 0..vector.lanes() {
                    let ty = LlvmType::Value(vector.element());
                    let (id, constant) = match constant {
                        Const::Elements(list) => {
                            let id = pool.list(id, list)[lane as usize];
                            (id, self.checked(id, ty)?)
                        }
                        Const::Splat(id) => (id, self.checked(id, ty)?),
                        _ => (id, constant),
                    };
                    self.write_scalar(id, constant, vector.element(), offset * 8 + u64::from(lane * vector.bits()))?;
                }
                Ok(())
            }
            (_, LlvmType::Value(scalar)) => self.write_scalar(id, constant, scalar, offset * 8),
            _ => Err(self.misfit(ty)),
        }
    }

    fn checked(&mut self, id: ConstId, expected: LlvmType) -> Result<Const> {
        self.spend(1)?;
        match self.constants.pool.get(id) {
            (ty, constant) if ty == expected => Ok(constant),
            (ty, _) => Err(self.constants.types.mismatch("a part of the initializer", ty, expected, self.loc)),
        }
    }

    fn write_scalar(&mut self, id: ConstId, constant: Const, ty: Type, bit_offset: u64) -> Result<()> {
        let address = match constant {
            Const::Zero | Const::Undef | Const::Poison => return Ok(()),
            Const::Bits(bits) => return self.put_bits(bit_offset, &[bits], ty.bits()),
            Const::Words(words) => return self.put_bits(bit_offset, self.constants.pool.words(id, words), ty.bits()),
            _ => self.constants.address(id),
        };
        match address {
            Some(RelocatableValue { target: None, base: None, addend }) => {
                self.put_bits(bit_offset, &[addend as u64], ty.bits())
            }
            Some(RelocatableValue { target: Some(target), base, addend }) if matches!(ty.bits(), 8 | 16 | 32 | 64) => {
                let size = ty.store_size() as u8;
                self.data.relocs.push(DataReloc { offset: bit_offset / 8, size, target, addend, base });
                Ok(())
            }
            _ => Err(Diagnostic::unsupported(self.loc, "an initializer with an expression that no linker can compute")),
        }
    }

    /// The low `bits` bits of `words`. A vector's lanes are packed, so they need not start at a byte.
    fn put_bits(&mut self, bit_offset: u64, words: &[u64], bits: u32) -> Result<()> {
        for (index, &word) in (0..bits.div_ceil(64)).zip(words) {
            let shifted = u128::from(word & graver_ir::low_mask(bits - 64 * index)) << (bit_offset % 8);
            self.put(bit_offset / 8 + 8 * u64::from(index), &shifted.to_le_bytes()[..9])?;
        }
        Ok(())
    }

    /// Merges bytes into the data, which grows only as far as the last that isn't zero.
    fn put(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
        let end = offset + last as u64 + 1;
        if let Some(growth) = end.checked_sub(self.data.bytes.len() as u64) {
            self.spend(growth)?;
            self.data.bytes.resize(end as usize, 0);
        }
        for (old, new) in self.data.bytes[offset as usize..].iter_mut().zip(bytes) {
            *old |= new;
        }
        Ok(())
    }

    fn spend(&mut self, amount: u64) -> Result<()> {
        self.budget = self.budget.checked_sub(amount).ok_or_else(|| {
            Diagnostic::unsupported(self.loc, format!("more than {} GiB of initializers", MAX_INITIALIZED_BYTES >> 30))
        })?;
        Ok(())
    }

    fn misfit(&self, ty: LlvmType) -> Diagnostic {
        Diagnostic::new(self.loc, format!("the initializer doesn't fit the type `{}`", self.constants.types.name(ty)))
    }
}
