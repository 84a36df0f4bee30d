//! Reads the assembler's output back into statements. Whatever it holds is carried over, or is a reason to
//! assemble the statement in its place.

use std::collections::HashMap;

use graver_codegen::inline_asm::{
    Assembled, AssembledPart, Declaration, InPlace, LabelDefinition, PartHome, PartReferent, PartReloc, StatementText,
};
use graver_ir::{Align, Visibility};
use graver_object::elf::{read_reloc_kind, read_section_flags, read_section_kind};
use graver_platform::{Arch, RelocKind, SectionFlags, SymbolType};
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use object::{
    Architecture, Endianness, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget,
    SectionIndex, elf,
};

/// With a statement's number, this names its section, and with a subsection's number after that, the subsection.
pub const SECTION_PREFIX: &str = ".graver.text.";
/// With a statement's number, this labels its end.
pub const END_PREFIX: &str = "graver.end.";
/// A section that refers to each declared symbol, since the assembler drops a weak one that nothing uses.
pub const MENTIONS: &str = ".graver.mentions";
/// The most that padding within a function gives.
const MAX_ALIGN_IN_LINE: u64 = 256;
const MALFORMED: &str = "that gives a malformed object file";
const ENDS_ELSEWHERE: &str = "that ends in another section than it starts in";
const STOPS: &str = "that stops the assembler";

type AssembledFile<'d> = ElfFile64<'d, Endianness>;
type AssembledSection<'d, 'f> = ElfSection64<'d, 'f, Endianness>;
/// The statement and the part that each section becomes.
type Places = HashMap<SectionIndex, (usize, usize)>;

/// An error completes "inline assembly …".
pub fn statements(bytes: &[u8], arch: Arch, sources: &[&StatementText]) -> Result<Vec<Assembled>, String> {
    let file = AssembledFile::parse(bytes).map_err(|_| "that gives no 64-bit ELF file")?;
    let mut sections = Vec::new();
    for section in file.sections() {
        if let Some((statement, home)) = home_of(&section, sources)? {
            sections.push((statement, home, section));
        }
    }
    sections.sort_by(|(statement, home, _), (other_statement, other_home, _)| {
        (statement, home).cmp(&(other_statement, other_home))
    });

    let mut statements: Vec<Vec<AssembledPart>> = sources.iter().map(|_| Vec::new()).collect();
    let mut places = Places::new();
    for (statement, home, section) in &sections {
        places.insert(section.index(), (*statement, statements[*statement].len()));
        statements[*statement].push(contents(section, home.clone())?);
    }
    read_symbols(&file, &places, &sources[0].declared, &mut statements)?;
    for (_, _, section) in &sections {
        let (statement, part) = places[&section.index()];
        statements[statement][part].relocs = relocations(&file, arch, section, &places)?;
    }
    let assembled = |(&source, parts): (&&StatementText, _)| {
        let declarations = source.declared.iter().map(|name| declaration(&file, &places, name));
        let declarations = declarations.collect::<Result<_, String>>()?;
        let frame_table = frame_table(&file, source)?;
        Ok(Assembled { source: source.clone(), parts, declarations, frame_table, in_place: None })
    };
    sources.iter().zip(statements).map(assembled).collect()
}

/// Reads the one statement of a file that has other assembly too. An error completes "inline assembly …".
pub fn measurement(
    bytes: &[u8],
    source: &StatementText,
    reason: String,
    borrowed: Vec<String>,
) -> Result<Assembled, String> {
    let file = AssembledFile::parse(bytes).map_err(|_| "that gives no 64-bit ELF file")?;
    let section = file.section_by_name(&format!("{SECTION_PREFIX}0.0")).ok_or(STOPS)?;
    let end = file.symbol_by_name(&format!("{END_PREFIX}0")).ok_or(STOPS)?;
    if end.section_index() != Some(section.index()) {
        return Err(ENDS_ELSEWHERE.into());
    }
    let mut in_line = contents(&section, PartHome::InLine)?;
    in_line.size = end.address();
    in_line.bytes.truncate(in_line.size as usize);
    let undefined = file.symbols().filter(|symbol| symbol.is_undefined());
    let referents =
        undefined.filter_map(|symbol| Some(PartReferent::named(symbol.name_bytes().ok()?, false))).collect();
    let used_sections = file.sections().filter(|section| section.size() > 0);
    let sections = used_sections.filter_map(|section| section.name_bytes().ok().map(Box::from)).collect();
    Ok(Assembled {
        source: source.clone(),
        parts: vec![in_line],
        declarations: Vec::new(),
        frame_table: frame_table(&file, source)?,
        in_place: Some(InPlace { reason, referents, sections, borrowed }),
    })
}

