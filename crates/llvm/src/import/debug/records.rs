//! The specialized nodes of debug information, and how the text and the bitcode spell those fields that graver uses.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::import::{Item, NodeId, Span};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RecordKind {
    Location,
    Subrange,
    Enumerator,
    BasicType,
    File,
    DerivedType,
    CompositeType,
    SubroutineType,
    CompileUnit,
    Subprogram,
    LexicalBlock,
    LexicalBlockFile,
    Namespace,
    TemplateType,
    TemplateValue,
    GlobalVariable,
    LocalVariable,
    /// Each of its numbers is a `Value`.
    Expression,
    Import,
    GlobalExpression,
}

macro_rules! fields {
    ($($field:ident $($name:literal)|+,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum DebugField {
            $($field,)*
        }

        impl DebugField {
            #[inline]
            pub fn named(name: &[u8]) -> Option<DebugField> {
                match name {
                    $($($name)|+ => Some(DebugField::$field),)*
                    _ => None,
                }
            }
        }
    };
}

fields! {
    Line b"line", Column b"column", Scope b"scope", InlinedAt b"inlinedAt", Tag b"tag", Name b"name" | b"filename",
    LinkageName b"linkageName", File b"file", Directory b"directory", Type b"type" | b"baseType", Size b"size",
    Offset b"offset", Flags b"flags", SubprogramFlags b"spFlags", Elements b"elements" | b"types", Count b"count",
    Value b"value" | b"extraData" | b"expr", Encoding b"encoding", IsUnsigned b"isUnsigned", Arg b"arg",
    Holder b"vtableHolder" | b"containingType", TemplateParams b"templateParams", Discriminator b"discriminator",
    Declaration b"declaration", VirtualIndex b"virtualIndex", IsLocal b"isLocal", IsInline b"exportSymbols",
    Subject b"var" | b"entity", Language b"language", Producer b"producer", Emission b"emissionKind", Enums b"enums",
    RetainedTypes b"retainedTypes", Globals b"globals", Imports b"imports", SplitFile b"splitDebugFilename", Unit b"unit",
}

/// How a record of bitcode holds a field. The first field, a header, is never listed.
#[derive(Clone, Copy)]
pub enum FieldEncoding {
    Unused,
    Number(DebugField),
    /// The number of a node, a string or a value, plus one; or zero.
    Optional(DebugField),
    /// The same without the one.
    Required(DebugField),
    /// `Optional` if the header has this bit, else `Number`.
    Either(DebugField, u64),
    /// A bit of the header, which takes no field of its own.
    Header(DebugField, u64),
    /// How many bits of a `Signed` count.
    Width,
    /// Has its sign in the lowest bit.
    Signed(DebugField),
}

impl RecordKind {
    #[inline]
    pub fn named(name: &[u8]) -> Option<RecordKind> {
        Some(match name.strip_prefix(b"DI")? {
            b"Location" => RecordKind::Location,
            b"Subrange" => RecordKind::Subrange,
            b"Enumerator" => RecordKind::Enumerator,
            b"BasicType" => RecordKind::BasicType,
            b"File" => RecordKind::File,
            b"DerivedType" => RecordKind::DerivedType,
            b"CompositeType" => RecordKind::CompositeType,
            b"SubroutineType" => RecordKind::SubroutineType,
            b"CompileUnit" => RecordKind::CompileUnit,
            b"Subprogram" => RecordKind::Subprogram,
            b"LexicalBlock" => RecordKind::LexicalBlock,
            b"LexicalBlockFile" => RecordKind::LexicalBlockFile,
            b"Namespace" => RecordKind::Namespace,
            b"TemplateTypeParameter" => RecordKind::TemplateType,
            b"TemplateValueParameter" => RecordKind::TemplateValue,
            b"GlobalVariable" => RecordKind::GlobalVariable,
            b"LocalVariable" => RecordKind::LocalVariable,
            b"Expression" => RecordKind::Expression,
            b"ImportedEntity" => RecordKind::Import,
            b"GlobalVariableExpression" => RecordKind::GlobalExpression,
            _ => return None,
        })
    }

    /// The kind and the layout of the bitcode's record with this code.
    #[rustfmt::skip]
    pub fn numbered(code: u64) -> Option<(RecordKind, &'static [FieldEncoding])> {
        use DebugField::*;
        use FieldEncoding::{Either, Header, Number as N, Optional as O, Required, Signed, Unused as U, Width};
        Some(match code {
            7 => (RecordKind::Location, &[N(Line), N(Column), Required(Scope), O(InlinedAt)]),
            13 => (RecordKind::Subrange, &[O(Count)]),
            14 => (RecordKind::Enumerator, &[Header(IsUnsigned, 2), Width, O(Name), Signed(Value)]),
            15 => (RecordKind::BasicType, &[N(Tag), O(Name), Either(Size, 2), U, N(Encoding)]),
            16 => (RecordKind::File, &[O(Name), O(Directory)]),
            17 => (RecordKind::DerivedType, &[
                N(Tag), O(Name), O(File), N(Line), O(Scope), O(Type), Either(Size, 2), U, Either(Offset, 2), N(Flags),
                O(Value),
            ]),
            18 => (RecordKind::CompositeType, &[
                N(Tag), O(Name), O(File), N(Line), O(Scope), O(Type), Either(Size, 4), U, U, N(Flags), O(Elements), U,
                O(Holder), O(TemplateParams), U, O(Discriminator),
            ]),
            19 => (RecordKind::SubroutineType, &[U, O(Elements)]),
            20 => (RecordKind::CompileUnit, &[
                N(Language), O(File), O(Producer), U, U, U, O(SplitFile), N(Emission), O(Enums), O(RetainedTypes), U,
                O(Globals), O(Imports),
            ]),
            21 => (RecordKind::Subprogram, &[
                O(Scope), O(Name), O(LinkageName), O(File), N(Line), O(Type), U, O(Holder), N(SubprogramFlags),
                N(VirtualIndex), N(Flags), O(Unit), O(TemplateParams), O(Declaration),
            ]),
            22 => (RecordKind::LexicalBlock, &[O(Scope), O(File)]),
            23 => (RecordKind::LexicalBlockFile, &[O(Scope), O(File)]),
            24 => (RecordKind::Namespace, &[Header(IsInline, 2), O(Scope), O(Name)]),
            25 => (RecordKind::TemplateType, &[O(Name), O(Type)]),
            26 => (RecordKind::TemplateValue, &[N(Tag), O(Name), O(Type), U, O(Value)]),
            27 => (RecordKind::GlobalVariable, &[
                O(Scope), O(Name), O(LinkageName), O(File), N(Line), O(Type), N(IsLocal), U, O(Declaration),
            ]),
            28 => (RecordKind::LocalVariable, &[O(Scope), O(Name), O(File), N(Line), O(Type), N(Arg), N(Flags)]),
            29 => (RecordKind::Expression, &[]),
            31 => (RecordKind::Import, &[N(Tag), O(Scope), O(Subject), N(Line), U, O(File)]),
            37 => (RecordKind::GlobalExpression, &[O(Subject), O(Value)]),
            _ => return None,
        })
    }
}

macro_rules! flags {
    ($($constant:ident $name:literal = $value:expr;)*) => {
        pub mod flag {
            $(pub const $constant: u64 = $value;)*
        }

        const FLAGS: &[(&str, u64)] = &[$(($name, flag::$constant),)*];
    };
}

flags! {
    PRIVATE "DIFlagPrivate" = 1;
    PROTECTED "DIFlagProtected" = 2;
    PUBLIC "DIFlagPublic" = 3;
    FORWARD "DIFlagFwdDecl" = 1 << 2;
    VIRTUAL_BASE "DIFlagVirtual" = 1 << 5;
    ARTIFICIAL "DIFlagArtificial" = 1 << 6;
    PROTOTYPED "DIFlagPrototyped" = 1 << 8;
    VECTOR "DIFlagVector" = 1 << 11;
    STATIC_MEMBER "DIFlagStaticMember" = 1 << 12;
    BIT_FIELD "DIFlagBitField" = 1 << 19;
    BY_VALUE "DIFlagTypePassByValue" = 1 << 22;
    BY_REFERENCE "DIFlagTypePassByReference" = 1 << 23;
    ENUM_CLASS "DIFlagEnumClass" = 1 << 24;
    VIRTUAL "DISPFlagVirtual" = 1;
    PURE_VIRTUAL "DISPFlagPureVirtual" = 2;
    LOCAL "DISPFlagLocalToUnit" = 4;
    DEFINITION "DISPFlagDefinition" = 8;
    MAIN "DISPFlagMainSubprogram" = 1 << 8;
    FULL "FullDebug" = 1;
    LINES_ONLY "LineTablesOnly" = 2;
    TRUE "true" = 1;
    FRAGMENT "DW_OP_LLVM_fragment" = 0x1000;
    CONVERT "DW_OP_LLVM_convert" = 0x1001;
}

/// The number that a word of the text stands for. Zero if graver has no use for it.
pub fn keyword_value(word: &[u8]) -> u64 {
    static VALUES: LazyLock<FxHashMap<&[u8], u64>> = LazyLock::new(|| {
        let dwarf = (0..=u8::MAX).flat_map(|number| {
            let names = [
                gimli::DwTag(number.into()).static_string(),
                gimli::DwLang(number.into()).static_string(),
                gimli::DwAte(number).static_string(),
                gimli::DwOp(number).static_string(),
            ];
            names.into_iter().flatten().map(move |name| (name, number.into()))
        });
        dwarf.chain(FLAGS.iter().copied()).map(|(name, value)| (name.as_bytes(), value)).collect()
    });
    // An operation that isn't DWARF's own must not vanish from its expression, nor a tag become the default.
    let unknown = if word.starts_with(b"DW_") { u64::MAX } else { 0 };
    VALUES.get(word).copied().unwrap_or(unknown)
}

/// A specialized node. A field that is missing, or of the wrong sort, reads as zero or as nothing.
#[derive(Clone, Copy)]
pub struct Record<'m> {
    pub kind: RecordKind,
    pub fields: &'m [(DebugField, Item)],
}

impl Record<'_> {
    #[inline]
    pub fn item(self, field: DebugField) -> Item {
        self.fields.iter().find(|&&(name, _)| name == field).map_or(Item::Other, |&(_, item)| item)
    }

    #[inline]
    pub fn number(self, field: DebugField) -> u64 {
        if let Item::Int { value, .. } = self.item(field) { value } else { 0 }
    }

    #[inline]
    pub fn node(self, field: DebugField) -> Option<NodeId> {
        self.item(field).as_node()
    }

    pub fn text(self, field: DebugField) -> Option<Span> {
        if let Item::Text(span) = self.item(field) { Some(span).filter(|span| span.start < span.end) } else { None }
    }

    pub fn has(self, flag: u64) -> bool {
        self.number(DebugField::Flags) & flag != 0
    }

    pub fn numbers(self) -> impl Iterator<Item = u64> {
        self.fields.iter().map(|&(_, item)| if let Item::Int { value, .. } = item { value } else { u64::MAX })
    }
}
