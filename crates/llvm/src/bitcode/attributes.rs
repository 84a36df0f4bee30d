//! Groups of attributes, each for one place, and the lists of groups that functions and calls refer to.

use graver_ir::ParamFlags;
use rustc_hash::FxHashMap;

use super::codes::ATTRIBUTES;
use super::stream::{BlockReader, RecordFields, text};
use super::types::TypeTable;
use crate::import::{
    FunctionAttr, FunctionAttrs, LlvmType, MemoryKind, ModRef, Result, Treatment, ValueAttr, ValueAttrs, alignment,
    function_attr, value_attr,
};

/// The bits of `captures` that stand for the address, through the result and otherwise. The rest are for provenance.
const CAPTURES_ADDRESS: u64 = 0x33;

#[derive(Default)]
pub struct AttributeList {
    pub function: FunctionAttrs,
    /// By rising place: zero is the result, and the parameters follow.
    values: Vec<(u64, ValueAttrs)>,
}

impl AttributeList {
    /// The result's attributes, and then each parameter's, without end.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = ValueAttrs> {
        let mut listed = self.values.iter().peekable();
        (0..).map(move |place| match listed.next_if(|&&(listed_place, _)| listed_place == place) {
            Some(&(_, attrs)) => attrs,
            None => ValueAttrs::default(),
        })
    }
}

enum AttributeGroup {
    Function(FunctionAttrs),
    Value(u64, ValueAttrs),
}

enum RawAttribute {
    /// With its number or its type, if it has one.
    Known(&'static [u8], u64, Option<LlvmType>),
    Text(Vec<u8>, Vec<u8>),
}

pub struct Attributes {
    groups: FxHashMap<u64, AttributeGroup>,
    /// The first is empty.
    lists: Vec<AttributeList>,
}

impl Attributes {
    pub fn new() -> Attributes {
        Attributes { groups: FxHashMap::default(), lists: vec![AttributeList::default()] }
    }

    #[inline]
    pub fn get(&self, id: u64, fields: &RecordFields<'_>) -> Result<&AttributeList> {
        self.lists.get(id as usize).ok_or_else(|| fields.invalid("list of attributes"))
    }

    pub fn read_groups(&mut self, mut reader: BlockReader<'_, '_>, types: &TypeTable) -> Result<()> {
        let mut buffer = Vec::new();
        while let Some((_, mut fields)) = reader.next_record(&mut buffer)? {
            let [id, place] = fields.take()?;
            let is_function = place == u32::MAX.into();
            let mut group = if is_function {
                AttributeGroup::Function(Default::default())
            } else {
                AttributeGroup::Value(place, Default::default())
            };
            while !fields.rest.is_empty() {
                match (&mut group, take_attribute(&mut fields, types)?) {
                    (AttributeGroup::Function(attrs), RawAttribute::Text(key, value)) => attrs.add_string(&key, &value),
                    (AttributeGroup::Value(_, attrs), RawAttribute::Text(key, _)) => attrs.add_string(&key),
                    (AttributeGroup::Function(attrs), RawAttribute::Known(name, number, _)) => {
                        add_to_function(attrs, name, number, &fields)?
                    }
                    (AttributeGroup::Value(_, attrs), RawAttribute::Known(name, number, ty)) => {
                        add_to_value(attrs, name, number, ty, &fields)?
                    }
                }
            }
            self.groups.insert(id, group);
        }
        Ok(())
    }

