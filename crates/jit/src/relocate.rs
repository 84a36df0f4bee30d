//! Fills an image's pages: contents, stubs and relocations.

use graver_ir::{PrimaryMap, SymbolId};
use graver_object::{ObjectFile, Reloc};
use graver_platform::SectionFlags;

use crate::LinkError;
use crate::machine::{HOST, Referent, decompose};
use crate::placement::Placement;
use crate::system::Key;

/// Where a stub's payload starts: the address after its jump, or the key after its descriptor's routine.
const STUB_PAYLOAD: usize = 8;

/// What a symbol stands for.
#[derive(Clone, Copy)]
pub(crate) enum SymbolValue {
    Address(usize),
    ThreadLocal(Key),
}

pub(crate) struct Relocator<'a> {
    pub object: &'a ObjectFile<'a>,
    pub placement: &'a Placement,
    pub bindings: &'a PrimaryMap<SymbolId, SymbolValue>,
    pub memory: &'a mut [u8],
}

impl Relocator<'_> {
    /// `block` is the key of the image's thread-local block.
    pub fn fill(&mut self, block: Option<Key>) -> Result<(), LinkError> {
        let placement = self.placement;
        if let Some(block) = block {
            self.write_words(placement.block_key, [block.storage, block.offset]);
        }
        for (symbol, &stub) in placement.stubs.iter() {
            if let Some(stub) = stub {
                self.write_stub(stub as usize, self.bindings[symbol]);
            }
        }
        for (id, section) in self.object.sections.iter().filter(|(_, section)| section.has(SectionFlags::LOADED)) {
            self.write(placement.sections[id], &section.bytes);
            for reloc in &section.relocs {
                self.apply(placement.sections[id], reloc, block)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.memory[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn write_words<const N: usize>(&mut self, offset: usize, words: [usize; N]) {
        self.write(offset, words.map(usize::to_le_bytes).as_flattened());
    }

    fn write_stub(&mut self, offset: usize, binding: SymbolValue) {
        match binding {
            SymbolValue::Address(address) => {
                let jump = (HOST.jump_through)(STUB_PAYLOAD as i32);
                self.write(offset, [jump, address.to_le_bytes()].as_flattened())
            }
            SymbolValue::ThreadLocal(key) => {
                self.write_words(offset, [crate::a64::descriptor_routine(), key.storage, key.offset])
            }
        }
    }

    fn apply(&mut self, section: usize, reloc: &Reloc, block: Option<Key>) -> Result<(), LinkError> {
        let (referent, field) = decompose(reloc.kind).expect("the placement checked the kinds");
        let base = self.memory.as_ptr() as usize;
        let offset = section + reloc.offset as usize;
        let name = &self.object.symbols[reloc.symbol].name;
        let stub = self.placement.stubs[reloc.symbol].map(|stub| base + stub as usize);
        let is_own = |key: Key| block.is_some_and(|block| block.storage == key.storage);
        let target = match (referent, self.bindings[reloc.symbol], stub) {
            (Referent::Symbol | Referent::Callee, SymbolValue::Address(address), _) => address,
            (Referent::Slot, SymbolValue::Address(_), Some(stub)) => stub + STUB_PAYLOAD,
            (Referent::Descriptor, SymbolValue::ThreadLocal(_), Some(stub)) => stub,
            (Referent::VariableKey, SymbolValue::ThreadLocal(_), Some(stub)) => stub + STUB_PAYLOAD,
            (Referent::BlockKey, SymbolValue::ThreadLocal(key), _) if is_own(key) => base + self.placement.block_key,
            (Referent::OffsetInBlock, SymbolValue::ThreadLocal(key), _) if is_own(key) => key.offset,
            (Referent::BlockKey | Referent::OffsetInBlock, SymbolValue::ThreadLocal(_), _) => {
                return Err(LinkError::OutOfReach(name.to_vec()));
            }
            _ => {
                let what = format!("`{}`, thread-local in one module and not in another,", name.escape_ascii());
                return Err(LinkError::Unsupported(what));
            }
        };
        let memory = &mut self.memory[offset..];
        let mut store = |target: usize| {
            field.store((target as i64).wrapping_add(reloc.addend), base as i64, (base + offset) as i64, memory)
        };
        if store(target) {
            return Ok(());
        }
        if referent == Referent::Callee
            && let Some(stub) = stub
            && store(stub)
        {
            return Ok(());
        }
        Err(LinkError::OutOfReach(name.to_vec()))
    }
}
