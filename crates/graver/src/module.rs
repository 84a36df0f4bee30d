//! Modules, and the symbols in them.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};

use graver_driver::{Failure, Unit};
use graver_ir::{self as ir, DataReloc, Diagnostic, FnAttrs, Loc, SymbolId, SymbolKind, Verifier};
use graver_platform::Platform;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::builder::SourceFiles;
use crate::c_abi::CFunction;
use crate::origins::Origins;
use crate::signature::Checked;
use crate::types::alignment;
use crate::{Builder, Error, Global, Signature, mirror, misuse};

/// Functions and variables that are compiled together. It displays as LLVM IR.
#[derive(Clone)]
pub struct Module {
    pub(crate) unit: Box<Unit>,
    pub(crate) origins: Origins,
    pub(crate) names: FxHashMap<Box<[u8]>, SymbolId>,
    /// The functions that were declared with a C signature.
    pub(crate) c_functions: FxHashMap<SymbolId, CFunction>,
    /// The platform whose rules the builder has applied, if it has needed any.
    pub(crate) bound_platform: Option<Platform>,
    /// Where each builder was made that has not been finished.
    pub(crate) unfinished: BTreeMap<SymbolId, Loc>,
    pub(crate) source_files: SourceFiles,
    /// Tells this module's symbols from another's.
    pub(crate) stamp: u32,
}

/// A function or a global variable of one [`Module`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Symbol {
    id: SymbolId,
    stamp: u32,
}

/// What a module says of one of its symbols.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct SymbolInfo {
    /// Bytes that are not UTF-8 are replaced.
    pub name: String,
    /// It is a function or an alias of one, not a variable.
    pub is_function: bool,
    /// The module has its definition.
    pub is_defined: bool,
    /// Only its own module sees it.
    pub is_internal: bool,
}

mirror! {
    /// Who can see a definition.
    Linkage => ir::Linkage {
        "Other modules. This is the default." External => ir::Linkage::External,
        "Only its own module, so it may be inlined everywhere and dropped." Internal => ir::Linkage::Internal,
        "Other modules, whose own definition wins: in a `Jit`, if it came earlier." Weak => ir::Linkage::Weak,
        "Other modules, which may have an equal definition. Dropped if unused." Shared => ir::Linkage::LinkOnceOdr,
    }
}

mirror! {
    /// A promise or a wish about a function. A broken promise is undefined behaviour.
    Attribute => FnAttrs {
        "Inline it at every level of optimization." AlwaysInline => FnAttrs::ALWAYS_INLINE,
        "Never inline it." NoInline => FnAttrs::NO_INLINE,
        "It is seldom called." Cold => FnAttrs::COLD,
        "Keep a frame pointer in it." FramePointer => FnAttrs::FRAME_POINTER,
        "It never returns." NoReturn => FnAttrs::NO_RETURN,
        "No exception or panic leaves it." NoUnwind => FnAttrs::NO_UNWIND,
        "It may return twice, as `setjmp` does." ReturnsTwice => FnAttrs::RETURNS_TWICE,
        "It always returns, and writes no memory of its caller's." ReadOnly => FnAttrs::REMOVABLE,
        "As `ReadOnly`, and it reads none either." Pure => FnAttrs::REMOVABLE | FnAttrs::NO_READ,
        "Its calls have [stack maps](crate::managed), and it leaves the thread register alone." Managed => FnAttrs::GC,
        "It is `Managed`, and until it returns the thread register holds its first parameter: for entries from the host."
            SetsThread => FnAttrs::GC | FnAttrs::SETS_THREAD,
        "No collection and no walk of the stack happens during a call of it." NoSafepoint => FnAttrs::GC_LEAF,
    }
}

pub(crate) fn names_of(module: &ir::Module) -> FxHashMap<Box<[u8]>, SymbolId> {
    let named = module.symbols.iter().filter(|(_, symbol)| !symbol.name.is_empty() && !symbol.is_dead);
    let named = named.filter(|(_, symbol)| !matches!(symbol.kind, SymbolKind::Label { .. }));
    named.map(|(id, symbol)| (symbol.name.clone(), id)).collect()
}

/// Whether a name is kept for intrinsics and built-in operations.
pub(crate) fn is_reserved(name: &[u8]) -> bool {
    name.starts_with(b"llvm.") || name.starts_with(b"graver.")
}

/// A number that is very likely different from all others.
pub(crate) fn new_stamp() -> u32 {
    RandomState::new().hash_one(()) as u32
}

impl Module {
    /// An empty module.
    pub fn new() -> Module {
        Module::of(Unit::default(), Origins::default())
    }

