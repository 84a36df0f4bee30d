//! Relocations by meaning: which value the linker computes, and which field of the code or data takes it.
//!
//! The value always includes the addend, which is never stored in the field. A distance counts from the start of the
//! field, or of the instruction on AArch64. A page is 4 KiB, as for `adrp`.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RelocKind {
    /// The address, in 1, 2, 4 or 8 bytes.
    Absolute {
        bytes: u8,
    },
    /// The address, in four bytes that the processor sign-extends.
    AbsoluteSigned32,
    /// The distance to the address, in 1, 2, 4 or 8 bytes.
    Relative {
        bytes: u8,
    },
    /// In four bytes, the distance from the start of the program or the library.
    ImageRelative32,
    /// In four bytes, the distance to a function or to a stub that jumps to it.
    Callee32,
    /// The same, in `bl`.
    Call26,
    /// The same, in `b`.
    Jump26,
    /// The distance in a conditional branch.
    Branch19,
    /// The distance in `tbz` or `tbnz`.
    Branch14,
    /// The distance in a load of a literal.
    Literal19,
    /// The distance in `adr`.
    Address21,
    /// The distance in pages, in `adrp`.
    Page,
    /// The offset in the page, in `add`.
    PageOffset,
    /// The offset in the page, in a load or a store of `1 << scale` bytes.
    AccessOffset {
        scale: u8,
    },
    /// The symbol's slot in the global offset table, which holds its address.
    Got(GotUse),
    Tls(TlsPart),
    /// One that inline assembly asked for and that graver only passes on, by its number in the object format.
    Foreign(u16),
}

/// How an instruction reaches a slot of the global offset table.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum GotUse {
    /// The distance, in four bytes.
    Relative,
    /// The same, in an instruction that the linker may relax to use the symbol directly.
    Relaxable,
    /// The same, if that instruction has a REX prefix.
    RelaxableWithRex,
    Page,
    /// The offset in that page, in a load.
    PageOffset,
}

/// A step in finding a thread-local variable. Linkers recognize the sequences, and may relax them to a cheaper model.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TlsPart {
    /// General dynamic: the distance to the argument for which `__tls_get_addr` gives the variable.
    VariableKey,
    /// Local dynamic: the distance to the argument for which it gives the module's block.
    BlockKey,
    /// The variable's offset in that block, in 4 or 8 bytes.
    OffsetInBlock {
        bytes: u8,
    },
    /// The distance to the variable's TLS descriptor.
    Descriptor,
    DescriptorPage,
    /// The descriptor's offset in its page, in the load of its routine.
    DescriptorLoad,
    /// The same, in `add`.
    DescriptorAdd,
    /// Only marks the call of that routine.
    DescriptorCall,
    /// The distance to a slot that holds the address of the variable's descriptor, in a load.
    DescriptorSlot,
    DescriptorSlotPage,
    DescriptorSlotLoad,
    /// Initial exec: the distance to a slot that holds the variable's offset from the thread pointer.
    OffsetSlot,
    OffsetSlotPage,
    OffsetSlotLoad,
    /// Local exec: that offset itself, in four bytes.
    Offset32,
    /// Its bits 12 to 23, in `add`.
    OffsetHigh12,
    /// Its bits 0 to 11, in `add`.
    OffsetLow12,
}

impl RelocKind {
    pub const POINTER: RelocKind = RelocKind::Absolute { bytes: 8 };
    pub const RELATIVE_32: RelocKind = RelocKind::Relative { bytes: 4 };

    /// Whether any symbol at the same address would do, because no table's entry for the symbol is involved.
    #[inline]
    pub fn needs_only_address(self) -> bool {
        !matches!(self, RelocKind::Got(_) | RelocKind::Tls(_) | RelocKind::Foreign(_))
    }
}
