//! Variables that lie in an `Alloca`: its splitting, its promotion, and the writes to it that go missing.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Anchor, Binding, BindingId, Bindings, BoundOperand};
use crate::debug::{Arithmetic, ExpressionStep, LocalVariable, Steps, VariableId, join_steps};
use crate::{FnAttrs, Function, Op, Type, Value};

/// An address is followed through so many additions.
const MAX_OFFSETS: usize = 8;

/// A variable that lies in an `Alloca`, or whose address is found from a pointer there.
struct Resident {
    variable: VariableId,
    bytes: Range<u64>,
    /// From the pointer to the variable.
    indirection: Option<Steps>,
}

impl Bindings {
    /// Deletes the bindings that put a variable in `alloca` for all its life, and returns what they said.
    fn evict(&mut self, alloca: Value) -> SmallVec<[Resident; 2]> {
        let mut residents = SmallVec::new();
        for id in self.users(alloca).collect::<SmallVec<[BindingId; 2]>>() {
            let linked = &mut self.all[id];
            let variable = linked.binding.variable;
            let LocalVariable { size, is_reassigned, .. } = self.variables[variable];
            if !linked.binding.is_address || is_reassigned && linked.anchor.is_some() {
                continue;
            }
            let (start, rest) = match &linked.binding.steps[..] {
                [ExpressionStep::Add(offset), rest @ ..] => (*offset, rest),
                rest => (0, rest),
            };
            let (size, indirection) = match rest {
                [] => (size.into(), None),
                [ExpressionStep::Load, rest @ ..] => (8, Some(Steps::from_slice(rest))),
                _ => continue,
            };
            linked.is_deleted = true;
            residents.push(Resident { variable, bytes: start..start.saturating_add(size), indirection });
        }
        residents
    }

    /// The part of a resident that lies in `bytes` of its `Alloca`, and how far into those it starts.
    fn part_in(&mut self, resident: &Resident, bytes: Range<u64>) -> Option<(VariableId, u64)> {
        let common = resident.bytes.start.max(bytes.start)..resident.bytes.end.min(bytes.end);
        if common.is_empty() {
            return None;
        }
        let distance = common.start - bytes.start;
        if common == resident.bytes {
            return Some((resident.variable, distance));
        }
        if resident.indirection.is_some() {
            return None;
        }
        let whole = self.variables[resident.variable];
        let offset = whole.offset.checked_add((common.start - resident.bytes.start) as u32)?;
        let part = LocalVariable { offset, size: (common.end - common.start) as u32, ..whole };
        Some((self.variables.push(part), distance))
    }

    /// If `node` writes to memory, the variables there are unknown from where it stands.
    pub(super) fn note_missing_write(&mut self, f: &Function, node: Value) {
        let written = match f.op(node) {
            _ if f.defining_block(node).is_none() => return,
            Op::Store | Op::MemCopy | Op::MemMove | Op::MemSet => f.operands(node).get(..1).unwrap_or_default(),
            Op::Call if !f.call_site(node).attrs.contains(FnAttrs::NO_WRITE) => f.operands(node),
            _ => return,
        };
        let base = |&address: &Value| f.operands(address).first().copied().filter(|_| f.op(address) == Op::PtrAdd);
        let addresses =
            written.iter().flat_map(|&address| std::iter::successors(Some(address), base).take(MAX_OFFSETS));
        let bindings = addresses.flat_map(|address| self.users(address)).map(|id| &self.all[id].binding);
        let stale: SmallVec<[VariableId; 2]> = bindings.filter(|it| it.is_address).map(|it| it.variable).collect();
        for variable in stale {
            self.variables[variable].is_reassigned = true;
            self.prepend(Anchor::After(node), Binding::unknown(variable));
        }
    }
}

impl Function {
    /// Each of `pieces` is an `Alloca` that now holds those bytes of `alloca`.
    pub fn split_variables(&mut self, alloca: Value, pieces: impl Iterator<Item = (Value, Range<u64>)> + Clone) {
        self.edit_bindings(|table, _| {
            for resident in table.evict(alloca) {
                for (piece, bytes) in pieces.clone() {
                    let Some((variable, distance)) = table.part_in(&resident, bytes) else { continue };
                    let mut steps = Steps::new();
                    if distance != 0 {
                        steps.push(ExpressionStep::Add(distance));
                    }
                    if let Some(rest) = &resident.indirection {
                        steps.push(ExpressionStep::Load);
                        steps.extend_from_slice(rest);
                    }
                    table.add_home(variable, piece, steps);
                }
            }
        });
    }

    /// `alloca` becomes values of type `ty`. Its `definitions` are the stores, which are still there, and the new phis.
    pub fn promote_variables(&mut self, alloca: Value, ty: Type, definitions: impl Iterator<Item = Value> + Clone) {
        self.edit_bindings(|table, f| {
            // The lanes of a mask are bits in memory, but not in a register.
            if ty == Type::VOID || ty.is_vector() && !ty.bits().is_multiple_of(8) {
                return;
            }
            for resident in table.evict(alloca) {
                let Some((variable, distance)) = table.part_in(&resident, 0..ty.store_size().into()) else { continue };
                let is_address = resident.indirection.is_some();
                let mut steps = resident.indirection.unwrap_or_default();
                if distance != 0 {
                    if !ty.is_scalar_int() || ty.bits() > 64 {
                        continue;
                    }
                    steps.insert(0, ExpressionStep::Apply(Arithmetic::ShiftRight, 8 * distance));
                }
                table.variables[variable].is_reassigned |= definitions.clone().nth(1).is_some();
                for definition in definitions.clone() {
                    let (anchor, value) = match f.op(definition) {
                        Op::Store => (Anchor::After(definition), f.operand(definition, 1)),
                        _ => (Anchor::Start(f.block(definition)), definition),
                    };
                    let operand = f.bound_operand(value);
                    table.prepend(anchor, Binding { variable, operand, steps: steps.clone(), is_address });
                }
            }
        });
    }

    /// `address` is now found by the `first` steps from the `Alloca` `home`.
    pub fn move_variables(&mut self, address: Value, home: Value, first: &[ExpressionStep]) {
        self.edit_bindings(|table, _| {
            table.rebind(address, |table, id| {
                let binding = &mut table.all[id].binding;
                let Some(steps) = join_steps(first, &binding.steps) else { return BoundOperand::Unknown };
                binding.steps = steps;
                BoundOperand::Value(home)
            });
        });
    }
}