    /// An empty module for another target than the host, such as `aarch64-unknown-linux-gnu`. A module needs to know its
    /// target while it is built only for [C signatures](Signature::c) and a few intrinsics.
    pub fn for_target(triple: &str) -> Result<Module, Error> {
        graver_driver::platform_for(Some(triple)).map_err(|refusal| Failure::from(refusal).unlocated())?;
        let mut module = Module::new();
        module.unit.module.triple = Some(triple.into());
        Ok(module)
    }

    /// Reads and verifies LLVM IR. Errors call it `name`. More can be added to the module afterwards.
    ///
    /// ```
    /// let error = graver::Module::parse("bad.ll", "define i32 @f() {\n  ret i32 %x\n}").unwrap_err();
    /// assert_eq!(error.location(), Some(("bad.ll", 2, 11)));
    /// ```
    #[cfg(feature = "llvm")]
    pub fn parse(name: &str, source: impl Into<Vec<u8>>) -> Result<Module, Error> {
        let bytes = source.into();
        let source = graver_driver::Source { name, bytes: &bytes };
        let unit = graver_driver::Session::read(&bytes).map_err(|failure| failure.locate(source))?;
        Ok(Module::of(unit, Origins::of_text(name, bytes)))
    }

    pub(crate) fn of(unit: Unit, origins: Origins) -> Module {
        let names = names_of(&unit.module);
        Module {
            unit: Box::new(unit),
            origins,
            names,
            c_functions: FxHashMap::default(),
            bound_platform: None,
            unfinished: BTreeMap::new(),
            source_files: SourceFiles::default(),
            stamp: new_stamp(),
        }
    }

    pub(crate) fn into_parts(self) -> (Box<Unit>, Origins) {
        (self.unit, self.origins)
    }

    /// The functions and variables that have names, in the module's order. Intrinsics are left out.
    pub fn symbols(&self) -> impl Iterator<Item = SymbolInfo> {
        let module = &self.unit.module;
        let is_listed = |symbol: &ir::Symbol| !symbol.is_dead && !symbol.name.is_empty() && !is_reserved(&symbol.name);
        module.symbols.iter().filter(move |(_, symbol)| is_listed(symbol)).map(|(id, symbol)| SymbolInfo {
            name: String::from_utf8_lossy(&symbol.name).into_owned(),
            is_function: module.aliasee(id).as_variable().is_none(),
            is_defined: symbol.is_defined(),
            is_internal: symbol.linkage.is_local(),
        })
    }

    pub(crate) fn platform(&self) -> Result<Platform, String> {
        let platform = graver_driver::platform_for(self.unit.module.triple.as_deref());
        platform.map_err(|refusal| refusal.message().into())
    }

    /// Notes that the module can no longer be compiled for another platform.
    pub(crate) fn bind_to_target(&mut self) -> Result<Platform, String> {
        let platform = self.bound_platform.map_or_else(|| self.platform(), Ok)?;
        Ok(*self.bound_platform.insert(platform))
    }

