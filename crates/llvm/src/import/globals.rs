//! A global as a reader describes it.

use super::{ConstId, FunctionAttrs, KnownIntrinsic, LlvmType, Span};
use graver_ir::{CallConv, Loc, Symbol, SymbolId, SymbolKind, TlsModel, Variable};

/// A reader's own number for a global. The numbers are dense.
pub type GlobalId = u32;

/// What a global's name turned out to mean.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum GlobalMeaning {
    Symbol(SymbolId),
    Intrinsic(KnownIntrinsic),
    /// A list such as `llvm.used`.
    Special,
}

#[derive(Clone, Copy)]
pub enum GlobalKind {
    Function {
        ty: u32,
        conv: CallConv,
        /// In [`ModuleImporter::value_attrs`]: the result's, then each parameter's.
        value_attrs: Span,
        personality: Option<ConstId>,
        prefix: Option<ConstId>,
        is_defined: bool,
    },
    Variable {
        ty: LlvmType,
        init: Option<ConstId>,
        is_constant: bool,
        is_externally_initialized: bool,
        tls: Option<TlsModel>,
    },
    Alias(ConstId),
    Ifunc(ConstId),
}

impl GlobalKind {
    pub(super) fn is_declaration(&self) -> bool {
        matches!(self, GlobalKind::Function { is_defined: false, .. } | GlobalKind::Variable { init: None, .. })
    }
}

pub struct GlobalDefinition {
    pub global: GlobalId,
    /// Its kind is filled in from `entity`. A global without a name has an empty one.
    pub symbol: Symbol,
    pub entity: GlobalKind,
    pub attrs: FunctionAttrs,
    pub is_appending: bool,
}

impl GlobalDefinition {
    pub fn blank_symbol(loc: Loc) -> Symbol {
        Symbol { loc, ..Symbol::new([], SymbolKind::Variable(Variable::default())) }
    }
}
