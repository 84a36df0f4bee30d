//! Debug information: what the source declares, and where in the source each instruction came from.
//!
//! It lies wholly beside the graph, which is why it can't change the code. A node's only link to it is its [`Loc`],
//! which its function's [`crate::Locations`] explain.
//! Declarations are DWARF's entries, with DWARF's numbers for tags and attributes, but as yet without addresses.

use cranelift_entity::{PrimaryMap, entity_impl, packed_option::PackedOption};
use smallvec::SmallVec;

use crate::{Loc, SymbolId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId(u32);
entity_impl!(EntryId, "entry");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlaceId(u32);
entity_impl!(PlaceId, "place");

#[derive(Clone, Default, Debug)]
pub struct DebugInfo {
    /// Of DWARF.
    pub version: u16,
    pub language: u16,
    pub producer: Text,
    pub main_file: File,
    pub files: PrimaryMap<FileId, File>,
    pub entries: PrimaryMap<EntryId, DebugEntry>,
    /// The entries to describe even if nothing refers to them.
    pub roots: Vec<EntryId>,
    /// The global variables that have a symbol.
    pub variables: Vec<(SymbolId, EntryId)>,
    pub places: PrimaryMap<PlaceId, SourcePlace>,
    pub text: Vec<u8>,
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
    pub attributes: Vec<(u16, Attribute)>,
    /// Those that must be described with it, in order. Each has this entry as its parent.
    pub children: Vec<EntryId>,
}

impl DebugEntry {
    pub const MAX_DEPTH: usize = 256;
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
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct SourcePlace {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
    /// The function or, within it, the innermost block that declares something.
    pub scope: EntryId,
    /// The call, if that function was inlined before graver saw it. The chain may be endless.
    pub inlined_at: PackedOption<PlaceId>,
}

/// A variable that lives in memory.
#[derive(Clone, Debug)]
pub struct LocalVariable {
    pub entry: EntryId,
    pub declared_at: SourcePlace,
    pub home: VariableHome,
    /// From the address of its home to its own.
    pub steps: SmallVec<[ExpressionStep; 1]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum VariableHome {
    /// The `Alloca` with this location.
    Stack(Loc),
    /// The parameter that is the `n`th of those passed as a copy in memory.
    Argument(u32),
}

/// An operation of a DWARF location expression.
#[derive(Clone, Copy, Debug)]
pub enum ExpressionStep {
    Load,
    Add(u64),
}

impl DebugInfo {
    pub fn text(&self, text: Text) -> &[u8] {
        &self.text[text.start as usize..text.end as usize]
    }
}
