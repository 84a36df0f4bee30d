//! The specialized nodes of debug information, and a body's declarations of variables.

use smallvec::SmallVec;

use super::Parser;
use super::body::BodyScope;
use super::cursor::Cursor;
use super::module::ModuleScope;
use crate::import::debug::{DebugField, Record, RecordKind, keyword_value, steps};
use crate::import::{Item, MetadataHint, NodeId, Result};

impl Cursor<'_> {
    /// A number, a keyword, or several of them joined by `|`. `Other` if that takes more than 64 bits.
    fn scalar_field(&mut self) -> Result<Item> {
        let mut all = Some(0);
        loop {
            let value = match self.number_after(0) {
                Some(number) => Some(number),
                None => match self.word() {
                    [] => return Err(self.expected("the value of a field")),
                    word @ [b'-' | b'0'..=b'9', ..] => {
                        let digits = str::from_utf8(word).unwrap_or_default();
                        digits.parse().or_else(|_| digits.parse().map(i64::cast_unsigned)).ok()
                    }
                    word => Some(keyword_value(word)),
                },
            };
            all = all.zip(value).map(|(all, value)| all | value);
            if !self.eat(b'|') {
                return Ok(all.map_or(Item::Other, Item::number));
            }
        }
    }

    /// What follows `!DIExpression`.
    fn expression(&mut self) -> Result<SmallVec<[(DebugField, Item); 16]>> {
        self.expect(b'(')?;
        let mut fields = SmallVec::new();
        let mut is_first = true;
        while self.has_item(b')', &mut is_first)? {
            fields.push((DebugField::Value, self.scalar_field()?));
        }
        Ok(fields)
    }
}

impl Parser<'_, ModuleScope> {
    /// What follows the `!`.
    pub(super) fn specialized_node(&mut self, node: NodeId) -> Result<()> {
        let loc = self.text.loc();
        let Some(kind) = RecordKind::named(self.text.word()) else { return self.text.skip_group(b'(', b')') };
        let mut fields = SmallVec::new();
        if kind == RecordKind::Expression {
            fields = self.text.expression()?;
        } else {
            self.text.expect(b'(')?;
            let mut is_first = true;
            while self.text.has_item(b')', &mut is_first)? {
                let field = DebugField::named(self.text.word());
                self.text.expect(b':')?;
                let item = self.field_value()?;
                if let Some(field) = field
                    && fields.len() < fields.inline_size()
                {
                    fields.push((field, item));
                }
            }
        }
        self.scope.importer.metadata.set_record(node, Record { kind, fields: &fields }, loc);
        Ok(())
    }

    #[inline(always)]
    fn field_value(&mut self) -> Result<Item> {
        match self.text.peek() {
            b'0'..=b'9' | b'-' | b'A'..=b'Z' => self.text.scalar_field(),
            b'"' => Ok(self.scope.importer.metadata.add_text(&self.text.string()?)),
            b't' | b'f' if matches!(self.text.peek_word(), b"true" | b"false") => self.text.scalar_field(),
            _ => self.metadata_item(),
        }
    }
}

impl Parser<'_, BodyScope<'_>> {
    /// Takes in the arguments of `#dbg_declare` or of `llvm.dbg.declare`, which the cursor has just passed.
    pub(super) fn declare(&mut self, mut arguments: Cursor<'_>) -> Option<()> {
        self.scope.b.module.debug.as_ref()?;
        let text = &mut arguments;
        let next_argument = |text: &mut Cursor<'_>| {
            text.expect(b',').ok()?;
            text.eat_word(b"metadata");
            Some(())
        };
        // A typed pointer may hold anything, so the address is the last name before the variable.
        let before = text.source.get(text.position()..self.text.position())?;
        let before = &before[..memchr::memchr(b'!', before)?];
        text.skip(memchr::memrchr(b'%', before)?);
        let address = self.scope.defined_value(text.name().ok()?)?;
        next_argument(text)?;
        let variable = self.named_hint(text)?;
        next_argument(text)?;
        let steps = if text.eat_word(b"!DIExpression") {
            steps(Record { kind: RecordKind::Expression, fields: &text.expression().ok()? }.numbers())
        } else {
            self.scope.b.steps(self.named_hint(text)?)
        };
        // A record has its place as a last argument, and a call as an attachment.
        if !text.eat(b',') {
            text.expect(b')').ok()?;
            text.group_number();
            if !text.eat(b',') || !text.eat_word(b"!dbg") {
                return None;
            }
        }
        let place = self.scope.b.place(self.named_hint(text)?)?;
        self.scope.b.declare(address, variable, steps?, place);
        Some(())
    }

    pub(super) fn named_hint(&self, text: &mut Cursor<'_>) -> Option<MetadataHint> {
        self.scope.hint(text.name_after(b'!').ok()?)
    }
}
