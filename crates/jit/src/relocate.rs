//! Fills an image's pages: contents, stubs and relocations.

use graver_ir::{PrimaryMap, SymbolId};
use graver_object::{Object, Reloc};

use crate::LinkError;
use crate::placement::{Part, Placement};
use crate::thread_locals::Key;
use crate::x64::{self, Meaning, STUB_SIZE};

/// What a symbol stands for.
#[derive(Clone, Copy)]
pub(crate) enum Binding {
    Address(usize),
    ThreadLocal(Key),
}

pub(crate) struct Relocator<'a> {
    pub object: &'a Object<'a>,
    pub placement: &'a Placement,
    pub bindings: &'a PrimaryMap<SymbolId, Binding>,
    pub memory: &'a mut [u8],
}

impl Relocator<'_> {
    pub fn fill(&mut self, block: Key) -> Result<(), LinkError> {
        let (object, placement) = (self.object, self.placement);
        self.write_stub(placement.specials, Binding::ThreadLocal(block));
        self.write(placement.specials + STUB_SIZE, &x64::ADD_EXIT_ARGUMENTS);
        self.write_stub(placement.specials + 2 * STUB_SIZE, Binding::Address(crate::host::exit_registrar()));
        for (symbol, &stub) in placement.stubs.iter() {
            stub.inspect(|&stub| self.write_stub(stub as usize, self.bindings[symbol]));
        }
        for (id, section) in object.sections.iter().filter(|(_, section)| Part::of(section).is_some()) {
            self.write(placement.sections[id], &section.bytes);
            section.relocs.iter().try_for_each(|reloc| self.apply(placement.sections[id], reloc))?;
        }
        Ok(())
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.memory[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn write_stub(&mut self, offset: usize, binding: Binding) {
        let halves = match binding {
            Binding::Address(address) => [x64::jump_through(8), address.to_le_bytes()],
            Binding::ThreadLocal(key) => [key.storage.to_le_bytes(), key.offset.to_le_bytes()],
        };
        self.write(offset, halves.as_flattened());
    }

    fn apply(&mut self, section: usize, reloc: &Reloc) -> Result<(), LinkError> {
        let (meaning, size) = x64::describe(reloc.kind).expect("the placement checked the kinds");
        let (base, offset) = (self.memory.as_ptr() as usize, section + reloc.offset as usize);
        let name = || self.object.symbols[reloc.symbol].name.to_vec();
        let plus_addend = |value: usize| (value as i64).wrapping_add(reloc.addend);
        let distance = |to: usize| plus_addend(to.wrapping_sub(base + offset));
        let fits = |value: i64| graver_ir::sign_extend(value as u64, 8 * size as u32) == value;
        let stub = || base + self.placement.stubs[reloc.symbol].expect("the placement made a stub") as usize;
        let value = match (meaning, self.bindings[reloc.symbol]) {
            (Meaning::Address, Binding::Address(address)) => plus_addend(address),
            (Meaning::CallDistance, Binding::Address(address)) if !fits(distance(address)) => distance(stub()),
            (Meaning::Distance | Meaning::CallDistance, Binding::Address(address)) => distance(address),
            (Meaning::SlotDistance, Binding::Address(_)) => distance(stub() + 8),
            (Meaning::VariableKeyDistance, Binding::ThreadLocal(_)) => distance(stub()),
            (Meaning::BlockKeyDistance, Binding::ThreadLocal(_)) => distance(base + self.placement.specials),
            (Meaning::OffsetInBlock, Binding::ThreadLocal(key)) => plus_addend(key.offset),
            _ => {
                let name = name().escape_ascii().to_string();
                return Err(LinkError::Unsupported(format!(
                    "`{name}`, thread-local in one module and not in another,"
                )));
            }
        };
        if !fits(value) {
            return Err(LinkError::OutOfReach(name()));
        }
        self.write(offset, &value.to_le_bytes()[..size]);
        Ok(())
    }
}
