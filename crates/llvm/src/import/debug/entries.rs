//! The tag, the attributes and the children of each entry.

#![expect(non_upper_case_globals, reason = "DWARF's own names")]

use gimli::constants::*;
use graver_ir::debug::{Attribute, DebugEntry, EntryId};
use graver_ir::sign_extend;

use super::records::flag;
use super::{DebugField, DebugTranslator, Record, RecordKind};
use crate::import::{Item, Result};

/// The attributes of the entry at hand.
struct EntryDraft<'t, 'm> {
    translator: &'t DebugTranslator<'m>,
    record: Record<'m>,
    attributes: Vec<(u16, Attribute)>,
}

impl EntryDraft<'_, '_> {
    fn set(&mut self, name: DwAt, value: Option<Attribute>) {
        if let Some(value) = value {
            self.attributes.push((name.0, value));
        }
    }

    fn flag(&mut self, name: DwAt, holds: bool) {
        self.set(name, holds.then_some(Attribute::Flag));
    }

    fn number(&mut self, name: DwAt, value: u64) {
        self.set(name, Some(Attribute::Unsigned(value)));
    }

    fn nonzero(&mut self, name: DwAt, value: u64) {
        self.set(name, (value != 0).then_some(Attribute::Unsigned(value)));
    }

    fn text(&mut self, name: DwAt, field: DebugField) {
        self.set(name, self.translator.text(self.record, field).map(Attribute::Text));
    }

    fn link(&mut self, name: DwAt, field: DebugField) {
        self.set(name, self.translator.entry(self.record.node(field)).map(Attribute::Entry));
    }

    fn names_and_line(&mut self) {
        let record = self.record;
        if record.node(DebugField::Declaration).is_none() {
            self.text(DW_AT_name, DebugField::Name);
            self.text(DW_AT_linkage_name, DebugField::LinkageName);
        }
        self.link(DW_AT_specification, DebugField::Declaration);
        if let (line @ 1.., Some(file)) = (record.number(DebugField::Line) as u32, self.translator.file(record)) {
            self.set(DW_AT_decl_file, Some(Attribute::File(file)));
            self.number(DW_AT_decl_line, line.into());
        }
        let access = match record.number(DebugField::Flags) & flag::PUBLIC {
            flag::PUBLIC => DW_ACCESS_public.0,
            flag::PROTECTED => DW_ACCESS_protected.0,
            flag::PRIVATE => DW_ACCESS_private.0,
            _ => 0,
        };
        self.nonzero(DW_AT_accessibility, access.into());
    }

    /// Returns the tag.
    fn describe(&mut self) -> DwTag {
        let record = self.record;
        let tag = u8::try_from(record.number(DebugField::Tag)).map(|tag| DwTag(tag.into())).ok();
        let tag = tag.filter(|tag| tag.static_string().is_some()).unwrap_or(DW_TAG_unspecified_type);
        self.names_and_line();
        if !matches!(record.kind, RecordKind::Subprogram) {
            self.link(DW_AT_type, DebugField::Type);
        }
        match record.kind {
            RecordKind::BasicType => {
                self.nonzero(DW_AT_encoding, u8::try_from(record.number(DebugField::Encoding)).unwrap_or(0).into());
                self.number(DW_AT_byte_size, record.number(DebugField::Size).div_ceil(8));
                return if tag == DW_TAG_null { DW_TAG_base_type } else { tag };
            }
            RecordKind::DerivedType => self.derived_type(tag),
            RecordKind::CompositeType => self.composite_type(tag),
            RecordKind::Subprogram => return self.subprogram(),
            RecordKind::SubroutineType => {
                self.result(Some(record));
                self.flag(
                    DW_AT_prototyped,
                    !matches!(self.translator.list(record, DebugField::Elements), [_, Item::Other]),
                );
                return DW_TAG_subroutine_type;
            }
            RecordKind::Namespace => {
                self.flag(DW_AT_export_symbols, record.number(DebugField::IsInline) != 0);
                return DW_TAG_namespace;
            }
            RecordKind::GlobalVariable => {
                self.flag(DW_AT_external, record.number(DebugField::IsLocal) == 0);
                return DW_TAG_variable;
            }
            RecordKind::LocalVariable => {
                self.flag(DW_AT_artificial, record.has(flag::ARTIFICIAL));
                return if record.number(DebugField::Arg) == 0 { DW_TAG_variable } else { DW_TAG_formal_parameter };
            }
            RecordKind::Subrange => {
                if let Item::Int { value, .. } = record.item(DebugField::Count) {
                    self.set(DW_AT_count, (value as i64 >= 0).then_some(Attribute::Unsigned(value)));
                }
                // That of an array of variable length is a variable.
                self.link(DW_AT_count, DebugField::Count);
                return DW_TAG_subrange_type;
            }
            RecordKind::Enumerator => {
                let is_signed = record.number(DebugField::IsUnsigned) == 0;
                self.set(DW_AT_const_value, constant(record.item(DebugField::Value), is_signed));
                return DW_TAG_enumerator;
            }
            RecordKind::TemplateType => return DW_TAG_template_type_parameter,
            RecordKind::TemplateValue => {
                self.set(DW_AT_const_value, self.translator.typed_constant(record, record));
                return DW_TAG_template_value_parameter;
            }
            _ => self.link(DW_AT_import, DebugField::Subject),
        }
        if tag == DW_TAG_null { DW_TAG_unspecified_type } else { tag }
    }

