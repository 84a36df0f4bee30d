//! Calls, tail calls and returns.

use graver_codegen::{Emission, Location, RelocTarget};
use graver_ir::RuntimeFn;

use super::bytes::{Field, Place, legacy, relative, reloc};
use super::reg;
use crate::backend::X64Backend;
use crate::inst::Mem;
use crate::opcodes::{CALL, Cc, Immediate, JUMP, LEA, LOAD, Opcode, POP, PUSH};
use crate::registers::{R10, RSP};

pub fn runtime(name: &str) -> RelocTarget {
    RelocTarget::Runtime(RuntimeFn::named(name).expect("a runtime function"))
}

fn on_rm(e: &mut Emission, opcode: Opcode, rm: Place) {
    legacy(e.asm, opcode, Field::Digit, rm, Immediate::None);
}

fn direct(e: &mut Emission, opcode: u8, target: RelocTarget) {
    e.asm.bytes.push(opcode);
    relative(e.asm, reloc::PLT32, target, 0);
}

impl X64Backend<'_> {
    /// Code without VEX prefixes is slow while the upper halves of the vector registers are in use.
    #[inline]
    pub(super) fn leave_wide_state(&self, e: &mut Emission, passes_wide_vectors: bool) {
        if self.frame.uses_wide_vectors && !passes_wide_vectors {
            e.asm.bytes.extend_from_slice(&[0xc5, 0xf8, 0x77]);
        }
    }

    pub(super) fn call(
        &self,
        e: &mut Emission,
        target: Option<RelocTarget>,
        mem: Option<Mem>,
        popped: u32,
        at: &[Location],
    ) {
        match target {
            Some(target) => direct(e, 0xe8, target),
            None => on_rm(e, CALL, self.rm(e, mem, at)),
        }
        if popped > 0 {
            self.put(e, LEA.sized(64), RSP, Place::at(RSP, -(popped as i32)));
        }
    }

    pub(super) fn tail_call(
        &mut self,
        e: &mut Emission,
        target: Option<RelocTarget>,
        stack_bytes: u32,
        popped: u32,
        at: &[Location],
    ) {
        match (stack_bytes as i32, self.popped_bytes as i32 - popped as i32) {
            (0, 0) => self.leave_frame(e),
            (bytes, start) => self.replace_arguments(e, bytes, start),
        }
        match target {
            Some(target) => direct(e, 0xe9, target),
            None => on_rm(e, JUMP, Place::Reg(reg(at[at.len() - 1]))),
        }
    }

    /// Leaves the frame, and moves the outgoing arguments up to where the incoming ones are. They may be more, so the
    /// saved registers and the return address are taken out of their way first.
    fn replace_arguments(&mut self, e: &mut Emission, bytes: i32, start: i32) {
        self.put(e, LEA.sized(64), R10, self.frame.incoming(true, 0));
        self.frame.describe_address(e, (R10, 0));
        self.frame.pushes().for_each(|(reg, offset)| self.put(e, LOAD.sized(64), reg, Place::at(R10, offset)));
        self.frame.describe_saves(e, false);
        on_rm(e, PUSH, Place::at(R10, -8));
        for offset in (0..=bytes).rev().step_by(8) {
            on_rm(e, PUSH, Place::at(RSP, offset));
            on_rm(e, POP, Place::at(R10, start - 8 + offset));
        }
        self.put(e, LEA.sized(64), RSP, Place::at(R10, start - 8));
        self.frame.describe_address(e, (RSP, 8));
    }

    pub(super) fn ret(&mut self, e: &mut Emission) {
        self.leave_frame(e);
        match self.popped_bytes.to_le_bytes() {
            [0, 0, ..] => e.asm.bytes.push(0xc3),
            [low, high, ..] => e.asm.bytes.extend_from_slice(&[0xc2, low, high]),
        }
    }

    pub(super) fn check_canary(&self, e: &mut Emission) {
        let intact = e.asm.new_label();
        e.asm.branch(Cc::EQUAL.0.into(), intact);
        direct(e, 0xe8, runtime("__stack_chk_fail"));
        e.asm.bind(intact);
    }
}
