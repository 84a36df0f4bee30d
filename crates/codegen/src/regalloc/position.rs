//! Positions in the code. An instruction has three: *before* it, *early* (it reads) and *late* (it writes).
//!
//! Moves can run on the way into the first two, never between reading and writing. A fixed operand is copied in or out
//! by such a move, so its value meets the instruction at a *before* position, and is free to live anywhere.

use crate::{Constraint, MachineBody, MachineOperand, OperandRole, Span};

pub(super) const PER_INST: u32 = 3;

#[inline]
pub(super) fn before(inst: u32) -> u32 {
    inst * PER_INST
}

#[inline]
pub(super) fn early(inst: u32) -> u32 {
    inst * PER_INST + 1
}

#[inline]
pub(super) fn late(inst: u32) -> u32 {
    inst * PER_INST + 2
}

#[inline]
pub(super) fn inst_at(position: u32) -> u32 {
    position / PER_INST
}

#[inline]
pub(super) fn only(position: u32) -> Span {
    Span { start: position, end: position + 1 }
}

#[inline]
pub(super) fn of_insts(insts: Span) -> Span {
    Span { start: before(insts.start), end: before(insts.end) }
}

#[inline]
pub(super) fn of_block(body: &MachineBody, block: u32) -> Span {
    of_insts(body.block(block).insts)
}

pub(super) fn of_blocks(body: &MachineBody, blocks: Span) -> Span {
    Span { start: of_block(body, blocks.start).start, end: of_block(body, blocks.end - 1).end }
}

/// Where an instruction holds the register of its operand.
#[inline]
pub(super) fn of_register(inst: u32, role: OperandRole) -> Span {
    let start = if role == OperandRole::Def { late(inst) } else { early(inst) };
    let end = if role == OperandRole::Use { late(inst) } else { before(inst + 1) };
    Span { start, end }
}

/// Where an instruction needs the value of its operand.
#[inline]
pub(super) fn of_value(inst: u32, operand: MachineOperand) -> Span {
    match operand.constraint {
        Constraint::Fixed(_) => only(before(inst + u32::from(operand.is_def()))),
        _ => of_register(inst, operand.role),
    }
}
