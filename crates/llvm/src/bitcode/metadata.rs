//! Blocks of metadata. Each body numbers its own nodes after the module's; here all get numbers of their own.

use graver_ir::{Type, low_mask};
use smallvec::SmallVec;

use super::codes::metadata;
use super::module::ModuleReader;
use super::stream::{BitReader, BlockExtent, RecordFields, signed, text};
use crate::import::debug::{DebugField, FieldEncoding, Record, RecordKind};
use crate::import::{
    Annotation, Const, ConstId, ConstantPool, Item, LlvmType, MetadataHint, NamedMetadata, NodeId, Result,
    predicate_named,
};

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
    pub(super) fn read_kinds(&mut self, extent: BlockExtent) -> Result<()> {
        let mut reader = self.stream.open(extent);
        let mut buffer = Vec::new();
        while let Some((_, mut fields)) = reader.next_record(&mut buffer)? {
            // A producer may leave out those that it doesn't use.
            let kind = usize::from(u16::try_from(fields.next()?).map_err(|_| fields.invalid("kind of metadata"))?);
            self.kinds.resize(self.kinds.len().max(kind + 1), Vec::new());
            self.kinds[kind] = text(fields.rest);
        }
        Ok(())
    }

    pub(super) fn read_metadata(
        &mut self,
        extent: BlockExtent,
        numbering: NodeNumbering,
        buffer: &mut Vec<u64>,
    ) -> Result<()> {
        let ModuleReader { stream, importer, items, kinds, .. } = self;
        let mut reader = stream.open(extent);
        let mut name = Vec::new();
        while let Some((code, fields)) = reader.next_record(buffer)? {
            match code {
                metadata::NAME => name = text(fields.rest),
                metadata::NAMED_NODE => {
                    let nodes = fields.rest.iter().map(|&number| numbering.node(number)).collect();
                    importer.named_metadata.push(NamedMetadata {
                        name: std::mem::take(&mut name).into(),
                        nodes,
                        loc: fields.loc,
                    });
                }
                metadata::GLOBAL_ATTACHMENT => {
                    let Some((&global, pairs)) = fields.rest.split_first() else { continue };
                    for &[kind, node] in pairs.as_chunks().0 {
                        let kind = kinds.get(kind as usize).ok_or_else(|| fields.invalid("kind of metadata"))?;
                        if Annotation::named(kind, fields.loc)? == Some(Annotation::Place) {
                            importer.described.push((global as u32, numbering.node(node)));
                        }
                    }
                }
                metadata::INDEX_OFFSET | metadata::INDEX => {}
                metadata::STRINGS => for_each_string(fields, reader.blob, |string| {
                    let node = importer.metadata.add_node();
                    importer
                        .metadata
                        .set_hint(node, predicate_named(string).map_or(MetadataHint::None, MetadataHint::Predicate));
                    items.push(importer.metadata.add_text(string));
                })?,
                metadata::VALUE => {
                    let node = importer.metadata.add_node();
                    let value = fields.rest.get(1).map_or(ConstId::MAX, |&value| value as ConstId);
                    importer.metadata.set_hint(node, MetadataHint::Local(value));
                    let pool = ConstantPool::of(&importer.constants);
                    items.push(match pool.get(value) {
                        (LlvmType::Value(ty), Const::Bits(value)) if ty.is_scalar_int() && ty.bits() <= 64 => {
                            Item::Int { bits: ty.bits(), value: value & low_mask(ty.bits()) }
                        }
                        (LlvmType::Value(Type::I128), Const::Bits(low)) => Item::wide(&[low]),
                        (LlvmType::Value(Type::I128), Const::Words(span)) => Item::wide(pool.words(value, span)),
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
                    } else if let (Some((kind, slots)), Some((&header, numbers))) =
                        (RecordKind::numbered(code), fields.rest.split_first())
                    {
                        let named = name_fields(kind, slots, header, numbers, item);
                        importer.metadata.set_record(node, Record { kind, fields: &named }, fields.loc);
                    }
                }
            }
        }
        Ok(())
    }
}

fn name_fields(
    kind: RecordKind,
    slots: &[FieldEncoding],
    header: u64,
    mut numbers: &[u64],
    item: impl Fn(u64) -> Item,
) -> SmallVec<[(DebugField, Item); 16]> {
    if kind == RecordKind::Expression {
        return numbers.iter().map(|&number| (DebugField::Value, Item::number(number))).collect();
    }
    let mut named = SmallVec::new();
    let mut width = 64;
    for &slot in slots {
        if let FieldEncoding::Header(field, bit) = slot {
            named.push((field, Item::number(header & bit)));
            continue;
        }
        match (slot, numbers.split_off_first().copied().unwrap_or(0)) {
            (FieldEncoding::Required(field), number) => named.push((field, item(number.wrapping_add(1)))),
            (FieldEncoding::Width, number) => width = number,
            (FieldEncoding::Signed(field), number) => {
                let value = signed(number) as u64;
                // Its higher words end the record.
                let constant = match *numbers {
                    [] => Item::Int { bits: width.clamp(1, 64) as u32, value },
                    [high] if width == 128 => Item::wide(&[value, signed(high) as u64]),
                    _ => Item::Other,
                };
                named.push((field, constant))
            }
            (FieldEncoding::Unused | FieldEncoding::Header(..), _) | (_, 0) => {}
            (FieldEncoding::Either(field, bit), number) if header & bit != 0 => named.push((field, item(number))),
            (FieldEncoding::Optional(field), number) => named.push((field, item(number))),
            (FieldEncoding::Number(field) | FieldEncoding::Either(field, _), number) => {
                named.push((field, Item::number(number)))
            }
        }
    }
    named
}

/// The blob holds the lengths, and then the characters.
fn for_each_string(mut fields: RecordFields<'_>, blob: &[u8], mut visit: impl FnMut(&[u8])) -> Result<()> {
    let [count, start] = fields.take()?;
    // Each length takes at least six bits.
    if count > start.saturating_mul(8) / 6 {
        return Err(fields.invalid("table of strings"));
    }
    let (lengths, mut characters) =
        blob.split_at_checked(start as usize).ok_or_else(|| fields.invalid("table of strings"))?;
    let mut lengths = BitReader::new(lengths);
    for _ in 0..count {
        visit(characters.split_off(..lengths.variable(6) as usize).ok_or_else(|| fields.invalid("table of strings"))?);
    }
    Ok(())
}
