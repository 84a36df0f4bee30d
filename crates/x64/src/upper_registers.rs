//! Decides where `xmm16` to `xmm31` may be used. Only an EVEX prefix can name them, so a value is kept from them if any
//! instruction that names it lacks that form. The encoder writes the others with EVEX when it meets such a register.

use graver_codegen::{Class, Constraint, InstTraits, MachineBody, MachineInst, RegSet};
use graver_ir::EntityRef;

use crate::Features;
use crate::backend::X64Backend;
use crate::inst::Inst;
use crate::registers::UPPER_VECTORS;

impl X64Backend<'_> {
    /// Those that the function may use. Fills [`MachineBody::is_restricted`].
    pub fn upper_registers(&self, body: &mut MachineBody) -> RegSet {
        // Copies of short vectors need AVX512VL, and a runtime saves only the lower registers.
        if !self.features.contains(Features::AVX512VL) || body.has_safepoints() {
            return RegSet::EMPTY;
        }
        let vectors = body.vregs.values().filter(|data| data.class == Class::Vector).count();
        if vectors <= 16 && !self.survey.has_assembly {
            return RegSet::EMPTY;
        }
        body.is_restricted.resize(body.vregs.len(), false);
        for inst in body.insts.iter().filter(|inst| !self.can_name_upper(inst)) {
            for operand in &body.operands[inst.operands.range()] {
                body.is_restricted[operand.vreg.index()] |= !matches!(operand.constraint, Constraint::Fixed(_));
            }
        }
        UPPER_VECTORS
    }

    fn can_name_upper(&self, inst: &MachineInst) -> bool {
        if inst.traits.intersects(InstTraits::MATERIALIZE | InstTraits::COPY | InstTraits::JUMP) {
            return true;
        }
        match self.insts.get(inst.payload as usize) {
            Some(Inst::Vector(vector)) => vector.has_evex(self.features),
            Some(&Inst::Asm(number)) => self.statements[number as usize].takes_upper_registers(),
            Some(Inst::Copy | Inst::SelectByBranch(_)) => true,
            _ => false,
        }
    }
}
