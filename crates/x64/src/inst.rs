//! What an instruction does. Its registers are listed apart, in the order given here, where the allocator sees them.
//!
//! An operand called `rm` always comes last: one value, in a register or in its home, or the registers of a [`Mem`].

use graver_codegen::{FrameSlot, RelocTarget};
use graver_ir::{Align, SymbolId, TlsModel, Type};

use crate::opcodes::{CondCode, Immediate, Opcode};

#[derive(Clone, Copy, Debug)]
pub enum Inst {
    Encoded {
        form: OperandForm,
        opcode: Opcode,
        immediate: Immediate,
        mem: Option<Mem>,
    },
    Vector(crate::vector::VectorInst),
    /// The statement of inline assembly with this number.
    Asm(u32),
    /// Bytes that no operand changes.
    Bytes(&'static [u8]),
    /// The same, with the bits of `immediate` set from the byte `start` on.
    BytesWithImmediate {
        bytes: &'static [u8],
        start: u8,
        immediate: u32,
    },
    /// `dst, a, rm`: an `add` or a `lea`, whichever is shorter. The flags mean nothing afterwards.
    Add {
        is_wide: bool,
    },
    /// `dst, a`.
    AddImmediate {
        is_wide: bool,
        value: i32,
    },
    /// `dst, a`.
    Bswap {
        is_wide: bool,
    },
    /// `quotient, remainder, dividend, rm`.
    Divide {
        is_signed: bool,
        is_wide: bool,
        /// If both operands fit in 32 bits, divide in those, which many processors do several times as fast.
        tries_narrow: bool,
        mem: Option<Mem>,
    },
    /// `rm`.
    CompareWithZero {
        bits: u8,
    },
    /// `dst, vector`: the low lane.
    FromVector {
        is_wide: bool,
    },
    /// `dst, a`: a copy of a whole register.
    Copy,
    /// `dst, if_true, if_false`, for vector registers: a branch around a copy.
    SelectByBranch(CondCode),
    Branch(Condition),
    /// Arguments and results, then `rm` if there is no target.
    Call {
        target: Option<RelocTarget>,
        mem: Option<Mem>,
        is_untracked: bool,
        popped: u32,
        passes_wide_vectors: bool,
    },
    /// As `Call`, with the target in a register. `stack_bytes` of arguments wait where a call would have them.
    TailCall {
        target: Option<RelocTarget>,
        is_untracked: bool,
        stack_bytes: u32,
        popped: u32,
        passes_wide_vectors: bool,
    },
    Return {
        passes_wide_vectors: bool,
    },
    /// `dst, bytes`.
    GrowStack(Align),
    /// `dst`.
    ReadRegister(graver_codegen::Reg),
    /// `address`.
    RestoreStack,
    /// `dst`: the address of a thread's variable.
    ThreadLocal(SymbolId, TlsModel),
    /// `scratch`.
    StoreCanary(FrameSlot),
    /// `scratch`. Fails unless the slot still holds the canary.
    CheckCanary(FrameSlot),
    /// `rm`: a jump that may land on an instruction without a mark.
    UntrackedJump,
}

/// How operands fill an opcode's fields.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum OperandForm {
    /// `reg, …, rm`. Operands between the two are implicit; likewise below.
    RegRm,
    /// `…, rm`, with the opcode's digit.
    Rm,
    /// `dst, a, rm`. Without VEX, `a` is first copied to `dst`, so unless the opcode commutes, `rm` must be read late.
    Binary,
    /// `dst, a, …`: `a` is copied to `dst`, which is then changed in the `rm` field.
    Unary,
    /// `dst, a, reg, …`: as `Unary`, with a register in place of the digit. It must be read late.
    UnaryWithReg,
    /// `dst, a, …, rm`: `a` is copied to `dst`, which is then changed in the `reg` field. `rm` must be read late.
    Exchange,
    /// `dst, if_false, rm`, with the opcode of a `cmov`.
    Cmov,
    /// `dst, rm`, where the hardware would keep the rest of `dst`, and so wait for it.
    Merging,
    /// `dst, addend, a, rm`, with the opcode of a 231 form.
    Fused,
    /// `dst, rm`, with `dst` in VEX's `vvvv`.
    VexUnary,
    /// `dst, count, rm`, with `count` in VEX's `vvvv`.
    VexShift,
}

/// What the flags must say. A comparison of floats also looks at the parity flag, which means "unordered".
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Condition {
    Is(CondCode),
    OrderedAndEqual,
    UnorderedOrUnequal,
}

impl Condition {
    pub fn inverse(self) -> Condition {
        match self {
            Condition::Is(cc) => Condition::Is(cc.inverse()),
            Condition::OrderedAndEqual => Condition::UnorderedOrUnequal,
            Condition::UnorderedOrUnequal => Condition::OrderedAndEqual,
        }
    }
}

/// `base + index << shift + offset`. The base's register, if it has one, comes before that of the index.
#[derive(Clone, Copy, Debug)]
pub struct Mem {
    pub base: MemBase,
    pub shift: Option<u8>,
    pub offset: i32,
    pub segment: Option<SegmentRegister>,
}

/// A segment whose base is added to an address. Its number is its prefix.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SegmentRegister {
    Ss = 0x36,
    Fs = 0x64,
    Gs = 0x65,
}

impl SegmentRegister {
    /// The one that a pointer, or each lane of a vector, is relative to.
    #[inline]
    pub fn of(pointer: Type) -> Option<SegmentRegister> {
        match pointer.address_space() {
            256 => Some(SegmentRegister::Gs),
            257 => Some(SegmentRegister::Fs),
            258 => Some(SegmentRegister::Ss),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            SegmentRegister::Ss => "ss",
            SegmentRegister::Fs => "fs",
            SegmentRegister::Gs => "gs",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MemBase {
    None,
    Reg,
    Slot(FrameSlot),
    /// The arguments that this function puts on the stack for others.
    Outgoing,
    /// Those that it received there.
    Incoming,
    /// This and the next take no index and no segment.
    Symbol(SymbolId),
    Literals,
}

impl Mem {
    /// How many operands it has.
    #[inline]
    pub fn registers(self) -> usize {
        usize::from(self.base == MemBase::Reg) + usize::from(self.shift.is_some())
    }
}
