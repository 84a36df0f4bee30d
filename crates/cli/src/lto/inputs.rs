//! The files that a linker has read: the fat objects among them, and the names that all else uses.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use graver_driver::ErrorKind;
use object::{Object, ObjectKind, ObjectSymbol};

use super::fat_object::{self, FatModule};
use crate::archive::{self, Member};
use crate::files::InputFile;
use crate::{Result, error};

pub struct LinkedFile {
    /// Canonical.
    pub path: PathBuf,
    /// As the linker found it.
    pub file_name: PathBuf,
    file: InputFile,
}

/// An object or an archive. An object is its own only member.
pub struct Container<'a> {
    pub file: &'a LinkedFile,
    pub is_archive: bool,
    pub members: Vec<Member<'a>>,
}

/// The names in the code that is linked as it is.
#[derive(Default)]
pub struct NativeNames<'a> {
    pub mentioned: HashSet<&'a [u8]>,
    /// The definitions that beat a weak one only by their place among the inputs: weak ones, and those in archives.
    pub rivals: HashSet<&'a [u8]>,
}

/// The inputs of a link, by what becomes of them.
#[derive(Default)]
pub struct Sorted<'a> {
    /// The fat objects that are compiled as one.
    pub replaced: Vec<&'a [u8]>,
    /// Other files, which the linker takes in any case.
    pub plain: Vec<&'a [u8]>,
    /// Other members of archives, which it takes only for a symbol.
    pub archived: Vec<&'a [u8]>,
}

/// The members of one input, by what becomes of them.
pub struct Parts<'a> {
    pub is_archive: bool,
    pub replaced: Vec<&'a [u8]>,
    pub kept: Vec<&'a [u8]>,
}

/// The global symbols of an object. Any other file has none.
#[derive(Default)]
struct Globals<'a> {
    defined: Vec<&'a [u8]>,
    /// Without weak references, which take no member from an archive.
    needed: Vec<&'a [u8]>,
}

/// Opens the files that `--trace` has printed. Linkers name a member as `ARCHIVE(MEMBER)` or as `(ARCHIVE)MEMBER`.
pub fn open_traced(trace: &[u8], args: &[OsString]) -> Result<Vec<LinkedFile>> {
    let mut paths = BTreeSet::new();
    for line in trace.split(|&byte| byte == b'\n') {
        let line = line.strip_prefix(b"trace: ").unwrap_or(line);
        let ends = (0..line.len()).rev().filter(|&at| matches!(line[at], b'(' | b')'));
        let inner = line.strip_prefix(b"(").unwrap_or(line);
        let candidates =
            [line].into_iter().chain(ends.map(|end| &inner[..end.saturating_sub(line.len() - inner.len())]));
        paths.extend(candidates.map(crate::system::path).find(|path| path.is_file()));
    }
    let mut seen = HashSet::new();
    // GNU ld names a member of a thin archive as if it were an input.
    for path in args.iter().map(Path::new).filter(|path| path.extension() == Some("a".as_ref()) && path.is_file()) {
        let file = InputFile::open(path)?;
        if file.bytes().starts_with(&object::archive::THIN_MAGIC) {
            let members = archive::members(path, file.bytes())?;
            seen.extend(members.iter().filter_map(|member| path.with_file_name(&member.name).canonicalize().ok()));
            paths.insert(path.to_owned());
        }
    }
    let mut files = Vec::new();
    for found in paths {
        let path = found.canonicalize().unwrap_or_else(|_| found.clone());
        if seen.insert(path.clone()) {
            let file_name = found.file_name().unwrap_or_default().into();
            files.push(LinkedFile { file: InputFile::open(&path)?, path, file_name });
        }
    }
    Ok(files)
}

impl LinkedFile {
    pub fn contents(&self) -> Result<Container<'_>> {
        let bytes = self.file.bytes();
        let is_archive = archive::is_archive(bytes);
        let whole = || vec![Member { name: self.path.display().to_string(), bytes: bytes.into() }];
        let members = if is_archive { archive::members(&self.path, bytes)? } else { whole() };
        Ok(Container { file: self, is_archive, members })
    }
}

pub fn fat_module<'a>(member: &'a Member) -> Option<FatModule<'a>> {
    fat_object::extract(&object::File::parse(&*member.bytes).ok().filter(|it| it.kind() == ObjectKind::Relocatable)?)
}

