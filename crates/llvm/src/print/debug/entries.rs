//! The specialized node for each kind of entry.

use gimli::constants::*;
use graver_ir::debug::{Attribute, DebugEntry, EntryId};

use super::{DebugPrinter, Fields};

const POINTER_BITS: u64 = 64;

fn has(entry: &DebugEntry, name: DwAt) -> bool {
    entry.attribute(name.0).is_some()
}

fn number(entry: &DebugEntry, name: DwAt) -> Option<u64> {
    match entry.attribute(name.0)? {
        Attribute::Unsigned(number) | Attribute::VirtualSlot(number) => Some(number),
        Attribute::Signed(number) => Some(number.cast_unsigned()),
        _ => None,
    }
}

fn linked(entry: &DebugEntry, name: DwAt) -> Option<EntryId> {
    if let Attribute::Entry(other) = entry.attribute(name.0)? { Some(other) } else { None }
}

fn is_template_parameter(entry: &DebugEntry) -> bool {
    matches!(DwTag(entry.tag), DW_TAG_template_type_parameter | DW_TAG_template_value_parameter)
}

/// Each flag has one meaning, whatever the entry.
fn flags(entry: &DebugEntry) -> Vec<(&'static str, bool)> {
    let is = |name, value: u8| number(entry, name) == Some(value.into());
    let tag = DwTag(entry.tag);
    let is_member = matches!(tag, DW_TAG_member | DW_TAG_variable);
    vec![
        ("DIFlagPublic", is(DW_AT_accessibility, DW_ACCESS_public.0)),
        ("DIFlagProtected", is(DW_AT_accessibility, DW_ACCESS_protected.0)),
        ("DIFlagPrivate", is(DW_AT_accessibility, DW_ACCESS_private.0)),
        ("DIFlagFwdDecl", has(entry, DW_AT_declaration) && !is_member && tag != DW_TAG_subprogram),
        ("DIFlagStaticMember", has(entry, DW_AT_declaration) && is_member),
        ("DIFlagVirtual", has(entry, DW_AT_virtuality) && tag == DW_TAG_inheritance),
        ("DIFlagArtificial", has(entry, DW_AT_artificial)),
        ("DIFlagPrototyped", has(entry, DW_AT_prototyped)),
        ("DIFlagVector", has(entry, DW_AT_GNU_vector)),
        ("DIFlagBitField", has(entry, DW_AT_bit_size)),
        ("DIFlagEnumClass", has(entry, DW_AT_enum_class)),
        ("DIFlagTypePassByValue", is(DW_AT_calling_convention, DW_CC_pass_by_value.0)),
        ("DIFlagTypePassByReference", is(DW_AT_calling_convention, DW_CC_pass_by_reference.0)),
    ]
}

