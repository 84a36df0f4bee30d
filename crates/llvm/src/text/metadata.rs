//! Metadata: named lists, tuples and their operands.

use graver_ir::Type;
use smallvec::SmallVec;

use super::Parser;
use super::cursor::Cursor;
use super::module::ModuleScope;
use super::names::WrittenName;
use crate::import::{Item, LlvmType, NamedMetadata, NodeId, Result};

impl Cursor<'_> {
    /// Passes over a node that is written in place.
    pub(super) fn skip_inline_node(&mut self) -> Result<()> {
        self.eat_word(b"distinct");
        self.expect(b'!')?;
        if self.peek() == b'{' {
            return self.skip_group(b'{', b'}');
        }
        self.word();
        self.skip_group(b'(', b')')
    }
}

impl Parser<'_, ModuleScope> {
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let loc = self.text.loc();
        let name = self.text.name()?;
        self.text.expect(b'=')?;
        if let WrittenName::Number(_) = name {
            let node = self.scope.nodes.define(name, loc, || self.scope.importer.metadata.add_node())?;
            return self.node_body(node);
        }
        self.text.expect(b'!')?;
        let nodes = self.tuple()?.into_iter().filter_map(Item::as_node);
        self.scope.importer.named_metadata.push(NamedMetadata {
            name: name.text().into(),
            nodes: nodes.collect(),
            loc,
        });
        Ok(())
    }

    fn node_body(&mut self, node: NodeId) -> Result<()> {
        self.text.eat_word(b"distinct");
        self.text.expect(b'!')?;
        if self.text.peek() != b'{' {
            return self.nested(|parser| parser.specialized_node(node));
        }
        let items = self.nested(Self::tuple)?;
        self.scope.importer.metadata.set_items(node, &items);
        Ok(())
    }

    fn tuple(&mut self) -> Result<SmallVec<[Item; 8]>> {
        self.text.expect(b'{')?;
        let mut items = SmallVec::new();
        let mut is_first = true;
        while self.text.has_item(b'}', &mut is_first)? {
            items.push(self.metadata_item()?);
        }
        Ok(items)
    }

    pub(super) fn metadata_item(&mut self) -> Result<Item> {
        let ModuleScope { nodes, importer, .. } = &mut self.scope;
        match self.text.rest() {
            [b'!', b'0'..=b'9', ..] => {
                let loc = self.text.loc();
                let name = self.text.name()?;
                Ok(Item::Node(nodes.mention(name, loc, || importer.metadata.add_node())))
            }
            [b'!', b'"', ..] => Ok(importer.metadata.add_text(&self.text.name()?.text())),
            [b'!', ..] | [b'd', b'i', ..] => {
                let node = importer.metadata.add_node();
                self.node_body(node)?;
                Ok(Item::Node(node))
            }
            _ if self.text.eat_word(b"null") => Ok(Item::Other),
            _ => match self.ty()? {
                LlvmType::Value(ty @ Type::I1) if self.text.peek().is_ascii_alphabetic() => {
                    let value = self.text.peek_word() == b"true";
                    self.constant(LlvmType::Value(ty))?;
                    Ok(Item::Int { bits: 1, value: value.into() })
                }
                LlvmType::Value(ty)
                    if ty.is_scalar_int() && ty.bits() <= 64 && !self.text.peek().is_ascii_alphabetic() =>
                {
                    let value = self.text.integer(ty.bits())?[0] & graver_ir::low_mask(ty.bits());
                    Ok(Item::Int { bits: ty.bits(), value })
                }
                LlvmType::Value(Type::I128) if !self.text.peek().is_ascii_alphabetic() => {
                    Ok(Item::wide(&self.text.integer(128)?))
                }
                ty => {
                    self.constant(ty)?;
                    Ok(Item::Other)
                }
            },
        }
    }
}
