//! The syntax of attributes and calling conventions.

use graver_ir::{Align, CallConv, ParamFlags};

use super::cursor::Cursor;
use super::{NameScope, Parser};
use crate::import::{
    FunctionAttr, FunctionAttrs, MemoryKind, ModRef, Result, Treatment, ValueAttr, ValueAttrs, alignment,
    calling_convention, function_attr, refused_convention, shown, value_attr,
};

/// How the names of the conventions start that don't end in `cc`.
const OTHER_CONVENTIONS: [&[u8]; 4] = [b"aarch64_", b"amdgpu_", b"ptx_", b"spir_"];

impl<S: NameScope> Parser<'_, S> {
    /// The attributes of a parameter, an argument or a result.
    #[inline]
    pub(super) fn value_attrs(&mut self) -> Result<ValueAttrs> {
        let mut attrs = ValueAttrs::default();
        self.text.eat_bytes(b"noundef ");
        // Most arguments in C++ and Rust.
        if self.text.eat_bytes(b"nonnull ") {
            attrs.flags = ParamFlags::NON_NULL;
        }
        if self.text.eat_bytes(b"align 8 ") {
            attrs.align = Some(Align::new(8));
        }
        if self.text.eat_bytes(b"dereferenceable(") {
            attrs.dereferenceable = self.text.dereferenceable_bytes()?;
        }
        while matches!(self.text.peek(), b'a'..=b'z' | b'"') && !self.text.is_surely_at_type() {
            if !self.value_attr(&mut attrs)? {
                break;
            }
        }
        Ok(attrs)
    }

    /// Whether there was one.
    fn value_attr(&mut self, attrs: &mut ValueAttrs) -> Result<bool> {
        let start = self.text;
        if self.text.peek() == b'"' {
            let (key, _) = self.text.string_attr()?;
            attrs.add_string(&key);
            return Ok(true);
        }
        let attr = match self.text.keyword(value_attr) {
            Some(Treatment::Honoured(attr)) => attr,
            Some(Treatment::Hint) => {
                self.text.skip_arguments()?;
                return Ok(true);
            }
            Some(Treatment::Refused) => {
                return Err(crate::import::refusal(start.loc(), "the attribute", &shown(start.peek_word())));
            }
            None => return Ok(false),
        };
        match attr {
            ValueAttr::Flags(flags) => attrs.flags |= flags,
            ValueAttr::Pointee(flags) => {
                self.text.expect(b'(')?;
                attrs.flags |= flags;
                attrs.pointee = Some(self.ty()?);
                self.text.expect(b')')?;
            }
            ValueAttr::Align => attrs.align = Some(self.text.alignment()?),
            ValueAttr::Dereferenceable => {
                self.text.expect(b'(')?;
                attrs.dereferenceable = self.text.dereferenceable_bytes()?;
            }
            ValueAttr::Captures if self.text.eat_bytes(b"(none)") => attrs.flags |= ParamFlags::NO_CAPTURE,
            ValueAttr::Captures => {
                let group = self.text.rest();
                let start = self.text.position();
                self.text.skip_arguments()?;
                if captures_only_address(&group[..self.text.position() - start]) {
                    attrs.flags |= ParamFlags::NO_ESCAPE;
                }
            }
            ValueAttr::AlignStack => attrs.stack_align = Some(self.text.alignment()?),
        }
        Ok(true)
    }
}

/// For the arguments of `captures`, as in `(address, ret: address_is_null)`.
fn captures_only_address(arguments: &[u8]) -> bool {
    let mut words = arguments.split(|byte| b"(),: \t\r\n".contains(byte)).filter(|word| !word.is_empty());
    !arguments.is_empty() && words.all(|word| matches!(word, b"none" | b"ret" | b"address" | b"address_is_null"))
}

