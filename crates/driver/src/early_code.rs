//! Which unoptimized functions get their code as soon as they are read, while they are still in the cache.
//!
//! At `-O0` the phases between reading and generating code only split coroutines, expand managed operations, inline what
//! is `alwaysinline`, and drop symbols. A function that meets none of that gets the same code either way.

use graver_codegen::CompiledFunction;
use graver_ir::{FnAttrs, Function, Linkage, Module, SymbolId};

use crate::Failure;

pub(crate) struct EarlyCode {
    /// A failure counts only if the function turns out to be needed.
    pub code: Result<Box<CompiledFunction>, Failure>,
    pub references: Box<[SymbolId]>,
}

pub(crate) fn is_possible(module: &Module, symbol: SymbolId, f: &Function) -> bool {
    // A statement of assembly may use what another defines.
    let has_assembly = f.inline_assembly().next().is_some();
    !f.is_managed()
        && !f.attrs.contains(FnAttrs::COROUTINE)
        && !has_assembly
        && !f.may_have_call_with(FnAttrs::ALWAYS_INLINE)
        && is_settled(module, symbol)
        && f.symbols().all(|(_, mentioned)| is_settled(module, mentioned))
}

/// Whether no later phase needs the symbol's body, or changes its declaration.
fn is_settled(module: &Module, symbol: SymbolId) -> bool {
    let symbol = &module.symbols[symbol];
    let is_rewritten =
        symbol.as_function().is_some_and(|it| it.attrs.contains(FnAttrs::ALWAYS_INLINE) || it.operation.is_some());
    !is_rewritten && symbol.linkage != Linkage::AvailableExternally
}

/// The symbols that must stay if the function does.
pub(crate) fn references(f: &Function) -> Box<[SymbolId]> {
    let labels = f.blocks().filter_map(|block| f.label(block));
    f.symbols().map(|(_, symbol)| symbol).chain(labels).collect()
}
