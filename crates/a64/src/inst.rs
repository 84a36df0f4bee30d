//! What an instruction does. Its registers are listed apart, in the order given here, where the allocator sees them.

use graver_codegen::{FrameSlot, RelocTarget};
use graver_ir::{Align, MemOperand, SymbolId, TlsModel};

use crate::opcodes::{Cond, LoadStore};

#[derive(Clone, Copy, Debug)]
pub enum Inst {
    /// One instruction, but for its registers.
    Word(u32, RegFields),
    /// The same, for `dst, old, …`: `old` has no field, and is first copied to `dst`, so the other operands must be
    /// read late.
    InPlace(u32, RegFields),
    /// The values, then the base if it is a register. `zeros` fills the fields of values that have no operand.
    Access {
        access: LoadStore,
        zeros: u16,
        values: RegFields,
        is_pair: bool,
        base: MemBase,
        offset: i32,
    },
    /// `new_base, value, old_base`: an access that also steps its base. A stored zero has no operand.
    Stepping(u32),
    /// As `Word` or `InPlace`, where only the first `named` operands have fields: the others are in fixed registers.
    /// More words may follow.
    WithList {
        word: u32,
        fields: RegFields,
        named: u8,
        is_in_place: bool,
        rest: &'static [u32],
    },
    /// The statement of inline assembly with this number.
    Asm(u32),
    /// `dst, source`.
    Copy,
    /// `dst, if_true, if_false`, for whole vector registers: a branch around a copy.
    SelectByBranch(Cond),
    /// A conditional branch, with the register that it tests if there is one.
    Branch(u32),
    /// Results and arguments, then the callee if there is no target.
    Call {
        target: Option<RelocTarget>,
        popped: u32,
    },
    /// As `Call`. `stack_bytes` of arguments wait where a call would have them.
    TailCall {
        target: Option<RelocTarget>,
        stack_bytes: u32,
        popped: u32,
    },
    Return,
    /// `old, address, value`, as a loop.
    ReadModifyWrite {
        bits: u8,
        operand: MemOperand,
    },
    /// `old, address, expected, new`, as a loop. The flags then say "equal" if it replaced the value.
    CompareExchange {
        bits: u8,
        operand: MemOperand,
    },
    /// `old, address, expected, new`, each value in two words, as a loop.
    CompareExchangePair(MemOperand),
    /// `dst, bytes`.
    GrowStack(Align),
    /// `dst`: the address of a thread's variable.
    ThreadLocal(SymbolId, TlsModel),
    /// `carrier, source`: a loop that copies a multiple of 16 bytes to this offset among the outgoing arguments.
    CopyArgument {
        offset: u32,
        bytes: u32,
    },
    /// `dst, source`: takes the authentication code, if any, off a return address.
    StripReturnAddress,
    StoreCanary(FrameSlot),
    /// Fails unless the slot still holds the canary.
    CheckCanary(FrameSlot),
}

/// Where each operand's register number goes: a stack of bit positions, the first operand's lowest.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegFields(u32);

impl RegFields {
    pub const RD: u32 = 0;
    pub const RN: u32 = 5;
    pub const RA: u32 = 10;
    pub const RM: u32 = 16;
    /// Where the sources of an ordinary instruction go.
    pub const SOURCES: [u32; 3] = [RegFields::RN, RegFields::RM, RegFields::RA];

    pub fn of(positions: &[u32]) -> RegFields {
        RegFields(positions.iter().rev().fold(0, |fields, position| fields << 8 | position))
    }

    #[inline]
    pub fn set(&mut self, operand: usize, position: u32) {
        self.0 |= position << (8 * operand);
    }

    /// Those of all operands but the first.
    pub fn rest(self) -> RegFields {
        RegFields(self.0 >> 8)
    }

    #[inline]
    pub fn position(self, operand: usize) -> u32 {
        self.0 >> (8 * operand) & 31
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MemBase {
    Reg,
    Slot(FrameSlot),
    /// The arguments that this function puts on the stack for others.
    Outgoing,
    /// Those that it received there.
    Incoming,
    /// With the offset, it is aligned for the access.
    Symbol(SymbolId),
    Literals,
}
