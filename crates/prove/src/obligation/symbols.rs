//! Constant pointers.

use graver_ir::values::is_declared_non_null;
use graver_ir::{Function, Symbol, SymbolId, SymbolKind, Type, Value};

use super::Obligation;
use crate::semantics::{Lane, Object, Symbolic};
use crate::terms::Term;

#[derive(Clone, Copy)]
pub(super) struct PlacedSymbol {
    id: SymbolId,
    address: Term,
    object: Object,
    /// The end of the bytes that it shares with no other symbol, if it has such.
    end: Option<Term>,
}

impl Obligation<'_> {
    pub(super) fn give_shared_object(&mut self, lanes: &mut [Lane]) {
        let object = *self.object_of_numbers.get_or_insert_with(|| Object::any(&mut self.t));
        for lane in lanes {
            lane.object = Some(object);
        }
    }

    pub(super) fn address_of_symbol(&mut self, f: &Function, constant: Value) -> Symbolic {
        let (id, offset) = f.as_symbol(constant).expect("it is a symbol");
        let known = self.symbols.iter().copied().find(|placed| placed.id == id);
        let placed = known.unwrap_or_else(|| self.place(id));
        let offset = self.t.number(64, offset);
        let bits = self.t.binary("bvadd", placed.address, offset);
        if self.trusts_analyses && is_declared_non_null(f, self.rewrite.module, constant) {
            let is_null = self.t.equal_to(bits, 0);
            let is_not_null = self.t.not(is_null);
            self.premises.push(is_not_null);
        }
        Symbolic { ty: Type::PTR, lanes: vec![Lane { bits, poison: Term::FALSE, object: Some(placed.object) }] }
    }

    fn place(&mut self, id: SymbolId) -> PlacedSymbol {
        let address = self.t.variable(64);
        let mut placed = PlacedSymbol { id, address, object: Object::any(&mut self.t), end: None };
        if let Some(size) = own_bytes(&self.rewrite.module.symbols[id]) {
            let size = self.t.number(64, size);
            let end = self.t.binary("bvadd", address, size);
            self.premises.push(self.t.test("bvule", address, end));
            for other in &self.symbols {
                let Some(other_end) = other.end else { continue };
                let is_below = self.t.test("bvule", end, other.address);
                let is_above = self.t.test("bvule", other_end, address);
                self.premises.push(self.t.or(is_below, is_above));
            }
            placed.end = Some(end);
        }
        self.symbols.push(placed);
        placed
    }
}

/// How many bytes the linker gives to this symbol alone.
fn own_bytes(symbol: &Symbol) -> Option<u64> {
    if !symbol.is_defined() || !symbol.linkage.is_exact() || symbol.is_unnamed_addr {
        return None;
    }
    match &symbol.kind {
        SymbolKind::Variable(variable) => Some(variable.size),
        SymbolKind::Function(_) => Some(1),
        SymbolKind::Alias { .. } | SymbolKind::Ifunc { .. } | SymbolKind::Label { .. } => None,
    }
}
