//! The locations of local variables, and the call sites from which a debugger recovers entry values.

use std::ops::Range;

use gimli::constants::*;
use graver_codegen::{DescribedCall, FrameAddress, LocatedVariable, LocationBase, VariableLocation};
use graver_ir::debug::ExpressionStep;
use graver_platform::SymbolType;

use super::bytes::{DebugBytes, SymbolOffset};
use super::entries::CompileUnit;
use super::tables::Tables;
use super::tree::{DieId, DieTree, DieValue};
use crate::model::Definition;
use crate::parts::CodePlace;

/// So many registers have operations of their own.
const SHORT_REGISTERS: u16 = 32;

/// What DWARF 5 calls the parts of a call site, or what GNU did before it.
struct CallSiteNames {
    site: DwTag,
    parameter: DwTag,
    return_address: DwAt,
    origin: DwAt,
    is_tail: DwAt,
    value: DwAt,
    has_all_tail_calls: DwAt,
}

const STANDARD: CallSiteNames = CallSiteNames {
    site: DW_TAG_call_site,
    parameter: DW_TAG_call_site_parameter,
    return_address: DW_AT_call_return_pc,
    origin: DW_AT_call_origin,
    is_tail: DW_AT_call_tail_call,
    value: DW_AT_call_value,
    has_all_tail_calls: DW_AT_call_all_tail_calls,
};

const GNU: CallSiteNames = CallSiteNames {
    site: DW_TAG_GNU_call_site,
    parameter: DW_TAG_GNU_call_site_parameter,
    return_address: DW_AT_low_pc,
    origin: DW_AT_abstract_origin,
    is_tail: DW_AT_GNU_tail_call,
    value: DW_AT_GNU_call_site_value,
    has_all_tail_calls: DW_AT_GNU_all_tail_call_sites,
};

/// For the variable at hand.
#[derive(Default)]
pub struct LocationBuffers {
    /// The offsets at which some part changes its location.
    bounds: Vec<u32>,
    /// A piece of code, and a part of `expressions`.
    list: Vec<(Range<u32>, Range<usize>)>,
    expressions: DebugBytes,
}

impl CompileUnit<'_, '_> {
    /// `parts` are those of one variable, whose scope has the code in `scope`.
    pub fn location(&mut self, parts: &[&LocatedVariable], scope: &[Range<u32>], place: CodePlace) -> Option<DieValue> {
        let hull = scope.first()?.start..scope.last()?.end;
        let LocationBuffers { mut bounds, mut list, mut expressions } = std::mem::take(&mut self.buffers);
        let ranges = parts.iter().flat_map(|part| &part.ranges);
        bounds.extend(ranges.flat_map(|(code, _)| [code.start, code.end]).map(|at| at.clamp(hull.start, hull.end)));
        bounds.sort_unstable();
        bounds.dedup();
        let is_in_scope = |code: &Range<u32>| {
            let next = scope.partition_point(|range| range.end <= code.start);
            scope.get(next).is_some_and(|range| range.start < code.end)
        };
        for code in bounds.windows(2).map(|pair| pair[0]..pair[1]).filter(is_in_scope) {
            let first_byte = expressions.len();
            self.write_pieces(&mut expressions, parts, code.start);
            if expressions.len() > first_byte {
                list.push((code, first_byte..expressions.len()));
            }
        }
        let location = match &list[..] {
            [] => None,
            [(code, _)] if *code == hull => Some(self.tree.expression(|out| out.append(&expressions))),
            _ => Some(DieValue::Locations(self.tables.add_locations(place, &list, &expressions))),
        };
        bounds.clear();
        list.clear();
        expressions.clear();
        self.buffers = LocationBuffers { bounds, list, expressions };
        location
    }

    /// Where the variable is at `offset`, if anywhere. `parts` are by rising offset in the variable.
    fn write_pieces(&mut self, out: &mut DebugBytes, parts: &[&LocatedVariable], offset: u32) {
        let mut described = 0;
        for LocatedVariable { variable, ranges } in parts {
            let next = ranges.partition_point(|(code, _)| code.end <= offset);
            let Some((_, location)) = ranges.get(next).filter(|(code, _)| code.start <= offset) else { continue };
            if !self.can_name(location.base) || u64::from(variable.offset) < described {
                continue;
            }
            if !variable.is_fragment() {
                if described == 0 {
                    return write_location(out, location, self.tables);
                }
                continue;
            }
            end_piece(out, u64::from(variable.offset) - described);
            write_location(out, location, self.tables);
            end_piece(out, variable.size.into());
            described = u64::from(variable.offset) + u64::from(variable.size);
        }
        // gdb takes the bytes after the last piece for zeros.
        if described != 0 {
            end_piece(out, u64::from(parts[0].variable.whole_size).saturating_sub(described));
        }
    }

    /// Debug information must not make the object refer to a symbol that its code doesn't.
    fn can_name(&self, base: LocationBase) -> bool {
        let LocationBase::Symbol(symbol, _) = base else { return true };
        let symbol = &self.object.symbols[symbol];
        let has_own_address = !matches!(symbol.kind, SymbolType::ThreadLocal | SymbolType::IndirectFunction);
        matches!(symbol.definition, Definition::At(..)) && has_own_address
    }

