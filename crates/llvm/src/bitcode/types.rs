//! The table of types.

use graver_ir::{Diagnostic, Type};
use smallvec::SmallVec;

use super::codes::ty;
use super::stream::{BlockReader, Fields};
use crate::import::{Form, Result, Ty, Types};

#[derive(Default)]
pub struct TypeTable(Vec<Ty>);

impl TypeTable {
    #[inline(always)]
    pub fn get(&self, id: u64, fields: &Fields<'_>) -> Result<Ty> {
        self.0.get(id as usize).copied().ok_or_else(|| fields.invalid("type"))
    }

    #[inline(always)]
    pub fn take(&self, fields: &mut Fields<'_>) -> Result<Ty> {
        self.get(fields.next()?, fields)
    }

    #[inline]
    pub fn take_function(&self, fields: &mut Fields<'_>) -> Result<u32> {
        if let Ty::Function(id) = self.take(fields)? { Ok(id) } else { Err(fields.invalid("function type")) }
    }

    /// Only what a typed pointer points to can be yet to come, and graver has no use for that.
    pub fn read(&mut self, mut reader: BlockReader<'_, '_>, types: &mut Types) -> Result<()> {
        let mut buffer = Vec::new();
        while let Some((code, fields)) = reader.next_record(&mut buffer)? {
            if !matches!(code, ty::COUNT | ty::NAME) {
                self.0.push(self.parse(code, fields, types)?);
            }
        }
        Ok(())
    }

    fn parse(&self, code: u64, mut fields: Fields<'_>, types: &mut Types) -> Result<Ty> {
        let loc = fields.loc;
        let refuse = |name| Err(Diagnostic::unsupported(loc, format!("the type `{name}`")));
        Ok(match code {
            ty::VOID => Ty::VOID,
            ty::HALF => Ty::Value(Type::F16),
            ty::BFLOAT => Ty::Value(Type::BF16),
            ty::FLOAT => Ty::Value(Type::F32),
            ty::DOUBLE => Ty::Value(Type::F64),
            ty::X87 => Ty::Value(Type::F80),
            ty::QUAD => Ty::Value(Type::F128),
            ty::LABEL => Ty::Label,
            ty::METADATA => Ty::Metadata,
            ty::INTEGER => Ty::int(fields.next()?, loc)?,
            ty::POINTER => Ty::pointer(fields.next()?, loc)?,
            ty::TYPED_POINTER => Ty::pointer(fields.optional::<2>()[1], loc)?,
            ty::OPAQUE => Ty::Aggregate(types.add_opaque()),
            ty::VECTOR => match (fields.next()?, self.take(&mut fields)?, fields.optional()) {
                (lanes, element, [0]) => Ty::vector(element, lanes, loc)?,
                _ => return Err(Diagnostic::unsupported(loc, "a scalable vector")),
            },
            ty::ARRAY if fields.rest.len() == 2 => types.literal(Form::Array(fields.next()?), &self.members(fields)?),
            ty::STRUCT => types.literal(Form::Struct { is_packed: fields.next()? != 0 }, &self.members(fields)?),
            ty::NAMED_STRUCT => {
                let id = types.add_opaque();
                types.define(id, Form::Struct { is_packed: fields.next()? != 0 }, &self.members(fields)?);
                Ty::Aggregate(id)
            }
            ty::FUNCTION if fields.rest.len() >= 2 => {
                types.literal(Form::Function { is_variadic: fields.next()? != 0 }, &self.members(fields)?)
            }
            ty::TOKEN => return refuse("token"),
            ty::PPC_QUAD => return refuse("ppc_fp128"),
            ty::MMX => return refuse("x86_mmx"),
            ty::AMX => return refuse("x86_amx"),
            ty::TARGET => return refuse("target"),
            _ => return Err(fields.invalid("kind of type")),
        })
    }

    fn members(&self, fields: Fields<'_>) -> Result<SmallVec<[Ty; 8]>> {
        fields.rest.iter().map(|&id| self.get(id, &fields)).collect()
    }
}
