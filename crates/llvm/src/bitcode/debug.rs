//! The places of a body's instructions, and its declarations of variables.

use graver_ir::debug::SourcePlace;

use super::body::BodyDecoder;
use super::codes::instruction;
use super::stream::BlockReader;
use crate::import::MetadataHint;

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
        if let Some(arguments) = self.declaration.take() {
            self.declare(arguments, self.last_place);
        }
    }

    pub(super) fn declare(
        &mut self,
        [address, variable, expression]: [u64; 3],
        place: Option<SourcePlace>,
    ) -> Option<()> {
        let MetadataHint::Local(address) = self.hint(address) else { return None };
        self.b.declare(self.own_value(address)?, self.hint(variable), self.b.steps(self.hint(expression))?, place?);
        Some(())
    }
}
