//! Binds an object's symbols, and keeps the table of those that later objects may use.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, Once};

use graver_ir::{EntityRef, Module, PrimaryMap, SymbolId, SymbolKind, TlsModel, Visibility};
use graver_object::{Definition, Object, Symbol};
use object::elf;

use crate::debugger::{self, Registration};
use crate::entries::{Entries, Entry};
use crate::machine::{HOST, STUB_SIZE};
use crate::managed::{Runtime, RuntimeCall, Stack};
use crate::pages::{Pool, page_size};
use crate::placement::{Part, Placement};
use crate::relocate::{Binding, Relocator};
use crate::thread_locals::{self, Storage};
use crate::{Image, LinkError, host, lock};

pub type Resolver = dyn Fn(&str) -> Option<usize> + Send + Sync;

/// An undefined symbol is the newest export of that name; failing that, what the resolver says; failing that, the
/// process's.
#[derive(Default)]
pub struct Linker {
    pub resolver: Option<Box<Resolver>>,
    pub writes_perf_map: bool,
    pub registers_with_gdb: bool,
    pool: Arc<Pool>,
    runtime: Arc<Runtime>,
    entries: Arc<Entries>,
    exports: Arc<Mutex<Exports>>,
}

type Name = Arc<[u8]>;

#[derive(Default)]
struct Exports {
    /// By name, and then by age.
    table: BTreeMap<(Name, u64), (Binding, Owner)>,
    serial: u64,
}

/// What must live for as long as a symbol is used.
#[derive(Clone)]
pub(crate) enum Owner {
    Host,
    Image(Arc<Image>),
    Entry { _alive: Arc<Entry> },
}

/// An image or an entry, whose names are exported for as long as this lives.
pub struct Loaded<T> {
    pub inner: Arc<T>,
    /// Sorted by name.
    names: Vec<(Name, Binding)>,
    serial: u64,
    exports: Arc<Mutex<Exports>>,
}

impl<T> Loaded<T> {
    pub fn address(&self, name: &[u8]) -> Option<usize> {
        match self.names[self.names.binary_search_by_key(&name, |(name, _)| name).ok()?].1 {
            Binding::Address(address) => Some(address),
            Binding::ThreadLocal(_) => None,
        }
    }
}

impl<T> Drop for Loaded<T> {
    fn drop(&mut self) {
        // `inner` outlives the lock, so no destructor runs under it.
        let mut exports = lock(&self.exports);
        for (name, _) in self.names.drain(..) {
            exports.table.remove(&(name, self.serial));
        }
    }
}

/// Makes a module assume nothing about where other symbols are. Call it before generating code.
pub fn loosen_bindings(module: &mut Module) {
    module.is_executable = false;
    for symbol in module.symbols.values_mut() {
        symbol.is_dso_local = symbol.is_defined();
        if !symbol.is_defined() {
            symbol.visibility = Visibility::Default;
        }
        if let SymbolKind::Variable(variable) = &mut symbol.kind {
            variable.tls = variable.tls.and(Some(TlsModel::GeneralDynamic));
        }
    }
}

/// An image under construction.
struct Draft {
    base: usize,
    placement: Placement,
    exit_handle: Option<usize>,
    /// The image's own block comes first.
    storages: Vec<Arc<Storage>>,
    dependencies: Vec<Owner>,
}

impl Linker {
    pub fn define(&self, name: &[u8], address: usize) {
        lock(&self.exports).table.insert((name.into(), 0), (Binding::Address(address), Owner::Host));
    }

    pub fn add_entry(&self, name: &[u8], destination: usize) -> Result<Loaded<Entry>, LinkError> {
        let entry = Arc::new(self.entries.take(&self.pool, HOST.jump_through, destination)?);
        let names = vec![(name.into(), Binding::Address(entry.address()))];
        Ok(self.export(entry.clone(), Owner::Entry { _alive: entry }, names))
    }

    pub fn runtime_call(&self, body: impl Fn(&mut Stack) + Send + Sync + 'static) -> Result<RuntimeCall, LinkError> {
        Ok(RuntimeCall::new(&self.runtime, &self.pool, Arc::new(body))?)
    }

    /// `code` is what the object was made from.
    pub fn link(&self, object: &Object, code: &graver_object::Code) -> Result<Loaded<Image>, LinkError> {
        if object.arch != HOST.arch || !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            return Err(LinkError::Unsupported("code for another processor than the host's".into()));
        }
        let placement = Placement::new(object)?;
        let mut pages = self.pool.take(placement.size + placement.align - page_size())?;
        let base = pages.start().next_multiple_of(placement.align);
        let padding = base - pages.start();
        let layout = Layout::from_size_align(placement.thread_block.len().max(1), placement.thread_align);
        let block =
            Storage::Block { initial: base + placement.thread_block.start, layout: layout.expect("it was placed") };
        let mut draft =
            Draft { base, placement, exit_handle: None, storages: vec![Arc::new(block)], dependencies: Vec::new() };
        let bindings = self.bind_all(object, &mut draft)?;

        let Draft { placement, exit_handle, storages, dependencies, .. } = draft;
        let memory = &mut pages.bytes()[padding..];
        Relocator { object, placement: &placement, bindings: &bindings, memory }.fill(storages[0].key(0))?;
        let constructors = structors(object, &placement, memory, elf::SHT_INIT_ARRAY);
        let destructors = structors(object, &placement, memory, elf::SHT_FINI_ARRAY).into_iter().rev().collect();
        let pages = pages.seal(padding + placement.code_end, padding + placement.constants_end)?;