    /// The function or variable of this name.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.names.get(name.as_bytes()).map(|&id| Symbol { id, stamp: self.stamp_of(name.as_bytes()) })
    }

    /// Declares a function, or finds one that was declared with the same signature. Unless [`Module::define`] gives it
    /// a body, it is the host's or another module's.
    #[track_caller]
    pub fn declare_function(&mut self, name: &str, signature: &Signature) -> Result<Symbol, Error> {
        let c = match located(signature.checked())? {
            Checked::Plain(signature) => return self.declare_plain_function(name, signature, None),
            Checked::C(c) => c,
        };
        let lowered = located(self.bind_to_target().and_then(|platform| c.lower(&platform, &[])))?;
        let symbol = self.declare_plain_function(name, &lowered.signature, Some(c))?;
        self.c_functions.insert(symbol.id, c.clone());
        Ok(symbol)
    }

    #[track_caller]
    fn declare_plain_function(
        &mut self,
        name: &str,
        signature: &ir::Signature,
        c: Option<&CFunction>,
    ) -> Result<Symbol, Error> {
        match self.symbol(name).filter(|known| self.c_functions.get(&known.id) == c) {
            Some(known) if self.declaration(known).is_ok_and(|(_, f)| f.signature == *signature) => Ok(known),
            _ => {
                // A large frame must not step over the guard page of the host's stack.
                let function = ir::FunctionDecl {
                    signature: signature.clone(),
                    attrs: FnAttrs::PROBE_STACK,
                    ..Default::default()
                };
                self.add_symbol(name, SymbolKind::Function(function))
            }
        }
    }

    /// Starts to build the body of a function. The module gets it only if [`Builder::finish`] succeeds. A builder that is
    /// dropped unfinished makes compiling fail, unless another finishes the function.
    #[track_caller]
    pub fn define(&mut self, function: Symbol) -> Builder<'_> {
        Builder::new(self, function)
    }

    /// Adds a global variable.
    #[track_caller]
    pub fn add_global(&mut self, name: &str, global: Global) -> Result<Symbol, Error> {
        let Global { bytes, size, align, is_constant, is_thread_local } = global;
        let default_align = if bytes.is_some() { ir::Align::new(16).at_offset(size) } else { ir::Align::BYTE };
        let align = located(align.map_or(Ok(default_align), alignment))?;
        if size > ir::Variable::MAX_SIZE {
            return Err(misuse("a variable can have at most 2^46 bytes"));
        }
        let mut init = bytes.map(|bytes| ir::Data { bytes, relocs: Vec::new() });
        if let Some(data) = &mut init {
            data.trim();
        }
        let tls = is_thread_local.then_some(ir::TlsModel::GeneralDynamic);
        let variable = ir::Variable { size, init, is_constant, is_externally_initialized: false, tls };
        let symbol = self.add_symbol(name, SymbolKind::Variable(variable))?;
        self.unit.module.symbols[symbol.id].align = Some(align);
        Ok(symbol)
    }

    /// Makes the 8 bytes at `offset` of a variable start as the address of `target`.
    #[track_caller]
    pub fn initialize_pointer(&mut self, global: Symbol, offset: u64, target: Symbol) -> Result<(), Error> {
        let global = located(self.id(global))?;
        let target = located(self.id(target))?;
        if self.unit.module.is_thread_local(target) {
            return Err(misuse("a thread-local variable has no fixed address"));
        }
        let SymbolKind::Variable(ir::Variable { size, init: Some(data), .. }) =
            &mut self.unit.module.symbols[global].kind
        else {
            return Err(misuse("only a variable that this module defines has contents"));
        };
        let place = data.relocs.partition_point(|reloc| reloc.offset + u64::from(reloc.size) <= offset);
        if offset.saturating_add(8) > data.relocs.get(place).map_or(*size, |next| next.offset) {
            return Err(misuse(format!("a pointer at offset {offset} would overlap another, or the variable's end")));
        }
        data.relocs.insert(place, DataReloc { offset, size: 8, target, addend: 0, base: None });
        for byte in data.bytes.iter_mut().skip(offset as usize).take(8) {
            *byte = 0;
        }
        data.trim();
        Ok(())
    }

    /// Says who can see a definition. A function may get its body later.
    #[track_caller]
    pub fn set_linkage(&mut self, symbol: Symbol, linkage: Linkage) -> Result<(), Error> {
        let id = located(self.id(symbol))?;
        let symbol = &mut self.unit.module.symbols[id];
        symbol.linkage = linkage.inner();
        symbol.visibility = ir::Visibility::Default;
        symbol.is_dso_local = symbol.linkage.is_local();
        Ok(())
    }

    /// Adds a promise or a wish. Calls that are already built don't benefit from a promise.
    #[track_caller]
    pub fn add_attribute(&mut self, function: Symbol, attribute: Attribute) -> Result<(), Error> {
        let (id, declaration) = located(self.declaration(function))?;
        let mut attrs = declaration.attrs | attribute.inner();
        if self.uses_callers_copies(id) {
            attrs -= FnAttrs::NO_READ | FnAttrs::NO_WRITE;
        }
        if attrs.contains(FnAttrs::ALWAYS_INLINE | FnAttrs::NO_INLINE) {
            return Err(misuse("a function can't be both `AlwaysInline` and `NoInline`"));
        }
        let Unit { module, bodies } = &mut *self.unit;
        if let Some(body) = &mut bodies[id] {
            let old_attrs = body.attrs;
            body.attrs |= attrs;
            // The body has not been checked by the rules of managed code.
            if (attrs - old_attrs).intersects(FnAttrs::GC | FnAttrs::SETS_THREAD)
                && let Err(mistake) = Verifier::default().check_written(module, id, body)
            {
                body.attrs = old_attrs;
                return Err(self.origins.blame(mistake));
            }
        }
        self.declaration_mut(id).attrs = attrs;
        Ok(())
    }

    /// Whether a function has a C signature by which it reads or writes its caller's memory, whatever it does in C.
    pub(crate) fn uses_callers_copies(&self, function: SymbolId) -> bool {
        let c_function = self.c_functions.get(&function).zip(self.bound_platform);
        c_function.is_some_and(|(c, platform)| c.lower(&platform, &[]).expect("it was declared").has_copies())
    }

    /// Has a function without parameters run before `main`, or by [`Code::construct`](crate::Code::construct).
    #[track_caller]
    pub fn add_constructor(&mut self, function: Symbol) -> Result<(), Error> {
        let (function, declaration) = located(self.declaration(function))?;
        if declaration.signature != ir::Signature::default() {
            return Err(misuse("a constructor takes nothing and gives nothing"));
        }
        self.unit.module.constructors.push(ir::Structor {
            priority: ir::Structor::DEFAULT_PRIORITY,
            function,
            key: None,
        });
        Ok(())
    }

    /// Checks what only the whole module shows: that all that needs a definition has one. Bodies were verified when
    /// they were read or finished, and compiling calls this, so few programs need to.
    pub fn verify(&self) -> Result<(), Error> {
        if let Some((&function, &loc)) = self.unfinished.first_key_value() {
            let name = self.unit.module.symbols[function].name.escape_ascii();
            let error = Diagnostic::new(loc, format!("the builder of `{name}` was dropped without `finish`"));
            return Err(self.origins.blame(error));
        }
        let needs_definition = |symbol: &ir::Symbol| {
            !matches!(
                symbol.linkage,
                ir::Linkage::External | ir::Linkage::ExternWeak | ir::Linkage::AvailableExternally
            )
        };
        for symbol in self.unit.module.symbols.values() {
            if !symbol.is_dead && needs_definition(symbol) && !symbol.is_defined() {
                let message = format!("`{}` is not external, so it needs a definition", symbol.name.escape_ascii());
                return Err(self.origins.blame(Diagnostic::new(symbol.loc, message)));
            }
        }
        Ok(())
    }

    /// Describes the first structural difference in each symbol. Local names and the order of blocks don't count.
    pub fn differences(&self, other: &Module) -> Vec<String> {
        let [left, right] = [self, other].map(|module| (&module.unit.module, &module.unit.bodies));
        ir::compare::modules(left, right, None).iter().map(ToString::to_string).collect()
    }

    #[track_caller]
    fn add_symbol(&mut self, name: &str, kind: SymbolKind) -> Result<Symbol, Error> {
        if name.is_empty() || name.contains('\0') || is_reserved(name.as_bytes()) {
            return Err(misuse(format!("{name:?} can't be the name of a symbol")));
        }
        if self.symbol(name).is_some() {
            return Err(misuse(format!("`{name}` is already declared, as something else")));
        }
        let id = self.add_unchecked(name, kind);
        Ok(Symbol { id, stamp: self.stamp_of(name.as_bytes()) })
    }

    #[track_caller]
    pub(crate) fn add_unchecked(&mut self, name: &str, kind: SymbolKind) -> SymbolId {
        let symbol = ir::Symbol { loc: self.origins.here(), ..ir::Symbol::new(name.as_bytes(), kind) };
        let id = self.unit.module.symbols.push(symbol);
        self.names.insert(name.as_bytes().into(), id);
        id
    }

    /// The stamp of a symbol or an alias class. It depends on the name, because a module and its clone may go on to
    /// give one number to different things.
    pub(crate) fn stamp_of(&self, name: &[u8]) -> u32 {
        self.stamp ^ FxBuildHasher.hash_one(name) as u32
    }

    pub(crate) fn id(&self, symbol: Symbol) -> Result<SymbolId, String> {
        let entry = self.unit.module.symbols.get(symbol.id);
        let is_own = entry.is_some_and(|entry| !entry.is_dead && self.stamp_of(&entry.name) == symbol.stamp);
        if is_own { Ok(symbol.id) } else { Err("the symbol belongs to another module".into()) }
    }

    pub(crate) fn declaration(&self, symbol: Symbol) -> Result<(SymbolId, &ir::FunctionDecl), String> {
        let entry = &self.unit.module.symbols[self.id(symbol)?];
        let function =
            entry.as_function().ok_or_else(|| format!("`{}` is not a function", entry.name.escape_ascii()))?;
        Ok((symbol.id, function))
    }

    pub(crate) fn declaration_mut(&mut self, id: SymbolId) -> &mut ir::FunctionDecl {
        match &mut self.unit.module.symbols[id].kind {
            SymbolKind::Function(function) => function,
            _ => unreachable!("`declaration` gave the symbol"),
        }
    }
}

/// `map_err(misuse)` would lose the caller.
#[track_caller]
pub(crate) fn located<T>(outcome: Result<T, String>) -> Result<T, Error> {
    match outcome {
        Ok(value) => Ok(value),
        Err(message) => Err(misuse(message)),
    }
}

impl Default for Module {
    fn default() -> Module {
        Module::new()
    }
}

#[cfg(feature = "llvm")]
impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&graver_llvm::print_module(&self.unit.module, &self.unit.bodies))
    }
}

impl fmt::Debug for Module {
    #[cfg(feature = "llvm")]
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }

    #[cfg(not(feature = "llvm"))]
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.symbols()).finish()
    }
}
