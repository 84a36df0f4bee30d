//! Atomic operations on 16 aligned bytes.

use graver_codegen::{MachineOperand, OperandList};
use graver_ir::{Function, Op, Ordering, Type, Value};

use super::Lowering;
use crate::inst::{Inst, OperandForm, SegmentRegister};
use crate::opcodes::MOVAPS;
use crate::registers::{RAX, RCX, RDI, RDX, RSI};

/// `lock cmpxchg16b [rdi]` between two `xchg rsi, rbx`, since the frame may have taken `rbx`.
macro_rules! exchange {
    ($($segment:expr)?) => {
        &[0x48, 0x87, 0xf3, $($segment as u8,)? 0xf0, 0x48, 0x0f, 0xc7, 0x0f, 0x48, 0x87, 0xf3]
    };
}

/// Whether a load or a store is one that [`Lowering::wide_atomic_access`] selects.
#[inline]
pub fn is_wide_atomic(f: &Function, node: Value) -> bool {
    f.mem(node).ordering() != Ordering::NotAtomic && f.accessed_type(node) == Type::F128
}

impl Lowering<'_, '_, '_> {
    /// The manuals promise that the aligned move is atomic, not the unaligned one.
    pub fn wide_atomic_access(&mut self, node: Value) {
        let memory = self.address(self.f.operand(node, 0));
        if self.f.op(node) == Op::Load {
            let dst = MachineOperand::def(self.s.def(node));
            return self.emit(OperandForm::RegRm, MOVAPS, &[dst], memory);
        }
        let source = self.reg(self.f.operand(node, 1));
        self.emit(OperandForm::RegRm, MOVAPS.plus(1), &[source], memory);
        self.fence(node);
    }

    pub fn compare_exchange_pair(&mut self, node: Value) {
        let inputs = self.f.operands(node);
        let mut operands = OperandList::new();
        for (result, reg) in self.f.results(node).zip([RAX, RDX]) {
            operands.push(MachineOperand::def(self.s.def(result)).fixed(reg));
        }
        for (&input, reg) in inputs.iter().zip([RDI, RAX, RDX, RSI, RCX]) {
            operands.push(MachineOperand::reg(self.s.floating(input)).fixed(reg));
        }
        let bytes: &[u8] = match SegmentRegister::of(self.f.ty(inputs[0])) {
            Some(SegmentRegister::Gs) => exchange!(SegmentRegister::Gs),
            Some(SegmentRegister::Fs) => exchange!(SegmentRegister::Fs),
            // In 64-bit mode, the base of `ss` is zero.
            Some(SegmentRegister::Ss) | None => exchange!(),
        };
        self.plain(Inst::Bytes(bytes), &operands);
    }
}
