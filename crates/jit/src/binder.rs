//! Decides what each symbol of an object stands for.
//!
//! An undefined symbol is the first of these: another piece's of the same lazy module; the newest export of that name; a
//! function that each image has for itself; what the resolver says; a boundary in the image; the process's. The
//! functions that stand for instructions are the process's before any export's.
//!
//! A weak definition yields to the newest export of its name. The image then exports that one in its turn, so the name
//! keeps its meaning when the first module is dropped.

use std::collections::BTreeMap;
use std::sync::Arc;

use graver_ir::{EntityRef, PrimaryMap, Structor, SymbolId};
use graver_object::{Definition, ObjectFile, Symbol, SymbolBinding};
use graver_platform::{SectionFlags, SymbolType};

use crate::exports::{Export, ExportName, Owner};
use crate::linker::Membership;
use crate::placement::{Placement, unloaded_home};
use crate::relocate::SymbolValue;
use crate::system::thread_locals::{self, Storage};
use crate::system::{Key, host, nonshared, shared_objects};
use crate::{Entry, Image, LinkError, Linker, boundaries};

/// What generated code calls by itself, but an embedder is meant to supply.
const HOOKS: [&[u8]; 4] = [b"__llvm_deoptimize", b"__stack_chk_fail", b"__stack_chk_guard", b"_Unwind_Resume"];

pub(crate) struct Binder<'a> {
    linker: &'a Linker,
    object: &'a ObjectFile<'a>,
    placement: &'a Placement,
    membership: Membership<'a>,
    base: usize,
    /// The image's own thread-local block.
    block: Option<Arc<Storage>>,
    /// The weak definitions that have yielded, and to what.
    merged: BTreeMap<SymbolId, Export>,
    pub bindings: PrimaryMap<SymbolId, SymbolValue>,
    /// The code may register handlers in the image's name.
    pub uses_handle: bool,
    /// Each ifunc's entry and resolver.
    pub ifuncs: Vec<(Arc<Entry>, usize)>,
    pub storages: Vec<Arc<Storage>>,
    pub dependencies: Vec<Owner>,
}

fn is_weak_definition(symbol: &Symbol) -> bool {
    match symbol.definition {
        Definition::Undefined => false,
        Definition::At(..) => symbol.binding == SymbolBinding::Weak,
        Definition::Common(_) => true,
    }
}

