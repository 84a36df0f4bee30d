//! The places of a body's instructions, and the bindings of its variables.

use graver_ir::debug::{EntryId, ExpressionStep, LocalVariable, PlaceId, SourcePlace, VariableId};
use graver_ir::{Anchor, Binding, BoundOperand, Op, PackedOption, Type};
use rustc_hash::FxHashMap;

use super::expressions::{Computation, Fragment, SourceExpression, valid_bits};
use crate::import::{BodyImporter, MetadataHint};

/// What a debug record, or a call of `llvm.dbg.*`, says of its operand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum VariableRole {
    /// It is the variable's address, for all its life.
    Declare,
    /// It is the variable's value, from here on.
    Value,
    /// As `Value`, with the address to which the input stores that value, if it still does.
    Assign,
}

pub struct VariableRecord {
    pub role: VariableRole,
    pub anchor: Anchor,
    pub operand: BoundOperand,
    pub variable: MetadataHint,
    pub expression: SourceExpression,
    pub place: SourcePlace,
    /// Of an `Assign`.
    pub address: Option<(BoundOperand, SourceExpression)>,
}

/// The variables of the body at hand.
pub type KnownVariables = FxHashMap<(EntryId, PackedOption<PlaceId>, Option<Fragment>), VariableId>;

impl BodyImporter<'_> {
    #[inline]
    pub fn place(&self, hint: MetadataHint) -> Option<SourcePlace> {
        let MetadataHint::Place(place) = hint else { return None };
        Some(self.module.debug.as_ref()?.places[place])
    }

    pub fn source_expression(&self, hint: MetadataHint) -> Option<SourceExpression> {
        let MetadataHint::Expression(span) = hint else { return None };
        Some(SourceExpression::parse(span.of(&self.declarations.expressions)))
    }

    /// Says where the last instruction came from.
    #[inline]
    pub fn set_place(&mut self, place: Option<SourcePlace>) {
        if let Some(place) = place {
            self.buffers.places.push((self.loc, place));
        }
    }

    /// The point that the next instruction follows.
    pub fn anchor(&self) -> Anchor {
        self.f.anchor_at_end(self.block)
    }

    pub fn bind_variable(&mut self, record: VariableRecord) -> Option<()> {
        let VariableRecord { role, anchor, operand, variable, expression, place, address } = record;
        let (variable, is_new) = self.local_variable(variable, expression.fragment, place)?;
        let is_declared = role == VariableRole::Declare && is_new;
        self.f.bindings_mut().variables[variable].is_reassigned |= !is_declared;
        let binding = match (role, address) {
            (VariableRole::Declare, _) => address_binding(variable, operand, expression),
            (_, Some((address @ BoundOperand::Value(_), path))) => {
                let home = address_binding(variable, address, path);
                if matches!(anchor, Anchor::After(node) if self.f.op(node) == Op::Alloca) && is_new {
                    return self.add_home(&home);
                }
                // Memory has the new value, unless the write was deleted.
                let is_written = matches!(anchor, Anchor::After(node) if self.f.has_effect(node));
                if is_written {
                    return Some(());
                }
                Binding::unknown(variable)
            }
            _ => self.value_binding(variable, operand, expression),
        };
        if !is_declared || self.add_home(&binding).is_none() {
            self.f.bindings_mut().append(anchor, binding);
        }
        Some(())
    }

    /// `None` unless the operand is an `Alloca`.
    fn add_home(&mut self, binding: &Binding) -> Option<()> {
        let BoundOperand::Value(alloca) = binding.operand else { return None };
        if self.f.op(alloca) != Op::Alloca {
            return None;
        }
        self.f.bindings_mut().add_home(binding.variable, alloca, binding.steps.clone());
        Some(())
    }

    fn value_binding(&self, variable: VariableId, operand: BoundOperand, expression: SourceExpression) -> Binding {
        let size = self.f.bindings().map_or(0, |bindings| bindings.variables[variable].size);
        let operand_bits = match operand {
            BoundOperand::Value(value) => match self.f.ty(value) {
                Type::I1 => 8,
                ty if ty.is_vector() && ty.bits().is_multiple_of(8) => 8 * ty.store_size(),
                ty => ty.bits(),
            },
            _ => 64,
        };
        let covers = |steps: &[ExpressionStep]| valid_bits(steps, operand_bits.into()) >= 8 * u64::from(size);
        match expression.computation {
            Computation::Value(steps) if covers(&steps) => Binding { variable, operand, steps, is_address: false },
            Computation::Location(mut steps) => match steps.pop() {
                None if covers(&steps) => Binding { variable, operand, steps, is_address: false },
                Some(ExpressionStep::Load) => Binding { variable, operand, steps, is_address: true },
                _ => Binding::unknown(variable),
            },
            Computation::Value(_) | Computation::Unknown => Binding::unknown(variable),
        }
    }

    /// Also says whether this is its first mention.
    fn local_variable(
        &mut self,
        hint: MetadataHint,
        fragment: Option<Fragment>,
        place: SourcePlace,
    ) -> Option<(VariableId, bool)> {
        let MetadataHint::Variable(entry, whole_size) = hint else { return None };
        let key = (entry, place.inlined_at, fragment);
        if let Some(&known) = self.buffers.variables.get(&key) {
            return Some((known, false));
        }
        let scope = self.module.debug.as_ref()?.entries[entry].parent.expand()?;
        let Fragment { offset, size } = fragment.unwrap_or(Fragment { offset: 0, size: whole_size });
        let variable = self.f.bindings_mut().variables.push(LocalVariable {
            entry,
            declared_at: SourcePlace { scope, ..place },
            loc: self.loc,
            offset,
            size,
            whole_size,
            is_reassigned: false,
        });
        self.buffers.variables.insert(key, variable);
        Some((variable, true))
    }
}

fn address_binding(variable: VariableId, operand: BoundOperand, expression: SourceExpression) -> Binding {
    match expression.computation {
        Computation::Location(steps) => Binding { variable, operand, steps, is_address: true },
        Computation::Value(_) | Computation::Unknown => Binding::unknown(variable),
    }
}
