//! A compiled function: all that an object writer or an in-memory linker needs, and nothing of the graph.

use std::sync::Arc;

use graver_ir::debug::Home;
use graver_ir::{Align, Loc, Locations, RuntimeFn, SymbolId};

#[derive(Clone, Default, Debug)]
pub struct CompiledFunction {
    pub code: Chunk,
    /// Read-only data of this function alone: literals and jump tables.
    pub constants: Chunk,
    /// The bytes of stack that it takes below its return address, or below its entry's stack pointer if it is given
    /// none on the stack, without what it allocates as it runs.
    pub frame_bytes: u64,
    /// It allocates more stack as it runs.
    pub has_dynamic_frame: bool,
    /// Its inline assembly, by rising offset.
    pub statements: Vec<crate::inline_asm::Statement>,
    /// Where in the code each surviving `SymbolKind::Label` is.
    pub labels: Vec<(SymbolId, u32)>,
    /// How the frame changes, by rising offset in the code. Each step holds from its offset on.
    pub unwind: Vec<(u32, UnwindStep)>,
    /// The calls that unwind to a landing pad, by rising offset. An exception passes through any other call.
    pub handlers: Vec<Handler>,
    /// The types that landing pads name; `None` catches all. Type `i` has the selector `i + 1`.
    pub exception_types: Vec<Option<SymbolId>>,
    /// Where the code of each source location starts, by rising offset. Empty unless asked for, or needed for debugging.
    pub locations: Vec<(u32, Loc)>,
    /// What the function's [`Loc`]s mean.
    pub location_table: Locations,
    pub managed: Option<Box<crate::ManagedTables>>,
    /// Where the source's variables are after the prologue. Only for unoptimized code with debug information.
    pub homes: Vec<(Home, FrameAddress)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct FrameAddress {
    /// Its DWARF number. `None` for the canonical frame address.
    pub register: Option<u16>,
    pub offset: i32,
}

#[derive(Clone, Default, Debug)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    pub align: Align,
    /// By rising offset.
    pub relocs: Vec<Reloc>,
}

/// A relocation, with the meaning that ELF gives its kind and its addend.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Reloc {
    pub offset: u32,
    /// An `R_X86_64_*` or `R_AARCH64_*` number.
    pub kind: u32,
    pub target: RelocTarget,
    pub addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RelocTarget {
    Symbol(SymbolId),
    /// The module's own symbol of that name, if it has one.
    Runtime(RuntimeFn),
    /// The start of this function's code.
    Code,
    /// The start of this function's constants.
    Constants,
}

/// A change to the rules that find the caller's frame. Registers have their DWARF numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UnwindStep {
    /// The canonical frame address is `register + offset`.
    FrameAddress {
        register: u16,
        offset: i32,
    },
    /// The caller's `register` is at the canonical frame address plus `offset`.
    Saved {
        register: u16,
        offset: i32,
    },
    /// The register is again as it was on entry.
    Restored {
        register: u16,
    },
    /// The return address has just been signed, or authenticated.
    ToggleSignedReturn,
    RememberState,
    RestoreState,
}

/// Calls from `start` up to `end` unwind to `landing_pad`. All three are offsets in the code.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Handler {
    pub start: u32,
    pub end: u32,
    pub landing_pad: u32,
    /// Shared by all calls that lead to one pad.
    pub clauses: Arc<Clauses>,
}

/// The exceptions that a landing pad stops for.
#[derive(PartialEq, Eq, Debug)]
pub struct Clauses {
    /// The selectors of the types caught, in the order in which they are tried.
    pub catches: Vec<u32>,
    /// The selectors of the only types that may pass; tried after the catches.
    pub filter: Option<Vec<u32>>,
    pub is_cleanup: bool,
}
