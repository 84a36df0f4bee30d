//! The specialized nodes of debug information, and a body's records of variables.

use graver_ir::{BoundOperand, Type, low_mask};
use smallvec::SmallVec;

use super::Parser;
use super::body::BodyScope;
use super::cursor::Cursor;
use super::module::ModuleScope;
use crate::import::debug::{
    DebugField, Record, RecordKind, SourceExpression, VariableRecord, VariableRole, keyword_value,
};
use crate::import::{GlobalMeaning, Item, MetadataHint, NodeId, Result};

impl Cursor<'_> {
    /// A number, a keyword, or several of them joined by `|`. `Other` if that takes more than 64 bits.
    #[inline(always)]
    fn scalar_field(&mut self) -> Result<Item> {
        if let Some((number, end)) = self.short_number_at(self.position())
            && matches!(self.source.get(end), Some(b',' | b')'))
        {
            self.move_to(end);
            return Ok(Item::number(number));
        }
        self.joined_scalars()
    }

    fn joined_scalars(&mut self) -> Result<Item> {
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

    /// Takes the colon too. Most nodes are locations, so their fields are tried first.
    #[inline(always)]
    fn field_name(&mut self) -> Result<Option<DebugField>> {
        if self.eat_bytes(b"line:") {
            return Ok(Some(DebugField::Line));
        } else if self.eat_bytes(b"column:") {
            return Ok(Some(DebugField::Column));
        } else if self.eat_bytes(b"scope:") {
            return Ok(Some(DebugField::Scope));
        }
        let field = DebugField::named(self.word());
        self.expect(b':')?;
        Ok(field)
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
        let is_location = self.text.eat_word(b"DILocation");
        let kind = if is_location { Some(RecordKind::Location) } else { RecordKind::named(self.text.word()) };
        let Some(kind) = kind else { return self.text.skip_group(b'(', b')') };
        let mut fields = SmallVec::new();
        if kind == RecordKind::Expression {
            fields = self.text.expression()?;
        } else {
            self.text.expect(b'(')?;
            let mut is_first = true;
            while self.text.has_item(b')', &mut is_first)? {
                let field = self.text.field_name()?;
                let item = self.field_value()?;
                // No kind of node has this many known fields, so only repeated ones overflow.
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
    /// Takes in the arguments of a record, or of a call of `llvm.dbg.*`, which the cursor has just passed.
    pub(super) fn variable_record(&mut self, role: VariableRole, mut arguments: Cursor<'_>) -> Option<()> {
        self.scope.b.module.debug.as_ref()?;
        let text = &mut arguments;
        let next_argument = |text: &mut Cursor<'_>, separator| {
            text.expect(separator).ok()?;
            text.eat_word(b"metadata");
            Some(())
        };
        next_argument(text, b'(')?;
        let operand = self.bound_operand(text)?;
        next_argument(text, b',')?;
        let variable = self.named_hint(text)?;
        next_argument(text, b',')?;
        let expression = self.source_expression(text)?;
        let mut address = None;
        if role == VariableRole::Assign {
            next_argument(text, b',')?;
            self.named_hint(text)?;
            next_argument(text, b',')?;
            let base = self.bound_operand(text)?;
            next_argument(text, b',')?;
            address = Some((base, self.source_expression(text)?));
        }
        // A record has its place as a last argument, and a call as an attachment.
        if !text.eat(b',') {
            text.expect(b')').ok()?;
            text.group_number();
            if !text.eat(b',') || !text.eat_word(b"!dbg") {
                return None;
            }
        }
        let place = self.scope.b.place(self.named_hint(text)?)?;
        let anchor = self.scope.b.anchor();
        self.scope.b.bind_variable(VariableRecord { role, anchor, operand, variable, expression, place, address })
    }

    fn source_expression(&self, text: &mut Cursor<'_>) -> Option<SourceExpression> {
        if !text.eat_word(b"!DIExpression") {
            return self.scope.b.source_expression(self.named_hint(text)?);
        }
        let fields = text.expression().ok()?;
        let numbers: SmallVec<[u64; 8]> = Record { kind: RecordKind::Expression, fields: &fields }.numbers().collect();
        Some(SourceExpression::parse(&numbers))
    }

    /// Reads a type and a value. The usual parser would add constants to the graph.
    fn bound_operand(&self, text: &mut Cursor<'_>) -> Option<BoundOperand> {
        if text.peek() == b'!' {
            if text.peek_second().is_ascii_digit() {
                text.name().ok()?;
            } else {
                text.skip_inline_node().ok()?;
            }
            return Some(BoundOperand::Unknown);
        }
        // A type may hold anything but metadata, and the next argument is that.
        let rest = text.rest();
        let written = &rest[..memchr::memrchr(b',', &rest[..memchr::memchr(b'!', rest)?])?];
        let operand = self.written_operand(written.trim_ascii_end(), *text);
        text.skip(written.len());
        Some(operand.unwrap_or(BoundOperand::Unknown))
    }

    /// `text` is at the start of `written`.
    fn written_operand(&self, written: &[u8], mut text: Cursor<'_>) -> Option<BoundOperand> {
        let space = written.iter().rposition(u8::is_ascii_whitespace)?;
        let ty = written[..space].trim_ascii_end();
        let value = &written[space + 1..];
        text.skip(space + 1);
        let bits = match (ty, value) {
            (_, [.., b')' | b']' | b'}' | b'>']) => return None,
            (_, [b'%', ..]) => return Some(self.scope.b.f.bound_operand(self.scope.defined_value(text.name().ok()?)?)),
            (_, [b'@', ..]) => {
                let global = self.scope.index.globals.get(text.name().ok()?)?.meaning;
                let GlobalMeaning::Symbol(symbol) = *self.scope.b.declarations.globals.get(global as usize)? else {
                    return None;
                };
                return Some(BoundOperand::Symbol(symbol, 0));
            }
            (_, b"null" | b"false") => 0,
            (_, b"true") => 1,
            (b"float", _) => text.float(Type::F32).ok()?[0],
            (b"double", _) => text.float(Type::F64).ok()?[0],
            ([b'i', width @ ..], _) => {
                let width = str::from_utf8(width).ok()?.parse().ok().filter(|width| (1..=64).contains(width))?;
                text.integer(width).ok()?[0] & low_mask(width)
            }
            _ => return None,
        };
        Some(BoundOperand::Bits(bits))
    }

    pub(super) fn named_hint(&self, text: &mut Cursor<'_>) -> Option<MetadataHint> {
        self.scope.hint(text.name_after(b'!').ok()?)
    }
}
