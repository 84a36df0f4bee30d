//! The names that later modules may use, and what must live for as long as they do.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::managed::RuntimeCall;
use crate::relocate::SymbolValue;
use crate::{Entry, Image, lock};

pub(crate) type ExportName = Arc<[u8]>;

/// What must live for as long as a symbol is used.
#[derive(Clone)]
pub(crate) enum Owner {
    Host,
    Image(Arc<Image>),
    Entry { _alive: Arc<Entry> },
    Call { _alive: RuntimeCall },
}

#[derive(Clone)]
pub(crate) struct Export {
    pub binding: SymbolValue,
    pub owner: Owner,
    /// In bytes, if a module defines it.
    pub size: Option<u64>,
}

impl Export {
    /// Not an entry: the weak definition may be meant as its next destination.
    pub fn takes_over_weak_definitions(&self) -> bool {
        !matches!(self.owner, Owner::Entry { .. })
    }
}

#[derive(Default)]
pub(crate) struct Exports(Mutex<ExportTable>);

#[derive(Default)]
struct ExportTable {
    /// Each name's exports with their serial numbers, oldest first.
    by_name: FxHashMap<ExportName, VecDeque<(u64, Export)>>,
    last_serial: u64,
    /// Images that stay until the linker, and all that it has loaded, are dropped.
    retained: Vec<Arc<Image>>,
}

/// The host's definitions count as older than any other.
const HOST_SERIAL: u64 = 0;

/// An image or an entry, whose names are exported for as long as this lives.
pub struct Loaded<T> {
    pub inner: Arc<T>,
    names: FxHashMap<ExportName, SymbolValue>,
    serial: u64,
    exports: Arc<Exports>,
}

impl Exports {
    pub fn contains(&self, name: &[u8]) -> bool {
        lock(&self.0).by_name.contains_key(name)
    }

    pub fn newest(&self, name: &[u8]) -> Option<Export> {
        let table = lock(&self.0);
        let (_, export) = table.by_name.get(name)?.back()?;
        Some(export.clone())
    }

    pub fn define_for_host(&self, name: &[u8], export: Export) {
        let mut table = lock(&self.0);
        let versions = table.by_name.entry(name.into()).or_default();
        let was_defined = versions.front().is_some_and(|(serial, _)| *serial == HOST_SERIAL);
        let replaced = if was_defined { versions.pop_front() } else { None };
        versions.push_front((HOST_SERIAL, export));
        // Dropping an owner may run the user's code.
        drop(table);
        drop(replaced);
    }

    /// `inner` must keep the owners of all `exports` alive.
    pub fn add<T>(self: &Arc<Exports>, inner: Arc<T>, exports: Vec<(ExportName, Export)>) -> Loaded<T> {
        let names = exports.iter().map(|(name, export)| (name.clone(), export.binding)).collect();
        let mut table = lock(&self.0);
        table.last_serial += 1;
        let serial = table.last_serial;
        table.by_name.reserve(exports.len());
        for (name, export) in exports {
            table.by_name.entry(name).or_insert_with(|| VecDeque::with_capacity(1)).push_back((serial, export));
        }
        Loaded { inner, names, serial, exports: self.clone() }
    }

    pub fn retain(&self, image: Arc<Image>) {
        lock(&self.0).retained.push(image);
    }
}

impl<T> Loaded<T> {
    pub fn address(&self, name: &[u8]) -> Option<usize> {
        match self.binding(name)? {
            SymbolValue::Address(address) => Some(address),
            SymbolValue::ThreadLocal(_) => None,
        }
    }

    pub(crate) fn binding(&self, name: &[u8]) -> Option<SymbolValue> {
        self.names.get(name).copied()
    }
}

impl<T> Drop for Loaded<T> {
    fn drop(&mut self) {
        // `inner` outlives the lock, so no destructor runs under it.
        let mut table = lock(&self.exports.0);
        for name in self.names.keys() {
            let Some(versions) = table.by_name.get_mut(name) else { continue };
            if let Ok(index) = versions.binary_search_by_key(&self.serial, |(serial, _)| *serial) {
                versions.remove(index);
            }
            if versions.is_empty() {
                table.by_name.remove(name);
            }
        }
    }
}
