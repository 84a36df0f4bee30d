//! What the linker must know of a module's code that its sections and symbols don't say.

use graver_codegen::{ManagedTables, UnwindStep};
use graver_ir::{CallConv, Module, SymbolId, Type};
use graver_object::ModuleCode;

use crate::lines::LineTable;

#[derive(Default)]
pub struct Details {
    pub(crate) managed: Vec<ManagedCode>,
    pub(crate) lines: LineTable,
}

/// A function that has stack maps or implicit null checks.
pub(crate) struct ManagedCode {
    pub symbol: SymbolId,
    pub conv: CallConv,
    pub results: Vec<Type>,
    pub tables: ManagedTables,
    pub unwind: Vec<(u32, UnwindStep)>,
    /// By rising offset.
    pub handlers: Vec<Handler>,
}

/// Calls from `start` up to `end` unwind to `landing_pad`. All three are offsets in the function.
pub(crate) struct Handler {
    pub start: u32,
    pub end: u32,
    pub landing_pad: u32,
}

impl Details {
    pub fn new(module: &Module, code: &ModuleCode) -> Details {
        let mut managed = Vec::new();
        for (symbol, function) in code.iter() {
            let Some(function) = function else { continue };
            let Some(tables) = &function.managed else { continue };
            let signature = &module.symbols[symbol].as_function().expect("only functions have code").signature;
            let handlers = function.handlers.iter();
            managed.push(ManagedCode {
                symbol,
                conv: signature.conv,
                results: signature.results.clone(),
                tables: ManagedTables::clone(tables),
                unwind: function.unwind.clone(),
                handlers: handlers
                    .map(|it| Handler { start: it.start, end: it.end, landing_pad: it.landing_pad })
                    .collect(),
            });
        }
        Details { managed, lines: LineTable::new(module, code) }
    }

    /// Whether the code counts on a handler of `SIGSEGV`.
    pub fn has_implicit_null_checks(&self) -> bool {
        self.managed.iter().any(|function| !function.tables.faults.is_empty())
    }
}
