//! The places of a body's instructions, and the records of its variables.

use gimli::constants::*;
use graver_ir::debug::{Attribute, EntryId, ExpressionStep, FileId, LocalVariable, PlaceId, SourcePlace};
use graver_ir::{Anchor, Binding, BoundOperand, Function, Loc, Locations, Op, Value, sign_extend};
use rustc_hash::FxHashMap;

use super::{DebugPrinter, function_of};
use crate::print::{FunctionPrinter, emit};

/// What the function at hand has given numbers.
pub struct BodyPlaces {
    subprogram: EntryId,
    /// By the call that graver inlined the instruction for, if any.
    locations: FxHashMap<(SourcePlace, Option<Loc>), Option<usize>>,
    calls: FxHashMap<(InlinedCall, Option<usize>), usize>,
    scopes: FxHashMap<(EntryId, FileId), usize>,
}

/// Tells apart two calls from one place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum InlinedCall {
    ByGraver(Loc),
    InInput(PlaceId),
}

impl DebugPrinter<'_, '_> {
    /// Writes the attachment of a definition, if it has one.
    pub fn start_body(&mut self, out: &mut String, f: &Function) -> Option<BodyPlaces> {
        let (_, first) = f.locations.first_place()?;
        let outermost = self.calls_around(&f.locations, first, None).last().map_or(first, |&(_, place)| place);
        let subprogram = function_of(self.known.debug, outermost.scope)?;
        if !self.known.attached.insert(subprogram) {
            return None;
        }
        emit!(*out, " !dbg !{}", self.entry(subprogram));
        Some(BodyPlaces {
            subprogram,
            locations: Default::default(),
            calls: Default::default(),
            scopes: Default::default(),
        })
    }

    /// From the innermost outwards. `call` is the one that graver inlined `place` for.
    fn calls_around(
        &self,
        table: &Locations,
        place: SourcePlace,
        call: Option<Loc>,
    ) -> Vec<(InlinedCall, SourcePlace)> {
        const MAX_DEPTH: usize = 512;
        let mut calls = Vec::new();
        let mut inner = place;
        let mut inlined = std::iter::successors(call, |&call| table.inlined_at(call));
        while calls.len() < MAX_DEPTH {
            let next = match inner.inlined_at.expand() {
                Some(id) => Some((InlinedCall::InInput(id), self.known.debug.places[id])),
                None => inlined.find_map(|call| Some((InlinedCall::ByGraver(call), table.place(call)?))),
            };
            let Some((call, outer)) = next else { break };
            calls.push((call, outer));
            inner = outer;
        }
        calls
    }

    /// `None` if the place doesn't lie in the function at hand, as LLVM demands.
    fn location(&mut self, body: &mut BodyPlaces, table: &Locations, place: SourcePlace, loc: Loc) -> Option<usize> {
        let key = (place, table.inlined_at(loc));
        if let Some(&known) = body.locations.get(&key) {
            return known;
        }
        let calls = self.calls_around(table, place, table.inlined_at(loc));
        let outermost = calls.last().map_or(place, |&(_, place)| place);
        let mut number = None;
        if function_of(self.known.debug, outermost.scope) == Some(body.subprogram) {
            for &(call, place) in calls.iter().rev() {
                let known = body.calls.get(&(call, number)).copied();
                let node = known.unwrap_or_else(|| self.add_location(body, "distinct ", place, number));
                body.calls.insert((call, number), node);
                number = Some(node);
            }
            number = Some(self.add_location(body, "", place, number));
        }
        body.locations.insert(key, number);
        number
    }

    fn add_location(&mut self, body: &mut BodyPlaces, prefix: &str, place: SourcePlace, call: Option<usize>) -> usize {
        let SourcePlace { file, line, column, scope, .. } = place;
        let scope = *body.scopes.entry((scope, file)).or_insert_with(|| self.scope_in_file(scope, file));
        let call = call.map_or(String::new(), |call| format!(", inlinedAt: !{call}"));
        self.nodes.add(format!("{prefix}!DILocation(line: {line}, column: {column}, scope: !{scope}{call})"))
    }

    /// LLVM takes a location's file from its scope.
    fn scope_in_file(&mut self, scope: EntryId, file: FileId) -> usize {
        let node = self.entry(scope);
        let declared = self.known.debug.entries[scope].attribute(DW_AT_decl_file.0);
        if matches!(declared, Some(Attribute::File(own)) if own == file) {
            return node;
        }
        let text = format!("!DILexicalBlockFile(scope: !{node}, file: !{}, discriminator: 0)", self.file(file));
        self.nodes.add(text)
    }
}

