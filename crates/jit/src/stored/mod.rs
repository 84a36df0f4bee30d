//! Stored code: an object and its details as bytes, which a later process can link.
//!
//! | Bytes | Contents |
//! |---|---|
//! | 8 | [`MAGIC`] |
//! | 4 | [`VERSION`], low byte first |
//! | 4 | The CRC-32 of the rest |
//! | | The requirements, what the linker needs of the module, the details, the sections and the symbols |
//!
//! The checksum finds damage, not forgery: stored code is trusted as any other machine code is.

mod encoding;
mod schema;

use graver_ir::{Module, PrimaryMap};
use graver_object::{ObjectFile, Section, Symbol};
use graver_platform::{Arch, Platform};

use self::encoding::{Stored, read_bytes, write_bytes};
use crate::Details;

const MAGIC: &[u8; 8] = b"\x89graver\n";
/// Also of the agreements between generated code and the linker, such as how it finds thread-local variables.
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 16;

/// What a processor needs to run the code.
pub struct Requirements {
    pub arch: Arch,
    /// LLVM's names for them.
    pub features: Vec<String>,
}

#[derive(Debug)]
pub enum StoredError {
    NotStoredCode,
    Version(u32),
    Damaged,
}

impl std::fmt::Display for StoredError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            StoredError::NotStoredCode => write!(out, "this is not graver's stored code"),
            StoredError::Version(version) => write!(out, "the stored code has version {version}, not {VERSION}"),
            StoredError::Damaged => write!(out, "the stored code is damaged"),
        }
    }
}

/// The object must have been laid out for memory.
pub fn store(object: &ObjectFile, details: &Details, requirements: &Requirements) -> Vec<u8> {
    let contents: usize = object.sections.values().map(|it| it.bytes.len() + 12 * it.relocs.len()).sum();
    let mut bytes = Vec::with_capacity(contents + 32 * object.symbols.len());
    bytes.resize(HEADER_BYTES, 0);
    let out = &mut bytes;
    requirements.write(out);
    write_module(object.module, out);
    details.write(out);
    object.sections.len().write(out);
    object.sections.values().for_each(|section| write_section(section, out));
    object.symbols.len().write(out);
    object.symbols.values().for_each(|symbol| write_symbol(symbol, out));

    let (header, rest) = bytes.split_at_mut(HEADER_BYTES);
    header.copy_from_slice(&[&MAGIC[..], &VERSION.to_le_bytes(), &crc32fast::hash(rest).to_le_bytes()].concat());
    bytes
}

/// Calls `work` with what [`store`] was given.
pub fn with_stored<T>(
    bytes: &[u8],
    work: impl FnOnce(&ObjectFile, Details, &Requirements) -> T,
) -> Result<T, StoredError> {
    let rest = bytes.strip_prefix(MAGIC).ok_or(StoredError::NotStoredCode)?;
    let (&version, rest) = rest.split_first_chunk().ok_or(StoredError::Damaged)?;
    let (&checksum, rest) = rest.split_first_chunk().ok_or(StoredError::Damaged)?;
    if u32::from_le_bytes(version) != VERSION {
        return Err(StoredError::Version(u32::from_le_bytes(version)));
    }
    if u32::from_le_bytes(checksum) != crc32fast::hash(rest) {
        return Err(StoredError::Damaged);
    }
    read_contents(&mut { rest }, work).ok_or(StoredError::Damaged)
}

fn read_contents<T>(input: &mut &[u8], work: impl FnOnce(&ObjectFile, Details, &Requirements) -> T) -> Option<T> {
    let requirements = Requirements::read(input)?;
    let module = read_module(input)?;
    let details = Details::read(input)?;
    let sections = (0..usize::read(input)?).map(|_| read_section(input)).collect::<Option<PrimaryMap<_, _>>>()?;
    let symbols = (0..usize::read(input)?).map(|_| read_symbol(input)).collect::<Option<PrimaryMap<_, _>>>()?;
    if !input.is_empty() {
        return None;
    }
    let object = ObjectFile::from_parts(&module, Platform::linux(requirements.arch), sections, symbols);
    Some(work(&object, details, &requirements))
}

fn write_module(module: &Module, out: &mut Vec<u8>) {
    module.source_name.write(out);
    module.dependent_libraries.write(out);
    module.constructors.write(out);
    module.destructors.write(out);
    module.options.needs_executable_stack.write(out);
}

fn read_module(input: &mut &[u8]) -> Option<Module> {
    let mut module = Module {
        source_name: Stored::read(input)?,
        dependent_libraries: Stored::read(input)?,
        constructors: Stored::read(input)?,
        destructors: Stored::read(input)?,
        ..Module::default()
    };
    module.options.needs_executable_stack = Stored::read(input)?;
    Some(module)
}

fn write_section(section: &Section, out: &mut Vec<u8>) {
    write_bytes(&section.name, out);
    section.role.write(out);
    section.kind.write(out);
    section.flags.write(out);
    section.symbol.write(out);
    section.align.write(out);
    section.size.write(out);
    write_bytes(&section.bytes, out);
    section.relocs.write(out);
}

fn read_section(input: &mut &[u8]) -> Option<Section> {
    let name = read_bytes(input)?.to_vec();
    let role = Stored::read(input)?;
    let kind = Stored::read(input)?;
    let flags = Stored::read(input)?;
    let mut section = Section::empty(name, role, kind, flags, Stored::read(input)?);
    section.align = Stored::read(input)?;
    section.size = Stored::read(input)?;
    section.bytes = read_bytes(input)?.to_vec();
    section.relocs = Stored::read(input)?;
    Some(section)
}

fn write_symbol(symbol: &Symbol, out: &mut Vec<u8>) {
    write_bytes(&symbol.name, out);
    symbol.definition.write(out);
    symbol.size.write(out);
    symbol.kind.write(out);
    symbol.binding.write(out);
    symbol.visibility.write(out);
    symbol.is_runtime.write(out);
    symbol.is_temporary.write(out);
}

fn read_symbol<'a>(input: &mut &'a [u8]) -> Option<Symbol<'a>> {
    let mut symbol = Symbol::undefined(read_bytes(input)?);
    symbol.definition = Stored::read(input)?;
    symbol.size = Stored::read(input)?;
    symbol.kind = Stored::read(input)?;
    symbol.binding = Stored::read(input)?;
    symbol.visibility = Stored::read(input)?;
    symbol.is_runtime = Stored::read(input)?;
    symbol.is_temporary = Stored::read(input)?;
    Some(symbol)
}
