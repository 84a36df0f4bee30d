//! A module's symbols and data. Function bodies are kept apart, in [`Bodies`], so that threads can each change one
//! while all read the module.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use graver_platform::Platform;

use crate::debug::DebugInfo;
use crate::values::IntRange;
use crate::{
    AliasTags, Align, CodeOptions, FnAttrs, Function, FunctionOptions, Loc, ManagedSettings, Operation, RangeId,
    Signature,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(u32);
entity_impl!(SymbolId, "symbol");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComdatId(u32);
entity_impl!(ComdatId, "comdat");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CpuId(u32);
entity_impl!(CpuId, "cpu");

/// The body of each defined function that is still needed.
pub type Bodies = SecondaryMap<SymbolId, Option<Box<Function>>>;

/// Each function that has a body, with it.
pub fn defined(bodies: &Bodies) -> impl Iterator<Item = (SymbolId, &Function)> {
    bodies.iter().filter_map(|(symbol, body)| Some((symbol, body.as_deref()?)))
}

pub fn defined_mut(bodies: &mut Bodies) -> impl Iterator<Item = (SymbolId, &mut Function)> {
    bodies.iter_mut().filter_map(|(symbol, body)| Some((symbol, body.as_deref_mut()?)))
}

#[derive(Clone, Default, Debug)]
pub struct Module {
    pub source_name: Box<[u8]>,
    /// How many [positions](Loc) its inputs have. Each has one for each byte, and one for its end.
    pub position_count: usize,
    pub triple: Option<String>,
    pub data_layout: Option<String>,
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    pub comdats: PrimaryMap<ComdatId, Comdat>,
    pub cpus: PrimaryMap<CpuId, Cpu>,
    pub alias_tags: std::sync::Arc<AliasTags>,
    pub ranges: PrimaryMap<RangeId, IntRange>,
    pub constructors: Vec<Structor>,
    pub destructors: Vec<Structor>,
    /// Module-level assembly.
    pub assembly: Vec<u8>,
    /// The code will be part of an executable, not of a shared library.
    pub is_executable: bool,
    pub options: CodeOptions,
    /// The commands that made the module, for the section `.GCC.command.line`.
    pub command_lines: Vec<Box<[u8]>>,
    /// The compilers that made the module, for the section `.comment`.
    pub producers: Vec<Box<[u8]>>,
    /// The libraries that the linker should add, for the section `.deplibs`.
    pub dependent_libraries: Vec<Box<[u8]>>,
    /// Arguments for the linker, in groups that belong together.
    pub linker_options: Vec<Vec<Box<[u8]>>>,
    pub debug: Option<Box<DebugInfo>>,
    pub managed: ManagedSettings,
    /// The least count that its profile takes for hot.
    pub hot_count: Option<u64>,
    /// The variable that instrumentation counts in. No pointer of the program's reaches it.
    pub counters: Option<SymbolId>,
    /// It was made of several modules, or is a whole program.
    pub is_linked: bool,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: Box<[u8]>,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// The input says that the symbol resolves within the linked image. See [`Symbol::binds_locally`].
    pub is_dso_local: bool,
    pub dll_storage: DllStorage,
    /// Only the contents matter, not the address.
    pub is_unnamed_addr: bool,
    /// Listed in `llvm.used` or `llvm.compiler.used`.
    pub is_retained: bool,
    /// Listed in `llvm.used`, so the linker must keep it too.
    pub is_retained_by_linker: bool,
    /// Nothing refers to the symbol any more, so it is neither printed nor emitted.
    pub is_dead: bool,
    pub align: Option<Align>,
    pub section: Option<Box<[u8]>>,
    pub comdat: Option<ComdatId>,
    pub loc: Loc,
}

#[derive(Clone, Debug)]
pub enum SymbolKind {
    Function(FunctionDecl),
    Variable(Variable),
    Alias {
        target: SymbolId,
        offset: i64,
    },
    Ifunc {
        resolver: SymbolId,
    },
    /// The address of the block of `function` that carries this label. If there is no such block any more, any
    /// address but null.
    Label {
        function: SymbolId,
    },
}

#[derive(Clone, Default, Debug)]
pub struct FunctionDecl {
    pub signature: Signature,
    pub attrs: FnAttrs,
    pub options: FunctionOptions,
    pub cpu: Option<CpuId>,
    pub personality: Option<SymbolId>,
    /// Constant data that lies just before the entry.
    pub prefix: Option<Box<Variable>>,
    pub is_defined: bool,
    pub operation: Option<Box<Operation>>,
    /// If its code was generated before the module was planned, and its body is gone: the symbols that it refers to.
    pub code_references: Box<[SymbolId]>,
}

#[derive(Clone, Default, Debug)]
pub struct Variable {
    /// In bytes. For a declaration, that of its declared type.
    pub size: u64,
    /// `None` for a declaration.
    pub init: Option<Data>,
    pub is_constant: bool,
    pub is_externally_initialized: bool,
    pub tls: Option<TlsModel>,
}

impl Variable {
    /// In bytes. It also bounds an `Alloca`.
    pub const MAX_SIZE: u64 = 1 << 46;
}

/// An initializer, flattened.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Data {
    /// Without trailing zeros: the rest of the variable is zero. So are the bytes under a relocation.
    pub bytes: Vec<u8>,
    /// By rising offset.
    pub relocs: Vec<DataReloc>,
}

