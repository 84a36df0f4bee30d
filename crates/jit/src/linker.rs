//! Turns an object into an image: places it, binds its symbols, relocates it, and makes it known.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};

use graver_ir::{FnAttrs, Linkage, Module, SymbolKind, TlsModel, Visibility};
use graver_object::{Definition, FunctionList, ObjectFile, SectionRole};
use graver_platform::Platform;

use crate::binder::Binder;
use crate::entries::{Entries, Entry};
use crate::exports::{Export, Exports, Loaded, Owner};
use crate::machine::HOST;
use crate::managed::{Runtime, RuntimeCall, Stack};
use crate::pages::Pool;
use crate::placement::Placement;
use crate::relocate::{Relocator, SymbolValue};
use crate::structors;
use crate::symbol_map::{SymbolMap, SymbolMaps};
use crate::system::debugger::GdbRegistration;
use crate::system::memory::page_size;
use crate::system::nonshared::Handle;
use crate::system::unwinder::UnwindTable;
use crate::system::{self, dependent_libraries, perf};
use crate::{Details, Image, LazyModule, LinkError, SourceFrame, lock};

pub type Resolver = dyn Fn(&str) -> Option<usize> + Send + Sync;

/// A clone has its own settings, and shares all else.
#[derive(Clone, Default)]
pub struct Linker {
    pub resolver: Option<Arc<Resolver>>,
    pub writes_perf_map: bool,
    pub jitdump_folder: Option<PathBuf>,
    pub registers_with_gdb: bool,
    /// Nothing will call the code before its resolvers have run, as in a [`Program`](crate::Program).
    pub accepts_ifuncs: bool,
    pub(crate) pool: Arc<Pool>,
    maps: Arc<SymbolMaps>,
    runtime: Arc<Runtime>,
    entries: Arc<Entries>,
    pub(crate) exports: Arc<Exports>,
    /// Held from merging a module's weak definitions until it has exported them, so that two can't both be first.
    merging: Arc<Mutex<()>>,
}

/// Whether an object is a whole module, or a piece of a [`LazyModule`].
#[derive(Clone, Copy)]
pub(crate) enum Membership<'a> {
    Whole,
    Head(&'a Arc<LazyModule>),
    Part(&'a LazyModule),
}

impl<'a> Membership<'a> {
    pub fn lazy_module(self) -> Option<&'a LazyModule> {
        match self {
            Membership::Whole => None,
            Membership::Head(module) => Some(module),
            Membership::Part(module) => Some(module),
        }
    }
}

/// Makes a module assume nothing about where other symbols are. Call it before generating code.
///
/// A module that is marked as an executable's will be the only one in its linker.
pub fn loosen_bindings(module: &mut Module) {
    let is_whole_program = std::mem::take(&mut module.is_executable);
    if is_whole_program {
        // An implicit null check needs a handler of `SIGSEGV`, and a program's signals are its own.
        module.managed.guard_bytes = 0;
    }
    // Thread-local storage is emulated behind `__tls_get_addr`.
    module.options.uses_tls_descriptors = false;
    for symbol in module.symbols.values_mut() {
        let may_be_merged = !is_whole_program && !symbol.linkage.is_local() && symbol.linkage != Linkage::External;
        symbol.is_dso_local = symbol.is_defined() && !may_be_merged;
        if !symbol.is_dso_local {
            symbol.visibility = Visibility::Default;
        }
        if let SymbolKind::Variable(variable) = &mut symbol.kind
            && let Some(model) = &mut variable.tls
        {
            *model = TlsModel::GeneralDynamic;
        }
    }
}

impl Linker {
    /// Keeps the optimizer from taking a function for the C library's if it may be bound to another.
    pub fn mark_overridden_functions(&self, module: &mut Module) {
        for symbol in module.symbols.values_mut() {
            let is_defined = symbol.is_defined();
            if let SymbolKind::Function(function) = &mut symbol.kind
                && !is_defined
                // A resolver is asked only for the symbols that are left after optimization.
                && (self.resolver.is_some() || self.exports.contains(&symbol.name))
            {
                function.attrs |= FnAttrs::NO_BUILTIN;
            }
        }
    }

    pub fn define(&self, name: &[u8], address: usize) {
        self.exports.define_for_host(name, self.host_export(address));
    }

    /// What an address stands for that the host has given.
    pub(crate) fn host_export(&self, address: usize) -> Export {
        let owner = match self.runtime.call_at(address) {
            Some(call) => Owner::Call { _alive: call },
            None => Owner::Host,
        };
        Export { binding: SymbolValue::Address(address), owner, size: None }
    }

    pub fn add_entry(&self, name: &[u8], destination: usize) -> Result<Loaded<Entry>, LinkError> {
        let entry = self.new_entry(destination)?;
        let binding = SymbolValue::Address(entry.address());
        let export = Export { binding, owner: Owner::Entry { _alive: entry.clone() }, size: None };
        Ok(self.exports.add(entry, vec![(name.into(), export)]))
    }

    pub(crate) fn new_entry(&self, destination: usize) -> Result<Arc<Entry>, LinkError> {
        Ok(Arc::new(self.entries.take(&self.pool, HOST.jump_through, destination)?))
    }

