//! What must be known of a whole function before its first instruction is selected.

use graver_ir::{CallConv, FnAttrs, Function, Op, ParamFlags};

use super::protector;

/// What a function does to its frame.
#[derive(Clone, Copy, Default, Debug)]
pub struct Survey {
    pub calls_setjmp: bool,
    /// The stack pointer moves after the prologue.
    pub has_dynamic_stack: bool,
    pub reads_frame_address: bool,
    pub has_protector: bool,
    pub has_assembly: bool,
    /// The unwinder knows of no other place for a prologue.
    pub(crate) has_frame_at_entry: bool,
}

impl Survey {
    pub(super) fn of(f: &Function) -> Survey {
        let returns_twice = |node| f.op(node).is_call() && f.call_site(node).attrs.contains(FnAttrs::RETURNS_TWICE);
        let has_dynamic_stack = f.has_any(&[Op::DynAlloca, Op::StackRestore]);
        Survey {
            calls_setjmp: f.may_have_call_with(FnAttrs::RETURNS_TWICE) && f.values().any(returns_twice),
            has_dynamic_stack,
            reads_frame_address: f.has_any(&[Op::FrameAddress, Op::ReturnAddress, Op::CallFrameAddress]),
            has_protector: protector::is_wanted(f, has_dynamic_stack),
            has_assembly: f.has_any(&[Op::Asm]),
            has_frame_at_entry: false,
        }
    }

    pub(super) fn may_shrink_wrap(&self, f: &Function) -> bool {
        let is_special =
            self.calls_setjmp || self.has_dynamic_stack || self.reads_frame_address || self.has_frame_at_entry;
        // The paths without a frame must do without the callee-saved registers.
        let has_free_registers = !matches!(f.signature.conv, CallConv::PreserveAll | CallConv::Win64)
            && !f.signature.has_param_with(ParamFlags::CONTEXT);
        has_free_registers
            && !is_special
            && !self.has_protector
            && !f.signature.is_variadic
            && !f.attrs.intersects(FnAttrs::SETS_THREAD | FnAttrs::NAKED)
            && f.has_any(&[Op::Call, Op::Invoke])
    }
}
