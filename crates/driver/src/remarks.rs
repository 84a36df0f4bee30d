//! Remarks as users see them.

use graver_ir::Module;
use graver_opt::Remark;

use crate::error::TextPosition;
use crate::{Source, printable, reader};

/// Puts remarks in the form that editors know: `file:line:column: remark: message`.
pub struct RemarkPrinter<'a> {
    module: &'a Module,
    source: Source<'a>,
    /// Of a source that is text. Empty for bitcode.
    line_starts: Vec<usize>,
}

impl<'a> RemarkPrinter<'a> {
    pub fn new(module: &'a Module, source: Source<'a>) -> RemarkPrinter<'a> {
        let mut line_starts = Vec::new();
        if !reader::is_bitcode(source.bytes) {
            line_starts.push(0);
            line_starts.extend((1..=source.bytes.len()).filter(|&after| source.bytes[after - 1] == b'\n'));
        }
        RemarkPrinter { module, source, line_starts }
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
        let Source { name, bytes } = self.source;
        match remark.position.offset() {
            Some(offset) if !self.line_starts.is_empty() => {
                let line = self.line_starts.partition_point(|&start| start <= offset);
                let start = self.line_starts[line - 1];
                format!("{name}:{line}:{}", TextPosition::find(&bytes[start..], offset - start).column)
            }
            _ => name.into(),
        }
    }
}