/// Whether a relocation asks for the slot of a number. The assembler drops a name that stands for one.
pub fn has_slot_without_symbol(bytes: &[u8], arch: Arch) -> bool {
    let Ok(file) = AssembledFile::parse(bytes) else { return false };
    let is_such = |reloc: Relocation| match (reloc.target(), reloc.flags()) {
        (RelocationTarget::Absolute, RelocationFlags::Elf { r_type }) => {
            matches!(read_reloc_kind(arch, r_type), Some(RelocKind::Got(_)))
        }
        _ => false,
    };
    file.sections().any(|section| section.relocations().any(|(_, reloc)| is_such(reloc)))
}

/// Such a statement has had a run of its own.
fn frame_table(file: &AssembledFile, source: &StatementText) -> Result<Vec<u8>, String> {
    if source.frame_directives.is_empty() {
        return Ok(Vec::new());
    }
    let section = file.section_by_name(".eh_frame").ok_or(MALFORMED)?;
    Ok(section.data().map_err(|_| MALFORMED)?.to_vec())
}

fn declaration(file: &AssembledFile, places: &Places, name: &str) -> Result<Declaration, String> {
    let refusal = || format!("that declares `{name}`, which is not a global label or another file's symbol");
    let symbol = file.symbol_by_name(name).filter(|symbol| !symbol.is_local()).ok_or_else(refusal)?;
    let entry = symbol.elf_symbol();
    let visibility = match entry.st_visibility() {
        elf::STV_DEFAULT => Visibility::Default,
        elf::STV_HIDDEN => Visibility::Hidden,
        elf::STV_PROTECTED => Visibility::Protected,
        _ => return Err(refusal()),
    };
    let plain_type = match entry.st_type() {
        elf::STT_NOTYPE => Some(SymbolType::Unknown),
        elf::STT_FUNC => Some(SymbolType::Function),
        elf::STT_OBJECT => Some(SymbolType::Variable),
        _ => None,
    };
    let place = symbol.section_index().and_then(|index| places.get(&index));
    let definition = match (place, plain_type) {
        (Some(&(_, part)), Some(kind)) if symbol.is_weak() || entry.st_bind() == elf::STB_GLOBAL => {
            Some(LabelDefinition { part, offset: symbol.address(), size: symbol.size(), kind })
        }
        _ if symbol.is_undefined() => None,
        _ => return Err(refusal()),
    };
    Ok(Declaration { name: name.as_bytes().into(), is_weak: symbol.is_weak(), visibility, definition })
}

/// The statement that a section belongs to, and where it goes. `None` if the assembler added it by itself.
fn home_of(section: &AssembledSection, sources: &[&StatementText]) -> Result<Option<(usize, PartHome)>, String> {
    let name = section.name().map_err(|_| MALFORMED)?;
    if let Some((statement, subsection)) = name.strip_prefix(SECTION_PREFIX).and_then(|rest| rest.split_once('.'))
        && let (Ok(statement), Ok(subsection)) = (statement.parse(), subsection.parse())
        && statement < sources.len()
    {
        let home = if subsection == 0 { PartHome::InLine } else { PartHome::Subsection(subsection) };
        return Ok(Some((statement, home)));
    }
    let header = section.elf_section_header();
    let kind = header.sh_type(Endianness::Little);
    let flags = header.sh_flags(Endianness::Little);
    let is_named = |source: &&StatementText| source.text.windows(name.len()).any(|window| window == name.as_bytes());
    let is_implicit = match name {
        MENTIONS => true,
        ".eh_frame" => !sources[0].frame_directives.is_empty() && !sources.iter().any(is_named),
        ".text" | ".data" | ".bss" => section.size() == 0,
        // Some assemblers note which instructions they have seen.
        ".note.gnu.property" => !sources.iter().any(is_named),
        // A group shows in the flags of its members.
        _ => [elf::SHT_SYMTAB, elf::SHT_STRTAB, elf::SHT_RELA, elf::SHT_GROUP].contains(&kind),
    };
    if is_implicit {
        return Ok(None);
    }
    if sources.len() > 1 || matches!(name, ".text" | ".eh_frame") {
        return Err(format!("that adds to the section `{name}`"));
    }
    match (read_section_kind(kind), read_section_flags(flags)) {
        (Some(kind), Some(flags)) if !flags.contains(SectionFlags::THREAD_LOCAL) => {
            Ok(Some((0, PartHome::Section { name: name.as_bytes().into(), kind, flags })))
        }
        _ => Err(format!("with a group, a link, thread-local data or a special type in the section `{name}`")),
    }
}

