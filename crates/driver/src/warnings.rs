//! What a module asks to be told about its own compiled code.

use std::fmt;

use graver_codegen::CompiledFunction;
use graver_ir::analysis::Analyses;
use graver_ir::{Diagnostic, Function, Module, SymbolId};

use crate::printable;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum WarningKind {
    /// A call of a function with C's attribute `warning` has survived optimization.
    Attribute,
    FrameSize,
}

#[derive(Clone, Debug)]
pub struct Warning {
    pub kind: WarningKind,
    pub(crate) function: SymbolId,
    diagnostic: Diagnostic,
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&printable(self.diagnostic.to_string().as_bytes()))
    }
}

/// Reports the remaining calls of functions with C's attributes `error` and `warning`.
pub(crate) fn check_calls(
    module: &Module,
    function: SymbolId,
    f: &Function,
    analyses: &mut Analyses,
    warnings: &mut Vec<Warning>,
) -> Result<(), Diagnostic> {
    for (address, symbol) in f.symbols() {
        let callee = &module.symbols[symbol];
        let Some(complaint) = callee.as_function().and_then(|it| it.options.call_complaint.as_deref()) else {
            continue;
        };
        analyses.need_order(f);
        let calls = f.uses(address).filter(|&slot| f.is_direct_call(slot)).map(|slot| f.user(slot));
        for call in calls.filter(|&call| analyses.order(f).is_reachable(f.block(call))) {
            let name = String::from_utf8_lossy(&callee.name);
            let attribute = if complaint.is_error { "error" } else { "warning" };
            let message = format!("call of `{name}`, declared with the attribute `{attribute}`: {}", complaint.message);
            let diagnostic = Diagnostic::new(f.loc(call), message).in_function(&module.symbols[function].name);
            if complaint.is_error {
                return Err(diagnostic);
            }
            warnings.push(Warning { kind: WarningKind::Attribute, function, diagnostic });
        }
    }
    Ok(())
}

pub(crate) fn check_frame(module: &Module, function: SymbolId, code: &CompiledFunction) -> Option<Warning> {
    let symbol = &module.symbols[function];
    let limit = symbol.as_function()?.options.frame_limit?;
    if code.frame_bytes <= limit.into() {
        return None;
    }
    let message = format!("the stack frame of {} bytes exceeds the limit of {limit}", code.frame_bytes);
    let diagnostic = Diagnostic::new(symbol.loc, message).in_function(&symbol.name);
    Some(Warning { kind: WarningKind::FrameSize, function, diagnostic })
}
