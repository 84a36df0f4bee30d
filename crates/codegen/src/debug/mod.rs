//! Where the source's variables are in the machine code.
//!
//! 1. Selection turns the graph's bindings into [`MachineBindings`]: events between instructions, which name virtual
//!    registers.
//! 2. [`flow`] finds what holds at the start of each block on all paths: what each variable is bound to, and which
//!    registers and slots hold those values. Such a value stays until it is overwritten, even if it is dead.
//! 3. Emission notes what happens at each offset, and [`ranges`] replays that.
//!
//! The allocator knows nothing of this, so it can't change the code.

mod flow;
mod ranges;

use std::ops::Range;

use graver_ir::debug::{LocalVariable, Steps, VariableId};
use graver_ir::{PrimaryMap, SymbolId};

pub(crate) use self::ranges::{CodeEvent, forget_tails, locate_variables};
use crate::{FrameAddress, Reg, Remat, VReg};

#[derive(Clone, Default, Debug)]
pub struct VariableLocations {
    pub variables: Vec<LocatedVariable>,
    /// Every tail call, and the other direct calls of which some argument is known.
    pub calls: Vec<DescribedCall>,
}

#[derive(Clone, Debug)]
pub struct LocatedVariable {
    pub variable: LocalVariable,
    /// By rising offset in the code.
    pub ranges: Vec<(Range<u32>, VariableLocation)>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct VariableLocation {
    pub base: LocationBase,
    pub steps: Steps,
    /// The steps lead to the variable's address, not to its value.
    pub is_address: bool,
}

/// The value that a location starts from. Registers have DWARF's numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LocationBase {
    Register(u16),
    /// What the register held when the function was entered.
    EntryValue(u16),
    Contents(FrameAddress),
    Address(FrameAddress),
    Bits(u64),
    Symbol(SymbolId, i32),
}

/// What lets a debugger recover a callee's entry values.
#[derive(Clone, Debug)]
pub struct DescribedCall {
    pub return_offset: u32,
    pub callee: Option<SymbolId>,
    pub is_tail: bool,
    /// A register, and where the caller still has the value that it passed there.
    pub arguments: Vec<(u16, LocationBase)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum MachineValue {
    Register(VReg),
    Made(Remat),
    /// A parameter that no instruction reads.
    Unread,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Description {
    pub value: MachineValue,
    /// The value is the parameter that arrived here.
    pub entry_register: Option<Reg>,
    pub steps: Steps,
    pub is_address: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct DescriptionId(u32);
graver_ir::entity_impl!(DescriptionId);

#[derive(Clone, Copy)]
pub(crate) struct BindingEvent {
    /// It takes effect before this instruction and its moves.
    pub inst: u32,
    pub variable: VariableId,
    pub description: Option<DescriptionId>,
}

#[derive(Clone, Copy)]
pub(crate) struct MachineCall {
    pub inst: u32,
    pub callee: Option<SymbolId>,
    pub is_tail: bool,
}

#[derive(Default)]
pub(crate) struct MachineBindings {
    pub variables: PrimaryMap<VariableId, LocalVariable>,
    /// No two are equal.
    pub descriptions: PrimaryMap<DescriptionId, Description>,
    /// What holds from the entry on.
    pub homes: Vec<(VariableId, DescriptionId)>,
    /// Both by rising instruction.
    pub events: Vec<BindingEvent>,
    pub calls: Vec<MachineCall>,
    /// The parameters that arrive in general registers.
    pub arrivals: Vec<(VReg, Reg)>,
    pub locations: graver_ir::Locations,
}