impl<'a> DebugPrinter<'_, 'a> {
    pub(super) fn describe(&mut self, id: EntryId) -> String {
        let entry = self.get(id);
        let mut fields = Fields::default();
        let kind = match DwTag(entry.tag) {
            _ if self.known.is_local.contains(id) => return self.local_variable(id),
            DW_TAG_subprogram => return self.subprogram(id),
            DW_TAG_variable if !has(entry, DW_AT_declaration) => return self.global_variable(entry),
            DW_TAG_subroutine_type => return self.signature(entry, entry),
            DW_TAG_structure_type
            | DW_TAG_class_type
            | DW_TAG_union_type
            | DW_TAG_enumeration_type
            | DW_TAG_array_type
            | DW_TAG_variant_part => return self.composite_type(entry),
            DW_TAG_base_type | DW_TAG_unspecified_type => {
                fields.add("tag", DwTag(entry.tag));
                self.add_name(&mut fields, entry);
                fields.add("size", number(entry, DW_AT_byte_size).unwrap_or(0).wrapping_mul(8));
                let encoding = number(entry, DW_AT_encoding).and_then(|it| DwAte(it as u8).static_string());
                fields.flags("encoding", encoding.map(|name| (name, true)));
                "!DIBasicType"
            }
            DW_TAG_lexical_block => {
                fields.link_or_null("scope", self.scope(entry));
                "distinct !DILexicalBlock"
            }
            DW_TAG_namespace => {
                self.add_name(&mut fields, entry);
                fields.link_or_null("scope", self.scope(entry));
                fields.add("exportSymbols", has(entry, DW_AT_export_symbols));
                "!DINamespace"
            }
            DW_TAG_subrange_type => {
                match linked(entry, DW_AT_count) {
                    Some(variable) => fields.link("count", Some(self.entry(variable))),
                    None => fields.add("count", number(entry, DW_AT_count).map_or(-1, u64::cast_signed)),
                }
                "!DISubrange"
            }
            DW_TAG_enumerator => {
                self.add_name(&mut fields, entry);
                match entry.attribute(DW_AT_const_value.0) {
                    Some(Attribute::Signed(value)) => fields.add("value", value),
                    _ => fields
                        .add("value", format!("{}, isUnsigned: true", number(entry, DW_AT_const_value).unwrap_or(0))),
                }
                "!DIEnumerator"
            }
            DW_TAG_template_type_parameter | DW_TAG_template_value_parameter => {
                self.add_name(&mut fields, entry);
                fields.link_or_null("type", self.link(entry, DW_AT_type));
                let Some(value) = number(entry, DW_AT_const_value) else {
                    return fields.node("!DITemplateTypeParameter");
                };
                fields.add("value", format!("i64 {}", value.cast_signed()));
                "!DITemplateValueParameter"
            }
            DW_TAG_imported_module | DW_TAG_imported_declaration => {
                fields.add("tag", DwTag(entry.tag));
                let unit = self.known.units[self.known.debug.unit_of(id)];
                fields.link("scope", self.scope(entry).or(Some(unit)));
                fields.link("entity", self.link(entry, DW_AT_import));
                self.add_line(&mut fields, entry);
                "!DIImportedEntity"
            }
            _ => return self.derived_type(entry, false),
        };
        fields.node(kind)
    }

    fn get(&self, id: EntryId) -> &'a DebugEntry {
        &self.known.debug.entries[id]
    }

    fn children(&self, entry: &DebugEntry, is_wanted: impl Fn(&DebugEntry) -> bool) -> Vec<EntryId> {
        entry.children.iter().copied().filter(|&child| is_wanted(self.get(child))).collect()
    }

    fn link(&mut self, entry: &DebugEntry, name: DwAt) -> Option<usize> {
        Some(self.entry(linked(entry, name)?))
    }

    /// LLVM has no node for a variant, only for its one member.
    fn scope(&mut self, entry: &DebugEntry) -> Option<usize> {
        let parent = entry.parent.expand()?;
        let is_variant = self.get(parent).tag == DW_TAG_variant.0;
        Some(self.entry(if is_variant { self.get(parent).parent.expand()? } else { parent }))
    }

    fn add_text(&self, fields: &mut Fields, field: &str, entry: &DebugEntry, name: DwAt) {
        if let Some(Attribute::Text(text)) = entry.attribute(name.0) {
            fields.add(field, self.text(text));
        }
    }

    fn add_name(&self, fields: &mut Fields, entry: &DebugEntry) {
        self.add_text(fields, "name", entry, DW_AT_name);
    }

    fn add_line(&mut self, fields: &mut Fields, entry: &DebugEntry) {
        if let Some(Attribute::File(file)) = entry.attribute(DW_AT_decl_file.0) {
            fields.link("file", Some(self.file(file)));
            fields.add("line", number(entry, DW_AT_decl_line).unwrap_or(0));
        }
    }

    /// The names and the scope of a member's definition are those of its declaration.
    fn start_declaration(&mut self, entry: &'a DebugEntry) -> (Fields, &'a DebugEntry) {
        let declaration = linked(entry, DW_AT_specification).map_or(entry, |id| self.get(id));
        let mut fields = Fields::default();
        self.add_name(&mut fields, declaration);
        self.add_text(&mut fields, "linkageName", declaration, DW_AT_linkage_name);
        fields.link("scope", self.scope(declaration));
        self.add_line(&mut fields, entry);
        fields.link("declaration", self.link(entry, DW_AT_specification));
        (fields, declaration)
    }

    fn local_variable(&mut self, id: EntryId) -> String {
        let entry = self.get(id);
        let (mut fields, _) = self.start_declaration(entry);
        if entry.tag == DW_TAG_formal_parameter.0 {
            let siblings = self.children(self.get(entry.parent.unwrap()), |sibling| sibling.tag == entry.tag);
            fields.add("arg", 1 + siblings.iter().take_while(|&&sibling| sibling != id).count());
        }
        fields.link("type", self.link(entry, DW_AT_type));
        fields.flags("flags", flags(entry));
        fields.node("!DILocalVariable")
    }

    fn global_variable(&mut self, entry: &'a DebugEntry) -> String {
        let (mut fields, _) = self.start_declaration(entry);
        fields.link("type", self.link(entry, DW_AT_type));
        fields.add("isLocal", !has(entry, DW_AT_external));
        fields.add("isDefinition", true);
        fields.node("distinct !DIGlobalVariable")
    }

    fn subprogram(&mut self, id: EntryId) -> String {
        let entry = self.get(id);
        let is_definition = !has(entry, DW_AT_declaration);
        let (mut fields, declaration) = self.start_declaration(entry);
        if let Some(line) = number(entry, DW_AT_decl_line) {
            fields.add("scopeLine", line);
        }
        let signature = self.signature(declaration, entry);
        fields.link("type", Some(self.nodes.add(signature)));
        fields.link("containingType", self.link(entry, DW_AT_containing_type));
        if let Some(index) = number(entry, DW_AT_vtable_elem_location) {
            fields.add("virtualIndex", index);
        }
        fields.flags("flags", flags(entry));
        let virtuality = number(entry, DW_AT_virtuality);
        let own_flags = [
            ("DISPFlagVirtual", virtuality == Some(DW_VIRTUALITY_virtual.0.into())),
            ("DISPFlagPureVirtual", virtuality == Some(DW_VIRTUALITY_pure_virtual.0.into())),
            ("DISPFlagLocalToUnit", !has(declaration, DW_AT_external)),
            ("DISPFlagDefinition", is_definition),
            ("DISPFlagMainSubprogram", has(entry, DW_AT_main_subprogram)),
            // Without any flag, LLVM takes a subprogram for a definition.
            ("DISPFlagOptimized", true),
        ];
        fields.flags("spFlags", own_flags);
        fields.link("templateParams", self.entry_list(self.children(entry, is_template_parameter)));
        if !is_definition {
            return fields.node("!DISubprogram");
        }
        fields.link("unit", Some(self.known.units[self.known.debug.unit_of(id)]));
        let locals = self.known.locals.remove(&id).unwrap_or_default();
        fields.link("retainedNodes", self.entry_list(locals));
        fields.node("distinct !DISubprogram")
    }

    /// `declaration` has the result, and `function` the parameters.
    fn signature(&mut self, declaration: &DebugEntry, function: &DebugEntry) -> String {
        let mut types = vec![self.link(declaration, DW_AT_type)];
        let is_parameter =
            |it: &DebugEntry| matches!(DwTag(it.tag), DW_TAG_formal_parameter | DW_TAG_unspecified_parameters);
        for child in self.children(function, is_parameter) {
            let parameter = self.get(child);
            types.push(match linked(parameter, DW_AT_type).map(|ty| self.get(ty)) {
                // It is the type of `this` that LLVM marks.
                Some(pointer) if has(parameter, DW_AT_artificial) && pointer.tag == DW_TAG_pointer_type.0 => {
                    let marked = self.derived_type(pointer, true);
                    Some(self.nodes.add(marked))
                }
                _ => self.link(parameter, DW_AT_type),
            });
        }
        format!("!DISubroutineType(types: !{})", self.tuple(&types))
    }

    fn start_type(&mut self, entry: &DebugEntry) -> Fields {
        let mut fields = Fields::default();
        fields.add("tag", DwTag(entry.tag));
        self.add_name(&mut fields, entry);
        fields.link("scope", self.scope(entry));
        self.add_line(&mut fields, entry);
        fields.link_or_null("baseType", self.link(entry, DW_AT_type));
        let is_pointer =
            matches!(DwTag(entry.tag), DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type);
        let bits = number(entry, DW_AT_byte_size).map(|bytes| bytes.wrapping_mul(8)).or(number(entry, DW_AT_bit_size));
        if let Some(bits) = bits.or(is_pointer.then_some(POINTER_BITS)) {
            fields.add("size", bits);
        }
        fields
    }

    fn derived_type(&mut self, entry: &DebugEntry, is_this: bool) -> String {
        let mut fields = self.start_type(entry);
        let offset = match entry.attribute(DW_AT_data_member_location.0) {
            Some(Attribute::Unsigned(bytes)) => Some(bytes.wrapping_mul(8)),
            Some(Attribute::VirtualBase(distance)) => Some(distance),
            _ => number(entry, DW_AT_data_bit_offset),
        };
        if let Some(offset) = offset {
            fields.add("offset", offset);
        }
        fields.flags("flags", flags(entry).into_iter().chain([("DIFlagArtificial | DIFlagObjectPointer", is_this)]));
        let discriminant = entry.parent.expand().and_then(|parent| number(self.get(parent), DW_AT_discr_value));
        if let Some(value) = discriminant.or(number(entry, DW_AT_const_value)) {
            fields.add("extraData", format!("i64 {}", value.cast_signed()));
        }
        fields.link("extraData", self.link(entry, DW_AT_containing_type));
        fields.node("!DIDerivedType")
    }

    fn composite_type(&mut self, entry: &DebugEntry) -> String {
        let mut fields = self.start_type(entry);
        fields.flags("flags", flags(entry));
        // An enumerator of more than 64 bits has no value.
        let is_element = |child: &DebugEntry| {
            !is_template_parameter(child) && (child.tag != DW_TAG_enumerator.0 || has(child, DW_AT_const_value))
        };
        let mut elements = self.children(entry, is_element);
        elements.retain(|&child| Some(child) != linked(entry, DW_AT_discr));
        for element in elements.iter_mut().filter(|element| self.get(**element).tag == DW_TAG_variant.0) {
            *element = self.get(*element).children.first().copied().unwrap_or(*element);
        }
        fields.link("elements", self.entry_list(elements));
        fields.link("vtableHolder", self.link(entry, DW_AT_containing_type));
        fields.link("templateParams", self.entry_list(self.children(entry, is_template_parameter)));
        fields.link("discriminator", self.link(entry, DW_AT_discr));
        fields.node("distinct !DICompositeType")
    }
}