    fn derived_type(&mut self, tag: DwTag) {
        let record = self.record;
        let size = record.number(DebugField::Size);
        let offset = record.number(DebugField::Offset);
        self.flag(DW_AT_artificial, record.has(flag::ARTIFICIAL) && tag != DW_TAG_pointer_type);
        match tag {
            _ if record.has(flag::STATIC_MEMBER) => {
                self.flag(DW_AT_external, true);
                self.flag(DW_AT_declaration, true);
                self.set(DW_AT_const_value, self.translator.typed_constant(record, record));
            }
            DW_TAG_inheritance if record.has(flag::VIRTUAL_BASE) => {
                self.set(DW_AT_data_member_location, Some(Attribute::VirtualBase(offset)));
                self.number(DW_AT_virtuality, DW_VIRTUALITY_virtual.0.into());
            }
            DW_TAG_member if record.has(flag::BIT_FIELD) => {
                self.number(DW_AT_bit_size, size);
                self.number(DW_AT_data_bit_offset, offset);
            }
            DW_TAG_member | DW_TAG_inheritance => {
                self.number(DW_AT_data_member_location, offset / 8);
            }
            DW_TAG_ptr_to_member_type => {
                self.link(DW_AT_containing_type, DebugField::Value);
                self.nonzero(DW_AT_byte_size, size / 8);
            }
            _ => {}
        }
    }

    fn composite_type(&mut self, tag: DwTag) {
        let record = self.record;
        let size = record.number(DebugField::Size) / 8;
        if tag == DW_TAG_array_type {
            self.nonzero(DW_AT_byte_size, size);
        } else if !record.has(flag::FORWARD) && tag != DW_TAG_variant_part {
            self.number(DW_AT_byte_size, size);
        }
        self.flag(DW_AT_declaration, record.has(flag::FORWARD));
        self.flag(DW_AT_GNU_vector, record.has(flag::VECTOR));
        self.flag(DW_AT_enum_class, record.has(flag::ENUM_CLASS));
        self.link(DW_AT_containing_type, DebugField::Holder);
        self.link(DW_AT_discr, DebugField::Discriminator);
        if record.has(flag::BY_VALUE | flag::BY_REFERENCE) {
            let convention = if record.has(flag::BY_VALUE) { DW_CC_pass_by_value } else { DW_CC_pass_by_reference };
            self.number(DW_AT_calling_convention, convention.0.into());
        }
    }

