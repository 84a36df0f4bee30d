//! Types. A typed pointer reads as `ptr`.

use graver_ir::Type;
use smallvec::SmallVec;

use super::{NameScope, Parser};
use crate::import::{CompoundKind, LlvmType, Result, shown};

pub(super) type Members = SmallVec<[LlvmType; 8]>;

impl<S: NameScope> Parser<'_, S> {
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<LlvmType> {
        let mut after = self.text;
        let ty = match self.text.rest() {
            [b'p', b't', b'r', b' ' | b',', ..] => Type::PTR,
            [b'i', b'3', b'2', b' ' | b',', ..] => Type::I32,
            [b'i', b'6', b'4', b' ' | b',', ..] => Type::I64,
            [b'i', b'8', b' ' | b',', ..] => Type::I8,
            [b'f', b'l', b'o', b'a', b't', b' ' | b',', ..] => Type::F32,
            [b'v', b'o', b'i', b'd', b' ', ..] => Type::VOID,
            _ => return self.any_type(),
        };
        after.skip(match ty {
            Type::I8 => 2,
            Type::VOID => 4,
            Type::F32 => 5,
            _ => 3,
        });
        if matches!(after.peek(), b'*' | b'(' | b'a') {
            return self.any_type();
        }
        self.text = after;
        Ok(LlvmType::Value(ty))
    }

    fn any_type(&mut self) -> Result<LlvmType> {
        let mut ty = self.base_type()?;
        loop {
            let loc = self.text.loc();
            ty = match self.text.peek() {
                b'*' if self.text.eat(b'*') => LlvmType::PTR,
                b'(' => LlvmType::Function(self.nested(|parser| parser.function_type(ty, |_| Ok(())))?),
                b'a' if self.text.eat_word(b"addrspace") => {
                    let space = self.text.address_space()?;
                    if !self.text.eat(b'*') && ty != LlvmType::PTR {
                        return Err(self.text.expected("`*`"));
                    }
                    LlvmType::pointer(space, loc)?
                }
                _ => return Ok(ty),
            };
        }
    }

    #[inline]
    fn base_type(&mut self) -> Result<LlvmType> {
        let loc = self.text.loc();
        match self.text.peek() {
            b'%' => {
                let name = self.text.name()?;
                return self.scope.named_type(name, loc);
            }
            b'[' | b'<' | b'{' => return self.nested(Self::compound_type),
            b'i' => {
                if let Some(bits) = self.text.number_after(1) {
                    return LlvmType::int(bits, loc);
                }
            }
            _ => {}
        }
        let word = self.text.peek_word();
        let ty = match word {
            b"void" => LlvmType::VOID,
            b"ptr" => LlvmType::PTR,
            b"float" => LlvmType::Value(Type::F32),
            b"double" => LlvmType::Value(Type::F64),
            b"half" => LlvmType::Value(Type::F16),
            b"bfloat" => LlvmType::Value(Type::BF16),
            b"x86_fp80" => LlvmType::Value(Type::F80),
            b"fp128" => LlvmType::Value(Type::F128),
            b"label" => LlvmType::Label,
            b"metadata" => LlvmType::Metadata,
            b"token" => LlvmType::TOKEN,
            b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target" => {
                return Err(crate::import::refusal(loc, "the type", &shown(word)));
            }
            _ => return Err(self.text.expected("a type")),
        };
        self.text.skip(word.len());
        Ok(ty)
    }

    fn compound_type(&mut self) -> Result<LlvmType> {
        let loc = self.text.loc();
        if let Some((form, fields)) = self.struct_body()? {
            return Ok(self.scope.types().literal(form, &fields));
        }
        let is_vector = self.text.peek() == b'<';
        self.text.skip(1);
        if self.text.peek_word() == b"vscale" {
            return Err(self.text.unsupported("SVE (a scalable vector)"));
        }
        let count = self.text.number()?;
        self.text.expect_word(b"x")?;
        let element = self.member_type()?;
        self.text.expect(if is_vector { b'>' } else { b']' })?;
        if is_vector {
            return LlvmType::vector(element, count, loc);
        }
        Ok(self.scope.types().literal(CompoundKind::Array(count), &[element]))
    }

    /// The fields of a struct, if one comes next.
    pub(super) fn struct_body(&mut self) -> Result<Option<(CompoundKind, Members)>> {
        let mut after = self.text;
        let is_packed = after.eat(b'<');
        if !after.eat(b'{') {
            return Ok(None);
        }
        self.text = after;
        let mut fields = Members::new();
        let mut is_first = true;
        while self.text.has_item(b'}', &mut is_first)? {
            fields.push(self.member_type()?);
        }
        if is_packed {
            self.text.expect(b'>')?;
        }
        Ok(Some((CompoundKind::Struct { is_packed }, fields)))
    }

    fn member_type(&mut self) -> Result<LlvmType> {
        let start = self.text;
        match self.ty()? {
            LlvmType::VOID | LlvmType::Function(_) | LlvmType::Label | LlvmType::Metadata => {
                Err(start.error("a member can't have this type"))
            }
            ty => Ok(ty),
        }
    }

    /// A list of parameters in parentheses. `after_type` takes whatever follows the type of each.
    pub(super) fn function_type(
        &mut self,
        result: LlvmType,
        mut after_type: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<u32> {
        self.text.expect(b'(')?;
        let mut members = Members::from_slice(&[result]);
        let mut is_first = true;
        let mut is_variadic = false;
        while self.text.has_item(b')', &mut is_first)? {
            if self.text.eat_word(b"...") {
                self.text.expect(b')')?;
                is_variadic = true;
                break;
            }
            members.push(self.ty()?);
            after_type(self)?;
        }
        Ok(self.scope.types().literal_id(CompoundKind::Function { is_variadic }, &members))
    }
}
