//! Calls, tail calls and returns.

use graver_codegen::{Assembler, Class, Emission, Reg, RegSet, RelocTarget, ValueLocation};
use graver_ir::{FnAttrs, RuntimeFn, Type};
use graver_platform::RelocKind;

use super::copies::load_from_table;
use super::reg;
use super::words::WordWriter;
use crate::backend::Current;
use crate::inst::RegFields;
use crate::opcodes::*;
use crate::registers::{LR, SCRATCH, SP, SPARE, VECTOR, number, v};

/// Holds no argument. A tail call whose caller expects it to survive can't move arguments.
pub const CARRIER: Reg = v(31);

#[derive(Clone, Copy)]
enum TailCallee {
    Direct(RelocTarget),
    InRegister(Reg),
}

pub fn runtime(name: &str) -> RuntimeFn {
    RuntimeFn::named(name).expect("a runtime function")
}

pub fn call(e: &mut Emission, target: Option<RelocTarget>, popped: u32, at: &[ValueLocation]) {
    match target {
        Some(target) => call_directly(e, target),
        None => e.asm.word(BLR | number(reg(at[at.len() - 1])) << RegFields::RN),
    }
    e.asm.add(SP, SP, -(popped as i32));
}

pub fn call_directly(e: &mut Emission, target: RelocTarget) {
    if e.calls_through_got(target) {
        load_from_table(e.asm, SPARE, target, 0);
        e.asm.word(BLR | number(SPARE) << RegFields::RN);
    } else {
        e.asm.relocated(BL, RelocKind::Call26, target, 0);
    }
}

pub fn copy_argument(asm: &mut Assembler, offset: u32, bytes: u32, [carrier, source]: [Reg; 2]) {
    let again = asm.new_label();
    let index = extend(64, false);
    let ty = if VECTOR.contains(carrier) { Type::F128 } else { Type::I64 };
    asm.add(SPARE, SP, offset as i32);
    asm.constant(SCRATCH, bytes.into());
    asm.bind(again);
    asm.add(SCRATCH, SCRATCH, -(ty.store_size() as i32));
    asm.put(LoadStore::load(ty).indexed(index, false), [carrier, source, SCRATCH]);
    asm.put(LoadStore::store(ty).indexed(index, false), [carrier, SPARE, SCRATCH]);
    asm.branch(CBZ | IF_NOT_ZERO | WIDE | number(SCRATCH), again);
}

impl Current {
    pub(super) fn tail_call(
        &mut self,
        e: &mut Emission,
        target: Option<RelocTarget>,
        bytes: u32,
        popped: u32,
        at: &[ValueLocation],
    ) {
        let mut callee = match target {
            Some(target) => TailCallee::Direct(target),
            None => TailCallee::InRegister(reg(at[at.len() - 1])),
        };
        // The mark at the start of a function admits a jump only through `x16` or `x17`.
        if let TailCallee::InRegister(pointer) = callee
            && (self.callee_saved.contains(pointer) || self.attrs.contains(FnAttrs::MARK_BRANCH_TARGETS))
        {
            e.asm.copy(SPARE, pointer);
            callee = TailCallee::InRegister(SPARE);
        }
        let start = self.popped_bytes as i32 - popped as i32;
        if bytes == 0 && start == 0 {
            self.frame.leave(e);
        } else {
            self.replace_arguments(e.asm, bytes as i32, start);
        }
        if let TailCallee::Direct(target) = callee
            && e.calls_through_got(target)
        {
            load_from_table(e.asm, SPARE, target, 0);
            callee = TailCallee::InRegister(SPARE);
        }
        match callee {
            TailCallee::Direct(target) => e.asm.relocated(B, RelocKind::Jump26, target, 0),
            TailCallee::InRegister(pointer) => e.asm.word(BR | number(pointer) << RegFields::RN),
        }
    }

    /// Leaves the frame, and moves the outgoing arguments up to where the incoming ones are. They may be more, so the
    /// saved registers are taken out of their way first.
    fn replace_arguments(&mut self, asm: &mut Assembler, bytes: i32, start: i32) {
        const BELOW: i32 = 1024;
        let (base, distance) = self.frame.address(true);
        asm.add(SCRATCH, base, distance - BELOW);
        self.frame.describe_address(asm, (SCRATCH, BELOW));
        for (reg, offset) in self.frame.saved() {
            let class = if VECTOR.contains(reg) { Class::Vector } else { Class::General };
            asm.access(LoadStore::new(class, 8, true), number(reg), SCRATCH, BELOW + offset);
        }
        self.frame.describe_saves(asm, false);
        let mut depth = BELOW;
        if let Some(key) = self.frame.signing_key() {
            // The stack pointer is never again what it was on entry, so `x16` stands in for it.
            asm.add(SCRATCH, SCRATCH, depth);
            depth = 0;
            self.frame.describe_address(asm, (SCRATCH, 0));
            asm.put(to_vector(64), [CARRIER, SPARE]);
            asm.copy(SPARE, LR);
            asm.word(AUTIA1716 | key);
            asm.copy(LR, SPARE);
            self.frame.describe_signing(asm, false);
            asm.put(from_vector(64), [SPARE, CARRIER]);
        }
        asm.add(SCRATCH, SCRATCH, depth + start);
        self.frame.describe_address(asm, (SCRATCH, -start));
        for offset in (0..bytes / 8).rev().map(|index| 8 * index) {
            asm.access(LoadStore::load(Type::F64), number(CARRIER), SP, offset);
            asm.access(LoadStore::store(Type::F64), number(CARRIER), SCRATCH, offset);
        }
        asm.add(SP, SCRATCH, 0);
    }

    /// `at` holds the results.
    pub(super) fn ret(&mut self, e: &mut Emission, at: &[ValueLocation]) {
        const MOVI_ZERO: u32 = 0x6f00_e400;
        self.frame.leave(e);
        e.asm.add(SP, SP, self.popped_bytes as i32);
        let results: RegSet = at.iter().filter_map(|location| location.as_reg()).collect();
        for reg in (self.frame.zeroed - results).iter() {
            if VECTOR.contains(reg) { e.asm.word(MOVI_ZERO | number(reg)) } else { e.asm.constant(reg, 0) }
        }
        e.asm.word(RET);
    }
}