    fn subprogram(&mut self) -> DwTag {
        let record = self.record;
        let flags = self.record.number(DebugField::SubprogramFlags);
        if record.node(DebugField::Declaration).is_none() {
            self.result(self.translator.linked(record, DebugField::Type));
            self.flag(DW_AT_prototyped, record.has(flag::PROTOTYPED));
            self.flag(DW_AT_artificial, record.has(flag::ARTIFICIAL));
            self.flag(DW_AT_external, flags & flag::LOCAL == 0);
        }
        self.flag(DW_AT_declaration, flags & flag::DEFINITION == 0);
        self.flag(DW_AT_main_subprogram, flags & flag::MAIN != 0);
        let virtuality = flags & (flag::VIRTUAL | flag::PURE_VIRTUAL);
        if virtuality != 0 {
            self.number(DW_AT_virtuality, virtuality);
            self.set(DW_AT_vtable_elem_location, Some(Attribute::VirtualSlot(record.number(DebugField::VirtualIndex))));
            self.link(DW_AT_containing_type, DebugField::Holder);
        }
        DW_TAG_subprogram
    }

    fn result(&mut self, signature: Option<Record>) {
        let first = signature.and_then(|it| self.translator.list(it, DebugField::Elements).first()?.as_node());
        self.set(DW_AT_type, self.translator.entry(first).map(Attribute::Entry));
    }
}

fn constant(item: Item, is_signed: bool) -> Option<Attribute> {
    match item {
        Item::Int { bits, value } if is_signed => Some(Attribute::Signed(sign_extend(value, bits))),
        Item::Int { value, .. } => Some(Attribute::Unsigned(value)),
        Item::Wide(value) if is_signed => Some(Attribute::Signed(value)),
        Item::Wide(value) => u64::try_from(value).ok().map(Attribute::Unsigned),
        Item::Node(_) | Item::Text(_) | Item::Other => None,
    }
}

impl<'m> DebugTranslator<'m> {
    pub(super) fn describe_entries(&mut self) -> Result<()> {
        let mut variables = Vec::new();
        for (node, record) in self.metadata.records().filter(|&(_, record)| !super::is_block(record)) {
            let Some(id) = self.entry(Some(node)) else { continue };
            let DebugEntry { tag, attributes, .. } = self.draft(record);
            self.debug.entries[id].tag = tag;
            self.debug.entries[id].attributes = attributes;
            match record.kind {
                RecordKind::CompositeType => self.add_members(id, record)?,
                RecordKind::SubroutineType => self.add_parameters(id, record)?,
                RecordKind::Subprogram if record.number(DebugField::SubprogramFlags) & flag::DEFINITION == 0 => {
                    if let Some(signature) = self.linked(record, DebugField::Type) {
                        self.add_parameters(id, signature)?;
                    }
                }
                RecordKind::LocalVariable => variables.push((id, record)),
                _ => {}
            }
            self.add_parts(id, self.list(record, DebugField::TemplateParams))?;
        }
        // Parameters come first. The order of the nodes is no guide, since the text and the bitcode differ in it.
        variables.sort_by_cached_key(|&(_, record)| {
            let name = record.text(DebugField::Name).map(|name| name.of(self.metadata.text()));
            // A variable that is no parameter has the number zero, which wraps around to the end.
            (record.number(DebugField::Arg).wrapping_sub(1), record.number(DebugField::Line), name)
        });
        for (id, _) in variables {
            if let Some(scope) = self.debug.entries[id].parent.expand() {
                self.adopt(scope, id);
            }
        }
        Ok(())
    }

    fn draft(&self, record: Record<'m>) -> DebugEntry {
        let mut draft = EntryDraft { translator: self, record, attributes: Vec::with_capacity(6) };
        DebugEntry { tag: draft.describe().0, attributes: draft.attributes, ..DebugEntry::default() }
    }

    /// The value of `record`, signed if the type of `typed` is.
    fn typed_constant(&self, record: Record, typed: Record) -> Option<Attribute> {
        let types =
            std::iter::successors(self.linked(typed, DebugField::Type), |&ty| self.linked(ty, DebugField::Type));
        let encoding = types.take(16).last().map(|ty| DwAte(ty.number(DebugField::Encoding) as u8));
        constant(record.item(DebugField::Value), matches!(encoding, Some(DW_ATE_signed | DW_ATE_signed_char)))
    }

