//! What a function finds on entry: its parameters, variadic ones included.

use graver_codegen::{
    Area, CallLowering, FrameSlot, FrameSlotData, MachineOperand, Purpose, Remat, Tie, VReg, VariadicStyle,
};
use graver_ir::{Align, Diagnostic, Type, Value};
use smallvec::SmallVec;

use super::Lowering;
use super::operands::Rm;
use crate::inst::OperandForm;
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
            let convention = self.backend.convention;
            for (index, &reg) in (0..).zip(convention.general_args).skip(arguments.general_count as usize) {
                unnamed.push((reg, Type::I64, (Area::Slot(area), 8 * index)));
            }
            let vector_args = if self.has_vector_registers() { convention.vector_args } else { &[] };
            for (index, &reg) in (0..).zip(vector_args).skip(arguments.vector_count as usize) {
                unnamed.push((reg, Type::F128, (Area::Slot(area), GENERAL_BYTES + 16 * index)));
            }
        }
        if self.backend.homes_arguments {
            let named = self.backend.convention.incoming(&self.f.signature).general_count;
            for (position, &reg) in (0..).zip(self.backend.convention.general_args).skip(named as usize) {
                unnamed.push((reg, Type::I64, (Area::Incoming, 8 * position)));
            }
        }
        self.parameters(&unnamed);
        Ok(())
    }

    fn register_save_area(&mut self) -> FrameSlot {
        if let Some(area) = self.backend.register_save_area {
            return area;
        }
        let data = FrameSlotData { size: SAVED_BYTES.into(), align: Align::new(16), purpose: Purpose::Variable };
        let area = self.s.body.slots.push(data);
        self.backend.register_save_area = Some(area);
        area
    }

    pub fn start_varargs(&mut self, node: Value) {
        let arguments = self.backend.convention.incoming(&self.f.signature);
        let list = self.address(self.f.operand(node, 0));
        if self.backend.convention.variadic == VariadicStyle::Contiguous {
            self.backend.homes_arguments = true;
            let has_registers_left = (arguments.general_count as usize) < self.backend.convention.general_args.len();
            let first = if has_registers_left { 8 * arguments.general_count } else { arguments.stack_bytes };
            let address = self.s.make(Remat::ArgumentAddress(first), Type::PTR);
            return self.store_operand(list, MachineOperand::reg(address), Type::PTR);
        }
        let taken_vectors = if self.has_vector_registers() { arguments.vector_count } else { 8 };
        let area = self.register_save_area();
        for (field, used) in
            [(GENERAL_OFFSET, 8 * arguments.general_count), (VECTOR_OFFSET, GENERAL_BYTES + 16 * taken_vectors)]
        {
            self.emit_with(OperandForm::Rm, STORE_IMMEDIATE, &[], list.plus(field), Immediate::Long(used as i32));
        }
        for (field, remat) in
            [(STACK_AREA, Remat::ArgumentAddress(arguments.stack_bytes)), (REGISTER_AREA, Remat::SlotAddress(area, 0))]
        {
            let address = self.s.make(remat, Type::PTR);
            self.store_operand(list.plus(field), MachineOperand::reg(address), Type::PTR);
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
        let stack = self.compute(LOAD.sized(64), Type::PTR, list.plus(STACK_AREA));
        let registers = self.compute(LOAD.sized(64), Type::PTR, list.plus(REGISTER_AREA));
        let in_registers = self.compute(lea, Type::PTR, Rm::indexed(Some(registers), used, 0, 0));
        let more_used = self.compute(lea, Type::I64, Rm::at(used, step));
        let rest_of_stack = self.compute(lea, Type::I64, Rm::at(stack, 8));
        let (compare, limit) = Alu::Cmp.with_immediate(32, limit as i32);
        self.emit_with(OperandForm::Rm, compare, &[], used.into(), limit);
        let address = self.choose_if_below(in_registers, stack);
        let used = self.choose_if_below(more_used, used);
        let stack = self.choose_if_below(stack, rest_of_stack);
        self.store_operand(list.plus(field), MachineOperand::reg(used), Type::I32);
        self.store_operand(list.plus(STACK_AREA), MachineOperand::reg(stack), Type::PTR);
        let dst = self.s.def(node);
        self.load_into(dst, ty, Rm::at(address, 0));
    }

    fn choose_if_below(&mut self, if_below: VReg, otherwise: VReg) -> VReg {
        let chosen = self.s.temp(Type::I64);
        self.cmov(chosen, CondCode::BELOW, 64, if_below.into(), MachineOperand::any(otherwise).tied(Tie::Strong));
        chosen
    }
}