impl Data {
    /// Drops the zeros at the end of the bytes.
    pub fn trim(&mut self) {
        self.bytes.truncate(self.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
    }
}

/// `size` bytes at `offset` hold `target + addend - base`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct DataReloc {
    pub offset: u64,
    pub size: u8,
    pub target: SymbolId,
    pub addend: i64,
    pub base: Option<SymbolId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Linkage {
    #[default]
    External,
    Internal,
    Private,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Common,
    ExternWeak,
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Internal | Linkage::Private)
    }

    /// The definition may be dropped if nothing in the module refers to it.
    pub fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Linkage::AvailableExternally | Linkage::LinkOnce | Linkage::LinkOnceOdr)
    }

    /// The linker may choose a definition that behaves differently, so this one may not be inlined or read.
    pub fn is_interposable(self) -> bool {
        matches!(self, Linkage::LinkOnce | Linkage::Weak | Linkage::Common | Linkage::ExternWeak)
    }

    /// This very definition will run, so what is inferred from its optimized body holds.
    pub fn is_exact(self) -> bool {
        self.is_local() || self == Linkage::External
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

/// Whether a symbol crosses the border of a library on Windows.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum DllStorage {
    #[default]
    Default,
    Import,
    Export,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum TlsModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Comdat {
    pub name: Box<[u8]>,
    /// The linker keeps one group of this name; otherwise it keeps them all.
    pub deduplicates: bool,
    /// The one that it keeps is the largest.
    pub prefers_largest: bool,
}

/// A function's `target-cpu` and `target-features`, which only a target can read.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct Cpu {
    pub name: String,
    pub features: String,
}

/// A function that runs before or after `main`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Structor {
    pub priority: u32,
    pub function: SymbolId,
    /// It runs only if the linker keeps this symbol.
    pub key: Option<SymbolId>,
}

impl Structor {
    /// That of one that asks for none. Lower priorities come first.
    pub const DEFAULT_PRIORITY: u32 = 65535;
}

impl Module {
    /// A module without symbols, into which a [`crate::Mover`] can take this one's.
    pub fn empty_like(&self) -> Module {
        Module {
            source_name: self.source_name.clone(),
            triple: self.triple.clone(),
            data_layout: self.data_layout.clone(),
            is_executable: self.is_executable,
            options: self.options.clone(),
            managed: self.managed,
            ..Module::default()
        }
    }

    /// How another module declares one of this one's symbols. It holds no id.
    pub(crate) fn declaration_of(&self, id: SymbolId) -> Symbol {
        let symbol = &self.symbols[id];
        let aliasee = self.aliasee(id);
        let kind = match &aliasee.kind {
            SymbolKind::Function(function) => SymbolKind::Function(FunctionDecl {
                signature: function.signature.clone(),
                attrs: function.attrs,
                options: function.options.clone(),
                cpu: None,
                personality: None,
                prefix: None,
                is_defined: false,
                operation: if function.is_defined { None } else { function.operation.clone() },
                code_references: Box::default(),
            }),
            // An alias may lie anywhere in its variable, so it has no size.
            SymbolKind::Variable(variable) => {
                let size = if symbol.as_variable().is_some() { variable.size } else { 0 };
                SymbolKind::Variable(Variable { size, init: None, ..*variable })
            }
            SymbolKind::Alias { .. } | SymbolKind::Ifunc { .. } | SymbolKind::Label { .. } => {
                SymbolKind::Function(FunctionDecl::default())
            }
        };
        let keeps_linkage = symbol.linkage.is_local() || symbol.linkage == Linkage::ExternWeak;
        Symbol {
            linkage: if keeps_linkage { symbol.linkage } else { Linkage::External },
            visibility: symbol.visibility,
            is_dso_local: symbol.binds_locally() && symbol.is_dso_local,
            dll_storage: if symbol.dll_storage == DllStorage::Import {
                DllStorage::Import
            } else {
                DllStorage::Default
            },
            is_unnamed_addr: symbol.is_unnamed_addr,
            align: symbol.align,
            loc: symbol.loc,
            ..Symbol::new(symbol.name.clone(), kind)
        }
    }