    /// For a variable that the front end has folded away.
    pub(super) fn give_constant(&mut self, variable: EntryId, operations: &[u64]) {
        let attributes = &mut self.debug.entries[variable].attributes;
        if let &[first, value, last] = operations
            && [first, last] == [DW_OP_constu, DW_OP_stack_value].map(|op| u64::from(op.0))
            && attributes.iter().all(|&(name, _)| name != DW_AT_const_value.0)
        {
            attributes.push((DW_AT_const_value.0, Attribute::Unsigned(value)));
        }
    }

    fn adopt(&mut self, parent: EntryId, child: EntryId) {
        if self.adopted.insert(child) {
            self.debug.entries[child].parent = parent.into();
            self.debug.entries[parent].children.push(child);
        }
    }

    fn add_child(&mut self, parent: EntryId, child: DebugEntry) -> EntryId {
        let child = self.debug.entries.push(child);
        self.adopt(parent, child);
        child
    }

    fn spend(&mut self, list: &[Item]) -> Result<()> {
        self.budget = self.budget.checked_sub(list.len()).ok_or_else(|| self.too_large())?;
        Ok(())
    }

    /// Copies those of a list's nodes that have no entry of their own, since many lists may share them.
    fn add_parts(&mut self, parent: EntryId, list: &[Item]) -> Result<()> {
        self.spend(list)?;
        for part in list.iter().filter_map(|item| self.metadata.record(item.as_node()?)) {
            let is_plain = part.kind == RecordKind::TemplateValue && self.typed_constant(part, part).is_some();
            if is_plain || matches!(part.kind, RecordKind::Subrange | RecordKind::Enumerator | RecordKind::TemplateType)
            {
                self.add_child(parent, self.draft(part));
            }
        }
        Ok(())
    }

    fn add_members(&mut self, id: EntryId, record: Record<'m>) -> Result<()> {
        let list = self.list(record, DebugField::Elements);
        self.add_parts(id, list)?;
        if let Some(discriminator) = self.entry(record.node(DebugField::Discriminator)) {
            self.adopt(id, discriminator);
        }
        for node in list.iter().filter_map(|item| item.as_node()) {
            let (Some(member), Some(described)) = (self.entry(Some(node)), self.metadata.record(node)) else {
                continue;
            };
            let mut parent = id;
            if self.debug.entries[id].tag == DW_TAG_variant_part.0 {
                let value =
                    self.linked(record, DebugField::Discriminator).and_then(|it| self.typed_constant(described, it));
                // Without its value, a variant would stand for all the values that no other has.
                if value.is_none() && described.fields.iter().any(|&(name, _)| name == DebugField::Value) {
                    continue;
                }
                let attributes = value.map(|value| (DW_AT_discr_value.0, value)).into_iter().collect();
                parent = self.add_child(id, DebugEntry { tag: DW_TAG_variant.0, attributes, ..DebugEntry::default() });
            }
            self.adopt(parent, member);
        }
        Ok(())
    }

    fn add_parameters(&mut self, id: EntryId, signature: Record) -> Result<()> {
        let list = self.list(signature, DebugField::Elements);
        self.spend(list)?;
        for ty in list.iter().skip(1).map(|item| item.as_node()) {
            let mut parameter = DebugEntry { tag: DW_TAG_unspecified_parameters.0, ..DebugEntry::default() };
            if let Some(entry) = self.entry(ty) {
                parameter.tag = DW_TAG_formal_parameter.0;
                parameter.attributes.push((DW_AT_type.0, Attribute::Entry(entry)));
                if ty.and_then(|ty| self.metadata.record(ty)).is_some_and(|ty| ty.has(flag::ARTIFICIAL)) {
                    parameter.attributes.push((DW_AT_artificial.0, Attribute::Flag));
                }
            }
            self.add_child(id, parameter);
        }
        Ok(())
    }
}
