//! What ties declarations to addresses: the ranges of scopes, and the addresses of global variables.

use gimli::constants::*;
use graver_ir::SymbolId;
use graver_ir::debug::EntryId;
use graver_platform::SymbolType;
use rustc_hash::FxHashSet;

use super::bytes::SymbolOffset;
use super::entries::CompileUnit;
use super::scopes::{CodeScope, ScopeOutline};
use super::tree::{DieId, DieTree, DieValue};
use crate::parts::CodePlace;

pub struct DescribedFunction<'c> {
    pub symbol: SymbolId,
    pub place: CodePlace,
    pub outline: ScopeOutline<'c>,
}

impl CompileUnit<'_, '_> {
    pub fn add_functions(&mut self, functions: &[DescribedFunction]) {
        // The functions that have code in several places, or inlined.
        let mut shared = FxHashSet::default();
        let mut seen = FxHashSet::default();
        for scopes in functions.iter().map(|function| &function.outline.scopes) {
            if !seen.insert(scopes[0].entry) {
                shared.insert(scopes[0].entry);
            }
            shared.extend(scopes.iter().filter(|scope| scope.call.is_some()).map(|scope| scope.entry));
        }
        for function in functions {
            self.add_function(function, shared.contains(&function.outline.scopes[0].entry));
        }
        self.name_callees();
    }

    fn add_function(&mut self, function: &DescribedFunction, is_shared: bool) {
        let &DescribedFunction { symbol, place, ref outline } = function;
        for code in place.pieces(outline.scopes[0].ranges[0].clone()) {
            self.lines.add_sequence(outline, &code, self.line_strings);
        }
        let mut made = Vec::with_capacity(outline.scopes.len());
        for (index, scope) in outline.scopes.iter().enumerate() {
            // A scope without code would lend its variables to the one around it.
            let (parent, is_copy) = match made.get(scope.parent) {
                None => (DieTree::ROOT, is_shared),
                Some(&Some((parent, is_copy))) if !scope.ranges.is_empty() => (parent, is_copy || scope.call.is_some()),
                Some(_) => {
                    made.push(None);
                    continue;
                }
            };
            let die = self.instance(scope.entry, is_copy.then_some(parent), scope.call.is_some());
            self.describe_scope(die, scope, place);
            made.push(Some((die, is_copy)));
            if index == 0 {
                let base = self.tree.expression(|out| out.op(DW_OP_call_frame_cfa));
                self.tree.set(die, DW_AT_frame_base, base);
                self.functions.insert(symbol, die);
            }
            // A copy inherits from its origin the variables that it lacks.
            for &child in &self.debug.entries[scope.entry].children {
                let parts = outline.variables.get(&(index, child));
                if let Some(location) = parts.and_then(|parts| self.location(parts, &scope.ranges, place)) {
                    let variable = self.instance(child, is_copy.then_some(die), false);
                    self.tree.set(variable, DW_AT_location, location);
                }
            }
        }
        if let Some(calls) = outline.calls {
            self.add_calls(self.functions[&symbol], calls, place);
        }
    }

    /// The entry itself or, given a parent, a concrete instance with the entry as its abstract origin.
    fn instance(&mut self, id: EntryId, parent: Option<DieId>, is_inlined: bool) -> DieId {
        let origin = self.entry(id);
        let Some(parent) = parent else { return origin };
        let tag = DwTag(self.debug.entries[id].tag);
        if tag == DW_TAG_subprogram {
            self.tree.set(origin, DW_AT_inline, DieValue::Unsigned(DW_INL_inlined.0.into()));
        }
        let copy = self.tree.add(parent, if is_inlined { DW_TAG_inlined_subroutine } else { tag });
        self.tree.set(copy, DW_AT_abstract_origin, DieValue::Entry(origin));
        copy
    }

    fn describe_scope(&mut self, die: DieId, scope: &CodeScope, place: CodePlace) {
        let pieces = scope.ranges.iter().flat_map(|code| place.pieces(code.clone())).map(|piece| piece.within_part());
        let mut first_two = pieces.clone();
        if let (Some((part, only)), None) = (first_two.next(), first_two.next()) {
            self.tree.set(die, DW_AT_low_pc, DieValue::Address(part, only.start));
            self.tree.set(die, DW_AT_high_pc, DieValue::Unsigned(only.len() as u64));
        } else {
            let list = self.tables.add_ranges(pieces);
            self.tree.set(die, DW_AT_ranges, DieValue::Ranges(list));
        }
        if let Some(call) = scope.call {
            let file = self.file(call.file);
            self.tree.set(die, DW_AT_call_file, file);
            self.tree.set(die, DW_AT_call_line, DieValue::Unsigned(call.line.into()));
            self.tree.set(die, DW_AT_call_column, DieValue::Unsigned(call.column.into()));
        }
    }

    /// The address of a thread-local variable is relocated as an offset in its thread's block.
    pub fn add_variable(&mut self, id: EntryId, symbol: SymbolId) {
        let die = self.entry(id);
        let address = SymbolOffset::new(symbol, 0);
        let is_thread_local = self.object.symbols[symbol].kind == SymbolType::ThreadLocal;
        if is_thread_local && self.object.machine().thread_offset.is_none() {
            // gdb finds an external variable without a location by its symbol. Rust's local names are unique too.
            if self.debug.units[self.debug.unit_of(id)].language == DW_LANG_Rust.0 {
                self.tree.set(die, DW_AT_external, DieValue::Flag);
            }
            return;
        }
        let location = self.tree.expression(|out| {
            if !is_thread_local {
                return self.tables.push_address(out, address);
            }
            if self.tables.is_split {
                out.op(DW_OP_GNU_const_index);
                out.unsigned(self.tables.address_index(address));
            } else {
                out.op(DW_OP_const8u);
                out.address(address);
            }
            out.op(DW_OP_GNU_push_tls_address);
        });
        self.tree.set(die, DW_AT_location, location);
    }
}