impl Cursor<'_> {
    fn skip_arguments(&mut self) -> Result<()> {
        if self.peek() == b'(' { self.skip_group(b'(', b')') } else { Ok(()) }
    }

    /// What follows `dereferenceable(`.
    #[inline]
    fn dereferenceable_bytes(&mut self) -> Result<u32> {
        let bytes = self.number()?;
        self.expect(b')')?;
        Ok(bytes.try_into().unwrap_or(u32::MAX))
    }

    /// `N`, `(N)` or, in an attribute group, `=N`.
    fn attribute_number(&mut self) -> Result<u64> {
        if self.peek() == b'(' {
            return self.number_in_parentheses();
        }
        self.eat(b'=');
        self.number()
    }

    /// What follows the word `align`.
    pub(super) fn alignment(&mut self) -> Result<Align> {
        let loc = self.loc();
        alignment(self.attribute_number()?, loc)
    }

    /// A key and its value, which may be empty.
    fn string_attr(&mut self) -> Result<(Vec<u8>, Vec<u8>)> {
        let key = self.string()?;
        let value = if self.eat(b'=') { self.string()? } else { Vec::new() };
        Ok((key, value))
    }

    /// Takes a reference to an attribute group, if one comes next.
    #[inline]
    pub(super) fn group_number(&mut self) -> Option<u32> {
        if self.peek() != b'#' {
            return None;
        }
        let number = self.number_after(1)?;
        Some(number.try_into().unwrap_or(u32::MAX))
    }

    /// Takes one attribute of a function or a call, if one comes next.
    pub(super) fn function_attr(&mut self, attrs: &mut FunctionAttrs) -> Result<bool> {
        if self.peek() == b'"' {
            let (key, value) = self.string_attr()?;
            attrs.add_string(&key, &value);
            return Ok(true);
        }
        let name = self.peek_word();
        let Some(treatment) = self.keyword(function_attr) else { return Ok(false) };
        match treatment {
            Treatment::Honoured(FunctionAttr::Flags(flags)) => attrs.flags |= flags,
            Treatment::Honoured(FunctionAttr::Memory) => attrs.add_memory(self.memory_effects()?),
            Treatment::Honoured(FunctionAttr::AlignStack) => attrs.add_stack_alignment(self.attribute_number()?),
            Treatment::Honoured(FunctionAttr::AllocKind) => {
                self.expect(b'(')?;
                attrs.add_alloc_kind(self.raw_string()?.split(|&byte| byte == b','));
                self.expect(b')')?;
            }
            Treatment::Honoured(FunctionAttr::AllocSize) => self.alloc_size(attrs)?,
            Treatment::Honoured(FunctionAttr::IntegerOnly) => attrs.is_integer_only = true,
            // The tables are always exact at every instruction, so `sync` and `async` are alike.
            Treatment::Honoured(FunctionAttr::UnwindTable) => attrs.has_unwind_table = true,
            Treatment::Hint => {}
            Treatment::Refused => attrs.refuse(name),
        }
        self.skip_arguments()?;
        Ok(true)
    }

    fn alloc_size(&mut self, attrs: &mut FunctionAttrs) -> Result<()> {
        self.expect(b'(')?;
        let bytes = self.number()?;
        let count = if self.eat(b',') { Some(self.number()?) } else { None };
        attrs.add_alloc_size(bytes, count);
        self.expect(b')')
    }

    fn memory_effects(&mut self) -> Result<Vec<(MemoryKind, ModRef)>> {
        self.expect(b'(')?;
        let mut effects = Vec::new();
        let mut is_first = true;
        while self.has_item(b')', &mut is_first)? {
            let kind = match self.label().map(|name| name.text()).as_deref() {
                Some(b"argmem") => MemoryKind::Arguments,
                Some(b"inaccessiblemem") => MemoryKind::Inaccessible,
                _ => MemoryKind::Other,
            };
            let access = self.keyword(|word| match word {
                b"none" | b"read" | b"write" | b"readwrite" => {
                    Some(ModRef { reads: word.starts_with(b"read"), writes: word.ends_with(b"write") })
                }
                _ => None,
            });
            effects.push((kind, access.ok_or_else(|| self.expected("`none`, `read`, `write` or `readwrite`"))?));
        }
        Ok(effects)
    }

    #[inline]
    pub(super) fn convention(&mut self) -> Result<CallConv> {
        if self.is_surely_at_type() {
            return Ok(CallConv::C);
        }
        let start = *self;
        let word = self.peek_word();
        let is_named = word.ends_with(b"cc") || OTHER_CONVENTIONS.iter().any(|prefix| word.starts_with(prefix));
        let number = match word {
            b"cc" => {
                self.skip(word.len());
                Some(self.number()?)
            }
            [b'c', b'c', b'0'..=b'9', ..] => self.number_after(2),
            _ if is_named => {
                self.skip(word.len());
                None
            }
            _ => return Ok(CallConv::C),
        };
        calling_convention(|name, known| name.as_bytes() == word || number == Some(known)).ok_or_else(|| {
            let name = number.map_or_else(|| shown(word), |number| format!("cc {number}"));
            start.unsupported(refused_convention(&name))
        })
    }
}
