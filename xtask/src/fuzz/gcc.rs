//! GCC's run-time tests. They are under the GPL, so they come from Debian's package and are never part of this project.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xtask::{cache, command, matching, output};

use crate::setup;

const TORTURE: &str = "gcc.c-torture/execute";
/// A test without a `dg-do` is run in these folders, and only compiled in the others.
const RUN_BY_DEFAULT: [&str; 2] = [TORTURE, "gcc.dg/vect"];
const OTHER_FOLDERS: [&str; 7] = [
    "gcc.dg/vect",
    "gcc.dg/torture",
    "gcc.dg/tree-ssa",
    "g++.dg/torture",
    "g++.dg/eh",
    "g++.dg/coroutines",
    "gcc.target/i386",
];
/// Tests whose outcome no compiler promises.
const UNDEFINED: [&str; 2] = [
    // They never set their second operand.
    "gcc.target/i386/avx512*-vpunpck*-2.c",
    // It expects the processor's flags to last from one statement to the next.
    "gcc.target/i386/writeeflags-1.c",
];

/// The starts of the options that bear on what a test means. Most others steer GCC's passes.
#[rustfmt::skip]
const MEANINGFUL_OPTIONS: &[&str] = &[
    "-D", "-std=", "-m", "-fwrapv", "-fno-strict-aliasing", "-fno-strict-overflow", "-fgnu89-inline", "-ffast-math",
    "-ffinite-math-only", "-fno-signed-zeros", "-frounding-math", "-fno-math-errno", "-fopenmp-simd", "-fexceptions",
    "-fshort-", "-fsigned-", "-funsigned-", "-fno-builtin", "-fno-inline", "-fpic", "-fPIC", "-fstack-protector",
    "-fstack-clash-protection", "-fcf-protection", "-fomit-frame-pointer", "-fno-omit-frame-pointer", "-pthread",
];
/// Those among them that clang lacks, and that only tune.
#[rustfmt::skip]
const TUNING_OPTIONS: &[&str] = &[
    "-mtune", "-mfpmath=", "-mno-prefer-avx128", "-mprefer-avx128", "-maccumulate-", "-mno-accumulate-", "-mbranch-cost=",
    "-minline-", "-mstringop-", "-mmemcpy-", "-mmemset-", "-mpreferred-stack", "-mincoming-stack", "-m8bit-idiv", "-mstv",
    "-mno-stv", "-mavx256-split-", "-mno-avx256-split-", "-mmove-max=", "-mstore-max=", "-fno-inline-",
];

pub fn torture_tests() -> Result<Vec<PathBuf>> {
    let folder = testsuite()?.join(TORTURE);
    Ok([matching(&folder, "*.c"), matching(&folder, "ieee/*.c")].concat())
}

pub fn other_tests() -> Result<Vec<PathBuf>> {
    let root = testsuite()?;
    let undefined = UNDEFINED.map(|pattern| matching(&root, pattern)).concat();
    let mut tests = Vec::new();
    for folder in OTHER_FOLDERS {
        for source in matching(&root.join(folder), "**/*.[cC]") {
            if !undefined.contains(&source) && is_run(&read(&source)?, RUN_BY_DEFAULT.contains(&folder)) {
                tests.push(source);
            }
        }
    }
    Ok(tests)
}

/// What clang needs to know of a test.
pub fn flags_of(source: &Path) -> Result<Vec<String>> {
    let text = read(source)?;
    let mut flags: Vec<String> = Vec::new();
    let is_in = |folder: &str| source.to_string_lossy().contains(folder);
    if is_in("g++.dg") {
        flags.push(if is_in("coroutines") { "-std=gnu++20" } else { "-std=gnu++17" }.into());
    } else {
        flags.extend(super::case::OLD_C.map(String::from));
    }
    let starts_with_any = |word: &str, starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
    let is_kept = |word: &&str| starts_with_any(word, MEANINGFUL_OPTIONS) && !starts_with_any(word, TUNING_OPTIONS);
    flags.extend(options(&text).filter(is_kept).map(String::from));
    Ok(flags)
}

/// The words of `dg-options` and `dg-additional-options`, except those that are for another architecture.
fn options(text: &str) -> impl Iterator<Item = &str> {
    let directives =
        text.lines().filter_map(|line| line.split_once("dg-options").or(line.split_once("dg-additional-options")));
    directives.flat_map(|(_, arguments)| {
        let (words, selector) = arguments.split_once("target ").unwrap_or((arguments, ""));
        let is_for_all = selector.is_empty() || selector.contains("x86_64");
        let words = words.split([' ', '\t', '"', '{', '}']);
        words.filter(move |word| is_for_all || !word.starts_with("-m") && !word.starts_with("-D"))
    })
}

fn is_run(text: &str, by_default: bool) -> bool {
    match text.split_once("dg-do") {
        Some((_, action)) => action.trim_start().starts_with("run") && !action.lines().next().is_some_and(is_foreign),
        None => by_default && text.contains("main"),
    }
}

/// Whether a selector lists triples, such as `mips*-*-*`, and x86-64 is not among them.
fn is_foreign(selector: &str) -> bool {
    let mut triples = selector.split([' ', '"', '{', '}']).filter(|word| word.contains("-*-")).peekable();
    let is_list = triples.peek().is_some() && selector.contains("target") && !selector.contains("{ ! \"");
    is_list && !triples.any(|triple| triple.starts_with("x86_64") || triple.starts_with('*'))
}

fn read(source: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(source)?).into_owned())
}

fn testsuite() -> Result<PathBuf> {
    let folder = cache().join("gcc-testsuite");
    if !folder.exists() {
        setup::install_missing(&[("gcc-12-source", "/usr/src/gcc-12"), ("xz-utils", "xz")])?;
        let archive =
            matching("/usr/src/gcc-12".as_ref(), "gcc-*.tar.xz").pop().context("gcc-12-source has no archive")?;
        fs::create_dir_all(cache())?;
        let draft = tempfile::tempdir_in(cache())?;
        // Tests include files from the folders above their own.
        let members = [TORTURE, "gcc.dg", "g++.dg", "gcc.target/i386"].map(|it| format!("*/gcc/testsuite/{it}"));
        output(
            command!("tar", "-xf", archive, "-C", draft.path(), "--strip-components=2", "--wildcards").args(members),
        )?;
        fs::rename(draft.path().join("testsuite"), &folder)?;
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_for_other_architectures_are_left_out() {
        let text =
            "/* { dg-options \"-O2 -mavx\" } */\n/* { dg-additional-options \"-mieee -fwrapv\" { target alpha* } } */";
        let flags: Vec<&str> = options(text).filter(|word| word.starts_with('-')).collect();
        assert_eq!(flags, ["-O2", "-mavx", "-fwrapv"]);
    }

    #[test]
    fn tests_for_other_architectures_are_left_out() {
        let runs = |selector: &str| is_run(&format!("/* {{ dg-do run {selector} }} */"), false);
        assert!(!runs("{ target mips*-*-* }"));
        assert!(runs("{ target i?86-*-* x86_64-*-* }"));
        assert!(runs("{ target *-*-linux* }"));
        assert!(runs("{ target { ! \"m68k*-*-*\" } }"));
        assert!(runs("{ xfail mips*-*-* }"));
    }
}