    /// Whether module-level assembly does more than comment.
    pub fn has_assembly(&self) -> bool {
        let mut lines = self.assembly.split(|&byte| byte == b'\n');
        lines.any(|line| !matches!(line.trim_ascii(), [] | [b'#', ..] | [b'/', b'/', ..]))
    }

    /// `None` if graver doesn't know the triple.
    pub fn platform(&self) -> Option<Platform> {
        Platform::of(self.triple.as_deref())
    }

    /// What the platform puts before a symbol's name, in objects and in assembly.
    pub fn symbol_prefix(&self) -> &'static [u8] {
        self.platform().map_or(&[][..], |platform| platform.format.symbol_prefix())
    }

    /// A module without a triple is for the host.
    pub fn is_for_x86_64(&self) -> bool {
        self.triple.as_deref().unwrap_or(std::env::consts::ARCH).starts_with("x86_64")
    }

    /// The processor that a function asks for.
    #[inline]
    pub fn cpu_of(&self, function: SymbolId) -> Option<CpuId> {
        self.symbols[function].as_function()?.cpu
    }

    /// What each function that the object defines asks for.
    pub fn cpus_in_use(&self) -> impl Iterator<Item = Option<CpuId>> {
        let definitions = self.symbols.values().filter(|symbol| symbol.is_defined() && !symbol.is_dead);
        definitions.filter_map(|symbol| Some(symbol.as_function()?.cpu))
    }

    /// The symbol itself or, for an alias, the one at the end of its chain.
    pub fn aliasee(&self, mut symbol: SymbolId) -> &Symbol {
        while let SymbolKind::Alias { target, .. } = self.symbols[symbol].kind {
            symbol = target;
        }
        &self.symbols[symbol]
    }

    /// Whether the symbol is a thread-local variable, or an alias of one.
    pub fn is_thread_local(&self, symbol: SymbolId) -> bool {
        self.aliasee(symbol).as_variable().is_some_and(|variable| variable.tls.is_some())
    }
}

impl Symbol {
    pub fn new(name: impl Into<Box<[u8]>>, kind: SymbolKind) -> Symbol {
        Symbol {
            name: name.into(),
            kind,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            is_dso_local: false,
            dll_storage: DllStorage::Default,
            is_unnamed_addr: false,
            is_retained: false,
            is_retained_by_linker: false,
            is_dead: false,
            align: None,
            section: None,
            comdat: None,
            loc: Loc::UNKNOWN,
        }
    }

    #[inline]
    pub fn as_function(&self) -> Option<&FunctionDecl> {
        if let SymbolKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    #[inline]
    pub fn as_variable(&self) -> Option<&Variable> {
        if let SymbolKind::Variable(variable) = &self.kind { Some(variable) } else { None }
    }

    /// The initializer of a variable, or the prefix of a function.
    pub fn data(&self) -> Option<&Data> {
        self.as_variable().or_else(|| self.as_function()?.prefix.as_deref())?.init.as_ref()
    }

    /// Whether this module's object file defines the symbol.
    pub fn is_defined(&self) -> bool {
        self.linkage != Linkage::AvailableExternally
            && match &self.kind {
                SymbolKind::Function(function) => function.is_defined,
                SymbolKind::Variable(variable) => variable.init.is_some(),
                SymbolKind::Alias { .. } | SymbolKind::Ifunc { .. } | SymbolKind::Label { .. } => true,
            }
    }

    /// Whether the symbol is at a fixed distance from the code, so that it needs no global offset table.
    pub fn binds_locally(&self) -> bool {
        self.linkage != Linkage::ExternWeak
            && !matches!(self.kind, SymbolKind::Ifunc { .. })
            && (self.is_dso_local || self.linkage.is_local() || self.visibility != Visibility::Default)
    }

    /// The contents of a variable that holds them for the whole run.
    pub fn constant_data(&self) -> Option<&Data> {
        let variable = self.as_variable()?;
        let is_fixed = variable.is_constant && !variable.is_externally_initialized && !self.linkage.is_interposable();
        if is_fixed { variable.init.as_ref() } else { None }
    }
}
