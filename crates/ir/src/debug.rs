//! Debug information: what the source declares, and where in the source each instruction came from.
//!
//! It lies wholly beside the graph, which is why it can't change the code. A node's only link to it is its [`Loc`],
//! which its function's [`crate::Locations`] explain. The values of variables are in its [`crate::Bindings`].
//! Declarations are DWARF's entries, with DWARF's numbers for tags and attributes, but as yet without addresses.

use cranelift_entity::{PrimaryMap, entity_impl, packed_option::PackedOption};
use smallvec::SmallVec;

use crate::{Loc, SymbolId};

const DW_TAG_SUBPROGRAM: u16 = 0x2e;
const DW_AT_NAME: u16 = 0x03;
const DW_AT_DECL_FILE: u16 = 0x3a;
const DW_AT_DECL_LINE: u16 = 0x3b;
const DW_LANG_C99: u16 = 0x0c;
const DW_AT_SPECIFICATION: u16 = 0x47;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId(u32);
entity_impl!(EntryId, "entry");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlaceId(u32);
entity_impl!(PlaceId, "place");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(u32);
entity_impl!(VariableId, "variable");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnitId(u32);
entity_impl!(UnitId, "unit");

#[derive(Clone, Default, Debug)]
pub struct DebugInfo {
    /// Of DWARF.
    pub version: u16,
    /// There is more than line tables.
    pub has_variables: bool,
    /// At least one.
    pub units: PrimaryMap<UnitId, SourceUnit>,
    pub files: PrimaryMap<FileId, File>,
    pub entries: PrimaryMap<EntryId, DebugEntry>,
    /// The global variables that have a symbol.
    pub variables: Vec<(SymbolId, EntryId)>,
    pub places: PrimaryMap<PlaceId, SourcePlace>,
    pub text: Vec<u8>,
}

/// A compilation unit.
#[derive(Clone, Default, Debug)]
pub struct SourceUnit {
    pub language: u16,
    pub producer: Text,
    pub main_file: File,
    /// The name of its `.dwo` file, should its DWARF be split.
    pub split_file: Text,
    /// The entries to describe even if nothing refers to them.
    pub roots: Vec<EntryId>,
}

/// A part of [`DebugInfo::text`], without a zero byte.
#[derive(Clone, Copy, Default, Debug)]
pub struct Text {
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Default, Debug)]
pub struct File {
    pub directory: Text,
    pub name: Text,
}

/// A debugging information entry (DIE).
#[derive(Clone, Default, Debug)]
pub struct DebugEntry {
    pub tag: u16,
    /// `None` at the top level. No chain of parents is longer than [`DebugEntry::MAX_DEPTH`].
    pub parent: PackedOption<EntryId>,
    /// Of a function's definition, or of a global variable.
    pub unit: PackedOption<UnitId>,
    pub attributes: Vec<(u16, Attribute)>,
    /// Those that must be described with it, in order. Each has this entry as its parent.
    pub children: Vec<EntryId>,
}

impl DebugEntry {
    pub const MAX_DEPTH: usize = 256;

    pub fn attribute(&self, name: u16) -> Option<Attribute> {
        self.attributes.iter().find(|&&(other, _)| other == name).map(|&(_, value)| value)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Attribute {
    Flag,
    Unsigned(u64),
    Signed(i64),
    Text(Text),
    File(FileId),
    Entry(EntryId),
    /// The place of a virtual base, whose distance lies so many bytes before the object's virtual table.
    VirtualBase(u64),
    /// An index in the virtual table.
    VirtualSlot(u64),
}

/// A place in the source program: LLVM's `DILocation`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SourcePlace {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
    /// The function or, within it, the innermost block that declares something.
    pub scope: EntryId,
    /// The call, if that function was inlined before graver saw it. The chain may be endless.
    pub inlined_at: PackedOption<PlaceId>,
}

/// A local variable of the source, or a fragment of one, in one function or in one inlined copy of that.
#[derive(Clone, Copy, Debug)]
pub struct LocalVariable {
    pub entry: EntryId,
    pub declared_at: SourcePlace,
    /// Of its declaration. It tells which calls the variable was inlined for.
    pub loc: Loc,
    /// Its bytes within the whole. A size of zero is unknown.
    pub offset: u32,
    pub size: u32,
    pub whole_size: u32,
    /// More than one binding may speak of these bytes.
    pub is_reassigned: bool,
}

impl LocalVariable {
    pub fn is_fragment(&self) -> bool {
        self.size != self.whole_size
    }

