//! Tests of reading, printing and comparing, in one binary so that they link once.

mod compare;
mod formats;
mod linking;
mod manual;
mod promises;
mod refusals;
mod spellings;

use graver_ir::compare::Difference;
use graver_ir::{Bodies, Module};

fn read(source: impl AsRef<[u8]>) -> (Module, Bodies) {
    let source = source.as_ref();
    graver_llvm::read(source).unwrap_or_else(|error| panic!("{error}, at `{}`", line_at(source, error.loc())))
}

fn line_at(source: &[u8], loc: graver_ir::Loc) -> String {
    let offset = loc.offset().unwrap_or(0).min(source.len());
    let start = source[..offset].iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    let line = source[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
    String::from_utf8_lossy(&line[..line.len().min(200)]).trim().to_string()
}

fn differences(left: impl AsRef<[u8]>, right: impl AsRef<[u8]>) -> Vec<Difference> {
    let left = read(left);
    let right = read(right);
    graver_ir::compare::modules((&left.0, &left.1), (&right.0, &right.1), None)
}
