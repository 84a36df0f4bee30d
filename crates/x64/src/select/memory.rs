//! Loads, stores and atomic operations.
//!
//! x86-64 orders everything but a store before a later load, so only sequentially consistent stores and fences cost.

use graver_codegen::{Class, InstTraits, MachineOperand, RegSet, Representation, Tie, VReg, representation};
use graver_ir::{Diagnostic, Op, Ordering, RmwOp, TlsModel, Type, Value};

use super::Lowering;
use super::casts::extension;
use super::operands::{Rm, stored_bits};
use crate::Features;
use crate::inst::{Condition, Inst, OperandForm};
use crate::opcodes::*;
use crate::registers::{ALL, RAX};

/// The load of a float or a vector of up to 16 bytes. The next opcode stores it.
fn vector_load(bytes: u8) -> Opcode {
    match bytes {
        4 | 8 => MOVUPS.scalar(u32::from(bytes) * 8),
        16 => MOVUPS,
        _ => unreachable!("no vector register is loaded with {bytes} bytes"),
    }
}

impl Lowering<'_, '_, '_> {
    pub fn load(&mut self, node: Value) {
        let dst = self.s.def(node);
        let from = self.address(self.f.operand(node, 0));
        self.load_into(dst, self.f.ty(node), from);
    }

    pub fn load_into(&mut self, dst: VReg, ty: Type, from: Rm) {
        let Representation { class, width } = representation(ty);
        let opcode = match class {
            Class::General => extension(stored_bits(ty), 32, false),
            Class::Memory => {
                self.emit(OperandForm::Rm, FLD_EXTENDED, &[], from);
                return self.pop_x87(dst);
            }
            _ if ty.store_size() == 2 => {
                let bits = self.compute(MOVZX_WORD, Type::I32, from);
                return self.emit(OperandForm::RegRm, MOVD_TO_VECTOR, &[MachineOperand::def(dst)], bits.into());
            }
            _ if width >= 32 => return self.access_long_vector(MachineOperand::def(dst), from, width),
            _ => vector_load(width),
        };
        self.emit(OperandForm::RegRm, opcode, &[MachineOperand::def(dst)], from);
    }

    pub fn store(&mut self, node: Value) {
        let [address, value] = self.f.args(node);
        let operand = self.f.mem(node);
        if operand.ordering() == Ordering::SeqCst {
            let unused = self.s.temp(Type::I64);
            return self.exchange(XCHG, unused, [address, value]);
        }
        if operand.is_simple() && (self.update_in_place(address, value) || self.store_lane(node)) {
            return;
        }
        let to = self.address(address);
        self.store_value(to, value);
    }

    pub fn store_value(&mut self, to: Rm, value: Value) {
        let ty = self.f.ty(value);
        let bits = stored_bits(self.f.ty(value));
        if !ty.is_vector()
            && let Some(constant) = self.immediate(value)
        {
            return self.emit_with(
                OperandForm::Rm,
                STORE_IMMEDIATE.sized(bits),
                &[],
                to,
                Immediate::sized(bits, constant),
            );
        }
        let source = if ty == Type::F80 { self.s.any(value) } else { self.reg(value) };
        self.store_operand(to, source, ty);
    }

    pub fn store_operand(&mut self, to: Rm, source: MachineOperand, ty: Type) {
        let Representation { class, width } = representation(ty);
        match class {
            Class::General => self.emit(OperandForm::RegRm, STORE.sized(stored_bits(ty)), &[source], to),
            Class::Memory => {
                self.emit(OperandForm::Rm, FLD_EXTENDED, &[], source.into());
                self.emit(OperandForm::Rm, FSTP_EXTENDED, &[], to);
            }
            _ if ty.store_size() == 2 => {
                let bits = self.s.temp(Type::I32);
                self.plain(Inst::FromVector { is_wide: false }, &[MachineOperand::def(bits), source]);
                self.store_operand(to, MachineOperand::reg(bits), Type::I16);
            }
            _ if width >= 32 => self.access_long_vector(source, to, width),
            _ => self.emit(OperandForm::RegRm, vector_load(width).plus(1), &[source], to),
        }
    }

    /// Selects `*address = *address op other` as one instruction, if that is what `value` is.
    fn update_in_place(&mut self, address: Value, value: Value) -> bool {
        let f = self.f;
        let op = self.f.op(value);
        let alu = match op {
            Op::Add | Op::PtrAdd => Alu::Add,
            Op::Sub => Alu::Sub,
            Op::And => Alu::And,
            Op::Or => Alu::Or,
            Op::Xor => Alu::Xor,
            _ => return false,
        };
        if !self.s.is_sole(value, op) || op == Op::PtrAdd && f.scale(value) != 1 {
            return false;
        }
        let is_old = |old: Value| f.op(old) == Op::Load && f.operand(old, 0) == address && self.s.can_fold_load(old);
        let other = match f.args(value) {
            [old, other] if is_old(old) => other,
            [other, old] if op != Op::Sub && is_old(old) => other,
            _ => return false,
        };
        self.update(alu, OpcodeFlags::empty(), [address, other]);
        true
    }

    fn update(&mut self, alu: Alu, lock: OpcodeFlags, [address, other]: [Value; 2]) {
        let bits = stored_bits(self.f.ty(other));
        let to = self.address(address);
        match self.immediate(other) {
            Some(value) => {
                let (opcode, immediate) = alu.with_immediate(bits, value);
                self.emit_with(OperandForm::Rm, opcode.with(lock), &[], to, immediate);
            }
            None => {
                let other = self.reg(other);
                self.emit(OperandForm::RegRm, alu.to_rm().sized(bits).with(lock), &[other], to);
            }
        }
    }

    fn exchange(&mut self, opcode: Opcode, old: VReg, [address, value]: [Value; 2]) {
        let to = self.address(address).late();
        let new = self.s.consumed(value);
        let opcode = opcode.sized(stored_bits(self.f.ty(value)));
        self.emit(
            OperandForm::Exchange,
            opcode,
            &[MachineOperand::def(old), MachineOperand::any(new).tied(Tie::Strong)],
            to,
        );
    }

    pub fn read_modify_write(&mut self, node: Value) {
        let how = self.f.mem(node).rmw_op();
        let operands = self.f.args(node);
        if how == RmwOp::Xchg || how == RmwOp::Add && self.s.is_needed(node) {
            let old = self.s.def(node);
            return self.exchange(if how == RmwOp::Add { XADD } else { XCHG }, old, operands);
        }
        let alu = match how {
            RmwOp::Add => Alu::Add,
            RmwOp::Sub => Alu::Sub,
            RmwOp::And => Alu::And,
            RmwOp::Or => Alu::Or,
            RmwOp::Xor => Alu::Xor,
            _ => return self.s.refuse_node(),
        };
        if self.s.is_needed(node) {
            // None of these instructions gives the old value.
            return self.s.refuse_node();
        }
        self.update(alu, OpcodeFlags::LOCK, operands);
    }

    pub fn compare_exchange(&mut self, node: Value) {
        let [address, expected, new] = self.f.args(node);
        let replaced = self.f.result(node, 1);
        let to = self.address(address);
        let new = self.reg(new);
        let expected = self.s.floating(expected);
        let opcode = CMPXCHG.sized(stored_bits(self.f.ty(node)));
        let old = self.result(node);
        self.emit(OperandForm::RegRm, opcode, &[new, old.fixed(RAX), MachineOperand::reg(expected).fixed(RAX)], to);
        if self.s.is_needed(replaced) {
            let replaced = self.s.def(replaced);
            self.set(replaced, Condition::Is(CondCode::EQUAL));
        }
    }

    pub fn fence(&mut self, node: Value) {
        const MFENCE: &[u8] = &[0x0f, 0xae, 0xf0];
        if self.f.mem(node).ordering() == Ordering::SeqCst && !self.f.mem(node).is_single_thread() {
            self.plain(Inst::Bytes(MFENCE), &[]);
        }
    }

    pub fn prefetch(&mut self, node: Value) {
        let [address, is_write, locality, is_data] = self.f.args(node);
        let opcode = match self.f.const_bits(locality) {
            _ if self.f.is_zero(is_data) => return,
            _ if !self.f.is_zero(is_write) && self.has(Features::PRFCHW) => PREFETCHW,
            // The digits 1 to 3 are `prefetcht0` to `prefetcht2`, and 0 is `prefetchnta`.
            Some(locality @ 1..=3) => PREFETCH.digit(4 - locality as u8),
            _ => PREFETCH,
        };
        let rm = self.address(address);
        self.emit(OperandForm::Rm, opcode, &[], rm);
    }

    /// The thread's control block starts with its own address.
    pub fn thread_pointer(&mut self, node: Value) {
        let mut start = Rm::at(self.s.make(graver_codegen::Remat::Bits(0), Type::I64), 0);
        start.mem = start.mem.map(|mem| crate::inst::Mem { segment: Some(crate::inst::SegmentRegister::Fs), ..mem });
        let pointer = self.compute(LOAD.sized(64), Type::PTR, start);
        self.s.rename(node, pointer);
    }

    pub fn thread_local(&mut self, node: Value) -> Result<(), Diagnostic> {
        let (symbol, offset, model) = self.s.thread_local(self.backend.target.platform.tls)?;
        let start = if offset == 0 { self.s.def(node) } else { self.s.temp(Type::PTR) };
        let inst = Inst::ThreadLocal(symbol, model);
        if model < TlsModel::InitialExec {
            let clobbers = ALL - self.backend.target.conventions.c.callee_saved;
            self.push(inst, InstTraits::CALL, clobbers, &[MachineOperand::def(start).fixed(RAX)]);
        } else {
            self.push(inst, InstTraits::empty(), RegSet::EMPTY, &[MachineOperand::def(start)]);
        }
        if offset != 0 {
            self.lea(node, Rm::at(start, offset));
        }
        Ok(())
    }
}
