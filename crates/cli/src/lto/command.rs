//! A linker's command line: what it names, and how it reads once some of its inputs are compiled as one.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use graver_driver::ErrorKind;

use super::inputs::LinkedFile;
use crate::{Result, error};

/// With these, it matters which object a definition or a reference is in, or the output is not a whole program.
#[rustfmt::skip]
const OBSTACLES: [&str; 15] = [
    "r", "i", "Ur", "relocatable", "wrap", "defsym", "T", "script", "dT", "default-script", "just-symbols",
    "exclude-libs", "section-ordering-file", "allow-multiple-definition", "zmuldefs",
];

/// An input that holds some of the modules.
pub struct Replacement<'a> {
    pub file: &'a LinkedFile,
    /// The archive with its other members, if it is one.
    pub remainder: Option<PathBuf>,
}

/// The linker's own words, from its command line or from that of a C compiler.
pub fn linker_words(args: &[OsString]) -> impl Iterator<Item = &[u8]> {
    args.iter().flat_map(|arg| {
        let list = arg.as_encoded_bytes().strip_prefix(b"-Wl,");
        list.unwrap_or(arg.as_encoded_bytes()).split(move |&byte| byte == b',' && list.is_some())
    })
}

pub fn check(args: &[OsString]) -> Result {
    for word in linker_words(args).map(String::from_utf8_lossy) {
        let option = word.trim_start_matches('-').split('=').next().filter(|_| word.starts_with('-'));
        let is_obstacle = option.is_some_and(|name| OBSTACLES.contains(&name) || name.starts_with('T'));
        // `muldefs` is the value of `-z`.
        if is_obstacle || word == "muldefs" || word.starts_with('@') {
            return Err(error(ErrorKind::Unsupported, format!("the linker is given `{word}`")));
        }
    }
    let mut words = linker_words(args).filter(|word| *word != b"-Xlinker");
    while let Some(word) = words.next() {
        let Some(joined) = word.strip_prefix(b"-R") else { continue };
        let path = crate::system::path(if joined.is_empty() { words.next().unwrap_or_default() } else { joined });
        // With a file it means `--just-symbols`, and otherwise `-rpath`.
        if path.is_file() {
            return Err(error(ErrorKind::Unsupported, format!("the linker is given `-R {}`", path.display())));
        }
    }
    Ok(())
}

/// Whether the linker is told its output in a way that [`output`] doesn't read.
pub fn hides_output(args: &[OsString]) -> bool {
    let is_output = |word: &[u8]| match word.strip_prefix(b"--output") {
        Some(rest) => matches!(rest, [] | [b'=', ..]),
        None => word.starts_with(b"-o"),
    };
    let plain = args.iter().filter(|arg| *arg == "-o").count();
    linker_words(args).filter(|&word| is_output(word)).count() > plain
}

/// Whether the linker is to write a rule for make that lists its inputs.
pub fn lists_dependencies(args: &[OsString]) -> bool {
    linker_words(args).any(|word| word.starts_with(b"--dependency-file") || word.starts_with(b"-dependency-file"))
}

pub fn output(args: &[OsString]) -> &Path {
    let position = args.iter().rposition(|arg| arg == "-o");
    position.and_then(|position| args.get(position + 1)).map_or("a.out".as_ref(), Path::new)
}

/// Each argument with its value, and the position among `files` of the one that it names.
fn identify<'a>(args: &'a [OsString], files: &[&LinkedFile]) -> Vec<(&'a [OsString], Option<usize>)> {
    let mut identified = Vec::new();
    let mut rest = args;
    while let [first, later @ ..] = rest {
        let (length, position) = match (first.as_encoded_bytes(), later.first()) {
            (b"-o", Some(_)) => (2, None),
            (b"-l", Some(name)) => (2, find_library(name.as_encoded_bytes(), files)),
            ([b'-', b'l', name @ ..], _) => (1, find_library(name, files)),
            ([b'-', ..], _) => (1, None),
            _ => (1, find_path(first, files)),
        };
        identified.push((&rest[..length], position));
        rest = &rest[length..];
    }
    identified
}

/// The positions among `files` of those that the command line names, as often as it does and in its order.
pub fn order(args: &[OsString], files: &[&LinkedFile]) -> Vec<usize> {
    identify(args, files).into_iter().filter_map(|(_, position)| position).collect()
}

/// The arguments with `object` in the place of the first input that is replaced.
pub fn rewrite(args: &[OsString], replacements: &[Replacement], object: &Path) -> Result<Vec<OsString>> {
    let files: Vec<&LinkedFile> = replacements.iter().map(|it| it.file).collect();
    let mut is_found = vec![false; replacements.len()];
    let mut unplaced = Some(object);
    let mut rewritten = Vec::new();
    for (words, position) in identify(args, &files) {
        match position {
            Some(position) => {
                is_found[position] = true;
                rewritten.extend(unplaced.take().map(OsString::from));
                rewritten.extend(replacements[position].remainder.as_ref().map(OsString::from));
            }
            None => rewritten.extend_from_slice(words),
        }
    }
    match is_found.iter().position(|&is_found| !is_found) {
        Some(position) => {
            let path = replacements[position].file.path.display();
            Err(error(ErrorKind::Unsupported, format!("the command line doesn't plainly name `{path}`")))
        }
        None => Ok(rewritten),
    }
}

fn find_path(path: &OsStr, files: &[&LinkedFile]) -> Option<usize> {
    let path = Path::new(path).canonicalize().ok()?;
    files.iter().position(|file| file.path == path)
}

/// `None` also if several archives have the name.
fn find_library(name: &[u8], files: &[&LinkedFile]) -> Option<usize> {
    let file_name = name.strip_prefix(b":").map_or([b"lib", name, b".a"].concat(), Vec::from);
    let has_name = |file: &&LinkedFile| file.file_name.as_os_str().as_encoded_bytes() == file_name;
    files.iter().position(has_name).filter(|&first| files.iter().rposition(has_name) == Some(first))
}