    fn call_site_names(&self) -> &'static CallSiteNames {
        if self.debug.version >= 5 { &STANDARD } else { &GNU }
    }

    pub fn add_calls(&mut self, function: DieId, calls: &[DescribedCall], place: CodePlace) {
        let names = self.call_site_names();
        self.tree.set(function, names.has_all_tail_calls, DieValue::Flag);
        for call in calls {
            let site = self.tree.add(function, names.site);
            let (part, base) = place.part_at(call.return_offset - 1);
            self.tree.set(site, names.return_address, DieValue::Address(part, call.return_offset - base));
            if call.is_tail {
                self.tree.set(site, names.is_tail, DieValue::Flag);
            }
            self.call_sites.extend(call.callee.map(|callee| (site, callee)));
            for &(register, base) in &call.arguments {
                if !self.can_name(base) {
                    continue;
                }
                let parameter = self.tree.add(site, names.parameter);
                let location = self.tree.expression(|out| name_register(out, register));
                self.tree.set(parameter, DW_AT_location, location);
                let value = self.tree.expression(|out| push_base(out, base, self.tables));
                self.tree.set(parameter, names.value, value);
            }
        }
    }

    /// Once all functions have their entries. A callee that has none is declared by its symbol's name.
    pub fn name_callees(&mut self) {
        let names = self.call_site_names();
        for (site, callee) in std::mem::take(&mut self.call_sites) {
            let origin = *self.functions.entry(callee).or_insert_with(|| {
                let declaration = self.tree.add(DieTree::ROOT, DW_TAG_subprogram);
                let name = self.tables.string(&self.object.symbols[callee].name);
                self.tree.set(declaration, DW_AT_declaration, DieValue::Flag);
                self.tree.set(declaration, DW_AT_linkage_name, DieValue::Text(name));
                declaration
            });
            self.tree.set(site, names.origin, DieValue::Entry(origin));
        }
    }
}

fn end_piece(out: &mut DebugBytes, bytes: u64) {
    if bytes != 0 {
        out.op(DW_OP_piece);
        out.unsigned(bytes);
    }
}

fn write_location(out: &mut DebugBytes, location: &VariableLocation, tables: &mut Tables) {
    let is_plain = location.steps.is_empty() && !location.is_address;
    match location.base {
        LocationBase::Register(register) if is_plain => return name_register(out, register),
        LocationBase::Contents(address) if is_plain => return push_frame_address(out, address),
        base => push_base(out, base, tables),
    }
    for &step in &location.steps {
        match step {
            ExpressionStep::Load => out.op(DW_OP_deref),
            ExpressionStep::Add(amount) if amount.cast_signed() < 0 => {
                push_constant(out, amount.wrapping_neg());
                out.op(DW_OP_minus);
            }
            ExpressionStep::Add(amount) => {
                out.op(DW_OP_plus_uconst);
                out.unsigned(amount);
            }
            ExpressionStep::Apply(arithmetic, constant) => {
                push_constant(out, constant);
                out.byte(arithmetic as u8);
            }
        }
    }
    if !location.is_address {
        out.op(DW_OP_stack_value);
    }
}

fn push_base(out: &mut DebugBytes, base: LocationBase, tables: &mut Tables) {
    match base {
        LocationBase::Register(register) => push_register(out, register, 0),
        LocationBase::EntryValue(register) => {
            out.op(if tables.is_indexed { DW_OP_entry_value } else { DW_OP_GNU_entry_value });
            let length = out.len();
            out.byte(0);
            name_register(out, register);
            out.bytes[length] = (out.len() - length - 1) as u8;
        }
        LocationBase::Contents(address) => {
            push_frame_address(out, address);
            out.op(DW_OP_deref);
        }
        LocationBase::Address(address) => push_frame_address(out, address),
        LocationBase::Bits(bits) => push_constant(out, bits),
        LocationBase::Symbol(symbol, offset) => tables.push_address(out, SymbolOffset::new(symbol, offset)),
    }
}

fn push_constant(out: &mut DebugBytes, bits: u64) {
    if bits <= u64::from(DW_OP_lit31.0 - DW_OP_lit0.0) {
        out.byte(DW_OP_lit0.0 + bits as u8);
    } else {
        out.op(DW_OP_consts);
        out.signed(bits.cast_signed());
    }
}

/// `first` is the operation for register zero, and `long` the one that takes a register's number.
fn write_register(out: &mut DebugBytes, first: DwOp, long: DwOp, register: u16) {
    if register < SHORT_REGISTERS {
        out.byte(first.0 + register as u8);
    } else {
        out.op(long);
        out.unsigned(register);
    }
}

fn name_register(out: &mut DebugBytes, register: u16) {
    write_register(out, DW_OP_reg0, DW_OP_regx, register);
}

fn push_register(out: &mut DebugBytes, register: u16, offset: i32) {
    write_register(out, DW_OP_breg0, DW_OP_bregx, register);
    out.signed(offset.into());
}

fn push_frame_address(out: &mut DebugBytes, address: FrameAddress) {
    if let Some(register) = address.register {
        return push_register(out, register, address.offset);
    }
    out.op(DW_OP_fbreg);
    out.signed(address.offset.into());
}
