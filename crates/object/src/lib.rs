//! Lays out a module's compiled functions and data as an [`ObjectFile`]: sections, symbols and relocations, with unwind
//! and exception tables. An object is then written as a file of its platform's format or as assembly, or linked in memory.
//!
//! This crate is internal to graver and makes no promise of stability.

mod assembly;
mod coff;
mod dwarf;
pub mod elf;
mod exceptions;
mod frame_directives;
mod frame_state;
mod groups;
mod layout;
mod limits;
mod machine;
mod macho;
mod model;
mod parts;
mod sections;
mod stack_maps;
mod statements;
mod unwind;

pub use assembly::{Disassembler, Instruction, Names};
pub use layout::{Compression, ModuleCode, Options, OutputForm, SplitDwarf};
pub use model::{
    Attachment, Definition, FunctionList, ListPart, ObjectFile, Reloc, Section, SectionId, SectionRole, Symbol,
    SymbolBinding,
};
