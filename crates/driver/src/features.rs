//! Checks the names in a list of features that a user has written. A front end's own lists may be newer than graver.

use graver_ir::{Diagnostic, Loc};

const ALPHABET: &str = "abcdefghijklmnopqrstuvwxyz0123456789.-";
/// The search takes time in the square of the length.
const LONGEST_CORRECTED: usize = 24;

/// The form of each entry is left to the target.
pub(crate) fn check_names(list: &str, is_known: fn(&str) -> bool) -> Result<(), Diagnostic> {
    let mut names = list.split(',').filter_map(|entry| entry.trim().strip_prefix(['+', '-']));
    let Some(unknown) = names.find(|name| !is_known(name)) else { return Ok(()) };
    let error = Diagnostic::new(Loc::UNKNOWN, format!("unknown target feature `{unknown}`"));
    Err(match nearest(unknown, is_known) {
        Some(known) => error.with_help(format!("did you mean `{known}`?")),
        None => error.with_help("features have LLVM's names"),
    })
}

/// A known name that is at most two edits away, or else the longest that starts the name.
fn nearest(name: &str, is_known: fn(&str) -> bool) -> Option<String> {
    let name = name.to_ascii_lowercase();
    if !name.is_ascii() || name.len() > LONGEST_CORRECTED {
        return None;
    }
    let once = edits(&name);
    let twice = once.iter().flat_map(|edited| edits(edited));
    let prefixes = (3..name.len()).rev().map(|length| name[..length].to_owned());
    [name.clone()].into_iter().chain(once.iter().cloned()).chain(twice).chain(prefixes).find(|it| is_known(it))
}

/// The name with two letters swapped, or with one changed, added or left out.
fn edits(name: &str) -> Vec<String> {
    let spliced = |start: usize, end: usize, text: &str| [&name[..start], text, &name[end..]].concat();
    let letters = || (0..ALPHABET.len()).map(|index| &ALPHABET[index..=index]);
    let length = name.len();
    let swapped = (1..length).map(|at| spliced(at - 1, at + 1, &[&name[at..=at], &name[at - 1..at]].concat()));
    let shortened = (0..length).map(|at| spliced(at, at + 1, ""));
    let changed = (0..length).flat_map(|at| letters().map(move |letter| spliced(at, at + 1, letter)));
    let lengthened = (0..=length).flat_map(|at| letters().map(move |letter| spliced(at, at, letter)));
    swapped.chain(shortened).chain(changed).chain(lengthened).collect()
}
