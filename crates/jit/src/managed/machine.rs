//! The way from generated code into the runtime, and back to wherever the runtime says.
//!
//! A thunk loads the address of its handler into a scratch register and jumps to the trampoline, which saves every
//! register in a [`SavedContext`], calls [`dispatch`], and goes on with what the context then holds.

use std::arch::naked_asm;

use super::calls::dispatch;

#[repr(C, align(16))]
pub(super) struct SavedContext {
    /// The general registers by their DWARF numbers, and from `FLOATS` on, the low words of 16 vector registers.
    pub registers: [u64; REGISTERS],
    /// Where to go on.
    pub pc: usize,
}

pub(super) const REGISTERS: usize = 48;
pub(super) const FLOATS: usize = 32;
pub(super) const INTEGER_RESULT: usize = 0;
pub(super) const FLOAT_RESULT: usize = FLOATS;
const THUNK_SIZE: usize = 16;
const _: () = assert!(size_of::<SavedContext>() == 400);

#[cfg(target_arch = "x86_64")]
mod this {
    use super::*;

    pub const STACK_POINTER: usize = 7;
    /// `None` where a call pushes the return address.
    pub const LINK_REGISTER: Option<usize> = None;
    pub const ARGUMENTS: &[usize] = &[5, 4, 1, 2, 8, 9];
    pub const FIRST_DWARF_FLOAT: u16 = 17;

    /// For a thunk whose handler's address lies `distance` bytes after its start.
    pub fn thunk(distance: i32) -> [u8; THUNK_SIZE] {
        let [a, b, c, d] = (distance - 7).to_le_bytes();
        // mov slot(%rip), %r11; jmp *(%r11)
        [0x4c, 0x8b, 0x1d, a, b, c, d, 0x41, 0xff, 0x23, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc]
    }

    macro_rules! each_register {
        ($template:literal) => {
            concat!(
                ".set graver_offset, 0\n.irp r, rax,rdx,rcx,rbx,rsi,rdi,rbp,r11,r8,r9,r10,r11,r12,r13,r14,r15\n",
                $template,
                "\n.set graver_offset, graver_offset + 8\n.endr"
            )
        };
    }

    /// # Safety
    ///
    /// Only a thunk may jump here, as the first instruction of a call.
    #[unsafe(naked)]
    pub unsafe extern "C" fn on_call() {
        naked_asm!(
            ".cfi_startproc",
            "sub $408, %rsp",
            ".cfi_def_cfa_offset 416",
            // `r11` stands in for the stack pointer.
            each_register!("mov %\\r, graver_offset(%rsp)"),
            ".irp n, 0,1,2,3,4,5,6,7\nmovq %xmm\\n, 256+8*\\n(%rsp)\n.endr",
            "lea 416(%rsp), %rax",
            "mov %rax, 56(%rsp)",
            "mov 408(%rsp), %rax",
            "mov %rax, 384(%rsp)",
            "mov %rsp, %rdi",
            "mov %r11, %rsi",
            "call {dispatch}",
            // The word below any frame is the dead return address of its callee.
            "subq $8, 56(%rsp)",
            "mov 56(%rsp), %rax",
            "mov 384(%rsp), %rcx",
            "mov %rcx, (%rax)",
            ".irp n, 0,1,2,3,4,5,6,7\nmovq 256+8*\\n(%rsp), %xmm\\n\n.endr",
            each_register!("mov graver_offset(%rsp), %\\r"),
            "mov 56(%rsp), %rsp",
            ".cfi_def_cfa_offset 8",
            "ret",
            ".cfi_endproc",
            dispatch = sym dispatch,
            options(att_syntax),
        )
    }

    /// # Safety
    ///
    /// Only a thunk may jump here, as the first instruction after a return.
    #[unsafe(naked)]
    pub unsafe extern "C" fn on_return() {
        naked_asm!("push $0", "jmp {on_call}", on_call = sym on_call, options(att_syntax))
    }
}

#[cfg(target_arch = "aarch64")]
mod this {
    use super::*;

    pub const STACK_POINTER: usize = 31;
    pub const LINK_REGISTER: Option<usize> = Some(30);
    pub const ARGUMENTS: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 7];
    pub const FIRST_DWARF_FLOAT: u16 = 64;

    /// For a thunk whose handler's address lies `distance` bytes after its start.
    pub fn thunk(distance: i32) -> [u8; THUNK_SIZE] {
        // ldr x16, slot; ldr x17, [x16]; br x17
        let words = [0x5800_0010 | (distance as u32 / 4) << 5, 0xf940_0211, 0xd61f_0220, 0].map(u32::to_le_bytes);
        words.as_flattened().try_into().expect("four words")
    }

    macro_rules! each_register {
        ($operation:literal) => {
            concat!(
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,19,20,21,22,23,24,25,26,27,28,29\n",
                $operation,
                " x\\n, [sp, 8*\\n]\n.endr\n.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n",
                $operation,
                " d\\n, [sp, 256+8*\\n]\n.endr"
            )
        };
    }

    /// # Safety
    ///
    /// Only a thunk may jump here, as the first instruction of a call or after a return.
    #[unsafe(naked)]
    pub unsafe extern "C" fn on_call() {
        naked_asm!(
            ".cfi_startproc",
            "sub sp, sp, 400",
            ".cfi_def_cfa_offset 400",
            each_register!("str"),
            "str x30, [sp, 384]",
            ".cfi_offset 30, -16",
            "add x0, sp, 400",
            "str x0, [sp, 248]",
            "mov x0, sp",
            "mov x1, x16",
            "bl {dispatch}",
            each_register!("ldr"),
            "ldr x30, [sp, 384]",
            "ldr x16, [sp, 248]",
            "mov sp, x16",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore 30",
            "ret",
            ".cfi_endproc",
            dispatch = sym dispatch,
        )
    }

    pub use on_call as on_return;
}

pub(super) use this::*;

/// The place in [`SavedContext::registers`] of a register that calls can preserve.
pub(super) fn index_of(dwarf: u16) -> usize {
    dwarf.checked_sub(FIRST_DWARF_FLOAT).map_or(dwarf.into(), |float| FLOATS + usize::from(float))
}
