//! Machine code in virtual registers: what the allocator, the layout and the frame need to know of it.
//!
//! Only the target knows what an instruction does, by its [`MachineInst::payload`], so nothing here is generic.
//!
//! The code is in SSA form. Each block comes after its dominators, and in optimized code each loop is contiguous. An
//! instruction's results are its first operands. Every block ends in a terminator, which defines nothing. Any edge may
//! be given code of its own.

use graver_ir::{Align, Loc, PrimaryMap, RuntimeFn, SizeGoal, Span, SymbolId, entity_impl};
use rustc_hash::FxHashMap;
use std::sync::Arc;

use crate::{Class, Clauses, Literals, Reg, RegSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VReg(u32);
entity_impl!(VReg, "r");

/// A stack slot: a piece of the frame, for a variable or a spilled value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameSlot(u32);
entity_impl!(FrameSlot, "slot");

#[derive(Clone, Copy, Debug)]
pub struct FrameSlotData {
    pub size: u64,
    pub align: Align,
    pub purpose: Purpose,
}

/// Slots lie in this order, upwards from the stack pointer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Purpose {
    Spill,
    Variable,
    /// This and the next three are told apart from other variables only in a frame that has a canary.
    AddressTaken,
    SmallArray,
    LargeArray,
    Buffer,
    /// The stack protector's word, which an overflow must meet before the return address.
    Canary,
}

/// A rematerialization: how to make a value from nothing, which is cheaper than spilling it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Remat {
    /// Any bits will do.
    Undefined,
    /// An integer or, in another class, whatever the target can make without memory.
    Bits(u64),
    Symbol(SymbolId, i32),
    Runtime(RuntimeFn),
    SlotAddress(FrameSlot, i32),
    /// The address of this offset in the function's literals.
    LiteralAddress(u32),
    /// The address of this offset in the arguments on the stack.
    ArgumentAddress(u32),
    Literal(u32),
    /// A vector that repeats so many bytes at this offset in the literals.
    Repeated(u32, u8),
    Argument(u32),
    /// It is always in this register, which the allocator doesn't have. Any operand may use it.
    Pinned(Reg),
}

impl Remat {
    /// Whether the value already lies in memory, where an instruction can read it.
    #[inline]
    pub fn is_memory(self) -> bool {
        matches!(self, Remat::Literal(_) | Remat::Argument(_))
    }

