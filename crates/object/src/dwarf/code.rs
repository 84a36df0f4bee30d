//! What ties declarations to addresses: line tables, the ranges of scopes, and the locations of variables.

use std::ops::Range;

use gimli::Register;
use gimli::constants::*;
use gimli::write::{self, Address, AttributeValue, Expression, RangeList, UnitEntryId};
use graver_codegen::FrameAddress;
use graver_ir::debug::{Attribute, EntryId, ExpressionStep};
use graver_ir::{EntitySet, SymbolId};

use super::entries::CompileUnit;
use super::scopes::{CodeScope, ScopeOutline};

/// An offset from a symbol.
pub fn address(symbol: SymbolId, offset: u32) -> Address {
    Address::Symbol { symbol: symbol.as_u32() as usize, addend: offset.into() }
}

impl CompileUnit<'_> {
    /// `start` stands for the function's code. The functions in `shared` have code in several places, or inlined.
    pub fn add_function(&mut self, outline: &ScopeOutline, start: SymbolId, shared: &EntitySet<EntryId>) {
        self.add_lines(outline, start);
        let mut made = Vec::with_capacity(outline.scopes.len());
        for (index, scope) in outline.scopes.iter().enumerate() {
            // A scope without code would lend its variables to the one around it.
            let (parent, is_copy) = match made.get(scope.parent) {
                None => (self.dwarf.unit.root(), shared.contains(scope.entry)),
                Some(&Some((parent, is_copy))) if !scope.ranges.is_empty() => (parent, is_copy || scope.call.is_some()),
                Some(_) => {
                    made.push(None);
                    continue;
                }
            };
            let entry = self.instance(scope.entry, is_copy.then_some(parent), scope.call.is_some());
            self.describe_scope(entry, scope, start);
            made.push(Some((entry, is_copy)));
            if index == 0 {
                let mut base = Expression::new();
                base.op(DW_OP_call_frame_cfa);
                self.set(entry, DW_AT_frame_base, AttributeValue::Exprloc(base));
            }
            if outline.addresses.is_empty() {
                continue;
            }
            for &child in &self.debug.entries[scope.entry].children {
                if [DW_TAG_variable.0, DW_TAG_formal_parameter.0].contains(&self.debug.entries[child].tag) {
                    let variable = self.instance(child, is_copy.then_some(entry), false);
                    if let Some(&(address, steps)) = outline.addresses.get(&(index, child)) {
                        self.set(variable, DW_AT_location, location(address, steps));
                    }
                }
            }
        }
    }

    /// The entry itself or, given a parent, a concrete instance with the entry as its abstract origin.
    fn instance(&mut self, id: EntryId, parent: Option<UnitEntryId>, is_inlined: bool) -> UnitEntryId {
        let origin = self.entry(id);
        let Some(parent) = parent else { return origin };
        let tag = DwTag(self.debug.entries[id].tag);
        if tag == DW_TAG_subprogram {
            self.set(origin, DW_AT_inline, AttributeValue::Inline(DW_INL_inlined));
        }
        let copy = self.dwarf.unit.add(parent, if is_inlined { DW_TAG_inlined_subroutine } else { tag });
        self.set(copy, DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        copy
    }

    fn describe_scope(&mut self, entry: UnitEntryId, scope: &CodeScope, start: SymbolId) {
        if let [only] = &scope.ranges[..] {
            self.set(entry, DW_AT_low_pc, AttributeValue::Address(address(start, only.start)));
            self.set(entry, DW_AT_high_pc, AttributeValue::Udata(only.len() as u64));
        } else {
            let pair =
                |range: &Range<u32>| write::Range::OffsetPair { begin: range.start.into(), end: range.end.into() };
            let base = write::Range::BaseAddress { address: address(start, 0) };
            self.set_ranges(entry, std::iter::once(base).chain(scope.ranges.iter().map(pair)).collect());
        }
        if let Some(call) = scope.call {
            let file = self.file(call.file);
            self.set(entry, DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
            self.set(entry, DW_AT_call_line, AttributeValue::Udata(call.line.into()));
            self.set(entry, DW_AT_call_column, AttributeValue::Udata(call.column.into()));
        }
    }

    pub fn set_ranges(&mut self, entry: UnitEntryId, ranges: Vec<write::Range>) {
        let list = self.dwarf.unit.ranges.add(RangeList(ranges));
        self.set(entry, DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn add_lines(&mut self, outline: &ScopeOutline, start: SymbolId) {
        let function = &outline.scopes[0];
        self.dwarf.unit.line_program.begin_sequence(Some(address(start, 0)));
        let declared = |name: DwAt| {
            self.debug.entries[function.entry].attributes.iter().find(|&&(attribute, _)| attribute == name.0)
        };
        if let (Some(&(_, Attribute::File(file))), Some(&(_, Attribute::Unsigned(line)))) =
            (declared(DW_AT_decl_file), declared(DW_AT_decl_line))
        {
            let file = self.file(file);
            let program = &mut self.dwarf.unit.line_program;
            program.row().file = file;
            program.row().line = line;
            program.generate_row();
        }
        let mut last = None;
        let mut last_line = None;
        for &(offset, place) in &outline.rows {
            let position = Some((place.file, place.line, place.column));
            if position == last {
                continue;
            }
            last = position;
            let file = self.file(place.file);
            let row = self.dwarf.unit.line_program.row();
            row.address_offset = offset.into();
            row.file = file;
            row.line = place.line.into();
            row.column = place.column.into();
            row.prologue_end = place.line != 0 && last_line.is_none();
            row.is_statement = place.line != 0 && last_line != Some((file, place.line));
            if place.line != 0 {
                last_line = Some((file, place.line));
            }
            self.dwarf.unit.line_program.generate_row();
        }
        self.dwarf.unit.line_program.end_sequence(function.ranges[0].end.into());
    }

    /// For a thread-local variable, the address is relocated as an offset in its thread's block.
    pub fn add_variable(&mut self, id: EntryId, symbol: SymbolId, is_thread_local: bool) {
        let entry = self.entry(id);
        let mut expression = Expression::new();
        expression.op_addr(address(symbol, 0));
        if is_thread_local {
            expression.op(DW_OP_GNU_push_tls_address);
        }
        self.set(entry, DW_AT_location, AttributeValue::Exprloc(expression));
    }
}

fn location(address: FrameAddress, steps: &[ExpressionStep]) -> AttributeValue {
    let mut expression = Expression::new();
    match address.register {
        Some(register) => expression.op_breg(Register(register), address.offset.into()),
        None => expression.op_fbreg(address.offset.into()),
    }
    for &step in steps {
        match step {
            ExpressionStep::Load => expression.op_deref(),
            ExpressionStep::Add(offset) => expression.op_plus_uconst(offset),
        }
    }
    AttributeValue::Exprloc(expression)
}