impl FunctionPrinter<'_, '_> {
    /// The attachment of an instruction. LLVM wants one on every call that it might inline.
    pub fn write_place(&mut self, out: &mut String, node: Value) -> Option<()> {
        let table = &self.f.locations;
        let loc = self.f.loc(node);
        let body = self.places.as_mut()?;
        let mut printer = self.context.debug_printer()?;
        let mut number = table.place(loc).and_then(|place| printer.location(body, table, place, loc));
        if number.is_none() && self.f.op(node).is_call() {
            let (_, first) = table.first_place()?;
            let nowhere = SourcePlace { line: 0, column: 0, scope: body.subprogram, inlined_at: None.into(), ..first };
            number = printer.location(body, table, nowhere, Loc::UNKNOWN);
        }
        emit!(*out, ", !dbg !{}", number?);
        Some(())
    }

    pub fn write_records(&mut self, out: &mut String, anchor: Anchor) {
        let Some(bindings) = self.f.bindings() else { return };
        if let Anchor::After(node) = anchor {
            for home in bindings.homes_in(node) {
                let variable = &bindings.variables[home.variable];
                self.write_record(out, variable, home, !variable.is_reassigned);
            }
        }
        for binding in bindings.at(anchor) {
            self.write_record(out, &bindings.variables[binding.variable], binding, false);
        }
    }

    fn write_record(
        &mut self,
        out: &mut String,
        variable: &LocalVariable,
        binding: &Binding,
        is_declared: bool,
    ) -> Option<()> {
        let mut operations = Vec::new();
        let operand = self.bound_operand(binding, variable.size);
        if operand.is_some() {
            operations.extend(binding.steps.iter().map(|&step| step_text(step)));
            if binding.is_address && !is_declared {
                operations.push(DW_OP_deref.to_string());
            } else if !binding.is_address && !operations.is_empty() {
                operations.push(DW_OP_stack_value.to_string());
            }
        }
        if variable.is_fragment() {
            let [offset, size] = [variable.offset, variable.size].map(|bytes| 8 * u64::from(bytes));
            operations.push(format!("DW_OP_LLVM_fragment, {offset}, {size}"));
        }
        let body = self.places.as_mut()?;
        let mut printer = self.context.debug_printer()?;
        let place = printer.location(body, &self.f.locations, variable.declared_at, variable.loc)?;
        let entry = printer.entry(variable.entry);
        let kind = if is_declared { "declare" } else { "value" };
        let operand = operand.as_deref().unwrap_or("ptr poison");
        emit!(*out, "    #dbg_{kind}({operand}, !{entry}, !DIExpression({}), !{place})\n", operations.join(", "));
        Some(())
    }

    /// With its type. `None` if the text has no name for it.
    fn bound_operand(&self, binding: &Binding, size: u32) -> Option<String> {
        let f = self.f;
        match binding.operand {
            BoundOperand::Unknown => None,
            BoundOperand::Bits(bits) => {
                let is_plain = binding.steps.is_empty() && !binding.is_address;
                let width = if is_plain && (1..8).contains(&size) { 8 * size } else { 64 };
                Some(format!("i{width} {}", sign_extend(bits, width)))
            }
            BoundOperand::Symbol(symbol, offset) => {
                let is_printed = offset == 0 && !self.context.module.symbols[symbol].is_dead;
                is_printed.then(|| format!("ptr {}", self.context.address(symbol, 0)))
            }
            BoundOperand::Value(value) => {
                let node = f.definer(value);
                let is_result =
                    f.defining_block(value).is_some() && (f.result_count(node) == 1 || self.is_extracted(value));
                (is_result || f.op(value) == Op::Param).then(|| self.typed(value).to_string())
            }
        }
    }
}

fn step_text(step: ExpressionStep) -> String {
    match step {
        ExpressionStep::Load => DW_OP_deref.to_string(),
        ExpressionStep::Add(amount) => format!("{DW_OP_plus_uconst}, {amount}"),
        ExpressionStep::Apply(arithmetic, constant) => {
            format!("{DW_OP_constu}, {constant}, {}", DwOp(arithmetic as u8))
        }
    }
}