        let definitions =
            || object.symbols.values().zip(bindings.values()).filter(|(s, _)| s.definition != Definition::Undefined);
        if self.writes_perf_map {
            debugger::extend_perf_map(definitions().filter_map(|(symbol, binding)| match *binding {
                Binding::Address(address) if symbol.kind == elf::STT_FUNC => {
                    Some((&*symbol.name, address, symbol.size))
                }
                _ => None,
            }))?;
        }
        let address_of = |section| (base + placement.sections[section]) as u64;
        let unwind_table = object.sections.iter().find(|(_, section)| section.name == b".eh_frame");
        let unwind_table = unwind_table.map(|(section, _)| address_of(section) as usize);
        // SAFETY: The table is relocated and terminated, and the image deregisters it before its pages go.
        unwind_table.inspect(|&table| unsafe { host::__register_frame(table as *const u8) });
        let placed = code.iter().filter_map(|(id, function)| match (function.as_deref()?, bindings[id]) {
            (function, Binding::Address(address)) => Some((address, function)),
            (_, Binding::ThreadLocal(_)) => None,
        });
        let image = Arc::new(Image {
            managed: self.runtime.register(placed),
            unwind_table,
            exit_handle,
            constructors,
            destructors,
            constructed: Once::new(),
            _debugger: self.registers_with_gdb.then(|| Registration::new(object.to_loaded_elf(&address_of))),
            _storages: storages,
            _pages: pages,
            dependencies,
        });
        let names = definitions().filter(|(symbol, _)| !symbol.is_local());
        let names = names.map(|(symbol, &binding)| (Arc::from(&*symbol.name), binding)).collect();
        Ok(self.export(image.clone(), Owner::Image(image), names))
    }

    fn export<T>(&self, inner: Arc<T>, owner: Owner, mut names: Vec<(Name, Binding)>) -> Loaded<T> {
        names.sort_unstable_by(|(first, _), (second, _)| first.cmp(second));
        let mut exports = lock(&self.exports);
        exports.serial += 1;
        let serial = exports.serial;
        exports.table.extend(names.iter().map(|(name, binding)| ((name.clone(), serial), (*binding, owner.clone()))));
        Loaded { inner, names, serial, exports: self.exports.clone() }
    }

    fn bind_all(&self, object: &Object, draft: &mut Draft) -> Result<PrimaryMap<SymbolId, Binding>, LinkError> {
        let mut is_used = vec![false; object.symbols.len()];
        for reloc in object.sections.values().flat_map(|section| &section.relocs) {
            is_used[reloc.symbol.index()] = true;
        }
        let mut bindings = PrimaryMap::with_capacity(object.symbols.len());
        for (symbol, is_used) in object.symbols.values().zip(is_used) {
            bindings.push(match symbol.definition {
                _ if symbol.kind == elf::STT_GNU_IFUNC => return Err(LinkError::Unsupported("an ifunc".into())),
                Definition::At(section, offset) => {
                    let offset = draft.placement.sections[section].wrapping_add(offset as usize);
                    match Part::of(&object.sections[section]) == Some(Part::Thread) {
                        true => Binding::ThreadLocal(
                            draft.storages[0].key(offset.wrapping_sub(draft.placement.thread_block.start)),
                        ),
                        false => Binding::Address(draft.base.wrapping_add(offset)),
                    }
                }
                Definition::Undefined if is_used => self.bind(symbol, draft)?,
                Definition::Undefined | Definition::Common(_) => Binding::Address(0),
            });
        }
        for &(symbol, offset) in &draft.placement.commons {
            bindings[symbol] = Binding::Address(draft.base + offset);
        }
        Ok(bindings)
    }

    fn bind(&self, symbol: &Symbol, draft: &mut Draft) -> Result<Binding, LinkError> {
        match &*symbol.name {
            b"__tls_get_addr" => return Ok(Binding::Address(thread_locals::address_of as *const () as usize)),
            // The image's `atexit` passes its own address as the handle.
            b"atexit" | b"__dso_handle" => {
                return Ok(Binding::Address(
                    *draft.exit_handle.insert(draft.base + draft.placement.specials + STUB_SIZE),
                ));
            }
            _ => {}
        }
        let name = Name::from(&*symbol.name);
        let newest =
            lock(&self.exports).table.range((name.clone(), 0)..=(name, u64::MAX)).next_back().map(|(_, e)| e.clone());
        if let Some((binding, owner)) = newest {
            draft.dependencies.push(owner);
            return Ok(binding);
        }
        if let Some(address) = self.resolver.as_ref().and_then(|resolve| resolve(str::from_utf8(&symbol.name).ok()?)) {
            return Ok(Binding::Address(address));
        }
        let name = CString::new(&*symbol.name).expect("the layout refuses names with a zero");
        match host::find(&name) {
            Some((library, _)) if symbol.kind == elf::STT_TLS => {
                let storage = Arc::new(Storage::Host { library: library.0, name });
                draft.storages.push(storage.clone());
                Ok(Binding::ThreadLocal(storage.key(0)))
            }
            Some((_, address)) => Ok(Binding::Address(address)),
            None if symbol.binding == elf::STB_WEAK => Ok(Binding::Address(0)),
            None => Err(LinkError::Undefined(symbol.name.to_vec())),
        }
    }
}

/// The functions in the sections of one kind, by rising priority.
fn structors(object: &Object, placement: &Placement, memory: &[u8], kind: elf::SectionType) -> Vec<usize> {
    let mut sections: Vec<_> = object.sections.iter().filter(|(_, section)| section.kind == kind).collect();
    // Priorities are suffixes of five digits, and the section without one comes last.
    sections.sort_by_key(|(_, section)| (section.name.ends_with(b"_array"), &section.name));
    let contents = sections.into_iter().map(|(id, section)| &memory[placement.sections[id]..][..section.size as usize]);
    contents.flat_map(|bytes| bytes.as_chunks().0).map(|&word| usize::from_le_bytes(word)).collect()
}
