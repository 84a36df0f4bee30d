//! Fast paths for the commonest phrases, spelled exactly as LLVM prints them.
//!
//! Each looks before it acts: at anything unusual, an error included, it gives `None` and has changed nothing. So the
//! general parser alone defines the language.

use graver_ir::{Align, Flags, MemOperand, Type, Value};

use super::Parser;
use super::body::BodyScope;
use super::cursor::{is_name_byte, leading_number};
use super::names::WrittenName;
use crate::import::{LlvmType, MetadataHint};

/// The input from the cursor on. A `u8` can't index past it, so there are no bounds to check.
#[derive(Clone, Copy)]
struct Lookahead<'s> {
    bytes: &'s [u8; 256 + 16],
    at: u8,
}

/// With this, no phrase is as long as the window.
const LONGEST_NAME: u8 = 64;

impl<'s> Lookahead<'s> {
    #[inline(always)]
    fn ahead<const N: usize>(self) -> &'s [u8; N] {
        self.bytes[usize::from(self.at)..].first_chunk().expect("the window has a margin")
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, bytes: &[u8; N]) -> Option<()> {
        if self.ahead() != bytes {
            return None;
        }
        self.at += N as u8;
        Some(())
    }

    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        let (value, length) = leading_number(self.ahead())?;
        self.at += length as u8;
        Some(value)
    }

    /// Up to the space or the comma after it.
    #[inline(always)]
    fn ty(&mut self) -> Option<Type> {
        let (ty, length) = match self.ahead::<3>() {
            b"ptr" => (Type::PTR, 3),
            b"i32" => (Type::I32, 3),
            b"i64" => (Type::I64, 3),
            b"i16" => (Type::I16, 3),
            [b'i', b'8', _] => (Type::I8, 2),
            [b'i', b'1', _] => (Type::I1, 2),
            _ if self.ahead() == b"float" => (Type::F32, 5),
            _ if self.ahead() == b"double" => (Type::F64, 6),
            _ => return None,
        };
        self.at += length;
        Some(ty)
    }

    /// What follows a sigil.
    #[inline(always)]
    fn name(&mut self) -> Option<WrittenName<'s>> {
        if self.ahead::<1>()[0].is_ascii_digit() {
            return self.number().map(WrittenName::Number);
        }
        let rest = self.bytes[usize::from(self.at)..].get(..LONGEST_NAME.into())?;
        let length = rest.iter().position(|&byte| !is_name_byte(byte)).filter(|&length| length > 0)?;
        self.at += length as u8;
        Some(WrittenName::Plain(&rest[..length]))
    }
}

/// An operand that has been recognized, but not yet added to the function.
#[derive(Clone, Copy)]
enum PeekedOperand {
    Local(Value),
    Number(Type, u32),
}

impl<'s> Parser<'s, BodyScope<'s>> {
    #[inline(always)]
    fn window(&self) -> Option<Lookahead<'s>> {
        Some(Lookahead { bytes: self.scope.source.get(self.text.position()..)?.first_chunk()?, at: 0 })
    }

    #[inline(always)]
    fn see_local(&self, window: &mut Lookahead<'_>, ty: Type) -> Option<Value> {
        self.scope.defined_value(window.name()?).filter(|&value| self.scope.b.f.ty(value) == ty)
    }

    /// A space, and a local or a small number.
    #[inline(always)]
    fn see_operand(&self, window: &mut Lookahead<'_>, ty: Type) -> Option<PeekedOperand> {
        if window.eat(b" %").is_some() {
            return self.see_local(window, ty).map(PeekedOperand::Local);
        }
        if !ty.is_int() {
            return None;
        }
        window.eat(b" ")?;
        window.number().map(|number| PeekedOperand::Number(ty, number))
    }

    #[inline(always)]
    fn accept(&mut self, window: Lookahead<'_>, operand: PeekedOperand) -> Value {
        self.text.skip(window.at.into());
        match operand {
            PeekedOperand::Local(value) => value,
            PeekedOperand::Number(ty, number) => self.scope.b.f.constant(ty, number.into()),
        }
    }

    /// `i32 %1` or `i32 1`, with or without `noundef` if it is an argument.
    #[inline(always)]
    pub(super) fn quick_value(&mut self, is_argument: bool) -> Option<Value> {
        let mut window = self.window()?;
        let ty = window.ty()?;
        if is_argument {
            window.eat(b" noundef");
        }
        let operand = self.see_operand(&mut window, ty)?;
        Some(self.accept(window, operand))
    }

    /// `, ptr %1, align 4`, with or without `, !tbaa !2`.
    #[inline(always)]
    fn see_access(&self, window: &mut Lookahead<'_>) -> Option<(Value, MemOperand)> {
        window.eat(b", ptr %")?;
        let address = self.see_local(window, Type::PTR)?;
        window.eat(b", align ")?;
        let align = window.number().filter(|bytes| bytes.is_power_of_two())?;
        let operand = MemOperand::aligned(Align::new(align.into()));
        if window.eat(b", !tbaa !").is_none() {
            return Some((address, operand));
        }
        let MetadataHint::Tag(tag) = self.scope.hint(WrittenName::Number(window.number()?))? else { return None };
        Some((address, operand.with_alias_tag(Some(tag))))
    }

    #[inline(always)]
    pub(super) fn quick_load(&mut self) -> Option<Value> {
        let mut window = self.window()?;
        window.eat(b"load ")?;
        let ty = window.ty()?;
        let (address, operand) = self.see_access(&mut window)?;
        self.text.skip(window.at.into());
        Some(self.scope.b.load_value(ty, address, operand))
    }

    #[inline(always)]
    pub(super) fn quick_store(&mut self) -> Option<()> {
        let mut window = self.window()?;
        window.eat(b"store ")?;
        let ty = window.ty()?;
        let value = self.see_operand(&mut window, ty)?;
        let (address, operand) = self.see_access(&mut window)?;
        let value = self.accept(window, value);
        self.scope.b.store_value(value, address, operand);
        Some(())
    }

    /// `, ptr %1, i32 0, i32 2`, as the end of a `getelementptr` that names a field of the struct `source`.
    #[inline(always)]
    pub(super) fn quick_field_address(&mut self, source: LlvmType, flags: Flags) -> Option<Value> {
        let mut window = self.window()?;
        window.eat(b", ptr %")?;
        let base = self.see_local(&mut window, Type::PTR)?;
        window.eat(b", i32 0, i32 ")?;
        let field = self.scope.b.types().member(source, window.number()?.into())?;
        // An index may follow on the next line, but no instruction starts with a comma, a blank or a comment.
        if !matches!(window.ahead(), [b'\n', b' ', b' ', b'%' | b'a'..=b'z'] | [b',', b' ', b'!', _]) {
            return None;
        }
        self.text.skip(window.at.into());
        Some(self.scope.b.build().offset(base, field.offset as i64, flags))
    }

    /// `%1 = `.
    #[inline(always)]
    pub(super) fn quick_definition(&mut self) -> Option<WrittenName<'s>> {
        let mut window = Lookahead { at: 1, ..self.window()? };
        let name = window.name()?;
        window.eat(b" = ")?;
        self.text.skip(window.at.into());
        Some(name)
    }
}