impl<'a> NativeNames<'a> {
    /// What a shared library uses is left out, since the linker exports that.
    pub fn add(&mut self, member: &'a Member, is_archived: bool) -> Result {
        if graver_llvm::is_bitcode(&member.bytes) {
            return Err(error(ErrorKind::Unsupported, format!("`{}` is bitcode for LLVM's linker", member.name)));
        }
        let Ok(file) = object::File::parse(&*member.bytes) else {
            // It may be a linker script.
            self.mentioned.extend(graver_ir::words(&member.bytes));
            return Ok(());
        };
        for symbol in file.symbols().filter(|symbol| symbol.is_global() && file.kind() == ObjectKind::Relocatable) {
            let versioned = symbol.name_bytes().unwrap_or_default();
            let name = versioned.split(|&byte| byte == b'@').next().unwrap_or_default();
            self.mentioned.insert(name);
            if (is_archived || symbol.is_weak()) && !symbol.is_undefined() {
                self.rivals.insert(name);
            }
        }
        Ok(())
    }
}

impl<'a> Globals<'a> {
    fn of(bytes: &'a [u8]) -> Globals<'a> {
        let mut globals = Globals::default();
        let Ok(file) = object::File::parse(bytes) else { return globals };
        for symbol in file.symbols().filter(|symbol| symbol.is_global() && file.kind() == ObjectKind::Relocatable) {
            let name = symbol.name_bytes().unwrap_or_default();
            if !symbol.is_undefined() {
                globals.defined.push(name);
            } else if !symbol.is_weak() {
                globals.needed.push(name);
            }
        }
        globals
    }
}

impl<'a> Sorted<'a> {
    /// A symbol of each member that the replaced objects took from an archive, and that `whole` no longer asks for.
    /// Such a member may be there for its constructors.
    pub fn lost_references(&self, whole: &[u8]) -> Vec<&'a [u8]> {
        let mut wanted: HashSet<&[u8]> = self.replaced.iter().flat_map(|&bytes| Globals::of(bytes).needed).collect();
        for &bytes in self.replaced.iter().chain(&self.plain) {
            for name in Globals::of(bytes).defined {
                wanted.remove(name);
            }
        }
        let still_wanted: HashSet<&[u8]> = Globals::of(whole).needed.into_iter().collect();
        let mut lost = Vec::new();
        for &bytes in &self.archived {
            let defined = Globals::of(bytes).defined;
            if !defined.iter().any(|&name| still_wanted.contains(name)) {
                lost.extend(defined.into_iter().find(|&name| wanted.contains(name)));
            }
        }
        lost
    }
}

/// A symbol that the second link may take from another input than the first did. `order` is that of the command line.
///
/// GNU ld searches an archive only for what the inputs before it need. The whole program stands in the place of its first
/// object, so it searches archives that a later object did not.
pub fn contested_reference<'a>(inputs: &[Parts<'a>], order: &[usize]) -> Option<&'a [u8]> {
    let last_replaced = order.iter().rposition(|&input| !inputs[input].replaced.is_empty())?;
    // Both map a name to the first archive that defines it.
    let mut offered: HashMap<&[u8], usize> = HashMap::new();
    let mut passed_over: HashMap<&[u8], usize> = HashMap::new();
    for &input in &order[..=last_replaced] {
        let parts = &inputs[input];
        for name in parts.replaced.iter().flat_map(|&bytes| Globals::of(bytes).needed) {
            if let Some(&archive) = offered.get(name) {
                passed_over.insert(name, archive);
            }
        }
        if parts.is_archive {
            for name in parts.kept.iter().flat_map(|&bytes| definitions(bytes)) {
                offered.entry(name).or_insert(input);
            }
        }
    }
    if passed_over.is_empty() {
        return None;
    }
    inputs.iter().enumerate().find_map(|(input, parts)| {
        let mut defined = parts.kept.iter().flat_map(|&bytes| definitions(bytes));
        defined.find(|&name| passed_over.get(name).is_some_and(|&archive| archive != input))
    })
}

/// What an object or a shared library defines for others.
fn definitions(bytes: &[u8]) -> Vec<&[u8]> {
    let Ok(file) = object::File::parse(bytes) else { return Vec::new() };
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let defined = symbols.filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    defined.filter_map(|symbol| symbol.name_bytes().ok()).collect()
}
