//! Fat objects: ordinary objects that also hold the bitcode that they were compiled from.
//!
//! One section has the bitcode, and linkers leave it out. Another has only a digest of that, and linkers keep it, so a
//! linked program lists the fat objects that went into it.

use graver_driver::{Compiled, Failure, Session};
use graver_ir::AssemblyNames;
use graver_object::Attachment;
use graver_opt::Level;
use object::{Object, ObjectSection, ObjectSymbol, SectionFlags};

use crate::profile::ProfileFiles;

const MODULE_SECTION: &str = ".graver.lto";
const ID_SECTION: &str = ".graver.lto.id";
/// With any other, the object counts as an ordinary one.
const MAGIC: &[u8] = b"graver lto 1\0";
const LEVELS: [Level; 3] = [Level::O1, Level::O2, Level::O3];

pub type Digest = [u8; 16];

/// How a module was compiled, beyond what its IR says.
#[derive(Clone)]
pub struct Recipe {
    pub level: Level,
    pub layout: graver_object::Options,
    pub uses_tls_descriptors: bool,
    pub profile: ProfileFiles,
}

pub struct FatModule<'a> {
    pub id: Digest,
    pub recipe: Recipe,
    pub bitcode: &'a [u8],
}

/// Has `compiled` carry its bitcode, unless it could not be linked with others without a change of meaning.
pub fn embed(compiled: &mut Compiled, recipe: &Recipe, bitcode: &[u8]) -> Result<(), Failure> {
    let Recipe { level, layout, uses_tls_descriptors, profile } = recipe;
    let Some(level) = LEVELS.iter().position(|it| it == level) else { return Ok(()) };
    let unit = Session::read(bitcode)?;
    let has_own_outputs = layout.split_dwarf.is_some() || layout.stack_sizes;
    // Only the command of a linker for ELF is understood.
    let is_elf = compiled.platform.format == graver_platform::ObjectFormat::Elf;
    if !is_elf || has_own_outputs || !AssemblyNames::of(&unit.module, &unit.bodies).is_self_contained() {
        return Ok(());
    }
    let plain = compiled.to_object()?;
    let code = digest_of_code(&object::File::parse(&*plain).expect("graver has written it"));
    let switches = [layout.function_sections, layout.data_sections, layout.zeros_in_data, *uses_tls_descriptors];
    let mut record = [MAGIC, &code, &[level as u8], &switches.map(u8::from)].concat();
    for path in [&profile.generate, &profile.used] {
        // The link may run in another folder.
        let path = path.as_ref().and_then(|path| std::path::absolute(path).ok()).unwrap_or_default();
        record.extend(path.as_os_str().as_encoded_bytes());
        record.push(0);
    }
    record.extend(bitcode);
    let id = md5::compute(&record).to_vec();
    compiled.attachments.push(Attachment { name: ID_SECTION, bytes: id, is_excluded: false });
    compiled.attachments.push(Attachment { name: MODULE_SECTION, bytes: record, is_excluded: true });
    Ok(())
}

/// `None` for an ordinary object, and for one that a tool such as `objcopy` or `ld -r` has changed since.
pub fn extract<'a>(file: &object::File<'a>) -> Option<FatModule<'a>> {
    let record = file.section_by_name(MODULE_SECTION)?.data().ok()?;
    let (code, rest) = record.strip_prefix(MAGIC)?.split_first_chunk()?;
    let id = md5::compute(record).0;
    if listed_modules(file) != [id] || *code != digest_of_code(file) {
        return None;
    }
    let (&level, rest) = rest.split_first()?;
    let (switches, rest) = rest.split_first_chunk::<4>()?;
    let [function_sections, data_sections, zeros_in_data, uses_tls_descriptors] = switches.map(|byte| byte != 0);
    let mut parts = rest.splitn(3, |&byte| byte == 0);
    let path = |bytes: &[u8]| (!bytes.is_empty()).then(|| crate::system::path(bytes));
    let recipe = Recipe {
        level: *LEVELS.get(usize::from(level))?,
        layout: graver_object::Options { function_sections, data_sections, zeros_in_data, ..Default::default() },
        uses_tls_descriptors,
        profile: ProfileFiles { generate: path(parts.next()?), used: path(parts.next()?) },
    };
    Some(FatModule { id, recipe, bitcode: parts.next()? })
}

/// The fat objects that a file was linked from, in the linker's order.
pub fn listed_modules<'a>(file: &object::File<'a>) -> &'a [Digest] {
    let list = file.section_by_name(ID_SECTION).and_then(|section| section.data().ok());
    list.unwrap_or_default().as_chunks().0
}

/// Of the sections that are loaded, and of the global symbols.
fn digest_of_code(file: &object::File) -> Digest {
    let mut digest = md5::Context::new();
    for section in file.sections() {
        let SectionFlags::Elf { sh_flags, .. } = section.flags() else { continue };
        if sh_flags.contains(object::elf::SHF_ALLOC) {
            digest.consume(section.name_bytes().unwrap_or_default());
            digest.consume(section.size().to_le_bytes());
            digest.consume(section.data().unwrap_or_default());
        }
    }
    for symbol in file.symbols().filter(ObjectSymbol::is_global) {
        digest.consume(symbol.name_bytes().unwrap_or_default());
        digest.consume([0, symbol.is_undefined().into(), symbol.is_weak().into(), symbol.scope() as u8]);
    }
    digest.finalize().0
}
