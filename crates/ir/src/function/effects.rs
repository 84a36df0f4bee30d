//! What one node may do: its opcode's effects, narrowed or widened by its memory operand or call attributes.

use super::{Function, Value};
use crate::{FnAttrs, Op, Props, Type};

impl Function {
    #[inline]
    pub fn may_read(&self, node: Value) -> bool {
        match self.op(node) {
            op if op.is_call() => !self.call_site(node).attrs.contains(FnAttrs::NO_READ),
            Op::Store => !self.mem(node).is_simple(),
            op => op.has(Props::READS),
        }
    }

    /// A volatile or atomic load counts as a write, since other accesses may not cross it freely.
    #[inline]
    pub fn may_write(&self, node: Value) -> bool {
        match self.op(node) {
            op if op.is_call() => {
                self.call_site(node).attrs & (FnAttrs::NO_WRITE | FnAttrs::RETURNS_TWICE) != FnAttrs::NO_WRITE
            }
            Op::Load => !self.mem(node).is_simple(),
            op => op.has(Props::WRITES),
        }
    }

    /// Whether a load must stay on its side of the node: it writes, starts or ends a lifetime, or starts a scope.
    #[inline]
    pub fn may_clobber(&self, node: Value) -> bool {
        self.may_write(node) || matches!(self.op(node), Op::LifetimeStart | Op::LifetimeEnd | Op::ScopeStart)
    }

    /// The type of the value that a `Store` writes; for any other node, that of its result.
    #[inline]
    pub fn accessed_type(&self, node: Value) -> Type {
        self.ty(if self.op(node) == Op::Store { self.operand(node, 1) } else { node })
    }

    /// Whether the next node might not run: this one may unwind, exit or never end.
    #[inline]
    pub fn may_not_continue(&self, node: Value) -> bool {
        match self.op(node) {
            op if op.is_call() => !self.call_site(node).attrs.contains(FnAttrs::NO_UNWIND | FnAttrs::WILL_RETURN),
            Op::Trap | Op::DebugTrap => true,
            Op::CmpXchgPair => self.mem(node).is_volatile(),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg | Op::MemCopy | Op::MemMove | Op::MemSet => {
                self.mem(node).is_volatile()
            }
            _ => false,
        }
    }

    /// False only if no call returns twice. If one does, `longjmp` may come back to it from any later call.
    pub fn may_call_setjmp(&self) -> bool {
        self.may_have_call_with(FnAttrs::RETURNS_TWICE)
    }

    /// Whether an instruction must stay even if nothing uses its results.
    #[inline]
    pub fn has_effect(&self, node: Value) -> bool {
        match self.op(node) {
            Op::Call | Op::Intrinsic | Op::Asm => !self.call_site(node).attrs.contains(FnAttrs::REMOVABLE),
            Op::Load => !self.mem(node).is_simple(),
            op => op.has(Props::WRITES.union(Props::EFFECT).union(Props::TERMINATOR)),
        }
    }

    /// Whether an instruction can simply be removed.
    #[inline]
    pub fn is_dead(&self, node: Value) -> bool {
        self.is_unused(node) && !self.has_effect(node)
    }

    /// Whether an instruction may run where it otherwise wouldn't. Loads need alias analysis, and never qualify here.
    #[inline]
    pub fn is_speculatable(&self, node: Value) -> bool {
        let op = self.op(node);
        match op {
            Op::UDiv | Op::URem => self.const_bits(self.operand(node, 1)).is_some_and(|divisor| divisor != 0),
            Op::SDiv | Op::SRem => self.const_signed(self.operand(node, 1)).is_some_and(|d| d != 0 && d != -1),
            _ => op.is_pure(),
        }
    }
}