    pub fn runtime_call(&self, body: impl Fn(&mut Stack) + Send + Sync + 'static) -> Result<RuntimeCall, LinkError> {
        system::require_linux("a runtime call")?;
        Ok(RuntimeCall::new(&self.runtime, &self.pool, Box::new(body))?)
    }

    /// What the code at an address does, innermost first. Empty unless it is in one of this linker's functions.
    pub fn frames_at(&self, address: usize) -> Vec<SourceFrame> {
        self.maps.frames_at(address)
    }

    pub fn link(&self, object: &ObjectFile, details: Details) -> Result<Loaded<Image>, LinkError> {
        self.link_member(object, details, Membership::Whole)
    }

    pub(crate) fn link_member(
        &self,
        object: &ObjectFile,
        details: Details,
        membership: Membership,
    ) -> Result<Loaded<Image>, LinkError> {
        if object.platform.arch != HOST.arch || !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            return Err(LinkError::Unsupported("code for another processor than the host's".into()));
        }
        if Platform::of(None).is_none_or(|host| host.library != object.platform.library) {
            return Err(LinkError::Unsupported(format!("code for {}", object.platform.system_name())));
        }
        if object.module.options.needs_executable_stack {
            return Err(LinkError::Unsupported("a trampoline, which needs an executable stack,".into()));
        }
        for library in &object.module.dependent_libraries {
            dependent_libraries::require_loaded(library)?;
        }
        let placement = Placement::new(object)?;
        let mut pages = self.pool.take(placement.size + placement.align - page_size())?;
        let base = pages.start().next_multiple_of(placement.align);
        let padding = base - pages.start();
        let address_of = |section| base + placement.sections[section];

        let mut binder = Binder::new(self, object, &placement, membership, base)?;
        binder.bind_undefined()?;
        // The resolver has had its turn, so no code of the user's runs under the lock.
        let _merging = if binder.has_weak_definitions() { Some(lock(&self.merging)) } else { None };
        binder.merge_weak_definitions()?;

        let handle = Handle::default();
        let memory = &mut pages.bytes()[padding..];
        handle.write(&mut memory[placement.handle..], base + placement.handle);
        Relocator { object, placement: &placement, bindings: &binder.bindings, memory }.fill(binder.block_key())?;
        structors::reverse_legacy_lists(object, &placement, memory);
        let mut constructors = structors::read(object, &placement, memory, FunctionList::EarlyConstructors);
        constructors.extend(structors::read(object, &placement, memory, FunctionList::Constructors));
        let mut destructors = structors::read(object, &placement, memory, FunctionList::Destructors);
        destructors.reverse();
        binder.drop_structors_of_merged_symbols(&object.module.constructors, &mut constructors);
        binder.drop_structors_of_merged_symbols(&object.module.destructors, &mut destructors);
        let pages = pages.seal(padding + placement.code_end, padding + placement.constants_end)?;

        // A function that was merged is still there, for its aliases and its labels.
        let start_of = |symbol| match object.symbols[symbol].definition {
            Definition::At(section, offset) => Some(address_of(section).wrapping_add(offset as usize)),
            Definition::Undefined | Definition::Common(_) => None,
        };
        let commons = placement.commons.iter().map(|&(symbol, offset)| (symbol, base + offset));
        let symbols = self.maps.register(pages.start(), SymbolMap::new(object, address_of, commons, details.lines));
        if self.writes_perf_map {
            perf::extend_map(&symbols.map)?;
        }
        if let Some(folder) = &self.jitdump_folder {
            // SAFETY: The map's symbols lie in `pages`, all of which can be read.
            unsafe { perf::extend_dump(folder, &symbols.map) }?;
        }
        let functions = details.managed.into_iter().filter_map(|function| Some((start_of(function.symbol)?, function)));
        let managed = self.runtime.register(functions)?;
        let unwind_section = object.sections.iter().find(|(_, section)| section.role == SectionRole::UnwindTable);
        let unwind_place = unwind_section.map(|(id, section)| address_of(id)..address_of(id) + section.size as usize);
        // SAFETY: The table is relocated and terminated, and the image drops this before its pages.
        let unwind_table =
            unwind_place.map(|place| unsafe { UnwindTable::register(&self.pool, base, place) }).transpose()?;
        let debugger = if self.registers_with_gdb {
            Some(GdbRegistration::new(|| object.to_loaded_elf(&|section| address_of(section) as u64))?)
        } else {
            None
        };

        let lazy = if let Membership::Head(module) = membership { Some(module.clone()) } else { None };
        let image = Arc::new(Image {
            exit_handle: (binder.uses_handle || lazy.is_some()).then_some(base + placement.handle),
            handle,
            constructors,
            destructors,
            constructed: Once::new(),
            ifuncs: std::mem::take(&mut binder.ifuncs),
            lazy,
            symbols,
            _unwind_table: unwind_table,
            _debugger: debugger,
            _storages: std::mem::take(&mut binder.storages),
            managed,
            pages,
            dependencies: std::mem::take(&mut binder.dependencies),
        });
        image.handle.set_image(&image);
        if binder.shares_static_objects() {
            self.exports.retain(image.clone());
        }
        let exports = match membership {
            Membership::Whole => binder.exports(&image),
            Membership::Head(module) => module.adopt_head(&image, base + placement.handle, binder.exports(&image)),
            Membership::Part(_) => Vec::new(),
        };
        Ok(self.exports.add(image, exports))
    }
}