impl<'a> Binder<'a> {
    /// Binds each definition to its own place, for an image at `base`.
    pub fn new(
        linker: &'a Linker,
        object: &'a ObjectFile,
        placement: &'a Placement,
        membership: Membership<'a>,
        base: usize,
    ) -> Result<Binder<'a>, LinkError> {
        let block = placement.thread_block.as_ref().map(|block| Storage::block(block, base)).transpose()?;
        let mut binder = Binder {
            linker,
            object,
            placement,
            membership,
            base,
            storages: block.iter().cloned().collect(),
            block,
            merged: BTreeMap::new(),
            bindings: PrimaryMap::with_capacity(object.symbols.len()),
            uses_handle: false,
            ifuncs: Vec::new(),
            dependencies: Vec::new(),
        };
        for symbol in object.symbols.values() {
            let binding = binder.bind_definition(symbol)?;
            binder.bindings.push(binding);
        }
        for &(symbol, offset) in &placement.commons {
            binder.bindings[symbol] = SymbolValue::Address(base + offset);
        }
        Ok(binder)
    }

    pub fn block_key(&self) -> Option<Key> {
        self.block.as_ref().map(|block| block.key(0))
    }

    /// A symbol that is not defined in a section gets a null address, which a later step replaces.
    fn bind_definition(&mut self, symbol: &Symbol) -> Result<SymbolValue, LinkError> {
        let Definition::At(section, offset) = symbol.definition else { return Ok(SymbolValue::Address(0)) };
        let offset = self.placement.sections[section].wrapping_add(offset as usize);
        if self.object.sections[section].has(SectionFlags::THREAD_LOCAL)
            && let (Some(storage), Some(block)) = (&self.block, &self.placement.thread_block)
        {
            return Ok(SymbolValue::ThreadLocal(storage.key(offset.wrapping_sub(block.start))));
        }
        let address = self.base.wrapping_add(offset);
        if symbol.kind != SymbolType::IndirectFunction {
            return Ok(SymbolValue::Address(address));
        }
        if !self.linker.accepts_ifuncs {
            return Err(LinkError::Unsupported(format!("the ifunc `{}`", symbol.name.escape_ascii())));
        }
        let entry = self.linker.new_entry(0)?;
        let binding = SymbolValue::Address(entry.address());
        self.ifuncs.push((entry, address));
        Ok(binding)
    }

    pub fn bind_undefined(&mut self) -> Result<(), LinkError> {
        let object = self.object;
        let mut is_used = vec![false; object.symbols.len()];
        for reloc in object.sections.values().flat_map(|section| &section.relocs) {
            is_used[reloc.symbol.index()] = true;
        }
        for (id, symbol) in &object.symbols {
            if symbol.definition == Definition::Undefined && is_used[id.index()] {
                self.bindings[id] = self.find(symbol)?;
            }
        }
        Ok(())
    }

    fn find(&mut self, symbol: &Symbol) -> Result<SymbolValue, LinkError> {
        let name = &*symbol.name;
        let is_weak = symbol.binding == SymbolBinding::Weak;
        if name == b"__tls_get_addr" {
            return thread_locals::finder().map(SymbolValue::Address);
        }
        if name == b"__dso_handle" {
            return Ok(self.in_handle(0));
        }
        if let Some(lazy) = self.membership.lazy_module()
            && let Some(binding) = lazy.find(name)
        {
            return Ok(binding);
        }
        if symbol.is_runtime
            && !HOOKS.contains(&name)
            && let Some(address) = host::find(name, is_weak)
        {
            return Ok(SymbolValue::Address(address));
        }
        if let Some(export) = self.linker.exports.newest(name) {
            return Ok(self.import(export));
        }
        if let Some(offset) = nonshared::offset_of(name) {
            return Ok(self.in_handle(offset));
        }
        if let (Some(resolve), Ok(name)) = (&self.linker.resolver, str::from_utf8(name))
            && let Some(address) = resolve(name)
        {
            return Ok(self.import(self.linker.host_export(address)));
        }
        if let Some(offset) = boundaries::offset_of(name, self.object, self.placement)? {
            return Ok(SymbolValue::Address(self.base + offset));
        }
        match host::find(name, is_weak) {
            Some(address) => Ok(self.import_from_library(address)),
            None if is_weak => Ok(SymbolValue::Address(0)),
            None => Err(LinkError::Undefined(name.to_vec())),
        }
    }

    fn in_handle(&mut self, offset: usize) -> SymbolValue {
        if let Membership::Part(lazy) = self.membership {
            return SymbolValue::Address(lazy.handle() + offset);
        }
        self.uses_handle = true;
        SymbolValue::Address(self.base + self.placement.handle + offset)
    }

    fn import(&mut self, export: Export) -> SymbolValue {
        self.dependencies.push(export.owner);
        export.binding
    }

    fn import_from_library(&mut self, address: usize) -> SymbolValue {
        let Some((module, offset)) = shared_objects::thread_local_at(address) else {
            return SymbolValue::Address(address);
        };
        let storage = Storage::library(module);
        let key = storage.key(offset);
        self.storages.push(storage);
        SymbolValue::ThreadLocal(key)
    }

    pub fn has_weak_definitions(&self) -> bool {
        self.object.symbols.values().any(is_weak_definition)
    }

    pub fn merge_weak_definitions(&mut self) -> Result<(), LinkError> {
        for (id, symbol) in self.object.symbols.iter().filter(|(_, symbol)| is_weak_definition(symbol)) {
            if let Membership::Part(lazy) = self.membership
                && let Some(stub) = lazy.find(&symbol.name)
            {
                self.bindings[id] = stub;
                continue;
            }
            let newest = self.linker.exports.newest(&symbol.name);
            let Some(export) = newest.filter(Export::takes_over_weak_definitions) else { continue };
            // A linker would make the variable as large and as aligned as any module needs, but this one is in use.
            let is_too_small_or_misaligned = match (symbol.definition, export.binding) {
                (Definition::Common(align), SymbolValue::Address(address)) => {
                    export.size.is_some_and(|size| size < symbol.size)
                        || !(address as u64).is_multiple_of(align.bytes())
                }
                _ => false,
            };
            self.bindings[id] = self.import(export.clone());
            self.merged.insert(id, export);
            if is_too_small_or_misaligned {
                let name = symbol.name.escape_ascii();
                return Err(LinkError::Unsupported(format!("growing or realigning the common variable `{name}`")));
            }
        }
        Ok(())
    }

    /// Removes from `addresses` the functions that initialize or destroy a symbol that has yielded to another.
    pub fn drop_structors_of_merged_symbols(&self, structors: &[Structor], addresses: &mut Vec<usize>) {
        for structor in structors {
            if structor.key.is_some_and(|key| self.merged.contains_key(&key))
                && let SymbolValue::Address(function) = self.bindings[structor.function]
                && let Some(index) = addresses.iter().position(|&address| address == function)
            {
                addresses.remove(index);
            }
        }
    }

    /// Whether the image may construct a C++ object of static duration that is another's. The object would then depend
    /// on this image's destructors and tables, so the image must not go first.
    pub fn shares_static_objects(&self) -> bool {
        const GUARD_VARIABLE: &[u8] = b"_ZGV";
        self.merged.keys().any(|&id| self.object.symbols[id].name.starts_with(GUARD_VARIABLE))
    }

    pub fn exports(&self, image: &Arc<Image>) -> Vec<(ExportName, Export)> {
        let mut exports = Vec::new();
        for (id, symbol) in &self.object.symbols {
            let is_in_memory =
                symbol.definition != Definition::Undefined && unloaded_home(self.object, symbol).is_none();
            if !is_in_memory || symbol.is_local() {
                continue;
            }
            let export = match self.merged.get(&id) {
                Some(export) => export.clone(),
                None => {
                    Export { binding: self.bindings[id], owner: Owner::Image(image.clone()), size: Some(symbol.size) }
                }
            };
            exports.push((ExportName::from(&*symbol.name), export));
        }
        exports
    }
}
