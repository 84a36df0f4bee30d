//! Where an object's sections go in its pages: first code, then constants, then variables.
//!
//! The linker's own stubs and the unwind table share the code's pages, so a module without data takes one page.

use graver_ir::{EntityRef, SecondaryMap, SymbolId};
use graver_object::{Definition, Object, Section, SectionId};
use object::elf;

use crate::LinkError;
use crate::machine::{HOST, Referent, STUB_SIZE};
use crate::pages::page_size;

/// All of an image must be within reach of a 32-bit distance.
const MAX_SIZE: usize = i32::MAX as usize;
const DESCRIPTOR_SIZE: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Code,
    Constants,
    Variables,
    /// The initial contents of each thread's block.
    Thread,
}

impl Part {
    pub fn of(section: &Section) -> Option<Part> {
        Some(match section {
            _ if !section.has(elf::SHF_ALLOC) => return None,
            _ if section.has(elf::SHF_TLS) => Part::Thread,
            _ if section.has(elf::SHF_EXECINSTR) || section.name == b".eh_frame" => Part::Code,
            _ if !section.has(elf::SHF_WRITE) || section.name.starts_with(b".data.rel.ro") => Part::Constants,
            _ => Part::Variables,
        })
    }
}

/// Offsets from the start of the image.
#[derive(Default)]
pub(crate) struct Placement {
    pub sections: SecondaryMap<SectionId, usize>,
    pub commons: Vec<(SymbolId, usize)>,
    /// A jump and the address that it jumps through; for a thread-local variable, its descriptor.
    pub stubs: SecondaryMap<SymbolId, Option<u32>>,
    /// The key of the thread-local block, and then the code of `atexit`.
    pub specials: usize,
    pub code_end: usize,
    pub thread_block: std::ops::Range<usize>,
    pub thread_align: usize,
    pub constants_end: usize,
    pub size: usize,
    pub align: usize,
}

impl Placement {
    pub fn new(object: &Object) -> Result<Placement, LinkError> {
        let page = page_size();
        let mut placement = Placement { align: page, ..Placement::default() };
        placement.place_sections(object, Part::Code)?;
        placement.specials = placement.reserve(3 * STUB_SIZE as u64, STUB_SIZE as u64)?;
        for reloc in object.sections.values().filter(|s| Part::of(s).is_some()).flat_map(|section| &section.relocs) {
            let stub_size = match (HOST.describe)(reloc.kind).map(|(referent, _)| referent) {
                Some(Referent::Callee) if object.symbols[reloc.symbol].definition == Definition::Undefined => STUB_SIZE,
                Some(Referent::Slot) => STUB_SIZE,
                Some(Referent::Descriptor | Referent::VariableKey) => DESCRIPTOR_SIZE,
                Some(_) => continue,
                None => return Err(LinkError::Unsupported(format!("the relocation number {}", reloc.kind.0))),
            };
            if placement.stubs[reloc.symbol].is_none() {
                placement.stubs[reloc.symbol] = Some(placement.reserve(stub_size as u64, 8)? as u32);
            }
        }
        placement.code_end = placement.reserve(0, page as u64)?;

        placement.place_sections(object, Part::Constants)?;
        let thread_sections = object.sections.values().filter(|section| Part::of(section) == Some(Part::Thread));
        placement.thread_align = thread_sections.map(|section| section.align.bytes()).max().unwrap_or(1) as usize;
        let thread_start = placement.reserve(0, placement.thread_align as u64)?;
        placement.place_sections(object, Part::Thread)?;
        placement.thread_block = thread_start..placement.size;
        placement.constants_end = placement.reserve(0, page as u64)?;

        placement.place_sections(object, Part::Variables)?;
        for (index, symbol) in object.symbols.values().enumerate() {
            if let Definition::Common(align) = symbol.definition {
                let offset = placement.reserve(symbol.size, align.bytes())?;
                placement.commons.push((SymbolId::new(index), offset));
            }
        }
        Ok(placement)
    }

    fn place_sections(&mut self, object: &Object, part: Part) -> Result<(), LinkError> {
        for (id, section) in object.sections.iter().filter(|(_, section)| Part::of(section) == Some(part)) {
            if part == Part::Code && section.has(elf::SHF_WRITE) {
                return Err(LinkError::Unsupported("a section with both code and variables".into()));
            }
            // Four zeros end an unwind table.
            let terminator = if section.name == b".eh_frame" { 4 } else { 0 };
            self.sections[id] = self.reserve(section.size + terminator, section.align.bytes())?;
        }
        Ok(())
    }

    fn reserve(&mut self, size: u64, align: u64) -> Result<usize, LinkError> {
        let offset = self.size.next_multiple_of(align as usize);
        (self.size, self.align) = (offset.saturating_add(size as usize), self.align.max(align as usize));
        if self.size > MAX_SIZE { Err(LinkError::Unsupported("a module of 2 GiB or more".into())) } else { Ok(offset) }
    }
}
