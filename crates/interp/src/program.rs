//! A module laid out in memory, ready to run.

use graver_ir::{Bodies, EntityRef, Function, Module, RuntimeFn, Symbol, SymbolId, SymbolKind, Variable};
use rustc_hash::FxHashMap;

use crate::memory::{Byte, Memory, Permission};

/// Symbols lie far enough apart for a stray access to miss them, and near enough for 32-bit relative relocations.
const GAP: u64 = 0x1_3000;
const FIRST_SYMBOL: u64 = 1 << 36;

pub struct Program<'a> {
    pub(crate) module: &'a Module,
    pub(crate) bodies: &'a Bodies,
    addresses: Vec<u64>,
    symbols: FxHashMap<u64, SymbolId>,
    /// The first address after all symbols.
    end: u64,
    pub(crate) initial_memory: Memory,
    /// Whether any function has a role. Passes take such a function to leave the program's memory alone, whatever it
    /// does to the runtime's, and here the two look alike.
    pub(crate) has_operations: bool,
}

impl<'a> Program<'a> {
    pub fn new(module: &'a Module, bodies: &'a Bodies) -> Program<'a> {
        Program::lay_out(module, bodies, FIRST_SYMBOL, |_, _| None)
    }

    /// This program with each symbol at the address that its namesake has in `model`.
    pub(crate) fn placed_like(&self, model: &Program) -> Program<'a> {
        let by_name: FxHashMap<_, _> = model.module.symbols.iter().map(|(id, symbol)| (&symbol.name, id)).collect();
        Program::lay_out(self.module, self.bodies, model.end, |id, symbol| {
            // Labels and unnamed symbols may share a name.
            let in_place = model.module.symbols.get(id).is_some_and(|other| other.name == symbol.name);
            Some(model.address(if in_place { id } else { *by_name.get(&symbol.name)? }))
        })
    }

    fn lay_out(
        module: &'a Module,
        bodies: &'a Bodies,
        mut end: u64,
        fixed: impl Fn(SymbolId, &Symbol) -> Option<u64>,
    ) -> Program<'a> {
        let mut addresses = Vec::new();
        for (id, symbol) in module.symbols.iter() {
            if let Some(address) = fixed(id, symbol) {
                addresses.push(address);
                continue;
            }
            // An odd multiple of the alignment, so that nothing can count on a higher one.
            let align = symbol.align.map_or(16, |align| align.bytes());
            let address = end.next_multiple_of(2 * align) + align;
            addresses.push(address);
            end = address + symbol.as_variable().map_or(0, size_of_variable) + GAP;
        }
        let mut functions = module.symbols.iter().filter_map(|(_, symbol)| symbol.as_function());
        let mut program = Program {
            module,
            bodies,
            addresses,
            symbols: FxHashMap::default(),
            end,
            initial_memory: Memory::default(),
            has_operations: functions.any(|function| function.operation.is_some()),
        };
        for (id, symbol) in module.symbols.iter() {
            let address = program.addresses[id.index()];
            program.symbols.insert(address, id);
            if let Some(variable) = symbol.as_variable().filter(|variable| Memory::check_size(variable.size).is_ok()) {
                let bytes = program.initial_bytes(variable);
                let permission = if variable.is_constant { Permission::Read } else { Permission::Write };
                program.initial_memory.place(address, bytes, permission);
            }
        }
        program
    }

    fn initial_bytes(&self, variable: &Variable) -> Vec<Byte> {
        let given = variable.init.iter().flat_map(|data| &data.bytes).map(|&byte| Some(byte));
        let mut bytes: Vec<Byte> = given.collect();
        bytes.resize(size_of_variable(variable) as usize, Some(0));
        for reloc in variable.init.iter().flat_map(|data| &data.relocs) {
            let base = reloc.base.map_or(0, |base| self.address(base));
            let value = self.address(reloc.target).wrapping_add_signed(reloc.addend).wrapping_sub(base);
            let size = usize::from(reloc.size);
            bytes[reloc.offset as usize..][..size].copy_from_slice(&value.to_le_bytes().map(Some)[..size]);
        }
        bytes
    }

    /// The address of a symbol, through any aliases.
    pub fn address(&self, mut symbol: SymbolId) -> u64 {
        let mut total = 0i64;
        for _ in 0..self.addresses.len() {
            let SymbolKind::Alias { target, offset } = self.module.symbols[symbol].kind else { break };
            symbol = target;
            total = total.wrapping_add(offset);
        }
        self.addresses[symbol.index()].wrapping_add_signed(total)
    }

    pub(crate) fn runtime_address(function: RuntimeFn) -> u64 {
        function.name().bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())).into()
    }

    pub(crate) fn symbol_at(&self, address: u64) -> Option<SymbolId> {
        self.symbols.get(&address).copied()
    }

    pub fn find(&self, name: &[u8]) -> Option<SymbolId> {
        self.module.symbols.iter().find(|(_, symbol)| *symbol.name == *name && !symbol.is_dead).map(|(id, _)| id)
    }

    pub(crate) fn body(&self, symbol: SymbolId) -> Option<&'a Function> {
        self.bodies[symbol].as_deref()
    }
}

/// A declaration may be of an array of unknown length.
fn size_of_variable(variable: &Variable) -> u64 {
    if variable.init.is_none() && variable.size == 0 { 256 } else { variable.size }
}
