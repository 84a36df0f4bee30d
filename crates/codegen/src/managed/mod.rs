//! Stack maps, states and implicit null checks.
//!
//! [`bases`] makes each derived pointer a chain of additions to its base. Selection notes which registers hold managed
//! pointers, and [`roots`] adds those that are live across each safepoint to its operands. That happens after
//! selection, because a pattern may read a value much later than the graph does. The allocator puts them where it
//! likes, and trusts no other copy afterwards. [`maps`] writes down where they were.

pub(crate) mod bases;
pub(crate) mod maps;
pub(crate) mod null_checks;
pub(crate) mod roots;

use std::sync::Arc;

use graver_ir::{Bundle, CallConv, Type};

pub use self::null_checks::NullCheckProbe;
use crate::{MachineBody, VReg};

/// What the runtime needs to know of a function.
#[derive(Clone, Default, Debug)]
pub struct ManagedTables {
    /// By rising offset.
    pub stack_maps: Vec<StackMap>,
    /// By rising offset.
    pub faults: Vec<FaultSite>,
    /// How many publication barriers are left.
    pub barriers: u32,
    /// How many safepoints deoptimize or never return.
    pub exits: u32,
    /// How far the stack pointer is below where it was on entry, if that is the same at every call.
    pub frame_bytes: Option<u32>,
}

/// The frame during one call.
#[derive(Clone, Debug)]
pub struct StackMap {
    /// Of the return address.
    pub offset: u32,
    pub conv: CallConv,
    /// A base comes before the pointers that are derived from it.
    pub roots: Vec<Root>,
    pub bundles: Option<Arc<[Bundle]>>,
    pub state: Vec<(Type, StackMapLocation)>,
}

/// One copy of a managed pointer.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Root {
    pub place: StackMapLocation,
    /// The same, unless the pointer is derived.
    pub base: StackMapLocation,
    pub ty: Type,
}

/// Where a value is. Registers have their DWARF numbers. The bits above a narrow value mean nothing.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum StackMapLocation {
    Register(u16),
    Memory { register: u16, offset: i32 },
    Constant(u64),
    Dead,
}

/// An instruction that faults in place of a jump to `handler`. Both are offsets in the code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct FaultSite {
    pub offset: u32,
    pub handler: u32,
    pub is_store: bool,
}

/// What a [`MachineBody`] holds for managed code.
#[derive(Default)]
pub struct Managed {
    /// By rising instruction.
    pub(crate) safepoints: Vec<Safepoint>,
    pub(crate) pointers: Vec<Pointer>,
    /// By rising block.
    pub(crate) null_checks: Vec<NullCheck>,
    pub(crate) barriers: u32,
    pub(crate) exits: u32,
}

impl Managed {
    pub(crate) fn clear(&mut self) {
        self.safepoints.clear();
        self.pointers.clear();
        self.null_checks.clear();
        self.barriers = 0;
        self.exits = 0;
    }

    #[inline]
    pub(crate) fn safepoint_at(&self, inst: u32) -> Option<&Safepoint> {
        Some(&self.safepoints[self.safepoints.binary_search_by_key(&inst, |it| it.inst).ok()?])
    }
}

pub(crate) struct Safepoint {
    pub inst: u32,
    pub conv: CallConv,
    pub bundles: Option<Arc<[Bundle]>>,
    pub state: Vec<(Type, Held)>,
    /// The managed pointers that are live across it.
    pub roots: Vec<Pointer>,
    /// Sorted. These are the instruction's last operands, which its encoder doesn't see.
    pub reported: Vec<VReg>,
}

#[derive(Clone, Copy)]
pub(crate) enum Held {
    In(VReg),
    Known(StackMapLocation),
}

#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    pub vreg: VReg,
    pub base: VReg,
    pub ty: Type,
}

/// A branch that may be left out.
#[derive(Clone, Copy)]
pub(crate) struct NullCheck {
    pub block: u32,
    /// The successor for a pointer that isn't null.
    pub side: u32,
    pub pointer: VReg,
    pub is_store: bool,
}

impl NullCheck {
    pub fn null_edge(self, body: &MachineBody) -> u32 {
        body.block(self.block).succs.start + 1 - self.side
    }
}
