//! Blocks of constants, a module's or a body's.

use std::sync::Arc;

use graver_ir::{Flags, InlineAsm, Kind, Op, Type};
use smallvec::SmallVec;

use super::attributes::skip_range;
use super::codes::{self, constant};
use super::stream::{BlockReader, RecordFields, signed, text};
use super::types::TypeTable;
use crate::import::{Const, ConstId, Constants, InputCallee, LlvmType, Result, Types};

/// The callees that are inline assembly, by rising number.
pub type Assemblies = Vec<(ConstId, InputCallee)>;

pub struct ConstantReader<'a> {
    pub table: &'a TypeTable,
    pub types: &'a Types,
    pub constants: &'a mut Constants,
    pub assemblies: &'a mut Assemblies,
}

impl ConstantReader<'_> {
    /// `label` gives the number of the label that a `BLOCK_ADDRESS` record names.
    pub fn read(
        &mut self,
        mut reader: BlockReader<'_, '_>,
        buffer: &mut Vec<u64>,
        mut label: impl FnMut(RecordFields<'_>) -> Result<u32>,
    ) -> Result<()> {
        let mut ty = LlvmType::Value(Type::I32);
        while let Some((code, mut fields)) = reader.next_record(buffer)? {
            let constant = match code {
                constant::SET_TYPE => {
                    ty = self.table.take(&mut fields)?;
                    continue;
                }
                constant::BLOCK_ADDRESS => Const::Label(label(fields)?),
                constant::ASSEMBLY => {
                    self.assemblies.push((self.constants.next_id(), assembly(fields)?));
                    self.constants.add(LlvmType::VOID, Const::Poison);
                    continue;
                }
                _ => self.parse(code, ty, fields)?,
            };
            self.constants.add(ty, constant);
        }
        Ok(())
    }

    #[inline]
    fn parse(&mut self, code: u64, ty: LlvmType, mut fields: RecordFields<'_>) -> Result<Const> {
        let scalar = if let LlvmType::Value(ty) = ty { ty } else { Type::VOID };
        Ok(match (code, fields.rest) {
            (constant::NULL, _) if scalar != Type::VOID => Const::Bits(0),
            (constant::NULL, _) => Const::Zero,
            (constant::UNDEF, _) => Const::Undef,
            (constant::POISON, _) => Const::Poison,
            (constant::INTEGER, &[value]) if scalar.is_int() => self.constants.signed(scalar, signed(value)),
            (constant::WIDE_INTEGER, words) if scalar.is_int() => {
                self.constants.words(&words.iter().map(|&word| signed(word) as u64).collect::<SmallVec<[u64; 4]>>())
            }
            (constant::FLOAT, &[bits]) if scalar.is_float() => Const::Bits(bits),
            // The top 64 bits come first.
            (constant::FLOAT, &[top, rest]) if scalar.kind() == Kind::X87 => {
                self.constants.words(&[top << 16 | rest & 0xffff, top >> 48])
            }
            (constant::FLOAT, words) if scalar.kind() == Kind::Quad => self.constants.words(words),
            (constant::AGGREGATE, members) => Const::Elements(self.list(members)),
            (constant::STRING | constant::C_STRING | constant::DATA, elements) => {
                let size = match self.types.element(ty) {
                    Some(LlvmType::Value(element)) if matches!(element.total_bits(), 8 | 16 | 32 | 64) => {
                        element.store_size()
                    }
                    _ => return Err(fields.invalid("type")),
                };
                self.constants.bytes(|bytes| {
                    if size == 1 {
                        bytes.extend(elements.iter().map(|&element| element as u8));
                    } else {
                        for element in elements {
                            bytes.extend(&element.to_le_bytes()[..size as usize]);
                        }
                    }
                    if code == constant::C_STRING {
                        bytes.push(0);
                    }
                })
            }
            (constant::NO_CFI | constant::LOCAL_EQUIVALENT, &[_, global]) => {
                self.expression(Op::Bitcast, 0, 0, &[global])
            }
            (constant::CAST, &[op, _, value, ..]) => {
                self.expression(codes::cast(op).ok_or_else(|| fields.invalid("cast"))?, 0, 0, &[value])
            }
            (constant::BINARY, &[op, left, right, ref flags @ ..]) => {
                let op = codes::binary(op, scalar).ok_or_else(|| fields.invalid("operation"))?;
                self.expression(op, flags.first().copied().unwrap_or(0), 0, &[left, right])
            }
            (constant::COMPARE, &[_, left, right, predicate]) => {
                let (op, predicate) = codes::comparison(predicate).ok_or_else(|| fields.invalid("predicate"))?;
                self.expression(op, 0, predicate, &[left, right])
            }
            (constant::SELECT, operands) => self.expression(Op::Select, 0, 0, operands),
            (constant::EXTRACT, &[_, vector, _, lane]) => self.expression(Op::ExtractElement, 0, 0, &[vector, lane]),
            (constant::INSERT, &[vector, value, _, lane]) => {
                self.expression(Op::InsertElement, 0, 0, &[vector, value, lane])
            }
            (constant::SHUFFLE, operands) | (constant::TYPED_SHUFFLE, [_, operands @ ..]) => {
                self.expression(Op::Shuffle, 0, 0, operands)
            }
            (
                constant::GEP
                | constant::RANGED_GEP
                | constant::PLAIN_GEP
                | constant::INBOUNDS_GEP
                | constant::INDEXED_GEP,
                _,
            ) => {
                let source = self.table.take(&mut fields)?;
                let flags = address_flags(code, &mut fields)?;
                let operands: SmallVec<[u64; 8]> = fields.rest.iter().skip(1).step_by(2).copied().collect();
                Const::Gep { source, flags, operands: self.list(&operands) }
            }
            (constant::SIGNED_POINTER | constant::SIGNED_POINTER_2, _) => {
                return Err(crate::import::refusal(fields.loc, "the constant", "ptrauth"));
            }
            _ => return Err(fields.invalid("constant")),
        })
    }

    fn list(&mut self, ids: &[u64]) -> crate::import::Span {
        self.constants.list(&ids.iter().map(|&id| id as ConstId).collect::<SmallVec<[ConstId; 16]>>())
    }

    fn expression(&mut self, op: Op, flags: u64, predicate: u8, operands: &[u64]) -> Const {
        Const::Expr { op, flags: codes::flags(op, flags), predicate, operands: self.list(operands) }
    }
}

fn address_flags(code: u64, fields: &mut RecordFields<'_>) -> Result<Flags> {
    let bits = match code {
        constant::PLAIN_GEP => 0,
        constant::INBOUNDS_GEP => 1,
        constant::INDEXED_GEP => fields.next()? & 1,
        _ => fields.next()?,
    };
    if code == constant::RANGED_GEP {
        let width = fields.next()?;
        skip_range(fields, width)?;
    }
    Ok(codes::flags(Op::PtrAdd, bits))
}

fn assembly(mut fields: RecordFields<'_>) -> Result<InputCallee> {
    let [_, bits] = fields.take()?;
    let mut string = || fields.next().and_then(|length| fields.take_slice(length)).map(text);
    let template = string()?.into();
    let constraints = String::from_utf8_lossy(&string()?).into();
    let [has_side_effects, aligns_stack, is_intel_syntax, may_unwind] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
    let asm = Arc::new(InlineAsm { template, constraints, has_side_effects, aligns_stack, is_intel_syntax });
    Ok(InputCallee::Asm { asm, may_unwind })
}
