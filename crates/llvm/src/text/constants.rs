//! Constants, and the operators and flags that constant expressions share with instructions.

use graver_ir::{Flags, FloatPred, IntPred, Op, Props, Type};
use smallvec::SmallVec;

use super::cursor::{Cursor, unescape};
use super::{NameScope, Parser};
use crate::import::{Const, ConstId, LlvmType, Result};

type ConstOperands = SmallVec<[ConstId; 8]>;

/// The operations that are written as their name, flags and operands.
#[inline]
pub(super) fn operator(word: &[u8]) -> Option<Op> {
    Some(match word {
        b"add" => Op::Add,
        b"sub" => Op::Sub,
        b"mul" => Op::Mul,
        b"udiv" => Op::UDiv,
        b"sdiv" => Op::SDiv,
        b"urem" => Op::URem,
        b"srem" => Op::SRem,
        b"and" => Op::And,
        b"or" => Op::Or,
        b"xor" => Op::Xor,
        b"shl" => Op::Shl,
        b"lshr" => Op::LShr,
        b"ashr" => Op::AShr,
        b"icmp" => Op::ICmp,
        b"fadd" => Op::FAdd,
        b"fsub" => Op::FSub,
        b"fmul" => Op::FMul,
        b"fdiv" => Op::FDiv,
        b"frem" => Op::FRem,
        b"fneg" => Op::FNeg,
        b"fcmp" => Op::FCmp,
        b"trunc" => Op::Trunc,
        b"zext" => Op::ZExt,
        b"sext" => Op::SExt,
        b"fptrunc" => Op::FpTrunc,
        b"fpext" => Op::FpExt,
        b"fptoui" => Op::FpToUi,
        b"fptosi" => Op::FpToSi,
        b"uitofp" => Op::UiToFp,
        b"sitofp" => Op::SiToFp,
        b"ptrtoint" | b"ptrtoaddr" => Op::PtrToInt,
        b"inttoptr" => Op::IntToPtr,
        b"addrspacecast" => Op::AddrSpaceCast,
        b"bitcast" => Op::Bitcast,
        b"select" => Op::Select,
        b"extractelement" => Op::ExtractElement,
        b"insertelement" => Op::InsertElement,
        b"shufflevector" => Op::Shuffle,
        _ => return None,
    })
}

#[inline]
fn flag(word: &[u8]) -> Option<Flags> {
    Some(match word {
        b"nuw" => Flags::NUW,
        b"nsw" | b"nusw" => Flags::NSW,
        b"inbounds" => Flags::INBOUNDS | Flags::NSW,
        b"exact" => Flags::EXACT,
        b"disjoint" => Flags::DISJOINT,
        b"nneg" => Flags::NNEG,
        b"samesign" => Flags::SAMESIGN,
        b"fast" => Flags::FAST,
        b"nnan" => Flags::NNAN,
        b"ninf" => Flags::NINF,
        b"nsz" => Flags::NSZ,
        b"arcp" => Flags::ARCP,
        b"contract" => Flags::CONTRACT,
        b"afn" => Flags::AFN,
        b"reassoc" => Flags::REASSOC,
        _ => return None,
    })
}

impl Cursor<'_> {
    /// The verifier checks that they suit the operation.
    #[inline]
    pub(super) fn flags(&mut self) -> Flags {
        let mut flags = Flags::NONE;
        while !self.is_surely_at_type()
            && let Some(flag) = self.keyword(flag)
        {
            flags |= flag;
        }
        flags
    }

    /// A quick way to rule out the many optional words that may precede a type.
    #[inline(always)]
    pub(super) fn is_surely_at_type(&self) -> bool {
        matches!(self.rest(), [b'i', b'0'..=b'9', ..] | [b'p', b't', ..] | [b'v', b'o', b'i', ..] | [b'%', ..])
    }

    /// The predicate is zero for any operation but a comparison.
    #[inline]
    pub(super) fn flags_and_predicate(&mut self, op: Op) -> Result<(Flags, u8)> {
        if op == Op::ICmp
            && let Some(predicate) = self.keyword(int_predicate)
        {
            return Ok((Flags::NONE, predicate as u8));
        }
        let flags = self.flags();
        let predicate = match op {
            Op::ICmp => self.keyword(int_predicate).map(|predicate| predicate as usize),
            Op::FCmp => self.keyword(|word| FloatPred::ALL.iter().position(|known| known.name().as_bytes() == word)),
            _ => Some(0),
        };
        predicate.map(|index| (flags, index as u8)).ok_or_else(|| self.expected("a predicate"))
    }
}

#[inline]
fn int_predicate(word: &[u8]) -> Option<IntPred> {
    IntPred::ALL.into_iter().find(|known| known.name().bytes().eq(word.iter().copied()))
}

