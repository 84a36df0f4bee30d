//! graver's target-neutral code generator.
//!
//! [`Pipeline`] takes a legal function through `select`, `regalloc`, `layout` and `emit`. A target supplies a
//! [`Backend`]: its patterns, its registers and its encoder. Between the steps the code is a [`MachineBody`], which
//! says what each instruction reads and writes, but not what it does.
//!
//! This crate is internal to graver and makes no promise of stability.

mod abi;
mod assembler;
mod compiled;
mod convention;
mod debug;
mod emit;
mod encoder;
mod frame;
pub mod inline_asm;
mod layout;
mod literals;
mod machine;
mod managed;
mod pipeline;
mod regalloc;
mod registers;
mod select;
mod target;
mod zeroing;

pub use abi::{Abi, Adjustment, ArgumentLocation, AssignedArguments, Extension, slot_bytes, take_block};
pub use assembler::{Assembler, BranchFormat, Label};
pub use compiled::{
    Chunk, ChunkReloc, Clauses, CompiledFunction, ExceptionHandler, FrameAddress, RelocTarget, UnwindStep,
};
pub use convention::{Convention, Conventions, VariadicStyle};
pub use debug::{DescribedCall, LocatedVariable, LocationBase, VariableLocation, VariableLocations};
pub use encoder::{Emission, Encoder};
pub use frame::{MAX_FRAME_BYTES, SlotLayout, probe_interval};
use graver_ir::Span;
pub use literals::Literals;
pub use machine::{
    AllocationRegion, Constraint, FrameSlot, FrameSlotData, InstTraits, MachineBlock, MachineBody, MachineEdge,
    MachineInst, MachineOperand, OperandRole, Purpose, Remat, Tie, VReg, VRegData, ValueLocation,
};
pub use managed::{FaultSite, ManagedTables, NullCheckProbe, Root, StackMap, StackMapLocation};
pub use pipeline::{Backend, Pipeline, Workspace};
pub use regalloc::{Allocation, Move};
pub use registers::{Class, Reg, RegSet, Registers};
pub use select::Survey;
pub use select::calls::{Area, CallLowering, CallPlan, OperandList};
pub use select::folding::as_logical;
pub use select::{
    AddressBase, AddressMode, Representation, Selection, Selector, UpperBits, representation, small_offset,
};
pub use target::{CodegenOptions, Generator, TargetMachine};
pub use zeroing::registers_to_zero;
