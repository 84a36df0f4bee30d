//! Modules whose functions are compiled when they are first called.
//!
//! Such a module is linked in pieces. Its *head* is an image with the variables, and with the few functions that can't
//! wait. Each other function has a stub, which is its address for good, and later a *part*: an image with just its code.
//! The pieces find each other by name, local names included, before they look anywhere else. The head owns the rest.

mod stubs;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use graver_object::ObjectFile;
use rustc_hash::{FxHashMap, FxHashSet};

use self::stubs::Stubs;
use crate::exports::{Export, ExportName, Owner};
use crate::linker::Membership;
use crate::relocate::SymbolValue;
use crate::{Details, Image, LinkError, Linker, Loaded, lock};

/// Why a function could not be compiled, in the terms of whoever compiles.
pub type LazyError = Box<dyn std::any::Any + Send>;

/// The source of a lazy module's code.
pub trait PartCompiler: Send + Sync {
    /// Compiles the function with this index, and hands it to [`LazyModule::link_part`].
    fn compile(&self, module: &LazyModule, index: usize) -> Result<Part, LazyError>;

    /// Where a call goes instead of a function that could not be compiled.
    fn substitute(&self, error: LazyError) -> usize;
}

pub struct LazyFunction<'a> {
    pub name: &'a [u8],
    /// It yields to a function of its name that the linker has already.
    pub is_weak: bool,
}

/// A function's code.
pub struct Part {
    image: Arc<Image>,
    start: usize,
}

pub struct LazyModule {
    /// A panic never leaves these two, so what holds them stays safe to use after one.
    linker: AssertUnwindSafe<Linker>,
    compiler: AssertUnwindSafe<Box<dyn PartCompiler>>,
    stubs: Stubs,
    functions: FxHashMap<ExportName, usize>,
    /// The weak functions that have yielded, and to what.
    merged: FxHashMap<usize, Export>,
    /// The names that other modules don't see.
    private: FxHashSet<Box<[u8]>>,
    head: OnceLock<Head>,
    /// Each lock is held while its function is compiled.
    parts: Box<[Mutex<Option<Part>>]>,
}

/// What the parts need of the head.
struct Head {
    definitions: FxHashMap<ExportName, SymbolValue>,
    handle: usize,
}

impl Linker {
    /// Links the head of a lazy module. It must define no local symbol that a part needs: those are global, and named
    /// in `private`.
    pub fn link_lazily(
        &self,
        head: &ObjectFile,
        details: Details,
        functions: &[LazyFunction],
        private: FxHashSet<Box<[u8]>>,
        compiler: Box<dyn PartCompiler>,
    ) -> Result<Loaded<Image>, LinkError> {
        crate::system::require_linux("compiling lazily")?;
        let mut merged = FxHashMap::default();
        for (index, function) in functions.iter().enumerate().filter(|(_, function)| function.is_weak) {
            if let Some(export) = self.exports.newest(function.name).filter(Export::takes_over_weak_definitions) {
                merged.insert(index, export);
            }
        }
        let stubs = Stubs::new(&self.pool, functions.len())?;
        let module = Arc::new(LazyModule {
            linker: AssertUnwindSafe(self.clone()),
            compiler: AssertUnwindSafe(compiler),
            stubs,
            functions: functions.iter().enumerate().map(|(index, function)| (function.name.into(), index)).collect(),
            merged,
            private,
            head: OnceLock::new(),
            parts: functions.iter().map(|_| Mutex::default()).collect(),
        });
        module.stubs.set_module(&module);
        self.link_member(head, details, Membership::Head(&module))
    }
}

impl LazyModule {
    /// `object` defines the function `name`, weakly, so that its own references go to the stub.
    pub fn link_part(&self, object: &ObjectFile, details: Details, name: &[u8]) -> Result<Part, LinkError> {
        let image = self.linker.link_member(object, details, Membership::Part(self))?.inner.clone();
        let map = &image.symbols.map;
        let start = map.functions().find(|it| map.name(it) == name).expect("a part defines its function").address;
        Ok(Part { image, start })
    }

    /// Compiles a function now, unless that has been done. Any other name needs nothing.
    pub fn prepare(&self, name: &[u8]) -> Result<(), LazyError> {
        match self.functions.get(name) {
            Some(index) if !self.merged.contains_key(index) => self.code_of(*index).map(drop),
            _ => Ok(()),
        }
    }

    fn code_of(&self, index: usize) -> Result<usize, LazyError> {
        let mut slot = lock(&self.parts[index]);
        if let Some(part) = &*slot {
            return Ok(part.start);
        }
        let part = slot.insert(self.compiler.compile(self, index)?);
        // SAFETY: The part is the stub's function, and lives as long as the stub.
        unsafe { self.stubs.redirect(index, part.start) };
        Ok(part.start)
    }

    /// Those of the functions that have been compiled so far.
    pub(crate) fn images(&self) -> impl Iterator<Item = Arc<Image>> {
        self.parts.iter().filter_map(|slot| Some(lock(slot).as_ref()?.image.clone()))
    }

    /// What the module has kept alive.
    pub(crate) fn into_owners(self) -> impl Iterator<Item = Owner> {
        let parts = self.parts.into_iter().filter_map(|slot| slot.into_inner().unwrap_or_else(PoisonError::into_inner));
        parts.map(|part| Owner::Image(part.image)).chain(self.merged.into_values().map(|export| export.owner))
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<SymbolValue> {
        match self.functions.get(name) {
            Some(&index) => Some(self.address_of(index)),
            None => self.head.get()?.definitions.get(name).copied(),
        }
    }

    fn address_of(&self, index: usize) -> SymbolValue {
        self.merged.get(&index).map_or(SymbolValue::Address(self.stubs.address(index)), |export| export.binding)
    }

    fn is_private(&self, name: &[u8]) -> bool {
        self.private.contains(name)
    }

    /// The head's `__dso_handle`, in whose name the parts register their handlers.
    pub(crate) fn handle(&self) -> usize {
        self.head.get().expect("the head is linked first").handle
    }

    /// Takes note of the head's global definitions, and gives what the whole module exports.
    pub(crate) fn adopt_head(
        &self,
        image: &Arc<Image>,
        handle: usize,
        mut exports: Vec<(ExportName, Export)>,
    ) -> Vec<(ExportName, Export)> {
        let definitions = exports.iter().map(|(name, export)| (name.clone(), export.binding)).collect();
        assert!(self.head.set(Head { definitions, handle }).is_ok(), "a module has one head");
        exports.retain(|(name, _)| !self.is_private(name));
        exports.reserve(self.functions.len());
        for (name, index) in self.functions.iter().filter(|(name, _)| !self.is_private(name)) {
            let export = match self.merged.get(index) {
                Some(export) => export.clone(),
                None => Export { binding: self.address_of(*index), owner: Owner::Image(image.clone()), size: None },
            };
            exports.push((name.clone(), export));
        }
        exports
    }
}

/// Gives the address at which the first call of a stub goes on. A panic can't unwind through here: it aborts.
///
/// # Safety
///
/// Only the trampoline may call this.
unsafe extern "C" fn first_call(module: *const LazyModule, index: usize) -> usize {
    // SAFETY: One of the module's stubs is being called, so its owner keeps it alive.
    let module = unsafe { &*module };
    let callers_errno = errno::errno();
    let destination = module.code_of(index).unwrap_or_else(|error| module.compiler.substitute(error));
    errno::set_errno(callers_errno);
    destination
}
