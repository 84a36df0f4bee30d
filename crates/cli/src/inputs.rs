//! The modules that a command compiles as one.

use std::path::{Path, PathBuf};

use clap::Args;
use graver_driver::{Input, Source};

use crate::Result;
use crate::files::InputFile;

#[derive(Args)]
pub struct Inputs {
    /// LLVM IR, or - for standard input; several modules are linked into one
    #[arg(value_name = "INPUT", required = true)]
    paths: Vec<PathBuf>,
    /// Make all definitions internal but these
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    export: Vec<String>,
}

impl Inputs {
    pub fn first(&self) -> &Path {
        &self.paths[0]
    }

    pub fn has_file(&self, path: &Path) -> bool {
        path != "-" && self.paths.iter().any(|input| input == path)
    }

    pub fn open(&self) -> Result<Vec<InputFile>> {
        self.paths.iter().map(|path| InputFile::open(path)).collect()
    }

    /// `entry` is exported too, if anything is.
    pub fn link<'s>(&self, sources: &[Source<'s>], entry: Option<&str>) -> Result<Input<'s>> {
        if let ([only], []) = (sources, &self.export[..]) {
            return Ok(Input::Source(only.bytes));
        }
        let mut unit = graver_driver::link_sources(sources)?;
        if !self.export.is_empty() {
            let names = self.export.iter().map(String::as_str).chain(entry);
            unit.export_only(names).map_err(graver_driver::Failure::unlocated)?;
        }
        Ok(Input::Unit(unit))
    }
}
