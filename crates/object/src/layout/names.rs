//! The entry that each of a module's symbols gets, and the symbols that code refers to only by name.

use std::borrow::Cow;

use graver_ir::{Diagnostic, Linkage, Module, RuntimeFn, SymbolId, SymbolKind, Variable, Visibility};
use graver_platform::{ObjectFormat, SymbolType};

use super::{ObjectBuilder, OutputForm};
use crate::model::{Symbol, SymbolBinding};

/// A symbol's entry before it has a place.
pub(super) fn declare<'m>(
    module: &Module,
    id: SymbolId,
    symbol: &'m graver_ir::Symbol,
    format: ObjectFormat,
) -> Result<Symbol<'m>, Diagnostic> {
    if symbol.name.contains(&0) || symbol.section.as_ref().is_some_and(|name| name.contains(&0)) {
        return Err(Diagnostic::new(symbol.loc, "a name in an object file can't contain a zero byte"));
    }
    // A leading 1 asks for the name as it is.
    let mut entry = Symbol::undefined(match &*symbol.name {
        [] | [1] => format!("__unnamed_{}", id.as_u32()).into_bytes().into(),
        [1, name @ ..] => name.into(),
        name => mangled(name, format),
    });
    let is_label = matches!(symbol.kind, SymbolKind::Label { .. });
    entry.binding = match symbol.linkage {
        _ if is_label => SymbolBinding::Local,
        Linkage::Internal | Linkage::Private => SymbolBinding::Local,
        Linkage::External | Linkage::AvailableExternally | Linkage::Common => SymbolBinding::Global,
        Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::Weak | Linkage::WeakOdr | Linkage::ExternWeak => {
            SymbolBinding::Weak
        }
    };
    entry.visibility = symbol.visibility;
    entry.kind = match &symbol.kind {
        SymbolKind::Variable(Variable { tls: Some(_), .. }) => SymbolType::ThreadLocal,
        SymbolKind::Variable(_) if symbol.is_defined() => SymbolType::Variable,
        SymbolKind::Function(_) if symbol.is_defined() => SymbolType::Function,
        _ => SymbolType::Unknown,
    };
    // A private function keeps its name, for profilers.
    let is_nameless = symbol.linkage == Linkage::Private && symbol.as_function().is_none();
    // Only an entry in the symbol table tells the linker for Mach-O to keep a definition.
    let needs_entry = format == ObjectFormat::MachO && symbol.is_retained_by_linker;
    entry.is_temporary = is_label || is_nameless && !needs_entry;
    // A hidden symbol binds within the library anyway, and `.weak` or objcopy may yet make it replaceable.
    let is_exported = symbol.linkage == Linkage::External && symbol.visibility != Visibility::Hidden;
    entry.is_final = !module.is_executable && symbol.is_dso_local && is_exported && symbol.comdat.is_none();
    Ok(entry)
}

/// What an object calls a name of C's.
fn mangled(name: &[u8], format: ObjectFormat) -> Cow<'_, [u8]> {
    match format.symbol_prefix() {
        [] => name.into(),
        prefix => [prefix, name].concat().into(),
    }
}

impl ObjectBuilder<'_> {
    pub(super) fn index_names(&mut self) {
        if self.by_name.is_empty() {
            let live = self.module.symbols.iter().filter(|(_, symbol)| !symbol.is_dead);
            self.by_name.extend(live.map(|(id, _)| (Box::from(&*self.object.symbols[id].name), id)));
        }
    }

    /// The symbol that inline assembly means by a name.
    pub fn named_symbol(&mut self, name: &[u8]) -> SymbolId {
        self.index_names();
        if let Some(&known) = self.by_name.get(name) {
            return known;
        }
        let runtime = self.runtime.iter().find(|&&(_, symbol)| *self.object.symbols[symbol].name == *name);
        let symbol = match runtime {
            Some(&(_, symbol)) if self.options.form != OutputForm::Memory => symbol,
            _ => self.object.symbols.push(Symbol::undefined(name.to_vec())),
        };
        self.by_name.insert(name.into(), symbol);
        symbol
    }

    pub(super) fn runtime_symbol(&mut self, function: RuntimeFn) -> SymbolId {
        if let Some(&(_, symbol)) = self.runtime.iter().find(|(known, _)| *known == function) {
            return symbol;
        }
        let name = self.object.platform.runtime_name(function.name()).as_bytes();
        let spelling = mangled(name, self.object.platform.format);
        let takes_declarations = self.options.form != OutputForm::Memory;
        // A local function of that name is the program's own business, and may do anything.
        let own = self.module.symbols.iter().find(|(_, s)| *s.name == *name && !s.is_dead && !s.linkage.is_local());
        let spelled_out = self.by_name.get(&*spelling).filter(|&&id| !self.object.symbols[id].is_local());
        let symbol = match (own, spelled_out) {
            (Some((id, own)), _) if own.is_defined() || takes_declarations => id,
            (_, Some(&id)) if takes_declarations => id,
            _ => self.object.symbols.push(Symbol { is_runtime: true, ..Symbol::undefined(spelling) }),
        };
        self.runtime.push((function, symbol));
        symbol
    }
}
