//! What a function finds on entry: its parameters, variadic ones included.

use graver_codegen::{Area, CallLowering, Operand, Purpose, Remat, SlotData, Tie};
use graver_ir::{Align, Diagnostic, Type, Value};
use smallvec::SmallVec;

use super::Lowering;
use super::operands::Rm;
use crate::inst::Form;
use crate::opcodes::*;

/// The register save area holds the six general registers, then the eight vector registers.
const GENERAL_BYTES: u32 = 48;
const SAVED_BYTES: u32 = GENERAL_BYTES + 8 * 16;
/// The fields of a `va_list`.
const GENERAL_OFFSET: i32 = 0;
const VECTOR_OFFSET: i32 = 4;
const STACK_AREA: i32 = 8;
const REGISTER_AREA: i32 = 16;

impl Lowering<'_, '_, '_> {
    pub fn entry(&mut self) -> Result<(), Diagnostic> {
        if self.backend.popped_bytes > u16::MAX.into() {
            return Err(Diagnostic::unsupported(self.backend.loc, "a `tailcc` function with 64 KiB of arguments"));
        }
        let mut unnamed = SmallVec::<[_; 4]>::new();
        if let Some(area) = self.backend.register_save_area {
            let arguments = self.backend.convention.incoming(&self.f.signature);
            for (registers, named, ty, start) in [
                (self.backend.target.conventions.c.general_args, arguments.general_count, Type::I64, 0),
                (self.backend.target.conventions.c.vector_args, arguments.vector_count, Type::F128, GENERAL_BYTES),
            ] {
                let places = registers.iter().zip((start..).step_by(ty.store_size() as usize)).skip(named as usize);
                unnamed.extend(places.map(|(&reg, offset)| (reg, ty, (Area::Slot(area), offset))));
            }
        }
        self.parameters(&unnamed);
        Ok(())
    }

    pub fn start_varargs(&mut self, node: Value) {
        let arguments = self.backend.convention.incoming(&self.f.signature);
        let list = self.address(self.f.operand(node, 0));
        let data = SlotData { size: SAVED_BYTES.into(), align: Align::new(16), purpose: Purpose::Variable };
        let area = *self.backend.register_save_area.get_or_insert_with(|| self.s.body.slots.push(data));
        for (field, used) in [
            (GENERAL_OFFSET, 8 * arguments.general_count),
            (VECTOR_OFFSET, GENERAL_BYTES + 16 * arguments.vector_count),
        ] {
            self.emit_with(Form::Rm, STORE_IMMEDIATE, &[], list.plus(field), Immediate::Long(used as i32));
        }
        for (field, remat) in
            [(STACK_AREA, Remat::ArgumentAddress(arguments.stack_bytes)), (REGISTER_AREA, Remat::SlotAddress(area, 0))]
        {
            let address = self.s.make(remat, Type::PTR);
            self.store_operand(list.plus(field), Operand::reg(address), Type::PTR);
        }
    }

    /// Takes the next integer or `double` from a register's place or from the stack, without a branch.
    pub fn next_vararg(&mut self, node: Value) {
        let ty = self.f.ty(node);
        let list = self.address(self.f.operand(node, 0));
        let (field, step, limit) =
            if ty.is_float() { (VECTOR_OFFSET, 16, SAVED_BYTES) } else { (GENERAL_OFFSET, 8, GENERAL_BYTES) };
        let lea = LEA.sized(64);
        let used = self.compute(LOAD, Type::I64, list.plus(field));
        let [stack, registers] =
            [STACK_AREA, REGISTER_AREA].map(|field| self.compute(LOAD.sized(64), Type::PTR, list.plus(field)));
        let in_registers = self.compute(lea, Type::PTR, Rm::indexed(Some(registers), used, 0, 0));
        let [more_used, rest_of_stack] =
            [(used, step), (stack, 8)].map(|(old, step)| self.compute(lea, Type::I64, Rm::at(old, step)));
        let (compare, limit) = Alu::Cmp.with_immediate(32, limit as i32);
        self.emit_with(Form::Rm, compare, &[], used.into(), limit);
        let [address, used, stack] =
            [(in_registers, stack), (more_used, used), (stack, rest_of_stack)].map(|(if_fits, otherwise)| {
                let chosen = self.s.temp(Type::I64);
                self.cmov(chosen, Cc::BELOW, 64, if_fits.into(), Operand::any(otherwise).tied(Tie::Strong));
                chosen
            });
        self.store_operand(list.plus(field), Operand::reg(used), Type::I32);
        self.store_operand(list.plus(STACK_AREA), Operand::reg(stack), Type::PTR);
        let dst = self.s.def(node);
        self.load_into(dst, ty, Rm::at(address, 0));
    }
}
