//! `graver diff`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use graver_driver::{ErrorKind, Session};
use graver_ir::Loc;

use crate::files::{self, InputFile};
use crate::{Result, error, report};

const DETAILS: &str = "\
Local names, comments, and the order of functions, blocks and phi entries don't count.
The exit status is 0 if the modules are equal, 1 if they differ, and 2 for trouble.

Examples:
  graver diff before.ll after.ll
  graver diff --function main program.ll program.bc";

/// Compare two modules structurally, and show the first difference in each function
#[derive(Args)]
#[command(after_help = DETAILS)]
pub struct Diff {
    /// LLVM IR, or - for standard input
    left: PathBuf,
    /// The module to compare it with
    right: PathBuf,
    /// Compare only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
}

const COLUMN_WIDTH: usize = 58;

impl Diff {
    pub fn run(self) -> ExitCode {
        match self.are_equal() {
            Ok(true) => ExitCode::SUCCESS,
            Ok(false) => ExitCode::from(1),
            Err(error) => {
                report(&error);
                ExitCode::from(2)
            }
        }
    }

    fn are_equal(&self) -> Result<bool> {
        let inputs = [InputFile::open(&self.left)?, InputFile::open(&self.right)?];
        let [left, right] = inputs.each_ref().map(|input| Session::read(input.bytes()).map_err(input.blame()));
        let left = left?;
        let right = right?;
        let only = self.function.as_deref();
        let mut symbols = left.module.symbols.values().chain(right.module.symbols.values());
        if let Some(name) = only
            && !symbols.any(|symbol| *symbol.name == *name.as_bytes())
        {
            return Err(error(ErrorKind::Invalid, format!("neither module has a `{name}`")));
        }
        let left = (&left.module, &left.bodies);
        let right = (&right.module, &right.bodies);
        let differences = graver_ir::compare::modules(left, right, only.map(str::as_bytes));
        let lines = inputs.each_ref().map(|input| Lines::new(input.bytes()));
        let mut text = String::new();
        for difference in &differences {
            _ = writeln!(text, "{}", graver_driver::printable(difference.to_string().as_bytes()));
            let [left, right] = [0, 1].map(|side| lines[side].show(difference.locs[side]));
            if left.is_some() || right.is_some() {
                _ = writeln!(text, "{:COLUMN_WIDTH$} | {}", left.unwrap_or_default(), right.unwrap_or_default());
            }
        }
        files::write("-".as_ref(), text.as_bytes())?;
        Ok(differences.is_empty())
    }
}

struct Lines<'s> {
    text: &'s [u8],
    /// The offset of each line. Empty for bitcode.
    starts: Vec<usize>,
}

impl<'s> Lines<'s> {
    fn new(text: &'s [u8]) -> Lines<'s> {
        let breaks = text.iter().enumerate().filter(|&(_, &byte)| byte == b'\n').map(|(offset, _)| offset + 1);
        Lines {
            text,
            starts: if graver_llvm::is_bitcode(text) { Vec::new() } else { [0].into_iter().chain(breaks).collect() },
        }
    }

    fn show(&self, loc: Loc) -> Option<String> {
        let offset = loc.offset()?;
        let number = self.starts.partition_point(|&start| start <= offset);
        let start = self.starts[number.checked_sub(1)?];
        let end = self.starts.get(number).copied().unwrap_or(self.text.len());
        let line = self.text[start..end].trim_ascii();
        Some(format!("{number:6}: {}", graver_driver::printable(&line[..line.len().min(4 * COLUMN_WIDTH)])))
    }
}