    pub fn read_lists(&mut self, mut reader: BlockReader<'_, '_>) -> Result<()> {
        let mut buffer = Vec::new();
        while let Some((_, fields)) = reader.next_record(&mut buffer)? {
            let mut list = AttributeList::default();
            for id in fields.rest {
                match self.groups.get(id).ok_or_else(|| fields.invalid("group of attributes"))? {
                    AttributeGroup::Function(attrs) => list.function.merge(attrs),
                    &AttributeGroup::Value(place, attrs) => list.values.push((place, attrs)),
                }
            }
            list.values.sort_by_key(|&(place, _)| place);
            if !list.values.is_sorted_by(|(place, _), (next_place, _)| place < next_place) {
                return Err(fields.invalid("list of attributes"));
            }
            self.lists.push(list);
        }
        Ok(())
    }
}

fn take_attribute(fields: &mut RecordFields<'_>, types: &TypeTable) -> Result<RawAttribute> {
    const PLAIN: u64 = 0;
    const NUMBER: u64 = 1;
    const KEY: u64 = 3;
    const KEY_AND_VALUE: u64 = 4;
    const ABSENT_TYPE: u64 = 5;
    const TYPE: u64 = 6;
    const RANGE: u64 = 7;
    const RANGE_LIST: u64 = 8;
    let form = fields.next()?;
    if let KEY | KEY_AND_VALUE = form {
        let key = take_string(fields)?;
        let value = if form == KEY_AND_VALUE { take_string(fields)? } else { Vec::new() };
        return Ok(RawAttribute::Text(key, value));
    }
    let name = ATTRIBUTES.get(fields.next()? as usize).ok_or_else(|| fields.invalid("attribute"))?.as_bytes();
    let (number, ty) = match form {
        PLAIN | ABSENT_TYPE => (0, None),
        NUMBER => (fields.next()?, None),
        TYPE => (0, Some(types.take(fields)?)),
        RANGE | RANGE_LIST => {
            let count = if form == RANGE_LIST { fields.next()? } else { 1 };
            let bits = fields.next()?;
            for _ in 0..count {
                skip_range(fields, bits)?;
            }
            (0, None)
        }
        _ => return Err(fields.invalid("attribute")),
    };
    Ok(RawAttribute::Known(name, number, ty))
}

fn take_string(fields: &mut RecordFields<'_>) -> Result<Vec<u8>> {
    let length = fields.rest.iter().take_while(|&&field| field != 0).count();
    Ok(text(&fields.take_slice(length as u64 + 1)?[..length]))
}

/// Passes over the two bounds of a range of integers with so many bits.
pub fn skip_range(fields: &mut RecordFields<'_>, bits: u64) -> Result<()> {
    // Wide bounds start with a field that holds the count of words of each.
    let words = if bits > 64 { fields.next().map(|counts| (counts >> 32) + (counts & 0xffff_ffff))? } else { 2 };
    fields.take_slice(words).map(drop)
}

fn add_to_function(attrs: &mut FunctionAttrs, name: &[u8], number: u64, fields: &RecordFields<'_>) -> Result<()> {
    match function_attr(name).ok_or_else(|| fields.invalid("attribute"))? {
        Treatment::Hint => {}
        Treatment::Refused => attrs.refuse(name),
        Treatment::Honoured(FunctionAttr::Flags(flags)) => attrs.flags |= flags,
        Treatment::Honoured(FunctionAttr::AlignStack) => attrs.add_stack_alignment(number),
        Treatment::Honoured(FunctionAttr::IntegerOnly) => attrs.is_integer_only = true,
        Treatment::Honoured(FunctionAttr::UnwindTable) => attrs.has_unwind_table = true,
        Treatment::Honoured(FunctionAttr::AllocKind) => {
            const WORDS: [&str; 6] = ["alloc", "realloc", "free", "uninitialized", "zeroed", "aligned"];
            let stated = WORDS.iter().enumerate().filter(|&(bit, _)| number >> bit & 1 != 0);
            attrs.add_alloc_kind(stated.map(|(_, word)| word.as_bytes()));
        }
        Treatment::Honoured(FunctionAttr::AllocSize) => {
            const NO_COUNT: u64 = u32::MAX as u64;
            let count = number & NO_COUNT;
            attrs.add_alloc_size(number >> 32, (count != NO_COUNT).then_some(count));
        }
        // Two bits for each kind of memory. Versions differ in the kinds after the second, which are all one to graver.
        Treatment::Honoured(FunctionAttr::Memory) => attrs.add_memory((0..16).map(|index| {
            let kind = [MemoryKind::Arguments, MemoryKind::Inaccessible, MemoryKind::Other][index.min(2)];
            let bits = number >> (2 * index);
            (kind, ModRef { reads: bits & 1 != 0, writes: bits & 2 != 0 })
        })),
    }
    Ok(())
}

fn add_to_value(
    attrs: &mut ValueAttrs,
    name: &[u8],
    number: u64,
    ty: Option<LlvmType>,
    fields: &RecordFields<'_>,
) -> Result<()> {
    let attr = match value_attr(name).ok_or_else(|| fields.invalid("attribute"))? {
        Treatment::Honoured(attr) => attr,
        Treatment::Hint => return Ok(()),
        Treatment::Refused => {
            return Err(crate::import::refusal(fields.loc, "the attribute", &name.escape_ascii().to_string()));
        }
    };
    match attr {
        ValueAttr::Flags(flags) => attrs.flags |= flags,
        ValueAttr::Pointee(flags) => {
            attrs.flags |= flags;
            attrs.pointee = Some(ty.ok_or_else(|| fields.invalid("attribute"))?);
        }
        // Zero stands for no alignment.
        ValueAttr::Align | ValueAttr::AlignStack if number == 0 => {}
        ValueAttr::Align => attrs.align = Some(alignment(number, fields.loc)?),
        ValueAttr::Dereferenceable => attrs.dereferenceable = number.try_into().unwrap_or(u32::MAX),
        ValueAttr::Captures if number == 0 => attrs.flags |= ParamFlags::NO_CAPTURE,
        ValueAttr::Captures if number & !CAPTURES_ADDRESS == 0 => attrs.flags |= ParamFlags::NO_ESCAPE,
        ValueAttr::Captures => {}
        ValueAttr::AlignStack => attrs.stack_align = Some(alignment(number, fields.loc)?),
    }
    Ok(())
}