    /// For two parts of one variable.
    pub fn overlaps(&self, other: &LocalVariable) -> bool {
        let starts_before_end = |a: &LocalVariable, b: &LocalVariable| a.offset < b.offset.saturating_add(b.size);
        !self.is_fragment() || !other.is_fragment() || starts_before_end(self, other) && starts_before_end(other, self)
    }
}

/// An operation of a DWARF location expression, on 64 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ExpressionStep {
    Load,
    Add(u64),
    Apply(Arithmetic, u64),
}

/// Each has the number of DWARF's operation.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Arithmetic {
    And = 0x1a,
    Multiply = 0x1e,
    Or = 0x21,
    ShiftLeft = 0x24,
    ShiftRight = 0x25,
    ShiftRightSigned = 0x26,
    Xor = 0x27,
}

pub type Steps = SmallVec<[ExpressionStep; 1]>;

/// One run of steps and then another. `None` if they are too many to be worth keeping.
pub fn join_steps(first: &[ExpressionStep], second: &[ExpressionStep]) -> Option<Steps> {
    const MAX_STEPS: usize = 8;
    let mut steps = Steps::from_slice(first);
    for &step in second {
        match (steps.last_mut(), step) {
            (Some(ExpressionStep::Add(sum)), ExpressionStep::Add(more)) => *sum = sum.wrapping_add(more),
            _ => steps.push(step),
        }
    }
    (steps.len() <= MAX_STEPS).then_some(steps)
}

impl DebugInfo {
    pub fn add_file(&mut self, path: &[u8]) -> FileId {
        let name = self.add_text(path);
        self.files.push(File { directory: Text::default(), name })
    }

    /// A unit for code that has only lines. A debugger takes it for C.
    pub fn add_unit(&mut self, main_file: FileId) -> UnitId {
        if self.units.is_empty() {
            self.version = 5;
        }
        let producer = self.add_text(b"graver");
        let main_file = self.files[main_file];
        self.units.push(SourceUnit { language: DW_LANG_C99, producer, main_file, ..SourceUnit::default() })
    }

    pub fn add_function(&mut self, unit: UnitId, name: &[u8], file: FileId, line: u32) -> EntryId {
        let attributes = vec![
            (DW_AT_NAME, Attribute::Text(self.add_text(name))),
            (DW_AT_DECL_FILE, Attribute::File(file)),
            (DW_AT_DECL_LINE, Attribute::Unsigned(line.into())),
        ];
        self.entries.push(DebugEntry { tag: DW_TAG_SUBPROGRAM, unit: unit.into(), attributes, ..DebugEntry::default() })
    }

    pub fn add_text(&mut self, text: &[u8]) -> Text {
        let start = self.text.len() as u32;
        self.text.extend_from_slice(text);
        Text { start, end: self.text.len() as u32 }
    }

    /// The first unit takes what belongs to none.
    pub fn unit_of(&self, entry: EntryId) -> UnitId {
        self.entries[entry].unit.expand().unwrap_or(UnitId(0))
    }

    /// The name of the function that a scope lies in. Empty if it has none.
    pub fn function_name(&self, scope: EntryId) -> &[u8] {
        let mut enclosing = std::iter::successors(Some(scope), |&inner| self.entries[inner].parent.expand());
        let function = enclosing.find(|&entry| self.entries[entry].tag == DW_TAG_SUBPROGRAM);
        let attribute = |entry: Option<EntryId>, name: u16| self.entries[entry?].attribute(name);
        let declaration = match attribute(function, DW_AT_SPECIFICATION) {
            Some(Attribute::Entry(declaration)) => Some(declaration),
            _ => None,
        };
        match attribute(function, DW_AT_NAME).or(attribute(declaration, DW_AT_NAME)) {
            Some(Attribute::Text(name)) => self.text(name),
            _ => &[],
        }
    }

    pub fn text(&self, text: Text) -> &[u8] {
        &self.text[text.start as usize..text.end as usize]
    }
}
