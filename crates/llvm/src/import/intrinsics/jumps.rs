//! `__builtin_setjmp` and `__builtin_longjmp`, which LLVM has only on x86-64, as inline assembly.
//!
//! The buffer has five words. The first three are as LLVM and GCC have them: the frame pointer, where to go on, and
//! the stack pointer. The fourth holds `rbx`, which may be the base of a frame. All other registers are lost.

use graver_ir::{FnAttrs, Protections, Type, Value};

use crate::import::{BodyImporter, Result};

const SET: &str = "lea 1f(%rip), %rax; mov %rbp, ($1); mov %rax, 8($1); mov %rsp, 16($1); mov %rbx, 24($1)
xor %eax, %eax; jmp 2f
1: endbr64; mov $$1, %eax
2:";
const JUMP: &str = "mov ($0), %rbp; mov 16($0), %rsp; mov 24($0), %rbx; jmp *8($0)";

impl BodyImporter<'_> {
    pub(super) fn set_jump(&mut self, buffer: Value) -> Result<Value> {
        let numbered = [("r", 8..16), ("xmm", 0..32), ("k", 0..8)].into_iter();
        let numbered = numbered.flat_map(|(prefix, numbers)| numbers.map(move |number| format!("{prefix}{number}")));
        let named = ["rcx", "rdx", "rsi", "memory", "flags"].map(String::from).into_iter();
        let lost = named.chain(numbered).chain((0..8).map(|depth| format!("st({depth})")));
        let clobbers: String = lost.map(|name| format!(",~{{{name}}}")).collect();
        let constraints = format!("=&{{rax}},{{rdi}},~{{rdi}}{clobbers}");
        self.require_x86_64()?;
        Ok(self.assembly(SET, &constraints, FnAttrs::RETURNS_TWICE, &[buffer], &[Type::I32]))
    }

    pub(super) fn long_jump(&mut self, buffer: Value) -> Result<Value> {
        self.require_x86_64()?;
        Ok(self.assembly(JUMP, "{rdi},~{memory}", FnAttrs::empty(), &[buffer], &[]))
    }

    fn require_x86_64(&self) -> Result<()> {
        if !self.module.is_for_x86_64() {
            return Err(self.unsupported("`llvm.eh.sjlj` on this target"));
        }
        if self.module.options.protections.contains(Protections::SHADOW_STACK) {
            return Err(self.unsupported("`llvm.eh.sjlj` with a shadow stack"));
        }
        Ok(())
    }
}
