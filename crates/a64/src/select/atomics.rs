//! Atomic operations and fences.
//!
//! `ldar` and `stlr` are sequentially consistent among themselves, so no access needs a barrier beside it.

use graver_codegen::{MachineOperand, OperandList, Tie};
use graver_ir::{MemOperand, Ordering, RmwOp, Value};

use super::{Lowering, ZERO};
use crate::encode::exclusive::{acquires, comparison, ordering_bits, releases, sized};
use crate::inst::{Inst, RegFields};
use crate::opcodes::*;
use crate::registers::x;

const CASP: u32 = 0x4820_7c00;
/// The first of the two registers that hold the value that `casp` expects, and then the one that it found.
const EXPECTED_PAIR: u8 = 4;
const NEW_PAIR: u8 = EXPECTED_PAIR + 2;

/// Whether other threads can tell a load or a store from a plain one.
pub fn is_ordered(operand: MemOperand) -> bool {
    (acquires(operand) || releases(operand)) && !operand.is_single_thread()
}

impl Lowering<'_, '_> {
    pub fn ordered_load(&mut self, node: Value) {
        let address = self.reg(self.f.operand(node, 0));
        self.define(node, sized(LDAR, 8 * self.f.ty(node).store_size()), &[address]);
    }

    pub fn ordered_store(&mut self, node: Value) {
        let [address, value] = self.f.args(node);
        let address = MachineOperand::reg(self.s.reg(address));
        let source = self.stored(value);
        let word = sized(STLR, 8 * self.f.ty(value).store_size()) | if source == ZERO { DISCARD } else { 0 };
        self.plain(Inst::Word(word, RegFields::of(&[RegFields::RN, RegFields::RD])), &[address]);
        self.s.extend_last(source.map(MachineOperand::reg).as_slice());
    }

    pub fn read_modify_write(&mut self, node: Value) {
        let operand = self.f.mem(node);
        let ty = self.f.ty(node);
        let old = self.s.def(node);
        let address = self.s.reg(self.f.operand(node, 0));
        let mut value = self.s.reg(self.f.operand(node, 1));
        if !self.own.features.has_lse || operand.rmw_op() == RmwOp::Nand {
            let operands = [MachineOperand::early_def(old), MachineOperand::reg(address), MachineOperand::reg(value)];
            return self.plain(Inst::ReadModifyWrite { bits: ty.bits() as u8, operand }, &operands);
        }
        let opcode = match operand.rmw_op() {
            RmwOp::Add => LDADD,
            RmwOp::Sub => {
                value = self.compute(SUB | size(ty.bits()), ty, &[ZERO, Some(value)]);
                LDADD
            }
            RmwOp::And => {
                value = self.compute(ORR | INVERTS | size(ty.bits()), ty, &[ZERO, Some(value)]);
                LDCLR
            }
            RmwOp::Xor => LDEOR,
            RmwOp::Or => LDSET,
            RmwOp::Max => LDSMAX,
            RmwOp::Min => LDSMIN,
            RmwOp::UMax => LDUMAX,
            RmwOp::UMin => LDUMIN,
            RmwOp::Xchg => SWP,
            _ => unreachable!("the others take a loop"),
        };
        let order = ordering_bits(operand, LD_OP_ACQUIRES, LD_OP_RELEASES);
        self.emit(sized(opcode, ty.bits()) | order, old, &[Some(address), Some(value)]);
    }

    /// Selects a `CmpXchg`, and says which flags mean that it replaced the value.
    pub fn try_exchange(&mut self, node: Value) -> Cond {
        let operand = self.f.mem(node);
        let bits = self.f.ty(node).bits();
        let old = self.s.def(node);
        let [address, expected, new] = self.f.args(node).map(|input| MachineOperand::reg(self.s.reg(input)));
        if self.own.features.has_lse {
            let word = sized(CAS, bits) | ordering_bits(operand, CAS_ACQUIRES, ORDERED);
            let inst = Inst::InPlace(word, RegFields::of(&[RegFields::RM, RegFields::RN, RegFields::RD]));
            self.plain(inst, &[MachineOperand::def(old), expected.tied(Tie::Weak), address.late(), new.late()]);
            self.emit(comparison(bits, false), None, &[Some(old), Some(expected.vreg)]);
        } else {
            let inst = Inst::CompareExchange { bits: bits as u8, operand };
            self.plain(inst, &[MachineOperand::early_def(old), address, expected, new]);
        }
        Cond::EQ
    }

    pub fn compare_exchange(&mut self, node: Value) {
        let cond = self.try_exchange(node);
        let replaced = self.f.result(node, 1);
        if self.s.is_needed(replaced) {
            self.set(replaced, cond);
        }
    }

    /// `casp` needs even pairs of registers, so its operands are fixed.
    pub fn compare_exchange_pair(&mut self, node: Value) {
        let operand = self.f.mem(node);
        let old = [node, self.f.result(node, 1)].map(|result| self.s.def(result));
        let [address, words @ ..] = self.f.args::<5>(node);
        let address = MachineOperand::reg(self.s.reg(address));
        if !self.own.features.has_lse {
            let words = words.map(|word| MachineOperand::reg(self.s.reg(word)));
            self.plain(Inst::CompareExchangePair(operand), &old.map(MachineOperand::early_def));
            self.s.extend_last(&[address]);
            return self.s.extend_last(&words);
        }
        let mut operands = OperandList::from_slice(&[address]);
        for (vreg, number) in old.into_iter().zip(EXPECTED_PAIR..) {
            operands.push(MachineOperand::def(vreg).fixed(x(number)));
        }
        for (word, number) in words.into_iter().zip(EXPECTED_PAIR..) {
            operands.push(MachineOperand::reg(self.s.floating(word)).fixed(x(number)));
        }
        let order = ordering_bits(operand, CAS_ACQUIRES, ORDERED);
        let word = CASP | order | u32::from(EXPECTED_PAIR) << RegFields::RM | u32::from(NEW_PAIR) << RegFields::RD;
        let fields = RegFields::of(&[RegFields::RN]);
        self.plain(Inst::WithList { word, fields, named: 1, is_in_place: false, rest: &[] }, &operands);
    }

    pub fn fence(&mut self, node: Value) {
        let operand = self.f.mem(node);
        if !operand.is_single_thread() {
            self.emit(if operand.ordering() == Ordering::Acquire { DMB_ISHLD } else { DMB_ISH }, None, &[]);
        }
    }
}