    pub fn needs_frame(self) -> bool {
        matches!(self, Remat::SlotAddress(..))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    pub class: Class,
    /// How many bytes a copy must move.
    pub width: u8,
    /// A register with a rematerialization may lack a definition. It then *floats*: it is made wherever an edge or a
    /// fixed operand needs it. No other operand may use it, unless that accepts memory and the value lies in memory.
    pub remat: Option<Remat>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum OperandRole {
    Use,
    /// Read after the results or the clobbered registers may have been written.
    LateUse,
    /// A late use that a collector may rewrite, which leaves every other copy of the value stale.
    Updated,
    Def,
    /// Written before all inputs have been read.
    EarlyDef,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Constraint {
    Reg,
    /// A register or memory.
    Any,
    Memory,
    Fixed(Reg),
}

/// How much an input would like to share the register of operand 0. It is never a constraint: an encoder gives a
/// two-address instruction the copy that it needs.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tie {
    None,
    /// The instruction is shorter.
    Weak,
    /// It saves a copy.
    Strong,
}

#[derive(Clone, Copy, Debug)]
pub struct MachineOperand {
    pub vreg: VReg,
    pub role: OperandRole,
    pub constraint: Constraint,
    pub tie: Tie,
}

impl MachineOperand {
    #[inline]
    pub fn reg(vreg: VReg) -> MachineOperand {
        MachineOperand { vreg, role: OperandRole::Use, constraint: Constraint::Reg, tie: Tie::None }
    }

    #[inline]
    pub fn any(vreg: VReg) -> MachineOperand {
        MachineOperand::reg(vreg).or_memory()
    }

    #[inline]
    pub fn def(vreg: VReg) -> MachineOperand {
        MachineOperand { role: OperandRole::Def, ..MachineOperand::reg(vreg) }
    }

    #[inline]
    pub fn early_def(vreg: VReg) -> MachineOperand {
        MachineOperand { role: OperandRole::EarlyDef, ..MachineOperand::reg(vreg) }
    }

    #[inline]
    pub fn or_memory(self) -> MachineOperand {
        MachineOperand { constraint: Constraint::Any, ..self }
    }

    #[inline]
    pub fn fixed(self, reg: Reg) -> MachineOperand {
        MachineOperand { constraint: Constraint::Fixed(reg), ..self }
    }

    #[inline]
    pub fn late(self) -> MachineOperand {
        MachineOperand { role: OperandRole::LateUse, ..self }
    }

    #[inline]
    pub fn tied(self, tie: Tie) -> MachineOperand {
        MachineOperand { tie, ..self }
    }

    #[inline]
    pub fn is_def(self) -> bool {
        matches!(self.role, OperandRole::Def | OperandRole::EarlyDef)
    }
}

/// Where the allocator has put an operand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum ValueLocation {
    Reg(Reg),
    Slot(FrameSlot),
    /// Nowhere: this register's rematerialization gives it.
    Remat(VReg),
}

impl ValueLocation {
    #[inline]
    pub fn as_reg(self) -> Option<Reg> {
        if let ValueLocation::Reg(reg) = self { Some(reg) } else { None }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub struct InstTraits: u16 {
        const CALL = 1 << 0;
        /// It opens its block and emits nothing: its fixed results are already there when control arrives.
        const ARRIVAL = 1 << 1;
        /// It reads condition flags that the instruction before it set, or read too.
        const READS_FLAGS = 1 << 2;
        /// Target-independent: it makes its one operand from that operand's rematerialization.
        const MATERIALIZE = 1 << 3;
        /// Target-independent: it goes to the block's one successor.
        const JUMP = 1 << 4;
        /// A terminator that goes to the address of one of its successors' labels.
        const COMPUTED_GOTO = 1 << 5;
        /// A terminator that leaves the function.
        const RETURN = 1 << 6;
        /// It names a slot or the stack pointer.
        const USES_FRAME = 1 << 7;
        /// Target-independent: it copies its second operand to its first. With one fixed operand, it only has that
        /// loaded.
        const COPY = 1 << 8;
        /// A call that `longjmp` may come back from, by an indirect branch.
        const RETURNS_TWICE = 1 << 9;
        /// Inline assembly that may jump to a label. Its block ends in `ASM_EXITS`.
        const ASM_GOTO = 1 << 10;
        /// Target-independent: a terminator that goes to its first successor, or to the one for the label that the
        /// block's assembly has jumped to. Whatever lies between the two runs either way.
        const ASM_EXITS = 1 << 11;
        /// A conditional branch that tests a register itself, and so reads no flags.
        const TESTS_REGISTER = 1 << 12;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct MachineInst {
    pub payload: u32,
    pub traits: InstTraits,
    pub loc: Loc,
    pub clobbers: RegSet,
    pub operands: Span,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MachineBlock {
    pub insts: Span,
    /// The results of its phis, among the operands.
    pub params: Span,
    /// Among the edges.
    pub succs: Span,
    /// In [`MachineBody::preds`].
    pub preds: Span,
    pub frequency: f32,
    /// The innermost region that holds it.
    pub region: u32,
    pub label: Option<SymbolId>,
}

#[derive(Clone, Copy, Debug)]
pub struct MachineEdge {
    pub from: u32,
    pub to: u32,
    /// One operand for each parameter of `to`.
    pub args: Span,
    pub frequency: f32,
}

/// A run of blocks for which a value may get a register of its own. Region 0 is the whole function.
#[derive(Clone, Copy, Debug)]
pub struct AllocationRegion {
    pub blocks: Span,
    pub parent: u32,
    pub is_loop: bool,
    /// How often control enters it.
    pub entries: f32,
}

#[derive(Default)]
pub struct MachineBody {
    pub vregs: PrimaryMap<VReg, VRegData>,
    /// Which of them can't be in [`crate::Registers::extended`]. It is empty in a function that has no such registers.
    pub is_restricted: Vec<bool>,
    pub operands: Vec<MachineOperand>,
    pub insts: Vec<MachineInst>,
    pub blocks: Vec<MachineBlock>,
    /// By source block.
    pub edges: Vec<MachineEdge>,
    /// The numbers of the edges, by target block.
    pub preds: Vec<u32>,
    pub regions: Vec<AllocationRegion>,
    /// This many blocks at the start are to run before the prologue. No later block leads to them.
    pub frameless_blocks: u32,
    /// There is to be no prologue at all.
    pub is_naked: bool,
    pub has_assembly: bool,
    pub size_goal: SizeGoal,
    /// How often a profile saw the function called.
    pub entry_count: Option<u64>,
    /// Nothing tells two calls apart by their return addresses, or two accesses by their faults.
    pub may_merge_code: bool,
    pub slots: PrimaryMap<FrameSlot, FrameSlotData>,
    pub canary: Option<FrameSlot>,
    pub(crate) bindings: Option<Box<crate::debug::MachineBindings>>,
    /// The room for arguments on the stack.
    pub outgoing_bytes: u32,
    pub outgoing_align: Align,
    /// A call may return twice, so whatever it finds in the frame the first time must stay.
    pub calls_setjmp: bool,
    pub literals: Literals,
    /// The clauses of each block that is a landing pad.
    pub landing_pads: FxHashMap<u32, Arc<Clauses>>,
    pub exception_types: Vec<Option<SymbolId>>,
    /// The inverse of that list, counting from one.
    pub selectors: FxHashMap<Option<SymbolId>, u32>,
    pub managed: crate::managed::Managed,
}

impl MachineBody {
    pub fn clear(&mut self) {
        self.vregs.clear();
        self.is_restricted.clear();
        self.operands.clear();
        self.insts.clear();
        self.blocks.clear();
        self.edges.clear();
        self.preds.clear();
        self.regions.clear();
        self.slots.clear();
        self.bindings = None;
        self.literals.clear();
        self.landing_pads.clear();
        self.exception_types.clear();
        self.selectors.clear();
        self.managed.clear();
        self.frameless_blocks = 0;
        self.is_naked = false;
        self.has_assembly = false;
        self.size_goal = SizeGoal::Speed;
        self.entry_count = None;
        self.may_merge_code = false;
        self.outgoing_bytes = 0;
        self.outgoing_align = Align::BYTE;
        self.calls_setjmp = false;
        self.canary = None;
    }

    #[inline]
    pub fn has_safepoints(&self) -> bool {
        !self.managed.safepoints.is_empty()
    }

    #[inline]
    pub fn block(&self, block: u32) -> &MachineBlock {
        &self.blocks[block as usize]
    }

    #[inline]
    pub fn edge(&self, edge: u32) -> &MachineEdge {
        &self.edges[edge as usize]
    }

    /// The numbers of the edges into a block.
    #[inline]
    pub fn preds_of(&self, block: u32) -> &[u32] {
        &self.preds[self.block(block).preds.range()]
    }

    #[inline]
    pub fn terminator(&self, block: u32) -> &MachineInst {
        &self.insts[self.block(block).insts.end as usize - 1]
    }

    /// Whether a block ends in a call whose second edge unwinds.
    #[inline]
    pub fn is_invoke(&self, block: u32) -> bool {
        self.block(block).succs.len() == 2 && self.terminator(block).traits.contains(InstTraits::CALL)
    }

    /// The terminator or, if there is one, the comparison before it: code put between the two would keep a processor
    /// from fusing them.
    pub fn branch_start(&self, block: u32) -> u32 {
        let terminator = self.block(block).insts.end - 1;
        let has_comparison = self.terminator(block).traits.contains(InstTraits::READS_FLAGS);
        terminator - u32::from(has_comparison)
    }

    /// Whether code on the edge needs a block, and so a jump, of its own.
    #[inline]
    pub fn is_critical(&self, edge: &MachineEdge) -> bool {
        self.block(edge.from).succs.len() > 1 && self.block(edge.to).preds.len() > 1
    }

    /// The registers that some instruction clobbers, or needs an operand in.
    pub fn named_registers(&self) -> RegSet {
        let fixed = self.operands.iter().filter_map(|operand| match operand.constraint {
            Constraint::Fixed(reg) => Some(reg),
            Constraint::Reg | Constraint::Any | Constraint::Memory => None,
        });
        self.insts.iter().fold(fixed.collect(), |named: RegSet, inst| named | inst.clobbers)
    }

    /// Fills in the predecessors, once all edges are there.
    pub fn link_preds(&mut self) {
        for edge in &self.edges {
            self.blocks[edge.to as usize].preds.end += 1;
        }
        let mut total = 0;
        for block in &mut self.blocks {
            let count = block.preds.end;
            block.preds = Span { start: total, end: total };
            total += count;
        }
        self.preds.resize(self.edges.len(), 0);
        for (number, edge) in (0..).zip(&self.edges) {
            let preds = &mut self.blocks[edge.to as usize].preds;
            self.preds[preds.end as usize] = number;
            preds.end += 1;
        }
    }
}
