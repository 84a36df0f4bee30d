//! The layout of a struct that a function returns, which its leaves alone don't tell.

use std::sync::Arc;

use graver_ir::{Diagnostic, Loc, ResultLayout, Type};

use super::{LlvmType, Result, Types, alignment};

/// The string attribute by which printed IR, whose structs are all flat, states a layout: the alignment and then the
/// offsets, separated by commas.
pub const RESULT_LAYOUT_KEY: &str = "graver-result-layout";

impl Types {
    /// `None` for the natural layout. `leaves` are those of `result`, and `stated` is the attribute's value.
    #[inline]
    pub(super) fn result_layout(
        &self,
        result: LlvmType,
        leaves: &[Type],
        stated: Option<&str>,
        loc: Loc,
    ) -> Result<Option<Arc<ResultLayout>>> {
        let layout = match (stated, result) {
            (Some(text), _) => parse(text, loc),
            (None, LlvmType::Aggregate(_)) if !leaves.is_empty() => Some(self.leaf_layout(result, loc)?),
            (None, _) => return Ok(None),
        };
        match layout {
            Some(layout) if layout == ResultLayout::natural(leaves) => Ok(None),
            Some(layout) if layout.suits(leaves) => Ok(Some(Arc::new(layout))),
            _ => Err(Diagnostic::new(loc, format!("\"{RESULT_LAYOUT_KEY}\" doesn't fit the function's results"))),
        }
    }

    fn leaf_layout(&self, aggregate: LlvmType, loc: Loc) -> Result<ResultLayout> {
        let mut offsets = Vec::new();
        self.for_each_leaf(aggregate, loc, |_, offset| offsets.push(offset))?;
        Ok(ResultLayout { offsets, align: self.layout(aggregate, loc)?.align })
    }
}

fn parse(text: &str, loc: Loc) -> Option<ResultLayout> {
    let mut numbers = text.split(',').map(|number| number.parse().ok());
    let align = alignment(numbers.next()??, loc).ok()?;
    Some(ResultLayout { offsets: numbers.collect::<Option<_>>()?, align })
}
