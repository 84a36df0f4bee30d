//! Where an object's sections go in its pages: first code, then constants, then variables.
//!
//! The linker's own stubs and the unwind table share the code's pages, so a module without data takes one page.
//! Sections that a program can walk from a start symbol to an end symbol lie next to each other.

use std::collections::BTreeMap;

use graver_ir::{SecondaryMap, SymbolId};
use graver_object::{Definition, ObjectFile, Section, SectionId, SectionRole, Symbol, SymbolBinding};
use graver_platform::{SectionFlags, SectionKind, SymbolType};

use crate::machine::{Referent, decompose};
use crate::system::Key;
use crate::system::memory::page_size;
use crate::system::nonshared;
use crate::{LinkError, boundaries, structors};

/// All of an image must be within reach of a 32-bit distance.
const MAX_SIZE: usize = i32::MAX as usize;
/// Room for a jump or a thread-local descriptor, since only binding tells whether a symbol is thread-local.
const STUB_SIZE: u64 = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Segment {
    Code,
    Constants,
    /// The initial contents of each thread's block, and the zeros that follow them.
    ThreadData,
    ThreadZeros,
    Data,
    Zeros,
}

impl Segment {
    fn of(section: &Section) -> Result<Option<Segment>, LinkError> {
        let is_zero = section.kind == SectionKind::Zeros;
        let is_writable = section.has(SectionFlags::WRITABLE) && section.role != SectionRole::RelocatedConstants;
        let is_executable = section.has(SectionFlags::EXECUTABLE);
        if !section.has(SectionFlags::LOADED) {
            return Ok(None);
        }
        let segment = if section.has(SectionFlags::THREAD_LOCAL) {
            if is_zero { Segment::ThreadZeros } else { Segment::ThreadData }
        } else if is_executable && is_writable {
            return Err(mixed(section));
        } else if is_executable || section.role == SectionRole::UnwindTable {
            Segment::Code
        } else if !is_writable {
            Segment::Constants
        } else if is_zero {
            Segment::Zeros
        } else {
            Segment::Data
        };
        Ok(Some(segment))
    }

    /// The segment that suits the sections of both.
    fn join(self, other: Segment) -> Option<Segment> {
        match (self, other) {
            _ if self == other => Some(self),
            (Segment::Code | Segment::Constants, Segment::Code | Segment::Constants) => Some(Segment::Code),
            (
                Segment::Constants | Segment::Data | Segment::Zeros,
                Segment::Constants | Segment::Data | Segment::Zeros,
            ) => Some(Segment::Data),
            _ => None,
        }
    }
}

fn mixed(section: &Section) -> LinkError {
    let name = section.name.escape_ascii();
    LinkError::Unsupported(format!("the section `{name}`, which mixes code, variables or thread-local variables,"))
}

/// The section that defines a symbol, if it is left out of memory.
pub(crate) fn unloaded_home<'o>(object: &'o ObjectFile, symbol: &Symbol) -> Option<&'o Section> {
    let Definition::At(home, _) = symbol.definition else { return None };
    let section = &object.sections[home];
    (!section.has(SectionFlags::LOADED)).then_some(section)
}

/// The sections that are loaded, each with its segment, in the order that they have there.
fn arrange(object: &ObjectFile) -> Result<Vec<(Segment, SectionId)>, LinkError> {
    let mut arranged = Vec::with_capacity(object.sections.len());
    // The sections that get start and stop symbols, by name.
    let mut bounded: BTreeMap<&[u8], (Segment, Vec<SectionId>)> = BTreeMap::new();
    for (id, section) in &object.sections {
        structors::check(section)?;
        match Segment::of(section)? {
            Some(segment) if boundaries::is_identifier(&section.name) => {
                let (common, members) = bounded.entry(&section.name).or_insert((segment, Vec::new()));
                *common = common.join(segment).ok_or_else(|| mixed(section))?;
                members.push(id);
            }
            Some(segment) if !structors::is_list(section) => arranged.push((segment, id)),
            // A list of constructors or destructors is added below, in the order of priorities.
            Some(Segment::Constants | Segment::Data) => {}
            None if !structors::is_list(section) => {}
            Some(_) | None => return Err(mixed(section)),
        }
    }
    for (segment, members) in bounded.into_values() {
        arranged.extend(members.into_iter().map(|id| (segment, id)));
    }
    for list in structors::LISTS {
        arranged.extend(structors::sections(object, list).into_iter().map(|id| (Segment::Data, id)));
    }
    Ok(arranged)
}

/// The template of an image's thread-local variables.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux loads thread-local variables"))]
pub(crate) struct ThreadBlock {
    pub start: usize,
    /// The bytes after these are zero.
    pub initialized: usize,
    pub size: usize,
    pub align: usize,
}