fn contents(section: &AssembledSection, home: PartHome) -> Result<AssembledPart, String> {
    let align = section.align().max(1);
    if !align.is_power_of_two() {
        return Err(MALFORMED.into());
    }
    if home == PartHome::InLine && align > MAX_ALIGN_IN_LINE {
        return Err(format!("that aligns to more than {MAX_ALIGN_IN_LINE} bytes"));
    }
    let bytes = section.data().map_err(|_| MALFORMED)?.to_vec();
    Ok(AssembledPart { home, bytes, size: section.size(), align: Align::new(align), ..AssembledPart::default() })
}

/// Finds the data among instructions, and checks that each statement ends where its part in line does.
fn read_symbols(
    file: &AssembledFile,
    places: &Places,
    declared: &[String],
    statements: &mut [Vec<AssembledPart>],
) -> Result<(), String> {
    let mut has_ended = vec![false; statements.len()];
    let mut mappings = Vec::new();
    for symbol in file.symbols() {
        let name = symbol.name().map_err(|_| MALFORMED)?;
        if !has_default_attributes(&symbol) && !declared.iter().any(|known| known == name) {
            return Err(format!("that changes the binding, the visibility or the type of `{name}`"));
        }
        let place = symbol.section_index().and_then(|index| places.get(&index).copied());
        if let Some(statement) = name.strip_prefix(END_PREFIX).and_then(|number| number.parse::<usize>().ok()) {
            if place != Some((statement, 0)) || statements[statement][0].home != PartHome::InLine {
                return Err(ENDS_ELSEWHERE.into());
            }
            if symbol.address() != statements[statement][0].size {
                return Err("that leaves a literal pool or a subsection in the path of execution".into());
            }
            has_ended[statement] = true;
        } else if let (Some(place), "$d" | "$x", Architecture::Aarch64) = (place, name, file.architecture()) {
            mappings.push((place, symbol.address(), name == "$d"));
        }
    }
    mappings.sort_unstable();
    for ((statement, part), offset, is_data) in mappings {
        let AssembledPart { data, size, .. } = &mut statements[statement][part];
        match data.last_mut().filter(|last| last.end == *size) {
            Some(open) if !is_data => open.end = offset,
            None if is_data => data.push(offset..*size),
            _ => {}
        }
    }
    if has_ended.contains(&false) { Err(STOPS.into()) } else { Ok(()) }
}

/// Whether a symbol is a plain reference or a plain label.
fn has_default_attributes(symbol: &ElfSymbol64<Endianness>) -> bool {
    let entry = symbol.elf_symbol();
    let is_plain = if symbol.is_undefined() {
        entry.st_bind() == elf::STB_GLOBAL && [elf::STT_NOTYPE, elf::STT_TLS].contains(&entry.st_type())
    } else {
        entry.st_bind() == elf::STB_LOCAL && ![elf::STT_GNU_IFUNC, elf::STT_TLS].contains(&entry.st_type())
    };
    is_plain && entry.st_visibility() == elf::STV_DEFAULT
}

fn relocations(
    file: &AssembledFile,
    arch: Arch,
    section: &AssembledSection,
    places: &Places,
) -> Result<Vec<PartReloc>, String> {
    let (statement, _) = places[&section.index()];
    let mut relocs = Vec::new();
    for (offset, reloc) in section.relocations() {
        let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) = (reloc.target(), reloc.flags()) else {
            return Err("that has a relocation without a symbol".into());
        };
        if offset > section.size() {
            return Err("that has a relocation outside itself".into());
        }
        let symbol = file.symbol_by_index(index).map_err(|_| MALFORMED)?;
        let name = symbol.name_bytes().map_err(|_| MALFORMED)?;
        let mut addend = reloc.addend();
        let target = match symbol.section_index().and_then(|index| places.get(&index)) {
            Some(&(owner, part)) if owner == statement && symbol.is_local() => {
                // On AArch64 a GOT entry holds the symbol plus the addend, but GNU ld assumes a zero addend.
                let folded = if arch == Arch::Aarch64 { std::mem::take(&mut addend) } else { 0 };
                PartReferent::Place { part, offset: symbol.address().wrapping_add_signed(folded) }
            }
            _ if symbol.is_local() => return Err("that refers to a label or a number outside itself".into()),
            _ => PartReferent::named(name, symbol.elf_symbol().st_type() == elf::STT_TLS),
        };
        let kind = read_reloc_kind(arch, r_type).ok_or(MALFORMED)?;
        relocs.push(PartReloc { offset: offset as u32, kind, target, addend });
    }
    Ok(relocs)
}
