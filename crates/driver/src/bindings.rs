//! Which symbols a platform binds within the program or the library, whatever the module says.

use graver_ir::{DllStorage, FnAttrs, Linkage, Module, Symbol, SymbolKind};
use graver_platform::{ObjectFormat, Platform, RuntimeLibrary};

pub(crate) fn apply(module: &mut Module, platform: &Platform) {
    match platform.format {
        ObjectFormat::Elf => {}
        ObjectFormat::Coff => module.symbols.values_mut().for_each(|symbol| bind_on_windows(symbol, platform.library)),
        // Only a weak definition can give way to another library's.
        ObjectFormat::MachO => {
            for symbol in module.symbols.values_mut() {
                symbol.is_dso_local |= symbol.is_defined() && symbol.linkage == Linkage::External;
            }
        }
    }
}

/// Nothing is interposed. An import and a weak reference are reached through a slot, even by a call, and so is a variable
/// that MinGW may import without being told.
fn bind_on_windows(symbol: &mut Symbol, library: RuntimeLibrary) {
    let is_declared = !symbol.is_defined();
    let is_import = is_declared && symbol.dll_storage == DllStorage::Import;
    let may_be_import = is_declared && library == RuntimeLibrary::MinGw && symbol.as_variable().is_some();
    symbol.is_dso_local = !is_import && (symbol.is_dso_local || !may_be_import);
    if let SymbolKind::Function(function) = &mut symbol.kind
        && (is_import || symbol.linkage == Linkage::ExternWeak)
    {
        function.attrs |= FnAttrs::NON_LAZY_BIND;
    }
}
