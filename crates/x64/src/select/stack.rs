//! The stack pointer and the frame pointer, as a program sees them.

use graver_codegen::{InstTraits, MAX_FRAME_BYTES, MachineOperand, RegSet};
use graver_ir::{Op, Type, Value};

use super::Lowering;
use super::operands::Rm;
use crate::inst::{Inst, MemBase, OperandForm};
use crate::opcodes::{IMUL, LOAD};
use crate::registers::{RBP, RSP};

impl Lowering<'_, '_, '_> {
    pub fn move_stack(&mut self, node: Value) {
        let (inst, operands): (_, &[MachineOperand]) = match self.f.op(node) {
            Op::StackSave => (Inst::ReadRegister(RSP), &[self.result(node)]),
            Op::StackRestore => (Inst::RestoreStack, &[self.s.any(self.f.operand(node, 0))]),
            Op::DynAlloca => {
                let shape = self.f.stack_shape(node);
                let mut bytes = self.s.reg(self.f.operand(node, 0));
                if shape.align.bytes() >= MAX_FRAME_BYTES {
                    self.s.refuse("an `alloca` that is aligned to 1 GiB or more");
                }
                if shape.size != 1 {
                    let size = self.s.make(graver_codegen::Remat::Bits(shape.size), Type::I64);
                    let product = self.s.temp(Type::I64);
                    self.emit(
                        OperandForm::Binary,
                        IMUL.sized(64),
                        &[MachineOperand::def(product), MachineOperand::any(size)],
                        bytes.into(),
                    );
                    bytes = product;
                }
                (Inst::GrowStack(shape.align), &[self.result(node), MachineOperand::reg(bytes).late()])
            }
            _ => return self.s.refuse_node(),
        };
        self.push(inst, InstTraits::USES_FRAME, RegSet::EMPTY, operands);
    }

    pub fn frame_address(&mut self, node: Value) {
        let Some(depth) = self.f.const_bits(self.f.operand(node, 0)) else { return self.s.refuse_node() };
        // There the frame pointers form no chain.
        if self.backend.has_windows_frame() && depth > 0 {
            return self.s.refuse("on Windows, the frame or the return address of a caller");
        }
        if self.backend.has_windows_frame() && self.f.op(node) == Op::ReturnAddress {
            let address = self.compute(LOAD.sized(64), Type::PTR, Rm::fixed(MemBase::Incoming, -8));
            return self.s.rename(node, address);
        }
        let mut address = self.s.temp(Type::PTR);
        self.push(Inst::ReadRegister(RBP), InstTraits::USES_FRAME, RegSet::EMPTY, &[MachineOperand::def(address)]);
        for _ in 0..depth {
            address = self.compute(LOAD.sized(64), Type::PTR, Rm::at(address, 0));
        }
        if self.f.op(node) == Op::ReturnAddress {
            address = self.compute(LOAD.sized(64), Type::PTR, Rm::at(address, 8));
        }
        self.s.rename(node, address);
    }
}
