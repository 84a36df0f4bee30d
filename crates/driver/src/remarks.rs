//! Remarks as users see them.

use graver_ir::Module;
use graver_opt::Remark;

use crate::error::TextPosition;
use crate::{Source, printable, reader};

/// Puts remarks in the form that editors know: `file:line:column: remark: message`.
pub struct RemarkPrinter<'a> {
    module: &'a Module,
    sources: &'a [Source<'a>],
    /// Of each source that is text. Empty for bitcode.
    line_starts: Vec<Vec<usize>>,
}

impl<'a> RemarkPrinter<'a> {
    pub fn new(module: &'a Module, sources: &'a [Source<'a>]) -> RemarkPrinter<'a> {
        RemarkPrinter { module, sources, line_starts: sources.iter().map(line_starts).collect() }
    }

    pub fn print(&self, remark: &Remark) -> String {
        let function = String::from_utf8_lossy(&self.module.symbols[remark.function].name);
        let line = format!("{}: remark: {}, in function `{function}`", self.place_of(remark), remark.message);
        printable(line.as_bytes())
    }

    /// In the source program if debug information tells, or else in the IR.
    fn place_of(&self, remark: &Remark) -> String {
        if let (Some(place), Some(debug)) = (remark.place, &self.module.debug) {
            let file = String::from_utf8_lossy(debug.text(debug.files[place.file].name));
            return format!("{file}:{}:{}", place.line, place.column);
        }
        let Some((index, offset)) = Source::find(self.sources, remark.position) else {
            return self.sources[0].name.into();
        };
        let Source { name, bytes } = self.sources[index];
        let starts = &self.line_starts[index];
        match starts.partition_point(|&start| start <= offset) {
            0 => name.into(),
            line => {
                let start = starts[line - 1];
                format!("{name}:{line}:{}", TextPosition::find(&bytes[start..], offset - start).column)
            }
        }
    }
}

fn line_starts(source: &Source) -> Vec<usize> {
    if reader::is_bitcode(source.bytes) {
        return Vec::new();
    }
    (0..=source.bytes.len()).filter(|&offset| offset == 0 || source.bytes[offset - 1] == b'\n').collect()
}
