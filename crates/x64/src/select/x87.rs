//! `x86_fp80`. Its values live in memory, and the x87 stack is empty between nodes.

use graver_codegen::{FrameSlotData, InstTraits, MachineOperand, Purpose, VReg};
use graver_ir::{Align, Diagnostic, Op, Type, Value};

use super::Lowering;
use super::operands::Rm;
use crate::inst::{Inst, MemBase, OperandForm};
use crate::opcodes::*;

/// `fucomip`, and then the other operand is dropped.
const COMPARE_AND_DROP: &[u8] = &[0xdf, 0xe9, 0xdd, 0xd8];
const DROP_SECOND: &[u8] = &[0xdd, 0xd9];
/// The control word's bits for rounding towards zero.
const TRUNCATE: i32 = 0xc00;

impl Lowering<'_, '_, '_> {
    /// Refuses `x86_fp80` in a function whose features say `-x87`.
    pub fn refuse_forbidden_x87(&self) -> Result<(), Diagnostic> {
        let is_used = |value: Value| self.f.ty(value) == Type::F80 && self.f.has_uses(value);
        if self.backend.allows_x87 || !self.f.values().any(is_used) {
            return Ok(());
        }
        Err(Diagnostic::unsupported(self.backend.loc, "`x86_fp80` with the target feature `-x87`"))
    }

    pub fn push_x87(&mut self, value: Value) {
        let rm = self.rm(value);
        self.emit(OperandForm::Rm, FLD_EXTENDED, &[], rm);
    }

    pub fn pop_x87(&mut self, dst: VReg) {
        self.emit(OperandForm::Rm, FSTP_EXTENDED, &[], MachineOperand::def(dst).or_memory().into());
    }

    fn scratch(&mut self) -> Rm {
        let data = FrameSlotData { size: 16, align: Align::new(8), purpose: Purpose::Spill };
        let slot = *self.backend.scratch.get_or_insert_with(|| self.s.body.slots.push(data));
        Rm::fixed(MemBase::Slot(slot), 0)
    }

    pub fn x87(&mut self, node: Value) {
        let f = self.f;
        let op = self.f.op(node);
        let ty = self.f.ty(node);
        let dst = self.s.def(node);
        let input = f.operand(node, 0);
        if f.ty(input) != Type::F80 {
            let scratch = self.scratch();
            self.store_value(scratch, input);
            let opcode = match (op, f.ty(input)) {
                (Op::SiToFp, Type::I64) => FILD_QUAD,
                (Op::FpExt, Type::F32) => FLD_SINGLE,
                (Op::FpExt, Type::F64) => FLD_DOUBLE,
                _ => return self.s.refuse_node(),
            };
            self.emit(OperandForm::Rm, opcode, &[], scratch);
            return self.pop_x87(dst);
        }
        for &operand in f.operands(node).iter() {
            self.push_x87(operand);
        }
        let bytes: &[u8] = match op {
            Op::FAdd => &[0xde, 0xc1],
            Op::FMul => &[0xde, 0xc9],
            Op::FSub => &[0xde, 0xe9],
            Op::FDiv => &[0xde, 0xf9],
            Op::FNeg => &[0xd9, 0xe0],
            Op::FAbs => &[0xd9, 0xe1],
            Op::Sqrt => &[0xd9, 0xfa],
            _ => {
                let scratch = self.scratch();
                match (op, ty) {
                    (Op::FpToSi, Type::I64) => self.store_truncated(scratch),
                    (Op::FpTrunc, Type::F32) => self.emit(OperandForm::Rm, FSTP_SINGLE, &[], scratch),
                    (Op::FpTrunc, Type::F64) => self.emit(OperandForm::Rm, FSTP_DOUBLE, &[], scratch),
                    _ => return self.s.refuse_node(),
                }
                return self.load_into(dst, ty, scratch);
            }
        };
        self.plain(Inst::Bytes(bytes), &[]);
        self.pop_x87(dst);
    }

    fn store_truncated(&mut self, to: Rm) {
        let [old, new] = [8, 12].map(|offset| to.plus(offset));
        self.emit(OperandForm::Rm, FNSTCW, &[], old);
        self.emit(OperandForm::Rm, FNSTCW, &[], new);
        let (or, bits) = Alu::Or.with_immediate(16, TRUNCATE);
        self.emit_with(OperandForm::Rm, or, &[], new, bits);
        for (opcode, rm) in [(FLDCW, new), (FISTP_QUAD, to), (FLDCW, old)] {
            self.emit(OperandForm::Rm, opcode, &[], rm);
        }
    }

    /// Sets the flags as `ucomisd` does.
    pub fn compare_x87(&mut self, [a, b]: [Value; 2]) {
        self.push_x87(b);
        self.push_x87(a);
        self.plain(Inst::Bytes(COMPARE_AND_DROP), &[]);
    }

    pub fn select_x87(&mut self, node: Value) {
        const MOVE_IF_UNEQUAL: &[u8] = &[0xdb, 0xc9];
        let [condition, if_true, if_false] = self.f.args(node);
        let dst = self.s.def(node);
        self.push_x87(if_true);
        self.push_x87(if_false);
        let condition = self.s.any(condition);
        self.plain(Inst::CompareWithZero { bits: 8 }, &[condition]);
        self.plain(Inst::Bytes(MOVE_IF_UNEQUAL), &[]);
        self.mark(InstTraits::READS_FLAGS);
        self.plain(Inst::Bytes(DROP_SECOND), &[]);
        self.pop_x87(dst);
    }
}
