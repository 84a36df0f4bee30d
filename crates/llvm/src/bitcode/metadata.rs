//! Blocks of metadata. Each body numbers its own nodes after the module's; here all get numbers of their own.

use graver_ir::low_mask;
use smallvec::SmallVec;

use super::codes::metadata;
use super::module::ModuleReader;
use super::stream::{Bits, Extent, Fields, text};
use crate::import::{Const, ConstId, Item, NodeId, Pool, Result, Ty, check_global_annotation};

/// Says what a file's numbers for metadata mean, in one body or outside all.
#[derive(Clone, Copy, Default)]
pub struct NodeNumbering {
    /// How many the module has.
    pub shared: NodeId,
    /// The body's first.
    pub first_own: NodeId,
}

impl NodeNumbering {
    #[inline]
    pub fn node(self, number: u64) -> NodeId {
        let number = NodeId::try_from(number).unwrap_or(NodeId::MAX);
        number.checked_sub(self.shared).map_or(number, |own| self.first_own.saturating_add(own))
    }
}

impl ModuleReader<'_> {
    pub(super) fn read_kinds(&mut self, extent: Extent) -> Result<()> {
        let (mut reader, mut buffer) = (self.stream.open(extent), Vec::new());
        while let Some((_, mut fields)) = reader.next_record(&mut buffer)? {
            // They are in order.
            if fields.next()? != self.kinds.len() as u64 {
                return Err(fields.invalid("kind of metadata"));
            }
            self.kinds.push(text(fields.rest));
        }
        Ok(())
    }

    pub(super) fn read_metadata(
        &mut self,
        extent: Extent,
        numbering: NodeNumbering,
        buffer: &mut Vec<u64>,
    ) -> Result<()> {
        let ModuleReader { stream, importer, items, kinds, .. } = self;
        let (mut reader, mut name) = (stream.open(extent), Vec::new());
        while let Some((code, fields)) = reader.next_record(buffer)? {
            match code {
                metadata::NAME => name = text(fields.rest),
                metadata::NAMED_NODE => {
                    let nodes = fields.rest.iter().map(|&number| numbering.node(number)).collect();
                    importer.named_metadata.push((std::mem::take(&mut name).into(), nodes, fields.loc));
                }
                metadata::GLOBAL_ATTACHMENT => {
                    for kind in fields.rest.iter().skip(1).step_by(2).filter_map(|&kind| kinds.get(kind as usize)) {
                        check_global_annotation(kind, fields.loc)?;
                    }
                }
                metadata::INDEX_OFFSET | metadata::INDEX => {}
                metadata::STRINGS => for_each_string(fields, reader.blob, |string| {
                    importer.metadata.add_node();
                    items.push(importer.metadata.add_text(string));
                })?,
                metadata::VALUE => {
                    importer.metadata.add_node();
                    let value = fields.rest.get(1).map_or(ConstId::MAX, |&value| value as ConstId);
                    items.push(match Pool::of(&importer.constants).get(value) {
                        (Ty::Value(ty), Const::Bits(value)) if ty.is_scalar_int() && ty.bits() <= 64 => {
                            Item::Int { bits: ty.bits(), value: value & low_mask(ty.bits()) }
                        }
                        _ => Item::Other,
                    });
                }
                _ => {
                    let node = importer.metadata.add_node();
                    items.push(Item::Node(node));
                    // An operand is a number plus one. Strings and values come first, so one yet to come is a node.
                    let item = |operand: u64| match operand.checked_sub(1).map(|number| numbering.node(number)) {
                        Some(id) => items.get(id as usize).copied().unwrap_or(Item::Node(id)),
                        None => Item::Other,
                    };
                    if let metadata::NODE | metadata::DISTINCT_NODE = code {
                        let operands: SmallVec<[Item; 8]> = fields.rest.iter().copied().map(item).collect();
                        importer.metadata.set_items(node, &operands);
                    }
                }
            }
        }
        Ok(())
    }
}

/// The blob holds the lengths, and then the characters.
fn for_each_string(mut fields: Fields<'_>, blob: &[u8], mut visit: impl FnMut(&[u8])) -> Result<()> {
    let [count, start] = fields.take()?;
    let parts = blob.split_at_checked(start as usize).filter(|_| count <= start.saturating_mul(8) / 6);
    let (lengths, mut characters) = parts.ok_or_else(|| fields.invalid("table of strings"))?;
    let mut lengths = Bits::new(lengths);
    for _ in 0..count {
        visit(characters.split_off(..lengths.variable(6) as usize).ok_or_else(|| fields.invalid("table of strings"))?);
    }
    Ok(())
}
