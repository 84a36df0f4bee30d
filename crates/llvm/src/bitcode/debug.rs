//! The places of a body's instructions, and its records of variables.

use graver_ir::BoundOperand;
use graver_ir::debug::SourcePlace;

use super::body::BodyDecoder;
use super::codes::instruction;
use super::stream::{BlockReader, RecordFields};
use crate::import::debug::{VariableRecord, VariableRole};
use crate::import::{MetadataHint, Result};

/// A variable's record, with the numbers of its nodes.
pub(super) struct EncodedRecord {
    role: VariableRole,
    operand: BoundOperand,
    variable: u64,
    expression: u64,
    /// An operand and an expression.
    address: Option<[u64; 2]>,
}

impl BodyDecoder<'_> {
    #[inline]
    pub(super) fn hint(&self, node: u64) -> MetadataHint {
        self.index.declarations.hints.get(self.numbering.node(node) as usize).copied().unwrap_or_default()
    }

    /// The two nodes are given by their numbers plus one.
    pub(super) fn decode_place(&self, [line, column, scope, call]: [u64; 4]) -> Option<SourcePlace> {
        let MetadataHint::Scope(scope, file) = self.hint(scope.checked_sub(1)?) else { return None };
        let inlined_at =
            if let MetadataHint::Place(call) = self.hint(call.wrapping_sub(1)) { Some(call) } else { None };
        Some(SourcePlace { file, line: line as u32, column: column as u32, scope, inlined_at: inlined_at.into() })
    }

    /// The place of the instruction that was just read or, if it has none, of the next that has.
    #[cold]
    pub(super) fn next_place(&self, mut reader: BlockReader<'_, '_>, buffer: &mut Vec<u64>) -> Option<SourcePlace> {
        loop {
            match reader.next_record(buffer).ok()?? {
                (instruction::LOCATION, mut fields) => return self.decode_place(fields.take().ok()?),
                (instruction::SAME_LOCATION, _) => return self.last_place,
                _ => {}
            }
        }
    }

    pub(super) fn locate(&mut self) {
        self.b.set_place(self.last_place);
        if let Some(record) = self.pending_record.take() {
            self.bind_variable(record, self.last_place);
        }
    }

    pub(super) fn debug_record(&mut self, code: u64, mut fields: RecordFields<'_>) -> Result<()> {
        let role = match code {
            instruction::DEBUG_VALUE | instruction::DEBUG_SIMPLE_VALUE => VariableRole::Value,
            instruction::DEBUG_DECLARE => VariableRole::Declare,
            instruction::DEBUG_ASSIGN => VariableRole::Assign,
            _ => return Ok(()),
        };
        let [place, variable, expression, operand] = fields.take()?;
        let operand = if code == instruction::DEBUG_SIMPLE_VALUE {
            self.bound_operand(self.next_id().wrapping_sub(operand as u32))
        } else {
            self.wrapped_operand(operand)
        };
        let mut address = None;
        if role == VariableRole::Assign {
            let [_, path, base] = fields.take()?;
            address = Some([base, path]);
        }
        let place = self.b.place(self.hint(place));
        self.bind_variable(EncodedRecord { role, operand, variable, expression, address }, place);
        Ok(())
    }

    pub(super) fn intrinsic_record(&self, role: VariableRole, arguments: &[u64]) -> Option<EncodedRecord> {
        let node = |index: usize| Some(u64::from(self.next_id().wrapping_sub(*arguments.get(index)? as u32)));
        let address = if role == VariableRole::Assign { Some([node(4)?, node(5)?]) } else { None };
        let operand = self.wrapped_operand(node(0)?);
        Some(EncodedRecord { role, operand, variable: node(1)?, expression: node(2)?, address })
    }

    /// The value that a node of metadata stands for.
    fn wrapped_operand(&self, node: u64) -> BoundOperand {
        if let MetadataHint::Local(id) = self.hint(node) { self.bound_operand(id) } else { BoundOperand::Unknown }
    }

    fn bind_variable(&mut self, record: EncodedRecord, place: Option<SourcePlace>) -> Option<()> {
        let address = match record.address {
            Some([base, path]) => Some((self.wrapped_operand(base), self.b.source_expression(self.hint(path))?)),
            None => None,
        };
        self.b.bind_variable(VariableRecord {
            role: record.role,
            anchor: self.anchor,
            operand: record.operand,
            variable: self.hint(record.variable),
            expression: self.b.source_expression(self.hint(record.expression))?,
            place: place?,
            address,
        })
    }
}
