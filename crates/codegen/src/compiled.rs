//! A compiled function: all that an object writer or an in-memory linker needs, and nothing of the graph.

use std::sync::Arc;

use graver_ir::{Align, Loc, Locations, RuntimeFn, SymbolId};
use graver_platform::{MachineRegister, RelocKind};

#[derive(Clone, Default, Debug)]
pub struct CompiledFunction {
    pub code: Chunk,
    /// Where the code starts that a profile never saw run. It may be moved any distance from the rest: relocations tie
    /// the two parts together. All landing pads lie in one part, and all labels in the first.
    pub cold_start: Option<u32>,
    /// Read-only data of this function alone: literals and jump tables.
    pub constants: Chunk,
    /// The bytes of stack that it takes below its return address, or below its entry's stack pointer if it is given
    /// none on the stack, without what it allocates as it runs.
    pub frame_bytes: u64,
    /// It allocates more stack as it runs.
    pub has_dynamic_frame: bool,
    pub temperature: graver_ir::Temperature,
    /// How often a profile saw its hottest block run.
    pub peak_count: u64,
    /// Its inline assembly, by rising offset.
    pub statements: Vec<crate::inline_asm::Statement>,
    /// Where in the code each surviving `SymbolKind::Label` is.
    pub labels: Vec<(SymbolId, u32)>,
    /// How the frame changes, by rising offset in the code. Each step holds from its offset on.
    pub unwind: Vec<(u32, UnwindStep)>,
    /// Where a prologue ends, so that the steps up to there describe the whole frame.
    pub prologue_end: u32,
    /// The calls that unwind to a landing pad, by rising offset. An exception passes through any other call.
    pub handlers: Vec<ExceptionHandler>,
    /// The types that landing pads name; `None` catches all. Type `i` has the selector `i + 1`.
    pub exception_types: Vec<Option<SymbolId>>,
    /// Where the code of each source location starts, by rising offset. Empty unless asked for, or needed for
    /// debugging.
    pub locations: Vec<(u32, Loc)>,
    /// What the function's [`Loc`]s mean.
    pub location_table: Locations,
    pub managed: Option<Box<crate::ManagedTables>>,
    /// Where the source's variables are, if there is debug information.
    pub variables: Option<Box<crate::VariableLocations>>,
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
    pub relocs: Vec<ChunkReloc>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ChunkReloc {
    pub offset: u32,
    pub kind: RelocKind,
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
    /// The start of its [cold part](CompiledFunction::cold_start).
    ColdCode,
    /// The start of this function's constants.
    Constants,
}

/// What an instruction has done to the frame, from which an object writer makes its format's unwind information.
///
/// The frame's address is the value that the stack pointer had before the call: the canonical frame address (CFA).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UnwindStep {
    /// The frame's address is now `register + offset`.
    FrameAddress { register: MachineRegister, offset: i32 },
    /// The caller's `register` is at the frame's address plus `offset`.
    Saved { register: MachineRegister, offset: i32 },
    /// The register is again as it was on entry.
    Restored { register: MachineRegister },
    /// The return address has just been signed, or authenticated.
    ToggleSignedReturn,
    /// Whatever the `.cfi` directives say of the statement with this index, which starts here.
    Statement(u32),
}

/// Calls from `start` up to `end` unwind to `landing_pad`. All three are offsets in the code.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct ExceptionHandler {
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
