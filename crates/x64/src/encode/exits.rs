//! Calls, tail calls and returns.

use graver_codegen::{Emission, RelocTarget, ValueLocation};
use graver_ir::{FnAttrs, RuntimeFn};
use graver_platform::{GotUse, RelocKind};

use super::bytes::{RegField, ResolvedRm, legacy, relative};
use crate::backend::X64Backend;
use crate::opcodes::{CALL, Immediate, JUMP, LEA, LOAD, Opcode, POP, PUSH, STORE};
use crate::registers::{R10, RSP};

const CALL_NEAR: u8 = 0xe8;
const JUMP_NEAR: u8 = 0xe9;
const RET: u8 = 0xc3;
/// Followed by the number of bytes to pop.
const RET_AND_POP: u8 = 0xc2;
const VZEROUPPER: &[u8] = &[0xc5, 0xf8, 0x77];

pub fn runtime(name: &str) -> RelocTarget {
    RelocTarget::Runtime(RuntimeFn::named(name).expect("a runtime function"))
}

fn on_rm(e: &mut Emission, opcode: Opcode, rm: ResolvedRm) {
    legacy(e.asm, opcode, RegField::Digit, rm, Immediate::None);
}

pub fn call_directly(e: &mut Emission, target: RelocTarget) {
    direct(e, CALL_NEAR, CALL, target);
}

pub(super) fn jump_directly(e: &mut Emission, target: RelocTarget) {
    direct(e, JUMP_NEAR, JUMP, target);
}

/// `near` is the opcode that takes a distance, and `through_memory` its twin.
#[inline]
fn direct(e: &mut Emission, near: u8, through_memory: Opcode, target: RelocTarget) {
    if e.calls_through_got(target) {
        let entry = ResolvedRm::Relative { kind: RelocKind::Got(GotUse::Relaxable), target, offset: 0 };
        return on_rm(e, through_memory, entry);
    }
    e.asm.bytes.push(near);
    relative(e.asm, RelocKind::Callee32, target, 0);
}

pub(super) fn indirect(e: &mut Emission, opcode: Opcode, target: ResolvedRm, is_untracked: bool) {
    const NOTRACK: u8 = 0x3e;
    if is_untracked {
        e.asm.bytes.push(NOTRACK);
    }
    on_rm(e, opcode, target);
}

impl X64Backend<'_> {
    /// Code without VEX prefixes is slow while the upper halves of the vector registers are in use.
    #[inline]
    pub(super) fn leave_wide_state(&self, e: &mut Emission, passes_wide_vectors: bool) {
        if self.frame.uses_wide_vectors && !passes_wide_vectors {
            e.asm.bytes.extend_from_slice(VZEROUPPER);
        }
    }

    pub(super) fn leave_for_tail_call(&mut self, e: &mut Emission, stack_bytes: u32, popped: u32) {
        let start = self.popped_bytes as i32 - popped as i32;
        if stack_bytes == 0 && start == 0 {
            self.leave_frame(e);
        } else if self.has_windows_frame() {
            // No convention there pops, so the arguments fit where the incoming ones are, and the epilogue is the usual one.
            for offset in (self.convention.shadow_bytes as i32..stack_bytes as i32).step_by(8) {
                self.put(e, LOAD.sized(64), R10, ResolvedRm::at(RSP, offset));
                self.put(e, STORE.sized(64), R10, self.frame.incoming(true, offset));
            }
            self.leave_frame(e);
        } else {
            self.replace_arguments(e, stack_bytes as i32, start);
        }
    }

    /// Leaves the frame, and moves the outgoing arguments up to where the incoming ones are. They may be more, so the
    /// saved registers and the return address are taken out of their way first.
    fn replace_arguments(&mut self, e: &mut Emission, bytes: i32, start: i32) {
        self.restore_vectors(e);
        self.put(e, LEA.sized(64), R10, self.frame.incoming(true, 0));
        self.frame.describe_address(e, (R10, 0));
        for (reg, offset) in self.frame.pushes() {
            self.put(e, LOAD.sized(64), reg, ResolvedRm::at(R10, offset));
        }
        self.frame.describe_saves(e, false);
        on_rm(e, PUSH, ResolvedRm::at(R10, -8));
        for offset in (0..=bytes).rev().step_by(8) {
            on_rm(e, PUSH, ResolvedRm::at(RSP, offset));
            on_rm(e, POP, ResolvedRm::at(R10, start - 8 + offset));
        }
        self.put(e, LEA.sized(64), RSP, ResolvedRm::at(R10, start - 8));
        self.frame.describe_address(e, (RSP, 8));
    }

    /// `at` holds the results.
    pub(super) fn ret(&mut self, e: &mut Emission, at: &[ValueLocation]) {
        // On Windows nothing may come between the epilogue and the return.
        let leaves_last = self.has_windows_frame();
        if !leaves_last {
            self.leave_frame(e);
        }
        if self.attrs.contains(FnAttrs::ZERO_REGISTERS) {
            self.zero_registers(e, at.iter().filter_map(|location| location.as_reg()).collect());
        }
        if leaves_last {
            self.leave_frame(e);
        }
        // Selection has refused a larger count.
        let popped = self.popped_bytes as u16;
        if popped == 0 {
            e.asm.bytes.push(RET);
        } else {
            e.asm.bytes.push(RET_AND_POP);
            e.asm.bytes.extend_from_slice(&popped.to_le_bytes());
        }
    }
}
