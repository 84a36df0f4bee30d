//! Read-only tables that passes over the whole module add to it.

use graver_ir::{
    Align, Bodies, Builder, Data, DataReloc, EntitySet, Flags, FnAttrs, Linkage, MemOperand, Module, Symbol, SymbolId,
    SymbolKind, Type, Value, Variable, defined,
};

pub(crate) struct ConstantTables<'m> {
    pub module: &'m mut Module,
    prefix: &'static str,
    last_number: u128,
}

impl<'m> ConstantTables<'m> {
    /// The tables are named by `prefix` and a number that no symbol has yet.
    pub fn new(module: &'m mut Module, prefix: &'static str) -> ConstantTables<'m> {
        let number = |symbol: &Symbol| str::from_utf8(symbol.name.strip_prefix(prefix.as_bytes())?).ok()?.parse().ok();
        let last_number: Option<u64> = module.symbols.values().filter_map(number).max();
        ConstantTables { module, prefix, last_number: last_number.unwrap_or(0).into() }
    }

    /// Builds a load of `column[index]` from a new table. Entries are constants or addresses, and `None` is never read.
    pub fn load(&mut self, b: &mut Builder, ty: Type, column: &[Option<Value>], index: Value) -> Value {
        let size = ty.store_size() as usize;
        let mut data = Data::default();
        for &entry in column {
            if let Some((target, addend)) = entry.and_then(|entry| b.f.as_symbol(entry)) {
                let offset = data.bytes.len() as u64;
                data.relocs.push(DataReloc { offset, size: 8, target, addend: addend.into(), base: None });
            }
            let bits = entry.and_then(|entry| b.f.const_bits(entry)).unwrap_or(0);
            data.bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
        }
        let align = Align::new(size as u64);
        let table = b.f.symbol(self.add(data, align), 0);
        let address = b.ptr_add(table, index, size as u64, Flags::ADDRESS);
        b.load(ty, address, MemOperand::aligned(align))
    }

    fn add(&mut self, mut data: Data, align: Align) -> SymbolId {
        let size = data.bytes.len() as u64;
        data.trim();
        self.last_number += 1;
        let kind = SymbolKind::Variable(Variable { size, init: Some(data), is_constant: true, ..Variable::default() });
        let symbol = Symbol::new(format!("{}{}", self.prefix, self.last_number).into_bytes(), kind);
        self.module.symbols.push(Symbol {
            linkage: Linkage::Private,
            is_unnamed_addr: true,
            align: Some(align),
            ..symbol
        })
    }
}

/// Those that forbid tables, and all that may yet be inlined into them.
pub(crate) fn functions_without_tables(bodies: &Bodies) -> EntitySet<SymbolId> {
    let forbidding = defined(bodies).filter(|(_, f)| f.attrs.contains(FnAttrs::NO_JUMP_TABLES));
    let mut pending: Vec<SymbolId> = forbidding.map(|(symbol, _)| symbol).collect();
    let mut found = EntitySet::new();
    while let Some(symbol) = pending.pop() {
        if let Some(f) = &bodies[symbol]
            && found.insert(symbol)
        {
            pending.extend(f.symbols().map(|(_, mentioned)| mentioned));
        }
    }
    found
}
