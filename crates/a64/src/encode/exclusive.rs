//! Atomic operations as loops of exclusive accesses. They are written whole, after allocation, since a spill between
//! the load and the store could make the store fail for ever.

use graver_codegen::{Assembler, Reg};
use graver_ir::{IntPred, MemOperand, Ordering, RmwOp};

use super::words::{WordWriter, with};
use crate::inst::RegFields;
use crate::opcodes::*;
use crate::registers::{SCRATCH, SPARE, ZR, number};

/// Turns `ldxr` into `ldxp`, and `stxr` into `stxp`. The second register then takes the place of ones.
const PAIR: u32 = 1 << 21;

pub fn acquires(operand: MemOperand) -> bool {
    let is_acquiring = |ordering| matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst);
    is_acquiring(operand.ordering()) || is_acquiring(operand.failure_ordering())
}

pub fn releases(operand: MemOperand) -> bool {
    matches!(operand.ordering(), Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
}

/// The bits that order an instruction as `operand` asks, given those with which it acquires and releases.
pub fn ordering_bits(operand: MemOperand, acquiring: u32, releasing: u32) -> u32 {
    let acquire = if acquires(operand) { acquiring } else { 0 };
    let release = if releases(operand) { releasing } else { 0 };
    acquire | release
}

/// The size field of an atomic instruction.
pub fn sized(opcode: u32, bits: u32) -> u32 {
    opcode | (bits / 8).ilog2() << 30
}

/// The exclusive load and the exclusive store.
fn exclusives(bits: u32, operand: MemOperand) -> [u32; 2] {
    let load = sized(LDXR, bits) | ordering_bits(operand, ORDERED, 0);
    let store = sized(STXR, bits) | ordering_bits(operand, 0, ORDERED);
    [load, store]
}

/// Compares a value that is extended already with one that may not be.
pub fn comparison(bits: u32, is_signed: bool) -> u32 {
    if bits < 32 { CMP | ADD_EXTENDED | extend(bits, is_signed) } else { CMP | size(bits) }
}

pub fn read_modify_write(asm: &mut Assembler, bits: u32, operand: MemOperand, [old, address, value]: [Reg; 3]) {
    let [load, store] = exclusives(bits, operand);
    let again = asm.new_label();
    let how = operand.rmw_op();
    asm.bind(again);
    asm.put(load, [old, address]);
    let mut choose = |keeps_old: IntPred| {
        let is_extended = keeps_old.is_signed() && bits < 32;
        if is_extended {
            asm.put(extracting(SBFM, 32, 0, bits), [SCRATCH, old]);
        }
        asm.put(comparison(bits, keeps_old.is_signed()), [ZR, if is_extended { SCRATCH } else { old }, value]);
        CSEL | Cond::of(keeps_old).field()
    };
    let opcode = match how {
        RmwOp::Xchg => None,
        RmwOp::Add => Some(ADD),
        RmwOp::Sub => Some(SUB),
        RmwOp::And | RmwOp::Nand => Some(AND),
        RmwOp::Or => Some(ORR),
        RmwOp::Xor => Some(EOR),
        RmwOp::Max => Some(choose(IntPred::Sgt)),
        RmwOp::Min => Some(choose(IntPred::Slt)),
        RmwOp::UMax => Some(choose(IntPred::Ugt)),
        RmwOp::UMin => Some(choose(IntPred::Ult)),
        _ => unreachable!("the legalizer makes loops of the others"),
    };
    if let Some(opcode) = opcode {
        asm.put(opcode | size(bits), [SCRATCH, old, value]);
    }
    if how == RmwOp::Nand {
        asm.put(ORR | INVERTS | size(bits), [SCRATCH, ZR, SCRATCH]);
    }
    let new = if opcode.is_some() { SCRATCH } else { value };
    asm.put(store, [new, address, SPARE]);
    asm.branch(with(CBZ | IF_NOT_ZERO, [SPARE]), again);
}

pub fn compare_exchange(asm: &mut Assembler, bits: u32, operand: MemOperand, [old, address, expected, new]: [Reg; 4]) {
    let [load, store] = exclusives(bits, operand);
    let again = asm.new_label();
    let done = asm.new_label();
    asm.bind(again);
    asm.put(load, [old, address]);
    asm.put(comparison(bits, false), [ZR, old, expected]);
    asm.branch_if(Cond::NE, done);
    asm.put(store, [new, address, SPARE]);
    asm.branch(with(CBZ | IF_NOT_ZERO, [SPARE]), again);
    asm.bind(done);
}

/// Only a store that succeeds shows that both words were read at once, so a value that differs is stored back.
pub fn compare_exchange_pair(asm: &mut Assembler, operand: MemOperand, operands: [Reg; 7]) {
    let [old_low, old_high, address, expected_low, expected_high, new_low, new_high] = operands;
    let [load, store] = exclusives(64, operand).map(|opcode| opcode & !(31 << RegFields::RA) | PAIR);
    let second = |reg: Reg| number(reg) << RegFields::RA;
    let again = asm.new_label();
    let differs = asm.new_label();
    let done = asm.new_label();
    asm.bind(again);
    asm.put(load | second(old_high), [old_low, address]);
    for (old, expected) in [(old_low, expected_low), (old_high, expected_high)] {
        asm.put(comparison(64, false), [ZR, old, expected]);
        asm.branch_if(Cond::NE, differs);
    }
    asm.put(store | second(new_high), [new_low, address, SPARE]);
    asm.branch(with(CBZ | IF_NOT_ZERO, [SPARE]), again);
    asm.branch(B, done);
    asm.bind(differs);
    asm.put(store | second(old_high), [old_low, address, SPARE]);
    asm.branch(with(CBZ | IF_NOT_ZERO, [SPARE]), again);
    asm.bind(done);
}