impl<S: NameScope> Parser<'_, S> {
    pub(super) fn typed_constant(&mut self) -> Result<ConstId> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: LlvmType) -> Result<ConstId> {
        let constant = self.bare_constant(ty)?;
        Ok(self.scope.constants().add(ty, constant))
    }

    fn bare_constant(&mut self, ty: LlvmType) -> Result<Const> {
        let scalar = match ty {
            LlvmType::Value(ty) if !ty.is_vector() => ty,
            _ => Type::VOID,
        };
        match self.text.rest() {
            [b'@', ..] if ty == LlvmType::PTR => self.global_constant(),
            [b'@', ..] if scalar.is_ptr() => {
                Err(self.text.unsupported(format!("a global in address space {}", scalar.address_space())))
            }
            [b'0'..=b'9' | b'-', ..] | [b'u' | b's', b'0', ..] if scalar.is_int() => match self.text.short_integer() {
                Some(value) => Ok(self.scope.constants().signed(scalar, value)),
                None if scalar.bits() <= 64 => Ok(Const::Bits(self.text.integer(scalar.bits())?[0])),
                None => {
                    let words = self.text.integer(scalar.bits())?;
                    Ok(self.scope.constants().words(&words))
                }
            },
            [b'0'..=b'9' | b'-' | b'+', ..] if scalar.is_float() => {
                let words = self.text.float(scalar)?;
                Ok(if words[1] == 0 { Const::Bits(words[0]) } else { self.scope.constants().words(&words) })
            }
            [b'c', b'"', ..] if self.scope.types().element(ty) == Some(LlvmType::Value(Type::I8)) => {
                self.text.skip(1);
                let text = self.text.raw_string()?;
                Ok(self.scope.constants().bytes(|bytes| unescape(text, bytes)))
            }
            [b'[' | b'{' | b'<', ..] => self.nested(Self::elements),
            _ => self.keyword_constant(ty, scalar),
        }
    }

    fn global_constant(&mut self) -> Result<Const> {
        let loc = self.text.loc();
        let name = self.text.name_after(b'@')?;
        self.scope.global(name, loc).map(Const::Global)
    }

    fn keyword_constant(&mut self, ty: LlvmType, scalar: Type) -> Result<Const> {
        let start = self.text;
        Ok(match self.text.word() {
            b"zeroinitializer" => Const::Zero,
            b"undef" => Const::Undef,
            b"poison" => Const::Poison,
            b"null" if scalar.is_ptr() => Const::Bits(0),
            b"false" if scalar == Type::I1 => Const::Bits(0),
            b"true" if scalar == Type::I1 => Const::Bits(1),
            b"none" if ty == LlvmType::TOKEN => Const::Bits(0),
            b"no_cfi" | b"dso_local_equivalent" if ty == LlvmType::PTR => self.global_constant()?,
            b"blockaddress" if ty == LlvmType::PTR => Const::Label(self.block_address()?),
            b"splat" => {
                self.text.expect(b'(')?;
                let lane = self.nested(Self::typed_constant)?;
                self.text.expect(b')')?;
                Const::Splat(lane)
            }
            b"getelementptr" => self.nested(Self::address_expression)?,
            b"ptrauth" => return Err(crate::import::refusal(start.loc(), "the constant", "ptrauth")),
            word => match operator(word) {
                Some(op) => self.nested(|parser| parser.expression(op, ty))?,
                None => return Err(start.expected(&format!("a value of type `{}`", self.scope.types().name(ty)))),
            },
        })
    }

    /// What follows the word `blockaddress`.
    pub(super) fn block_address(&mut self) -> Result<u32> {
        self.text.expect(b'(')?;
        let loc = self.text.loc();
        let function = self.text.name_after(b'@')?;
        let function = self.scope.global(function, loc)?;
        self.text.expect(b',')?;
        let loc = self.text.loc();
        let block = self.text.name_after(b'%')?;
        self.text.expect(b')')?;
        self.scope.label(function, block, loc)
    }

    fn elements(&mut self) -> Result<Const> {
        let open = self.text.peek();
        self.text.skip(1);
        let is_packed = open == b'<' && self.text.eat(b'{');
        let close = match open {
            b'[' => b']',
            b'<' if !is_packed => b'>',
            _ => b'}',
        };
        let mut elements = ConstOperands::new();
        let mut is_first = true;
        while self.text.has_item(close, &mut is_first)? {
            elements.push(self.typed_constant()?);
        }
        if is_packed {
            self.text.expect(b'>')?;
        }
        Ok(Const::Elements(self.scope.constants().list(&elements)))
    }

    fn address_expression(&mut self) -> Result<Const> {
        let flags = self.text.flags();
        if self.text.eat_word(b"inrange") {
            self.text.skip_group(b'(', b')')?;
        }
        self.text.expect(b'(')?;
        let source = self.ty()?;
        let mut operands = ConstOperands::new();
        while self.text.has_item(b')', &mut false)? {
            self.text.eat_word(b"inrange");
            operands.push(self.typed_constant()?);
        }
        Ok(Const::Gep { source, flags, operands: self.scope.constants().list(&operands) })
    }

    fn expression(&mut self, op: Op, ty: LlvmType) -> Result<Const> {
        let (flags, predicate) = self.text.flags_and_predicate(op)?;
        self.text.expect(b'(')?;
        let mut operands = ConstOperands::from_slice(&[self.typed_constant()?]);
        if op.has(Props::CAST) {
            self.text.expect_word(b"to")?;
            let loc = self.text.loc();
            let to = self.ty()?;
            if to != ty {
                return Err(self.scope.types().mismatch("the cast", to, ty, loc));
            }
        }
        while self.text.has_item(b')', &mut false)? {
            operands.push(self.typed_constant()?);
        }
        Ok(Const::Expr { op, flags, predicate, operands: self.scope.constants().list(&operands) })
    }
}
