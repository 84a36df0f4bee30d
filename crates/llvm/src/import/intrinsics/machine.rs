//! Intrinsics that depend on the processor's registers or its encoding: counters, saving registers, and trampolines.

use graver_ir::{Align, CallSite, Flags, FnAttrs, MemOperand, NodeData, Op, RuntimeFn, Type, Value};
use graver_platform::AbiName;

use crate::import::BodyImporter;

impl BodyImporter<'_> {
    pub(super) fn cycle_counter(&mut self) -> Value {
        let (template, constraints) = if self.module.is_for_x86_64() {
            ("rdtsc; shl $$32, %rdx; or %rdx, %rax", "={rax},~{rdx},~{flags}")
        } else {
            ("mrs $0, cntvct_el0", "=r")
        };
        self.assembly(template, constraints, FnAttrs::WILL_RETURN, &[], &[Type::I64])
    }

    /// Makes the prologue save every register that a callee must preserve. Taking the frame's address sees to the
    /// frame pointer.
    pub(super) fn save_all_registers(&mut self) {
        let names: Vec<String> = if self.is_for_windows() {
            let general = ["rbx", "rsi", "rdi", "r12", "r13", "r14", "r15"].map(String::from);
            general.into_iter().chain((6..=15).map(|number| format!("xmm{number}"))).collect()
        } else if self.module.is_for_x86_64() {
            ["rbx", "r12", "r13", "r14", "r15"].map(String::from).into()
        } else {
            (19..=28).map(|number| format!("x{number}")).chain((8..=15).map(|number| format!("d{number}"))).collect()
        };
        let clobbers: String = names.iter().map(|name| format!(",~{{{name}}}")).collect();
        let frame = self.own_frame_address();
        self.assembly("", &format!("r{clobbers}"), FnAttrs::WILL_RETURN, &[frame], &[]);
    }

    pub(super) fn is_for_windows(&self) -> bool {
        self.module.platform().is_some_and(|platform| platform.abi == AbiName::Win64)
    }

    pub(super) fn own_frame_address(&mut self) -> Value {
        let level = self.f.constant(Type::I32, 0);
        self.build().node(NodeData::new(Op::FrameAddress, Type::PTR), &[level])
    }

    /// Writes code that puts `chain` in the register for a `nest` parameter and jumps to `function`. Like LLVM's, it
    /// takes 23 bytes on x86-64 and 32 on AArch64.
    pub(super) fn write_trampoline(&mut self, code: Value, function: Value, chain: Value) {
        let is_x86_64 = self.module.is_for_x86_64();
        let mut bits = |ty, bits| self.f.constant(ty, bits);
        let pieces: &[(i64, Value)] = if is_x86_64 {
            let load_r11 = bits(Type::I16, 0xbb49);
            let load_r10 = bits(Type::I16, 0xba49);
            let jump_to_r11 = [bits(Type::I16, 0xff49), bits(Type::I8, 0xe3)];
            &[(0, load_r11), (2, function), (10, load_r10), (12, chain), (20, jump_to_r11[0]), (22, jump_to_r11[1])]
        } else {
            let load_x15 = bits(Type::I32, 0x5800_008f);
            let load_x17 = bits(Type::I32, 0x5800_00b1);
            let jump_to_x17 = bits(Type::I32, 0xd61f_0220);
            &[(0, load_x15), (4, load_x17), (8, jump_to_x17), (16, chain), (24, function)]
        };
        let mut b = self.build();
        for &(offset, piece) in pieces {
            let address = b.offset(code, offset, Flags::NONE);
            // No pass knows that a call reads its callee's bytes.
            b.store(address, piece, MemOperand::aligned(Align::BYTE).with_volatile(true));
        }
        if !is_x86_64 {
            let end = b.offset(code, 12, Flags::NONE);
            self.clear_cache(code, end);
        }
    }

    pub(super) fn clear_cache(&mut self, start: Value, end: Value) {
        let callee = self.f.runtime(RuntimeFn::named("__clear_cache").expect("the support library has it"));
        let site = CallSite { attrs: FnAttrs::NO_UNWIND, ..CallSite::default() };
        self.build().call(callee, &[start, end], &[], site, &[]);
    }
}