/// Offsets from the start of the image.
#[derive(Default)]
pub(crate) struct Placement {
    pub sections: SecondaryMap<SectionId, usize>,
    pub commons: Vec<(SymbolId, usize)>,
    /// A jump and the address that it jumps through; for a thread-local variable, its descriptor.
    pub stubs: SecondaryMap<SymbolId, Option<u32>>,
    pub text_end: usize,
    /// The key of the thread-local block.
    pub block_key: usize,
    /// `__dso_handle`, and the functions that pass it on.
    pub handle: usize,
    pub code_end: usize,
    pub thread_block: Option<ThreadBlock>,
    pub constants_end: usize,
    /// Where the variables that start as zeros begin.
    pub data_end: usize,
    pub size: usize,
    pub align: usize,
}

impl Placement {
    pub fn new(object: &ObjectFile) -> Result<Placement, LinkError> {
        let page = page_size();
        let arranged = arrange(object)?;
        let mut placement = Placement { align: page, ..Placement::default() };
        placement.place_sections(object, &arranged, Segment::Code)?;
        placement.text_end = placement.size;
        placement.block_key = placement.reserve(size_of::<Key>() as u64, 8)?;
        placement.handle = placement.reserve(nonshared::SIZE as u64, 8)?;
        for &(_, section) in &arranged {
            placement.place_stubs(object, &object.sections[section])?;
        }
        placement.code_end = placement.reserve(0, page as u64)?;

        placement.place_sections(object, &arranged, Segment::Constants)?;
        placement.place_thread_block(object, &arranged)?;
        placement.constants_end = placement.reserve(0, page as u64)?;

        placement.place_sections(object, &arranged, Segment::Data)?;
        placement.data_end = placement.size;
        placement.place_sections(object, &arranged, Segment::Zeros)?;
        for (id, symbol) in &object.symbols {
            if let Definition::Common(align) = symbol.definition {
                let offset = placement.reserve(symbol.size, align.bytes())?;
                placement.commons.push((id, offset));
            }
        }
        Ok(placement)
    }

    fn place_sections(
        &mut self,
        object: &ObjectFile,
        arranged: &[(Segment, SectionId)],
        segment: Segment,
    ) -> Result<(), LinkError> {
        for &(_, id) in arranged.iter().filter(|&&(own, _)| own == segment) {
            let section = &object.sections[id];
            // Four zeros end an unwind table.
            let terminator = if section.role == SectionRole::UnwindTable { 4 } else { 0 };
            self.sections[id] = self.reserve(section.size + terminator, section.align.bytes())?;
        }
        Ok(())
    }

    fn place_stubs(&mut self, object: &ObjectFile, section: &Section) -> Result<(), LinkError> {
        for reloc in &section.relocs {
            let symbol = &object.symbols[reloc.symbol];
            if let Some(home) = unloaded_home(object, symbol) {
                let name = home.name.escape_ascii();
                return Err(LinkError::Unsupported(format!("using the section `{name}`, which is not loaded,")));
            }
            let may_be_far = symbol.definition == Definition::Undefined
                || symbol.binding == SymbolBinding::Weak
                || symbol.kind == SymbolType::IndirectFunction;
            let needs_stub = match decompose(reloc.kind).map(|(referent, _)| referent) {
                Some(Referent::Callee) => may_be_far,
                Some(Referent::Slot | Referent::Descriptor | Referent::VariableKey) => true,
                Some(Referent::Symbol | Referent::BlockKey | Referent::OffsetInBlock) => false,
                None => {
                    let name = object.reloc_name(reloc.kind).expect("an object has only relocations with names");
                    return Err(LinkError::Unsupported(format!("the relocation {name}")));
                }
            };
            if needs_stub && self.stubs[reloc.symbol].is_none() {
                self.stubs[reloc.symbol] = Some(self.reserve(STUB_SIZE, 8)? as u32);
            }
        }
        Ok(())
    }

    fn place_thread_block(&mut self, object: &ObjectFile, arranged: &[(Segment, SectionId)]) -> Result<(), LinkError> {
        let sections =
            arranged.iter().filter(|(segment, _)| matches!(segment, Segment::ThreadData | Segment::ThreadZeros));
        let Some(align) = sections.map(|&(_, id)| object.sections[id].align.bytes()).max() else { return Ok(()) };
        let start = self.reserve(0, align)?;
        self.place_sections(object, arranged, Segment::ThreadData)?;
        let initialized = self.size - start;
        self.place_sections(object, arranged, Segment::ThreadZeros)?;
        self.thread_block = Some(ThreadBlock { start, initialized, size: self.size - start, align: align as usize });
        Ok(())
    }

    fn reserve(&mut self, size: u64, align: u64) -> Result<usize, LinkError> {
        // The padding takes pages too, and the pool has no run of 4 GiB.
        if align > MAX_SIZE as u64 {
            return Err(LinkError::Unsupported("an alignment of 2 GiB or more".into()));
        }
        let offset = self.size.next_multiple_of(align as usize);
        self.size = offset.saturating_add(size as usize);
        self.align = self.align.max(align as usize);
        if self.size > MAX_SIZE {
            return Err(LinkError::Unsupported("a module of 2 GiB or more".into()));
        }
        Ok(offset)
    }
}
