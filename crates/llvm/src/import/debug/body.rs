//! The places of a body's instructions, and its variables.

use gimli::{DW_OP_deref, DW_OP_plus_uconst, DwOp};
use graver_ir::debug::{ExpressionStep, LocalVariable, SourcePlace, VariableHome};
use graver_ir::{Op, ParamFlags, Value};
use smallvec::SmallVec;

use crate::import::{BodyImporter, MetadataHint};

/// `None` if the expression does more than follow pointers and add offsets.
pub fn steps(mut operations: impl Iterator<Item = u64>) -> Option<SmallVec<[ExpressionStep; 1]>> {
    const MAX_STEPS: usize = 8;
    let mut steps = SmallVec::new();
    while let Some(operation) = operations.next() {
        if steps.len() == MAX_STEPS {
            return None;
        }
        steps.push(match DwOp(operation.try_into().ok()?) {
            op if op == DW_OP_deref => ExpressionStep::Load,
            op if op == DW_OP_plus_uconst => ExpressionStep::Add(operations.next()?),
            _ => return None,
        });
    }
    Some(steps)
}

impl BodyImporter<'_> {
    #[inline]
    pub fn place(&self, hint: MetadataHint) -> Option<SourcePlace> {
        let MetadataHint::Place(place) = hint else { return None };
        Some(self.module.debug.as_ref()?.places[place])
    }

    pub fn steps(&self, hint: MetadataHint) -> Option<SmallVec<[ExpressionStep; 1]>> {
        if let MetadataHint::Steps(span) = hint { Some(span.of(&self.declarations.steps).into()) } else { None }
    }

    /// Says where the last instruction came from.
    #[inline]
    pub fn set_place(&mut self, place: Option<SourcePlace>) {
        if let Some(place) = place {
            self.buffers.places.push((self.loc, place));
        }
    }

    /// Says that a variable lives at `address`, or some steps from there.
    pub fn declare(
        &mut self,
        address: Value,
        variable: MetadataHint,
        steps: SmallVec<[ExpressionStep; 1]>,
        declared_at: SourcePlace,
    ) {
        let MetadataHint::Variable(entry) = variable else { return };
        let is_copy = |param: &&graver_ir::Param| param.attrs.flags.contains(ParamFlags::BY_VALUE);
        let home = match self.f.op(address) {
            Op::Alloca => VariableHome::Stack(self.f.loc(address)),
            Op::Param
                if let [before @ .., own] = &self.f.signature.params[..=self.f.number(address)]
                    && is_copy(&own) =>
            {
                VariableHome::Argument(before.iter().filter(is_copy).count() as u32)
            }
            _ => return,
        };
        self.buffers.variables.push(LocalVariable { entry, declared_at, home, steps });
    }
}
