//! Numbers the types that a function's landing pads name.

use graver_ir::{Diagnostic, EntityRef, Type, Value};

use super::Selection;
use crate::{Clauses, InstTraits, MachineBody, MachineOperand, OperandList, Reg, RegSet, Remat};

impl Selection<'_> {
    /// The selector that a landing pad receives for a type descriptor.
    fn type_selector(&mut self, descriptor: Value) -> Result<u32, Diagnostic> {
        let symbol = match self.f.as_symbol(descriptor) {
            Some((symbol, 0)) => Some(symbol),
            None if self.f.is_zero(descriptor) => None,
            _ => return Err(Diagnostic::unsupported(self.loc, "an exception type that is not a plain symbol")),
        };
        let MachineBody { exception_types, selectors, .. } = &mut *self.body;
        Ok(*selectors.entry(symbol).or_insert_with(|| {
            exception_types.push(symbol);
            exception_types.len() as u32
        }))
    }

    /// Selects the `EhTypeId` in hand.
    pub fn type_id(&mut self) -> Result<(), Diagnostic> {
        let selector = self.type_selector(self.f.operand(self.node, 0))?;
        let vreg = self.make(Remat::Bits(selector.into()), Type::I32);
        self.rename(self.node, vreg);
        Ok(())
    }

    /// Selects the `LandingPad` in hand, whose results arrive in `registers`, and records its clauses.
    pub fn landing_pad(&mut self, registers: [Reg; 2]) -> Result<(), Diagnostic> {
        let f = self.f;
        let clauses = self.f.landing_clauses(self.node);
        let results = f.results(self.node).zip(registers);
        let operands: OperandList =
            results.map(|(result, reg)| MachineOperand::def(self.def(result)).fixed(reg)).collect();
        self.push(0, InstTraits::ARRIVAL, RegSet::EMPTY, &operands);
        let selectors = f.operands(self.node).iter().map(|&descriptor| self.type_selector(descriptor));
        let mut catches = selectors.collect::<Result<Vec<u32>, _>>()?;
        let filter = if clauses.has_filter { Some(catches.split_off(clauses.catches as usize)) } else { None };
        let clauses = Clauses { catches, filter, is_cleanup: clauses.is_cleanup };
        self.body.landing_pads.insert(self.buffers.plan.numbers[self.block.index()], clauses.into());
        Ok(())
    }
}
