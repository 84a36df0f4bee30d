//! The table of types.

use graver_ir::{Diagnostic, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::codes::ty;
use super::malformed;
use super::stream::{BlockReader, RecordFields};
use crate::import::{CompoundKind, LlvmType, Result, Types, refusal};

#[derive(Default)]
pub struct TypeTable {
    /// `None` for one that graver refuses. A producer may list types that it never uses.
    types: Vec<Option<LlvmType>>,
    refusals: FxHashMap<u64, Diagnostic>,
    /// The named structs that have been used before their records, by their numbers.
    early: FxHashMap<u64, u32>,
}

impl TypeTable {
    #[inline(always)]
    pub fn get(&self, id: u64, fields: &RecordFields<'_>) -> Result<LlvmType> {
        self.types.get(id as usize).copied().flatten().ok_or_else(|| self.unusable(id, fields))
    }

    #[cold]
    fn unusable(&self, id: u64, fields: &RecordFields<'_>) -> Diagnostic {
        self.refusals.get(&id).map_or_else(|| fields.invalid("type"), |refusal| refusal.clone().at(fields.loc))
    }

    #[inline(always)]
    pub fn take(&self, fields: &mut RecordFields<'_>) -> Result<LlvmType> {
        self.get(fields.next()?, fields)
    }

    #[inline]
    pub fn take_function(&self, fields: &mut RecordFields<'_>) -> Result<u32> {
        if let LlvmType::Function(id) = self.take(fields)? { Ok(id) } else { Err(fields.invalid("function type")) }
    }

    pub fn read(&mut self, mut reader: BlockReader<'_, '_>, types: &mut Types) -> Result<()> {
        let mut buffer = Vec::new();
        while let Some((code, fields)) = reader.next_record(&mut buffer)? {
            if !matches!(code, ty::COUNT | ty::NAME) {
                let id = self.types.len() as u64;
                match self.parse(code, fields, types) {
                    Ok(ty) => self.types.push(Some(ty)),
                    Err(refusal) if refusal.is_unsupported() && !self.early.contains_key(&id) => {
                        self.refusals.insert(id, refusal);
                        self.types.push(None);
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        if !self.early.is_empty() {
            return Err(malformed(reader.loc(), "only a named struct may be used before its record"));
        }
        Ok(())
    }

    /// The named struct whose record is at hand.
    fn next_struct(&mut self, types: &mut Types) -> u32 {
        self.early.remove(&(self.types.len() as u64)).unwrap_or_else(|| types.add_opaque())
    }

    fn parse(&mut self, code: u64, mut fields: RecordFields<'_>, types: &mut Types) -> Result<LlvmType> {
        let loc = fields.loc;
        let refuse = |name| Err(refusal(loc, "the type", name));
        Ok(match code {
            ty::VOID => LlvmType::VOID,
            ty::HALF => LlvmType::Value(Type::F16),
            ty::BFLOAT => LlvmType::Value(Type::BF16),
            ty::FLOAT => LlvmType::Value(Type::F32),
            ty::DOUBLE => LlvmType::Value(Type::F64),
            ty::X87 => LlvmType::Value(Type::F80),
            ty::QUAD => LlvmType::Value(Type::F128),
            ty::LABEL => LlvmType::Label,
            ty::METADATA => LlvmType::Metadata,
            ty::INTEGER => LlvmType::int(fields.next()?, loc)?,
            ty::POINTER => LlvmType::pointer(fields.next()?, loc)?,
            ty::TYPED_POINTER => LlvmType::pointer(fields.optional::<2>()[1], loc)?,
            ty::OPAQUE => LlvmType::Aggregate(self.next_struct(types)),
            ty::VECTOR => match (fields.next()?, self.take(&mut fields)?, fields.optional()) {
                (lanes, element, [0]) => LlvmType::vector(element, lanes, loc)?,
                _ => return Err(Diagnostic::unsupported(loc, "SVE (a scalable vector)")),
            },
            ty::ARRAY if fields.rest.len() == 2 => {
                self.literal(CompoundKind::Array(fields.next()?), fields.rest, types)?
            }
            ty::STRUCT => self.literal(CompoundKind::Struct { is_packed: fields.next()? != 0 }, fields.rest, types)?,
            ty::NAMED_STRUCT => {
                let form = CompoundKind::Struct { is_packed: fields.next()? != 0 };
                let members = self.members(fields.rest, types)?;
                let id = self.next_struct(types);
                types.define(id, form, &members);
                LlvmType::Aggregate(id)
            }
            ty::FUNCTION if fields.rest.len() >= 2 => {
                self.literal(CompoundKind::Function { is_variadic: fields.next()? != 0 }, fields.rest, types)?
            }
            ty::TOKEN => LlvmType::TOKEN,
            ty::PPC_QUAD => return refuse("ppc_fp128"),
            ty::MMX => return refuse("x86_mmx"),
            ty::AMX => return refuse("x86_amx"),
            ty::TARGET => return refuse("target"),
            _ => return Err(fields.invalid("kind of type")),
        })
    }

    fn literal(&mut self, form: CompoundKind, members: &[u64], types: &mut Types) -> Result<LlvmType> {
        let members = self.members(members, types)?;
        Ok(types.literal(form, &members))
    }

    /// Typed pointers make cycles, so a member may be a named struct that is yet to come.
    fn members(&mut self, numbers: &[u64], types: &mut Types) -> Result<SmallVec<[LlvmType; 8]>> {
        let mut members = SmallVec::new();
        for &number in numbers {
            members.push(match self.types.get(number as usize) {
                Some(&Some(ty)) => ty,
                Some(None) => return Err(self.refusals[&number].clone()),
                None => LlvmType::Aggregate(*self.early.entry(number).or_insert_with(|| types.add_opaque())),
            });
        }
        Ok(members)
    }
}
